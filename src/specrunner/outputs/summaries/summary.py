"""The `summary` output: mean, sd, median and interval of the unknowns, or of what is named."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from specrunner.errors import Mistakes, SpecError
from specrunner.graph.axes import element_names
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import levels_of, text
from specrunner.graph.nodes import Node
from specrunner.language.syntax import Expression
from specrunner.model.build.ordering import mentions
from specrunner.outputs.analysis import Analysis, wherever_possible
from specrunner.outputs.description.sections import by_scenario, omitted_rows
from specrunner.outputs.description.user_text import given_values
from specrunner.outputs.document.blocks import Block, Heading, Paragraph, Table
from specrunner.outputs.results import by_kind, states_tables, summary_table
from specrunner.outputs.subjects import Named, group_effects, name_of, parameters, reading_order, subject
from specrunner.outputs.summaries.statistics import Summary, summarise
from specrunner.spec.outputs import SummaryOutput

_MOST_ROWS = 400
# Up to this many rows each, scenarios share one table.
_FEW_ROWS = 6
# A vector this short keeps its place among the scalars, and one longer than the second follows all that are not.
_SHORT_VECTOR, _LONG_VECTOR = 6, 12


def check(analyses: Sequence[Analysis], output: SummaryOutput) -> None:
    mistakes = Mistakes()
    for expression in output.of or ():
        with mistakes.gathering():
            wherever_possible(analyses, partial(subject, expression))
    mistakes.raise_if_any()


def summary_of(analysis: Analysis, of: Sequence[Expression] | None = None) -> Summary:
    """The summary of those of `of` that this scenario has; or else of its unknowns, derived and imputed values."""
    return _joined(analysis, _usual(analysis, parameters(analysis.model)) if of is None else _named(analysis, of))


def _joined(analysis: Analysis, subjects: Iterable[tuple[Node, list[str]]]) -> Summary:
    level, whole = analysis.spec.report.level, Summary()
    for f, names in subjects:
        whole += analysis.once(("summary", f, *names[:1]), partial(summarise, analysis.posterior, f, names, level))
    return whole


def stored_summary(analysis: Analysis) -> Summary:
    """The summary for results.json: the usual one, and whatever else the spec's `summary` outputs name."""
    whole = sum((summary_of(analysis, output.of) for output in _summary_outputs(analysis)), summary_of(analysis))
    return replace(whole, rows=tuple({row.name: row for row in whole.rows}.values()))


def shown_names(analysis: Analysis) -> tuple[str, ...]:
    """The names in the spec's `summary` outputs, or else in the usual one, as a reader is shown them."""
    lists = [output.of for output in _summary_outputs(analysis)] or [None]
    return tuple(dict.fromkeys(name for of in lists for name in _shown(analysis, of).names()))


def _summary_outputs(analysis: Analysis) -> list[SummaryOutput]:
    return [output for output in analysis.spec.outputs or () if isinstance(output, SummaryOutput)]


def _shown(analysis: Analysis, of: Sequence[Expression] | None) -> Summary:
    """The summary in the order for reading, without its redundant rows."""
    subjects = list(_named(analysis, of) if of else _usual(analysis, _by_interest(analysis)))
    summary, names = _joined(analysis, subjects), [own[at] for f, own in subjects for at in reading_order(f.axes)]
    rows = {row.name: row for row in summary.rows if row.kind != "redundant"}
    states = {name: summary.states[name] for name in names if name in summary.states}
    return Summary(tuple(rows[name] for name in names if name in rows), states)


def _by_interest(analysis: Analysis) -> Named:
    """The parameters: scalars and short top-level vectors as declared, then those that questions name, then others."""
    asked = mentions(question.answer for question in analysis.spec.questions)
    effects = group_effects(analysis.model)

    def rank(name: str, f: Node) -> tuple[int, ...]:
        if f.size == 1 or (f.size <= _SHORT_VECTOR and effects.isdisjoint(f.unknowns)):
            return ()
        return f.size > _LONG_VECTOR, name not in asked, f.size

    return dict(sorted(parameters(analysis.model).items(), key=lambda item: rank(*item)))


def blocks(analyses: Sequence[Analysis], output: SummaryOutput) -> list[Block]:
    summaries = {analysis: _shown(analysis, output.of) for analysis in analyses}
    shown: list[Block] = [Heading("Summary" if any(each.has_data for each in analyses) else "Prior summary")]
    if len(analyses) > 1 and all(len(each.rows) <= _FEW_ROWS and not each.states for each in summaries.values()):
        for alike in by_kind(sum(summaries.values(), Summary()).rows):
            names = [each.name for each, own in summaries.items() for row in own.rows if row.kind == alike[0].kind]
            table = summary_table(alike, analyses[0].settings)
            rows = tuple((scenario, *row) for scenario, row in zip(names, table.rows, strict=True))
            shown.append(Table(("Scenario", *table.header), rows, terse=True))
    else:
        shown += by_scenario(analyses, lambda analysis: _tables(analysis, summaries[analysis]))
    divergences = [
        f"{run.divergences} ({analysis.name})" if len(analyses) > 1 else str(run.divergences)
        for analysis in analyses
        if (run := analysis.posterior.diagnostics)
    ]
    if divergences:
        shown.append(Paragraph(f"Divergences: {'; '.join(divergences)}."))
    return shown


def _tables(analysis: Analysis, summary: Summary) -> list[Block]:
    """One scenario's table of numbers, and its tables of labels."""
    if not summary.rows and not summary.states:
        return [Paragraph("There is nothing uncertain to summarise here.")]
    tables: list[Block] = [summary_table(rows, analysis.settings) for rows in by_kind(summary.rows[:_MOST_ROWS])]
    for table in states_tables(dict(list(summary.states.items())[:_MOST_ROWS])):
        tables.append(replace(table, caption="The probability of each label."))
    return tables + omitted_rows(sum(max(0, len(part) - _MOST_ROWS) for part in (summary.rows, summary.states)))


def _named(analysis: Analysis, of: Sequence[Expression]) -> Iterator[tuple[Node, list[str]]]:
    """Each expression that this scenario has, with the names of its elements."""
    for expression in of:
        try:
            f = subject(expression, analysis)
        except SpecError:
            continue
        yield f, element_names(name_of(expression), f.axes)


def _usual(analysis: Analysis, named: Named) -> Iterator[tuple[Node, list[str]]]:
    """Each parameter, and then the missing values of each column, with the names of the elements."""
    model = analysis.model
    for name, f in named.items():
        if f.size and name not in (line.name for line in model.observations):
            yield f, element_names(name, f.axes)
    for prior in model.priors:
        if prior.imputed:
            name = prior.unknown.symbol.name
            recorded, levels = given_values(model)[name], levels_of(model.values[name])
            names = element_names(name, recorded.axes)
            missing = [names[i] for i in np.flatnonzero(np.isnan(constant_value(recorded)))]
            yield text(prior.unknown, levels) if levels else prior.unknown, missing
