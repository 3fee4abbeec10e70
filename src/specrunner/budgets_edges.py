"""Thresholds of the search for hidden peaks, and of the errors of numerical results."""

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

# The sampler's coordinates
# Only a predictor that lies this many times its range from 0 is worth an elimination, to see if it needs a new basis.
FAR_FROM_ZERO_RANGES = 10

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
