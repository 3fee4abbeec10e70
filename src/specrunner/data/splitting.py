"""Separated text, or a workbook's sheet, as rows of cells. The standard `csv` finds the separator, and splits."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from specrunner.data.names import as_label, folded, is_number
from specrunner.errors import Span, SpecError

type Block = tuple[np.ndarray, Sequence[Sequence[str]]]  # some rows' lines, and their cells by column

WHITESPACE, ONE_COLUMN = " ", "\x1f"
_SEVERAL_CELLS = re.compile(r'"?[-+]?[\d.]+"?[\s;,|]|.*[\t;|]|.*(" |  |,)[-+]?[\d.]+$')
_SEPARATORS = {"\t": "single tabs", ";": "semicolons", ",": "commas", "|": "bars"}  # in order of preference
MOST_TITLE_ROWS, _BLOCK_ROWS = 50, 256


def separator_of(head: Sequence[str], wanted: Collection[str]) -> str:
    """The separator of the line with the most `wanted` names, which is the header, or else of one amid the rows."""
    lines = [line[:2000] for line in head if line.strip() and not line.startswith("#")] or [""]
    names = {*map(folded, wanted)}
    words = {*re.findall(r"\w+", " ".join(names))}
    counts = [len(words.intersection(re.findall(r"\w+", folded(line)))) for line in lines[:MOST_TITLE_ROWS]]
    # A title or a closing note may hold as many names.
    at = max(range(len(counts)), key=lambda at: (counts[at], at < len(lines) / 2, at))
    is_alone = folded(lines[at]).strip('"').removesuffix("[]") in names
    if is_alone and all(is_number(line.strip('" ')) or not _SEVERAL_CELLS.match(line) for line in lines[at:]):
        return ONE_COLUMN
    line, sniffer = lines[at if counts[at] and not is_alone else len(lines) // 2], csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    with suppress(csv.Error):
        return sniffer.sniff(line, "".join(_SEPARATORS)).delimiter
    return WHITESPACE


class Row(NamedTuple):
    """One row of cells. `line` is its first line, from 0, and `end` the line after its last."""

    line: int
    end: int
    cells: tuple[str, ...]

    @property
    def is_title(self) -> bool:
        """Whether it has words in its first cell, and nothing else."""
        return not any(self.cells[1:]) and not is_number(self.cells[0])

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#")


class Grid(NamedTuple):
    """The lines of a text, with their separator; or, with an empty one, the rows of a sheet's typed cells."""

    file: str
    lines: Sequence[Any]
    separator: str

    def _reader(self, start: int, stop: int, line_end: str = "", strict: bool = False) -> Any:
        lines: Iterable[str] = self.lines[start:stop] if self.separator else ()
        if self.separator == WHITESPACE:
            lines = (line.replace("\t", " ").replace("\xa0", " ").strip() for line in lines)
        lines = (line + line_end for line in lines) if line_end else lines
        return csv.reader(lines, delimiter=self.separator or ",", skipinitialspace=True, strict=strict)

    def rows(self, start: int, stop: int, strict: bool = False) -> Iterator[Row]:
        """The rows on these lines, whatever their widths. If `strict`, quotes must pair up."""
        line, reader = start, self._reader(start, stop, "\n", strict)
        try:
            for cells in reader if self.separator else self.lines[start:stop]:
                end = start + reader.line_num if self.separator else line + 1
                yield Row(line, line := end, tuple(as_label(cell).strip() for cell in cells))
        except csv.Error:
            hint = 'Close it, or remove it. A quote inside a quoted cell is doubled: "5"" nail".'
            raise SpecError(self.span(line), "A quote is left open here, or a cell is too long.", hint) from None

    def blocks(self, start: int, stop: int, width: int) -> Iterator[Block]:
        """The rows that are neither blank nor comments, in blocks. A regular block is not looked at row by row."""
        line, reader = start, self._reader(start, stop)
        with suppress(csv.Error):  # which `rows` then meets again, and explains
            for block in batched(reader, _BLOCK_ROWS):
                lines, columns = np.arange(line, line := start + reader.line_num), [*zip(*block, strict=False)]
                is_even = len(block) == len(lines) and {*map(len, block)} == {width}
                is_regular = is_even and any(all(map(str.strip, cells)) for cells in columns)
                yield (lines, columns) if is_regular else self._checked(int(lines[0]), line, width)
        yield self._checked(line, stop, width)

    def _checked(self, start: int, stop: int, width: int) -> Block:
        kept = {}
        for row in self.rows(start, stop):
            if row.end > row.line + 1:  # an open quote swallows the rows below
                next(self.rows(row.line, row.end, strict=True))
            if len(row.cells) == width and (any(row.cells) or self.lines[row.line] == '""'):  # pandas' lone gap
                kept[row.line] = row.cells
            elif any(row.cells) and not row.is_comment:
                raise self._uneven_row(row, width)
        return np.array([*kept], int), [*zip(*kept.values(), strict=True)]

    def _uneven_row(self, row: Row, width: int) -> SpecError:
        count, name = len(row.cells), {**_SEPARATORS, WHITESPACE: "spaces"}.get(self.separator, self.separator)
        if self.separator == WHITESPACE:
            hint = 'Cells are separated by spaces here. Write NA for an empty cell, and quote a label of "two words".'
        elif count > width:
            hint = "Put quotes around a cell that holds the separator, such as 1,500."
        else:
            hint = "Write NA for a missing value, and delete any note below the table or start it with #."
        hint += f'\nIf cells are not separated by {name}, set separator, as to ";" or whitespace.'
        message = f"This row has {count} cell{'s' * (count != 1)}, but the table has {width}."
        return SpecError(self.span(row.line), message, hint)

    def span(self, line: int, column: int | None = None) -> Span:
        """The place of one cell of a line, or of the whole line."""
        if not self.separator:
            return Span(self.file, line + 1, (column or 0) + 1)
        extents, excerpt = _extents(self.lines[line], self.separator), self.lines[line]
        start, length = extents[column] if column is not None and column < len(extents) else (0, len(excerpt))
        return Span(self.file, line + 1, start + 1, max(1, length), excerpt)


@lru_cache(maxsize=2)
def _extents(line: str, separator: str) -> list[tuple[int, int]]:
    sign = re.escape(separator)
    cell = r'(?:^# )?("[^"]*"|\S+)' if separator == WHITESPACE else rf' *((?:"[^"]*")*[^{sign}]*)(?:{sign}|$)'
    return [(found.start(1), len(found[1].rstrip())) for found in re.finditer(cell, line)]
