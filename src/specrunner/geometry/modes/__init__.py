"""The peaks of a density."""
