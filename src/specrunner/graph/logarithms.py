"""The logarithm of a product, as a sum that neither overflows nor hides its kernel."""

from functools import cache

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import total
from specrunner.graph.bounds import value_bounds
from specrunner.graph.nodes import ZERO, Node


def _is_zero(node: Node) -> bool:
    return op.without_broadcast(node) is ZERO


def log_of_product(root: Node) -> Node:
    """log |root|, with a term for each factor."""

    @cache
    def visit(node: Node) -> Node:
        args = node.args
        match node.op:
            case "mul" | "scaled":
                vanishes = node.op == "scaled" and not op.is_truth(args[0])
                return op.apply("logabs", node) if vanishes else op.add(*map(visit, args))
            case "pow":
                return op.scaled(args[1], visit(args[0]))
            case "prod":
                return total(visit(args[0]), node.attr)
            case "broadcast":
                return op.spread(visit(args[0]), node.axes)
            case "where" if _is_zero(args[1]) != _is_zero(args[2]):
                # The product of an indicator and the other branch.
                if _is_zero(args[1]):
                    return op.add(op.log(op.negate(args[0])), visit(args[2]))
                return op.add(op.log(op.truth(args[0])), visit(args[1]))
            case "where":
                return op.where(args[0], visit(args[1]), visit(args[2]))
        positive = node.op in ("exp", "gamma") or value_bounds(node)[0] >= 0
        return op.log(node) if positive else op.apply("logabs", node)

    return visit(root)
