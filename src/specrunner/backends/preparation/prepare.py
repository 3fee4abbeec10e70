"""What a model needs before any method can solve it: its custom densities normalised, and Jeffreys's priors derived."""

from dataclasses import replace

import numpy as np

from specrunner.backends.preparation.jeffreys import jeffreys_prior, within_its_likelihood
from specrunner.backends.preparation.normalisers import Normaliser, approximate
from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.backends.quadrature.plan import plan
from specrunner.elimination.eliminate import Improper, eliminate
from specrunner.elimination.factors import Joint
from specrunner.elimination.reduction import Reduction
from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ZERO, Node, unknowns_of
from specrunner.model.distributions import Custom, Distribution, Mixture, Ordered, Truncated, Unnormalised
from specrunner.model.records import JointPrior, Model, Observation, Prior
from specrunner.spec.forms import each

_OPERATIONS = 1e8


def prepare(model: Model) -> Model:
    if any(map(_is_jeffreys, model.priors)):
        lines = [_observation(line, Normaliser()) for line in model.observations]
        model = replace(
            model, priors=tuple(within_its_likelihood(p, lines) if _is_jeffreys(p) else p for p in model.priors)
        )
    normaliser = Normaliser()
    model = replace(model, observations=each(lambda line: _observation(line, normaliser), model.observations))
    priors = each(lambda prior: _prior(prior, model, normaliser), model.priors)
    joint_priors = each(
        lambda joint: replace(joint, log_normaliser=_joint_normaliser(joint, model)), model.joint_priors
    )
    return replace(model, priors=priors, joint_priors=joint_priors, approximations=tuple(normaliser.gaps))


def _is_jeffreys(prior: Prior) -> bool:
    return isinstance(prior.distribution, Unnormalised) and prior.distribution.jeffreys


def _normalised(law: Distribution, normaliser: Normaliser, typical: np.ndarray | None, tails: bool) -> Distribution:
    match law:
        case Custom():
            return normaliser.normalised(law, typical, tails)
        case Truncated(base) | Ordered(base):
            return replace(law, base=_normalised(base, normaliser, typical, isinstance(law, Truncated)))
        case Mixture(components=components):
            parts = tuple(_normalised(part, normaliser, typical, tails) for part in components)
            for part in parts:
                if isinstance(part, Custom) and not part.proper:
                    raise SpecError(part.span, "A component of a mixture must be proper, or its weight means nothing.")
            return replace(law, components=parts)
    return law


def _observation(line: Observation, normaliser: Normaliser) -> Observation:
    typical = None if line.value.unknowns else constant_value(line.value)
    law = _normalised(line.distribution, normaliser, typical, tails=line.censored is not ZERO)
    if not law.proper:
        message = f"A likelihood must have a finite integral over {line.name}, and this one does not."
        raise SpecError(line.statement.value.span, message, "Give lower= and upper= to say where the formula holds.")
    return replace(line, distribution=law)


def _prior(prior: Prior, model: Model, normaliser: Normaliser) -> Prior:
    law = jeffreys_prior(prior, model) if _is_jeffreys(prior) else prior.distribution
    return replace(prior, distribution=_normalised(law, normaliser, None, tails=False))


def _joint_normaliser(joint: JointPrior, model: Model) -> Node | None:
    """None if it is improper, or cannot be found and does not matter to the posterior."""
    bounds = [model.prior_of(variable).distribution.allows(variable) for variable in joint.unknowns]
    start = Reduction(Joint().plus(joint.unknowns, [joint.log_formula], bounds))
    has_parents = bool(unknowns_of([joint.log_formula, *bounds]) - set(joint.unknowns))
    try:
        reductions = plan(start) if not has_parents else [eliminate(start)]
        if has_parents:
            if reductions[0].joint.unknowns:
                message = "This joint density depends on other unknowns, and its integral has no closed form."
                raise SpecError(
                    joint.span, message, "Put those unknowns in the same joint prior, or write it as conditionals."
                )
            return grand_total(reductions[0].joint.terms)
        masses = [Branch(reduction, _OPERATIONS).log_mass for reduction in reductions]
    except (Improper, TooHard):
        return None
    if not masses or not np.isfinite(value := np.logaddexp.reduce([mass.values[0] for mass in masses])):
        raise SpecError(joint.span, "This density is zero everywhere between its bounds.")
    closed = [mass.closed for mass in masses if mass.closed]
    return (
        op.log(op.add(*map(op.exp, closed))) if len(closed) == len(masses) and abs(value) < 500 else approximate(value)
    )
