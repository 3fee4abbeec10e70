"""The errors that rounding in a least squares adds to the answers, which no difference of two rules would show.

Rounding moves the log density by some `loss`. So it moves a mean or a quantile by about that many sds.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.branch import Branch
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.nodes import Node
from specrunner.posterior.measured import DensityCurve, Marginal, Measured


def rounding_loss(branch: Branch) -> float:
    """How far rounding may have moved the branch's log density where it has mass; 0 if by too little to show."""
    if not branch.reduction.roundings:
        return 0.0
    rng, count, values = np.random.default_rng(0), budgets.ROUNDING_PROBES, dict[Node, np.ndarray]()
    for grid in branch.grids:
        chosen = np.searchsorted(np.cumsum(grid.weights[0]), (np.arange(count) + 0.5) / count)
        values |= {variable: x[chosen] for variable, x in grid.values.items()}
    node = branch.conditionals.resolve(op.add(*branch.reduction.roundings))
    losses = np.concatenate([chunk for (chunk,) in branch.conditionals.complete([node], values, count, rng)])
    loss = float(np.quantile(np.nan_to_num(losses), 0.9))
    return loss if loss > budgets.NEGLIGIBLE_ROUNDING else 0.0


def widened(found: Measured, loss: float, scale: Callable[[], np.ndarray | float]) -> Measured:
    """The result with `loss` times its `scale` added to its error."""
    if not loss:
        return found
    with np.errstate(all="ignore"):
        size = scale()
        more = loss * np.where(np.isfinite(size), size, np.abs(found.value))
    return replace(found, error=found.error + np.nan_to_num(more), closed=None)


@frozen
class RoundedMarginal:
    """A continuous `Marginal` whose errors count this loss."""

    plain: Marginal
    loss: float

    @cached_property
    def _median_and_spread(self) -> tuple[np.ndarray, np.ndarray]:
        lower, median, upper = (self.plain.quantile(q).value for q in (0.25, 0.5, 0.75))
        return median, upper - lower

    def _placed(self, found: Measured, element: int | None = None) -> Measured:
        median, spread = (x if element is None else x.flat[element] for x in self._median_and_spread)
        return widened(found, self.loss, lambda: np.abs(found.value - median) + spread)

    def quantile(self, q: float) -> Measured:
        return self._placed(self.plain.quantile(q))

    def hdi(self, level: float) -> list[Measured]:
        return [self._placed(pieces, element) for element, pieces in enumerate(self.plain.hdi(level))]

    def mode(self) -> Measured:
        return self._placed(self.plain.mode())

    def density(self, at: float) -> Measured:
        found, (median, spread) = self.plain.density(at), self._median_and_spread
        return widened(found, self.loss, lambda: found.value * (1 + 2 * ((at - median) / spread) ** 2))

    def shape(self, window: tuple[float, float] | None = None) -> DensityCurve:
        return self.plain.shape(window)
