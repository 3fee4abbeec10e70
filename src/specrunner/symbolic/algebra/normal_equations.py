"""The precision matrix of unknowns that are jointly normal, for showing. Solving uses QR, in `symbolic.gaussian`."""

from collections.abc import Mapping, Sequence

from specrunner.model import operations as op
from specrunner.model.arrays import dot, rewriter, total, without
from specrunner.model.axes import Axis
from specrunner.model.calculus import slope
from specrunner.model.graph import ZERO, Node, positions
from specrunner.model.records import Model
from specrunner.symbolic.access import flat_positions
from specrunner.symbolic.gaussian import Square, squares_in
from specrunner.symbolic.joint import Joint

_MOST_ROWS = 200_000


def prior_and_likelihood(model: Model) -> tuple[Joint, Joint]:
    """With every unknown but the missing values, and each prior as it was written."""
    priors = [prior for prior in model.priors if not prior.imputed]
    unknowns = [prior.unknown for prior in priors]
    terms = [
        op.spread(p.distribution.log_density(p.unknown), without(p.unknown.axes, p.distribution.event)) for p in priors
    ]
    terms += [prior.log_formula for prior in model.joint_priors]
    lines = model.observations
    return (
        Joint().plus(unknowns, terms, (prior.distribution.allows(prior.unknown) for prior in priors)),
        Joint().plus(unknowns, (line.log_likelihood() for line in lines), (line.possible() for line in lines)),
    )


def normal_equations(block: Sequence[Node], joint: Joint, axis: Axis) -> tuple[Node, Node] | None:
    """Λ on `axis` and its twin, and h on `axis`, such that the log density is h'z − z'Λz / 2 plus a constant."""
    if (found := squares_in(block, joint)) is None or sum(square.rows for square in found[0]) > _MOST_ROWS:
        return None
    seeds, start = {}, 0
    for variable in block:
        place = positions(variable.axes[0]) if len(variable.axes) == 1 else flat_positions(variable.axes)
        seeds[variable], start = op.add(place, start), start + variable.size
    at_zero = rewriter(dict.fromkeys(block, ZERO))
    precision, pull = [], []
    for square in found[0]:
        first, second = (_design(square, seeds, own) for own in (axis, axis.twin))
        precision.append(_summed(op.mul(square.weight, second), first, square.axes))
        pull.append(_summed(op.neg(op.mul(square.weight, at_zero(square.residual))), first, square.axes))
    return op.arranged(op.add(*precision), (axis, axis.twin)), op.arranged(op.add(*pull), (axis,))


def _design(square: Square, places: Mapping[Node, Node], axis: Axis) -> Node:
    found = slope(square.residual, {v: op.compare("==", place, positions(axis)) for v, place in places.items()})
    assert found
    return found


def _summed(a: Node, b: Node, axes: tuple[Axis, ...]) -> Node:
    return total(dot(a, b, axes[-1]), axes[:-1]) if axes else op.mul(a, b)
