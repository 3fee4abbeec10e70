"""Thresholds that choose a method or a precision in distributions, predictions and the preparation of a model."""

# Beliefs
BELIEF_TOLERANCE = 1e-6  # the relative error allowed in each tail probability; a belief that misses it is refused
BELIEF_ROUND_DIGITS = 9  # a solution this short is a round number, and is used as an exact one
BELIEF_REFINEMENTS = 4  # with 48 points each, these narrow the bracket until interpolation is exact to rounding

# Normalising constants of custom densities
NORMALISER_OPERATIONS = 2e9  # for adaptive quadrature of a density in one variable, which must not fail
JOINT_NORMALISER_OPERATIONS = 1e8  # less for a joint prior without parents, whose constant only the evidence needs
NORMALISER_TRIAL_POINTS = 6  # a constant that is the same at this many values of the parents does not depend on them
NORMALISER_AGREEMENT = 1e-9  # log constants this close are equal, to the accuracy of the quadrature
NORMALISER_SUMMED_STATES = 2000  # a support this short is summed in full, which is exact
NORMALISER_FEWEST_STATES = 300  # of the window that stands for a longer support; a wider one checks it
NORMALISER_RULE_POINTS = 240  # of the fixed double-exponential rule, which is evaluated at every step of a sampler
NORMALISER_CHECK_FINENESS = 1.5  # the rule that checks the fixed one has this many times its points
INTRINSIC_PRIOR_ELEMENTS = 3000  # the rank of a Gaussian form comes from a dense SVD, which takes seconds beyond this

# Random draws
LARGEST_DRAWN_COUNT = 1e15  # beyond this mean, a count's spread is lost in rounding and NumPy's generators fail
RECOMPUTED_SERIES_ROWS = 300  # a replicate whose rows each need the whole series again costs the square of this
