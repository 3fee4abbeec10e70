"""A table with one name per column."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from specrunner.data.cells import ParsedColumn, read_column
from specrunner.data.datum import Datum, Dimension
from specrunner.data.layout import MISSING_MARKS, is_number
from specrunner.data.names import folded, positions_of
from specrunner.data.non_observations import refuse_commented_row, refuse_summary_row
from specrunner.data.splitting import TextTable
from specrunner.data.tables import read_table
from specrunner.errors import Span, SpecError
from specrunner.spec.sections import DataFile

ROW_LABEL = "row_label"
_CELLS_ALWAYS_READ = 200_000


def open_table(file: DataFile, folder: Path, wanted: Collection[str], has_header: bool) -> TextTable:
    """The file's text cells, read under its options. `wanted` holds names that the header probably has."""
    path = file.location(folder)
    width = len(file.columns) if file.columns else None
    table = read_table(
        path,
        file.path.span,
        wanted=wanted,
        sheet=file.sheet,
        separator=file.separator,
        encoding=file.encoding,
        has_header=has_header,
        width=width,
        packed=file.path.packed,
    )
    if file.columns and width != len(table.header):
        message = f"There are {width} names in columns, but {path.name} has {len(table.header)} columns."
        raise SpecError(file.columns[0].span, message, "Give one name for each, in order.")
    return table


def column_data(file: DataFile, folder: Path, used: Collection[str] | None) -> dict[str, Datum]:
    """Each column by its name, with all rows. Of a large file, only the columns in `used` are converted."""
    table = _table_with_names(file, folder, used or ())
    names = [name.value for name in file.columns] if file.columns else _header_names(table, used or ())
    as_labels = set(positions_of(file.labels, names))
    dropped_by = positions_of(file.drop_missing, names) if isinstance(file.drop_missing, tuple) else []
    in_use = [at for at, name in enumerate(names) if name and (used is None or name in used)]
    is_small = len(table) * len(names) <= _CELLS_ALWAYS_READ
    columns = {
        at: read_column(table, at, file.decimal, at in as_labels)
        for at in (range(len(names)) if is_small else {*in_use, *dropped_by})
    }
    refuse_summary_row(table, list(columns.values()))
    if 0 not in as_labels:
        refuse_commented_row(table)
    refuse_no_rows(table)
    data: dict[str, Datum] = {}
    for at, name in enumerate(names):
        span = file.columns[at].span if file.columns else table.header_span(at)
        column = columns.get(at) or _unread_column(table, span)
        if name in data:
            message = f"Two columns are named {name}."
            column = ParsedColumn(column.values, SpecError(span, message, "Rename or delete one of them."))
        is_index = (
            name == ROW_LABEL and not table.header[at] and name not in (used or ()) and _is_row_counter(column.values)
        )
        if name and not is_index:
            data[name] = _datum(table, at, column, span)
    return data


def _table_with_names(file: DataFile, folder: Path, used: Collection[str]) -> TextTable:
    """The file's cells, with a header if it has one. Raises if the columns have no names, or are not split."""
    has_header = file.has_header
    if not has_header and not file.columns:
        raise SpecError(file.span, "A file without a header needs names.", "Give them as columns: [x, y].")
    table = open_table(file, folder, used, has_header)
    if file.columns and file.header is None and len(table):
        first_row = [folded(column[0].as_py()) for column in table.columns]
        if first_row == [folded(name.value) for name in file.columns]:
            return open_table(file, folder, used, has_header=True)
    is_data = all(is_number(name) or name in ("", *MISSING_MARKS) for name in table.header)
    if has_header and file.header is None and is_data and not set(table.header) & set(used):
        hint = f"Add one, or name the columns in the spec: file: {{path: {file.path.value}, columns: [x, y]}}."
        raise SpecError(table.header_span(0), "The file has no header: its first row holds numbers.", hint)
    joined = re.split("[,;\t]", table.header[0]) if len(table.header) == 1 else []
    if len(joined) > 1 and set(map(folded, joined)) & set(map(folded, used)):
        hint = "Split them, as a spreadsheet's Text to Columns does, or set separator."
        raise SpecError(table.header_span(0), "All of the columns are in one cell here.", hint)
    return table


def _header_names(table: TextTable, used: Collection[str]) -> list[str]:
    """The header, in which a name takes the spec's spelling if they differ only in letter case or spaces."""
    names = list(table.header)
    first = next(
        (
            at
            for at, name in enumerate(names)
            if name or any(r.cells[at : at + 1] != ("",) for r in table.layout.sample)
        ),
        0,
    )
    if not names[first] and ROW_LABEL not in names:
        names[first] = ROW_LABEL
    places: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        places.setdefault(folded(name), []).append(at)
    spellings: dict[str, list[str]] = {}
    for name in used:
        spellings.setdefault(folded(name), []).append(name)
    for key, (name, *others) in spellings.items():
        if not others and len(places.get(key, ())) == 1:
            names[places[key][0]] = name
    return names


def _is_row_counter(values: np.ndarray) -> bool:
    return values.dtype == float and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _unread_column(table: TextTable, span: Span) -> ParsedColumn:
    flaw = SpecError(span, "This column of a large file was not read, since the model does not use it.")
    return ParsedColumn(np.broadcast_to(np.nan, len(table)), flaw)


def _datum(table: TextTable, at: int, column: ParsedColumn, span: Span) -> Datum:
    return Datum(
        column.values,
        (Dimension("row"),),
        span,
        lambda index: table.span(index[0], at),
        from_file=True,
        unreadable=column.flaw,
        caution=table.caution(column.values) if column.values.dtype == object else "",
    )


def refuse_no_rows(table: TextTable) -> None:
    if not len(table):
        raise SpecError(table.header_span(0), "The file has a header but no rows.", "For no data, write y: [].")
