"""What a student reads: the problem, which needs no solving and so can give nothing away, and its worked solution."""

from collections.abc import Sequence
from dataclasses import replace

from specrunner.errors import listed
from specrunner.exercises.data_sheets import data_blocks
from specrunner.exercises.exercise import Exercise
from specrunner.exercises.keys import Item, Key, items_of, shape_of
from specrunner.language.typeset_names import number_text
from specrunner.outputs import equations
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.assembly import results_of
from specrunner.outputs.blocks import Block, Code, Heading, Paragraph, Strong, Table
from specrunner.outputs.parts import parts
from specrunner.outputs.results import interval_name
from specrunner.outputs.user_text import user_text
from specrunner.posterior.estimate import Estimate
from specrunner.report.markdown import Document, blocks_document
from specrunner.spec.records import DerivationOutput, Output, PlotOutput, SummaryOutput

_FORMS = {
    "number": "a number",
    "label": "a label",
    "set": "a set of labels",
    "interval": "an interval as [low, high], or several with commas between",
    "table": "each value with its probability, as value: probability, with semicolons between",
    "family": "a distribution with its arguments, named where textbooks differ, as in Family(name=value, ...)",
}


def document_of(exercise: Exercise, blocks: Sequence[Block], title: str = "", figure_prefix: str = "") -> Document:
    return blocks_document(blocks, title, exercise.spec.report.digits or 4, figure_prefix)


def setting_blocks(exercise: Exercise, analyses: Sequence[Analysis], most_rows: int | None = None) -> list[Block]:
    """The description, the model and the data."""
    description = exercise.spec.description
    found: list[Block] = [user_text(description, analyses)] if description else []
    found += equations.blocks([*map(_as_stated, analyses)])
    return found + data_section(exercise, analyses, most_rows)


def data_section(exercise: Exercise, analyses: Sequence[Analysis], most_rows: int | None = None) -> list[Block]:
    shown: dict[tuple[Block, ...], list[str]] = {}
    for analysis in analyses:
        seen = exercise.seen(analysis.model.scenario, analysis.model.scope.data)
        shown.setdefault(tuple(data_blocks(seen, most_rows)), []).append(analysis.name)
    found: list[Block] = [Heading("Data")] * any(shown)
    for own, names in shown.items():
        found += [*[Heading("; ".join(names), 3)] * (len(shown) > 1), *own]
    return found


def question_blocks(item: Item, analyses: Sequence[Analysis], level: int = 3) -> list[Block]:
    question, analysis = item.question, analyses[item.scenario]
    heading = Heading(f"{item.id} ({points_text(question.points)})", level)
    if question.text:
        return [heading, user_text(question.text, [analysis])]
    query = " ".join(question.answer.source.split())
    calls = [part for part in question.answer.walk() if part.source[:4] in ("HDI(", "ETI(") and len(part.parts) == 1]
    levels = dict.fromkeys(f", as a {interval_name(analysis.spec.report.level, call.source[:3])}" for call in calls)
    return [heading, Paragraph(("Find ", Code(query), *levels, "."))]


def answer_form(answer: Estimate) -> str:
    """How to write an answer of this kind. It says nothing of the number of pieces, the family or the values."""
    if shape_of(answer) != "vector":
        return _FORMS[shape_of(answer)]
    each = _FORMS[shape_of(next(iter(parts(answer).values())))]
    return f"for each of {listed(answer.labels or (), most=100)} in turn, with semicolons between, {each}"


def solution_blocks(exercise: Exercise, analyses: Sequence[Analysis], keys: Sequence[Key]) -> list[Block]:
    """The key, then the spec's own outputs, with a derivation and a figure if it lists none."""
    outputs: list[Output] = list(exercise.spec.outputs or [SummaryOutput(kind="summary")])
    kinds = {output.kind for output in outputs}
    outputs[:0] = [DerivationOutput(kind="derivation")] * ("derivation" not in kinds)
    outputs += [PlotOutput(kind="plot", plot="posterior")] * ("plot" not in kinds)
    spec = exercise.spec.model_copy(update={"outputs": tuple(outputs)})
    rows = tuple(
        (item.id, key.answer, _tolerance_text(key), item.question.points)
        for item, key in zip(items_of(exercise), keys, strict=True)
    )
    worked = results_of([_solved_for(analysis, replace(analysis, spec=spec)) for analysis in analyses]).blocks
    return [Heading("Key"), Table(("Question", "Answer", "Accepted within", "Points"), rows), *worked]


def student_line(written: str) -> Paragraph:
    return Paragraph((Strong("Student:"), f" {written}"))


def points_text(points: float) -> str:
    return f"{number_text(points)} point{'s' * (points != 1)}"


def _solved_for(solved: Analysis, other: Analysis) -> Analysis:
    """Other outputs do not change the posterior."""
    vars(other)["posterior"] = solved.posterior
    return other


def _as_stated(analysis: Analysis) -> Analysis:
    """Without what a prior given as a belief comes to, which may be a question, and with the data set out apart."""
    scope = analysis.model.scope
    data = {name: replace(datum, from_file=True) for name, datum in scope.data.items()}
    return replace(analysis, model=replace(analysis.model, scope=replace(scope, solved={}, data=data)))


def _tolerance_text(key: Key) -> str:
    if shape_of(key.answer) in ("label", "set"):
        return ""
    bounds = [f"{number_text(key.relative * 100)}%"] * bool(key.relative)
    bounds += [f"{key.absolute:.3g}"] * bool(key.absolute) + ["4 times the error"] * key.answer.drawn
    return " or ".join(bounds) or "0"
