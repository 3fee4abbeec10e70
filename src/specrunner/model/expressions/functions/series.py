"""Functions that rest on the order of the rows: `lag`, `diff` and `cumsum`, also within groups."""

import numpy as np

from specrunner.errors import SpecError
from specrunner.graph import arrays
from specrunner.graph import elementwise as op
from specrunner.graph.axes import Axis
from specrunner.graph.labels import codes_of, levels_of, with_levels
from specrunner.graph.nodes import UNDEFINED, Node, array, positions
from specrunner.model.expressions.functions.cells import (
    Groups,
    RaggedCells,
    cells_of,
    grouped,
    ranks_within,
    require_groups_along,
)
from specrunner.model.expressions.functions.invocation import Invocation
from specrunner.model.expressions.scope import of_one_kind, without_gaps


def _earlier_rows(call: Invocation, axis: Axis, groups: Groups, steps: int) -> np.ndarray:
    """For each row, the one that comes `steps` before it in its group; -1 where there is none."""
    require_groups_along(call, groups, (axis,))
    group = groups.cell_of((axis,), ())
    order = np.argsort(group, kind="stable")
    earlier = np.empty(len(axis), dtype=np.intp)
    earlier[order] = np.roll(order, steps % max(len(axis), 1))
    earlier[ranks_within(group) < steps] = -1
    later = np.flatnonzero(earlier >= 0)
    dropped = call.scope.book.dropped_before(axis)
    if (bridged := dropped[later] != dropped[earlier[later]]).any():
        hint = "Remove drop_missing, and give the series a likelihood line with lag in it: its gaps are then imputed."
        place = f"before row {later[bridged][0]} (counting from 0)"
        raise call.mistake(f"would join rows that are not neighbours: drop_missing left one out {place}", hint)
    return earlier


def lag(call: Invocation) -> Node:
    x, first = call.value(), UNDEFINED
    if "first" in call.written:
        (codes, first), levels = of_one_kind([x, call.value("first")], [call.written["x"], call.written["first"]])
        x, first = call.meet(with_levels(codes, levels), first)
        if not set(first.axes) <= set(x.axes):
            hint = "Give one value, or one for each row, such as start[g]."
            raise SpecError(call.written["first"].span, f"This does not line up with {call.written['x'].source}.", hint)
    x, groups = grouped(call, x)
    axis, steps = call.axis_along(x, 0), call.whole("k", 1, least=1)
    earlier = _earlier_rows(call, axis, groups, steps)
    if groups.positions:
        index, is_first = (
            array(np.where(earlier < 0, np.arange(len(axis)), earlier), (axis,)),
            array(earlier < 0, (axis,)),
        )
    else:
        index = op.apply("maximum", op.sub(positions(axis), steps), 0)
        is_first = op.compare("<", positions(axis), steps)
    lagged = op.where(is_first, first, arrays.select(codes_of(x), {axis: index}))
    source = x if axis is x.axes[0] else op.arranged(x, (axis, *arrays.without(x.axes, [axis])))
    return with_levels(op.apply("lag", lagged, attr=(source, steps, *groups.positions.values())), levels_of(x))


def diff(call: Invocation) -> Node:
    x, groups = grouped(call, call.number())
    axis = call.axis_along(x, -1)
    earlier = _earlier_rows(call, axis, groups, 1)
    if groups.positions:
        later_index = call.scope.book.subset(axis, earlier >= 0)
        earlier_index = array(earlier[earlier >= 0], later_index.axes)
    else:
        shorter = call.plain_axis(max(len(axis) - 1, 0))
        earlier_index = array(np.arange(len(shorter)), (shorter.twin if shorter in x.axes else shorter,))
        later_index = op.add(earlier_index, 1)
    return op.sub(arrays.select(x, {axis: later_index}), arrays.select(x, {axis: earlier_index}))


def cumsum(call: Invocation) -> Node:
    x, groups = grouped(call, without_gaps(call.number(), call.call, call.scope))
    axis = call.axis_along(x, -1)
    if call.scope.book.dropped_before(axis).any():
        raise call.mistake("would pass over the rows that drop_missing left out", "Fill them in, or remove them.")
    cells = cells_of(call, x, (axis,), groups, present=True)
    if isinstance(cells, RaggedCells):
        return arrays.select(cells.running_sums(), {cells.values.axes[0]: array(np.arange(x.size), x.axes)})
    return op.arranged(arrays.cumulative_sum(x, axis), x.axes)
