"""A table of submissions: a row for each answer, or a row for each student as a form exports it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from specrunner import limits
from specrunner.data.splitting import TextTable
from specrunner.data.tables import read_table
from specrunner.errors import Span, SpecError, listed, suggestion
from specrunner.exercises.keys import Item, item_named
from specrunner.exercises.students import Student, letters_and_digits, student_column, student_of
from specrunner.spec import files

_FORM_COLUMNS = re.compile(r"timestamp|(start|completion|lastmodified)time|e?mail(address)?|(first|last|user)?name|id|")
_OUR_HEADER = re.compile(rb"(\xef\xbb\xbf)?student,question,answer\r?\n")
_ANSWER_WITH_COMMAS = re.compile(r'^((?:(?:"[^"\n]*"|[^,"\n]*),){2})([^,"\n]*,[^"\r\n]*)(?=\r?$)', re.MULTILINE)


@dataclass(frozen=True)
class Submission:
    student: Student
    item: str
    answer: str
    span: Span


@dataclass(frozen=True)
class Problem:
    """Something for the instructor to look at. `kind` is a word or two, such as "unreadable"."""

    kind: str
    detail: str
    span: Span | None = None
    student: str = ""
    item: str = ""
    answer: str = ""


def read_submissions(path: Path, items: Sequence[Item]) -> tuple[list[Submission], list[Problem]]:
    """The answers in a table, and the problems with rows or columns that name no student or question."""
    wanted = ("student", "student id", "question", "answer", *(item.id for item in items))
    table = read_table(path, wanted=wanted, packed=_with_answers_quoted(path))
    whose, headers = student_column(table), [*map(letters_and_digits, table.header)]
    problems: list[Problem] = []
    if "question" in headers and "answer" in headers:
        answer_cells = list(
            _cells_by_row(table, headers.index("question"), headers.index("answer"), whose, items, problems)
        )
    else:
        answer_cells = _cells_by_column(table, whose, items, problems)
    cells, submissions = [*map(table.cells, range(len(headers)))], []
    for row, column, item in answer_cells:
        written, answer = cells[whose][row], cells[column][row]
        try:
            student = student_of(written, table.span(row, whose))
        except SpecError as error:
            mistake = error.mistakes[0]
            problems.append(Problem("unknown student", mistake.message, mistake.span, written, item.id, answer))
        else:
            submissions.append(Submission(student, item.id, answer, table.span(row, column)))
    return submissions, problems


def _with_answers_quoted(path: Path) -> dict[str | None, str] | None:
    """The text of our own answer sheet with quotes around answers such as `[0.1, 0.4]`; None if none need them."""
    span = Span(str(path))
    content = files.read_bytes(path, span, limits.DATA_FILE_BYTES)
    if not _OUR_HEADER.match(content):
        return None
    text = files.decode(content, span)
    quoted = _ANSWER_WITH_COMMAS.sub(r'\1"\2"', text)
    return {None: quoted} if quoted != text else None


def _cells_by_row(
    table: TextTable, asked: int, answered: int, whose: int, items: Sequence[Item], problems: list[Problem]
) -> Iterator[tuple[int, int, Item]]:
    """The row, column and item of each answer, in a table with one row for each answer."""
    rows = list(zip(table.cells(whose), table.cells(asked), table.cells(answered), strict=True))
    known = {question: _item_for(question, items) for question in {question for _, question, _ in rows}}
    for row, (student, question, answer) in enumerate(rows):
        if item := known[question]:
            yield row, answered, item
        # Answer sheets that are joined end to end repeat their header.
        elif (question, answer) != (table.header[asked], table.header[answered]):
            detail = f"There is no such question. {suggestion(question, (item.id for item in items), 'questions')}"
            problems.append(Problem("unknown question", detail, table.span(row, asked), student, question, answer))


def _cells_by_column(
    table: TextTable, whose: int, items: Sequence[Item], problems: list[Problem]
) -> list[tuple[int, int, Item]]:
    """The row, column and item of each answer, in a table with one column for each question."""
    columns = {at: _item_for(header, items) for at, header in enumerate(table.header) if at != whose}
    if not any(columns.values()):
        hint = f"Give it the columns question and answer, or one column for each of {listed(i.id for i in items)}."
        raise SpecError(table.header_span(0), "No column here holds answers.", hint)
    for at, item in columns.items():
        if not item and not _FORM_COLUMNS.fullmatch(letters_and_digits(table.header[at])):
            detail = f"{table.header[at]} is no question, and is left out. To grade it, start its header with the id."
            problems.append(Problem("unknown question", detail, table.header_span(at)))
    return [(row, at, item) for row in range(len(table)) for at, item in columns.items() if item]


def _item_for(header: str, items: Sequence[Item]) -> Item | None:
    """The item that a header names: by its id, by an id before a colon or bracket, or by its text."""
    starts = (header[: mark.start()] for mark in re.finditer(r"[:(.]| [-–]", header))
    for written in (header, *starts):
        if item := item_named(written, items):
            return item
    words = {letters_and_digits(header), letters_and_digits(re.sub(r"^\s*(Q|Question )?\d+[.):]\s", "", header))}
    fitting = [item for item in items if any(_is_text_of(item, each) for each in words)]
    return fitting[0] if len(fitting) == 1 else None


def _is_text_of(item: Item, words: str) -> bool:
    """Whether the squeezed words are the item's query or its text, with anything where the text shows data."""
    question = item.question
    first, *later = map(letters_and_digits, re.split(r"\{\{.*?\}\}", question.text.value if question.text else ""))
    if words == letters_and_digits(question.answer.source) or not later:
        return bool(words) and words in (first, letters_and_digits(question.answer.source))
    rest = words.removeprefix(first)
    for part in later[:-1]:
        if part not in rest:
            return False
        rest = rest[rest.index(part) + len(part) :]
    return any((first, *later)) and words.startswith(first) and rest.endswith(later[-1])
