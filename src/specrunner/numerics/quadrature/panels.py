"""Adaptive Clenshaw-Curtis panels for many integrands at once, in log space.

The rule reaches each panel's ends, so a jump cannot hide there; its every other point is a coarser rule, whose
difference from the full one is the error estimate; and its values give the integrand everywhere, for CDFs.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.polynomial import chebyshev

from specrunner.frozen import frozen

# The log integrand of the given lines at the given points; NaN counts as no mass.
type LineDensity = Callable[[np.ndarray, np.ndarray], np.ndarray]

# The outermost lie just inside the ends, so that a panel may end at a jump.
POINTS = -np.cos(np.linspace(0, np.pi, 25)) * (1 - 1e-10)


def to_series(points: np.ndarray) -> np.ndarray:
    """The matrix that takes values at these points to the coefficients of the Chebyshev series through them."""
    return np.linalg.inv(chebyshev.chebvander(points, len(points) - 1))


# By whether the rule is the coarse one. The two rules' weights are on (−1, 1).
_SERIES = {False: to_series(POINTS), True: to_series(POINTS[::2])}
FINE_WEIGHTS, COARSE_WEIGHTS = chebyshev.chebint(_SERIES[False], lbnd=-1).sum(axis=0), np.zeros(len(POINTS))
COARSE_WEIGHTS[::2] = chebyshev.chebint(_SERIES[True], lbnd=-1).sum(axis=0)
# Evenly spaced points, and the weights that integrate up to each.
_EVEN = np.linspace(-1, 1, 200)
_UP_TO_EVEN = chebyshev.chebval(_EVEN, chebyshev.chebint(_SERIES[False], lbnd=-1))


@frozen
class Panels:
    """Intervals on several lines, sorted by line and position. `values` is the log integrand at each panel's points."""

    line: np.ndarray
    start: np.ndarray
    end: np.ndarray
    values: np.ndarray

    @property
    def points(self) -> np.ndarray:
        return points_of(self.start, self.end)

    def __getitem__(self, which: np.ndarray | slice) -> "Panels":
        return Panels(self.line[which], self.start[which], self.end[which], self.values[which])

    @staticmethod
    def joined(parts: Sequence["Panels"]) -> "Panels":
        return Panels(*(np.concatenate([getattr(part, key) for part in parts]) for key in Panels.__annotations__))

    def log_volumes(self, weights: np.ndarray) -> np.ndarray:
        """The log length that each point stands for, under `FINE_WEIGHTS` or `COARSE_WEIGHTS`."""
        with np.errstate(divide="ignore"):
            return np.log((self.end - self.start)[:, None] / 2 * weights)

    def sums(self, lines: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each panel's integral by both rules, relative to exp(top of its line); and those tops."""
        top = np.full(lines, -np.inf)
        np.maximum.at(top, self.line, self.values.max(axis=1))
        heights = np.exp(self.values - np.where(np.isfinite(top), top, 0)[self.line, None])
        half = (self.end - self.start) / 2
        return heights @ FINE_WEIGHTS * half, heights @ COARSE_WEIGHTS * half, top

    def log_totals(self, lines: int) -> np.ndarray:
        """The log integral along each line."""
        fine, _, top = self.sums(lines)
        with np.errstate(divide="ignore"):
            return np.log(np.bincount(self.line, fine, lines)) + top

    def summed_at(self, z: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """The log of the lines' integrands at each z, summed with these weights for the panels."""
        order, top = np.argsort(z), (self.values.max(axis=1) + log_weights).max()
        first, last = np.searchsorted(z[order], [self.start, self.end])
        panel = np.repeat(np.arange(len(first)), last - first)
        at = order[np.arange(len(panel)) + np.repeat(last - np.cumsum(last - first), last - first)]
        series = _SERIES[False] @ np.exp(self.values + log_weights[:, None] - top).T
        u = 2 * (z[at] - self.start[panel]) / (self.end - self.start)[panel] - 1
        with np.errstate(divide="ignore"):
            return top + np.log(
                np.bincount(at, chebyshev.chebval(u, series[:, panel], tensor=False), len(z)).clip(min=0)
            )

    def quantiles(self, u: np.ndarray) -> np.ndarray:
        """Quantiles at `u` of shape (lines, draws), good enough for draws. NaN on a line whose mass is in doubt."""
        fine, coarse, top = self.sums(len(u))
        whole, doubt = (np.bincount(self.line, x, len(u)) for x in (fine, np.abs(fine - coarse)))
        kept = fine > 1e-10 * whole[self.line]
        if not kept.any():
            return np.full(u.shape, np.nan)
        own, share = self[kept], fine[kept] / whole[self.line[kept]]
        before = np.cumsum(share) - share
        within = np.exp(own.values - top[own.line, None]) @ _UP_TO_EVEN
        # Each line's probabilities are shifted into a range of their own, so that one call inverts them all.
        before += 2 * own.line - before[np.searchsorted(own.line, own.line)]
        below = before[:, None] + share[:, None] * (within / within[:, -1:]).clip(0, 1)
        z = own.start[:, None] + (own.end - own.start)[:, None] * (_EVEN + 1) / 2
        wanted = u.clip(1e-9, 1 - 1e-8) + 2 * np.arange(len(u))[:, None]
        found = np.interp(wanted, np.maximum.accumulate(below.ravel()), z.ravel())
        return np.where((doubt < 1e-2 * whole)[:, None], found, np.nan)

    def quantiles_on_line(self, u: np.ndarray) -> np.ndarray:
        """Quantiles at a vector `u`, for panels that all lie on one line."""
        return replace(self, line=np.zeros_like(self.line)).quantiles(u[None])[0]


def points_of(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The rule's points in each panel, a row for each."""
    return start[:, None] + (end - start)[:, None] * (POINTS + 1) / 2


def adaptive_panels(
    f: LineDensity, breaks: np.ndarray, tolerance: float, most: int = 600, floor: np.ndarray | float = -np.inf
) -> Panels:
    """Panels between `breaks` of shape (lines, points), halved until the rules agree or a line has `most` more.

    The tolerance is relative to the integral of the line, or to exp(floor) if that is more.
    """
    lines = len(breaks)

    def sampled(line: np.ndarray, start: np.ndarray, end: np.ndarray) -> Panels:
        values = f(np.repeat(line, len(POINTS)), points_of(start, end).ravel()).reshape(-1, len(POINTS))
        return Panels(line, start, end, np.where(np.isfinite(values), values, -np.inf))

    panels = sampled(np.repeat(np.arange(lines), breaks.shape[1] - 1), breaks[:, :-1].ravel(), breaks[:, 1:].ravel())
    finished: list[Panels] = []
    for _ in range(70):
        fine, coarse, top = panels.sums(lines)
        with np.errstate(over="ignore", invalid="ignore"):
            scale = np.fmax(np.bincount(panels.line, fine, lines), np.exp(floor - top))
        rough = np.abs(fine - coarse) > tolerance * scale[panels.line]
        rough &= panels.end - panels.start > 1e-14 * np.abs(panels.start)
        rough &= np.bincount(panels.line, minlength=lines)[panels.line] < breaks.shape[1] + most
        if not rough.any():
            break
        start, end = panels.start[rough], panels.end[rough]
        middle = (start + end) / 2
        halves = sampled(np.tile(panels.line[rough], 2), np.concatenate([start, middle]), np.concatenate([middle, end]))
        active = np.bincount(panels.line, rough, lines)[panels.line] > 0
        finished.append(panels[~active])
        panels = Panels.joined([panels[active & ~rough], halves])
    panels = Panels.joined([*finished, panels])
    return panels[np.lexsort((panels.start, panels.line))]


class PanelDistribution:
    """The normalised distribution that one line's panels describe."""

    def __init__(self, panels: Panels, coarse: bool = False) -> None:
        self.start, self.end, self.half = panels.start, panels.end, (panels.end - panels.start) / 2
        self.panels, self.points = panels, panels.points.ravel()
        heights = np.exp(panels.values - panels.values.max())
        series = _SERIES[coarse] @ heights[:, :: 1 + coarse].T
        integral = chebyshev.chebint(series, lbnd=-1) * self.half
        masses = integral.sum(axis=0).clip(min=0)
        total = masses.sum()
        self.series, self.integral, self.masses = series.T / total, integral.T / total, masses / total
        logs = panels.values[:, :: 1 + coarse] - panels.values.max() - np.log(total)
        self.log_series = np.nan_to_num(logs, neginf=0.0) @ _SERIES[coarse].T
        self.has_logs = np.isfinite(logs).all(axis=1) & (np.abs(self.log_series[:, -2:]).max(axis=1) < 1e-6)
        self.before = np.cumsum(self.masses) - self.masses
        self.after = np.cumsum(self.masses[::-1])[::-1] - self.masses

    def _at(self, series: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The panel that holds each z, and the value there of that panel's row of `series`."""
        panel = np.searchsorted(self.end, z).clip(max=len(self.end) - 1)
        angle = np.arccos(((z - self.start[panel]) / self.half[panel] - 1).clip(-1, 1))
        return panel, np.sum(series[panel] * np.cos(angle[..., None] * np.arange(series.shape[1])), axis=-1)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        """The log density; interpolated in logs where they are smooth, which keeps its digits far into the tails."""
        panel, plain = self._at(self.series, z)
        with np.errstate(divide="ignore"):
            return np.where(self.has_logs[panel], self._at(self.log_series, z)[1], np.log(plain.clip(min=0)))

    def tail(self, z: np.ndarray, above: bool) -> np.ndarray:
        """The probability above z, or below it."""
        panel, inside = self._at(self.integral, z)
        inside = np.where(z <= self.start[0], 0, inside.clip(0, self.masses[panel]))
        inside = np.where(z >= self.end[-1], self.masses[panel], inside)
        return self.after[panel] + (self.masses[panel] - inside) if above else self.before[panel] + inside
