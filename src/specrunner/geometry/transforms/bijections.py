"""One-to-one maps of free coordinates onto the inside of a support, for samplers: each value with its log Jacobian."""

import math

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import (
    concatenate,
    cumulative_sum,
    dot,
    identity,
    reduce_over,
    rename,
    select,
    total,
    without,
)
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ZERO, Node, Symbol, array, number, positions, unknown, walk
from specrunner.graph.operations.logic import SMOOTHED


def coordinates_for(variable: Node, axes: tuple[Axis, ...] | None = None) -> Node:
    """A new unbounded unknown with the variable's name, and its axes unless others are given."""
    return unknown(Symbol(variable.symbol.name), variable.axes if axes is None else axes)


def as_number_if_constant(bound: Node) -> Node:
    """The bound as one number if all its elements are that constant, so that the graph can simplify 0, 1 and ∞."""
    if bound.unknowns:
        return bound
    values = np.unique(constant_value(bound))
    return bound if len(values) > 1 else number(float(values[0]))


def between(free: Node, lower: Node, upper: Node) -> tuple[Node, Node]:
    """An increasing map of the line onto the interval, either end of which may be infinite in any element."""
    share, width = op.apply("invlogit", free), op.sub(upper, lower)
    inside = op.add(op.log(width), op.log(share), op.log(op.apply("invlogit", op.neg(free))))
    both = op.add(lower, op.mul(width, share)), inside
    above, below = (op.add(lower, op.exp(free)), free), (op.sub(upper, op.exp(op.neg(free))), op.neg(free))
    floor, ceiling = _is_finite(lower), _is_finite(upper)
    value, log_jacobian = (
        op.spread(op.where(floor, op.where(ceiling, a, b), op.where(ceiling, c, d)), free.axes)
        for a, b, c, d in zip(both, above, below, (free, ZERO), strict=True)
    )
    return value, log_jacobian


def _is_finite(bound: Node) -> Node:
    if bound.unknowns and {INFINITY, MINUS_INFINITY}.isdisjoint(walk([bound])):
        return op.as_node(1)
    return as_number_if_constant(op.compare("!=", op.apply("abs", bound), INFINITY))


def whole_between(free: Node, lower: Node, upper: Node) -> tuple[Node, Node]:
    """A whole number in (lower, upper], as the floor of a continuous value. It suits a count with a wide posterior."""
    value, log_jacobian = between(
        free, as_number_if_constant(op.add(lower, 1)), as_number_if_constant(op.add(upper, 1))
    )
    return op.apply("floor", value, attr=SMOOTHED), log_jacobian


def increasing(free: Node, lower: Node, upper: Node) -> tuple[Node, Node]:
    """A vector that increases along its last axis, within bounds that are the same for all of that axis."""
    axis = free.axes[-1]
    later = op.compare(">", positions(axis), 0)
    ordered = cumulative_sum(op.where(later, op.exp(free), free), axis)
    value, log_jacobian = between(ordered, lower, upper)
    return value, op.add(log_jacobian, op.scaled(later, free))


def simplex(variable: Node) -> tuple[Node, Node, Node]:
    """The coordinates, the value and the log Jacobian. The coordinates are log odds against the last element."""
    *batch, axis = variable.axes
    fewer = fresh_axis(len(axis) - 1)
    free = coordinates_for(variable, (*batch, fewer))
    log_odds = concatenate([(free, fewer), (ZERO, None)], axis)
    logs = op.sub(log_odds, reduce_over("logsumexp", log_odds, [axis]))
    return free, op.exp(logs), logs


def definite(variable: Node) -> tuple[Node, Node, Node, Node]:
    """The coordinates, the matrix, the log Jacobian and the Cholesky factor.

    Each row of the factor is exp of one coordinate times others, so that these do not depend on the units.
    """
    *batch, rows, columns = variable.axes
    lower = np.tri(len(rows))
    pairs = fresh_axis(int(lower.sum()))
    free = coordinates_for(variable, (*batch, pairs))
    entries = select(free, {pairs: array(np.cumsum(lower) - 1, (rows, columns))})
    logs = select(entries, {columns: positions(rows)})
    unit = op.where(array(lower - np.eye(len(rows)), (rows, columns)), entries, identity(rows, columns))
    root, inner = op.arranged(op.mul(op.exp(logs), unit), variable.axes), fresh_axis(len(rows))
    by_row = rename(root, {columns: inner})
    log_jacobian = op.add(op.log(2), op.mul(len(rows) + 1, logs))
    return free, dot(by_row, rename(by_row, {rows: columns}), inner), total(log_jacobian, [rows]), root


def correlation(variable: Node) -> tuple[Node, Node, Node, Node]:
    """The coordinates, the matrix, the log Jacobian and the Cholesky factor, by way of partial correlations."""
    *batch, rows, columns = variable.axes
    size = len(rows)
    below = np.tril(np.ones((size, size)), -1)
    pairs = fresh_axis(math.comb(size, 2))
    free = coordinates_for(variable, (*batch, pairs))
    place = array(np.maximum(np.cumsum(below) - 1, 0), (rows, columns))
    mask, twice = array(below, (rows, columns)), op.mul(2, select(free, {pairs: place}))
    partial = op.where(mask, op.sub(op.mul(2, op.apply("invlogit", twice)), 1), array(np.eye(size), (rows, columns)))
    # log(1 − tanh²)
    log_rest = op.scaled(
        mask, op.sub(op.log(4), op.add(op.apply("softplus", twice), op.apply("softplus", op.neg(twice))))
    )
    root = op.arranged(
        op.mul(partial, op.exp(op.div(op.sub(cumulative_sum(log_rest, columns), log_rest), 2))), variable.axes
    )
    inner = fresh_axis(size)
    by_row = rename(root, {columns: inner})
    matrix = op.where(array(np.eye(size), (rows, columns)), 1, dot(by_row, rename(by_row, {rows: columns}), inner))
    log_jacobian = total(op.mul(op.div(op.sub(size, positions(columns)), 2), log_rest), without(log_rest.axes, batch))
    return free, matrix, log_jacobian, root
