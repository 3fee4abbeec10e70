"""Chains that got caught where the posterior has no mass to speak of, such as on a plateau of a nonlinear mean."""

import math

import numpy as np

from specrunner.backends.mcmc.cache import Arrays
from specrunner.backends.mcmc.compiler.gradient import Gradient

_NEGLIGIBLE_LOG_SHARE = -15
_PROBES = 50


@np.errstate(all="ignore")
def least_log_mass(gradient: Gradient, run: Arrays) -> np.ndarray:
    """What each chain's region holds at least, in the units of `Mode.log_mass`: its widths are those of its slices."""
    masses = []
    for draws, heights in zip(run["position"], run["lp"], strict=True):
        slopes = gradient.at_rows(draws[:: math.ceil(len(draws) / _PROBES)])[1]
        widths = np.minimum(np.square(slopes).mean(axis=0) ** -0.5, draws.std(axis=0))
        masses.append(heights.mean() + gradient.size / 2 + np.log(widths).sum())
    return np.nan_to_num(masses, nan=-np.inf, neginf=-np.inf)


@np.errstate(all="ignore")
def strays(gradient: Gradient, run: Arrays) -> np.ndarray:
    """Which chains hold next to nothing, even if every coordinate ranged freely and as widely as in the best chain."""
    least, sds = least_log_mass(gradient, run), run["position"].std(axis=1)
    widest = np.log(np.maximum(sds, sds[least.argmax()])).sum(axis=1)
    return run["lp"].mean(axis=1) + gradient.size / 2 + widest < least.max() + _NEGLIGIBLE_LOG_SHARE


def rescued(run: Arrays, lost: np.ndarray) -> np.ndarray:
    """A start for each chain: where it ended or, if it was lost, where another one has been."""
    starts, others = run["position"][:, -1].copy(), run["position"][~lost].reshape(-1, run["position"].shape[-1])
    starts[lost] = others[np.linspace(0, len(others) - 1, lost.sum(), endpoint=False).astype(int)]
    return starts
