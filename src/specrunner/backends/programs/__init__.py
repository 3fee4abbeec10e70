"""A model as a program that stands alone: a PyMC script, or a Stan program and its data."""
