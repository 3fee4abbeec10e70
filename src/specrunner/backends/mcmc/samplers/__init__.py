"""The samplers, and where their chains start."""
