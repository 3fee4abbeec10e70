"""Arrays, mappings and DataFrames, as Python or a library hands them over."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, time
from functools import partial
from typing import Any

import numpy as np

from specrunner.data.datum import ROW, Datum, Dimension, Locate, distinct, numbers_or_labels, unreadable
from specrunner.data.names import as_label, axis_labels
from specrunner.errors import Span, SpecError


def from_frame(frame: Any) -> dict[str, Datum]:
    """The columns of a pandas DataFrame, which share the axis `row`, or the values of a dict of arrays and numbers."""
    if not (is_table := hasattr(frame, "columns")) and not isinstance(frame, Mapping):
        raise SpecError(Span("<data>"), f"Data must be a DataFrame or a dict, not {type(frame).__name__}.")
    header, data = tuple(map(str, frame.columns)) if is_table else (), {}
    for key in frame.columns if is_table else frame:
        if header.count(name := str(key)) > 1:
            raise SpecError(Span("<data>"), f"Two columns are named {name}.", "Rename or drop one of them.")
        locate = partial(lambda name, index: Span(f"<data {name}{list(index) or ''}>"), name)
        try:
            datum = datum_of(name, frame[key], is_table, locate)
        except SpecError as flaw:
            datum = unreadable(flaw, locate(()), len(frame) if is_table else None)
        data[name] = replace(datum, from_file=is_table, header=header)
    return data


def datum_of(name: str, given: Any, is_column: bool, locate: Locate, as_text: bool = False) -> Datum:
    """A number, a label, an array or a mapping of them. Raises for anything else."""
    hint = "Give numbers or text labels, not both, in rows of equal length. A file's option labels makes all text."
    try:
        cells, labels = _labelled(given)
        values, is_word = (flat.reshape(cells.shape) for flat in _values(cells.ravel(), as_text))
    except (ValueError, TypeError):
        raise SpecError(locate(()), f"{name} cannot be read.", hint) from None
    for at in np.argwhere(is_word)[:1].tolist():
        raise SpecError(locate(tuple(at)), f"{name} cannot be read: {cells[*at]!s:.60} at {at} is not a number.", hint)
    dimensions = (ROW,) * is_column + tuple(Dimension(labels=own) for own in labels[is_column:])
    levels = tuple(map(as_label, getattr(getattr(given, "dtype", None), "categories", ())))
    return Datum(values, dimensions, locate(()), locate, from_file=True, levels=levels)


def _labelled(given: Any) -> tuple[np.ndarray, list[tuple[Any, ...] | None]]:
    """The cells, and the labels of each axis that has them. Raises ValueError if they make no array."""

    def labels(keys: Any) -> tuple[Any, ...] | None:
        read = tuple(axis_labels([str(key + 0 if isinstance(key, bool) else key) for key in keys]).tolist())
        return read if len({*read} - {None}) == len(read) else None

    if isinstance(given, Mapping):
        arrays, axes = zip(*map(_labelled, given.values()), strict=True)
        (inner,) = {*map(tuple, axes)}
        return np.stack(arrays, dtype=object), [labels(given), *inner]
    plain = given.tolist() if isinstance(given, np.ma.MaskedArray) else given
    cells, coordinates = np.asarray(plain, None if hasattr(plain, "dtype") else object), getattr(given, "coords", ())
    # By way of text, a single-precision 0.1 stays 0.1.
    cells = cells.astype(str).astype(float) if cells.dtype == np.float32 else cells
    axes = getattr(given, "dims", range(cells.ndim))
    return cells, [labels(given[axis].values) if axis in coordinates else None for axis in axes]


def _values(cells: np.ndarray, as_text: bool) -> tuple[np.ndarray, ...]:
    """Typed cells as numbers or labels, and True at each word among numbers."""
    # Two longer codes could become the same float.
    as_text = as_text or (cells.dtype.kind in "iu" and bool((np.abs(cells) >= 10**16).any()))
    if cells.dtype.kind in "biuf" and not as_text:
        return cells.astype(float), np.zeros(len(cells), bool)
    unique, codes = distinct((cells.astype("datetime64[us]") if cells.dtype.kind == "M" else cells).tolist())
    readings = [*map(_reading, unique)]
    labels = [None if reading is None else as_label(cell) for cell, reading in zip(unique, readings, strict=True)]
    is_all_text = all(isinstance(cell, str) or label is None for cell, label in zip(unique, labels, strict=True))
    return numbers_or_labels(readings, labels, codes, as_text or (is_all_text and str in map(type, readings)))


def _reading(cell: Any) -> str | float | None:
    """A label, a number, or None for a missing value. Raises TypeError for anything else."""
    if cell is None or type(cell).__name__ == "NAType" or cell == "" or cell != cell:
        return None
    if cell == "NA" or str(cell).lower().lstrip("+-") in ("inf", "infinity", "nan"):  # as Stan's JSON writes them
        return float("nan" if cell == "NA" else cell)
    return str(cell) if isinstance(cell, str | date | time) else float(cell)
