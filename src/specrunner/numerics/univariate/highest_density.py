"""Highest-density sets, for many distributions at once."""

import numpy as np

from specrunner import budgets
from specrunner.numerics.roots import find_root, local_maxima, zoom_to_maximum
from specrunner.numerics.univariate.quantiles import Univariate, sorted_together


class NotUnique(Exception):
    """Several answers are equally good; the message says which."""


def highest_peaks(law: Univariate, x: np.ndarray, heights: np.ndarray, flat: float) -> np.ndarray:
    """Places, log heights and uncertainties of place, for up to three highest peaks of each density.

    `heights` are the log densities at the sorted points `x`. Each peak is found to within `flat` of its height.
    """
    tops = local_maxima(heights) & (np.diff(x, axis=0, prepend=-np.inf) > 0)
    ranked = np.argsort(-np.where(tops, heights, -np.inf), axis=0, kind="stable")
    count = np.clip((tops & (heights > heights.max(axis=0) - 5)).sum(axis=0).max(), 1, 3)
    peaks = [zoom_to_maximum(law.log_density, *_neighbours(x, row), flat) for row in ranked[:count]]
    return np.stack(peaks, axis=1)


def _neighbours(x: np.ndarray, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct points on either side of one row of each column; that row's own where there is no finite one."""
    here = x[row, np.arange(x.shape[1])]
    left, right = np.where(x < here, x, x[0]).max(axis=0), np.where(x > here, x, x[-1]).min(axis=0)
    return np.where(left < -1e299, here, left), np.where(right > 1e299, here, right)


def hdi(law: Univariate, level: float) -> list[np.ndarray]:
    """Each distribution's highest-density set, as rows of intervals. Raises `NotUnique`.

    Point masses come before any density, the heaviest first.
    """
    if usual := _one_interval(law, level):
        return usual
    size = law.size
    order = np.argsort(-np.round(law.masses / law.masses.max(axis=0, initial=1e-300), 12), axis=0, kind="stable")
    chosen, reached = np.zeros((len(law.values), size), dtype=bool), np.zeros(size)
    if len(law.values):
        ranked = np.take_along_axis(law.masses, order, axis=0)
        np.put_along_axis(chosen, order, (np.cumsum(ranked, axis=0) - ranked < level - 1e-12) & (ranked > 0), axis=0)
        reached = (law.masses * chosen).sum(axis=0)
        tied = np.isclose(law.masses, np.where(chosen, law.masses, 1).min(axis=0), rtol=1e-7, atol=0)
        # Of two values that tie, as at the ends of a symmetric law, either serves.
        plateau = (tied.sum(axis=0) > 2) & ((law.masses * tied).sum(axis=0) > budgets.FLAT_MASS)
        if (plateau & (tied & ~chosen).any(axis=0)).any():
            raise NotUnique("many sets, since many values are equally probable")
    smooth = _level_set(law, (level - reached).clip(min=1e-9)) if law.parts else [np.empty((0, 2))] * size
    return [_joined(law, chosen[:, i], smooth[i] if reached[i] < level - 1e-12 else smooth[i][:0]) for i in range(size)]


@np.errstate(all="ignore")
def hdi_errors(law: Univariate, sets: list[np.ndarray]) -> list[np.ndarray]:
    """How far the search may have left each end of each set from its place: 0 at a point mass or a bound."""
    if not law.parts:
        return [np.zeros(pieces.shape) for pieces in sets]
    most = max(pieces.size for pieces in sets)
    x = np.stack([np.resize(pieces, most) for pieces in sets], axis=1)
    step = 1e-4 * np.minimum(np.ptp(x, axis=0), np.abs(x - law.ends[:, None]).min(axis=0))
    here, beside = law.log_density(np.concatenate([x, x + step])).reshape(2, *x.shape)
    # The mass and the heights are each matched to this tolerance.
    slack = 100 * law.tolerance * np.fmax(step / np.abs(beside - here), np.exp(-here))
    error = np.fmin(slack, 1e7 * law.tolerance * np.ptp(x, axis=0)) + 4e-15 * np.abs(x)
    error = np.where(np.isin(x, law.values) | ((step == 0) & (law.by_other_rule is None)), 0, error)
    return [own[: pieces.size].reshape(pieces.shape) for own, pieces in zip(error.T, sets, strict=True)]


def _joined(law: Univariate, chosen: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """One distribution's intervals with its chosen point masses. With no density, neighbouring values form runs."""
    if not law.parts:
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
        return np.stack([law.values[edges[:, 0]], law.values[edges[:, 1] - 1]], axis=1)
    apart = [(v, v) for v in law.values[chosen] if not ((pieces[:, 0] <= v) & (v <= pieces[:, 1])).any()]
    return np.array(sorted([*map(tuple, pieces), *apart])).reshape(-1, 2)


def _one_interval(law: Univariate, level: float) -> list[np.ndarray] | None:
    """The interval around a single inner peak, by Newton's method from the central interval. None if that fails."""
    if level < 0.5 or len(law.values) or _has_a_valley(law):
        return None
    x = np.stack([law.quantile(0.5 - level / 2), law.quantile(0.5 + level / 2)])
    for _ in range(12):
        room = np.minimum(x[1] - x[0], np.abs(x - law.ends))
        with np.errstate(all="ignore"):
            heights, beside = law.log_density(np.concatenate([x, x + 1e-6 * room])).reshape(2, *x.shape)
            slopes, densities = (beside - heights) / (1e-6 * room), np.exp(heights)
        if not (np.isfinite(slopes).all() and (slopes * room * [[1], [-1]] > 1e-3).all()):
            return None
        surplus, tilt = np.diff(law.smooth_tail(x, False), axis=0)[0] - level, heights[1] - heights[0]
        if (np.abs(surplus) < 10 * law.tolerance).all() and (np.abs(tilt) < 100 * law.tolerance).all():
            return list(x.T[:, None])
        step = (densities[::-1] * tilt - slopes[::-1] * surplus) / (densities[1] * slopes[0] - densities[0] * slopes[1])
        x = x + step.clip(-0.9 * room, 0.9 * room)
    return None


def _level_set(law: Univariate, level: np.ndarray) -> list[np.ndarray]:
    """The intervals in which each density is above the height that leaves them the mass `level`."""
    x, heights = law.scanned
    if (level < 0.5).any() or _has_a_valley(law):
        extra = np.concatenate([highest_peaks(law, x, heights, flat=1e-6)[0], _deepest_valley(law)])
        x, heights = sorted_together(np.concatenate([x, extra]), np.concatenate([heights, law.log_density(extra)]))

    def crossings(height: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the density passes a log height, ends of the support included, padded to an even number of rows."""
        changes = np.diff(heights > height, axis=0, prepend=False, append=False)
        count = max(int(changes.sum(axis=0).max()), 2)
        at = np.argsort(~changes, axis=0, kind="stable")[:count]
        real = np.take_along_axis(changes, at, axis=0)
        sides = [np.where(real, index.clip(0, len(x) - 1), 0) for index in (at - 1, at)]
        a, b, fa, fb = (np.take_along_axis(source, side, axis=0) for source in (x, heights - height) for side in sides)
        found = find_root(lambda y: law.log_density(y) - height, a, b, law.tolerance * 10, (fa, fb))
        return np.where(real & (at == 0), law.ends[0], np.where(real & (at == len(x)), law.ends[1], found)), real

    def excess(height: np.ndarray) -> np.ndarray:
        points, real = crossings(height)
        below = law.smooth_tail(points, above=False) * real
        return (below[1::2] - below[::2]).sum(axis=0) - level

    # The scan says nearly where the threshold lies.
    inner = np.where(np.isfinite(heights[1:-1]), heights[1:-1], np.nan)
    low, high = np.fmin.reduce(inner, axis=0), np.fmax.reduce(inner, axis=0)
    ends = [excess(low), excess(high)]
    low, high = np.where(ends[0] < 0, low - 60, low), np.where(ends[1] > 0, heights.max(axis=0) + 1e-9, high)
    known = (ends[0], ends[1]) if (ends[0] >= 0).all() and (ends[1] <= 0).all() else None
    height = find_root(lambda shifted: excess(shifted - 1e3), low + 1e3, high + 1e3, law.tolerance * 100, known) - 1e3
    fewer, more = excess(height + law.noise), excess(height - law.noise)
    flat = (fewer < -1e-6) & (more > 1e-6) & (more - fewer > budgets.FLAT_MASS)
    # Where the level is met exactly by a whole plateau, the threshold may lie on either side of it.
    missed = np.abs(excess(height)) > 1e-6
    height = np.where(missed, height + law.noise * np.where(-fewer < more, 1, -1), height)
    if (flat | (missed & (np.minimum(np.abs(fewer), np.abs(more)) > 1e-6))).any():
        if (law.smooth_tail(x[:1], above=False) + law.smooth_tail(x[-1:], above=True)).max() > 1e-6:
            raise NotUnique("sets that floats cannot tell apart, since mass lies within rounding of a bound")
        raise NotUnique("many sets, since the density is flat at the threshold")
    points, real = crossings(height)
    return [points[real[:, i], i].reshape(-1, 2) for i in range(x.shape[1])]


def _depths(heights: np.ndarray) -> np.ndarray:
    """How far each point lies below the lower of the highest points on its two sides."""
    rim = np.minimum(np.maximum.accumulate(heights, axis=0), np.maximum.accumulate(heights[::-1], axis=0)[::-1])
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(rim - heights)


def _has_a_valley(law: Univariate) -> bool:
    return bool(_depths(law.scanned[1]).max() > 0)


def _deepest_valley(law: Univariate) -> np.ndarray:
    """The bottom of each density's deepest valley, as one row."""
    x, heights = law.scanned
    row = _depths(heights)[1:-1].argmax(axis=0)
    return zoom_to_maximum(lambda y: -law.log_density(y).clip(min=-1e4), *_neighbours(x[1:-1], row), 1e-6)[0][None]
