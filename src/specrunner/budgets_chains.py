"""Thresholds for sampling, its checks and the errors of what is drawn."""

# Leave-one-out
LOO_ROWS_REFITTED_IN_SPACE = 10  # every row is left out exactly up to here, even if each takes a grid in 3 dimensions
LOO_ROWS_ON_GRID = 200  # up to here WAIC and the deviance are expectations under an integrated posterior
LOO_BIASED_K = 0.3  # above this Pareto k, the weights that were never drawn could bias a row
LOO_ROW_EFFECT_K = 0.5  # above this the weights have no variance, so a row's own unknown is integrated out
DIC_SLOPE_STEP = 1e-3  # the share of the way from the mean to a draw over which the deviance's slope is taken

# When draws are trusted
R_HAT_ELEMENTS = 10  # the usual limit on R-hat serves a vector up to this long
R_HAT_LOG_ELEMENTS = 8.5  # for a longer one, the 5% point of the largest R-hat - 1 doubles in this many e-folds
MANY_DIVERGENCES = 0.01  # with this share of the draws, a retry goes straight to the highest target_accept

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

# Mixtures whose components can swap
RELABELLINGS_TRIED = 1024  # sets of unknowns that might move together, each at the cost of one density
SPARE_COMPONENTS = 2  # components of other kinds that may stand beside those that swap
SYMMETRY_TOLERANCE = 1e-12  # the relative change in a log density that rounding explains
CONDITIONED_LABELLINGS = 6  # up to here an order is a condition to integrate under; beyond, draws are sorted
MOST_CLASSES = 50  # a discrete unknown with more values is a count, and no class
