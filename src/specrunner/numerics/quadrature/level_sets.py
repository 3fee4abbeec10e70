"""What a lattice says of a function of its points, with no more evaluations of the density.

Along the axis on which the function changes most, each row of cells is followed to where it crosses a level. What the
rows give there varies smoothly from row to row, so its sum keeps the trapezoid rule's accuracy.
"""

from collections.abc import Callable

import numpy as np

from specrunner import budgets
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.quadrature.cells import EVEN_SDS, Cells, Steps
from specrunner.numerics.quadrature.panels import POINTS, PanelDistribution, Panels
from specrunner.numerics.quadrature.rules import NotConverged
from specrunner.numerics.roots import find_root

# Gauss-Legendre's rule of four points, on (0, 1).
_FRACTIONS = 0.5 + 0.5 * np.array([-1, -1, 1, 1]) * np.sqrt(3 / 7 + np.array([2, -2, -2, 2]) / 7 * np.sqrt(1.2))
_SHARES = (18 + np.array([-1, 1, 1, -1]) * np.sqrt(30)) / 72
_STRAY_MASS = 1e-8  # what rows that run the wrong way, or are too short to follow, may hold
_MOST_CROSSINGS_PER_STEP = 10


def first_marginal(cells: Cells) -> PanelDistribution:
    """The first coordinate's distribution, whose level sets are the lattice's own slices."""
    lattice = cells.lattice
    return _tabulated(
        cells.indices[:, 0], cells.weights, lattice.centre[0], lattice.root[0, 0], lattice.spacing, lattice.shift[0]
    )


def marginal_of(cells: Cells, values: np.ndarray) -> PanelDistribution:
    """The distribution of a smooth function that has these values in the cells. Raises `NotConverged`."""
    shares = np.exp(cells.weights - logsumexp(cells.weights))
    with np.errstate(all="ignore"):
        known = np.where(np.isfinite(values), values, 0)
        centre = shares @ known
        # For a normal distribution this is the sd, and heavy tails add little to it.
        scale, spacing = (shares @ np.sqrt(np.abs(known - centre))) ** 2 / 0.676, 0.7 * cells.lattice.spacing
        standard = (values - centre) / scale / EVEN_SDS
    # Levels are spaced as the lattice's own cells are, and are whole numbers on this scale.
    heights = np.arcsinh(standard) * EVEN_SDS / spacing
    steps, _ = _steepest(cells, standard, heights)
    ends = np.sort(np.floor(heights[steps.ends]), axis=0).astype(int)
    counts = ends[1] - ends[0]
    if counts.sum() > _MOST_CROSSINGS_PER_STEP * len(counts):
        raise NotConverged("it is too spread out")
    steps = steps[np.repeat(np.arange(len(counts)), counts)]
    levels = np.arange(counts.sum()) + np.repeat(ends[1] + 1 - np.cumsum(counts), counts)
    warped, (before, after) = levels * spacing / EVEN_SDS, standard[steps.ends]
    curve, wanted = steps.polynomials(standard), np.sinh(warped)
    slope = curve[:-1] * np.arange(len(curve) - 1, 0, -1)[:, None]
    fractions = (wanted - before) / (after - before)
    for _ in range(4):
        # Far out a polynomial may be poor, and the chord keeps its slope within reason.
        steepness = (after - before) * (np.polyval(slope, fractions) / (after - before)).clip(0.3, 3)
        fractions = (fractions - (np.polyval(curve, fractions) - wanted) / steepness).clip(0, 1)
    logs = steps.logs_at(cells.weights, fractions) + np.log(np.cosh(warped) * spacing / EVEN_SDS / np.abs(steepness))
    _require_all_mass(cells, logs)
    return _tabulated(levels, logs, centre, scale, spacing, 0)


def cut_at(cells: Cells, f: Callable[[np.ndarray], np.ndarray], levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points and log weights for integrands that jump or bend where f passes a level. Raises `NotConverged`."""
    values = f(cells.points)
    sides = np.searchsorted(levels, values)
    steps, axis = _steepest(cells, values, sides if np.ptp(sides[cells.heavy]) else values)
    starts, unit = cells.indices[steps.ends[0]], np.eye(cells.indices.shape[1])[axis]

    def points_at(step: np.ndarray, fractions: np.ndarray) -> np.ndarray:
        return cells.lattice.place(starts[step] + fractions[:, None] * unit)[0]

    gaps = values[steps.ends][..., None] - levels
    crossing, level = np.nonzero((gaps[0] < 0) != (gaps[1] < 0))
    size = np.abs(gaps[:, crossing, level]).sum(axis=0)
    roots = find_root(
        lambda x: (f(points_at(crossing, x)) - levels[level]) / size, np.zeros(len(size)), np.ones(len(size)), 1e-10
    )
    # Each piece runs from the start of a step or a root to the next root or the step's end.
    step, begin = np.append(np.arange(len(starts)), crossing), np.append(np.zeros(len(starts)), roots)
    order = np.lexsort((begin, step))
    step, begin = step[order], begin[order]
    length = np.where(np.diff(step, append=-1) == 0, np.roll(begin, -1), 1) - begin
    step, begin, length = step[length > 0], begin[length > 0], length[length > 0]
    fractions = begin + length * _FRACTIONS[:, None]
    logs = (steps[step].logs_at(cells.weights, fractions) + np.log(length * _SHARES[:, None])).ravel()
    _require_all_mass(cells, logs)
    return points_at(np.tile(step, len(_SHARES)), fractions.ravel()), logs


def _steepest(cells: Cells, values: np.ndarray, scores: np.ndarray) -> tuple[Steps, int]:
    """The steps and the axis along which the scores change most, of those along which the values are monotone."""
    shares, candidates = np.exp(cells.weights - logsumexp(cells.weights)), []
    for axis in range(cells.indices.shape[1]):
        steps = cells.steps(axis)
        before, after = steps.ends
        with np.errstate(invalid="ignore"):
            rise = np.where(np.isfinite(values[steps.around].sum(axis=1)), values[after] - values[before], 0)
        kept = np.sign(rise) == (1 if shares[before] @ np.sign(rise) > 0 else -1)
        if len(before) and shares[before[~kept]].sum() < _STRAY_MASS:
            change = shares[before[kept]] @ np.abs(scores[after[kept]] - scores[before[kept]])
            candidates.append((change, axis, kept))
    if not candidates:
        raise NotConverged("it is monotone along no axis")
    _, axis, kept = max(candidates, key=lambda candidate: candidate[0])
    return cells.steps(axis)[kept], axis


def _require_all_mass(cells: Cells, logs: np.ndarray) -> None:
    if not len(logs) or not abs(logsumexp(logs) - logsumexp(cells.weights)) < 1e-3:
        raise NotConverged("the rows do not resolve it")


def _tabulated(
    levels: np.ndarray, logs: np.ndarray, centre: float, scale: float, spacing: float, shift: float
) -> PanelDistribution:
    """The distribution that has these log masses at whole-number levels, which are spaced as a lattice's cells are."""
    masses = np.bincount(levels - levels.min(), np.exp(logs - logs.max()))
    heavy = np.flatnonzero(masses > masses.max() * np.exp(-budgets.LATTICE_DEPTH))
    logs = np.log(masses[heavy[0] : heavy[-1] + 1].clip(min=1e-300))
    steps = Steps.along(np.arange(len(logs)))
    if not len(steps.place):
        raise NotConverged("it is narrower than the lattice")
    warped = (levels.min() + heavy[0] + shift + np.arange(len(logs))) * spacing / EVEN_SDS
    edges = np.sinh(warped)
    points = np.arcsinh(edges[:-1] + np.diff(edges) * (POINTS[:, None] + 1) / 2)
    values = steps.logs_at(logs, (points - warped[:-1]) * EVEN_SDS / spacing) - np.log(np.cosh(points))
    edges = centre + scale * EVEN_SDS * edges
    return PanelDistribution(Panels(np.zeros(len(edges) - 1, dtype=int), edges[:-1], edges[1:], values.T))
