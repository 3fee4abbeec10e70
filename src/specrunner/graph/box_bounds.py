"""Interval arithmetic on each element of a node, for many boxes of its unknowns at once."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import concatenate, matrix_function, rewriter
from specrunner.graph.axes import fresh_axis
from specrunner.graph.bounds import interval_of
from specrunner.graph.evaluation import constant_value, numpy_rule
from specrunner.graph.interpreter import Backend, Program
from specrunner.graph.nodes import ONE, Node, walk
from specrunner.graph.operations import OPERATIONS, intervals
from specrunner.graph.operations.entry import REAL_LINE, Interval
from specrunner.numerics import matrices


@frozen
class _Ends:
    """The least and the greatest value of each element, which the interpreter aligns as it would one array."""

    low: np.ndarray
    high: np.ndarray

    @property
    def ndim(self) -> int:
        return self.low.ndim

    def _moved(self, move: Callable[[np.ndarray], np.ndarray]) -> "_Ends":
        low = move(self.low)
        return _Ends(low, low if self.high is self.low else move(self.high))

    def __getitem__(self, index: Any) -> "_Ends":
        return self._moved(lambda end: end[index])

    def transpose(self, *order: int) -> "_Ends":
        return self._moved(lambda end: end.transpose(*order))


def _triangular_bounds(low: np.ndarray, high: np.ndarray) -> Interval:
    """Bounds on the R of a QR, with its diagonal taken as positive.

    With the middle matrix's Q and R, any other is (Q + F) R for a small F. Its factor is that of Q + F, times R.
    """
    eye = np.eye(low.shape[-1], dtype=bool)
    middle, radii = np.nan_to_num((low + high) / 2, nan=0, posinf=0, neginf=0), (high - low) / 2
    factor = matrices.triangular(middle[None])[0]
    pivots = np.diagonal(factor, axis1=-2, axis2=-1)[..., None]
    usable = (np.isfinite(factor) & (pivots != 0)).all(axis=(-2, -1), keepdims=True)
    factor = np.where(usable, factor * np.sign(pivots), eye)
    # The length of each column of F, and the sine of the angle by which the span of those before it can turn.
    shifts = np.where(usable, np.linalg.norm(radii @ np.abs(np.linalg.inv(factor)), axis=-2, keepdims=True), np.nan)
    earlier = np.sqrt(np.cumsum(shifts**2, axis=-1) - shifts**2)
    sines = np.where(earlier < 1, earlier / (1 - earlier), 1).clip(max=1)
    spread = np.triu(shifts + np.where(eye, 1 - np.sqrt(1 - sines**2), sines)) @ np.abs(factor)
    spread = np.triu(np.nan_to_num(spread, nan=np.inf, posinf=np.inf))
    # A column is also no nearer to those before it than it is in the rows that are fixed, such as a prior's.
    fixed = matrices.triangular(np.where((radii == 0).all(axis=-1, keepdims=True), middle, 0)[None])[0]
    return np.where(eye, np.fmax(factor - spread, np.abs(fixed)), factor - spread), factor + spread


def _as_one_factorisation(node: Node) -> Node | None:
    """A QR of stacked rows, with any that were reduced by a QR of their own put back, since each loosens the bounds."""
    if node.op != "triangular" or node.args[0].op != "concat" or node.args[0].attr[1] is not node.attr[0]:
        return None
    parts = []
    for part, rows in zip(node.args[0].args, node.args[0].attr[0], strict=True):
        weight, inner = sorted(part.args, key=lambda arg: len(arg.axes)) if part.op == "mul" else (ONE, part)
        is_reduced = inner.op == "triangular" and inner.unknowns and not weight.axes and rows is inner.axes[-2]
        parts.append((op.mul(weight, inner.args[0]), inner.attr[0]) if is_reduced else (part, rows))
    stacked = fresh_axis(sum(len(rows) if rows else 1 for _, rows in parts))
    return matrix_function("triangular", concatenate(parts, stacked), stacked, node.attr[1])


def _box_rule(node: Node) -> Callable[..., _Ends]:
    operation = OPERATIONS[node.op]

    def rule(*args: _Ends) -> _Ends:
        ends = [(arg.low, arg.high) for arg in args]
        if operation.kind == "elementwise":
            low, high = interval_of(node, ends)
        elif operation.kind == "contraction":
            low, high = (end.sum(axis=-1) for end in intervals.product(*ends))
        elif node.op == "triangular":
            low, high = _triangular_bounds(*ends[0])
        elif operation.increasing:
            low, high = (numpy_rule(node)(*side) for side in zip(*ends, strict=True))
        else:
            low, high = REAL_LINE
        shape = np.broadcast_shapes(np.shape(low), np.shape(high), node.shape)
        return _Ends(np.broadcast_to(np.fmax(low, -np.inf), shape), np.broadcast_to(np.fmin(high, np.inf), shape))

    return rule


class BoxBounds:
    """Bounds on each element of some nodes, for a batch of boxes that each give every unknown an interval."""

    def __init__(self, roots: Sequence[Node]) -> None:
        whole = rewriter({node: new for node in walk(roots) if (new := _as_one_factorisation(node))})
        self.program = Program(
            [*map(whole, roots)], Backend(_box_rule, lambda node: _Ends(*[constant_value(node)] * 2))
        )

    @np.errstate(all="ignore")
    def __call__(self, boxes: Mapping[Node, Interval]) -> list[Interval]:
        return [(ends.low, ends.high) for ends in self.program({node: _Ends(*box) for node, box in boxes.items()})]
