"""The draws of an expression under a condition, held a bounded number of elements at a time."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import select
from specrunner.graph.axes import fresh_axis
from specrunner.graph.nodes import ONE, Node, array
from specrunner.posterior.from_draws.convergence import effective_size
from specrunner.posterior.interface import Posterior


@frozen
class Sample:
    """The draws of some elements, in shape (elements, draws). `kept` marks those that meet the condition."""

    all_draws: np.ndarray
    kept: np.ndarray
    chains: int | None

    @cached_property
    def values(self) -> np.ndarray:
        """The draws that meet the condition."""
        return self.all_draws if self.kept.all() else self.all_draws[:, self.kept]

    @cached_property
    def ordered(self) -> np.ndarray:
        """The same in increasing order, with the undefined last."""
        return np.sort(self.values, axis=1)

    @property
    def count(self) -> int:
        return self.values.shape[1]

    def error_of_mean(self, series: np.ndarray) -> np.ndarray:
        """The standard error of each row's mean, for rows that run over the kept draws."""
        deviations = series - series.mean(axis=1, keepdims=True)
        variance = np.einsum("ij,ij->i", deviations, deviations) / max(self.count - 1, 1)
        return np.sqrt(variance * self._autocorrelation_time(deviations) / self.count)

    def effective_count(self, series: np.ndarray) -> np.ndarray:
        """The effective sample size of each row's mean."""
        return self.count / self._autocorrelation_time(series - series.mean(axis=1, keepdims=True))

    def error_of_probability(self, events: np.ndarray) -> np.ndarray:
        """The standard error of each row's frequency. It is not 0 for an event that was never seen, or always."""
        return np.maximum(self.error_of_mean(events), 2 / self.count)

    def _autocorrelation_time(self, deviations: np.ndarray) -> np.ndarray:
        """For each row, how many draws are worth one independent draw."""
        if self.chains is None:
            return np.ones(len(deviations))
        # A mean under a condition is a ratio of two means, so the other draws count as deviations of 0.
        spread_out = np.zeros((len(deviations), len(self.kept)))
        spread_out[:, self.kept] = deviations
        return len(self.kept) / effective_size(spread_out.reshape(len(deviations), self.chains, -1))


def draws_meeting(condition: np.ndarray) -> np.ndarray:
    if np.isnan(condition).any():
        raise NoAnswer("The condition is undefined in some draws.")
    return condition != 0


def require_enough(kept: int, total: int) -> None:
    if kept < min(budgets.FEWEST_DRAWS_IN_CONDITION, total):
        raise NoAnswer(f"Only {kept} of {total:,} draws meet the condition, which is too few to answer from.")


def too_large_to_hold(posterior: Posterior, f: Node) -> bool:
    return f.size > 1 and f.size * posterior.draw_count > budgets.HELD_DRAW_VALUES


def elements_at(f: Node, places: np.ndarray, like: Node) -> Node:
    """Some elements of f, counted in the C order of `like`, along one axis."""
    along = (fresh_axis(len(places)),)
    indices = np.unravel_index(places, like.shape)
    picks = {axis: array(index, along) for axis, index in zip(like.axes, indices, strict=True)}
    return op.spread(select(f, picks), along)


def sample_of(posterior: Posterior, nodes: Sequence[Node], given: Node = ONE, count: int | None = None) -> list[Sample]:
    """Joint draws of the nodes under the condition."""
    *drawn, condition = posterior.draws([*nodes, given], count)
    kept = draws_meeting(condition)
    require_enough(int(kept.sum()), len(kept))
    return [Sample(np.ascontiguousarray(x.reshape(len(kept), -1).T), kept, posterior.chains) for x in drawn]


def blocks_of(posterior: Posterior, f: Node, given: Node = ONE, count: int | None = None) -> Iterator[Sample]:
    """The draws of f, for as many consecutive elements at a time as can be held."""
    step = max(1, budgets.HELD_DRAW_VALUES // (count or posterior.draw_count))
    for start in range(0, f.size, step):
        part = f if f.size <= step else elements_at(f, np.arange(start, min(start + step, f.size)), f)
        yield sample_of(posterior, [part], given, count)[0]
