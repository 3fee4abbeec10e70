"""Columns taken out of a fixed design once and for all, so that a node of a grid needs no matrix work for them."""

import numpy as np
from scipy import sparse

from specrunner import budgets
from specrunner.elimination.gaussian import HALF_LOG_TWO_PI, standard_noise
from specrunner.elimination.least_squares.fixed_design import Design, joined
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, select, total
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.nodes import ZERO, Node, array
from specrunner.graph.operations.matrices import reweighting_cost

ROUNDING = 4 * np.finfo(float).eps


@frozen
class Step:
    """The `design` without some `columns`, and the `term` that their integral adds.

    Along `axis`, those columns equal `noise` plus share × (matrix @ x) for each share and matrix of the `mean`.
    """

    design: Design
    term: Node
    columns: np.ndarray
    axis: Axis
    mean: list[tuple[Node, sparse.csr_array]]
    noise: Node = ZERO


def picked(vector: Node, places: np.ndarray, axes: tuple[Axis, ...]) -> Node:
    """The elements of a vector at these places, laid out on these axes."""
    return select(vector, {vector.axes[0]: array(places, axes)})


def without_groups(design: Design, columns: np.ndarray) -> Step | None:
    """The step that integrates out these columns; None if a row has two of them, or if that would save nothing.

    A column's rows of one kind reduce to a single row, and to others that lack the column. Minimising over the column
    leaves a row for each pair of those single rows, with weight w₁ w₂ / precision. So the rows stay constant, and the
    weights never cancel.
    """
    own, kind_count = design.rows[:, columns].tocoo(), design.weights.size
    if len(np.unique(own.row)) < own.nnz or len(np.unique(own.col)) < len(columns):
        return None
    cells, cell = np.unique(own.col.astype(np.int64) * kind_count + design.kinds[own.row], return_inverse=True)
    (group, kind), length = np.divmod(cells, kind_count), np.sqrt(np.bincount(cell, own.data**2))
    # A cell is the rows of one group and kind. The table has a line for each group, with its cells
    # side by side, and a length of 0 where it has fewer than others.
    place = np.arange(len(cells)) - np.searchsorted(group, group)
    if place.max() >= budgets.ROWS_PAIRED:
        return None
    table = np.repeat(np.flatnonzero(place == 0)[:, None], place.max() + 1, axis=1)
    lengths = np.zeros(table.shape)
    table[group, place], lengths[group, place] = np.arange(len(cells)), length
    # Groups of equal design share all their arithmetic.
    _, typical, sort = np.unique(np.hstack([kind[table], lengths]), axis=0, return_index=True, return_inverse=True)
    earlier, later = np.triu_indices(table.shape[1], 1)
    paired, pair = np.nonzero(lengths[:, later])
    new_kinds, new_kind = np.unique(sort[paired] * len(later) + pair, return_inverse=True)
    width = int(np.count_nonzero(np.bincount(design.rows.indices))) + 1
    if reweighting_cost(kind_count + len(new_kinds), width - len(columns)) > reweighting_cost(kind_count, width):
        return None

    basis = sparse.csr_array((own.data / length[cell], (own.row, cell)), shape=(own.shape[0], len(cells)))
    # Within a group, each row gains the columns of all the others.
    if np.bincount(cell) @ np.diff((abs(basis.T) @ abs(design.rows)).tocsr().indptr) > budgets.DESIGN_MATRIX_CELLS / 4:
        return None
    heads, rest = projected(without_columns(design.rows, columns), basis)
    first, second = table[paired, earlier[pair]], table[paired, later[pair]]
    one, other = (sparse.diags_array(length[a]) @ heads[b] for a, b in ((first, second), (second, first)))

    sorts, places, pairs, groups = map(fresh_axis, (len(typical), table.shape[1], len(new_kinds), len(columns)))
    weights = picked(design.weights, kind[table[typical]], (sorts, places))
    precision = joined([dot(weights, array(lengths[typical] ** 2, (sorts, places)), places)])

    def share(kinds: np.ndarray, of_sorts: np.ndarray, axis: Axis) -> Node:
        return op.div(picked(design.weights, kinds, (axis,)), picked(precision, of_sorts, (axis,)))

    one_each = np.unique(new_kind, return_index=True)[1]
    pair_weights = op.mul(
        picked(design.weights, kind[first[one_each]], (pairs,)),
        share(kind[second[one_each]], sort[paired[one_each]], pairs),
    )
    reduced = stacked(
        [(rest, design.kinds), (beyond_rounding(one - other, abs(one) + abs(other)), kind_count + new_kind)],
        joined([design.weights, pair_weights]) if len(pairs) else design.weights,
    )
    log_integrals = op.sub(HALF_LOG_TWO_PI, op.div(op.log(precision), 2))
    mean = [
        (picked(joined([share(kind[at[typical]], np.arange(len(sorts)), sorts)]), sort, (groups,)), pull)
        for at, size in zip(table.T, lengths.T, strict=True)
        if (pull := sparse.diags_array(-size) @ heads[at]).count_nonzero()
    ]
    sd = picked(joined([op.power(precision, -0.5)]), sort, (groups,))
    term = total(op.mul(array(np.bincount(sort), precision.axes), log_integrals))
    return Step(reduced, term, columns, groups, mean, op.mul(sd, standard_noise((groups,))))


def without_columns(rows: sparse.csr_array, columns: np.ndarray) -> sparse.csr_array:
    """The rows with zeros in these columns."""
    return rows @ sparse.diags_array(np.isin(np.arange(rows.shape[1]), columns, invert=True).astype(float))


def projected(rows: sparse.csr_array, basis: sparse.csr_array) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Each column's coordinates in an orthonormal basis, and what is left of it. A second pass removes rounding."""
    heads = basis.T @ rows
    rest = rows - basis @ heads
    missed = basis.T @ rest
    return (heads + missed).tocsr(), beyond_rounding(rest - basis @ missed, abs(basis) @ abs(heads))


def beyond_rounding(result: sparse.csr_array, terms: sparse.csr_array) -> sparse.csr_array:
    """The result with exact zeros where terms of this size have cancelled, as an intercept does within groups."""
    return sparse.csr_array(result * (abs(result) > ROUNDING * terms))


def stacked(parts: list[tuple[sparse.csr_array, np.ndarray]], weights: Node) -> Design:
    """One design from some rows and their kinds, without the rows that are all 0."""
    rows, kinds = sparse.vstack([rows for rows, _ in parts], format="csr"), np.concatenate([k for _, k in parts])
    rows.eliminate_zeros()
    kept = np.diff(rows.indptr) > 0
    return Design(rows[kept], kinds[kept], weights)
