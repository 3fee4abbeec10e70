"""Linear coefficients whose priors have bounds, integrated like normal ones."""
