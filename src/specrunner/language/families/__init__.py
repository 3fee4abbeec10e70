"""The distributions, each declared once as data."""
