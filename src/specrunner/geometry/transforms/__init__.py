"""Constrained unknowns as functions of coordinates that are free to take any value, on the graph."""
