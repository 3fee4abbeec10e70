"""LOO, WAIC, the deviance and DIC, each with its own error. An integrated posterior gives them without draws."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import Node, in_order, unknowns_of
from specrunner.model.distributions.process import with_values_apart
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.checking.pointwise import LeftOut, Pointwise, pointwise
from specrunner.outputs.checking.row_sums import RowSum, error_of_mean
from specrunner.outputs.queries.propagation import propagated
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Measured

UNRELIABLE = Estimate(None, reason="Withheld, because leave-one-out could not be estimated reliably for every row.")

type Criterion = tuple[Estimate, float]
"""A figure, and its standard error from having only these rows, which may be NaN."""


def elpd_of(rows: LeftOut) -> Criterion:
    """The elpd_loo of the rows; withheld if one of them is unreliable."""
    return (UNRELIABLE, math.nan) if rows.unreliable.any() else _total(rows.elpd)


def p_loo(analysis: Analysis) -> Criterion:
    rows = pointwise(analysis).left_out
    return elpd_of(replace(rows, elpd=_fitted(analysis) - rows.elpd))


def criteria(analysis: Analysis) -> dict[str, Criterion]:
    """Every criterion, by name. Raises `NoAnswer` as `pointwise` does."""

    def compute() -> dict[str, Criterion]:
        rows, variance = pointwise(analysis).left_out, _variance(analysis)
        waic = _fitted(analysis) - variance
        return {
            "elpd_loo": elpd_of(rows),
            "p_loo": p_loo(analysis),
            "looic": elpd_of(rows) if rows.unreliable.any() else _total(rows.elpd, -2),
            "elpd_waic": _total(waic),
            "p_waic": _total(variance),
            "waic": _total(waic, -2),
        } | {name: (estimate, math.nan) for name, estimate in _deviances(analysis).items()}

    return analysis.once("criteria", compute)


def _total(rows: RowSum, times: float = 1) -> Criterion:
    return rows.total(times), abs(times) * rows.standard_error()


def _on_grid(analysis: Analysis, nodes: list[Node], variance: bool = False) -> RowSum | None:
    """The mean or variance of every element of the nodes; None unless the posterior gives them without draws."""
    posterior, parts = analysis.posterior, []
    if not posterior.reductions or len(pointwise(analysis).fitted.values) > budgets.LOO_ROWS_ON_GRID:
        return None
    if variance and not _has_cheap_variances(unknowns_of(nodes), posterior):
        return None
    with suppress(NoAnswer):
        for node in nodes:
            found = posterior.covariance(node, node) if variance else posterior.mean(node)
            if found.drawn or not np.isfinite(found.value).all():
                return None
            errors = np.broadcast_to(found.error, node.shape).ravel()
            parts.append(RowSum(np.ravel(found.value), errors, further_error=float(errors.sum())))
        return RowSum.joined(parts)
    return None


def _has_cheap_variances(variables: frozenset[Node], posterior: Posterior) -> bool:
    """Whether the log likelihood is of few unknowns, and needs no new grid for each state of a discrete one."""
    few = sum(variable.size for variable in variables) <= budgets.LOO_UNKNOWNS_ON_GRID
    return few and (posterior.closed_form or len({variable.symbol.discrete for variable in variables}) < 2)


def _fitted(analysis: Analysis) -> RowSum:
    """Each row's log density given all the data."""

    def compute() -> RowSum:
        loo = pointwise(analysis)
        means = _on_grid(analysis, [op.exp(line.log_likelihood()) for line in loo.lines])
        if means is None or means.values.min() < np.finfo(float).tiny:
            return loo.fitted
        errors = means.errors / means.values
        return RowSum(np.log(means.values), errors, further_error=float(errors.sum()))

    return analysis.once("fitted", compute)


def _variance(analysis: Analysis) -> RowSum:
    loo = pointwise(analysis)
    return _on_grid(analysis, [line.log_likelihood() for line in loo.lines], variance=True) or loo.variance


def _deviances(analysis: Analysis) -> dict[str, Estimate]:
    """The mean deviance, DIC, and their penalties."""
    loo, chains = pointwise(analysis), analysis.posterior.chains
    total, draws = grand_total(line.log_likelihood() for line in loo.lines), loo.log_likelihood[None]
    squares = np.square(draws - draws.mean())
    mean = _on_grid(analysis, [total]) or RowSum.from_draws(draws.mean(axis=1), draws, chains)
    spread = _on_grid(analysis, [total], variance=True) or RowSum.from_draws(squares.mean(axis=1), squares, chains)
    estimates = {"deviance": mean.total(-2)}
    try:
        penalty = _log_likelihood_at_means(analysis.posterior, total, loo) - mean
        estimates |= {"p_dic": penalty.total(2), "dic": (mean - penalty).total(-2)}
    except NoAnswer as reason:
        estimates |= dict.fromkeys(("p_dic", "dic"), Estimate(None, reason=str(reason)))
    return estimates | {"p_variance": spread.total(2)}


@np.errstate(all="ignore")
def _log_likelihood_at_means(posterior: Posterior, total: Node, loo: Pointwise) -> RowSum:
    """The total log likelihood at the unknowns' posterior means, with the error that those means bring."""
    means: dict[Node, Measured] = {}
    total, processes = with_values_apart(total, [v for v in in_order(total.unknowns) if v.symbol.process])
    for variable in in_order(total.unknowns):
        if variable.symbol.discrete:
            raise NoAnswer(f"DIC needs the likelihood at posterior means, and {variable.symbol.name} is discrete.")
        means[variable] = replace(posterior.mean(processes.get(variable, variable)), closed=None)
    if not all(np.isfinite(mean.value).all() for mean in means.values()):
        raise NoAnswer("DIC needs the likelihood at the posterior means, and one of them does not exist.")
    if loo.draws and any(mean.drawn for mean in means.values()):
        # The means of the very draws that gave the deviance, so that much of their errors cancels.
        draws = {**loo.draws, **{v: evaluate(f, loo.draws, len(loo.log_likelihood)) for v, f in processes.items()}}
        centre = {v: x.mean(axis=0, keepdims=True) for v, x in draws.items()}
        value, slopes = evaluate(total, centre, 1), _linear_changes(total, centre, draws)
        at_means = RowSum.from_draws(value, slopes[None], posterior.chains)
    else:
        found = propagated(total, means)
        at_means = RowSum(
            np.ravel(found.value), np.ravel(found.error), np.zeros(1) if found.drawn else 0.0, float(found.error)
        )
    if not np.isfinite([*at_means.values, error_of_mean(at_means.influence, None)]).all():
        raise NoAnswer("DIC needs the likelihood at the posterior means, and it is not finite there.")
    return at_means


def _linear_changes(total: Node, centre: dict[Node, np.ndarray], draws: dict[Node, np.ndarray]) -> np.ndarray:
    """For each draw, how the total would differ from its value at the centre, were it linear."""
    deviations = np.hstack([(draws[v] - x).reshape(len(draws[v]), -1) for v, x in centre.items()])
    sds = deviations.std(axis=0).clip(1e-300)

    def at(moves: np.ndarray) -> np.ndarray:
        parts = np.split(budgets.DIC_SLOPE_STEP * moves, np.cumsum([v.size for v in centre])[:-1], axis=1)
        nearby = {v: x + part.reshape(-1, *v.shape) for (v, x), part in zip(centre.items(), parts, strict=True)}
        return evaluate(total, nearby, len(moves)) / budgets.DIC_SLOPE_STEP

    # Differences are taken along each unknown, or along each draw if that takes fewer.
    if 2 * len(sds) < len(deviations):
        return deviations / sds @ (at(np.diag(sds)) - at(-np.diag(sds))) / 2
    return at(deviations) - at(0 * deviations[:1])
