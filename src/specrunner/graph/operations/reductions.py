"""Operations that reduce the axes in a node's `attr` to one value."""

import math
from typing import Any

import numpy as np

from specrunner.graph.nodes import Node
from specrunner.graph.operations import intervals
from specrunner.graph.operations.entry import (
    Operation,
    Rule,
    Tensor,
    WithNode,
    call,
    per_element,
    without_gradient,
)
from specrunner.numerics import elementary, matrices


def _reduction(name: str, numpy: Rule, sympy: Rule, pytensor: Rule | None = None, **rules: Any) -> Operation:
    """`numpy` and `pytensor` take the dimensions to reduce as `axis`. By default, PyTensor's function has our name."""

    def last(node: Node) -> tuple[int, ...]:
        return tuple(range(-len(node.attr), 0))

    in_pytensor = pytensor or call(name)
    return Operation(
        name,
        ("x",),
        numpy=WithNode(lambda node, x: numpy(x, last(node))),
        sympy=sympy,
        pytensor=WithNode(lambda node, pt, x: in_pytensor(pt, x, last(node))),
        kind="reduction",
        layout=lambda node: [(*node.axes, *node.attr)],
        **rules,
    )


def _sum(x: np.ndarray, axis: tuple[int, ...]) -> np.ndarray:
    return np.sum(x, axis) if x.dtype == object else matrices.summed(x, axis)


def _count(node: Node) -> int:
    return math.prod(map(len, node.attr))


def _tensor_product(pt: Any, x: Tensor, axis: tuple[int, ...]) -> Tensor:
    """With zeros set aside, the gradient is a plain quotient, which compiles. It is right almost everywhere."""
    nonzero = without_gradient(pt.neq(x, 0).astype("float64"))
    return pt.prod(x + (1 - nonzero), axis, no_zeros_in_input=True) * without_gradient(pt.prod(nonzero, axis))


def _tensor_logsumexp(pt: Any, x: Tensor, axis: tuple[int, ...]) -> Tensor:
    level = without_gradient(pt.maximum(pt.max(x, axis=axis), -1e300))
    return level + pt.log(pt.sum(pt.exp(x - pt.shape_padright(level, len(axis))), axis=axis))


def _exact_median(s: Any, *elements: Any) -> Any:
    try:
        ordered = sorted(elements)
    except TypeError:  # SymPy's way of saying that it cannot order them, as when they hold symbols
        return s.nan
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def _tensor_median(pt: Any, x: Tensor, axis: tuple[int, ...]) -> Tensor:
    """By each element's rank, since the compiler has loops for comparisons and sums but cannot sort."""
    kept, count = x.type.shape[: -len(axis)], math.prod(x.type.shape[-len(axis) :])
    x = x.reshape((*kept, count))
    own, others = x[..., :, None], x[..., None, :]
    below = without_gradient(pt.sum((others < own).astype("float64"), axis=-1))
    up_to = without_gradient(pt.sum((others <= own).astype("float64"), axis=-1))
    # Tied elements share the weight of the middle ranks that they span.
    spans = sum((below <= rank).astype("float64") * (up_to > rank) for rank in ((count - 1) // 2, count // 2))
    weights = without_gradient(spans / (2 * (up_to - below)))
    return pt.sum(pt.switch(pt.eq(weights, 0), 0.0, weights * x), axis=-1)


REDUCTIONS = (
    _reduction(
        "sum",
        _sum,
        call("Add"),
        structural=True,
        cost=per_element(1),
        slopes=("1",),
        linearity="linear",
        increasing=True,
        bounds=WithNode(lambda node, x: intervals.product(x, (_count(node), _count(node)))),
    ),
    _reduction("prod", np.prod, call("Mul"), _tensor_product, structural=True),
    _reduction("max", np.max, call("Max"), smoothness="kinked", increasing=True, bounds=intervals.hull),
    _reduction("min", np.min, call("Min"), smoothness="kinked", increasing=True, bounds=intervals.hull),
    _reduction(
        "median",
        np.median,
        _exact_median,
        _tensor_median,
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
        _tensor_logsumexp,
        slopes=("exp(x - value)",),
        increasing=True,
        bounds=WithNode(lambda node, x: np.add(x, np.log(_count(node)))),
        stan="log_sum_exp",
    ),
)
