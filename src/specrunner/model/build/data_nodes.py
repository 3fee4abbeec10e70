"""A scenario's data as leaves of the graph."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from specrunner.data.datum import Datum, Dimension
from specrunner.errors import Span
from specrunner.graph.axes import Axis, Label
from specrunner.graph.labels import text_array
from specrunner.graph.nodes import Node, array
from specrunner.model.expressions.broadcasting import AxisBook, distinct


def data_values(data: Mapping[str, Datum], observed: Collection[str], book: AxisBook) -> dict[str, Node]:
    """Also fixes the book's axis of rows, and defines `row` and the names of a wide table's axes."""
    book.rows = _rows(data, observed, book)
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


def leaf(values: np.ndarray, axes: tuple[Axis, ...], name: str) -> Node:
    return text_array(values, axes, name) if values.dtype == object else array(values, axes, name)


def datum_node(name: str, datum: Datum, book: AxisBook) -> Node:
    if name in book.named and datum.values.shape == (len(book.named[name]),):
        return leaf(datum.values, (book.named[name],), name)
    datum = _with_labels_in_one_order(datum)
    sized = zip(datum.dimensions, datum.values.shape, strict=True)
    axes = distinct([_axis(dimension, size, book, datum.span) for dimension, size in sized], datum.span)
    return leaf(datum.values, axes, name)


def _with_labels_in_one_order(datum: Datum) -> Datum:
    """A mapping of mappings with the same labels is a square matrix, in whatever order its inner ones were written."""
    first: dict[frozenset[Label], Dimension] = {}
    values, dimensions = datum.values, list(datum.dimensions)
    for at, own in enumerate(datum.dimensions):
        if own.labels and not own.name:
            dimensions[at] = first.setdefault(frozenset(own.labels), own)
            position_of = {label: position for position, label in enumerate(own.labels)}
            values = values.take([position_of[label] for label in dimensions[at].labels or ()], axis=at)
    return replace(datum, values=values, dimensions=tuple(dimensions))


def _axis(dimension: Dimension, size: int, book: AxisBook, span: Span) -> Axis:
    if dimension.name == "row":
        return _file_rows(size, book)
    if dimension.name:
        return book.named[dimension.name]
    return book.keyed(dimension.labels) if dimension.labels else book.plain(size, span)


def _file_rows(size: int, book: AxisBook) -> Axis:
    return book.tables.setdefault(size, Axis("row", range(size), holds_rows=True))


def _rows(data: Mapping[str, Datum], observed: Collection[str], book: AxisBook) -> Axis | None:
    """The rows of the files; else of the lists, or at least of the observed lists, if they have one length."""
    arrays = {name: datum for name, datum in data.items() if datum.dimensions}
    if in_files := {len(datum.values) for datum in arrays.values() if datum.dimensions[0].name == "row"}:
        return _file_rows(in_files.pop(), book) if len(in_files) == 1 else None
    lists = {name: datum for name, datum in arrays.items() if datum.dimensions[0] == Dimension()}
    responses = {name: datum for name, datum in lists.items() if name in observed}
    for candidates in (responses, lists):
        if len(lengths := {len(datum.values) for datum in candidates.values()}) == 1:
            return book.plain(lengths.pop(), next(iter(candidates.values())).span, holds_rows=True)
    return None
