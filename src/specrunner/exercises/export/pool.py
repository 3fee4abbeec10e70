"""Variants as a quiz system needs them: HTML, and one box for each number or label."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from specrunner.backends.progress import Progress, silent
from specrunner.errors import SpecError
from specrunner.exercises.answer_forms import form_of, pieces_of
from specrunner.exercises.exercise import Exercise
from specrunner.exercises.grading.slips import Slip, misread_models, misread_questions
from specrunner.exercises.handouts import documents
from specrunner.exercises.keys import Item, Key, items_of, keys_of
from specrunner.exercises.students import Student
from specrunner.exercises.workers import for_each
from specrunner.outputs.document.blocks import Block, Paragraph
from specrunner.outputs.estimate_parts import parts_of
from specrunner.posterior.estimate import Estimate
from specrunner.report.html import html_fragment

IMAGE_FOLDER = "@@PLUGINFILE@@/"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Box:
    """The place for one number or label, with its right `value`. `slips` holds wrong values, each with a remark."""

    prompt: str
    value: float | str
    margin: float
    slips: tuple[tuple[float, str], ...]


@dataclass(frozen=True)
class QuizQuestion:
    id: str
    points: float
    html: str
    boxes: tuple[Box, ...]


@dataclass(frozen=True)
class QuizVariant:
    """One variant. In `solution`, each of the `images` has its name after `IMAGE_FOLDER` for an address."""

    name: str
    setting: str
    questions: tuple[QuizQuestion, ...]
    solution: str
    images: dict[str, bytes]


def numbered_students(count: int) -> list[Student]:
    return [Student(f"variant-{number}", f"variant-{number}") for number in range(1, count + 1)]


def pool_of(
    exercise: Exercise, students: Sequence[Student], with_slips: bool, progress: Progress = silent
) -> list[QuizVariant]:
    """A quiz variant for each of the students; those whose data are the same share one."""
    distinct = {exercise.fingerprint(exercise.variant(student)): student for student in reversed(students)}
    jobs = [(student, with_slips) for student in students if student in distinct.values()]
    return for_each(_quiz_variant, exercise, jobs, "Solving and writing", progress)


def add(parent: ElementTree.Element, path: str, text: str | None = None, /, **attributes: str) -> ElementTree.Element:
    """Add nested elements along a path such as `name/text`. The last, which is returned, gets text and attributes."""
    for tag in path.split("/"):
        parent = ElementTree.SubElement(parent, tag)
    parent.text = text
    parent.attrib.update(attributes)
    return parent


def xml_bytes(root: ElementTree.Element) -> bytes:
    ElementTree.indent(root)
    text = _NOT_XML.sub(" ", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode()


def _quiz_variant(exercise: Exercise, student: Student, with_slips: bool) -> QuizVariant:
    analyses = exercise.analyses(exercise.variant(student))
    keys, images, questions = keys_of(exercise, analyses), {}, []

    def address(name: str, content: bytes) -> str:
        images[name] = content
        return IMAGE_FOLDER + name

    def html(blocks: Sequence[Block]) -> str:
        return html_fragment(documents.document_of(exercise, blocks, figure_prefix=student.stem), address, png=True)

    for item, key in zip(items_of(exercise), keys, strict=True):
        analysis = analyses[item.scenario]
        slips: list[Slip] = []
        if with_slips:
            slips += misread_questions(item, analysis)
            # Sampling each misread model for the whole pool would take too long.
            if not analysis.posterior.chains:
                slips += misread_models(item, exercise, analysis)
        blocks = [documents.question_block(item, analyses)]
        if precision := documents.precision_text(key):
            blocks.append(Paragraph(f"Answer {precision}."))
        questions.append(QuizQuestion(item.id, item.question.points, html(blocks), tuple(_boxes(item, key, slips))))
    setting = html(documents.setting_blocks(exercise, analyses))
    solution = html(documents.solution_blocks(exercise, analyses, keys))
    return QuizVariant(student.written, setting, tuple(questions), solution, images)


def _boxes(item: Item, key: Key, slips: Sequence[Slip]) -> Iterator[Box]:
    mistaken = [(why, dict(_entries(result))) for why, result in slips]
    for prompt, entry in _entries(key.accepted):
        if isinstance(entry.value, list):
            message = f"The answer to {item.id} is a set of labels, for which quiz systems have no box."
            raise SpecError(item.question.answer.span, message, "Ask for the Mode, or for one probability.")
        if isinstance(entry.value, str):
            yield Box(prompt, entry.value, 0.0, ())
            continue
        margin, wrong = entry.error, [(own[prompt].value, why) for why, own in mistaken if prompt in own]
        yield Box(prompt, entry.value, margin, tuple((x, why) for x, why in wrong if abs(x - entry.value) > margin))


def _entries(answer: Estimate, prompt: str = "") -> Iterator[tuple[str, Estimate]]:
    """Each single value in an answer, with what to call it."""
    inner: dict[str, Estimate] = {}
    match form_of(answer):
        case "family":
            for name, argument in parts_of(parts_of(answer)["arguments"]).items():
                inner |= _elements(f"{answer.value['family']}, {name}", argument)
        case "interval":
            pieces = pieces_of(answer)
            for number, piece in enumerate(pieces, 1):
                which = f"piece {number}, " if len(pieces) > 1 else ""
                inner |= zip((f"{which}lower end", f"{which}upper end"), parts_of(piece).values(), strict=True)
        case "vector" | "table":
            inner = parts_of(answer)
        case _:
            yield prompt, answer
    for name, part in inner.items():
        yield from _entries(part, f"{prompt}, {name}" if prompt else name)


def _elements(name: str, argument: Estimate) -> dict[str, Estimate]:
    """Each number of a family's argument, by a name such as `mean[0]`."""
    if not isinstance(argument.value, list):
        return {name: argument}
    return {key: x for i, part in parts_of(argument).items() for key, x in _elements(f"{name}[{i}]", part).items()}
