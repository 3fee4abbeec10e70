"""Variants as a quiz system needs them: HTML, and one box for each number or label."""

import io
import math
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from xml.etree import ElementTree

from specrunner.backends.progress import Progress, silent
from specrunner.errors import SpecError
from specrunner.exercises.answer_forms import form_of, numbers_of, pieces_of
from specrunner.exercises.exercise import Exercise
from specrunner.exercises.handouts import documents
from specrunner.exercises.homework import Homework
from specrunner.exercises.keys import Item, Key, items_of, keys_of
from specrunner.exercises.marking.slips import Slip, misread_models, misread_questions
from specrunner.exercises.students import Student
from specrunner.exercises.workers import for_each
from specrunner.frozen import frozen
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Paragraph, UserText
from specrunner.outputs.estimate_parts import parts_of
from specrunner.posterior.estimate import Estimate
from specrunner.report.html import html_fragment

IMAGE_FOLDER = "@@PLUGINFILE@@/"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@frozen
class Box:
    """The place for one number or label, with its right `value`. `slips` holds wrong values, each with a remark.

    A number is asked for to so many `digits`. With `choices`, each as HTML, the value is the right one's position.
    The value None is a place for an essay.
    """

    prompt: str
    value: float | str | None
    margin: float = 0.0
    slips: tuple[tuple[float, str], ...] = ()
    digits: int | None = None
    choices: tuple[str, ...] = ()


@frozen
class QuizQuestion:
    id: str
    label: str
    points: float
    html: str
    boxes: tuple[Box, ...]


@frozen
class QuizVariant:
    """One variant. In `solution`, each of the `images` has its name after `IMAGE_FOLDER` for an address."""

    name: str
    setting: str
    questions: tuple[QuizQuestion, ...]
    solution: str
    images: dict[str, bytes]


@frozen
class Pool:
    """The variants of one problem. `title` is empty for a lone spec."""

    title: str
    variants: Sequence[QuizVariant]


def numbered_students(count: int) -> list[Student]:
    return [Student(f"variant-{number}", f"variant-{number}") for number in range(1, count + 1)]


def pools_of(
    homework: Homework, students: Sequence[Student], with_slips: bool, progress: Progress = silent
) -> list[Pool]:
    """For each problem, a quiz variant for each of the students; those whose data are the same share one."""
    for item in homework.items:
        if "Formula" in item.calls and not (item.question.manual or item.choices):
            hint = "Ask for its value, give choices, or export to gradescope."
            raise SpecError(item.question.answer.span, "Quiz systems cannot mark a formula.", hint)
    problems = homework.problems
    jobs = [(who, each, with_slips) for each in problems for who in (students if each.varies else students[:1])]
    variants = for_each(_quiz_variant, homework, jobs, "Solving and writing", progress, kind_of_variant)
    pools = []
    for problem in problems:
        own = {variant.name: variant for job, variant in zip(jobs, variants, strict=True) if job[1] is problem}
        pools.append(Pool(f"{problem.position + 1}. {problem.title}" if problem.name else "", [*own.values()]))
    return pools


def kind_of_variant(_: Homework, student: Student | None, exercise: Exercise, *__: object) -> tuple[int, str]:
    """A key that is the same for two students who see the same data in this problem."""
    return exercise.position, exercise.fingerprint_of(student)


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


def zip_bytes(files: Mapping[str, bytes]) -> bytes:
    """A zip without dates, so that the same files give the same bytes. Scripts in it are executable."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # Unix, whose permissions follow.
            entry.external_attr = (0o100755 if content.startswith(b"#!") else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _quiz_variant(homework: Homework, student: Student, exercise: Exercise, with_slips: bool) -> QuizVariant:
    """Where the spec hides something there is no solution and no slip, since a quiz may show them between attempts."""
    analyses = exercise.analyses(exercise.variant(student))
    keys, images, questions = keys_of(exercise, analyses), {}, []

    def address(name: str, content: bytes) -> str:
        images[name] = content
        return IMAGE_FOLDER + name

    def html(blocks: Sequence[Block]) -> str:
        prefix = f"{student.stem} {exercise.position + 1}"
        return html_fragment(documents.document_of(exercise, blocks, figure_prefix=prefix), address, png=True)

    for item, key in zip(items_of(exercise), keys, strict=True):
        blocks = [documents.question_block(item, analyses)]
        if len(analyses) > 1:
            blocks.insert(0, Paragraph(f"For {analyses[item.scenario].name}:"))
        if item.question.manual:
            boxes = [Box("", None)]
        elif item.choices:
            texts = list(item.choices.values())
            choices = (html([UserText(text, item.question.span)]).strip() for text in texts)
            boxes = [Box("", texts.index(key.answer.value), choices=tuple(choices))]
        else:
            slips = _slips(item, exercise, analyses[item.scenario]) if with_slips and not exercise.hidden else []
            _refuse_unfit(item, key, exercise)
            boxes = list(_boxes(item, key, slips))
            if precision := documents.precision_text(key):
                blocks.append(Paragraph(f"Answer {precision}."))
        label = documents.part_letter(item)
        questions.append(QuizQuestion(item.id, label, item.question.points, html(blocks), tuple(boxes)))
    introduction: list[Block] = [UserText(homework.description, homework.span)] if homework.description else []
    setting = html(introduction + documents.setting_blocks(exercise, analyses))
    solution = "" if exercise.hidden else html(documents.solution_blocks(exercise, analyses, keys))
    return QuizVariant(student.written, setting, tuple(questions), solution, images)


def _slips(item: Item, exercise: Exercise, analysis: Analysis) -> list[Slip]:
    # Sampling each misread model for the whole pool would take too long.
    of_models = [] if analysis.posterior.chains else misread_models(item, exercise, analysis)
    return [*misread_questions(item, analysis), *of_models]


def _refuse_unfit(item: Item, key: Key, exercise: Exercise) -> None:
    """Raise for an answer whose boxes would give a hidden model away, or that no decimal would pass."""
    if form_of(key.answer) == "family" and any(exercise.hides_statements(each) for each in exercise.scenarios):
        message = f"The boxes for {item.id} would name its family, and the model is hidden."
        raise SpecError(item.question.answer.span, message, "Give choices, or ask for numbers such as its mean and sd.")
    if key.digits is None:
        for number in numbers_of(key.accepted):
            if not math.isclose(float(f"{number.value:.12g}"), number.value, rel_tol=1e-15, abs_tol=number.error):
                message = f"The answer to {item.id} must be exact, and quiz systems take only decimals."
                raise SpecError(item.question.answer.span, message, "Widen its tolerance.")


def _boxes(item: Item, key: Key, slips: Sequence[Slip]) -> Iterator[Box]:
    mistaken = [(why, dict(_entries(result))) for why, result in slips]
    for prompt, entry in _entries(key.accepted):
        if isinstance(entry.value, list):
            message = f"The answer to {item.id} is a set of labels, for which quiz systems have no box."
            raise SpecError(item.question.answer.span, message, "Ask for the Mode, or for one probability.")
        if isinstance(entry.value, str):
            yield Box(prompt, entry.value)
            continue
        margin, wrong = entry.error, [(own[prompt].value, why) for why, own in mistaken if prompt in own]
        named = tuple((x, why) for x, why in wrong if abs(x - entry.value) > margin)
        yield Box(prompt, entry.value, margin, named, key.digits)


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
