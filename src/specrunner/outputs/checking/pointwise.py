"""How well each row is predicted from the others: by importance sampling, and by fitting again where that fails."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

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
    own_unknown,
    possible_rows,
)
from specrunner.outputs.responses.observed import row_names
from specrunner.posterior.from_draws.sample import HELD_VALUES, Sample, at_places
from specrunner.posterior.interface import Posterior

_EVALUATIONS, _INTEGRALS = 20_000_000, 300_000
_FEWEST_DRAWS, _MOST_DRAWS = 1000, 40_000
_PARAMETERS_HELD = 40_000_000
_BLOCK = HELD_VALUES // 8
_MOST_REFITS = {"exact": 40, "quadrature": 25, "mcmc": 25}
# Fewer where sampling is costly, in its units of work: some twenty seconds in all.
_REFIT_WORK, _FEWEST_REFITS = 3e10, 5
_PROBES = 400


@dataclass(frozen=True)
class Pointwise:
    """The first six arrays have an entry for each row that counts, line after line; the last two, for each draw.

    `elpd` is the log density of a row given the others, `fitted` that given all the data, and `variance` that of its
    log likelihood. `influence` is each draw's share in the error of the total `elpd`, to which other draws add
    `further_error`. `integrated` names the unknowns, one for each row, that were integrated out.
    """

    lines: tuple[Observation, ...]
    elpd: np.ndarray
    fitted: np.ndarray
    variance: np.ndarray
    pareto_k: np.ndarray
    unreliable: np.ndarray
    refitted: np.ndarray
    log_likelihood: np.ndarray
    influence: np.ndarray
    chains: int | None
    further_error: float = 0.0
    integrated: tuple[str, ...] = ()

    @property
    def k_limit(self) -> float:
        return _k_limit(len(self.influence))

    @property
    def elpd_error(self) -> float:
        return math.hypot(self.error_of_mean(self.influence), self.further_error)

    def error_of_mean(self, series: np.ndarray) -> float:
        return _error_of_mean(series, self.chains)

    def slices(self) -> list[tuple[Observation, slice]]:
        edges = np.cumsum([0, *(line.counted(ZERO).size for line in self.lines)]).tolist()
        return [(line, slice(start, stop)) for line, start, stop in zip(self.lines, edges, edges[1:], strict=False)]

    def place(self, row: int) -> tuple[Observation, int]:
        return next((line, row - part.start) for line, part in self.slices() if row < part.stop)

    def name(self, row: int) -> str:
        line, own = self.place(row)
        return row_names(line, np.array([own]))[0]


def _k_limit(draws: int) -> float:
    return min(0.7, 1 - 1 / math.log10(draws))


def _error_of_mean(series: np.ndarray, chains: int | None) -> float:
    return float(Sample(series[None], np.ones(len(series), dtype=bool), chains).error_of_mean(series[None])[0])


def total_and_se(values: np.ndarray) -> tuple[float, float]:
    """The standard error is that from which rows happened to be observed; NaN for a single row."""
    return float(values.sum()), math.sqrt(len(values) * values.var(ddof=1)) if len(values) > 1 else math.nan


def lines_with_data(analysis: Analysis) -> tuple[Observation, ...]:
    return tuple(line for line in analysis.model.observations if line.counted(ZERO).size)


def pointwise(analysis: Analysis) -> Pointwise:
    """Raises `NoAnswer` if there are no data, or the likelihood cannot be computed at the draws."""
    return analysis.once("pointwise", lambda: _repaired(analysis, _integrated(analysis, _by_importance(analysis))))


def _blocks(posterior: Posterior, node: Node, count: int) -> Iterator[np.ndarray]:
    """Consecutive elements at all draws, in arrays of shape (elements, draws)."""
    variables, step = in_order(node.unknowns), max(1, _BLOCK // count)
    held = None
    if variables and sum(variable.size for variable in variables) * count <= _PARAMETERS_HELD:
        held = dict(zip(variables, posterior.draws(variables, count), strict=True))
    elif variables:
        step = _PARAMETERS_HELD // 4 // count
    for start in range(0, node.size, step):
        part = at_places(node, np.arange(start, min(start + step, node.size)), node) if node.axes else node
        draws = evaluate(part, held, len(held[variables[0]])) if held else posterior.draws([part], count)[0]
        yield np.ascontiguousarray(draws.reshape(len(draws), -1).T)


@np.errstate(all="ignore")
def _by_importance(analysis: Analysis) -> Pointwise:
    if not (lines := lines_with_data(analysis)):
        raise NoAnswer("There are no data to leave out.")
    posterior, rows = analysis.posterior, sum(line.counted(ZERO).size for line in lines)
    count = min(posterior.draw_count, _MOST_DRAWS, max(_FEWEST_DRAWS, _EVALUATIONS // rows))
    parts, totals, influences = [], np.zeros(1), np.zeros(1)
    for line in lines:
        binding, done = _bounding_rows(analysis, line), 0
        for log_p in _blocks(posterior, line.log_likelihood(), count):
            if not np.isfinite(log_p).all() or log_p.shape[1] < 100:
                raise NoAnswer(f"The likelihood of {line.name} is not finite at every draw, or the draws are too few.")
            elpd, k, failed, influence = _left_out(log_p, binding[done : (done := done + len(log_p))])
            totals, influences = totals + log_p.sum(axis=0), influences + influence
            fitted = logsumexp(log_p, axis=1) - math.log(log_p.shape[1])
            parts.append((elpd, fitted, log_p.var(axis=1, ddof=1), k, failed))
    elpd, fitted, variance, k, failed = map(np.concatenate, zip(*parts, strict=True))
    none = np.zeros_like(failed)
    return Pointwise(lines, elpd, fitted, variance, k, failed, none, totals, influences, posterior.chains)


@np.errstate(all="ignore")
def _left_out(log_p: np.ndarray, hopeless: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each row its elpd, its Pareto k and whether it failed; and for each draw its influence."""
    weights, k = smoothed_weights(-log_p)
    top = log_p.max(axis=1)
    p = np.exp(log_p - top[:, None])
    left_out = np.einsum("ij,ij->i", weights, p)
    # With no tail to fit, the weights are sound if enough draws share them.
    shared = np.einsum("ij,ij->i", weights, weights) < 0.01
    failed = ~np.where(np.isnan(k), shared, k <= _k_limit(log_p.shape[1])) | hopeless | ~(left_out > 0)
    influence = (weights * (p / left_out[:, None] - 1))[~failed].sum(axis=0) * log_p.shape[1]
    return top + np.log(left_out), k, failed, influence


def _integrated(analysis: Analysis, found: Pointwise) -> Pointwise:
    """Again for each line whose rows have an unknown of their own, with that integrated out."""
    posterior = analysis.posterior
    few_refits = 0 if posterior.chains else _MOST_REFITS[posterior.method]
    for line, part in found.slices():
        own = own_unknown(analysis.model, line) if part.stop - part.start > 1 else None
        # A class that is the same in every draw leaves no trace in k.
        if own is None or not (own.variable.symbol.discrete or found.unreliable[part].sum() > few_refits):
            continue
        elpd, k, unreliable = found.elpd.copy(), found.pareto_k.copy(), found.unreliable.copy()
        count = min(len(found.influence), max(_FEWEST_DRAWS, _INTEGRALS // own.variable.size))
        if own.variable.size * count > _EVALUATIONS:
            unreliable[part] = True
            found = replace(found, unreliable=unreliable)
            continue
        analysis.progress(f"Integrating out {own.variable.symbol.name}", 0, 0)
        log_p = integrated_log_likelihood(posterior, own, count)
        elpd[part], k[part], unreliable[part], influence = _left_out(log_p, ~np.isfinite(log_p).all(axis=1))
        error = math.hypot(found.further_error, _error_of_mean(influence, posterior.chains))
        names = (*found.integrated, own.variable.symbol.name)
        found = replace(found, elpd=elpd, pareto_k=k, unreliable=unreliable, further_error=error, integrated=names)
    return found


def _bounding_rows(analysis: Analysis, line: Observation) -> np.ndarray:
    """Rows that alone rule some values out, as the greatest y does for Uniform(0, theta).

    No posterior draw lies where such a row's absence would allow, so no weights can make up for it, whatever k says.
    """
    rows, found = line.counted(ZERO), np.zeros(line.counted(ZERO).size, dtype=bool)
    possible, trials = possible_rows(line), []
    if variables := in_order(possible.unknowns):
        draws = analysis.posterior.draws(variables, _PROBES)
        trials.append((possible, variables, [x + np.roll(x, 1, axis=0) - np.roll(x, 2, axis=0) for x in draws]))
    log_p = line.log_likelihood()
    laws = [prior.distribution for prior in analysis.model.priors if prior.unknown in log_p.unknowns]
    if any(law.discrete or isinstance(law, Mixture) for law in laws):
        with suppress(NoAnswer):
            variables, positive = in_order(log_p.unknowns | possible.unknowns), op.compare("!=", log_p, -math.inf)
            trials.append((op.every(possible, positive), variables, analysis.prior.draws(variables, _PROBES)))
    for test, variables, values in trials:
        evaluator = Evaluator([op.arranged(test, rows.axes)])
        for _, (holds,) in evaluator.chunks(dict(zip(variables, values, strict=True)), len(values[0])):
            fails = holds.reshape(len(holds), -1) == 0
            found |= fails[fails.sum(axis=1) == 1].any(axis=0)
    return found


def _repaired(analysis: Analysis, found: Pointwise) -> Pointwise:
    cost = float(analysis.sampled.run.get("cost", 1)) if analysis.sampled else 1
    most = min(_MOST_REFITS[analysis.posterior.method], max(_FEWEST_REFITS, _REFIT_WORK / cost))
    if not 0 < found.unreliable.sum() <= most:
        return found
    elpd, refitted, errors = found.elpd.copy(), found.refitted.copy(), [found.further_error]
    for done, row in enumerate(rows := np.flatnonzero(found.unreliable).tolist()):
        analysis.progress("Fitting without one row", done, len(rows))
        try:
            elpd[row], error = _refit(analysis, *found.place(row))
        except (SpecError, NoAnswer):
            break
        refitted[row] = True
        errors.append(error)
    unreliable = found.unreliable & ~refitted
    return replace(found, elpd=elpd, unreliable=unreliable, refitted=refitted, further_error=math.hypot(*errors))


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
        if np.isfinite(ratio := float(whole.value - rest.value)):
            return ratio, float(whole.error + rest.error)
    log_p = log_likelihood_anywhere(line)
    (draws,) = posterior.draws([element(log_p, [*map(int, np.unravel_index(row, rows.shape))], rows.axes)])
    value = float(logsumexp(draws)) - math.log(len(draws))
    if not math.isfinite(value) or not (error := _error_of_mean(np.exp(draws - value), posterior.chains)) < 0.2:
        raise NoAnswer("Too few draws give this row any density.")
    return value, error
