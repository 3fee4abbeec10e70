"""The thresholds of Gaussian processes."""

# A smooth kernel's matrix is singular in floating point. Each variance is raised by this share for each point, which is
# some 10 times the rounding error of a Cholesky factor, and so about the least that always gives one.
JITTER_PER_POINT = 2e-15
# The jitter's greatest share of the variance that normal data leave to a process. It counts in the error of a moment.
JITTER_TOLERANCE = 0.01
ROWS_PER_POINT = 2  # with more rows than this for each distinct input, least squares costs less than their covariance
SLICES_PER_SD = 8  # of a length, among draws: that moves a variance by at most 1 / (12 × 8²), a tenth of their error
GATHERED_ELEMENTS = 2_000_000  # up to here, copying what a slice shares to each point costs less than a loop of slices
REMEMBERED_ELEMENTS = 12_000_000  # of each factor: 100 MB, which holds a whole grid's slices at 300 points
SLICES_OUT_OF_ORDER = 20_000  # what a grid needs when the unknown of a kernel is not its first coordinate
SLICED_CHUNKS = 10  # a chunk may be so many times as long, since it is worked through slice by slice
SMALL_PROCESS = 50  # up to so many points, a factorisation in each gradient costs less than the steps that it saves
# The data's precision, in units of the prior's, along the direction that they fix best. Below this, standardising saves
# fewer steps than it costs, at about four times the work for each.
STRONG_DATA = 100
STRENGTH_DRAWS = 9
