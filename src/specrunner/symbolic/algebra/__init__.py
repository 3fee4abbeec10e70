"""Exact numbers, and the graph as formulas. Only the modules that work with symbols import SymPy."""
