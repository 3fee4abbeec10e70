"""A density at one point, which may be an end of its support or a place where it jumps."""

import numpy as np

from specrunner.numerics.univariate.quantiles import ContinuousPart, Univariate

_NEARER = np.array([1.0, 0.1, 0.01])[:, None]


@np.errstate(all="ignore")
def density_at(law: Univariate, at: float) -> np.ndarray:
    """Each density at a point. At an end or a jump it is the higher of its two limits, and at a pole it is infinite."""
    plain = law.density(np.full((1, law.size), at))[0]
    below, above = _limits(law, at)[:, 0]
    higher = np.maximum(below, above)
    tolerance = np.where(np.minimum(below, above) > 0.99 * higher, 1e-2, 1e-10)
    return np.where(np.isfinite(higher) & (np.abs(plain - higher) <= tolerance * higher), plain, higher)


@np.errstate(all="ignore")
def error_at_end(law: Univariate, at: float) -> np.ndarray:
    """How far each tabulated density still moves as it nears this point, if that is an end of its support."""
    return _limits(law, at)[:, 1].max(axis=0)


def _limits(law: Univariate, at: float) -> np.ndarray:
    """From below and from above: the limit of each density, and its error."""
    exact = law.by_other_rule is None
    return np.array([sum(weight * _limit(part, at, side, exact) for weight, part in law.parts) for side in (-1, 1)])


def _limit(part: ContinuousPart, at: float, side: int, exact: bool) -> np.ndarray:
    """The limit of one part's density as the point is approached from below (side −1) or from above, and its error."""
    behind, ahead = (part.lower, part.upper)[::side]
    distances = side * (part.knots - behind)
    # A table is accurate only as far out as its knots, where a formula holds to the last digit.
    reach = np.where(distances > 1e-11 * np.abs(behind) + 1e-250, distances, np.inf).min(axis=0)
    at_end = np.isfinite(reach) & (np.abs(at - behind) <= 1e-12 * reach)
    inside = (side * (at - behind) > 0) & (side * (ahead - at) > 0)
    beside = np.full((1, len(reach)), at + side * max(4e-13 * abs(at), 1e-280))
    value = np.where(inside, np.nan_to_num(part.density(beside)[0], nan=0.0), 0.0)
    if not at_end.any():
        return np.array([value, np.zeros_like(value)])
    reach = np.maximum(4e-11 * abs(at), reach * (1e-30 if exact else 1))
    far, middle, near = np.nan_to_num(part.density(at + side * np.where(at_end, reach, 1) * _NEARER), nan=0.0)
    first, second = np.log(middle / far), np.log(near / middle)
    # A power of the distance changes by the same factor at each step, and anything with a finite limit by ever less.
    is_power = (np.abs(second) > 1e-3) & (second / first > 0.7)
    ratio = (near - middle) / (middle - far)
    settled = near + np.where((ratio > 0) & (ratio < 0.7), (near - middle) * ratio / (1 - ratio), 0)
    limit = np.where(at_end, np.where(is_power, np.where(second > 0, np.inf, 0.0), settled.clip(min=0)), value)
    spread = np.abs(near - middle) + np.abs(middle - far)
    return np.array([limit, np.where(at_end & ~is_power & (not exact), spread, 0.0)])
