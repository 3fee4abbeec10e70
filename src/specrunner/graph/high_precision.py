"""Constants whose large logarithms cancel, as the lgamma terms of n = 1e8 do, computed in high precision."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.graph.interpreter import Backend, Program
from specrunner.graph.nodes import Node, walk
from specrunner.graph.operations import OPERATIONS
from specrunner.graph.operations.entry import Rule, for_node

type Floats = Callable[[Node], np.ndarray]

_GAMMA_LOGS = ("lgamma", "lbeta")
_LARGE_LOGS = (*_GAMMA_LOGS, "kernel", "log_normal_cdf", "log_gamma_below", "log_gamma_above", "log_beta_below")
# The operations that are done in high precision. Floats serve for the rest, such as CDFs and matrices.
_PRECISE = {*_GAMMA_LOGS, "add", "mul", "scaled", "pow", "exp", "expm1", "log", "log1p", "logabs", "logaddexp"}
_PRECISE |= {"softplus", "invlogit", "gamma", "where", "sum", "broadcast", "named"}


def largest_log(constant: Node, floats: Floats) -> float:
    """The size of the largest logarithm of a special function in the constant, whose rounding error it inherits."""
    sizes = (np.abs(floats(node)) for node in walk([constant]) if node.op in _LARGE_LOGS)
    return max((float(np.where(np.isfinite(size), size, 0).sum()) for size in sizes), default=0.0)


def precise_value(constant: Node, floats: Floats) -> np.ndarray | None:
    """The value, rounded only at the end; None if that would take too long, or floats alone can give a large term."""
    parts = walk([constant], lambda node: node.op in _PRECISE)
    steps, rest = ([node for node in parts if (node.op in _PRECISE) == precise] for precise in (True, False))
    if any(node.op in _LARGE_LOGS and largest_log(node, floats) > budgets.CANCELLING_LOG for node in rest):
        return None
    if sum(max(node.size, node.args[0].size) for node in steps) > budgets.PRECISE_OPERATIONS:
        return None
    s = _namespace()

    def real(x: Any) -> Any:
        return s.mpf(x.numerator) / x.denominator if isinstance(x, Fraction) else s.mpf(x) if x == x.real else s.nan

    def leaf(node: Node) -> np.ndarray:
        return _each(real, node.attr if node.op == "number" else floats(node))

    def rule(node: Node) -> Rule:
        operation = OPERATIONS[node.op]
        if operation.structural:
            return lambda x: np.asarray(for_node(operation.numpy, node)(x), dtype=object)
        assert operation.sympy
        scalar = partial(operation.sympy, s)
        return partial(_each, lambda *args: real(scalar(*args)))

    try:
        value = Program([constant], Backend(rule, leaf, lambda node: node.op not in _PRECISE))({})[0].astype(float)
    except (ValueError, ZeroDivisionError):  # mpmath's poles, in a branch that is not chosen
        return None
    return np.broadcast_to(value, constant.shape) if np.isfinite(value).all() else None


def _each(function: Callable[..., Any], *args: Any) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.asarray(np.frompyfunc(function, len(args), 1)(*args), dtype=object)


@cache
def _namespace() -> Any:
    """What the operations' `sympy` rules need, in mpmath."""
    import mpmath

    mp = mpmath.mp.clone()
    mp.dps = budgets.PRECISE_DIGITS
    same = {name: getattr(mp, name) for name in ("mpf", "nan", "exp", "log", "gamma", "beta", "power")}
    return SimpleNamespace(**same, Abs=abs, where=lambda test, a, b: a if test else b)
