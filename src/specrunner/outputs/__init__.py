"""Queries and outputs: an analysis to tables, equations and figure data."""
