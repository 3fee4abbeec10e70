"""Whether what a student typed agrees with a key."""

import re

from specrunner.errors import listed
from specrunner.exercises.grading import typed
from specrunner.exercises.grading.typed import Unreadable
from specrunner.exercises.grading.typed_families import is_same_family, read_family
from specrunner.exercises.keys import Key, pieces_of, shape_of
from specrunner.language import syntax
from specrunner.outputs.summaries.parts import parts
from specrunner.posterior.estimate import Estimate

# An answer on the very edge of its tolerance passes, whichever way the floats round.
_EDGE = 1e-12


def is_right(answer: str, key: Key) -> bool:
    """Raises `Unreadable` if that cannot be told."""
    return _agrees(typed.tidied(answer), key.answer, key)


def is_right_family(call: syntax.Call, key: Key) -> bool:
    return is_same_family(call, key.answer.value, lambda given, right: _is_near(given, Estimate(right), key))


def _is_near(given: float, right: Estimate, key: Key) -> bool:
    return abs(given - right.value) <= key.margin(right) + _EDGE * abs(right.value)


def _agrees(text: str, right: Estimate, key: Key) -> bool:
    match shape_of(right):
        case "number":
            return _is_near(typed.number(text), right, key)
        case "label":
            return typed.unquoted(text) == typed.unquoted(typed.tidied(right.value))
        case "set":
            given = re.split(r"[,;]|\s(?:and|or)\s", typed.unwrapped(text))
            return {*map(typed.unquoted, given)} == {typed.unquoted(typed.tidied(label)) for label in right.value}
        case "family":
            return is_right_family(read_family(text), key)
        case "interval":
            ends = [end for piece in typed.intervals(text) for end in piece]
            wanted = [end for piece in pieces_of(right) for end in parts(piece).values()]
            return len(ends) == len(wanted) and all(_is_near(*pair, key) for pair in zip(ends, wanted, strict=True))
    inner = parts(right)
    texts = _texts(text, list(inner), is_table=shape_of(right) == "table")
    # Every part is read, so that an unreadable one is reported even after a wrong one.
    verdicts = [_agrees(texts[label], part, key) for label, part in inner.items()]
    return all(verdicts)


def _texts(text: str, labels: list[str], is_table: bool) -> dict[str, str]:
    """By label, or else in order. What a table leaves out has probability 0."""
    if (named := typed.by_label(text, labels)) is None:
        wanted = f"{len(labels)} values, for {listed(labels)}, are"
        return dict(zip(labels, typed.items(text, len(labels), wanted), strict=True))
    if not is_table and (missing := [label for label in labels if label not in named]):
        raise Unreadable(f"There is no value for {listed(missing)}.")
    return dict.fromkeys(labels, "0") | named
