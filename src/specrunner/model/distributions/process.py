"""A Gaussian process, held as independent standard normal coefficients of its covariance's Cholesky factor."""

from dataclasses import dataclass

from specrunner import budgets_smooths
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import identity, matrix_function
from specrunner.graph.axes import Axis
from specrunner.graph.nodes import Node, positions


@dataclass(frozen=True, eq=False)
class Process:
    """`kernel` is the covariance between rows, but for a factor. `root` is its Cholesky factor at distinct inputs.

    `first_row` gives a row for each of those points, and `point_of_row` each row's point.
    """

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
    return budgets_smooths.JITTER_PER_POINT * points


def jittered_root(kernel: Node, axis: Axis, share: Node | float) -> Node:
    """The Cholesky factor of a matrix along an axis and its twin, with its diagonal raised by this share."""
    ones = identity(axis, axis.twin)
    # The second term is for a variance of 0, as a linear kernel has at the origin.
    raised = op.add(op.mul(kernel, op.add(1, op.mul(share, ones))), op.mul(1e-200, ones))
    return matrix_function("cholesky", raised, axis, axis.twin)


def points_used(node: Node) -> Node | None:
    """If the node is a process at some of its points, without its mean and scale, the positions of those points."""
    if node.op != "dot" or node.args[1].op != "unknown" or not node.args[1].symbol.process:
        return None
    factor = node.args[0]
    return factor.args[1] if factor.op == "gather" else positions(node.axes[0])
