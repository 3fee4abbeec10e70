"""Markdown from the spec, with the data that it may show."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from specrunner.graph.arrays import substitute
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import Node, number
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import UserText
from specrunner.spec.forms import Text

_TAG = re.compile(r"\{[{%]([^}]*)")


def words_in(text: Text) -> set[str]:
    """The words inside the text's `{{ }}` and `{% %}`, which include every name that it uses."""
    dotted = {word for tag in _TAG.findall(text.value) for word in re.findall(r"[\w.]+", tag)}
    return dotted | {word.partition(".")[0] for word in dotted}


def user_text(text: Text, analyses: Sequence[Analysis], more: Mapping[str, Any] | None = None) -> UserText:
    """The text with its values. A name whose value differs between scenarios stands for the list of them."""
    values = {name: each[0] if _same(each) else each for name, each in _values(text, analyses).items()}
    return UserText(text.value, text.span, values | dict(more or {}), text.scalar.span_at if text.scalar else None)


def differs_by_scenario(text: Text, analyses: Sequence[Analysis]) -> bool:
    """Whether the text shows data that are not the same in all scenarios."""
    return not all(map(_same, _values(text, analyses).values()))


def plain_values(node: Node) -> np.ndarray:
    """A constant's numbers, or its labels with None where one is missing."""
    values = constant_value(node)
    levels = levels_of(node)
    if levels is None:
        return values
    return np.array([*levels, None], dtype=object)[np.nan_to_num(values, nan=-1).astype(int), ...]


def given_values(model: Model) -> dict[str, Node]:
    """The data, as recorded, and what is derived from data alone. A summarised sample has no values to give."""
    given = {
        name: node for name, node in model.values.items() if not node.unknowns and name not in model.scope.summarised
    }
    for prior in model.priors:
        if prior.imputed:
            name = prior.unknown.symbol.name
            given[name] = substitute(model.values[name], {prior.unknown: number(np.nan)})
    return {name: given[name] for name in model.values if name in given}


def _values(text: Text, analyses: Sequence[Analysis]) -> dict[str, list[Any]]:
    """Each name's value in each scenario. Unused names have None, and are there to be suggested for a misspelt one."""
    words = words_in(text)
    values: dict[str, list[Any]] = {}
    for analysis in analyses:
        for name, node in given_values(analysis.model).items():
            value = _by_label(plain_values(node).tolist(), node.axes) if name in words else None
            values.setdefault(name, []).append(value)
    return values


def _by_label(values: Any, axes: Sequence[Axis]) -> Any:
    """Nested lists with a mapping in place of each list whose axis has labels, and None in place of NaN."""
    if not axes:
        return None if values != values else values
    inner = [_by_label(value, axes[1:]) for value in values]
    return dict(zip(axes[0].labels, inner, strict=True)) if axes[0].kind == "keyed" else inner


def _same(values: list[Any]) -> bool:
    return all(value == values[0] for value in values)
