"""Bayesian analyses from a short YAML spec."""
