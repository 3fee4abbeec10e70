"""A likelihood line's data, at the rows that count."""

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import select, without
from specrunner.graph.axes import Axis, label_text
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import ZERO, Node, walk
from specrunner.model.records import Model, Observation


def has_lag(line: Observation) -> bool:
    return any(node.op in ("lag", "recurring") for node in walk(line.distribution.nodes()))


def filters_of(model: Model, line: Observation) -> list[tuple[Axis, Node]]:
    """The filters that lead from the data's rows to the line's, in order: the axis filtered, and the positions kept."""
    filters: list[tuple[Axis, Node]] = []
    for axis in line.rows:
        while axis in model.scope.book.subsets:
            axis, kept = model.scope.book.subsets[axis]
            filters.insert(0, (axis, kept))
    return filters


def filtered_like(model: Model, line: Observation, node: Node) -> Node:
    """A value at those rows of the data that the line's filters keep."""
    for axis, kept in filters_of(model, line):
        if axis in node.axes:
            node = select(node, {axis: kept})
    return node


def by_row(line: Observation, node: Node) -> Node:
    """A value at the rows that count, with the axes of the rows first."""
    node, rows = select(node, line.kept), line.counted(ZERO).axes
    return op.arranged(op.spread(node, rows), (*rows, *without(node.axes, rows)))


def recorded(line: Observation, node: Node) -> np.ndarray:
    """Data with one entry for each row that counts, along the first axis; NaN where a value is imputed."""
    node, rows = by_row(line, node), line.counted(ZERO)
    values = evaluate(node, {variable: np.full((1, *variable.shape), np.nan) for variable in node.unknowns}, 1)
    return values.reshape(rows.size, *node.shape[len(rows.axes) :])


def row_names(line: Observation, rows: np.ndarray) -> list[str]:
    """Names such as `y[3]`, for the given positions among the rows that count."""
    if not line.rows:
        return [line.name] * len(rows)
    places = np.transpose(np.unravel_index(line.kept_positions()[rows], tuple(map(len, line.rows))))
    labels = ([axis.labels[i] for axis, i in zip(line.rows, place, strict=True)] for place in places)
    return [f"{line.name}[{', '.join(map(label_text, own))}]" for own in labels]
