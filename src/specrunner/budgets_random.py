"""Thresholds for what follows solving."""

# The band of `loo_pit` and each row's posterior sd both shrink as the root of the rows, so with many rows a hundred
# draws leave a Monte Carlo error of a few percent of the band.
PIT_EVALUATIONS = 1_000_000  # rows times draws of the distribution function
PIT_FEWEST_DRAWS = 100
PIT_COST_OF_ROW_EFFECT = 50  # the evaluations that it takes to integrate out a row's own unknown
