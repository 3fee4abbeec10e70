"""Student IDs, as people and spreadsheets write them, and the roster."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from specrunner import limits
from specrunner.errors import Mistakes, Span, SpecError
from specrunner.exercises.id_columns import (
    LIKELY_HEADERS,
    IdColumns,
    column_named,
    id_columns,
    is_canvas_gradebook,
    letters_and_digits,
    no_such_column,
)
from specrunner.frozen import frozen

if TYPE_CHECKING:
    from specrunner.data.tables import Table

_CANVAS_OWN_ROWS = [("pointspossible",), ("studenttest",)]
_SHORTENED = re.compile(r"[0-9][.,][0-9]+e\+[0-9]+")
_LONGEST_ID, _LONGEST_STEM = 200, 32


@frozen
class Student:
    """An ID as it was `written`, and the `identity` to which its spellings reduce, which alone fixes the variant.

    `aliases` are the identities of the student's other IDs and addresses, and `names` their names in a fixed form.
    """

    written: str
    identity: str
    aliases: tuple[str, ...] = field(default=(), compare=False)
    names: tuple[str, ...] = field(default=(), compare=False)

    @property
    def stem(self) -> str:
        """The start of the student's file names. It is unique, and does not depend on who else is on the roster."""
        from specrunner.report.markdown import safe_file_stem

        stem = safe_file_stem(self.written[:_LONGEST_STEM])
        if stem == self.written.lower() and self.written.isascii():
            return stem
        return f"{stem}-{hashlib.sha256(self.identity.encode()).hexdigest()[:8]}"


def student_of(written: str, span: Span) -> Student:
    """The student with this ID. Case, spaces and spreadsheet formats do not count: 007, 7 and 7.0 are one ID."""
    letters = (c for c in unicodedata.normalize("NFKC", written) if c.isprintable() and not c.isspace())
    identity = "".join(letters).casefold().lstrip("'")
    if not identity:
        raise SpecError(span, "The student's ID is blank.", "Fill it in, or delete the row.")
    if len(identity) > _LONGEST_ID:
        raise SpecError(span, f"This ID is too long: the limit is {_LONGEST_ID} characters.")
    if _SHORTENED.fullmatch(identity):
        hint = "Format the column as text, and enter the IDs again."
        raise SpecError(span, f"{written} looks like a long ID that a spreadsheet has cut short.", hint)
    if whole := re.fullmatch(r"([0-9]+|[0-9]{1,3}(?:,[0-9]{3})+)(?:[.,]00?)?", identity):
        identity = str(int(whole[1].replace(",", "")))
    return Student(written.strip(), identity)


def read_roster(path: Path, warn: Callable[[str], None] = print, id_column: str | None = None) -> list[Student]:
    """The students in a table. `warn` is told if an ID, and so its variant, rests on a guess at the encoding."""
    from specrunner.data.tables import read_table

    table = read_table(path, wanted=(id_column,) if id_column else LIKELY_HEADERS)
    if id_column and column_named(table, id_column) is None:
        raise no_such_column(id_column, table.header)
    return list(roster_in(table, warn, id_column).values())


def roster_in(table: "Table", warn: Callable[[str], None], id_column: str | None = None) -> dict[int, Student]:
    """The student on each row of a roster or a gradebook. `id_column` holds the IDs, if the table has it."""
    columns, mistakes = id_columns(table, column_named(table, id_column) if id_column else None), Mistakes()
    students: dict[int, Student] = {}
    seen: dict[str, Student] = {}
    is_canvas = is_canvas_gradebook(table)
    for row, (student, span) in enumerate(students_by_row(table, columns)):
        # Above Points Possible, Canvas may write a row on how grades are posted.
        if is_canvas and (not student.written or student.names in _CANVAS_OWN_ROWS):
            continue
        with mistakes.gathering():
            student_of(student.written, span)
            if student.identity.rstrip("s:") in ("total", "grandtotal"):
                raise SpecError(span, "This row sums up the others; it is not a student.", "Delete it.")
            if first := seen.get(student.identity):
                hint = "Letter case, spaces and leading zeros do not tell IDs apart. List each student once."
                raise SpecError(span, f"{student.written} is on the roster already, as {first.written}.", hint)
            students[row] = seen[student.identity] = student
    del mistakes.found[limits.MISTAKES_SHOWN :]
    mistakes.raise_if_any()
    if not students:
        raise SpecError(table.header_span(columns.main[0]), "The roster has no students.", "Put one ID on each row.")
    if caution := table.caution(student.written for student in students.values()):
        warn(caution)
    return students


def students_by_row(table: "Table", columns: IdColumns) -> Iterator[tuple[Student, Span]]:
    """Who each row says it is, and where. The identity is empty if the ID is blank or cannot be one."""
    cells = {at: table.cells(at) for at in (*columns.ids, *(at for name in columns.names for at in name))}
    for row in range(len(table)):
        main = next((at for at in columns.main if cells[at][row]), columns.main[0])
        span = table.span(row, main)
        identities: dict[int, str] = {}
        for at in columns.ids:
            with suppress(SpecError):
                identities[at] = student_of(cells[at][row], span).identity
        student = Student(cells[main][row], identities.pop(main, ""), tuple(identities.values()))
        names = (name_form(" ".join(cells[at][row] for at in name)) for name in columns.names)
        yield replace(student, names=tuple(filter(None, names))), span


def name_form(name: str) -> str:
    """A person's name without its case, punctuation and order: Lovelace, Ada is Ada Lovelace."""
    return "".join(sorted(filter(None, map(letters_and_digits, re.split(r"[\s,]+", name)))))
