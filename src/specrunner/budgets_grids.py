"""Thresholds for answering many questions from one grid."""

# The gap between two lattices' probabilities, if they are followed to a function's levels. The finer has a digit more.
LEVEL_SET_TOLERANCE = 3e-6
ROUGH_LEVEL_SET_TOLERANCE = 5e-5  # for summaries and plots, and for answers that would otherwise be drawn

UNINVERTED_MASS = 1e-7  # where a change of variables may fail to be one, as rounding makes it far out
# Gauss points along each axis that stand in for a grid, tried in turn while it has so many times as many nodes.
THINNED_ORDERS = (1, 2, 3, 4, 6, 8, 11, 15, 20, 28, 40)
LEAST_THINNING, MOST_THINNED_NODES = 4, 4000
THINNED_GAIN = 100  # the most by which one more order is believed to cut the error, for a nearly normal density:
NEARLY_NORMAL_SPACING = 0.3  # one for which a lattice with a wider spacing than this, in sds, was enough
# A probability may be flat at a few nodes and fall beyond them. Order 11 missed a fall at 4.3 sds.
STEEP_THINNED_ORDER, ROUGH_STEEP_THINNED_ORDER = 15, 6
THINNED_WEIGHT_DROPPED = 1e-14
THINNED_MEAN_WORK = 5e7  # a mean that takes fewer operations on the whole grid is not worth thinning for
THINNED_MEAN_TOLERANCE = 1e-6
LIGHT_NODES_MASS = 1e-6  # the lightest nodes, which polynomials through a few points may not reach
THINNED_MIXTURE_CELLS = 20_000  # nodes by elements, below which a mixture takes the whole grid
THINNED_CDF_TOLERANCE = 2e-7  # the gap from the order before, for an answer
ROUGH_THINNED_CDF_TOLERANCE = 1e-5  # the same for a summary, which then has about six digits
USABLE_CDF_GAP = 5e-4  # a tenth of the error of draws
SUMMARY_MIXTURE_CELLS = 200_000  # with more a summary makes do with that gap, and with five times as many it is drawn
ANSWER_SERIES_CELLS = 20_000  # nodes by elements from which a series pays for an answer, which needs more terms
ANSWER_SERIES_TOLERANCE = 1e-11  # below any lattice's error

# With less of their normal law outside the box, bounded coefficients' thresholds are taken from that law.
MASS_OUTSIDE_BOX, ROUGH_MASS_OUTSIDE_BOX = 1e-8, 1e-6

# A grid fitted to a rare region has ten or more times the nodes of the first. If that took more operations than this,
# it may have a larger error, up to so many times.
REFITTED_IN_FULL_WORK, MOST_SLACK = 5e6, 100
QUERY_NODES_KEPT = 1_000_000  # some hundreds of megabytes

# Where one point costs more, a line with many states is searched with a few of them, and takes a lattice.
CROWDED_LINE_WORK = 2e5
CROWDED_LINE_POINTS = 400  # what its search, its tails and its lattices take, and its means after them
ELEMENTS_REFITTED_WORK = 3e7  # on a costlier grid, a vector's rarest probabilities have an absolute error

# Sampling takes about as long as a grid of so many operations, and so many evaluations of the whole model's density.
SAMPLER_START_WORK, SAMPLER_EVALUATIONS = 9e8, 4e3
PLANE_POINTS_PER_PANEL = 3000  # panels within panels take about so many for each kink, and for eight panels more
LAST_DIGIT_WORK = 5e7  # a lattice with six digits gets a seventh only for less
