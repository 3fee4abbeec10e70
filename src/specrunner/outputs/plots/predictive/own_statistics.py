"""A predictive check on a statistic that the user writes, such as `max(y) - min(y)`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.errors import SpecError, suggestion
from specrunner.graph.nodes import Node
from specrunner.language.syntax import Argument, Call, Expression, Name
from specrunner.model.build.ordering import definitions_in_order, mentions, names_of, needs
from specrunner.model.expressions.lowering import lower, lower_number
from specrunner.model.prediction.censored_values import with_unseen_values
from specrunner.model.series.recursion import derived_values
from specrunner.model.statements.observations import source_columns
from specrunner.outputs.analysis import Analysis, wherever_possible
from specrunner.outputs.document.blocks import Block, Code, Table
from specrunner.outputs.document.charts import Chart, ChartMark, Curve, Histogram, Panel, Points, ReferenceLine, Stems
from specrunner.outputs.plots.predictive.discrepancies import TAIL_HEADERS, tail_probabilities
from specrunner.outputs.queries.validity import verify_values
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.interface import Posterior
from specrunner.spec.outputs import PlotOutput

_MOST_STEMS, _BINS, _MOST_POINTS = 30, 40, 1000


def statistics_of(
    analyses: Sequence[Analysis], output: PlotOutput
) -> list[tuple[Analysis, Expression, tuple[Node, Node]]]:
    """Each entry of `of` that is not a likelihood line's name, with its value in the data and in a replicate."""
    return [
        (analysis, written, nodes)
        for written in output.of or ()
        if is_statistic(written, analyses)
        for analysis, nodes in wherever_possible(analyses, partial(_in_data_and_replicate, written)).items()
    ]


def is_statistic(written: Expression, analyses: Sequence[Analysis]) -> bool:
    if not isinstance(written, Name):
        return True
    derived = {name for each in analyses for line in each.model.scenario.derived for name in names_of(line)}
    return written.name in derived and not any(each.model.observation(written.name) for each in analyses)


def _in_data_and_replicate(written: Expression, analysis: Analysis) -> tuple[Node, Node]:
    model, scope = analysis.model, analysis.scope()
    scope = with_unseen_values(model, scope)
    observed = lower_number(written, scope)
    if observed.axes:
        hint = f"Reduce it to one, as in mean({written.source}) or max({written.source})."
        raise SpecError(written.span, f"A test statistic is one number, but this has {observed.size}.", hint)
    # What the model was fitted with stays as it is, like a centred predictor or a mean that uses lag(y).
    used, fitted = set(mentions([written])), {name for line in model.observations for name in needs(line.statement)}
    groups = definitions_in_order(model.scenario, model.scope.data)
    derived = [(group, {names_of(line)[0] for line in group}) for group in groups if group[0] in model.scenario.derived]
    for group, own in reversed(derived):
        if own & (used - fitted) and not any(map(model.observation, own)):
            used.update(*map(needs, group))
    for response in model.observations:
        if (columns := set(source_columns(model, response)) - {response.name}) & used and len(columns) == 1:
            message = f"The model replicates {response.name}, and not {min(columns)}."
            raise SpecError(written.span, message, f"Write the statistic in terms of {response.name}.")
    names = [line.name for line in model.observations]
    calls = {name: Call(Name("rep"), (Argument(Name(name)),), span=written.span) for name in names if name in used}
    again = replace(scope, values=scope.values | {name: lower(call, scope) for name, call in calls.items()})
    for group, own in derived:
        if own & (used - fitted - calls.keys()) and own.isdisjoint([*model.scenario.estimated, *scope.summarised]):
            again.values.update(derived_values(group, again))
    replicated = lower_number(written, again)
    if replicated is observed:
        hint = suggestion("", names, "observed names")
        raise SpecError(written.span, f"{written.source} uses no observed name, so no replicate changes it.", hint)
    verify_values([observed, replicated], scope.requirements, model, written.span)
    return observed, replicated


def blocks(name: str, written: Expression, nodes: tuple[Node, Node], source: Posterior) -> list[Block]:
    """The statistic's replicates around its observed value; or against it, if that depends on unknowns."""
    data, replicates = source.draws(nodes, min(source.draw_count, budgets.MOST_REPLICATES))
    text, defined = written.source, np.isfinite(data) & np.isfinite(replicates)
    tails = tail_probabilities(data, replicates)
    if np.isnan(data + replicates).any():
        tails = [Estimate(None, reason="The statistic is undefined in some replicates.")] * 2
    is_fixed = not nodes[0].unknowns
    row = (Code(text), Estimate(float(data[0])) if is_fixed else "varies", *tails)
    table = Table(("statistic", "observed", *TAIL_HEADERS), (row,), terse=True)
    if not defined.any():
        return [table]
    data, replicates = data[defined], replicates[defined]
    if is_fixed:
        marks = (_distribution(replicates), ReferenceLine(data[0], role="observed", label="observed"))
        panel, caption = (
            Panel(marks, "", text, "share of replicates"),
            f"{text} in the data and in {len(data):,} replicates.",
        )
    else:
        ends, some = np.quantile([data, replicates], [0.002, 0.998]), slice(None, None, 1 + len(data) // _MOST_POINTS)
        line = Curve(ends, ends, role="reference")
        panel = Panel(
            (Points(data[some], replicates[some]), line),
            text,
            "in the data",
            "in a replicate",
            tuple(ends),
            tuple(ends),
        )
        caption = f"{text} in the data and in a replicate, for each draw of the unknowns. On the line they are equal."
    return [Chart(name, (panel,), caption), table]


def _distribution(replicates: np.ndarray) -> ChartMark:
    values, counts = np.unique(replicates, return_counts=True)
    if len(values) <= _MOST_STEMS:
        return Stems(values, counts / len(replicates), label="replicates")
    low, high = np.quantile(replicates, [0.002, 0.998], method="nearest")
    edges = np.linspace(low, high, _BINS + 1)
    if not (values % 1).any():
        edges = np.arange(low - 0.5, high + (step := np.ceil((high - low + 1) / _BINS)), step)
    return Histogram(edges, np.histogram(replicates, edges)[0] / len(replicates), role="replicate", label="replicates")
