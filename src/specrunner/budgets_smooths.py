"""The thresholds of Gaussian processes."""

# A smooth kernel's matrix is singular in floating point. Each variance is raised by this share for each point, which is
# some 50 times the rounding error of a Cholesky factor, and so about the least that always gives one.
JITTER_PER_POINT = 1e-14
# The jitter's share of the variance that normal data leave to a process; beyond it, answers move in their fifth digit.
JITTER_TOLERANCE = 1e-4
ROWS_PER_POINT = 2  # with more rows than this for each distinct input, least squares costs less than their covariance
SMALLEST_SPLIT_TRIANGLE = 8  # a smaller triangular matrix is inverted faster whole than by halves
