"""A posterior that answers every query from its own draws."""

import numpy as np

from specrunner.graph.nodes import ONE, Node
from specrunner.posterior import from_draws
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Marginal, Measured


class DrawnPosterior(Posterior):
    """A subclass gives `stream` and `log_evidence`, and overrides whatever it can answer without draws."""

    def mean(self, f: Node, given: Node = ONE) -> Measured:
        return from_draws.mean(self, f, given)

    def covariance(self, f: Node, g: Node, given: Node = ONE) -> Measured:
        return from_draws.covariance(self, f, g, given)

    def marginal(self, f: Node, given: Node = ONE, *, rough: bool = False) -> Marginal:
        return from_draws.marginal(self, f, given)

    def table(self, f: Node, given: Node = ONE) -> tuple[np.ndarray, Measured]:
        return from_draws.table(self, f, given)
