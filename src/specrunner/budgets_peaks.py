"""Thresholds of the searches for narrow modes, and of what a density's shape can be said to show."""

# Stretches of a line are divided until none can rise this many nats above both its ends unseen.
UNSEEN_RISE = 0.05
# Operations for those bounds, about half a second, and the most stretches in doubt at once.
BOUNDING_WORK = 2e8
MOST_STRETCHES = 20_000
# Each peak on a line takes panels of its own; with more than this that all have mass, there is no answer.
MOST_LINE_PEAKS = 600
# Radians by which the fastest wave may move between two points of a scan: a dozen points to a cycle.
WAVE_STEP = 0.5
# Operations for one such scan, about a second, and the most points on it.
WAVE_SCAN_WORK = 1e9
MOST_WAVE_POINTS = 100_000
# A period that may approach 0 has no last cycle. A scan may stop short of this share of the prior, if its last
# stretches show that the posterior has next to nothing there.
UNSCANNED_PRIOR_SHARE = 0.02
# The highest crests of a scan are always climbed, since the other unknowns were not at their best; up to the second
# number are climbed if they are high enough to have mass.
CRESTS_CLIMBED = (24, 200)
# A sampled vector up to this long has each element scanned.
LONGEST_VECTOR_SCANNED = 30
# A summary looks for peaks with this much mass, in vectors up to this long. Less mass would send it into both tails.
SUMMARY_HIDDEN_PEAK_MASS = 2e-4
LONGEST_VECTOR_RESOLVED = 100
# An HDI is not unique if this much mass has a density that cannot be told from its threshold.
FLAT_MASS = 0.05
# Drawn values up to this many are each counted often enough to be ranked. More are read as a continuum.
MOST_VALUES_RANKED = 20
# Standard errors by which draws must be denser in one place than in another before we say that they are.
CLEAR_STANDARD_ERRORS = 4.0
# A panel spans this many points of a wave's scan: about half a cycle, which its own 25 points resolve.
WAVE_STEPS_PER_PANEL = 8
# Light modes that together add this share to a variance must be visited too: they move the sd by its error.
LEAST_MODE_VARIANCE = 0.015
