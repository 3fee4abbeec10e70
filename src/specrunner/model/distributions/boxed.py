"""The law of one or two normal coefficients within the bounds of their priors."""

from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, element, matrix_function, select, total
from specrunner.graph.axes import Axis
from specrunner.graph.nodes import Node, positions
from specrunner.model.distributions.basic import Distribution


@frozen(eq=False)
class BoxedNormal(Distribution):
    """A vector along `axis`. `problem` lies along `rows` and `columns`, as `numerics.boxed_normal` lays it out."""

    problem: Node
    rows: Axis
    columns: Axis
    axis: Axis
    lower: Node
    upper: Node

    @property
    def event(self) -> tuple[Axis, ...]:
        return (self.axis,)

    def _moments(self) -> Node:
        return matrix_function("boxed_normal", self.problem, self.rows, self.columns)

    def _part(self, matrix: Node, row: op.Operand) -> Node:
        return select(matrix, {self.rows: op.as_node(row), self.columns: positions(self.axis)})

    def support(self) -> tuple[Node, Node]:
        return self.lower, self.upper

    def log_normaliser(self) -> Node:
        return element(self._moments(), [len(self.axis) + 1, 0], [self.rows, self.columns])

    def log_density(self, x: Node) -> Node:
        rows = positions(self.axis.twin)
        offset = select(self.problem, {self.rows: rows, self.columns: op.as_node(len(self.axis))})
        residuals = op.add(dot(self._part(self.problem, rows), x, self.axis), offset)
        return op.sub(op.mul(-0.5, total(op.square(residuals), [self.axis.twin])), self.log_normaliser())

    def mean(self) -> Node:
        return self._part(self._moments(), len(self.axis))

    def covariance(self) -> Node:
        """A matrix along the axis and its twin."""
        return self._part(self._moments(), positions(self.axis.twin))
