"""Elementary functions of floats, in forms that neither overflow nor mistake a rounding for a difference."""

from collections.abc import Sequence

import numpy as np

from specrunner import budgets

_SHORT_AXIS = 16


def same_decimal(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Whether the values are equal but for a few roundings, as 0.1 * 3 and 0.3 are."""
    # Within the tolerance either operand gives the scale, and one is often a single number.
    return (a == b) | (np.abs(a - b) < budgets.SAME_DECIMAL_TOLERANCE * np.abs(min(a, b, key=np.size)))


def softplus(x: np.ndarray) -> np.ndarray:
    """log(1 + exp(x))."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def invlogit(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def logsumexp(x: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """log Σ exp(x). SciPy's costs an import, and ten times as much on the small arrays that root finding passes."""
    if axis in (-1, (-1,)) and x.shape[-1] <= _SHORT_AXIS < x.size // 100:
        # NumPy is slow to reduce many short rows, such as the categories of a response.
        x, axis = np.ascontiguousarray(np.moveaxis(x, -1, 0)), 0
    top = np.max(x, axis=axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    with np.errstate(divide="ignore", over="ignore"):
        return np.log(np.sum(np.exp(x - top), axis=axis)) + np.squeeze(top, axis=axis)


@np.errstate(invalid="ignore")
def position_among(labels: Sequence[float] | np.ndarray, x: np.ndarray) -> np.ndarray:
    """Where each value stands in `labels`; -1 where it is not there, and NaN where it is missing."""
    known = np.asarray(labels if len(labels) else [np.nan], dtype=float)
    order = np.argsort(known)
    least = x - budgets.SAME_DECIMAL_TOLERANCE * np.abs(x)
    found = order[np.searchsorted(known[order], least).clip(max=len(known) - 1)]
    return np.where(same_decimal(known[found], x), found, np.where(np.isnan(x), np.nan, -1))
