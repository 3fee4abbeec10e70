"""What the gallery's answers are pinned with. Nothing here, or in the pinned values, calls specrunner."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, stats

SPECS = Path(__file__).parents[2] / "specs"
PINNED = {}


class Simulated(NamedTuple):
    value: float
    error: float


def pinned(method):
    """Registers a function, named like its spec, that gives the answers by id or a list of those by scenario."""

    def register(answers):
        PINNED[answers.__name__.replace("_", "-")] = method, cache(answers)
        return answers

    return register


def table(name):
    return pd.read_csv(SPECS / f"{name}.csv")


def line(centre, scale, points=81):
    """Nodes and weights over the real line: the trapezoidal rule after a sinh substitution."""
    u, step = np.linspace(-4, 4, points, retstep=True)
    return centre + scale * np.sinh(u), scale * np.cosh(u) * step


def half_line(typical, log_scale, points=81):
    logs, weights = line(np.log(typical), log_scale, points)
    return np.exp(logs), weights * np.exp(logs)


def interval(low, high, points=200):
    nodes, weights = np.polynomial.legendre.leggauss(points)
    return low + (high - low) * (nodes + 1) / 2, weights * (high - low) / 2


def grid(*rules):
    """Each variable's value at every node of the product rule, and then the weights."""
    values, weights = ([each.ravel() for each in np.meshgrid(*part)] for part in zip(*rules, strict=True))
    return *values, np.prod(weights, axis=0)


def normalised(log_density, weights=1):
    mass = weights * np.exp(log_density - np.max(log_density))
    return mass / mass.sum()


def quantile(cdf, level, low, high):
    return optimize.brentq(lambda x: cdf(x) - level, low, high, xtol=1e-13)


def linear_model(design, y, prior_mean, prior_sd, noise_sd):
    """For each noise sd: the log evidence, and the coefficients' posterior mean and covariance."""
    design, y = np.asarray(design, float), np.asarray(y, float)
    prior_sd, variance = np.broadcast_to(prior_sd, design.shape[1]), np.atleast_1d(noise_sd) ** 2
    prior_mean = np.broadcast_to(prior_mean, design.shape[1])
    left, singular, right = np.linalg.svd(design * prior_sd, full_matrices=False)
    residual = y - design @ prior_mean
    inside, spread, basis = left.T @ residual, singular**2 + variance[:, None], right * prior_sd
    outside = np.sum((residual - left @ inside) ** 2) / variance + (len(y) - len(inside)) * np.log(variance)
    log_evidence = -(outside + np.sum(inside**2 / spread + np.log(spread), axis=1) + len(y) * np.log(2 * np.pi)) / 2
    covariance = np.einsum("ki,nk,kj->nij", basis, variance[:, None] / spread, basis)
    return log_evidence, prior_mean + (singular * inside / spread) @ basis, covariance


class LeastSquares:
    """The posterior under a prior that is flat in the coefficients and in log sd."""

    def __init__(self, design, y):
        design = np.asarray(design, float)
        self.estimate, (squares,), *_ = np.linalg.lstsq(design, y)
        self.df = len(y) - design.shape[1]
        self.variance = squares / self.df
        self.scale = self.variance * np.linalg.inv(design.T @ design)

    def law(self, row, with_noise=False):
        row = np.array(row)
        return stats.t(self.df, row @ self.estimate, np.sqrt(row @ self.scale @ row + with_noise * self.variance))


def with_intercept(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns])
