"""The trapezoid rule in two or three dimensions, on a lattice that grows outward from a peak as far as there is mass.

For a smooth density it converges faster than any power of the spacing, and it follows ridges and heavy tails.
"""

from dataclasses import dataclass

import numpy as np

from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.peaks import LogDensity, Peak
from specrunner.numerics.quadrature.panels import Panels, Table, points_of
from specrunner.numerics.quadrature.rules import ACCEPTABLE, NotConverged, Rule

_STRETCH = 6.0  # cells widen beyond this many standard deviations
_DEPTH = 25.0
_RADIUS = {2: 1500, 3: 220}
_MOST_POINTS = {2: 150_000, 3: 900_000}
_ENOUGH = 1e-7


class Escapes(NotConverged):
    """The mass reaches as far as can be computed."""


@dataclass(frozen=True)
class _Frame:
    """`root` is triangular, so that the first coordinate depends on the first index alone."""

    centre: np.ndarray
    root: np.ndarray
    spacing: float
    shift: np.ndarray

    def place(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points, and the log of their cells' volumes."""
        u = (cells + self.shift) * self.spacing / _STRETCH
        volume = np.log(np.cosh(u)).sum(axis=1) + np.log(np.diag(self.root) * self.spacing).sum()
        return self.centre + _STRETCH * np.sinh(u) @ self.root.T, volume


@dataclass(frozen=True)
class _Level:
    frame: _Frame
    cells: np.ndarray
    points: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    def summary(self) -> np.ndarray:
        """The log integral, and means of bounded functions that stand in for the queries to come."""
        total = logsumexp(self.weights)
        u = np.linalg.solve(self.frame.root, (self.points - self.frame.centre).T).T
        bounded = np.concatenate([u / np.sqrt(1 + u**2 / 100), u**2 / (1 + u**2 / 100) / 2], axis=1)
        return np.concatenate([[total], np.exp(self.weights - total) @ bounded])


def _distinct(keys: np.ndarray) -> np.ndarray:
    """`np.unique` hashes integers, which takes several times as long as all the rest of a flood."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


def _flood(f: LogDensity, frame: _Frame, seeds: np.ndarray) -> _Level:
    size = len(frame.centre)
    radius = _RADIUS[size]
    shape = (2 * radius + 1,) * size
    strides = np.array([int(np.prod(shape[axis + 1 :])) for axis in range(size)])
    seen, parts, top, count = np.zeros(shape, dtype=bool).ravel(), [], -np.inf, 0
    frontier = _distinct((seeds.clip(1 - radius, radius - 1) + radius) @ strides)
    if not len(frontier):
        raise NotConverged("rounding hides where its mass lies")
    while len(frontier):
        seen[frontier] = True
        cells = np.stack(np.unravel_index(frontier, shape), axis=1) - radius
        points, volumes = frame.place(cells)
        values = f(points)
        lost = np.isnan(values) | np.isposinf(values)
        values = np.where(lost, -np.inf, values)
        weights = values + volumes
        parts.append((cells, points, values, weights, lost | (np.abs(cells).max(axis=1) == radius)))
        top, count = max(top, weights.max()), count + len(cells)
        if count > _MOST_POINTS[size]:
            raise NotConverged("it is too spread out or too rough for a grid")
        heavy = frontier[(weights > top - _DEPTH) & ~parts[-1][-1]]
        # Where a wave is small, two steps at once halve the number of calls.
        moves = np.concatenate([strides, -strides, *([2 * strides, -2 * strides] if len(heavy) < 300 else [])])
        frontier = (heavy[:, None] + moves).ravel().clip(0, len(seen) - 1)
        frontier = _distinct(frontier[~seen[frontier]])
    cells, points, values, weights, rim = map(np.concatenate, zip(*parts, strict=True))
    if np.isneginf(top):
        raise NotConverged("no point of the grid has any density")
    if rim.any():
        keys = (cells + radius) @ strides
        beside = np.isin(keys, (keys[rim][:, None] + np.concatenate([strides, -strides])).ravel())
        if logsumexp(np.append(weights[beside], -np.inf)) - logsumexp(weights) > np.log(ACCEPTABLE / 20):
            raise Escapes("its mass reaches farther out, or nearer to a bound, than floating point can follow")
    return _Level(frame, cells, points, values, weights)


def lattice_rule(f: LogDensity, peak: Peak) -> Rule:
    """Ever finer lattices, each offset from the last, until two in a row agree."""
    size, rng = len(peak.point), np.random.default_rng(0)
    root = np.linalg.qr(peak.root.T, mode="r").T
    root = root * np.sign(np.diag(root))
    seeds = np.stack(np.meshgrid(*[np.arange(-4, 5)] * size), axis=-1).reshape(-1, size)
    levels: list[_Level] = []
    gaps: list[float] = []
    for spacing in 0.9 * 0.7 ** np.arange(9):
        if gaps and gaps[-1] < 10 * ACCEPTABLE and len(levels[-1].cells) / 0.7**size > _MOST_POINTS[size]:
            break
        frame = _Frame(peak.point, root, spacing, rng.uniform(-0.5, 0.5, size))
        if levels:
            last = levels[-1]
            heavy = last.cells[last.weights > last.weights.max() - _DEPTH] + last.frame.shift
            corners = np.stack(np.meshgrid(*[[0, 1]] * size), axis=-1).reshape(-1, size)
            seeds = (
                np.floor(heavy * last.frame.spacing / spacing - frame.shift).astype(int)[:, None] + corners
            ).reshape(-1, size)
        try:
            levels.append(_flood(f, frame, seeds))
        except NotConverged:
            if not gaps or gaps[-1] > 10 * ACCEPTABLE:
                raise
            break
        if len(levels) > 1:
            gaps.append(float(np.abs(levels[-1].summary() - levels[-2].summary()).max()))
            if gaps[-1] < _ENOUGH or (gaps[-1] < ACCEPTABLE and len(levels[-1].cells) > 15_000):
                break
            if len(gaps) > 3 and gaps[-1] > max(gaps[-3] / 12, 100 * ACCEPTABLE):
                break
    # A gap is the coarser lattice's error; while they fall fast, the finer one has a digit more.
    if gaps[-1] > ACCEPTABLE * (10 if len(gaps) > 1 and gaps[-1] < gaps[-2] / 10 else 1):
        raise NotConverged("it is too rough for a grid to reach six digits")
    coarse, fine = levels[-2:]
    nothing = [np.full(len(level.weights), -np.inf) for level in (fine, coarse)]
    return Rule(
        np.concatenate([fine.points, coarse.points]),
        np.concatenate([fine.values, coarse.values]),
        np.concatenate([fine.weights, nothing[1]]),
        np.concatenate([nothing[0], coarse.weights]),
        _DEPTH - 3,
        lambda use_coarse: _first_marginal(coarse if use_coarse else fine),
        lambda rng, count: _sample(f, fine, rng, count),
    )


def _first_marginal(level: _Level) -> Table:
    """The log of each slice's mass is smooth, so a local polynomial through it gives the density between slices."""
    frame, index = level.frame, level.cells[:, 0]
    masses = np.bincount(index - index.min(), np.exp(level.weights - level.weights.max()))
    heavy = np.flatnonzero(masses > masses.max() * np.exp(-_DEPTH))
    logs = np.log(masses[heavy[0] : heavy[-1] + 1].clip(min=1e-300))
    first, order = index.min() + heavy[0], min(8, len(logs))
    unit = frame.root[0, 0] * _STRETCH
    edges = np.unique(np.append(np.arange(0, len(logs), 2), len(logs) - 1))
    edges = frame.centre[0] + unit * np.sinh((first + edges + frame.shift[0]) * frame.spacing / _STRETCH)
    stretched = np.arcsinh((points_of(edges[:-1], edges[1:]) - frame.centre[0]) / unit)
    at = stretched * _STRETCH / frame.spacing - frame.shift[0] - first
    start = (np.rint(at.mean(axis=1)).astype(int) - order // 2).clip(0, len(logs) - order)
    values = np.zeros(at.shape)
    for k in range(order):
        others = np.delete(np.arange(order), k)
        values += logs[start + k, None] * np.prod(((at - start[:, None])[..., None] - others) / (k - others), axis=-1)
    # Where the slices fall off a cliff, a polynomial through them may overshoot.
    values = np.minimum(
        values,
        np.max([logs[(np.rint(at.mean(axis=1)).astype(int) + k).clip(0, len(logs) - 1)] for k in range(-2, 3)], axis=0)[
            :, None
        ]
        + 0.5,
    )
    return Table(Panels(np.zeros(len(at), dtype=int), edges[:-1], edges[1:], values - np.log(np.cosh(stretched))))


def _sample(f: LogDensity, level: _Level, rng: np.random.Generator, count: int) -> np.ndarray:
    """By rejection, under an envelope that is constant in each cell and rises toward its heavier neighbours."""
    heavy = level.weights > level.weights.max() - _DEPTH
    cells, weights = level.cells[heavy], level.weights[heavy]
    strides = 4096 ** np.arange(cells.shape[1])
    keys = cells @ strides
    order = np.argsort(keys)
    envelope = weights + 0.1
    for stride in strides:
        places = [
            order[np.searchsorted(keys[order], keys + step).clip(max=len(keys) - 1)] for step in (stride, -stride)
        ]
        rises = [
            np.where(keys[at] == keys + step, weights[at] - weights, 0)
            for at, step in zip(places, (stride, -stride), strict=True)
        ]
        envelope += 0.65 * np.maximum(np.maximum(*rises), 0)
    chances = np.exp(envelope - logsumexp(envelope))
    rate = float(np.exp(logsumexp(weights) - logsumexp(envelope)))
    kept: list[np.ndarray] = []
    while (lacking := count - sum(map(len, kept))) > 0:
        chosen = rng.choice(len(cells), size=int(min(1.05 * lacking / rate + 20, 1e6)), p=chances)
        points, volumes = level.frame.place(cells[chosen] + rng.uniform(-0.5, 0.5, (len(chosen), cells.shape[1])))
        kept.append(points[np.log(rng.random(len(chosen))) < f(points) + volumes - envelope[chosen]])
    return np.concatenate(kept)[:count]
