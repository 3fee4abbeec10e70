"""Exact values, closed integrals and general formulas, in SymPy."""
