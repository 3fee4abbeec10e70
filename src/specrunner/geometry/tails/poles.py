"""Rays toward the places where an expression divides by zero."""

from collections.abc import Sequence

import numpy as np

from specrunner import budgets
from specrunner.geometry.tails.integrand import Evaluate
from specrunner.geometry.tails.rays import Rays, evenly_spread
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import Node, walk
from specrunner.numerics.roots import find_root

_SCAN = np.sinh(np.linspace(-25, 25, 151))


def signed_denominators(f: Node) -> list[Node]:
    """The parts of f's denominators that can change sign. Where one of them is zero, f may have a pole."""
    return [node for node in walk(_denominators(f)) if _is_signed(node)]


def _denominators(f: Node) -> list[Node]:
    powers = [node for node in walk([f]) if node.op == "pow" and node.args[0].unknowns]
    bases = [base for base, exponent in (node.args for node in powers) if value_bounds(exponent)[0] < 0]
    return [base for base in bases if value_bounds(base)[0] <= 0 <= value_bounds(base)[1]]


def _is_signed(node: Node) -> bool:
    return bool(node.unknowns) and value_bounds(node)[0] < 0 < value_bounds(node)[1]


def vanishing_together(f: Node) -> list[list[Node]]:
    """For each denominator such as x² + y², which never changes sign, the parts that must all be zero for it to be."""
    groups = [[n for n in walk([base], lambda n: not _is_signed(n)) if _is_signed(n)] for base in _denominators(f)]
    return [parts for parts in groups if sum(part.size for part in parts) > 1]


def ray_to_common_zero(
    parts: Sequence[Node], evaluate: Evaluate, origin: np.ndarray, scale: np.ndarray
) -> tuple[Rays, int] | None:
    """A ray that closes in on a point where all the parts are zero, and the number of dimensions across that set."""
    evaluator, point = Evaluator(parts), origin
    if len(origin) > budgets.POLES_FOLLOWED:
        return None
    for _ in range(budgets.MOST_NEWTON_STEPS):
        stencil = point + 1e-6 * np.vstack([0 * scale, np.diag(scale)])
        values = np.hstack([x.reshape(len(stencil), -1) for x in evaluate(stencil, evaluator)[1:]])
        if not np.isfinite(values).all():
            return None
        slopes = (values[1:] - values[0]).T / 1e-6
        step = np.linalg.pinv(slopes, 1e-6) @ values[0] * scale
        point = point - step
        if (np.abs(step) < 1e-14 * (np.abs(point) + scale)).all():
            break
    if not np.abs(values[0]).max() < 1e-9 * np.abs(slopes).max():
        return None
    across = np.linalg.pinv(slopes, 1e-6) @ np.linspace(1, 2, len(slopes)) * scale
    across *= max(np.abs(point).max(), scale.max()) / np.abs(across).max()
    rays = Rays(point[None], 0 * point[None], across[None], -1, budgets.POLE_REACH)
    return rays, int(np.linalg.matrix_rank(slopes, rtol=1e-6))


def rays_to_zeros(
    nodes: Sequence[Node], evaluate: Evaluate, origin: np.ndarray, directions: np.ndarray
) -> tuple[Rays, bool]:
    """Rays that close in from both sides on the zeros of the nodes, and whether that is on all that were found.

    Zeros are sought on the line through `origin` along each of the `directions`.
    """
    evaluator = Evaluator(nodes)

    def values(points: np.ndarray) -> np.ndarray:
        return np.concatenate([x.reshape(len(points), -1) for x in evaluate(points, evaluator)[1:]], axis=1)

    # The scan is dense both near the origin and where the coordinate is near zero.
    scans = np.sort([np.append(_SCAN, _SCAN - origin @ d / (d @ d)) for d in directions])
    scanned = np.array([values(origin + np.outer(scan, d)) for scan, d in zip(scans, directions, strict=True)])
    crossings = np.argwhere((scanned[:, :-1] * scanned[:, 1:] <= 0) & (scanned[:, :-1] != 0))
    line, step, element = crossings[evenly_spread(len(crossings), budgets.POLES_FOLLOWED)].T
    along, distances = directions[line], np.zeros(len(line))
    if len(line):
        ends = np.array([scanned[line, step + side, element] for side in (0, 1)])
        unit = np.nan_to_num(np.abs(ends).min(axis=0), posinf=0).clip(min=1e-300)

        def relative(t: np.ndarray) -> np.ndarray:
            return values(origin + t[:, None] * along)[np.arange(len(t)), element] / unit

        distances = find_root(relative, scans[line, step], scans[line, step + 1], 1e-12, tuple(ends / unit))
    zeros = np.tile(origin + distances[:, None] * along, (2, 1))
    offsets = np.concatenate([along, -along])
    offsets = np.sign(offsets) * np.maximum(np.abs(offsets), np.abs(zeros))
    return Rays(zeros, np.zeros_like(zeros), offsets, -1, budgets.POLE_REACH), len(line) == len(crossings)
