"""A column of text cells to numbers or labels, decided deliberately and never guessed."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from specrunner.data.datum import is_missing
from specrunner.data.names import MISSING_MARKS
from specrunner.data.tables import Table, arrow
from specrunner.data.tables.layout import TableLayout
from specrunner.errors import SpecError

_MISSING_LABELS = ("", *MISSING_MARKS)
_MISSING_NUMBER = r"(?i)^(|na|n/a|nan|#n/a|#nv|#null!|<na>|null|[.,])$"
# A leading zero marks a code, and so does a length at which two integers could become the same float.
_CODE = r"^(0[0-9]+|[0-9]{17,})$"
_POWERS_OF_TEN = 10.0 ** np.arange(17)
_GROUPING = " '’\u00a0\u202f\u2009"


def _number_pattern(decimal: str) -> str:
    mark, other = (r"\.", ",") if decimal == "." else (",", ".")
    digits = rf"([0-9]+|[1-9][0-9]{{0,2}}([{other}{_GROUPING}][0-9]{{3}})+|[1-9][0-9]?(,[0-9]{{2}})+,[0-9]{{3}})"
    return rf"^[-+]?(({digits}({mark}[0-9]*)?|{mark}[0-9]+)([eE][-+]?[0-9]+|%)?|[iI]nf|Infinity)$"


NUMBER = {decimal: _number_pattern(decimal) for decimal in ".,"}
_RESPELLINGS = [
    ("^[−–]", "-"),
    ("([eE])−", r"\1-"),
    (r"^(-?)[$€£¥][ \x{a0}]?|[ \x{a0}]?[$€£¥]$", r"\1"),
    (r"[ \x{a0}\x{202f}]%$", "%"),
    ("(?i)^(true|wahr|vrai|verdadero)$", "1"),
    ("(?i)^(false|falsch|faux|falso)$", "0"),
]


@dataclass(frozen=True)
class ParsedColumn:
    """A column's numbers or labels, as in a `Datum`. `flaw` is the error to raise if the spec uses it."""

    values: np.ndarray
    flaw: SpecError | None = None

    @property
    def missing(self) -> np.ndarray:
        return is_missing(self.values)


def read_column(table: Table, index: int, decimal: str | None, as_labels: bool = False) -> ParsedColumn:
    """One column as numbers or labels. The table keeps the result for the next caller."""
    key = (index, decimal, as_labels)
    if key not in table.converted:
        column = ParsedColumn(_labels(table.columns[index], ("",))) if as_labels else _convert(table, index, decimal)
        column.values.flags.writeable = False
        table.converted[key] = column
    return table.converted[key]


def _matching(cells: pa.Array, pattern: str) -> np.ndarray:
    return arrow.flags(pc.match_substring_regex(cells, pattern))


def _labels(cells: pa.Array, missing: tuple[str, ...] = _MISSING_LABELS) -> np.ndarray:
    encoded = cells.dictionary_encode()
    distinct = [None if label in missing else label for label in encoded.dictionary.to_pylist()]
    return np.array(distinct, dtype=object)[arrow.numbers(encoded.indices, np.int32)]


def _convert(table: Table, index: int, decimal: str | None) -> ParsedColumn:
    """The column as numbers if at least half of its filled cells are numbers, and otherwise as labels."""
    if table.numbers is None:
        return _from_text(table, index, table.columns[index], decimal)
    # A workbook's own numbers are counted as numbers, by a 1 in their place, and only its text is read.
    is_text = np.isnan(table.numbers[index])
    cells = [cell if text else "1" for cell, text in zip(table.cells(index), is_text, strict=True)]
    read = _from_text(table, index, arrow.texts(cells), decimal)
    return (
        read
        if read.values.dtype == object
        else replace(read, values=np.where(is_text, read.values, table.numbers[index]))
    )


def _from_text(table: Table, index: int, cells: pa.Array, decimal: str | None) -> ParsedColumn:
    marks = decimal or _likely_decimal_marks(table.layout)
    # Failing is slow in Arrow, so the first cells are tried alone.
    if _plain_numbers(cells[:100], marks) is not None and (plain := _plain_numbers(cells, marks)) is not None:
        return ParsedColumn(plain)
    # Each distinct cell is read once.
    encoded = cells.dictionary_encode()
    distinct, rows = encoded.dictionary, arrow.numbers(encoded.indices, np.int32)
    spelt = distinct
    if _matching(distinct, "[^-+0-9.,]").any():
        for pattern, replacement in _RESPELLINGS:
            spelt = pc.replace_substring_regex(spelt, pattern, replacement)
    present = ~_matching(distinct, _MISSING_NUMBER)
    readings = {mark: _numbers_under(spelt, mark) for mark in decimal or ".,"}
    counts = {mark: int((~np.isnan(values))[rows].sum()) for mark, values in readings.items()}
    best = max(counts, key=lambda mark: (counts[mark], mark in marks))
    values, not_numbers = readings[best], present & np.isnan(readings[best])

    def flawed(where: np.ndarray, problem: str, hint: str) -> ParsedColumn:
        row = int(np.argmax(where[rows]))
        name = table.header[index] or f"column {index + 1}"
        message = f"{table.columns[index][row].as_py()[:60]} in row {row + 1} of {name} {problem}."
        return ParsedColumn(values[rows], SpecError(table.span(row, index), message, hint))

    other_mark = not_numbers & _matching(spelt, "|".join(NUMBER.values()))
    if (not_numbers & ~other_mark)[rows].sum() > counts[best] or (
        not not_numbers.any() and _matching(distinct, _CODE).any()
    ):
        return ParsedColumn(_labels(table.columns[index]))
    if other_mark.any():
        hint = "Use one decimal mark throughout, or correct the file's decimal option."
        return flawed(other_mark, f'is not a number with "{best}" as its decimal mark', hint)
    if not_numbers.any():
        hint = "Correct it, or write NA if it is missing. If the column holds labels, list it under the file's labels."
        hint += "\nFor a title, write header: true." * (table.layout.header_line is None and bool(not_numbers[0]))
        return flawed(not_numbers, "is not a number", hint)
    if len(set(counts.values())) == 1 and len(readings) == 2:
        differs = present & (readings["."] != readings[","])
        has_commas = _matching(spelt, ",").any()
        if differs.any() and (len(marks) == 2 or (has_commas and not _evident_decimal_marks(table.layout))):
            path = Path(table.span(0, 0).file).name
            hint = f'Name the decimal mark, "." or ",", as in file: {{path: {path}, decimal: ","}}.'
            return flawed(differs, "could have a decimal mark or a thousands separator", hint)
    percentages = _matching(spelt, "%$")
    bare = present & ~percentages & (values != 0)
    if percentages.any() and bare.any():
        return flawed(bare, "has no % sign, unlike other cells", "Write all of them as percentages, or none.")
    return ParsedColumn(values[rows])


def _plain_numbers(cells: pa.Array, marks: str) -> np.ndarray | None:
    """The numbers, if every cell is missing or written as a program would write it."""
    if marks != ".":
        if len(marks) > 1 or arrow.flags(pc.match_substring(cells, ".")).any():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    with suppress(pa.ArrowInvalid):
        lengths = arrow.numbers(pc.binary_length(cells), np.int32)
        present = lengths > 0
        short = lengths == 2
        if short.any():
            present[short] = ~_matching(arrow.selected(cells, short), "NA")
        values = np.full(len(cells), np.nan)
        values[present] = arrow.numbers(arrow.selected(cells, present).cast(pa.float64()), np.float64)
        is_padded = (values >= 0) & (values < _POWERS_OF_TEN[np.minimum(lengths, 17) - 1]) & (lengths > 1)
        could_be_code = (values == np.floor(values)) & (is_padded | (lengths >= 17))
        if not _matching(arrow.selected(cells, could_be_code), _CODE).any():
            return values
    return None


def _numbers_under(cells: pa.Array, decimal: str) -> np.ndarray:
    """Each cell's number under one decimal mark, or NaN."""
    readable = _matching(cells, NUMBER[decimal])
    text = arrow.selected(cells, readable)
    separators = f"[{',' if decimal == '.' else '.'}{_GROUPING}]"
    if _matching(text, separators).any():
        text = pc.replace_substring_regex(text, separators, "")
    # As an exponent, 7% gives the same float as 0.07; dividing by 100 does not.
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "%", "e-2")
    values = np.full(len(cells), np.nan)
    values[readable] = arrow.numbers(text.cast(pa.float64()), np.float64)
    return values


@lru_cache(maxsize=8)
def _evident_decimal_marks(layout: TableLayout) -> str:
    """The decimal marks of those cells near the top of the file that can be read only one way."""
    cells = {cell for row in layout.sample for cell in row.cells[:200] if "." in cell or "," in cell}
    point, comma = ({cell for cell in cells if re.match(NUMBER[mark], cell)} for mark in ".,")
    return "".join(mark for mark, only in ((".", point - comma), (",", comma - point)) if only)


def _likely_decimal_marks(layout: TableLayout) -> str:
    """The decimal marks that the file may use. Spreadsheets write semicolons where the mark is a comma."""
    evident = _evident_decimal_marks(layout)
    if evident == "," == layout.separator:
        # A quoted "1,5" may be a pair of codes, which says nothing of the 1.234 beside it.
        return ".,"
    return evident or (".," if layout.separator == ";" else ".")
