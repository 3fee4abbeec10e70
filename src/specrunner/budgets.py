"""Every threshold that chooses a method or a precision, with its reason, in the order of the layers.

`limits` bounds what a spec may ask for.
"""

# The graph

# A short list of expressions becomes a chain of `where`, through which kernels can still be read.
LONGEST_WHERE_CHAIN = 40
# Arithmetic on written numbers is done as the graph is built, until the fractions grow this long.
MOST_FOLDED_BITS = 1000
# Likewise for whole powers of written numbers.
HIGHEST_FOLDED_POWER = 64
# Draws are evaluated in chunks whose widest array has about this many elements, so that it stays in the cache.
EVALUATION_CHUNK_ELEMENTS = 200_000
# Decimals are exact in a spec, so 0.1 * 3 equals 0.3: floats a few roundings apart are the same value.
SAME_DECIMAL_TOLERANCE = 2e-15
# A sum of constants may be a decimal as people write them, which has at most this many digits.
SHORT_DECIMAL_DIGITS = 12
# It is taken for that decimal if it is no further away than the rounding of its two operands explains.
SUM_ROUNDING_TOLERANCE = 5e-16

# Numbers that floats would round to 0 or 1

# Terms of a tail's continued fraction. It serves only beyond 35 standard deviations, where 12 give every digit.
TAIL_FRACTION_TERMS = 12
# A probability below this is carried as a logarithm, which leaves room for a product of two.
TINY_PROBABILITY = 1e-150
# A probability this near to 1 has its complement found apart, since subtraction would leave few digits.
NEARLY_CERTAIN = 1e-6
# A gamma or beta shape below this puts more than 1e-8 of its draws within rounding of a bound.
ROUNDING_SHAPE = 0.5
# A closed form with a term this large loses more than 1e-12 of its value, so it is computed again in high precision.
CANCELLING_LOG = 1e4
# Decimal digits for that, enough for sixteen to be left after terms of 1e30 cancel.
PRECISE_DIGITS = 50
# Operations on single numbers that it may take, about a tenth of a second. A longer form states its rounding error.
PRECISE_OPERATIONS = 5000
# A Weibull shape from which rate = scale^-shape may leave the range of floats, for a scale up to 1e10.
STEEP_WEIBULL_SHAPE = 30
# Pieces of an interval this close, for their size, lie among draws that have rounded to a few floats.
ROUNDING_GAP = 1e-9
# A density is still drawn if no more than this share of the draws, all at an end of the range, is left out of it.
ROUNDED_DRAWS_UNPLOTTED = 0.1

# Ties that only rounding makes

# Draws that are searched for them, where a value may saturate. One tie among them withholds the answer.
TIE_DRAWS = 4000
# Unless it is drawn, and their share is below its Monte Carlo error.
TIES_WITHIN_DRAWN_ERROR = 0.002

# Errors of numerical results

# The relative error of a sum of large logarithms, which SciPy's log beta function dominates.
LARGE_LOG_ROUNDING = 8e-15
# A table keeps its values whose probabilities are too small for a float, if it is no longer than this with them.
LONGEST_TABLE_WITH_ZEROS = 1000
# The relative error of the CDFs and quantiles that SciPy finds by series, quadrature or bisection.
NUMERICAL_FUNCTION_ERROR = 1e-12

# Recursions and chains

HIDDEN_STATES = 32  # the forward algorithm's code has a term for each pair of states, and more takes long to compile
FILTER_WINDOW = 26  # the states that one step of the filter relates: a level and a monthly season fit
FILTER_ROWS_APART = 8  # observations of several states at one time are rotated in one by one, up to so many
STEPS_PLOTTED = 10  # a forecast plot's horizon, where the spec gives none
ROWS_PLOTTED = 150  # the latest rows that it shows; with more, the forecast is a sliver at the edge
CHAIN_SUMMARISED = 200  # a longer chain is summarised and plotted only if named, like other values for each row
SMALLEST_PLAIN_MOVE = 1e-50  # where every move is likelier, a state whose weight underflows could never have mattered
LOOP_GRID_EVALUATIONS = 20_000  # a sampler would run the loops more often than this, so a grid may, however long

# Beliefs

BELIEF_TOLERANCE = 1e-6  # the relative error allowed in each tail probability; a belief that misses it is refused
BELIEF_ROUND_DIGITS = 9  # a solution this short is a round number, and is used as an exact one
BELIEF_REFINEMENTS = 4  # with 48 points each, these narrow the bracket until interpolation is exact to rounding

# Normalising constants of custom densities

NORMALISER_OPERATIONS = 2e9  # for adaptive quadrature of a density in one variable, which must not fail
JOINT_NORMALISER_OPERATIONS = 1e8  # less for a joint prior without parents, whose constant only the evidence needs
NORMALISER_TRIAL_POINTS = 6  # a constant that is the same at this many values of the parents does not depend on them
NORMALISER_FAR_PLACES = (-7.0, -3.0, 4.0, 8.0)  # on a log or logit scale, where such a constant is tried again
NORMALISER_FAR_AGREEMENT = 1e-4  # out there the formula itself loses digits
NORMALISER_AGREEMENT = 1e-9  # log constants this close are equal, to the accuracy of the quadrature
NORMALISER_SUMMED_STATES = 2000  # a support this short is summed in full, which is exact
NORMALISER_FEWEST_STATES = 300  # of the window that stands for a longer support; a wider one checks it
NORMALISER_RULE_POINTS = 240  # of the fixed double-exponential rule, which is evaluated at every step of a sampler
NORMALISER_CHECK_FINENESS = 1.5  # the rule that checks the fixed one has this many times its points
INTRINSIC_PRIOR_ELEMENTS = 3000  # the rank of a Gaussian form comes from a dense SVD, which takes seconds beyond this

# Random draws

LARGEST_DRAWN_COUNT = 1e15  # beyond this mean, a count's spread is lost in rounding and NumPy's generators fail
RECOMPUTED_SERIES_ROWS = 300  # a replicate whose rows each need the whole series again costs the square of this
# A few truncated values are drawn again until they fall inside, which saves importing SciPy's quantiles.
REDRAWS = 30  # enough for thousands of draws of half a distribution
REDRAWN_VALUES = 300_000  # in all: about ten milliseconds

# Mixtures whose components can swap

RELABELLINGS_TRIED = 1024  # sets of unknowns that might move together, each at the cost of one density
SPARE_COMPONENTS = 2  # components of other kinds that may stand beside those that swap
SYMMETRY_TOLERANCE = 1e-12  # the relative change in a log density that rounding explains
CONDITIONED_LABELLINGS = 6  # up to here an order is a condition to integrate under; beyond, draws are sorted
MOST_CLASSES = 50  # a discrete unknown with more values is a count, and no class

# Elimination

ELIMINATION_STEPS = 400  # far more than any model that can be solved takes, so only a guard against a loop
SUMMANDS_PER_TERM = 2000  # a term that opens into more is left whole, and so is recognised as no kernel
CASES_PER_TERM = 128  # nested choices double the cases in which a kernel must be recognised
POLYNOMIAL_DEGREE = 24  # powers of a sum are expanded up to here; beyond it the coefficients cancel badly
REGION_PIECES = 64  # an event of more intervals costs more as CDFs than on a grid
REGION_SOLVING_STEPS = 1280  # each abs or where doubles the work of solving an event
ELEMENTS_SPLIT_TO_ELIMINATE = 24  # a vector up to this long is tried again element by element
ELEMENTS_WRITTEN_OUT = 64  # a longer term stays one array, though it then seems to link all its unknowns
STATES_SUMMED = 5000  # a discrete unknown with more values is treated as unbounded
DENSE_GAUSSIAN_BLOCK = 1500  # a factorisation is cubic in what is left of a block, and is repeated at every node
DESIGN_MATRIX_CELLS = 60_000_000  # about half a gigabyte
RANK_TOLERANCE = 1e-14  # the smallest singular value of a design with unit columns that is not rounding error
FEWEST_ROWS_MERGED = 200  # below this, looking for identical rows costs more than it saves
DISTINCT_ROW_SHARE = 0.8  # with a larger share of distinct rows, merging saves nothing

# Kernels that are truncated or multiplied by polynomials

KERNEL_POLYNOMIAL_DEGREE = 400  # beyond it, quadrature is quicker than a sum over the terms
KERNEL_INTEGRAL_DIGITS = 3000  # a sum that still cancels in this many digits is left to quadrature
KERNEL_INTEGRAL_AGREEMENT = 1e-17  # between two precisions, so that every bit of the float is right

# Linear coefficients

BOXED_COEFFICIENTS = 2  # the integral over a box takes a quadrature for each coefficient after the first
MASS_BEYOND_BOUNDS = 1e-12  # a bound is idle if the share of a variance that lies beyond it is less than this
WELL_CONDITIONED = 1e5  # least squares loses this many roundings, which is within any stated error
DECIMAL_DIGITS = 120  # a Gram matrix squares the condition number, which for a quintic in Unix time is 1e45
DECIMAL_PRODUCTS = 2e7  # a few seconds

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

# Rounding in a least squares

ROUNDING_PROBES = 16  # nodes of the grid at which it is gauged
NEGLIGIBLE_ROUNDING = 1e-10  # in sds: within the least error that quadrature states

# Gaussian processes

# A smooth kernel's matrix is singular in floating point. Each variance is raised by this share for each point, which is
# some 10 times the rounding error of a Cholesky factor, and so about the least that always gives one.
JITTER_PER_POINT = 2e-15
# The jitter's greatest share of the variance that normal data leave to a process. It counts in the error of a moment.
JITTER_TOLERANCE = 0.01
ROWS_PER_POINT = 2  # with more rows than this for each distinct input, least squares costs less than their covariance
# Of a length, for its draws: that moves a variance by at most 1 / (12 × 8²), a tenth of their error.
SLICES_PER_SD = 8
GATHERED_ELEMENTS = 2_000_000  # up to here, copying what a slice shares to each point costs less than a loop of slices
SLICES_OUT_OF_ORDER = 20_000  # what a grid needs when the unknown of a kernel is not its first coordinate
SLICED_CHUNKS = 10  # a chunk may be so many times as long, since it is worked through slice by slice
SMALL_PROCESS = 50  # up to so many points, a factorisation in each gradient costs less than the steps that it saves
# The data's precision, in units of the prior's, along the direction that they fix best. Below this, standardising saves
# fewer steps than it costs, at about four times the work for each.
STRONG_DATA = 100
STRENGTH_DRAWS = 9
RUNG_SPACING = 0.6  # of the log of a length, in the search for modes: a kernel changes little within a factor of 2
LOW_RANK_SHARE = 0.3  # a kernel whose rank is at most this share of its size is decomposed within its range
DRAWN_RUNGS_PER_SD = 2.5  # of a length, in draws of a process: that lowers their correlation by under its error
REMEMBERED_ELEMENTS = 40_000_000  # of all slices together: 320 MB
FEWEST_VALUES_MOVED = 30  # rungs would be about as many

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
SWITCH_STATES_FOLLOWED = 5  # each state of a switch with no more than this gets rays of its own
CONDITION_ORIGINS = 16  # so that some are likely to meet the condition; without one, two are enough
IMPROPER_COORDINATES = 300  # each takes two rays, and a column in a dense matrix of scores
SCORE_MATRIX_CELLS = 20_000_000  # its singular values take about a second
SEPARATION_ROUNDS = 8  # linear programs tried in search of a separating plane
STATES_FOLLOWED = 64  # a moment's tails are judged on a spread of so many listed states

# The search for modes

# A peak whose mass is this many nats below the largest cannot show in a float.
NEGLIGIBLE_NATS = 40.0
# Each local maximum of a scan costs a climb, so only the highest are followed.
MOST_SCANNED_PEAKS = 16
# A climb for a lattice or a chain stops once a step gains less than this: its own scale matters, not its last digits.
NEWTON_SETTLED_GAIN = 1e-3
SAMPLER_CLIMB_GAIN = 1e-7
# Newton's method gets from any magnitude to a peak in far fewer steps than this.
MOST_NEWTON_STEPS = 80
# Operations for one point from each start of a search in two or three dimensions, and the fewest and most starts.
INTEGRAND_SEARCH_WORK = 3e5
INTEGRAND_STARTS = (3, 24)
# A scan through so many data values would cost as much as the integral.
MOST_LANDMARKS = 2000
# Mass between two points of a marginal's scan that its density does not account for; more is a hidden peak.
HIDDEN_PEAK_MASS = 1e-9
# More such intervals than this at once are the noise of a table, and only the worst are divided.
MOST_DOUBTFUL_INTERVALS = 64

# The search for modes in boxes

# A box that cannot hold more than this many nats below the known mass is dropped: 1e-11 of it.
BOX_DEPTH = 25.0
# No peak hides in a box across which each row's log density varies by less than this many nats.
BOX_ROW_SPREAD = 4.0
# Operations for the bounds of one search, a second or two, and the least that one box counts for.
BOX_SEARCH_WORK = 4e8
BOX_OVERHEAD = 200
# What one operation costs for each chunk of boxes, which counts where the arrays are so wide that chunks are small.
BOX_CALL_WORK = 10_000
# However long the data, a search that must be certain may take so many boxes, times its dimensions squared.
FEWEST_BOXES = 4000
# Less where the search only proposes starts, as it does where every peak has slopes that reach far.
PARTIAL_BOX_SEARCH_WORK = 3e7
# So it does for any mixture of more rows than this in three dimensions, where a full one takes longer than sampling.
MOST_ROWS_SEARCHED_FULLY = 1000
# Boxes along the axes need too many to cover a ridge whose coordinates are more correlated than this.
SHEARED_CORRELATION = 0.8
# So many boxes are climbed from at once, and again as long as that finds new peaks.
BOXES_CLIMBED = 24
# Bounds through a QR close in only as a stretch's width, so this rise is all that they can rule out in good time.
UNSEEN_RISE_WITHOUT_SLOPE = 1.0

# Narrow modes, and what a density's shape can be said to show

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

# Modes for the samplers

# With more unknowns a search costs as much as sampling, and dispersed starts stand in for it.
LARGEST_SAMPLER_MODE_SEARCH = 120
# Operations for one gradient from each start, and the cost of a call for each coordinate.
SAMPLER_SEARCH_WORK = 2_000_000
SAMPLER_SEARCH_WORK_PER_COORDINATE = 10_000
SAMPLER_SEARCH_STARTS = (4, 36)
# A climb that takes longer is descending a funnel, where there is no mode to find.
SAMPLER_CLIMB_STEPS = 200
# Operations for the scans along lines through the best mode.
SAMPLER_SCAN_WORK = 50_000_000
# Chains must visit each mode with this share of the mass; a smaller one is within their Monte Carlo error.
LEAST_MODE_SHARE = 0.005
# Random points to try before the data are called impossible.
MOST_START_TRIES = 3000
# A chain whose region holds this many nats less than the best chain's is stuck, and starts again.
STUCK_CHAIN_NATS = 15
# Gradients at this many of a chain's draws give its conditional sds well enough for that.
STUCK_CHAIN_GRADIENTS = 50
# A state's normal approximation only shapes proposals, so a gain of this many nats is not worth another step.
STATE_FIT_GAIN = 0.05
MOST_STATE_FIT_STEPS = 100

# The joint mode

# BFGS keeps a square matrix of this size.
MOST_JOINT_MODE_COORDINATES = 2000
# Posterior draws that give the starts and the scales.
JOINT_MODE_DRAWS = 1000
# The climb goes on to the last digit: this is the square of a step in posterior standard deviations.
JOINT_MODE_CLIMB_GAIN = 1e-25
# Up to this many combinations of discrete values are all compared, and this many values of one element.
MOST_JOINT_MODE_STATES = 200_000
MOST_JOINT_MODE_VALUES = 300
# With at most this many discrete elements, the continuous unknowns are fitted anew for each change of one.
FEW_JOINT_MODE_DISCRETE = 12
# With at most this many elements, each gets a scan of its own for other peaks.
MOST_JOINT_MODE_SCANNED = 20
# In posterior standard deviations: climbs that end this close agree, and level points this far apart are a tie.
SAME_MODE_DISTANCE = 1e-5
TIED_MODES_DISTANCE = 1e-2

# The choice of method

# Operations that quadrature may take: about as long as sampling would, and ten times that if the spec asks for it.
# Under mcmc it only checks that an improper prior has a proper posterior.
QUADRATURE_OPERATIONS = {"auto": 6e9, "mcmc": 1e9, "exact": 6e10, "quadrature": 6e10}
UNKNOWNS_LEFT_UNELIMINATED = 2  # so few are cheap on a grid, and SymPy does best with the density as it was written
MIXTURE_BRANCHES = 32  # each combination of switches is eliminated and integrated apart
PIECEWISE_CUTS = 12  # each kink doubles the pieces of a density
STATES_LISTED_UNSUMMED = 2**14  # up to here one table is quicker than summing unknowns out one by one
NOMINAL_STATE_COUNT = 1000  # what a long or unbounded count is taken to cost when two plans are compared
LOG_NODES_PER_DIMENSION = 4  # about 55 nodes, for the same comparison
NORMALISER_TOLERANCE = 1e-7  # how far a finer rule may move the log normaliser of a custom density
PROBE_DRAWS = 400  # enough for a rough quantile or mean that steers a method
EXACT_REFITS, MOST_REFITS, FEWEST_REFITS = 40, 25, 5  # solving again without a row: seconds in all if integrated,
REFIT_WORK = 3e10  # and if sampled, as often within that range as this much work allows

# Exact values

EXACT_NUMBER_BITS = 4000  # arithmetic on numbers of this size is instant, and larger ones seldom cancel to a short one
EXACT_OPERATIONS = 12_000  # on single exact numbers; a fraction of a second
EXACT_SERIES_TERMS = 200  # of an incomplete beta or gamma function
EXACT_FACTORIAL = 400  # 400! is about as large as an exact number may be
EXACT_KERNEL_DEGREE = 40  # each term of the polynomial takes a series of its own
EXACT_EXPANSION_TERMS = 200  # a number with more terms than this will not multiply out to a short one
EXACT_AGREEMENT = 1e-9  # a closed form is shown only if floating point gives the same, to this relative error
EXACT_TEXT_LENGTH = 60  # a longer closed form says less than its decimal

# Formulas in SymPy

FORMULA_BITS = 400_000  # some thousands of terms, which SymPy builds in about a second
FORMULA_OPERATIONS = 100_000  # on single elements, as `Program.work` counts them
FORMULA_SQUARES = 30  # more squared residuals than this are summed into one quadratic form

# Closed integrals where no kernel fits

CLOSED_INTEGRAL_DEGREE = {1: 24, 2: 12, 3: 8}  # by the number of unknowns; floating point cancels in higher ones
CLOSED_INTEGRAL_DENOMINATOR_DEGREE = 4  # partial fractions stay short
CLOSED_INTEGRAL_CORNERS = 4  # each one adds a piece to integrate
CLOSED_INTEGRAL_PIECES = 32  # in one unknown; corners in an inner unknown multiply those of the next
CLOSED_INTEGRAL_COUNT = 4  # in one posterior
CLOSED_INTEGRAL_TERMS = 3000  # of the integrand multiplied out; about a second

# Quadrature rules

# The largest relative difference between a fine and a coarse rule that counts as six digits.
ACCEPTABLE_RULE_ERROR = 2e-6
# For each kind of rule: the relative error aimed at, and how many nats below the top it follows the density.
LINE_TOLERANCE = 1e-10
LINE_DEPTH = 60.0
PLANE_PANELS_AT_ONCE = 400_000  # laid out before their work is counted, and some hundreds of megabytes
PLANE_TOLERANCE = 3e-8
PLANE_DEPTH = 32.0
LATTICE_TOLERANCE = 1e-7
LATTICE_DEPTH = 25.0
# A line across a plane that holds this many nats less than the peak needs that many fewer digits.
LIGHT_LINE_NATS = 7.0
# A lattice's cells widen beyond this many standard deviations, so that heavy tails take few of them.
LATTICE_EVEN_SDS = 6.0
# By dimensions: how many cells a lattice may reach from its peak, and hold in all. Both bound its memory.
LATTICE_RADIUS = {1: 100, 2: 1500, 3: 220}
MOST_LATTICE_POINTS = {1: 200, 2: 150_000, 3: 900_000}
# A Chebyshev series stands in for a density if its last coefficients are below this, which suits a summary.
CHEBYSHEV_TOLERANCE = 2e-7
# Draws by inversion need only be as accurate as many thousands of them could show.
INVERSION_TOLERANCE = 1e-4
# Values of a count, over all the distributions of a batch, that inversion lists at most.
MOST_INVERTED_VALUES = 4_000_000

# Grids

GRID_DIMENSIONS = 3  # a lattice in four takes longer than sampling
GRID_STATES = 2**20  # combinations of discrete unknowns that one table may list
GRID_CUTS = 4  # each constraint or threshold that is cut at can double the grids
MASS_BETWEEN_PEAKS = 1e-6  # what their lattices may misplace; ridges between Cauchy peaks have shown half of it
LATTICE_MODES = 8  # each mode takes a lattice of its own
EXPECTED_NODES = (1, 1000, 3000, 15_000)  # by dimension, to give up before starting on a grid that is too costly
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

# Rare regions that carry a moment

ROUGH_MEAN_ERROR = 0.1  # a grid's mean with up to this relative error is given, with that error
RARE_REGION_OPERATIONS = 3e10  # for a grid fitted to a rougher one: up to half a minute, since draws would miss it
UNREACHED_ERRORS = 5  # a drawn moment is withheld if the draws leave out so many of its standard errors
UNREACHED_WORK = 2e7  # operations for the lines along which that is looked for
PLATEAU_COORDINATES = 20  # Newton's method finds the top of a plateau in so many other unknowns at most

# Queries of an integrated posterior

INDEPENDENT_DRAWS = 20_000  # a probability to about ±0.003, where a query has no grid
EXPORTED_INDEPENDENT_DRAWS = 4000  # as many as ArviZ's users expect
QUERY_OPERATIONS = (2e9, 5e9)  # the least and most for one query's grid: seconds, past which draws are better
QUERY_DENSITY_EVALUATIONS = 2e4  # within that range, a query may evaluate the density so many times
STATES_REINTEGRATED = 128  # a query that needs a larger grid than the posterior's needs it for each state
ELEMENTS_REINTEGRATED = 20  # the longest discrete or hierarchical vector that a query may make unknown again
INDEPENDENT_ELEMENTS_REINTEGRATED = 4  # the same for any other vector, each element of which is a dimension
ELEMENTS_QUERIED_APART = 40  # each element of a vector may get a grid of its own
ELEMENTS_SUMMARISED_APART = 8  # the same for a summary, for which draws are good enough
ELEMENTS_SHARING_A_MARGINAL = 16  # with more, one element is found sooner alone than with its vector
CHANGE_OF_VARIABLES_TOLERANCE = 2e-6  # on the log mass, which two grids of six digits must both give
CLOSED_FORM_TOLERANCE = 1e-6  # a closed integral must agree with quadrature to the digits that quadrature has
EXPECTATION_STEPS = 2000  # a guard against a loop
FEW_STATES = 4  # summing over so few values is cheaper than any other rule
COVARIANCE_SLOPE_CELLS = 5_000_000  # the Jacobian of an affine expression is held whole
QUERY_CELLS = 4_000_000  # the largest array of nodes or states by elements that a query holds
TABLE_VALUES_AS_EVENTS = 64  # up to here each value's probability is found alone, which keeps its closed form
POINT_MASSES = 200  # each point mass is an expectation of its own
POINT_MASS_DRAWS = 4000  # a value that repeats among these is a point mass
COUNT_RANGES = (64, 512, 4096)  # how many values of a predicted count are listed, tried in turn
UNLISTED_COUNT_MASS = 1e-4  # the mass that may lie beyond them
UNLISTED_DISCRETE_MASS = 1e-3  # the mass that may lie where a grid treats a count as continuous
NEGLIGIBLE_PROBABILITY = 1e-12  # below the error of quadrature
NEGLIGIBLE_LOG_MASS = 45  # a subdomain this far below the whole changes no digit
MIXTURE_CDF_TOLERANCE = 1e-4  # rules that differ by more cannot resolve the conditional distribution
COARSE_RULE_TOLERANCE = 3e-7  # a coarse rule that agrees this well serves for a summary
CHEBYSHEV_SERIES_CELLS = 1500  # with more nodes by elements, a series is quicker than the mixture itself
ROUGH_MARGINAL_TOLERANCE = 1e-9  # for summaries and plots
FINE_MARGINAL_TOLERANCE = 1e-13  # for answers
MIXTURE_WEIGHT_DROPPED = 1e-22  # the total weight of the nodes that an answer's mixture leaves out
TAIL_OVER_UNLISTED_MASS = 30  # a quantile's tail must hold this many times the mass that the rule leaves out
MONOTONE_TURNS = 8  # a function that turns more often is left to draws

# Many questions from one grid

# The gap between two lattices' probabilities, if they are followed to a function's levels. The finer has a digit more.
LEVEL_SET_TOLERANCE = 3e-6
ROUGH_LEVEL_SET_TOLERANCE = 5e-5  # for summaries and plots, and for answers that would otherwise be drawn
UNINVERTED_MASS = 1e-7  # where a change of variables may fail to be one, as rounding makes it far out
# Gauss points along each axis that stand in for a grid, tried in turn while it has so many times as many nodes.
THINNED_ORDERS: tuple[int, ...] = (1, 2, 3, 4, 6, 8, 11, 15, 20, 28, 40)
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

# The compiler

# On fewer elements the C library's exp and log are as quick as our vectorised ones, and quicker to compile.
FEWEST_VECTORISED_ELEMENTS = 32
# The relative step for the gradient of a function that only NumPy has: the cube root of the rounding error.
CENTRAL_DIFFERENCE_STEP = 1e-5
# The relative step for the slope of a CDF along its shape, which is one-sided to save a call.
CDF_SHAPE_DIFFERENCE_STEP = 1e-7
# Above this, a difference of two log gammas loses more digits than Stirling's series does.
STIRLING_SERIES_FROM = 1e4

# The sampler's form of a model

FIRST_COUNT_WINDOW = 100  # the values over which an unbounded count is summed at first
COUNT_WINDOW_GROWTH = 7  # so that there is only one more try
WIDEST_COUNT_WINDOW = 1000  # past this NUTS moves the count itself
COUNT_WINDOW_EDGE_MASS = 1e-7  # the mass allowed in the outer quarter of a window
ELEMENTS_SUMMED_IN_TURN = 64  # the longest discrete vector that is summed, or jumped over, element by element
SWITCH_STATES = 4  # a discrete unknown with more values is not taken for a switch
SUMMED_CELLS = 3_000_000  # the largest array that summing out an unknown may put into the gradient
JOINTLY_SUMMED_CELLS = 40_000  # the same where elements share a term, or where jumps could serve instead
JUMP_COORDINATES = 80  # each state's approximation is quadratic in the continuous coordinates
OVERRATED_PRECISION = 4  # centring by data this much weaker than was thought can hide a funnel
CENTRED_SCALE_RATIO = 5  # a scale that never falls this many times below its median has no funnel
CENTRED_SHRINKAGE = 0.7  # effects whose sd is below this share of their prior's are held by the data

# The sampler's coordinates

# Only a predictor that lies this many times its range from 0 is worth an elimination, to see if it needs a new basis.
FAR_FROM_ZERO_RANGES = 10

# Preconditioning

# A pilot run only has to reach the typical set, so it is short and its trees are shallow.
PILOT_WARMUP = 80
PILOT_DRAWS = 30
PILOT_TREE_DEPTH = 6
MOST_PILOTS = 4
# The curvature is averaged over this many pilot draws.
PILOT_CURVATURE_POINTS = 24
# Block Lanczos: the most starting vectors, rounds and basis vectors, each vector costing a gradient at each point.
MOST_LANCZOS_SEEDS = 40
LANCZOS_ROUNDS = 8
LARGEST_LANCZOS_BASIS = 240
# A direction is rescaled if its curvature is this many times more or less than that of one coordinate.
WORTH_PRECONDITIONING = 4
# Each rescaled direction adds two passes over the position to every gradient.
MOST_PRECONDITIONED_DIRECTIONS = 48

# Attempts at sampling

# Work is counted in operations of a nanosecond or two, so no clock is read.
SAMPLING_ATTEMPTS = 6  # enough to try each remedy once
SAMPLING_WORK = 8e10  # a minute or so on two cores
WORK_PER_GRADIENT = 500  # the overhead of one leapfrog step in compiled code
WORK_PER_COORDINATE = 10  # and for each coordinate; five times that with a low-rank mass matrix
WORK_PER_JUMP = 10_000  # one density call from the jump sampler, which is in Python
WORK_PER_PYTHON_GRADIENT = 40_000  # a gradient that calls back into Python
SMALL_MODEL_COORDINATES = 40  # up to here nutpie's own low-rank adaptation is quick
SMALL_MODEL_WORK = 10_000  # with a gradient this cheap, more draws cost less than starting the process
SMALL_MODEL_DRAWS, LARGE_MODEL_DRAWS = 10_000, 4000  # over all chains
LONG_WARMUP, SHORT_WARMUP, LONGEST_WARMUP = 1000, 400, 2000  # nutpie adapts in 400; small models can afford more
SMALL_MODEL_TARGET_ACCEPT, LARGE_MODEL_TARGET_ACCEPT = 0.9, 0.8  # short steps are cheap in a small model
RETRY_TARGET_ACCEPT, HIGHEST_TARGET_ACCEPT = 0.95, 0.99  # the usual remedies for divergences
CENTRING_PILOT_WARMUP, CENTRING_PILOT_DRAWS = 60, 50  # enough to see how much the data say of each group
RETRY_DRAWS_PER_CHAIN = 50_000  # the most that a retry takes,
RETRY_DRAWS_FACTOR = 8  # and the most by which it multiplies them
SAMPLE_CACHE_BYTES = 500_000_000  # a few hundred runs

# Jumps between discrete states

JUMP_APPROXIMATIONS = 20_000  # normal approximations are made for so many states,
JUMP_APPROXIMATION_VALUES = 20_000_000  # or until they hold so many numbers,
JUMP_APPROXIMATION_WORK = 5e10  # or have cost so much; later states borrow the best one
HMC_PATH_LENGTH = 1.5  # about a quarter turn of a standard normal, which gives an independent draw
HMC_LEAPFROG_STEPS = 40  # a bound for when the step size has collapsed
HMC_DIVERGENT_ENERGY = 1000  # as in Stan
INDEPENDENCE_JUMPS = 2  # proposals from the table of known states, for each draw
INDEPENDENCE_TEMPERING = 0.8  # flattens that table, whose masses are only approximate
NOTICEABLE_STATE_SHARE = 0.02  # a state that may hold this much of the mass must be visited

# Jumps among many switches

# Up to this many switches, each state of a small model gets a normal approximation of its own, which is closer.
SWITCHES_FITTED_APART = 5
# The shortest vectors, up to this many coordinates in all, get a dense mass matrix. Longer ones are group effects.
DENSE_COORDINATES = 100
# The curvature that shapes all jumps is averaged over this many draws.
GATE_CURVATURE_POINTS = 8
# Conjugate gradients find how group effects follow the coefficients. They stop at this residual, or after these steps.
EFFECTS_RESIDUAL, EFFECTS_STEPS = 1e-3, 40
# That curvature is measured again at these shares of the warmup, once the chains are in likely states.
GATE_REFITS = (0.15, 0.5)
# Flips are proposed more sparingly until this share of the jumps is accepted, and then up to so many jumps are made.
JUMP_ACCEPTANCE, MOST_JUMPS_PER_DRAW = 0.4, 6
# So many flips in each jump go against the approximation, so that a state that it underrates is still tried.
UNLIKELY_FLIPS = 0.1
# Two gates are also flipped together if that is this much likelier to succeed, on average over so many states.
LEAST_PAIR_BENEFIT, PAIRING_STATES = 0.002, 24
# Each such state needs a matrix for every gate, and all of them may have this many cells.
PAIRING_CELLS = 5_000_000
# A path is lengthened by up to this factor where the draws of the warmup are wider than the approximation.
LONGEST_PATH_FACTOR = 3
# Where a gradient is costly, a count's window grows by less than usual: a second try costs less than idle width.
COSTLY_WINDOW_GROWTH = 3
# Draws of summed unknowns are kept for all questions up to this many values, which is 100 MB.
KEPT_SUMMED_VALUES = 12_500_000

# When draws are trusted

SHELF_MASS = 0.01  # missed beyond the draws, it would move a probability by two of its usual errors
LARGEST_R_HAT, SMALLEST_ESS = 1.01, 400  # as Vehtari and others (2021) advise
TOLERATED_DIVERGENCES = 0.001  # as a share of the draws: too few to move an answer
STUCK_R_HAT = 1.3  # chains this far apart will not meet under other settings
STUCK_ESS = 50  # chains with fewer barely move, and get the other mass matrix
DISAGREEING_R_HAT = 1.1  # above this the advice is about the model, not about more draws
LOG_DENSITY_R_HAT, SETTLED_ESS = 1.05, 100  # the log density mixes slowly, and is held only to these
ELEMENTS_COMPARED_ACROSS_ATTEMPTS = 40  # longer vectors are group effects, which have no modes of their own
R_HAT_ELEMENTS = 10  # the usual limit on R-hat serves a vector up to this long
R_HAT_LOG_ELEMENTS = 8.5  # for a longer one, the 5% point of the largest R-hat - 1 doubles in this many e-folds
MANY_DIVERGENCES = 0.01  # with this share of the draws, a retry goes straight to the highest target_accept

# Sampling the plain PyMC model

PLAIN_DRAWS = 1000  # for each chain: PyMC's own default
PLAIN_TARGET_ACCEPT = 0.9  # above PyMC's 0.8, since a few divergences would cost a second run
PLAIN_ATTEMPTS = 2  # each takes seconds, and a third seldom mends what only another form of the model can
PLAIN_RETRY_DRAWS_FACTOR = 2  # our own sampler goes further, but here that takes minutes in a funnel
POINTS_AROUND_MODE = 500  # their range spans about three sds on either side

# Answers from draws

# So many neighbouring draws show a spike, if they are this much denser than the smoothed mode. Chance gives up to 3.
DRAWS_OF_A_SPIKE, SPIKE_HEIGHT_RATIO = 20, 6
FEWEST_DRAWS_IN_CONDITION = 100  # fewer give no usable standard error
HELD_DRAW_VALUES = 4_000_000  # an expression with more draws times elements is streamed
STREAMED_QUANTILE_DRAWS = 2000  # the fewest draws that the quantiles of such an expression use
MEAN_BATCHES = 32  # batch means give its standard errors, to about an eighth
FEWEST_DRAWS_SMOOTHED = 30  # fewer draws between the point masses are taken for point masses too
DRAWN_TABLE_ROWS = 2000  # beyond this most rows rest on a few draws each
HDI_SHARES = 150  # the steps in which an HDI's mass is shared out between modes
PARETO_K_FOR_MEAN = 0.7  # above it, the mean of the draws is not to be trusted (Vehtari et al., 2024)

# Moments from draws

UNSEEN_DRAWS = 2  # a run can easily lack this many draws like its most extreme one
STEEPEST_EXTRAPOLATED_K = 0.9  # a fitted tail is taken to be no heavier than this when it is extended past the draws
DOMINANT_DRAW_SHARE = 0.005  # no tail is fitted unless one draw carries this much of a moment
LARGEST_UNSEEN_SHARE = 0.5  # a moment is withheld if what was never drawn could be this much of it
RARE_STATE_DRAWS = 10  # a state expected in fewer draws is one that a run may have missed
DOMINANT_CORRELATION_SHARE = 0.2  # a correlation is withheld if one draw or rare state has this much of a variance

# Evidence from draws

BRIDGE_VALUES = 4_000_000  # draws times coordinates that are held
BRIDGE_DRAWS = (2000, 20_000)  # within which the draws are kept
BRIDGE_STATE_DRAWS = 20  # for each coordinate: a discrete state with so many draws gets a normal of its own
BRIDGE_STATES = 30  # the most states that do
BRIDGE_DENSE_COORDINATES = 600  # with more, the draws are too few to estimate correlations from
BRIDGE_SHRINKAGES = (1e-9, 0.01, 0.1, 0.4, 1)  # of the correlations toward 0; draws that were held back choose one
BRIDGE_OVERLAP_DRAWS = 50  # with fewer effective draws where the two densities overlap, the error is not known
BRIDGE_LARGEST_ERROR = 0.2  # beyond it the error of a log is no longer symmetric

# Queries

EXACT_FORM_ELEMENTS = 256  # nobody reads more closed forms than this, and each costs a SymPy evaluation
PERTURBATION_GROUPS = 64  # the errors of a longer vector are propagated in this many interleaved groups
NEGLIGIBLE_CANCELLATION = 1e-9  # rounding below this share of a result does not count as its error
SUSPECT_VARIANCE = 1e-20  # below this, a variance may be rounding alone
ROUNDING_SD = 1e-14  # an sd below this share of the unknowns' size is rounding alone
BAYES_FACTOR_STANDARD_ERRORS = 3  # a drawn probability nearer than this to 0 gives no usable odds
CONDITIONAL_MODE_DRAWS = 4000  # searched for starts that meet the condition of MAP(f | condition)
CONDITIONAL_MODE_FEWEST_STARTS = 10  # with fewer, the search could miss the mode
MEAN_RESPONSE_QUADRATURE_GAP = 1e-6  # a mean response whose two rules differ by more is left undefined

# Naming a family from its quantiles

FAMILY_AGREEMENT = 1e-6  # the gap in probability at each quantile, over the root of p(1 - p)

# Decisions, maximum likelihood and empirical Bayes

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

# Answers in symbols, and priors from two facts

# A formula's work is bounded by its size, since no clock may decide whether there is an answer.
SYMBOLIC_CASES = 128  # states of discrete unknowns and sides of comparisons, each of which is integrated apart
SYMBOLIC_STATES = 12  # of one discrete unknown, or of one sum that is written out
SYMBOLIC_ELEMENTS = 6  # of a vector whose elements get a letter each
SYMBOLIC_UNKNOWNS = 10
SYMBOLIC_GRAPH_SIZE = 2000  # nodes, counted as a tree
SYMBOLIC_TERMS = 4000  # of a polynomial that is multiplied out; factoring more takes seconds
SYMBOLIC_DEGREE = 24
SYMBOLIC_INEQUALITIES = 200  # eliminating a variable can square their number
FORMULA_LENGTH = 900  # characters; nobody would read more
FORMULA_TRIALS = 2  # other data sets at which a formula must agree with the solver
FORMULA_POINTS = 3  # values of its free variables, for each data set
FORMULA_TOLERANCE = 1e-6  # relative: the accuracy that quadrature promises
TRIAL_ROWS = 47  # no spec is likely to write 47 or 23, so in a graph they reveal len(y) and len(y) - 1
JEFFREYS_UNKNOWNS = 4  # the determinant is written out, in 24 terms
BELIEF_SOLUTIONS = 6  # brackets that are refined; a second solution is already a refusal
CONSTANT_ERROR = 1e-9  # relative, of a normalising constant that quadrature found
SINGULAR_INFORMATION = 1e-12  # a determinant this small beside its diagonal is rounding error
BELIEF_DENOMINATOR = 1000  # a simpler fraction that meets both facts to 11 digits is no accident

# Derivations

DERIVATION_UNKNOWNS = 6  # the formulas of more unknowns do not fit a page
DERIVATION_GRAPH_SIZE = 4000  # nodes in one formula, written out as a tree
DERIVATION_EXPANSION_TERMS = 150  # a formula with more terms is not multiplied out
DERIVATION_FACTORED_TERMS = 40  # `sympy.factor` is instant up to here
DERIVATION_FACTORED_SYMBOLS = 9  # and up to this many symbols
DERIVATION_POWER = 30  # a higher power is held as it is written
DERIVATION_POLYNOMIAL_DEGREE = 6  # the integral has a term for each degree
DERIVATION_SERIES_TERMS = 12  # a longer series reads worse than the function's name
DERIVATION_CHECK_DIGITS = 100  # enough for a closed marginal that cancels
DERIVATION_CHECKED_ARGUMENT = 20_000  # mpmath's incomplete gamma and beta functions are slow beyond it
DERIVATION_NORMAL_ROWS = 200_000  # the normal equations hold a design matrix in memory
DERIVATION_CONDITION_NUMBER = 1e9  # beyond it, inverting the precision matrix would lose the digits that are shown
DERIVATION_TABLE_STATES = 5000  # each is evaluated to find the most probable
DERIVATION_TABLE_CELLS = 3_000_000  # states times rows, held in memory at once

# How much of an answer's working is written out

WORKING_DIGITS = (6, 9, 12, 15)  # of the numbers put in: the fewest with which the arithmetic gives the answer
WORKING_TOLERANCE = 2e-5  # how near it must come, which a few roundings to six digits allow
WORKING_TERMS = 6  # of a sum that is written out, as a line holds no more
WORKING_QUERIES = 4  # of one question, each of which gets a few lines
WORKING_CELLS = 200_000  # states times rows for total probability, which then costs about a millisecond
WORKING_QUESTIONS = 100  # of one report, at a few milliseconds each

# Textbook samplers

SAMPLER_OPERATIONS = 2e10  # the limit on steps times the cost of the density: about a minute
PROPOSALS_AHEAD = 8  # tried at once from one state: they cost little more than one, and most steps stay put
PROPOSALS_AHEAD_WORK = 20_000  # but only as many as cost this, since those after an acceptance are wasted
POOR_EFFECTIVE_SIZE = 400  # Vehtari and others (2021): with fewer, the standard errors are themselves unreliable
POOR_STANDARD_ERRORS = 4  # a mean this far from the posterior's is no accident
POOR_TAIL_SHARE = 0.04  # more or less than this in the outer tenth of the posterior shows in the histogram
POOR_PARETO_K = 0.7  # above it, importance sampling converges too slowly to use

# Leave-one-out

LOO_EVALUATIONS = 20_000_000  # rows times draws of the log likelihood: about a second
LOO_FEWEST_DRAWS = 1000  # fewer leave too short a tail to fit Pareto's k to
LOO_MOST_DRAWS = 40_000  # beyond this, the Monte Carlo error is far below the standard error
LOO_USABLE_DRAWS = 100  # chains shorter than this give no estimate at all
LOO_VALUES_HELD = 40_000_000  # the draws of the unknowns are kept in memory up to this many numbers
LOO_PARETO_K = 0.7  # importance sampling is unreliable above this (Vehtari, Simpson, Gelman, Yao and Gabry)
LOO_EFFECTIVE_DRAWS = 100  # weights with no tail to fit are sound if they are worth this many draws
LOO_SUPPORT_DRAWS = 400  # trial values, to find the rows that alone bound an unknown
LOO_REFIT_ERROR = 0.2  # a refitted log density with a larger Monte Carlo error is not used
ROW_EFFECT_INTEGRALS = 300_000  # rows times draws at which a row's own unknown is integrated out
ROW_EFFECT_STATES = 200  # a row's own discrete unknown is summed out up to this many states
ROW_EFFECT_ROUNDS = 10  # times that the rule may be moved to follow an integrand
ROW_EFFECT_RULE_GAP = 0.02  # if half the points agree this well, the trapezoid rule's own error is far smaller
ROW_EFFECT_END_SHARE = 1e-4  # more of the integral on the outermost points means that a tail is cut
LOO_ROWS_REFITTED_IN_SPACE = 10  # every row is left out exactly up to here, even if each takes a grid in 3 dimensions
LOO_ROWS_ON_GRID = 200  # up to here WAIC and the deviance are expectations under an integrated posterior
LOO_BIASED_K = 0.3  # above this Pareto k, the weights that were never drawn could bias a row
LOO_ROW_EFFECT_K = 0.5  # above this the weights have no variance, so a row's own unknown is integrated out
DIC_SLOPE_STEP = 1e-3  # the share of the way from the mean to a draw over which the deviance's slope is taken
# The band of `loo_pit` and each row's posterior sd both shrink as the root of the rows, so with many rows a hundred
# draws leave a Monte Carlo error of a few percent of the band.
PIT_EVALUATIONS = 1_000_000  # rows times draws of the distribution function
PIT_FEWEST_DRAWS = 100
PIT_COST_OF_ROW_EFFECT = 50  # the evaluations that it takes to integrate out a row's own unknown
GROUP_EFFECT_ROWS = 200  # the most rows for which LOO integrates out their group's effects, each in some milliseconds
GROUP_EFFECT_OPERATIONS = 5000  # in the densities that the effects enter; beyond this, fitting again is as quick
GROUP_EFFECT_DRAWS = 1000  # without the effects, the weights hardly vary
LOO_UNKNOWNS_ON_GRID = 40  # with more, testing that each row's variance exists takes seconds, so WAIC is drawn

# Other checks

SENSITIVITY_POWER = 1.01  # ArviZ's step for the derivative of the distance
SENSITIVITY_ELEMENTS = 300  # each costs a sort of the draws
SENSITIVITY_EVALUATIONS = 40_000_000  # rows times draws of the log likelihood
SENSITIVITY_FEWEST_DRAWS = 2000  # enough to tell a distance from its threshold
SENSITIVITY_MOST_DRAWS = 20_000  # enough for the three decimals shown
R2_EVALUATIONS = 30_000_000  # rows times draws; with many rows, R² hardly varies from draw to draw
R2_FEWEST_DRAWS = 400  # ten in each tail of a 95% interval

# Plots

REPLICATED_VALUES = 8_000_000  # rows times replicates in a predictive check
FEWEST_REPLICATES = 400  # ten in a tail of 0.025
MOST_REPLICATES = 4000  # tail probabilities are then good to 0.01
FIT_PLOT_DRAWS = 8000  # fewer make the edges of a band visibly ragged
SURVIVAL_PLOT_DRAWS = 2000  # each draw is a smooth curve, so few are needed
SURVIVAL_ROWS_AVERAGED = 60  # at even ranks of risk, these stand for all the rows of a group
PAIRS_PLOT_DRAWS = 4000  # for rank correlations with two decimals
TURNBULL_ITERATIONS = 500  # of the self-consistent estimate, far past what a plot can show

# The report's contrasts and bands

BAND_DRAWS = 6000  # after smoothing, the ends of a band are good to about a hundredth of its width
BAND_LARGEST_SHIFT = 3.5  # in Monte Carlo errors: smoothing moves no point of a band further

# Exported draws

# The most values in the exported log likelihood, and in each group of predictions
FULL_EXPORT_VALUES = 25_000_000, 25_000_000  # 200 MB each, which ArviZ can still work on in a laptop's memory
SMALL_EXPORT_VALUES = 1_000_000, 100_000  # in the file that every sampled run writes: a few percent of its time
FEWEST_EXPORTED_DRAWS = 100  # Pareto smoothing has no tail to fit in fewer

# Tolerances of graded answers

# The default tolerance, as a share of the answer's own scale. A z interval fails for a t interval up to 240 rows.
TOLERANCE_SHARE = 0.01
# The same as a share of the value, where an answer has no scale: arithmetic on data leaves only rounding to forgive.
UNSCALED_TOLERANCE_SHARE = 0.001
# A key's own error never costs a mark: a Monte Carlo error exceeds this many standard errors once in 16,000.
KEY_ERRORS_ALLOWED = 4
# Where sums cancel, a key that is truly 0 comes out this far off.
KEY_CANCELLATION_NOISE = 1e-13
# An answer on the very edge of its tolerance passes, whichever way the floats round.
TOLERANCE_EDGE = 1e-12

# Digits asked of students

# Significant digits that a question asks for: at least what a calculator user writes, at most what keys are good to.
FEWEST_ANSWER_DIGITS, MOST_ANSWER_DIGITS = 4, 12
# More digits are asked for once rounding could move an answer by this many default tolerances: 5% of an sd.
ROUNDING_IN_TOLERANCES = 5

# Marking

# Each trial moves every whole number by 1, 2 or 3, so two names move alike in all of them one time in 3^8.
MARKED_FORMULA_TRIALS = 8
# Equal formulas differ by rounding alone, which logarithms of gamma functions magnify.
FORMULA_AGREEMENT = 1e-8
# A student's sampled model may be off by its own Monte Carlo error, but a noisy one must not pass for that.
MOST_TOLERANCES_OF_ERROR = 25
# Draws at which a student's line is compared with the exercise's.
LINE_TRIALS = 20
LINE_AGREEMENT = 1e-7
# For one student's model. SPECRUNNER_SECONDS replaces it.
