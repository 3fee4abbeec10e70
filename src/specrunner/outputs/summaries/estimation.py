"""The report's sections behind `NormalApprox` and decisions: the mode with its curvature, and each option's value."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from specrunner.errors import NoAnswer, SpecError
from specrunner.graph.axes import label_text
from specrunner.language.syntax import Call
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Code, Equation, Heading, Note, Paragraph, Prose, ResultName, Table
from specrunner.outputs.queries.estimates import element_estimates
from specrunner.outputs.queries.estimation.criterion import option_label
from specrunner.outputs.queries.estimation.normal import NormalApproximation
from specrunner.outputs.queries.estimation.optima import choices_of, criterion_of, sign_of
from specrunner.outputs.queries.plan import plan_of
from specrunner.outputs.queries.records import Query, QuestionPlan
from specrunner.posterior.estimate import Estimate

_MOST_SCENARIOS, _MOST_ROWS, _MOST_COLUMNS = 4, 12, 6
_NORMAL = (
    r"\theta \mid \text{data} \;\dot\sim\; \mathrm{Normal}\left(\hat\theta,\ J^{-1}\right), \qquad "
    r"J = -\left.\frac{\partial^2 \log p(\theta \mid \text{data})}"
    r"{\partial\theta\,\partial\theta^\top}\right|_{\hat\theta}"
)
_NAMES = {"NormalApprox", "ArgMin", "ArgMax", "Min", "Max", "EVPI"}


def blocks(analyses: Sequence[Analysis]) -> list[Block]:
    normals: list[Block] = []
    options: list[Block] = []
    for analysis in analyses[:_MOST_SCENARIOS]:
        scenario = f" Scenario: {analysis.name}." if len(analyses) > 1 else ""
        queries = list(_queries(analysis))
        for query in {query.view: query for query in queries if query.view.approximation}.values():
            normals += _normal_table(query, f" This is of the prior.{scenario}" if query.before_data else scenario)
        deciding = (query for query in queries if query.rules.decides and query.kind != "ByOption" and query.inner)
        for query in {criterion_of(query): query for query in deciding}.values():
            options += _option_table(query, scenario)
    lead = "The normal approximation expands the log posterior to second order at its mode, with the curvature J:"
    shown: list[Block] = (
        [Heading("Mode and curvature"), Paragraph(lead), Equation(_NORMAL), *normals] if normals else []
    )
    shown += [Heading("The options compared"), *options] if options else []
    if shown and len(analyses) > _MOST_SCENARIOS:
        shown.append(Note(f"These are the first {_MOST_SCENARIOS} of {len(analyses):,} scenarios."))
    return shown


def _queries(analysis: Analysis) -> Iterator[Query]:
    """The queries, at any depth, of those questions that estimate or decide and that this scenario can answer."""

    def within(plan: QuestionPlan) -> Iterator[Query]:
        for query in plan.queries:
            yield from (query, *(within(query.inner) if query.inner else ()))

    for question in analysis.spec.questions:
        if any(isinstance(part, Call) and part.function.name in _NAMES for part in question.answer.walk()):
            with suppress(SpecError):
                yield from within(plan_of(question.answer, analysis))


def _normal_table(query: Query, remark: str) -> list[Block]:
    """A table of each unknown's mode, sd and curvature; nothing if there is no approximation."""
    try:
        normal = query.posterior
    except NoAnswer:
        return []  # each answer gives the reason
    assert isinstance(normal, NormalApproximation)
    names, sds = normal.names, np.sqrt(np.diag(normal.covariance_matrix))
    curvature = np.linalg.inv(normal.covariance_matrix / np.outer(sds, sds))
    curvature = np.where(np.abs(curvature) < 1e-7, 0, curvature) / np.outer(sds, sds)
    is_whole = 1 < len(names) <= _MOST_COLUMNS
    columns: list[Prose] = [("J, column ", ResultName(name)) for name in names] if is_whole else ["curvature"]
    rows: tuple[tuple[Prose, ...], ...] = tuple(
        (ResultName(name), *(Estimate(float(x), 1e-7 * abs(x)) for x in (mode, sd, *(row if is_whole else [row[i]]))))
        for i, (name, mode, sd, row) in enumerate(zip(names[:_MOST_ROWS], normal.mode, sds, curvature, strict=False))
    )
    caption = "The joint mode; the sd, from the inverse of J; and " + (
        "the curvature J." if len(names) <= _MOST_COLUMNS else "the diagonal of the curvature J."
    )
    if len(rows) < len(names):
        caption += f" These are {len(rows)} of {len(names):,} unknowns."
    return [Table(("", "mode", "sd", *columns), rows, caption + remark, terse=True)]


def _option_table(query: Query, remark: str) -> list[Block]:
    """The best few options, in their own order; nothing if a decision is real."""
    criterion, model = criterion_of(query), query.analysis.model
    decisions = criterion.decisions
    if criterion.plan.root.axes or not all(each.symbol.discrete for each in decisions):
        return []
    choices = choices_of(decisions)
    heights = [sign_of(query) * float(criterion.at(choice).value) for choice in choices]
    kept = [choices[i] for i in sorted(np.argsort(np.negative(heights), kind="stable")[:_MOST_ROWS])]
    rows: tuple[tuple[Prose, ...], ...] = tuple(
        (
            *(label_text(option_label(each, x, model)) for each, x in zip(decisions, choice, strict=True)),
            element_estimates(criterion.at(choice), ())[0],
        )
        for choice in kept
    )
    caption = f"The best {len(kept)} of {len(choices):,} options." if len(kept) < len(choices) else ""
    caption += " Before the data." if query.before_data else " Given the data." if model.observations else ""
    header: tuple[Prose, ...] = (
        *(ResultName(each.symbol.name) for each in decisions),
        Code(criterion.plan.expression.source),
    )
    return [Table(header, rows, (caption + remark).strip() or None)]
