"""Thresholds of marking."""

# Each trial moves every whole number by 1, 2 or 3, so two names move alike in all of them one time in 3^8.
FORMULA_TRIALS = 8
# Equal formulas differ by rounding alone, which logarithms of gamma functions magnify.
FORMULA_AGREEMENT = 1e-8
# A student's sampled model may be off by its own Monte Carlo error, but a noisy one must not pass for that.
MOST_TOLERANCES_OF_ERROR = 25
# Draws at which a student's line is compared with the exercise's.
LINE_TRIALS = 20
LINE_AGREEMENT = 1e-7
# For one student's model. SPECRUNNER_SECONDS replaces it.
SUBMISSION_SECONDS = 120
