"""The section `questions`: what is asked, and how it is marked."""

from contextlib import suppress
from typing import Annotated

from pydantic import Field

from specrunner.errors import SpecError, listed, suggestion
from specrunner.language.syntax import Call, Expression, Label
from specrunner.spec import forms
from specrunner.spec.forms import EXPRESSION, FILLED, FLAG, TEXT, Record, Text, ValueForm, named, number, several
from specrunner.spec.sections import NOWHERE, Place
from specrunner.spec.yaml.nodes import Entries, Items, Scalar, YamlNode

_BY_HAND, _MOST_CHOICES = "marked by hand", 26


class Tolerance(Record):
    span: Place = NOWHERE
    absolute: Annotated[float | None, number(0)] = Field(
        default=None, description="An answer this near the key passes."
    )
    relative: Annotated[float | None, number(0)] = Field(
        default=None, description="An answer within this fraction of the key passes: 0.01 is 1%."
    )


def _read_tolerance(node: YamlNode) -> Tolerance:
    if isinstance(node, Scalar):
        hint = "Write tolerance: {absolute: 0.01} or tolerance: {relative: 0.01}."
        raise SpecError(node.span, "This tolerance could be absolute or relative.", hint)
    tolerance = Tolerance.read(node, span=node.span)
    if tolerance.absolute is None and tolerance.relative is None:
        raise SpecError(node.span, "This tolerance is empty.", "Give absolute or relative, or leave it out.")
    return tolerance


class Question(Record):
    """A question. An `answer` in words, as one of the `choices` or a `manual` question may have, is a `Label`."""

    id: Annotated[str, FILLED]
    span: Place = NOWHERE
    text: Annotated[Text | None, TEXT] = Field(
        default=None, description="The question as a student reads it, in Markdown."
    )
    answer: Annotated[Expression, EXPRESSION] = Field(description="The query that answers it, such as P(theta < 0.5).")
    points: Annotated[float, number(0)] = Field(default=1.0, description="What the question is worth.")
    tolerance: Annotated[Tolerance | None, ValueForm(_read_tolerance, Tolerance.typed_schema)] = Field(
        default=None, description="How near a student's answer must be. Left out: it is scaled to the question."
    )
    partial: Annotated[bool, FLAG] = Field(
        default=False, description="Each right part of the answer earns its share of the points."
    )
    follows: Annotated[tuple[Text, ...], several(TEXT)] = Field(
        default=(), description="Earlier questions. What follows from the student's answers to them is right too."
    )
    choices: Annotated[tuple[Text, ...], several(TEXT)] = Field(
        default=(), description="Makes it multiple choice. The answer is one of these, or a query that gives one."
    )
    manual: Annotated[bool, FLAG] = Field(
        default=False, description="A person marks it. The answer may then be in words, or left out."
    )


def _read_question(key: Scalar, value: YamlNode) -> Question:
    options = value if isinstance(value, Entries) else forms.as_option("answer", value)
    if words := _answer_in_words(key, options):
        rest = [entry for entry in options.entries if entry[0].text != "answer"]
        options = Entries(options.source, options.start, options.end, rest)
    question = Question.read(options, id=key.text, span=key.span, **({"answer": words} if words else {}))
    _refuse_contradictions(question, options)
    return question


def _answer_in_words(key: Scalar, options: Entries) -> Label | None:
    """The answer, if it is no query but one of the choices, or prose or nothing for a person to mark by."""
    answer, choices, manual = map(options.get, ("answer", "choices", "manual"))
    is_manual = isinstance(manual, Scalar) and manual.value is True
    if answer is None or answer.is_null:
        return Label(_BY_HAND, span=key.span, source=_BY_HAND) if is_manual else None
    if not isinstance(answer, Scalar):
        return None
    words = Label(answer.text.strip(), span=answer.span, source=answer.text.strip())
    written = [each.text for each in choices.items if isinstance(each, Scalar)] if isinstance(choices, Items) else []
    if answer.text in written or not (is_manual or written):
        return words if written else None
    with suppress(SpecError):
        if any(isinstance(part, Call) for part in forms.read_expression(answer).walk()):
            return None
    if not is_manual and "(" not in answer.text:
        raise SpecError(answer.span, "This is not one of the choices.", suggestion(answer.text, written, "choices"))
    return words if is_manual else None


def _refuse_contradictions(question: Question, options: Entries) -> None:
    kind = "manual" if question.manual else "choices" if question.choices else None
    for key, _ in options.entries if kind else ():
        if key.text in {"tolerance", "partial", "choices", "follows"} - {kind} and getattr(question, key.text):
            raise SpecError(key.span, f"The keys {kind} and {key.text} do not go together.", "Remove one of them.")
    if question.manual and not question.text and isinstance(question.answer, Label):
        raise SpecError(question.span, f"The question {question.id} asks nothing.", "Give it a text.")
    different = {" ".join(choice.value.casefold().split()) for choice in question.choices}
    if question.choices and not 2 <= len(different) == len(question.choices) <= _MOST_CHOICES:
        message = f"There must be from 2 to {_MOST_CHOICES} choices, all different."
        raise SpecError(question.choices[0].span, message, "Write them as a list: choices: [smaller, larger].")


_BY_ID = named("ids with queries", _read_question, lambda: {"anyOf": [EXPRESSION.schema(), _question_schema()]})


def _question_schema() -> forms.Schema:
    # A question that a person marks needs no answer.
    return Question.typed_schema() | {"required": [], "anyOf": [{"required": ["answer"]}, {"required": ["manual"]}]}


def _read_questions(node: YamlNode) -> tuple[Question, ...]:
    questions: tuple[Question, ...] = _BY_ID.read(node)
    earlier: list[str] = []
    for question in questions:
        for followed in (each for each in question.follows if each.value not in earlier):
            hint = f"The earlier ones are {listed(earlier)}." if earlier else "This is the first question."
            raise SpecError(followed.span, f"There is no earlier question {followed.value}.", hint)
        earlier.append(question.id)
    return questions


QUESTIONS = ValueForm(_read_questions, _BY_ID.schema)
