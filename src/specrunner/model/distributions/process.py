"""A Gaussian process, held as independent standard normal coefficients of its covariance's Cholesky factor."""

from collections.abc import Iterable

from specrunner import budgets
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import diagonal, dot, identity, matrix_function, select, substitute
from specrunner.graph.axes import Axis
from specrunner.graph.bounds import random_point
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import Node, Symbol, positions, unknown, walk


@frozen(eq=False)
class Process:
    """The covariance between rows is scale² × kernel. `root` is the kernel's Cholesky factor at distinct inputs.

    `first_row` gives a row for each of those points, and `point_of_row` each row's point.
    """

    scale: Node
    kernel: Node
    first_row: Node
    point_of_row: Node
    root: Node

    @property
    def rows(self) -> Axis:
        return self.kernel.axes[0]

    @property
    def points(self) -> Axis:
        return self.root.axes[0]


def jitter(points: int) -> float:
    """The share by which each variance is raised, so that a covariance among this many points can be factorised."""
    return budgets.JITTER_PER_POINT * points


def jittered_root(kernel: Node, axis: Axis, share: Node | float) -> Node:
    """The Cholesky factor of the `jittered` matrix."""
    return matrix_function("cholesky", jittered(kernel, axis, share), axis, axis.twin)


def jittered(kernel: Node, axis: Axis, share: Node | float) -> Node:
    """A matrix along an axis and its twin, with its diagonal raised by this share."""
    variances = op.spread(diagonal(kernel, axis), [axis])
    if (evaluate(variances, random_point(variances.unknowns), 1) == 1).all():
        raises = op.spread(op.as_node(share), [axis])
    else:
        # A linear kernel has a variance of 0 at the origin.
        raises = op.add(op.mul(share, variances), 1e-200)
    return op.add(kernel, op.where(identity(axis, axis.twin), raises, 0))


def points_used(node: Node) -> Node | None:
    """If the node is a process at some of its points, without its mean and scale, the positions of those points."""
    if node.op != "dot" or node.args[1].op != "unknown" or not node.args[1].symbol.process:
        return None
    factor = node.args[0]
    return factor.args[1] if factor.op == "gather" else positions(node.axes[0])


def with_values_apart(node: Node, coefficients: Iterable[Node]) -> tuple[Node, dict[Node, Node]]:
    """The node with an unknown for the values of each of these processes, less its mean; and what each stands for."""
    changes, stand_ins = {}, {}
    for variable in coefficients:
        process = variable.symbol.process
        values = unknown(Symbol(variable.symbol.name), (process.points,))
        stand_ins[values] = op.mul(process.scale, dot(process.root, variable, variable.axes[0]))
        for use in walk([node]):
            if (picked := points_used(use)) and use.args[1] is variable:
                changes[use] = op.div(select(values, {process.points: picked}), process.scale)
    return substitute(node, changes) if changes else node, stand_ins
