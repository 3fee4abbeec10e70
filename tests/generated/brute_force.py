"""Posteriors on dense grids, each answer with its own error. Nothing here shares code with the product."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import interpolate, optimize, special


@dataclass(frozen=True)
class Truth:
    """`value` is None where there is no answer. An infinite `error` says that brute force cannot tell."""

    value: object
    error: float = 0.0


UNSURE = Truth(0.0, np.inf)


@dataclass(frozen=True)
class Value:
    """An unknown at the nodes, with the logarithms that floats would lose beside 0 and 1."""

    x: np.ndarray
    log: np.ndarray
    log_complement: np.ndarray
    log_jacobian: np.ndarray


@dataclass(frozen=True)
class Support:
    low: float = -np.inf
    high: float = np.inf

    def at(self, z):
        """The unknown where its free coordinate is z."""
        if np.isinf(self.low):
            return Value(z, np.log(z), np.log1p(-z), np.zeros_like(z))
        if np.isinf(self.high):
            x = self.low + np.exp(z)
            return Value(x, np.log(x) if self.low else z, np.log1p(-x), z)
        up, down, width = special.log_expit(z), special.log_expit(-z), self.high - self.low
        x = self.low + width * np.exp(up)
        log = np.log(x) if self.low else np.log(width) + up
        return Value(x, log, np.log(width) + down if self.high == 1 else np.log1p(-x), np.log(width) + up + down)

    def free(self, x):
        if np.isinf(self.low):
            return x
        return np.log(x - self.low) - (np.log(self.high - x) if np.isfinite(self.high) else 0)


REAL, POSITIVE, UNIT = Support(), Support(0), Support(0, 1)


class Grid:
    """The trapezoid rule in u, where each free coordinate is centre + width * sinh(u).

    The same answers from every other node give the error.
    """

    def __init__(self, log_density, *supports, points=None):
        self.log_density, self.supports = log_density, supports
        points = points or {1: 8001, 2: 361}[len(supports)]
        self.centres, self.widths = np.zeros(len(supports)), np.ones(len(supports))
        for count in (points // 4, points // 4):
            self._lay(count)
            for axis in range(len(supports)):
                cumulative = np.cumsum(self._marginal(axis, 1)[1])
                low, middle, high = np.interp(np.array([0.2, 0.5, 0.8]) * cumulative[-1], cumulative, self.z[axis])
                # Wide posteriors still bend on a scale of about 1, where a transform saturates.
                is_bounded = supports[axis] != REAL and high - low > 8
                self.centres[axis], self.widths[axis] = (0, 4) if is_bounded else (middle, high - low)
        self._lay(points)

    def _lay(self, count):
        reach = 26 if len(self.supports) == 1 else 11
        self.u = np.linspace(-reach, reach, count)
        self.z = [centre + width * np.sinh(self.u) for centre, width in zip(self.centres, self.widths, strict=True)]
        mesh = np.meshgrid(*self.z, indexing="ij", sparse=True)
        self.values = [support.at(z) for support, z in zip(self.supports, mesh, strict=True)]
        steps = [np.log(width * np.cosh(self.u) * (self.u[1] - self.u[0])) for width in self.widths]
        volume = sum(np.meshgrid(*steps, indexing="ij", sparse=True))
        logs = self.log_density(*self.values) + sum(value.log_jacobian for value in self.values) + volume
        self.logs = np.where(np.isnan(logs) | np.isposinf(logs), -np.inf, logs)

    def _every(self, array, step):
        return np.broadcast_to(array, self.logs.shape)[(slice(None, None, step),) * self.logs.ndim]

    def _marginal(self, axis, step):
        weights = special.softmax(self._every(self.logs, step))
        return self.u[::step], weights.sum(axis=tuple(i for i in range(weights.ndim) if i != axis))

    def _twice(self, answer):
        fine, coarse = answer(1), answer(2)
        error = np.max(np.abs(np.subtract(fine, coarse))) + self._mass_at_the_edge * np.max(np.abs(fine))
        return Truth(fine, error) if np.isfinite(error) else UNSURE

    @cached_property
    def _mass_at_the_edge(self):
        return 1e3 * max(self._marginal(axis, 1)[1][[0, -1]].max() for axis in range(self.logs.ndim))

    def log_evidence(self):
        return self._twice(lambda step: special.logsumexp(self._every(self.logs, step)) + self.logs.ndim * np.log(step))

    def _has_mean(self, log_size):
        """Whether the integrand has died out (True) or still grows (False) where the grid ends; else None."""
        logs = self.logs + log_size
        logs = np.where(np.isnan(logs) | np.isneginf(self.logs), -np.inf, logs)
        if np.isposinf(logs).any():
            return None
        ends = [special.logsumexp(logs.take(end, axis)) for axis in range(logs.ndim) for end in (0, -1)]
        share = max(ends) - special.logsumexp(logs)
        return True if share < -25 else False if share > -3 and logs.ndim == 1 else None

    def mean(self, f, log_size=None):
        """The mean of f(*values). `log_size` gives log |f| where f itself would overflow."""
        values = f(*self.values)
        sizes = log_size(*self.values) if log_size else np.log(np.abs(values))
        exists = self._has_mean(sizes)
        if not exists:
            return UNSURE if exists is None else Truth(None)
        terms = np.where(np.isneginf(self.logs), -np.inf, self.logs + sizes)
        signs = np.where(values < 0, -1, 1)

        def answer(step):
            scaled = self._every(terms, step) - special.logsumexp(self._every(self.logs, step))
            return np.sum(self._every(signs, step) * np.exp(scaled))

        return self._twice(answer)

    def sd(self, f, log_size=None):
        first = self.mean(f, log_size)
        if first.value is None or first is UNSURE:
            return first

        def log_square(*values):
            plain = 2 * np.log(np.abs(f(*values) - first.value))
            return np.where(np.isposinf(plain), 2 * log_size(*values), plain) if log_size else plain

        second = self.mean(lambda *values: (f(*values) - first.value) ** 2, log_square)
        if second.value is None or second is UNSURE:
            return second
        return Truth(np.sqrt(second.value), second.error / np.sqrt(second.value) + first.error)

    def _cdf(self, axis, step, from_the_top=False):
        u, weights = self._marginal(axis, step)
        spline = interpolate.CubicSpline(u, weights[::-1] if from_the_top else weights).antiderivative()
        return lambda at: spline(-at if from_the_top else at) / spline(u[-1])

    def _place(self, axis, z):
        return np.arcsinh((z - self.centres[axis]) / self.widths[axis])

    def above(self, axis, z):
        """The probability that a free coordinate exceeds z."""

        def answer(step):
            return float(self._cdf(axis, step, from_the_top=True)(self._place(axis, z)))

        # Two splines can agree by chance at one place, so a third is asked. Their error goes as the step's 4th power.
        found = self._twice(answer)
        return Truth(found.value, found.error + abs(answer(2) - answer(4)) / 16)

    def free_quantile(self, axis, level, step=1):
        cdf = self._cdf(axis, step)
        u = optimize.brentq(lambda at: cdf(at) - level, self.u[0], self.u[-1], xtol=1e-14)
        return self.centres[axis] + self.widths[axis] * np.sinh(u)

    def quantile(self, axis, level, free=False):
        def answer(step):
            z = self.free_quantile(axis, level, step)
            return z if free else float(self.supports[axis].at(z).x)

        return self._twice(answer)

    def density(self, x):
        """Of the only unknown."""
        evidence = self.log_evidence()
        log_height = self.log_density(self.supports[0].at(np.array([self.supports[0].free(x)])))[0] - evidence.value
        return Truth(np.exp(log_height), np.exp(log_height) * evidence.error)

    def mode(self):
        """Of the only unknown, where one inner peak is clearly the highest."""
        heights = np.nan_to_num(self.log_density(*self.values), nan=-np.inf, neginf=-np.inf)
        x, z = self.values[0].x, self.z[0]
        peaks = 1 + np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))

        def depth(z):
            return -self.log_density(self.supports[0].at(np.array([z])))[0]

        # Nodes can rank two narrow peaks wrongly, so each is climbed first.
        climbs = {
            at: optimize.minimize_scalar(depth, bounds=(z[at - 1], z[at + 1]), options={"xatol": 1e-12})
            for at in peaks[heights[peaks] > heights.max() - 10]
        }
        top = max([*(-climb.fun for climb in climbs.values()), heights.max()])
        rivals = [at for at, climb in climbs.items() if -climb.fun > top - 0.01]
        if len(rivals) != 1 or heights[[0, -1]].max() > top - 0.01:
            return UNSURE
        (best,) = rivals
        return Truth(float(self.supports[0].at(climbs[best].x).x), 1e-3 * (x[best + 1] - x[best - 1]))


class EvenGrid(Grid):
    """One bounded unknown at evenly spaced nodes, for a density with modes anywhere. It gives moments and evidence."""

    def __init__(self, log_density, support, points=24001):
        x = np.linspace(support.low, support.high, points)
        self.values = [Value(x, np.log(x), np.log1p(-x), np.zeros(points))]
        self.logs = log_density(*self.values) + np.log(x[1] - x[0])
        self.logs[[0, -1]] -= np.log(2)

    _mass_at_the_edge = 0

    def _has_mean(self, log_size):
        return True


class PanelGrid:
    """Gauss-Legendre panels between given `edges` on each axis, for narrow modes whose places are known.

    The log density takes plain values. A rule of lower order gives the error.
    """

    def __init__(self, log_density, *edges):
        self.rules = [self._rule(log_density, edges, order) for order in (8, 6)]

    @staticmethod
    def _rule(log_density, edges, order):
        nodes, weights = np.polynomial.legendre.leggauss(order)
        halves = [np.diff(own)[:, None] / 2 for own in edges]
        axes = [(own[:-1, None] + half * (1 + nodes)).ravel() for own, half in zip(edges, halves, strict=True)]
        volumes = np.meshgrid(*(np.log(half * weights).ravel() for half in halves), indexing="ij", sparse=True)
        values = np.meshgrid(*axes, indexing="ij", sparse=True)
        return values, log_density(*values) + sum(volumes)

    def _twice(self, answer):
        fine, coarse = (answer(values, logs) for values, logs in self.rules)
        return Truth(fine, abs(fine - coarse))

    def log_evidence(self):
        return self._twice(lambda _, logs: special.logsumexp(logs))

    def moments(self, axis, name):
        """The mean and the sd of one unknown, by query."""

        def mean(values, logs):
            return np.sum(special.softmax(logs) * values[axis])

        def sd(values, logs):
            return np.sqrt(np.sum(special.softmax(logs) * (values[axis] - mean(values, logs)) ** 2))

        return {f"E({name})": self._twice(mean), f"SD({name})": self._twice(sd)}


def edges_around(centres, width, low, high):
    """Edges from low to high that are `width` apart beside each centre, and widen away from it."""
    steps = width * np.append([1, 2], 3 * 1.8 ** np.arange(40))
    centres = np.unique(np.round(np.divide(centres, width))) * width
    edges = centres[:, None] + np.concatenate([-steps, [0], steps])
    nearest = np.abs(edges[..., None] - centres).argmin(axis=-1) == np.arange(len(centres))[:, None]
    middles = (centres[1:] + centres[:-1]) / 2
    return np.unique(np.concatenate([edges[nearest], middles, np.linspace(low, high, 9)]).clip(low, high))
