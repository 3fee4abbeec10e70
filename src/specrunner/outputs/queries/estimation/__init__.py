"""The queries that choose a value: the best decision, maximum likelihood, and the normal approximation."""
