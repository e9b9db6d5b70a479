"""Generalised linear models, and what every regression on a formula shares."""
