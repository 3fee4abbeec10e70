"""A log density over coordinates that are free to take any value.

Each continuous unknown is first written in terms of a box: a fraction between its bounds, or a distance from its only
bound. The box is then folded, by u² or sin² u, so that a mode on a boundary is an ordinary one. No Jacobian enters.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from specrunner.elimination.factors import Joint
from specrunner.elimination.regions import bounds_of
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import cumulative_sum, grand_total, identity, rewriter, select, total
from specrunner.graph.axes import element_names, fresh_axis
from specrunner.graph.evaluation import Bindings, Evaluator, evaluate
from specrunner.graph.gradient import gradient
from specrunner.graph.nodes import ZERO, Node, Symbol, array, number, positions, unknown

_STENCIL = {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12}


@dataclass(frozen=True)
class _Box:
    """`value` is the unknown in terms of `box` and earlier unknowns, and `back` the reverse.

    `ends` counts each element's bounds. `penalty` pins a direction of the box that changes nothing.
    """

    box: Node
    value: Node
    back: Node
    ends: np.ndarray
    penalty: Node = ZERO


def _between(variable: Node, lower: Node, upper: Node, sample: Bindings) -> _Box:
    axes, box = variable.axes, unknown(Symbol("box"), variable.axes)
    below, above = (np.isfinite(evaluate(op.arranged(bound, axes), sample, 1)[0]) for bound in (lower, upper))
    if not (below | above).any():
        return _Box(box, box, variable, np.zeros(variable.size))
    base = op.where(array(below, axes), lower, op.where(array(above, axes), upper, 0))
    span = op.where(array(below & above, axes), op.sub(upper, lower), array(np.where(above, -1, 1), axes))
    return _Box(box, op.add(base, op.mul(span, box)), op.div(op.sub(variable, base), span), below.astype(int) + above)


def _region(variable: Node) -> _Box:
    symbol, axis, box = variable.symbol, variable.axes[-1], unknown(Symbol("box"), variable.axes)
    ends = np.ones(variable.shape)
    if symbol.region == "simplex":
        summed = total(box, [axis])
        return _Box(box, op.div(box, summed), variable, ends, op.mul(-10, op.square(op.sub(summed, 1))))
    if symbol.region == "ordered":
        base = symbol.low if np.isfinite(symbol.low) else 0
        ends[..., 0] = np.isfinite(symbol.low)
        earlier = select(variable, {axis: op.apply("maximum", op.sub(positions(axis), 1), 0)})
        back = op.sub(variable, op.where(op.compare("==", positions(axis), 0), base, earlier))
        return _Box(box, op.apply("minimum", op.add(base, cumulative_sum(box, axis)), number(symbol.high)), back, ends)
    rows, columns = np.triu_indices(len(axis), 1)
    pairs, matrix, place = fresh_axis(len(rows)), variable.axes[-2:], np.zeros((len(axis), len(axis)))
    place[rows, columns] = place[columns, rows] = np.arange(len(rows))
    box = unknown(Symbol("box"), (*variable.axes[:-2], pairs))
    back = select(variable, {matrix[0]: array(rows, (pairs,)), matrix[1]: array(columns, (pairs,))})
    value = op.where(identity(*matrix), 1, select(box, {pairs: array(place, matrix)}))
    return _Box(box, value, back, np.zeros(box.size))


def flattened(parts: Sequence[np.ndarray], count: int) -> np.ndarray:
    return np.concatenate([np.empty((count, 0)), *(part.reshape(count, -1) for part in parts)], axis=1)


def _unflattened(nodes: Sequence[Node], flat: np.ndarray) -> dict[Node, np.ndarray]:
    edges = np.cumsum([0, *(node.size for node in nodes)])
    return {x: flat[:, a:b].reshape(len(flat), *x.shape) for x, a, b in zip(nodes, edges, edges[1:], strict=False)}


class Landscape:
    """Points come in batches: `u` has a row of free coordinates for each, and `states` a row of discrete values.

    One row of `states` serves a whole batch. `sample` is any one point of the support.
    """

    def __init__(self, joint: Joint, sample: Bindings) -> None:
        self.discrete = [v for v in joint.unknowns if v.symbol.discrete]
        self.continuous = [v for v in joint.unknowns if not v.symbol.discrete]
        boxes, constraints = {}, joint.constraints
        for variable in reversed(self.continuous):
            if variable.symbol.region:
                boxes[variable] = _region(variable)
                continue
            own = tuple(test for test in constraints if variable in test.unknowns)
            bounds = bounds_of(variable, own)
            boxes[variable] = _between(variable, bounds.lower, bounds.upper, sample)
            others = [test for test in constraints if test not in own]
            constraints = Joint().plus(constraints=[*others, *bounds.implied, *bounds.unsolved]).constraints
            constraints = tuple(test for test in constraints if test.unknowns)
        values: dict[Node, Node] = {}
        for variable in self.continuous:
            values[variable] = op.arranged(rewriter(values)(boxes[variable].value), variable.axes)
        own_boxes = [boxes[variable] for variable in self.continuous]
        self.in_boxes = rewriter(values)
        self.boxes = [each.box for each in own_boxes]
        self.ends = flattened([each.ends for each in own_boxes], 1)[0]
        self.names = [name for v in self.continuous for name in element_names(v.symbol.name, boxes[v].box.axes)]
        terms = (*map(self.in_boxes, joint.terms), *(each.penalty for each in own_boxes))
        height = Joint(terms=terms, constraints=tuple(map(self.in_boxes, constraints))).log_density()
        slopes = gradient(grand_total(terms), self.boxes)
        self._numerical = np.flatnonzero(flattened([np.full(b.size, b not in slopes) for b in self.boxes], 1))
        self._height = Evaluator([height])
        self._slopes = Evaluator([height, *(slopes.get(box, op.arranged(ZERO, box.axes)) for box in self.boxes)])
        self._back = Evaluator([op.arranged(each.back, each.box.axes) for each in own_boxes])

    def located(self, values: Bindings, count: int) -> tuple[np.ndarray, np.ndarray]:
        """`u` and `states` for values of the unknowns."""
        box = flattened(self._back.over(values, count), count)
        with np.errstate(invalid="ignore"):
            u = np.choose(self.ends.astype(int), [box, np.sqrt(box), np.arcsin(np.sqrt(box))])
        states = [np.broadcast_to(values[v], (count, *v.shape)) for v in self.discrete]
        return u, flattened(states, count)

    def _bindings(self, u: np.ndarray, states: np.ndarray) -> Bindings:
        box = np.choose(self.ends.astype(int), [u, u**2, np.sin(u) ** 2])
        return _unflattened(self.boxes, box) | _unflattened(self.discrete, states)

    def values(self, nodes: Sequence[Node], u: np.ndarray, states: np.ndarray) -> list[np.ndarray]:
        return Evaluator([self.in_boxes(node) for node in nodes]).over(self._bindings(u, states), len(u))

    def heights(self, u: np.ndarray, states: np.ndarray) -> np.ndarray:
        return self._height.over(self._bindings(u, states), max(len(u), len(states)))[0]

    def sloped(self, u: np.ndarray, states: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Heights and gradients. Where the graph has no derivative, differences are taken on the given scale."""
        heights, *parts = self._slopes.over(self._bindings(u, states), len(u))
        slopes = flattened(parts, len(u)) * np.choose(self.ends.astype(int), [1, 2 * u, np.sin(2 * u)])
        if len(own := self._numerical):
            steps = 1e-3 * scale[own]
            shifts = np.zeros((len(own), u.shape[1]))
            shifts[np.arange(len(own)), own] = steps
            for row, point in enumerate(u):
                near = self.heights(np.concatenate([point + k * shifts for k in _STENCIL]), states)
                slopes[row, own] = np.array(list(_STENCIL.values())) @ near.reshape(len(_STENCIL), -1) / steps
        return heights, slopes

    def nearest_ends(self, u: np.ndarray) -> np.ndarray:
        """The coordinates of the nearest bounds; NaN where there is none."""
        return np.choose(self.ends.astype(int), [np.nan, 0, np.round(u / (np.pi / 2)) * (np.pi / 2)])
