"""Climbing from a point to the nearest peak of a log density.

With a gradient the method is BFGS. From values alone it is Newton's, since in two or three dimensions the differences
that give the gradient give the curvature too, for all starts in one call; BFGS on them takes ten times as long.
Both keep a square root of the covariance, and work in its coordinates.
"""

from collections.abc import Callable
from dataclasses import field, replace

import numpy as np

from specrunner import budgets
from specrunner.frozen import frozen
from specrunner.numerics.curvature import WithGradient, derivatives_from_values, principal_curvatures, stencil

# The log density at points of shape (count, dimensions); NaN where it cannot be computed.
type LogDensity = Callable[[np.ndarray], np.ndarray]

_DIFFERENCE = 0.1
_NEWTON_LENGTHS = np.array([64, 8, 2, 1, 0.5, 0.125, 1 / 64, 1e-3])


@frozen
class Peak:
    """A local maximum of a log density, about which points are roughly `point + root @ z` for standard normal z.

    `states` has the values of any discrete unknowns that were held fixed there.
    """

    point: np.ndarray
    height: float
    root: np.ndarray
    states: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def log_mass(self) -> float:
        """The log of Laplace's approximation to the mass, without its constant factor."""
        return self.height + float(np.linalg.slogdet(self.root)[1])

    def distance(self, points: np.ndarray) -> np.ndarray:
        """The Mahalanobis distance of each point from the peak."""
        return np.linalg.norm((points - self.point) @ np.linalg.inv(self.root).T, axis=-1)


def finite_or_lowest(heights: np.ndarray) -> np.ndarray:
    """The heights, with −inf for any that is NaN or infinite."""
    return np.where(np.isfinite(heights), heights, -np.inf)


def bfgs_ascent(
    f: WithGradient, start: np.ndarray, root: np.ndarray, least_gain: float, steps: int, rounding: float = 0
) -> Peak:
    """Where BFGS is after `steps`, or once the squared gradient in its root's coordinates is below `least_gain`.

    `root` is a guess at the peak's. Heights that differ by less than `rounding` count as level.
    """
    point, scale, level_steps = start, np.linalg.norm(root, axis=1), 0
    (height,), (slope,) = f(start[None])
    for _ in range(steps):
        whitened = slope @ root
        gain, direction = whitened @ whitened, root @ whitened
        level_steps += gain < 1e-13
        if not gain > least_gain or level_steps > 30:
            break
        # A first trial at most doubles the way already travelled.
        reach = max(2.0, np.abs((point - start) / scale).max()) / np.abs(direction / scale).max()
        found = _wolfe_step(f, point, direction, height, gain, min(1.0, reach), least_gain, rounding)
        if found is None:
            break
        length, new_height, new_slope = found
        step, change = length * direction, (slope - new_slope) @ root
        bend = length * whitened @ change
        if bend > 0:
            # The BFGS update of root @ root.T, written for the root itself.
            root = root - np.outer(step, change / bend - whitened / np.sqrt(bend * gain))
        elif new_height <= height + rounding:
            break
        # On a kink the gradient never falls, and each step that gains nothing takes a long bisection.
        level_steps += 5 * (gain > 1e-6 and new_height <= height + rounding)
        point, height, slope = point + step, new_height, new_slope
    return Peak(point, float(height), root)


def _wolfe_step(
    f: WithGradient,
    point: np.ndarray,
    direction: np.ndarray,
    height: float,
    gain: float,
    length: float,
    least_gain: float,
    rounding: float,
) -> tuple[float, float, np.ndarray] | None:
    """A multiple of `direction` that meets the weak Wolfe conditions, with the height and gradient there.

    SciPy's line search wants a smooth, finite function, and stops at half the digits. Bisection steps back from where
    f is undefined, closes in on a kink (Lewis and Overton), and goes by the slope where heights are level.
    """
    short, long, best = 0.0, np.inf, None
    for _ in range(60):
        (trial,), (slope,) = f((point + length * direction)[None])
        rise = slope @ direction
        gained = trial > height + 1e-4 * length * gain or (trial >= height - rounding and rise >= -0.9 * gain)
        if gained and np.isfinite(trial + rise):
            best, short = (length, trial, slope), length
            if rise <= 0.9 * gain:
                break
        else:
            long = length
        if (long - short) * gain < least_gain / 100 or (
            long < np.inf and (point + (long - short) * direction == point).all()
        ):
            break
        length = 2 * length if long == np.inf else (short + long) / 2
    return best


def newton_ascent(f: LogDensity, points: np.ndarray, root: np.ndarray | None = None, patience: int = 25) -> list[Peak]:
    """The peaks that Newton's method reaches from all the points at once. `root` is a guess at their roots.

    At a kink or a wall the root never settles, so after `patience` steps it is enough that the height has.
    """
    eye = np.eye(points.shape[1])
    heights, roots = finite_or_lowest(f(points)), np.zeros((len(points), 1, 1)) + (0.1 * eye if root is None else root)
    peaks: list[Peak] = []
    for iteration in range(budgets.MOST_NEWTON_STEPS):
        points, gains, heights, roots, whitened = _newton_step(f, points, heights, roots)
        settled = (gains < budgets.NEWTON_SETTLED_GAIN) & (whitened | (iteration > patience))
        settled |= (iteration == budgets.MOST_NEWTON_STEPS - 1) | (np.abs(roots).max(axis=(1, 2)) > 1e30)
        for i in np.flatnonzero(settled):
            if np.linalg.cond(roots[i]) < 1e15:
                peaks.append(Peak(points[i], float(heights[i]), roots[i]))
        going = ~settled & ((iteration < 30) | (heights + 20 * gains > heights.max() - 5 * budgets.NEGLIGIBLE_NATS))
        for peak in peaks:
            going &= (peak.distance(points) > 2) | (heights > peak.height)
        if not going.any():
            break
        points, heights, roots = points[going], heights[going], roots[going]
    return peaks or [Peak(points[0], float(heights[0]), eye)]


def _newton_step(f: LogDensity, points: np.ndarray, heights: np.ndarray, roots: np.ndarray) -> tuple[np.ndarray, ...]:
    """The new points, their gains, heights and roots, and whether each old root already matched the curvature."""
    count, size = points.shape
    around = points[:, None] + _DIFFERENCE * stencil(size) @ roots.mT
    with np.errstate(invalid="ignore"):
        changes = f(around.reshape(-1, size)).reshape(count, -1) - heights[:, None]
    usable = np.isfinite(changes).all(axis=1) & (np.abs(changes).max(axis=1) < 1e12 + np.abs(heights))
    changes = np.where(usable[:, None], changes, 0)
    gradients, matrices = derivatives_from_values(changes, size, _DIFFERENCE)
    # Far from the peak the heights are huge, and the stencil must stay wide enough to rise above their rounding.
    aim = np.maximum(1, 1e-7 * np.abs(heights))[:, None]
    curvature = principal_curvatures(matrices, 0.01 * aim)
    moves = np.matvec(roots @ curvature.directions, np.vecmat(gradients, curvature.directions) / curvature.sizes)
    along = points[:, None] + _NEWTON_LENGTHS[:, None] * moves[:, None]
    along_heights = finite_or_lowest(f(along.reshape(-1, size))).reshape(count, -1)
    # The stencil's points compete too, which gets past a kink.
    trials = np.concatenate([along, around], axis=1)
    trial_heights = np.concatenate([along_heights, heights[:, None] + changes], axis=1)
    best = np.arange(count), trial_heights.argmax(axis=1)
    gains = trial_heights[best] - heights
    relative = replace(curvature, sizes=(curvature.sizes / aim).clip(max=1e6))
    return (
        np.where((gains > 0)[:, None], trials[best], points),
        gains,
        np.maximum(heights, trial_heights[best]),
        np.where(usable[:, None, None], relative.whiten(roots), roots / 8),
        usable & (np.abs(np.log(relative.sizes)).max(axis=1) < 0.7),
    )
