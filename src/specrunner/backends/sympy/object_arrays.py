"""The graph's operations on arrays whose elements are exact: Python's fractions, or SymPy's expressions."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import constant_value, numpy_rule
from specrunner.graph.interpreter import Backend, Program
from specrunner.graph.nodes import Node
from specrunner.graph.operations import OPERATIONS, names_where
from specrunner.graph.operations.entry import Rule, for_node

# These ignore an argument that is undefined, where it is not chosen or has no weight.
_SELECTIVE = ("where", "scaled")
# Floating point gets these right: always, and from whole arguments.
_DECISIONS = names_where(lambda operation: operation.smoothness == "stepped") | {"positions"}
_KEEP_WHOLE = names_where(lambda entry: entry.structural or entry.marker or entry.smoothness == "kinked")
_KEEP_WHOLE |= {"array", "add", "mul", "scaled", "where"}
_LARGEST_WHOLE = 2**40

_COST_OF_ZERO = 0.05  # picking from a table multiplies it by a matrix that is nearly all zeros


def on_elements(function: Callable[..., Any]) -> Callable[..., np.ndarray]:
    """The function applied to each element of object arrays, and computed once for equal arguments."""

    def mapped(*args: Any) -> np.ndarray:
        once = cache(function) if any(getattr(arg, "size", 1) > 1 for arg in args) else function
        with np.errstate(all="ignore"):
            return np.asarray(np.frompyfunc(once, len(args), 1)(*args), dtype=object)

    return mapped


def exact_backend(
    namespace: Any, checked: Callable[[Any], Any], constant: Callable[[Node], Any], is_constant: Callable[[Node], bool]
) -> Backend:
    """The interpreter's arithmetic, with each operation's `sympy` rule evaluated in `namespace`.

    Every new element goes through `checked`, which bounds its size, so no operation is given a large argument.
    """

    def scalar(name: str, rule: Rule | None, *args: Any) -> Any:
        if rule is None or (name not in _SELECTIVE and any(arg is namespace.nan for arg in args)):
            return checked(namespace.nan)
        return checked(rule(namespace, *args))

    def apply(name: str, *args: Any) -> np.ndarray:
        return on_elements(partial(scalar, name, OPERATIONS[name].sympy))(*args)

    def elementwise(node: Node, *args: np.ndarray) -> np.ndarray:
        rule = OPERATIONS[node.op].sympy
        if rule is None or (node.op == "named" and node.attr == op.APPROXIMATE):
            return np.full(node.shape, checked(namespace.nan))
        return on_elements(partial(scalar, node.op, for_node(rule, node)))(*args)

    def reduced(node: Node, x: np.ndarray) -> np.ndarray:
        rows = x.reshape(*x.shape[: x.ndim - len(node.attr)], -1)
        return _along_last(partial(scalar, node.op, OPERATIONS[node.op].sympy), rows)

    def dot(node: Node, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return _along_last(partial(scalar, "sum", OPERATIONS["sum"].sympy), apply("scaled", a, b))

    def moved(node: Node, *args: np.ndarray) -> np.ndarray:
        return on_elements(checked)(numpy_rule(node)(*args))

    def factorised(node: Node, stack: np.ndarray) -> np.ndarray:
        results = []
        for matrix in stack.reshape(-1, *stack.shape[-2:]):
            if node.op == "triangular":  # The R of x = QR is the Cholesky factor of x'x, transposed.
                results.append(_cholesky(apply, dot(node, matrix.T[:, None], matrix.T[None])).T)
            else:
                results.append(_cholesky(apply, matrix) if node.op == "cholesky" else _inverse(apply, matrix))
        return np.stack(results).reshape(*stack.shape[:-2], *results[0].shape)

    by_kind: dict[str, Rule] = {
        "elementwise": elementwise,
        "reduction": reduced,
        "contraction": dot,
        "indexing": moved,
        "matrix": factorised,
    }
    return Backend(lambda node: partial(by_kind[OPERATIONS[node.op].kind], node), constant, is_constant)


def exact_program(constant: Node, namespace: Any, checked: Callable[[Any], Any]) -> Program | None:
    """The steps to a constant's exact value, or None if they are too many."""

    def decimal(value: float) -> Any:
        """A float as the decimal that it prints as: 0.1 is 1/10."""
        return checked(Fraction(repr(float(value))) if math.isfinite(value) else float(value))

    def leaf(node: Node) -> np.ndarray:
        if node.op in ("pi", "number"):
            return np.array(namespace.pi if node.op == "pi" else checked(node.attr))
        return on_elements(decimal)(constant_value(node))

    @cache
    def is_whole(node: Node) -> bool:
        """Whether floating point gives whole numbers for it, without rounding."""
        if node.op in _DECISIONS:
            return True
        if node.op == "number":
            return isinstance(node.attr, float) or (node.attr.denominator == 1 and abs(node.attr) < _LARGEST_WHOLE)
        if node.op not in _KEEP_WHOLE or not all(map(is_whole, node.args)):
            return False
        values = constant_value(node)
        return not np.any((np.abs(values) >= _LARGEST_WHOLE) | (np.floor(values) < values))

    program = Program([constant], exact_backend(namespace, checked, leaf, lambda node: not node.args or is_whole(node)))
    work = sum(_cost(step.node) for step in program.steps)
    work += sum(node.size * (_COST_OF_ZERO if node.op in op.TRUTHS else 1) for node in program.constants)
    return program if work <= budgets.EXACT_OPERATIONS else None


def _cost(node: Node) -> float:
    """The number of operations on single numbers that the node takes."""
    if OPERATIONS[node.op].kind == "matrix":
        exact = node.op in ("triangular", "cholesky", "inverse")
        return 2 * node.args[0].size * len(node.attr[1]) if exact else math.inf
    if node.op == "dot":
        return node.size * len(node.attr)
    if node.op == "kernel":
        return node.size * 1000
    size = max([node.size, *(arg.size for arg in node.args[:1])])
    term_cost = OPERATIONS[node.op].series_term_cost
    if term_cost and size <= budgets.EXACT_OPERATIONS:
        counts = node.args[: 2 if "beta" in node.op else 1]
        length = op.apply("minimum", *counts) if node.op == "lbeta" else op.add(*counts)
        terms = np.nan_to_num(constant_value(op.spread(length, node.axes))).clip(1, budgets.EXACT_SERIES_TERMS)
        return size + term_cost * terms.sum()
    if node.op in ("scaled", "sum") and size * _COST_OF_ZERO <= budgets.EXACT_OPERATIONS:
        terms = constant_value(node.args[0] if node.op == "sum" else node)
        return terms.size * _COST_OF_ZERO + np.count_nonzero(terms)
    is_root = node.op == "pow" and not ((exponent := op.rational(node.args[1])) and exponent.is_integer())
    return size * (5 if is_root else 1)


def _along_last(function: Callable[..., Any], x: np.ndarray) -> np.ndarray:
    """The function of all the elements along the last dimension, for each index before it."""
    results = np.empty(x.shape[:-1], dtype=object)
    for index in np.ndindex(results.shape):
        results[index] = function(*x[index])
    return results


# SymPy's own matrix methods have no bound on their work, and its Cholesky factorisation refuses a zero pivot.
type _Apply = Callable[..., np.ndarray]


def _cholesky(apply: _Apply, matrix: np.ndarray) -> np.ndarray:
    """The lower triangular factor. A zero pivot leaves its column zero."""
    rest, root = matrix, matrix * 0
    for k in range(len(matrix)):
        if rest[k, k] != 0:
            multipliers = apply("mul", rest[k:, k], apply("pow", rest[k, k], -1))
            root[k:, k] = apply("mul", multipliers, apply("pow", rest[k, k], Fraction(1, 2)))
            rest = rest.copy()
            rest[k:, k:] = apply("add", rest[k:, k:], -np.outer(multipliers, rest[k, k:]))
    return root


def _inverse(apply: _Apply, matrix: np.ndarray) -> np.ndarray:
    """The inverse, by Gauss-Jordan elimination."""
    size = len(matrix)
    rows = np.concatenate([matrix, matrix * 0 + np.eye(size, dtype=int).astype(object)], axis=1)
    for k in range(size):
        pivot = next((i for i in range(k, size) if rows[i, k] != 0), k)
        rows[[k, pivot]] = rows[[pivot, k]]
        leading = apply("mul", rows[k], apply("pow", rows[k, k], -1))
        rows = apply("add", rows, -np.outer(rows[:, k], leading))
        rows[k] = leading
    return rows[:, size:]
