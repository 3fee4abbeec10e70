"""A `sampler` output bound to one model: its target, its proposals, its conditionals and its start."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from specrunner import budgets, limits
from specrunner.elimination.conditionals import Conditionals
from specrunner.elimination.eliminate import Improper, eliminate, integrate_by_kernel, sum_out_variable
from specrunner.elimination.factors import Joint
from specrunner.elimination.reduction import Reduction, can_be_drawn
from specrunner.errors import SpecError, suggestion
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import Evaluator, constant_value
from specrunner.graph.labels import codes_of, levels_of, recoded
from specrunner.graph.nodes import Node, unknowns_of
from specrunner.language.syntax import Expression
from specrunner.model.distributions import Custom, Distribution, Mixture, Point, Standard
from specrunner.model.expressions.lowering import lower
from specrunner.model.expressions.scope import Scope, fixed_values, numeric
from specrunner.model.log_joint import ancestral_priors, likelihood_factors, prior_factors
from specrunner.model.records import Model, Prior
from specrunner.model.statements.binding import NotElementwise, bind_distribution
from specrunner.model.statements.variate import Variate
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.queries.validity import verify_values
from specrunner.spec.forms import Text
from specrunner.spec.outputs import SamplerOutput


@frozen
class Plan:
    """`priors` are those of the unknowns that are sampled, parents first, and `joint` is their posterior's kernel."""

    output: SamplerOutput
    model: Model
    priors: list[Prior]
    joint: Joint
    proposals: dict[Node, Distribution]
    conditionals: dict[Node, Conditionals]
    start: dict[Node, np.ndarray]

    @property
    def unknowns(self) -> list[Node]:
        return [prior.unknown for prior in self.priors]

    @property
    def is_chain(self) -> bool:
        return self.output.algorithm in ("metropolis", "gibbs")

    @property
    def steps(self) -> int:
        return self.output.warmup + self.output.draws


def plan_of(analysis: Analysis, output: SamplerOutput) -> Plan:
    """The plan for one scenario. Raises `SpecError` for every mistake that shows without solving."""
    model, likelihood = analysis.model, likelihood_factors(analysis.model)
    needed = unknowns_of([*likelihood.terms, *likelihood.constraints])
    priors = ancestral_priors(model, needed.union(prior.unknown for prior in model.priors if not prior.imputed))
    if not priors:
        raise SpecError(output.span, "This model has no unknowns to sample.")
    joint = Joint().plus(*prior_factors(model, priors)).plus(*likelihood)
    plan = Plan(output, model, priors, joint, {}, {}, {})
    if not plan.is_chain and (output.start or output.warmup):
        message = f"The draws of {output.algorithm} sampling are independent, so it has neither start nor warmup."
        raise SpecError(output.start[0][0].span if output.start else output.span, message, "Remove them.")
    for name, written in output.proposal:
        variable = _unknown_named(name, model)
        plan.proposals[variable] = _proposal(plan, variable, written, replace(model.scope, requirements=[]))
    for name, written in output.start:
        variable = _unknown_named(name, model)
        plan.start[variable] = _start(model, variable, written)
    for prior in priors:
        _complete(plan, prior)
    _refuse_too_long(plan)
    return plan


def _unknown_named(name: Text, model: Model) -> Node:
    if name.value not in model.declared:
        hint = suggestion(name.value, model.declared, "unknowns")
        raise SpecError(name.span, f"{name.value} is not one of the unknowns under priors.", hint)
    variable = codes_of(model.values[name.value])
    if variable.op != "unknown":
        raise SpecError(name.span, f"{name.value} is fixed or constrained by its prior, and cannot be moved freely.")
    return variable


def _proposal(plan: Plan, variable: Node, written: Expression, scope: Scope) -> Distribution:
    """The distribution that is written for a variable, which must have a density of the same kind as its prior."""
    symbol = variable.symbol
    try:
        law = bind_distribution(written, Variate(symbol.name, variable, scope))
    except NotElementwise:
        raise SpecError(written.span, "A proposal's formula must be for one element at a time.") from None
    verify_values(law.nodes(), scope.requirements, plan.model, written.span)
    if isinstance(law, Custom) and not law.parents():
        from specrunner.backends.preparation.normalisers import Normaliser

        law = Normaliser().normalised(law, None, False)
    if not law.proper or _has_point_mass(law):
        hint = "Use a named family, as in Normal(0, sd=1), or a Density with a finite integral."
        raise SpecError(written.span, "A proposal needs a proper density to draw from.", hint)
    if law.discrete != symbol.discrete:
        kind, step = "continuous", f"Normal({symbol.name}, sd=1)"
        if symbol.discrete:
            kind, step = "discrete", f"DiscreteUniform({symbol.name} - 1, {symbol.name} + 1)"
        raise SpecError(written.span, f"{symbol.name} is {kind}, so its proposal must be too.", f"Try {step}.")
    own = law.family.region if isinstance(law, Standard) else None
    if own != symbol.region and {own, symbol.region} != {None, "ordered"}:
        message = f"This proposal and the prior of {symbol.name} do not keep to the same constraint."
        raise SpecError(written.span, message, "Propose from the prior's family, as a Dirichlet for a Dirichlet.")
    if getattr(law, "levels", None) != levels_of(plan.model.values[symbol.name]) and getattr(law, "levels", None):
        raise SpecError(written.span, f"This proposal must have the labels of {symbol.name}, in the same order.")
    if law.parents() and not plan.is_chain:
        message = f"In {plan.output.algorithm} sampling there is no current value for a proposal to depend on."
        raise SpecError(written.span, message, "Write it with numbers and data, or use kind: metropolis.")
    if not law.parents() <= set(plan.unknowns):
        raise SpecError(written.span, "A proposal cannot depend on missing values.")
    return law


def _start(model: Model, variable: Node, written: Expression) -> np.ndarray:
    """A starting value, in the variable's shape."""
    name, scope = variable.symbol.name, replace(model.scope, requirements=[])
    value, levels = lower(written, scope), levels_of(model.values[name])
    fixed_values(codes_of(value), written)
    value = recoded(value, levels) if levels and levels_of(value) else numeric(value, written)
    values = constant_value(op.arranged(Variate(name, variable, scope).fit(value, written), variable.axes))
    if not np.isfinite(values).all() or (
        variable.symbol.discrete and not variable.symbol.states and (values % 1).any()
    ):
        raise SpecError(written.span, f"{name} cannot take this value.")
    return values


def _has_point_mass(law: Distribution) -> bool:
    return isinstance(law, Point) or (isinstance(law, Mixture) and law.has_atoms)


def _complete(plan: Plan, prior: Prior) -> None:
    """Find how an unknown without a proposal is drawn, or raise."""
    variable, output = prior.unknown, plan.output
    name, hint = variable.symbol.name, "Give it a proposal."
    if _has_point_mass(prior.distribution) and (plan.is_chain or variable in plan.proposals):
        hint = "Write it as an indicator times a size, or use kind: importance with its prior as the proposal."
        raise SpecError(output.span, f"The prior of {name} has a point mass, which a density cannot weigh.", hint)
    if variable in plan.proposals:
        return
    if prior.imputed:
        name, hint = f"the missing part of {name}", "Leave out those rows, or use another kind of sampler."
    if output.algorithm == "metropolis":
        hint = f"Add proposal: {{{name}: ...}}, or use kind: gibbs." if not prior.imputed else hint
        raise SpecError(output.span, f"There is no proposal for {name}.", hint)
    if output.algorithm == "gibbs":
        if (conditional := _conditional(plan, prior)) is None:
            raise SpecError(output.span, f"The full conditional of {name} is of no family that can be drawn.", hint)
        plan.conditionals[variable] = conditional
    elif not can_be_drawn(variable, prior.distribution):
        raise SpecError(output.span, f"The prior of {name} cannot be drawn from, to serve as its proposal.", hint)


def _conditional(plan: Plan, prior: Prior) -> Conditionals | None:
    """How to draw an unknown given all the others, as elimination finds it; None if it finds no way."""
    variable, model = prior.unknown, plan.model
    others = [each for each in plan.priors if each is not prior]
    rest = Joint().plus(*prior_factors(model, others)).plus(*likelihood_factors(model))
    if variable not in unknowns_of([*rest.terms, *rest.constraints]) and can_be_drawn(variable, prior.distribution):
        return Conditionals({}, {variable: prior.distribution})
    own = Reduction(plan.joint.split([variable])[0])
    with suppress(Improper):
        found = sum_out_variable(own, variable) if variable.symbol.discrete else integrate_by_kernel(own, variable)
        found = found or eliminate(own)
        if not found.joint.unknowns:
            return Conditionals(found.definitions, found.laws)
    return None


def _refuse_too_long(plan: Plan) -> None:
    work = Evaluator([plan.joint.log_density()]).program.work
    size = sum(variable.size for variable in plan.unknowns)
    most = int(min(budgets.SAMPLER_OPERATIONS / max(work, 1), limits.SAMPLER_VALUES / size))
    if plan.steps > most:
        message = f"{plan.steps:,} steps are too many for this model: the limit is {most:,}."
        raise SpecError(plan.output.span, message, "Ask for fewer draws.")
