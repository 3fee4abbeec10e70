"""Following a density's ridge outward, in whatever direction it runs."""

from collections.abc import Iterator

import numpy as np

from specrunner.numerics.peaks import NEGLIGIBLE, LogDensity, Peak, climb


def ridges(f: LogDensity, peak: Peak, unbounded: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each coordinate and direction: places ever farther out, and the log mass about each, until there is none.

    The other coordinates are maximised at each place, and integrated by Laplace's approximation.
    """
    covariance = peak.root @ peak.root.T
    for axis in range(len(unbounded)):
        others, scale = np.arange(len(unbounded)) != axis, np.sqrt(covariance[axis, axis])
        distances = scale * 3.0 ** np.arange(14) if unbounded[axis] else min(scale, 1) * 1.7 ** np.arange(8)
        for sign in (-1, 1):
            point, drift, root = peak.point, covariance[axis] / covariance[axis, axis], None
            places, masses = peak.point[axis] + sign * distances, []
            for place, distance in zip(places, distances, strict=True):

                def across(y: np.ndarray, place: float = place, axis: int = axis) -> np.ndarray:
                    return f(np.insert(y, axis, place, axis=1))

                if place == point[axis]:
                    break
                guesses = np.stack([point + drift * (place - point[axis]), point])[:, others]
                if not np.isfinite(heights := across(guesses)).any():
                    break
                best = max(climb(across, guesses[np.isfinite(heights)], root), key=lambda found: found.height)
                reached = np.insert(best.point, axis, place)
                point, drift, root = reached, (reached - point) / (place - point[axis]), best.root
                masses.append(best.log_mass + np.log(distance if unbounded[axis] else 1))
                if masses[-1] < peak.log_mass - NEGLIGIBLE:
                    break
            yield axis, places[: len(masses)], np.array(masses)
