"""Which elements go into each result of a reduction: all along some axes, or only those of a group that are there."""

import math
from functools import cached_property

import numpy as np

from specrunner.errors import SpecError
from specrunner.frozen import frozen
from specrunner.graph import arrays
from specrunner.graph import elementwise as op
from specrunner.graph.axes import Axis, element_labels, fresh_axis
from specrunner.graph.evaluation import whole_values
from specrunner.graph.labels import lookup
from specrunner.graph.nodes import INFINITY, ONE, Node, array, number
from specrunner.graph.operations.indexing import align
from specrunner.language import syntax
from specrunner.model.expressions.functions.invocation import Invocation
from specrunner.model.expressions.scope import complete_column


@frozen
class Groups:
    """What `by=` says: for each axis of groups, the position on it of every row's group."""

    positions: dict[Axis, Node]

    def cell_of(self, axes: tuple[Axis, ...], kept: tuple[Axis, ...]) -> np.ndarray:
        """For each element of an array with these axes, its place in a table of the groups by `kept`, in C order."""
        shape = tuple(map(len, axes))
        indices = [align(whole_values(index), index.axes, axes) for index in self.positions.values()]
        indices += [align(np.arange(len(axis)), (axis,), axes) for axis in kept]
        cell = np.zeros(shape, dtype=np.intp)
        for axis, index in zip((*self.positions, *kept), indices, strict=True):
            cell = cell * len(axis) + index
        return cell


def grouped(call: Invocation, x: Node) -> tuple[Node, Groups]:
    """x, lined up with the columns under `by`, and their groups. There are none without `by`."""
    by = call.written.get("by")
    if by is None:
        return x, Groups({})
    positions: dict[Axis, Node] = {}
    is_literal = all(isinstance(item, syntax.Label | syntax.Number) for item in by.parts)
    is_several = isinstance(by, syntax.ListOf) and not is_literal
    for written in by.parts if is_several else [by]:
        column = complete_column(call.lower(written, call.scope), written, call.scope)
        if len(column.axes) != 1 or not x.axes:
            hint = "Name a column without quotes, as in mean(y, by=site), or several, as in by=[site, year]."
            raise SpecError(written.span, f"by= needs a group for each value of {call.written['x'].source}.", hint)
        name = written.name if isinstance(written, syntax.Name) else written.source
        axis = call.scope.book.grouped(name, column)
        lined_up, column = call.meet(x, column)
        if column.axes[0] not in lined_up.axes or axis in positions:
            raise SpecError(written.span, f"{written.source} does not divide {call.written['x'].source} into groups.")
        x, positions[axis] = lined_up, lookup(column, axis)
    return x, Groups(positions)


def require_groups_along(call: Invocation, groups: Groups, axes: tuple[Axis, ...]) -> None:
    if any(index.axes[0] not in axes for index in groups.positions.values()):
        raise SpecError(call.written["by"].span, f"These groups lie along another axis than {call.name} works along.")


@frozen
class WholeCells:
    """Each cell holds every element of `values` along the axes `over`."""

    values: Node
    over: tuple[Axis, ...]

    @property
    def count(self) -> Node:
        return number(math.prod(map(len, self.over)))

    def fewest(self) -> tuple[int, str]:
        """The count of the smallest cell, and the words that say which it is."""
        return math.prod(map(len, self.over)), ""

    def of_each_value(self, by_cell: Node) -> Node:
        return by_cell

    def reduce(self, operation: str, values: Node) -> Node:
        return arrays.reduce_over(operation, values, self.over)


@frozen
class RaggedCells:
    """`values` is a vector, whose i-th element belongs to place `cell[i]`, in C order, of a table with `axes`."""

    values: Node
    cell: np.ndarray
    axes: tuple[Axis, ...]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.cell, minlength=math.prod(map(len, self.axes)))

    @property
    def count(self) -> Node:
        return array(self.counts, self.axes)

    def fewest(self) -> tuple[int, str]:
        """The count of the smallest cell, and the words that say which it is."""
        smallest = int(self.counts.argmin())
        return int(self.counts[smallest]), f" for {element_labels(self.axes)[smallest]}"

    def of_each_value(self, by_cell: Node) -> Node:
        """For each element, what a table of the cells holds for its cell."""
        return arrays.select(by_cell, self._own_cells())

    def _own_cells(self) -> dict[Axis, Node]:
        """For each axis of the table, the position on it of every element's cell."""
        indices = np.unravel_index(self.cell, tuple(map(len, self.axes)))
        return {axis: array(index, self.values.axes) for axis, index in zip(self.axes, indices, strict=True)}

    def reduce(self, operation: str, values: Node) -> Node:
        if operation == "sum":
            return arrays.scatter(values, array(self.cell, self.values.axes), self.axes)
        # The median is unchanged if each value stands twice, and then the padding can be split evenly.
        table, slot = self._padded(values, copies=2 if operation == "median" else 1)
        if operation in ("prod", "median"):
            place = array(np.arange(len(slot)), (slot,))
            is_value = op.compare("<", place, op.mul(2 if operation == "median" else 1, self.count))
            infinities = op.mul(array((-1) ** np.arange(len(slot)), (slot,)), INFINITY)
            table = op.where(is_value, table, ONE if operation == "prod" else infinities)
        return op.arranged(arrays.reduce_over(operation, table, [slot]), self.axes)

    def running_sums(self) -> Node:
        """For each element, the sum of those of its cell up to itself."""
        table, slot = self._padded(self.values)
        ranks = array(ranks_within(self.cell), self.values.axes)
        return arrays.select(arrays.cumulative_sum(table, slot), self._own_cells() | {slot: ranks})

    def _padded(self, values: Node, copies: int = 1) -> tuple[Node, Axis]:
        """A table with each cell's values along a further axis, where short cells repeat their last; and that axis."""
        slot = fresh_axis(copies * int(self.counts.max(initial=0)))
        ends = np.cumsum(self.counts)[:, None]
        places = np.minimum(ends - self.counts[:, None] + np.arange(len(slot)) // copies, ends - 1)
        members = array(np.argsort(self.cell, kind="stable")[places], (*self.axes, slot))
        return arrays.select(op.spread(values, self.values.axes), {self.values.axes[0]: members}), slot


type Cells = WholeCells | RaggedCells


def ranks_within(cell: np.ndarray) -> np.ndarray:
    """For each element of a vector, how many earlier ones are equal to it."""
    order = np.argsort(cell, kind="stable")
    ranks = np.empty(len(cell), dtype=np.intp)
    ranks[order] = np.arange(len(cell)) - np.searchsorted(cell[order], cell[order])
    return ranks


def cells_of(call: Invocation, x: Node, over: tuple[Axis, ...], groups: Groups, present: np.ndarray | bool) -> Cells:
    """The elements of x that are `present`, with a cell for each group and each place on the axes outside `over`."""
    if not groups.positions and np.all(present):
        return WholeCells(x, over)
    require_groups_along(call, groups, over)
    kept = arrays.without(x.axes, over)
    axes = (*groups.positions, *kept)
    indices = np.nonzero(np.broadcast_to(present, x.shape))
    along = fresh_axis(len(indices[0]))
    values = arrays.select(x, {axis: array(index, (along,)) for axis, index in zip(x.axes, indices, strict=True)})
    values = op.spread(values, [along])
    if not axes:
        return WholeCells(values, (along,))
    cells = RaggedCells(values, groups.cell_of(x.axes, kept)[indices], axes)
    call.scope.budget.require_room(math.prod(map(len, axes)), call.call.span)
    if call.name in ("prod", "min", "max", "median", "cumsum"):
        call.scope.budget.require_room(2 * len(cells.counts) * int(cells.counts.max(initial=0)), call.call.span)
    return cells
