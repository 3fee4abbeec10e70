"""Importance and rejection sampling, which weigh independent proposals by the ratio of the posterior to them."""

from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import Joint
from specrunner.errors import NoAnswer
from specrunner.frozen import frozen
from specrunner.geometry.modes.joint import JointSearch
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import Node
from specrunner.model.distributions.drawing import draw
from specrunner.model.log_joint import law_factors, likelihood_factors, prior_factors
from specrunner.outputs.samplers.plan import Plan
from specrunner.posterior.interface import Posterior

_BEYOND_FLOATS = 700


@frozen
class Proposals:
    """The draws and their log weights. `unreached` is the share of the posterior where the proposal has no density.

    Rejection sampling adds its bound on the log weight, whether that is known to be the greatest, and its uniforms.
    """

    values: dict[Node, np.ndarray]
    log_weights: np.ndarray
    unreached: float
    log_bound: float = 0.0
    bounded: bool = True
    u: np.ndarray | None = None

    @property
    def weights(self) -> np.ndarray:
        """What each draw counts for, summing to 1. Under rejection they are equal, or 0."""
        if self.u is None:
            weights = np.exp(self.log_weights - self.log_weights.max())
        else:
            weights = (np.log(self.u) < self.log_weights - self.log_bound).astype(float)
        return weights / max(1, weights.sum())


def weight_of(plan: Plan) -> Joint:
    """Prior times likelihood over the proposal. A prior that serves as the proposal cancels."""
    priors = prior_factors(plan.model, [prior for prior in plan.priors if prior.unknown in plan.proposals])
    proposal = [*map(op.neg, law_factors(plan.proposals).terms)]
    return Joint().plus(plan.unknowns, proposal).plus(*priors).plus(*likelihood_factors(plan.model))


@np.errstate(all="ignore")
def run_proposals(plan: Plan, posterior: Posterior, rng: np.random.Generator) -> Proposals:
    """The weighted draws. Raises `NoAnswer` if none has a usable weight."""
    values: dict[Node, np.ndarray] = {}
    for prior in plan.priors:
        law = plan.proposals.get(prior.unknown, prior.distribution)
        values[prior.unknown] = draw(law, prior.unknown.axes, values, plan.steps, rng)
    weight = weight_of(plan)
    log_weights = evaluate(weight.log_density(), values, plan.steps)
    log_weights[np.isnan(log_weights)] = -np.inf
    if not np.isfinite(log_weights.max()):
        raise NoAnswer("This sampler has failed: no proposal has a weight above 0, or one has an infinite weight.")
    typical = dict(zip(plan.unknowns, posterior.draws(plan.unknowns, budgets.JOINT_MODE_DRAWS), strict=True))
    count, reach = len(typical[plan.unknowns[0]]), law_factors(plan.proposals).constraints
    reached = evaluate(Joint().plus((), (), reach).satisfied(), typical, count)
    proposals = Proposals(values, log_weights, 1 - float(reached.mean()))
    if plan.output.algorithm == "importance":
        return proposals
    supports = prior_factors(plan.model, plan.priors).constraints
    starts = {variable: np.concatenate([typical[variable], values[variable][:count]]) for variable in plan.unknowns}
    top = _highest(weight.plus((), (), [*reach, *supports]), starts)
    if top is not None and top - log_weights.max() > _BEYOND_FLOATS:
        top = None  # The search has only followed a weight that grows without end.
    log_bound = max(float(log_weights.max()), -np.inf if top is None else top)
    return replace(proposals, log_bound=log_bound, bounded=top is not None, u=rng.random(plan.steps))


def _highest(weight: Joint, starts: dict[Node, np.ndarray]) -> float | None:
    """The greatest log weight, or None if the search finds no highest point."""
    used = tuple(variable for variable in weight.unknowns if any(variable in term.unknowns for term in weight.terms))
    tests = tuple(test for test in weight.constraints if test.unknowns <= set(used))
    weight = Joint(used, weight.terms, tests)
    if not used:
        return float(evaluate(Joint((), weight.terms).log_density(), {}, 1)[0])
    try:
        search = JointSearch(weight, {variable: starts[variable] for variable in used})
        top = float(evaluate(weight.log_density(), search.values(search.highest()), 1)[0])
    except NoAnswer:
        return None
    return top if np.isfinite(top) else None
