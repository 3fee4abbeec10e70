"""Thresholds of the sampler for many switches."""

# Up to this many switches, each state of a small model gets a normal approximation of its own, which is closer.
SWITCHES_FITTED_APART = 5
# The shortest vectors, up to this many coordinates in all, get a dense mass matrix. Longer ones are group effects.
DENSE_COORDINATES = 100
# The curvature that shapes all jumps is averaged over this many draws.
GATE_CURVATURE_POINTS = 8
# Conjugate gradients find how group effects follow the coefficients. They stop at this residual, or after these steps.
EFFECTS_RESIDUAL, EFFECTS_STEPS = 1e-3, 40
# That curvature is measured again at these shares of the warmup, once the chains are in likely states.
GATE_REFITS = (0.15, 0.5)
# Flips are proposed more sparingly until this share of the jumps is accepted, and then up to so many jumps are made.
JUMP_ACCEPTANCE, MOST_JUMPS_PER_DRAW = 0.4, 6
# So many flips in each jump go against the approximation, so that a state that it underrates is still tried.
UNLIKELY_FLIPS = 0.1
# Two gates are also flipped together if that is this much likelier to succeed, on average over so many states.
LEAST_PAIR_BENEFIT, PAIRING_STATES = 0.002, 24
# Each such state needs a matrix for every gate, and all of them may have this many cells.
PAIRING_CELLS = 5_000_000
# A path is lengthened by up to this factor where the draws of the warmup are wider than the approximation.
LONGEST_PATH_FACTOR = 3
# Where a gradient is costly, a count's window grows by less than usual: a second try costs less than idle width.
COSTLY_WINDOW_GROWTH = 3
# Draws of summed unknowns are kept for all questions up to this many values, which is 100 MB.
KEPT_SUMMED_VALUES = 12_500_000
