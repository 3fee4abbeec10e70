"""How an expression reaches the elements of an unknown."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import always_true, always_zero
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import reduce_over, scatter, substitute, total, without
from specrunner.graph.axes import Axis
from specrunner.graph.nodes import ONE, Node, array, walk


def _is_elementwise_in(variable: Node, node: Node) -> bool:
    return variable in node.unknowns and (node.op in op.ELEMENTWISE or node.op == "broadcast")


def accesses_of(node: Node, variable: Node) -> list[Node]:
    """The expressions, `variable` or `variable[index]`, through which each element of the node reads the variable.

    There are none if the node also uses it some other way, such as in a sum over its elements.
    """
    elementwise = partial(_is_elementwise_in, variable)
    uses = [inner for inner in walk([node], elementwise) if variable in inner.unknowns and not elementwise(inner)]
    return uses if all(use is variable or (use.op == "gather" and use.args[0] is variable) for use in uses) else []


def sole_access(node: Node, variable: Node) -> Node | None:
    """The one expression through which each element of the node reads the variable; None if there is not just one."""
    if not variable.axes:
        return variable if variable in node.unknowns else None
    accesses = accesses_of(node, variable)
    return accesses[0] if len(accesses) == 1 else None


def split_by_choices(node: Node, variable: Node) -> list[tuple[Node, Node]] | None:
    """The node as (test, value) pairs, split at each `where` whose test does not involve the variable.

    None if there would be too many.
    """
    elementwise = partial(_is_elementwise_in, variable)
    finished, pending = [], [(ONE, node)]
    while pending:
        mask, value = pending.pop()
        choices = [n for n in walk([value], elementwise) if elementwise(n) and n.op == "where"]
        choices = [choice for choice in choices if variable not in choice.args[0].unknowns]
        if not choices:
            finished.append((mask, value))
            continue
        test = choices[-1].args[0]
        for holds, branch in ((op.negate(test), 2), (op.truth(test), 1)):
            narrower = mask if always_true(holds) else op.every(mask, holds)
            if not always_zero(narrower):
                taken = {choice: choice.args[branch] for choice in choices if choice.args[0] is test}
                pending.append((narrower, substitute(value, taken)))
        if len(finished) + len(pending) > budgets.CASES_PER_TERM:
            return None
    return finished


def flat_positions(axes: tuple[Axis, ...]) -> Node:
    """An array over these axes that holds 0, 1, 2, ... in C order."""
    return array(np.arange(math.prod(map(len, axes))), axes)


def side_by_side(variables: Sequence[Node]) -> dict[Node, Node]:
    """The position of each element, in one vector of all these variables."""
    starts = np.cumsum([0, *(variable.size for variable in variables)])
    return {v: op.add(flat_positions(v.axes), int(start)) for v, start in zip(variables, starts, strict=False)}


def accessed_positions(access: Node, variable: Node) -> Node:
    """For each element of the access, the position in C order of the element of the variable that it reads."""
    return substitute(access, {variable: flat_positions(variable.axes)})


def summed_by_element(x: Node, axes: tuple[Axis, ...], access: Node, variable: Node) -> Node:
    """For each element of the variable, the sum of x over the places on `axes` where the access reads it."""
    x = total(op.spread(x, (*axes, *without(access.axes, axes))), without(axes, access.axes))
    if access is variable:
        return x
    return scatter(x, accessed_positions(access, variable), variable.axes)


def extreme_by_element(pick: str, x: Node, access: Node, variable: Node, neutral: Node) -> Node:
    """For each element of the variable, the `max` or `min` of x where the access reads it, or else `neutral`."""
    if access is variable or x is neutral:
        return reduce_over(pick, x, without(x.axes, variable.axes))
    index = accessed_positions(access, variable)
    masked = op.where(op.compare("==", index, flat_positions(variable.axes)), x, neutral)
    return reduce_over(pick, masked, without(masked.axes, variable.axes))
