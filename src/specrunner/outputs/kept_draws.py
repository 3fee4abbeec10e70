"""Draws held in memory, which can be asked what any posterior can."""

from collections.abc import Iterator, Sequence

import numpy as np

from specrunner.graph.evaluation import Bindings, Evaluator
from specrunner.graph.nodes import Node
from specrunner.posterior.from_draws.posterior import DrawnPosterior
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Measured


class KeptDraws(DrawnPosterior):
    """The draws `values`, which came from `source`. With `chains`, they are that many chains of equal length."""

    def __init__(self, source: Posterior, values: Bindings, chains: int | None = None) -> None:
        self.source, self.values, self.chains = source, values, chains
        self.method, self.why, self.seed = source.method, source.why, source.seed
        self.draw_count = len(next(iter(values.values())))

    def stream(self, nodes: Sequence[Node], count: int | None = None) -> Iterator[list[np.ndarray]]:
        yield Evaluator(nodes).over(self.values, self.draw_count)

    def log_evidence(self) -> Measured:
        return self.source.log_evidence()
