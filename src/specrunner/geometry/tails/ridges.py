"""Following a density's ridge outward, which finds mass that lies along a curve and on no ray."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.numerics.peaks import LogDensity, Peak, newton_ascent
from specrunner.numerics.quadrature.lattice import MassOutOfReach


def ridges(f: LogDensity, peak: Peak, unbounded: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each coordinate and direction: the coordinate, places ever farther out, and the log mass about each.

    Raises `MassOutOfReach` if the mass does not thin out.
    """
    for axis, scale in enumerate(np.linalg.norm(peak.root, axis=1)):
        nearest = int(np.log(np.clip(scale, 1e-4, 1)) / np.log(1.7))
        distances = scale * 3.0 ** np.arange(14) if unbounded[axis] else 1.7 ** np.arange(nearest, 8.0)
        log_lengths = np.log(distances) if unbounded[axis] else np.zeros(len(distances))
        for places in (peak.point[axis] - distances, peak.point[axis] + distances):
            masses = []
            for log_length, log_density in zip(log_lengths, _profile(f, peak, axis, places), strict=False):
                masses.append(log_density + log_length)
                if masses[-1] < peak.log_mass - budgets.NEGLIGIBLE_NATS:
                    break
            if len(masses) > 7 and masses[-1] > max(masses[-3] - 0.02, masses[0] - 30):
                raise MassOutOfReach("its mass goes on along a ridge")
            yield axis, places[: len(masses)], np.array(masses)


def _profile(f: LogDensity, peak: Peak, axis: int, places: np.ndarray) -> Iterator[float]:
    """The log marginal density of one coordinate by Laplace's approximation, for as long as the ridge can be held."""

    def across(place: float, others: np.ndarray) -> np.ndarray:
        return f(np.insert(others, axis, place, axis=1))

    covariances = peak.root @ peak.root[axis]
    point, drift, root = peak.point, covariances / covariances[axis], None
    for place in places:
        guesses = np.delete([point + drift * (place - point[axis]), point], axis, axis=1)
        guesses = guesses[np.isfinite(across(place, guesses))]
        if place == point[axis] or not len(guesses):
            return
        best = max(newton_ascent(partial(across, place), guesses, root), key=lambda top: top.height)
        reached = np.insert(best.point, axis, place)
        point, drift, root = reached, (reached - point) / (place - point[axis]), best.root
        yield best.log_mass
