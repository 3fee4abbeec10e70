"""Separated text to cells. The standard library finds the separator, and Arrow splits."""

import csv
import re
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from specrunner import limits
from specrunner.data.names import folded, is_number
from specrunner.data.tables import arrow
from specrunner.data.tables.layout import MOST_TITLE_ROWS, Row
from specrunner.errors import Span, SpecError
from specrunner.spec.yaml.nodes import SourceText

WHITESPACE, ONE_COLUMN = " ", "\x1f"
_LONGEST_ROW_BYTES = 2**21
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
_SPACED_CELL = re.compile(rf"{_QUOTED}(?!\S)|\S+")
_SEVERAL_CELLS = re.compile(r'"?[-+]?[\d.]+"?[\s;,|]|.*[\t;|]|.*(" |  |,)[-+]?[\d.]+$')


def separator_of(head: str, wanted: Collection[str]) -> str:
    """The separator of the line with the most `wanted` names, which is the header, or else of one amid the rows."""
    lines = [line[:2000] for line in head.split("\n") if line.strip() and not line.startswith("#")] or [""]
    names = {*map(folded, wanted)}
    words = {*re.findall(r"\w+", " ".join(names))}
    counts = [len(words.intersection(re.findall(r"\w+", folded(line)))) for line in lines[:MOST_TITLE_ROWS]]
    # A title or a closing note may hold as many names.
    at = max(range(len(counts)), key=lambda at: (counts[at], at < len(lines) / 2, at))
    is_alone = folded(lines[at]).strip('"').removesuffix("[]") in names
    if is_alone and all(is_number(line.strip('" ')) or not _SEVERAL_CELLS.match(line) for line in lines[at:]):
        return ONE_COLUMN
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", ",", "|"]
    with suppress(csv.Error):
        return sniffer.sniff(lines[at if counts[at] and not is_alone else len(lines) // 2], "\t;,|").delimiter
    return WHITESPACE


def split(text: str, separator: str, width: int, file: str) -> tuple[list[pa.Array], np.ndarray, dict[int, int]]:
    """The columns of the rows with `width` cells; their first and last lines; and other rows' widths by line."""
    if separator == WHITESPACE:
        cells = _SPACED_CELL.findall if '"' in text else str.split
        text, separator = "\n".join(["\t".join(cells(line)) for line in text.split("\n")]), "\t"
    elif '"' in text and " " in text and ' "' in text:  # Arrow takes a quote after a space for part of the cell
        text = re.sub(rf"(?m)(^|{re.escape(separator)}) +({_QUOTED})", r"\1\2", text)
    names, others = [str(at) for at in range(width)], list[pyarrow.csv.InvalidRow]()

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        others.append(row)
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer((text + "\n").encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_LONGEST_ROW_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        message = f"A quote is left open, or a row is too long: the limit is {_LONGEST_ROW_BYTES >> 20} MB."
        raise SpecError(Span(file), message) from None
    aside = [row.number - 1 for row in others]
    heights, fits = np.ones(table.num_rows + len(others), dtype=int), np.ones(table.num_rows + len(others), dtype=bool)
    fits[aside] = False
    if '"' in text and len(heights) <= text.count("\n"):
        heights[fits] += sum(
            arrow.numbers(pc.count_substring(c, "\n").combine_chunks(), np.int32) for c in table.columns
        )
        heights[aside] = [1 + row.text.count("\n") for row in others]
    ends = np.cumsum(heights)
    filled = (row for row in others if row.text.strip(f'{separator} \t"') or "\n" in row.text)
    widths = {int(ends[row.number - 1] - heights[row.number - 1]): row.actual_columns for row in filled}
    is_tight = text.isascii() and not any(sign in text for sign in ' "\t' if sign != separator)
    columns = [(column if is_tight else pc.utf8_trim_whitespace(column)).combine_chunks() for column in table.columns]
    return columns, np.array([(ends - heights)[fits], ends[fits] - 1]), widths


def rows_of(text: str, separator: str, file: str, first_line: int = 0) -> list[Row]:
    """The rows of a short text that are not blank, whatever their widths."""
    rows = []
    for width in {1, *split(text, separator, 1, file)[2].values()}:
        if width > limits.DATA_COLUMNS:
            raise SpecError(Span(file), f"The table has too many columns: the limit is {limits.DATA_COLUMNS:,}.")
        columns, lines, _ = split(text, separator, width, file)
        cells = zip(*(column.to_pylist() for column in columns), strict=True)
        rows += [Row(a, b + 1, own) for (a, b), own in zip((lines.T + first_line).tolist(), cells, strict=True)]
    return sorted(row for row in rows if row.filled)


def refuse_open_quotes(source: SourceText, separator: str, lines: np.ndarray) -> None:
    """Raise for a row of several `lines` whose quotes do not pair up, since it has swallowed other rows."""
    cell = rf'(?: *{_QUOTED} *|(?! *")[^{re.escape(separator)}\n]*)'
    for first, last in lines[:, lines[0] < lines[1]].T.tolist():
        if not re.fullmatch(rf"{cell}(?:{re.escape(separator)}{cell})*+", "\n".join(source.lines[first : last + 1])):
            hint = 'Close it, or remove it. A quote inside a quoted cell is doubled: "5"" nail".'
            raise SpecError(cell_span(source, separator, first, None), "A quote is left open here.", hint)


def uneven_row(source: SourceText, separator: str, line: int, count: int, width: int) -> SpecError:
    """The error for a row with `count` cells in a table of `width`."""
    if separator == WHITESPACE:
        hint = 'Cells are separated by spaces here. Write NA for an empty cell, and quote a label of "two words".'
    elif count > width:
        hint = "Put quotes around a cell that holds the separator, such as 1,500."
    else:
        hint = "Write NA for a missing value, and delete any note below the table or start it with #."
    if source.lines[line].count('"') % 2:
        hint = "A quote may be left open here. Close it, or remove it."
    name = {"\t": "single tabs", ",": "commas", ";": "semicolons", WHITESPACE: "spaces"}.get(separator, separator)
    hint += f'\nIf cells are not separated by {name}, set separator, as to ";" or whitespace.'
    message = f"This row has {count} cell{'s' * (count != 1)}, but the table has {width}."
    return SpecError(cell_span(source, separator, line, None), message, hint)


def cell_span(source: SourceText, separator: str, line: int, column: int | None) -> Span:
    """The place of one cell of a line, or with None of the whole line."""
    excerpt, extents = _extents(source, line, separator)
    start, length = extents[column] if column is not None and column < len(extents) else (0, len(excerpt))
    return Span(source.file, line + 1, start + 1, max(1, length), excerpt)


@lru_cache(maxsize=2)
def _extents(source: SourceText, line: int, separator: str) -> tuple[str, list[tuple[int, int]]]:
    # Near the top, a line is found without splitting the whole of a large file.
    head = source.text[:100_000].split("\n", line + 1) if line < 100 else []
    excerpt, sign = (head if len(head) > line + 1 else source.lines)[line], re.escape(separator)
    cell = r'(?:^# )?("[^"]*"|\S+)' if separator == WHITESPACE else rf' *((?:"[^"]*")*[^{sign}]*)(?:{sign}|$)'
    return excerpt, [(found.start(1), len(found[1].rstrip())) for found in re.finditer(cell, excerpt)]
