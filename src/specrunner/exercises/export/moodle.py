"""Pools as Moodle XML: a category for each problem, with one Cloze question for each variant."""

import base64
import math
import re
from collections.abc import Sequence
from fractions import Fraction
from html import escape
from xml.etree.ElementTree import Element

from specrunner.exercises.export.pool import Box, Pool, QuizQuestion, QuizVariant, add, xml_bytes

# A box is as wide as its longest alternative, which would hint at the answer.
_PADDING = "%0%-999999999999999999999"
_LOOKS_LIKE_A_BOX = re.compile(r"\{(?=[0-9]*:[A-Z_]+:|#[0-9])")
_FINEST_WEIGHT = 1000


def moodle_xml(title: str, pools: Sequence[Pool]) -> bytes:
    """The bytes of the file. A Cloze question has no box for an essay, so each of those gets a category beside it."""
    quiz = Element("quiz")
    for pool in pools:
        path, name = [title, pool.title] if pool.title else [title], pool.title or title
        is_essay = [question.boxes[0].value is None for question in pool.variants[0].questions]
        if not all(is_essay):
            _category(quiz, path)
            for variant in pool.variants:
                asked = [each for each, essay in zip(variant.questions, is_essay, strict=True) if not essay]
                text = _inert(variant.setting) + "<h2>Questions</h2>\n" + "".join(map(_asked, asked, _weights(asked)))
                _question(quiz, "cloze", name, text, variant)
        for place in (place for place, essay in enumerate(is_essay) if essay):
            part = f"{name} {pool.variants[0].questions[place].label}"
            _category(quiz, [*path[:-1], part])
            for variant in pool.variants:
                text = f"{variant.setting}<h2>Question</h2>\n{variant.questions[place].html}"
                essay = _question(quiz, "essay", part, text, variant)
                add(essay, "defaultgrade", f"{variant.questions[place].points:g}")
                add(essay, "responseformat", "editor")
    return xml_bytes(quiz)


def _category(quiz: Element, path: Sequence[str]) -> None:
    # In a category's path, a slash is written twice.
    names = "/".join(name.replace("/", "//") for name in path)
    add(add(quiz, "question", type="category"), "category/text", f"$course$/{names}")


def _question(quiz: Element, kind: str, name: str, text: str, variant: QuizVariant) -> Element:
    question = add(quiz, "question", type=kind)
    add(question, "name/text", f"{name} ({variant.name})")
    add(add(question, "questiontext", format="html"), "text", text)
    feedback = add(question, "generalfeedback", format="html")
    add(feedback, "text", variant.solution)
    for file, content in variant.images.items():
        add(feedback, "file", base64.b64encode(content).decode(), name=file, path="/", encoding="base64")
    add(question, "penalty", "0")
    return question


def _weights(questions: Sequence[QuizQuestion]) -> list[int]:
    """The weight of each question's boxes. Moodle takes only whole numbers, so all are scaled alike."""
    shares = [Fraction(each.points).limit_denominator(_FINEST_WEIGHT) / len(each.boxes) for each in questions]
    scale = math.lcm(*(share.denominator for share in shares))
    return [int(share * scale) for share in shares]


def _inert(html: str) -> str:
    """The HTML with any brace escaped that Moodle would take for the start of a box."""
    return _LOOKS_LIKE_A_BOX.sub("&#123;", html)


def _asked(question: QuizQuestion, weight: int) -> str:
    boxes = (f"<p>{_inert(escape(box.prompt or 'Answer'))}: {_box(box, weight)}</p>\n" for box in question.boxes)
    return _inert(f"<h3>{question.label}</h3>\n{question.html}") + "".join(boxes)


def _box(box: Box, weight: int) -> str:
    """A box in Cloze syntax. Of its alternatives, the first that fits counts."""
    if box.choices:
        texts = (re.sub(r"</?p>", "", choice) for choice in box.choices)
        choices = (f"{'=' if at == box.value else '%0%'}{_quoted(text)}" for at, text in enumerate(texts))
        return f"{{{weight}:MULTICHOICE_V:{'~'.join(choices)}}}"
    if isinstance(box.value, str):
        # A bare star would match anything.
        return f"{{{weight}:SHORTANSWER:={_quoted(box.value.replace('*', r'\*'))}~{_PADDING}}}"
    right = f"={box.value:.15g}:{box.margin:.15g}"
    slips = [f"%0%{value:.15g}:{box.margin:.15g}#{_quoted(escape(why, quote=False))}" for value, why in box.slips]
    return f"{{{weight}:NUMERICAL:{'~'.join([right, *slips, _PADDING])}}}"


def _quoted(text: str) -> str:
    """The text with each character of Cloze syntax as a numeric reference, which Moodle decodes after it has split."""
    return re.sub(r"[~#{}\\&<>]", lambda found: f"&#{ord(found[0])};", text)
