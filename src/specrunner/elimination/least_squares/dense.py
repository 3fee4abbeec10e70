"""A normal block integrated out all at once, from the triangular factor of its weighted design."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.elimination.access import flat_positions, side_by_side
from specrunner.elimination.factors import factors_of
from specrunner.elimination.gaussian import (
    HALF_LOG_TWO_PI,
    GaussianIntegral,
    SquaredResidual,
    intercept_of,
    is_affine,
    standard_noise,
)
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import (
    concatenate,
    diagonal,
    dot,
    element,
    matrix_function,
    reweighted,
    select,
    substitute,
    total,
)
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.bounds import random_point, value_bounds
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.evaluation import constant_value, evaluate
from specrunner.graph.nodes import ONE, ZERO, Node, Symbol, array, positions, unknown, walk
from specrunner.model.distributions import Distribution
from specrunner.model.distributions.boxed import BoxedNormal
from specrunner.model.distributions.variables import variable_of
from specrunner.numerics.rank import condition_number, has_full_rank
from specrunner.numerics.weighted_rows import WeightedRows

_ROUNDING = 1e-15  # a few times that of one operation, as QR has


def least_squares(
    block: Sequence[Node], squares: list[SquaredResidual], box: Mapping[Node, tuple[Node, Node]], reweight: bool
) -> GaussianIntegral:
    """The integral over the whole block at once, from the QR decomposition of its weighted design. The box is last.

    With `reweight`, neighbouring nodes share a decomposition if only the weights of whole squares differ between them.
    """
    if not squares:
        return GaussianIntegral((), {}, full_rank=False)
    size = sum(variable.size for variable in block)
    columns = fresh_axis(size + 1)
    places = side_by_side(block)
    parts = [_weighted_design(square, places, columns) for square in squares]
    counts = [len(rows) if rows else 1 for _, _, rows in parts]
    stacked = fresh_axis(sum(counts))
    plain = concatenate([(matrix, rows) for _, matrix, rows in parts], stacked)
    weighted = concatenate([(op.mul(op.sqrt(weight), matrix), rows) for weight, matrix, rows in parts], stacked)
    if reweight and not plain.unknowns:
        constant = WeightedRows(constant_value(plain).T, np.repeat(np.arange(len(parts)), counts))
        r = reweighted(
            constant, concatenate([(weight, None) for weight, _, _ in parts], fresh_axis(len(parts))), columns
        )
    else:
        r = matrix_function("triangular", weighted, stacked, columns)
    terms, values, laws = solved(r, box)
    assert values
    definitions = {v: op.arranged(select(values, {values.axes[0]: place}), v.axes) for v, place in places.items()}
    free = fresh_axis(size - sum(variable.size for variable in box))
    designs = [
        typical_value(op.arranged(select(whole, {columns: flat_positions((free,))}), (stacked, free)))
        for whole in (plain, weighted)
        if len(free)
    ]
    integral = GaussianIntegral(tuple(terms), definitions, laws=laws, rounding=rounding_of(r, values))
    if not designs or designs[0] is None or designs[1] is None:
        return integral
    return replace(integral, full_rank=has_full_rank(designs[0]), condition=condition_number(designs[1]))


def rounding_of(r: Node, values: Node | None) -> Node:
    """How far rounding may move the weighted residuals, which is in proportion to the terms that cancel in them."""
    rows, columns = r.axes[-2:]
    sizes = concatenate([(op.apply("abs", values), values.axes[0]), (ONE, None)], columns) if values else ONE
    return op.mul(_ROUNDING, total(op.mul(sizes, op.sqrt(total(op.square(r), [rows])))))


def rounding_in_rows(variables: Sequence[Node], squares: Sequence[SquaredResidual]) -> Node:
    """The same for the terms of variables that are in no final factor, such as slopes by group on Unix time."""
    sizes = []
    for square in squares:
        for variable in (variable for variable in variables if variable in square.residual.unknowns):
            term = affine_slope(square.residual, {variable: variable})
            assert term
            sizes.append(op.sqrt(total(op.spread(op.scaled(square.weight, op.square(term)), square.axes))))
    return op.mul(_ROUNDING, op.add(*sizes))


def solved(r: Node, box: Mapping[Node, tuple[Node, Node]]) -> tuple[list[Node], Node | None, dict[Node, Distribution]]:
    """From the triangular factor of a design: the terms of the log integral, the vector of unknowns, and the box's law.

    The factor's columns are the free unknowns, then those in the box, then the residuals where all of them are 0.
    """
    columns = r.axes[-1]
    size = len(columns) - 1
    terms = [op.mul(-0.5, op.square(element(r, [size, size], [columns.twin, columns])))]
    if not size:
        return terms, None, {}
    free = size - sum(variable.size for variable in box)
    parts: list[tuple[Node, Axis | None]] = []
    laws: dict[Node, Distribution] = {}
    inner = fresh_axis(free)
    first = flat_positions((inner,))
    offset = select(r, {columns.twin: first, columns: op.as_node(size)})
    if box:
        law = _boxed_law(r, columns, box)
        boxed = variable_of(", ".join(variable.symbol.name for variable in box), law, law.event)
        coupling = select(r, {columns.twin: first, columns: op.add(positions(law.axis), free)})
        offset, parts, laws = op.add(offset, dot(coupling, boxed, law.axis)), [(boxed, law.axis)], {boxed: law}
        terms.append(law.log_normaliser())
    if free:
        root = select(r, {columns.twin: first, columns: flat_positions((inner.twin,))})
        terms.append(total(op.sub(HALF_LOG_TWO_PI, op.apply("logabs", diagonal(root, inner)))))
        whitened = select(op.sub(standard_noise((inner,)), offset), {inner: positions(inner.twin)})
        parts.insert(0, (dot(matrix_function("inverse", root, inner, inner.twin), whitened, inner.twin), inner))
    return terms, concatenate(parts, fresh_axis(size)) if box else parts[0][0], laws


def _boxed_law(r: Node, columns: Axis, box: Mapping[Node, tuple[Node, Node]]) -> BoxedNormal:
    """The law of the last unknowns, from their own rows of the triangular factor."""
    count = sum(variable.size for variable in box)
    axis, own, rows = fresh_axis(count), fresh_axis(count + 1), fresh_axis(count + 2)
    start = len(columns) - len(own)
    corner = select(r, {columns.twin: op.add(positions(axis), start), columns: op.add(positions(own), start)})
    sides = [[as_vector(op.arranged(ends[i], v.axes), v.axes) for v, ends in box.items()] for i in (0, 1)]
    lower, upper = (concatenate(side, axis) for side in sides)
    bounds = [(concatenate([*side, (ZERO, None)], own), None) for side in sides]
    return BoxedNormal(concatenate([(corner, axis), *bounds], rows), rows, own, axis, lower, upper)


def with_fewer_rows(square: SquaredResidual, block: Sequence[Node]) -> SquaredResidual:
    """An equal square with one row for each coefficient, if other unknowns enter only through coefficients.

    Without this, `X @ (keep * size)` would need every row for every choice of `keep`.
    """
    steepness = affine_slope(square.residual, dict.fromkeys(block, ONE))
    if not (steepness and steepness.unknowns) or any(f.axes and f.unknowns for f in factors_of(square.weight)):
        return square

    def by_row(node: Node) -> bool:
        return bool(node.unknowns) and not set(node.axes).isdisjoint(square.axes)

    shared = [node for node in walk([square.residual], by_row) if node.unknowns and not by_row(node)]
    stand_ins = {node: unknown(Symbol("coefficient"), node.axes) for node in shared}
    plain = SquaredResidual(square.weight, substitute(square.residual, stand_ins), square.axes)
    coefficients = list(stand_ins.values())
    size = sum(node.size for node in shared)
    worthwhile = 2 * size < square.rows < budgets.DESIGN_MATRIX_CELLS / (size + 1)
    if not (worthwhile and plain.residual.unknowns <= set(coefficients) and is_affine(plain.residual, coefficients)):
        return square
    columns = fresh_axis(size + 1)
    overall, matrix, rows = _weighted_design(plain, side_by_side(coefficients), columns)
    assert rows
    parts = [*(as_vector(node, node.axes) for node in shared), (ONE, None)]
    rotated = fresh_axis(len(rows))
    residual = dot(select(matrix, {rows: positions(rotated)}), concatenate(parts, columns), columns)
    return SquaredResidual(overall, residual, (rotated,))


def _weighted_design(
    square: SquaredResidual, places: dict[Node, Node], columns: Axis
) -> tuple[Node, Node, Axis | None]:
    """The weight that all rows share, the design weighted by the rest, and the axis of its rows.

    The last column of the design holds the residuals where the variables are 0.
    """
    seeds = {variable: op.compare("==", place, positions(columns)) for variable, place in places.items()}
    design = affine_slope(square.residual, seeds)
    assert design
    at_zero = intercept_of(square.residual, places)
    design = op.where(op.compare("==", positions(columns), len(columns) - 1), at_zero, design)
    by_row = op.mul(*(factor for factor in factors_of(square.weight) if factor.axes))
    overall = op.mul(*(factor for factor in factors_of(square.weight) if not factor.axes))
    if value_bounds(overall)[1] <= 0:
        overall, by_row = op.neg(overall), op.neg(by_row)
    matrix, rows = as_vector(op.spread(op.scaled(op.sqrt(by_row), design), (*square.axes, columns)), square.axes)
    if rows and len(rows) > len(columns):
        # What does not depend on the other unknowns is reduced once, however many rows there are.
        matrix, rows = matrix_function("triangular", matrix, rows, columns), columns.twin
    return overall, matrix, rows


def as_vector(x: Node, axes: tuple[Axis, ...]) -> tuple[Node, Axis | None]:
    """x with these axes flattened into one, and that axis."""
    if len(axes) <= 1:
        return x, axes[0] if axes else None
    rows = fresh_axis(math.prod(map(len, axes)))
    indices = np.unravel_index(np.arange(len(rows)), tuple(map(len, axes)))
    return select(x, {axis: array(index, (rows,)) for axis, index in zip(axes, indices, strict=True)}), rows


def typical_value(node: Node) -> np.ndarray | None:
    """The node at one typical value of the other unknowns; None if no value speaks for the rest."""
    if any(other.symbol.discrete or other.symbol.region for other in node.unknowns):
        return None
    matrix = evaluate(node, random_point(node.unknowns), 1)[0]
    return matrix if np.isfinite(matrix).all() else None
