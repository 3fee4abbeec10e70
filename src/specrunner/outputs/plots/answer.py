"""`plot: answer`: a question's answer as a curve over the sweep or over a decision."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from specrunner.errors import NoAnswer, SpecError, suggestion
from specrunner.graph.axes import label_text
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import Node
from specrunner.language.syntax import Expression
from specrunner.language.typeset_names import figure_name
from specrunner.model.build.decisions import options_of
from specrunner.outputs.analysis import Analysis, wherever_possible
from specrunner.outputs.document.blocks import Block, Note
from specrunner.outputs.document.charts import Band, Chart, ChartMark, Curve, Panel, Points
from specrunner.outputs.estimate_parts import is_number, parts_of
from specrunner.outputs.formulas.questions import question_plan
from specrunner.outputs.plots.selection import plot_section
from specrunner.outputs.queries.estimation.optima import best_of, criterion_of, landmarks_near
from specrunner.outputs.queries.records import Query
from specrunner.outputs.summaries.answers import answers_of
from specrunner.posterior.estimate import Estimate
from specrunner.spec.outputs import PlotOutput
from specrunner.spec.records import Question
from specrunner.spec.sections import data_name

_CURVE_POINTS, _MOST_MARKED, _MOST_CURVES = 33, 45, 12


def check(analyses: Sequence[Analysis], output: PlotOutput) -> None:
    for question in _questions(analyses, output):
        _abscissa(analyses, question, output)


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    shown: list[Block] = []
    for question in _questions(analyses, output):
        name, queries = _abscissa(analyses, question, output)
        try:
            shown.append(_over_decision(question, name, queries) if queries else _over_sweep(analyses, question, name))
        except NoAnswer as reason:
            shown.append(Note(f"There is no plot of {question.id}. {reason}"))
    return plot_section(output, "How the answer varies", shown, "There is nothing to show.")


def _questions(analyses: Sequence[Analysis], output: PlotOutput) -> list[Question]:
    by_id = {question.id: question for question in analyses[0].spec.questions}
    if not output.of:
        raise SpecError(output.span, "The answer plot needs a question.", "Write plot: {kind: answer, of: ID}.")
    for written in output.of:
        if written.source not in by_id:
            raise SpecError(
                written.span, f"There is no question {written.source}.", suggestion(written.source, by_id, "questions")
            )
    return [by_id[written.source] for written in output.of]


def _deciding(expression: Expression, analysis: Analysis) -> Query | None:
    """The query of a question that chooses one decision for one number, or leaves one open."""
    deciding = [query for query in question_plan(expression, analysis).queries if query.rules.decides]
    inner = deciding[-1].inner if deciding else None
    return deciding[-1] if inner and len(inner.decisions) == 1 and not inner.root.axes else None


def _abscissa(
    analyses: Sequence[Analysis], question: Question, output: PlotOutput
) -> tuple[str, dict[Analysis, Query]]:
    """The name on the x axis and, if it is a decision's, the query that has it in each scenario."""
    queries = {key: q for key, q in wherever_possible(analyses, partial(_deciding, question.answer)).items() if q}
    decided = [query.inner.decisions[0].symbol.name for query in queries.values() if query.inner][:1]
    swept = [data_name(sweep.key) for sweep in reversed(analyses[0].spec.sweep)]
    is_open = any(query.kind == "ByOption" for query in queries.values())
    names = decided if is_open else swept + decided
    if not names:
        hint = "Add a sweep, such as sweep: {n: [5, 10, 20]}, or plot a question about one decision."
        raise SpecError(output.span, f"There is nothing to plot {question.id} against.", hint)
    if output.x and output.x.source not in names:
        message = f"{question.id} cannot be plotted against {output.x.source}."
        raise SpecError(output.x.span, message, suggestion(output.x.source, names, "choices"))
    name = output.x.source if output.x else names[0]
    if name not in decided:
        for plan in wherever_possible(analyses, partial(question_plan, question.answer)).values():
            if levels_of(plan.root) or not all(query.rules.measure for query in plan.queries):
                raise SpecError(output.span, f"The answer to {question.id} is not a number, so it cannot be plotted.")
    return name, queries if name in decided else {}


def _marks(
    x: np.ndarray, y: np.ndarray, error: np.ndarray, *, marked: bool, joined: bool, **look: object
) -> list[ChartMark]:
    """A line, points or both; and a band of two standard errors where there are any."""
    marks: list[ChartMark] = [Band(x, y - 2 * error, y + 2 * error)] if joined and error.any() else []
    marks += [Curve(x, y)] if joined else []
    marks += [Points(x, y)] if marked else []
    return [replace(mark, **(look if mark is marks[-1] else look | {"label": ""})) for mark in marks]  # type: ignore[arg-type]


def _over_decision(question: Question, name: str, queries: dict[Analysis, Query]) -> Chart:
    shown, marks, drawn = dict(list(queries.items())[:_MOST_CURVES]), [], False
    first = next(iter(shown.values()))
    bests = {analysis: _best(query) for analysis, query in shown.items()}
    assert first.inner
    levels = levels_of(first.analysis.model.values[name])
    labels = list(dict.fromkeys(label for each in shown for label in levels_of(each.model.values[name]) or ()))
    for series, (analysis, query) in enumerate(shown.items()):
        criterion, own = criterion_of(query), levels_of(analysis.model.values[name])
        (decision,), best = criterion.decisions, bests[analysis]
        is_listed = decision.symbol.discrete
        x = np.sort(options_of(decision)) if is_listed else _real_points(query, decision, [*bests.values()])
        found = [criterion.at((value,)) for value in x.tolist()]
        y, error = np.array([(float(each.value), float(each.error) * each.drawn) for each in found]).T
        at = np.array([labels.index(own[int(code)]) for code in x]) if own else x
        look = {"series": series, "label": analysis.name} if len(queries) > 1 else {}
        marks += _marks(at, y, error, marked=is_listed and len(x) <= _MOST_MARKED, joined=not own, **look)
        if best is not None:
            marks.append(Points(at[x == best], y[x == best], role="observed", label="best"))
        drawn |= bool(error.any())
    caption = f"{first.inner.expression.source} for each value of {figure_name(name)}."
    caption += _remarks(drawn and not levels, len(queries))
    panel = Panel(tuple(marks), "", figure_name(name), first.inner.expression.source, categories=tuple(labels))
    return Chart(f"answer-{question.id}", (panel,), caption)


def _best(query: Query) -> float | None:
    """The best value of the decision, if the query seeks one and there is only one."""
    try:
        best = None if query.kind == "ByOption" else best_of(query)
    except NoAnswer:
        return None
    return best.optimum.point[0] if best and not (best.rivals or best.optimum.doubt) else None


def _real_points(query: Query, decision: Node, bests: list[float | None]) -> np.ndarray:
    """Even steps over a finite range; over an infinite one, where the unknowns and the best values lie."""
    low, high, marked = decision.symbol.low, decision.symbol.high, [best for best in bests if best is not None]
    if not np.isfinite(high - low):
        near = landmarks_near(query).clip(low, high)
        is_on_their_scale = all(abs(x - near.mean()) < 2 * np.ptp(near) for x in marked)
        near = np.append(near, marked) if is_on_their_scale else np.outer(marked, [0, 2]).ravel()
        margin = 0.15 * (np.ptp(near) or abs(near[0]) or 1)
        low, high = max(low, near.min() - margin), min(high, near.max() + margin)
    return np.unique([*np.linspace(low, high, _CURVE_POINTS), *(x for x in marked if low <= x <= high)])


def _remarks(drawn: bool, curves: int) -> str:
    """What a caption adds about a band of errors, and about curves that are left out."""
    band = " The band is two Monte Carlo errors to each side." if drawn else ""
    return f"{band} These are the first {_MOST_CURVES} of {curves:,} curves." if curves > _MOST_CURVES else band


def _numbers(answer: Estimate) -> dict[str, Estimate]:
    """Each number of an answer under a name for its curve. An interval gives its outer ends."""
    if answer.labels:
        return {
            f"{key} {end}".strip(): x for key, part in parts_of(answer).items() for end, x in _numbers(part).items()
        }
    if isinstance(answer.value, list):
        ends = np.ravel(answer.value)
        return {"lower end": Estimate(float(ends[0])), "upper end": Estimate(float(ends[-1]))}
    return {"": answer} if is_number(answer.value) else {}


def _over_sweep(analyses: Sequence[Analysis], question: Question, name: str) -> Chart:
    nodes = [analysis.model.values[name] for analysis in analyses]
    is_numeric = not any(node.axes or levels_of(node) or node.unknowns for node in nodes)
    categories: dict[str, int] = {}
    curves: dict[str, dict[float, Estimate]] = {}
    for analysis, node in zip(analyses, nodes, strict=True):
        value, others = analysis.model.scenario.apart_from(name)
        x = float(constant_value(node)) if is_numeric else categories.setdefault(label_text(value), len(categories))
        for part, number in _numbers(answers_of(analysis)[question.id]).items():
            curves.setdefault(", ".join(filter(None, (others, part))), {})[x] = number
    if not curves:
        raise NoAnswer("It has no answer in any scenario.")
    every = np.unique([float(constant_value(node)) for node in nodes] if is_numeric else [*categories.values()])
    marks, drawn = [], False
    for series, (label, numbers) in enumerate(list(curves.items())[:_MOST_CURVES]):
        found = [numbers.get(x, Estimate(np.nan)) for x in every.tolist()]
        y, error = np.array([(each.value, each.error * each.drawn) for each in found]).T
        look = {"series": series, "label": label} if len(curves) > 1 else {}
        marks += _marks(every, y, error, marked=len(every) <= _MOST_MARKED, joined=is_numeric, **look)
        drawn |= bool(error.any())
    steps = np.diff(every)
    log = is_numeric and every[0] > 0 and len(every) > 2 and every[-1] >= 100 * every[0] and steps[-1] > 10 * steps[0]
    caption = f"{question.answer.source} for each value of {figure_name(name)}."
    caption += _remarks(drawn and is_numeric, len(curves))
    panel = Panel(tuple(marks), "", figure_name(name), question.id, categories=tuple(categories), log_x=bool(log))
    return Chart(f"answer-{question.id}", (panel,), caption)
