"""Sizes of the exported draws, and the thresholds by which a textbook sampler is called poor."""

# The most values in the exported log likelihood, and in each group of predictions
FULL_EXPORT_VALUES = 25_000_000, 25_000_000  # 200 MB each, which ArviZ can still work on in a laptop's memory
SMALL_EXPORT_VALUES = 1_000_000, 100_000  # in the file that every sampled run writes: a few percent of its time
FEWEST_EXPORTED_DRAWS = 100  # Pareto smoothing has no tail to fit in fewer

# Textbook samplers
SAMPLER_OPERATIONS = 2e10  # the limit on steps times the cost of the density: about a minute
SAMPLER_VALUES = 20_000_000  # the limit on steps times unknowns, all of which are kept
PROPOSALS_AHEAD = 8  # tried at once from one state: they cost little more than one, and most steps stay put
PROPOSALS_AHEAD_WORK = 20_000  # but only as many as cost this, since those after an acceptance are wasted
POOR_EFFECTIVE_SIZE = 400  # Vehtari and others (2021): with fewer, the standard errors are themselves unreliable
POOR_STANDARD_ERRORS = 4  # a mean this far from the posterior's is no accident
POOR_TAIL_SHARE = 0.04  # more or less than this in the outer tenth of the posterior shows in the histogram
POOR_PARETO_K = 0.7  # above it, importance sampling converges too slowly to use
