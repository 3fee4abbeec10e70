"""The answers of the gallery's specs on formulas, densities and priors from facts, worked by hand."""

import numpy as np
from gallery.pinning import pinned
from scipy import stats


@pinned("exact")
def in_symbols():
    law = stats.beta(6, 9)
    return {
        "mean": law.mean(),
        "variance": law.var(),
        "tails": stats.betabinom.pmf(0, 10, 6, 9),
        "information": 10 / 0.21,
    }


@pinned("exact")
def triangle():
    # The marginal of x is proportional to x² − x³/2.
    constant = 1 / (1 / 3 - 1 / 8)
    return {
        "constant": constant,
        "half": constant * (0.5**3 / 3 - 0.5**4 / 8),
        "given": (0.5**2 / 2 - 0.5**3 / 3) / (0.5 - 0.5**2 / 2),
        "cdf": ({"x": 0.7}, constant * (0.7**3 / 3 - 0.7**4 / 8)),
        "conditional": ({"x": 0.7, "y": 0.2}, 0.8 / (0.7 - 0.7**2 / 2)),
        "square": ({"u": 0.49}, constant * (0.7**2 - 0.7**3 / 2) / 1.4),
    }


@pinned("exact")
def two_facts():
    return {"faults": {"family": "Gamma", "arguments": {"shape": 4, "rate": 1}}, "spread": 2 / stats.norm.ppf(0.9)}


@pinned("exact")
def jeffreys_normal():
    y = np.array([9.8, 10.4, 10.1, 9.5, 10.9, 10.2, 9.9])
    return {"variance": stats.invgamma(3.5, scale=7 * y.var() / 2).mean(), "information": 7 / 0.25}


@pinned("exact")
def risk():
    y = np.arange(21)
    shrunk = stats.binom.pmf(y, 20, 0.4) @ ((y + 1) / 22 - 0.4) ** 2
    bayes = stats.beta(y + 1, 21 - y).var().mean()
    return {"plain": 0.24 / 20, "shrunk": shrunk, "risk": ({"p": 0.3, "n": 20}, 0.21 / 20), "bayes": bayes}
