"""How an expression reaches the elements of an unknown."""

import math

import numpy as np

from specrunner.elimination.factors import always, never
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import reduce_over, scatter, substitute, total, without
from specrunner.graph.axes import Axis
from specrunner.graph.nodes import ONE, Node, array, walk

_MOST_CASES = 128


def accesses(node: Node, variable: Node) -> list[Node] | None:
    """The picks from the variable (itself, or `variable[index]`) that the node uses element by element.

    None if it also uses the variable some other way, such as in a sum over its elements.
    """
    if not variable.axes:
        return [variable] if variable in node.unknowns else []

    def passes(inner: Node) -> bool:
        return variable in inner.unknowns and (inner.op in op.ELEMENTWISE or inner.op == "broadcast")

    stops = [inner for inner in walk([node], passes) if variable in inner.unknowns and not passes(inner)]
    direct = all(stop is variable or (stop.op == "gather" and stop.args[0] is variable) for stop in stops)
    return stops if direct else None


def sole_access(node: Node, variable: Node) -> Node | None:
    found = accesses(node, variable)
    return found[0] if found and len(found) == 1 else None


def cases(node: Node, variable: Node) -> list[tuple[Node, Node]] | None:
    """The node as (test, value) pairs, in which no choice made by others decides how the variable enters."""

    def passes(inner: Node) -> bool:
        return variable in inner.unknowns and (inner.op in op.ELEMENTWISE or inner.op == "broadcast")

    finished, pending = [], [(ONE, node)]
    while pending:
        mask, value = pending.pop()
        choices = [
            n for n in walk([value], passes) if passes(n) and n.op == "where" and variable not in n.args[0].unknowns
        ]
        if not choices:
            finished.append((mask, value))
            continue
        test = choices[-1].args[0]
        for holds, branch in ((op.negate(test), 2), (op.truth(test), 1)):
            if not never(narrower := mask if always(holds) else op.every(mask, holds)):
                pending.append((narrower, _decided(value, [n for n in choices if n.args[0] is test], branch)))
        if len(finished) + len(pending) > _MOST_CASES:
            return None
    return finished


def _decided(value: Node, choices: list[Node], branch: int) -> Node:
    return substitute(value, {choice: choice.args[branch] for choice in choices})


def flat_positions(axes: tuple[Axis, ...]) -> Node:
    return array(np.arange(math.prod(map(len, axes))), axes)


def summed_by_element(x: Node, axes: tuple[Axis, ...], access: Node, variable: Node) -> Node:
    """Sum x over `axes`, keeping apart what falls to each element of the variable."""
    x = total(op.spread(x, (*axes, *without(access.axes, axes))), without(axes, access.axes))
    return (
        x
        if access is variable
        else scatter(x, substitute(access, {variable: flat_positions(variable.axes)}), variable.axes)
    )


def extreme_by_element(pick: str, x: Node, access: Node, variable: Node, neutral: Node) -> Node:
    """The `max` or `min` of what falls to each element of the variable."""
    if access is variable or x is neutral:
        return reduce_over(pick, x, without(x.axes, variable.axes))
    index = substitute(access, {variable: flat_positions(variable.axes)})
    masked = op.where(op.compare("==", index, flat_positions(variable.axes)), x, neutral)
    return reduce_over(pick, masked, without(masked.axes, variable.axes))
