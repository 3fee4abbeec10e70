"""The mode of distributions on the line, many at once."""

import numpy as np

from specrunner.geometry.modes.narrow_peaks import keeps_rising
from specrunner.numerics.univariate.highest_density import NotUnique, highest_peaks
from specrunner.numerics.univariate.quantiles import Univariate


def mode(law: Univariate) -> tuple[np.ndarray, np.ndarray]:
    """The heaviest point mass of each distribution, or else the top of its density; and how closely it was located.

    Raises `NotUnique`.
    """
    if len(law.values) and (law.masses.max(axis=0) > 0).all():
        tied = law.masses >= law.masses.max(axis=0) * (1 - 1e-10)
        if (tied.sum(axis=0) > 1).any():
            raise NotUnique(_listed(law.values[tied[:, tied.sum(axis=0).argmax()]][:4]))
        return law.values[law.masses.argmax(axis=0)], np.zeros(law.size)
    poles = _poles_at_ends(law)
    if poles.all(axis=0).any():
        raise NotUnique(_listed(law.ends[:, poles.all(axis=0).argmax()]))
    x, scanned = law.scanned
    places, heights, widths = highest_peaks(law, x, scanned, flat=1e-9)
    best = heights.argmax(axis=0), np.arange(places.shape[1])
    place, height, width = places[best], heights[best], widths[best]
    spread = law.points[-3] - law.points[2]
    # A table's noise is largest at its ends, and may make a false peak there above a plateau.
    bulk = law.log_density(law.points[2:-2])
    level = np.ptp(np.quantile(bulk.clip(-1e300), [0.25, 0.9], axis=0), axis=0) < law.noise
    false_peak = level & (height < np.median(bulk, axis=0) + 1e3 * law.noise) & (law.by_other_rule is not None)
    distance = spread * np.maximum(1e-2, np.sqrt(law.noise))
    if false_peak.any() or ((scanned > height - law.noise) & (np.abs(x - place) > distance)).any():
        raise NotUnique("several points")
    # Two poles are a tie, however far toward each the search got.
    rivals = (heights > height.clip(max=15 - np.log(spread)) - 1e-8 - law.noise) & (
        np.abs(places - place) > spread * np.maximum(1e-3, np.sqrt(law.noise))
    )
    if rivals.any():
        raise NotUnique(_listed(np.sort(places[:, rivals.any(axis=0).argmax()])))
    place, error = _vertex(law, place, width)
    place = np.where(np.abs(place) < 1e-5 * width, 0.0, place)
    at_ends = (scanned[[0, -1]] >= height - 1e-14) | (np.abs(place - x[[0, -1]]) < 1e-14 * np.abs(place))
    at_ends = np.where(poles.any(axis=0), poles, at_ends)
    place = np.where(at_ends[0], law.ends[0], np.where(at_ends[1], law.ends[1], place))
    # So near an end, a table's noise may have turned a density that rises all the way.
    gap = np.abs(place - law.ends).min(axis=0)
    error = np.where(gap < 1e-6 * spread, np.maximum(error, gap), error)
    return place, np.where(at_ends.any(axis=0), 0.0, error + 4e-15 * np.abs(place))


def _listed(values: np.ndarray) -> str:
    return ", ".join(f"{value:.6g}" for value in values)


@np.errstate(all="ignore")
def _poles_at_ends(law: Univariate) -> np.ndarray:
    """Whether the density grows without limit toward the lower end and toward the upper, as two rows."""
    x = law.ends + (law.points[[0, -1]] - law.ends) * np.array([1e6, 1e4, 1e2])[:, None, None]
    heights = law.log_density(np.nan_to_num(x).reshape(6, -1)).reshape(x.shape)
    return np.isfinite(law.ends) & np.isfinite(heights).all(axis=0) & keeps_rising(heights)


@np.errstate(all="ignore")
def _vertex(law: Univariate, place: np.ndarray, width: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The top of a parabola through three log densities, and its error. A peak that is not smooth stays as it was."""
    far_left, left, centre, right, far_right = law.log_density(place + 3 * width * np.arange(-2, 3)[:, None])
    bend, wider_bend = 2 * centre - left - right, 2 * centre - far_left - far_right
    shift, check = 1.5 * width * (right - left) / bend, 3 * width * (far_right - far_left) / wider_bend
    smooth = (np.abs(shift) < 0.3 * width) & (np.abs(wider_bend / bend - 4) < 0.1)
    return place + np.where(smooth, shift, 0), np.where(smooth, np.abs(shift - check) + 1e-4 * width, width)
