"""The spec's questions: their mistakes, their answers, and the report's section on them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from specrunner import budgets
from specrunner.errors import Mistakes, SpecError, listed
from specrunner.language.grammar import parse
from specrunner.language.syntax import Call, Expression, Label
from specrunner.language.typeset import expression_latex
from specrunner.outputs.analysis import Analysis, wherever_possible
from specrunner.outputs.description.sections import omitted_rows
from specrunner.outputs.description.user_text import user_text
from specrunner.outputs.document.blocks import Block, Code, Equation, Heading, Math, Paragraph, Piece, Strong, Table
from specrunner.outputs.estimate_parts import is_table, shown_parts
from specrunner.outputs.formulas.questions import conditions_latex, formula_question, question_plan
from specrunner.outputs.queries.answer import answer
from specrunner.outputs.queries.estimates import with_error_reaching
from specrunner.outputs.queries.validity import verify_plan
from specrunner.outputs.results import interval_name
from specrunner.outputs.summaries.choices import as_chosen
from specrunner.posterior.estimate import Estimate
from specrunner.spec.records import Question

_MOST_IN_A_LINE, _MOST_ROWS = 3, 100


def check_question(analyses: Sequence[Analysis], expression: Expression) -> None:
    """Raise for the mistakes of a question that show without solving. It need suit only one scenario."""
    for analysis, plan in wherever_possible(analyses, lambda analysis: question_plan(expression, analysis)).items():
        verify_plan(plan, analysis.model)


def check_questions(analyses: Sequence[Analysis]) -> None:
    mistakes = Mistakes()
    for question in analyses[0].spec.questions:
        with mistakes.gathering():
            check_question(analyses, question.answer)
    mistakes.raise_if_any()


def answer_to(analysis: Analysis, expression: Expression, *, exact: bool = True) -> Estimate:
    """The answer to a question that has passed its check; or no answer, if this scenario lacks one of its names."""
    try:
        plan = question_plan(expression, analysis)
    except SpecError as error:
        return Estimate(None, reason=f"Not in this scenario: {error.mistakes[0].message}")
    question = formula_question(expression, analysis.model)
    if question and exact:
        from specrunner.outputs.formulas.answer import derived

        return derived(analysis, question).estimate
    if question and (question.is_open or question.conditions):
        return Estimate(None, reason="It is a formula, and has no one value.")
    found = answer(plan, exact)
    if found.value is None or found.drawn:
        return found
    for nearby in analysis.once("nearby", lambda: _nearby(analysis)):
        found = with_error_reaching(found, answer_to(nearby, expression, exact=False).value)
    return found


def _nearby(analysis: Analysis) -> list[Analysis]:
    """The scenario with each empirical Bayes estimate in turn moved by the error of its search."""
    return [replace(analysis, model=build()) for build in analysis.model.nearby]


def working_of(analysis: Analysis, expression: Expression, answer: Estimate | None = None) -> list[Block]:
    """The lines that lead to the question's answer, which is found if it is not given; none if it has no value."""
    from specrunner.outputs.worked.question import worked

    answer = answer or answer_to(analysis, expression, exact=False)
    return [] if answer.value is None else worked(analysis, question_plan(expression, analysis), answer)


def answers_of(analysis: Analysis, *, exact: bool = True) -> Mapping[str, Estimate]:
    """The answers by question id. Without `exact` they have no closed forms, and SymPy is not loaded."""
    return analysis.once(
        ("answers", exact),
        lambda: {each.id: answer_to(analysis, each.answer, exact=exact) for each in analysis.spec.questions},
    )


def blocks(analyses: Sequence[Analysis]) -> list[Block]:
    """The report's last section: one table if every answer fits a cell, and otherwise a heading for each question."""
    questions = analyses[0].spec.questions
    if not questions:
        return []
    shown: list[Block] = [Heading("Answers")]
    answers, workings = answers_of(analyses[0]), _workings(questions, analyses)
    if len(analyses) == 1 and not any(
        each.text or answers[each.id].formula or _elements(answers[each.id]) for each in questions
    ):
        rows = tuple((each.id, _query(each, analyses), as_chosen(each, answers[each.id])) for each in questions)
        shown.append(Table(("Question", "Query", "Answer"), rows))
        for question, working in zip(questions, workings, strict=True):
            shown += [Heading(question.id, 3), *working] if working else []
    else:
        for question, working in zip(questions, workings, strict=True):
            shown += [*_question_blocks(question, analyses), *working]
    if any(each.drawn and each.value is not None for analysis in analyses for each in answers_of(analysis).values()):
        shown.append(Paragraph("Answers found from draws are shown to the precision of their Monte Carlo error (±)."))
    return shown


def _question_blocks(question: Question, analyses: Sequence[Analysis]) -> list[Block]:
    query = _query(question, analyses)
    answers = [(analysis.name, as_chosen(question, answers_of(analysis)[question.id])) for analysis in analyses]
    shown: list[Block] = [Heading(question.id, 3)]
    if question.text:
        shown.append(user_text(question.text, analyses))
    if any(answer.formula for _, answer in answers):
        return [*shown, Paragraph(query), *_formula_blocks(answers, question, analyses[0])]
    tables = {name: _elements(answer) for name, answer in answers}
    labels = list(dict.fromkeys(label for table in tables.values() for label in table))
    if labels:
        header = tuple(tables) if len(analyses) > 1 else ("Answer",)
        rows = tuple((label, *(table.get(label) for table in tables.values())) for label in labels[:_MOST_ROWS])
        shown.append(Table(("", *header), rows, query))
        shown += [Paragraph((f"{name}: ", answer)) for name, answer in answers if not tables[name]]
        return shown + omitted_rows(len(labels) - len(rows))
    if len(analyses) == 1:
        return [*shown, Paragraph((*query, ": " if query else "", answers[0][1]))]
    return [*shown, Table(("Scenario", query), tuple(answers))]


def _workings(questions: Sequence[Question], analyses: Sequence[Analysis]) -> list[list[Block]]:
    """Each question's working, for the first scenario that has its answer, and without an opening already given."""
    found: list[list[Block]] = []
    seen: set[tuple[str, Block]] = set()
    for question in questions:
        analysis = next((each for each in analyses if answers_of(each)[question.id].value is not None), analyses[0])
        working = []
        if len(found) < budgets.WORKING_QUESTIONS:
            working = working_of(analysis, question.answer, answers_of(analysis)[question.id])
        repeated = [*takewhile(seen.__contains__, ((analysis.name, block) for block in working[:-1]))]
        seen |= {(analysis.name, block) for block in working}
        ends = [place + 1 for place, (_, block) in enumerate(repeated) if isinstance(block, Equation)]
        if ends and any(isinstance(block, Equation) for block in working[ends[-1] :]):
            working[: ends[-1]] = [Paragraph("This goes on from the working above.")]
        lead = [Paragraph(Strong(f"Worked for {analysis.name}."))] if working and len(analyses) > 1 else []
        found.append([*lead, *working])
    return found


def _formula_blocks(answers: Sequence[tuple[str, Estimate]], question: Question, analysis: Analysis) -> list[Block]:
    """Each distinct formula, typeset, with where it holds; and its value in each scenario that has it."""
    groups: dict[tuple[str | None, str | None], dict[str, Estimate]] = {}
    for name, each in answers:
        groups.setdefault((each.textbook or each.formula, each.holds), {})[name] = replace(each, formula=None)
    shown: list[Block] = []
    left, own = expression_latex(question.answer.parts[0]), "these data" if analysis.model.observations else "this spec"
    for (text, holds), values in groups.items():
        shown += [Paragraph(f"For {listed(values)}:")] if len(groups) > 1 else []
        shown += [Equation(f"{left} = {expression_latex(parse(text))}")] if text else []
        if holds:
            shown.append(Paragraph(("It holds where ", Math(conditions_latex(holds)), ".")))
        for name, value in values.items():
            if text and value.reason and value.new_letter:
                shown.append(Paragraph(value.reason))
                break
            if value.value is not None or not text:
                shown.append(Paragraph((f"For {name if len(answers) > 1 else own}: ", value)))
    return shown


def _elements(answer: Estimate) -> dict[str, Estimate]:
    """The parts of a vector's answer or of a `Table`, if they are too many for a line."""
    has_parts = answer.labels or is_table(answer.value)
    return shown_parts(answer) if has_parts and len(answer.value) > _MOST_IN_A_LINE else {}


def _query(question: Question, analyses: Sequence[Analysis]) -> tuple[Piece, ...]:
    """The query as written; an interval that takes its level from the report's settings says so."""
    if question.choices or isinstance(question.answer, Label):  # Its query would only say the answer twice.
        return ()
    calls = (part for part in question.answer.walk() if isinstance(part, Call))
    kinds = {call.function.name for call in calls if len(call.arguments) == 1} & {"ETI", "HDI"}
    levels = [f" ({interval_name(analyses[0].settings.level, kind)})" for kind in sorted(kinds)]
    return (Code(" ".join(question.answer.source.split())), *levels)
