"""The trapezoid rule in two or three dimensions, on a lattice that grows outward from a peak as far as there is mass.

For a smooth density it converges faster than any power of the spacing, and it follows ridges and heavy tails.
"""

from dataclasses import dataclass

import numpy as np

from specrunner import budgets
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.peaks import LogDensity, Peak
from specrunner.numerics.quadrature.panels import PanelDistribution, Panels, points_of
from specrunner.numerics.quadrature.rules import NotConverged, Rule

_EVEN_SDS = budgets.LATTICE_EVEN_SDS


class MassOutOfReach(NotConverged):
    """The mass reaches as far as can be computed."""


@dataclass(frozen=True)
class _Lattice:
    """Where whole-number cells lie. `root` is triangular, so the first coordinate depends on the first index alone."""

    centre: np.ndarray
    root: np.ndarray
    spacing: float
    shift: np.ndarray

    def place(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points, and the log of their cells' volumes."""
        u = (cells + self.shift) * self.spacing / _EVEN_SDS
        volume = np.log(np.cosh(u)).sum(axis=1) + np.log(np.diag(self.root) * self.spacing).sum()
        return self.centre + _EVEN_SDS * np.sinh(u) @ self.root.T, volume


@dataclass(frozen=True)
class _Level:
    """The cells of one lattice that have mass, with their points, log densities and log weights."""

    lattice: _Lattice
    cells: np.ndarray
    points: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    def summary(self) -> np.ndarray:
        """The log integral, and means of bounded functions that stand in for the queries to come."""
        total = logsumexp(self.weights)
        u = np.linalg.solve(self.lattice.root, (self.points - self.lattice.centre).T).T
        bounded = np.concatenate([u / np.sqrt(1 + u**2 / 100), u**2 / (1 + u**2 / 100) / 2], axis=1)
        return np.concatenate([[total], np.exp(self.weights - total) @ bounded])


def _distinct(keys: np.ndarray) -> np.ndarray:
    """The distinct keys, sorted. `np.unique` hashes them, which takes longer than all the rest of a flood fill."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


def _flood_fill(f: LogDensity, lattice: _Lattice, seeds: np.ndarray) -> _Level:
    """The cells that a flood fill reaches from the seeds, as far as there is mass. Raises `NotConverged`."""
    size = len(lattice.centre)
    radius = budgets.LATTICE_RADIUS[size]
    shape = (2 * radius + 1,) * size
    strides = np.array([int(np.prod(shape[axis + 1 :])) for axis in range(size)])
    seen, parts, top, count = np.zeros(shape, dtype=bool).ravel(), [], -np.inf, 0
    frontier = _distinct((seeds.clip(1 - radius, radius - 1) + radius) @ strides)
    if not len(frontier):
        raise NotConverged("rounding hides where its mass lies")
    while len(frontier):
        seen[frontier] = True
        cells = np.stack(np.unravel_index(frontier, shape), axis=1) - radius
        points, volumes = lattice.place(cells)
        values = f(points)
        lost = np.isnan(values) | np.isposinf(values)
        values = np.where(lost, -np.inf, values)
        weights = values + volumes
        rim = lost | (np.abs(cells).max(axis=1) == radius)
        parts.append((cells, points, values, weights, rim))
        top, count = max(top, weights.max()), count + len(cells)
        if count > budgets.MOST_LATTICE_POINTS[size]:
            raise NotConverged("it is too spread out or too rough for a grid")
        heavy = frontier[(weights > top - budgets.LATTICE_DEPTH) & ~rim]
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
        if logsumexp(np.append(weights[beside], -np.inf)) - logsumexp(weights) > np.log(
            budgets.ACCEPTABLE_RULE_ERROR / 20
        ):
            raise MassOutOfReach("its mass reaches farther out, or nearer to a bound, than floating point can follow")
    return _Level(lattice, cells, points, values, weights)


def _box(steps: np.ndarray, size: int) -> np.ndarray:
    """Every cell whose indices are all among `steps`."""
    return np.stack(np.meshgrid(*[steps] * size), axis=-1).reshape(-1, size)


def _seeds_from(level: _Level, lattice: _Lattice) -> np.ndarray:
    """The cells of a new lattice that surround the heavy points of the last."""
    size = len(lattice.centre)
    heavy = level.cells[level.weights > level.weights.max() - budgets.LATTICE_DEPTH] + level.lattice.shift
    corners = np.floor(heavy * level.lattice.spacing / lattice.spacing - lattice.shift).astype(int)
    return (corners[:, None] + _box(np.arange(2), size)).reshape(-1, size)


def _converged_levels(f: LogDensity, peak: Peak) -> list[_Level]:
    """Ever finer lattices, each offset from the last, until two in a row agree. Raises `NotConverged`."""
    size, rng, acceptable = len(peak.point), np.random.default_rng(0), budgets.ACCEPTABLE_RULE_ERROR
    root = np.linalg.qr(peak.root.T, mode="r").T
    root = root * np.sign(np.diag(root))
    levels: list[_Level] = []
    gaps: list[float] = []
    for spacing in 0.9 * 0.7 ** np.arange(9):
        if (
            gaps
            and gaps[-1] < 10 * acceptable
            and len(levels[-1].cells) / 0.7**size > budgets.MOST_LATTICE_POINTS[size]
        ):
            break
        lattice = _Lattice(peak.point, root, spacing, rng.uniform(-0.5, 0.5, size))
        seeds = _seeds_from(levels[-1], lattice) if levels else _box(np.arange(-4, 5), size)
        try:
            levels.append(_flood_fill(f, lattice, seeds))
        except NotConverged:
            if not gaps or gaps[-1] > 10 * acceptable:
                raise
            break
        if len(levels) > 1:
            gaps.append(float(np.abs(levels[-1].summary() - levels[-2].summary()).max()))
            if gaps[-1] < budgets.LATTICE_TOLERANCE or (gaps[-1] < acceptable and len(levels[-1].cells) > 15_000):
                break
            if len(gaps) > 3 and gaps[-1] > max(gaps[-3] / 12, 100 * acceptable):
                break
    # A gap is the coarser lattice's error; while they fall fast, the finer one has a digit more.
    if gaps[-1] > acceptable * (10 if len(gaps) > 1 and gaps[-1] < gaps[-2] / 10 else 1):
        raise NotConverged("it is too rough for a grid to reach six digits")
    return levels


def lattice_rule(f: LogDensity, peak: Peak) -> Rule:
    """The rule for a density with one peak: the points of the last two lattices, each with weight in one rule."""
    coarse, fine = _converged_levels(f, peak)[-2:]
    nothing = [np.full(len(level.weights), -np.inf) for level in (fine, coarse)]
    return Rule(
        np.concatenate([fine.points, coarse.points]),
        np.concatenate([fine.values, coarse.values]),
        np.concatenate([fine.weights, nothing[1]]),
        np.concatenate([nothing[0], coarse.weights]),
        budgets.LATTICE_DEPTH - 3,
        lambda use_coarse: _first_marginal(coarse if use_coarse else fine),
        lambda rng, count: _sample(f, fine, rng, count),
    )


def _first_marginal(level: _Level) -> PanelDistribution:
    """The first coordinate's distribution, by local polynomials through the log masses of the lattice's slices."""
    lattice, index = level.lattice, level.cells[:, 0]
    masses = np.bincount(index - index.min(), np.exp(level.weights - level.weights.max()))
    heavy = np.flatnonzero(masses > masses.max() * np.exp(-budgets.LATTICE_DEPTH))
    logs = np.log(masses[heavy[0] : heavy[-1] + 1].clip(min=1e-300))
    first, order = index.min() + heavy[0], min(8, len(logs))
    unit = lattice.root[0, 0] * _EVEN_SDS
    edges = np.unique(np.append(np.arange(0, len(logs), 2), len(logs) - 1))
    edges = lattice.centre[0] + unit * np.sinh((first + edges + lattice.shift[0]) * lattice.spacing / _EVEN_SDS)
    warped = np.arcsinh((points_of(edges[:-1], edges[1:]) - lattice.centre[0]) / unit)
    at = warped * _EVEN_SDS / lattice.spacing - lattice.shift[0] - first
    middle = np.rint(at.mean(axis=1)).astype(int)
    start = (middle - order // 2).clip(0, len(logs) - order)
    values = np.zeros(at.shape)
    for k in range(order):
        others = np.delete(np.arange(order), k)
        values += logs[start + k, None] * np.prod(((at - start[:, None])[..., None] - others) / (k - others), axis=-1)
    # Where the slices fall off a cliff, a polynomial through them may overshoot.
    nearby = logs[(middle[:, None] + np.arange(-2, 3)).clip(0, len(logs) - 1)]
    values = np.minimum(values, nearby.max(axis=1, keepdims=True) + 0.5)
    return PanelDistribution(
        Panels(np.zeros(len(at), dtype=int), edges[:-1], edges[1:], values - np.log(np.cosh(warped)))
    )


def _sample(f: LogDensity, level: _Level, rng: np.random.Generator, count: int) -> np.ndarray:
    """Independent draws by rejection, under an envelope that is constant in each cell and allows for its slope."""
    heavy = level.weights > level.weights.max() - budgets.LATTICE_DEPTH
    cells, weights = level.cells[heavy], level.weights[heavy]
    strides = 4096 ** np.arange(cells.shape[1])
    keys = cells @ strides
    order = np.argsort(keys)
    envelope = weights + 0.1
    for stride in strides:
        neighbours = keys + np.array([[stride], [-stride]])
        at = order[np.searchsorted(keys[order], neighbours).clip(max=len(keys) - 1)]
        envelope += 0.65 * np.where(keys[at] == neighbours, weights[at] - weights, 0).max(axis=0, initial=0)
    chances = np.exp(envelope - logsumexp(envelope))
    rate = float(np.exp(logsumexp(weights) - logsumexp(envelope)))
    kept: list[np.ndarray] = []
    while (lacking := count - sum(map(len, kept))) > 0:
        chosen = rng.choice(len(cells), size=int(min(1.05 * lacking / rate + 20, 1e6)), p=chances)
        points, volumes = level.lattice.place(cells[chosen] + rng.uniform(-0.5, 0.5, (len(chosen), cells.shape[1])))
        kept.append(points[np.log(rng.random(len(chosen))) < f(points) + volumes - envelope[chosen]])
    return np.concatenate(kept)[:count]
