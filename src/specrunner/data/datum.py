"""One named value of a spec's data."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from specrunner.errors import Span, SpecError


@dataclass(frozen=True)
class Dimension:
    """One axis of a value.

    A plain list has neither name nor labels; a mapping has labels; a column of a file is named `row`;
    a wide table has the names given in `axes`, and labels where the file or a data list gives them.
    """

    name: str | None = None
    labels: tuple[str | float, ...] | None = None


@dataclass(frozen=True, eq=False)
class Datum:
    """An array with its axes and its place in the spec or a file.

    `values` is float64 with NaN for missing, or an object array of `str` with None for missing.
    `locate` gives the place of one element: its cell in a file, or its item in the spec.
    `unreadable` is the mistake to raise if the model uses the value, so that a flaw in an unused column harms nothing.
    `caution` is what the report must say of a value that may have been misread.
    `kept_rows` is set if `drop_missing` left rows out: each remaining row's position, from 0, among the rows that
    `where` admits. Two rows were neighbours only if their positions differ by 1.
    `fractions` is set if some value was written like `1/3`: an object array with that `Fraction`, and 0 elsewhere.
    `header` has all the names of its file, in order.
    """

    values: np.ndarray
    dimensions: tuple[Dimension, ...]
    span: Span
    locate: Callable[[tuple[int, ...]], Span]
    from_file: bool = False
    unreadable: Exception | None = None
    caution: str = ""
    kept_rows: np.ndarray | None = None
    fractions: np.ndarray | None = None
    header: tuple[str, ...] = ()

    @property
    def is_text(self) -> bool:
        return self.values.dtype == object

    def with_rows(self, rows: np.ndarray, kept_rows: np.ndarray | None) -> "Datum":
        """The column with only the rows at these positions. Each still knows its place in the file."""
        return replace(
            self,
            values=self.values[rows],
            locate=lambda index: self.locate((int(rows[index[0]]), *index[1:])),
            kept_rows=kept_rows,
        )


def unread(length: int, span: Span) -> Datum:
    """What stands for a column that would be slow to convert, and is not in use."""
    flaw = SpecError(span, "This column of a large file was not read, since the model does not use it.")
    return Datum(np.broadcast_to(np.nan, length), (Dimension("row"),), span, lambda _: span, True, flaw)


def is_missing(values: np.ndarray) -> np.ndarray:
    """True at each gap in an array of numbers or of labels."""
    return np.equal(values, np.array(None)) if values.dtype == object else np.isnan(values)
