"""Intrinsic Gaussian priors, such as random walks and ICAR models, which are flat in some directions.

Those directions do not move with the parents, so the prior is normalised over the others. That gives the generalised
determinant of its precision matrix.
"""

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import Joint, factors_of
from specrunner.elimination.gaussian import SquaredResidual, squares_in
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total, substitute
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.evaluation import constant_value, evaluate
from specrunner.graph.nodes import ZERO, Node


def intrinsic_log_normaliser(joint: Joint) -> Node | None:
    """The log normaliser, up to a constant, of a Gaussian form of deficient rank; None for any other density."""
    variables = joint.unknowns
    size = sum(variable.size for variable in variables)
    form = squares_in(variables, joint) if size <= budgets.INTRINSIC_PRIOR_ELEMENTS else None
    if form is None or not form[0]:
        return None
    squares, constants = form
    # Squares with the same unknown factor in their weights scale together.
    designs: dict[Node, list[np.ndarray]] = {}
    for square in squares:
        design = _design(square, variables)
        if design is None:
            return None
        designs.setdefault(_unknown_weight(square), []).append(design)
    blocks = {weight: np.vstack(parts) for weight, parts in designs.items()}
    ranks = {weight: int(np.linalg.matrix_rank(block)) for weight, block in blocks.items()}
    rank = sum(ranks.values())
    # The determinant is a product over the blocks only if they span independent directions.
    if rank >= size or (len(blocks) > 1 and np.linalg.matrix_rank(np.vstack(list(blocks.values()))) < rank):
        return None
    terms = [*constants, *joint.split(variables)[1].terms]
    for weight, block in blocks.items():
        own = [square for square in squares if _unknown_weight(square) is weight]
        if ranks[weight] == len(block):
            terms += [op.spread(op.mul(-0.5, op.log(weight)), square.axes) for square in own]
        elif not weight.axes and all(_is_centred(square, variables) for square in own):
            terms.append(op.mul(-ranks[weight] / 2, op.log(weight)))
        else:
            return None
    return grand_total(terms)


def _unknown_weight(square: SquaredResidual) -> Node:
    """The size of the factors of a square's weight that depend on the parents."""
    return op.apply("abs", op.mul(*(factor for factor in factors_of(square.weight) if factor.unknowns)))


def _design(square: SquaredResidual, variables: tuple[Node, ...]) -> np.ndarray | None:
    """A row of coefficients for each weighted residual; None if they are not fixed by the data."""
    known_weight = op.mul(*(factor for factor in factors_of(square.weight) if not factor.unknowns))
    zeros = {variable: np.zeros((1, *variable.shape)) for variable in variables}
    change = affine_slope(square.residual, {variable: variable for variable in variables})
    if change is None or not change.unknowns <= set(variables):
        return None
    change = op.arranged(op.scaled(op.truth(known_weight), change), square.axes)
    columns = []
    for variable in variables:
        units = np.eye(variable.size).reshape(-1, *variable.shape)
        columns.append(evaluate(change, zeros | {variable: units}, variable.size).reshape(variable.size, -1))
    design = np.vstack(columns).T
    return design if np.isfinite(design).all() else None


def _is_centred(square: SquaredResidual, variables: tuple[Node, ...]) -> bool:
    """Whether the residuals are all 0 where the variables are."""
    offset = substitute(square.residual, dict.fromkeys(variables, ZERO))
    return not offset.unknowns and not constant_value(offset).any()
