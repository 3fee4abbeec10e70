"""Thresholds that choose a precision in grading."""

# Tolerances of graded answers

# The default tolerance, as a share of the answer's own scale. A z interval fails for a t interval up to 240 rows.
TOLERANCE_SHARE = 0.01
# The same as a share of the value, where an answer has no scale: arithmetic on data leaves only rounding to forgive.
UNSCALED_TOLERANCE_SHARE = 0.001
# A key's own error never costs a mark: a Monte Carlo error exceeds this many standard errors once in 16,000.
KEY_ERRORS_ALLOWED = 4
# Where sums cancel, a key that is truly 0 comes out this far off.
KEY_CANCELLATION_NOISE = 1e-13
# An answer on the very edge of its tolerance passes, whichever way the floats round.
TOLERANCE_EDGE = 1e-12

# Digits asked of students

# Significant digits that a question asks for: at least what a calculator user writes, at most what keys are good to.
FEWEST_ANSWER_DIGITS, MOST_ANSWER_DIGITS = 4, 12
# More digits are asked for once rounding could move an answer by this many default tolerances: 5% of an sd.
ROUNDING_IN_TOLERANCES = 5
