"""Telling columns that are exactly dependent from those that only rounding makes so."""

import numpy as np

from specrunner import budgets

# Why propriety is left undecided where dependent columns are also nearly parallel.
FAR_FROM_ZERO = (
    "a predictor lies so far from zero, beside its spread, that floating point cannot tell its terms apart. "
    "Subtract a typical value from it"
)


def condition_number(matrix: np.ndarray, lengths: np.ndarray | None = None) -> float:
    """The reciprocal of the least singular value, once each column is divided by its length, or by these lengths."""
    norms = np.linalg.norm(matrix, axis=0) if lengths is None else lengths
    if len(matrix) < len(norms) or not norms.all():
        return np.inf
    return 1 / max(float(np.linalg.svd(matrix / norms, compute_uv=False)[-1]), 1e-300)


def has_full_rank(matrix: np.ndarray, lengths: np.ndarray | None = None) -> bool | None:
    """Whether the columns are independent; None if rounding hides it. `lengths` are as for `condition_number`."""
    if condition_number(matrix, lengths) < 1 / budgets.RANK_TOLERANCE:
        return True
    norms = np.linalg.norm(matrix, axis=0)
    return None if len(matrix) >= len(norms) and norms.all() and has_nearly_parallel_columns(matrix / norms) else False


def fits_exactly(r: np.ndarray) -> bool:
    """Whether the other columns of a matrix explain its last one up to rounding, given its triangular factor.

    Rounding is relative to the terms of the fit, which can be far larger than the column: y = 3x − 3000, near x = 1000.
    """
    norms, residual = np.linalg.norm(r, axis=0), abs(r[-1, -1])
    if not (np.isfinite(r).all() and norms.all() and 0 < residual < 1e-6 * norms[-1]):
        return False
    terms = np.linalg.lstsq(r[:-1, :-1] / norms[:-1], r[:-1, -1])[0]
    return bool(residual < 2 * np.finfo(float).eps * np.abs(terms).sum())


def has_nearly_parallel_columns(unit_columns: np.ndarray) -> bool:
    """Whether two columns agree to four digits but not to thirteen, as an intercept and a run of time stamps do."""
    for index, column in enumerate(unit_columns.T):
        later = unit_columns[:, index + 1 :]
        sines = np.linalg.norm(later - np.outer(column, column @ later), axis=0)
        if ((sines > 1e-13) & (sines < 1e-4)).any():
            return True
    return False
