"""The trapezoid rule in two or three dimensions, on a lattice that grows outward from a peak as far as there is mass.

For a smooth density it converges faster than any power of the spacing, and it follows ridges and heavy tails.
"""

from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.peaks import LogDensity, Peak
from specrunner.numerics.quadrature.cells import Cells, Lattice
from specrunner.numerics.quadrature.level_sets import first_marginal
from specrunner.numerics.quadrature.rules import Effort, NotConverged, Rule


class MassOutOfReach(NotConverged):
    """The mass reaches as far as can be computed."""


def _summary(cells: Cells) -> np.ndarray:
    """The log integral, and means of bounded functions that stand in for the queries to come."""
    total = logsumexp(cells.weights)
    u = (cells.points - cells.lattice.centre) @ np.linalg.inv(cells.lattice.root).T
    bounded = np.concatenate([u / np.sqrt(1 + u**2 / 100), u**2 / (1 + u**2 / 100) / 2], axis=1)
    return np.concatenate([[total], np.exp(cells.weights - total) @ bounded])


def _distinct(keys: np.ndarray) -> np.ndarray:
    """The distinct keys, sorted. `np.unique` hashes them, which takes longer than all the rest of a flood fill."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


def _flood_fill(f: LogDensity, lattice: Lattice, seeds: np.ndarray, effort: Effort) -> Cells:
    """The cells that a flood fill reaches from the seeds, as far as there is mass. Raises `NotConverged`."""
    size, depth = len(lattice.centre), effort.depth(budgets.LATTICE_DEPTH)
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
        heavy = frontier[(weights > top - depth) & ~rim]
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
        if logsumexp(np.append(weights[beside], -np.inf)) - logsumexp(weights) > np.log(effort.acceptable / 20):
            raise MassOutOfReach("its mass reaches farther out, or nearer to a bound, than floating point can follow")
    kept = np.isfinite(weights)
    return Cells(lattice, cells[kept], points[kept], values[kept], weights[kept], depth)


def _box(steps: np.ndarray, size: int) -> np.ndarray:
    """Every cell whose indices are all among `steps`."""
    return np.stack(np.meshgrid(*[steps] * size), axis=-1).reshape(-1, size)


def _seeds_from(level: Cells, lattice: Lattice) -> np.ndarray:
    """The cells of a new lattice that surround the heavy points of the last."""
    size = len(lattice.centre)
    heavy = level.indices[level.heavy] + level.lattice.shift
    corners = np.floor(heavy * level.lattice.spacing / lattice.spacing - lattice.shift).astype(int)
    return (corners[:, None] + _box(np.arange(2), size)).reshape(-1, size)


def _converged_levels(f: LogDensity, peak: Peak, effort: Effort, smooth: bool) -> list[Cells]:
    """Ever finer lattices, each offset from the last, until two in a row agree. Raises `NotConverged`."""
    size, rng, acceptable = len(peak.point), np.random.default_rng(0), effort.acceptable
    root = np.linalg.qr(peak.root.T, mode="r").T
    root = root * np.sign(np.diag(root))
    levels: list[Cells] = []
    gaps: list[float] = []
    for spacing in 0.9 * 0.7 ** np.arange(9):
        expected = len(levels[-1].indices) / 0.7**size if levels else 0
        if gaps and gaps[-1] < 10 * acceptable and expected > budgets.MOST_LATTICE_POINTS[size]:
            break
        # With a gap this wide, one more lattice will not be enough.
        effort.require(expected * (1 + 0.7**-size if gaps and gaps[-1] > 300 * acceptable else 1))
        lattice = Lattice(peak.point, root, spacing, rng.uniform(-0.5, 0.5, size))
        seeds = _seeds_from(levels[-1], lattice) if levels else _box(np.arange(-4, 5), size)
        try:
            levels.append(_flood_fill(f, lattice, seeds, effort))
        except NotConverged:
            if not gaps or gaps[-1] > 10 * acceptable:
                raise
            break
        if len(levels) > 1:
            gaps.append(float(np.abs(_summary(levels[-1]) - _summary(levels[-2])).max()))
            cheap = len(levels[-1].indices) / 0.7**size < effort.cheap_points
            if gaps[-1] < (effort.slack * budgets.LATTICE_TOLERANCE if cheap else acceptable):
                break
            if len(gaps) > 3 and gaps[-1] > max(gaps[-3] / 12, 100 * acceptable):
                break
            # At a kink the error only halves with each lattice.
            if not smooth and len(gaps) > 1 and gaps[-1] > max(gaps[-2] / 8, 10 * acceptable):
                break
    # A gap is the coarser lattice's error; while they fall fast, the finer one has a digit more.
    if gaps[-1] > acceptable * (10 if len(gaps) > 1 and gaps[-1] < gaps[-2] / 10 else 1):
        raise NotConverged("it is too rough for a grid to reach six digits")
    return levels


def lattice_rule(f: LogDensity, peak: Peak, effort: Effort, smooth: bool = True) -> Rule:
    """The rule for a density with one peak: the points of the last two lattices, each with weight in one rule."""
    coarse, fine = _converged_levels(f, peak, effort, smooth)[-2:]
    nothing = [np.full(len(level.weights), -np.inf) for level in (fine, coarse)]
    return Rule(
        np.concatenate([fine.points, coarse.points]),
        np.concatenate([fine.values, coarse.values]),
        np.concatenate([fine.weights, nothing[1]]),
        np.concatenate([nothing[0], coarse.weights]),
        fine.depth - 3,
        lambda use_coarse: first_marginal(coarse if use_coarse else fine),
        partial(fine.sample, f),
        lattices=(fine, coarse),
    )
