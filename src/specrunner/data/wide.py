"""A wide table, or a matrix among a file's values: one name with two named axes."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from specrunner.data.cells import read_column
from specrunner.data.columns import open_table, refuse_non_observations
from specrunner.data.datum import Datum, Dimension, Locate, is_missing
from specrunner.data.formats import Contents
from specrunner.data.names import axis_labels, folded, holds_numbers, is_number
from specrunner.data.rows import complete_rows
from specrunner.data.tables import Table
from specrunner.errors import Span, SpecError
from specrunner.spec.forms import Text
from specrunner.spec.sections import DataFile


def wide_matrix(file: DataFile, contents: Contents, inline: Mapping[str, Datum]) -> Datum:
    """The table's numbers, with the labels in its header and its first column. It locates those at the index -1."""
    assert file.matrix and file.axes
    (down, across), listed = (axis.value for axis in file.axes), inline.get(file.axes[1].value)
    table = _table_with_or_without_header(file, contents, listed)
    header = [name.value for name in file.columns] if file.columns else table.header
    read = {at: read_column(table, at, file.decimal) for at in range(len(header))}
    read = {at: column for at, column in read.items() if header[at] or not is_missing(column.values).all()} or read
    refuse_non_observations(table, file, read.values())
    first = min(read)
    is_unheaded = any(table.header) and not header[first]
    has_row_labels = is_unheaded or folded(header[first]) == folded(down) or read[first].is_text
    if not has_row_labels and len(read) > 2 and [at for at in read if not is_number(header[at])] == [first]:
        # As in id, 8, 15, 22. A list of the columns' labels tells, and so do rows that are numbered in turn.
        has_row_labels = listed.values.size < len(read) if listed else True
        if not listed and (np.diff(read[first].values) != 1).any():
            hint = f"For labels, head it {down}. For values, list all the columns' labels as {across}: [...]."
            raise SpecError(table.header_span(first), "This column could hold the rows' labels, or values.", hint)
    labels = tuple(read.pop(first).values.tolist()) if has_row_labels and len(read) > 1 else ()
    if text := [at for at in read if read[at].is_text]:
        hint = "A wide table holds numbers, with labels only in its header and its first column."
        raise SpecError(table.span(0, text[0]), f"Column {text[0] + 1} holds text.", hint)
    places, names = [*read, first], [header[at] for at in read]
    headings = tuple(axis_labels(names).tolist()) if any(names) else ()

    def locate(index: tuple[int, ...]) -> Span:
        return table.header_span(places[index[1]]) if index[0] < 0 else table.span(index[0], places[index[1]])

    values = np.column_stack([column.values for column in read.values()])
    axes = Dimension(None, labels), Dimension(None, headings)
    return Datum(values, axes, file.matrix.span, locate, from_file=True, caution=table.caution(labels + headings))


def _table_with_or_without_header(file: DataFile, contents: Contents, listed: Datum | None) -> Table:
    """The file's cells. A first row of numbers is the header if it equals `listed`, or stands out from the data."""
    table = open_table(file, contents, (), file.has_header)
    if file.header is not None or file.columns or not table.header[0] or not holds_numbers(table.header):
        return table
    first_row = axis_labels(table.header)
    if first_row.dtype == object:
        return open_table(file, contents, (), has_header=False)
    below = (read_column(table, at, file.decimal).values for at in range(len(first_row)))
    known = (values[np.isfinite(values)] if values.dtype == float else values[:0] for values in below)
    # A label is far if it lies further from its column's values than they do from each other.
    is_far = [len(v) > 2 and np.ptp([*v, label]) > 2 * np.ptp(v) for label, v in zip(first_row, known, strict=True)]
    increases = (np.diff(first_row) > 0).all()
    if np.array_equal(listed.values, first_row) if listed else increases and 2 * sum(is_far) > len(is_far):
        return table
    if listed and not (increases and all(is_far)):
        return open_table(file, contents, (), has_header=False)
    hint = "Say which with header: true or header: false beside path."
    raise SpecError(table.header_span(0), "This row of numbers could be the header or the first row of data.", hint)


def with_named_axes(matrix: Datum, file: DataFile, lists: Mapping[str, Datum]) -> dict[str, Datum]:
    """The matrix, and under each axis's name its labels as a value along that axis."""
    assert file.matrix and file.axes
    (down, across), (height, width) = file.axes, matrix.values.shape
    rows = np.flatnonzero(complete_rows([matrix.values] if file.drop_missing else [], height, file))
    first = _axis_labels(down, matrix.dimensions[0], height, lists, lambda index: matrix.locate((index[0], -1)))
    second = _axis_labels(across, matrix.dimensions[1], width, lists, lambda index: matrix.locate((-1, index[0])))
    labels, kept_rows = tuple(first.values[rows].tolist()), rows if len(rows) < height else None
    first = replace(first.with_rows(rows, None), dimensions=(Dimension(down.value, labels),))
    kept = replace(matrix.with_rows(rows, kept_rows), dimensions=first.dimensions + second.dimensions)
    return {file.matrix.value: kept, down.value: first, across.value: second}


def _axis_labels(name: Text, own: Dimension, size: int, lists: Mapping[str, Datum], locate: Locate) -> Datum:
    """An axis's labels: those of a list under data with its name, or else the file's, or else 0, 1, and so on."""
    is_text = any(not isinstance(label, float) for label in own.labels or ())
    in_file = Datum(np.array(own.labels or range(size), object if is_text else float), (), name.span, locate, True)
    datum = replace(lists[name.value], from_file=False) if name.value in lists else in_file
    if datum.values.shape != (size,):
        message = f"{name.value} labels an axis of length {size}, so it must be a list of {size} values."
        raise SpecError(datum.span, message, "If the first column names the rows, head it with that axis's name.")
    labels, firsts = tuple(datum.values.tolist()), dict[object, int]()
    if own.labels and set(own.labels) == set(labels) and own.labels != labels:
        hint = "List them in the file's order, or leave the list out."
        raise SpecError(datum.span, f"{name.value} has the file's labels in another order.", hint)
    for at, (label, missing) in enumerate(zip(labels, is_missing(datum.values), strict=True)):
        if missing or firsts.setdefault(label, at) < at:
            message = f"This label of {name.value} {'is missing' if missing else 'appears twice'}."
            raise SpecError(datum.locate((at,)), message, "Give each a label of its own.")
    return replace(datum, dimensions=(Dimension(name.value, labels),))
