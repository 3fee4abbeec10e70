"""Thresholds of the search for hidden peaks, and of the errors of numerical results."""

# The search for modes in boxes
# A box that cannot hold more than this many nats below the known mass is dropped: 1e-11 of it.
BOX_DEPTH = 25.0
# No peak hides in a box across which each row's log density varies by less than this many nats.
BOX_ROW_SPREAD = 4.0
# Operations for the bounds of one search, a second or two, and the least that one box counts for.
BOX_SEARCH_WORK = 4e8
BOX_OVERHEAD = 200
# However long the data, a search that must be certain may take so many boxes: about what the integral itself costs.
FEWEST_BOXES = 4000
# Less where the search only proposes starts, as every peak of a heavy-tailed density has slopes that reach far.
BOX_SEARCH_WORK_WITHOUT_MIXTURES = 5e7
# Boxes along the axes need too many to cover a ridge whose coordinates are more correlated than this.
SHEARED_CORRELATION = 0.8
# So many boxes are climbed from at once, and again as long as that finds new peaks.
BOXES_CLIMBED = 24
# Bounds through a QR close in only as a stretch's width, so this rise is all that they can rule out in good time.
UNSEEN_RISE_WITHOUT_SLOPE = 1.0
