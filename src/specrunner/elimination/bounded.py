"""Coefficients that would be jointly normal but for the bounds of their priors, such as Uniform(0, 100)."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from specrunner.elimination import gaussian
from specrunner.elimination.eliminate import without_block
from specrunner.elimination.factors import Joint
from specrunner.elimination.least_squares.marginalise import marginalise
from specrunner.elimination.reduction import EliminationStep, Reduction
from specrunner.elimination.regions import bounds_of
from specrunner.graph.bounds import value_bounds
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.nodes import ONE, Node

type Box = Mapping[Node, tuple[Node, Node]]


def bounded_coefficients(joint: Joint) -> Box:
    """Those unknowns of the largest normal block that lie between constants, and their lower and upper bounds."""
    found = {}
    for variable in (v for v in joint.unknowns if not v.symbol.discrete):
        constraints = joint.split([variable])[0].constraints
        if constraints and all(test.unknowns == {variable} for test in constraints):
            solved = bounds_of(variable, constraints)
            ends = [*value_bounds(solved.lower), *value_bounds(solved.upper)]
            if np.isfinite(ends).all() and ends[1] < ends[2] and not solved.unsolved:
                found[variable] = solved.lower, solved.upper
    return {v: found[v] for v in _block(without_bounds(joint, found)) if v in found} if found else {}


def without_bounds(joint: Joint, variables: Collection[Node]) -> Joint:
    return replace(joint, constraints=joint.split(variables)[1].constraints)


def scale_a_curve(box: Box, joint: Joint) -> bool:
    """Whether a slope depends on other unknowns, as b's does in b × g^x. Where it nears 0, only the bounds hold b."""
    recognised = gaussian.squares_in(list(box), without_bounds(joint, box))
    slopes = (affine_slope(square.residual, dict.fromkeys(box, ONE)) for square in (recognised or [[]])[0])
    return any(slope and slope.unknowns for slope in slopes)


def integrate_within(reduction: Reduction, box: Box) -> Reduction | None:
    """The reduction without the normal block, some of which is confined to the box; None if it is too large."""
    joint = without_bounds(reduction.joint, box)
    block = _block(joint)
    integral = marginalise(block, joint, box) if set(box) <= set(block) else None
    if integral is None or integral.full_rank is not True:
        return None
    return without_block(reduction, EliminationStep(tuple(block), "bounded"), integral)


def _block(joint: Joint) -> list[Node]:
    continuous = (variable for variable in joint.unknowns if not variable.symbol.discrete)
    return gaussian.largest_block(joint, sorted(continuous, key=lambda variable: -variable.size))
