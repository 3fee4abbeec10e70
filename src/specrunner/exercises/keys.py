"""The right answers, and how near a student must come."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.api.loading import SpecSource, load
from specrunner.backends.progress import Progress, silent
from specrunner.errors import Mistakes, Span, SpecError
from specrunner.exercises.answer_forms import form_of, leaves_of, numbers_of
from specrunner.exercises.exercise import ANYONE, Exercise
from specrunner.exercises.id_columns import letters_and_digits
from specrunner.exercises.students import Student, student_of
from specrunner.exercises.tolerance import Arguments, argument_margins, default_margins
from specrunner.exercises.workers import for_each
from specrunner.frozen import frozen
from specrunner.language import syntax
from specrunner.outputs.analysis import Analysis, wherever_possible
from specrunner.outputs.estimate_parts import is_number
from specrunner.outputs.formulas.questions import formula_question
from specrunner.outputs.queries.plan import plan_of
from specrunner.outputs.summaries.answers import answer_to
from specrunner.outputs.summaries.choices import right_choice
from specrunner.posterior.estimate import Estimate
from specrunner.recursion import deep_recursion
from specrunner.spec.access import Folders
from specrunner.spec.questions import Question

_MOST_VALUES = 100
# Their answers may truly be as small as the noise that cancellation leaves in others.
_MAY_BE_TINY = {"P", "PDF", "BF", "Table"}


@frozen
class Item:
    """A question as students meet it. With several scenarios it is asked once in each, as `mean [n = 5]`.

    In a set its id starts with its problem's name, as `coin.mean`. `problem` and `part` count from 0.
    """

    id: str
    question: Question
    scenario: int
    problem: int = 0
    part: int = 0
    in_set: bool = False

    @property
    def label(self) -> str:
        """What the handout calls it: `(b)`, or in a set `2(b)`. After z come aa and bb."""
        rounds, letter = divmod(self.part, len(ascii_lowercase))
        return f"{self.problem + 1 if self.in_set else ''}({ascii_lowercase[letter] * (rounds + 1)})"

    @property
    def choices(self) -> dict[str, str]:
        """Each choice by its capital letter; or by itself, if a letter could be taken for one of the choices."""
        texts = [choice.value for choice in self.question.choices]
        are_letters = any(text.upper() in set(ascii_uppercase) for text in texts)
        return dict(zip(texts if are_letters else ascii_uppercase, texts, strict=False))

    @cached_property
    def calls(self) -> set[str]:
        """The names of the queries and functions in the question."""
        return {part.function.name for part in self.question.answer.walk() if isinstance(part, syntax.Call)}


@frozen
class Key:
    """An item's answer, with the spec's tolerance or else, in `scaled`, the default margin of each of its numbers.

    `digits` is how many significant digits students are asked for, or None if the answer must be exact.
    """

    id: str
    answer: Estimate
    absolute: float = 0.0
    relative: float = 0.0
    scaled: Sequence[float] | None = None
    digits: int | None = budgets.FEWEST_ANSWER_DIGITS

    @cached_property
    def accepted(self) -> Estimate:
        """The answer with, as the `error` of each number, how far from it a student may be."""
        numbers = numbers_of(self.answer)
        margins = map(self._margin, numbers, self.scaled or [0.0] * len(numbers))
        return replace(self.answer, error=_in_shape_of(self.answer.value, margins))

    def margins_of_arguments(self, arguments: Arguments) -> dict[str, np.ndarray]:
        """How far a student may be from each argument of the answer's family, in any parameterisation."""
        margin = np.vectorize(lambda value, scaled: self._margin(Estimate(value), scaled), otypes=[float])
        return {name: margin(arguments[name], scaled) for name, scaled in argument_margins(arguments).items()}

    def for_slip(self, result: Estimate) -> "Key":
        """The key that recognises a mistaken result: with the same tolerance, but no wider than suits its size."""
        if self.scaled is None:
            return replace(self, answer=result)
        widest = max(self.scaled, default=0.0)
        scaled = [min(widest, budgets.TOLERANCE_SHARE * abs(each.value)) for each in numbers_of(result)]
        return replace(self, answer=result, scaled=scaled)

    def allowing_for(self, other: Estimate) -> "Key":
        """The key for an answer that was computed too, and so has an error of its own."""
        ours, theirs = numbers_of(self.accepted), numbers_of(other)
        if len(ours) != len(theirs) or not other.drawn:
            return self
        margins = [
            own.error + min(budgets.KEY_ERRORS_ALLOWED * each.error, budgets.MOST_TOLERANCES_OF_ERROR * own.error)
            for own, each in zip(ours, theirs, strict=True)
        ]
        return replace(self, scaled=margins)

    def _margin(self, number: Estimate, scaled: float) -> float:
        own_error = budgets.KEY_ERRORS_ALLOWED * float(number.error or 0)
        if self.scaled is None:
            return max(self.absolute, self.relative * abs(number.value), own_error)
        rounding = abs(float(f"{number.value:.{self.digits}g}") - number.value) if self.digits else 0.0
        if rounding:
            rounding += budgets.TOLERANCE_EDGE * abs(number.value)  # A quiz system's floats must pass it too.
        return max(self.absolute, rounding + own_error, scaled)


@deep_recursion()
def keys(
    spec: SpecSource, students: Iterable[str], progress: Progress = silent, *, allow: Folders = ()
) -> dict[str, dict[str, Estimate]]:
    """Each student's answers, by ID and by question. Nothing else is computed, and equal variants are solved once."""
    exercise = open_exercise(spec, allow)
    roster = {name: student_of(str(name), Span("<students>")) for name in students}
    jobs = [(student,) for student in roster.values()]
    answers = for_each(_student_answers, exercise, jobs, progress=progress, kind=Exercise.fingerprint_of)
    return {name: dict(own) for name, own in zip(roster, answers, strict=True)}


def open_exercise(spec: SpecSource, allow: Folders = (), name: str = "", position: int = 0) -> Exercise:
    """The spec as an exercise, checked, and with at least one question."""
    exercise = Exercise(load(spec, allow=allow), name, position)
    exercise.check()
    if not exercise.spec.questions:
        hint = "Add some, as in\nquestions:\n  mean: E(theta)"
        raise SpecError(exercise.spec.span, "An exercise needs questions, and this spec has none.", hint)
    return exercise


def items_of(exercise: Exercise) -> list[Item]:
    """Each question, in each scenario that can answer it."""
    return exercise.once("items", partial(_items, exercise))


def _items(exercise: Exercise) -> list[Item]:
    asked = [(question.id, question, 0) for question in exercise.spec.questions]
    if len(exercise.scenarios) > 1:
        analyses = exercise.analyses(exercise.variant(ANYONE))
        asked = [
            (f"{question.id} [{each.name}]", question, analyses.index(each))
            for question in exercise.spec.questions
            for each in wherever_possible(analyses, partial(_plan, question))
        ]
    prefix = f"{exercise.name}." if exercise.name else ""
    return [
        Item(prefix + name, question, scenario, exercise.position, part, bool(prefix))
        for part, (name, question, scenario) in enumerate(sorted(asked, key=lambda each: each[2]))
    ]


def _plan(question: Question, analysis: Analysis) -> object:
    """Raises if the scenario cannot answer the question."""
    in_symbols = formula_question(question.answer, analysis.model)
    return plan_of(in_symbols.at() if in_symbols else question.answer, analysis)


def item_named(written: str, items: Sequence[Item]) -> Item | None:
    """The item with this id; failing that, the only one with it in another case or punctuation, or with this label."""
    squeezed = letters_and_digits(written)
    near = [item for item in items if letters_and_digits(item.id) == squeezed]
    near = near or [item for item in items if item.in_set and letters_and_digits(item.label) == squeezed]
    return next((item for item in items if item.id == written), near[0] if len(near) == 1 else None)


def keys_of(exercise: Exercise, analyses: Sequence[Analysis]) -> list[Key]:
    """A key for each item. Raises where an answer is withheld, does not exist or cannot be typed."""
    answers = right_answers(exercise, analyses)
    return [key_of(item, answers[item.id], analyses[item.scenario]) for item in items_of(exercise)]


def _student_answers(exercise: Exercise, student: Student) -> Mapping[str, Estimate]:
    return right_answers(exercise, exercise.analyses(exercise.variant(student)))


def right_answers(exercise: Exercise, analyses: Sequence[Analysis]) -> dict[str, Estimate]:
    """The answers by item id, without their tolerances, which cost as much again."""
    mistakes, answers = Mistakes(), {}
    for item in items_of(exercise):
        analysis = analyses[item.scenario]
        if not analysis.posterior.trusted:
            hint = "specrunner run with --student shows the sampler's diagnostics."
            raise SpecError(analysis.model.scenario.priors[0].span, "The draws cannot be trusted.", hint)
        answers[item.id] = answer_to(analysis, item.question.answer, exact="Formula" in item.calls)
        with mistakes.gathering():
            if item.choices:
                answers[item.id] = Estimate(right_choice(item.question, answers[item.id]))
            elif "Formula" in item.calls and not item.question.manual:
                _refuse_ungradable_formula(item, answers[item.id])
            elif not item.question.manual:
                _refuse_ungradable(item, answers[item.id])
    mistakes.raise_if_any()
    return answers


def _refuse_ungradable(item: Item, answer: Estimate) -> None:
    values, span = [leaf.value for leaf in leaves_of(answer)], item.question.answer.span
    if not values or any(value is None or (is_number(value) and not math.isfinite(value)) for value in values):
        why = (answer.reason or "It is not a finite number").rstrip(".")
        raise SpecError(span, f"{item.id} has no answer to grade. {why}.", "Change the question, or narrow vary.")
    if len(values) > _MOST_VALUES:
        message = f"The answer to {item.id} has {len(values):,} values, which is too many to type."
        raise SpecError(span, message, "Ask for one element, or one probability.")
    if item.question.tolerance and not any(map(is_number, values)):
        message = f"The answer to {item.id} is text, which has no tolerance."
        raise SpecError(item.question.tolerance.span, message, "Remove it.")
    if item.question.partial and form_of(answer) in ("number", "label"):
        raise SpecError(span, f"The answer to {item.id} is one value, so it has no parts.", "Remove partial.")


def _refuse_ungradable_formula(item: Item, answer: Estimate) -> None:
    question = item.question
    if not answer.formula:
        raise SpecError(question.answer.span, f"{item.id} has no formula to grade. {answer.reason}")
    if question.tolerance or question.partial or question.follows:
        message = f"The answer to {item.id} is a formula, which is right or wrong as a whole."
        raise SpecError(question.answer.span, message, "Remove tolerance, partial and follows.")


def key_of(item: Item, answer: Estimate, analysis: Analysis) -> Key:
    """The answer with the item's tolerance."""
    if item.question.manual or answer.formula:
        return Key(item.id, answer)
    values = [each.value for each in numbers_of(answer)]
    has_zero = not item.calls & _MAY_BE_TINY and any(abs(value) < budgets.KEY_CANCELLATION_NOISE for value in values)
    noise = budgets.KEY_CANCELLATION_NOISE if has_zero else 0.0
    if given := item.question.tolerance:
        key = Key(item.id, answer, max(given.absolute or 0.0, noise), given.relative or 0.0)
    else:
        key = Key(item.id, answer, noise, scaled=default_margins(item.question.answer, answer, analysis), digits=None)
    return replace(key, digits=_digits_needed(key))


def _digits_needed(key: Key) -> int | None:
    """The significant digits to which the key can be rounded without harm, or None if it must be exact.

    The spec's own tolerance must hold the rounded key. The default stretches a little to do so.
    """
    stretch = 1 if key.scaled is None else budgets.ROUNDING_IN_TOLERANCES
    digits = budgets.FEWEST_ANSWER_DIGITS
    for number in numbers_of(key.accepted):
        if number.value and number.error:
            # Rounding to d digits moves a number by at most 5 units of the next digit.
            leading = math.floor(math.log10(abs(number.value)))
            digits = max(digits, leading + math.ceil(math.log10(5 / stretch) - math.log10(number.error)))
        elif number.value and key.scaled is None:
            return None
    if digits > budgets.MOST_ANSWER_DIGITS and key.scaled is None:
        return None
    return min(digits, budgets.MOST_ANSWER_DIGITS)


def _in_shape_of(value: Any, numbers: Iterator[float]) -> Any:
    """The nested lists and mappings of `value`, with the next of `numbers` in place of each of its own."""
    if isinstance(value, dict):
        return {name: _in_shape_of(part, numbers) for name, part in value.items()}
    if isinstance(value, list):
        return [_in_shape_of(part, numbers) for part in value]
    return next(numbers) if is_number(value) else 0.0
