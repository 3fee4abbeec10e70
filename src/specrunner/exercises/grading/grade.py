"""From submissions to marks. What cannot be marked is reported, and earns nothing until it is settled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from specrunner.backends.progress import Progress, silent
from specrunner.errors import Span, SpecError, listed
from specrunner.exercises.exercise import Exercise
from specrunner.exercises.grading.marking import is_right
from specrunner.exercises.grading.slips import slips_behind
from specrunner.exercises.grading.submissions import Problem, Submission, read_submissions
from specrunner.exercises.grading.typed import Unreadable, tidied, unquoted
from specrunner.exercises.handouts.hand_out import RECORD, handed_out
from specrunner.exercises.keys import Item, Key, items_of, keys_of, shape_of
from specrunner.exercises.students import Student, student_of
from specrunner.exercises.workers import for_each
from specrunner.graph.labels import levels_of
from specrunner.outputs.analysis import Analysis

type Duplicates = Literal["report", "first", "last"]
type Verdict = Literal["right", "wrong", "blank", "unreadable", "duplicate"]

_NO_ROSTER = "There is no roster, so a mistyped ID is graded as another student. Give one with --roster."
_COMMON_DATA = "This folder has one handout for everyone, so all are graded on the spec's own data, not on variants."


@dataclass(frozen=True)
class Mark:
    """`remarks` name the slips behind a wrong answer, or say why there is no mark."""

    verdict: Verdict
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
    """Handouts in `folder` give the default roster, and the data must be as they were handed out."""
    items, record = items_of(exercise), handed_out(folder)
    tables = [read_submissions(path, items) for path in paths]
    submissions, problems = [x for own, _ in tables for x in own], [x for _, own in tables for x in own]
    record_span = Span(str(folder / RECORD))
    given = {student_of(name, record_span) if name else None: own for name, own in record.items()}
    _refuse_changed_data(exercise, given, record_span)
    roster = roster or [student for student in given if student]
    students = {each.identity: each for each in roster}
    by_place: dict[tuple[str, str], list[Submission]] = {}
    for each in submissions:
        if roster and each.student.identity not in students:
            problems.append(_problem("unknown student", "This ID is not on the roster.", each))
        else:
            students.setdefault(each.student.identity, each.student)
            by_place.setdefault((each.student.identity, each.item), []).append(each)
    settled = {place: _settled(own, duplicates, problems) for place, own in by_place.items()}
    answers = {
        student: [settled.get((student.identity, item.id), Mark("blank")) for item in items]
        for student in students.values()
    }
    jobs = [(None if None in given else student, own) for student, own in answers.items()]
    marks = dict(zip(answers, for_each(_marks, exercise, jobs, "Grading", progress), strict=True))
    for student, own in marks.items():
        places = [by_place.get((student.identity, item.id), []) for item in items]
        if not any(places):
            problems.append(Problem("no submission", "Nothing was handed in.", student=student.written))
            continue
        for item, mark, rows in zip(items, own, places, strict=True):
            if mark.verdict in ("blank", "unreadable"):
                span = next((row.span for row in rows if row.answer == mark.answer), None)
                detail = " ".join(mark.remarks) or "There is no answer."
                problems.append(Problem(mark.verdict, detail, span, student.written, item.id, mark.answer))
    notes = [_COMMON_DATA] * (None in given and exercise.varies) + [_NO_ROSTER] * (not roster)
    return Grades(items, marks, problems, notes, None in given)


def _refuse_changed_data(exercise: Exercise, given: Mapping[Student | None, str], span: Span) -> None:
    changed = [each for each, own in given.items() if exercise.fingerprint(exercise.variant(each)) != own]
    if changed:
        names = listed(each.written if each else "everyone" for each in changed)
        hint = "Restore the seed, vary and data that the handouts were made with. To grade anyway, use another -o."
        raise SpecError(span, f"The spec now gives other data than were handed out to {names}.", hint)


def _problem(kind: str, detail: str, submission: Submission) -> Problem:
    return Problem(kind, detail, submission.span, submission.student.written, submission.item, submission.answer)


def _place(submission: Submission) -> str:
    return f"{submission.span.file}:{submission.span.line}"


def _settled(submitted: Sequence[Submission], duplicates: Duplicates, problems: list[Problem]) -> Mark | str:
    """The answer to mark, or why there is none."""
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


def _marks(exercise: Exercise, student: Student | None, answers: Sequence[Mark | str]) -> list[Mark]:
    if not any(isinstance(answer, str) for answer in answers):
        return [answer for answer in answers if isinstance(answer, Mark)]
    analyses = exercise.analyses(exercise.variant(student))
    return [
        replace(_mark(answer, key, item, exercise, analyses) if isinstance(answer, str) else answer, key=key)
        for answer, key, item in zip(answers, keys_of(exercise, analyses), items_of(exercise), strict=True)
    ]


def _mark(answer: str, key: Key, item: Item, exercise: Exercise, analyses: Sequence[Analysis]) -> Mark:
    try:
        if is_right(answer, key):
            return Mark("right", answer)
        if shape_of(key.answer) == "label":
            _require_a_label(answer, analyses[item.scenario])
    except Unreadable as reason:
        return Mark("unreadable", answer, (str(reason),))
    return Mark("wrong", answer, tuple(slips_behind(answer, key, item, exercise, analyses[item.scenario])))


def _require_a_label(answer: str, analysis: Analysis) -> None:
    """A misspelt label is for the instructor to judge."""
    labels = dict.fromkeys(label for node in analysis.model.values.values() for label in levels_of(node) or ())
    if labels and unquoted(tidied(answer)) not in (unquoted(tidied(label)) for label in labels):
        raise Unreadable(f"The labels are {listed(labels)}.")
