"""Rows that would repeat the same arithmetic, computed once and weighted."""

from collections.abc import Sequence

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import Summand, summands
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import REDUCTIONS, scatter, select, without
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node, array, walk

_ROW_BY_ROW = op.ELEMENTWISE | REDUCTIONS | {"broadcast", "dot"}


def merge_repeated_rows(terms: Sequence[Node]) -> list[Node]:
    """Terms with the same sum as these, in which identical rows appear once, with a weight."""
    if not any(_is_long(axis) for node in walk(terms, lambda node: node.unknowns) for axis in node.axes):
        return list(terms)
    opened = [part for term in terms for part in summands(term, lambda node: bool(node.unknowns))]
    parts, fixed = [part for part in opened if part.core.unknowns], [part for part in opened if not part.core.unknowns]
    for axis in dict.fromkeys(axis for part in parts for axis in part.core.axes if _is_long(axis)):
        keys = {part: _constants_along(part.core, axis) for part in parts if axis in part.core.axes}
        columns = list(dict.fromkeys(node for nodes in keys.values() for node in nodes or ()))
        distinct = _distinct_rows(columns, axis) if columns else None
        if distinct:
            parts = [_weighted(part, axis, *distinct) if keys.get(part) else part for part in parts]
    return [part.whole() for part in (*parts, *fixed)]


def kinds_of_rows(node: Node, axis: Axis) -> tuple[Node, Node] | None:
    """The first row of each kind that has the same arithmetic, and the kind of every row; None if too few repeat."""
    constants = _constants_along(node, axis)
    return _distinct_rows(constants, axis) if constants else None


def _is_long(axis: Axis) -> bool:
    return len(axis) >= budgets.FEWEST_ROWS_MERGED


def _constants_along(core: Node, axis: Axis) -> list[Node] | None:
    """The constants by which the rows of an expression differ; None if they also differ by unknowns."""

    def is_row_by_row(node: Node) -> bool:
        return bool(node.unknowns) and axis in node.axes and node.op in _ROW_BY_ROW

    constants = []
    for node in walk([core], is_row_by_row):
        if axis not in node.axes or is_row_by_row(node):
            continue
        if not node.unknowns:
            constants.append(node)
        elif node.op == "gather" and axis not in without(node.args[0].axes, node.attr):
            constants += [index for index in node.args[1:] if axis in index.axes]
        else:
            return None
    return constants


def _distinct_rows(columns: list[Node], axis: Axis) -> tuple[Node, Node] | None:
    """The first row of each distinct kind, and the kind of every row; None if too few repeat."""
    kinds = np.zeros(len(axis), dtype=np.int64)
    for node in columns:
        for column in np.moveaxis(constant_value(node), node.axes.index(axis), -1).reshape(-1, len(axis)):
            codes = np.unique(column, return_inverse=True)[1]
            _, first, kinds = np.unique(kinds * len(axis) + codes, return_index=True, return_inverse=True)
            if len(first) > budgets.DISTINCT_ROW_SHARE * len(axis):
                return None
    return array(first, (fresh_axis(len(first)),)), array(kinds, (axis,))


def _weighted(part: Summand, axis: Axis, first: Node, kinds: Node) -> Summand:
    weights = scatter(part.coefficient, kinds, first.axes)
    return Summand(weights, select(part.core, {axis: first}), (*first.axes, *without(part.axes, [axis])))
