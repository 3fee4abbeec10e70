"""Bounds that a node is sure to stay within, whatever its unknowns are."""

import math
from collections.abc import Iterable
from functools import cache

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import NUMPY, constant_value
from specrunner.graph.nodes import Node, in_order

type Interval = tuple[float, float]

_ANYTHING = (-math.inf, math.inf)
_INCREASING = {"exp", "expm1", "log", "log1p", "invlogit", "softplus", "normal_cdf", "normal_quantile", "floor"}
_UNCHANGED = op.MARKERS | {"broadcast", "gather", "max", "min"}


def extent(root: Node) -> Interval:
    @cache
    def visit(node: Node) -> Interval:
        if not node.unknowns:
            values = constant_value(node)
            known = values[~np.isnan(values)]
            return (float(known.min()), float(known.max())) if known.size else _ANYTHING
        if node.op == "unknown":
            return node.symbol.low, node.symbol.high
        if node.op in op.TRUTHS:
            return 0.0, 1.0
        with np.errstate(all="ignore"):
            low, high = _combine(node, [visit(arg) for arg in node.args])
        return (-math.inf if math.isnan(low) else float(low)), (math.inf if math.isnan(high) else float(high))

    return visit(root)


def ordinary_values(unknowns: Iterable[Node], seed: int = 0) -> dict[Node, np.ndarray]:
    """One unremarkable value of each unknown, inside its hull, as a batch of one."""
    rng, found = np.random.default_rng(seed), {}
    for unknown in in_order(unknowns):
        symbol, shape = unknown.symbol, (1, *unknown.shape)
        low = symbol.low if math.isfinite(symbol.low) else min(-2.0, symbol.high - 4)
        values = low + min(symbol.high - low, 4.0) * rng.uniform(0.05, 0.95, shape)
        found[unknown] = (
            rng.choice(constant_value(symbol.states), shape)
            if symbol.states
            else np.rint(values)
            if symbol.discrete
            else values
        )
    return found


def _combine(node: Node, parts: list[Interval]) -> Interval:
    low, high = parts[0]
    if node.op in _UNCHANGED:
        return low, high
    if node.op in _INCREASING or node.op in ("add", "minimum", "maximum"):
        lows, highs = zip(*parts, strict=True)
        return NUMPY.functions[node.op](*map(np.float64, lows)), NUMPY.functions[node.op](*map(np.float64, highs))
    match node.op:
        case "mul" | "scaled":
            return _product(*parts)
        case "where" | "concat":
            options = parts[1:] if node.op == "where" else parts
            return min(part[0] for part in options), max(part[1] for part in options)
        case "abs":
            return max(low, -high, 0), max(-low, high)
        case "pow":
            return _power(parts[0], parts[1])
        case "sum":
            count = math.prod(map(len, node.attr))
            return _product((low, high), (count, count))
        case "dot":
            return _product(_product(*parts), (len(node.attr), len(node.attr)))
        case "scatter" | "cumsum":
            return _product((low, high), (0, node.args[0].size))
        case "sin" | "cos":
            return -1, 1
    return _ANYTHING


def _product(a: Interval, b: Interval) -> Interval:
    corners = [x * y if x and y else 0.0 for x in a for y in b]
    return min(corners), max(corners)


def _power(base: Interval, exponent: Interval) -> Interval:
    low, high = base
    if exponent[0] == exponent[1] and exponent[0] % 2 == 0:
        low, high = max(low, -high, 0), max(-low, high)
    elif exponent[0] == exponent[1] and exponent[0] % 1:
        low = max(low, 0)
    if low < 0:
        return _ANYTHING
    corners = [np.float64(abs(x)) ** p for x in (low, high) for p in exponent]
    return min(corners), max(corners)
