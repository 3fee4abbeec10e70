"""Closed forms over the unknowns that were eliminated."""
