"""Linear algebra on stacks of matrices, where one bad matrix gives NaN and spares the rest."""

import math
from collections.abc import Callable

import numpy as np

from specrunner import budgets
from specrunner.numerics.rank import fits_exactly

_LARGE = 64  # from here on LAPACK, one matrix at a time, repays the import of `scipy.linalg`


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The sum of a * b along the last dimension, by matrix multiplication wherever the two form a matrix product."""
    rank = max(a.ndim, b.ndim)
    a, b = a.reshape((1,) * (rank - a.ndim) + a.shape), b.reshape((1,) * (rank - b.ndim) + b.shape)
    shape = np.broadcast_shapes(a.shape[:-1], b.shape[:-1])
    if a.dtype == object or np.prod(shape) * a.shape[-1] < 20_000:
        return np.sum(a * b, axis=-1)
    left, right = ([d for d in range(rank) if x.shape[d] > 1 or d == rank - 1] for x in (a, b))
    kept = [d for d in range(rank - 1) if shape[d] > 1]
    a, b = a.reshape([a.shape[d] for d in left]), b.reshape([b.shape[d] for d in right])
    return np.einsum(a, left, b, right, kept, optimize=True).reshape(shape)


def summed(x: np.ndarray, axis: tuple[int, ...]) -> np.ndarray:
    """The sum over the last dimensions. NumPy's is slow along short ones, where a product with ones is not."""
    length = math.prod(x.shape[-len(axis) :])
    if not 0 < length <= 64 or x.size < 2000:
        return np.sum(x, axis=axis)
    return (x.reshape(-1, length) @ np.ones(length)).reshape(x.shape[: -len(axis)])


def segment_sums(x: np.ndarray, index: np.ndarray, count: int) -> np.ndarray:
    """`count` sums along the last dimension, each of the elements whose `index` names it."""
    # Short integers are sorted by radix, in linear time.
    order = np.argsort(index.astype(np.min_scalar_type(-count - 1)), kind="stable")
    starts = np.flatnonzero(np.diff(index[order], prepend=-count - 1))
    sums = np.zeros((*x.shape[:-1], count), dtype=x.dtype)
    sums[..., index[order[starts]]] = np.add.reduceat(x.take(order, axis=-1), starts, axis=-1)
    return sums


def _each(function: Callable[[np.ndarray], np.ndarray], matrices: np.ndarray) -> np.ndarray:
    """The function of each matrix, or NaN for one on which it fails."""
    try:
        return function(matrices)
    except np.linalg.LinAlgError:
        if matrices.ndim == 2:
            return np.full(matrices.shape, np.nan)
        return np.stack([_each(function, matrix) for matrix in matrices])


def inverse(matrices: np.ndarray) -> np.ndarray:
    """The inverse of each matrix, by substitution if they are triangular."""
    size = matrices.shape[-1]
    above = np.triu_indices(size, 1)
    if size < _LARGE and matrices.size < 32 * size**2:
        return _each(np.linalg.inv, matrices)
    if not matrices[(..., *above)].any():
        return _lower_inverse(matrices)
    if not matrices.mT[(..., *above)].any():
        return _lower_inverse(matrices.mT).mT
    return _each(np.linalg.inv, matrices)


def _lower_inverse(matrices: np.ndarray) -> np.ndarray:
    size, found = matrices.shape[-1], np.zeros(matrices.shape)
    if size >= _LARGE:
        from scipy.linalg.lapack import dtrtri

        for index in np.ndindex(matrices.shape[:-2]):
            found[index] = dtrtri(matrices[index].T)[0].T
    else:
        for i in range(size):
            found[..., i, :i], found[..., i, i] = -(matrices[..., i : i + 1, :i] @ found[..., :i, :i])[..., 0, :], 1
            found[..., i, : i + 1] /= matrices[..., i, i, None]
    found[(np.diagonal(matrices, axis1=-2, axis2=-1) == 0).any(axis=-1)] = np.nan
    return found


def forward_substitution(matrices: np.ndarray) -> np.ndarray:
    """Each matrix with the rows B below its first square, a lower triangular L, replaced by the X with XL' = B."""
    size, found = matrices.shape[-1], matrices.copy()
    factor, rows = found[..., :size, :], found[..., size:, :]
    if size >= _LARGE:
        from scipy.linalg.blas import dtrsm

        for index in np.ndindex(matrices.shape[:-2]):
            rows[index] = dtrsm(1.0, factor[index].T, rows[index].T, trans_a=True).T
    else:
        for i in range(size):
            rows[..., i] = (rows[..., i] - np.matvec(rows[..., :i], factor[..., i, :i])) / factor[..., i, i, None]
    return found


def cholesky(matrices: np.ndarray) -> np.ndarray:
    return _each(np.linalg.cholesky, matrices)


def eigen(matrices: np.ndarray) -> np.ndarray:
    """The eigenvectors as columns, each times the root of its eigenvalue. A negative one gives NaN."""

    def scaled_vectors(matrices: np.ndarray) -> np.ndarray:
        if matrices.ndim > 2 and matrices.shape[-1] >= _LARGE:
            return np.stack([eigen(matrix) for matrix in matrices])
        found = _low_rank_eigenpairs(matrices) if matrices.shape[-1] >= _LARGE else None
        values, vectors = found or np.linalg.eigh(matrices)
        return vectors * np.sqrt(values)[..., None, :]

    return _each(scaled_vectors, matrices)


def _low_rank_eigenpairs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The eigenvalues and vectors of a smooth kernel's matrix, most of which are just its jitter; None for any other.

    A pivoted Cholesky factor finds the range of the others, and what is left over is shared equally among these.
    """
    from scipy.linalg.lapack import dpstrf

    size, trace = len(matrix), np.trace(matrix)
    factor, pivots, rank, _ = dpstrf(matrix.T, tol=4 * budgets.JITTER_PER_POINT * trace)
    if not 0 < rank < budgets.LOW_RANK_SHARE * size or not np.isfinite(matrix).all():
        return None
    columns = np.hstack([np.triu(factor[:rank])[:, np.argsort(pivots)].T, matrix[:, pivots[rank:][:: size // 8] - 1]])
    inner = np.linalg.qr(columns)[0]
    vectors, count = np.linalg.qr(matrix @ inner, "complete")[0], inner.shape[1]
    values, rotation = np.linalg.eigh(vectors[:, :count].T @ matrix @ vectors[:, :count])
    vectors[:, :count] = vectors[:, :count] @ rotation
    left = (trace - values.sum()) / (size - count)
    # The pivots also stop early in a matrix that is not positive definite.
    probe = vectors[:, count:].sum(axis=1)
    if not np.linalg.norm(matrix @ probe - left * probe) < budgets.JITTER_PER_POINT * trace * size:
        return None
    return np.append(values, np.full(size - count, left)), vectors


def _heavy_rows_first(matrices: np.ndarray) -> np.ndarray:
    """Each matrix with its rows in decreasing order of size, not counting the last column."""
    rows, columns = matrices.shape[-2:]
    flat = matrices.reshape(-1, columns)  # NumPy is slow along short dimensions
    sizes = (np.abs(flat) @ (np.arange(columns) < columns - 1).astype(float)).reshape(-1, rows)
    order = np.argsort(-sizes, axis=-1) + rows * np.arange(len(sizes))[:, None]
    return flat.take(order, axis=0).reshape(matrices.shape)


def triangular(matrices: np.ndarray) -> np.ndarray:
    """The square R with R'R = M'M, without forming M'M, which would square the condition number."""
    rows, columns = matrices.shape[-2:]
    if rows <= 20 * columns:
        # Householder reflections keep light rows accurate only if the heavy rows come first.
        matrices = _heavy_rows_first(matrices)
    factor = np.zeros((*matrices.shape[:-2], columns, columns))
    factor[..., : min(rows, columns), :] = np.linalg.qr(matrices, mode="r")
    if matrices.ndim == 2:
        # In data, a pivot at the level of rounding is a column that the others explain exactly.
        exact = np.abs(np.diagonal(factor)) < 1e-14 * np.linalg.norm(factor, axis=0)
        exact[-1] |= fits_exactly(factor)
        factor[exact, exact] = 0
    return factor
