"""The files that grading leaves: grades.csv, problems.csv and each student's feedback."""

import math
from collections.abc import Sequence
from pathlib import Path

from specrunner.exercises.exercise import Exercise
from specrunner.exercises.grading.grade import Grades, Mark
from specrunner.exercises.handouts.documents import document_of, question_block, student_line
from specrunner.exercises.keys import Item
from specrunner.exercises.spreadsheets import Cell, csv_bytes
from specrunner.exercises.students import Student
from specrunner.language.typeset_names import number_text
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Code, Heading, Paragraph, Strong
from specrunner.report.files import document_files
from specrunner.report.publish import publish

_VERDICTS = {
    "right": "Right.",
    "wrong": "Not right.",
    "blank": "No answer was given.",
    "unreadable": "This could not be read, and has not been marked.",
    "duplicate": "This has not been marked.",
}


def write_grades(exercise: Exercise, grades: Grades, folder: Path) -> None:
    """Write grades, problems and feedback. A question that was not marked has an empty cell, and adds no points."""
    items = grades.items
    book: list[list[Cell]] = [["student", "points", "possible", *(item.id for item in items)]]
    files: dict[str, bytes] = {}
    for student, marks in grades.marks.items():
        book.append([student.written, earned(marks, items), possible(items), *map(Mark.points, marks, items)])
        analyses = exercise.analyses(exercise.variant(None if grades.common_data else student))
        feedback = document_of(exercise, _feedback(student, marks, items, analyses), f"{exercise.title}: feedback")
        files |= {f"feedback/{name}": file for name, file in document_files(feedback, student.stem, html=True).items()}
    problems: list[list[Cell]] = [["problem", "student", "question", "answer", "place", "detail"]]
    problems += [
        [each.kind, each.student, each.item, each.answer, str(each.span or ""), each.detail] for each in grades.problems
    ]
    publish(folder, files | {"grades.csv": csv_bytes(book), "problems.csv": csv_bytes(problems)}, owner="grade")


def earned(marks: Sequence[Mark], items: Sequence[Item]) -> float:
    return math.fsum(filter(None, map(Mark.points, marks, items)))


def possible(items: Sequence[Item]) -> float:
    return math.fsum(item.question.points for item in items)


def _feedback(
    student: Student, marks: Sequence[Mark], items: Sequence[Item], analyses: Sequence[Analysis]
) -> list[Block]:
    total = f" {number_text(earned(marks, items))} of {number_text(possible(items))}"
    blocks: list[Block] = [student_line(student.written), Paragraph((Strong("Points:"), total))]
    for mark, item in zip(marks, items, strict=True):
        points = f"{number_text(mark.points(item) or 0)} of {number_text(item.question.points)}"
        blocks += [Heading(f"{item.id}: {points}"), question_block(item, analyses)]
        if mark.answer:
            blocks.append(Paragraph(("Your answer: ", Code(mark.answer))))
        blocks.append(Paragraph((Strong(_VERDICTS[mark.verdict]), *(f" {remark}" for remark in mark.remarks))))
        # An answer that was not marked may yet be handed in again, so its key stays unseen.
        if mark.key and mark.verdict == "wrong":
            blocks.append(Paragraph(("The key: ", mark.key.answer)))
    return blocks
