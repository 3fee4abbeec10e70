"""A scenario and its data, to a checked model."""
