"""Distribution functions and quantiles from `scipy.stats`, also of mixtures and truncations."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

_TIE = 1e-14  # a sum of probabilities may fall this far short of the fraction that it equals


def scipy_family(name: str) -> Any:
    """The family of this name in `scipy.stats`, or `von_mises`."""
    import scipy.stats

    return _von_mises() if name == "von_mises" else getattr(scipy.stats, name)


@cache
def _von_mises() -> Any:
    """The distribution on −π to π. SciPy's own has its cut opposite the centre, and an approximate CDF."""
    from scipy import special, stats

    class VonMises(stats.rv_continuous):
        def _argcheck(self, mu: np.ndarray, kappa: np.ndarray) -> np.ndarray:
            return np.isfinite(mu) & (kappa > 0)

        def _pdf(self, x: np.ndarray, mu: np.ndarray, kappa: np.ndarray) -> np.ndarray:
            return stats.vonmises.pdf(x - mu, kappa)

        def _cdf(self, x: np.ndarray, mu: np.ndarray, kappa: np.ndarray) -> np.ndarray:
            # Either end's distance from the centre, integrated over where the density is above 1e-20 of its peak.
            reach = 2 * np.arcsin(np.minimum(1, np.sqrt(23 / kappa)))
            nodes, weights = np.polynomial.legendre.leggauss(48)

            def from_centre(angle: np.ndarray) -> np.ndarray:
                turns = np.rint(angle / (2 * np.pi))
                half = np.clip(angle - 2 * np.pi * turns, -reach, reach) / 2
                heights = (np.exp(-2 * kappa * np.sin(half * (node + 1) / 2) ** 2) for node in nodes)
                return turns + half * sum(map(np.multiply, weights, heights)) / (2 * np.pi * special.i0e(kappa))

            return np.clip(from_centre(x - mu) - from_centre(-np.pi - mu), 0, 1)

        def _ppf(self, p: np.ndarray, mu: np.ndarray, kappa: np.ndarray) -> np.ndarray:
            return _least(lambda x: self.cdf(x, mu, kappa) >= p, p.shape)

    return VonMises(a=-np.pi, b=np.pi, name="von_mises")


def _least(holds: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The least float from which on a test holds. Bisecting the floats' own order finds a jump exactly."""

    def as_float(rank: np.ndarray) -> np.ndarray:
        return np.sign(rank) * np.asarray(np.abs(rank)).view(float)

    high = np.full(shape, np.inf).view(np.int64)
    low = -high
    for _ in range(64):
        middle = (low >> 1) + (high >> 1) + ((low | high) & 1)
        found = holds(as_float(middle))
        low, high = np.where(found, low, middle), np.where(found, middle, high)
    return as_float(high)


@np.errstate(all="ignore")
def mixture_quantile(
    parts: Sequence[tuple[np.ndarray, Any]], p: np.ndarray, after: np.ndarray, up_to: np.ndarray
) -> np.ndarray:
    """The least x with P(X ≤ x | after < X ≤ up_to) ≥ p, where X is a mixture of weighted, frozen distributions."""
    if len(parts) == 1 and np.isneginf(after).all() and np.isposinf(up_to).all():
        return parts[0][1].ppf(p)
    far = np.greater(sum(weight * part.cdf(after) for weight, part in parts), 0.5)

    def level(x: np.ndarray) -> np.ndarray:
        """The CDF, less 1 where the upper tail has the digits."""
        levels = (np.where(far, -part.sf(x), part.cdf(x)) if far.any() else part.cdf(x) for _, part in parts)
        return np.asarray(sum(weight * own for (weight, _), own in zip(parts, levels, strict=True)))

    start = level(after)
    mass = level(up_to) - start
    wanted = p * mass * (1 - _TIE)
    return np.where(mass > 1e-290, _least(lambda x: level(x) - start >= wanted, np.shape(wanted)), np.nan)
