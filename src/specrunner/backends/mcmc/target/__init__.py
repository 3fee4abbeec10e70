"""The density that a sampler explores, and the way back to the model's unknowns."""
