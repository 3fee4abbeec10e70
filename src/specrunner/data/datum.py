"""One named value of a spec's data, and how the cells of any source become one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from specrunner.errors import Span, SpecError
from specrunner.frozen import frozen

type Cells = Sequence[Any] | np.ndarray
type Locate = Callable[[tuple[int, ...]], Span]
type Entry = tuple[str, Span, int | None, Callable[[bool], Datum]]
"""A file's value: its name and place, its rows if it is a column, and what reads it, told whether to keep its text."""


@frozen
class Dimension:
    """One axis of a value.

    A plain list has neither name nor labels; a mapping has labels; a column of a file is named `row`;
    a wide table has the names given in `axes`, and labels where the file or a data list gives them.
    """

    name: str | None = None
    labels: tuple[str | float, ...] | None = None


ROW = Dimension("row")


@frozen(eq=False)
class Datum:
    """An array with its axes and its place in the spec or a file.

    `values` is float64 with NaN for missing, or an object array of `str` with None for missing.
    `locate` gives the place of one element: its cell in a file, or its item in the spec.
    `unreadable` is the mistake to raise if the model uses the value, so that a flaw in an unused column harms nothing.
    `caution` is what the report must say of a value that may have been misread.
    `kept_rows` is set if `drop_missing` left rows out: each remaining row's position, from 0, among the rows that
    `where` admits. Two rows were neighbours only if their positions differ by 1.
    `fractions` is set if some value was written like `1/3`: an object array with that `Fraction`, and 0 elsewhere.
    `header` has all the names of its file, in order. `levels` has a factor's labels, in its own order.
    """

    values: np.ndarray
    dimensions: tuple[Dimension, ...]
    span: Span
    locate: Locate
    from_file: bool = False
    unreadable: Exception | None = None
    caution: str = ""
    kept_rows: np.ndarray | None = None
    fractions: np.ndarray | None = None
    header: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()

    @property
    def is_text(self) -> bool:
        return self.values.dtype == object

    def with_rows(self, rows: np.ndarray, kept_rows: np.ndarray | None) -> "Datum":
        """The column with only the rows at these positions. Each still knows its place in the file."""
        cut = replace(self, values=self.values[rows], kept_rows=kept_rows)
        return replace(cut, locate=lambda index: self.locate((int(rows[index[0]]), *index[1:])))


def unreadable(flaw: SpecError, span: Span, rows: int | None) -> Datum:
    """What stands for a value that cannot be read, or for a column of so many rows."""
    values = np.broadcast_to(np.nan, () if rows is None else rows)
    return Datum(values, (ROW,) * values.ndim, span, lambda _: span, from_file=True, unreadable=flaw)


def distinct(cells: Iterable[Any]) -> tuple[list[Any], np.ndarray]:
    """The different cells in order of appearance, and the position of each cell among them."""
    codes: dict[Any, int] = defaultdict(count().__next__)
    coded = np.fromiter(map(codes.__getitem__, cells), int)
    return list(codes), coded


def numbers_or_labels(readings: Cells, labels: Cells, codes: np.ndarray, as_text: bool) -> tuple[np.ndarray, ...]:
    """The labels at `codes` if most of their readings are words, or else the numbers; and True at any stray word."""
    numbers = np.array([None if isinstance(each, str) else each for each in readings], float)[codes]
    is_word = np.array([isinstance(each, str) for each in readings], bool)[codes]
    as_text = as_text or is_word.sum() > (~np.isnan(numbers)).sum()
    return np.array(labels, object)[codes] if as_text else numbers, is_word & (not as_text)


def is_missing(values: np.ndarray) -> np.ndarray:
    """True at each gap in an array of numbers or of labels."""
    return np.equal(values, np.array(None)) if values.dtype == object else np.isnan(values)
