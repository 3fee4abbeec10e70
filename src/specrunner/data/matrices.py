"""A matrix from a file, with the two axes that the spec names."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from specrunner.data.datum import Datum, Dimension
from specrunner.data.rows import complete_rows
from specrunner.errors import Span, SpecError
from specrunner.spec.forms import Text
from specrunner.spec.sections import DataFile


def with_named_axes(matrix: Datum, file: DataFile, lists: Mapping[str, Datum]) -> dict[str, Datum]:
    """The matrix, and under each axis's name its labels. It locates the file's own labels at the index -1."""
    assert file.matrix and file.axes
    (down, across), (height, width) = file.axes, matrix.values.shape
    if file.matrix.value in (down.value, across.value):
        raise SpecError(file.matrix.span, "The matrix needs a name that differs from those of its axes.")
    rows = np.flatnonzero(complete_rows([matrix.values] if file.drop_missing else [], height, file))
    first = _axis_labels(down, matrix.dimensions[0], height, lists, lambda at: matrix.locate((at, -1)))
    second = _axis_labels(across, matrix.dimensions[1], width, lists, lambda at: matrix.locate((-1, at)))
    if len(rows) < height:
        first = _labelled(down, first.values[rows], first.span, lambda at: matrix.locate((rows[at], -1)))
    kept = matrix.with_rows(rows, rows if len(rows) < height else None)
    kept = replace(kept, dimensions=first.dimensions + second.dimensions)
    return {file.matrix.value: kept, down.value: first, across.value: second}


def _axis_labels(
    name: Text, own: Dimension, size: int, lists: Mapping[str, Datum], locate: Callable[[int], Span]
) -> Datum:
    """An axis's labels: those of a list under data with its name, or else the file's, or else 0, 1, and so on."""
    given = lists.get(name.value)
    if given is None:
        is_text = any(not isinstance(label, float) for label in own.labels or ())
        return _labelled(name, np.array(own.labels or range(size), object if is_text else float), name.span, locate)
    if given.values.shape != (size,):
        message = f"{name.value} labels an axis of length {size}, so it must be a list of {size} values."
        raise SpecError(given.span, message, "If the first column names the rows, head it with that axis's name.")
    if own.labels and set(own.labels) == set(given.values) and list(own.labels) != list(given.values):
        hint = "List them in the file's order, or leave the list out."
        raise SpecError(given.span, f"{name.value} has the file's labels in another order.", hint)
    return replace(_labelled(name, given.values, given.span, lambda at: given.locate((at,))), from_file=False)


def _labelled(name: Text, values: np.ndarray, span: Span, locate: Callable[[int], Span]) -> Datum:
    """The labels as a value along their own axis. Raises for one that is missing or repeated."""
    labels, seen = tuple(values.tolist()), set()
    for at, label in enumerate(labels):
        if label is None or label != label or label in seen:
            problem = "appears twice" if label in seen else "is missing"
            raise SpecError(locate(at), f"This label of {name.value} {problem}.", "Give each a label of its own.")
        seen.add(label)
    return Datum(values, (Dimension(name.value, labels),), span, lambda index: locate(index[0]), from_file=True)
