"""A Gaussian process at new inputs, jointly with its values at the data and at the inputs asked for before."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from specrunner.errors import Span, SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import concatenate, dot, matrix_function, rebuild, rename, select
from specrunner.graph.axes import Axis, fresh_axis, union
from specrunner.graph.evaluation import constant_value, whole_values
from specrunner.graph.nodes import ZERO, Node, array, positions, walk
from specrunner.model.distributions import standard
from specrunner.model.distributions.process import Process, jitter, jittered, points_used
from specrunner.model.distributions.variables import variable_of
from specrunner.model.expressions.size_limits import refuse_large_matrix
from specrunner.model.records import Model


def kernel_inputs(process: Process) -> list[Node]:
    """The values for each row from which the kernel is made, element by element; none if it is not made like that."""
    pair = {process.rows, process.rows.twin}
    nodes = walk([process.kernel], lambda node: pair <= set(node.axes))
    if not all(node.op in (*op.ELEMENTWISE, "broadcast") for node in nodes if pair <= set(node.axes)):
        return []
    sides = [node for node in nodes if len(pair.intersection(node.axes)) == 1]
    return list(dict.fromkeys(rename(node, {process.rows.twin: process.rows}) for node in sides))


def _names_behind(nodes: list[Node], model: Model) -> set[str]:
    """The names of the data, by row, that these nodes use."""
    used = set(walk(nodes))
    return {name for name, node in model.values.items() if node in used and node.axes and not node.literal}


def moved_axes(model: Model, given: Collection[str]) -> set[Axis]:
    """The axes of the processes of which an input is among those given."""
    axes: set[Axis] = set()
    for symbol in (prior.unknown.symbol for prior in model.priors):
        if symbol.process and not _names_behind(kernel_inputs(symbol.process), model).isdisjoint(given):
            axes |= {symbol.process.rows, *model.values[symbol.name].axes}
    return axes


def process_at(
    use: Node,
    model: Model,
    given: Collection[str],
    visit: Callable[[Node], Node],
    extended: dict[Node, "ExtendedProcess"],
    span: Span,
) -> Node:
    """A use of a process at new rows: at their inputs, or else at the old elements that their labels name.

    `given` names the inputs, and `visit` puts a node at the new rows. `extended` keeps the points asked for so far.
    """
    coefficients, picked = use.args[1], points_used(use)
    process: Process = coefficients.symbol.process
    assert picked
    labels = _names_behind([picked], model) | {axis.name for axis in picked.axes}
    if _names_behind(kernel_inputs(process), model).isdisjoint(given) and not labels.isdisjoint(given):
        place = visit(select(array(range(len(process.points)), (process.points,)), {process.points: picked}))
        return select(dot(process.root, coefficients, use.attr), {process.points: place})
    if not _is_at_own_inputs(picked, coefficients, model):
        message = f"{coefficients.symbol.name} is used at other rows than its own, so it has no value at a new one."
        raise SpecError(span, message)
    if coefficients not in extended:
        extended[coefficients] = ExtendedProcess.at_data(process, coefficients)
    return extended[coefficients].at(visit, span)


def _is_at_own_inputs(picked: Node, coefficients: Node, model: Model) -> bool:
    """Whether each row takes the process at its own inputs, or at those of its group."""
    process, book = coefficients.symbol.process, model.scope.book
    own, (declared,) = process.point_of_row, model.values[coefficients.symbol.name].axes
    if grouping := book.groupings.get(declared):
        own = own if declared is process.rows else select(own, {process.rows: grouping.first_row})
        own = own if picked.axes == (declared,) else select(own, {declared: grouping.group_of_row})
    (axis, *others), places = picked.axes, whole_values(own)
    rows = np.arange(len(axis))
    while axis in book.subsets and axis not in own.axes:
        axis, kept = book.subsets[axis]
        rows = whole_values(kept)[rows]
    if axis not in own.axes and any(node.op == "position" and node.attr[0] is declared for node in walk([picked])):
        return not others
    return not others and len(axis) == len(places) and np.array_equal(places[rows], whole_values(picked))


@dataclass
class ExtendedProcess:
    """A process on the points so far, which lie along `axis`. `inputs` has each of the kernel's inputs there.

    `root` is the Cholesky factor of the kernel among them.
    """

    process: Process
    coefficients: Node
    axis: Axis
    inputs: dict[Node, Node]
    root: Node
    asked: dict[tuple[Node, ...], Node] = field(default_factory=dict)

    @classmethod
    def at_data(cls, process: Process, coefficients: Node) -> "ExtendedProcess":
        axis, at = fresh_axis(len(process.points)), process.points
        inputs = {x: rename(select(x, {process.rows: process.first_row}), {at: axis}) for x in kernel_inputs(process)}
        root = rename(process.root, {at: axis, at.twin: axis.twin})
        return cls(process, rename(coefficients, {at.twin: axis}), axis, inputs, root)

    def at(self, visit: Callable[[Node], Node], span: Span) -> Node:
        """The process, without its mean and scale, where `visit` puts each input."""
        new = tuple(map(visit, self.inputs))
        axes = union(x.axes for x in new)
        if not new or len(axes) > 1:
            hint = "To predict, write it with kernels such as matern, of columns rather than distances."
            raise SpecError(span, "The covariance of this process is known only between its own elements.", hint)
        if new not in self.asked:
            self.asked[new] = self._extended([op.arranged(x, axes) for x in new], axes, span)
        return self.asked[new]

    def _extended(self, new: list[Node], axes: tuple[Axis, ...], span: Span) -> Node:
        """The values at these inputs. Those that are not yet among the points are added."""
        old, own, both = self.axis, axes[0] if axes else None, fresh_axis(len(self.axis) + new[0].size)
        joined = [concatenate([(x, old), (y, own)], both) for x, y in zip(self.inputs.values(), new, strict=True)]
        table = [np.arange(len(both)) if x.unknowns else constant_value(x) for x in joined]
        first: dict[tuple[float, ...], int] = {}
        same_as = np.array([first.setdefault(row, i) for i, row in enumerate(zip(*table, strict=True))])[len(old) :]
        kept = np.union1d(np.arange(len(old)), same_as)
        if len(kept) > len(old):
            refuse_large_matrix(len(kept), span)
            self.axis, added = fresh_axis(len(kept)), fresh_axis(len(kept) - len(old))
            inputs = [select(x, {both: array(kept, (self.axis,))}) for x in joined]
            self.inputs = dict(zip(self.inputs, inputs, strict=True))
            noise = variable_of("noise", standard("Normal", mean=0, sd=1), (added,), forward=True)
            self.coefficients = concatenate([(self.coefficients, old), (noise, added)], self.axis)
            last = self._last_rows(old, added)
            above = concatenate([(self.root, old.twin), (ZERO, added.twin)], self.axis.twin)
            self.root = concatenate([(above, old), (last, added)], self.axis)
        places = np.searchsorted(kept, same_as)
        if len(kept) > len(old) and places.min() >= len(old):
            wanted = select(last, {added: array(places - len(old), axes)})
        else:
            wanted = select(self.root, {self.axis: array(places, axes)})
        return dot(wanted, rename(self.coefficients, {self.axis: self.axis.twin}), self.axis.twin)

    def _last_rows(self, old: Axis, added: Axis) -> Node:
        """The rows of the factor for the points just added.

        They continue the earlier factor itself. One found anew would round differently, and for a smooth kernel that
        changes the meaning of the coefficients in the fifth digit.
        """
        axis, rows, known = self.axis, self.process.rows, len(self.process.points)

        @cache
        def moved(node: Node) -> Node:
            match rows in node.axes, rows.twin in node.axes:
                case True, True:
                    return moved(node.args[0]) if node.op == "broadcast" else rebuild(node, (*map(moved, node.args),))
                case True, False:
                    return self.inputs[node]
                case False, True:
                    return rename(self.inputs[rename(node, {rows.twin: rows})], {axis: axis.twin})
            return node

        kernel, new = moved(self.process.kernel), op.add(positions(added), len(old))
        across = select(kernel, {axis: new, axis.twin: positions(old.twin)})
        stacked = concatenate([(self.root, old), (across, added)], axis)
        solved = select(matrix_function("forward_substitution", stacked, axis, old.twin), {axis: new})
        among = select(kernel, {axis: new, axis.twin: op.add(positions(added.twin), len(old))})
        shares = array([jitter(max(known, place + 1)) for place in range(len(old), len(axis))], (added,))
        left = op.sub(jittered(among, added, shares), dot(solved, rename(solved, {added: added.twin}), old.twin))
        corner = matrix_function("cholesky", left, added, added.twin)
        return concatenate([(solved, old.twin), (corner, added.twin)], axis.twin)
