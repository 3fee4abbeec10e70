"""Measured arrays as `Estimate`s: plain values with their labels, errors and exact forms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.axes import Axis, element_labels
from specrunner.outputs.queries.plan import ENDS
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.measured import Measured

_MOST_EXACT = 256
_UNDEFINED = "The value is undefined, as is 0 / 0 or the logarithm of a negative number."


def elements(measured: Measured, axes: tuple[Axis, ...], exact: bool = False) -> list[Estimate]:
    """One estimate for each element, in C order: a number or, if the last axis is `ENDS`, an interval."""
    shape = tuple(map(len, axes))
    grouped = (-1, 2) if axes[-1:] == (ENDS,) else (-1,)
    values, errors = (np.broadcast_to(part, shape).reshape(grouped) + 0.0 for part in (measured.value, measured.error))
    texts = _exact_texts(measured, axes).reshape(grouped) if exact else np.full(len(values), None)
    missing = Estimate(None, reason=measured.reason or _UNDEFINED)
    undefined = np.isnan(values).any(axis=tuple(range(1, values.ndim)))
    return [
        missing if lacks else Estimate(value, error, text if np.any(text) else None, drawn=measured.drawn)
        for value, error, text, lacks in zip(values.tolist(), errors.tolist(), texts.tolist(), undefined, strict=True)
    ]


def pieces(interval: Measured) -> Estimate:
    """One element's HDI."""
    if not np.size(interval.value) or np.isnan(interval.value).any():
        return Estimate(None, reason=interval.reason or _UNDEFINED)
    error = np.broadcast_to(interval.error, interval.value.shape)
    return Estimate((interval.value + 0.0).tolist(), error.tolist(), drawn=interval.drawn)


def labelled(code: Estimate, levels: Sequence[str]) -> Estimate:
    return code if code.value is None else Estimate(levels[round(code.value)], drawn=code.drawn)


def joined(parts: Sequence[Estimate], axes: Sequence[Axis]) -> Estimate:
    """The elements of a vector or table as one list."""
    if not axes:
        return parts[0]
    whole = _gathered(parts)
    return whole if whole.value is None else replace(whole, labels=tuple(element_labels(axes)))


def keyed(parts: Sequence[Estimate], keys: Sequence[str]) -> Estimate:
    """The elements as one mapping."""
    whole = _gathered(parts)

    def by_key(items: Any) -> Any:
        return dict(zip(keys, items, strict=True)) if isinstance(items, list) else items

    return replace(whole, value=by_key(whole.value), error=by_key(whole.error), exact=by_key(whole.exact))


def _gathered(parts: Sequence[Estimate]) -> Estimate:
    reason = next((part.reason for part in parts if part.reason), None)
    if parts and all(part.value is None for part in parts):
        return Estimate(None, reason=reason)
    exact = [part.exact for part in parts]
    values, errors = [part.value for part in parts], [part.error for part in parts]
    return Estimate(values, errors, exact if any(exact) else None, reason, any(part.drawn for part in parts))


def _exact_texts(measured: Measured, axes: tuple[Axis, ...]) -> np.ndarray:
    shape, texts = tuple(map(len, axes)), None
    if measured.closed and measured.closed.size <= _MOST_EXACT:
        from specrunner.backends.sympy.values import exact_text

        texts = exact_text(op.arranged(measured.closed, axes), np.broadcast_to(measured.value, shape))
    return np.broadcast_to(np.array(texts, dtype=object), shape)
