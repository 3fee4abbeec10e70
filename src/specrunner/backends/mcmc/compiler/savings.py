"""The same log density with less arithmetic in each gradient."""

from collections.abc import Sequence

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import Summand, factors_of, summands
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, rebuild
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ONE, Node, array, intern, walk

# Constants for each row, perhaps in several columns, and the coefficient of each column.
type _Columns = list[tuple[Node, Node]]


def without_idle_choices(root: Node) -> Node:
    """The node without the branches that no element takes."""
    done: dict[Node, Node] = {}
    for node in walk([root], lambda node: node.unknowns):
        args = tuple(done[arg] for arg in node.args) if node.unknowns else node.args
        test = constant_value(args[0]) if node.op == "where" and node.unknowns and not args[0].unknowns else None
        if test is not None and test.size and test.min() == test.max():
            done[node] = op.arranged(args[1 if test.min() else 2], node.axes)
        else:
            done[node] = op.spread(rebuild(node, args), node.axes)
    return done[root]


def once_for_each_group(root: Node) -> Node:
    """The node, with whatever differs only between groups computed for each group, and then gathered for each row."""
    done: dict[Node, Node] = {}
    for node in walk([root], lambda node: node.unknowns):
        if not (node.unknowns and node.args):
            done[node] = node
            continue
        args = tuple(done[arg] for arg in node.args)
        same = node if args == node.args else intern(node.op, args, node.axes, node.attr)
        done[node] = (node.op in op.ELEMENTWISE and _by_group(same)) or same
    return done[root]


def _by_group(node: Node) -> Node | None:
    """An elementwise node as a gather, if its arguments are scalars, or smaller arrays gathered in the same way."""
    arrays = [x for x in node.args if x.axes]
    if not all(x.op == "gather" and {*x.args[0].axes} == {*x.attr} and x.args[0].size < x.size for x in arrays):
        return None
    if len({(x.attr, x.args[1:]) for x in arrays}) != 1:
        return None
    first = arrays[0]
    source = rebuild(node, tuple(x.args[0] if x.axes else x for x in node.args))
    return intern("gather", (source, *first.args[1:]), node.axes, first.attr)


def compressed_squares(terms: Sequence[Node]) -> list[Node]:
    """Terms with the same sum, in which a regression's many squared residuals are as few as its columns, by QR."""
    result = []
    for term in terms:
        parts = summands(term, lambda node: bool(node.unknowns)) if term.size >= budgets.FEWEST_ROWS_MERGED else []
        shorter = list(map(_compressed, parts))
        result += [new or old.whole() for new, old in zip(shorter, parts, strict=True)] if any(shorter) else [term]
    return result


def _compressed(part: Summand) -> Node | None:
    factors = factors_of(part.core)
    long = [x for x in factors if x.axes and x.unknowns]
    if len(part.axes) != 1 or len(long) != 1 or long[0].op != "pow" or op.rational(long[0].args[1]) != 2:
        return None
    (rows,), columns = part.axes, _columns(long[0].args[0], part.axes[0])
    if not columns or 4 * sum(coefficient.size for _, coefficient in columns) > len(rows):
        return None

    def values(x: Node, axes: tuple[Axis, ...] = ()) -> np.ndarray:
        return constant_value(op.arranged(x, (rows, *axes))).reshape(len(rows), -1)

    weights = values(op.mul(part.coefficient, *(x for x in factors if not x.unknowns)))
    design = np.sqrt(np.abs(weights)) * np.hstack([values(x, coefficient.axes) for x, coefficient in columns])
    if not np.isfinite(design).all() or weights.min() < 0 < weights.max():
        return None
    triangle, fewer = np.linalg.qr(design, mode="r"), fresh_axis(design.shape[1])
    blocks = np.split(triangle, np.cumsum([coefficient.size for _, coefficient in columns])[:-1], axis=1)
    residual = op.add(
        *(
            dot(array(block, (fewer, *b.axes)), b, *b.axes) if b.axes else op.mul(array(block, (fewer,)), b)
            for block, (_, b) in zip(blocks, columns, strict=True)
        )
    )
    scalars = [x for x in factors if x.unknowns and not x.axes]
    return op.mul(-1 if weights.min() < 0 else 1, *scalars, op.square(residual))


def _columns(node: Node, rows: Axis) -> _Columns | None:
    """A vector along the rows as a sum of constants times coefficients that all rows share; None if it is not one."""
    if not node.unknowns or not node.axes:
        return [(ONE, node) if node.unknowns else (node, ONE)]
    if node.op == "dot":
        fixed, coefficients = sorted(node.args, key=lambda x: bool(x.unknowns))
        return [(fixed, coefficients)] if not fixed.unknowns and coefficients.axes == (node.attr,) else None
    if node.op not in ("add", "mul", "broadcast", *op.MARKERS):
        return None
    parts = [found for x in node.args if (found := _columns(x, rows))]
    if len(parts) < len(node.args):
        return None
    if node.op != "mul":
        return [column for part in parts for column in part]
    if all(x.unknowns and x.axes for x in node.args):
        return None
    return [(op.mul(x, y), op.mul(a, b)) for x, a in parts[0] for y, b in parts[1]]
