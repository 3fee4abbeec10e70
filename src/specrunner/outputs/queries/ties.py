"""Comparisons of values that floats may round to the same number, as they do two fractions next to 1."""

from collections.abc import Iterable, Iterator

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.bounds import value_bounds
from specrunner.graph.nodes import Node, walk
from specrunner.graph.operations import OPERATIONS
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Measured

_SATURATING = ("exp", "expm1", "invlogit", "normal_cdf", "tanh", "softplus")


def unless_tied(measured: Measured, posterior: Posterior, nodes: Iterable[Node]) -> Measured:
    """The result of a query about these nodes. Raises `NoAnswer` if rounding decided one of their comparisons."""
    if measured.closed or not np.any(measured.error):
        return measured
    for a, b in (sides for sides in _sides(nodes) if _may_tie(*sides, measured.drawn)):
        tie = op.every(op.compare("<=", a, b), op.compare("<=", b, a))
        count = min(budgets.TIE_DRAWS, posterior.draw_count, max(100, budgets.HELD_DRAW_VALUES // tie.size))
        shares = (posterior.draws([tie], count)[0] == 1).mean(axis=0)
        # Sides that always tie are the same thing.
        if ((shares > measured.drawn * budgets.TIES_WITHIN_DRAWN_ERROR) & (shares < 1)).any():
            raise NoAnswer(
                "It compares values so near a bound that floating point rounds them to the same number. "
                "Compare their logarithms or logits, or the unknowns that they are made from."
            )
    return measured


def _sides(nodes: Iterable[Node]) -> Iterator[tuple[Node, Node]]:
    for node in walk(nodes, lambda node: node.unknowns):
        if node.unknowns and node.op in op.COMPARISONS:
            yield node.args[0], node.args[1]
        elif node.unknowns and node.op == "floor":
            yield node.args[0], node


def _may_tie(a: Node, b: Node, drawn: bool) -> bool:
    """Whether the sides are equal with probability 0, but may be so in floats."""
    for node in walk([a] if b.op == "floor" and b.args[0] is a else [a, b], lambda node: node.unknowns):
        if node.op == "unknown" and (node.symbol.discrete or node.symbol.atoms):
            return False
        if node.args and node.unknowns and OPERATIONS[node.op].smoothness != "smooth" and node.op != "abs":
            return False
    if a.unknowns and b.unknowns:
        # An integral compares two plain unknowns on their own scales.
        return _saturates(a) and _saturates(b) and (drawn or bool(a.args or b.args))
    side, threshold = (a, b) if a.unknowns else (b, a)
    if not (_saturates(side) and (drawn or side.args)):
        return False
    at_bound = any(abs(end - at) <= 1e-9 * abs(at) for end in value_bounds(side) for at in value_bounds(threshold))
    return at_bound or (side.op == "add" and all(map(_saturates, side.args)))


def _saturates(node: Node) -> bool:
    parts = (part for part in walk([node], lambda node: node.unknowns) if part.unknowns)
    return any(part.op in _SATURATING or (part.op == "unknown" and part.symbol.low > -np.inf) for part in parts)
