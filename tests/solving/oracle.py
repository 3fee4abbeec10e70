"""Brute-force posteriors from SciPy's densities, sharing no code with the product."""

from itertools import pairwise

import numpy as np
from scipy import integrate, optimize


class Line:
    """An unnormalised density of one variable, by adaptive quadrature between `points`."""

    def __init__(self, density, *points):
        self.density, self.points = density, points
        self.mass = self.integral(lambda t: 1)

    def integral(self, f, low=-np.inf, high=np.inf):
        edges = np.unique(np.clip(self.points, low, high))
        parts = pairwise(edges)
        return sum(
            integrate.quad(lambda t: f(t) * self.density(t), a, b, epsabs=0, epsrel=1e-10, limit=200)[0]
            for a, b in parts
        )

    def mean(self, f=lambda t: t):
        return self.integral(f) / self.mass

    def variance(self):
        centre = self.mean()
        return self.mean(lambda t: (t - centre) ** 2)

    def between(self, low=-np.inf, high=np.inf):
        return self.integral(lambda t: 1, low, high) / self.mass

    def quantile(self, q, low, high):
        return optimize.brentq(lambda t: self.between(high=t) - q, low, high, xtol=1e-12)


class Box:
    """A log density on a product of Gauss-Legendre panels; each axis is given by its panels' edges."""

    def __init__(self, log_density, *axes, order=24):
        x, w = np.polynomial.legendre.leggauss(order)
        edges = [np.asarray(axis, dtype=float) for axis in axes]
        points = [(e[:-1, None] + np.diff(e)[:, None] * (x + 1) / 2).ravel() for e in edges]
        volumes = [(np.diff(e)[:, None] * w / 2).ravel() for e in edges]
        self.at = np.meshgrid(*points, indexing="ij", sparse=True)
        logs = log_density(*self.at) + sum(np.log(v) for v in np.meshgrid(*volumes, indexing="ij", sparse=True))
        self.weights = np.exp(logs - logs.max())
        self.log_mass = logs.max() + np.log(self.weights.sum())
        self.weights /= self.weights.sum()

    def mean(self, f):
        return float(np.sum(self.weights * f(*self.at)))


def shortest_interval(law, level):
    """The HDI of a unimodal SciPy distribution, as a list of one piece."""

    def imbalance(p):
        return law.logpdf(law.ppf(p)) - law.logpdf(law.ppf(p + level))

    p = optimize.brentq(imbalance, 1e-12, 1 - level - 1e-12, xtol=1e-15)
    return [[law.ppf(p), law.ppf(p + level)]]
