"""Coefficients with rows of only two kinds, as in a ridge regression or a penalised spline, made independent."""

import numpy as np
from scipy import sparse

from specrunner import budgets
from specrunner.elimination.least_squares.fixed_design import Design
from specrunner.elimination.least_squares.sparse_steps import (
    ROUNDING,
    Step,
    beyond_rounding,
    projected,
    stacked,
    without_columns,
)
from specrunner.graph.axes import fresh_axis
from specrunner.graph.nodes import ONE, number


def rotated(design: Design, columns: np.ndarray) -> tuple[Step, np.ndarray] | None:
    """A step that exchanges some of these columns for new ones, and those new columns of which no row has two.

    None if too few have rows of just two kinds, or if their scales differ too much to be mixed.
    """
    own = design.rows[:, columns].tocoo()
    kinds, counts = np.unique(design.kinds[own.row], return_counts=True)
    two = kinds[np.argsort(counts, kind="stable")[-2:]]
    columns = np.delete(columns, own.col[~np.isin(design.kinds[own.row], two)])
    old = design.rows[:, columns]
    involved = np.diff(old.indptr) > 0
    if len(columns) < budgets.FEWEST_ROTATED or len(columns) * involved.sum() > budgets.DESIGN_MATRIX_CELLS / 4:
        return None
    rows = [np.flatnonzero(involved & (design.kinds == kind)) for kind in two]
    if len(rows) < 2 or not all(map(len, rows)) or len(columns) > budgets.DENSE_GAUSSIAN_BLOCK:
        return None
    penalty, predictors = (old[each].toarray() for each in rows)
    norms = np.linalg.norm(predictors, axis=0)
    if norms.max() > budgets.ROTATED_SCALE_RATIO * norms[norms > 0].min():
        return None
    # The penalty becomes a plain sum of squares, which stays one under the rotation that makes the data's diagonal.
    penalty_basis, sizes, directions = np.linalg.svd(penalty, full_matrices=len(penalty) < len(columns))
    rank = int((sizes > sizes[0] / budgets.ROTATED_SCALE_RATIO).sum())
    whitening, unpenalised = directions[:rank].T / sizes[:rank], directions[rank:].T
    data_basis, gains, rotation = np.linalg.svd(predictors @ whitening, full_matrices=len(predictors) < rank)
    gains = gains[gains > ROUNDING * rank * gains[0]]

    plain = beyond_rounding(sparse.csr_array(old @ unpenalised), sparse.csr_array(abs(old) @ np.abs(unpenalised)))
    empty = sparse.coo_array((len(involved), rank))
    others = sparse.hstack([without_columns(design.rows, columns), plain, empty], format="csr")
    width, parts = others.shape[1], [(others[~involved], design.kinds[~involved])]
    bases = penalty_basis[:, :rank] @ rotation.T, data_basis[:, : len(gains)]
    for kind, each, basis, diagonal in zip(two, rows, bases, (np.ones(rank), gains), strict=True):
        heads, rest = projected(others[each], sparse.csr_array(basis))
        heads += sparse.diags_array(diagonal, offsets=width - rank, shape=heads.shape)
        parts.append((heads, np.full(len(diagonal), kind)))
        if len(each) > len(diagonal):
            parts.append((rest, design.kinds[each]))
    change = np.hstack([unpenalised, whitening @ rotation.T])
    mean = sparse.hstack([sparse.coo_array((len(columns), width - len(columns))), sparse.coo_array(change)], "csr")
    log_jacobian = number(-float(np.log(sizes[:rank]).sum()))
    step = Step(stacked(parts, design.weights), log_jacobian, columns, fresh_axis(len(columns)), [(ONE, mean)])
    return step, np.arange(width - rank, width)
