"""A scenario as a checked model: unknowns, their distributions, and observations."""
