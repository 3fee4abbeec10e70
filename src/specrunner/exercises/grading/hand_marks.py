"""Marks that a person gave. They are kept in marks.csv, so that grading again keeps them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from specrunner import limits
from specrunner.data.tables import Table, read_table
from specrunner.errors import Mistakes, Span, SpecError
from specrunner.exercises.grading.class_list import ClassList, Unmatched
from specrunner.exercises.grading.submissions import Problem, Submission, read_sheet
from specrunner.exercises.keys import Item
from specrunner.exercises.marking.marks import Mark
from specrunner.exercises.spreadsheets import Cell, csv_bytes
from specrunner.exercises.students import Student, student_of
from specrunner.frozen import frozen
from specrunner.spec import files

MARKS, GRADES = "marks.csv", "grades.csv"
GRADES_AS_WRITTEN = ".grades.csv"
_HEADER: list[Cell] = ["student", "question", "points", "comment", "possible", "answer"]


@frozen
class HandMark:
    points: float | None
    comment: str = ""

    def over(self, mark: Mark) -> Mark:
        """The mark with these points, if there are any, and this comment."""
        if self.points is not None and self.points != mark.points:
            mark = Mark("by hand", mark.answer, points=self.points)
        return replace(mark, remarks=(*mark.remarks, self.comment)) if self.comment else mark


@dataclass
class HandMarks:
    """The marks by student and item id. `unused` are rows for a student or a question that is not being graded.

    `taken_in` has the content of each file in the folder whose edits are now held here.
    """

    marks: dict[Student, dict[str, HandMark]] = field(default_factory=dict)
    unused: list[Problem] = field(default_factory=list)
    kept_rows: list[list[Cell]] = field(default_factory=list)
    taken_in: dict[str, bytes] = field(default_factory=dict)


def hand_marks(folder: Path, given: Path | None, items: Sequence[Item], students: ClassList) -> HandMarks:
    """The marks in the folder's marks.csv, then the cells edited in its grades.csv, then `given`: the later win."""
    found = HandMarks()
    if (folder / MARKS).is_file():
        found.taken_in[MARKS] = _content(folder / MARKS)
        sheet = read_sheet(folder / MARKS, items, holding="points")
        _add(found, sheet.cells, items, students, is_stored=True)
        for stray in sheet.strays:
            found.unused.append(replace(stray, kind="unused mark"))
            found.kept_rows.append([stray.student, stray.item, stray.answer, _as_written(stray.comment), "", ""])
    grades, written = folder / GRADES, folder / GRADES_AS_WRITTEN
    if grades.is_file() and written.is_file() and _content(grades) != _content(written):
        found.taken_in[GRADES] = _content(grades)
        _add(found, _edited_cells(grades, written, items), items, students)
    if given and given.resolve() not in ((folder / MARKS).resolve(), grades.resolve()):
        sheet = read_sheet(given, items, holding="points")
        for stray in sheet.strays:
            if stray.answer:
                raise SpecError(stray.span or Span(str(given)), stray.detail)
        found.unused += sheet.strays
        _add(found, sheet.cells, items, students)
    return found


def marks_file(found: HandMarks, marks: Mapping[Student, Sequence[Mark]], items: Sequence[Item]) -> dict[str, bytes]:
    """marks.csv, with a row for each mark by a person and for each answer that waits for one; or nothing."""
    rows: list[list[Cell]] = []
    for at, item in enumerate(items):
        for student, own in marks.items():
            mark = found.marks.get(student, {}).get(item.id)
            if mark or own[at].verdict in ("to mark", "unreadable", "duplicate"):
                mark = mark or HandMark(None)
                rows.append([student.written, item.id, mark.points, mark.comment, item.question.points, own[at].answer])
    rows += found.kept_rows
    return {MARKS: csv_bytes([_HEADER, *rows])} if rows else {}


def _add(
    found: HandMarks, cells: Sequence[Submission], items: Sequence[Item], students: ClassList, is_stored: bool = False
) -> None:
    """Enter one file's marks. Those of students who have left are kept if they are stored, and refused otherwise."""
    possible, mistakes = {item.id: item.question.points for item in items}, Mistakes()
    own: dict[tuple[Student, str], HandMark] = {}
    for cell in (each for each in cells if each.answer or each.comment):
        with mistakes.gathering():
            mark = HandMark(_points(cell, possible[cell.item]), _as_written(cell.comment))
            try:
                student = students.find(cell.student)
            except Unmatched as reason:
                whose = cell.student.written
                if not is_stored:
                    raise SpecError(cell.span, f"This mark is for {whose or 'nobody'}.", reason.why) from None
                found.unused.append(Problem("unused mark", reason.why, cell.span, whose, cell.item, cell.answer))
                found.kept_rows.append([whose, cell.item, mark.points, mark.comment, "", ""])
                continue
            if own.setdefault((student, cell.item), mark) != mark:
                message = f"{student.written} has another mark for {cell.item} above."
                raise SpecError(cell.span, message, "Keep one of them.")
    del mistakes.found[limits.MISTAKES_SHOWN :]
    mistakes.raise_if_any()
    for (student, item), mark in own.items():
        before = found.marks.setdefault(student, {}).get(item, mark)
        points = before.points if mark.points is None else mark.points
        found.marks[student][item] = HandMark(points, mark.comment or before.comment)


def _points(cell: Submission, possible: float) -> float | None:
    if not cell.answer:
        return None
    points = _number(cell.answer)
    if not 0 <= points <= possible:
        raise SpecError(cell.span, f"The points for {cell.item} must be a number from 0 to {possible:g}.")
    return points


def _number(cell: str) -> float:
    """A cell of points as a number, or NaN."""
    return float(cell.replace(",", ".")) if re.fullmatch(r"[0-9]*[.,]?[0-9]+", cell) else math.nan


def _edited_cells(path: Path, written: Path, items: Sequence[Item]) -> list[Submission]:
    """The cells of grades.csv that differ from what was written. Raises for an edit that is no mark of a question."""
    table, original = (read_table(each, wanted=("student", "points", "possible")) for each in (path, written))
    if table.header != original.header:
        hint = f"Nothing was changed. Move the file away, or put it back as it was. Comments belong in {MARKS}."
        raise SpecError(table.header_span(0), "The columns of this file have been changed.", hint)
    before = {student.identity: cells for student, cells in _rows(original)}
    edited, asked = [], {item.id for item in items}
    for row, (student, cells) in enumerate(_rows(table)):
        old = before.get(student.identity, [""] * len(cells))
        changed = [at for at in range(1, len(cells)) if cells[at] != old[at] and _number(cells[at]) != _number(old[at])]
        for at in changed:
            if at > 2 and cells[at] and table.header[at] in asked:
                edited.append(Submission(student, table.header[at], cells[at], table.span(row, at)))
            elif at > 1 or not math.isclose(_number(cells[1]), sum(_number(cell or "0") for cell in cells[3:])):
                hint = "Change the points of one of the questions instead. To give none, write 0."
                raise SpecError(table.span(row, at), "This cell has been changed, but is no mark for a question.", hint)
    return edited


def _rows(table: Table) -> list[tuple[Student, Sequence[str]]]:
    rows = zip(*map(table.cells, range(len(table.header))), strict=True)
    return [(student_of(cells[0], table.span(row, 0)), cells) for row, cells in enumerate(rows)]


def _as_written(comment: str) -> str:
    """The comment without the apostrophe that kept it from being a formula."""
    return re.sub(r"^'(?=\s*[-=+@])", "", comment)


def _content(path: Path) -> bytes:
    return files.read_bytes(path, Span(str(path)), limits.DATA_FILE_BYTES)
