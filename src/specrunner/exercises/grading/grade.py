"""From submissions to marks. What cannot be marked is reported, and earns nothing until it is settled."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from specrunner import budgets
from specrunner.backends.progress import Progress, silent
from specrunner.errors import Span, SpecError, listed
from specrunner.exercises.answer_forms import form_of
from specrunner.exercises.exercise import Exercise
from specrunner.exercises.grading.marking import is_right
from specrunner.exercises.grading.slips import slips_behind
from specrunner.exercises.grading.submissions import Problem, Submission, read_submissions
from specrunner.exercises.grading.typed_answers import Unreadable, tidied, unquoted
from specrunner.exercises.handouts.record import VARIANTS, HandedOut, handed_out
from specrunner.exercises.keys import Item, Key, items_of, keys_of
from specrunner.exercises.students import Student
from specrunner.exercises.workers import for_each
from specrunner.graph.labels import levels_of
from specrunner.outputs.analysis import Analysis

type Duplicates = Literal["report", "first", "last"]
type Outcome = Literal["right", "wrong", "blank", "unreadable", "duplicate"]

_NO_ROSTER = "There is no roster, so a mistyped ID is graded as another student. Give one with --roster."
_COMMON_DATA = "This folder has one handout for everyone, so all are graded on the spec's own data, not on variants."


@dataclass(frozen=True)
class Mark:
    """The outcome of one answer. `remarks` name the slips behind a wrong one, or say why it was not marked."""

    verdict: Outcome
    answer: str = ""
    remarks: tuple[str, ...] = ()
    key: Key | None = None

    def points(self, item: Item) -> float | None:
        return {"right": item.question.points, "wrong": 0.0}.get(self.verdict)


@dataclass(frozen=True)
class Grades:
    """Each student has a mark for each item. `notes` say what was assumed about the class.

    With `common_data`, everyone was graded on the spec's own data.
    """

    items: Sequence[Item]
    marks: Mapping[Student, Sequence[Mark]]
    problems: Sequence[Problem]
    notes: Sequence[str]
    common_data: bool


def grade(
    exercise: Exercise,
    paths: Sequence[Path],
    folder: Path,
    roster: Sequence[Student] | None = None,
    duplicates: Duplicates = "report",
    progress: Progress = silent,
) -> Grades:
    """The marks of everyone on the roster, which defaults to those who were given handouts in `folder`."""
    items, given = items_of(exercise), handed_out(folder)
    _refuse_changed_data(exercise, given, Span(str(folder / VARIANTS)))
    common_data = None in given
    roster = roster or [student for student in given if student]
    submissions: list[Submission] = []
    problems: list[Problem] = []
    for path in paths:
        own_submissions, own_problems = read_submissions(path, items)
        submissions += own_submissions
        problems += own_problems
    students = {each.identity: each for each in roster}
    rows: dict[tuple[str, str], list[Submission]] = {}
    for each in submissions:
        if roster and each.student.identity not in students:
            problems.append(_problem("unknown student", "This ID is not on the roster.", each))
        else:
            students.setdefault(each.student.identity, each.student)
            rows.setdefault((each.student.identity, each.item), []).append(each)
    chosen = {place: _chosen_answer(own, duplicates, problems) for place, own in rows.items()}
    handouts = {student and student.identity: handout for student, handout in given.items()}
    jobs = []
    for identity, student in students.items():
        answers = [chosen.get((identity, item.id), Mark("blank")) for item in items]
        jobs.append((None if common_data else student, answers, handouts.get(None if common_data else identity)))
    marks = dict(zip(students.values(), for_each(_marks, exercise, jobs, "Grading", progress), strict=True))
    for student, own in marks.items():
        problems += _unmarked(student, own, items, [rows.get((student.identity, item.id), []) for item in items])
    notes = [_COMMON_DATA] if common_data and exercise.varies else []
    if not roster:
        notes.append(_NO_ROSTER)
    return Grades(items, marks, problems, notes, common_data)


def _refuse_changed_data(exercise: Exercise, given: Mapping[Student | None, HandedOut], span: Span) -> None:
    changed = [each for each, own in given.items() if exercise.fingerprint(exercise.variant(each)) != own.fingerprint]
    if changed:
        names = listed(each.written if each else "everyone" for each in changed)
        hint = "Restore the seed, vary and data that the handouts were made with. To grade anyway, use another -o."
        raise SpecError(span, f"The spec now gives other data than were handed out to {names}.", hint)


def _unmarked(
    student: Student, marks: Sequence[Mark], items: Sequence[Item], rows: Sequence[Sequence[Submission]]
) -> Iterator[Problem]:
    """A problem for each blank or unreadable answer of one student, or a single one if nothing was handed in."""
    if not any(rows):
        yield Problem("no submission", "Nothing was handed in.", student=student.written)
        return
    for item, mark, own in zip(items, marks, rows, strict=True):
        if mark.verdict in ("blank", "unreadable"):
            span = next((row.span for row in own if row.answer == mark.answer), None)
            detail = " ".join(mark.remarks) or "There is no answer."
            yield Problem(mark.verdict, detail, span, student.written, item.id, mark.answer)


def _problem(kind: str, detail: str, submission: Submission) -> Problem:
    return Problem(kind, detail, submission.span, submission.student.written, submission.item, submission.answer)


def _place(submission: Submission) -> str:
    return f"{submission.span.file}:{submission.span.line}"


def _chosen_answer(submitted: Sequence[Submission], duplicates: Duplicates, problems: list[Problem]) -> Mark | str:
    """Which of the rows for one question to mark, or a mark that says why none. Duplicates are added to `problems`."""
    filled = [each for each in submitted if each.answer]
    if not filled:
        return Mark("blank")
    differ = len({each.answer for each in filled}) > 1
    chosen = filled[-1 if duplicates == "last" else 0]
    if len(submitted) > 1:
        lines = f"This is answered at {listed(map(_place, submitted))}"
        if differ and duplicates == "report":
            detail = f"{lines}, differently, so none is marked. Delete all but one, or use --duplicates first or last."
            problems.append(_problem("duplicate", detail, submitted[-1]))
            answers = " | ".join(each.answer for each in filled)
            return Mark("duplicate", answers, ("Several different answers were handed in.",))
        problems.append(_problem("duplicate", f"{lines}. The answer at {_place(chosen)} is marked.", chosen))
    return chosen.answer


def _marks(
    exercise: Exercise, student: Student | None, answers: Sequence[Mark | str], handout: HandedOut | None
) -> list[Mark]:
    """One student's marks. An answer is text that is yet to be marked, or a mark that says why there is none."""
    if not any(isinstance(answer, str) for answer in answers):
        return [answer for answer in answers if isinstance(answer, Mark)]
    analyses, marks = exercise.analyses(exercise.variant(student)), []
    for answer, key, item in zip(answers, keys_of(exercise, analyses), items_of(exercise), strict=True):
        if handout:
            # What was rounded as the student's handout asked must pass, whatever we would ask today.
            key = replace(key, digits=handout.digits.get(item.id, budgets.FEWEST_ANSWER_DIGITS))
        mark = _mark(answer, key, item, exercise, analyses) if isinstance(answer, str) else answer
        marks.append(replace(mark, key=key))
    return marks


def _mark(answer: str, key: Key, item: Item, exercise: Exercise, analyses: Sequence[Analysis]) -> Mark:
    try:
        if is_right(answer, key):
            return Mark("right", answer)
        if form_of(key.answer) == "label":
            _require_a_label(answer, analyses[item.scenario])
    except Unreadable as reason:
        return Mark("unreadable", answer, (str(reason),))
    return Mark("wrong", answer, tuple(slips_behind(answer, key, item, exercise, analyses[item.scenario])))


def _require_a_label(answer: str, analysis: Analysis) -> None:
    """Raise `Unreadable` unless the answer is one of the labels: a misspelt one is for the instructor to judge."""
    labels = dict.fromkeys(label for node in analysis.model.values.values() for label in levels_of(node) or ())
    if labels and unquoted(tidied(answer)) not in (unquoted(tidied(label)) for label in labels):
        raise Unreadable(f"The labels are {listed(labels)}.")
