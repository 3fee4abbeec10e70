"""Draws that coincide only because floats cannot tell them apart, and so are no point masses."""

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer
from specrunner.graph.nodes import Node, walk
from specrunner.graph.operations import OPERATIONS

# These may give a constant over a range of their unknowns, if they are also given one.
_CHOICES = ("minimum", "maximum", "where", "concat", "scaled")


def has_no_atoms(f: Node) -> bool:
    """Whether the expression, unless it is constant, takes no one value with positive probability."""

    def allows_one(node: Node) -> bool:
        if node.op == "unknown":
            return node.symbol.discrete or node.symbol.atoms
        if node.op in _CHOICES:
            return not all(arg.unknowns for arg in node.args[node.op == "where" :])
        return OPERATIONS[node.op].smoothness == "stepped"

    return not any(allows_one(node) for node in walk([f], lambda node: node.unknowns) if node.unknowns)


def refuse_piled_draws(share: float, allowed: float = 0.0) -> None:
    """Raise `NoAnswer` if more than the allowed share of the draws have rounded to the same values."""
    if share > allowed:
        raise NoAnswer("Too many draws are nearer to an end of the range than floats can tell. Use the log or logit.")


def joined(pieces: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Intervals in order and the errors of their ends, with those that only rounding separates made one."""
    gaps = pieces[1:, 0] - pieces[:-1, 1]
    apart = gaps > budgets.ROUNDING_GAP * np.abs(pieces[1:, 0]) + budgets.TINY_PROBABILITY
    first, last = np.append(True, apart), np.append(apart, True)
    return np.column_stack([pieces[first, 0], pieces[last, 1]]), np.column_stack([errors[first, 0], errors[last, 1]])
