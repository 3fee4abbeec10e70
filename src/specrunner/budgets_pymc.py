"""Thresholds for sampling the plain PyMC model."""

PLAIN_DRAWS = 1000  # for each chain: PyMC's own default
PLAIN_TARGET_ACCEPT = 0.9  # above PyMC's 0.8, since a few divergences would cost a second run
PLAIN_ATTEMPTS = 2  # each takes seconds, and a third seldom mends what only another form of the model can
PLAIN_RETRY_DRAWS_FACTOR = 2  # our own sampler goes further, but here that takes minutes in a funnel
POINTS_AROUND_MODE = 500  # their range spans about three sds on either side
