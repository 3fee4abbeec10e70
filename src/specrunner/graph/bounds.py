"""Interval arithmetic: bounds that a node is sure to stay within, whatever its unknowns are."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node, in_order, walk
from specrunner.graph.operations import OPERATIONS
from specrunner.graph.operations.entry import REAL_LINE, UNIT_INTERVAL, Interval, for_node


def value_bounds(root: Node) -> tuple[float, float]:
    """A lower and an upper bound on every element of the node, from the supports of its unknowns."""
    known: dict[Node, tuple[float, float]] = {}
    with np.errstate(all="ignore"):
        for node in walk([root], lambda node: node.unknowns and node.op not in op.TRUTHS):
            if not node.unknowns:
                low, high = _range_of(constant_value(node))
            elif node.op == "unknown":
                low, high = node.symbol.low, node.symbol.high
            elif node.op in op.TRUTHS:
                low, high = UNIT_INTERVAL
            else:
                low, high = map(float, interval_of(node, [known[arg] for arg in node.args]))
            known[node] = (-math.inf if math.isnan(low) else low), (math.inf if math.isnan(high) else high)
    return known[root]


def _range_of(values: np.ndarray) -> tuple[float, float]:
    if values.size == 1:
        return values.item(), values.item()
    known = values[~np.isnan(values)]
    return (float(known.min()), float(known.max())) if known.size else REAL_LINE


def interval_of(node: Node, arguments: Sequence[Interval]) -> Interval:
    """The bounds of one operation, from those of its arguments. An end is NaN where nothing is known."""
    operation = OPERATIONS[node.op]
    if operation.bounds:
        return for_node(operation.bounds, node)(*arguments)
    if not (operation.increasing and operation.kind == "elementwise"):
        return REAL_LINE
    lows, highs = ([np.asarray(end, dtype=float) for end in ends] for ends in zip(*arguments, strict=True))
    if operation.domain != REAL_LINE:
        lows[-1], highs[-1] = np.maximum(lows[-1], operation.domain[0]), np.minimum(highs[-1], operation.domain[1])
    function = for_node(operation.numpy, node)
    return function(*lows), function(*highs)


def random_point(unknowns: Iterable[Node], seed: int = 0) -> dict[Node, np.ndarray]:
    """A random value of moderate size for each unknown, within its bounds, as a batch of one."""
    rng, bindings = np.random.default_rng(seed), {}
    for unknown in in_order(unknowns):
        symbol, shape = unknown.symbol, (1, *unknown.shape)
        low = symbol.low if math.isfinite(symbol.low) else min(-2.0, symbol.high - 4)
        values = low + min(symbol.high - low, 4.0) * rng.uniform(0.05, 0.95, shape)
        if symbol.states:
            values = rng.choice(constant_value(symbol.states), shape)
        elif symbol.region == "definite":
            values = values @ values.mT + np.eye(shape[-1])
        elif symbol.discrete:
            values = np.rint(values)
        bindings[unknown] = values
    return bindings
