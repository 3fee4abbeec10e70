"""The last rows of the series that a forecast continues."""

from collections.abc import Mapping

import numpy as np

from specrunner.errors import Span, SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.axes import Axis, union
from specrunner.graph.evaluation import constant_value, whole_values
from specrunner.graph.nodes import Node, array
from specrunner.model.records import Model


def row_from_end(model: Model, subject: Node, time: Axis, groups: Mapping[Node, Node], count: int, span: Span) -> Node:
    """For each new row, the position along `time` that is `count` from the end of its series of the subject.

    `groups` has each grouping of the observed rows, with the groups of the new rows in it.
    """
    axes, described = union(new.axes for new in groups.values()), _rows_described(model, subject, time)
    rows = np.empty(tuple(map(len, axes)))
    for index in np.ndindex(rows.shape):
        own = np.ones(len(time), dtype=bool)
        for group, new in groups.items():
            own &= constant_value(group) == constant_value(op.arranged(new, axes))[index]
        if not (own & described).any():
            raise SpecError(span, "This group has no rows, so there is no series to continue.")
        series = np.flatnonzero(own[: np.flatnonzero(own & described)[-1] + 1])
        if len(series) < count:
            raise SpecError(span, "This lag reaches back before the first row.")
        rows[index] = series[-count]
    return array(rows, axes)


def _rows_described(model: Model, subject: Node, time: Axis) -> np.ndarray:
    """A mask of the rows of `time` that the subject has: all of them, unless it is filtered."""
    subsets = model.scope.book.subsets
    for axis in subject.axes:
        rows = np.arange(len(axis))
        while axis is not time and axis in subsets:
            axis, kept = subsets[axis]
            rows = whole_values(kept)[rows]
        if axis is time:
            return np.isin(np.arange(len(time)), rows)
    return np.ones(len(time), dtype=bool)
