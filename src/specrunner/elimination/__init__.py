"""A model as factors, the kernels in them, and their elimination."""
