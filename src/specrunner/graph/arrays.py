"""Builders for the operations that add, remove or re-index axes; and substitution, which simplifies as it goes."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache

from specrunner import budgets
from specrunner.graph.axes import Axis, union
from specrunner.graph.elementwise import (
    ELEMENTWISE,
    add,
    apply,
    arranged,
    compare,
    mul,
    rational,
    spread,
    where,
    without_broadcast,
)
from specrunner.graph.nodes import ZERO, Node, intern, number, positions, unknowns_of, walk
from specrunner.graph.operations import names_where

REDUCTIONS = names_where(lambda operation: operation.kind == "reduction")
MATRIX_FUNCTIONS = names_where(lambda operation: operation.kind == "matrix")
_BY_ELEMENT = ELEMENTWISE - {"recurring"}  # a recurring value stays whole, so that forecasts and replicates find it


def without(axes: Iterable[Axis], dropped: Iterable[Axis]) -> tuple[Axis, ...]:
    """The axes that are not among those dropped, in their order."""
    gone = set(dropped)
    return tuple(axis for axis in axes if axis not in gone)


def reduce_over(op: str, x: Node, axes: Iterable[Axis]) -> Node:
    """A reduction of x over these axes, along which it is repeated if it lacks them."""
    over = tuple(axes)
    if not over:
        return x
    if op == "sum":
        kept, x = without(x.axes, over), without_broadcast(x)
        repeats = math.prod(len(axis) for axis in over if axis not in x.axes)
        over = tuple(axis for axis in over if axis in x.axes)
        summed = intern(op, (x,), without(x.axes, over), over) if over else x
        return spread(ZERO if summed is ZERO else mul(repeats, summed), kept)
    x = spread(x, over)
    return intern(op, (x,), without(x.axes, over), over)


def total(x: Node, axes: Iterable[Axis] | None = None) -> Node:
    """The sum over these axes, or over all of them."""
    return reduce_over("sum", x, x.axes if axes is None else axes)


def dot(a: Node, b: Node, axis: Axis) -> Node:
    """The sum of a * b along one axis, without forming the product."""
    if without_broadcast(a) is ZERO or without_broadcast(b) is ZERO:
        return spread(ZERO, without(union([a.axes, b.axes]), [axis]))
    a, b = spread(a, [axis]), spread(b, [axis])
    axes = without(dict.fromkeys([*a.axes, *b.axes]), [axis])
    for other in without(b.axes, a.axes) if b.op == "eq" else ():
        if len(other) == len(axis) and b is identity(axis, other):
            return arranged(select(a, {axis: positions(other)}), axes)
    return intern("dot", (a, b), axes, axis)


def cumulative_sum(x: Node, axis: Axis) -> Node:
    """Running sums along an axis, which becomes the last."""
    return intern("cumsum", (spread(x, [axis]),), (*without(x.axes, [axis]), axis), axis)


def matrix_function(op: str, x: Node, rows: Axis, columns: Axis) -> Node:
    """`inverse`; `cholesky` (lower); or `triangular`, the R of x = QR, whose rows are the twin of `columns`."""
    own = (columns.twin, columns) if op == "triangular" else (rows, columns)
    return intern(op, (spread(x, [rows, columns]),), (*without(x.axes, [rows, columns]), *own), (rows, columns))


def reweighted(matrix: Hashable, weights: Node, columns: Axis) -> Node:
    """The `triangular` factor of some constant `WeightedRows`, under the weights along the last axis."""
    return intern("reweighted", (weights,), (*weights.axes[:-1], columns.twin, columns), (matrix, weights.axes[-1]))


def looped(step: Hashable, arguments: Sequence[Node], slots: Axis, time: Axis) -> Node:
    """A loop along `time`, run apart for each element of the arguments' other axes. `graph/loops` builds the step."""
    return intern("loop", tuple(arguments), (*without(union(x.axes for x in arguments), [time]), slots, time), step)


def diagonal(x: Node, axis: Axis) -> Node:
    """The diagonal of a matrix that lies along an axis and its twin."""
    return select(x, {axis.twin: positions(axis)})


def identity(axis: Axis, other: Axis) -> Node:
    """The identity matrix on two axes."""
    return compare("==", positions(axis), positions(other))


def concatenate(parts: Sequence[tuple[Node, Axis | None]], axis: Axis) -> Node:
    """Join each part along its own axis (None for one element) into `axis`."""
    args = tuple(part if own is None else spread(part, [own]) for part, own in parts)
    kept = union(without(part.axes, [own] if own else []) for part, own in parts)
    return intern("concat", args, (*kept, axis), (tuple(own for _, own in parts), axis))


def choose(index: Node, options: Sequence[Node]) -> Node:
    """The option at position `index`, which may be unknown."""
    chosen = options[-1]
    for position in reversed(range(len(options) - 1)):
        chosen = where(compare("==", index, position), options[position], chosen)
    return chosen


def stack(items: Sequence[Node], axis: Axis) -> Node:
    """The items along a new last axis."""
    if len(items) <= budgets.LONGEST_WHERE_CHAIN and any(item.unknowns for item in items):
        return arranged(choose(positions(axis), items), (*union(item.axes for item in items), axis))
    return concatenate([(item, None) for item in items], axis)


def scatter(x: Node, index: Node, targets: tuple[Axis, ...]) -> Node:
    """The sums of x by group. `index` gives each element's group, as a position in `targets` counted in C order."""
    x = spread(x, index.axes)
    return intern("scatter", (x, index), (*without(x.axes, index.axes), *targets), targets)


def rename(x: Node, names: Mapping[Axis, Axis]) -> Node:
    """The same values in the same order, on other axes of the same lengths."""
    moved = select(x, {old: positions(new) for old, new in names.items()})
    return arranged(moved, tuple(dict.fromkeys(names.get(axis, axis) for axis in x.axes)))


def element(x: Node, index: Sequence[int], axes: Sequence[Axis] | None = None) -> Node:
    """x at one position along each of these axes, or of all its axes."""
    return select(x, {axis: number(int(i)) for axis, i in zip(x.axes if axes is None else axes, index, strict=True)})


def select(x: Node, picks: Mapping[Axis, Node]) -> Node:
    """x at constant positions along some axes. The selection is pushed down to the unknowns themselves."""
    picks = {axis: index for axis, index in picks.items() if index is not positions(axis)}
    brought = {axis for index in picks.values() for axis in index.axes}

    @cache
    def pushed(node: Node) -> Node:
        here = {axis: picks[axis] for axis in node.axes if axis in picks}
        if not here:
            return node
        if node.op == "positions":
            return here[node.axes[0]]
        if node.op == "broadcast":
            return spread(pushed(node.args[0]), _gathered_axes(node, here))
        if node.op == "gather":
            source, *indices = node.args
            outer = {axis: index for axis, index in here.items() if axis in source.axes and axis not in node.attr}
            return select(source, outer | dict(zip(node.attr, map(pushed, indices), strict=True)))
        if node.op in _BY_ELEMENT and (node.unknowns or node.literal or node.op == "text"):
            return rebuild(node, tuple(map(pushed, node.args)))
        if node.unknowns and (node.op in REDUCTIONS or node.op == "dot"):
            summed = {node.attr} if node.op == "dot" else set(node.attr)
            if not summed & (brought | set(picks)):
                return rebuild(node, tuple(map(pushed, node.args)))
        return _gather(node, here)

    return pushed(x) if picks else x


def _gathered_axes(x: Node, picks: Mapping[Axis, Node]) -> tuple[Axis, ...]:
    """The axes of x, with each picked axis replaced by those of its positions."""
    return tuple(dict.fromkeys(new for axis in x.axes for new in (picks[axis].axes if axis in picks else (axis,))))


def _gather(x: Node, picks: Mapping[Axis, Node]) -> Node:
    """A gather node, unless it takes one element of a written list."""
    places = [int(place) for place in map(rational, picks.values()) if place is not None]
    if len(places) == len(picks):
        if x.op == "array" and x.literal and len(places) == len(x.axes):
            return number(float(x.attr.values[tuple(places)]))
        if x.op == "concat" and list(picks) == [x.attr[1]] and not any(x.attr[0]):
            return spread(x.args[places[0]], x.axes[:-1])
    return intern("gather", (x, *picks.values()), _gathered_axes(x, picks), tuple(picks))


def rebuild(node: Node, args: tuple[Node, ...]) -> Node:
    """The same operation on other arguments, simplified."""
    if args == node.args:
        return node
    if node.op in ELEMENTWISE:
        return apply(node.op, *args, attr=node.attr)
    if node.op in REDUCTIONS:
        return reduce_over(node.op, args[0], node.attr)
    if node.op == "reweighted":
        matrix, kinds = node.attr
        return reweighted(matrix, arranged(args[0], (*without(args[0].axes, [kinds]), kinds)), node.axes[-1])
    if node.op in MATRIX_FUNCTIONS:
        return matrix_function(node.op, args[0], *node.attr)
    match node.op:
        case "broadcast":
            return arranged(args[0], (*node.axes, *without(args[0].axes, node.axes)))
        case "gather":
            picks = dict(zip(node.attr, args[1:], strict=True))
            return spread(select(args[0], picks), _gathered_axes(node.args[0], picks))
        case "dot":
            return dot(args[0], args[1], node.attr)
        case "cumsum":
            return cumulative_sum(args[0], node.attr)
        case "loop":
            return looped(node.attr, args, *node.axes[-2:])
        case "scatter":
            return scatter(args[0], args[1], node.attr)
        case "concat":
            return concatenate(list(zip(args, node.attr[0], strict=True)), node.attr[1])
    raise NotImplementedError(f"{node.op} has no builder")


def rewriter(replacements: Mapping[Node, Node]) -> Callable[[Node], Node]:
    """A function that replaces these nodes wherever they occur. A replacement may bring further axes."""
    done = {old: spread(new, old.axes) for old, new in replacements.items()}
    # Only a node with one of these unknowns can hold a replaced node, unless a constant is replaced.
    relevant = unknowns_of(replacements) if all(old.unknowns for old in replacements) else None

    def enter(node: Node) -> bool:
        return node not in done and (relevant is None or not relevant.isdisjoint(node.unknowns))

    def rewrite(root: Node) -> Node:
        for node in walk([root], enter):
            if node not in done:
                done[node] = rebuild(node, tuple(done[arg] for arg in node.args)) if enter(node) else node
        return done[root]

    return rewrite


def substitute(x: Node, replacements: Mapping[Node, Node]) -> Node:
    """x with these nodes replaced wherever they occur."""
    return rewriter(replacements)(x)


def elementwise_substitute(x: Node, old: Node, new: Node) -> Node:
    """Replace `old` only where x uses it element by element: not inside a reduction, a lag or an index."""

    @cache
    def visit(node: Node) -> Node:
        if node is old:
            return new
        if node.op == "broadcast":
            return visit(node.args[0])
        return rebuild(node, tuple(map(visit, node.args))) if node.op in ELEMENTWISE and node.op != "lag" else node

    return visit(x)


def grand_total(terms: Iterable[Node]) -> Node:
    """The sum of every element of every term."""
    return add(*map(total, terms))
