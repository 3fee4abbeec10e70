"""Thresholds for linear coefficients, rare regions and the naming of families."""

# Linear coefficients
BOXED_COEFFICIENTS = 2  # the integral over a box takes a quadrature for each coefficient after the first
MASS_BEYOND_BOUNDS = 1e-12  # a bound is idle if the share of a variance that lies beyond it is less than this
WELL_CONDITIONED = 1e5  # least squares loses this many roundings, which is within any stated error
WORST_CONDITION = 1e9  # a design that is worse, and too large for decimal arithmetic, is not integrated
DECIMAL_DIGITS = 120  # a Gram matrix squares the condition number, which for a quintic in Unix time is 1e45
DECIMAL_PRODUCTS = 2e7  # a few seconds

# Rare regions that carry a moment
ROUGH_MEAN_ERROR = 0.1  # a grid's mean with up to this relative error is given, with that error
RARE_REGION_OPERATIONS = 3e10  # for a grid fitted to a rougher one: up to half a minute, since draws would miss it
UNREACHED_ERRORS = 5  # a drawn moment is withheld if the draws leave out so many of its standard errors
UNREACHED_WORK = 2e7  # operations for the lines along which that is looked for
PLATEAU_COORDINATES = 20  # Newton's method finds the top of a plateau in so many other unknowns at most

# Naming a family from its quantiles
FAMILY_AGREEMENT = 1e-6  # the gap in probability at each quantile, over the root of p(1 - p)
