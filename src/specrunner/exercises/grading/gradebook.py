"""An export of Canvas's or Moodle's gradebook, with this homework's points in it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from specrunner.data.tables import read_table
from specrunner.errors import Span, SpecError, listed
from specrunner.exercises.grading.class_list import ClassList
from specrunner.exercises.id_columns import LIKELY_HEADERS, is_canvas_gradebook, letters_and_digits
from specrunner.exercises.spreadsheets import Cell, csv_bytes
from specrunner.exercises.students import Student, roster_in
from specrunner.language.typeset_names import number_text

_CANVAS_START = re.compile("(Student[^,]*|LastName,FirstName),[^,]*ID,")
_CANVAS_OWN = re.compile("(Current|Final|Override) (Score|Points|Grade)")


class Gradebook:
    """The export, and the column that takes the points: the one with this title, or else a new one."""

    def __init__(self, path: Path, title: str, possible: float, id_column: str | None = None) -> None:
        table = read_table(path, wanted=LIKELY_HEADERS)
        self.students = roster_in(table, lambda _: None, id_column)
        self.header = list(table.header)
        self._rows = [list(row) for row in zip(*map(table.cells, range(len(self.header))), strict=True)]
        self._has_decimal_commas = any(re.fullmatch(r"\d+,\d\d?", cell) for row in self._rows for cell in row)
        self._is_canvas = is_canvas_gradebook(table)
        if self._is_canvas and not _CANVAS_START.match(",".join(self.header)):
            hint = "Export the gradebook again, and leave its columns where they are."
            raise SpecError(table.header_span(0), "Canvas imports only a file that starts with Student and ID.", hint)
        fitting = [at for at, header in enumerate(self.header) if header == title]
        fitting = fitting or [at for at, header in enumerate(self.header) if _is_titled(header, title)]
        if len(fitting) > 1:
            message = f"The points could go under {listed((self.header[at] for at in fitting), 'or')}."
            raise SpecError(table.header_span(fitting[1]), message, "Give the whole header with --column.")
        self._at = fitting[0] if fitting else len(self.header)
        if not fitting:
            self.header.append(title)
            self._rows = [[*row, ""] for row in self._rows]
        if self._is_canvas and _CANVAS_OWN.search(self.column):
            raise SpecError(Span("--column"), f"Canvas ignores a column headed {self.column}.", "Give another name.")
        self.is_new = not fitting
        if self._is_canvas:
            self._state_possible(possible, table.header_span(min(self._at, len(table.header) - 1)))

    @property
    def column(self) -> str:
        return self.header[self._at]

    def filled(self, points: Mapping[Student, float], students: ClassList) -> tuple[bytes, list[Student]]:
        """The file to import, and those with points but no row. Other cells stay, as does EX for excused."""
        rows, left = [list[Cell](row) for row in self._rows], dict(points)
        for row, listed_student in self.students.items():
            student = students.joined(listed_student)
            if student in left:
                text = self._text(left.pop(student))
                rows[row][self._at] = "EX" if self._rows[row][self._at].upper() == "EX" else text
        if self._is_canvas:
            rows = [*([self._possible_row] if self._possible_row else []), *rows]
        return csv_bytes([self.header, *rows], ";" if self._has_decimal_commas else ","), list(left)

    def _state_possible(self, possible: float, span: Span) -> None:
        """Enter what the homework is out of. Raises if Canvas has it out of something else."""
        row = next((row for row in self._rows if letters_and_digits(row[0]) == "pointspossible"), None)
        self._possible_row: list[Cell] = []
        if row is None:
            self._possible_row = ["Points Possible", *[""] * (len(self.header) - 1)]
            self._possible_row[self._at] = self._text(possible)
            return
        with suppress(ValueError):
            if (stated := float(row[self._at].replace(",", "."))) and abs(stated - possible) > 0.005:
                message = f"{self.column} is out of {stated:g} in Canvas, but the homework has {possible:g} points."
                raise SpecError(span, message, "Change one of the two, or choose another column with --column.")
        row[self._at] = self._text(possible)

    def _text(self, points: float) -> str:
        text = number_text(round(points, 4))
        return text.replace(".", ",") if self._has_decimal_commas else text


def _is_titled(header: str, title: str) -> bool:
    """Canvas adds a number to the title, and Moodle writes `Assignment: TITLE (Real)`."""
    bare = re.sub(r" \((\d+|Real)\)$", "", header)
    return letters_and_digits(title) in (letters_and_digits(bare), letters_and_digits(bare.partition(":")[2]) or None)
