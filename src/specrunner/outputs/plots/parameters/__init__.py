"""Plots of the unknowns."""
