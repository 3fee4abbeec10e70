"""Reverse mode: the gradient of a scalar node, at a cost that does not grow with the count of unknowns."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import cumulative_sum, dot, scatter, total, without
from specrunner.graph.derivatives import STEPS, NoDerivative, partial_derivative
from specrunner.graph.evaluation import gather_indices
from specrunner.graph.nodes import ONE, Node, array, walk


def gradient(root: Node, variables: Collection[Node]) -> dict[Node, Node]:
    """The derivative of `root` by each variable, on that variable's axes.

    A variable that passes through an operation without a known derivative is left out.
    """

    def moves(node: Node) -> bool:
        return not node.unknowns.isdisjoint(variables) and node.op not in STEPS

    contributions: dict[Node, list[Node]] = defaultdict(list, {root: [ONE]})
    left_out: set[Node] = set()
    for node in reversed(walk([root], moves)):
        if node not in contributions or not moves(node):
            continue
        adjoint = op.spread(op.add(*contributions[node]), node.axes)
        for place, arg in enumerate(node.args):
            if moves(arg) and (node.op, place) != ("where", 0):
                try:
                    pulled = _pullback(node, place, adjoint)
                    contributions[arg].append(total(pulled, without(pulled.axes, arg.axes)))
                except NoDerivative:
                    left_out |= arg.unknowns
    return {v: op.arranged(op.add(*contributions[v]), v.axes) for v in variables if v not in left_out}


def _pullback(node: Node, place: int, adjoint: Node) -> Node:
    """The root's derivative by one argument of the node, before the axes that this argument lacks are summed.

    `adjoint` is the root's derivative by the node. Operations that move elements are transposed.
    """
    arg = node.args[place]
    match node.op:
        case "broadcast":
            return adjoint
        case "cumsum":
            return op.add(total(adjoint, [node.attr]), op.neg(cumulative_sum(adjoint, node.attr)), adjoint)
        case "dot":
            other, summed = node.args[1 - place], without(node.axes, arg.axes)
            return dot(adjoint, other, summed[0]) if summed else op.mul(adjoint, other)
        case "gather":
            flat = np.ravel_multi_index([np.broadcast_to(i, node.shape) for i in gather_indices(node)], arg.shape)
            return scatter(adjoint, array(flat, node.axes), arg.axes)
    return op.scaled(adjoint, partial_derivative(node, place))
