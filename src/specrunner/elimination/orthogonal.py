"""Coefficients of an ill-conditioned design, such as a polynomial in Unix time, exchanged for well-conditioned ones."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from decimal import Decimal, localcontext

import numpy as np

from specrunner import budgets
from specrunner.elimination.access import accesses_of, side_by_side
from specrunner.elimination.factors import Joint
from specrunner.elimination.gaussian import squares_in
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, rebuild, substitute
from specrunner.graph.axes import fresh_axis
from specrunner.graph.bounds import random_point
from specrunner.graph.decimals import LONG_DECIMALS, decimal_value, decimals, is_exact
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import ONE, ZERO, Node, Symbol, array, positions, unknown


@frozen(eq=False)
class OrthogonalBasis:
    """The old coefficients, numbered by `places`, equal `matrix` times the vector `new`. The matrix holds decimals."""

    places: Mapping[Node, Node]
    new: Node
    matrix: np.ndarray
    exact: bool  # whether the design had no rounding of its own
    _rewritten: dict[Node, Node] = field(default_factory=dict)

    def rewrite(self, node: Node) -> Node:
        """The node in the new coefficients. Each linear combination is rewritten whole, so that nothing cancels."""
        if node.unknowns.isdisjoint(self.places):
            return node
        if node not in self._rewritten:
            self._rewritten[node] = self._combination(node) or rebuild(node, tuple(map(self.rewrite, node.args)))
        return self._rewritten[node]

    def _combination(self, node: Node) -> Node | None:
        slopes = _constant_slopes(node, self.places, self.new)
        if slopes is None:
            return None
        with localcontext(LONG_DECIMALS):
            changed = array((decimal_value(slopes) @ self.matrix).astype(float), slopes.axes)
        changed = op.apply("named", changed, attr=op.APPROXIMATE)
        rest = substitute(node, dict.fromkeys(self.places, ZERO))
        return op.arranged(op.add(rest, dot(changed, self.new, self.new.axes[0])), node.axes)


def plain_coefficients(block: Sequence[Node], joint: Joint) -> tuple[Node, ...]:
    """The unknowns of a normal block that have constant slopes, other than the effects of groups."""
    residuals = [square.residual for square in (squares_in(block, joint) or ([], []))[0]]

    def is_plain(variable: Node, residual: Node) -> bool:
        slope = affine_slope(residual, {variable: ONE})
        by_group = any(access.axes and access is not variable for access in accesses_of(residual, variable))
        return slope is not None and not slope.unknowns and not by_group

    return tuple(variable for variable in block if all(is_plain(variable, residual) for residual in residuals))


def orthogonal_basis(part: Sequence[Node], block: Sequence[Node], joint: Joint) -> OrthogonalBasis | None:
    """Coefficients in which the design of this part of a normal block is well conditioned.

    None if that design is singular, not constant, or too large for decimal arithmetic.
    """
    squares = [s for s in (squares_in(block, joint) or ([], []))[0] if not s.residual.unknowns.isdisjoint(part)]
    places, size = side_by_side(part), sum(variable.size for variable in part)
    if not squares or (size + sum(square.rows for square in squares)) * size**2 > budgets.DECIMAL_PRODUCTS:
        return None
    new = unknown(Symbol("coefficients"), (fresh_axis(size),))
    slopes = [_constant_slopes(op.arranged(square.residual, square.axes), places, new) for square in squares]
    if None in slopes:
        return None
    point = random_point(joint.unknowns)
    weights = [evaluate(op.arranged(square.weight, square.axes), point, 1)[0] for square in squares]
    designs = list(filter(None, slopes))
    matrix = _orthonormalising_matrix(designs, weights)
    return None if matrix is None else OrthogonalBasis(places, new, matrix, all(map(is_exact, designs)))


def _constant_slopes(node: Node, places: Mapping[Node, Node], new: Node) -> Node | None:
    """The slopes of the node in each coefficient, along the axis of `new`; None unless they are constants."""
    (axis,) = new.axes
    slopes = affine_slope(node, {v: op.compare("==", place, positions(axis)) for v, place in places.items()})
    return None if slopes is None or slopes.unknowns else op.arranged(slopes, (*node.axes, axis))


def _orthonormalising_matrix(designs: Sequence[Node], weights: Sequence[np.ndarray]) -> np.ndarray | None:
    """The triangular matrix that makes the columns of the stacked designs orthonormal; None if they are dependent."""
    size = designs[0].shape[-1]
    with localcontext(LONG_DECIMALS):
        gram = np.zeros((size, size), dtype=object)
        for design, weight in zip(designs, weights, strict=True):
            used = weight.ravel() != 0
            rows = decimal_value(design).reshape(-1, size)[used]
            gram += (rows.T * decimals(weight.ravel()[used])) @ rows
        matrix, rounding = decimals(np.eye(size)), Decimal(10) ** (15 - budgets.DECIMAL_DIGITS)
        for j in range(size):
            matrix[:, j] -= matrix[:, :j] @ (gram[j] @ matrix[:, :j])
            length = matrix[:, j] @ gram @ matrix[:, j]
            if not length > rounding * gram[j, j]:
                return None
            matrix[:, j] /= length.sqrt()
    return matrix
