"""The numbers that queries stand for."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.backends.sympy.values import rational_values
from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.labels import codes_of
from specrunner.graph.nodes import ONE, Node, Symbol, in_order, unknown
from specrunner.model.records import JointPrior, Model
from specrunner.outputs.queries.probabilities import probability
from specrunner.outputs.queries.propagation import propagated, stacked, unmeasured
from specrunner.outputs.queries.records import ENDS, Query
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Marginal, Measured


def mean(query: Query) -> Measured:
    """The mean; where none exists, its reason gives the median and a trimmed mean."""
    from specrunner.posterior.from_draws.no_mean import mean_or_alternatives

    return mean_or_alternatives(query.posterior, query.f, query.given)


def variance(posterior: Posterior, f: Node, given: Node = ONE) -> Measured:
    """The variance. That of a discrete value is 0 in floats if all but one of its probabilities are."""
    found = posterior.covariance(f, f, given)
    if found.value.all() or not any(variable.symbol.discrete for variable in f.unknowns):
        return found
    exactly = rational_values(op.arranged(found.closed, f.axes)) if found.closed else np.nan
    rounded = (found.value == 0) & np.isnan(exactly)
    return replace(found, error=np.maximum(found.error, 1e-300 * rounded), closed=None) if rounded.any() else found


def standard_deviation(posterior: Posterior, f: Node, given: Node = ONE) -> Measured:
    return _computed(op.sqrt, f, variance(posterior, f, given))


def equal_tailed(marginal: Marginal, f: Node, level: float) -> Measured:
    """The two ends of each element's equal-tailed interval, along the axis `ENDS`."""
    # In decimals, so that the tail of a 95% interval is 0.025 to the last bit.
    tail = op.div(op.sub(1, level), 2)
    return stacked([marginal.quantile(float(q.attr)) for q in (tail, op.sub(1, tail))], f.axes, ENDS)


def at_each_setting(query: Query, function: Callable[[float], Measured]) -> Measured:
    """A function of the query's setting, such as a quantile, which may be one number or a list."""
    assert query.setting
    values = [function(float(at)) for at in query.setting_value().flat]
    return stacked(values, query.f.axes, query.setting.axes[0]) if query.setting.axes else values[0]


def density(query: Query) -> Measured:
    """The density at each setting. That of a count is a probability, and keeps its digits and closed form as one."""
    if not (query.f.unknowns and all(variable.symbol.discrete for variable in query.f.unknowns)):
        return at_each_setting(query, query.marginal().density)
    assert query.setting
    event = op.arranged(op.compare("==", query.f, codes_of(query.setting)), (*query.f.axes, *query.setting.axes))
    return probability(query.posterior, event, query.given)


def highest_density_ends(query: Query) -> Measured:
    """The two ends of each element's HDI, for arithmetic; undefined where it has several pieces."""
    several = unmeasured((1, 2), "The HDI has several pieces, so it has no one pair of ends.")
    intervals = query.marginal().hdi(float(query.setting_value()))
    whole = [each if len(each.value) == 1 else several for each in intervals]
    return Measured(
        np.reshape([each.value for each in whole], (*query.f.shape, 2)),
        np.reshape([np.broadcast_to(each.error, (1, 2)) for each in whole], (*query.f.shape, 2)),
        drawn=any(each.drawn for each in whole),
        reason=next((each.reason for each in whole if each.reason), None),
    )


def correlation(query: Query) -> Measured:
    posterior, (f, g), given = query.posterior, query.subjects, query.given
    covariance = posterior.covariance(f, g, given)
    variances = [_variance_if_varying(posterior, x, given) for x in (f, g)]
    result = _computed(lambda cov, var_f, var_g: op.div(cov, op.sqrt(op.mul(var_f, var_g))), f, covariance, *variances)
    if result.drawn:
        from specrunner.posterior.from_draws.posterior import DrawnPosterior

        # The three moments may come from different draws, so they only say whether there is a correlation.
        assert isinstance(posterior, DrawnPosterior)
        joint = posterior.drawn_correlation(f, g, given)
        value = np.where(np.isnan(result.value), np.nan, joint.value)
        result = replace(joint, value=value, reason=result.reason or joint.reason)
    if np.isnan(result.value).any() and not result.reason:
        result = replace(result, reason="Something that does not vary has no correlation.")
    return result


def _variance_if_varying(posterior: Posterior, f: Node, given: Node) -> Measured:
    """The variance; NaN where it comes from rounding alone, as for the sum of effects that sum to zero."""
    variance = posterior.covariance(f, f, given)
    if not f.unknowns or not (variance.value < budgets.SUSPECT_VARIANCE).any():
        return variance
    size = max(np.abs(np.median(draws, axis=0)).max() for draws in posterior.draws(in_order(f.unknowns), 100))
    is_rounding = variance.value < (budgets.ROUNDING_SD * size) ** 2
    return replace(variance, value=np.where(is_rounding, np.nan, variance.value))


def at_joint_mode(query: Query) -> Measured:
    """The subject's value where the joint density is highest."""
    from specrunner.posterior.joint_mode import value_at_mode

    model, posterior = query.analysis.model, query.posterior
    if query.before_data:
        model = replace(model, observations=())
    if query.given is not ONE:
        model, posterior = _conditioned(model, query)
    return value_at_mode(model, posterior, query.f)


def _conditioned(model: Model, query: Query) -> tuple[Model, Posterior]:
    """The model with no density where the query's condition fails, and the draws that meet it."""
    from specrunner.outputs.kept_draws import KeptDraws

    posterior, unknowns = query.posterior, [prior.unknown for prior in model.priors]
    if not query.given.unknowns.issubset(unknowns):
        raise NoAnswer("The joint mode cannot be conditioned on a new observation.")
    count = min(posterior.draw_count, budgets.CONDITIONAL_MODE_DRAWS)
    meets, *draws = posterior.draws([query.given, *unknowns], count)
    if (meets == 1).sum() < budgets.CONDITIONAL_MODE_FEWEST_STARTS:
        raise NoAnswer("The condition is too rare for the joint mode to be found under it.")
    barrier = JointPrior(tuple(in_order(query.given.unknowns)), op.where(query.given, 0, -np.inf), query.call.span)
    kept = KeptDraws(posterior, {variable: each[meets == 1] for variable, each in zip(unknowns, draws, strict=True)})
    return replace(model, joint_priors=(*model.joint_priors, barrier)), kept


def _computed(formula: Callable[..., Node], f: Node, *arguments: Measured) -> Measured:
    """A formula of measured values that lie along the axes of `f`, with their errors propagated."""
    variables = {unknown(Symbol("argument"), f.axes): argument for argument in arguments}
    return propagated(formula(*variables), variables)
