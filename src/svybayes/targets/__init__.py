"""Weighted log densities. Each kind gives its influence, and draws from its pseudo-posterior."""
