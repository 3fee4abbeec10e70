"""What a student reads: the problem, which needs no solving and so can give nothing away, and its worked solution."""

from collections.abc import Sequence
from dataclasses import replace

from specrunner import budgets
from specrunner.errors import listed
from specrunner.exercises.answer_forms import form_of, numbers_of
from specrunner.exercises.exercise import Exercise
from specrunner.exercises.handouts.data_sheets import data_blocks
from specrunner.exercises.keys import Item, Key, items_of
from specrunner.language.typeset_names import number_text
from specrunner.model.records import Model
from specrunner.outputs import equations
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.assembly import results_of
from specrunner.outputs.description.user_text import user_text
from specrunner.outputs.document.blocks import Block, Code, Heading, Paragraph, Strong, Table
from specrunner.outputs.estimate_parts import parts_of
from specrunner.outputs.results import interval_name
from specrunner.posterior.estimate import Estimate
from specrunner.report.markdown import Document, blocks_document
from specrunner.spec.outputs import DerivationOutput, Output, PlotOutput, SummaryOutput
from specrunner.spec.records import Spec

_FORMS = {
    "number": "a number",
    "label": "a label",
    "set": "a set of labels",
    "interval": "[low, high]",
    "table": "value: probability; value: probability; ...",
    "family": "a distribution, with any sd, variance, rate or scale named, as in Weibull(2, scale=3)",
}
_DIGIT_WORDS = {4: "four", 5: "five", 6: "six", 7: "seven", 8: "eight", 9: "nine"}


def document_of(exercise: Exercise, blocks: Sequence[Block], title: str = "", figure_prefix: str = "") -> Document:
    return blocks_document(blocks, title, exercise.spec.report.digits or 4, figure_prefix)


def setting_blocks(exercise: Exercise, analyses: Sequence[Analysis], most_rows: int | None = None) -> list[Block]:
    """The description, the data and the model."""
    return story_blocks(exercise, analyses, most_rows) + equations.blocks([_as_stated(exercise, x) for x in analyses])


def story_blocks(exercise: Exercise, analyses: Sequence[Analysis], most_rows: int | None = None) -> list[Block]:
    """The description and the data."""
    shown: dict[tuple[Block, ...], list[str]] = {}
    for analysis in analyses:
        seen = exercise.seen(analysis.model.scenario, analysis.model.scope.data)
        shown.setdefault(tuple(data_blocks(seen, most_rows)), []).append(analysis.name)
    description = exercise.spec.description
    blocks: list[Block] = [user_text(description, analyses)] if description else []
    if any(shown):
        blocks.append(Heading("Data"))
    for own, names in shown.items():
        if len(shown) > 1:
            blocks.append(Heading("; ".join(names), 3))
        blocks += own
    return blocks


def question_block(item: Item, analyses: Sequence[Analysis]) -> Block:
    """The question's own text, or else its query in a sentence."""
    question, analysis = item.question, analyses[item.scenario]
    if question.text:
        return user_text(question.text, [analysis])
    opening = "Find " if "Prior" in item.calls or not analysis.model.observations else "Given the data, find "
    calls = [part for part in question.answer.walk() if part.source[:4] in ("HDI(", "ETI(") and len(part.parts) == 1]
    levels = dict.fromkeys(f", as a {interval_name(analysis.spec.report.level, call.source[:3])}" for call in calls)
    return Paragraph((opening, Code(" ".join(question.answer.source.split())), *levels, "."))


def answer_form(item: Item, answer: Estimate) -> str:
    """How to write an answer of this kind. It says nothing of the number of pieces, the family or the values."""
    if form_of(answer) == "vector":
        each = answer_form(item, next(iter(parts_of(answer).values())))
        return f"{each} for each of {listed(answer.labels or (), most=100)}, with semicolons between"
    if form_of(answer) == "interval" and "HDI" in item.calls:
        return f"{_FORMS['interval']}, or several such"
    return _FORMS[form_of(answer)]


def precision_text(key: Key) -> str:
    """How precisely the answer must be given; empty if it holds no number."""
    if not numbers_of(key.answer):
        return ""
    if key.digits is None:
        return "exactly"
    return f"with {_DIGIT_WORDS.get(key.digits, key.digits)} significant digits or more"


def solution_blocks(exercise: Exercise, analyses: Sequence[Analysis], keys: Sequence[Key]) -> list[Block]:
    """The key, then the spec's own outputs, with a derivation and a figure if it lists none."""
    written = exercise.spec.outputs or [SummaryOutput(kind="summary")]
    outputs: list[Output] = [output for output in written if output.kind != "data"]
    kinds = {output.kind for output in outputs}
    if "derivation" not in kinds:
        outputs.insert(0, DerivationOutput(kind="derivation"))
    if "plot" not in kinds:
        outputs.append(PlotOutput(kind="plot", plot="posterior"))
    spec = exercise.spec.model_copy(update={"outputs": tuple(outputs)})
    rows = tuple(
        (item.id, key.answer, _tolerance_text(key), item.question.points)
        for item, key in zip(items_of(exercise), keys, strict=True)
    )
    worked = results_of([_with_outputs(analysis, spec) for analysis in analyses]).blocks
    return [Heading("Key"), Table(("Question", "Answer", "Accepted within", "Points"), rows), *worked]


def student_line(written: str) -> Paragraph:
    return Paragraph((Strong("Student:"), f" {written}"))


def points_text(points: float) -> str:
    return "1 point" if points == 1 else f"{number_text(points)} points"


def _with_outputs(solved: Analysis, spec: Spec) -> Analysis:
    """The solved analysis under a spec that differs only in its outputs, so the posterior is not found again."""
    other = replace(solved, spec=spec, model=_without_inline_data(solved.model))
    vars(other)["posterior"] = solved.posterior
    return other


def _as_stated(exercise: Exercise, analysis: Analysis) -> Analysis:
    """The analysis as a handout may show it: without hidden values, or the arguments that a stated belief implies."""
    model = _without_inline_data(analysis.model)
    stated = replace(model, scenario=exercise.stated(model.scenario), scope=replace(model.scope, solved={}))
    return replace(analysis, model=stated)


def _without_inline_data(model: Model) -> Model:
    """The model with all data marked as from a file, so that the equations leave them to the section on data."""
    data = {name: replace(datum, from_file=True) for name, datum in model.scope.data.items()}
    return replace(model, scope=replace(model.scope, data=data))


def _tolerance_text(key: Key) -> str:
    """The spec's tolerance in words; or the default margin, or the range of the margins of several numbers."""
    margins = [number.error for number in numbers_of(key.accepted)]
    if not margins:
        return ""
    if key.scaled is not None:
        return " to ".join(dict.fromkeys(f"{margin:.2g}" for margin in (min(margins), max(margins))))
    bounds = []
    if key.relative:
        bounds.append(f"{number_text(key.relative * 100)}%")
    if key.absolute:
        bounds.append(f"{key.absolute:.3g}")
    if key.answer.drawn:
        bounds.append(f"{budgets.KEY_ERRORS_ALLOWED} times the error")
    return " or ".join(bounds) or "0"
