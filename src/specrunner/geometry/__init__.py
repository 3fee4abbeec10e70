"""The shape of a density, for every method: where its modes are, and whether its tails have a finite integral."""
