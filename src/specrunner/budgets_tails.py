"""Thresholds of the test for finite integrals, of grids, and of answers from draws."""

# Whether an integral is finite
LEVEL_EXPONENT = -1e-4  # mass that shrinks more slowly than this along a ray cannot be told from a plateau
STEEP_EXPONENT = -0.5  # mass that shrinks this fast at a ray's far end needs no closer look
EXPLOSIVE_EXPONENT = 1e4  # beyond this, growth is faster than any power, and not a rounding error
STRAIGHT_TOLERANCE = 1e-4  # successive slopes this close lie on one power law
STRAIGHT_STEPS = 5  # so many equal slopes in a row do not come from rounding
CANCELLING_MAGNITUDE = 3e13  # terms this large that nearly cancel leave no digit of a log density
POLE_REACH = 22  # within e^-22 of a pole, floats no longer say how near it a point is
DIRECTION_REACH = 16  # a direction that was found numerically holds to about seven digits
POLES_FOLLOWED = 64  # a vector of ratios can have a pole for each row; a spread of them speaks for the rest
ELEMENTS_TIMES_WIDTH_FOLLOWED = 20_000  # keeps the rays along a long vector to some hundredths of a second
DIAGONAL_DIMENSIONS = 3  # the diagonals number 3^d - 1
TYPICAL_VALUES = 200  # posterior values among which the origins of rays are chosen
CONDITION_ORIGINS = 16  # so that some are likely to meet the condition; without one, two are enough
IMPROPER_COORDINATES = 300  # each takes two rays, and a column in a dense matrix of scores
SCORE_MATRIX_CELLS = 20_000_000  # its singular values take about a second
SEPARATION_ROUNDS = 8  # linear programs tried in search of a separating plane
STATES_FOLLOWED = 64  # a moment's tails are judged on a spread of so many listed states

# Grids
GRID_DIMENSIONS = 3  # a lattice in four takes longer than sampling
GRID_STATES = 2**20  # combinations of discrete unknowns that one table may list
GRID_CUTS = 4  # each constraint or threshold that is cut at can double the grids
LATTICE_MODES = 8  # each mode takes a lattice of its own
EXPECTED_NODES = (1, 1000, 6000, 30_000)  # by dimension, to give up before starting on a grid that is too costly
NODE_DEPTH = 75.0  # nodes this many nats below the heaviest are dropped
CROWDED_NODE_DEPTH = 32.0  # the same where there are very many, which still leaves fourteen digits
CROWDED_NODES = 200_000  # what counts as very many
LISTED_COUNT_VALUES = 1024  # a count with a longer range gets a window
COUNT_WINDOWS = (64, 256, 1024, 4096)  # tried in turn; past the last, a sum is its integral to over six digits
LONE_COUNT_WINDOWS = (4096, 2**18)  # the same for a count that is the only unknown, and so is cheap to list
COUNT_EDGE_DEPTH = 42  # a window is wide enough if its edges are this many nats below the heaviest state
COUNT_TAIL_DEPTH = 8  # an integrated tail this many nats lighter than the window adds no error that shows
RULES_AGREE = 1e-5  # the rules differ by the coarse one's error; the fine one has half as many digits again
REFITTED_RULES_AGREE = 1e-4  # enough on a grid that was fitted to the integrand
CLOSED_SUM_TERMS = 5000  # a longer sum over states gets no closed form

# Answers from draws
FEWEST_DRAWS_IN_CONDITION = 100  # fewer give no usable standard error
HELD_DRAW_VALUES = 4_000_000  # an expression with more draws times elements is streamed
STREAMED_QUANTILE_DRAWS = 2000  # the fewest draws that the quantiles of such an expression use
MEAN_BATCHES = 32  # batch means give its standard errors, to about an eighth
FEWEST_DRAWS_SMOOTHED = 30  # fewer draws between the point masses are taken for point masses too
DRAWN_TABLE_ROWS = 2000  # beyond this most rows rest on a few draws each
HDI_SHARES = 150  # the steps in which an HDI's mass is shared out between modes
PARETO_K_FOR_MEAN = 0.7  # above it, the mean of the draws is not to be trusted (Vehtari et al., 2024)
