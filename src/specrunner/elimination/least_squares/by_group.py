"""The effects of one grouping integrated out group by group, in plain arithmetic that a sampler can differentiate."""

from collections.abc import Callable, Sequence
from functools import partial

from specrunner.elimination.access import sole_access, summed_by_element
from specrunner.elimination.gaussian import HALF_LOG_TWO_PI, SquaredResidual, standard_noise
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import (
    rewriter,
    substitute,
)
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.nodes import ONE, ZERO, Node


def group_effects(block: Sequence[Node], squares: list[SquaredResidual]) -> list[Node]:
    """The effects of one grouping, such as intercepts and slopes, if they cost less by group than in one matrix."""
    first = block[0]

    def accesses(square: SquaredResidual, variables: Sequence[Node]) -> set[Node | None]:
        used = [(v, sole_access(square.residual, v)) for v in variables if v in square.residual.unknowns]
        return {access and substitute(access, {variable: first}) for variable, access in used}

    effects: list[Node] = []
    for variable in (variable for variable in block if variable.axes == first.axes):
        used = [accesses(square, [*effects, variable]) for square in squares if variable in square.residual.unknowns]
        # One square alone means a flat prior, under which rank must be judged on the whole design.
        if len(used) > 1 and all(len(each) == 1 and None not in each for each in used):
            effects.append(variable)
    size = sum(variable.size for variable in effects)
    others = sum(variable.size for variable in block) - size
    rows = sum(square.rows for square in squares if not square.residual.unknowns.isdisjoint(effects))
    return effects if size**3 > 10 * rows * (others + len(effects)) ** 2 else []


def integrate_by_group(
    variable: Node, companions: Sequence[Node], squares: list[SquaredResidual]
) -> tuple[list[SquaredResidual], Node, Node]:
    """The squares at the variable's conditional mean, the term that its integral adds, and its definition.

    That mean is written out as affine in the companions, so that they too can be integrated group by group.
    """
    at_zero = rewriter(dict.fromkeys([variable, *companions], ZERO))

    def summed(against: Callable[[Node], Node | None]) -> Node:
        """For each group, the weighted sum over its rows of the variable's slope times `against(residual)`."""
        parts = []
        for square in squares:
            if access := sole_access(square.residual, variable):
                steepness, other = affine_slope(square.residual, {variable: ONE}), against(square.residual)
                assert steepness and other
                products = op.scaled(op.mul(square.weight, steepness), other)
                parts.append(summed_by_element(products, square.axes, access, variable))
        return op.add(*parts)

    precision = summed(partial(affine_slope, seeds={variable: ONE}))
    cross_terms = [op.scaled(summed(partial(affine_slope, seeds={other: ONE})), other) for other in companions]
    mean = op.neg(op.div(op.add(summed(at_zero), *cross_terms), precision))
    at_mean = rewriter({variable: mean})
    return (
        [SquaredResidual(square.weight, at_mean(square.residual), square.axes) for square in squares],
        op.spread(op.sub(HALF_LOG_TWO_PI, op.div(op.log(precision), 2)), variable.axes),
        op.add(mean, op.div(standard_noise(variable.axes), op.sqrt(precision))),
    )
