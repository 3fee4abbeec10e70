"""The integral over a block whose design is fixed: groups go once and for all, and a node factorises what is left."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from specrunner import budgets
from specrunner.elimination.gaussian import GaussianIntegral, SquaredResidual
from specrunner.elimination.least_squares.dense import as_vector, rounding_of, solved, typical_value
from specrunner.elimination.least_squares.fixed_design import Design, NotFixed, joined, read_design
from specrunner.elimination.least_squares.rotation import rotated
from specrunner.elimination.least_squares.sparse_steps import Step, picked, without_groups
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import concatenate, dot, matrix_function, reweighted, select
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.bounds import random_point
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import ONE, Node, array, positions
from specrunner.numerics.matrices import triangular
from specrunner.numerics.rank import condition_number, has_full_rank
from specrunner.numerics.weighted_rows import WeightedRows

# Some columns of a design, and the vector of their values.
type Values = tuple[np.ndarray, Node]


def integrate_fixed_design(
    free: Sequence[Node], squares: Sequence[SquaredResidual], box: Mapping[Node, tuple[Node, Node]]
) -> GaussianIntegral | None:
    """The integral over the free and the boxed unknowns; None unless the design is fixed, and small enough."""
    try:
        fixed = read_design([*free, *box], squares)
    except NotFixed:
        return None
    if any(fixed.scales[variable] is not ONE for variable in box) or _keep_their_ratios(fixed.design.weights):
        return None
    steps = list(_steps(fixed.design, {variable: fixed.columns[variable] for variable in free}))
    design = steps[-1].design if steps else fixed.design
    boxed, given = ([i for variable in some for i in fixed.columns[variable]] for some in (box, fixed.given))
    gone = np.concatenate([[0], boxed, given, *(step.columns for step in steps)])
    dense = np.setdiff1d(np.arange(design.rows.shape[1]), gone)
    size, columns = len(dense), np.concatenate([dense, boxed, given, [0]]).astype(int)
    if size > budgets.DENSE_GAUSSIAN_BLOCK or design.rows.shape[0] * size > budgets.DESIGN_MATRIX_CELLS:
        return None
    matrix, weights = _compressed(design, columns)
    held = joined([*(as_vector(variable, variable.axes)[0] for variable in fixed.given), ONE])
    factor = reweighted(matrix, weights, fresh_axis(len(columns)))
    factor = _at_given(factor, held) if given else factor
    terms, values, laws = solved(factor, box)

    known: list[Values] = [(columns[-held.size :], held), *([(columns[: -held.size], values)] if values else [])]
    known = _back_substituted(steps, known)
    definitions = {
        variable: op.div(_values_of(fixed.columns[variable], known, variable.axes), fixed.scales[variable])
        for variable in (*free, *box)
    }
    terms += [step.term for step in steps] + [op.mul(-v.size, op.log(fixed.scales[v])) for v in free]
    typical, plain = typical_value(weights), matrix.rows[:, :size]
    integral = GaussianIntegral(tuple(terms), definitions, laws=laws, rounding=rounding_of(factor, values))
    if not size or typical is None:
        return integral
    condition = condition_number(np.sqrt(typical)[matrix.kinds, None] * plain)
    return replace(integral, full_rank=_is_determined(plain, dense, fixed.design), condition=condition)


def _back_substituted(steps: Sequence[Step], known: list[Values]) -> list[Values]:
    """The values of the columns that the steps took out, after those of the columns that were left."""
    for step in reversed(steps):
        for _, rows in step.mean:
            rows.resize((len(step.axis), steps[-1].design.rows.shape[1]))  # a later rotation adds columns
        mean = (op.mul(share, _combination(rows, known, step.axis)) for share, rows in step.mean)
        known = [*known, (step.columns, op.spread(op.add(*mean, step.noise), [step.axis]))]
    return known


def _keep_their_ratios(weights: Node) -> bool:
    """Whether unknowns only scale all the weights alike. A closed form may then follow, which must not be rounded."""
    first, second = (evaluate(weights, random_point(weights.unknowns, seed), 1)[0] for seed in range(2))
    return bool(np.allclose(first * second[0], second * first[0], rtol=1e-12, atol=0))


def _is_determined(reduced: np.ndarray, columns: np.ndarray, whole: Design) -> bool | None:
    """Whether these columns, as they are after the others have gone, are independent; None if rounding hides it."""
    slopes = whole.rows[:, 1:]
    with_priors = 1 + slopes[np.diff(slopes.indptr) == 1].indices
    flat = ~np.isin(columns, with_priors)
    if not flat.any():
        return True
    # What the steps left of a column is judged beside its length before them, or their rounding would pass for data.
    before = np.sqrt(np.bincount(whole.rows.indices, whole.rows.data**2, columns.max() + 1))[columns]
    return has_full_rank(reduced[:, flat], np.maximum(before, np.linalg.norm(reduced, axis=0))[flat])


def _steps(design: Design, columns: Mapping[Node, np.ndarray]) -> Iterator[Step]:
    """A step for each vector that can be taken out, the longest first. A table may go column by column."""
    for variable in sorted((v for v in columns if v.axes), key=lambda variable: -variable.size):
        table = np.moveaxis(columns[variable].reshape(variable.shape), int(np.argmin(variable.shape)), 0)
        steps = [without_groups(design, columns[variable])]
        if not steps[0] and table.ndim > 1:
            for part in table:
                steps.append(without_groups(design, part.ravel()))
                design = steps[-1].design if steps[-1] else design
        if not any(steps) and (found := rotated(design, columns[variable])):
            steps = [found[0], without_groups(found[0].design, found[1])]
        for step in filter(None, steps):
            design = step.design
            yield step


def _compressed(design: Design, columns: np.ndarray) -> tuple[WeightedRows, Node]:
    """These columns with no more rows of a kind than there are columns; and the weights of the kinds that have any."""
    order = np.argsort(design.kinds, kind="stable")
    rows, kinds = design.rows[:, columns][order].toarray(), design.kinds[order]
    for kind in np.flatnonzero(np.bincount(kinds) > len(columns)):
        own = rows[slice(*np.searchsorted(kinds, [kind, kind + 1]))]
        own[: len(columns)], own[len(columns) :] = triangular(own), 0
    kept = rows.any(axis=1)
    if not kept.any():
        return WeightedRows(np.zeros((1, len(columns))), np.zeros(1, dtype=int)), joined([ONE])
    used, kinds = np.unique(kinds[kept], return_inverse=True)
    return WeightedRows(rows[kept], kinds), picked(design.weights, used, (fresh_axis(len(used)),))


def _at_given(factor: Node, held: Node) -> Node:
    """The factor of the design in which the last columns have these values, and so are one column."""
    (rows, columns), (last,) = factor.axes, held.axes
    first = fresh_axis(len(columns) - len(last))
    offset = dot(select(factor, {columns: op.add(positions(last), len(first))}), held, last)
    fewer = fresh_axis(len(first) + 1)
    parts = [(select(factor, {columns: positions(first)}), first)] if len(first) else []
    return matrix_function("triangular", concatenate([*parts, (offset, None)], fewer), rows, fewer)


def _combination(matrix: sparse.csr_array, known: Sequence[Values], axis: Axis) -> Node:
    """matrix @ x along this axis. Rows that each need one element of a vector pick it, as nested groups do."""
    parts = []
    for columns, values in known:
        own = matrix[:, columns]
        own.eliminate_zeros()
        most = np.diff(own.indptr).max()
        if most > 1:
            parts.append(dot(array(own.toarray(), (axis, *values.axes)), values, values.axes[0]))
        elif most:
            picks = np.full(len(axis), own.indices[0])
            picks[np.diff(own.indptr) > 0] = own.indices
            element = picked(values, picks, (axis,)) if np.ptp(picks) else picked(values, picks[0], ())
            parts.append(op.mul(array(own.sum(axis=1), (axis,)), element))
    return op.add(*parts)


def _values_of(wanted: np.ndarray, known: Sequence[Values], axes: tuple[Axis, ...]) -> Node:
    """The values of these columns, laid out on these axes."""
    parts = []
    for columns, values in known:
        if (here := np.isin(wanted, columns)).any():
            order = np.argsort(columns)
            part = picked(values, order[np.searchsorted(columns[order], np.where(here, wanted, columns[0]))], axes)
            parts.append(part if here.all() else op.mul(array(here, axes), part))
    return op.arranged(op.add(*parts), axes)
