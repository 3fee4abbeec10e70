"""A model that a student hands in."""
