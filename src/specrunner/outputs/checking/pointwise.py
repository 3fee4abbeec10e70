"""How well each row is predicted from the others: exactly if that is cheap, or by importance sampling and repairs."""

import math
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cached_property

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer, SpecError
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import Bindings, Evaluator, evaluate
from specrunner.graph.nodes import ZERO, Node, in_order, unknowns_of, walk
from specrunner.model.distributions import Mixture
from specrunner.model.distributions.chain import Chain
from specrunner.model.records import Observation
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.psis import smoothed_weights
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.checking.group_effects import GroupEffects
from specrunner.outputs.checking.refits import can_refit_every_row, log_density_given_others
from specrunner.outputs.checking.row_effects import integrated_log_likelihood, possible_rows, row_effect_of
from specrunner.outputs.checking.row_sums import RowSum
from specrunner.outputs.responses.observed import row_names
from specrunner.posterior.from_draws.sample import elements_at
from specrunner.posterior.interface import Posterior

_BLOCK_VALUES = 500_000


@frozen
class LeftOut:
    """For each of some rows, its log density given the other rows, and how that was found."""

    elpd: RowSum
    pareto_k: np.ndarray
    unreliable: np.ndarray
    refitted: np.ndarray
    regrouped: np.ndarray  # whether the effects of the row's group were integrated out
    integrated: str = ""  # the unknown, one for each row, that was integrated out

    @classmethod
    def joined(cls, parts: "list[LeftOut]") -> "LeftOut":
        flags = zip(*((part.pareto_k, part.unreliable, part.refitted, part.regrouped) for part in parts), strict=True)
        k, unreliable, refitted, regrouped = map(np.concatenate, flags)
        return cls(RowSum.joined([part.elpd for part in parts]), k, unreliable, refitted, regrouped)


@frozen
class Pointwise:
    """Results for the rows that count, line after line. If `exact`, the model was integrated again without each."""

    lines: tuple[Observation, ...]
    by_line: tuple[LeftOut, ...]
    fitted: RowSum  # each row's log density given all the data
    variance: RowSum  # the posterior variance of each row's log likelihood
    log_likelihood: np.ndarray  # by draw
    draws: Bindings | None  # of the likelihood's unknowns, if they could be held
    exact: bool

    @cached_property
    def left_out(self) -> LeftOut:
        return LeftOut.joined(list(self.by_line))

    @property
    def k_limit(self) -> float:
        return _k_limit(len(self.log_likelihood))

    def name(self, row: int) -> str:
        for line, part in zip(self.lines, self.by_line, strict=True):
            if row < len(part.pareto_k):
                return row_names(line, np.array([row]))[0]
            row -= len(part.pareto_k)
        raise IndexError(row)


def _k_limit(draws: int) -> float:
    """The largest Pareto k at which importance sampling with this many draws is reliable."""
    return min(budgets.LOO_PARETO_K, 1 - 1 / math.log10(draws))


def lines_with_data(analysis: Analysis) -> tuple[Observation, ...]:
    return tuple(line for line in analysis.model.observations if line.counted(ZERO).size)


def pointwise(analysis: Analysis) -> Pointwise:
    """The leave-one-out results. Raises `NoAnswer` without data, or if the likelihood is not finite at the draws."""

    return analysis.once("pointwise", lambda: _pointwise(analysis))


@np.errstate(all="ignore")
def _pointwise(analysis: Analysis) -> Pointwise:
    lines = lines_with_data(analysis)
    if not lines:
        raise NoAnswer("There are no data to leave out.")
    if weighted := [line for line in lines if line.is_weighted]:
        raise weighted[0].weights_refusal("leave out")
    posterior, rows = analysis.posterior, sum(line.counted(ZERO).size for line in lines)
    affordable = max(budgets.LOO_FEWEST_DRAWS, budgets.LOO_EVALUATIONS // rows)
    count = min(posterior.draw_count, budgets.LOO_MOST_DRAWS, affordable)
    variables, held = in_order(unknowns_of(line.log_likelihood() for line in lines)), None
    if variables and sum(variable.size for variable in variables) * count <= budgets.LOO_VALUES_HELD:
        held = dict(zip(variables, posterior.draws(variables, count), strict=True))
    exact = can_refit_every_row(posterior, rows)
    by_line, fitted, variance, totals = [], [], [], np.zeros(1)
    for line in lines:
        bounding, parts, done = _bounding_rows(analysis, line), [], 0
        for log_p in _draws_in_blocks(posterior, line.log_likelihood(), count, held):
            if not np.isfinite(log_p).all() or log_p.shape[1] < budgets.LOO_USABLE_DRAWS:
                raise NoAnswer(f"The likelihood of {line.name} is not finite at every draw, or the draws are too few.")
            parts.append(_by_importance(log_p, bounding[done : done + len(log_p)], posterior.chains))
            done, totals = done + len(log_p), totals + log_p.sum(axis=0)
            log_mean, squares = logsumexp(log_p, axis=1) - math.log(log_p.shape[1]), _squared_deviations(log_p)
            fitted.append(RowSum.from_draws(log_mean, np.exp(log_p - log_mean[:, None]), posterior.chains))
            variance.append(RowSum.from_draws(squares.mean(axis=1), squares, posterior.chains))
        own = LeftOut.joined(parts)
        if not exact:
            own = _with_row_effect_integrated(analysis, line, own, count)
            own = _with_group_effects_integrated(analysis, line, own, np.flatnonzero(own.unreliable & ~bounding))
        by_line.append(own)
    if exact or sum(own.unreliable.sum() for own in by_line) <= posterior.affordable_refits:
        by_line = [_with_refits(analysis, line, own, exact) for line, own in zip(lines, by_line, strict=True)]
    return Pointwise(lines, tuple(by_line), RowSum.joined(fitted), RowSum.joined(variance), totals, held, exact)


def _squared_deviations(log_p: np.ndarray) -> np.ndarray:
    """Squares whose mean in each row is that row's unbiased variance."""
    return np.square(log_p - log_p.mean(axis=1, keepdims=True)) / (1 - 1 / log_p.shape[1])


def _draws_in_blocks(posterior: Posterior, node: Node, count: int, held: Bindings | None) -> Iterator[np.ndarray]:
    """Consecutive elements at all draws, in arrays of shape (elements, draws)."""
    block, most = max(1, _BLOCK_VALUES // count), max(1, budgets.LOO_VALUES_HELD // 4 // count)
    # Drawing again, or running a recursion, costs as much for a few rows as for many.
    step = block if held and not any(each.op == "loop" for each in walk([node])) else most
    for start in range(0, node.size, step):
        part = elements_at(node, np.arange(start, min(start + step, node.size)), node) if node.axes else node
        draws = evaluate(part, held, len(next(iter(held.values())))) if held else posterior.draws([part], count)[0]
        by_row = draws.reshape(len(draws), -1).T
        yield from (np.ascontiguousarray(by_row[first : first + block]) for first in range(0, len(by_row), block))


def _by_importance(log_p: np.ndarray, hopeless: np.ndarray, chains: int | None) -> LeftOut:
    """Pareto-smoothed importance sampling of log likelihoods by row and draw. The `hopeless` rows always fail."""
    (weights, k), count = smoothed_weights(-log_p), log_p.shape[1]
    top = log_p.max(axis=1)
    p = np.exp(log_p - top[:, None])
    left_out = np.einsum("ij,ij->i", weights, p)
    # With no tail to fit, the weights are sound if enough draws share them.
    shared = np.einsum("ij,ij->i", weights, weights) < 1 / budgets.LOO_EFFECTIVE_DRAWS
    failed = ~np.where(np.isnan(k), shared, k <= _k_limit(count)) | hopeless | ~(left_out > 0)
    influences = np.where(failed[:, None], 0, count * weights * (p / left_out[:, None] - 1))
    elpd = RowSum.from_draws(top + np.log(left_out), influences, chains)
    # The tail beyond the largest weight is missed in every row alike, so these errors add up.
    bias = np.where(~failed & (k > budgets.LOO_BIASED_K), (weights.max(axis=1) - 1 / count) * k / (1 - k), 0)
    elpd = replace(elpd, errors=np.hypot(elpd.errors, bias), further_error=float(bias.sum()))
    return LeftOut(elpd, k, failed, np.zeros_like(failed), np.zeros_like(failed))


def _with_row_effect_integrated(analysis: Analysis, line: Observation, plain: LeftOut, count: int) -> LeftOut:
    """The line's results, with the unknown that each row has to itself integrated out, if it causes trouble."""
    posterior = analysis.posterior
    own = row_effect_of(analysis.model, line) if len(plain.pareto_k) > 1 else None
    if own is None:
        # A hidden state that is the same in every draw leaves no trace in k.
        laws = (prior.distribution for prior in analysis.model.priors if prior.unknown in line.distribution.parents())
        return replace(plain, unreliable=plain.unreliable | any(isinstance(x, Chain) and x.discrete for x in laws))
    # A class that is the same in every draw leaves no trace in k.
    needed = own.variable.symbol.discrete or plain.unreliable.any()
    count = min(count, max(budgets.LOO_FEWEST_DRAWS, budgets.ROW_EFFECT_INTEGRALS // own.variable.size))
    if own.variable.size * count > budgets.LOO_EVALUATIONS:
        return replace(plain, unreliable=plain.unreliable | needed)
    if not (needed or (plain.pareto_k > budgets.LOO_ROW_EFFECT_K).any()):
        return plain
    analysis.progress(f"Integrating out {own.variable.symbol.name}", 0, 0)
    log_p = integrated_log_likelihood(posterior, own, count)
    redone = _by_importance(log_p, ~np.isfinite(log_p).all(axis=1), posterior.chains)
    return replace(redone, integrated=own.variable.symbol.name) if needed or not redone.unreliable.any() else plain


def group_effects_of(analysis: Analysis, line: Observation) -> GroupEffects:
    count = min(analysis.posterior.draw_count, budgets.GROUP_EFFECT_DRAWS)
    return analysis.once(("groups", line.name), lambda: GroupEffects(analysis.model, analysis.posterior, line, count))


def _with_group_effects_integrated(analysis: Analysis, line: Observation, found: LeftOut, rows: np.ndarray) -> LeftOut:
    """The line's results, with each of these rows weighted again without the effects of its group, where that works."""
    if not 0 < len(rows) <= budgets.GROUP_EFFECT_ROWS or found.integrated:
        return found
    found, effects = deepcopy(found), group_effects_of(analysis, line)
    further_error = found.elpd.further_error
    for row in rows.tolist():
        log_p = effects.integrated(row)
        again = None if log_p is None else _by_importance(log_p, ~np.isfinite(log_p).all(axis=1), found.elpd.chains)
        if again and not again.unreliable.any():
            found.elpd.values[row], found.elpd.errors[row] = again.elpd.values[0], again.elpd.errors[0]
            found.pareto_k[row], found.unreliable[row], found.regrouped[row] = again.pareto_k[0], False, True
            further_error += again.elpd.errors[0]
    return replace(found, elpd=replace(found.elpd, further_error=further_error))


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


def _with_refits(analysis: Analysis, line: Observation, found: LeftOut, every: bool) -> LeftOut:
    """The line's results, with the model fitted again without each unreliable row, or without `every` row."""
    wanted, refitted = found.unreliable | every, np.zeros_like(found.unreliable)
    values, errors, drawn = found.elpd.values.copy(), found.elpd.errors.copy(), not every
    for done, row in enumerate(np.flatnonzero(wanted).tolist()):
        analysis.progress("Fitting without one row", done, int(wanted.sum()))
        try:
            estimate = log_density_given_others(analysis, line, row)
        except (SpecError, NoAnswer):
            if every:
                continue
            break
        values[row], errors[row], refitted[row] = estimate.value, estimate.error, True
        drawn |= estimate.drawn
    elpd = (
        RowSum(values, errors, np.zeros(1) if drawn else 0.0)
        if every
        else replace(found.elpd, values=values, errors=errors)
    )
    # Refits share a seed or a rule, so their errors may all lean one way.
    elpd = replace(elpd, further_error=elpd.further_error + float(errors[refitted].sum()))
    return replace(found, elpd=elpd, unreliable=wanted & ~refitted, refitted=refitted)
