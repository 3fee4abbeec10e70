"""Thresholds of the integral over a normal block."""

# Normal blocks whose design is fixed, so that only the weights of its rows change from node to node
MOST_GROUPS_LEFT_DENSE = 5  # taking so few out costs more than it saves
ROWS_PAIRED = 16  # a group whose rows have more kinds of weight is left dense, since each pair of them makes a row
FEWEST_ROTATED = 12  # with fewer coefficients, a dense factor costs less than the vectors that would replace it
ROTATED_SCALE_RATIO = 1e5  # a rotation mixes columns, so it loses as many digits as their lengths differ by
NEAR_WEIGHTS = 1e3  # nodes whose ratios of weights differ by less share a QR; their Cholesky factors lose up to this
FEWEST_NEAR = 6  # sharing costs about three QRs
WHITENING_ERROR = 1e-10  # a shared QR must make its own design orthonormal to within this

# Covariances of what is affine in standard normal noise
NOISE_ELEMENTS_PAIRED = 6  # with more in one expression, its Jacobian is shorter than the list of their pairs
LONGEST_SEEDED_NOISE = 40  # beyond this a scalar's slopes are found in reverse, which needs no identity matrix

# Gaussian processes
RUNG_SPACING = 0.6  # of the log of a length, in the search for modes: a kernel changes little within a factor of 2
LOW_RANK_SHARE = 0.3  # a kernel whose rank is at most this share of its size is decomposed within its range
DRAWN_RUNGS_PER_SD = 2.5  # of a length, in draws of a process: that lowers their correlation by under its error
REMEMBERED_ELEMENTS = 40_000_000  # of all slices together: 320 MB
FEWEST_VALUES_MOVED = 30  # rungs would be about as many

# Rounding in a least squares
ROUNDING_PROBES = 16  # nodes of the grid at which it is gauged
NEGLIGIBLE_ROUNDING = 1e-10  # in sds: within the least error that quadrature states
