"""Thresholds of elimination, the choice of method, the integrated posterior and the sampler."""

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
DENSE_GAUSSIAN_BLOCK = 1500  # QR is cubic in the size of the block, and is repeated at every node
DESIGN_MATRIX_CELLS = 60_000_000  # about half a gigabyte
RANK_TOLERANCE = 1e-14  # the smallest singular value of a design with unit columns that is not rounding error
FEWEST_ROWS_MERGED = 200  # below this, looking for identical rows costs more than it saves
DISTINCT_ROW_SHARE = 0.8  # with a larger share of distinct rows, merging saves nothing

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

# Queries of an integrated posterior
INDEPENDENT_DRAWS = 20_000  # a probability to about ±0.003, where a query has no grid
EXPORTED_INDEPENDENT_DRAWS = 4000  # as many as ArviZ's users expect
QUERY_OPERATIONS = (2e9, 1e10)  # the least and most for one query's grid: seconds, past which draws are better
QUERY_DENSITY_EVALUATIONS = 4e4  # within that range, a query may evaluate the density so many times
STATES_REINTEGRATED = 128  # a query that needs a larger grid than the posterior's needs it for each state
ELEMENTS_REINTEGRATED = 20  # the longest discrete or hierarchical vector that a query may make unknown again
INDEPENDENT_ELEMENTS_REINTEGRATED = 4  # the same for any other vector, each element of which is a dimension
ELEMENTS_QUERIED_APART = 40  # each element of a vector may get a grid of its own
ELEMENTS_SUMMARISED_APART = 8  # the same for a summary, for which draws are good enough
ELEMENTS_SHARING_A_MARGINAL = 6  # with more, one element is found sooner alone than with its vector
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
CHEBYSHEV_SERIES_CELLS = 3000  # with more nodes by elements, a series is quicker than the mixture itself
ROUGH_MARGINAL_TOLERANCE = 1e-9  # for summaries and plots
FINE_MARGINAL_TOLERANCE = 1e-13  # for answers
MIXTURE_WEIGHT_DROPPED = 1e-22  # the total weight of the nodes that an answer's mixture leaves out
TAIL_OVER_UNLISTED_MASS = 30  # a quantile's tail must hold this many times the mass that the rule leaves out
MONOTONE_TURNS = 8  # a function that turns more often is left to draws
SUMMARY_GRID_NODES = 20_000  # on a grid with more nodes than this,
SUMMARY_GRID_OPERATIONS = 2.5e8  # and more work than this, each row of a summary would take most of a second
SUMMARY_OPERATIONS_PER_NODE = 400  # the work of a row's quantiles, beside that of the density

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

# Attempts at sampling. Work is counted in operations of a nanosecond or two, so no clock is read.
SAMPLING_ATTEMPTS = 6  # enough to try each remedy once
SAMPLING_WORK = 8e10  # a minute or so on two cores
WORK_PER_GRADIENT = 500  # the overhead of one leapfrog step in compiled code
WORK_PER_COORDINATE = 10  # and for each coordinate; five times that with a low-rank mass matrix
WORK_PER_JUMP = 10_000  # one density call from the jump sampler, which is in Python
WORK_PER_PYTHON_GRADIENT = 40_000  # a gradient through Numba's wrapper
WORK_PER_PYMC_DRAW = 1_000_000  # one sweep of PyMC's step methods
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

# When draws are trusted
LARGEST_R_HAT, SMALLEST_ESS = 1.01, 400  # as Vehtari and others (2021) advise
TOLERATED_DIVERGENCES = 0.001  # as a share of the draws: too few to move an answer
STUCK_R_HAT = 1.3  # chains this far apart will not meet under other settings
STUCK_ESS = 50  # chains with fewer barely move, and get the other mass matrix
DISAGREEING_R_HAT = 1.1  # above this the advice is about the model, not about more draws
LOG_DENSITY_R_HAT, SETTLED_ESS = 1.05, 100  # the log density mixes slowly, and is held only to these
ELEMENTS_COMPARED_ACROSS_ATTEMPTS = 40  # longer vectors are group effects, which have no modes of their own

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
