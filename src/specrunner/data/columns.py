"""A table as named columns of observations, under a file's options."""

import re
from collections.abc import Collection, Iterator
from copy import copy
from functools import partial

import numpy as np

from specrunner.data.cells import NUMBER, read_column
from specrunner.data.datum import Datum, Entry
from specrunner.data.formats import Contents
from specrunner.data.names import ROW_LABEL, folded, holds_numbers, is_number
from specrunner.data.splitting import ONE_COLUMN
from specrunner.data.tables import Table, sheet_of, table_of
from specrunner.errors import SpecError
from specrunner.spec.sections import DataFile

_SUMMARY_WORDS = "total[se]?|sums?|summe|somme|suma|gesamt|all|means?|averages?|avg|mittelwert|moyenne"
_SUMMARY_TITLE = re.compile(rf"(?i)(grand |column )?({_SUMMARY_WORDS})[:.]?")
_COMMENT = re.compile(r"\0#(?!(N/A|NV|[A-Z/0]+[!?]) *(\0|$))")  # and not a spreadsheet's error, such as #DIV/0!
_MOST_SUMMARY_ROWS = 8
# With fewer terms, or in one column of small counts, a last value could equal the sum of the others by chance.
_TERMS_BEYOND_CHANCE, _DIGITS_BEYOND_CHANCE = 8, 3
_OR_KEEP = "If it is an observation, write all_rows: true beside path."


def open_table(file: DataFile, contents: Contents, wanted: Collection[str], has_header: bool) -> Table:
    """The file's cells, read under its options. `wanted` holds names that the header probably has."""
    sheet, width = sheet_of(contents, file.sheet, wanted), len(file.columns or ())
    if sheet and (file.separator or file.encoding or file.wrapped):
        raise SpecError(file.path.span, "A workbook has neither separator, encoding nor wrapped.", "Remove the option.")
    whole_lines = not sheet and (file.wrapped or (width == 1 and not file.separator))
    table = table_of(contents, sheet, frozenset(wanted), ONE_COLUMN if whole_lines else file.separator, has_header)
    if whole_lines and file.wrapped is not False:
        table = _unwrapped(table, file, width)
    if file.columns and width != len(table.header):
        message = f"There are {width} names in columns, but {contents.path.name} has {len(table.header)} columns."
        hint = "Give one name for each, in order. If the values run on from line to line, write wrapped: true."
        raise SpecError(file.columns[0].span, message, hint)
    return table


def _unwrapped(table: Table, file: DataFile, width: int) -> Table:
    """A table of whole lines, with their values dealt out to `width` columns if they run on from line to line."""
    head = [line.strip() for line in table.columns[0].split("\0", 201)[1:201]]
    words, number = " ".join(head).replace(";", " ").split(), "|".join(each.pattern for each in NUMBER.values())
    has_commas = any(word.endswith(",") or ("," in word and not re.fullmatch(number, word)) for word in words)
    value = re.compile(rf"[^\s;{re.escape(file.separator or ',' * has_commas)}]+")
    found = value.findall(" ".join(head))
    if not file.wrapped and (len(found) == len(head) or 2 * sum(map(is_number, found)) <= len(found)):
        return table
    lines, is_grouped = [*map(value.findall, table.cells(0))], all(re.fullmatch(number, line) for line in head)
    cells, counts = [cell for line in lines for cell in line], [*map(len, lines)]
    if not file.wrapped and len(lines) > 1 and (is_grouped or len(set(counts)) == 1):
        other = "For spaces between thousands, write wrapped: false" if is_grouped else "Otherwise name each column"
        hint = f"If they are all values of this one column, write wrapped: true beside path. {other}."
        raise SpecError(table.span(int(np.argmax(counts)), 0), "This line has several values.", hint)
    if len(cells) % width:
        raise SpecError(table.span(-1, 0), f"There are {len(cells)} values, which do not fill {width} columns evenly.")
    block = np.repeat(table.lines, counts)[::width], [cells[at::width] for at in range(width)]
    return copy(table).fill(("",) * width, [block])


def headed_table(file: DataFile, contents: Contents, used: Collection[str]) -> Table:
    """The file's cells, with a header if it has one. Raises if the columns have no names, or are not split."""
    table = open_table(file, contents, used, file.has_header)
    if file.columns and file.header is None:
        repeats_names = [*map(folded, table.top.cells)] == [folded(name.value) for name in file.columns]
        return open_table(file, contents, used, has_header=True) if repeats_names else table
    if not (file.columns or file.header) and holds_numbers(table.header) and not set(table.header) & set(used):
        hint = f"Add one, or name the columns in the spec: file: {{path: {file.path.value}, columns: [x, y]}}."
        raise SpecError(table.header_span(0), "The file has no header: its first row holds values.", hint)
    joined = re.split("[,;\t|:]", table.header[0]) if len(table.header) == 1 else []
    if len(joined) > 1 and set(map(folded, joined)) & set(map(folded, used)):
        hint = "Split them, as a spreadsheet's Text to Columns does, or set separator."
        raise SpecError(table.header_span(0), "All of the columns are in one cell here.", hint)
    return table


def column_entries(table: Table, file: DataFile, used: Collection[str]) -> Iterator[Entry]:
    """The columns that have names. A first column without one is `row_label`, unless it only counts the rows."""
    names = [name.value for name in file.columns] if file.columns else list(table.header)
    first = next((at for at, name in enumerate(names) if name or table.columns[at].strip("\0")), 0)
    if not names[first] and ROW_LABEL not in names:
        counts_rows = table.cells(first) in ([*map(str, range(start, start + len(table)))] for start in (0, 1))
        names[first] = "" if counts_rows and ROW_LABEL not in used else ROW_LABEL
    for at, name in enumerate(names):
        span = file.columns[at].span if file.columns else table.header_span(at)
        if name:
            yield name, span, len(table), partial(read_column, table, at, file.decimal)


def refuse_non_observations(table: Table, file: DataFile, columns: Collection[Datum]) -> None:
    """Raise for a table with no rows; and, unless the file says `all_rows`, for a total or a commented row."""
    if not len(table):
        raise SpecError(table.header_span(0), "The file has a header but no rows.", "For no data, write y: [].")
    if file.all_rows:
        return
    _refuse_summary_row(table, columns)
    # A whole row behind a # may have been struck out, or may start with a label such as #1.
    marks = [found.start() for found in _COMMENT.finditer(table.columns[0])]
    first = file.columns[0].value if file.columns else table.header[0] or ROW_LABEL
    is_kept = file.matrix or folded(first) in (folded(name.value.strip("`")) for name in file.labels)
    if not is_kept and 0 < 2 * len(marks) <= len(table):
        span = table.span(table.columns[0].count("\0", 0, marks[0]), 0)
        raise SpecError(span, "This row could be a comment or an observation.", f"Delete the row. {_OR_KEEP}")


def _refuse_summary_row(table: Table, columns: Collection[Datum]) -> None:
    """Raise if one of the last rows holds the sums or the means of those above it."""
    numeric = [column.values for column in columns if not column.is_text and not column.unreadable]
    last = [[*map(str.strip, column.rsplit("\0", _MOST_SUMMARY_ROWS))] for column in table.columns[:3]]
    for row in range(max(2, len(table) - _MOST_SUMMARY_ROWS), len(table)):
        filled = [values[: row + 1] for values in numeric if np.isfinite(values[row])]
        titles = [at for at, cells in enumerate(last) if _SUMMARY_TITLE.fullmatch(cells[row - len(table)])]
        is_first_below_gap = table.lines[row] - row > table.lines[row - 1] - (row - 1) == table.lines[0]
        is_first_unlabelled = any(c.values[row] is None and None not in c.values[:row] for c in columns)
        if titles and table.cells(titles[0]).index(last[titles[0]][row - len(table)]) == row:
            is_summary = any(_summarises(values, rounding=5e-3) for values in filled)
        elif row > 2 and (is_first_below_gap or is_first_unlabelled):
            is_summary = all(map(_summarises, filled))
        elif is_summary := all(_summarises(values, or_mean=False) for values in filled):
            terms = sum(int((values[:-1] > 0).sum()) for values in filled)
            digits = sum(len(f"{values[-1]:.12g}".replace(".", "").strip("-0")) for values in filled)
            is_summary = terms >= _TERMS_BEYOND_CHANCE and (len(filled) > 1 or digits >= _DIGITS_BEYOND_CHANCE)
            is_summary &= not any(_summarises(values[:-1], or_mean=False) for values in filled)  # as in 1, 1, 2, 4, 8
        if filled and is_summary:
            span = table.span(row, titles[0] if titles else 0)
            raise SpecError(span, "This row summarises the others, as a total or a mean.", f"Delete it. {_OR_KEEP}")


def _summarises(values: np.ndarray, rounding: float = 1e-9, or_mean: bool = True) -> bool:
    """Whether the last value is the sum, or with `or_mean` the mean, of those before it."""
    total, terms = values[:-1].sum(where=(finite := np.isfinite(values[:-1]))), finite.sum()
    return bool(terms > 1 and np.isclose(values[-1], [total, total / terms][: 1 + or_mean], rounding, atol=0).any())
