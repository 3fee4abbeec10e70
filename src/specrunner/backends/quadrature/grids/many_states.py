"""The peak and the tails of a costly sum over many states, from a few of them, as in variable selection."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from specrunner.geometry.tails.integrand import sum_over_states
from specrunner.geometry.tails.rays import evenly_spread
from specrunner.numerics.peaks import Peak, finite_or_lowest

_CHOSEN, _ROUNDS = 8, 4
_PROBED_SDS = np.array([-3.0, 0, 3])
_FAR_STEPS = np.array([4.0, 8, 14, 20, 30])


def lone_peak(
    peaks_of: Callable[[np.ndarray], list[Peak]], by_state: Callable[[np.ndarray], np.ndarray], count: int
) -> list[Peak] | None:
    """The one peak on a line of a sum over `count` states; None if it seems to have more, or keeps moving.

    `peaks_of` searches the sum over some states. Those that are likeliest around its peak join them, until none is new.
    """
    chosen = evenly_spread(count, _CHOSEN)
    for _ in range(_ROUNDS):
        peaks = peaks_of(chosen)
        if len(peaks) != 1:
            return None
        logs = by_state(peaks[0].point + _PROBED_SDS[:, None] * peaks[0].root[0])
        likeliest = np.argsort(-finite_or_lowest(logs), axis=0)[:_CHOSEN]
        if np.isin(likeliest[0], chosen).all():
            return [replace(peaks[0], height=float(sum_over_states(logs)[1]))]
        chosen = np.union1d(chosen, likeliest)
    return None


def slowest_to_fall(by_state: Callable[[np.ndarray], np.ndarray], peak: Peak, unbounded: bool) -> np.ndarray:
    """The states whose tails are heaviest: those that are highest, or fall least, far out on each side."""
    distances = peak.root[0, 0] * np.exp(_FAR_STEPS) if unbounded else _FAR_STEPS
    logs = by_state((peak.point + np.outer([-1, 1], distances)).reshape(-1, 1)).reshape(-1, 2, len(distances))
    with np.errstate(invalid="ignore"):
        scores = np.concatenate([logs, np.diff(logs)], axis=2)
    return np.nan_to_num(scores, nan=-np.inf).argmax(axis=0).ravel()
