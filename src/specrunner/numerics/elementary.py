"""Elementwise functions on floats. Truth is 1 or 0, and a missing value (NaN) stays missing through comparisons."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# Decimals are exact in a spec, so 0.1 * 3 equals 0.3: values a few roundings apart are the same value.
_SAME = 2e-15


def _same(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a == b) | (np.abs(a - b) < _SAME * np.minimum(np.abs(a), np.abs(b)))


def _test(holds: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, holds(a, b))


def _where(test: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    missing = np.isnan(test)
    chosen = np.where(test != 0, a, b)
    return np.where(missing, np.nan, chosen) if missing.any() else chosen


def _scaled(weight: np.ndarray, x: np.ndarray) -> np.ndarray:
    product = weight * x
    return np.where(weight == 0, 0.0, product) if np.isnan(np.sum(product)) else product


def _power(base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    if exponent.size == 1 and exponent.ndim <= base.ndim:
        p = exponent.item()
        return 1 / np.square(base) if p == -2 else np.asarray(base) ** p
    return np.power(base, exponent)


def _floor(x: np.ndarray) -> np.ndarray:
    nearest = np.rint(x)
    return np.where(_same(x, nearest), nearest, np.floor(x))


def softplus(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def invlogit(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def logsumexp(x: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """SciPy's costs ten times as much on the small arrays that root finding passes, and an import."""
    top = np.max(x, axis=axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    with np.errstate(divide="ignore", over="ignore"):
        return np.log(np.sum(np.exp(x - top), axis=axis)) + np.squeeze(top, axis=axis)


def position_among(labels: Sequence[float] | np.ndarray, x: np.ndarray) -> np.ndarray:
    """Where each value stands in `labels`; -1 where it is not there, and NaN where it is missing."""
    known = np.asarray(labels if len(labels) else [np.nan], dtype=float)
    order = np.argsort(known)
    found = order[np.searchsorted(known[order], x - _SAME * np.abs(x)).clip(max=len(known) - 1)]
    return np.where(_same(known[found], x), found, np.where(np.isnan(x), np.nan, -1))


def _special(name: str, *leading: Any) -> Callable[..., np.ndarray]:
    def call(*args: np.ndarray) -> np.ndarray:
        import scipy.special

        return getattr(scipy.special, name)(*leading, *args)

    return call


def _lbeta(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where((a > 0) & (b > 0), _special("betaln")(a, b), np.where(np.isnan(a + b), np.nan, np.inf))


FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "add": np.add,
    "mul": np.multiply,
    "scaled": _scaled,
    "pow": _power,
    "where": _where,
    "lt": _test(lambda a, b: (a < b) & ~_same(a, b)),
    "le": _test(lambda a, b: (a < b) | _same(a, b)),
    "eq": _test(_same),
    "ne": _test(lambda a, b: ~_same(a, b)),
    "and": lambda a, b: np.where((a == 0) | (b == 0), 0.0, np.abs(np.sign(a) * np.sign(b))),
    "or": lambda a, b: np.where((np.abs(a) > 0) | (np.abs(b) > 0), 1.0, a + b),
    "minimum": np.minimum,
    "maximum": np.maximum,
    "abs": np.abs,
    "floor": _floor,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "logabs": lambda x: np.log(np.abs(x)),
    "logaddexp": np.logaddexp,
    "softplus": softplus,
    "invlogit": invlogit,
    "sin": np.sin,
    "cos": np.cos,
    "arctan": np.arctan,
    "lbeta": _lbeta,
    "gamma": _special("gamma"),
    "lgamma": _special("gammaln"),
    "digamma": _special("digamma"),
    "trigamma": _special("polygamma", 1),
    "gammainc": _special("gammainc"),
    "gammaincc": _special("gammaincc"),
    "betainc": _special("betainc"),
    "betaincc": _special("betaincc"),
    "normal_cdf": _special("ndtr"),
    "log_normal_cdf": _special("log_ndtr"),
    "normal_quantile": _special("ndtri"),
    "t_cdf": _special("stdtr"),
}
