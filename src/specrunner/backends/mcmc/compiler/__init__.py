"""A PyTensor graph as machine code, in a fraction of the time that Numba takes and with nothing to import later."""
