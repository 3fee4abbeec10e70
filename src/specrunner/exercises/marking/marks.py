"""One answer's mark, with the remarks that explain it."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from statistics import fmean
from typing import Literal

from specrunner import budgets
from specrunner.errors import listed
from specrunner.exercises.answer_forms import form_of, leaves_of
from specrunner.exercises.exercise import Exercise
from specrunner.exercises.keys import Item, Key
from specrunner.exercises.marking.agreement import in_full, right_parts
from specrunner.exercises.marking.following import Earlier, following_key
from specrunner.exercises.marking.slips import slips_behind
from specrunner.exercises.marking.typed_answers import Unreadable, number, tidied, unquoted
from specrunner.frozen import frozen
from specrunner.graph.labels import levels_of
from specrunner.outputs.analysis import Analysis
from specrunner.posterior.estimate import Estimate
from specrunner.report.markup.rounding import Rounding

type Verdict = Literal[
    "right", "follows", "partly", "wrong", "blank", "unreadable", "duplicate", "no model", "to mark", "by hand"
]


@frozen
class Mark:
    """The outcome of one answer. `points` is None until it is marked, and `remarks` are for the student."""

    verdict: Verdict
    answer: str = ""
    remarks: tuple[str, ...] = ()
    points: float | None = None


def total(marks: Iterable[Mark]) -> float:
    return round(math.fsum(mark.points or 0 for mark in marks), 10)


def possible(items: Iterable[Item]) -> float:
    return round(math.fsum(item.question.points for item in items), 10)


def is_rounded_answer(answer: str, right: Estimate, item: Item, digits: int | None) -> bool:
    """Whether it is the right answer to the digits asked for. Most are, and then no tolerance need be computed."""
    question = item.question
    if question.tolerance or question.manual or form_of(right) not in ("number", "interval", "vector", "table"):
        return False
    with suppress(Unreadable):
        return all(right_parts(answer, Key(item.id, right, scaled=(), digits=digits or budgets.MOST_ANSWER_DIGITS)))
    return False


def mark_of(answer: str, key: Key, item: Item, exercise: Exercise, analysis: Analysis, earlier: Earlier = ()) -> Mark:
    """The mark of a typed answer. `earlier` has the student's answers to the questions that this one follows."""
    if item.question.manual:
        return Mark("to mark", answer)
    try:
        parts = _right_parts(answer, key, item, exercise, analysis)
    except Unreadable as reason:
        return Mark("unreadable", answer, (str(reason),))
    mark = _mark_of_parts(parts, answer, item)
    if mark.verdict == "right" or item.choices or form_of(key.answer) == "formula":
        return mark
    carried = _carried_marks(answer, key, item, exercise, analysis, earlier)
    mark = max([mark, *carried], key=lambda each: each.points or 0)
    if mark.verdict == "follows":
        return mark
    return replace(mark, remarks=(*mark.remarks, *slips_behind(answer, key, item, exercise, analysis)))


def mark_of_computed(answer: Estimate | str, key: Key, item: Item, exercise: Exercise, analysis: Analysis) -> Mark:
    """The mark of what a student's model answers. Text in its place says why the model could not be asked."""
    if isinstance(answer, str):
        return Mark("unreadable", remarks=(answer,))
    if answer.formula:
        return mark_of(answer.formula, key, item, exercise, analysis)
    if key.answer.formula or any(leaf.value is None for leaf in leaves_of(answer)):
        return Mark("wrong", remarks=(f"Your model has no answer. {answer.reason or ''}".strip(),), points=0.0)
    parts = [bool(item.choices) and answer.value == key.answer.value]
    if not item.choices:
        with suppress(Unreadable):  # An answer of another shape is wrong.
            parts = right_parts(in_full(answer), key.allowing_for(answer))
    return _mark_of_parts(parts, Rounding(key.digits or 6, terse=True).text(answer), item)


def _mark_of_parts(parts: list[bool], answer: str, item: Item) -> Mark:
    if all(parts):
        return Mark("right", answer, points=item.question.points)
    if item.question.partial and any(parts):
        remark = f"Of its {len(parts)} parts, {sum(parts)} {'is' if sum(parts) == 1 else 'are'} right."
        return Mark("partly", answer, (remark,), round(item.question.points * fmean(parts), 4))
    return Mark("wrong", answer, points=0.0)


def _right_parts(answer: str, key: Key, item: Item, exercise: Exercise, analysis: Analysis) -> list[bool]:
    if item.choices:
        return [_choice(answer, item) == key.answer.value]
    if form_of(key.answer) == "formula":
        from specrunner.exercises.marking.formulas import is_right_formula

        return [is_right_formula(answer, key, item, exercise, analysis)]
    parts = right_parts(answer, key)
    if form_of(key.answer) == "label" and not all(parts):
        _require_a_label(answer, analysis)
    return parts


def _carried_marks(
    answer: str, key: Key, item: Item, exercise: Exercise, analysis: Analysis, earlier: Earlier
) -> list[Mark]:
    """The answer's marks if all the earlier answers were true, and if each of them alone were."""
    marks = []
    for assumed in [earlier, *([each] for each in earlier if len(earlier) > 1)] if earlier else ():
        if carried := following_key(item, assumed, exercise, analysis):
            # The student rounds as the handout asked, whatever would suit this other key.
            carried = replace(carried, digits=key.digits)
            with suppress(Unreadable):
                mark = _mark_of_parts(right_parts(answer, carried), answer, item)
                remark = f"It follows from your answer to {listed(source.label for source, _, _ in assumed)}."
                verdict: Verdict = "follows" if mark.verdict == "right" else mark.verdict
                marks.append(replace(mark, verdict=verdict, remarks=(*mark.remarks, remark)))
    return marks


def _choice(answer: str, item: Item) -> str:
    """The choice that the answer names: by its text, its letter, both, or an equal number."""
    text = unquoted(tidied(answer))
    by_text = {unquoted(tidied(choice)): choice for choice in item.choices.values()}
    if text in by_text:
        return by_text[text]
    lettered = re.fullmatch(r"\(?([a-z])(?:[).:]\s*(.*))?", text)
    choice = item.choices.get(lettered[1].upper()) if lettered else None
    if lettered and choice and (not lettered[2] or by_text.get(lettered[2]) == choice):
        return choice
    for written, choice in by_text.items():
        with suppress(Unreadable):
            if number(written) == number(text):
                return choice
    raise Unreadable(f"One of the choices is needed: {listed(item.choices, 'or', 26)}.")


def _require_a_label(answer: str, analysis: Analysis) -> None:
    """Raise `Unreadable` unless the answer is one of the labels: a misspelt one is for the instructor to judge."""
    labels = dict.fromkeys(label for node in analysis.model.values.values() for label in levels_of(node) or ())
    if labels and unquoted(tidied(answer)) not in (unquoted(tidied(label)) for label in labels):
        raise Unreadable(f"The labels are {listed(labels)}.")
