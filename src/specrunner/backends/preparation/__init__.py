"""What a model needs before any method can solve it."""
