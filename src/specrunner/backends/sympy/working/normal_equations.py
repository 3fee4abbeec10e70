"""The precision matrix of unknowns that are jointly normal, for showing. Solving uses QR, in `elimination.gaussian`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from specrunner import budgets
from specrunner.elimination.access import flat_positions
from specrunner.elimination.factors import Joint, factors_of
from specrunner.elimination.gaussian import SquaredResidual, squares_in
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, grand_total, rewriter, select, total
from specrunner.graph.axes import Axis
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.nodes import ZERO, Node, positions, unknowns_of
from specrunner.model.log_joint import ancestral_priors, law_factors, likelihood_factors, prior_factors
from specrunner.model.records import Model


def prior_and_likelihood(model: Model) -> tuple[Joint, Joint]:
    """The two halves of the joint density. Missing values on which the data depend count with the likelihood."""
    prior = Joint().plus(*prior_factors(model, [prior for prior in model.priors if not prior.imputed]))
    observed = likelihood_factors(model)
    needed = ancestral_priors(model, unknowns_of([*observed.terms, *observed.constraints]))
    missing = law_factors({each.unknown: each.distribution for each in needed if each.imputed})
    return prior, Joint(prior.unknowns).plus(*observed).plus(*missing)


def few_squares(block: Sequence[Node], joint: Joint) -> list[SquaredResidual] | None:
    """The block's terms as squared residuals; None if they are not such, or are too many."""
    found = squares_in(block, joint)
    if found is None or sum(square.rows for square in found[0]) > budgets.DERIVATION_NORMAL_ROWS:
        return None
    return found[0]


def by_scale(squares: Sequence[SquaredResidual]) -> dict[Node, list[SquaredResidual]]:
    """The squares with the unknown factor of each one's weight taken out, grouped by that factor."""
    groups: dict[Node, list[SquaredResidual]] = {}
    for square in squares:
        fixed = op.mul(*(factor for factor in factors_of(square.weight) if not factor.unknowns))
        scale = op.mul(*(factor for factor in factors_of(square.weight) if factor.unknowns))
        groups.setdefault(scale, []).append(replace(square, weight=fixed))
    return groups


def sum_of_squares(block: Sequence[Node], squares: Sequence[SquaredResidual], values: Node) -> Node:
    """Σ weight × residual², with the block's elements at these values, which lie along one axis."""
    at = rewriter(
        {variable: select(values, {values.axes[0]: place}) for variable, place in element_places(block).items()}
    )
    return grand_total([op.spread(op.mul(s.weight, op.square(at(s.residual))), s.axes) for s in squares])


def element_places(block: Sequence[Node]) -> dict[Node, Node]:
    """The position of each element, with the block's unknowns laid end to end."""
    places, start = {}, 0
    for variable in block:
        place = positions(variable.axes[0]) if len(variable.axes) == 1 else flat_positions(variable.axes)
        places[variable], start = op.add(place, start), start + variable.size
    return places


def normal_equations(block: Sequence[Node], squares: Sequence[SquaredResidual], axis: Axis) -> tuple[Node, Node]:
    """Λ on `axis` and its twin, and h on `axis`, such that the log density is h'z − z'Λz / 2 plus a constant."""
    seeds = element_places(block)
    at_zero = rewriter(dict.fromkeys(block, ZERO))
    precision, pull = [], []
    for square in squares:
        first, second = (_design(square, seeds, own) for own in (axis, axis.twin))
        precision.append(_summed(op.mul(square.weight, second), first, square.axes))
        pull.append(_summed(op.neg(op.mul(square.weight, at_zero(square.residual))), first, square.axes))
    return op.arranged(op.add(*precision), (axis, axis.twin)), op.arranged(op.add(*pull), (axis,))


def _design(square: SquaredResidual, places: Mapping[Node, Node], axis: Axis) -> Node:
    """The slope of each residual in each element of the block, which lie along `axis`."""
    found = affine_slope(square.residual, {v: op.compare("==", place, positions(axis)) for v, place in places.items()})
    assert found
    return found


def _summed(a: Node, b: Node, axes: tuple[Axis, ...]) -> Node:
    return total(dot(a, b, axes[-1]), axes[:-1]) if axes else op.mul(a, b)
