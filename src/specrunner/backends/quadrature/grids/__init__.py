"""Weighted values of the unknowns that elimination leaves."""
