"""Whether what a student typed agrees with a key."""

import re
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.errors import listed
from specrunner.exercises.answer_forms import form_of
from specrunner.exercises.grading import typed_answers as typed
from specrunner.exercises.grading.typed_answers import Unreadable
from specrunner.exercises.grading.typed_families import is_same_family, read_family
from specrunner.exercises.keys import Key
from specrunner.exercises.tolerance import Arguments
from specrunner.language import syntax
from specrunner.outputs.estimate_parts import parts_of
from specrunner.posterior.estimate import Estimate


def is_right(answer: str, key: Key) -> bool:
    """Whether the typed answer is within the key's tolerance. Raises `Unreadable` if that cannot be told."""
    if form_of(key.answer) == "family":
        return is_right_family(read_family(typed.tidied(answer)), key)
    return _agrees(typed.tidied(answer), key.accepted)


def is_right_family(call: syntax.Call, key: Key) -> bool:
    def agree(given: Arguments, right: Arguments) -> bool:
        margins = key.margins_of_arguments(right)
        return all(name in right and _is_near(value, right[name], margins[name]) for name, value in given.items())

    return is_same_family(call, key.answer.value, agree)


def _is_near(given: Any, right: Any, margin: Any) -> bool:
    """Whether two numbers, or all the elements of two arrays of one shape, differ by at most the margin."""
    if np.shape(given) != np.shape(right):
        return False
    return bool((np.abs(np.subtract(given, right)) <= margin + budgets.TOLERANCE_EDGE * np.abs(right)).all())


def _agrees(text: str, right: Estimate) -> bool:
    """Whether the text gives the value of `right`, within its `error`."""
    match form_of(right):
        case "number":
            return _is_near(typed.number(text), right.value, right.error)
        case "label":
            return typed.unquoted(text) == typed.unquoted(typed.tidied(right.value))
        case "set":
            given = re.split(r"[,;]|\s(?:and|or)\s", typed.unwrapped(text))
            return {*map(typed.unquoted, given)} == {typed.unquoted(typed.tidied(label)) for label in right.value}
        case "interval":
            ends = [end for piece in typed.intervals(text) for end in piece]
            return _is_near(ends, np.ravel(right.value), np.ravel(right.error))
    inner = parts_of(right)
    texts = _texts(text, list(inner), is_table=form_of(right) == "table")
    # Every part is read, so that an unreadable one is reported even after a wrong one.
    verdicts = [_agrees(texts[label], part) for label, part in inner.items()]
    return all(verdicts)


def _texts(text: str, labels: list[str], is_table: bool) -> dict[str, str]:
    """The text given for each label, by name or else in order. What a table leaves out has probability 0."""
    named = typed.by_label(text, labels)
    if named is None:
        wanted = f"{len(labels)} values, for {listed(labels)}, are"
        return dict(zip(labels, typed.items(text, len(labels), wanted), strict=True))
    missing = [label for label in labels if label not in named]
    if missing and not is_table:
        raise Unreadable(f"There is no value for {listed(missing)}.")
    return dict.fromkeys(labels, "0") | named
