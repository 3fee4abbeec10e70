"""Maps that reach the bounds, for optimisers: a mode on a boundary becomes an ordinary one. No Jacobian enters.

An unknown is first written in terms of a box: a fraction between its bounds, or a distance from its only bound.
The line is then folded onto the box, by sin² u or by u².
"""

import numpy as np

from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import cumulative_sum, identity, select, total
from specrunner.graph.axes import fresh_axis
from specrunner.graph.evaluation import Bindings, evaluate
from specrunner.graph.nodes import ZERO, Node, Symbol, array, number, positions, unknown


@frozen
class Box:
    """`value` is an unknown in terms of `coordinates` and earlier unknowns, and `inverse` is the reverse.

    `ends` counts each coordinate's bounds. `penalty` pins a direction of the box that changes nothing.
    """

    coordinates: Node
    value: Node
    inverse: Node
    ends: np.ndarray
    penalty: Node = ZERO


def fold(u: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Box coordinates from free ones."""
    return np.choose(ends, [u, u**2, np.sin(u) ** 2])


def fold_slope(u: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The derivative of `fold`."""
    return np.choose(ends, [1, 2 * u, np.sin(2 * u)])


@np.errstate(invalid="ignore")
def unfold(box: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Free coordinates from box ones, in the first fold: from 0 up, and at most π/2 between two bounds."""
    return np.choose(ends, [box, np.sqrt(box), np.arcsin(np.sqrt(box))])


def interval_box(variable: Node, lower: Node, upper: Node, sample: Bindings) -> Box:
    """The box of an unknown with these bounds. Which of them are finite is read at `sample`, a point of the support."""
    axes, box = variable.axes, unknown(Symbol("box"), variable.axes)
    below, above = (np.isfinite(evaluate(op.arranged(bound, axes), sample, 1)[0]) for bound in (lower, upper))
    if not (below | above).any():
        return Box(box, box, variable, np.zeros(variable.size))
    base = op.where(array(below, axes), lower, op.where(array(above, axes), upper, 0))
    span = op.where(array(below & above, axes), op.sub(upper, lower), array(np.where(above, -1, 1), axes))
    return Box(box, op.add(base, op.mul(span, box)), op.div(op.sub(variable, base), span), below.astype(int) + above)


def region_box(variable: Node) -> Box:
    """The box of a simplex (unnormalised weights), an ordered vector (its gaps) or a symmetric matrix (its pairs)."""
    symbol, axis, box = variable.symbol, variable.axes[-1], unknown(Symbol("box"), variable.axes)
    ends = np.ones(variable.shape)
    if symbol.region == "simplex":
        summed = total(box, [axis])
        return Box(box, op.div(box, summed), variable, ends, op.mul(-10, op.square(op.sub(summed, 1))))
    if symbol.region == "ordered":
        base = symbol.low if np.isfinite(symbol.low) else 0
        ends[..., 0] = np.isfinite(symbol.low)
        earlier = select(variable, {axis: op.apply("maximum", op.sub(positions(axis), 1), 0)})
        gaps = op.sub(variable, op.where(op.compare("==", positions(axis), 0), base, earlier))
        return Box(box, op.apply("minimum", op.add(base, cumulative_sum(box, axis)), number(symbol.high)), gaps, ends)
    has_unit_diagonal = symbol.region == "correlation"
    rows, columns = np.triu_indices(len(axis), int(has_unit_diagonal))
    pairs, matrix, place = fresh_axis(len(rows)), variable.axes[-2:], np.zeros((len(axis), len(axis)))
    place[rows, columns] = place[columns, rows] = np.arange(len(rows))
    box = unknown(Symbol("box"), (*variable.axes[:-2], pairs))
    above_diagonal = select(variable, {matrix[0]: array(rows, (pairs,)), matrix[1]: array(columns, (pairs,))})
    value = op.where(identity(*matrix) if has_unit_diagonal else ZERO, 1, select(box, {pairs: array(place, matrix)}))
    return Box(box, value, above_diagonal, np.zeros(box.size))
