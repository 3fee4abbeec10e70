"""Measured arrays as `Estimate`s: plain values with their labels, errors and exact forms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.backends.sympy.values import exact_text
from specrunner.graph import elementwise as op
from specrunner.graph.axes import Axis, element_labels
from specrunner.outputs.queries.propagation import reported
from specrunner.outputs.queries.records import ENDS
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.measured import Measured

_UNDEFINED = "The value is undefined, as is 0 / 0 or the logarithm of a negative number."


def element_estimates(measured: Measured, axes: tuple[Axis, ...], exact: bool = False) -> list[Estimate]:
    """One estimate for each element, in C order: a number or, if the last axis is `ENDS`, an interval."""
    measured, shape = reported(measured, axes), tuple(map(len, axes))
    grouped = (-1, 2) if axes[-1:] == (ENDS,) else (-1,)
    values, errors = (np.broadcast_to(part, shape).reshape(grouped) + 0.0 for part in (measured.value, measured.error))
    texts = _exact_texts(measured, axes).reshape(grouped) if exact else np.full(len(values), None)
    missing = Estimate(None, reason=measured.reason or _UNDEFINED)
    undefined = np.isnan(values).any(axis=tuple(range(1, values.ndim)))
    return [
        missing if lacks else Estimate(value, error, text if np.any(text) else None, drawn=measured.drawn)
        for value, error, text, lacks in zip(values.tolist(), errors.tolist(), texts.tolist(), undefined, strict=True)
    ]


def interval_estimate(interval: Measured) -> Estimate:
    """One element's HDI, as the list of its pieces."""
    if not np.size(interval.value) or np.isnan(interval.value).any():
        return Estimate(None, reason=interval.reason or _UNDEFINED)
    error = np.broadcast_to(interval.error, interval.value.shape)
    return Estimate((interval.value + 0.0).tolist(), error.tolist(), drawn=interval.drawn)


def as_label(code: Estimate, levels: Sequence[str]) -> Estimate:
    """The label that an estimated code stands for."""
    return code if code.value is None else Estimate(levels[round(code.value)], drawn=code.drawn)


def as_vector(parts: Sequence[Estimate], axes: Sequence[Axis]) -> Estimate:
    """The elements of a vector or table as one labelled list; a scalar as it is."""
    if not axes:
        return parts[0]
    whole = _as_list(parts)
    return whole if whole.value is None else replace(whole, labels=tuple(element_labels(axes)))


def as_mapping(parts: Sequence[Estimate], keys: Sequence[str]) -> Estimate:
    """The elements as one mapping."""
    whole = _as_list(parts)

    def by_key(items: Any) -> Any:
        return dict(zip(keys, items, strict=True)) if isinstance(items, list) else items

    return replace(whole, value=by_key(whole.value), error=by_key(whole.error), exact=by_key(whole.exact))


def with_error_reaching(estimate: Estimate, other: Any) -> Estimate:
    """The estimate with the distance of each of its numbers from that in another value added to its error."""

    def widened(error: Any, value: Any, other: Any) -> Any:
        if isinstance(value, dict) and isinstance(other, dict):
            errors = error if isinstance(error, dict) else dict.fromkeys(value, error)
            numbers = (key for key in value if not isinstance(value[key], str))
            return {key: widened(errors.get(key, 0.0), value[key], other.get(key)) for key in numbers}
        if isinstance(value, list) and isinstance(other, list) and len(value) == len(other):
            return list(map(widened, error if isinstance(error, list) else [error] * len(value), value, other))
        return error + abs(other - value) if isinstance(value, float) and isinstance(other, float) else error

    return replace(estimate, error=widened(estimate.error, estimate.value, other))


def _as_list(parts: Sequence[Estimate]) -> Estimate:
    """One estimate whose value, error and exact form are lists; no answer if no part has one."""
    reason = next((part.reason for part in parts if part.reason), None)
    if parts and all(part.value is None for part in parts):
        return Estimate(None, reason=reason)
    exact = [part.exact for part in parts]
    values, errors = [part.value for part in parts], [part.error for part in parts]
    return Estimate(values, errors, exact if any(exact) else None, reason, any(part.drawn for part in parts))


def _exact_texts(measured: Measured, axes: tuple[Axis, ...]) -> np.ndarray:
    """Each element's closed form in the spec's language, or None."""
    shape, texts = tuple(map(len, axes)), None
    if measured.closed and measured.closed.size <= budgets.EXACT_FORM_ELEMENTS:
        texts = exact_text(op.arranged(measured.closed, axes), np.broadcast_to(measured.value, shape))
    found = np.broadcast_to(np.array(texts, dtype=object), shape)
    # Exact arithmetic takes its comparisons from floats, which may have rounded.
    rounded = bool(measured.unrounded) & (measured.error > 0) & ((found == "0") | (found == "1"))
    return np.where(rounded, np.array(None), found)
