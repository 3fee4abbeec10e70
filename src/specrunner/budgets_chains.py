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
