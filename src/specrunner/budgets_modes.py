"""Thresholds of the searches for modes, and of the numerical rules."""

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

# Quadrature rules

# The largest relative difference between a fine and a coarse rule that counts as six digits.
ACCEPTABLE_RULE_ERROR = 2e-6
# For each kind of rule: the relative error aimed at, and how many nats below the top it follows the density.
LINE_TOLERANCE = 1e-10
LINE_DEPTH = 60.0
PLANE_TOLERANCE = 3e-8
PLANE_DEPTH = 32.0
LATTICE_TOLERANCE = 1e-7
LATTICE_DEPTH = 25.0
# A line across a plane that holds this many nats less than the peak needs that many fewer digits.
LIGHT_LINE_NATS = 7.0
# A lattice's cells widen beyond this many standard deviations, so that heavy tails take few of them.
LATTICE_EVEN_SDS = 6.0
# By dimensions: how many cells a lattice may reach from its peak, and hold in all. Both bound its memory.
LATTICE_RADIUS = {2: 1500, 3: 220}
MOST_LATTICE_POINTS = {2: 150_000, 3: 900_000}
# A Chebyshev series stands in for a density if its last coefficients are below this, which suits a summary.
CHEBYSHEV_TOLERANCE = 2e-7
# Draws by inversion need only be as accurate as many thousands of them could show.
INVERSION_TOLERANCE = 1e-4
# Values of a count, over all the distributions of a batch, that inversion lists at most.
MOST_INVERTED_VALUES = 4_000_000
