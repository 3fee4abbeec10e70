"""One question's working: that of each query in it, and then the arithmetic on their results."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer
from specrunner.graph.arrays import element
from specrunner.graph.axes import Axis
from specrunner.graph.elementwise import is_truth
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import Node
from specrunner.language.functions import QUERIES
from specrunner.language.syntax import Call, Expression, Index, Label, Name, Number, Operation
from specrunner.language.typeset import Shown, expression_latex
from specrunner.language.typeset_names import name_latex
from specrunner.model.expressions.scope import bind_arguments
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.derivation.wording import lettered, with_latex_replaced
from specrunner.outputs.document.blocks import Block, Math, Paragraph
from specrunner.outputs.equations import inline_list
from specrunner.outputs.estimate_parts import parts_of
from specrunner.outputs.queries.answer import measured
from specrunner.outputs.queries.estimates import element_estimates
from specrunner.outputs.queries.kinds import VIEWS
from specrunner.outputs.queries.measures import inner_results, with_inner_results
from specrunner.outputs.queries.records import ENDS, Query, QuestionPlan, View
from specrunner.outputs.worked.arithmetic import Amount, chain, equation, parsed, rewritten, symbol, with_numbers
from specrunner.outputs.worked.kinds import WORKINGS
from specrunner.outputs.worked.problem import Problem, asks, without_conditions, written_latex
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.measured import Measured

_OF_A_WHOLE = ("Table", "Posterior")  # these describe a vector as one thing


def worked(analysis: Analysis, plan: QuestionPlan, answer: Estimate) -> list[Block]:
    """The working of a question that has been answered; nothing if it has no value."""
    if not _has_value(_first(answer)):
        return []
    results: dict[Node, Measured] = {}
    problems: dict[tuple[Call, View], Problem] = {}
    # The complement that stands in for 1 − P(event) has the same call as the probability itself.
    is_one_query = plan.whole and plan.whole.result.symbol.name != f"1 - {plan.whole.call.source}"
    for query in plan.queries:
        own = _first(answer)
        if not (is_one_query and query is plan.whole):
            results[query.result] = measured(query, results)
            own = element_estimates(results[query.result], query.result.axes, False)[0]
        if _has_value(own) and (query.call, query.view) not in problems:
            filled = with_inner_results(query, inner_results(query, results))
            problems[query.call, query.view] = _problem(analysis, filled, own, problems)
    found: list[Block] = []
    for problem in [*problems.values()][-budgets.WORKING_QUERIES :]:
        query = problem.query
        # A step on the way, such as the quantile behind a decision, may have no value of its own.
        with suppress(NoAnswer):
            found += WORKINGS[query.kind](problem)
        if any(axis is not ENDS for axis in query.result.axes) and not query.inner and query.kind not in _OF_A_WHOLE:
            found.append(Paragraph("The other elements are found in the same way."))
    if not is_one_query and not plan.root.axes and not (levels_of(plan.root) or is_truth(plan.root)):
        found += _arithmetic(analysis, plan, problems, answer)
    if answer.formula and isinstance(answer.value, float):
        found += _in_formula(analysis, answer)
    return lettered(_with_short_prediction(found, plan.expression), analysis.model)


def _with_short_prediction(blocks: list[Block], question: Expression) -> list[Block]:
    """The working with a bare ỹ, and a sentence that gives its inputs, if it predicts at only one set of them."""
    calls = {part for part in question.walk() if isinstance(part, Call) and part.function.name == "new"}
    if len(calls) != 1 or not (call := calls.pop()).named or not blocks:
        return blocks
    short = written_latex(replace(call, arguments=tuple(a for a in call.arguments if a.name is None)))
    inputs = inline_list([f"{name_latex(name)} = {expression_latex(x)}" for name, x in call.named.items()])
    opening = Paragraph(("Here ", Math(short), " is the prediction at ", *inputs, "."))
    return [opening, *with_latex_replaced(blocks, written_latex(call), short)]


def _in_formula(analysis: Analysis, answer: Estimate) -> list[Block]:
    """The general formula with the data put in, as far as its parts are single numbers."""
    amounts: dict[Expression, Amount] = {}
    formula = parsed(answer.textbook or answer.formula or "")

    def note(part: Expression) -> Expression | None:
        is_statistic = isinstance(part, Call) and part.function.name in ("sum", "len", "mean", "max", "min", "prod")
        if is_statistic or (isinstance(part, Name | Index) and part.source not in ("pi", "inf")):
            node = analysis.lower(part)
            if not (node.axes or node.unknowns or levels_of(node)):
                amounts[part] = Amount(float(constant_value(node)))
                return part
        return None

    rewritten(formula, note)
    result = Amount.of(answer)
    numbers = with_numbers(formula, amounts, result, analysis.lower) if amounts else None
    rows = chain(expression_latex(formula), numbers, *result.steps)
    return [Paragraph("The general formula gives the same:"), equation(rows)] if numbers else []


def _first(answer: Estimate) -> Estimate:
    return next(iter(parts_of(answer).values())) if answer.labels and answer.value else answer


def _has_value(answer: Estimate) -> bool:
    value = answer.value
    if isinstance(value, dict | str) or (isinstance(value, list) and value and isinstance(value[0], str)):
        return bool(value)
    return value is not None and bool(np.isfinite(np.array(value, float)).all()) and np.size(value) > 0


def _problem(
    analysis: Analysis, query: Query, answer: Estimate, earlier: Mapping[tuple[Call, View], Problem]
) -> Problem:
    """The problem of the query's first element."""
    if query.inner:
        return Problem(query, analysis.model, {}, (), answer)

    def answered(part: Expression) -> Expression | None:
        """The number for a query inside this one. One in another view, or with several numbers, stays as it is."""
        if not isinstance(part, Call) or part.function.name not in QUERIES:
            return None
        inner = earlier.get((part, query.view))
        is_number = inner and not inner.query.result.axes and not any(map(levels_of, inner.query.subjects))
        return Shown(inner.result.value, inner.result.latex) if inner and is_number else part

    split = [without_conditions(rewritten(argument.value, answered)) for argument in query.call.arguments]
    plain = tuple(replace(a, value=value) for a, (value, _) in zip(query.call.arguments, split, strict=True))
    bound = bind_arguments(replace(query.call, arguments=plain), QUERIES[query.kind])
    arguments = {key: bound[key] for each in QUERIES[query.kind].arguments if (key := each.rstrip("?")) in bound}
    if query.subjects and (axes := query.subjects[0].axes) and query.kind not in _OF_A_WHOLE:
        for key in arguments.keys() & {"f", "g", "theta", "event"}:
            arguments[key] = _at_labels(arguments[key], axes, analysis)
        query = replace(query, subjects=tuple(element(subject, (0,) * len(axes)) for subject in query.subjects))
    if query.setting and query.setting.axes:
        query = replace(query, setting=element(query.setting, (0,)))
    if query.setting and "at" in arguments and not isinstance(arguments["at"], Label):
        arguments["at"] = Number(float(query.setting_value()))
    return Problem(query, analysis.model, arguments, [test for _, tests in split for test in tests], answer)


def _at_labels(written: Expression, axes: tuple[Axis, ...], analysis: Analysis) -> Expression:
    """The first element of an expression along these axes, with the subscript on its name if it has just one."""
    labels = tuple(Label(x) if isinstance(x := axis.labels[0], str) else Number(x) for axis in axes)
    match written:
        case Operation(operator, (Name() as name, Number() as bound)) if analysis.lower(name).axes == axes:
            return Operation(operator, (Index(name, labels), bound))
    return Index(written, labels)


def _arithmetic(
    analysis: Analysis, plan: QuestionPlan, problems: Mapping[tuple[Call, View], Problem], answer: Estimate
) -> list[Block]:
    """The question in the names of its parts, with their values put in."""
    amounts: dict[Expression, Amount] = {}
    names: dict[Expression, Expression] = {}

    def placeholder(latex: str, value: Amount) -> Expression:
        key = Name(f"part {len(amounts)}")
        amounts[key], names[key] = value, symbol(latex)
        return key

    def marked(expression: Expression, view: View) -> Expression:
        def change(part: Expression) -> Expression | None:
            end = part.indices[0] if isinstance(part, Index) and len(part.indices) == 1 else None
            call = part.base if isinstance(part, Index) and isinstance(end, Number) else part
            if isinstance(part, Name | Index | Call) and not asks(part) and part != Name("pi"):
                node = analysis.lower(part)
                is_number = not (node.axes or node.unknowns or levels_of(node))
                return placeholder(expression_latex(part), Amount(float(constant_value(node)))) if is_number else part
            if isinstance(part, Call) and part.function.name in VIEWS:
                return marked(part.parts[0], VIEWS[part.function.name](view))
            if not isinstance(call, Call) or (problem := problems.get((call, view))) is None:
                return None
            axes = problem.query.result.axes
            if isinstance(end, Number) and axes == (ENDS,):
                return placeholder("U" if end.value else "L", problem.pieces[0][int(end.value)])
            if axes or call is not part:
                return None
            is_plain = problem.query.kind in ("E", "P", "SD", "Var")
            return placeholder(problem.of(problem.query.kind) if is_plain else written_latex(call), problem.result)

        return rewritten(expression, change)

    tree = marked(plan.expression, View())
    result = Amount.of(answer)
    is_scalar = not any(isinstance(part, Call) and part.function.name in QUERIES for part in tree.walk())
    is_plain = is_scalar and not any(isinstance(part, Index) for part in tree.walk())
    has_labels = any(isinstance(part, Label) for part in tree.walk())
    numbers = with_numbers(tree, amounts, result, analysis.lower) if is_plain and not has_labels else None
    rows = chain(written_latex(rewritten(tree, names.get)), numbers, *result.steps)
    return [*([Paragraph("Together:")] if problems else []), equation(rows)] if not rows[0].endswith("&") else []
