"""A log density and its gradient, from the graph to machine code."""
