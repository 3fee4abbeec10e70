"""Each student's problem and answer sheet, and apart from them the worked solutions."""

from collections.abc import Sequence
from pathlib import Path

from specrunner.backends.progress import Progress, silent
from specrunner.exercises.exercise import Exercise, Variant
from specrunner.exercises.handouts import documents
from specrunner.exercises.handouts.data_sheets import sheets_of
from specrunner.exercises.handouts.record import HandedOut, record_files
from specrunner.exercises.keys import Key, items_of, keys_of
from specrunner.exercises.spreadsheets import Cell, csv_bytes
from specrunner.exercises.students import Student
from specrunner.exercises.workers import for_each
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Code, Heading, Paragraph, Strong
from specrunner.report.files import document_files
from specrunner.report.markup.rounding import Rounding
from specrunner.report.publish import publish

_ROWS_PRINTED, _KEY_DIGITS, _ALL_DIGITS = 60, 8, 15


def hand_out(exercise: Exercise, students: Sequence[Student] | None, folder: Path, progress: Progress = silent) -> None:
    """Write the handouts and solutions into `folder`, but only once every variant has been solved.

    Without students there is one handout, with the spec's own data.
    """
    everyone: Sequence[Student | None] = students or [None]
    papers = for_each(_papers, exercise, [(student,) for student in everyone], "Solving and writing", progress)
    files: dict[str, bytes] = {}
    rows: list[list[Cell]] = [["student", "question", "answer"]]
    record = {}
    for student, (own_files, keys, fingerprint) in zip(everyone, papers, strict=True):
        files |= own_files
        rows += [[student.written if student else "", key.id, _key_cell(key)] for key in keys]
        record[student] = HandedOut(fingerprint, {key.id: key.digits for key in keys})
    publish(folder, files | {"solutions/keys.csv": csv_bytes(rows)} | record_files(record), owner="handout")


def _key_cell(key: Key) -> Cell:
    """The key as it could be handed in."""
    text = Rounding(max(_KEY_DIGITS, key.digits or _ALL_DIGITS), terse=True).text(key.answer)
    return float(text) if isinstance(key.answer.value, float) else text


def _papers(exercise: Exercise, student: Student | None) -> tuple[dict[str, bytes], list[Key], str]:
    """One student's files by path, their keys, and the fingerprint of their data."""
    variant = exercise.variant(student)
    analyses = exercise.analyses(variant)
    keys, stem = keys_of(exercise, analyses), student.stem if student else "handout"
    whose: list[Block] = [documents.student_line(student.written)] if student else []
    sheet: list[list[Cell]] = [[student.written if student else "", key.id, ""] for key in keys]
    handout = _data_files(exercise, variant, stem)
    problem = documents.setting_blocks(exercise, analyses, _ROWS_PRINTED) + _questions(exercise, analyses, keys, stem)
    handout |= document_files(documents.document_of(exercise, whose + problem, exercise.title), stem, html=True)
    handout[f"{stem}.answers.csv"] = csv_bytes([["student", "question", "answer"], *sheet])
    worked = documents.story_blocks(exercise, analyses, _ROWS_PRINTED)
    worked += documents.solution_blocks(exercise, analyses, keys)
    solution = documents.document_of(exercise, whose + worked, f"{exercise.title}: solution", stem)
    files = {f"handouts/{name}": content for name, content in handout.items()}
    files |= {f"solutions/{name}": content for name, content in document_files(solution, stem, html=True).items()}
    return files, keys, exercise.fingerprint(variant)


def _questions(exercise: Exercise, analyses: Sequence[Analysis], keys: Sequence[Key], stem: str) -> list[Block]:
    how = ("Write your answers here or in ", Code(f"{stem}.answers.csv"), ".")
    blocks: list[Block] = [Heading("Questions"), Paragraph(how)]
    for item, key in zip(items_of(exercise), keys, strict=True):
        form = ", ".join(filter(None, (documents.answer_form(item, key.answer), documents.precision_text(key))))
        blocks += [
            Heading(f"{item.id} ({documents.points_text(item.question.points)})", 3),
            documents.question_block(item, analyses),
            Paragraph((Strong("Answer"), f" ({form}): {'_' * 24}")),
        ]
    return blocks


def _data_files(exercise: Exercise, variant: Variant, stem: str) -> dict[str, bytes]:
    seen = (exercise.seen(scenario, data) for scenario, data in zip(exercise.scenarios, variant, strict=True))
    sheets = dict.fromkeys(sheet for data in seen for sheet in sheets_of(data))
    contents = [csv_bytes([sheet.header, *sheet.rows]) for sheet in sheets]
    if len(contents) == 1:
        return {f"{stem}.data.csv": contents[0]}
    return {f"{stem}.data-{number}.csv": content for number, content in enumerate(contents, 1)}
