"""Thresholds for what follows solving."""

# The band of `loo_pit` and each row's posterior sd both shrink as the root of the rows, so with many rows a hundred
# draws leave a Monte Carlo error of a few percent of the band.
PIT_EVALUATIONS = 1_000_000  # rows times draws of the distribution function
PIT_FEWEST_DRAWS = 100
PIT_COST_OF_ROW_EFFECT = 50  # the evaluations that it takes to integrate out a row's own unknown

GROUP_EFFECT_ROWS = 200  # the most rows for which LOO integrates out their group's effects, each in some milliseconds
GROUP_EFFECT_OPERATIONS = 5000  # in the densities that the effects enter; beyond this, fitting again is as quick
GROUP_EFFECT_DRAWS = 1000  # without the effects, the weights hardly vary

LOO_UNKNOWNS_ON_GRID = 40  # with more, testing that each row's variance exists takes seconds, so WAIC is drawn
