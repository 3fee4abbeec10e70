"""Means and covariances from draws, and how well the chains have converged."""

from weakref import WeakKeyDictionary

import numpy as np

from specrunner import budgets
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.axes import union
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ZERO, Node
from specrunner.posterior.from_draws.convergence import rank_diagnostics
from specrunner.posterior.from_draws.heavy_tails import is_bounded, too_heavy, unseen_part
from specrunner.posterior.from_draws.sample import (
    Sample,
    blocks_of,
    draws_meeting,
    elements_at,
    require_enough,
    sample_of,
    too_large_to_hold,
)
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Measured

UNDEFINED = "The expression is undefined in some draws, as a log or root of a negative number is. Add a condition."
_INFINITE = "The expression is infinite in some draws, so it has no moments. Ask for the median instead."
NO_MOMENT = (
    "This moment does not exist: its integral diverges or is undefined. The median and other quantiles do exist."
)
TOO_HEAVY = "This moment rests on values too rare for draws to give it, and may not exist. Ask for the median."


@frozen
class Convergence:
    """Monte Carlo errors, ESS and R-hat of each element of an expression. The last three are NaN for a constant."""

    mcse_mean: np.ndarray
    mcse_sd: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray
    r_hat: np.ndarray


def _constant(f: Node) -> Measured:
    value = constant_value(f)
    return Measured(value, np.zeros(f.shape), f, reason="The value is undefined." if np.isnan(value).any() else None)


def mean(posterior: Posterior, f: Node, given: Node, lacking: np.ndarray) -> Measured:
    """The mean of each element of f, but for those that are `lacking` one."""
    return _moment(posterior, [f], given, lacking.ravel()) if f.unknowns else _constant(f)


def covariance(posterior: Posterior, f: Node, g: Node, given: Node, lacking: np.ndarray) -> Measured:
    """The covariance of f and g, element by element, but for those that are `lacking` one."""
    axes = union([f.axes, g.axes])
    if not f.unknowns or not g.unknowns:
        return _constant(op.arranged(ZERO, axes))
    return _moment(posterior, [op.arranged(f, axes), op.arranged(g, axes)], given, lacking.ravel())


@np.errstate(all="ignore")
def correlation(posterior: Posterior, f: Node, g: Node, given: Node, missed: list[np.ndarray]) -> Measured:
    """The correlation of f and g, which have the same axes, in joint draws: there the moments' errors largely cancel.

    `missed` is how far states that were not drawn could move their covariance and their two variances.
    """
    samples = sample_of(posterior, [f, g], given)
    sds = [sample.values.std(axis=1) for sample in samples]
    x, y = ((s.values - s.values.mean(axis=1, keepdims=True)) / sd[:, None] for s, sd in zip(samples, sds, strict=True))
    value = (x * y).mean(axis=1).clip(-1, 1)
    influence = x * y - value[:, None] * (x**2 + y**2) / 2
    shares = np.reshape(missed, (3, -1)) / [sds[0] * sds[1], sds[0] ** 2, sds[1] ** 2]
    error = np.hypot(samples[0].error_of_mean(influence), unseen_part(influence)[0] + shares.sum(axis=0))
    # One draw that carries both variances makes the correlation nearly 1, and has no influence on that.
    largest = np.maximum(x**2, y**2).max(axis=1) / samples[0].count
    dominated = largest + shares.max(axis=0) > budgets.DOMINANT_CORRELATION_SHARE
    value, error = (np.where(dominated, np.nan, part).reshape(f.shape) for part in (value, error))
    return Measured(value, error, drawn=True, reason=TOO_HEAVY if dominated.any() else None)


_convergences: WeakKeyDictionary[Posterior, dict[Node, Convergence]] = WeakKeyDictionary()


def convergence(posterior: Posterior, f: Node) -> Convergence:
    """The diagnostics of each element of f. They are kept, since several outputs ask for them."""
    known = _convergences.setdefault(posterior, {})
    if f not in known:
        known[f] = _convergence(posterior, f)
    return known[f]


def _convergence(posterior: Posterior, f: Node) -> Convergence:
    parts = []
    for sample in blocks_of(posterior, f):
        x = sample.values
        with np.errstate(all="ignore"):
            squares = np.square(x - x.mean(axis=1, keepdims=True))
            sd = np.sqrt(squares.mean(axis=1))
            errors = sample.error_of_mean(x), np.where(sd == 0, 0, sample.error_of_mean(squares) / (2 * sd))
        parts.append((*errors, *rank_diagnostics(x.reshape(len(x), posterior.chains or 1, -1))))
    return Convergence(*(np.concatenate(column).reshape(f.shape) for column in zip(*parts, strict=True)))


def _moment(posterior: Posterior, factors: list[Node], given: Node, lacking: np.ndarray) -> Measured:
    """The mean of one factor, or the covariance of two."""
    f, distinct, streamed = factors[0], list(dict.fromkeys(factors)), too_large_to_hold(posterior, factors[0])
    # If only some elements can be held, their tails speak for those of the rest.
    places = np.linspace(0, f.size - 1, max(2, budgets.HELD_DRAW_VALUES // 8 // posterior.draw_count)).astype(int)
    samples = sample_of(posterior, [elements_at(x, places, f) for x in distinct] if streamed else distinct, given)
    with np.errstate(all="ignore"):
        origins, series = _series(samples, len(factors))
        unseen, too_rare = unseen_part(series, bounded=all(map(is_bounded, distinct)))
        value, error, count = origins + series.mean(axis=1), samples[0].error_of_mean(series), samples[0].count
        if streamed:
            widening = np.nan_to_num(np.hypot(1, unseen / error), nan=1).mean()
            value, error, count = _streamed(posterior, factors, given)
            error = error * widening
        elif not op.is_truth(f):
            error = np.hypot(error, unseen)
    # A value that was never drawn may still have a chance of a few in the number of draws.
    if op.is_truth(f):
        error = np.maximum(error, 2 / count)
    elif all(variable.symbol.discrete for variable in f.unknowns):
        error = np.where(error == 0, 2 / count, error)
    heavy = np.any([too_heavy(x, sample, len(factors)) for x, sample in zip(distinct, samples, strict=True)], axis=0)
    heavy |= too_rare
    faults = {
        _INFINITE if any(np.isinf(sample.values).any() for sample in samples) else UNDEFINED: ~np.isfinite(value),
        NO_MOMENT: lacking,
        TOO_HEAVY: np.array([heavy.any()]) if streamed else heavy,
    }
    absent = np.any(np.broadcast_arrays(*faults.values()), axis=0)
    value, error = (np.where(absent, np.nan, x).reshape(f.shape) for x in (value, error))
    return Measured(value, error, drawn=True, reason=next((why for why, at in faults.items() if at.any()), None))


def _series(samples: list[Sample], order: int) -> tuple[np.ndarray | float, np.ndarray]:
    """For each element, an origin and a series of draws whose mean, from that origin, is the moment."""
    first = samples[0]
    # Measured from the first draw, a constant stays exactly constant.
    shifted = [sample.values - sample.values[:, :1] for sample in samples]
    if order == 1:
        return first.values[:, 0], shifted[0]
    centred = [x - x.mean(axis=1, keepdims=True) for x in shifted]
    return 0.0, centred[0] * centred[-1] * (first.count / max(first.count - 1, 1))


def _streamed(posterior: Posterior, factors: list[Node], given: Node) -> tuple[np.ndarray, np.ndarray, int]:
    """Each element's moment, its error by batch means, and the number of draws, in one pass over them."""
    total, start, batch_count = posterior.draw_count, 0, budgets.MEAN_BATCHES
    counts, sums = np.zeros(batch_count), np.zeros((2 * len(factors) - 1, batch_count, factors[0].size))
    origins: list[np.ndarray] = []
    for *values, condition in posterior.stream([*factors, given]):
        kept = draws_meeting(condition)
        batches = ((start + np.arange(len(kept))) * batch_count // total)[kept]
        start += len(kept)
        values = [x.reshape(len(kept), -1)[kept] for x in values]
        origins = origins or [x[0] for x in values if len(x)]
        for batch in np.unique(batches):
            parts = [x[batches == batch] - origin for x, origin in zip(values, origins, strict=True)]
            counts[batch] += len(parts[0])
            sums[:, batch] += [x.sum(axis=0) for x in (*parts, *(parts[0] * other for other in parts[1:]))]
    count = int(counts.sum())
    require_enough(count, total)
    means = sums.sum(axis=1) / count
    residuals = sums - counts[:, None] * means[:, None]
    if len(factors) == 1:
        value, residual = origins[0] + means[0], residuals[0]
    else:
        value = (means[2] - means[0] * means[1]) * count / max(count - 1, 1)
        residual = residuals[2] - means[1] * residuals[0] - means[0] * residuals[1]
    return value, np.sqrt(np.square(residual).sum(axis=0) * batch_count / (batch_count - 1)) / count, count
