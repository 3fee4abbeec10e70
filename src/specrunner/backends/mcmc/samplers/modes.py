"""The peaks of a log density, so that chains can start at each and be held to visiting all that matter."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from specrunner.numerics.peaks import Peak

type WithGradient = Callable[[np.ndarray], tuple[float, np.ndarray]]

_LEAST_SHARE = 0.005
_MOST_ITERATIONS = 200
_HOPELESS = 50


@dataclass(frozen=True)
class Mode(Peak):
    """With the normal approximation `point + root @ z`."""

    def log_density(self, positions: np.ndarray) -> np.ndarray:
        return self.height - np.square(np.linalg.solve(self.root, (positions - self.point).T)).sum(axis=0) / 2


@np.errstate(all="ignore")
def modes_from(density: WithGradient, starts: Iterable[np.ndarray], known: Iterable[Mode] = ()) -> list[Mode]:
    """Those that hold a noticeable share of the mass, the largest first."""
    modes = list(known)
    for position, height, covariance in sorted((_climbed(density, start) for start in starts), key=lambda x: -x[1]):
        hopeless = bool(modes) and height < modes[0].height - _HOPELESS - 10 * len(position)
        if hopeless or any(_joined(density, position, height, mode) for mode in modes):
            continue
        if (root := _curvature_root(density, position, covariance)) is not None:
            modes.append(Mode(position, height, root))
    modes.sort(key=lambda mode: -mode.log_mass)
    return noticeable(modes, modes[0].log_mass) if modes else []


def noticeable[P: Peak](modes: list[P], log_mass: float) -> list[P]:
    """Beside a region with this mass."""
    return [mode for mode in modes if mode.log_mass > log_mass + math.log(_LEAST_SHARE)]


def rises_around(density: WithGradient, mode: Mode, landmarks: np.ndarray, points: int) -> list[np.ndarray]:
    """Where the density rises again as one coordinate leaves a mode, or all change sign: the highest first."""
    found = [(density(-mode.point)[0], -mode.point)]
    offsets = np.geomspace(2, 5000, points)
    for place, (centre, sd) in enumerate(zip(mode.point, np.linalg.norm(mode.root, axis=1), strict=True)):
        values = np.unique([centre, -centre, *(centre - sd * offsets), *(centre + sd * offsets), *landmarks])
        line = np.where(np.arange(len(mode.point)) == place, values[:, None], mode.point)
        heights = np.array([density(point)[0] for point in line])
        peaks = 1 + np.flatnonzero((heights[1:-1] > heights[:-2] + 1e-6) & (heights[1:-1] >= heights[2:]))
        found += [(heights[peak], line[peak]) for peak in peaks if abs(values[peak] - centre) > sd]
    return [point for height, point in sorted(found, key=lambda pair: -pair[0]) if math.isfinite(height)]


def unvisited(modes: list[Peak], positions: np.ndarray) -> int:
    """How many modes have no draw that they explain better than the others do."""
    if len(modes) < 2:
        return 0
    return len(modes) - len(
        np.unique(np.argmax([mode.height - mode.distance(positions) ** 2 / 2 for mode in modes], axis=0))
    )


def _climbed(density: WithGradient, position: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    """BFGS with steps that halve and double. SciPy's gives up at the first point where the density is zero."""
    height, slope = density(position)
    covariance = np.eye(len(position))
    for _ in range(_MOST_ITERATIONS):
        direction = covariance @ slope
        if not (promise := slope @ direction) > 1e-7:
            break
        length = min(1.0, max(2.0, np.abs(position).max()) / np.abs(direction).max())
        higher, next_slope = density(position + length * direction)
        while higher < height + 1e-4 * length * promise and length * promise > 1e-9:
            length /= 3
            higher, next_slope = density(position + length * direction)
        if not higher > height:
            break
        while (
            next_slope @ direction > 0.9 * promise and (far := density(position + 3 * length * direction))[0] > higher
        ):
            length, (higher, next_slope) = 3 * length, far
        step, change = length * direction, slope - next_slope
        if (bend := step @ change) > 0:
            pull = covariance @ change
            cross = np.outer(step, ((bend + change @ pull) / (2 * bend) * step - pull) / bend)
            covariance += cross + cross.T
        position, height, slope = position + step, higher, next_slope
    return position, height, covariance


def _joined(density: WithGradient, position: np.ndarray, height: float, mode: Mode) -> bool:
    """Whether no valley lies between a point and a mode."""
    shares = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9)
    floor = min(height, mode.height) - 0.5
    return all(density(position + share * (mode.point - position))[0] > floor for share in shares)


def _curvature_root(density: WithGradient, position: np.ndarray, covariance: np.ndarray) -> np.ndarray | None:
    """Differences of the gradient, each time in the scales that the last gave. None if this is no peak."""
    if not np.isfinite(covariance).all():
        return None
    sizes, directions = np.linalg.eigh(covariance)
    root = directions * np.sqrt(np.abs(sizes))
    for _ in range(4):
        sides = [[density(position + step * column) for column in root.T] for step in (-0.01, 0.01)]
        if not all(math.isfinite(height) for side in sides for height, _ in side):
            root = root / 100
            continue
        curvature = np.array([(before - after) / 0.02 for (_, before), (_, after) in zip(*sides, strict=True)]) @ root
        sizes, directions = np.linalg.eigh((curvature + curvature.T) / 2)
        root = root @ directions / np.sqrt(np.maximum(np.abs(sizes), 1e-8))
        if sizes[0] > 0.1 and sizes[-1] < 10:
            # Rounding makes false peaks at extreme values, but not smooth ones.
            height, slope = density(position)
            smooth = all(abs(density(position + column / 100)[0] - height) < 0.01 for column in root.T)
            return root if smooth and np.square(slope @ root).sum() < 0.1 else None
    return None
