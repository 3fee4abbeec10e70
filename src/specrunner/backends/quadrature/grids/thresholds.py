"""A grid for an expression with thresholds, cut from the lattices that are already there."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from specrunner.backends.quadrature.grids.grid import Grid, GridPart
from specrunner.backends.quadrature.grids.subdomain import ROUGH_OPERATIONS, Subdomain
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import Evaluator, constant_value
from specrunner.graph.formulas import branches_of
from specrunner.graph.nodes import Node, walk
from specrunner.numerics.quadrature.level_sets import cut_at
from specrunner.numerics.quadrature.rules import NotConverged


def has_no_steps(f: Node) -> bool:
    """Whether f is smooth in its continuous unknowns."""

    def moves(node: Node) -> bool:
        return any(not variable.symbol.discrete for variable in node.unknowns)

    return not any(node.op in ROUGH_OPERATIONS and moves(node) for node in walk([f], moves))


def is_smooth(f: Node, domain: Subdomain) -> bool:
    """Whether f is a function of the domain's coordinates alone, with no step or kink."""
    return domain.state_count == 1 and has_no_steps(f)


def function_on(f: Node, domain: Subdomain) -> Callable[[np.ndarray], np.ndarray]:
    """f as a function of the points of a domain that has one state."""
    evaluator = Evaluator([f])
    return lambda z: evaluator.over(domain.values_at(np.zeros(len(z), dtype=int), z), len(z))[0]


def cut_at_thresholds(g: Node, grid: Grid) -> Grid | None:
    """Nodes between which g is smooth; None unless it only compares one smooth function with numbers, on lattices."""
    thresholds = _thresholds(g)
    if len(thresholds) != 1:
        return None
    ((f, levels),) = thresholds.items()
    if not all(part.rule and part.rule.lattices and is_smooth(f, part.domain) for part in grid.parts):
        return None
    try:
        return Grid(grid.joint, tuple(_cut(part, f, np.unique(levels)) for part in grid.parts), finite=False)
    except NotConverged:
        return None


def _thresholds(g: Node) -> dict[Node, list[float]]:
    """The scalar functions that g compares, and the numbers at which it steps or bends; none if it has other steps."""
    found: dict[Node, list[float]] = {}
    for node in walk([g], lambda node: node.unknowns):
        if node.unknowns and node.op in ROUGH_OPERATIONS - {"and", "or", "not"}:
            branches = branches_of(node)
            if node.axes or not branches or branches[0].op not in ("lt", "le"):
                return {}
            f, level = sorted(branches[0].args, key=lambda side: not side.unknowns)
            f, at = (op.sub(f, level), 0.0) if level.unknowns else (f, float(constant_value(level)))
            f, levels = (f.args[0], [-at, at]) if f.op == "abs" else (f, [at])
            found.setdefault(f, []).extend(levels)
    return found


def _cut(part: GridPart, f: Node, levels: np.ndarray) -> GridPart:
    assert part.rule
    at = function_on(f, part.domain)
    (points, fine), (others, coarse) = (cut_at(cells, at, levels) for cells in part.rule.lattices)
    fine, coarse = np.append(fine, np.full(len(others), -np.inf)), np.append(np.full(len(points), -np.inf), coarse)
    # Only the lattice's last two nats count as outskirts, or else every small probability would seem to lie in them.
    points, depth = np.concatenate([points, others]), part.rule.depth + 2
    rule = replace(part.rule, points=points, fine=fine, coarse=coarse, depth=depth, lattices=())
    return GridPart(part.domain, rule, np.zeros(len(fine), dtype=int), np.arange(len(fine)), fine, coarse)
