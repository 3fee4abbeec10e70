"""The search for every mode: climb from dispersed starts, look around the best peak, and climb from what rises."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, product

import numpy as np

from specrunner.frozen import frozen
from specrunner.numerics.peaks import LogDensity, Peak, finite_or_lowest
from specrunner.numerics.roots import local_maxima

# From rows of starts and the peaks known so far, all the peaks, the best first.
type RowClimber = Callable[[np.ndarray, list[Peak]], list[Peak]]
# The same from starts that come with a guess at their scale.
type Climber = Callable[[list[Peak], list[Peak]], list[Peak]]

_FARTHEST_SDS = 1e4
_FEW_DIMENSIONS = 3


class Unsearchable(Exception):
    """The search cannot cover every place that may hold mass. The argument is the coordinate along which it fails."""


@frozen
class Scan:
    """How thoroughly to look around the best peak.

    Each line through it has `points` points on either side, and those along the axes also pass the `landmarks` of
    their coordinate. The highest `most` local maxima, at most `depth` nats below the peak, are climbed.
    """

    points: int
    depth: float
    most: int
    landmarks: Sequence[np.ndarray] = ()


def multistart(f: LogDensity, climber: RowClimber, starts: np.ndarray, scan: Scan | None) -> list[Peak]:
    """The peaks found, the best first. A row for `f` or `climber` is a point followed by any discrete states."""
    peaks = climber(starts, [])
    if not peaks or scan is None:
        return peaks
    restarts = _restarts(f, peaks[0], scan)
    return climber(restarts, peaks) if len(restarts) else peaks


def reach_of(unbounded: bool) -> float:
    """How far out a coordinate is searched. That of a bounded unknown is a logarithm."""
    return 1e15 if unbounded else 340.0


def sinh_offsets(unit: float, reach: float, step: float) -> np.ndarray:
    """Increasing offsets out to ±`reach`, evenly spaced within `unit` of 0 and geometrically beyond."""
    half = unit * np.sinh(np.arange(0, np.arcsinh(reach / unit) + step, step))
    return np.concatenate([-half[:0:-1], half])


def with_midpoints(values: np.ndarray) -> np.ndarray:
    """Sorted values with the midpoint of each gap, so that a peak at each value shows as a local maximum."""
    return np.sort(np.concatenate([values, (values[1:] + values[:-1]) / 2]))


def _restarts(f: LogDensity, best: Peak, scan: Scan) -> np.ndarray:
    """Rows at which the density rises again away from the best peak, the highest first."""
    lines, images = list(_lines(best, scan)), _mirror_images(best.point)
    points = np.concatenate([*lines, images])
    rows = np.hstack([points, np.tile(best.states, (len(points), 1))])
    heights = finite_or_lowest(f(rows))
    *on_lines, at_images = np.split(heights, np.cumsum([len(line) for line in lines]))
    # Rounding keeps the noise on a plateau from counting as peaks.
    promising = [local_maxima(each.clip(-1e300).round(6)) & (each > best.height - scan.depth) for each in on_lines]
    # An image need not be a local maximum, so it has to be higher.
    promising.append(at_images > best.height - scan.depth / 10)
    chosen = np.flatnonzero(np.concatenate(promising) & (best.distance(points) > 2))
    return rows[chosen[np.argsort(-heights[chosen])][: scan.most]]


def _lines(peak: Peak, scan: Scan) -> Iterator[np.ndarray]:
    """Points on lines through a peak: along each axis and, in few dimensions, each principal direction."""
    size = len(peak.point)
    offsets = sinh_offsets(1.0, _FARTHEST_SDS, np.arcsinh(_FARTHEST_SDS) / scan.points)
    for axis, (centre, sd) in enumerate(zip(peak.point, np.linalg.norm(peak.root, axis=1), strict=True)):
        landmarks = with_midpoints(scan.landmarks[axis]) if scan.landmarks else np.empty(0)
        values = np.unique(np.concatenate([centre + sd * offsets, [-centre], landmarks]))
        yield np.where(np.arange(size) == axis, values[:, None], peak.point)
    if 1 < size <= _FEW_DIMENSIONS:
        for direction in peak.root.T:
            yield peak.point + np.outer(offsets, direction)


def _mirror_images(point: np.ndarray) -> np.ndarray:
    """The point with signs changed and, in few dimensions, labels exchanged: the usual sources of a second mode."""
    size = len(point)
    if size > _FEW_DIMENSIONS:
        return -point[None]
    exchanged = [point]
    for i, j in combinations(range(size), 2):
        exchanged.append(point.copy())
        exchanged[-1][[i, j]] = point[[j, i]]
    return np.array([each * signs for each in exchanged for signs in product((1, -1), repeat=size)])
