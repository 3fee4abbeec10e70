"""Data handed over from Python."""

import math
import sys
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from specrunner.data.datum import Datum, Dimension
from specrunner.errors import Span, SpecError


def from_frame(frame: Any) -> dict[str, Datum]:
    """The columns of a pandas DataFrame, which share the axis `row`, or the values of a dict of arrays and numbers."""
    if isinstance(frame, Mapping):
        return {str(name): _datum(str(name), values, None) for name, values in frame.items()}
    if not hasattr(frame, "columns"):
        raise SpecError(Span("<data>"), f"Data must be a DataFrame or a dict, not {type(frame).__name__}.")
    names = [str(name) for name in frame.columns]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise SpecError(Span("<data>"), f"Two columns are named {repeated}.", "Rename or drop one of them.")
    return {str(name): _datum(str(name), frame[name], "row") for name in frame.columns}


def _datum(name: str, given: Any, axis: str | None) -> Datum:
    span = Span(f"<data {name}>")

    def locate(index: tuple[int, ...]) -> Span:
        return Span(f"<data {name}{list(index) or ''}>")

    if isinstance(given, Mapping):
        numeric = all(isinstance(key, Real) for key in given)
        labels = tuple(float(key) if numeric else str(key) for key in given)
        parts = [_datum(name, value, None) for value in given.values()]
        if not parts or len({(part.dimensions, part.values.shape, part.is_text) for part in parts}) > 1:
            raise SpecError(span, f"The entries of {name} must have the same shape, and labels in the same order.")
        dimensions = (Dimension(labels=labels), *parts[0].dimensions)
        flaw = next((part.unreadable for part in parts if part.unreadable), None)
        return Datum(np.stack([part.values for part in parts]), dimensions, span, locate, unreadable=flaw)
    try:
        values, flaw = _array(given), None
    except ValueError:
        hint = "Give numbers or text labels, not both, in rows of equal length; None or NaN is missing."
        values, flaw = np.full(len(given) if axis else (), np.nan), SpecError(span, f"{name} cannot be read.", hint)
    return Datum(values, (Dimension(axis),) * values.ndim, span, locate, axis is not None, flaw)


def _array(given: Any) -> np.ndarray:
    """Floats or labels, as a `Datum` holds them. Raises ValueError for a mixture of the two, or uneven rows."""
    if isinstance(given, np.ma.MaskedArray):
        given = given.tolist()
    if hasattr(given, "dtype") and np.asarray(given).dtype.kind in "biuf":
        return np.asarray(given).astype(float)
    cells = np.asarray(given, dtype=object)
    values = [None if _is_missing(cell) else cell for cell in cells.flat]
    present = [value for value in values if value is not None]
    if all(isinstance(value, str) for value in present) and present:
        return np.array([value and str(value) for value in values], dtype=object).reshape(cells.shape)
    if all(isinstance(value, Real | np.bool_) for value in present):
        return np.array(values, dtype=float).reshape(cells.shape)
    raise ValueError


def _is_missing(cell: Any) -> bool:
    return (
        cell is None
        or cell is getattr(sys.modules.get("pandas"), "NA", None)
        or (isinstance(cell, Real) and math.isnan(cell))
    )
