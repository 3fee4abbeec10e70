"""Data and answers as a template sees them, and how they print."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NoReturn

from specrunner.language.typeset_names import label_latex, number_latex, number_text
from specrunner.outputs.estimate_parts import is_number, parts_of
from specrunner.posterior.estimate import Estimate
from specrunner.report.markup.rounding import Rounding


class UnansweredError(Exception):
    """A template computed with an answer that does not exist."""


class RoundedNumber(float):
    """A number that prints only the digits that its error supports, also after arithmetic."""

    error: float
    rounding: Rounding

    @staticmethod
    def of(value: float, error: float, rounding: Rounding) -> "RoundedNumber":
        answer = RoundedNumber(value)
        answer.error, answer.rounding = error, rounding
        return answer

    def __str__(self) -> str:
        return self.rounding.text(Estimate(float(self), self.error))

    def __neg__(self) -> "RoundedNumber":
        return RoundedNumber.of(-float(self), self.error, self.rounding)

    def __abs__(self) -> "RoundedNumber":
        return -self if self < 0 else self


class RoundedList(list[Any]):
    """An answer that is an interval, or the pieces of one. It prints as `text`."""

    text: str


class RoundedMapping(dict[Any, Any]):
    """An answer by label. It prints as `text`."""

    text: str


class Unanswered:
    """A missing answer, which prints its reason. Any other use raises, so that no sentence is built on a guess."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def refuse(self, *_: Any) -> NoReturn:
        raise UnansweredError(self.reason)

    __bool__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __iter__ = __len__ = __float__ = __neg__ = refuse
    __str__ = __abs__ = __int__ = __add__ = __radd__ = refuse


def template_value(value: Any, digits: int) -> Any:
    """The value as plain numbers, text, lists and dicts, with nothing that leads to the rest of Python."""
    if isinstance(value, Estimate):
        return _template_answer(value, Rounding(digits, terse=True))
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {template_value(key, digits): template_value(item, digits) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [template_value(item, digits) for item in value]
    if isinstance(value, float):
        if math.isnan(value):
            return None
        return int(value) if value.is_integer() and abs(value) < 1e15 else value
    return value if value is None or isinstance(value, int | str) else str(value)


def _template_answer(estimate: Estimate, rounding: Rounding) -> Any:
    if estimate.value is None:
        return estimate.formula or Unanswered(estimate.reason or "there is none")
    if is_number(estimate.value):
        return RoundedNumber.of(estimate.value, estimate.error or 0.0, rounding)
    if isinstance(estimate.value, str):
        return estimate.value
    inner = {key: _template_answer(part, rounding) for key, part in parts_of(estimate).items()}
    by_label = isinstance(estimate.value, Mapping) or estimate.labels
    whole = RoundedMapping(inner) if by_label else RoundedList(inner.values())
    whole.text = rounding.text(estimate)
    return whole


def with_errors(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """The result of an operation, with the errors of any answers in it carried along at their worst."""
    result = operation(left, right)
    answers = [operand for operand in (left, right) if isinstance(operand, RoundedNumber)]
    if not answers or not is_number(result):
        return result
    moved = operation(left + getattr(left, "error", 0), right), operation(left, right + getattr(right, "error", 0))
    return RoundedNumber.of(result, sum(abs(other - result) for other in moved), answers[0].rounding)


def to_places(value: Any, places: int = 0) -> Any:
    """The `round` filter. It cannot bring back digits that an answer's error rules out."""
    short = round(float(value), max(-300, min(places, 300)))
    if not isinstance(value, RoundedNumber):
        return short
    error = value.error if value.error >= 10.0 ** -min(places, 300) else 0.0
    return RoundedNumber.of(short, error, replace(value.rounding, digits=15))


def as_text(value: Any) -> str:
    """How a value is written in a sentence."""
    match value:
        case Unanswered():
            return f"no answer ({value.reason})"
        case RoundedList() | RoundedMapping():
            return value.text
        case RoundedNumber() | bool() | str():
            return str(value)
        case int() | float():
            return number_text(value)
        case None:
            return "NA"
        case dict():
            return ", ".join(f"{as_text(key)}: {as_text(item)}" for key, item in value.items())
        case list() | tuple() | range():
            return ", ".join(f"[{as_text(item)}]" if isinstance(item, list) else as_text(item) for item in value)
    raise TypeError("only numbers, text, lists and mappings can be shown")


def as_latex(value: Any) -> str:
    """How a value is written in a formula: in braces, so that `x^{{ n }}` raises x to the whole of n."""
    return f"{{{number_latex(as_text(value)) if is_number(value) else label_latex(as_text(value))}}}"
