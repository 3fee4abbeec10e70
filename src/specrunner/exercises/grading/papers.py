"""What each student handed in, gathered from all the tables and files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from specrunner.errors import Span, SpecError, listed
from specrunner.exercises.grading.class_list import ClassList, Unmatched
from specrunner.exercises.grading.submissions import Problem, Submission, read_sheet
from specrunner.exercises.homework import Homework
from specrunner.exercises.id_columns import letters_and_digits
from specrunner.exercises.marking.marks import Mark
from specrunner.exercises.students import Student, student_of

type Duplicates = Literal["report", "first", "last"]


@dataclass
class Paper:
    """One student's answers by item id, with the place of each, and their model files by problem.

    An answer is text that is yet to be marked, or a mark that says why there is none.
    """

    answers: dict[str, str | Mark] = field(default_factory=dict)
    places: dict[str, Span] = field(default_factory=dict)
    models: dict[int, list[Path]] = field(default_factory=dict)


@dataclass
class Pile:
    """The papers of those who handed something in. `headers` are those of all the tables."""

    papers: defaultdict[Student, Paper] = field(default_factory=lambda: defaultdict(Paper))
    problems: list[Problem] = field(default_factory=list)
    headers: list[str] = field(default_factory=list)


def gathered(
    homework: Homework,
    paths: Sequence[Path],
    students: ClassList | Student,
    id_column: str | None = None,
    duplicates: Duplicates = "report",
) -> Pile:
    """The papers in these files. Given one student in place of a class, everything is taken to be theirs."""
    pile, failures = Pile(), []
    rows: defaultdict[tuple[Student, str], list[Submission]] = defaultdict(list)

    def owner(said: Student, span: Span, item: str = "", answer: str = "") -> Student | None:
        try:
            return students.admit(said) if isinstance(students, ClassList) else students
        except Unmatched as reason:
            pile.problems.append(Problem(reason.kind, reason.why, span, said.written, item, answer))
            return None

    for path in dict.fromkeys(paths):
        try:
            if path.suffix.lower() in (".yaml", ".yml"):
                said, problem = _named_by(path, homework)
                if student := owner(said, Span(str(path))):
                    pile.papers[student].models.setdefault(problem, []).append(path)
                continue
            sheet = read_sheet(path, homework.items, id_column)
        except SpecError as error:
            if not path.is_file():
                raise
            failures.append(error)
            mistake = error.mistakes[0]
            pile.problems.append(Problem("unreadable file", f"{mistake.message} {mistake.hint}".strip(), mistake.span))
            continue
        if sheet.needs_roster and homework.varies and isinstance(students, ClassList) and students.is_open:
            hint = "Give the roster with --roster; or, if the data were drawn for this column, name it with --id."
            message = "This has only addresses or names, which do not say who had which data."
            raise SpecError(Span(str(path)), message, hint)
        pile.headers += sheet.header
        pile.problems += sheet.strays
        for cell in sheet.cells:
            if student := owner(cell.student, cell.span, cell.item, cell.answer):
                rows[student, cell.item].append(cell)
    # One student's file must not stop the class, but with nothing else there is nothing to grade.
    if len(failures) == len(set(paths)) > 0:
        raise failures[0]
    for (student, item), own in rows.items():
        paper = pile.papers[student]
        paper.answers[item], paper.places[item] = _chosen_answer(own, duplicates, pile.problems)
    return pile


def _named_by(path: Path, homework: Homework) -> tuple[Student, int]:
    """Whose model a file is, and for which problem: s001.yaml, or in a set s001.coin.yaml."""
    span = Span(str(path))
    if not homework.is_set:
        return student_of(path.stem, span), 0
    parts = path.stem.split(".")
    for cut in range(len(parts)):
        for problem in homework.problems:
            if letters_and_digits("".join(parts[cut:])) == letters_and_digits(problem.name):
                return student_of(".".join(parts[:cut]) or path.stem, span), problem.position
    names = [problem.name for problem in homework.problems]
    hint = f"Call it ID.{names[0]}.yaml. The problems are {listed(names)}."
    raise SpecError(span, "This file's name has no problem in it.", hint)


def _chosen_answer(
    submitted: Sequence[Submission], duplicates: Duplicates, problems: list[Problem]
) -> tuple[str | Mark, Span]:
    """Which of the rows for one question to mark, or a mark that says why none. Duplicates are added to `problems`."""
    filled = [each for each in submitted if each.answer]
    if not filled:
        return Mark("blank"), submitted[0].span
    chosen = filled[-1 if duplicates == "last" else 0]
    if len(submitted) == 1:
        return chosen.answer, chosen.span
    answer: str | Mark = chosen.answer
    lines = f"This is answered at {listed(map(_place, submitted))}"
    detail = f"{lines}. The answer at {_place(chosen)} is marked."
    if len({each.answer for each in filled}) > 1 and duplicates == "report":
        detail = f"{lines}, differently, so none is marked. Delete all but one, or use --duplicates first or last."
        answers, chosen = " | ".join(each.answer for each in filled), submitted[-1]
        answer = Mark("duplicate", answers, ("Several different answers were handed in.",))
    problems.append(Problem("duplicate", detail, chosen.span, chosen.student.written, chosen.item, chosen.answer))
    return answer, chosen.span


def _place(submission: Submission) -> str:
    return f"{submission.span.file}:{submission.span.line}"
