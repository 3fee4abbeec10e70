"""MCMC: the model in PyMC, its gradient as machine code, and nutpie to sample it."""
