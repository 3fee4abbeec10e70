"""The mode of distributions on the line, many at once."""

import numpy as np

from specrunner.geometry.modes.narrow_peaks import keeps_rising
from specrunner.numerics.univariate.highest_density import NotUnique, highest_peaks
from specrunner.numerics.univariate.quantiles import Univariate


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
    x, scanned = law.scanned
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
