"""The integral over a normal block, by whichever form of least squares costs least."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from specrunner import budgets
from specrunner.elimination.access import accesses_of
from specrunner.elimination.factors import Joint
from specrunner.elimination.gaussian import GaussianIntegral, SquaredResidual, squares_in
from specrunner.elimination.least_squares.by_group import group_effects, integrate_by_group
from specrunner.elimination.least_squares.dense import least_squares, rounding_in_rows, with_fewer_rows
from specrunner.graph import elementwise as op
from specrunner.graph.nodes import Node, unknowns_of


def marginalise(
    block: Sequence[Node], joint: Joint, box: Mapping[Node, tuple[Node, Node]] | None = None, *, for_grid: bool = True
) -> GaussianIntegral | None:
    """The integral over a block from `largest_block`; None if it is too large to be worth taking.

    `box` gives the lower and upper bounds of one or two of its elements. Only `for_grid` is the design reduced
    in floating point beforehand, in a form that has no gradient.
    """
    box = box or {}
    recognised = squares_in(block, joint)
    assert recognised
    squares, terms = recognised
    definitions: dict[Node, Node] = {}
    free = [variable for variable in block if variable not in box]
    others = unknowns_of(node for square in squares for node in (square.weight, square.residual)).difference(block)
    # Unless other unknowns only scale all the squares alike, each of their values has its own least squares.
    varies = len({s.weight.unknowns for s in squares}) > 1 or any(s.residual.unknowns & others for s in squares)
    numerical = for_grid and varies and not any(other.symbol.discrete or other.symbol.region for other in others)
    if numerical and any(_may_go_beforehand(variable, squares) for variable in free):
        from specrunner.elimination.least_squares.fixed_integral import integrate_fixed_design

        if fixed := integrate_fixed_design(free, squares, box):
            assert fixed.rounding
            rounding = op.add(fixed.rounding, rounding_in_rows([v for v in free if v.axes], squares))
            return replace(fixed, terms=(*terms, *fixed.terms), rounding=rounding)
    effects = group_effects(free, squares) if free else []
    within_groups = rounding_in_rows(effects, squares) if effects and varies else None
    for i, variable in enumerate(effects):
        squares, term, definitions[variable] = integrate_by_group(variable, effects[i + 1 :], squares)
        terms.append(term)
    block = [*(variable for variable in free if variable not in effects), *box]
    size = sum(variable.size for variable in block)
    rows = sum(square.rows for square in squares)
    if size > budgets.DENSE_GAUSSIAN_BLOCK or rows * size > budgets.DESIGN_MATRIX_CELLS:
        return None
    if not block:
        terms += [op.spread(op.mul(-0.5, s.weight, op.square(s.residual)), s.axes) for s in squares]
        return GaussianIntegral(tuple(terms), definitions, rounding=within_groups)
    dense = least_squares(block, [with_fewer_rows(square, block) for square in squares], box, numerical)
    if not varies and dense.condition <= budgets.WELL_CONDITIONED:
        dense = replace(dense, rounding=None)  # its closed form is exact
    if within_groups and dense.rounding:
        dense = replace(dense, rounding=op.add(dense.rounding, within_groups))
    return replace(dense, terms=(*terms, *dense.terms), definitions=definitions | dense.definitions)


def _may_go_beforehand(variable: Node, squares: Sequence[SquaredResidual]) -> bool:
    """Whether a vector is the effects of groups, or long enough to be rotated."""
    users = [square.residual for square in squares if variable in square.residual.unknowns]
    by_group = variable.size > budgets.MOST_GROUPS_LEFT_DENSE and all(accesses_of(x, variable) for x in users)
    return by_group or variable.size >= budgets.FEWEST_ROTATED
