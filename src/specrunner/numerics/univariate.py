"""Quantiles, modes and highest-density sets from a CDF and a density, for many distributions at once.

Arrays of points have shape (points, distributions).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from specrunner.numerics.roots import find_root, local_maxima, midpoint, zoom_to_maximum

_HUGE = 1e300


class NotUnique(Exception):
    """Several answers are equally good; the message says which."""


@dataclass(frozen=True)
class Density:
    """`tail(x, above)` and `density(x)` need not be normalised. `guide` has points that resolve the density's shape."""

    tail: Callable[[np.ndarray, bool], np.ndarray]
    density: Callable[[np.ndarray], np.ndarray]
    lower: np.ndarray
    upper: np.ndarray
    guide: np.ndarray


def guide_points(cdf: Callable[[np.ndarray], np.ndarray], lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Points with little mass between neighbours, found by dividing the heaviest intervals."""
    x = np.clip(np.array([-_HUGE, -1e4, -30, -1, 0, 1, 30, 1e4, _HUGE])[:, None], lower, upper)
    below = cdf(x)
    for _ in range(60):
        share = below / below[-1].clip(min=1e-300)
        # On this scale the tails get their share of points too.
        masses = np.diff(np.arcsin(np.sqrt(share.clip(0, 1))), axis=0) * (
            np.diff(x, axis=0) > 1e-14 * np.abs(x[1:]) + 1e-300
        )
        if not (count := int((masses > 0.07).sum(axis=0).max())):
            break
        heavy = np.argsort(-masses, axis=0)[:count]
        a, b = np.take_along_axis(x, heavy, axis=0), np.take_along_axis(x, heavy + 1, axis=0)
        middle = midpoint(a, b)
        new = np.concatenate([midpoint(a, middle), middle, midpoint(middle, b)])
        order = np.argsort(x := np.concatenate([x, new]), axis=0)
        x, below = (
            np.take_along_axis(x, order, axis=0),
            np.take_along_axis(np.concatenate([below, cdf(new)]), order, axis=0),
        )
    wanted = np.sin(np.linspace(0.01, np.pi / 2 - 0.01, 40)) ** 2
    after = (below[None] / below[-1].clip(min=1e-300) < wanted[:, None, None]).sum(axis=1).clip(1, len(x) - 1)
    return np.take_along_axis(x, np.concatenate([after[:1] - 1, after]), axis=0)


@dataclass(frozen=True)
class Univariate:
    """Weighted densities, and point masses at `values` with `masses` of shape (values, distributions)."""

    parts: Sequence[tuple[float, Density]]
    values: np.ndarray = field(default_factory=lambda: np.empty(0))
    masses: np.ndarray = field(default_factory=lambda: np.empty((0, 1)))
    tolerance: float = 1e-13

    def density(self, x: np.ndarray) -> np.ndarray:
        x = x.clip(-_HUGE, _HUGE)
        found = sum(
            (
                weight * np.where((part.lower <= x) & (x <= part.upper), part.density(x), 0)
                for weight, part in self.parts
            ),
            0 * x,
        )
        return np.nan_to_num(found, nan=0.0, posinf=_HUGE)

    def smooth_tail(self, x: np.ndarray, above: bool) -> np.ndarray:
        return sum((weight * part.tail(x.clip(-_HUGE, _HUGE), above) for weight, part in self.parts), np.zeros(x.shape))

    def tail(self, x: np.ndarray, above: bool) -> np.ndarray:
        if not len(self.values):
            return self.smooth_tail(x, above)
        ordered = self.masses[::-1] if above else self.masses
        cumulative = np.pad(np.cumsum(ordered, axis=0), [(1, 0), (0, 0)])
        passed = np.searchsorted(self.values, x, side="right")
        return self.smooth_tail(x, above) + np.take_along_axis(
            cumulative, len(self.values) - passed if above else passed, axis=0
        )

    @cached_property
    def ends(self) -> np.ndarray:
        return np.stack(
            [np.min([p.lower for _, p in self.parts], axis=0), np.max([p.upper for _, p in self.parts], axis=0)]
        )

    @cached_property
    def points(self) -> np.ndarray:
        """The guides, between the two ends of the support moved just inside it."""
        ends = self.ends.clip(-_HUGE, _HUGE)
        inside = ends + np.array([[1], [-1]]) * np.maximum(4e-15 * np.abs(ends), 1e-300)
        return np.sort(np.concatenate([inside, *(part.guide.clip(*inside) for _, part in self.parts)]), axis=0)

    def quantile(self, q: float) -> np.ndarray:
        above, size = q > 0.5, max(self.masses.shape[1], self.ends.shape[1] if self.parts else 1)

        def excess(x: np.ndarray) -> np.ndarray:
            """Positive where the CDF has passed q."""
            with np.errstate(divide="ignore"):
                logs = np.log(self.tail(x[None], above)[0].clip(min=0))
            return np.log1p(-q) - logs if above else logs - np.log(q)

        atoms = np.broadcast_to(self.values[:, None], (len(self.values), size))
        x = np.sort(np.concatenate([atoms, *([self.points] if self.parts else [])]), axis=0)
        low, high, columns = np.full(size, -1), np.full(size, len(x) - 1), np.arange(size)
        while (high - low > 1).any():
            middle = np.where(high - low > 1, (low + high) // 2, high)
            reached = excess(x[middle, columns]) >= -1e-12
            low, high = np.where(reached | (middle == high), low, middle), np.where(reached, middle, high)
        a, b = x[np.maximum(low, 0), columns], x[high, columns]
        if not self.parts:
            return b
        found = find_root(excess, a, b, self.tolerance)
        if (across := (a <= 0) & (b >= 0)).any():
            found = np.where(across & (np.abs(excess(np.zeros(size))) <= 2 * self.tolerance), 0.0, found)
        at_atom = np.isin(b, self.values) & (excess(np.nextafter(b, -np.inf)) < 0) if len(self.values) else False
        return np.where(at_atom, b, np.where(low < 0, np.minimum(b, self.ends[0]), found))

    def _log_density(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.density(x))

    def _peaks(self, flat: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The three highest local maxima of each density: place, log height, and the width to which it is known."""
        x, heights = self._scanned
        distinct = np.diff(x, axis=0, prepend=-np.inf) > 0
        ranked = np.argsort(-np.where(local_maxima(heights) & distinct, heights, -np.inf), axis=0, kind="stable")
        count = int(np.clip((local_maxima(heights) & (heights > heights.max(axis=0) - 5)).sum(axis=0).max(), 1, 3))
        found = []
        for top in ranked[:count]:
            here = x[top, np.arange(x.shape[1])]
            a, b = np.where(x < here, x, x[0]).max(axis=0), np.where(x > here, x, x[-1]).min(axis=0)
            found.append(
                zoom_to_maximum(self._log_density, np.where(a < -1e299, here, a), np.where(b > 1e299, here, b), flat)
            )
        place, height, width = map(np.stack, zip(*found, strict=True))
        return place, height, width

    @cached_property
    def _scanned(self) -> tuple[np.ndarray, np.ndarray]:
        return self.points, self._log_density(self.points)

    def mode(self) -> np.ndarray:
        if len(self.values) and (self.masses.max(axis=0) > 0).all():
            tied = self.masses >= self.masses.max(axis=0) * (1 - 1e-10)
            if (tied.sum(axis=0) > 1).any():
                raise NotUnique(
                    ", ".join(f"{value:.6g}" for value in self.values[tied[:, tied.sum(axis=0).argmax()]][:4])
                )
            return self.values[self.masses.argmax(axis=0)]
        place, height, width = self._peaks(flat=1e-9)
        best, columns = height.argmax(axis=0), np.arange(place.shape[1])
        x, heights = self._scanned
        spread = x[-3] - x[2]
        rivals = (
            (height > height.max(axis=0) - 1e-8) | (height > height.max(axis=0).clip(max=15 - np.log(spread)) - 1e-8)
        ) & (np.abs(place - place[best, columns]) > 1e-3 * spread)
        level = (heights > height.max(axis=0) - 1e-11) & (np.abs(x - place[best, columns]) > 1e-2 * spread)
        if rivals.any() or level.any():
            raise NotUnique(
                "several points"
                if level.any()
                else ", ".join(f"{v:.6g}" for v in np.sort(place[:, rivals.any(axis=0).argmax()]))
            )
        found, step = place[best, columns], 3 * width[best, columns]
        # A parabola through values well above their rounding finds a smooth peak to more digits than comparisons can.
        left, centre, right = self._log_density(found + step * np.array([[-1], [0], [1]]))
        with np.errstate(all="ignore"):
            shift = (right - left) / (2 * (2 * centre - left - right))
        found = found + np.where(np.abs(shift) < 0.1, shift * step, 0)
        found = np.where((np.abs(found) < 1e-10 * spread) & (self.ends[0] < 0) & (self.ends[1] > 0), 0.0, found)
        return np.where(
            found <= x[0] + 1e-14 * spread, self.ends[0], np.where(found >= x[-1] - 1e-14 * spread, self.ends[1], found)
        )

    def hdi(self, level: float) -> list[np.ndarray]:
        """Point masses come before any density, the heaviest first."""
        size = max(self.masses.shape[1], self.ends.shape[1] if self.parts else 1)
        order = np.argsort(-np.round(self.masses / self.masses.max(axis=0, initial=1e-300), 12), axis=0, kind="stable")
        chosen, reached = np.zeros((len(self.values), size), dtype=bool), np.zeros(size)
        if len(self.values):
            ranked = np.take_along_axis(self.masses, order, axis=0)
            np.put_along_axis(
                chosen, order, (np.cumsum(ranked, axis=0) - ranked < level - 1e-12) & (ranked > 0), axis=0
            )
            reached = (self.masses * chosen).sum(axis=0)
        smooth = self._level_set((level - reached).clip(min=1e-9)) if self.parts else [np.empty((0, 2))] * size
        return [
            self._joined(chosen[:, i], smooth[i] if reached[i] < level - 1e-12 else smooth[i][:0]) for i in range(size)
        ]

    def _joined(self, chosen: np.ndarray, pieces: np.ndarray) -> np.ndarray:
        if not self.parts:
            edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
            return np.stack([self.values[edges[:, 0]], self.values[edges[:, 1] - 1]], axis=1)
        apart = [(v, v) for v in self.values[chosen] if not ((pieces[:, 0] <= v) & (v <= pieces[:, 1])).any()]
        return np.array(sorted([*map(tuple, pieces), *apart])).reshape(-1, 2)

    def _level_set(self, level: np.ndarray) -> list[np.ndarray]:
        x, heights = self._scanned
        if (level < 0.5).any() or (local_maxima(heights).sum(axis=0) > 1).any():
            extra = [self._peaks(flat=1e-6)[0], self._deepest_valley()]
            order = np.argsort(x := np.concatenate([x, *extra]), axis=0)
            heights = np.take_along_axis(
                np.concatenate([heights, self._log_density(np.concatenate(extra))]), order, axis=0
            )
            x = np.take_along_axis(x, order, axis=0)

        def crossings(height: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Where the density passes a log height, ends of the support included, padded to an even number of rows."""
            changes = np.diff(heights > height, axis=0, prepend=False, append=False)
            count = max(int(changes.sum(axis=0).max()), 2)
            at = np.argsort(~changes, axis=0, kind="stable")[:count]
            real = np.take_along_axis(changes, at, axis=0)
            sides = [np.where(real, index.clip(0, len(x) - 1), 0) for index in (at - 1, at)]
            a, b, fa, fb = (
                np.take_along_axis(source, side, axis=0) for source in (x, heights - height) for side in sides
            )
            found = find_root(lambda y: self._log_density(y) - height, a, b, self.tolerance * 10, (fa, fb))
            return np.where(real & (at == 0), self.ends[0], np.where(real & (at == len(x)), self.ends[1], found)), real

        def excess(height: np.ndarray) -> np.ndarray:
            points, real = crossings(height)
            below = self.smooth_tail(points, above=False) * real
            return (below[1::2] - below[::2]).sum(axis=0) - level

        # The scan says nearly where the threshold lies.
        inner = np.where(np.isfinite(heights[1:-1]), heights[1:-1], np.nan)
        low, high = np.fmin.reduce(inner, axis=0), np.fmax.reduce(inner, axis=0)
        ends = [excess(low), excess(high)]
        low, high = np.where(ends[0] < 0, low - 60, low), np.where(ends[1] > 0, heights.max(axis=0) + 1e-9, high)
        known = (ends[0], ends[1]) if (ends[0] >= 0).all() and (ends[1] <= 0).all() else None
        height = (
            find_root(lambda shifted: excess(shifted - 1e3), low + 1e3, high + 1e3, self.tolerance * 100, known) - 1e3
        )
        points, real = crossings(height)
        sets = [points[real[:, i], i].reshape(-1, 2) for i in range(x.shape[1])]
        if (missed := np.abs(excess(height)) > 1e-6).any():
            central = np.stack([self.quantile(0.5 + side * float(level.max())) for side in (-0.5, 0.5)])
            if (missed & (self._log_density(central).min(axis=0) < height - 1e-7)).any() or len(self.values):
                raise NotUnique("many sets, since the density is flat at the threshold")
            sets = [central[None, :, i] if missed[i] else pieces for i, pieces in enumerate(sets)]
        return sets

    def _deepest_valley(self) -> np.ndarray:
        x, heights = self._scanned
        rim = np.minimum(np.maximum.accumulate(heights, axis=0), np.maximum.accumulate(heights[::-1], axis=0)[::-1])
        with np.errstate(invalid="ignore"):
            at = np.nan_to_num(rim - heights)[1:-1].argmax(axis=0) + 1
        here = x[at, np.arange(x.shape[1])]
        a, b = (
            np.where(x < here, x, x[1]).max(axis=0).clip(x[1]),
            np.where(x > here, x, x[-2]).min(axis=0).clip(max=x[-2]),
        )
        return zoom_to_maximum(lambda y: -self._log_density(y).clip(min=-1e4), a, b, 1e-6)[0][None]
