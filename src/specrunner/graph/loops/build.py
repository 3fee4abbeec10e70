"""Loop nodes, from formulas that mix placeholders for the step before with whole series."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import looped, select
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.loops.instructions import has_instruction
from specrunner.graph.loops.step import Step, earlier, given
from specrunner.graph.nodes import Node, Symbol, array, number, unknown, walk

# These cost less within a step than as arrays beforehand. Slower ones gain from being vectorised.
_LIGHT = {"add", "mul", "scaled", "where"}


class NotOneStep(Exception):
    """A formula does something to the past, with the operation `op`, that cannot be done one step at a time."""

    def __init__(self, op: str) -> None:
        super().__init__(op)
        self.op = op


def carried() -> Node:
    """A new placeholder for a number that one step hands to the next."""
    return unknown(Symbol("carried", region="placeholder"))


@cache
def _slot_axis(count: int) -> Axis:
    return fresh_axis(count)


def loop(
    updates: Mapping[Node, Node],
    wanted: Sequence[Node],
    time: Axis,
    order: np.ndarray | None = None,
    initial: Mapping[Node, float] | None = None,
) -> list[Node]:
    """The value of each `wanted` formula at every step. Raises `NotOneStep`.

    `updates` gives the next value of each `carried` placeholder, which starts as 0 or as in `initial`. The steps
    visit the positions of `time` in `order`.
    """
    if all(node.unknowns.isdisjoint(updates) for node in wanted):
        return [op.spread(node, [time]) for node in wanted]
    order = None if order is None or (np.diff(order) > 0).all() else order
    whole, slots = all_slots(updates, wanted, time, order, initial)
    back = {} if order is None else {time: array(np.argsort(order), (time,))}
    return [select(whole, {whole.axes[-2]: number(slot), **back}) for slot in slots]


def all_slots(
    updates: Mapping[Node, Node],
    wanted: Sequence[Node],
    time: Axis,
    order: np.ndarray | None = None,
    initial: Mapping[Node, float] | None = None,
) -> tuple[Node, list[int]]:
    """The loop node itself, whose last axes are its slots and its steps; and the slot of each wanted formula."""
    needed: set[Node] = set()
    while (
        more := {x for node in (*wanted, *map(updates.__getitem__, needed)) for x in node.unknowns & updates.keys()}
        - needed
    ):
        needed |= more
    states = [state for state in updates if state in needed]
    formulas = [updates[state] for state in states]
    formulas += [node for node in dict.fromkeys(wanted) if node not in formulas]
    scalar = {state: earlier(slot) for slot, state in enumerate(states)}
    arguments: list[Node] = []

    def in_step(node: Node) -> bool:
        is_light = node.op in _LIGHT or (node.op == "pow" and abs(op.rational(node.args[1]) or 0) in (0.5, 1, 2))
        return (
            bool(node.unknowns & needed)
            or node.op == "broadcast"
            or (is_light and time in node.axes and bool(node.unknowns))
        )

    for node in walk(formulas, in_step):
        if node in scalar:
            continue
        if node.op == "number":
            scalar[node] = node
        elif not in_step(node):
            scalar[node] = given(len(arguments))
            arguments.append(node)
        elif node.op == "broadcast" or node.op in op.MARKERS:
            scalar[node] = scalar[node.args[0]]
        elif has_instruction(node.op):
            scalar[node] = op.apply(node.op, *(scalar[arg] for arg in node.args), attr=node.attr)
        else:
            raise NotOneStep(node.op)
    if order is not None:
        visits = {time: array(order, (time,))}
        arguments = [select(argument, visits) for argument in arguments]
    starts = [(initial or {}).get(state, 0.0) for state in states] + [0.0] * (len(formulas) - len(states))
    step = Step(tuple(scalar[node] for node in formulas), tuple(starts), len(arguments))
    return looped(step, arguments, _slot_axis(len(formulas)), time), [formulas.index(node) for node in wanted]


def opened(node: Node) -> tuple[list[Node], dict[Node, Node]]:
    """A loop node's placeholders for its slots, and its arguments by their placeholders."""
    slots = [earlier(slot) for slot in range(len(node.attr.updates))]
    return slots, {given(place): argument for place, argument in enumerate(node.args)}
