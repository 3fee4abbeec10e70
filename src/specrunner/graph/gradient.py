"""The gradient of a scalar node in one backward pass, at a cost that does not grow with the count of unknowns."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import cumulative_sum, dot, rebuild, scatter, substitute, total, without
from specrunner.graph.derivatives import STEPS, NoDerivative, derivative
from specrunner.graph.evaluation import gather_indices
from specrunner.graph.nodes import ONE, Node, Symbol, array, unknown, walk


def gradient(root: Node, variables: Collection[Node]) -> dict[Node, Node]:
    """For each variable, on its axes. One that passes through an operation without a known derivative is left out."""

    def moves(node: Node) -> bool:
        return not node.unknowns.isdisjoint(variables) and node.op not in STEPS

    shares: dict[Node, list[Node]] = defaultdict(list, {root: [ONE]})
    lost: set[Node] = set()
    for node in reversed(walk([root], moves)):
        if node not in shares or not moves(node):
            continue
        weight = op.spread(op.add(*shares[node]), node.axes)
        for place, arg in enumerate(node.args):
            if moves(arg) and (node.op, place) != ("where", 0):
                try:
                    share = _share(node, place, weight)
                    shares[arg].append(total(share, without(share.axes, arg.axes)))
                except NoDerivative:
                    lost |= arg.unknowns
    return {v: op.arranged(op.add(*shares[v]), v.axes) for v in variables if v not in lost}


def _share(node: Node, place: int, weight: Node) -> Node:
    """What one argument gets of the root's derivative by `node`, before any axes that it lacks are summed."""
    arg = node.args[place]
    match node.op:
        case "add" | "sum" | "broadcast":
            return weight
        case "logsumexp":
            return op.scaled(weight, op.exp(op.sub(arg, node)))
        case "cumsum":
            return op.add(total(weight, [node.attr]), op.neg(cumulative_sum(weight, node.attr)), weight)
        case "dot":
            other, summed = node.args[1 - place], without(node.axes, arg.axes)
            return dot(weight, other, summed[0]) if summed else op.mul(weight, other)
        case "gather":
            flat = np.ravel_multi_index([np.broadcast_to(i, node.shape) for i in gather_indices(node)], arg.shape)
            return scatter(weight, array(flat, node.axes), arg.axes)
    if node.op not in op.ELEMENTWISE:
        raise NoDerivative
    stand_in = unknown(Symbol("argument"), arg.axes)
    alone = rebuild(node, (*node.args[:place], stand_in, *node.args[place + 1 :]))
    return op.scaled(weight, substitute(derivative(alone, stand_in), {stand_in: arg}))
