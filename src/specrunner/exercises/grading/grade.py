"""From submissions to marks. What cannot be marked is reported, and earns nothing until it is settled."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from specrunner import limits
from specrunner.backends.progress import Progress, silent
from specrunner.errors import Mistake, Span, SpecError, listed
from specrunner.exercises.exercise import ANYONE
from specrunner.exercises.grading.class_list import ClassList
from specrunner.exercises.grading.feedback import Work, marked, marks_and_page, model_note
from specrunner.exercises.grading.hand_marks import HandMarks
from specrunner.exercises.grading.models.running import ModelRun, ModelRunner
from specrunner.exercises.grading.papers import Paper, Pile, gathered
from specrunner.exercises.grading.submissions import Problem
from specrunner.exercises.handouts.record import HandedOut
from specrunner.exercises.homework import Homework
from specrunner.exercises.keys import Item
from specrunner.exercises.marking.marks import Mark
from specrunner.exercises.students import Student
from specrunner.exercises.workers import for_each
from specrunner.frozen import frozen
from specrunner.outputs.document.blocks import Block

type Record = Mapping[Student | None, HandedOut]


@frozen
class Grades:
    """Each student's mark for each item, the files of their feedback, and what the instructor should look at."""

    marks: Mapping[Student, Sequence[Mark]]
    feedback: Mapping[str, bytes]
    problems: Sequence[Problem]


def grade(
    homework: Homework,
    students: ClassList,
    pile: Pile,
    by_hand: HandMarks,
    record: Record,
    seconds: float,
    progress: Progress = silent,
) -> Grades:
    """The marks of the whole class. Under one handout for everyone, all are marked on the spec's own data."""
    everyone = list(students.students.values())
    variants = {student: None if None in record else student for student in everyone}
    runs = _model_runs(homework, pile.papers, variants, seconds, progress)
    jobs = []
    for student in everyone:
        paper, handout = pile.papers.get(student, Paper()), record.get(variants[student])
        digits = handout.digits if handout else None
        work = Work(student.written, paper.answers, runs.get(student, {}), by_hand.marks.get(student, {}), digits)
        jobs.append((variants[student], work, student.stem))
    results = for_each(marks_and_page, homework, jobs, "Grading", progress)
    marks = {student: own for student, (own, _) in zip(everyone, results, strict=True)}
    problems = [*pile.problems, *by_hand.unused]
    for student, own in marks.items():
        problems += _unmarked(student, own, homework.items, pile.papers.get(student), runs.get(student, {}))
    return Grades(marks, {f"feedback/{name}": file for _, page in results for name, file in page.items()}, problems)


def grade_alone(
    homework: Homework, student: Student | None, paths: Sequence[Path]
) -> list[tuple[Item, float | None, list[Block]]]:
    """Each item with one student's points and feedback. The files are taken to be theirs, whatever ID they carry."""
    owner = student or ANYONE
    papers = gathered(homework, paths, owner).papers
    runs = _model_runs(homework, papers, {owner: student}, limits.SUBMISSION_SECONDS, silent)
    work = Work(owner.written, papers[owner].answers, runs.get(owner, {}))
    return [
        (item, mark.points, [*(model_note(work, item.problem) if item.part == 0 else ()), *blocks])
        for exercise in homework.problems
        for item, mark, blocks in marked(exercise, student, work)
    ]


def refuse_changed_data(homework: Homework, record: Record, span: Span) -> None:
    if changed := [each for each, own in record.items() if homework.fingerprint(each) != own.fingerprint]:
        names = listed(each.written if each else "everyone" for each in changed)
        hint = "Restore the seed, vary and data that the handouts were made with. To grade anyway, use another -o."
        raise SpecError(span, f"The spec now gives other data than were handed out to {names}.", hint)


def _model_runs(
    homework: Homework,
    papers: Mapping[Student, Paper],
    variants: Mapping[Student, Student | None],
    seconds: float,
    progress: Progress,
) -> dict[Student, dict[int, ModelRun]]:
    """The run of each model that was handed in, by student and problem."""
    models = [(student, problem, paths) for student, paper in papers.items() for problem, paths in paper.models.items()]
    runs: dict[Student, dict[int, ModelRun]] = {}
    runner = ModelRunner(seconds)
    try:
        for done, (student, problem, (path, *others)) in enumerate(models):
            progress("Running models", done, len(models))
            if others:
                message = f"It was handed in again, as {listed(each.name for each in others)}."
                run = ModelRun(failure=Mistake(Span(str(path)), message))
            else:
                run = runner.run(homework.problems[problem], variants[student], path)
            runs.setdefault(student, {})[problem] = run
    finally:
        runner.stop()
    return runs


def _unmarked(
    student: Student, marks: Sequence[Mark], items: Sequence[Item], paper: Paper | None, runs: Mapping[int, ModelRun]
) -> Iterator[Problem]:
    """A problem for each failed model and each blank or unreadable answer, or a single one if nothing was handed in."""
    if paper is None:
        if all(mark.points is None for mark in marks):
            yield Problem("no submission", "Nothing was handed in.", student=student.written)
        return
    for failure in (run.failure for run in runs.values() if run.failure):
        yield Problem("broken model", failure.message, failure.span, student.written)
    for item, mark in zip(items, marks, strict=True):
        if mark.verdict in ("blank", "unreadable"):
            detail = " ".join(mark.remarks) or "There is no answer."
            yield Problem(mark.verdict, detail, paper.places.get(item.id), student.written, item.id, mark.answer)
