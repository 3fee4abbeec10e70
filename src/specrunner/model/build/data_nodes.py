"""A scenario's data as leaves of the graph."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from specrunner.data.datum import Datum, Dimension
from specrunner.graph.axes import Axis, Label
from specrunner.graph.labels import text_array
from specrunner.graph.nodes import Node, array
from specrunner.model.build.written_fractions import with_fractions
from specrunner.model.expressions.broadcasting import AxisBook, distinct_axes


def data_values(data: Mapping[str, Datum], observed: Collection[str], book: AxisBook) -> dict[str, Node]:
    """The data by name, with `row` and the axes of wide tables. Their axes are entered in the book."""
    book.responses = observed
    book.rows = _rows(data, book)
    for datum in data.values():
        for dimension, size in zip(datum.dimensions, datum.values.shape, strict=True):
            if dimension.name and dimension.name != "row":
                book.named.setdefault(dimension.name, Axis(dimension.name, dimension.labels or range(size)))
    values = {name: datum_node(name, datum, book) for name, datum in data.items()}
    for name, axis in book.named.items():
        if name not in values:
            text = any(isinstance(label, str) for label in axis.labels)
            values[name] = leaf(np.array(axis.labels, dtype=object if text else float), (axis,), name)
    if book.rows and "row" not in values:
        values["row"] = array(np.arange(len(book.rows)), (book.rows,), "row")
    return values


def leaf(values: np.ndarray, axes: tuple[Axis, ...], name: str, order: Sequence[str] = ()) -> Node:
    return text_array(values, axes, name, order) if values.dtype == object else array(values, axes, name)


def datum_node(name: str, datum: Datum, book: AxisBook) -> Node:
    if name in book.named and datum.values.shape == (len(book.named[name]),):
        return leaf(datum.values, (book.named[name],), name)
    written, datum = datum, _with_labels_in_one_order(datum)
    sized = zip(datum.dimensions, datum.values.shape, strict=True)
    axes = distinct_axes([_axis(dimension, size, datum, book) for dimension, size in sized], datum.span)
    if written.fractions is not None:
        fractions = _with_labels_in_one_order(replace(written, values=written.fractions)).values
        return with_fractions(datum.values, fractions, axes, name)
    return leaf(datum.values, axes, name, datum.levels)


def _with_labels_in_one_order(datum: Datum) -> Datum:
    """The datum with its axes in one order where they have the same labels, so that they make a square matrix."""
    first: dict[frozenset[Label], Dimension] = {}
    values, dimensions = datum.values, list(datum.dimensions)
    for at, own in enumerate(datum.dimensions):
        if own.labels and not own.name:
            dimensions[at] = first.setdefault(frozenset(own.labels), own)
            position_of = {label: position for position, label in enumerate(own.labels)}
            values = values.take([position_of[label] for label in dimensions[at].labels or ()], axis=at)
    return replace(datum, values=values, dimensions=tuple(dimensions))


def _axis(dimension: Dimension, size: int, datum: Datum, book: AxisBook) -> Axis:
    if dimension.name == "row":
        # A list that replaces a column takes the column's rows.
        same_size = (axis for axis in book.tables.values() if len(axis) == size and not datum.from_file)
        return next(same_size, None) or book.file_rows(size, datum.kept_rows)
    if dimension.name:
        return book.named[dimension.name]
    return book.keyed(dimension.labels) if dimension.labels else book.plain(size, datum.span)


def _rows(data: Mapping[str, Datum], book: AxisBook) -> Axis | None:
    """The rows of the files; else of the lists, or at least of the observed lists, if they have one length."""
    arrays = {name: datum for name, datum in data.items() if datum.dimensions}
    columns = [datum for datum in arrays.values() if datum.dimensions[0].name == "row"]
    columns.sort(key=lambda datum: not datum.from_file)
    if in_files := {_axis(datum.dimensions[0], len(datum.values), datum, book) for datum in columns}:
        return in_files.pop() if len(in_files) == 1 else None
    lists = {name: datum for name, datum in arrays.items() if datum.dimensions[0] == Dimension()}
    responses = {name: datum for name, datum in lists.items() if name in book.responses}
    for candidates in (responses, lists):
        lengths = {len(datum.values) for datum in candidates.values()}
        if len(lengths) == 1:
            return book.plain(lengths.pop(), next(iter(candidates.values())).span, holds_rows=True)
    return None
