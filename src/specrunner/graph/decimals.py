"""Constants in long decimal arithmetic, where floats would lose what tells x² from a line near a large x."""

from decimal import Context, Decimal
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import constant_value, numpy_rule
from specrunner.graph.interpreter import Backend, Program
from specrunner.graph.nodes import Node, walk
from specrunner.graph.operations.entry import Rule

LONG_DECIMALS = Context(prec=budgets.DECIMAL_DIGITS, traps=[])

_EXACT = {"add", "mul", "scaled", "pow", "sum", "dot", "where", "gather", "concat", "broadcast", *op.MARKERS}


def decimals(values: np.ndarray) -> np.ndarray:
    """Each float as the decimal that it prints as."""
    distinct, which = np.unique(values, return_inverse=True)
    return np.array([Decimal(repr(x)) for x in distinct.tolist()])[which.ravel()].reshape(values.shape)


def decimal_value(node: Node) -> np.ndarray:
    """The value of a constant, with sums, products and whole powers taken in the current decimal context."""
    value = Program([node], Backend(_rule, _leaf, _is_leaf))({})[0]
    return np.broadcast_to(value, node.shape)


def is_exact(node: Node) -> bool:
    """Whether `decimal_value` takes every row from the data with no rounding, as it cannot through a logarithm."""
    leaves = (inner for inner in walk([node], lambda inner: not _is_leaf(inner)) if inner.axes and _is_leaf(inner))
    return all(not leaf.args or not np.any(constant_value(leaf) % 1) for leaf in leaves)


def _is_leaf(node: Node) -> bool:
    return node.op not in _EXACT or (node.op == "pow" and bool(np.any(constant_value(node.args[1]) % 1)))


def _leaf(node: Node) -> np.ndarray:
    exact = op.rational(node)
    if exact is None:
        return decimals(constant_value(node))
    return np.array(Decimal(exact.numerator) / exact.denominator)


def _rule(node: Node) -> Rule:
    own: dict[str, Any] = {
        "scaled": lambda weight, x: np.where(weight == 0, weight, weight * x),
        "pow": lambda x, p: np.where(p == 0, p + 1, x**p),
        "sum": lambda x: x.sum(axis=tuple(range(-len(node.attr), 0))),
    }
    rule = own.get(node.op) or numpy_rule(node)
    return lambda *args: np.asarray(rule(*args), dtype=object)
