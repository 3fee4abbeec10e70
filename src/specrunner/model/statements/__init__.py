"""The lines under `priors` and `likelihood`, to unknowns and observations."""
