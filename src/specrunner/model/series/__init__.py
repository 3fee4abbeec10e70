"""Values and unknowns that follow from their own past: recursive derived values, and `Chain`."""
