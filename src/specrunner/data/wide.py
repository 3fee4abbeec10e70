"""A wide table: one name with two named axes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from specrunner.data.cells import read_column
from specrunner.data.columns import open_table, refuse_no_rows
from specrunner.data.datum import Datum, Dimension
from specrunner.data.layout import MISSING_MARKS, is_number
from specrunner.data.names import folded
from specrunner.data.non_observations import refuse_summary_row
from specrunner.data.rows import complete_rows
from specrunner.data.splitting import TextTable
from specrunner.errors import Span, SpecError
from specrunner.spec.forms import Text
from specrunner.spec.sections import DataFile


def wide_data(file: DataFile, folder: Path, inline: Mapping[str, Datum]) -> dict[str, Datum]:
    """The matrix, and under each axis's name its labels as a value along that axis."""
    assert file.matrix and file.axes
    down, across = file.axes
    if file.matrix.value in (down.value, across.value):
        raise SpecError(file.matrix.span, "The matrix needs a name that differs from those of its axes.")
    table = _table_with_or_without_header(file, folder, inline.get(across.value))
    header = [name.value for name in file.columns] if file.columns else table.header
    read = {at: read_column(table, at, file.decimal) for at in range(len(header))}
    read = {at: column for at, column in read.items() if header[at] or not column.missing.all()} or read
    first = min(read)
    named = table.layout.header_line is not None and not header[first]
    has_row_labels = named or folded(header[first]) == folded(down.value) or read[first].values.dtype == object
    row_labels = read.pop(first) if has_row_labels and len(read) > 1 else None
    for at, column in read.items():
        if column.values.dtype == object and len(table):
            hint = "A wide table holds numbers, with labels only in its header and its first column."
            raise SpecError(table.span(0, at), f"Column {at + 1} holds text.", hint)
    if flaw := next((column.flaw for column in (row_labels, *read.values()) if column and column.flaw), None):
        raise flaw
    refuse_summary_row(table, [*read.values(), *filter(None, [row_labels])])
    refuse_no_rows(table)
    required = [column.values for column in read.values() if file.drop_missing]
    rows, places = np.flatnonzero(complete_rows(required, len(table), file)), list(read)

    row_names = row_labels.values if row_labels else None
    down_axis = _axis_labels(down, row_names, len(table), inline, lambda at: table.span(at, first))
    if len(rows) < len(table):
        down_axis = _labelled(down, down_axis.values[rows], down_axis.span, lambda at: table.span(rows[at], first))
    names = _header_labels([header[at] for at in places])
    across_axis = _axis_labels(across, names, len(places), inline, lambda at: table.header_span(places[at]))
    matrix = Datum(
        np.column_stack([column.values for column in read.values()])[rows],
        down_axis.dimensions + across_axis.dimensions,
        file.matrix.span,
        lambda index: table.span(rows[index[0]], places[index[1]]),
        from_file=True,
        caution=table.caution([*down_axis.values, *across_axis.values]),
        kept_rows=rows if len(rows) < len(table) else None,
    )
    return {file.matrix.value: matrix, down.value: down_axis, across.value: across_axis}


def _header_labels(names: list[str]) -> np.ndarray | None:
    """The labels in a header: numbers if all of them are, otherwise text; None if the header is blank."""
    if not any(names):
        return None
    try:
        if all(is_number(name) and not (name[0] == "0" and name[1:2].isdigit()) for name in names):
            return np.array([float(name.replace(",", ".")) for name in names])
    except ValueError:
        pass
    return np.array([name or None for name in names], dtype=object)


def _table_with_or_without_header(file: DataFile, folder: Path, listed: Datum | None) -> TextTable:
    """The file's cells. A first row of numbers is the header if it equals `listed`, or stands out from the data."""
    if file.header is not None or file.columns:
        return open_table(file, folder, (), bool(file.header))
    table = open_table(file, folder, (), has_header=True)
    if not table.header[0] or not all(is_number(name) or name in ("", *MISSING_MARKS) for name in table.header):
        return table
    first_row = _header_labels(list(table.header))
    if first_row is None or first_row.dtype == object:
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


def _axis_labels(
    name: Text, from_file: np.ndarray | None, size: int, inline: Mapping[str, Datum], locate: Callable[[int], Span]
) -> Datum:
    """An axis's labels: those of a list under data with its name, or else the file's, or else 0, 1, and so on."""
    given = inline.get(name.value)
    if given is None:
        return _labelled(name, np.arange(float(size)) if from_file is None else from_file, name.span, locate)
    if given.values.shape != (size,):
        message = f"{name.value} labels an axis of length {size}, so it must be a list of {size} values."
        raise SpecError(given.span, message, "If the first column names the rows, head it with that axis's name.")
    if from_file is not None and set(from_file) == set(given.values) and list(from_file) != list(given.values):
        hint = "List them in the file's order, or leave the list out."
        raise SpecError(given.span, f"{name.value} has the file's labels in another order.", hint)
    return replace(_labelled(name, given.values, given.span, lambda at: given.locate((at,))), from_file=False)


def _labelled(name: Text, values: np.ndarray, span: Span, locate: Callable[[int], Span]) -> Datum:
    """The labels as a value along their own axis. Raises for one that is missing or repeated."""
    labels, seen = tuple(values.tolist()), set()
    for at, label in enumerate(labels):
        if label is None or label != label or label in seen:
            problem = "appears twice" if label in seen else "is missing"
            raise SpecError(locate(at), f"This label of {name.value} {problem}.", "Give each a label of its own.")
        seen.add(label)
    return Datum(values, (Dimension(name.value, labels),), span, lambda index: locate(index[0]), from_file=True)
