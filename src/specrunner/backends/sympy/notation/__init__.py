"""The graph in index notation, and its LaTeX."""
