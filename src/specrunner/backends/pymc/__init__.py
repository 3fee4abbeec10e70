"""The model in PyMC and PyTensor."""
