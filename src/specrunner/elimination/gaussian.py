"""Unknowns that are jointly Gaussian given the others, integrated out by weighted least squares.

Residuals stay residuals throughout: expanding their squares would cancel for data far from zero.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.elimination.access import flat_positions, sole_access, summed_by_element
from specrunner.elimination.factors import Joint, factors_of, involving, summands
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import (
    concatenate,
    diagonal,
    dot,
    element,
    matrix_function,
    rewriter,
    select,
    substitute,
    total,
)
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.bounds import random_point, value_bounds
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import ONE, PI, ZERO, Node, Symbol, array, positions, unknown, walk
from specrunner.model.distributions import standard
from specrunner.model.distributions.variables import variable_of
from specrunner.numerics.rank import has_nearly_parallel_columns

_STANDARD_NORMAL = standard("Normal", mean=0, sd=1)
_HALF_LOG_TWO_PI = op.div(op.log(op.mul(2, PI)), 2)


@dataclass(frozen=True)
class SquaredResidual:
    """The term −weight × residual² / 2, summed over `axes`."""

    weight: Node
    residual: Node
    axes: tuple[Axis, ...]

    @property
    def rows(self) -> int:
        return math.prod(map(len, self.axes))


@dataclass(frozen=True)
class GaussianIntegral:
    """The terms that replace the block's, and each unknown as an affine function of standard normal noise."""

    terms: tuple[Node, ...]
    definitions: dict[Node, Node]
    full_rank: bool | None = True  # None if floating point cannot tell


def standard_noise(axes: tuple[Axis, ...] = ()) -> Node:
    """A new variable of independent standard normal elements."""
    return variable_of("noise", _STANDARD_NORMAL, axes, forward=True)


def is_noise(variable: Node) -> bool:
    return variable.symbol.law is _STANDARD_NORMAL


def is_affine(node: Node, variables: Sequence[Node]) -> bool:
    return affine_slope(node, dict.fromkeys(variables, ONE)) is not None


def squares_in(block: Sequence[Node], joint: Joint) -> tuple[list[SquaredResidual], list[Node]] | None:
    """The terms in the block as squares of affine residuals, and their parts that do not involve it.

    None if the block is not jointly Gaussian.
    """
    own, varies = joint.split(block)[0], involving(block)
    if own.constraints or any(v.symbol.discrete or v.symbol.region for v in block):
        return None
    squares, rest = [], []
    for part in (part for term in own.terms for part in summands(term, varies)):
        if not varies(part.core):
            rest.append(part.whole())
            continue
        pieces = factors_of(part.core)
        varying = [piece for piece in pieces if varies(piece)]
        if len(varying) == 2 and varying[0] is varying[1]:
            varying = [op.square(varying[0])]
        if len(varying) != 1 or varying[0].op != "pow" or op.rational(varying[0].args[1]) != 2:
            return None
        weight = op.mul(-2, part.coefficient, *(piece for piece in pieces if not varies(piece)))
        if value_bounds(weight)[1] <= 0 or not is_affine(varying[0].args[0], block):
            return None
        squares.append(SquaredResidual(weight, varying[0].args[0], part.axes))
    return squares, rest


def largest_block(joint: Joint, candidates: Sequence[Node]) -> list[Node]:
    """Candidates that are jointly Gaussian given the other unknowns, chosen greedily in the order given."""
    block: list[Node] = []
    alone = [variable for variable in candidates if squares_in([variable], joint)]
    if alone and squares_in(alone, joint):
        return alone
    for variable in alone:
        if squares_in([*block, variable], joint):
            block.append(variable)
    return block


def marginalise(block: Sequence[Node], joint: Joint) -> GaussianIntegral | None:
    """The integral over a block from `largest_block`; None if it is too large to be worth taking."""
    recognised = squares_in(block, joint)
    assert recognised
    squares, terms = recognised
    definitions: dict[Node, Node] = {}
    effects = _group_effects(block, squares)
    for i, variable in enumerate(effects):
        squares, term, definitions[variable] = _integrate_by_group(variable, effects[i + 1 :], squares)
        terms.append(term)
    block = [variable for variable in block if variable not in effects]
    size = sum(variable.size for variable in block)
    rows = sum(square.rows for square in squares)
    if size > budgets.DENSE_GAUSSIAN_BLOCK or rows * size > budgets.DESIGN_MATRIX_CELLS:
        return None
    if not block:
        terms += [op.spread(op.mul(-0.5, s.weight, op.square(s.residual)), s.axes) for s in squares]
        return GaussianIntegral(tuple(terms), definitions)
    dense = _least_squares(block, [_with_fewer_rows(square, block) for square in squares])
    return GaussianIntegral((*terms, *dense.terms), definitions | dense.definitions, dense.full_rank)


def _group_effects(block: Sequence[Node], squares: list[SquaredResidual]) -> list[Node]:
    """The effects of one grouping, such as intercepts and slopes, if they cost less by group than in one matrix."""
    first = block[0]

    def accesses(square: SquaredResidual, variables: Sequence[Node]) -> set[Node | None]:
        used = [(v, sole_access(square.residual, v)) for v in variables if v in square.residual.unknowns]
        return {access and substitute(access, {variable: first}) for variable, access in used}

    effects: list[Node] = []
    for variable in (variable for variable in block if variable.axes == first.axes):
        used = [accesses(square, [*effects, variable]) for square in squares if variable in square.residual.unknowns]
        # One square alone means a flat prior, under which rank must be judged on the whole design.
        if len(used) > 1 and all(len(each) == 1 and None not in each for each in used):
            effects.append(variable)
    size = sum(variable.size for variable in effects)
    others = sum(variable.size for variable in block) - size
    rows = sum(square.rows for square in squares if not square.residual.unknowns.isdisjoint(effects))
    return effects if size**3 > 10 * rows * (others + len(effects)) ** 2 else []


def _integrate_by_group(
    variable: Node, companions: Sequence[Node], squares: list[SquaredResidual]
) -> tuple[list[SquaredResidual], Node, Node]:
    """The squares at the variable's conditional mean, the term that its integral adds, and its definition.

    That mean is written out as affine in the companions, so that they too can be integrated group by group.
    """
    at_zero = rewriter(dict.fromkeys([variable, *companions], ZERO))

    def summed(against: Callable[[Node], Node | None]) -> Node:
        """For each group, the weighted sum over its rows of the variable's slope times `against(residual)`."""
        parts = []
        for square in squares:
            if access := sole_access(square.residual, variable):
                steepness, other = affine_slope(square.residual, {variable: ONE}), against(square.residual)
                assert steepness and other
                products = op.scaled(op.mul(square.weight, steepness), other)
                parts.append(summed_by_element(products, square.axes, access, variable))
        return op.add(*parts)

    precision = summed(partial(affine_slope, seeds={variable: ONE}))
    cross_terms = [op.scaled(summed(partial(affine_slope, seeds={other: ONE})), other) for other in companions]
    mean = op.neg(op.div(op.add(summed(at_zero), *cross_terms), precision))
    at_mean = rewriter({variable: mean})
    return (
        [SquaredResidual(square.weight, at_mean(square.residual), square.axes) for square in squares],
        op.spread(op.sub(_HALF_LOG_TWO_PI, op.div(op.log(precision), 2)), variable.axes),
        op.add(mean, op.div(standard_noise(variable.axes), op.sqrt(precision))),
    )


def _with_fewer_rows(square: SquaredResidual, block: Sequence[Node]) -> SquaredResidual:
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
    overall, matrix, rows = _weighted_design(plain, _design_columns(coefficients), columns)
    assert rows
    parts = [*(_as_vector(node, node.axes) for node in shared), (ONE, None)]
    rotated = fresh_axis(len(rows))
    residual = dot(select(matrix, {rows: positions(rotated)}), concatenate(parts, columns), columns)
    return SquaredResidual(overall, residual, (rotated,))


def _design_columns(variables: Sequence[Node]) -> dict[Node, Node]:
    """The column of each element, with the variables side by side."""
    starts = np.cumsum([0, *(variable.size for variable in variables)])
    return {v: op.add(flat_positions(v.axes), int(start)) for v, start in zip(variables, starts, strict=False)}


def _weighted_design(
    square: SquaredResidual, places: dict[Node, Node], columns: Axis
) -> tuple[Node, Node, Axis | None]:
    """The weight that all rows share, the design weighted by the rest, and the axis of its rows.

    The last column of the design holds the residuals where the variables are 0.
    """
    seeds = {variable: op.compare("==", place, positions(columns)) for variable, place in places.items()}
    design = affine_slope(square.residual, seeds)
    assert design
    at_zero = substitute(square.residual, dict.fromkeys(places, ZERO))
    design = op.where(op.compare("==", positions(columns), len(columns) - 1), at_zero, design)
    by_row = op.mul(*(factor for factor in factors_of(square.weight) if factor.axes))
    overall = op.mul(*(factor for factor in factors_of(square.weight) if not factor.axes))
    if value_bounds(overall)[1] <= 0:
        overall, by_row = op.neg(overall), op.neg(by_row)
    matrix, rows = _as_vector(op.spread(op.scaled(op.sqrt(by_row), design), (*square.axes, columns)), square.axes)
    if rows and len(rows) > len(columns):
        # What does not depend on the other unknowns is reduced once, however many rows there are.
        matrix, rows = matrix_function("triangular", matrix, rows, columns), columns.twin
    return overall, matrix, rows


def _least_squares(block: Sequence[Node], squares: list[SquaredResidual]) -> GaussianIntegral:
    """The integral over the whole block at once, from the QR decomposition of its weighted design."""
    if not squares:
        return GaussianIntegral((), {}, full_rank=False)
    size = sum(variable.size for variable in block)
    columns, unknowns = fresh_axis(size + 1), fresh_axis(size)
    places, leading = _design_columns(block), flat_positions((unknowns,))
    scaled_parts, plain_parts = [], []
    for square in squares:
        overall, matrix, rows = _weighted_design(square, places, columns)
        scaled_parts.append((op.mul(op.sqrt(overall), matrix), rows))
        plain_parts.append((matrix, rows))
    stacked = fresh_axis(sum(len(rows) if rows else 1 for _, rows in scaled_parts))
    r = matrix_function("triangular", concatenate(scaled_parts, stacked), stacked, columns)
    root = select(r, {columns.twin: leading, columns: flat_positions((unknowns.twin,))})
    offset = select(r, {columns.twin: leading, columns: op.as_node(size)})
    residual_term = op.mul(-0.5, op.square(element(r, [size, size], [columns.twin, columns])))
    volume = op.sub(_HALF_LOG_TWO_PI, op.apply("logabs", diagonal(root, unknowns)))
    whitened = select(op.sub(standard_noise((unknowns,)), offset), {unknowns: positions(unknowns.twin)})
    values = dot(matrix_function("inverse", root, unknowns, unknowns.twin), whitened, unknowns.twin)
    definitions = {
        variable: op.arranged(select(values, {unknowns: place}), variable.axes) for variable, place in places.items()
    }
    design = select(concatenate(plain_parts, stacked), {columns: leading})
    full_rank = _has_full_rank(op.arranged(design, (stacked, unknowns)))
    return GaussianIntegral((residual_term, total(volume)), definitions, full_rank)


def _as_vector(x: Node, axes: tuple[Axis, ...]) -> tuple[Node, Axis | None]:
    """x with these axes flattened into one, and that axis."""
    if len(axes) <= 1:
        return x, axes[0] if axes else None
    rows = fresh_axis(math.prod(map(len, axes)))
    indices = np.unravel_index(np.arange(len(rows)), tuple(map(len, axes)))
    return select(x, {axis: array(index, (rows,)) for axis, index in zip(axes, indices, strict=True)}), rows


def _has_full_rank(design: Node) -> bool | None:
    """Whether the columns are independent, at one typical value of the other unknowns; None if rounding hides it."""
    if any(other.symbol.discrete or other.symbol.region for other in design.unknowns):
        return True
    matrix = evaluate(design, random_point(design.unknowns), 1)[0]
    if not np.isfinite(matrix).all():
        return True
    norms = np.linalg.norm(matrix, axis=0)
    if matrix.shape[0] < matrix.shape[1] or not norms.all():
        return False
    if np.linalg.svd(matrix / norms, compute_uv=False)[-1] > budgets.RANK_TOLERANCE:
        return True
    return None if has_nearly_parallel_columns(matrix / norms) else False
