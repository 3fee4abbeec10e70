"""Where the table is among a file's rows: below any title, with or without a header, and above any notes."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from specrunner.data.names import MISSING_MARKS, folded, is_number
from specrunner.errors import Span, SpecError

MOST_TITLE_ROWS = 50
_RULE = re.compile(r"(?=.*--)[-=:|+ ]+")  # drawn under a header


class Row(NamedTuple):
    """One row of cells. `line` is its first line, from 0, and `end` the line after its last."""

    line: int
    end: int
    cells: tuple[str, ...]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#")


class TableLayout(NamedTuple):
    """Where a table starts. `header_shift` is 1 if the file has no name above the first column."""

    separator: str
    header: tuple[str, ...]
    header_line: int | None
    header_shift: int
    first_line: int
    sample: tuple[Row, ...]


def find_layout(
    rows: list[Row], file: str, separator: str, has_header: bool, wanted: Collection[str], lines: Sequence[str] = ()
) -> TableLayout:
    """A table's layout, from its first rows, their `lines` if it is text, and names that its header probably has."""
    if all(row.is_comment for row in rows):
        raise SpecError(Span(file), "The file holds no table.", "It needs a header, then a row for each observation.")
    width = _usual_width(rows)
    if not has_header:
        first = _below_title(rows, width)
        return TableLayout(separator, ("",) * width, None, 0, rows[first].line, tuple(rows[first:]))
    header = _header(rows, width, wanted)
    body, names, start = rows[rows.index(header) + 1 :], _names(header, width), header.end
    if body and _RULE.fullmatch("|".join(body[0].cells)):
        start = body.pop(0).end
    # R writes no name above the row names; other programs end each row, but not the header, with a separator.
    ends_blank = all(not row.cells[-1] for row in body if len(row.cells) == width)
    # Unquoted and between commas, the extra cell could be the second half of a decimal number.
    could_be_r = separator != "," or '"' in "".join(lines[header.line : header.end])
    has_row_names = could_be_r and len({row.cells[0] for row in body}) == len(body)
    shift = int(len(names) == width - 1 and not ends_blank and has_row_names)
    if len(names) < width and ends_blank:
        names += ("",) * (width - len(names))
    while len(names) > width and not names[-1]:
        names = names[:-1]
    return TableLayout(separator, ("",) * shift + names, header.line, shift, start, tuple(body))


def notes_line(rows: list[Row], layout: TableLayout) -> int | None:
    """Where closing notes start in the last rows: words alone, below a blank row or as in `Source: ...`."""
    start = None
    for above, row in reversed([*pairwise(rows)]):
        ends_bugs_table = row.cells == ("END",) and (len(layout.header) > 1 or is_number(above.cells[0]))
        is_words = row.filled == 1 and len(layout.header) > 1 and re.match(r"[^-+−\d.,]", row.cells[0])
        if row.line < layout.first_line or not (ends_bugs_table or is_words):
            break
        if ends_bugs_table or above.end < row.line or re.match(r"#|\w+: ", row.cells[0]):
            start = row.line
    return start


def _below_title(rows: list[Row], width: int) -> int:
    """The first row of a table with no header. Above one column of numbers, a lone word may be a flawed value."""
    first = next((at for at, row in enumerate(rows) if not row.is_comment and not _is_title(row, width)), 0)
    number = next((at for at, row in enumerate(rows) if is_number(re.split("[\\s;]", row.cells[0])[0])), first)
    if width == 1 and first < number <= len(rows) / 2:
        titles = [row for row in rows[first:number] if row.cells[0] not in MISSING_MARKS]
        if titles and re.search(r"[^\W\d]{2}.*( |:)", titles[0].cells[0]) and titles[0] == rows[first]:
            return rows.index(titles[-1]) + 1
    return first


def _usual_width(rows: list[Row]) -> int:
    """The commonest number of cells among the rows of data, which are those with numbers if any have them."""
    table = [row for row in rows if not row.is_comment] or rows
    data = [row for row in table if any(map(is_number, row.cells))]
    counts = Counter(len(row.cells) for row in (data if 2 * len(data) >= len(table) else table))
    return max(counts, key=lambda width: (counts[width], width))


def _names(header: Row, width: int) -> tuple[str, ...]:
    """The column names in a row, without the marks that NumPy, pandas and BUGS add."""
    names = [" ".join(cell.split()) for cell in header.cells]
    # NumPy writes its header as a comment, with whatever separator was typed into it.
    if names[0].startswith("#") and (names[0] != "#" or len(names) != width or "," in names[-1]):
        words = re.findall(r"[^\s,;]+", " ".join(names)[1:])
        names = words if len(words) == width else [names[0][1:].strip(), *names[1:]][names[0] == "#" :] or names
    # The first is pandas' name for a blank header, and the second BUGS's sign of a column.
    return tuple("" if name == "Unnamed: 0" else name.removesuffix("[]") for name in names)


def _is_title(row: Row, width: int) -> bool:
    return not any(map(is_number, row.cells)) and row.filled == 1 and bool(row.cells[0]) and width > 1


def _header(rows: list[Row], width: int, wanted: Collection[str]) -> Row:
    """Of the rows above the first full row of data, the one that looks most like a header."""
    names = {folded(name) for name in wanted}
    table = [row for row in rows if len(row.cells) == width] or rows
    in_use = {at for row in table[len(table) // 2 :] for at, cell in enumerate(row.cells) if cell}
    needed = len(in_use - {0}) or 1
    numeric = {
        at for at in in_use if 2 * sum(at < len(r.cells) and is_number(r.cells[at]) for r in table) >= len(table)
    }
    candidates: list[Row] = []
    for row in rows[:MOST_TITLE_ROWS]:
        cells = _names(row, width)
        is_data = len(cells) == width and any(
            is_number(cells[at]) or cells[at] in MISSING_MARKS for at in numeric if at < width
        )
        if is_data and candidates and not row.is_comment:
            break
        spans = width - 1 <= len(cells) and not any(cells[width:]) and sum(map(bool, cells)) >= needed
        if (spans and not (_is_title(row, width) and len(row.cells) == width and len(in_use) > 1)) or (
            names & set(map(folded, cells))
        ):
            candidates.append(row)
            if not numeric and not row.is_comment and (not names or names & set(map(folded, cells))):
                break

    def likeness(row: Row) -> tuple[int, ...]:
        cells = _names(row, width)
        after_gap = row.line > 0 and all(other.end != row.line for other in rows)
        is_full = len(cells) == width and all(cells[at] for at in in_use - {0} if at < width)
        is_wordy = not any(map(is_number, cells))
        return len(names & set(map(folded, cells))), is_full, not row.is_comment, is_wordy, after_gap, -row.line

    return max(candidates, key=likeness, default=rows[0])
