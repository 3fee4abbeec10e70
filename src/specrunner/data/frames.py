"""Arrays, mappings and DataFrames, as Python or a library hands them over."""

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date, time
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from specrunner.data.datum import Datum, Dimension
from specrunner.data.names import axis_labels
from specrunner.errors import Span, SpecError

_NOT_FINITE = re.compile(r"[-+]?inf(inity)?|nan|(?-i:NA)", re.IGNORECASE)  # as Stan's JSON writes them


def from_frame(frame: Any) -> dict[str, Datum]:
    """The columns of a pandas DataFrame, which share the axis `row`, or the values of a dict of arrays and numbers."""
    if isinstance(frame, Mapping):
        return {str(name): _datum(str(name), values, None) for name, values in frame.items()}
    if not hasattr(frame, "columns"):
        raise SpecError(Span("<data>"), f"Data must be a DataFrame or a dict, not {type(frame).__name__}.")
    names = tuple(map(str, frame.columns))
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise SpecError(Span("<data>"), f"Two columns are named {repeated}.", "Rename or drop one of them.")
    return {str(name): replace(_datum(str(name), frame[name], "row"), header=names) for name in frame.columns}


def _datum(name: str, given: Any, axis: str | None) -> Datum:
    datum = datum_of(name, given, axis, lambda index: Span(f"<data {name}{list(index) or ''}>"))
    return replace(datum, from_file=axis is not None)


def datum_of(
    name: str, given: Any, axis: str | None, locate: Callable[[tuple[int, ...]], Span], as_text: bool = False
) -> Datum:
    """A number, a label, an array or a mapping of them, whose first axis is named `axis`. It may be unreadable."""
    values, dimensions = np.full(len(given) if axis else (), np.nan), [Dimension(axis)] * bool(axis)
    try:
        values, labels = _labelled(given, as_text)
    except (ValueError, TypeError) as error:
        hint = "Give numbers or text labels, not both, in rows of equal length. A file's option labels makes all text."
        word, at = error.args if len(error.args) == 2 else ("", ())
        problem = f": {word[:60]} at {list(at)} is not a number" if word else ""
        flaw = SpecError(locate(at), f"{name} cannot be read{problem}.", hint)
        return Datum(values, tuple(dimensions), locate(()), locate, True, flaw)
    dimensions += [Dimension(labels=own) for own in labels[len(dimensions) :]]
    return Datum(values, tuple(dimensions), locate(()), locate, from_file=True)


def _labelled(given: Any, as_text: bool) -> tuple[np.ndarray, list[tuple[Any, ...] | None]]:
    """The values, and the labels of each axis that has them. Raises ValueError if they make no array."""

    def labels(keys: Any) -> tuple[Any, ...] | None:
        read = tuple(axis_labels([str(key + 0 if isinstance(key, bool) else key) for key in keys]).tolist())
        return read if len({*read} - {None}) == len(read) else None

    if isinstance(given, Mapping):
        arrays, axes = zip(*(_labelled(value, as_text) for value in given.values()), strict=True)
        if len({(array.dtype, *own) for array, own in zip(arrays, axes, strict=True)}) > 1:
            raise ValueError
        return np.stack(arrays), [labels(given), *axes[0]]
    values = _array(given, as_text)
    if hasattr(given, "coords"):
        return values, [labels(given[axis].values) if axis in given.coords else None for axis in given.dims]
    return values, [None] * values.ndim


def _array(given: Any, as_text: bool) -> np.ndarray:
    """Floats or labels, as a `Datum` holds them. For a word among numbers, the ValueError has it and its index."""
    if isinstance(given, np.ma.MaskedArray):
        given = given.tolist()
    cells = np.asarray(given, dtype=None if hasattr(given, "dtype") else object)
    if cells.dtype.kind in "iu" and (np.abs(cells) >= 10**16).any():
        as_text = True  # two such codes could become the same float
    if cells.dtype.kind in "biuf" and not as_text:
        # By way of text, a single-precision 0.1 stays 0.1.
        return (cells.astype(str) if cells.dtype == np.float32 else cells).astype(float)
    cells = cells.astype("datetime64[us]") if cells.dtype.kind == "M" else cells
    values = [None if _is_missing(cell) else cell for cell in cells.ravel().tolist()]
    kinds = {*map(type, values)} - {type(None)}
    if not all(issubclass(kind, str | date | time | Real | Decimal | np.bool_) for kind in kinds):
        raise ValueError
    words = (
        at for at, v in enumerate(values) if isinstance(v, str | date | time) and not _NOT_FINITE.fullmatch(str(v))
    )
    if (word := next(words, None)) is None and not as_text:
        return np.array([None if v == "NA" else v for v in values], dtype=float).reshape(cells.shape)
    if word is not None and not as_text and any(issubclass(kind, Real | Decimal) for kind in kinds):
        raise ValueError(str(values[word]), tuple(map(int, np.unravel_index(word, cells.shape))))
    text = {value: _as_label(value) for value in {*values} - {None}}
    return np.array([*map(text.get, values)], dtype=object).reshape(cells.shape)


def _as_label(value: Any) -> str:
    return str(value) if isinstance(value, str) else str(value).removesuffix(" 00:00:00").removesuffix(".0")


def _is_missing(cell: Any) -> bool:
    return cell is None or cell is getattr(sys.modules.get("pandas"), "NA", None) or cell == "" or cell != cell
