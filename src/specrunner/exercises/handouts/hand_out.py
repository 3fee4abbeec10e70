"""Each student's problems and answer sheet, and apart from them the worked solutions."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from specrunner.backends.progress import Progress, silent
from specrunner.errors import listed
from specrunner.exercises.exercise import Exercise, Variant
from specrunner.exercises.handouts import documents
from specrunner.exercises.handouts.data_sheets import sheets_of
from specrunner.exercises.handouts.pages import Section, page_files, rendered
from specrunner.exercises.handouts.record import HandedOut, record_files
from specrunner.exercises.homework import Homework
from specrunner.exercises.keys import Item, Key, items_of, keys_of
from specrunner.exercises.spreadsheets import Cell, csv_bytes
from specrunner.exercises.students import Student
from specrunner.exercises.workers import for_each
from specrunner.frozen import frozen
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Code, Heading, Paragraph, Piece, Strong, UserText
from specrunner.report.markdown import blocks_document, safe_file_stem
from specrunner.report.markup.rounding import Rounding
from specrunner.report.pdf import pdf_files
from specrunner.report.publish import publish

_ROWS_PRINTED, _KEY_DIGITS, _ALL_DIGITS = 60, 8, 15
_RULE = "_" * 40


@frozen
class _Paper:
    """One variant of one problem. `data` holds its tables, by how their files' names end."""

    problem: Section
    solution: Section
    data: dict[str, bytes]
    keys: list[Key]
    fingerprint: str


def hand_out(
    homework: Homework, students: Sequence[Student] | None, folder: Path, progress: Progress = silent, pdf: bool = False
) -> list[str]:
    """Write the handouts and solutions into `folder`, once every variant has been solved, and say who shares data.

    Without students there is one handout, with the specs' own data.
    """
    everyone: Sequence[Student | None] = students or [None]
    jobs = [(student, problem) for student in everyone for problem in homework.problems]
    solved = iter(for_each(_paper, homework, jobs, "Solving and writing", progress, _kind_of_paper))
    papers = {student: [next(solved) for _ in homework.problems] for student in everyone}
    files: dict[str, bytes] = {}
    rows: list[list[Cell]] = [["student", "question", "answer"]]
    record = {}
    for student, own in papers.items():
        keys = [key for paper in own for key in paper.keys]
        files |= _student_files(homework, student, own)
        for item, key in zip(homework.items, keys, strict=True):
            rows.append([student.written if student else "", key.id, "" if item.question.manual else _key_cell(key)])
        record[student] = HandedOut(" ".join(each.fingerprint for each in own), {key.id: key.digits for key in keys})
    files |= pdf_files(files, progress) if pdf else {}
    publish(folder, files | {"solutions/keys.csv": csv_bytes(rows)} | record_files(record), owner="handout")
    by_problem = zip(homework.problems, zip(*papers.values(), strict=True), strict=True)
    return [_sharing(problem, own) for problem, own in by_problem] if len(everyone) > 1 else []


def _sharing(problem: Exercise, papers: Sequence[_Paper]) -> str:
    """A sentence on how many students have the same data as another."""
    sizes = Counter(paper.fingerprint for paper in papers).values()
    name, sharing = f"{problem.name}: " if problem.name else "", sum(size for size in sizes if size > 1)
    if len(sizes) == 1:
        return f"{name}All {len(papers):,} students share one data set."
    if not sharing:
        return f"{name}No two students share a data set."
    return f"{name}{sharing:,} of {len(papers):,} students share a data set with another, {max(sizes):,} at most."


def _key_cell(key: Key) -> Cell:
    """The key as it could be handed in."""
    if key.answer.formula:
        return key.answer.formula
    text = Rounding(max(_KEY_DIGITS, key.digits or _ALL_DIGITS), terse=True).text(key.answer)
    return float(text) if isinstance(key.answer.value, float) else text


def _student_files(homework: Homework, student: Student | None, papers: Sequence[_Paper]) -> dict[str, bytes]:
    stem, written = (student.stem, student.written) if student else ("handout", "")
    sheet: list[list[Cell]] = [["student", "question", "answer"]]
    sheet += [[written, item.id, ""] for item in homework.items]
    data = {f"{stem}.{name}": content for paper in papers for name, content in paper.data.items()}
    files = {f"handouts/{name}": file for name, file in (data | {f"{stem}.answers.csv": csv_bytes(sheet)}).items()}
    head = rendered(blocks_document(_head(homework, written, stem, list(data)), homework.title))
    files |= page_files(f"handouts/{stem}", homework.title, written, [head, *(paper.problem for paper in papers)])
    title = f"{homework.title}: solution"
    head = rendered(blocks_document([documents.student_line(written)] if student else [], title))
    return files | page_files(f"solutions/{stem}", title, written, [head, *(paper.solution for paper in papers)])


def _head(homework: Homework, student: str, stem: str, data_files: Sequence[str]) -> list[Block]:
    """A place for the name, the set's description, and how to answer."""
    name = Paragraph((Strong("Name:"), f" {_RULE} ", Strong("Student:"), f" {student or _RULE[:16]}"))
    total = documents.points_text(math.fsum(item.question.points for item in homework.items))
    how: list[Piece] = [f"{total} in all. Show your working in the spaces, and write your answers here or in "]
    how += [Code(f"{stem}.answers.csv"), "."]
    if data_files:
        how.append(f" Your data are also in {listed(data_files, most=len(data_files))}.")
    description = [UserText(homework.description, homework.span)] if homework.description else []
    return [name, *description, Paragraph(tuple(how))]


def _kind_of_paper(_: Homework, student: Student | None, exercise: Exercise) -> tuple[int, str]:
    return exercise.position, exercise.digest(exercise.variant(student))


def _paper(_: Homework, student: Student | None, exercise: Exercise) -> _Paper:
    variant = exercise.variant(student)
    analyses = exercise.analyses(variant)
    keys = keys_of(exercise, analyses)
    problem = [*documents.setting_blocks(exercise, analyses, _ROWS_PRINTED), Heading("Questions")]
    for item, key in zip(items_of(exercise), keys, strict=True):
        problem += _part(item, key, analyses)
    worked = documents.story_blocks(exercise, analyses, _ROWS_PRINTED)
    worked += documents.solution_blocks(exercise, analyses, keys)
    prefix = f"{exercise.position + 1} {exercise.digest(variant)[:12]}"
    problem_section, solution_section = (
        rendered(documents.document_of(exercise, documents.under_problem_heading(exercise, blocks), "", prefix))
        for blocks in (problem, worked)
    )
    return _Paper(
        problem_section, solution_section, _data_files(exercise, variant), keys, exercise.fingerprint(variant)
    )


def _part(item: Item, key: Key, analyses: Sequence[Analysis]) -> list[Block]:
    """One lettered question, with room for working, and how to write its answer."""
    blocks = [Heading(documents.part_letter(item), 3), documents.question_block(item, analyses)]
    blocks += documents.choice_blocks(item)
    notes = documents.points_text(item.question.points)
    if item.question.manual:
        blocks.append(Paragraph(Strong("Write here.")))
    else:
        form = ", ".join(filter(None, (documents.answer_form(item, key.answer), documents.precision_text(key))))
        blocks.append(Paragraph((Strong("Answer:"), f" {_RULE}")))
        notes += f". Give {form}"
    if len(analyses) > 1:
        blocks.insert(1, Paragraph(("For ", Strong(analyses[item.scenario].name), ":")))
    return [*blocks, Paragraph((f"{notes}. On the answer sheet: ", Code(item.id)))]


def _data_files(exercise: Exercise, variant: Variant) -> dict[str, bytes]:
    shown = (exercise.shown(scenario, data) for scenario, data in zip(exercise.scenarios, variant, strict=True))
    sheets = dict.fromkeys(sheet for data in shown for sheet in sheets_of(data))
    contents = [csv_bytes([sheet.header, *sheet.rows]) for sheet in sheets]
    start = f"{exercise.position + 1}-{safe_file_stem(exercise.name)}.data" if exercise.name else "data"
    if len(contents) == 1:
        return {f"{start}.csv": contents[0]}
    return {f"{start}-{number}.csv": content for number, content in enumerate(contents, 1)}
