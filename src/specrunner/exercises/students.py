"""Student IDs, as people and spreadsheets write them, and the roster."""

import hashlib
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from specrunner import limits
from specrunner.errors import Mistakes, Span, SpecError, listed

if TYPE_CHECKING:
    from specrunner.data.splitting import TextTable

_HEADER = re.compile(r"(your|whatisyour)?(student(id|idnumber|number|no)?|id|idnumber)")
_SHORTENED = re.compile(r"[0-9][.,][0-9]+e\+[0-9]+")
_LONGEST_ID, _LONGEST_STEM = 200, 32


@dataclass(frozen=True)
class Student:
    """An ID as it was `written`, and the `identity` to which its spellings reduce, which alone fixes the variant."""

    written: str
    identity: str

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


def letters_and_digits(text: str) -> str:
    """A header or a question's id, without case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def student_column(table: "TextTable") -> int:
    """The position of the column of IDs."""
    headers = [*map(letters_and_digits, table.header)]
    matches = [at for at, header in enumerate(headers) if _HEADER.fullmatch(header)]
    matches = [at for at in matches if headers[at] != "id"] or matches
    if len(matches) == 1:
        return matches[0]
    if matches:
        message = f"Both {table.header[matches[0]]} and {table.header[matches[1]]} could hold the IDs."
        raise SpecError(
            table.header_span(matches[1]), message, "Head the IDs student, and give the other another name."
        )
    hint = f"Head the column of IDs student. The columns here are {listed(filter(None, table.header)) or 'unnamed'}."
    raise SpecError(table.header_span(0), "There is no column student.", hint)


def read_roster(path: Path, warn: Callable[[str], None] = print) -> list[Student]:
    """The students in a table. `warn` is told if an ID, and so its variant, rests on a guess at the encoding."""
    from specrunner.data.tables import read_table

    table = read_table(path, wanted=("student", "student id"))
    column, mistakes = student_column(table), Mistakes()
    students: dict[str, Student] = {}
    for row, cell in enumerate(table.cells(column)):
        with mistakes.gathering():
            span = table.span(row, column)
            student = student_of(cell, span)
            if student.identity.rstrip("s:") in ("total", "grandtotal"):
                raise SpecError(span, "This row sums up the others; it is not a student.", "Delete it.")
            if first := students.get(student.identity):
                hint = "Letter case, spaces and leading zeros do not tell IDs apart. List each student once."
                raise SpecError(span, f"{cell} is on the roster already, as {first.written}.", hint)
            students[student.identity] = student
    del mistakes.found[limits.MISTAKES_SHOWN :]
    mistakes.raise_if_any()
    if not students:
        raise SpecError(table.header_span(column), "The roster has no students.", "Put one ID on each row.")
    if caution := table.caution(table.cells(column)):
        warn(caution)
    return list(students.values())
