"""Recognising unknowns that are jointly normal given the others, and the form that their integral takes."""

import math
from collections.abc import Collection, Sequence
from dataclasses import field

from specrunner.elimination.factors import Joint, factors_of, involving, summands
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rebuild
from specrunner.graph.axes import Axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.nodes import ONE, PI, ZERO, Node, walk
from specrunner.model.distributions import Distribution, standard
from specrunner.model.distributions.variables import variable_of

_STANDARD_NORMAL = standard("Normal", mean=0, sd=1)
HALF_LOG_TWO_PI = op.div(op.log(op.mul(2, PI)), 2)


@frozen
class SquaredResidual:
    """The term −weight × residual² / 2, summed over `axes`."""

    weight: Node
    residual: Node
    axes: tuple[Axis, ...]

    @property
    def rows(self) -> int:
        return math.prod(map(len, self.axes))


@frozen
class GaussianIntegral:
    """The terms that replace the block's, and each unknown as an affine function of standard normal noise.

    Unknowns that have bounds are the elements of a vector in `laws`, in which the others are affine too.
    """

    terms: tuple[Node, ...]
    definitions: dict[Node, Node]
    full_rank: bool | None = True  # None if floating point cannot tell
    condition: float = 1.0
    laws: dict[Node, Distribution] = field(default_factory=dict)
    rounding: Node | None = None  # by how much that may move the log density


def standard_noise(axes: tuple[Axis, ...] = ()) -> Node:
    """A new variable of independent standard normal elements."""
    return variable_of("noise", _STANDARD_NORMAL, axes, forward=True)


def is_noise(variable: Node) -> bool:
    return variable.symbol.law is _STANDARD_NORMAL


def is_affine(node: Node, variables: Sequence[Node]) -> bool:
    return affine_slope(node, dict.fromkeys(variables, ONE)) is not None


def intercept_of(affine: Node, variables: Collection[Node]) -> Node:
    """An affine node where the variables are 0, without the unknowns that only multiply them."""
    varies = involving(variables)
    found = {variable: op.spread(ZERO, variable.axes) for variable in variables}
    for node in walk([affine], varies):
        if varies(node) and node not in found:
            args = tuple(found.get(arg, arg) for arg in node.args)
            vanishes = node.op == "mul" and ZERO in map(op.without_broadcast, args)
            found[node] = op.spread(ZERO, node.axes) if vanishes else rebuild(node, args)
    return found.get(affine, affine)


def squares_in(block: Sequence[Node], joint: Joint) -> tuple[list[SquaredResidual], list[Node]] | None:
    """The terms in the block as squares of affine residuals, and their parts that do not involve it.

    None if the block is not jointly Gaussian.
    """
    own, varies = joint.split(block)[0], involving(block)
    if own.constraints or any(v.symbol.discrete or v.symbol.region for v in block):
        return None
    squares, rest = [], []
    for part in (part for term in own.terms for part in summands(term, varies)):
        if not varies(part.core):
            rest.append(part.whole())
            continue
        pieces = factors_of(part.core)
        varying = [piece for piece in pieces if varies(piece)]
        if len(varying) == 2 and varying[0] is varying[1]:
            varying = [op.square(varying[0])]
        if len(varying) != 1 or varying[0].op != "pow" or op.rational(varying[0].args[1]) != 2:
            return None
        weight = op.mul(-2, part.coefficient, *(piece for piece in pieces if not varies(piece)))
        if value_bounds(weight)[1] <= 0 or not is_affine(varying[0].args[0], block):
            return None
        squares.append(SquaredResidual(weight, varying[0].args[0], part.axes))
    return squares, rest


def largest_block(joint: Joint, candidates: Sequence[Node]) -> list[Node]:
    """Candidates that are jointly Gaussian given the other unknowns, chosen greedily in the order given."""
    block: list[Node] = []
    alone = [variable for variable in candidates if squares_in([variable], joint)]
    if alone and squares_in(alone, joint):
        return alone
    for variable in alone:
        if squares_in([*block, variable], joint):
            block.append(variable)
    return block
