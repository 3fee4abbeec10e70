"""Thresholds for the report's contrasts and bands."""

CONTRASTED_ELEMENTS = 100  # a limit on specs: these make 4,950 pairs
BAND_DRAWS = 6000  # after smoothing, the ends of a band are good to about a hundredth of its width
BAND_LARGEST_SHIFT = 3.5  # in Monte Carlo errors: smoothing moves no point of a band further
