"""The base of every posterior that can answer from its own draws."""

from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.graph import elementwise as op
from specrunner.graph.axes import union
from specrunner.graph.nodes import ONE, Node
from specrunner.posterior.from_draws import moments
from specrunner.posterior.from_draws.marginal import DrawnMarginal, table
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Marginal, Measured


class DrawnPosterior(Posterior):
    """Answers every query from `stream`. A subclass overrides those that it can answer better."""

    def lacks_moment(self, f: Node, given: Node, order: float) -> np.ndarray:
        """For each element of f, whether the model is known to give it no moment of this order."""
        return np.zeros(f.shape, dtype=bool)

    def missed_by_draws(self, factors: list[Node], given: Node) -> np.ndarray:
        """How far states that the draws may have missed could move a mean or covariance; infinite if not known."""
        return np.zeros(factors[0].shape)

    def mean(self, f: Node, given: Node = ONE) -> Measured:
        return self._within_reach(moments.mean(self, f, given, self.lacks_moment(f, given, 1)), [f], given)

    def covariance(self, f: Node, g: Node, given: Node = ONE) -> Measured:
        if f is g:
            variance = moments.covariance(self, f, f, given, self.lacks_moment(f, given, 2))
            return self._within_reach(variance, [f, f], given)
        axes = union([f.axes, g.axes])
        lacking = [self.lacks_moment(op.arranged(x, axes), given, 1) for x in (f, g, op.mul(f, g))]
        covariance = moments.covariance(self, f, g, given, np.any(lacking, axis=0))
        return self._within_reach(covariance, [op.arranged(f, axes), op.arranged(g, axes)], given)

    def drawn_correlation(self, f: Node, g: Node, given: Node = ONE) -> Measured:
        """The correlation of f and g, element by element, from their joint draws."""
        axes = union([f.axes, g.axes])
        f, g = op.arranged(f, axes), op.arranged(g, axes)
        missed = [self.missed_by_draws(pair, given) for pair in ([f, g], [f, f], [g, g])]
        return moments.correlation(self, f, g, given, missed)

    def _within_reach(self, moment: Measured, factors: list[Node], given: Node) -> Measured:
        """The moment with an error that allows for rare states, and withheld if the model puts it beyond the draws."""
        if not moment.drawn or np.isnan(moment.value).all() or op.is_truth(factors[0]):
            return moment
        error = np.hypot(moment.error, self.missed_by_draws(factors, given))
        f, order = (factors[0], len(factors)) if factors[0] is factors[-1] else (op.mul(*factors), 1)
        beyond = np.isinf(error)
        # A moment that only just exists is carried by a tail that no run reaches.
        if order == 2 or self.lacks_moment(f, given, 2).any():
            beyond = beyond | self.lacks_moment(
                op.arranged(f, factors[0].axes), given, order / budgets.PARETO_K_FOR_MEAN
            )
        value, error = (np.where(beyond, np.nan, x) for x in (moment.value, error))
        return replace(
            moment, value=value, error=error, reason=moment.reason or (moments.TOO_HEAVY if beyond.any() else None)
        )

    def marginal(self, f: Node, given: Node = ONE, *, rough: bool = False) -> Marginal:
        return DrawnMarginal(self, f, given)

    def table(self, f: Node, given: Node = ONE) -> tuple[np.ndarray, Measured]:
        return table(self, f, given)
