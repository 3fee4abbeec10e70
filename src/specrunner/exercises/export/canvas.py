"""Pools as a QTI 1.2 zip for Canvas, which takes one number a question: a group for each, that picks one variant."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from html import escape
from xml.etree.ElementTree import Element

from specrunner.errors import Span, SpecError
from specrunner.exercises.export.pool import (
    IMAGE_FOLDER,
    Box,
    Pool,
    QuizQuestion,
    QuizVariant,
    add,
    xml_bytes,
    zip_bytes,
)

_IMAGES = "%24IMS-CC-FILEBASE%24/images/"
_META_TYPE = "associatedcontent/imscc_xmlv1p1/learning-application-resource"
_SMALLEST, _DECIMALS_KEPT, _EXACT = 0.01, 4, 1e-15
_KINDS = {str: "short_answer", type(None): "essay"}


def canvas_zip(title: str, pools: Sequence[Pool], span: Span) -> bytes:
    """The bytes of the zip. A pool that Canvas cannot hold is refused at `span`."""
    for pool in pools:
        for questions in zip(*(variant.questions for variant in pool.variants), strict=True):
            if len({len(question.boxes) for question in questions}) > 1:
                message = f"The answer to {questions[0].id} has more numbers in some variants than in others."
                raise SpecError(span, message, "Canvas needs the same boxes for everyone. Ask for a single number.")
    variants = [variant for pool in pools for variant in pool.variants]
    content = repr([(variant.setting, variant.questions) for variant in variants])
    ident = f"quiz_{hashlib.sha256((title + content).encode()).hexdigest()[:24]}"
    images = {f"images/{name}": image for variant in variants for name, image in variant.images.items()}
    points = sum(question.points for pool in pools for question in pool.variants[0].questions)
    files = {
        "imsmanifest.xml": xml_bytes(_manifest(ident, list(images))),
        f"{ident}/assessment_meta.xml": xml_bytes(_meta(ident, title, points)),
        f"{ident}/{ident}.xml": xml_bytes(_assessment(ident, title, pools)),
    }
    return zip_bytes(files | images)


def _manifest(ident: str, images: Sequence[str]) -> Element:
    root = Element(
        "manifest", identifier=f"{ident}_manifest", xmlns="http://www.imsglobal.org/xsd/imsccv1p1/imscp_v1p1"
    )
    metadata = add(root, "metadata")
    add(metadata, "schema", "IMS Content")
    add(metadata, "schemaversion", "1.1.3")
    add(root, "organizations")
    resources = add(root, "resources")
    quiz = add(resources, "resource", identifier=ident, type="imsqti_xmlv1p2")
    add(quiz, "file", href=f"{ident}/{ident}.xml")
    add(quiz, "dependency", identifierref=f"{ident}_meta")
    others = [(f"{ident}_meta", _META_TYPE, f"{ident}/assessment_meta.xml")]
    others += [(f"{ident}_image_{number}", "webcontent", path) for number, path in enumerate(images)]
    for name, kind, path in others:
        add(add(resources, "resource", identifier=name, type=kind, href=path), "file", href=path)
    return root


def _meta(ident: str, title: str, points: float) -> Element:
    root = Element("quiz", identifier=ident, xmlns="http://canvas.instructure.com/xsd/cccv1p0")
    about = "<p>Each question comes with data of its own, which may differ from those of the others.</p>"
    settings = {"title": title, "description": about, "quiz_type": "assignment", "points_possible": _plain(points)}
    for tag, text in (settings | {"allowed_attempts": "1", "available": "false"}).items():
        add(root, tag, text)
    return root


def _assessment(ident: str, title: str, pools: Sequence[Pool]) -> Element:
    root = Element("questestinterop", xmlns="http://www.imsglobal.org/xsd/ims_qtiasiv1p2")
    assessment = add(root, "assessment", ident=ident, title=title)
    _fields(add(assessment, "qtimetadata"), cc_maxattempts="1")
    section = add(assessment, "section", ident="root_section")
    asked = [(pool, place) for pool in pools for place in range(len(pool.variants[0].questions))]
    for q, (pool, place) in enumerate(asked):
        question = pool.variants[0].questions[place]
        for b in range(len(question.boxes)):
            group = add(section, "section", ident=f"{ident}_{q}_{b}", title=question.id)
            selection = add(group, "selection_ordering/selection")
            add(selection, "selection_number", "1")
            add(selection, "selection_extension/points_per_item", _plain(question.points / len(question.boxes)))
            for v, variant in enumerate(pool.variants):
                own = variant.questions[place]
                _item(group, f"{ident}_{q}_{b}_{v}", variant, own, own.boxes[b])
    return root


def _fields(metadata: Element, **fields: str) -> None:
    for label, entry in fields.items():
        field = add(metadata, "qtimetadatafield")
        add(field, "fieldlabel", label)
        add(field, "fieldentry", entry)


def _item(group: Element, ident: str, variant: QuizVariant, question: QuizQuestion, box: Box) -> None:
    kind = "multiple_choice" if box.choices else _KINDS.get(type(box.value), "numerical")
    answers = [f"{ident}_{at}" for at in range(len(box.choices))] or [f"{ident}_answer"]
    item = add(group, "item", ident=ident, title=question.id)
    _fields(
        add(item, "itemmetadata/qtimetadata"),
        question_type=f"{kind}_question",
        points_possible=_plain(question.points / len(question.boxes)),
        original_answer_ids=",".join(answers),
        assessment_question_identifierref=f"{ident}_ref",
    )
    power = _power(box)
    text = f"{variant.setting}<h2>Question</h2>\n{question.html}"
    if box.prompt:
        text += f"<p>Give only this part: {escape(box.prompt)}.</p>"
    if power:
        text += f"<p>Multiply your answer by 10<sup>{power}</sup> before you enter it.</p>"
    presentation = add(item, "presentation")
    add(presentation, "material/mattext", text, texttype="text/html")
    response = add(
        presentation, "response_lid" if box.choices else "response_str", ident="response1", rcardinality="Single"
    )
    if box.choices:
        options = add(response, "render_choice")
        for answer, choice in zip(answers, box.choices, strict=True):
            add(add(options, "response_label", ident=answer), "material/mattext", choice, texttype="text/html")
    else:
        blank = add(response, "render_fib", **({"fibtype": "Decimal"} if kind == "numerical" else {}))
        add(blank, "response_label", ident="answer1")
    processing = add(item, "resprocessing")
    add(processing, "outcomes/decvar", maxvalue="100", minvalue="0", varname="SCORE", vartype="Decimal")
    always = add(processing, "respcondition", **{"continue": "Yes"})
    add(always, "conditionvar/other")
    add(always, "displayfeedback", feedbacktype="Response", linkrefid="general_fb")
    if box.value is not None:
        right = add(processing, "respcondition", **{"continue": "No"})
        _condition(
            add(right, "conditionvar"), replace(box, value=answers[int(box.value)]) if box.choices else box, power
        )
        add(right, "setvar", "100", action="Set", varname="SCORE")
    feedback = add(item, "itemfeedback", ident="general_fb")
    add(feedback, "flow_mat/material/mattext", variant.solution.replace(IMAGE_FOLDER, _IMAGES), texttype="text/html")


def _power(box: Box) -> int:
    """The power of ten by which students must multiply, since Canvas keeps only four decimals of what they type."""
    if box.choices or not isinstance(box.value, int | float) or abs(box.value) <= box.margin:
        return 0
    value, margin = box.value, box.margin or _EXACT * abs(box.value)
    power = -3 * math.floor(math.log10(abs(value)) / 3) if abs(value) < _SMALLEST else 0
    as_asked = float(f"{value:.{box.digits or 15}g}")

    def is_too_coarse(decimals: int) -> bool:
        """Whether rounding fails a right answer, or can move another by more than half the margin."""
        blurs = box.digits is not None and 10.0**-decimals > margin and round(value, decimals) != value
        return blurs or any(abs(round(x, decimals) - value) > max(margin, abs(x - value)) for x in (value, as_asked))

    while is_too_coarse(power + _DECIMALS_KEPT):
        power += 3
    return power


def _condition(parent: Element, box: Box, power: int) -> None:
    """Add the test that a response is right: the label itself, or a number within the margin."""
    if isinstance(box.value, str):
        add(parent, "varequal", box.value, respident="response1")
        return
    value, margin = (Decimal(f"{x:.15g}").scaleb(power) for x in (box.value, box.margin))
    either = add(parent, "or")
    add(either, "varequal", f"{value:f}", respident="response1")
    between = add(either, "and")
    add(between, "vargte", f"{value - margin:f}", respident="response1")
    add(between, "varlte", f"{value + margin:f}", respident="response1")


def _plain(points: float) -> str:
    return f"{points:.6g}"
