"""The numbers that queries stand for."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rewriter
from specrunner.graph.evaluation import constant_value, evaluate
from specrunner.graph.labels import codes_of
from specrunner.graph.nodes import ONE, Node, Symbol, array, in_order, unknown, unknowns_of
from specrunner.model.records import JointPrior, Model
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.checking.kept_draws import KeptDraws
from specrunner.outputs.queries.plan import ENDS, Query
from specrunner.outputs.queries.propagation import as_constant, propagated, stacked, unmeasured
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Marginal, Measured

_SEARCH_DRAWS, _FEWEST_STARTS = 4000, 10


def posterior_for(query: Query, analysis: Analysis) -> Posterior:
    return analysis.prior if query.before_data else analysis.posterior


def settled(query: Query, known: Mapping[Node, Measured], nudge: float = 0.0) -> Query:
    """The query with the results of those inside it as constants, moved by `nudge` times their errors."""
    constants = {}
    for result, inner in _inner(query, known).items():
        if np.isnan(inner.value).any():
            raise NoAnswer(inner.reason or f"{result.symbol.name} is undefined.")
        constants[result] = (
            array(inner.value + nudge * inner.error, result.axes) if nudge else as_constant(inner, result.axes)
        )
    rewrite = rewriter(constants)
    given, setting = rewrite(query.given), query.setting and rewrite(query.setting)
    if not given.unknowns:
        if constant_value(given) != 1:
            raise NoAnswer("The condition is never true.")
        given = ONE
    subjects = tuple(op.arranged(rewrite(subject), subject.axes) for subject in query.subjects)
    return replace(query, subjects=subjects, given=given, setting=setting)


def rests_on_closed_forms(query: Query, known: Mapping[Node, Measured]) -> bool:
    return all(inner.closed for inner in _inner(query, known).values())


def measure(query: Query, known: Mapping[Node, Measured], analysis: Analysis) -> Measured:
    """`known` holds the results of the queries inside this one."""
    inner = _inner(query, known).values()
    try:
        found = _measured(settled(query, known), analysis)
        error = found.error
        if any(np.any(each.error) for each in inner):
            shift = _measured(settled(query, known, nudge=1.0), analysis).value - found.value
            error = error + np.nan_to_num(np.abs(shift))
    except NoAnswer as reason:
        return unmeasured(query.result.shape, str(reason))
    closed = found.closed if rests_on_closed_forms(query, known) else None
    return replace(found, error=error, closed=closed, drawn=found.drawn or any(each.drawn for each in inner))


def standard_deviation(posterior: Posterior, f: Node, given: Node = ONE) -> Measured:
    variance = unknown(Symbol("variance"), f.axes)
    return propagated(op.sqrt(variance), {variance: posterior.covariance(f, f, given)})


def equal_tailed(marginal: Marginal, f: Node, level: float) -> Measured:
    # In decimals, so that the tail of a 95% interval is 0.025 to the last bit.
    tail = op.div(op.sub(1, level), 2)
    return stacked([marginal.quantile(float(q.attr)) for q in (tail, op.sub(1, tail))], f.axes, ENDS)


def _inner(query: Query, known: Mapping[Node, Measured]) -> dict[Node, Measured]:
    used = unknowns_of(query.nodes)
    return {result: measured for result, measured in known.items() if result in used}


def _measured(query: Query, analysis: Analysis) -> Measured:
    posterior, given = posterior_for(query, analysis), query.given
    if query.kind == "LogEvidence":
        return posterior.log_evidence()
    f = codes_of(query.subjects[0])
    match query.kind:
        case "E" | "P":
            return posterior.mean(f, given)
        case "Var":
            return posterior.covariance(f, f, given)
        case "SD":
            return standard_deviation(posterior, f, given)
        case "Corr":
            return _correlation(posterior, f, query.subjects[1], given)
        case "BF":
            return _bayes_factor(posterior, analysis.prior, f, given)
        case "MAP":
            return _at_joint_mode(query, analysis)
        case "Median":
            return posterior.marginal(f, given).quantile(0.5)
        case "Mode":
            return posterior.marginal(f, given).mode()
    return _with_setting(query, posterior.marginal(f, given), f)


def _with_setting(query: Query, marginal: Marginal, f: Node) -> Measured:
    assert query.setting
    settings = constant_value(query.setting)
    if query.kind == "ETI":
        return equal_tailed(marginal, f, float(settings))
    if query.kind == "HDI":
        return _one_piece(marginal.hdi(float(settings)), f)
    found = [(marginal.density if query.kind == "PDF" else marginal.quantile)(float(at)) for at in settings.flat]
    return stacked(found, f.axes, query.setting.axes[0]) if settings.ndim else found[0]


def _one_piece(intervals: list[Measured], f: Node) -> Measured:
    """For arithmetic, an HDI is its two ends."""
    several = unmeasured((1, 2), "The HDI has several pieces, so it has no one pair of ends.")
    whole = [each if len(each.value) == 1 else several for each in intervals]
    return Measured(
        np.reshape([each.value for each in whole], (*f.shape, 2)),
        np.reshape([np.broadcast_to(each.error, (1, 2)) for each in whole], (*f.shape, 2)),
        drawn=any(each.drawn for each in whole),
        reason=next((each.reason for each in whole if each.reason), None),
    )


def _named(f: Node, *parts: Measured) -> dict[Node, Measured]:
    return {unknown(Symbol("part"), f.axes): part for part in parts}


def _correlation(posterior: Posterior, f: Node, g: Node, given: Node) -> Measured:
    known = _named(f, *(posterior.covariance(a, b, given) for a, b in ((f, g), (f, f), (g, g))))
    between, first, second = known
    for x, variance in ((f, first), (g, second)):
        known[variance] = _without_rounding(known[variance], x, posterior)
    found = propagated(op.div(between, op.sqrt(op.mul(first, second))), known)
    if found.drawn:
        from specrunner.posterior import from_draws as drawn

        # The errors of the three moments largely cancel.
        found = replace(found, error=np.minimum(found.error, drawn.correlation_error(posterior, f, g, given)))
    return _explained(found, "Something that does not vary has no correlation.")


def _without_rounding(variance: Measured, f: Node, posterior: Posterior) -> Measured:
    """What is constant in truth, such as the sum of effects that sum to zero, varies by rounding alone."""
    if not f.unknowns or not (variance.value < 1e-20).any():
        return variance
    size = max(np.abs(np.median(draws, axis=0)).max() for draws in posterior.draws(in_order(f.unknowns), 100))
    return replace(variance, value=np.where(variance.value < (1e-14 * size) ** 2, np.nan, variance.value))


def _bayes_factor(posterior: Posterior, prior: Posterior, event: Node, given: Node) -> Measured:
    # Each tail is found by itself: one minus the other would lose the digits of a decisive result.
    sides = (event, op.negate(event))
    before = [prior.mean(side, given) for side in sides]
    if any((side.value == 0).any() for side in before):
        raise NoAnswer("The event has prior probability 0 or 1, so it has no odds. A point null needs a prior mass.")
    after = [posterior.mean(side, given) for side in sides]
    if any(side.drawn and (side.value <= 3 * side.error).any() for side in after):
        raise NoAnswer("Nearly all draws fall on one side of the event, so its odds are beyond what they can measure.")
    known = _named(event, *after, *before)
    holds, fails, held, failed = known
    return propagated(op.div(op.mul(holds, failed), op.mul(fails, held)), known)


def _at_joint_mode(query: Query, analysis: Analysis) -> Measured:
    from specrunner.posterior.joint_mode import joint_mode

    model, posterior = analysis.model, posterior_for(query, analysis)
    if query.before_data:
        model = replace(model, observations=())
    mode = joint_mode(model, posterior) if query.given is ONE else joint_mode(*_restricted(model, posterior, query))
    value = evaluate(codes_of(query.subjects[0]), mode, 1)[0]
    return Measured(value, np.zeros(value.shape))


def _restricted(model: Model, posterior: Posterior, query: Query) -> tuple[Model, Posterior]:
    """The model with no density where the condition fails, and the draws that meet it."""
    unknowns = [prior.unknown for prior in model.priors]
    if not query.given.unknowns.issubset(unknowns):
        raise NoAnswer("The joint mode cannot be conditioned on a new observation.")
    meets, *draws = posterior.draws([query.given, *unknowns], min(posterior.draw_count, _SEARCH_DRAWS))
    if (meets == 1).sum() < _FEWEST_STARTS:
        raise NoAnswer("The condition is too rare for the joint mode to be found under it.")
    barrier = JointPrior(tuple(in_order(query.given.unknowns)), op.where(query.given, 0, -np.inf), query.call.span)
    kept = KeptDraws(posterior, {variable: each[meets == 1] for variable, each in zip(unknowns, draws, strict=True)})
    return replace(model, joint_priors=(*model.joint_priors, barrier)), kept


def _explained(found: Measured, reason: str) -> Measured:
    return replace(found, reason=found.reason or reason) if np.isnan(found.value).any() else found
