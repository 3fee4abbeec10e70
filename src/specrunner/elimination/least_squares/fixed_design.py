"""Squares whose design is fixed, read into one sparse matrix: other unknowns then only weight its rows."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from scipy import sparse

from specrunner import budgets
from specrunner.elimination.access import accessed_positions, accesses_of, flat_positions
from specrunner.elimination.factors import factors_of
from specrunner.elimination.gaussian import SquaredResidual, intercept_of
from specrunner.elimination.least_squares.dense import as_vector
from specrunner.elimination.repeated_rows import kinds_of_rows
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import concatenate, rebuild, select, substitute
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.evaluation import constant_value, whole_values
from specrunner.graph.nodes import ONE, Node, Symbol, in_order, positions, unknown, unknowns_of, walk
from specrunner.graph.operations import OPERATIONS


class NotFixed(Exception):
    """Other unknowns do more to the design than weight its rows and scale its variables."""


@frozen
class Design:
    """The term −Σ weights[kinds] × (rows @ x)² / 2, where x[0] is 1. `weights` is a vector."""

    rows: sparse.csr_array
    kinds: np.ndarray
    weights: Node


@frozen
class FixedDesign:
    """A design, and the `columns` of each variable, which stand for that variable times its entry in `scales`.

    The variables are the block's, and those that are `given`, such as a mean whose prior is not normal.
    """

    design: Design
    columns: dict[Node, np.ndarray]
    scales: dict[Node, Node]
    given: list[Node]


def read_design(block: Sequence[Node], squares: Sequence[SquaredResidual]) -> FixedDesign:
    """These squares of residuals that are affine in the block. Raises `NotFixed`."""
    offsets = [intercept_of(square.residual, block) for square in squares]
    given = in_order(unknowns_of(offsets))
    if sum(variable.size for variable in given) > budgets.GRID_DIMENSIONS:
        raise NotFixed
    variables = [*block, *given]
    ends = np.cumsum([1, *(variable.size for variable in variables)])
    columns = {variable: np.arange(*ends[i : i + 2]) for i, variable in enumerate(variables)}
    slopes = [
        {v: _slopes(square.residual if v in block else offset, square.axes, v) for v in variables if v in used}
        for square, offset in zip(squares, offsets, strict=True)
        for used in [square.residual.unknowns.intersection(block) | offset.unknowns]
    ]
    scales = dict.fromkeys(variables, ONE)
    scales |= {v: scale for own in slopes for v, (scale, _) in own.items() if scale is not ONE and v in block}
    matrices, kinds, weights = [], [], list[Node]()
    for square, offset, own in zip(squares, offsets, slopes, strict=True):
        constant = _flat(intercept_of(offset, given), square.axes)
        weight = square.weight
        if unscaled := [variable for variable, (scale, _) in own.items() if scale is not scales[variable]]:
            # The prior of z, in a model that uses tau × z.
            if len(own) > 1 or constant.any():
                raise NotFixed
            weight = op.mul(weight, op.square(op.div(own[unscaled[0]][0], scales[unscaled[0]])))
        parts = [own[v][1] if v in own else sparse.coo_array((square.rows, v.size)) for v in variables]
        fixed, varying, kind = _weights(weight, square.axes)
        used = np.flatnonzero(fixed)
        matrix = sparse.hstack([sparse.coo_array(constant[:, None]), *parts], format="csr")
        matrices.append(sparse.diags_array(np.sqrt(fixed[used])) @ matrix[used])
        if varying not in weights:
            weights.append(varying)
        kinds.append(kind[used] + sum(earlier.size for earlier in weights[: weights.index(varying)]))
    rows = sparse.vstack(matrices, format="csr")
    rows.eliminate_zeros()
    if not np.isfinite(rows.data).all():
        raise NotFixed
    return FixedDesign(Design(rows, np.concatenate(kinds), joined(weights)), columns, scales, given)


def joined(parts: Collection[Node]) -> Node:
    """Scalars and vectors end to end. Picking from the result does not repeat their arithmetic for each pick."""
    return concatenate([as_vector(part, part.axes) for part in parts], fresh_axis(sum(part.size for part in parts)))


def _flat(constant: Node, axes: tuple[Axis, ...]) -> np.ndarray:
    return constant_value(op.arranged(constant, axes)).ravel()


def _weights(weight: Node, axes: tuple[Axis, ...]) -> tuple[np.ndarray, Node, np.ndarray]:
    """A weight as a constant for each row, the distinct factors that depend on unknowns, and which each row has."""
    fixed = _flat(op.mul(*(factor for factor in factors_of(weight) if not factor.unknowns)), axes)
    varying = op.mul(*(factor for factor in factors_of(weight) if factor.unknowns))
    if (fixed < 0).any():
        fixed, varying = -fixed, op.neg(varying)
    if not (fixed >= 0).all():
        raise NotFixed
    if not varying.axes:
        return fixed, varying, np.zeros(len(fixed), dtype=int)
    varying, rows = as_vector(op.spread(varying, axes), axes)
    assert rows
    first, kinds = kinds_of_rows(varying, rows) or (positions(rows),) * 2
    return fixed, select(varying, {rows: first}), whole_values(kinds)


def _slopes(residual: Node, axes: tuple[Axis, ...], variable: Node) -> tuple[Node, sparse.coo_array]:
    """The slopes of the residual's elements in the variable's, as a positive scalar times a constant matrix."""
    scales, parts = zip(*_slopes_by_use(residual, axes, variable), strict=True)
    (scale, *others), matrix = set(scales), sum(parts[1:], parts[0])
    # Dividing by the scale must be safe almost everywhere, which it is not if that can be 0 over a range.
    steps = any(OPERATIONS[node.op].smoothness != "smooth" for node in walk([scale]) if node.args and node.unknowns)
    if others or steps or value_bounds(scale)[0] < 0:
        raise NotFixed
    return scale, matrix


def _slopes_by_use(residual: Node, axes: tuple[Axis, ...], variable: Node) -> Iterator[tuple[Node, sparse.coo_array]]:
    rows = flat_positions(axes).size
    if accesses := accesses_of(residual, variable):
        stand_ins = {access: unknown(Symbol("element"), access.axes) for access in accesses}
        plain = substitute(residual, stand_ins)
        for access, stand_in in stand_ins.items():
            scale, slope = _scale_and_constant(affine_slope(plain, {stand_in: ONE}))
            places = np.arange(rows), _flat(accessed_positions(access, variable), axes).astype(int)
            yield scale, sparse.coo_array((_flat(slope, axes), places), shape=(rows, variable.size))
        return
    if max(rows, variable.size) * variable.size > budgets.DESIGN_MATRIX_CELLS / 4:
        raise NotFixed
    elements = fresh_axis(variable.size)
    seed = op.compare("==", flat_positions(variable.axes), positions(elements))
    scale, slope = _scale_and_constant(affine_slope(residual, {variable: seed}))
    yield scale, sparse.coo_array(_flat(slope, (*axes, elements)).reshape(rows, -1))


def _scale_and_constant(product: Node | None) -> tuple[Node, Node]:
    """A product as a scalar that holds all its unknowns, and a constant."""
    if product is None:
        raise NotFixed
    scales, constants = [], []
    for factor in factors_of(product):
        if not factor.unknowns:
            constants.append(factor)
        elif not factor.axes:
            scales.append(factor)
        elif factor.op in ("dot", "sum", "cumsum", "gather", "scatter"):
            inner, arguments = zip(
                *(_scale_and_constant(x) if x.unknowns else (ONE, x) for x in factor.args), strict=True
            )
            scales += inner
            constants.append(rebuild(factor, arguments))
        else:
            raise NotFixed
    return op.mul(*scales), op.spread(op.mul(*constants), product.axes)
