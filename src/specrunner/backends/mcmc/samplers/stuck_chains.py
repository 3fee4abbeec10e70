"""Chains that got caught where the posterior has no mass to speak of, such as on a plateau of a nonlinear mean."""

import math

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.cache import Arrays
from specrunner.backends.mcmc.samplers.gradient import Gradient


@np.errstate(all="ignore")
def least_log_mass(gradient: Gradient, run: Arrays) -> np.ndarray:
    """A lower bound on the mass of each chain's region, as in `Peak.log_mass`, from its conditional sds."""
    masses = []
    for draws, heights in zip(run["position"], run["lp"], strict=True):
        slopes = gradient.at_rows(draws[:: math.ceil(len(draws) / budgets.STUCK_CHAIN_GRADIENTS)])[1]
        widths = np.minimum(np.square(slopes).mean(axis=0) ** -0.5, draws.std(axis=0))
        masses.append(heights.mean() + gradient.size / 2 + np.log(widths).sum())
    return np.nan_to_num(masses, nan=-np.inf, neginf=-np.inf)


@np.errstate(all="ignore")
def which_are_stuck(gradient: Gradient, run: Arrays) -> np.ndarray:
    """Which chains are stuck: their regions would hold next to no mass even if as wide as the best chain's."""
    least, sds = least_log_mass(gradient, run), run["position"].std(axis=1)
    widest = np.log(np.maximum(sds, sds[least.argmax()])).sum(axis=1)
    return run["lp"].mean(axis=1) + gradient.size / 2 + widest < least.max() - budgets.STUCK_CHAIN_NATS


def restart_positions(run: Arrays, stuck: np.ndarray) -> np.ndarray:
    """A start for each chain: where it ended or, if it was stuck, where another one has been."""
    starts, others = run["position"][:, -1].copy(), run["position"][~stuck].reshape(-1, run["position"].shape[-1])
    starts[stuck] = others[np.linspace(0, len(others) - 1, stuck.sum(), endpoint=False).astype(int)]
    return starts
