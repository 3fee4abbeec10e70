"""Coordinates in which a ridge lies along an axis, as it does once a predictor is centred."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from specrunner import budgets
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, rewriter, substitute
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.nodes import Node, array, walk
from specrunner.numerics.peaks import Peak


@frozen
class Shear:
    """The old coordinates are `matrix` times the new, with no change of volume. It mixes only the `unknowns`, each
    of which is given with the places of its elements among the coordinates.
    """

    matrix: np.ndarray
    unknowns: Mapping[Node, np.ndarray]

    @staticmethod
    def along(peak: Peak, unbounded: Mapping[Node, bool], allowed: np.ndarray, terms: Sequence[Node]) -> "Shear":
        """The shear that leaves the unbounded unknowns uncorrelated at a peak.

        It changes nothing if they nearly are, or if the terms never add them together, as a regression does.
        """
        matrix = np.eye(len(peak.point))
        places = np.split(np.arange(len(matrix)), np.cumsum([variable.size for variable in unbounded]))
        unknowns = {x: own for x, own in zip(unbounded, places, strict=False) if unbounded[x] and allowed[own].all()}
        mixed = np.concatenate([np.empty(0, dtype=int), *unknowns.values()])
        root = np.linalg.qr(peak.root[mixed].T, mode="r").T
        unexplained = np.diag(root) ** 2 / (root**2).sum(axis=1)
        sums = (node for node in walk(terms) if node.unknowns and node.unknowns <= unknowns.keys())
        added = any(
            node.op in ("dot", "sum") or (node.op == "add" and all(x.unknowns for x in node.args)) for node in sums
        )
        if not (added and (unexplained < 1 - budgets.SHEARED_CORRELATION**2).any()):
            return Shear(matrix, {})
        matrix[np.ix_(mixed, mixed)] = root / np.diag(root)
        return Shear(matrix, unknowns)

    def rewritten(self, roots: Sequence[Node]) -> list[Node]:
        """The nodes in the new coordinates. In a linear part each appears once, which keeps interval bounds tight."""
        origin = {x: array(np.zeros(x.shape), x.axes) for x in self.unknowns}
        directions = {
            element(x, index): {y: array(self.matrix[own, column], y.axes) for y, own in self.unknowns.items()}
            for x, columns in self.unknowns.items()
            for index, column in zip(np.ndindex(x.shape), columns, strict=True)
        }

        @cache
        def linear(node: Node) -> Node | None:
            if not (node.unknowns and node.unknowns <= origin.keys()):
                return None
            slopes = {coordinate: affine_slope(node, seeds) for coordinate, seeds in directions.items()}
            parts = [op.mul(slope, coordinate) for coordinate, slope in slopes.items() if slope]
            return op.arranged(op.add(substitute(node, origin), *parts), node.axes) if parts else None

        changed = {node: new for node in walk(roots, lambda node: not linear(node)) if (new := linear(node))}
        return list(map(rewriter(changed), roots))
