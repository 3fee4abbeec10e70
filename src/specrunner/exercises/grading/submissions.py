"""A table of submissions: a row for each answer, or a row for each student as a form exports it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from specrunner import limits
from specrunner.data.tables import Table, read_table
from specrunner.errors import Span, SpecError, listed, suggestion
from specrunner.exercises.id_columns import LIKELY_HEADERS, column_named, id_columns, letters_and_digits
from specrunner.exercises.keys import Item, item_named
from specrunner.exercises.students import Student, students_by_row
from specrunner.frozen import frozen
from specrunner.spec import files

# What Google's and Microsoft's forms, the quizzes of Canvas and our own grades.csv add.
_FORM_COLUMNS = re.compile(
    r"timestamp|(start|completion|lastmodified)time|e?mail(address)?|(first|last|user)?name|id|(total)?(score|points)|"
    r"quizfeedback|gradepostedtime|section(sis)?(id)?|submitted|attempt|n(in)?correct|possible|\d*"
)
_IN_ENGLISH = re.compile(r"^(Points|Feedback) - | \[(Score|Feedback)\]$")
_OUR_HEADER = re.compile(rb"(\xef\xbb\xbf)?student,question,answer\r?\n")
_ANSWER_WITH_COMMAS = re.compile(r'^((?:(?:"[^"\n]*"|[^,"\n]*),){2})([^,"\n]*,[^"\r\n]*)(?=\r?$)', re.MULTILINE)


@frozen
class Submission:
    """One cell of a table, with who its row says it is from, and the row's comment if the table has those."""

    student: Student
    item: str
    answer: str
    span: Span
    comment: str = ""


@frozen
class Problem:
    """Something for the instructor to look at. `kind` is a word or two, such as "unreadable"."""

    kind: str
    detail: str
    span: Span | None = None
    student: str = ""
    item: str = ""
    answer: str = ""
    comment: str = ""


@dataclass
class Sheet:
    """What a table holds. `strays` are its rows and columns that name no question."""

    header: tuple[str, ...]
    cells: list[Submission] = field(default_factory=list)
    strays: list[Problem] = field(default_factory=list)
    needs_roster: bool = False


def read_sheet(path: Path, items: Sequence[Item], id_column: str | None = None, holding: str = "answer") -> Sheet:
    """A table's cell for each student and question: in the column `holding`, or in a column for each question."""
    wanted = (*LIKELY_HEADERS, *filter(None, [id_column]), "question", holding, *(item.id for item in items))
    table = read_table(path, wanted=wanted, packed=_with_answers_quoted(path))
    sheet, chosen = Sheet(table.header), column_named(table, id_column) if id_column else None
    asked, answered = column_named(table, "question"), column_named(table, holding)
    commented = column_named(table, "comment")
    comments = [""] * len(table) if commented is None or asked is None else table.cells(commented)
    if asked is not None and answered is not None:
        whose = id_columns(table, chosen, (asked, answered))
        rows = list(students_by_row(table, whose))
        places = list(_cells_by_row(table, asked, answered, [who for who, _ in rows], comments, items, sheet.strays))
    else:
        companions = _companion_columns(table.header, items)
        columns = {
            at: item
            for at, header in enumerate(table.header)
            if at != chosen and at not in companions and (item := _item_for(header, items))
        }
        if not columns:
            ids = listed(item.id for item in items)
            hint = f"Give it the columns question and {holding}, or one column for each of {ids}."
            raise SpecError(table.header_span(0), f"No column here holds {holding.removesuffix('s')}s.", hint)
        whose = id_columns(table, chosen, {*columns, *companions})
        rows = list(students_by_row(table, whose))
        known = {*columns, *companions, *whose.ids, *(at for name in whose.names for at in name)}
        for at, header in enumerate(table.header):
            if at not in known and not _FORM_COLUMNS.fullmatch(letters_and_digits(header)):
                detail = f"{header} is no question, and is left out. To grade it, start its header with the id."
                sheet.strays.append(Problem("unknown question", detail, table.header_span(at)))
        places = [(row, at, item) for row in range(len(table)) for at, item in columns.items()]
    sheet.needs_roster = whose.is_indirect
    cells = [*map(table.cells, range(len(table.header)))]
    sheet.cells += [
        Submission(rows[row][0], item.id, cells[at][row], table.span(row, at), comments[row])
        for row, at, item in places
    ]
    return sheet


def _companion_columns(header: Sequence[str], items: Sequence[Item]) -> set[int]:
    """The score and the feedback that a quiz adds after each question, in any language.

    Google heads them `QUESTION [Score]`, and Microsoft `Points - QUESTION`.
    """
    found: set[int] = set()
    for at, question in enumerate(header):
        pattern = re.compile(rf"{re.escape(question)} \[[^]=]+\]|[^-]+ - {re.escape(question)}")
        found.update(after for after in (at + 1, at + 2) if after < len(header) and pattern.fullmatch(header[after]))
        found.update([at] if _IN_ENGLISH.search(question) else [])
    return {at for at in found if header[at] not in (item.id for item in items)}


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
    table: Table,
    asked: int,
    answered: int,
    whose: Sequence[Student],
    comments: Sequence[str],
    items: Sequence[Item],
    problems: list[Problem],
) -> Iterator[tuple[int, int, Item]]:
    """The row, column and item of each answer, in a table with one row for each answer."""
    rows = list(zip((student.written for student in whose), table.cells(asked), table.cells(answered), strict=True))
    known = {question: _item_for(question, items) for question in {question for _, question, _ in rows}}
    for row, (student, question, answer) in enumerate(rows):
        if item := known[question]:
            yield row, answered, item
        # Answer sheets that are joined end to end repeat their header.
        elif (question, answer) != (table.header[asked], table.header[answered]):
            detail = f"There is no such question. {suggestion(question, (item.id for item in items), 'questions')}"
            problems.append(
                Problem("unknown question", detail, table.span(row, asked), student, question, answer, comments[row])
            )


def _item_for(header: str, items: Sequence[Item]) -> Item | None:
    """The item that a header names: by its id, by an id before a colon or bracket, or by its text."""
    marks = re.finditer(r"[:(.]| [-–]|(?<=\))", header)
    # The longest first, since the id coin.mean.sd starts with another.
    starts = reversed([header[: mark.start()] for mark in marks])
    for written in (header, *starts):
        if item := item_named(written, items):
            return item
    if len(lettered := [item for item in items if header.startswith(item.label)]) == 1:
        return lettered[0]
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
