"""Quantiles from a CDF and a density, for many distributions at once.

Arrays of points have shape (points, distributions).
"""

from collections.abc import Callable, Sequence
from dataclasses import field
from functools import cached_property

import numpy as np

from specrunner import budgets
from specrunner.frozen import frozen
from specrunner.numerics.roots import find_root, midpoint

_HUGE = 1e300
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


@frozen
class ContinuousPart:
    """`tail(x, above)` and `density(x)` need not be normalised. `knots` has points that resolve the density's shape."""

    tail: Callable[[np.ndarray, bool], np.ndarray]
    density: Callable[[np.ndarray], np.ndarray]
    lower: np.ndarray
    upper: np.ndarray
    knots: np.ndarray


def sorted_together(x: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points sorted within each column, and their values in the same order."""
    order = np.argsort(x, axis=0)
    return np.take_along_axis(x, order, axis=0), np.take_along_axis(values, order, axis=0)


def quantile_knots(cdf: Callable[[np.ndarray], np.ndarray], lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """41 increasing points with little mass between neighbours, found by dividing the heaviest intervals."""
    x = np.clip(np.array([-_HUGE, -1e4, -30, -1, 0, 1, 30, 1e4, _HUGE])[:, None], lower, upper)
    below = cdf(x)
    for _ in range(60):
        share = below / below[-1].clip(min=1e-300)
        # On this scale the tails get their share of points too.
        divisible = np.diff(x, axis=0) > 1e-14 * np.abs(x[1:]) + 1e-300
        masses = np.where(divisible, np.diff(np.arcsin(np.sqrt(share.clip(0, 1))), axis=0), 0)
        count = (masses > 0.07).sum(axis=0).max()
        if count == 0:
            break
        heavy = np.argsort(-masses, axis=0)[:count]
        a, b = np.take_along_axis(x, heavy, axis=0), np.take_along_axis(x, heavy + 1, axis=0)
        middle = midpoint(a, b)
        new = np.concatenate([midpoint(a, middle), middle, midpoint(middle, b)])
        x, below = sorted_together(np.concatenate([x, new]), np.concatenate([below, cdf(new)]))
    wanted = np.sin(np.linspace(0.01, np.pi / 2 - 0.01, 40)) ** 2
    after = (below[None] / below[-1].clip(min=1e-300) < wanted[:, None, None]).sum(axis=1).clip(1, len(x) - 1)
    return np.take_along_axis(x, np.concatenate([after[:1] - 1, after]), axis=0)


@frozen
class Univariate:
    """Weighted densities, and point masses at `values` with `masses` of shape (values, distributions).

    `by_other_rule` gives the same law by the other of two quadrature rules; an exact law has none.
    """

    parts: Sequence[tuple[float, ContinuousPart]]
    values: np.ndarray = field(default_factory=lambda: np.empty(0))
    masses: np.ndarray = field(default_factory=lambda: np.empty((0, 1)))
    tolerance: float = 1e-13
    by_other_rule: "Callable[[], Univariate] | None" = None
    _quantiles: dict[float, np.ndarray] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The number of distributions."""
        return max(self.masses.shape[1], self.ends.shape[1] if self.parts else 1)

    def density(self, x: np.ndarray) -> np.ndarray:
        x = x.clip(-_HUGE, _HUGE)
        total = np.zeros(x.shape)
        for weight, part in self.parts:
            # Where two parts meet, the point belongs to the upper.
            inside = (part.lower <= x) & ((x < part.upper) | ((x == part.upper) & (x == self.ends[1])))
            total = total + weight * np.where(inside, part.density(x), 0)
        return np.nan_to_num(total, nan=0.0, posinf=_HUGE)

    def smooth_tail(self, x: np.ndarray, above: bool) -> np.ndarray:
        """The probability above x, or below it, without the point masses."""
        return sum((weight * part.tail(x.clip(-_HUGE, _HUGE), above) for weight, part in self.parts), np.zeros(x.shape))

    def tail(self, x: np.ndarray, above: bool) -> np.ndarray:
        """P(X > x) if `above`, or else P(X ≤ x)."""
        if not len(self.values):
            return self.smooth_tail(x, above)
        passed = np.searchsorted(self.values, x, side="right")
        masses, count = (self.masses[::-1], len(self.values) - passed) if above else (self.masses, passed)
        cumulative = np.pad(np.cumsum(masses, axis=0), [(1, 0), (0, 0)])
        return self.smooth_tail(x, above) + np.take_along_axis(cumulative, count, axis=0)

    @cached_property
    def ends(self) -> np.ndarray:
        """The lower and upper ends of the densities' support, as two rows."""
        lowers, uppers = zip(*((part.lower, part.upper) for _, part in self.parts), strict=True)
        return np.stack([np.min(lowers, axis=0), np.max(uppers, axis=0)])

    @cached_property
    def points(self) -> np.ndarray:
        """Sorted points that resolve the densities' shapes, the first and last just inside the support."""
        ends = self.ends.clip(-_HUGE, _HUGE)
        inside = ends + np.array([[1], [-1]]) * np.maximum(4e-15 * np.abs(ends), 1e-300)
        return np.sort(np.concatenate([inside, *(part.knots.clip(*inside) for _, part in self.parts)]), axis=0)

    def quantile(self, q: float) -> np.ndarray:
        """The least x with P(X ≤ x) ≥ q. It is kept, since figures, summaries and intervals ask for the same few."""
        key = round(q, 15) if 1e-4 < q < 1 - 1e-4 else q
        if key not in self._quantiles:
            self._quantiles[key] = self._quantile(q)
        return self._quantiles[key]

    def _quantile(self, q: float) -> np.ndarray:
        def excess(y: np.ndarray) -> np.ndarray:
            """Positive where the CDF has passed q. The log of the smaller tail keeps its digits."""
            with np.errstate(divide="ignore"):
                logs = np.log(self.tail(y[None], q > 0.5)[0].clip(min=0))
            return np.log1p(-q) - logs if q > 0.5 else logs - np.log(q)

        # A binary search among the point masses and the densities' points brackets the root.
        atoms = np.broadcast_to(self.values[:, None], (len(self.values), self.size))
        x = np.sort(np.concatenate([atoms, self.points]), axis=0) if self.parts else atoms
        low, high, columns = np.full(self.size, -1), np.full(self.size, len(x) - 1), np.arange(self.size)
        while (high - low > 1).any():
            middle = np.where(high - low > 1, (low + high) // 2, high)
            reached = excess(x[middle, columns]) >= -1e-12
            low, high = np.where(reached | (middle == high), low, middle), np.where(reached, middle, high)
        a, b = x[low.clip(min=0), columns], x[high, columns]
        if not self.parts:
            return b
        root = find_root(excess, a, b, self.tolerance)
        across = (a <= 0) & (b >= 0)
        if across.any():
            root = np.where(across & (np.abs(excess(np.zeros(self.size))) <= 2 * self.tolerance), 0.0, root)
        at_atom = np.isin(b, self.values) & (excess(np.nextafter(b, -np.inf)) < 0) if len(self.values) else False
        return np.where(at_atom, b, np.where(low < 0, np.minimum(b, self.ends[0]), root))

    @np.errstate(all="ignore")
    def quantile_error(self, q: float) -> np.ndarray:
        """How far the search may have left the quantile from its root: 0 at a point mass or a round number."""
        x = self.quantile(q)
        if not self.parts:
            return np.zeros(self.size)
        slack = 10 * self.tolerance * min(q, 1 - q) / self.density(x[None])[0]
        error = np.fmin(slack, np.ptp(self.points[1:-1], axis=0)) + 1e-15 * np.abs(x)
        is_round = (x.astype(np.float16) == x) & (self.tail(x[None], False)[0] == q)
        return np.where(np.isin(x, self.values) | is_round, 0, np.nan_to_num(error, posinf=0))

    def log_density(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.density(x))

    @cached_property
    def noise(self) -> np.ndarray:
        """How far each log density may be off over most of its mass, so that a smaller difference means nothing."""
        if not self.by_other_rule:
            return np.full(self.size, 100 * self.tolerance)
        with np.errstate(invalid="ignore"):
            gaps = np.nan_to_num(
                np.abs(self.log_density(self.points) - self.by_other_rule().log_density(self.points)), posinf=0
            )
        return 100 * self.tolerance + 3 * np.quantile(gaps, 0.75, axis=0)

    @cached_property
    def scanned(self) -> tuple[np.ndarray, np.ndarray]:
        """Sorted points that step over no peak, and the log density at them."""
        if self.tolerance < budgets.HIDDEN_PEAK_MASS:
            x = _resolving_points(self, budgets.HIDDEN_PEAK_MASS if self.by_other_rule else self.tolerance)
        elif self.size <= budgets.LONGEST_VECTOR_RESOLVED:
            x = _resolving_points(self, budgets.SUMMARY_HIDDEN_PEAK_MASS)
        else:
            x = self.points
        return x, self.log_density(x)


@np.errstate(all="ignore")
def _resolving_points(law: Univariate, unexplained: float) -> np.ndarray:
    """The law's own points and more, until the density between neighbours accounts for the mass between them."""
    x = law.points
    below = law.smooth_tail(x, above=False)
    # The intervals still in doubt: their two ends, then the CDF at each.
    intervals, points = np.stack([x[:-1], x[1:], below[:-1], below[1:]]), [x]
    for _ in range(80):
        start, end, before, after = intervals
        nodes = start + (end - start) * (1 + _NODES[:, None, None]) / 2
        densities = law.density(nodes.reshape(-1, x.shape[1])).reshape(nodes.shape)
        points.append(np.take_along_axis(nodes, densities.argmax(axis=0)[None], axis=0)[0])
        seen = (end - start) / 2 * np.tensordot(_WEIGHTS, densities, 1)
        divisible = end - start > 1e-13 * np.abs(end) + 1e-290
        doubt = np.where(divisible, np.fmin(np.abs(after - before - seen), after - before), 0)
        count = (doubt > unexplained).sum(axis=0).max()
        if count == 0:
            break
        doubtful = np.argsort(-doubt, axis=0)[: min(count, budgets.MOST_DOUBTFUL_INTERVALS)]
        start, end, before, after = np.take_along_axis(intervals, doubtful[None], axis=1)
        middle = midpoint(start, end)
        up_to = law.smooth_tail(middle, above=False)
        intervals = np.concatenate([[start, middle, before, up_to], [middle, end, up_to, after]], axis=1)
        points.append(middle)
    return np.sort(np.concatenate(points), axis=0)
