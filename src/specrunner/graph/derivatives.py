"""Forward-mode derivatives on the graph, and the test of whether a node is affine in some unknowns."""

from collections.abc import Mapping, Sequence

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rebuild, rewriter, select, total
from specrunner.graph.formulas import rule_formula
from specrunner.graph.loops.build import all_slots, carried, opened
from specrunner.graph.loops.step import given
from specrunner.graph.nodes import ONE, ZERO, Node, array, walk
from specrunner.graph.operations import OPERATIONS, names_where

LINEAR = names_where(lambda operation: operation.linearity == "linear" and not operation.indexed)
STEPS = names_where(lambda operation: operation.smoothness == "stepped")


class NoDerivative(Exception):
    """The node holds an operation that we cannot differentiate."""


def partial_derivative(node: Node, argument: int) -> Node:
    """The derivative of one operation by the argument at this position, element by element."""
    slopes = OPERATIONS[node.op].slopes
    text = slopes[argument] if slopes else None
    if text is None:
        raise NoDerivative
    return rule_formula(text, node)


def tangent(root: Node, seeds: Mapping[Node, Node], *, affine: bool = False) -> Node:
    """The directional derivative of `root`, as each unknown in `seeds` changes by its seed.

    A seed may bring axes of its own. Steps count as flat. With `affine`, anything but an affine dependence raises
    `NoDerivative`.
    """

    def moves(node: Node) -> bool:
        return not node.unknowns.isdisjoint(seeds)

    def differentiated(node: Node) -> Sequence[Node]:
        """The arguments whose tangents the node's own depends on."""
        if node in seeds or not moves(node):
            return ()
        if affine and not _is_affine(node, [moves(arg) for arg in node.args]):
            raise NoDerivative
        return () if node.op in STEPS else node.args[1:] if node.op == "where" else node.args

    tangents = dict(seeds)
    for node in walk([root], arguments=differentiated):
        if node in seeds:
            continue
        if moves(node) and node.op not in STEPS:
            changes = {i: tangents.get(arg, ZERO) for i, arg in enumerate(node.args) if moves(arg)}
            tangents[node] = _chain_rule(node, changes, affine)
        else:
            tangents[node] = ZERO
    return tangents[root]


def _is_affine(node: Node, moving: list[bool]) -> bool:
    """Whether one operation is affine in those of its arguments that move."""
    if node.op == "where":
        return not moving[0]
    if node.op == "loop":
        return True  # if its step is, which `_loop_tangent` tests
    linearity = OPERATIONS[node.op].linearity
    return linearity == "linear" or (linearity == "bilinear" and not all(moving))


def _chain_rule(node: Node, changes: Mapping[int, Node], affine: bool) -> Node:
    """The tangent of one operation, from the tangents of the arguments that move, by their positions."""
    operation, args = OPERATIONS[node.op], node.args
    if operation.linearity == "linear":
        values, positions = (args[:1], args[1:]) if operation.indexed else (args, ())
        return rebuild(node, (*(op.spread(changes.get(i, ZERO), x.axes) for i, x in enumerate(values)), *positions))
    if node.op == "loop":
        return _loop_tangent(node, changes, affine)
    if node.op == "where":
        return op.where(args[0], changes.get(1, ZERO), changes.get(2, ZERO))
    if operation.kind == "contraction":
        return op.add(*(rebuild(node, (args[1 - i], change)) for i, change in changes.items()))
    # A slope of zero cancels an infinite change. Affine changes are finite, and stay plain products.
    times = op.mul if affine else op.scaled
    change = op.add(*(times(partial_derivative(node, i), change) for i, change in changes.items()))
    return total(change, node.attr) if operation.kind == "reduction" else change


def _loop_tangent(node: Node, changes: Mapping[int, Node], affine: bool) -> Node:
    """The tangent of a loop: a loop that carries the tangents of the slots beside their values."""
    (slots, arguments), step = opened(node), node.attr
    seeds, updates = (
        {given(place): change for place, change in changes.items()},
        dict(zip(slots, step.updates, strict=True)),
    )
    while reached := [slot for slot in slots if slot not in seeds and not updates[slot].unknowns.isdisjoint(seeds)]:
        seeds |= {slot: carried() for slot in reached}
    at_arguments = rewriter(arguments)
    slopes = {slot: at_arguments(tangent(update, seeds, affine=affine)) for slot, update in updates.items()}
    updates = {slot: at_arguments(update) for slot, update in updates.items()}
    updates |= {seeds[slot]: slopes[slot] for slot in slots if slot in seeds}
    initial = dict(zip(slots, step.initial, strict=True))
    whole, places = all_slots(updates, list(slopes.values()), node.axes[-1], initial=initial)
    return select(whole, {whole.axes[-2]: array(places, node.axes[-2:-1])})


def derivative(node: Node, variable: Node) -> Node:
    """The derivative of each element of the node by the same element of the variable."""
    return tangent(node, {variable: ONE})


def affine_slope(node: Node, seeds: Mapping[Node, Node]) -> Node | None:
    """The tangent of a node that is affine in the seeded unknowns, else None."""
    try:
        return tangent(node, seeds, affine=True)
    except NoDerivative:
        return None
