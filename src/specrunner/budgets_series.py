"""Thresholds for recursions and chains."""

RECURSIVE_LAG = 400  # a limit: each row of a lag is one number that every step hands on; a year of days fits
HIDDEN_STATES = 32  # the forward algorithm's code has a term for each pair of states, and more takes long to compile
FILTER_WINDOW = 26  # the states that one step of the filter relates: a level and a monthly season fit
FILTER_ROWS_APART = 8  # observations of several states at one time are rotated in one by one, up to so many
STEPS_PLOTTED = 10  # a forecast plot's horizon, where the spec gives none
ROWS_PLOTTED = 150  # the latest rows that it shows; with more, the forecast is a sliver at the edge
CHAIN_SUMMARISED = 200  # a longer chain is summarised and plotted only if named, like other values for each row
SMALLEST_PLAIN_MOVE = 1e-50  # where every move is likelier, a state whose weight underflows could never have mattered
LOOP_GRID_EVALUATIONS = 20_000  # a sampler would run the loops more often than this, so a grid may, however long
