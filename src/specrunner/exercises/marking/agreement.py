"""Whether what a student typed agrees with a key."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.errors import listed
from specrunner.exercises.answer_forms import form_of
from specrunner.exercises.keys import Key
from specrunner.exercises.marking import typed_answers as typed
from specrunner.exercises.marking.typed_answers import Unreadable
from specrunner.exercises.marking.typed_families import family_agreements, read_family
from specrunner.exercises.tolerance import Arguments
from specrunner.language import syntax
from specrunner.outputs.estimate_parts import parts_of
from specrunner.posterior.estimate import Estimate
from specrunner.report.markup.rounding import Rounding


def in_full(answer: Estimate) -> str:
    """A computed answer as a careful student would type it."""
    return Rounding(12, terse=True).text(replace(answer, drawn=False, error=0.0))


def is_right(answer: str, key: Key) -> bool:
    """Whether the typed answer is within the key's tolerance. Raises `Unreadable` if that cannot be told."""
    return all(right_parts(answer, key))


def right_parts(answer: str, key: Key) -> list[bool]:
    """Whether each part is right: an end of an interval, an element, a member of a set or a family's argument."""
    if form_of(key.answer) == "family":
        return right_arguments(read_family(typed.tidied(answer)), key)
    return _agreements(typed.tidied(answer), key.accepted)


def right_arguments(call: syntax.Call, key: Key) -> list[bool]:
    def agree(given: Arguments, right: Arguments) -> list[bool]:
        margins = key.margins_of_arguments(right)
        return [name in right and _is_near(value, right[name], margins[name]) for name, value in given.items()]

    return family_agreements(call, key.answer.value, agree)


def _is_near(given: Any, right: Any, margin: Any) -> bool:
    """Whether two numbers, or all the elements of two arrays of one shape, differ by at most the margin."""
    if np.shape(given) != np.shape(right):
        return False
    return bool((np.abs(np.subtract(given, right)) <= margin + budgets.TOLERANCE_EDGE * np.abs(right)).all())


def _agreements(text: str, right: Estimate) -> list[bool]:
    """For each part, whether the text gives its value in `right`, within its `error`."""
    match form_of(right):
        case "number":
            return [_is_near(typed.number(text), right.value, right.error)]
        case "label":
            return [typed.unquoted(text) == typed.unquoted(typed.tidied(right.value))]
        case "set":
            given = {*map(typed.unquoted, re.split(r"[,;]|\s(?:and|or)\s", typed.unwrapped(text)))}
            members = {typed.unquoted(typed.tidied(label)) for label in right.value}
            return [label in given & members for label in sorted(given | members)]
        case "interval":
            ends, wanted = [end for piece in typed.intervals(text) for end in piece], np.ravel(right.value)
            return [*map(_is_near, ends, wanted, np.ravel(right.error))] if len(ends) == len(wanted) else [False]
    inner = parts_of(right)
    texts = _texts(text, list(inner), is_table=form_of(right) == "table")
    return [verdict for label, part in inner.items() for verdict in _agreements(texts[label], part)]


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
