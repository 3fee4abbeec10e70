"""The base of every posterior that can answer from its own draws."""

import numpy as np

from specrunner.graph.nodes import ONE, Node
from specrunner.posterior.from_draws import moments
from specrunner.posterior.from_draws.marginal import DrawnMarginal, table
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Marginal, Measured


class DrawnPosterior(Posterior):
    """Answers every query from `stream`. A subclass overrides those that it can answer better."""

    def mean(self, f: Node, given: Node = ONE) -> Measured:
        return moments.mean(self, f, given)

    def covariance(self, f: Node, g: Node, given: Node = ONE) -> Measured:
        return moments.covariance(self, f, g, given)

    def marginal(self, f: Node, given: Node = ONE, *, rough: bool = False) -> Marginal:
        return DrawnMarginal(self, f, given)

    def table(self, f: Node, given: Node = ONE) -> tuple[np.ndarray, Measured]:
        return table(self, f, given)
