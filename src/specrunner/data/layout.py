"""Where the table is in a file's text: what separates its cells, which row is its header, and where its rows start."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from specrunner.data.names import folded
from specrunner.errors import Span, SpecError

WHITESPACE = " "
ONE_COLUMN = "\x1f"
MISSING_MARKS = ("NA", "NaN", "nan", "#N/A", "<NA>")
_SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 2_000_000
_MOST_TITLE_ROWS = 50
_DIALECT_LINES, _DIALECT_CHARACTERS = 60, 20_000
_NUMBER = re.compile(r"[-+−]?[$€£]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?%?")
_COMMA_NUMBER = re.compile(r"[-+−]?\d[\d.]*(,\d+|(,\d{3})+(\.\d+)?)?([eE][-+]?\d+)?%?|NA|nan|NaN")
_SEVERAL_CELLS = re.compile(r'"?[-+]?[\d.]+"?[\s;,|]|.*[\t;|]|.*(" |  |,)[-+]?[\d.]+$')
_SPACED_CELL = re.compile(r'"[^"\n]*(?:""[^"\n]*)*"(?!\S)|\S+')


@dataclass(frozen=True)
class Row:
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


@dataclass(frozen=True)
class TableLayout:
    """Where a table lies in its text. `header_shift` is 1 if the file has no name above the first column."""

    separator: str
    header: tuple[str, ...]
    header_line: int | None
    header_shift: int
    first_line: int
    sample: tuple[Row, ...]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def with_tabs(text: str) -> str:
    """Whitespace-separated text as tab-separated text."""
    split = _SPACED_CELL.findall if '"' in text else str.split
    return "\n".join(["\t".join(split(line)) for line in text.split("\n")])


def rows_of(text: str, separator: str) -> Iterator[Row]:
    """The rows that are not blank, as far as they can be read."""
    if separator == WHITESPACE:
        text, separator = with_tabs(text), "\t"
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 0
    try:
        for cells in reader:
            row = Row(line, reader.line_num, tuple(cell.strip() for cell in cells))
            line = row.end
            if row.filled:
                yield row
    except csv.Error:
        return


def find_layout(
    text: str, file: str, separator: str | None, width: int | None, has_header: bool, wanted: Collection[str]
) -> TableLayout:
    """The layout of the table in the text, given its `width` if known, and names that its header probably has."""
    lines = text[:_SAMPLE_CHARACTERS].split("\n")
    head = "\n".join(lines[: -1 if len(text) > _SAMPLE_CHARACTERS and len(lines) > 2 else None][: 5 * _SAMPLE_ROWS])
    if declared := re.match(r'"?sep=([ !#-~\t])"?\n', head):
        separator, head = separator or declared[1], head[declared.end() - 1 :]
    separator = separator or _separator(head, width, {folded(name) for name in wanted})
    rows = list(islice(rows_of(head, separator), _SAMPLE_ROWS))
    if not any(not row.is_comment for row in rows):
        raise SpecError(Span(file), "The file holds no table.", "It needs a header, then a row for each observation.")
    width = _usual_width(rows)
    if not has_header:
        first = next((row for row in rows if not row.is_comment and not _is_title(row, width)), rows[0])
        return TableLayout(separator, ("",) * width, None, 0, first.line, tuple(rows[rows.index(first) :]))
    header = _header(rows, width, wanted)
    body = rows[rows.index(header) + 1 :]
    names = _names(header, width)
    # R writes no name above the row names; other programs end each row, but not the header, with a separator.
    ends_blank = all(not row.cells[-1] for row in body if len(row.cells) == width)
    # Unquoted and between commas, the extra cell could be the second half of a decimal number.
    could_be_r = separator != "," or '"' in lines[header.line]
    shift = int(len(names) == width - 1 and not ends_blank and could_be_r and _has_row_names(body))
    if len(names) < width and ends_blank:
        names += ("",) * (width - len(names))
    while len(names) > width and not names[-1]:
        names = names[:-1]
    return TableLayout(separator, ("",) * shift + names, header.line, shift, header.end, tuple(body))


def _has_row_names(body: list[Row]) -> bool:
    return len({row.cells[0] for row in body}) == len(body)


def _usual_width(rows: list[Row]) -> int:
    """The commonest number of cells among the rows of data, which are those with numbers if any have them."""
    table = [row for row in rows if not row.is_comment] or rows
    data = [row for row in table if any(map(is_number, row.cells))]
    counts = Counter(len(row.cells) for row in (data if 2 * len(data) >= len(table) else table))
    return max(counts, key=lambda width: (counts[width], width))


def _separator(head: str, width: int | None, wanted: set[str]) -> str:
    """What separates the cells; `ONE_COLUMN` if nothing does, whatever commas and spaces they hold."""
    lines = _below_title([line for line in head.split("\n") if line.strip() and not line.startswith("#")], wanted)
    if width == 1 or (width is None and _is_one_column([line.strip() for line in lines], wanted)):
        return "," if any(line.endswith(",") for line in lines) else ONE_COLUMN
    # Loading the detector would add a sixth to a short run, and most files leave it nothing to choose between.
    even = [sign for sign in _SEPARATORS if _splits_evenly(sign, lines[:_DIALECT_LINES])]
    if len(even) == 1:
        return even[0]
    from clevercsv import Detector

    sample = "\n".join(lines[:_DIALECT_LINES])[:_DIALECT_CHARACTERS].replace("\0", "")
    dialect = Detector().detect(sample, delimiters=list(_SEPARATORS))
    return (dialect and dialect.delimiter) or ONE_COLUMN


def _splits_evenly(separator: str, lines: list[str]) -> bool:
    widths = {len(row.cells) for row in rows_of("\n".join(lines), separator)}
    return len(widths) == 1 and widths != {1}


def _below_title(lines: list[str], wanted: set[str]) -> list[str]:
    """The lines from the one that holds the most wanted names. A title may hold as many, but comes before it."""
    counts = [len(wanted & set(re.findall(r"[\w.]+", folded(line)))) for line in lines[:_MOST_TITLE_ROWS]]
    start = max(range(len(counts)), key=lambda at: (counts[at], at)) if any(counts) else 0
    return lines[start:] if start < len(lines) / 2 else lines


def _is_one_column(lines: list[str], wanted: set[str]) -> bool:
    """Whether a name stands alone above numbers such as 1,5, or a wanted one above labels such as New York."""
    worded = [at for at, line in enumerate(lines) if not _COMMA_NUMBER.fullmatch(line)]
    if worded and worded[-1] < len(lines) / 2 and "," not in lines[worded[-1]]:
        return True
    return bool(lines) and folded(lines[0].strip('"')) in wanted and not any(map(_SEVERAL_CELLS.match, lines))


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
    for row in rows[:_MOST_TITLE_ROWS]:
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
