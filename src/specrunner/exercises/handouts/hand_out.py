"""Each student's problem and answer sheet, and apart from them the worked solutions."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from specrunner.backends.progress import Progress, silent
from specrunner.errors import Span, SpecError
from specrunner.exercises.exercise import Exercise, Variant
from specrunner.exercises.handouts import documents
from specrunner.exercises.handouts.data_sheets import sheets_of
from specrunner.exercises.keys import Key, items_of, keys_of
from specrunner.exercises.spreadsheets import Cell, csv_bytes
from specrunner.exercises.students import Student
from specrunner.exercises.workers import for_each
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Code, Heading, Paragraph, Strong
from specrunner.report.files import document_files
from specrunner.report.markup.rounding import Rounding
from specrunner.report.publish import publish

RECORD = "solutions/variants.json"
_ROWS_PRINTED, _KEY_DIGITS = 60, 8


def hand_out(exercise: Exercise, students: Sequence[Student] | None, folder: Path, progress: Progress = silent) -> None:
    """Every variant is solved first, and nothing is written unless all can be graded.

    Without students there is one handout, with the spec's own data.
    """
    everyone: Sequence[Student | None] = students or [None]
    made = for_each(_papers, exercise, [(student,) for student in everyone], "Solving and writing", progress)
    files = {name: content for own, _, _ in made for name, content in own.items()}
    answers = Rounding(_KEY_DIGITS, terse=True)
    rows: list[list[Cell]] = [["student", "question", "answer"]]
    for student, (_, keys, _) in zip(everyone, made, strict=True):
        for key in keys:
            value = key.answer.value
            text = float(answers.text(key.answer)) if isinstance(value, float) else answers.text(key.answer)
            rows.append([student.written if student else "", key.id, text])
    record = {student.written if student else "": own for student, (_, _, own) in zip(everyone, made, strict=True)}
    files |= {"solutions/keys.csv": csv_bytes(rows), RECORD: json.dumps(record, indent=1).encode()}
    publish(folder, files, owner="handout")


def handed_out(folder: Path) -> Mapping[str, str]:
    """The fingerprint of the data that each ID was given, if handouts were written here. "" is the common handout."""
    if not (path := folder / RECORD).is_file():
        return {}
    try:
        return {str(name): str(fingerprint) for name, fingerprint in json.loads(path.read_bytes()).items()}
    except (OSError, ValueError, AttributeError):
        hint = "Delete it, and give the roster with --roster."
        raise SpecError(Span(str(path)), "This record of the handouts cannot be read.", hint) from None


def _papers(exercise: Exercise, student: Student | None) -> tuple[dict[str, bytes], list[Key], str]:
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
    how = ("Write your answers here or in ", Code(f"{stem}.answers.csv"), ", with four significant digits or more.")
    found: list[Block] = [Heading("Questions"), Paragraph(how)]
    for item, key in zip(items_of(exercise), keys, strict=True):
        found += [
            Heading(f"{item.id} ({documents.points_text(item.question.points)})", 3),
            documents.question_block(item, analyses),
            Paragraph((Strong("Answer"), f" ({documents.answer_form(item, key.answer)}): {'_' * 24}")),
        ]
    return found


def _data_files(exercise: Exercise, variant: Variant, stem: str) -> dict[str, bytes]:
    seen = (exercise.seen(scenario, data) for scenario, data in zip(exercise.scenarios, variant, strict=True))
    sheets = dict.fromkeys(sheet for data in seen for sheet in sheets_of(data))
    return {
        f"{stem}.data{f'-{number}' * (len(sheets) > 1)}.csv": csv_bytes([sheet.header, *sheet.rows])
        for number, sheet in enumerate(sheets, 1)
    }
