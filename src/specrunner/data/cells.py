"""A column of text cells to numbers or labels, decided deliberately and never guessed."""

import re
from contextlib import suppress
from functools import lru_cache
from itertools import chain

import numpy as np

from specrunner.data.datum import ROW, Datum, distinct, numbers_or_labels
from specrunner.data.names import MISSING_MARKS, as_label
from specrunner.data.tables import Table
from specrunner.errors import SpecError

_WORDS: dict[str, float | None] = {word: float(word) for word in ("inf", "+inf", "-inf", "infinity", "-infinity")}
_WORDS |= dict.fromkeys(("", "na", "n/a", "nan", "#n/a", "#nv", "#null!", "<na>", "null", ".", ","))
_WORDS |= dict.fromkeys(("true", "wahr", "vrai", "verdadero"), 1.0)
_WORDS |= dict.fromkeys(("false", "falsch", "faux", "falso"), 0.0)
# A leading zero marks a code, and so does a length at which two integers could become the same float.
_CODE = re.compile(r"\0(?:0[0-9]++|[0-9]{17,}+) *(?![^\0])")
_PIECE = re.compile(r"(?s)\0(.{0,30000}[^\0]*)(?=\0)")  # a run of cells that fits in the processor's cache
_GROUPING, _CURRENCY = " '’\u00a0\u202f\u2009", "$€£¥"
_DIGITS = rf"\d+|[1-9]\d?\d?([OTHER{_GROUPING}]\d{{3}})+|[1-9]\d?([OTHER]\d\d)+[OTHER]\d{{3}}"
_UNSIGNED = rf"(({_DIGITS})([MARK]\d*)?|[MARK]\d+)([eE][-+−]?\d+|[{_GROUPING}]?%)?"
_NUMBER = rf"([-+−–]?([{_CURRENCY}][ \xa0]?)?|[{_CURRENCY}][-−]){_UNSIGNED}([ \xa0]?[{_CURRENCY}])?"
NUMBER = {a: re.compile(_NUMBER.replace("MARK", a).replace("OTHER", b), re.ASCII) for a, b in (".,", ",.")}
# As an exponent, 7% gives the same float as 0.07; dividing by 100 does not.
_RESPELT = dict.fromkeys(f"{_GROUPING}{_CURRENCY}.,") | {"−": "-", "–": "-", "%": "e-2"}
_RESPELLING = {mark: str.maketrans(_RESPELT | {mark: "."}) for mark in NUMBER}


@lru_cache(maxsize=256)  # scenarios share their files
def read_column(table: Table, at: int, decimal: str | None, as_labels: bool = False) -> Datum:
    """One column as numbers or labels. Raises for a flaw."""
    if as_labels or (values := _plain_numbers(table, at, decimal)) is None:
        values = _spelt_values(table, at, decimal, as_labels)
    values.flags.writeable = False
    return Datum(values, (ROW,), table.header_span(at), lambda index: table.span(index[0], at), from_file=True)


def _plain_numbers(table: Table, at: int, decimal: str | None) -> np.ndarray | None:
    """The numbers of a long column, read at once, if each cell is missing or written as a program would write it."""
    text, mark = table.columns[at], decimal or _decimal_marks(table)[1]
    if len(table) < 100 or mark not in NUMBER or (mark == "," and "." in text) or re.search(r"\x000\d", text):
        return None
    text = f"{text}\0".replace(mark, ".").replace("NA", "nan").replace("\0\0", "\0nan\0").replace("\0\0", "\0nan\0")
    with suppress(ValueError):
        values = np.hstack([np.loadtxt([piece], delimiter="\0", comments=None) for piece in _PIECE.findall(text)])
        return None if (np.abs(values) >= 1e16).any() and _CODE.search(text) else values
    return None


def _reading(cell: str | float, mark: str) -> str | float | None:
    """The cell's number under one decimal mark; None if it is missing; or else the cell."""
    if isinstance(cell, str) and NUMBER[mark].fullmatch(cell):
        return float(cell.translate(_RESPELLING[mark]))
    return _WORDS.get(str(cell).lower().replace("−", "-"), cell)


def _spelt_values(table: Table, at: int, decimal: str | None, as_labels: bool) -> np.ndarray:
    """A column's values, however they are spelt. Each distinct cell is read once."""
    pieces = (piece.split("\0") for piece in _PIECE.findall(f"{table.columns[at]}\0"))
    typed = (table.grid.lines[line][at] for line in table.lines)  # a workbook's own numbers are never ambiguous
    cells, codes = distinct(chain.from_iterable(pieces) if table.grid.separator else typed)
    cells = [cell.strip() if isinstance(cell, str) else cell for cell in cells]
    labels = [None if cell == "" or (cell in MISSING_MARKS and not as_labels) else as_label(cell) for cell in cells]
    under = {mark: np.array([_reading(cell, mark) for cell in cells], object) for mark in NUMBER}
    is_word = {mark: np.array([isinstance(each, str) for each in under[mark]], bool) for mark in NUMBER}
    words, (evident, likely) = {mark: is_word[mark][codes].sum() for mark in NUMBER}, _decimal_marks(table)
    best = decimal or min(NUMBER, key=lambda mark: (words[mark], mark not in likely))
    has_other_mark = is_word[best] & ~(is_word["."] & is_word[","])
    has_codes = not words[best] and any(_CODE.match(f"\0{cell}") for cell in cells)
    values, _ = numbers_or_labels(np.where(has_other_mark, 0, under[best]), labels, codes, as_labels or has_codes)

    def refuse(where: np.ndarray, problem: str, hint: str) -> None:
        if values.dtype == float and where.any():
            row, name = int(where[codes].argmax()), table.header[at] or f"column {at + 1}"
            message = f"{as_label(cells[codes[row]])[:60]} in row {row + 1} of {name} {problem}."
            raise SpecError(table.span(row, at), message, hint)

    hint = "Use one decimal mark throughout, or correct the file's decimal option."
    refuse(has_other_mark, f'is not a number with "{best}" as its decimal mark', hint)
    hint = "Correct it, or write NA if it is missing. If the column holds labels, list it under the file's labels."
    could_be_title = not any(table.header) and bool(is_word[best][:1].any())
    refuse(is_word[best], "is not a number", hint + "\nFor a title, write header: true." * could_be_title)
    has_comma, is_share = (np.array([sign in str(cell) for cell in cells], bool) for sign in ",%")
    if not decimal and words["."] == words[","] and (len(likely) == 2 or (has_comma.any() and not evident)):
        hint = f'Name the decimal mark, "." or ",", as in file: {{path: {table.contents.path.name}, decimal: ","}}.'
        refuse(under["."] != under[","], "could have a decimal mark or a thousands separator", hint)
    is_bare = is_share.any() & ~is_share & under[best].astype(bool)
    refuse(is_bare, "has no % sign, unlike other cells", "Write all of them as percentages, or none.")
    return values


@lru_cache(maxsize=8)
def _decimal_marks(table: Table) -> tuple[str, str]:
    """The decimal marks of those cells near the top that can be read only one way, and those that the file may use."""
    cells = {cell for row in table.sample for cell in row.cells[:200] if "." in cell or "," in cell}
    point, comma = ({*filter(NUMBER[mark].fullmatch, cells)} for mark in ".,")
    evident = "." * bool(point - comma) + "," * bool(comma - point)
    # Spreadsheets write semicolons where the mark is a comma. Between commas, a quoted "1,5" may be a pair of codes.
    is_open = (evident, table.grid.separator) in (("", ";"), (",", ","), (",", ""))
    return evident, ".," if is_open else evident or "."
