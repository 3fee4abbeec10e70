"""The exact value of a graph without unknowns, and its closed form as text."""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from specrunner.backends.sympy import number_functions as special
from specrunner.backends.sympy.number_text import exact_number_text
from specrunner.backends.sympy.numbers import PI, UNKNOWN, ZERO, Exact, exact, exp, log, power_of
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import MATRIX_FUNCTIONS
from specrunner.graph.evaluation import NUMPY, STRUCTURAL, constant_value, reduction
from specrunner.graph.interpreter import Operations, Program
from specrunner.graph.nodes import Node

_LONGEST_TEXT = 60
_MOST_WORK = 12_000
_COST_OF_ZERO = 0.05  # picking from a table multiplies it by a matrix that is nearly all zeros

# Operations for each term of a series.
_SERIES = {
    "gamma": 0.2,
    "lgamma": 0.2,
    "lbeta": 0.2,
    **dict.fromkeys(("betainc", "betaincc", "gammainc", "gammaincc", "t_cdf"), 4),
}
# Floating point gets these right: always, and from whole arguments.
_DECISIONS = op.TRUTHS | {"position", "positions", "floor"}
_KEEP_WHOLE = set(STRUCTURAL) | {"array", "add", "mul", "scaled", "where", "minimum", "maximum", "abs", "dot"}

_ELEMENTWISE: dict[str, Callable[..., Exact]] = {
    "add": operator.add,
    "mul": operator.mul,
    "scaled": lambda weight, x: ZERO if weight == ZERO else weight * x,
    "pow": operator.pow,
    "where": lambda test, a, b: UNKNOWN if test is UNKNOWN else b if test == ZERO else a,
    "minimum": lambda a, b: a if a <= b else b if b <= a else UNKNOWN,
    "maximum": lambda a, b: b if a <= b else a if b <= a else UNKNOWN,
    "abs": special.absolute,
    "exp": exp,
    "expm1": lambda x: exp(x) - 1,
    "log": log,
    "log1p": lambda x: log(x + 1),
    "logabs": lambda x: log(special.absolute(x)),
    "logaddexp": lambda a, b: log(exp(a) + exp(b)),
    "softplus": lambda x: log(exp(x) + 1),
    "invlogit": lambda x: (exp(-x) + 1) ** -1,
    "sin": special.sine,
    "cos": lambda x: special.sine(x, 1),
    "arctan": special.arctan,
    "gamma": special.gamma,
    "lgamma": lambda x: log(special.gamma(x)),
    "lbeta": lambda a, b: log(special.beta(a, b)),
    "gammainc": lambda shape, x: 1 - special.gammaincc(shape, x),
    "gammaincc": special.gammaincc,
    "betainc": special.betainc,
    "betaincc": lambda a, b, x: special.betainc(b, a, 1 - x),
    "normal_cdf": special.normal_cdf,
    "log_normal_cdf": lambda x: log(special.normal_cdf(x)),
    "normal_quantile": lambda q: ZERO if q + q == exact(1) else UNKNOWN,
    "t_cdf": special.t_cdf,
}


def each(function: Callable[..., Any]) -> Callable[..., np.ndarray]:
    """A function of elements as one of object arrays, computed once for equal arguments."""

    def mapped(*args: Any) -> np.ndarray:
        return np.asarray(np.frompyfunc(cache(function), len(args), 1)(*args), dtype=object)

    return mapped


def on_objects(function: Callable[..., Any]) -> Callable[..., np.ndarray]:
    """NumPy gives a bare element where floats would give an array with no dimensions."""
    return lambda *args: np.asarray(function(*args), dtype=object)


def _extreme(pick: str) -> Callable[..., Any]:
    return reduction(np.frompyfunc(_ELEMENTWISE[pick], 2, 1, identity=None).reduce)


def _by_matrix(function: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    def mapped(stack: np.ndarray) -> np.ndarray:
        found = np.stack([function(matrix) for matrix in stack.reshape(-1, *stack.shape[-2:])])
        return found.reshape(*stack.shape[:-2], *found.shape[1:])

    return mapped


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **STRUCTURAL,
    **{name: each(function) for name, function in _ELEMENTWISE.items()},
    **{name: _by_matrix(getattr(special, name)) for name in MATRIX_FUNCTIONS},
    "named": lambda node, x: np.full(x.shape, UNKNOWN) if node.attr == op.APPROXIMATE else x,
    "max": _extreme("maximum"),
    "min": _extreme("minimum"),
    "scatter": lambda node, x: each(exact)(STRUCTURAL["scatter"](node, x)),
    "dot": NUMPY.functions["dot"],
    "logsumexp": lambda node, x: each(log)(STRUCTURAL["sum"](node, each(exp)(x))),
    "kernel": lambda node, *args: each(lambda *values: special.kernel(node.attr, *values))(*args),
}


def _leaf(node: Node) -> np.ndarray:
    if node.op in ("number", "pi"):
        return np.array(power_of(PI) if node.op == "pi" else exact(node.attr))
    return each(exact)(constant_value(node))


def _cost(node: Node) -> float:
    """In operations on fractions. A series has as many terms as its arguments say."""
    if node.op in MATRIX_FUNCTIONS:
        return 2 * node.args[0].size * len(node.attr[1])
    if node.op in _SERIES and node.size <= _MOST_WORK:
        weight, counts = _SERIES[node.op], node.args[: 2 if "beta" in node.op else 1]
        length = op.apply("minimum", *counts) if node.op == "lbeta" else op.add(*counts)
        terms = np.nan_to_num(constant_value(op.spread(length, node.axes))).clip(1, special.LONGEST_SERIES)
        return node.size + weight * terms.sum()
    if node.op in ("scaled", "sum") and max(node.size, node.args[0].size) * _COST_OF_ZERO <= _MOST_WORK:
        terms = constant_value(node.args[0] if node.op == "sum" else node)
        return terms.size * _COST_OF_ZERO + np.count_nonzero(terms)
    if node.op == "kernel" or (node.op == "pow" and not ((p := op.rational(node.args[1])) and p.is_integer())):
        return node.size * (1000 if node.op == "kernel" else 5)
    return node.size * len(node.attr) if node.op == "dot" else max([node.size, *(arg.size for arg in node.args[:1])])


def exact_values(closed: Node) -> np.ndarray | None:
    """An array of `Exact`, of which any may be `UNKNOWN`; None if the graph is too large to try."""

    @cache
    def is_whole(node: Node) -> bool:
        if node.op in _DECISIONS:
            return True
        if node.op == "number":
            return isinstance(node.attr, float) or (node.attr.denominator == 1 and abs(node.attr) < 2**40)
        if node.op not in _KEEP_WHOLE or not all(map(is_whole, node.args)):
            return False
        values = constant_value(node)
        return not np.any((np.abs(values) >= 2**40) | (np.floor(values) < values))

    operations = Operations(
        {name: on_objects(function) for name, function in _FUNCTIONS.items()},
        NUMPY.with_node | {"named"},
        _leaf,
        lambda node: not node.args or is_whole(node),
    )
    program = Program([closed], operations)
    steps = [node for node, _, _ in program.steps]
    work = sum(map(_cost, steps)) + sum(
        node.size * (_COST_OF_ZERO if node.op in op.TRUTHS else 1) for node in program.constants
    )
    if work > _MOST_WORK or any(node.op not in _FUNCTIONS for node in steps):
        return None
    with np.errstate(all="ignore"):
        return np.broadcast_to(program({})[0], closed.shape)


def confirmed(x: Exact, value: float) -> bool:
    return math.isclose(float(x), value, rel_tol=1e-9, abs_tol=1e-12 if x == ZERO else 0)


def exact_text(closed: Node, value: np.ndarray) -> Any:
    """The closed form, such as `1/8` or `1 - exp(-3)`, in nested lists of the value's shape.

    None unless every element has one that is short enough to print, and that agrees with `value`.
    """
    value = np.asarray(value, dtype=float)
    if closed.size not in (1, value.size) or not np.isfinite(value).all() or (found := exact_values(closed)) is None:
        return None
    texts = []
    for x, expected in zip(np.broadcast_to(found.ravel(), value.size), value.flat, strict=True):
        if not confirmed(x, expected) or (text := exact_number_text(x)) is None or len(text) > _LONGEST_TEXT:
            return None
        texts.append(text)
    return np.array(texts, dtype=object).reshape(value.shape).tolist()
