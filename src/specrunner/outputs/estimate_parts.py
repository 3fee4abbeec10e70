"""Taking an estimate of a vector or a mapping apart."""

from collections.abc import Mapping
from typing import Any

from specrunner.posterior.estimate import Estimate


def is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def is_table(value: Any) -> bool:
    """Whether the value maps labels to answers, and is not a named distribution."""
    return isinstance(value, Mapping) and not isinstance(value.get("family"), str)


def parts_of(estimate: Estimate) -> dict[Any, Estimate]:
    """The estimates inside a list or mapping, by label or else by position."""
    value = estimate.value
    keys = list(value) if isinstance(value, Mapping) else range(len(value))
    labels = estimate.labels if estimate.labels and len(estimate.labels) == len(keys) else keys

    def share(whole: Any, key: Any, default: Any) -> Any:
        """The part of an error or an exact form that belongs to `key`. One number serves every part."""
        if isinstance(whole, Mapping):
            return whole.get(key, default)
        return whole[key] if isinstance(whole, list | tuple) else whole if is_number(whole) else default

    return {
        label: Estimate(
            value[key],
            share(estimate.error, key, 0.0),
            share(estimate.exact, key, None),
            estimate.reason,
            estimate.drawn,
        )
        for key, label in zip(keys, labels, strict=True)
    }


def shown_parts(estimate: Estimate) -> dict[Any, Estimate]:
    """The parts as a reader is shown them: selections by name, and the likeliest first."""
    parts = parts_of(estimate)
    if not estimate.captions:
        return parts
    return dict(sorted(zip(estimate.captions, parts.values(), strict=True), key=lambda pair: -(pair[1].value or 0)))
