"""Between an interval and the whole line, on floats: the logit of a fraction, or the log of a distance."""

import numpy as np

from specrunner.numerics.elementary import softplus

# Nearer than this to a bound, a float no longer says how near.
_NEAREST_RELATIVE, _NEAREST, _FARTHEST = 1e-14, 1e-150, 1e150


@np.errstate(all="ignore")
def constrain(z: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The point, and the log Jacobian: NaN where floats cannot hold the point, −inf if the interval is empty."""
    has_lower, has_upper = np.isfinite(lower), np.isfinite(upper)
    if not (has_lower.any() or has_upper.any()):
        x, log_jacobian = z + np.zeros_like(lower + upper, dtype=float), np.where(np.abs(z) < _FARTHEST, 0.0, np.nan)
        return x, np.where(lower < upper, log_jacobian, -np.inf)
    both, width = has_lower & has_upper, upper - lower
    from_upper = has_upper & (~has_lower | (z > 0))
    gap = np.where(both, width / (1 + np.exp(np.abs(z))), np.exp(np.where(has_lower, z, -z)))
    bound = np.where(from_upper, upper, lower)
    x = np.where(has_lower | has_upper, np.where(from_upper, bound - gap, bound + gap), z)
    log_jacobian = np.where(both, np.log(width) - softplus(z) - softplus(-z), np.where(has_lower, z, -z))
    representable = (gap > np.maximum(_NEAREST, _NEAREST_RELATIVE * np.abs(bound))) & (gap < _FARTHEST)
    log_jacobian = np.where(has_lower | has_upper, np.where(representable, log_jacobian, np.nan), 0.0)
    return x, np.where(lower < upper, log_jacobian, -np.inf)


@np.errstate(all="ignore")
def unconstrain(x: np.ndarray, lower: float, upper: float) -> np.ndarray:
    """The inverse of `constrain`; ±inf at a bound or beyond it."""
    x = np.clip(x, lower, upper)
    if np.isfinite(upper):
        return (np.log(x - lower) if np.isfinite(lower) else 0) - np.log(upper - x)
    return np.log(x - lower) if np.isfinite(lower) else x
