"""`new` and `rep`: the model at rows that were not observed."""
