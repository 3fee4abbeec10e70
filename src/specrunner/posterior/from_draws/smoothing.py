"""Kernel density estimates that stay right at a hard edge."""

import math
from itertools import pairwise

import numpy as np

from specrunner.frozen import frozen
from specrunner.posterior.from_draws.intervals import cuts_between_modes

_normal_cdf = np.vectorize(lambda z: math.erfc(-z / math.sqrt(2)) / 2, otypes=[float])


def _normal_pdf(z: np.ndarray) -> np.ndarray:
    return np.exp(-np.square(z) / 2) / math.sqrt(2 * math.pi)


@frozen
class KernelSmoother:
    """A Gaussian kernel, and the edges beyond which there is no mass."""

    bandwidth: float
    low: float
    high: float

    def weights(self, at: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """What each draw adds to the density at each point: near an edge, by a local linear fit."""
        near, far = (np.clip((edge - at[:, None]) / self.bandwidth, -40, 40) for edge in (self.low, self.high))
        mass, first = _normal_cdf(far) - _normal_cdf(near), _normal_pdf(near) - _normal_pdf(far)
        second = mass + near * _normal_pdf(near) - far * _normal_pdf(far)
        z = np.clip((draws - at[:, None]) / self.bandwidth, -40, 40)
        with np.errstate(all="ignore"):
            weights = (second - first * z) * _normal_pdf(z) / (self.bandwidth * (mass * second - first**2))
        return np.where((near <= 0) & (far >= 0), weights, 0)

    def density(self, at: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """The estimate at each point, from draws that are first binned to a sixth of the bandwidth."""
        near = draws[(draws > at.min() - 6 * self.bandwidth) & (draws < at.max() + 6 * self.bandwidth)]
        _, bins, counts = np.unique(np.rint(near * (6 / self.bandwidth)), return_inverse=True, return_counts=True)
        centres = np.bincount(bins, near) / counts
        return np.maximum(self.weights(at, centres) @ counts / len(draws), 0)


def smoother_for(ordered: np.ndarray, effective: float, bounds: tuple[float, float]) -> KernelSmoother:
    """A kernel with Silverman's bandwidth for the narrowest mode, and an edge wherever the draws stop abruptly."""
    spreads = []
    for start, stop in pairwise(cuts_between_modes(ordered, effective)):
        part = ordered[start:stop]
        between_quartiles = (part[3 * len(part) // 4] - part[len(part) // 4]) / 1.34
        spreads.append(min(float(part.std()), between_quartiles) * (effective * len(part) / len(ordered)) ** -0.2)
    bandwidth = min((spread for spread in spreads if spread > 0), default=float(ordered[-1] - ordered[0]) or 1.0)
    few, edges = max(5, len(ordered) // 200), []
    for bound, end, inner, sign in zip(bounds, ordered[[0, -1]], ordered[[few, -1 - few]], (-1, 1), strict=True):
        if abs(inner - end) < 2 * bandwidth:
            edges.append(bound if abs(end - bound) <= abs(inner - end) else end)
        else:
            edges.append(bound if math.isfinite(bound) else sign * math.inf)
    return KernelSmoother(bandwidth, *edges)
