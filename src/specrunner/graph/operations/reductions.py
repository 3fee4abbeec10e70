"""Operations that reduce the axes in a node's `attr` to one value."""

import math
from typing import Any

import numpy as np

from specrunner.graph.nodes import Node
from specrunner.graph.operations import intervals
from specrunner.graph.operations.entry import (
    Compiled,
    Operation,
    Rule,
    WithNode,
    call,
    per_element,
)
from specrunner.numerics import elementary, matrices


def _reduction(name: str, numpy: Rule, sympy: Rule, compiled: Rule, **rules: Any) -> Operation:
    """`numpy` takes the dimensions to reduce as `axis`, and `compiled` how many of the last they are."""
    return Operation(
        name,
        ("x",),
        numpy=WithNode(lambda node, x: numpy(x, tuple(range(-len(node.attr), 0)))),
        sympy=sympy,
        compiled=WithNode(lambda node, c, x: compiled(c, x, len(node.attr))),
        kind="reduction",
        layout=lambda node: [(*node.axes, *node.attr)],
        **rules,
    )


def _folding(instruction: str) -> Rule:
    return lambda c, x, count: c.reduced(instruction, x, count)


def _sum(x: np.ndarray, axis: tuple[int, ...]) -> np.ndarray:
    return np.sum(x, axis) if x.dtype == object else matrices.summed(x, axis)


def _count(node: Node) -> int:
    return math.prod(map(len, node.attr))


def _compiled_product(c: Any, x: Compiled, count: int) -> Compiled:
    """With zeros set aside, the gradient is a plain quotient. It is right almost everywhere."""
    return c.reduced("Mul", x + c.eq(x, 0), count) * c.reduced("Mul", c.neq(x, 0), count)


def _compiled_logsumexp(c: Any, x: Compiled, count: int) -> Compiled:
    level = c.held(c.maximum(c.reduced("Maximum", x, count), -1e300))
    return level + c.log(c.reduced("Add", c.exp(x - level[(..., *[None] * count)]), count))


def _exact_median(s: Any, *elements: Any) -> Any:
    try:
        ordered = sorted(elements)
    except TypeError:  # SymPy's way of saying that it cannot order them, as when they hold symbols
        return s.nan
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def _compiled_median(c: Any, x: Compiled, count: int) -> Compiled:
    """By each element's rank, since the compiler has loops for comparisons and sums but cannot sort."""
    size = math.prod(x.shape[-count:])
    x = x.reshape((*x.shape[:-count], size))
    own, others = x[..., :, None], x[..., None, :]
    below, up_to = c.reduced("Add", others < own, 1), c.reduced("Add", others <= own, 1)
    # Tied elements share the weight of the middle ranks that they span.
    spans = sum((below <= rank) * (up_to > rank) for rank in ((size - 1) // 2, size // 2))
    return c.reduced("Add", c.strongzeromul(spans / (2 * (up_to - below)), x), 1)


REDUCTIONS = (
    _reduction(
        "sum",
        _sum,
        call("Add"),
        _folding("Add"),
        structural=True,
        cost=per_element(1),
        slopes=("1",),
        linearity="linear",
        increasing=True,
        bounds=WithNode(lambda node, x: intervals.product(x, (_count(node), _count(node)))),
    ),
    _reduction("prod", np.prod, call("Mul"), _compiled_product, structural=True),
    _reduction(
        "max", np.max, call("Max"), _folding("Maximum"), smoothness="kinked", increasing=True, bounds=intervals.hull
    ),
    _reduction(
        "min", np.min, call("Min"), _folding("Minimum"), smoothness="kinked", increasing=True, bounds=intervals.hull
    ),
    _reduction(
        "median",
        np.median,
        _exact_median,
        _compiled_median,
        cost=per_element(15),
        smoothness="kinked",
        increasing=True,
        bounds=intervals.hull,
        stan=None,
    ),
    _reduction(
        "logsumexp",
        elementary.logsumexp,
        lambda s, *elements: s.log(s.Add(*map(s.exp, elements))),
        _compiled_logsumexp,
        slopes=("exp(x - value)",),
        increasing=True,
        bounds=WithNode(lambda node, x: np.add(x, np.log(_count(node)))),
        stan="log_sum_exp",
    ),
)
