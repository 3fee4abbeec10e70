"""The right answers, and how near a student must come."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from specrunner.api.loading import Source, load
from specrunner.backends.progress import Progress, silent
from specrunner.errors import Mistakes, Span, SpecError
from specrunner.exercises.exercise import ANYONE, Exercise
from specrunner.exercises.students import Student, squeezed, student_of
from specrunner.exercises.workers import for_each
from specrunner.language import syntax
from specrunner.outputs.analysis import Analysis, wherever_possible
from specrunner.outputs.queries.plan import plan_of
from specrunner.outputs.summaries.answers import answer_to
from specrunner.outputs.summaries.parts import is_number, parts
from specrunner.posterior.estimate import Estimate
from specrunner.spec.access import Folders
from specrunner.spec.records import Question

type Shape = Literal["number", "label", "set", "interval", "vector", "table", "family"]

_DEFAULT_RELATIVE, _ERRORS_ALLOWED = 0.01, 4
_MOST_NUMBERS = 100
# Where sums cancel, a key that is truly 0 comes out a little off. Probabilities and densities may truly be as small.
_NOISE, _TRULY_SMALL = 1e-13, {"P", "PDF", "BF", "Table"}


@dataclass(frozen=True)
class Item:
    """A question as students meet it. With several scenarios it is asked once in each, as `mean [n = 5]`."""

    id: str
    question: Question
    scenario: int

    @property
    def calls(self) -> set[str]:
        return {part.function.name for part in self.question.answer.walk() if isinstance(part, syntax.Call)}


@dataclass(frozen=True)
class Key:
    id: str
    answer: Estimate
    absolute: float
    relative: float

    def margin(self, number: Estimate) -> float:
        """How far from one of the answer's numbers a student may be."""
        return max(self.absolute, self.relative * abs(number.value), _ERRORS_ALLOWED * float(number.error or 0))


def keys(
    spec: Source, students: Iterable[str], progress: Progress = silent, *, allow: Folders = ()
) -> dict[str, dict[str, Estimate]]:
    """Each student's answers, by ID and by question. Nothing else is computed, and equal variants are solved once."""
    exercise = open_exercise(spec, allow)
    roster = {name: student_of(str(name), Span("<students>")) for name in students}
    found = for_each(_student_keys, exercise, [(student,) for student in roster.values()], progress=progress)
    return {name: {key.id: key.answer for key in own} for name, own in zip(roster, found, strict=True)}


def open_exercise(spec: Source, allow: Folders = ()) -> Exercise:
    exercise = Exercise(load(spec, allow=allow))
    exercise.check()
    if not exercise.spec.questions:
        hint = "Add some, as in\nquestions:\n  mean: E(theta)"
        raise SpecError(exercise.spec.span, "An exercise needs questions, and this spec has none.", hint)
    return exercise


def items_of(exercise: Exercise) -> list[Item]:
    def by_scenario() -> list[Item]:
        analyses = exercise.analyses(exercise.variant(ANYONE))
        items = [
            Item(f"{question.id} [{each.name}]", question, analyses.index(each))
            for question in exercise.spec.questions
            for each in wherever_possible(analyses, partial(plan_of, question.answer))
        ]
        return sorted(items, key=lambda item: item.scenario)

    if len(exercise.scenarios) > 1:
        return exercise.once("items", by_scenario)
    return [Item(question.id, question, 0) for question in exercise.spec.questions]


def item_named(written: str, items: Sequence[Item]) -> Item | None:
    """By its id; failing that, by its id in another letter case or punctuation."""
    near = [item for item in items if squeezed(item.id) == squeezed(written)]
    return next((item for item in items if item.id == written), near[0] if len(near) == 1 else None)


def keys_of(exercise: Exercise, analyses: Sequence[Analysis]) -> list[Key]:
    """One for each item. Raises where an answer is withheld, does not exist or cannot be typed."""
    mistakes, found = Mistakes(), []
    for item in items_of(exercise):
        analysis, question = analyses[item.scenario], item.question
        if not analysis.posterior.trusted:
            hint = "specrunner run with --student shows the sampler's diagnostics."
            raise SpecError(analysis.model.scenario.priors[0].span, "The draws cannot be trusted.", hint)
        answer = answer_to(analysis, question.answer, exact=False)
        with mistakes.gathering():
            _refuse_ungradable(item, answer)
            found.append(Key(item.id, answer, *_tolerance(item, answer)))
    mistakes.raise_if_any()
    return found


def shape_of(answer: Estimate) -> Shape:
    value = answer.value
    if isinstance(value, dict):
        return "family" if isinstance(value.get("family"), str) else "table"
    if isinstance(value, list):
        return "vector" if answer.labels else "set" if isinstance(value[0], str) else "interval"
    return "label" if isinstance(value, str) else "number"


def pieces_of(interval: Estimate) -> list[Estimate]:
    return [interval] if is_number(interval.value[0]) else list(parts(interval).values())


def _student_keys(exercise: Exercise, student: Student) -> list[Key]:
    variant = exercise.variant(student)
    return exercise.once(exercise.fingerprint(variant), lambda: keys_of(exercise, exercise.analyses(variant)))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part)
    else:
        yield value


def _refuse_ungradable(item: Item, answer: Estimate) -> None:
    leaves, span = list(_leaves(answer.value)), item.question.answer.span
    if not leaves or any(leaf is None or (is_number(leaf) and not math.isfinite(leaf)) for leaf in leaves):
        why = (answer.reason or "It is not a finite number").rstrip(".")
        raise SpecError(span, f"{item.id} has no answer to grade. {why}.", "Change the question, or narrow vary.")
    if len(leaves) > _MOST_NUMBERS:
        message = f"The answer to {item.id} has {len(leaves):,} values, which is too many to type."
        raise SpecError(span, message, "Ask for one element, or one probability.")


def _tolerance(item: Item, answer: Estimate) -> tuple[float, float]:
    given = item.question.tolerance
    absolute, relative = (given.absolute, given.relative) if given else (None, None)
    if absolute is None and relative is None:
        relative = _DEFAULT_RELATIVE
    has_zero = not item.calls & _TRULY_SMALL and any(is_number(x) and abs(x) < _NOISE for x in _leaves(answer.value))
    return max(absolute or 0.0, _NOISE * has_zero), relative or 0.0
