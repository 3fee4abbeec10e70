"""Thresholds for numbers that floats would round to 0 or 1."""

# Terms of a tail's continued fraction. It serves only beyond 35 standard deviations, where 12 give every digit.
TAIL_FRACTION_TERMS = 12
# A probability below this is carried as a logarithm, which leaves room for a product of two.
TINY_PROBABILITY = 1e-150
# A probability this near to 1 has its complement found apart, since subtraction would leave few digits.
NEARLY_CERTAIN = 1e-6
# A gamma or beta shape below this puts more than 1e-8 of its draws within rounding of a bound.
ROUNDING_SHAPE = 0.5
# A closed form with a term this large loses more than 1e-12 of its value, so it is computed again in high precision.
CANCELLING_LOG = 1e4
# Decimal digits for that, enough for sixteen to be left after terms of 1e30 cancel.
PRECISE_DIGITS = 50
# Operations on single numbers that it may take, about a tenth of a second. A longer form states its rounding error.
PRECISE_OPERATIONS = 5000
# A Weibull shape from which rate = scale^-shape may leave the range of floats, for a scale up to 1e10.
STEEP_WEIBULL_SHAPE = 30
# Pieces of an interval this close, for their size, lie among draws that have rounded to a few floats.
ROUNDING_GAP = 1e-9
# A density is still drawn if no more than this share of the draws, all at an end of the range, is left out of it.
ROUNDED_DRAWS_UNPLOTTED = 0.1

# A few truncated values are drawn again until they fall inside, which saves importing SciPy's quantiles.
REDRAWS = 30  # enough for thousands of draws of half a distribution
REDRAWN_VALUES = 300_000  # in all: about ten milliseconds
