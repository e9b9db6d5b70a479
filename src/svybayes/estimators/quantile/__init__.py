"""Quantile regression, whose check loss has a kink."""
