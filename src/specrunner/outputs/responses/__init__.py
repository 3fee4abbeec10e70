"""A model's responses: their data and their expected values."""
