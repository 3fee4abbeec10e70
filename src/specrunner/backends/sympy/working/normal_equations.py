"""The precision matrix of unknowns that are jointly normal, for showing. Solving uses QR, in `symbolic.gaussian`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from specrunner.elimination.access import flat_positions
from specrunner.elimination.factors import Joint, factors
from specrunner.elimination.gaussian import Square, squares_in
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, grand_total, rewriter, select, total, without
from specrunner.graph.axes import Axis
from specrunner.graph.derivatives import slope
from specrunner.graph.nodes import ZERO, Node, positions
from specrunner.model.records import Model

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


def few_squares(block: Sequence[Node], joint: Joint) -> list[Square] | None:
    found = squares_in(block, joint)
    return None if found is None or sum(square.rows for square in found[0]) > _MOST_ROWS else found[0]


def by_scale(squares: Sequence[Square]) -> dict[Node, list[Square]]:
    """The squares with the unknown factor of each one's weight taken out, grouped by that factor."""
    groups: dict[Node, list[Square]] = {}
    for square in squares:
        fixed = op.mul(*(factor for factor in factors(square.weight) if not factor.unknowns))
        scale = op.mul(*(factor for factor in factors(square.weight) if factor.unknowns))
        groups.setdefault(scale, []).append(replace(square, weight=fixed))
    return groups


def sum_of_squares(block: Sequence[Node], squares: Sequence[Square], values: Node) -> Node:
    """With the block at these values, which lie along one axis."""
    at = rewriter({variable: select(values, {values.axes[0]: place}) for variable, place in _places(block).items()})
    return grand_total([op.spread(op.mul(s.weight, op.square(at(s.residual))), s.axes) for s in squares])


def _places(block: Sequence[Node]) -> dict[Node, Node]:
    places, start = {}, 0
    for variable in block:
        place = positions(variable.axes[0]) if len(variable.axes) == 1 else flat_positions(variable.axes)
        places[variable], start = op.add(place, start), start + variable.size
    return places


def normal_equations(block: Sequence[Node], squares: Sequence[Square], axis: Axis) -> tuple[Node, Node]:
    """Λ on `axis` and its twin, and h on `axis`, such that the log density is h'z − z'Λz / 2 plus a constant."""
    seeds = _places(block)
    at_zero = rewriter(dict.fromkeys(block, ZERO))
    precision, pull = [], []
    for square in squares:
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
