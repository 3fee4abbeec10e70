"""What a student reads: the problem, which needs no solving and so can give nothing away, and its worked solution."""

from collections.abc import Sequence
from dataclasses import replace

from specrunner import budgets
from specrunner.errors import listed
from specrunner.exercises.answer_forms import form_of, numbers_of
from specrunner.exercises.exercise import Exercise
from specrunner.exercises.handouts.data_sheets import data_blocks
from specrunner.exercises.hiding import shown_statements
from specrunner.exercises.keys import Item, Key, items_of
from specrunner.language.syntax import Label
from specrunner.language.typeset_names import number_text
from specrunner.model.records import Model
from specrunner.outputs import equations
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.assembly import results_of
from specrunner.outputs.description.user_text import user_text
from specrunner.outputs.document.blocks import Block, Code, Equation, Heading, Paragraph, Prose, Strong, Table, UserText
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


def problem_heading(exercise: Exercise) -> list[Block]:
    """The problem's number and title in a set; nothing for a lone spec, whose title heads the page."""
    return [Heading(f"Problem {exercise.position + 1}. {exercise.title}")] if exercise.name else []


def under_problem_heading(exercise: Exercise, blocks: Sequence[Block]) -> list[Block]:
    """The blocks, with their headings a level lower if the problem has one of its own."""
    if not exercise.name:
        return list(blocks)
    lowered = [replace(each, level=min(each.level + 1, 6)) if isinstance(each, Heading) else each for each in blocks]
    return problem_heading(exercise) + lowered


def setting_blocks(exercise: Exercise, analyses: Sequence[Analysis], most_rows: int | None = None) -> list[Block]:
    """The description, the data and the model, less what the spec hides."""
    model = equations.blocks([_as_stated(exercise, analysis) for analysis in analyses])
    if exercise.hidden:
        # The remarks under the equations may speak of hidden ones.
        model = [block for block in model if not (isinstance(block, Paragraph) and isinstance(block.text, str))]
    has_equations = any(isinstance(block, Equation) for block in model)
    return story_blocks(exercise, analyses, most_rows, hide=True) + (model if has_equations else [])


def story_blocks(
    exercise: Exercise, analyses: Sequence[Analysis], most_rows: int | None = None, hide: bool = False
) -> list[Block]:
    """The description and the data; with `hide`, only those that a handout may show."""
    shown: dict[tuple[Block, ...], list[str]] = {}
    for analysis in analyses:
        seen = (exercise.shown if hide else exercise.seen)(analysis.model.scenario, analysis.model.scope.data)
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
    if isinstance(question.answer, Label):
        return Paragraph("Choose one.")  # Its source is the answer itself.
    opening = "Find " if "Prior" in item.calls or not analysis.model.observations else "Given the data, find "
    calls = [part for part in question.answer.walk() if part.source[:4] in ("HDI(", "ETI(") and len(part.parts) == 1]
    levels = dict.fromkeys(f", as a {interval_name(analysis.spec.report.level, call.source[:3])}" for call in calls)
    return Paragraph((opening, Code(" ".join(question.answer.source.split())), *levels, "."))


def choice_blocks(item: Item) -> list[Block]:
    """The choices with their letters, in the author's Markdown; nothing for another kind of question."""
    lines = (text if letter == text else f"**{letter}.** {text}" for letter, text in item.choices.items())
    source = "".join(f"- {' '.join(line.split())}\n" for line in lines)
    return [UserText(source, item.question.span)] if source else []


def answer_form(item: Item, answer: Estimate) -> str:
    """How to write an answer of this kind. It says nothing of the number of pieces, the family or the values."""
    if item.choices:
        return "one of the choices" if answer.value in item.choices else "the letter of one choice"
    if answer.formula:
        return "a formula in the names above, such as (a + 1) / sqrt(n)"
    if form_of(answer) == "vector":
        each = answer_form(item, next(iter(parts_of(answer).values())))
        return f"{each} for each of {listed(answer.labels or (), most=100)}, with semicolons between"
    if form_of(answer) == "interval" and "HDI" in item.calls:
        return f"{_FORMS['interval']}, or several such"
    return _FORMS[form_of(answer)]


def precision_text(key: Key) -> str:
    """How precisely the answer must be given; empty if it holds no number."""
    if key.answer.formula or not numbers_of(key.answer):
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
    items = items_of(exercise)
    rows = tuple(_key_row(item, key) for item, key in zip(items, keys, strict=True))
    worked = results_of([_with_outputs(analysis, spec) for analysis in analyses]).blocks
    parts: dict[str, str] = {}
    for item in items:
        parts[item.question.id] = ", ".join(filter(None, (parts.get(item.question.id), part_letter(item))))
    # The report heads each answer with its question's id.
    start = max((at for at, block in enumerate(worked) if block == Heading("Answers")), default=len(worked))
    answers = [
        replace(block, text=parts.get(str(block.text), block.text)) if isinstance(block, Heading) else block
        for block in worked[start + 1 :]
    ]
    key = Table(("Part", "Answer", "Accepted within", "Points"), rows)
    return [Heading("Key"), key, *worked[: start + 1], *answers]


def part_letter(item: Item) -> str:
    """`(b)`, without the problem's number."""
    return item.label.lstrip("0123456789")


def student_line(written: str) -> Paragraph:
    return Paragraph((Strong("Student:"), f" {written}"))


def points_text(points: float) -> str:
    return "1 point" if points == 1 else f"{number_text(points)} points"


def _key_row(item: Item, key: Key) -> tuple[Prose, ...]:
    part = (f"{part_letter(item)} ", Code(item.id))
    if item.question.manual:
        return part, "marked by hand", "", item.question.points
    letter = next((f"{letter}. " for letter, text in item.choices.items() if letter != text == key.answer.value), "")
    return part, (letter, key.answer) if letter else key.answer, _tolerance_text(key), item.question.points


def _with_outputs(solved: Analysis, spec: Spec) -> Analysis:
    """The solved analysis under a spec that differs only in its outputs, so the posterior is not found again."""
    other = replace(solved, spec=spec, model=_without_inline_data(solved.model))
    vars(other)["posterior"] = solved.posterior
    return other


def _as_stated(exercise: Exercise, analysis: Analysis) -> Analysis:
    """The analysis as a handout may show it: without hidden values, or the arguments that a stated belief implies."""
    model = _without_inline_data(analysis.model)
    scenario = shown_statements(exercise.stated(model.scenario), exercise.hidden, exercise.asked)
    return replace(analysis, model=replace(model, scenario=scenario, scope=replace(model.scope, solved={})))


def _without_inline_data(model: Model) -> Model:
    """The model with all data marked as from a file, so that the equations leave them to the section on data."""
    data = {name: replace(datum, from_file=True) for name, datum in model.scope.data.items()}
    return replace(model, scope=replace(model.scope, data=data))


def _tolerance_text(key: Key) -> str:
    """The spec's tolerance in words; or the default margin, or the range of the margins of several numbers."""
    margins = [number.error for number in numbers_of(key.accepted)]
    if key.answer.formula or not margins:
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
