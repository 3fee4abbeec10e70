"""What can be checked, or settled, only once the whole model is built."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from specrunner.errors import Mistakes, SpecError, suggestion
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ONE, ZERO, Node, unknowns_of
from specrunner.model.build.decisions import trial_priors
from specrunner.model.build.ordering import names_of, needs
from specrunner.model.build.requirements import trial_points, verify
from specrunner.model.distributions import Unnormalised
from specrunner.model.distributions.variables import record_support
from specrunner.model.records import Model
from specrunner.model.statements.observations import without_undefined_rows


def _verified_points(model: Model, only: Node | None = None) -> dict[Node, np.ndarray]:
    """Trial points at which the model's requirements hold: all of them, or those that involve `only` one unknown."""
    requirements = [r for r in model.scope.requirements if only is None or r.holds.unknowns == {only}]
    widths = [r.holds.size for r in requirements if r.holds.unknowns] + [p.unknown.size for p in model.priors]
    decisions = trial_priors((r.holds for r in requirements), model.scenario.span)
    values, count = trial_points([*model.priors, *decisions], max(widths, default=1))
    usable = np.ones(count, dtype=bool)
    densities = [joint.log_formula for joint in model.joint_priors]
    densities += [p.distribution.log_density(p.unknown) for p in model.priors if not p.distribution.proper]
    for density in densities:
        usable &= ~np.isneginf(evaluate(density, values, count)).reshape(count, -1).any(axis=1)
    verify(requirements, values, usable, model.scope.data)
    return values


def verified(model: Model) -> Model:
    """The model, found to meet its requirements, and without the rows that its lags leave undefined."""
    moderate = {unknown: values[:1] for unknown, values in _verified_points(model).items()}
    lines = tuple(without_undefined_rows(line, moderate) for line in model.observations)
    for prior in model.priors:
        parameters = [node for node in prior.distribution.nodes() if node.unknowns <= moderate.keys()]
        if prior.imputed and any(np.isnan(evaluate(node, moderate, 1)).any() for node in parameters):
            hint = "Start the series at its first complete stretch."
            raise SpecError(
                prior.span, f"{prior.unknown.symbol.name} is missing in a row that a lag leaves undefined.", hint
            )
    return replace(model, observations=lines)


def with_jeffreys_supports(model: Model) -> Model:
    """The model with each unbounded `Jeffreys()` on the widest of the usual supports that its uses allow."""
    undecided = [
        i
        for i, prior in enumerate(model.priors)
        if isinstance(law := prior.distribution, Unnormalised)
        and law.jeffreys
        and law.support() == (MINUS_INFINITY, INFINITY)
    ]
    for i in undecided:
        prior = model.priors[i]
        bounds_data = any(prior.unknown in line.distribution.support()[1].unknowns for line in model.observations)
        supports = [(MINUS_INFINITY, INFINITY), (ZERO, INFINITY), (ZERO, ONE)]
        for lower_bound, upper_bound in supports[1:] if bounds_data else supports:
            law = Unnormalised(lower_bound, upper_bound, jeffreys=True)
            record_support(prior.unknown.symbol, law)
            model = replace(model, priors=(*model.priors[:i], replace(prior, distribution=law), *model.priors[i + 1 :]))
            try:
                _verified_points(model, only=prior.unknown)
                break
            except SpecError:
                continue
    return model


def refuse_unused(model: Model, asked: Collection[str]) -> None:
    """Raise for an override that changes nothing, and for an unknown that nothing uses."""
    scenario = model.scenario
    statements = (*scenario.priors, *scenario.derived, *scenario.likelihood, *scenario.decisions)
    used = {name for statement in statements for name in needs(statement) if name not in names_of(statement)}
    used |= {*asked, *(line.name for line in model.observations)}
    mistakes = Mistakes()
    for name, span in scenario.overrides.items():
        with mistakes.gathering():
            if name not in used and name not in model.declared and name not in model.derived:
                raise SpecError(span, f"Nothing uses {name}, so this changes nothing.", suggestion(name, sorted(used)))
    for statement in scenario.decisions:
        with mistakes.gathering():
            if (name := names_of(statement)[0]) not in used:
                hint = f"Put it in a loss, and ask for the best value: ArgMin(E(({name} - theta)^2))."
                raise SpecError(statement.span, f"Nothing uses the decision {name}.", hint)
    for statement in scenario.priors if model.observations else ():
        with mistakes.gathering():
            own = unknowns_of(model.values[name] for name in names_of(statement))
            has_parents = any(prior.distribution.parents() for prior in model.priors if prior.unknown in own)
            if not has_parents and used.isdisjoint(names_of(statement)):
                near = suggestion(names_of(statement)[0], sorted(used & set(model.declared)))
                hint = "Use it in the likelihood, or remove it (in a scenario, with null)."
                hint = near if near.startswith("Did") and names_of(statement)[0] in scenario.overrides else hint
                raise SpecError(
                    statement.span, f"Nothing uses {names_of(statement)[0]}, so the data say nothing of it.", hint
                )
    mistakes.raise_if_any()
