"""Whether an integral diverges, from the exponent of its integrand far along a ray.

Convergence of a rule proves nothing: a plateau a hundred nats below the mode passes every such test.
"""

from itertools import product

import numpy as np

# Distances in a logarithmic coordinate, where a power law is a straight line.
STEPS = np.concatenate([np.arange(0.0, 64), np.arange(64.0, 340, 12)])
_STRAIGHT, _LEVEL, _RUN, _EXPLOSIVE = 1e-4, -1e-4, 5, 1e4


def ray_points(centre: np.ndarray, root: np.ndarray, unbounded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points of shape (rays, steps, dimensions), and the log of the length that each stands for.

    Rays follow the axes, the diagonals and the principal directions of `root`, a square root of the covariance.
    A coordinate that is `unbounded` on both sides moves geometrically; the others are logarithms already.
    """
    size, scale = len(centre), np.linalg.norm(root, axis=1)
    directions = np.array([d for d in product((-1.0, 0.0, 1.0), repeat=size) if any(d)])
    # A density that rises without end has its peak at the edge of what can be computed.
    centre = np.where(unbounded | (np.abs(centre) < 100), centre, 0)
    start = centre + (0.3 * root.sum(axis=1) if size > 1 else 0)
    moves = np.where(unbounded, scale * np.sinh(STEPS[:, None]), STEPS[:, None])
    points = start + directions[:, None, :] * moves
    geometric = (directions * unbounded).any(axis=1)
    if unbounded.sum() > 1:
        principal = (np.linalg.svd(root * unbounded[:, None])[0] * scale.max()).T[: unbounded.sum()]
        extra = np.concatenate([principal, -principal])
        points = np.concatenate([points, start + extra[:, None, :] * np.sinh(STEPS[:, None])])
        geometric = np.concatenate([geometric, np.ones(len(extra), dtype=bool)])
    return points, geometric[:, None] * np.log(np.cosh(STEPS))


def _known(values: np.ndarray) -> np.ndarray:
    # A zero with mass beyond it is an accident of rounding.
    gaps = np.isneginf(values) & np.logical_or.accumulate(np.isfinite(values)[::-1])[::-1]
    return np.flatnonzero(~(np.isnan(values) | np.isposinf(values) | gaps))


def _slopes(values: np.ndarray) -> np.ndarray:
    """From each known point to the next."""
    known = _known(values)
    with np.errstate(invalid="ignore"):
        slopes = np.diff(values[known]) / np.diff(STEPS[known])
    return np.nan_to_num(slopes, nan=-np.inf, posinf=np.inf, neginf=-np.inf) if len(known) > 2 else np.array([-np.inf])


def _last_straight_run(slopes: np.ndarray) -> tuple[float, int] | None:
    """Its slope, and the number of steps after it."""
    with np.errstate(invalid="ignore"):
        straight = np.abs(np.diff(slopes)) < _STRAIGHT
    runs = np.flatnonzero(np.convolve(np.append(straight, False), np.ones(_RUN))[_RUN - 1 :] == _RUN)
    if not len(runs):
        return None
    return float(np.median(slopes[runs[-1] : runs[-1] + _RUN + 1])), len(straight) - runs[-1] - _RUN


def _sturdy_slope(values: np.ndarray) -> float:
    slopes = _slopes(values)
    run = _last_straight_run(slopes)
    # Just before the values give out, rounding blurs them.
    return run[0] if run and run[1] <= 10 and abs(slopes[-1] - run[0]) < 0.05 else float(slopes[-1])


def _fragile_slope(values: np.ndarray) -> float:
    """Rounding may spoil these without notice far out, so unless they explode, their last straight run counts."""
    slopes = _slopes(values)
    if (slopes[-3:] > _EXPLOSIVE).all():
        return float(slopes[-1])
    run = _last_straight_run(slopes)
    return run[0] if run else float(np.median(slopes[-9:]))


def suspects(values: np.ndarray, sturdy: bool) -> np.ndarray:
    """A cheap test before the careful one: the columns that have not plainly collapsed by their last known point.

    If rounding cannot have spoilt them, it is enough that they fall fast there.
    """
    known, columns = ~(np.isnan(values) | np.isposinf(values)), np.arange(values.shape[1])
    last = len(values) - 1 - known[::-1].argmax(axis=0)
    with np.errstate(invalid="ignore"):
        falls = values[last, columns] - values[last - 1, columns] < -0.5 * (STEPS[last] - STEPS[last - 1])
        return np.flatnonzero((values[last, columns] > values[0] - 1e9) & ~(falls & sturdy & (last > 0)))


def diverges(sturdy: np.ndarray, *fragile: np.ndarray) -> bool:
    """The log integrand along one ray is the sum of these parts. NaN marks points too far out to compute."""
    slope = _sturdy_slope(sturdy)
    if fragile and slope > _EXPLOSIVE:
        # Parts that explode may cancel, so only their sum tells.
        with np.errstate(invalid="ignore"):
            return _sturdy_slope(sturdy + sum(fragile)) > _LEVEL
    return slope + sum(map(_fragile_slope, fragile)) > _LEVEL
