"""The base of every posterior that can answer from its own draws."""

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.axes import union
from specrunner.graph.nodes import ONE, Node
from specrunner.posterior.from_draws import moments
from specrunner.posterior.from_draws.marginal import DrawnMarginal, table
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Marginal, Measured


class DrawnPosterior(Posterior):
    """Answers every query from `stream`. A subclass overrides those that it can answer better."""

    def lacks_moment(self, f: Node, given: Node, order: int) -> np.ndarray:
        """For each element of f, whether the model is known to give it no moment of this order."""
        return np.zeros(f.shape, dtype=bool)

    def mean(self, f: Node, given: Node = ONE) -> Measured:
        return moments.mean(self, f, given, self.lacks_moment(f, given, 1))

    def covariance(self, f: Node, g: Node, given: Node = ONE) -> Measured:
        if f is g:
            return moments.covariance(self, f, f, given, self.lacks_moment(f, given, 2))
        axes = union([f.axes, g.axes])
        lacking = [self.lacks_moment(op.arranged(x, axes), given, 1) for x in (f, g, op.mul(f, g))]
        return moments.covariance(self, f, g, given, np.any(lacking, axis=0))

    def marginal(self, f: Node, given: Node = ONE, *, rough: bool = False) -> Marginal:
        return DrawnMarginal(self, f, given)

    def table(self, f: Node, given: Node = ONE) -> tuple[np.ndarray, Measured]:
        return table(self, f, given)
