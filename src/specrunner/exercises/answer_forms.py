"""The forms that an answer can take, and the numbers in it."""

from collections.abc import Iterator
from typing import Literal

from specrunner.outputs.estimate_parts import is_number, parts_of
from specrunner.posterior.estimate import Estimate

type AnswerForm = Literal["number", "label", "set", "interval", "vector", "table", "family", "formula"]


def form_of(answer: Estimate) -> AnswerForm:
    value = answer.value
    if answer.formula:
        return "formula"
    if isinstance(value, dict):
        return "family" if isinstance(value.get("family"), str) else "table"
    if not isinstance(value, list):
        return "label" if isinstance(value, str) else "number"
    if answer.labels:
        return "vector"
    return "set" if isinstance(value[0], str) else "interval"


def pieces_of(interval: Estimate) -> list[Estimate]:
    """Each pair of ends: one for an ordinary interval, several for an HDI in pieces."""
    return [interval] if is_number(interval.value[0]) else list(parts_of(interval).values())


def leaves_of(answer: Estimate) -> Iterator[Estimate]:
    """Each single value in an answer, in order: a number, a label, or None where there is no value."""
    if isinstance(answer.value, list | dict):
        for part in parts_of(answer).values():
            yield from leaves_of(part)
    else:
        yield answer


def numbers_of(answer: Estimate) -> list[Estimate]:
    return [leaf for leaf in leaves_of(answer) if is_number(leaf.value)]
