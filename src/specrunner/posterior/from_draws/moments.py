"""Means, covariances and convergence."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.axes import union
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ONE, ZERO, Node
from specrunner.posterior.from_draws.convergence import rank_diagnostics
from specrunner.posterior.from_draws.sample import (
    HELD_VALUES,
    Sample,
    at_places,
    blocks_of,
    is_wide,
    meets,
    require_enough,
    sample_of,
)
from specrunner.posterior.from_draws.tails import absent_moments
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Measured

UNDEFINED = "The expression is undefined in some draws, as a log or root of a negative number is. Add a condition."
_INFINITE = "The expression is infinite in some draws, so it has no moments. Ask for the median instead."
_BATCHES = 32


@dataclass(frozen=True)
class Convergence:
    """Arrays in the shape of an expression. The last three are NaN for a constant."""

    mcse_mean: np.ndarray
    mcse_sd: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray
    r_hat: np.ndarray


def constant(f: Node) -> Measured:
    value = constant_value(f)
    return Measured(value, np.zeros(f.shape), f, reason="The value is undefined." if np.isnan(value).any() else None)


def mean(posterior: Posterior, f: Node, given: Node = ONE) -> Measured:
    return _moment(posterior, [f], given) if f.unknowns else constant(f)


def covariance(posterior: Posterior, f: Node, g: Node, given: Node = ONE) -> Measured:
    axes = union([f.axes, g.axes])
    if not f.unknowns or not g.unknowns:
        return constant(op.arranged(ZERO, axes))
    return _moment(posterior, [op.arranged(f, axes), op.arranged(g, axes)], given)


def correlation_error(posterior: Posterior, f: Node, g: Node, given: Node = ONE) -> np.ndarray:
    """The errors of a covariance and of its two variances largely cancel in their ratio, most of all near ±1."""
    axes = union([f.axes, g.axes])
    samples = sample_of(posterior, [op.arranged(f, axes), op.arranged(g, axes)], given)
    with np.errstate(all="ignore"):
        x, y = (
            (s.values - s.values.mean(axis=1, keepdims=True)) / s.values.std(axis=1, keepdims=True) for s in samples
        )
        influence = x * y - (x * y).mean(axis=1, keepdims=True) * (x**2 + y**2) / 2
        return samples[0].error_of_mean(influence).reshape(tuple(map(len, axes)))


_convergences: WeakKeyDictionary[Posterior, dict[Node, Convergence]] = WeakKeyDictionary()


def convergence(posterior: Posterior, f: Node) -> Convergence:
    """Found once, though the sampler, the summary and the diagnostics all ask."""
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


def _moment(posterior: Posterior, factors: list[Node], given: Node) -> Measured:
    """The mean of one factor, or the covariance of two."""
    f, distinct, wide = factors[0], list(dict.fromkeys(factors)), is_wide(posterior, factors[0])
    # Of a wide expression only some elements are held: they speak for the tails and the mean of the rest.
    places = np.linspace(0, f.size - 1, max(2, HELD_VALUES // 8 // posterior.draw_count)).astype(int)
    held = [at_places(x, places, f) for x in distinct] if wide else distinct
    samples = sample_of(posterior, held, given)
    with np.errstate(all="ignore"):
        value, error, count = _streamed(posterior, factors, given) if wide else _at_once(samples, len(factors))
    if op.is_truth(f) or all(variable.symbol.discrete for variable in f.unknowns):
        # A value that was never drawn may still have a chance of a few in the number of draws.
        error = np.where(error == 0, 2 / count, np.maximum(error, op.is_truth(f) * 2 / count))
    absent, reason = ~np.isfinite(value), None
    if absent.any():
        reason = _INFINITE if any(np.isinf(sample.values).any() for sample in samples) else UNDEFINED
    for node, sample in zip(distinct, samples, strict=True):
        heavy, why = absent_moments(posterior, node, given, sample, len(factors))
        if heavy.any():
            absent, reason = absent | (heavy.any() if wide else heavy), reason or why
    value, error = (np.where(absent, np.nan, x).reshape(f.shape) for x in (value, error))
    return Measured(value, error, drawn=True, reason=reason)


def _at_once(samples: list[Sample], order: int) -> tuple[np.ndarray, np.ndarray, int]:
    first = samples[0]
    # Measured from the first draw, a constant stays exactly constant.
    shifted = [sample.values - sample.values[:, :1] for sample in samples]
    if order == 1:
        return first.values[:, 0] + shifted[0].mean(axis=1), first.error_of_mean(shifted[0]), first.count
    centred = [x - x.mean(axis=1, keepdims=True) for x in shifted]
    products = centred[0] * centred[-1] * (first.count / max(first.count - 1, 1))
    return products.mean(axis=1), first.error_of_mean(products), first.count


def _streamed(posterior: Posterior, factors: list[Node], given: Node) -> tuple[np.ndarray, np.ndarray, int]:
    """One pass over the draws, with the error from the spread between consecutive batches of them."""
    total, start = posterior.draw_count, 0
    counts, sums = np.zeros(_BATCHES), np.zeros((2 * len(factors) - 1, _BATCHES, factors[0].size))
    origins: list[np.ndarray] = []
    for *values, condition in posterior.stream([*factors, given]):
        kept = meets(condition)
        batches = ((start + np.arange(len(kept))) * _BATCHES // total)[kept]
        start += len(kept)
        values = [x.reshape(len(kept), -1)[kept] for x in values]
        origins = origins or [x[0] for x in values if len(x)]
        for batch in np.unique(batches):
            parts = [x[batches == batch] - origin for x, origin in zip(values, origins, strict=True)]
            counts[batch] += len(parts[0])
            sums[:, batch] += [x.sum(axis=0) for x in (*parts, *(parts[0] * other for other in parts[1:]))]
    require_enough(count := int(counts.sum()), total)
    means = sums.sum(axis=1) / count
    surprises = sums - counts[:, None] * means[:, None]
    if len(factors) == 1:
        value, surprise = origins[0] + means[0], surprises[0]
    else:
        value = (means[2] - means[0] * means[1]) * count / max(count - 1, 1)
        surprise = surprises[2] - means[1] * surprises[0] - means[0] * surprises[1]
    return value, np.sqrt(np.square(surprise).sum(axis=0) * _BATCHES / (_BATCHES - 1)) / count, count
