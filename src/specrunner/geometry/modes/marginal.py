"""The mode of distributions on the line, many at once, whose CDFs show whether a scan has stepped over a peak."""

import numpy as np

from specrunner import budgets_modes as budgets
from specrunner.geometry.modes.narrow_peaks import keeps_rising
from specrunner.numerics.roots import midpoint
from specrunner.numerics.univariate.highest_density import NotUnique, highest_peaks
from specrunner.numerics.univariate.quantiles import Univariate

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


def mode(law: Univariate) -> np.ndarray:
    """The heaviest point mass of each distribution, or else the top of its density. Raises `NotUnique`."""
    if len(law.values) and (law.masses.max(axis=0) > 0).all():
        tied = law.masses >= law.masses.max(axis=0) * (1 - 1e-10)
        if (tied.sum(axis=0) > 1).any():
            raise NotUnique(_listed(law.values[tied[:, tied.sum(axis=0).argmax()]][:4]))
        return law.values[law.masses.argmax(axis=0)]
    poles = _poles_at_ends(law)
    if poles.all(axis=0).any():
        raise NotUnique(_listed(law.ends[:, poles.all(axis=0).argmax()]))
    x = _resolving_points(law)
    scanned = law.log_density(x)
    places, heights, widths = highest_peaks(law, x, scanned, flat=1e-9)
    best = heights.argmax(axis=0), np.arange(places.shape[1])
    place, height, width = places[best], heights[best], widths[best]
    spread = law.points[-3] - law.points[2]
    if ((scanned > height - 1e-11) & (np.abs(x - place) > 1e-2 * spread)).any():
        raise NotUnique("several points")
    # Two poles are a tie, however far toward each the search got.
    rivals = (heights > height.clip(max=15 - np.log(spread)) - 1e-8) & (np.abs(places - place) > 1e-3 * spread)
    if rivals.any():
        raise NotUnique(_listed(np.sort(places[:, rivals.any(axis=0).argmax()])))
    place = _vertex(law, place, 3 * width)
    place = np.where(np.abs(place) < 1e-5 * width, 0.0, place)
    at_ends = (scanned[[0, -1]] >= height - 1e-14) | (np.abs(place - x[[0, -1]]) < 1e-14 * np.abs(place))
    at_ends = np.where(poles.any(axis=0), poles, at_ends)
    return np.where(at_ends[0], law.ends[0], np.where(at_ends[1], law.ends[1], place))


def _listed(values: np.ndarray) -> str:
    return ", ".join(f"{value:.6g}" for value in values)


@np.errstate(all="ignore")
def _poles_at_ends(law: Univariate) -> np.ndarray:
    """Whether the density grows without limit toward the lower end and toward the upper, as two rows."""
    x = law.ends + (law.points[[0, -1]] - law.ends) * np.array([1e6, 1e4, 1e2])[:, None, None]
    heights = law.log_density(np.nan_to_num(x).reshape(6, -1)).reshape(x.shape)
    return np.isfinite(law.ends) & np.isfinite(heights).all(axis=0) & keeps_rising(heights)


def _vertex(law: Univariate, place: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The top of a parabola through three log densities, which places a smooth peak better than comparisons can."""
    left, centre, right = law.log_density(place + step * np.array([[-1], [0], [1]]))
    with np.errstate(all="ignore"):
        shift = (right - left) / (2 * (2 * centre - left - right))
    return place + np.where(np.abs(shift) < 0.1, shift * step, 0)


@np.errstate(all="ignore")
def _resolving_points(law: Univariate) -> np.ndarray:
    """The law's own points and more, until the density between neighbours accounts for the mass between them."""
    x = law.points
    below = law.smooth_tail(x, above=False)
    # The intervals still in doubt: their two ends, then the CDF at each.
    intervals, points = np.stack([x[:-1], x[1:], below[:-1], below[1:]]), [x]
    for _ in range(80):
        start, end, before, after = intervals
        nodes = start + (end - start) * (1 + _NODES[:, None, None]) / 2
        densities = law.density(nodes.reshape(-1, x.shape[1])).reshape(nodes.shape)
        seen = (end - start) / 2 * np.tensordot(_WEIGHTS, densities, 1)
        divisible = end - start > 1e-13 * np.abs(end) + 1e-290
        doubt = np.where(divisible, np.fmin(np.abs(after - before - seen), after - before), 0)
        count = (doubt > budgets.HIDDEN_PEAK_MASS).sum(axis=0).max()
        if count == 0:
            break
        doubtful = np.argsort(-doubt, axis=0)[: min(count, budgets.MOST_SCANNED_PEAKS)]
        start, end, before, after = np.take_along_axis(intervals, doubtful[None], axis=1)
        middle = midpoint(start, end)
        up_to = law.smooth_tail(middle, above=False)
        intervals = np.concatenate([[start, middle, before, up_to], [middle, end, up_to, after]], axis=1)
        points.append(middle)
    return np.sort(np.concatenate(points), axis=0)
