"""A table with one name per column."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from specrunner.data.columns.cells import NUMBER, ParsedColumn, read_column
from specrunner.data.columns.non_observations import refuse_non_observations
from specrunner.data.datum import Datum, Dimension, unread
from specrunner.data.names import MISSING_MARKS, ROW_LABEL, as_spelt, columns_in_use, folded, is_number, positions_of
from specrunner.data.tables import Table, arrow, read_table
from specrunner.errors import Span, SpecError
from specrunner.spec.sections import DataFile

_CELLS_ALWAYS_READ = 200_000


def open_table(file: DataFile, folder: Path, wanted: Collection[str], has_header: bool) -> Table:
    """The file's text cells, read under its options. `wanted` holds names that the header probably has."""
    path, width = file.location(folder), len(file.columns or ())
    whole_lines = file.wrapped or (width == 1 and not file.separator)
    options: dict[str, Any] = {"sheet": file.sheet, "separator": file.separator, "encoding": file.encoding}
    table = read_table(
        path,
        file.path.span,
        wanted=wanted,
        has_header=has_header,
        whole_lines=whole_lines,
        packed=file.path.packed,
        **options,
    )
    if whole_lines and file.wrapped is not False and len(table.header) == 1:
        table = _unwrapped(table, file, width)
    if file.columns and width != len(table.header):
        message = f"There are {width} names in columns, but {path.name} has {len(table.header)} columns."
        hint = "Give one name for each, in order. If the values run on from line to line, write wrapped: true."
        raise SpecError(file.columns[0].span, message, hint)
    return table


def _unwrapped(table: Table, file: DataFile, width: int) -> Table:
    """A table of whole lines, with their values dealt out to `width` columns if they run on from line to line."""
    head = table.columns[0][:200].to_pylist()
    words, number = " ".join(head).replace(";", " ").split(), "|".join(NUMBER.values())
    has_commas = any(word.endswith(",") or ("," in word and not re.match(number, word)) for word in words)
    value = re.compile(rf"[^\s;{re.escape(file.separator or ',' * has_commas)}]+")
    found = [cell for line in head for cell in value.findall(line)]
    if not file.wrapped and (len(found) == len(head) or 2 * sum(map(is_number, found)) <= len(found)):
        return table
    lines = [value.findall(line) for line in table.cells(0)]
    cells, counts = [cell for line in lines for cell in line], [*map(len, lines)]
    is_grouped = all(re.match(number, line) for line in head)
    if not file.wrapped and len(lines) > 1 and (is_grouped or len(set(counts)) == 1):
        other = "For spaces between thousands, write wrapped: false" if is_grouped else "Otherwise name each column"
        hint = f"If they are all values of this one column, write wrapped: true beside path. {other}."
        raise SpecError(table.span(int(np.argmax(counts)), 0), "This line has several values.", hint)
    if len(cells) % width:
        raise SpecError(table.span(-1, 0), f"There are {len(cells)} values, which do not fill {width} columns evenly.")
    columns, layout = (
        [arrow.texts(cells[at::width]) for at in range(width)],
        table.layout._replace(header=("",) * width),
    )
    starts = np.repeat(table.lines, counts)[::width]
    return replace(table, layout=layout, columns=columns, lines=starts, numbers=None, converted={})


def column_data(file: DataFile, folder: Path, used: Collection[str] | None) -> dict[str, Datum]:
    """Each column by its name, with all rows. Of a large file, only the columns in `used` are converted."""
    table = _table_with_names(file, folder, used or ())
    names = [name.value for name in file.columns] if file.columns else _header_names(table, used or ())
    as_labels = set(positions_of(file.labels, names))
    dropped_by = positions_of(file.drop_missing, names) if isinstance(file.drop_missing, tuple) else []
    wanted = columns_in_use(used, names)
    in_use = [at for at, name in enumerate(names) if name and name in wanted]
    is_small = len(table) * len(names) <= _CELLS_ALWAYS_READ
    columns = {
        at: read_column(table, at, file.decimal, at in as_labels)
        for at in (range(len(names)) if is_small else {*in_use, *dropped_by})
    }
    refuse_non_observations(table, file, list(columns.values()), may_have_comments=0 not in as_labels)
    data: dict[str, Datum] = {}
    for at, name in enumerate(names):
        span = file.columns[at].span if file.columns else table.header_span(at)
        datum = _datum(table, at, columns[at], span) if at in columns else unread(len(table), span)
        if name in data:
            flaw = SpecError(span, f"Two columns are named {name}.", "Rename or delete one of them.")
            datum = replace(datum, unreadable=flaw)
        is_spare = name == ROW_LABEL and not table.header[at] and name not in (used or ())
        if name and not (is_spare and _is_row_counter(datum.values)):
            data[name] = datum
    return data


def _table_with_names(file: DataFile, folder: Path, used: Collection[str]) -> Table:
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
    joined = re.split("[,;\t|:]", table.header[0]) if len(table.header) == 1 else []
    if len(joined) > 1 and set(map(folded, joined)) & set(map(folded, used)):
        hint = "Split them, as a spreadsheet's Text to Columns does, or set separator."
        raise SpecError(table.header_span(0), "All of the columns are in one cell here.", hint)
    return table


def _header_names(table: Table, used: Collection[str]) -> list[str]:
    """The header in the spec's spelling, with a name for a first column that has none."""
    names, sample = list(table.header), table.layout.sample
    in_use = (at for at, name in enumerate(names) if name or any(row.cells[at : at + 1] != ("",) for row in sample))
    if not names[first := next(in_use, 0)] and ROW_LABEL not in names:
        names[first] = ROW_LABEL
    return as_spelt(names, used)


def _is_row_counter(values: np.ndarray) -> bool:
    return values.dtype == float and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _datum(table: Table, at: int, column: ParsedColumn, span: Span) -> Datum:
    caution = table.caution(column.values) if column.values.dtype == object else ""
    return Datum(column.values, (Dimension("row"),), span, lambda i: table.span(i[0], at), True, column.flaw, caution)
