"""Answers in symbols: the integrals of a model, done with letters for its data."""
