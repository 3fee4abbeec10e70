"""A pool as Moodle XML: one category, with one Cloze question for each variant."""

import base64
import math
import re
from collections.abc import Sequence
from fractions import Fraction
from html import escape
from xml.etree.ElementTree import Element

from specrunner.exercises.export.pool import Box, QuizQuestion, QuizVariant, add, xml_bytes

# A box is as wide as its longest alternative, which would hint at the answer.
_PADDING = "%0%-999999999999999999999"
_LOOKS_LIKE_A_BOX = re.compile(r"\{(?=[0-9]*:[A-Z_]+:|#[0-9])")
_FINEST_WEIGHT = 1000


def moodle_xml(title: str, pool: Sequence[QuizVariant]) -> bytes:
    quiz = Element("quiz")
    # In a category's path, a slash is written twice.
    add(add(quiz, "question", type="category"), "category/text", f"$course$/{title.replace('/', '//')}")
    for variant in pool:
        question, weights = add(quiz, "question", type="cloze"), _weights(variant.questions)
        add(question, "name/text", f"{title} ({variant.name})")
        text = _inert(variant.setting) + "<h2>Questions</h2>\n" + "".join(map(_asked, variant.questions, weights))
        add(add(question, "questiontext", format="html"), "text", text)
        feedback = add(question, "generalfeedback", format="html")
        add(feedback, "text", variant.solution)
        for name, content in variant.images.items():
            add(feedback, "file", base64.b64encode(content).decode(), name=name, path="/", encoding="base64")
        add(question, "penalty", "0")
    return xml_bytes(quiz)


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
    return _inert(f"<h3>{escape(question.id)}</h3>\n{question.html}") + "".join(boxes)


def _box(box: Box, weight: int) -> str:
    """A box in Cloze syntax. Of its alternatives, the first that fits counts."""
    if isinstance(box.value, str):
        return f"{{{weight}:SHORTANSWER:={_quoted(box.value).replace('*', r'\*')}~{_PADDING}}}"
    right = f"={box.value:.15g}:{box.margin:.15g}"
    slips = [f"%0%{value:.15g}:{box.margin:.15g}#{_quoted(why)}" for value, why in box.slips]
    return f"{{{weight}:NUMERICAL:{'~'.join([right, *slips, _PADDING])}}}"


def _quoted(text: str) -> str:
    return re.sub("[}#]", r"\\\g<0>", escape(text, quote=False)).replace("~", "&tilde;")
