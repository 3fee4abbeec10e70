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
    if all(map(math.isfinite, value_bounds(f))):
        return np.zeros(len(sample.values), dtype=bool)
    limit = budgets.PARETO_K_FOR_MEAN if order == 1 else 0.5 + 0.8 * sample.count**-0.25
    if any(map(_is_exponential, walk([f]))):
        limit *= 1.4  # a lognormal tail looks like a power over any range that draws can reach
    return _tail_shapes(sample.ordered, order) > limit


def _is_exponential(node: Node) -> bool:
    return node.op == "exp" or (node.op == "unknown" and is_family(node.symbol.law, "LogNormal"))


def _tail_shapes(ordered: np.ndarray, order: int) -> np.ndarray:
    """For each row, Pareto's k of the heavier tail; 0 where no single draw carries enough of the moment to matter."""
    count = ordered.shape[1]
    with np.errstate(all="ignore"):
        sizes = np.abs(ordered - ordered[:, count // 2, None]) ** order
        dominated = sizes.max(axis=1) > 0.02 * sizes.sum(axis=1)
    length = int(min(count / 5, 3 * math.sqrt(count)))
    shapes = np.zeros(len(ordered))
    for row in np.flatnonzero(dominated & np.isfinite(ordered[:, [0, -1]]).all(axis=1)):
        shapes[row] = max(_pareto_shape(x[-length:] - x[-length - 1]) for x in (ordered[row], -ordered[row, ::-1]))
    return shapes


def _pareto_shape(excesses: np.ndarray) -> float:
    """Pareto's k from increasing excesses over a threshold. A few distinct values show no tail."""
    x = excesses[excesses > 0]
    return float(pareto_fit(x[None])[0][0]) if len(np.unique(x)) >= 20 else 0.0
