"""Whether the draws can give a moment, which they cannot if a few of the largest carry it."""

import math

import numpy as np

from specrunner import budgets
from specrunner.graph.bounds import value_bounds
from specrunner.graph.nodes import Node, walk
from specrunner.model.distributions import is_family
from specrunner.numerics.psis import pareto_fit
from specrunner.posterior.from_draws.sample import Sample


def too_heavy(f: Node, sample: Sample, order: int) -> np.ndarray:
    """For each element in the sample of f, whether its largest draws show too heavy a tail for this moment."""
    if is_bounded(f):
        return np.zeros(len(sample.values), dtype=bool)
    limit = budgets.PARETO_K_FOR_MEAN if order == 1 else 0.5 + 0.8 * sample.count**-0.25
    if any(map(_is_exponential, walk([f]))):
        limit *= 1.4  # a lognormal tail looks like a power over any range that draws can reach
    return _tail_shapes(sample.ordered, order) > limit


@np.errstate(all="ignore")
def unseen_part(series: np.ndarray, *, bounded: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """For each row's mean, how far values too rare to have been drawn could move it; and whether that is too far.

    The draws' own spread says nothing of these, and a run that lacks them has both a wrong mean and a small error.
    """
    count, sizes = series.shape[1], np.abs(series - series.mean(axis=1, keepdims=True))
    largest, total = sizes.max(axis=1), sizes.sum(axis=1)
    draws, length = np.full(len(series), float(budgets.UNSEEN_DRAWS)), _tail_length(count)
    for row in () if bounded else np.flatnonzero(largest > budgets.DOMINANT_DRAW_SHARE * total):
        tail = np.sort(sizes[row])[-length - 1 :]
        # Beyond its largest draw, a Pareto tail holds 1 / (1 - k) times as much as that draw does.
        shape = min(_pareto_shape(tail[1:] - tail[0]), budgets.STEEPEST_EXTRAPOLATED_K)
        draws[row] = max(draws[row], 1 / (1 - shape))
    return draws * largest / count, (draws * largest > budgets.LARGEST_UNSEEN_SHARE * total) & (not bounded)


def _tail_length(count: int) -> int:
    return int(min(count / 5, 3 * math.sqrt(count)))


def is_bounded(f: Node) -> bool:
    return all(map(math.isfinite, value_bounds(f)))


def _is_exponential(node: Node) -> bool:
    return node.op == "exp" or (node.op == "unknown" and is_family(node.symbol.law, "LogNormal"))


def _tail_shapes(ordered: np.ndarray, order: int) -> np.ndarray:
    """For each row, Pareto's k of the heavier tail; 0 where no single draw carries enough of the moment to matter."""
    count = ordered.shape[1]
    with np.errstate(all="ignore"):
        sizes = np.abs(ordered - ordered[:, count // 2, None]) ** order
        dominated = sizes.max(axis=1) > 0.02 * sizes.sum(axis=1)
    length = _tail_length(count)
    shapes = np.zeros(len(ordered))
    for row in np.flatnonzero(dominated & np.isfinite(ordered[:, [0, -1]]).all(axis=1)):
        shapes[row] = max(_pareto_shape(x[-length:] - x[-length - 1]) for x in (ordered[row], -ordered[row, ::-1]))
    return shapes


def _pareto_shape(excesses: np.ndarray) -> float:
    """Pareto's k from increasing excesses over a threshold. A few distinct values show no tail."""
    x = excesses[excesses > 0]
    return float(pareto_fit(x[None])[0][0]) if len(np.unique(x)) >= 20 else 0.0
