"""`MLE`: the joint mode with every prior made flat over its support."""

from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import Joint
from specrunner.errors import NoAnswer, SpecError
from specrunner.graph.evaluation import Bindings, evaluate
from specrunner.graph.nodes import ONE, Node, in_order, unknowns_of
from specrunner.model.log_joint import likelihood_factors
from specrunner.model.records import Model
from specrunner.outputs.queries.records import Query
from specrunner.posterior.measured import Measured

_NO_MAXIMUM = "There is no maximum-likelihood estimate"


def of_parameters(query: Query) -> Query:
    """The query, if the likelihood alone says what it means."""
    model, written = query.analysis.model, query.call.parts[0]
    if query.given is not ONE:
        raise SpecError(
            written.span, "MLE takes no condition.", "To hold an unknown fixed, make it data in a scenario."
        )
    joint = _likelihood_of(model, query.f)
    if absent := in_order(query.f.unknowns.difference(joint.unknowns)):
        hint = "For a parameter of a prior, write EmpiricalBayes() as its own prior, and ask for its E(...)."
        raise SpecError(written.span, f"The likelihood does not use {absent[0].symbol.name}, so it has no MLE.", hint)
    for variable in joint.unknowns:
        prior, name = model.prior_of(variable), variable.symbol.name
        is_latent = bool(variable.axes) and (bool(prior.distribution.parents()) or variable.symbol.discrete)
        if prior.imputed or (is_latent and variable not in query.f.unknowns):
            message = f"MLE could mean maximising over {name}, or integrating it out."
            hint = "To integrate it out, give the other unknowns the prior EmpiricalBayes(), and ask for their E(...)."
            raise SpecError(written.span, message, hint)
    return query


def _likelihood_of(model: Model, f: Node) -> Joint:
    """The part of the likelihood that bears on f, within the supports of the priors."""
    _, terms, constraints = likelihood_factors(model)
    used = in_order(unknowns_of([*terms, *constraints]))
    tests = [model.prior_of(variable).distribution.allows(variable) for variable in used]
    joint = Joint().plus(used, terms, [*constraints, *(test for test in tests if test.unknowns.issubset(used))])
    return joint.split(
        [x for part in joint.components() if f.unknowns.intersection(part.unknowns) for x in part.unknowns]
    )[0]


@np.errstate(all="ignore")
def maximum_likelihood(query: Query) -> Measured:
    """The subject where the likelihood is highest, with the error that a climb leaves."""
    if not query.f.unknowns:
        return query.posterior.mean(query.f)
    joint = _likelihood_of(query.analysis.model, query.f)
    top, nearby = query.analysis.once(("likelihood", joint), lambda: _highest(joint, query))
    value = evaluate(query.f, top, 1)[0]
    moves = np.abs(evaluate(query.f, nearby, len(nearby[joint.unknowns[0]])) - value)
    return Measured(value, np.nan_to_num(moves).max(axis=0))


def _highest(joint: Joint, query: Query) -> tuple[Bindings, Bindings]:
    """The unknowns at the maximum, and at some points that the climb cannot tell from it."""
    from specrunner.geometry.modes.joint import JointSearch

    model = query.analysis.model
    draws = dict(
        zip(joint.unknowns, query.analysis.posterior.draws(joint.unknowns, budgets.JOINT_MODE_DRAWS), strict=True)
    )
    lines = tuple(line for line in model.observations if line.distribution.parents().issubset(joint.unknowns))
    try:
        search = JointSearch(joint, draws)
        peak = search.highest(replace(model, priors=(), observations=lines))
    except NoAnswer as reason:
        words = str(reason).replace("joint mode", "maximum-likelihood estimate").replace("density", "likelihood")
        unsettled = "not unique" in words or "not agree" in words
        raise NoAnswer(
            words + unsettled * " It may be flat, or rise for ever, as it does for separated data."
        ) from None
    top = search.values(peak)
    _refuse_endless_rise(joint, top, draws)
    _refuse_bounds_of_priors(model, top, draws)
    return top, search.beside(peak)


def _refuse_endless_rise(joint: Joint, top: Bindings, draws: Bindings) -> None:
    """Raise if the likelihood is no lower twice as far from the posterior: a climb stops wherever it levels off."""
    centre = {x: top[x] if x.symbol.discrete else np.median(draws[x], axis=0)[None] for x in top}
    if any((np.abs(top[x] - centre[x]) > draws[x].std(axis=0) / 10).any() for x in top):
        beyond = {x: 2 * top[x] - centre[x] for x in top}
        height, further = (evaluate(joint.log_density(), at, 1)[0] for at in (top, beyond))
        if further >= height - 1e-12 * (1 + abs(height)):
            raise NoAnswer(f"{_NO_MAXIMUM}: the likelihood is flat, or rises for ever, as it does for separated data.")


def _refuse_bounds_of_priors(model: Model, top: Bindings, draws: Bindings) -> None:
    """Raise if only a prior's range stops the likelihood from rising, since an MLE is expected to owe it nothing."""
    likelihood = Joint().plus(*likelihood_factors(model)).split(top)[0].log_density()
    height = evaluate(likelihood, top, 1)[0]
    for variable in (x for x in top if x.symbol.states is None and x.symbol.region != "simplex"):
        for side, end in ((-1, variable.symbol.low), (1, variable.symbol.high)):
            at_end = np.isclose(top[variable], end, rtol=1e-12, atol=0) & np.isfinite(end)
            step = 1 if variable.symbol.discrete else 1e-4 * draws[variable].std(axis=0)
            beyond = {**top, variable: top[variable] + side * step * at_end}
            tests = (each.holds for each in model.scope.requirements if each.holds.unknowns <= top.keys())
            if (
                at_end.any()
                and evaluate(likelihood, beyond, 1)[0] > height
                and all(evaluate(x, beyond, 1).all() for x in tests)
            ):
                name = variable.symbol.name
                raise NoAnswer(
                    f"{_NO_MAXIMUM} within the prior's range: the likelihood still rises past {name} = {end:g}."
                )
