"""Unknowns that are jointly Gaussian given the others, integrated out by weighted least squares.

Residuals stay residuals throughout: expanding their squares would cancel for data far from zero.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.elimination.access import flat_positions, sole_access, summed_by_element
from specrunner.elimination.factors import Joint, factors_of, involving, summands
from specrunner.elimination.orthogonal import OrthogonalBasis, constant_slopes, orthonormalising_matrix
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
from specrunner.graph.decimals import is_exact
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import ONE, PI, ZERO, Node, Symbol, array, positions, unknown, walk
from specrunner.model.distributions import Distribution, standard
from specrunner.model.distributions.boxed import BoxedNormal
from specrunner.model.distributions.variables import variable_of
from specrunner.numerics.rank import condition_number, has_nearly_parallel_columns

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
    """The terms that replace the block's, and each unknown as an affine function of standard normal noise.

    Unknowns that have bounds are the elements of a vector in `laws`, in which the others are affine too.
    """

    terms: tuple[Node, ...]
    definitions: dict[Node, Node]
    full_rank: bool | None = True  # None if floating point cannot tell
    condition: float = 1.0
    laws: dict[Node, Distribution] = field(default_factory=dict)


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


def marginalise(
    block: Sequence[Node], joint: Joint, box: Mapping[Node, tuple[Node, Node]] | None = None
) -> GaussianIntegral | None:
    """The integral over a block from `largest_block`; None if it is too large to be worth taking.

    `box` gives the lower and upper bounds of one or two of its elements.
    """
    box = box or {}
    recognised = squares_in(block, joint)
    assert recognised
    squares, terms = recognised
    definitions: dict[Node, Node] = {}
    free = [variable for variable in block if variable not in box]
    effects = _group_effects(free, squares) if free else []
    for i, variable in enumerate(effects):
        squares, term, definitions[variable] = _integrate_by_group(variable, effects[i + 1 :], squares)
        terms.append(term)
    block = [*(variable for variable in free if variable not in effects), *box]
    size = sum(variable.size for variable in block)
    rows = sum(square.rows for square in squares)
    if size > budgets.DENSE_GAUSSIAN_BLOCK or rows * size > budgets.DESIGN_MATRIX_CELLS:
        return None
    if not block:
        terms += [op.spread(op.mul(-0.5, s.weight, op.square(s.residual)), s.axes) for s in squares]
        return GaussianIntegral(tuple(terms), definitions)
    dense = _least_squares(block, [_with_fewer_rows(square, block) for square in squares], box)
    return replace(dense, terms=(*terms, *dense.terms), definitions=definitions | dense.definitions)


def orthogonal_basis(block: Sequence[Node], joint: Joint) -> OrthogonalBasis | None:
    """Coefficients in which the block's design is well conditioned; None if it is singular, or not constant.

    Raises `OverflowError` if it is too large for decimal arithmetic.
    """
    squares = (squares_in(block, joint) or ([], []))[0]
    places, size = _design_columns(block), sum(variable.size for variable in block)
    new = unknown(Symbol("coefficients"), (fresh_axis(size),))
    slopes = [constant_slopes(op.arranged(square.residual, square.axes), places, new) for square in squares]
    if not squares or None in slopes:
        return None
    if (size + sum(square.rows for square in squares)) * size**2 > budgets.DECIMAL_PRODUCTS:
        raise OverflowError
    point = random_point(joint.unknowns)
    weights = [evaluate(op.arranged(square.weight, square.axes), point, 1)[0] for square in squares]
    designs = list(filter(None, slopes))
    matrix = orthonormalising_matrix(designs, weights)
    return None if matrix is None else OrthogonalBasis(places, new, matrix, all(map(is_exact, designs)))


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


def _least_squares(
    block: Sequence[Node], squares: list[SquaredResidual], box: Mapping[Node, tuple[Node, Node]]
) -> GaussianIntegral:
    """The integral over the whole block at once, from the QR decomposition of its weighted design. The box is last."""
    if not squares:
        return GaussianIntegral((), {}, full_rank=False)
    size = sum(variable.size for variable in block)
    columns, unknowns = fresh_axis(size + 1), fresh_axis(size)
    places = _design_columns(block)
    scaled_parts, plain_parts = [], []
    for square in squares:
        overall, matrix, rows = _weighted_design(square, places, columns)
        scaled_parts.append((op.mul(op.sqrt(overall), matrix), rows))
        plain_parts.append((matrix, rows))
    stacked = fresh_axis(sum(len(rows) if rows else 1 for _, rows in scaled_parts))
    weighted = concatenate(scaled_parts, stacked)
    r = matrix_function("triangular", weighted, stacked, columns)
    terms = [op.mul(-0.5, op.square(element(r, [size, size], [columns.twin, columns])))]
    free = size - sum(variable.size for variable in box)
    parts: list[tuple[Node, Axis | None]] = []
    laws: dict[Node, Distribution] = {}
    inner = fresh_axis(free) if box else unknowns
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
        terms.append(total(op.sub(_HALF_LOG_TWO_PI, op.apply("logabs", diagonal(root, inner)))))
        whitened = select(op.sub(standard_noise((inner,)), offset), {inner: positions(inner.twin)})
        parts.insert(0, (dot(matrix_function("inverse", root, inner, inner.twin), whitened, inner.twin), inner))
    values = concatenate(parts, unknowns) if box else parts[0][0]
    definitions = {
        variable: op.arranged(select(values, {unknowns: place}), variable.axes) for variable, place in places.items()
    }
    designs = [
        _typical(op.arranged(select(whole, {columns: first}), (stacked, inner)))
        for whole in (concatenate(plain_parts, stacked), weighted)
        if free
    ]
    if not designs or designs[0] is None or designs[1] is None:
        return GaussianIntegral(tuple(terms), definitions, laws=laws)
    return GaussianIntegral(tuple(terms), definitions, _has_full_rank(designs[0]), condition_number(designs[1]), laws)


def _boxed_law(r: Node, columns: Axis, box: Mapping[Node, tuple[Node, Node]]) -> BoxedNormal:
    """The law of the last unknowns, from their own rows of the triangular factor."""
    count = sum(variable.size for variable in box)
    axis, own, rows = fresh_axis(count), fresh_axis(count + 1), fresh_axis(count + 2)
    start = len(columns) - len(own)
    corner = select(r, {columns.twin: op.add(positions(axis), start), columns: op.add(positions(own), start)})
    sides = [[_as_vector(op.arranged(ends[i], v.axes), v.axes) for v, ends in box.items()] for i in (0, 1)]
    lower, upper = (concatenate(side, axis) for side in sides)
    bounds = [(concatenate([*side, (ZERO, None)], own), None) for side in sides]
    return BoxedNormal(concatenate([(corner, axis), *bounds], rows), rows, own, axis, lower, upper)


def _as_vector(x: Node, axes: tuple[Axis, ...]) -> tuple[Node, Axis | None]:
    """x with these axes flattened into one, and that axis."""
    if len(axes) <= 1:
        return x, axes[0] if axes else None
    rows = fresh_axis(math.prod(map(len, axes)))
    indices = np.unravel_index(np.arange(len(rows)), tuple(map(len, axes)))
    return select(x, {axis: array(index, (rows,)) for axis, index in zip(axes, indices, strict=True)}), rows


def _typical(design: Node) -> np.ndarray | None:
    """The design at one typical value of the other unknowns; None if no value speaks for the rest."""
    if any(other.symbol.discrete or other.symbol.region for other in design.unknowns):
        return None
    matrix = evaluate(design, random_point(design.unknowns), 1)[0]
    return matrix if np.isfinite(matrix).all() else None


def _has_full_rank(matrix: np.ndarray) -> bool | None:
    """Whether the columns are independent; None if rounding hides it."""
    if condition_number(matrix) < 1 / budgets.RANK_TOLERANCE:
        return True
    norms = np.linalg.norm(matrix, axis=0)
    return None if len(matrix) >= len(norms) and norms.all() and has_nearly_parallel_columns(matrix / norms) else False
