"""A wide table: one name with two named axes."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from specrunner.data.columns.cells import read_column
from specrunner.data.columns.named import open_table
from specrunner.data.columns.non_observations import refuse_non_observations
from specrunner.data.datum import Datum, Dimension
from specrunner.data.matrices import with_named_axes
from specrunner.data.names import MISSING_MARKS, axis_labels, folded, is_number
from specrunner.data.tables import Table
from specrunner.errors import Span, SpecError
from specrunner.spec.sections import DataFile


def wide_data(file: DataFile, folder: Path, inline: Mapping[str, Datum]) -> dict[str, Datum]:
    """The matrix, and under each axis's name its labels as a value along that axis."""
    assert file.matrix and file.axes
    down, across = file.axes
    table = _table_with_or_without_header(file, folder, inline.get(across.value))
    header = [name.value for name in file.columns] if file.columns else table.header
    read = {at: read_column(table, at, file.decimal) for at in range(len(header))}
    read = {at: column for at, column in read.items() if header[at] or not column.missing.all()} or read
    first = min(read)
    named = table.layout.header_line is not None and not header[first]
    has_row_labels = named or folded(header[first]) == folded(down.value) or read[first].values.dtype == object
    if not has_row_labels and len(read) > 2 and [at for at in read if not is_number(header[at])] == [first]:
        # As in id, 8, 15, 22. A list of the columns' labels tells, and so do rows that are numbered in turn.
        listed, steps = inline.get(across.value), np.diff(read[first].values)
        has_row_labels = listed.values.size < len(read) if listed else True
        if not listed and (steps != 1).any():
            hint = (
                f"For labels, head it {down.value}. For values, list all the columns' labels as {across.value}: [...]."
            )
            raise SpecError(table.header_span(first), "This column could hold the rows' labels, or values.", hint)
    row_labels = read.pop(first) if has_row_labels and len(read) > 1 else None
    for at, column in read.items():
        if column.values.dtype == object and len(table):
            hint = "A wide table holds numbers, with labels only in its header and its first column."
            raise SpecError(table.span(0, at), f"Column {at + 1} holds text.", hint)
    if flaw := next((column.flaw for column in (row_labels, *read.values()) if column and column.flaw), None):
        raise flaw
    refuse_non_observations(table, file, [*read.values(), *filter(None, [row_labels])], may_have_comments=False)
    places, names = [*read, first], [header[at] for at in read]
    labels = tuple(row_labels.values.tolist()) if row_labels else ()
    headings = tuple(axis_labels(names).tolist()) if any(names) else ()

    def locate(index: tuple[int, ...]) -> Span:
        return table.header_span(places[index[1]]) if index[0] < 0 else table.span(index[0], places[index[1]])

    values, axes = (
        np.column_stack([c.values for c in read.values()]),
        (Dimension(None, labels), Dimension(None, headings)),
    )
    matrix = Datum(values, axes, file.matrix.span, locate, from_file=True, caution=table.caution(labels + headings))
    return with_named_axes(matrix, file, inline)


def _table_with_or_without_header(file: DataFile, folder: Path, listed: Datum | None) -> Table:
    """The file's cells. A first row of numbers is the header if it equals `listed`, or stands out from the data."""
    if file.header is not None or file.columns:
        return open_table(file, folder, (), bool(file.header))
    table = open_table(file, folder, (), has_header=True)
    if not table.header[0] or not all(is_number(name) or name in ("", *MISSING_MARKS) for name in table.header):
        return table
    first_row = axis_labels(table.header)
    if first_row.dtype == object:
        return open_table(file, folder, (), has_header=False)
    if listed is not None and np.array_equal(listed.values, first_row):
        return table
    below = [read_column(table, at, file.decimal).values for at in range(len(first_row))]
    stands_out = [_is_far(label, column) for label, column in zip(first_row, below, strict=True)]
    increases = (np.diff(first_row) > 0).all()
    if listed is None and increases and 2 * sum(stands_out) > len(below):
        return table
    if listed is not None and not (increases and all(stands_out)):
        return open_table(file, folder, (), has_header=False)
    hint = "Say which with header: true or header: false beside path."
    raise SpecError(table.header_span(0), "This row of numbers could be the header or the first row of data.", hint)


def _is_far(label: float, column: np.ndarray) -> bool:
    """Whether `label` lies further from the column's values than they do from each other."""
    values = column[np.isfinite(column)] if column.dtype == float else column[:0]
    return len(values) > 2 and not values.min() - np.ptp(values) <= label <= values.max() + np.ptp(values)
