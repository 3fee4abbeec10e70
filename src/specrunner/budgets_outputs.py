"""Thresholds that choose a method or a precision in queries, checks and plots."""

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
