"""A joint log density, and its gradient, over coordinates that are free to take any value."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from specrunner.elimination.factors import Joint
from specrunner.geometry.transforms.bounds import nested_bounds
from specrunner.geometry.transforms.folds import fold, fold_slope, interval_box, region_box, unfold
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total, rewriter
from specrunner.graph.axes import element_names
from specrunner.graph.evaluation import Bindings, Evaluator
from specrunner.graph.gradient import gradient
from specrunner.graph.nodes import ZERO, Node
from specrunner.numerics.curvature import WithGradient

# The weights of a central difference of fourth order, by step.
_DIFFERENCE = {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12}


def flattened(parts: Sequence[np.ndarray], count: int) -> np.ndarray:
    """The elements of all the parts side by side, in `count` rows."""
    return np.concatenate([np.empty((count, 0)), *(part.reshape(count, -1) for part in parts)], axis=1)


def unflattened(nodes: Sequence[Node], flat: np.ndarray) -> dict[Node, np.ndarray]:
    """Each node's values, from rows that have all their elements side by side."""
    edges = np.cumsum([0, *(node.size for node in nodes)])
    return {x: flat[:, a:b].reshape(len(flat), *x.shape) for x, a, b in zip(nodes, edges, edges[1:], strict=False)}


class FreeDensity:
    """The density on the declared scale, as a function of folded coordinates. `sample` is any point of the support.

    `u` has a row of free coordinates for each point, and `states` a row of discrete values for each or one for all.
    """

    def __init__(self, joint: Joint, sample: Bindings) -> None:
        self.discrete = [v for v in joint.unknowns if v.symbol.discrete]
        self.continuous = [v for v in joint.unknowns if not v.symbol.discrete]
        nested = nested_bounds([v for v in self.continuous if not v.symbol.region], joint.constraints)
        boxes, values, self.names = [], dict[Node, Node](), list[str]()
        for variable in self.continuous:
            bounds = nested.bounds.get(variable)
            box = interval_box(variable, *bounds, sample) if bounds else region_box(variable)
            boxes.append(box)
            values[variable] = op.arranged(rewriter(values)(box.value), variable.axes)
            self.names += element_names(variable.symbol.name, box.coordinates.axes)
        self.ends = flattened([box.ends for box in boxes], 1)[0].astype(int)
        self._in_boxes, self._coordinates = rewriter(values), [box.coordinates for box in boxes]
        terms = (*map(self._in_boxes, joint.terms), *(box.penalty for box in boxes))
        constraints = [self._in_boxes(test) for test in (*nested.others, *nested.unsolved) if test.unknowns]
        height = Joint(terms=terms, constraints=tuple(constraints)).log_density()
        slopes = gradient(grand_total(terms), self._coordinates)
        self._differenced = np.flatnonzero(flattened([np.full(x.size, x not in slopes) for x in self._coordinates], 1))
        self._height = Evaluator([height])
        self._slopes = Evaluator([height, *(slopes.get(x, op.arranged(ZERO, x.axes)) for x in self._coordinates)])
        self._inverse = Evaluator([op.arranged(box.inverse, box.coordinates.axes) for box in boxes])

    def coordinates_of(self, values: Bindings, count: int) -> tuple[np.ndarray, np.ndarray]:
        """`u` and `states` for `count` values of the unknowns."""
        states = [np.broadcast_to(values[v], (count, *v.shape)) for v in self.discrete]
        return unfold(flattened(self._inverse.over(values, count), count), self.ends), flattened(states, count)

    def values(self, nodes: Sequence[Node], u: np.ndarray, states: np.ndarray) -> list[np.ndarray]:
        """Expressions in the unknowns, at each point."""
        return Evaluator([self._in_boxes(node) for node in nodes]).over(self._bindings(u, states), len(u))

    def heights(self, u: np.ndarray, states: np.ndarray) -> np.ndarray:
        """The log density at each point."""
        return self._height.over(self._bindings(u, states), max(len(u), len(states)))[0]

    def with_gradient(self, states: np.ndarray, scale: np.ndarray) -> WithGradient:
        """The density in one state. Where the graph has no derivative, differences are taken on the given scale."""
        return partial(self._heights_and_slopes, states=states[None], steps=1e-3 * scale[self._differenced])

    def nearest_bounds(self, u: np.ndarray) -> np.ndarray:
        """The coordinates of the nearest bounds; NaN where there is none."""
        return np.choose(self.ends, [np.nan, 0, np.round(u / (np.pi / 2)) * (np.pi / 2)])

    def to_first_fold(self, u: np.ndarray) -> np.ndarray:
        """Of all the coordinates that stand for the same point, those that `coordinates_of` gives."""
        return np.choose(self.ends, [u, np.abs(u), np.abs(u - np.pi * np.round(u / np.pi))])

    def in_first_fold(self, u: np.ndarray) -> np.ndarray:
        return (self.to_first_fold(u) == u).all(axis=1)

    def _bindings(self, u: np.ndarray, states: np.ndarray) -> Bindings:
        return unflattened(self._coordinates, fold(u, self.ends)) | unflattened(self.discrete, states)

    def _heights_and_slopes(
        self, u: np.ndarray, states: np.ndarray, steps: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        heights, *parts = self._slopes.over(self._bindings(u, states), len(u))
        slopes = flattened(parts, len(u)) * fold_slope(u, self.ends)
        if len(steps):
            shifts = (self._differenced[:, None] == np.arange(u.shape[1])) * steps[:, None]
            weights = np.array(list(_DIFFERENCE.values()))
            for row, point in enumerate(u):
                near = self.heights(np.concatenate([point + k * shifts for k in _DIFFERENCE]), states)
                slopes[row, self._differenced] = weights @ near.reshape(len(weights), -1) / steps
        return heights, slopes
