"""All that `specrunner grade` does: who is graded, the files that it leaves, and what it says."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from specrunner import limits
from specrunner.backends.progress import Progress, silent
from specrunner.data.tables import read_table
from specrunner.errors import Span, SpecError, listed
from specrunner.exercises.grading.class_list import ClassList
from specrunner.exercises.grading.grade import Grades, Record, grade, refuse_changed_data
from specrunner.exercises.grading.gradebook import Gradebook
from specrunner.exercises.grading.hand_marks import GRADES, GRADES_AS_WRITTEN, MARKS, HandMarks, hand_marks, marks_file
from specrunner.exercises.grading.papers import Duplicates, gathered
from specrunner.exercises.grading.submissions import Problem
from specrunner.exercises.handouts.record import VARIANTS, handed_out
from specrunner.exercises.homework import Homework
from specrunner.exercises.id_columns import LIKELY_HEADERS, letters_and_digits, no_such_column
from specrunner.exercises.marking.marks import possible, total
from specrunner.exercises.spreadsheets import Cell, csv_bytes
from specrunner.exercises.students import Student, roster_in
from specrunner.report.publish import publish

_PROBLEMS_SHOWN = 20
_NO_ROSTER = "There is no roster, so a mistyped ID is graded as another student. Give one with --roster."
_COMMON_DATA = "This folder has one handout for everyone, so all are graded on the spec's own data, not on variants."


def graded(
    homework: Homework,
    paths: Sequence[Path],
    folder: Path,
    *,
    roster: Path | None = None,
    id_column: str | None = None,
    duplicates: Duplicates = "report",
    marks: Path | None = None,
    gradebook: Path | None = None,
    column: str | None = None,
    seconds: float = limits.SUBMISSION_SECONDS,
    progress: Progress = silent,
) -> tuple[str, list[str]]:
    """Grade the files into the folder. Returns a summary, and lines on what the instructor should know."""
    if column and not gradebook:
        raise SpecError(Span("--column"), "This names a column of the gradebook.", "Give the export with --gradebook.")
    record, items, notes = handed_out(folder), homework.items, list[str]()
    refuse_changed_data(homework, record, Span(str(folder / VARIANTS)))
    book = Gradebook(gradebook, column or homework.title, possible(items), id_column) if gradebook else None
    table = read_table(roster, wanted=(*LIKELY_HEADERS, id_column or "student")) if roster else None
    on_roster = list(roster_in(table, notes.append, id_column).values()) if table else []
    in_gradebook = list(book.students.values()) if book else []
    students = _class_list(on_roster, in_gradebook, record, homework.varies, notes.append)
    pile = gathered(homework, paths, students, id_column, duplicates)
    headers = (*pile.headers, *(table.header if table else ()), *(book.header if book else ()))
    if id_column and letters_and_digits(id_column) not in map(letters_and_digits, headers):
        raise no_such_column(id_column, tuple(dict.fromkeys(headers)))
    by_hand = hand_marks(folder, marks, items, students)
    grades = grade(homework, students, pile, by_hand, record, seconds, progress)
    files = {**grades.feedback, **_tables(homework, grades), **marks_file(by_hand, grades.marks, items)}
    lines = _summary(homework, grades, by_hand, folder)
    if book:
        points = {
            student: total(own)
            for student, own in grades.marks.items()
            if student in pile.papers or student in by_hand.marks
        }
        files["gradebook.csv"], left = book.filled(points, students)
        lines.append(f"To import, under {'the new column ' * book.is_new}{book.column}: {folder / 'gradebook.csv'}")
        notes += [f"The gradebook has no row for {listed(each.written for each in left)}."] if left else []
    for name, content in by_hand.taken_in.items():
        if content != files.get(name):
            copy = f"edited/{hashlib.sha256(content).hexdigest()[:8]}-{name}"
            publish(folder, {copy: content}, owner=copy)
    publish(folder, files, owner="grade", taken_in=by_hand.taken_in)
    notes += [_COMMON_DATA] * (None in record and homework.varies) + [_NO_ROSTER] * students.is_open
    return "\n".join(lines), [*map(_problem_line, grades.problems[:_PROBLEMS_SHOWN]), *notes]


def _class_list(
    roster: Sequence[Student],
    in_gradebook: Sequence[Student],
    record: Record,
    varies: bool,
    warn: Callable[[str], None],
) -> ClassList:
    """The roster; failing that, those with handouts, or the gradebook. Each keeps the ID that their data came from."""
    with_handouts = ClassList(filter(None, record))
    students = list(roster or with_handouts.students.values() or in_gradebook)
    if roster and not with_handouts.is_open:
        joined = [with_handouts.joined(student) for student in roster]
        students = [own or student for own, student in zip(joined, roster, strict=True)]
        if len(set(students)) < len(students) or (varies and not any(joined)):
            hint = "Give the roster that the handouts were made from, or name the column of their IDs with --id."
            raise SpecError(Span("--roster"), "These students cannot be matched with the handouts in the folder.", hint)
        if varies and (late := [student.written for own, student in zip(joined, roster, strict=True) if not own]):
            warn(f"There is no handout here for {listed(late)}. Each is graded on the variant of that ID.")
    known = ClassList(students)
    return ClassList([*students, *filter(None, map(known.joined, in_gradebook))])


def _tables(homework: Homework, grades: Grades) -> dict[str, bytes]:
    """The grades and the problems. A question that was not marked has an empty cell, and adds no points."""
    book: list[list[Cell]] = [["student", "points", "possible", *(item.id for item in homework.items)]]
    for student, marks in grades.marks.items():
        book.append([student.written, total(marks), possible(homework.items), *(mark.points for mark in marks)])
    problems: list[list[Cell]] = [["problem", "student", "question", "answer", "place", "detail"]]
    problems += [
        [each.kind, each.student, each.item, each.answer, str(each.span or ""), each.detail] for each in grades.problems
    ]
    return {GRADES: csv_bytes(book), GRADES_AS_WRITTEN: csv_bytes(book), "problems.csv": csv_bytes(problems)}


def _summary(homework: Homework, grades: Grades, by_hand: HandMarks, folder: Path) -> list[str]:
    points = [*map(total, grades.marks.values())]
    mean = f", mean {sum(points) / len(points):.3g} of {possible(homework.items):g}" if points else ""
    lines = [
        f"{len(points):,} student{'s' * (len(points) != 1)}{mean}: {folder / GRADES}",
        f"Feedback: {folder / 'feedback'}",
    ]
    if kinds := Counter(problem.kind for problem in grades.problems):
        lines.append(f"To look at ({listed(f'{n} {kind}' for kind, n in kinds.items())}): {folder / 'problems.csv'}")
    waiting = sum(mark.verdict == "to mark" for own in grades.marks.values() for mark in own)
    given = sum(mark.points is not None for own in by_hand.marks.values() for mark in own.values())
    if waiting or given:
        lines.append(f"Marks by hand ({given} given, {waiting} still to give): {folder / MARKS}")
    return lines


def _problem_line(problem: Problem) -> str:
    whose = ", ".join(filter(None, (problem.student[:60], problem.item[:60])))
    place = f"{problem.span}: " if problem.span else ""
    kind = f"{problem.kind} ({whose})" if whose else problem.kind
    return f"{place}{kind}: {problem.detail[:300]}"
