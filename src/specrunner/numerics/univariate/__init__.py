"""Quantiles, highest-density sets and draws of distributions on the line, many at once."""
