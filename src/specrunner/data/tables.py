"""Finding the table in a text or a workbook: on which sheet, below what title, and above what notes."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from specrunner import limits
from specrunner.data.formats import Contents, Packed, open_file, refuse_too_large
from specrunner.data.names import MISSING_MARKS, folded, is_number
from specrunner.data.splitting import MOST_TITLE_ROWS, Block, Grid, Row, separator_of
from specrunner.errors import Span, SpecError, listed, suggestion
from specrunner.spec.files import code_page_caution
from specrunner.spec.forms import Text

_SAMPLE_LINES = 250
_RULE = re.compile(r"(?=.*--)[-=:|+ ]+")  # drawn under a header
_TITLE = re.compile(r"(?i)\b(?!nan\b|inf\b|null\b)[^\W\d]{3}.*[ :]")


class Table:
    """The cells below a header, without blank rows. `wanted` holds names that the header probably has, unlike a title.

    Each of `columns` is one string, with a NUL before each cell: a million strings would take ten times the memory.
    `top` is the header's row, or else the first. `sample` has the first rows, and `lines` the line of every one.
    """

    def __init__(
        self, contents: Contents, sheet: str | None, wanted: frozenset[str], separator: str | None, has_header: bool
    ) -> None:
        lines, start = contents.sheets[sheet], 0
        if sheet is None and (declared := re.fullmatch(r'"?sep=([ !#-~\t])"?', lines[0])):
            separator, start = separator or declared[1], 1
        separator = "" if sheet else separator or separator_of(lines[start:_SAMPLE_LINES], wanted if has_header else ())
        self.contents, self.grid = contents, Grid(str(contents.path), lines, separator)
        rows = [row for row in self.grid.rows(start, _SAMPLE_LINES) if any(row.cells)]
        table = [row.cells for row in rows if not row.is_comment]
        if not table:
            raise SpecError(Span(self.grid.file), "The file holds no table.", "It needs a row for each observation.")
        if max(map(len, table)) > limits.DATA_COLUMNS:
            raise SpecError(contents.span, f"The table has too many columns: the limit is {limits.DATA_COLUMNS:,}.")
        # The width is that of most rows of data, which are those with numbers if any have them.
        data = [cells for cells in table if any(map(is_number, cells))]
        widths = [*map(len, data if 2 * len(data) >= len(table) else table)]
        width = max({*widths}, key=lambda width: (widths.count(width), width))
        self.top = _header(rows, width, wanted) if has_header else _below_title(rows, width)
        self.header, self.sample, self._shift = ("",) * width, rows[rows.index(self.top) + has_header :], 0
        start = self._read_header(width) if has_header else self.top.line
        end = next(at + 1 for at in reversed(range(len(lines))) if str(lines[at]).strip(f"{separator} "))
        refuse_too_large(contents.span, cells=width * end)
        notes = _notes_line(self.grid.rows(max(self.top.line, end - _SAMPLE_LINES), end), len(self.header))
        self.fill(self.header, self.grid.blocks(start, notes or end, len(self.header)))

    def _read_header(self, width: int) -> int:
        """Take the columns' names from the top row, and return the line on which the cells start."""
        names, body = _names(self.top, width), self.sample
        start = body.pop(0).end if body and _RULE.fullmatch("|".join(body[0].cells)) else self.top.end
        # R writes no name above the row names; other programs end each row, but not the header, with a separator.
        ends_blank = all(not row.cells[-1] for row in body if len(row.cells) == width)
        # Unquoted and between commas, the extra cell could be the second half of a decimal number.
        could_be_r = self.grid.separator != "," or '"' in self.grid.lines[self.top.line]
        has_row_names = could_be_r and len({row.cells[0] for row in body}) == len(body)
        self._shift = int(len(names) == width - 1 and not ends_blank and has_row_names)
        names = ("",) * self._shift + names + ("",) * (width - len(names)) * ends_blank
        self.header = names if any(names[width:]) else names[:width]
        return start

    def fill(self, header: tuple[str, ...], blocks: Iterable[Block]) -> "Table":
        parts = [(lines, [*map("\0".join, columns)]) for lines, columns in blocks]
        self.header, self.lines = header, np.concatenate([lines for lines, _ in parts])
        self.columns = [
            "\0".join(["", *(cells[at] for lines, cells in parts if len(lines))]) for at in range(len(header))
        ]
        return self

    def __len__(self) -> int:
        return len(self.lines)

    def cells(self, column: int) -> list[str]:
        return [*map(str.strip, self.columns[column].split("\0")[1:])]

    def caution(self, labels: Iterable[object]) -> str:
        return code_page_caution(self.grid.file, self.contents.guessed_code_page, labels)

    def span(self, row: int, column: int) -> Span:
        return self.grid.span(int(self.lines[row]), column)

    def header_span(self, column: int) -> Span:
        return self.grid.span(self.top.line, max(0, column - self._shift))


table_of = lru_cache(maxsize=16)(Table)


def read_table(path: Path, wanted: Collection[str] = (), packed: Packed | None = None) -> Table:
    """The table in a text file or a workbook, or in `packed` in its place. An unchanged file is read only once."""
    contents = open_file(path, Span(str(path)), None, packed)
    if contents.values is not None:
        raise SpecError(contents.span, "This must be a table in a text file or a workbook.", "Save it as CSV.")
    return table_of(contents, sheet_of(contents, None, wanted), frozenset(wanted), None, True)


def sheet_of(contents: Contents, sheet: Text | None, wanted: Collection[str]) -> str | None:
    """The name of the chosen sheet, or else of the filled one with the most `wanted` columns; None for a text."""
    names = [name for name in contents.sheets if name]
    if sheet and contents.sheets:
        choices = {str(number): name for number, name in enumerate(names, 1)} | {folded(name): name for name in names}
        if folded(sheet.value) not in choices:
            hint = suggestion(sheet.value, names, "sheets") or "Only a workbook has sheets."
            raise SpecError(sheet.span, f"There is no sheet {sheet.value}.", hint)
        return choices[folded(sheet.value)]
    filled = [name for name in names if any(str(cell).strip() for row in contents.sheets[name] for cell in row)]
    headers = {name: table_of(contents, name, frozenset(wanted), None, True).header for name in filled or names}
    matches = {name: len({*map(folded, wanted)} & {*map(folded, header)}) for name, header in headers.items()}
    best = [name for name in matches if matches[name] == max(matches.values())]
    if len(best) > 1:
        hint = f"Choose one, as in file: {{path: {contents.path.name}, sheet: {best[0]}}}."
        raise SpecError(contents.span, f"The workbook has several sheets: {listed(filled)}.", hint)
    return best[0] if best else None


def _notes_line(rows: Iterable[Row], width: int) -> int | None:
    """Where closing notes start in the last rows: words alone, below a blank row or as in `Source: ...`."""
    start = None
    for above, row in reversed([*pairwise(row for row in rows if any(row.cells))]):
        ends_bugs_table = row.cells == ("END",) and (width > 1 or is_number(above.cells[0]))
        is_words = not any(row.cells[1:]) and width > 1 and re.match(r"[^-+−\d.,]", row.cells[0])
        if not (ends_bugs_table or is_words):
            break
        if ends_bugs_table or above.end < row.line or re.match(r"#|\w+: ", row.cells[0]):
            start = row.line
    return start


def _below_title(rows: list[Row], width: int) -> Row:
    """The first row of a table with no header. Above one column of numbers, a lone word may be a flawed value."""
    has_numbers = 2 * sum(is_number(re.split(r"[\s;]", row.cells[0])[0]) for row in rows) >= len(rows)
    titles = [row for row in rows if row.is_title and (width > 1 or (has_numbers and _TITLE.search(row.cells[0])))]
    return next((row for row in rows if not row.is_comment and row not in titles), rows[0])


def _names(header: Row, width: int) -> tuple[str, ...]:
    """The column names in a row, without the marks that NumPy, pandas and BUGS add."""
    names = [" ".join(cell.split()) for cell in header.cells]
    # NumPy writes its header as a comment, with whatever separator was typed into it.
    if names[0].startswith("#") and (names[0] != "#" or len(names) != width or "," in names[-1]):
        words = re.findall(r"[^\s,;]+", " ".join(names)[1:])
        names = words if len(words) == width else [names[0][1:].strip(), *names[1:]][names[0] == "#" :] or names
    # The first is pandas' name for a blank header, and the second BUGS's sign of a column.
    return tuple("" if name == "Unnamed: 0" else name.removesuffix("[]") for name in names)


def _header(rows: list[Row], width: int, wanted: Collection[str]) -> Row:
    """Of the rows above the first row of data, the one that looks most like a header."""
    names, table = {*map(folded, wanted)}, [row.cells for row in rows if len(row.cells) == width]
    in_use = {at for cells in table[len(table) // 2 :] for at, cell in enumerate(cells) if cell}
    numeric = {at for at in in_use if 2 * sum(is_number(cells[at]) for cells in table) >= len(table)}
    likeness: dict[Row, tuple[int, ...]] = {}
    for above, row in pairwise([Row(0, 0, ()), *rows[:MOST_TITLE_ROWS]]):
        cells = _names(row, width)
        is_data = len(cells) == width and any(is_number(cells[at]) or cells[at] in MISSING_MARKS for at in numeric)
        if is_data and likeness and not row.is_comment:
            break
        found, filled = len(names.intersection(map(folded, cells))), {at for at, cell in enumerate(cells) if cell}
        is_wide = width - 1 <= len(cells) and len(in_use - {0}) <= len(filled) and not any(cells[width:])
        if found or (is_wide and not (row.is_title and len(row.cells) == width and len(in_use) > 1)):
            is_full, is_wordy = len(cells) == width and in_use - {0} <= filled, not any(map(is_number, cells))
            likeness[row] = found, is_full, not row.is_comment, is_wordy, above.end < row.line
            if not numeric and not row.is_comment and (found or not names):
                break
    return max(likeness, key=likeness.__getitem__, default=rows[0])
