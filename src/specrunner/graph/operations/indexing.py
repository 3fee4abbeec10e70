"""Linear operations that move elements between axes. Their compiled rules get positions counted in C order."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from specrunner.graph.axes import Axis
from specrunner.graph.nodes import Node
from specrunner.graph.operations import intervals
from specrunner.graph.operations.entry import Compiled, Interval, Layout, Operation, WithNode, call, per_element
from specrunner.numerics.matrices import segment_sums


def aligner(have: Sequence[Axis], want: Sequence[Axis | None]) -> Callable[[Any], Any] | None:
    """What turns a value with the axes `have` into one that broadcasts along `want`; None if nothing need be done."""
    if tuple(have) == tuple(want):
        return None
    order = [have.index(axis) - len(have) for axis in want if axis in have]
    expansion = (..., *(slice(None) if axis in have else None for axis in want))
    if order == sorted(order):
        return lambda value: value[expansion]
    return lambda value: value.transpose(*range(value.ndim - len(have)), *(value.ndim + i for i in order))[expansion]


def align(value: Any, have: Sequence[Axis], want: Sequence[Axis | None]) -> Any:
    """A value with the axes `have`, transposed and expanded so that it broadcasts along `want`."""
    change = aligner(have, want)
    return change(value) if change else value


def source_indices(node: Node, picks: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
    """One index array for each axis of a gather's source, given the values of its index arguments.

    Together they broadcast to the result's shape.
    """
    indices = {axis: align(np.arange(len(axis)), [axis], node.axes) for axis in set(node.args[0].axes) - set(node.attr)}
    for axis, index, values in zip(node.attr, node.args[1:], picks, strict=True):
        indices[axis] = align(values, index.axes, node.axes)
    return tuple(indices[axis] for axis in node.args[0].axes)


def _gather(node: Node, source: np.ndarray, *picks: np.ndarray) -> np.ndarray:
    own, places = node.args[0].axes, dict(zip(node.attr, picks, strict=True))
    if node.args[0].op == "loop" and not any(pick.ndim for pick in picks):
        return source[(..., *(int(places[axis]) if axis in places else slice(None) for axis in own))]
    if len(node.axes) < sum(places[axis].ndim if axis in places else 1 for axis in own):
        indices: tuple[Any, ...] = source_indices(node, picks)
        return source[(..., *indices)]
    # No two indices run along the same axis, so each can be taken alone, which is several times as fast.
    for place, axis in enumerate(own):
        source = source.take(places[axis], axis=place - len(own)) if axis in places else source
    return source


def _scatter(node: Node, x: np.ndarray, index: np.ndarray) -> np.ndarray:
    targets, leading = tuple(map(len, node.attr)), x.shape[: x.ndim - index.ndim]
    return segment_sums(x.reshape(*leading, -1), index.ravel(), math.prod(targets)).reshape(*leading, *targets)


def _scatter_layout(node: Node) -> Layout:
    x, index = node.args
    return [(*(axis for axis in x.axes if axis not in index.axes), *index.axes)]


def _concat(*parts: np.ndarray) -> np.ndarray:
    leading = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
    return np.concatenate([np.broadcast_to(part, (*leading, part.shape[-1])) for part in parts], axis=-1)


def _compiled_concat(node: Node, c: Any, *parts: Compiled) -> Compiled:
    joined, start = 0, 0
    for part, own in zip(parts, node.attr[0], strict=True):
        length = len(own) if own else 1
        joined += c.placed(part.spread((*node.shape[:-1], length)), node.shape, start)
        start += length
    return joined


def _bounds_of_partial_sums(node: Node, x: Interval, *positions: Interval) -> Interval:
    return intervals.product(x, (0, node.args[0].size))


def _indexing(name: str, arguments: tuple[str, ...], **rules: Any) -> Operation:
    return Operation(name, arguments, structural=True, kind="indexing", linearity="linear", increasing=True, **rules)


INDEXING = (
    # x on the node's axes, repeated along those that it lacks.
    _indexing(
        "broadcast",
        ("x",),
        numpy=WithNode(lambda node, x: np.broadcast_to(x, (*x.shape[: x.ndim - len(node.axes)], *node.shape))),
        compiled=lambda c, x: x,
        cost=per_element(1),
        bounds=intervals.hull,
    ),
    # x at the given positions along the axes in `attr`.
    _indexing(
        "gather",
        ("x", "..."),
        numpy=WithNode(_gather),
        compiled=call("take"),
        cost=per_element(1),
        layout=lambda node: [node.args[0].axes],
        indexed=True,
        bounds=lambda x, *positions: x,
    ),
    # The sums of x by group. The groups are the elements of the axes in `attr`.
    _indexing(
        "scatter",
        ("x", "groups"),
        numpy=WithNode(_scatter),
        compiled=WithNode(lambda node, c, x, places: c.put(x, places, node.shape)),
        layout=_scatter_layout,
        indexed=True,
        bounds=WithNode(_bounds_of_partial_sums),
    ),
    # The parts end to end. `attr` has the axis along which each is joined, and the result's.
    _indexing(
        "concat",
        ("...",),
        numpy=_concat,
        compiled=WithNode(_compiled_concat),
        cost=per_element(1),
        layout=lambda node: [(*node.axes[:-1], own) for own in node.attr[0]],
        bounds=intervals.hull,
    ),
    _indexing(
        "cumsum",
        ("x",),
        numpy=lambda x: np.cumsum(x, axis=-1),
        compiled=call("cumsum"),
        bounds=WithNode(_bounds_of_partial_sums),
    ),
)
