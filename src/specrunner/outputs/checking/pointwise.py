"""How well each row is predicted from the others: by importance sampling, and by fitting again where that fails."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from specrunner import budgets
from specrunner.backends.progress import silent
from specrunner.errors import NoAnswer, SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element
from specrunner.graph.axes import fresh_axis
from specrunner.graph.evaluation import Evaluator, evaluate
from specrunner.graph.nodes import ZERO, Node, array, in_order
from specrunner.model.distributions import Mixture
from specrunner.model.records import Observation
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.psis import smoothed_weights
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.checking.row_effects import (
    integrated_log_likelihood,
    log_likelihood_anywhere,
    possible_rows,
    row_effect_of,
)
from specrunner.outputs.responses.observed import row_names
from specrunner.posterior.from_draws.sample import Sample, elements_at
from specrunner.posterior.interface import Posterior

_BLOCK_VALUES = 500_000


@dataclass(frozen=True)
class Pointwise:
    """Leave-one-out results, by row (those that count, line after line) and by draw."""

    lines: tuple[Observation, ...]
    elpd: np.ndarray  # by row: its log density given the other rows
    fitted: np.ndarray  # by row: its log density given all the data
    variance: np.ndarray  # by row: the posterior variance of its log likelihood
    pareto_k: np.ndarray
    unreliable: np.ndarray
    refitted: np.ndarray
    log_likelihood: np.ndarray  # by draw
    influence: np.ndarray  # by draw: its share in the error of the total elpd
    chains: int | None
    further_error: float = 0.0  # of the total elpd, from refits and integrals
    integrated: tuple[str, ...] = ()  # the unknowns, one for each row, that were integrated out

    @property
    def k_limit(self) -> float:
        return _k_limit(len(self.influence))

    @property
    def elpd_error(self) -> float:
        return math.hypot(self.error_of_mean(self.influence), self.further_error)

    def error_of_mean(self, series: np.ndarray) -> float:
        return _error_of_mean(series, self.chains)

    def slices(self) -> list[tuple[Observation, slice]]:
        """Each line, with the positions of its rows."""
        edges = np.cumsum([0, *(line.counted(ZERO).size for line in self.lines)]).tolist()
        return [(line, slice(start, stop)) for line, start, stop in zip(self.lines, edges, edges[1:], strict=False)]

    def place(self, row: int) -> tuple[Observation, int]:
        """The line that a row belongs to, and the row's position within it."""
        return next((line, row - part.start) for line, part in self.slices() if row < part.stop)

    def name(self, row: int) -> str:
        line, own = self.place(row)
        return row_names(line, np.array([own]))[0]


def _k_limit(draws: int) -> float:
    """The largest Pareto k at which importance sampling with this many draws is reliable."""
    return min(budgets.LOO_PARETO_K, 1 - 1 / math.log10(draws))


def _error_of_mean(series: np.ndarray, chains: int | None) -> float:
    return float(Sample(series[None], np.ones(len(series), dtype=bool), chains).error_of_mean(series[None])[0])


def total_and_se(values: np.ndarray) -> tuple[float, float]:
    """The sum, and its standard error from which rows happened to be observed; that is NaN for a single row."""
    return float(values.sum()), math.sqrt(len(values) * values.var(ddof=1)) if len(values) > 1 else math.nan


def lines_with_data(analysis: Analysis) -> tuple[Observation, ...]:
    return tuple(line for line in analysis.model.observations if line.counted(ZERO).size)


def pointwise(analysis: Analysis) -> Pointwise:
    """The leave-one-out results. Raises `NoAnswer` without data, or if the likelihood is not finite at the draws."""

    def compute() -> Pointwise:
        loo = _with_row_effects_integrated(analysis, _by_importance(analysis))
        return _with_refits(analysis, loo)

    return analysis.once("pointwise", compute)


def _draws_in_blocks(posterior: Posterior, node: Node, count: int) -> Iterator[np.ndarray]:
    """Consecutive elements at all draws, in arrays of shape (elements, draws)."""
    variables, step = in_order(node.unknowns), max(1, _BLOCK_VALUES // count)
    held = None
    if variables and sum(variable.size for variable in variables) * count <= budgets.LOO_VALUES_HELD:
        held = dict(zip(variables, posterior.draws(variables, count), strict=True))
    elif variables:
        step = budgets.LOO_VALUES_HELD // 4 // count
    for start in range(0, node.size, step):
        part = elements_at(node, np.arange(start, min(start + step, node.size)), node) if node.axes else node
        draws = evaluate(part, held, len(held[variables[0]])) if held else posterior.draws([part], count)[0]
        yield np.ascontiguousarray(draws.reshape(len(draws), -1).T)


@np.errstate(all="ignore")
def _by_importance(analysis: Analysis) -> Pointwise:
    """The results of Pareto-smoothed importance sampling alone."""
    lines = lines_with_data(analysis)
    if not lines:
        raise NoAnswer("There are no data to leave out.")
    posterior, rows = analysis.posterior, sum(line.counted(ZERO).size for line in lines)
    affordable = max(budgets.LOO_FEWEST_DRAWS, budgets.LOO_EVALUATIONS // rows)
    count = min(posterior.draw_count, budgets.LOO_MOST_DRAWS, affordable)
    parts, totals, influences = [], np.zeros(1), np.zeros(1)
    for line in lines:
        bounding, done = _bounding_rows(analysis, line), 0
        for log_p in _draws_in_blocks(posterior, line.log_likelihood(), count):
            if not np.isfinite(log_p).all() or log_p.shape[1] < budgets.LOO_USABLE_DRAWS:
                raise NoAnswer(f"The likelihood of {line.name} is not finite at every draw, or the draws are too few.")
            elpd, k, failed, influence = _left_out(log_p, bounding[done : done + len(log_p)])
            done += len(log_p)
            totals, influences = totals + log_p.sum(axis=0), influences + influence
            fitted = logsumexp(log_p, axis=1) - math.log(log_p.shape[1])
            parts.append((elpd, fitted, log_p.var(axis=1, ddof=1), k, failed))
    elpd, fitted, variance, k, failed = map(np.concatenate, zip(*parts, strict=True))
    none = np.zeros_like(failed)
    return Pointwise(lines, elpd, fitted, variance, k, failed, none, totals, influences, posterior.chains)


@np.errstate(all="ignore")
def _left_out(log_p: np.ndarray, hopeless: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each row its elpd, its Pareto k and whether it failed, as the `hopeless` do; and each draw's influence."""
    weights, k = smoothed_weights(-log_p)
    top = log_p.max(axis=1)
    p = np.exp(log_p - top[:, None])
    left_out = np.einsum("ij,ij->i", weights, p)
    # With no tail to fit, the weights are sound if enough draws share them.
    shared = np.einsum("ij,ij->i", weights, weights) < 1 / budgets.LOO_EFFECTIVE_DRAWS
    failed = ~np.where(np.isnan(k), shared, k <= _k_limit(log_p.shape[1])) | hopeless | ~(left_out > 0)
    influence = (weights * (p / left_out[:, None] - 1))[~failed].sum(axis=0) * log_p.shape[1]
    return top + np.log(left_out), k, failed, influence


def _with_row_effects_integrated(analysis: Analysis, loo: Pointwise) -> Pointwise:
    """The results, redone for each line whose rows have an unknown of their own, with that integrated out."""
    posterior = analysis.posterior
    few_refits = 0 if posterior.chains else posterior.affordable_refits
    for line, part in loo.slices():
        own = row_effect_of(analysis.model, line) if part.stop - part.start > 1 else None
        # A class that is the same in every draw leaves no trace in k.
        if own is None or not (own.variable.symbol.discrete or loo.unreliable[part].sum() > few_refits):
            continue
        elpd, k, unreliable = loo.elpd.copy(), loo.pareto_k.copy(), loo.unreliable.copy()
        affordable = max(budgets.LOO_FEWEST_DRAWS, budgets.ROW_EFFECT_INTEGRALS // own.variable.size)
        count = min(len(loo.influence), affordable)
        if own.variable.size * count > budgets.LOO_EVALUATIONS:
            unreliable[part] = True
            loo = replace(loo, unreliable=unreliable)
            continue
        analysis.progress(f"Integrating out {own.variable.symbol.name}", 0, 0)
        log_p = integrated_log_likelihood(posterior, own, count)
        elpd[part], k[part], unreliable[part], influence = _left_out(log_p, ~np.isfinite(log_p).all(axis=1))
        error = math.hypot(loo.further_error, _error_of_mean(influence, posterior.chains))
        names = (*loo.integrated, own.variable.symbol.name)
        loo = replace(loo, elpd=elpd, pareto_k=k, unreliable=unreliable, further_error=error, integrated=names)
    return loo


def _bounding_rows(analysis: Analysis, line: Observation) -> np.ndarray:
    """Which rows alone rule some values out, as the greatest y does for Uniform(0, theta).

    No posterior draw lies where such a row's absence would allow, so no weights can make up for it, whatever k says.
    """
    rows = line.counted(ZERO)
    bounding = np.zeros(rows.size, dtype=bool)
    possible, trials = possible_rows(line), []
    if variables := in_order(possible.unknowns):
        draws = analysis.posterior.draws(variables, budgets.LOO_SUPPORT_DRAWS)
        # Adding the difference of two other draws reaches a little beyond the posterior's support.
        trials.append((possible, variables, [x + np.roll(x, 1, axis=0) - np.roll(x, 2, axis=0) for x in draws]))
    log_p = line.log_likelihood()
    laws = [prior.distribution for prior in analysis.model.priors if prior.unknown in log_p.unknowns]
    if any(law.discrete or isinstance(law, Mixture) for law in laws):
        with suppress(NoAnswer):
            variables, positive = in_order(log_p.unknowns | possible.unknowns), op.compare("!=", log_p, -math.inf)
            trials.append(
                (op.every(possible, positive), variables, analysis.prior.draws(variables, budgets.LOO_SUPPORT_DRAWS))
            )
    for test, variables, values in trials:
        evaluator = Evaluator([op.arranged(test, rows.axes)])
        for _, (holds,) in evaluator.chunks(dict(zip(variables, values, strict=True)), len(values[0])):
            fails = holds.reshape(len(holds), -1) == 0
            bounding |= fails[fails.sum(axis=1) == 1].any(axis=0)
    return bounding


def _with_refits(analysis: Analysis, loo: Pointwise) -> Pointwise:
    """The results, with the model fitted again without each unreliable row, if those are few."""
    rows = np.flatnonzero(loo.unreliable).tolist()
    if not 0 < len(rows) <= analysis.posterior.affordable_refits:
        return loo
    elpd, refitted, errors = loo.elpd.copy(), loo.refitted.copy(), [loo.further_error]
    for done, row in enumerate(rows):
        analysis.progress("Fitting without one row", done, len(rows))
        try:
            elpd[row], error = _refit(analysis, *loo.place(row))
        except (SpecError, NoAnswer):
            break
        refitted[row] = True
        errors.append(error)
    unreliable = loo.unreliable & ~refitted
    return replace(loo, elpd=elpd, unreliable=unreliable, refitted=refitted, further_error=math.hypot(*errors))


def _refit(analysis: Analysis, line: Observation, row: int) -> tuple[float, float]:
    """The log density of one row under the model fitted to the others, and its error."""
    others, rows = np.delete(line.kept_positions(), row), line.counted(ZERO)
    along = (fresh_axis(len(others), "observed"),)
    places = np.unravel_index(others, tuple(map(len, line.rows))) if len(others) else ()
    fewer = replace(line, kept={axis: array(at, along) for axis, at in zip(line.rows, places, strict=False)})
    lines = tuple(fewer if each is line else each for each in analysis.model.observations if each is not line or places)
    posterior = replace(analysis, model=replace(analysis.model, observations=lines), progress=silent).posterior
    if not posterior.trusted:
        raise NoAnswer("The sampler did not converge without this row.")
    with suppress(NoAnswer):
        whole, rest = analysis.posterior.log_evidence(), posterior.log_evidence()
        log_ratio = float(whole.value - rest.value)
        if np.isfinite(log_ratio):
            return log_ratio, float(whole.error + rest.error)
    log_p = log_likelihood_anywhere(line)
    (draws,) = posterior.draws([element(log_p, [*map(int, np.unravel_index(row, rows.shape))], rows.axes)])
    value = float(logsumexp(draws)) - math.log(len(draws))
    error = _error_of_mean(np.exp(draws - value), posterior.chains) if math.isfinite(value) else math.inf
    if not error < budgets.LOO_REFIT_ERROR:
        raise NoAnswer("Too few draws give this row any density.")
    return value, error
