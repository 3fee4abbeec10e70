"""A question: planned without solving, measured on a posterior, and given as an `Estimate`."""
