"""A file's text to columns of text cells, each of which can say where it came from."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from specrunner import limits
from specrunner.data import arrow
from specrunner.data.layout import ONE_COLUMN, WHITESPACE, TableLayout, with_tabs
from specrunner.errors import Span, SpecError
from specrunner.spec.yaml.nodes import SourceText

_LONGEST_ROW_BYTES = 2**21
_RULE = re.compile(r"(?=.*--)[-=:|+ ]+(?=\n)")  # drawn under a header
_SEPARATOR_NAMES = {"\t": "tabs", ",": "commas", ";": "semicolons", WHITESPACE: "spaces"}


@dataclass(frozen=True, eq=False)
class TextTable:
    """Cells as text, without surrounding spaces. Blank rows are left out; repeated names and rows are kept."""

    source: SourceText
    layout: TableLayout
    columns: tuple[pa.Array, ...]
    lines: np.ndarray
    guessed_code_page: str | None = None
    converted: dict[tuple[int, str | None, bool], object] = field(default_factory=dict, repr=False)

    @property
    def header(self) -> tuple[str, ...]:
        return self.layout.header

    def __len__(self) -> int:
        return len(self.lines)

    def cells(self, column: int) -> list[str]:
        return self.columns[column].to_pylist()

    def caution(self, labels: Iterable[object]) -> str:
        """A warning for the report if the letters of these labels rest on a guessed encoding; otherwise empty."""
        if not self.guessed_code_page:
            return ""
        example = next((label for label in labels if isinstance(label, str) and not label.isascii()), None)
        if example is None:
            return ""
        return (
            f"{Path(self.source.file).name} is not Unicode, and was read as {self.guessed_code_page}, which gives "
            f'the label "{example[:60]}". If that is wrong, save the file as UTF-8 or name its encoding in the spec.'
        )

    def span(self, row: int, column: int) -> Span:
        return self._span(int(self.lines[row]), column)

    def header_span(self, column: int) -> Span:
        if self.layout.header_line is None:
            return self._span(self.layout.first_line, column)
        return self._span(self.layout.header_line, max(0, column - self.layout.header_shift))

    def _span(self, line: int, column: int) -> Span:
        excerpt, extents = _cell_extents(self.source, line, self.layout.separator)
        if self.layout.separator == WHITESPACE and line == self.layout.header_line and excerpt.startswith("# "):
            column += 1
        start, length = extents[column] if column < len(extents) else (0, 1)
        return Span(self.source.file, line + 1, start + 1, max(1, length), excerpt)


@lru_cache(maxsize=2)
def _cell_extents(source: SourceText, line: int, separator: str) -> tuple[str, list[tuple[int, int]]]:
    """A line's text, and the start and length of each of its cells."""
    excerpt, sign = _line(source, line), re.escape(separator)
    cell = r'("[^"]*"|\S+)' if separator == WHITESPACE else rf' *((?:"[^"]*")*[^{sign}]*)(?:{sign}|$)'
    return excerpt, [(found.start(1), len(found[1].rstrip())) for found in re.finditer(cell, excerpt)]


def _line(source: SourceText, line: int) -> str:
    """The text of one line, which near the top is found without splitting the whole of a large file."""
    if line < 100 and len(head := source.text[:100_000].split("\n", line + 1)) > line + 1:
        return head[line]
    return source.lines[min(line, len(source.lines) - 1)]


def _line_span(source: SourceText, line: int) -> Span:
    excerpt = _line(source, line)
    return Span(source.file, line + 1, 1, len(excerpt), excerpt)


def split(source: SourceText, layout: TableLayout) -> TextTable:
    """The rows below the header, as columns of text. Raises for a row with the wrong number of cells."""
    width = len(layout.header)
    if width > limits.DATA_COLUMNS:
        raise SpecError(Span(source.file), f"The table has too many columns: the limit is {limits.DATA_COLUMNS:,}.")
    body, separator = _body(source.text, layout)
    lines = _record_lines(body, separator, source, layout.first_line)
    if width * len(lines) > limits.ARRAY_ELEMENTS:
        raise SpecError(Span(source.file), f"The table is too large: the limit is {limits.ARRAY_ELEMENTS:,} cells.")
    skipped: list[int] = []
    uneven: list[pyarrow.csv.InvalidRow] = []

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f'{separator} \t"') and not row.text.startswith("#"):
            uneven.append(row)
            return "error"
        skipped.append(row.number - 1)
        return "skip"

    names = [str(at) for at in range(width)]
    content = body.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_LONGEST_ROW_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip_if_blank,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        if not uneven:
            raise SpecError(
                Span(source.file), f"A row is too long: the limit is {_LONGEST_ROW_BYTES >> 20} MB."
            ) from None
        raise _uneven(source, layout, int(lines[uneven[0].number - 1]), uneven[0].actual_columns) from None
    columns = [pc.utf8_trim_whitespace(column).combine_chunks() for column in table.columns]
    keep = np.zeros(table.num_rows, dtype=bool)
    for column in columns:
        keep |= arrow.numbers(pc.binary_length(column), np.int32) > 0
    kept = tuple(arrow.selected(column, keep) for column in columns)
    return TextTable(source, layout, kept, np.delete(lines, skipped)[keep])


def _body(text: str, layout: TableLayout) -> tuple[str, str]:
    """The rows below the header, in the strict form that Arrow reads, and their separator."""
    start = 0
    for _ in range(layout.first_line):
        start = text.find("\n", start) + 1 or len(text)
    body = text[start:].rstrip("\n\x1a").replace("\ufeff", "").replace("\u200b", "") + "\n"
    if rule := _RULE.match(body):
        body = body[rule.end() :]
    if layout.separator == WHITESPACE:
        body = body.removesuffix("END\n") if body.endswith("\nEND\n") else body  # as BUGS ends a table
        return with_tabs(body), "\t"
    if len(layout.header) > 1:
        body = _without_footnotes(body, layout.separator)
    elif '""' in body:
        body = re.sub('(?m)^""$', "NA", body)  # as pandas writes a missing value that is alone on its row
    if ' "' in body:
        sign = re.escape(layout.separator)
        body = re.sub(rf'(?m)(^|{sign}) *("[^"]*(?:""[^"]*)*") *(?={sign}|$)', r"\1\2", body)
    return body, layout.separator


def _without_footnotes(body: str, separator: str) -> str:
    """The body without closing notes: words alone on their rows, below a blank row or as in `Source: ...`."""
    lines = body[-5000:].split("\n")[1:-1]
    sign = re.escape(separator)
    note = re.compile(rf'("[^\d"][^"]*"|[^\d"+\-−.,{sign}][^{sign}]*){sign}*')
    length = cut = 0
    for line in reversed(lines):
        is_blank = not line.strip(separator + " ")
        if not is_blank and not note.fullmatch(line[:500]):
            break
        length += len(line) + 1
        if is_blank or re.match(r'"?(#|\w+: )', line):
            cut = length
    return body[: len(body) - cut]


def _record_lines(body: str, separator: str, source: SourceText, first_line: int) -> np.ndarray:
    """The line on which each row starts. A quote left open would swallow rows, so it is refused."""
    count = body.count("\n")
    sign = re.escape(separator)
    if '"' not in body or not re.search(rf'"(?<![^{sign}\n]")[^"\n]*+(?:""[^"\n]*+)*+\n', body):
        return np.arange(first_line, first_line + count)
    reader = csv.reader(io.StringIO(body), delimiter=separator, strict=True)
    starts = [0]
    try:
        starts.extend(reader.line_num for _ in reader)
    except csv.Error:
        hint = 'Close it, or remove it. A quote inside a quoted cell is doubled: "5"" nail".'
        raise SpecError(_line_span(source, first_line + starts[-1]), "A quote is left open here.", hint) from None
    return np.array(starts[:-1]) + first_line


def _uneven(source: SourceText, layout: TableLayout, line: int, count: int) -> SpecError:
    """The error for a row with `count` cells, which is not the width of the table."""
    width, separator = len(layout.header), layout.separator
    other = "the header" if layout.header_line is not None else "the table"
    if separator == WHITESPACE:
        hint = 'Cells are separated by spaces here. Write NA for an empty cell, and quote a label of "two words".'
    elif count > width:
        hint = "Put quotes around a cell that holds the separator, such as 1,500."
    else:
        hint = "Write NA for a missing value, and delete any note below the table or start it with #."
    if separator not in (WHITESPACE, ONE_COLUMN):
        hint += f"\nIf cells are not separated by {_SEPARATOR_NAMES.get(separator, separator)}, set separator."
    cells = "1 cell" if count == 1 else f"{count} cells"
    return SpecError(_line_span(source, line), f"This row has {cells}, but {other} has {width}.", hint)
