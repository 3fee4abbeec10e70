"""Adaptive Clenshaw-Curtis panels for many integrands at once, in log space.

The rule reaches each panel's ends, so a jump cannot hide there; its every other point is a coarser rule, whose
difference from the full one is the error estimate; and its values give the integrand everywhere, for CDFs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

# The log integrand of the given lines at the given points; NaN counts as no mass.
type LineDensity = Callable[[np.ndarray, np.ndarray], np.ndarray]

# The outermost lie just inside the ends, so that a panel may end at a jump.
POINTS = -np.cos(np.linspace(0, np.pi, 25)) * (1 - 1e-10)


def _to_series(points: np.ndarray) -> np.ndarray:
    return np.linalg.inv(chebyshev.chebvander(points, len(points) - 1))


_SERIES = {False: _to_series(POINTS), True: _to_series(POINTS[::2])}
FINE, COARSE = chebyshev.chebint(_SERIES[False], lbnd=-1).sum(axis=0), np.zeros(len(POINTS))
COARSE[::2] = chebyshev.chebint(_SERIES[True], lbnd=-1).sum(axis=0)
_EVEN = np.linspace(-1, 1, 400)
_AT_EVEN = chebyshev.chebvander(_EVEN, len(POINTS)).T


@dataclass(frozen=True)
class Panels:
    """Sorted by line, then position. `values` is the log integrand at each panel's points."""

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
        with np.errstate(divide="ignore"):
            return np.log((self.end - self.start)[:, None] / 2 * weights)

    def sums(self, lines: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each panel's integral by both rules, relative to exp(top of its line); and those tops."""
        top = np.full(lines, -np.inf)
        np.maximum.at(top, self.line, self.values.max(axis=1))
        heights = np.exp(self.values - np.where(np.isfinite(top), top, 0)[self.line, None])
        half = (self.end - self.start) / 2
        return heights @ FINE * half, heights @ COARSE * half, top

    def log_totals(self, lines: int) -> np.ndarray:
        fine, _, top = self.sums(lines)
        with np.errstate(divide="ignore"):
            return np.log(np.bincount(self.line, fine, lines)) + top


def points_of(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return start[:, None] + (end - start)[:, None] * (POINTS + 1) / 2


def refine(f: LineDensity, breaks: np.ndarray, tolerance: float, most: int = 600) -> Panels:
    """From increasing `breaks` of shape (lines, points), halve panels until the rules agree: `most` times a line."""
    lines = len(breaks)

    def sampled(line: np.ndarray, start: np.ndarray, end: np.ndarray) -> Panels:
        values = f(np.repeat(line, len(POINTS)), points_of(start, end).ravel()).reshape(-1, len(POINTS))
        return Panels(line, start, end, np.where(np.isfinite(values), values, -np.inf))

    panels = sampled(np.repeat(np.arange(lines), breaks.shape[1] - 1), breaks[:, :-1].ravel(), breaks[:, 1:].ravel())
    for _ in range(70):
        fine, coarse, _ = panels.sums(lines)
        rough = np.abs(fine - coarse) > tolerance * np.bincount(panels.line, fine, lines)[panels.line]
        rough &= panels.end - panels.start > 1e-14 * np.abs(panels.start)
        rough &= np.bincount(panels.line, minlength=lines)[panels.line] < breaks.shape[1] + most
        if not rough.any():
            break
        start, end = panels.start[rough], panels.end[rough]
        middle = (start + end) / 2
        halves = sampled(np.tile(panels.line[rough], 2), np.concatenate([start, middle]), np.concatenate([middle, end]))
        panels = Panels.joined([panels[~rough], halves])
    return panels[np.lexsort((panels.start, panels.line))]


class Table:
    """The normalised distribution that one line's panels describe."""

    def __init__(self, panels: Panels, coarse: bool = False) -> None:
        self.start, self.end, self.half = panels.start, panels.end, (panels.end - panels.start) / 2
        self.points = panels.points.ravel()
        heights = np.exp(panels.values - panels.values.max())
        series = _SERIES[coarse] @ heights[:, :: 1 + coarse].T
        integral = chebyshev.chebint(series, lbnd=-1) * self.half
        masses = integral.sum(axis=0).clip(min=0)
        self.series, self.integral, self.masses = (
            series.T / masses.sum(),
            integral.T / masses.sum(),
            masses / masses.sum(),
        )
        logs = panels.values[:, :: 1 + coarse] - panels.values.max() - np.log(masses.sum())
        self.log_series = np.nan_to_num(logs, neginf=0.0) @ _SERIES[coarse].T
        self.has_logs = np.isfinite(logs).all(axis=1) & (np.abs(self.log_series[:, -2:]).max(axis=1) < 1e-6)
        self.before = np.cumsum(self.masses) - self.masses
        self.after = np.cumsum(self.masses[::-1])[::-1] - self.masses

    def _at(self, series: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        panel = np.searchsorted(self.end, z).clip(max=len(self.end) - 1)
        angle = np.arccos(((z - self.start[panel]) / self.half[panel] - 1).clip(-1, 1))
        return panel, np.sum(series[panel] * np.cos(angle[..., None] * np.arange(series.shape[1])), axis=-1)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        """From the logs where they are smooth across a panel, which keeps its digits far into the tails."""
        panel, plain = self._at(self.series, z)
        with np.errstate(divide="ignore"):
            return np.where(self.has_logs[panel], self._at(self.log_series, z)[1], np.log(plain.clip(min=0)))

    def tail(self, z: np.ndarray, above: bool) -> np.ndarray:
        panel, inside = self._at(self.integral, z)
        inside = np.where(
            z >= self.end[-1], self.masses[panel], np.where(z <= self.start[0], 0, inside.clip(0, self.masses[panel]))
        )
        return self.after[panel] + (self.masses[panel] - inside) if above else self.before[panel] + inside

    def quantiles(self, u: np.ndarray) -> np.ndarray:
        """Accurate enough for draws."""
        z = self.start[:, None] + self.half[:, None] * (_EVEN + 1)
        below = self.before[:, None] + self.integral @ _AT_EVEN[: self.integral.shape[1]]
        return np.interp(u, np.maximum.accumulate(below.ravel()), z.ravel())
