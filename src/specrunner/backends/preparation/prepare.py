"""What a model needs before any method can solve it: its custom densities normalised, and Jeffreys's priors derived."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.backends.preparation.empirical_bayes import with_empirical_bayes
from specrunner.backends.preparation.intrinsic import intrinsic_log_normaliser
from specrunner.backends.preparation.jeffreys import (
    is_jeffreys,
    jeffreys_prior,
    with_integrable_support,
    with_joint_jeffreys,
)
from specrunner.backends.preparation.normalisers import Normaliser, numerical_log_constant
from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.backends.quadrature.plan import plan_elimination
from specrunner.elimination.eliminate import Improper, eliminate
from specrunner.elimination.factors import Joint
from specrunner.elimination.reduction import Reduction
from specrunner.errors import Span, SpecError, listed
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ZERO, Node, unknowns_of
from specrunner.model.build.estimated import estimated_names
from specrunner.model.distributions import Custom, Distribution, Mixture, Ordered, Truncated
from specrunner.model.records import JointPrior, Model, Observation, Prior
from specrunner.model.statements.observations import refuse_censored_predictors, refuse_circular_means
from specrunner.spec.forms import each

_LARGEST_EXPONENT = 500  # whose exponential is still far from overflowing


def prepare(model: Model) -> Model:
    """The model with a normalised density wherever one exists."""
    if estimated_names(model.scenario):
        return prepare(with_empirical_bayes(model, prepare))
    refuse_censored_predictors(model)
    refuse_circular_means(model)
    if any(map(is_jeffreys, model.priors)):
        lines = [_observation(line, Normaliser()) for line in model.observations]
        model = replace(
            model, priors=tuple(with_integrable_support(p, lines) if is_jeffreys(p) else p for p in model.priors)
        )
    normaliser = Normaliser()
    model = replace(model, observations=each(lambda line: _observation(line, normaliser), model.observations))
    model = with_joint_jeffreys(model)
    priors = each(lambda prior: _prior(prior, model, normaliser), model.priors)
    joint_priors = each(lambda joint: _joint_prior(joint, model), model.joint_priors)
    gaps, checks = tuple(normaliser.gaps), tuple(normaliser.checks)
    return replace(model, priors=priors, joint_priors=joint_priors, approximations=gaps, constant_checks=checks)


def _normalised(
    law: Distribution, normaliser: Normaliser, typical: np.ndarray | None, tails: bool, span: Span
) -> Distribution:
    """The distribution with every custom density in it normalised, if it can be, and with mixtures flattened."""
    match law:
        case Custom():
            return normaliser.normalised(law, typical, tails)
        case Truncated(base) | Ordered(base):
            return replace(law, base=_normalised(base, normaliser, typical, isinstance(law, Truncated), span))
        case Mixture():
            flat = law.flattened()
            parts = tuple(_normalised(part, normaliser, typical, tails, span) for part in flat.components)
            for part in parts:
                if not part.proper:
                    at = part.span if isinstance(part, Custom) else span
                    raise SpecError(at, "A component of a mixture must be proper, or its weight means nothing.")
            return replace(flat, components=parts)
    return law


def _observation(line: Observation, normaliser: Normaliser) -> Observation:
    """The line with its custom densities normalised, which they must be able to be."""
    typical = None if line.value.unknowns else constant_value(line.value)
    law = _normalised(line.distribution, normaliser, typical, line.censored is not ZERO, line.statement.span)
    if not law.proper:
        message = f"A likelihood must have a finite integral over {line.name}, and this one does not."
        raise SpecError(line.statement.value.span, message, "Give lower= and upper= to say where the formula holds.")
    return replace(line, distribution=law)


def _prior(prior: Prior, model: Model, normaliser: Normaliser) -> Prior:
    """The prior with Jeffreys's formula derived, and normalised if it is proper."""
    written = jeffreys_prior(prior, model) if is_jeffreys(prior) else prior.distribution
    law = _normalised(written, normaliser, None, False, prior.span)
    density = law.base if isinstance(law, Ordered) else law
    if isinstance(density, Custom) and not density.proper and not is_jeffreys(prior):
        _refuse_parents(density.log_formula, [density.variable], density.span)
    return replace(prior, distribution=law)


def _refuse_parents(log_formula: Node, variables: Sequence[Node], span: Span) -> None:
    """Refuse a formula without a known integral if it has other unknowns, whose posterior its constant would move."""
    if parents := log_formula.unknowns.difference(variables):
        names = listed(sorted(parent.symbol.name for parent in parents))
        message = f"This density is improper, so how its normalising constant depends on {names} is not defined."
        hint = f"Make it proper, or write one joint Density that includes {names}: a joint one is taken as it stands."
        raise SpecError(span, message, hint)


def _joint_prior(prior: JointPrior, model: Model) -> JointPrior:
    """The prior normalised for each value of its parents, as far as the posterior needs that."""
    bounds = [model.prior_of(variable).distribution.allows(variable) for variable in prior.unknowns]
    joint = Joint().plus(prior.unknowns, [prior.log_formula], bounds)
    if unknowns_of([prior.log_formula, *bounds]) <= set(prior.unknowns):
        return replace(prior, log_normaliser=_log_constant(joint, prior.span))
    if (log_scale := intrinsic_log_normaliser(joint)) is not None:
        return replace(prior, log_formula=op.sub(prior.log_formula, log_scale))
    try:
        rest = eliminate(Reduction(joint)).joint
    except (Improper, TooHard):
        _refuse_parents(prior.log_formula, prior.unknowns, prior.span)
        return prior
    if rest.unknowns:
        message = "This joint density depends on other unknowns, and its normalising constant has no closed form."
        raise SpecError(prior.span, message, "Put those unknowns in the same joint prior, or write it as conditionals.")
    return replace(prior, log_normaliser=grand_total(rest.terms))


def _log_constant(joint: Joint, span: Span) -> Node | None:
    """The log integral of a density without parents; None if it is infinite or too hard to find."""
    try:
        branches = [
            Branch(reduction, budgets.JOINT_NORMALISER_OPERATIONS) for reduction in plan_elimination(Reduction(joint))
        ]
        masses = [branch.log_mass for branch in branches]
    except (Improper, TooHard):
        return None
    value = np.logaddexp.reduce([mass.values[0] for mass in masses])
    if not np.isfinite(value):
        raise SpecError(span, "This density is zero everywhere between its bounds.")
    formulas = [mass.closed for mass in masses if mass.closed]
    if len(formulas) == len(masses) and abs(value) < _LARGEST_EXPONENT:
        return op.log(op.add(*map(op.exp, formulas)))
    return numerical_log_constant(value)
