"""The thresholds of decisions, maximum likelihood and empirical Bayes."""

# Each option, or combination of options, costs one expectation of 1 to 10 ms.
MOST_OPTIONS = 2000
# The same for each whole search, of about 60 expectations, over a real decision or for one element of a vector.
MOST_SEARCHES = 50
# A joint search from values alone takes about the square of this many expectations for each step.
MOST_REAL_DECISIONS = 6
# Two drawn results are told apart if they differ by this many standard errors of their paired difference.
DECISION_STANDARD_ERRORS = 3
# Draws that suggest where an optimum may lie; they decide nothing.
DECISION_LANDMARK_DRAWS = 500
# Each draw of an EVPI over a real decision needs a search of its own.
PERFECT_INFORMATION_DRAWS = 4000
# How near a climb with exact gradients comes to a smooth peak, as a share of the peak's width.
CLIMB_PRECISION = 1e-9
# The covariance of a normal approximation is dense.
MOST_APPROXIMATED_UNKNOWNS = 500
# An empirical Bayes scale is taken to be 0, or infinite, if moving it far that way loses fewer nats than this.
LEVEL_EVIDENCE = 1e-6
