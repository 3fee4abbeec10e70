"""Weighted values of some unknowns, at which expressions are evaluated."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from specrunner.graph.arrays import MATRIX_FUNCTIONS
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import Node, walk
from specrunner.graph.sliced import slicing_unknown

_KEPT_ELEMENTS = 40_000_000


class WeightedNodes:
    """Some values of unknowns, with their weights by a fine rule and a coarse one."""

    def __init__(self, values: dict[Node, np.ndarray], weights: np.ndarray) -> None:
        self._values, self._weights = values, weights

    @property
    def values(self) -> dict[Node, np.ndarray]:
        """Each unknown's value at every node."""
        return self._values

    @property
    def weights(self) -> np.ndarray:
        """In shape (2, nodes)."""
        return self._weights

    @property
    def count(self) -> int:
        return self.weights.shape[1]

    @cached_property
    def _kept(self) -> dict[Node, np.ndarray]:
        return {}

    def evaluator(self, roots: Sequence[Node]) -> tuple[Evaluator, dict[Node, np.ndarray]]:
        """An evaluator of these expressions, and its inputs at every node. Matrix work is done once for all queries."""
        costly = [n for n in walk(roots, lambda n: n.unknowns) if n.op in MATRIX_FUNCTIONS | {"scatter"} and n.unknowns]
        costly = [n for n in costly if n.unknowns != {slicing_unknown(roots)}]
        new = [n for n in costly if n not in self._kept and n.unknowns <= set(self.values)]
        room = _KEPT_ELEMENTS - sum(kept.size for kept in self._kept.values())
        new = [n for n, size in zip(new, np.cumsum([n.size for n in new]), strict=True) if size * self.count < room]
        if new:
            found = Evaluator(new, frozenset(self._kept)).over(self.values | self._kept, self.count)
            self._kept.update(zip(new, found, strict=True))
        return Evaluator(roots, frozenset(self._kept)), self.values | self._kept

    def resampled(self, most: int) -> "WeightedNodes":
        """At most so many of the nodes, spread evenly over the fine rule's weight."""
        if self.count <= most:
            return self
        chosen = np.searchsorted(np.cumsum(self.weights[0]), (np.arange(most) + 0.5) / most)
        return WeightedNodes({v: x[chosen] for v, x in self.values.items()}, np.full((2, most), 1 / most))

    def mean(self, g: Node) -> np.ndarray:
        """Three rows: the mean of g by the fine rule and by the coarse, and that of |g|."""
        evaluator, bindings = self.evaluator([g])
        found = np.zeros((3, g.size))
        with np.errstate(invalid="ignore", over="ignore"):
            for part, (values,) in evaluator.chunks(bindings, self.count):
                found[:2] += self.weights[:, part] @ values.reshape(len(values), -1)
                found[2] += self.weights[0, part] @ np.abs(values).reshape(len(values), -1)
        return found.reshape(3, *g.shape)
