"""The table in a text file or a workbook, as people save it, as cells that each know their place."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from specrunner import limits
from specrunner.data.formats import Packed, open_file
from specrunner.data.formats.binary import refuse_too_large
from specrunner.data.names import folded
from specrunner.data.tables import arrow, splitting
from specrunner.data.tables.layout import Row, TableLayout, find_layout, notes_line
from specrunner.errors import Span, SpecError, listed, suggestion
from specrunner.spec.files import code_page_caution
from specrunner.spec.forms import Text
from specrunner.spec.yaml.nodes import SourceText

_SAMPLE_LINES, _SAMPLE_CHARACTERS, _NOTE_CHARACTERS = 250, 2_000_000, 5000


@dataclass(frozen=True, eq=False)
class Table:
    """Cells as text, without surrounding spaces. Blank rows are left out; repeated names and rows are kept.

    `place` gives the span of a line and column. `numbers` has a workbook's own numbers by column, and NaN elsewhere.
    """

    layout: TableLayout
    columns: list[pa.Array]
    lines: np.ndarray
    place: Callable[[int, int], Span]
    numbers: np.ndarray | None = None
    sheet: str | None = None
    guessed_code_page: str | None = None
    converted: dict[object, Any] = field(default_factory=dict, repr=False)

    @property
    def header(self) -> tuple[str, ...]:
        return self.layout.header

    def __len__(self) -> int:
        return len(self.lines)

    def cells(self, column: int) -> list[str]:
        return self.columns[column].to_pylist()

    def caution(self, labels: Iterable[object]) -> str:
        return code_page_caution(self.header_span(0).file, self.guessed_code_page, labels)

    def span(self, row: int, column: int) -> Span:
        return self.place(int(self.lines[row]), column)

    def header_span(self, column: int) -> Span:
        line = self.layout.first_line if self.layout.header_line is None else self.layout.header_line
        return self.place(line, max(0, column - self.layout.header_shift))


def read_table(
    path: Path,
    span: Span | None = None,
    *,
    wanted: Collection[str] = (),
    sheet: Text | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    has_header: bool = True,
    whole_lines: bool = False,
    packed: Packed | None = None,
) -> Table:
    """The table in a text file or a workbook. An unchanged file is read only once.

    `span` is where the file was named. `wanted` holds names that the header probably has, which helps to tell it from
    a title, and one sheet from another. With `whole_lines`, text is one column. `packed` stands in for the file.
    """
    span, file = span or Span(str(path)), str(path)
    contents = open_file(path, span, encoding, packed)
    if contents.values is not None:
        raise SpecError(span, "This must be a table in a text file or a workbook.", "Save it as CSV.")
    if None not in contents.sheets and (separator or encoding):
        raise SpecError(span, "A workbook has neither a separator nor an encoding.", "Remove that option.")

    def layout_of(name: str | None) -> TableLayout:
        if not isinstance(text := contents.sheets[name], str):
            return find_layout(_typed_rows(text, 0)[:_SAMPLE_LINES], file, ",", has_header, wanted)
        lines = _visible(text[:_SAMPLE_CHARACTERS]).split("\n", _SAMPLE_LINES)
        head = "\n".join(lines[: _SAMPLE_LINES if len(text) <= _SAMPLE_CHARACTERS else max(1, len(lines) - 1)])
        sign = "," if name is not None else splitting.ONE_COLUMN if whole_lines else separator
        if declared := re.match(r'"?sep=([ !#-~\t])"?\n', head):
            sign, head = sign or declared[1], head[declared.end() - 1 :]
        sign = sign or splitting.separator_of(head, wanted if has_header else ())
        return find_layout(splitting.rows_of(head, sign, file), file, sign, has_header, wanted, head.split("\n"))

    name = _named_sheet(contents.sheets, sheet) if sheet else None
    if not sheet and None not in contents.sheets:
        filled = [name for name, rows in contents.sheets.items() if any(str(c).strip() for row in rows for c in row)]
        if not filled:
            raise SpecError(span, "The workbook is empty.")
        matches = {n: len({*map(folded, wanted)} & {*map(folded, layout_of(n).header)}) for n in filled}
        name, *rivals = (n for n in filled if matches[n] == max(matches.values()))
        if rivals:
            hint = f"Choose one, as in file: {{path: {path.name}, sheet: {name}}}."
            raise SpecError(span, f"The workbook has several sheets: {listed(filled)}.", hint)
    layout, cells = layout_of(name), contents.sheets[name]
    if (name, layout) not in contents.tables:
        table = _text_table(SourceText(file, cells), layout) if isinstance(cells, str) else _sheet(file, cells, layout)
        contents.tables[name, layout] = replace(table, sheet=name, guessed_code_page=contents.guessed_code_page)
    return contents.tables[name, layout]


def _named_sheet(sheets: Iterable[str | None], sheet: Text) -> str:
    names = [name for name in sheets if name is not None]
    if not names:
        raise SpecError(sheet.span, "Only a workbook has sheets.", "Remove sheet.")
    choices = {str(number): name for number, name in enumerate(names, 1)} | {folded(name): name for name in names}
    if folded(sheet.value) not in choices:
        raise SpecError(sheet.span, f"There is no sheet {sheet.value}.", suggestion(sheet.value, names, "sheets"))
    return choices[folded(sheet.value)]


def _visible(text: str) -> str:
    return text.replace("\ufeff", "").replace("\u200b", "").rstrip("\n\x1a")


def _text_table(source: SourceText, layout: TableLayout) -> Table:
    separator, width, start = layout.separator, len(layout.header), layout.first_line
    body = _visible("".join(source.text.split("\n", start)[start:]))
    end = start + body.count("\n")
    refuse_too_large(Span(source.file), cells=width * (end - start))
    tail = body[body.rfind("\n", 0, max(0, len(body) - _NOTE_CHARACTERS)) + 1 :]
    if notes := notes_line(splitting.rows_of(tail, separator, source.file, end - tail.count("\n")), layout):
        body = body.rsplit("\n", end - notes + 1)[0]
    if width == 1 and '""' in body:
        body = re.sub('(?m)^""$', "NA", body)  # as pandas writes a missing value that is alone on its row
    columns, lines, uneven = splitting.split(body, separator, width, source.file)
    splitting.refuse_open_quotes(source, separator, lines + start)
    for line, count in uneven.items():
        if not source.lines[start + line].startswith("#"):
            raise splitting.uneven_row(source, separator, start + line, count, width)
    keep = np.logical_or.reduce([arrow.numbers(pc.binary_length(column), np.int32) > 0 for column in columns])
    columns = [arrow.selected(column, keep) for column in columns]
    return Table(layout, columns, lines[0][keep] + start, partial(splitting.cell_span, source, separator))


def _typed_rows(cells: list[list[Any]], start: int) -> list[Row]:
    """A sheet's filled rows from `start`, each cell as it would read as a label."""

    def shown(cell: Any) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0")
        return cell and _visible(unicodedata.normalize("NFC", " ".join(str(cell).splitlines()))).strip()

    width = max(map(len, cells), default=0)
    rows = (
        Row(at, at + 1, (*map(shown, row), *[""] * (width - len(row)))) for at, row in enumerate(cells[start:], start)
    )
    return [row for row in rows if row.filled]


def _sheet(file: str, cells: list[list[Any]], layout: TableLayout) -> Table:
    rows, width = _typed_rows(cells, layout.first_line), len(layout.header)
    if width > limits.DATA_COLUMNS:
        raise SpecError(Span(file), f"The table has too many columns: the limit is {limits.DATA_COLUMNS:,}.")
    notes = notes_line(rows, layout) or len(cells)
    rows = [row for row in rows if row.line < notes]
    numbers = np.array([[c if isinstance(c, float) else np.nan for c in cells[row.line]] for row in rows])
    columns = [arrow.texts([row.cells[at] for row in rows]) for at in range(width)]
    lines = np.array([row.line for row in rows], dtype=int)
    return Table(layout, columns, lines, lambda line, at: Span(file, line + 1, at + 1), numbers.reshape(-1, width).T)
