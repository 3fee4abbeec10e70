"""`plot: forest`: the median and the interval of every element."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.frozen import frozen
from specrunner.graph.axes import element_names, label_text
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import Node
from specrunner.language.typeset_names import figure_name
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Note
from specrunner.outputs.document.charts import Band, Chart, ChartMark, Curve, Intervals, Panel, ReferenceLine
from specrunner.outputs.plots.parameters.densities import hull, interval_of, summarised, width
from specrunner.outputs.plots.selection import element_counts, plot_section, prior_or_posterior, subjects
from specrunner.outputs.results import SummaryRow
from specrunner.outputs.subjects import Named, reading_order
from specrunner.spec.outputs import PlotOutput

_ROWS_IN_A_COLUMN = 50
_MOST_COLUMNS = 4
_MOST_NAMED_ROWS = 400
_SAME_SCALE = 15
_MOST_ALONE = 4


@frozen
class _Row:
    """One piece of one element's interval. `series` is its scenario, or its place in a pair of cells."""

    label: str
    series: str
    median: float
    low: float
    high: float


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    shown = forests(analyses, subjects(analyses, output), output)
    title = f"{prior_or_posterior(analyses).capitalize()} intervals"
    return plot_section(output, title, shown, "There is no numerical unknown to show.")


def forests(analyses: Sequence[Analysis], by_scenario: Sequence[Named], output: PlotOutput) -> list[Block]:
    """One figure if the rows are few and on one scale; else one for each vector, and one for the scalars."""
    numeric = [{name: x for name, x in named.items() if not levels_of(x)} for named in by_scenario]
    labelled = [name for name in element_counts(by_scenario) if output.of and name not in element_counts(numeric)]
    notes: list[Block] = [Note(f"{name} is left out: it has too many elements. See summary.") for name in labelled]
    rows: dict[str, list[_Row]] = {}
    tables: list[Block] = []
    summaries = {analysis: summarised(analysis, output) for analysis in analyses}
    for name in element_counts(numeric):
        try:
            cells = _rows(name, summaries, numeric)
        except NoAnswer as reason:
            notes.append(Note(f"{name} is left out. {reason}"))
            continue
        node = next(named[name] for named in numeric if name in named)
        if len(analyses) == 1 and (paired := _paired(name, node, cells)):
            tables.append(_chart(name, paired, analyses))
        else:
            rows |= _by_column(name, cells, node.shape)
    every = [row for own in rows.values() for row in own]
    groups = {"": every}
    if not (output.of or _one_scale(rows.values())) or len(_labels(every)) > _ROWS_IN_A_COLUMN:
        single = {name: own for name, own in rows.items() if len(_labels(own)) == 1}
        joined = single if _one_scale(single.values()) or len(single) > _MOST_ALONE else {}
        groups = {name: own for name, own in rows.items() if name not in joined}
        groups[""] = [row for own in joined.values() for row in own]
    return [*(_chart(name, own, analyses) for name, own in groups.items() if own), *tables, *notes]


def _one_scale(groups: Iterable[list[_Row]]) -> bool:
    """Whether the narrowest group would still be legible on an axis that holds them all."""
    reaches = [(min(row.low for row in own), max(row.high for row in own)) for own in groups]
    return not reaches or width(hull(reaches)) <= _SAME_SCALE * min(map(width, reaches))


def _rows(name: str, summaries: dict[Analysis, dict[str, SummaryRow]], numeric: Sequence[Named]) -> list[_Row]:
    """A row for each piece of the interval of each element of `name`, in each scenario."""
    return [
        _Row(figure_name(label), analysis.name if len(summaries) > 1 else "", summary[label].median.value, low, high)
        for (analysis, summary), named in zip(summaries.items(), numeric, strict=True)
        for label in (_names_as_shown(name, named[name]) if name in named else ())
        if summary[label].kind != "redundant"
        for low, high in interval_of(summary[label], analysis).value
    ]


def _names_as_shown(name: str, node: Node) -> list[str]:
    names = element_names(name, node.axes)
    return [names[at] for at in reading_order(node.axes)]


def _paired(name: str, table: Node, cells: list[_Row]) -> list[_Row]:
    """A two-way table's cells, side by side along its shorter axis; none unless those are few and on one scale."""
    if len(table.axes) != 2 or table.axes[0].base is table.axes[1].base or not 1 < min(table.shape) <= _MOST_ALONE:
        return []
    side = int(table.shape[1] <= table.shape[0])
    axis, places = table.axes[side], {}
    for cell, labels in zip(element_names(name, table.axes), product(*(a.labels for a in table.axes)), strict=True):
        texts = list(map(label_text, labels))
        series = f"{axis.name} = {texts[side]}" if axis.name else figure_name(_with_gap(name, texts, 1 - side))
        places[figure_name(cell)] = figure_name(_with_gap(name, texts, side)), series
    paired = [replace(row, label=places[row.label][0], series=places[row.label][1]) for row in cells]
    return paired if _one_scale(_by_series(paired).values()) else []


def _with_gap(name: str, labels: list[str], gap: int) -> str:
    """Such as `mu[A, ·]`."""
    return f"{name}[{', '.join('·' if place == gap else label for place, label in enumerate(labels))}]"


def _by_series(rows: list[_Row]) -> dict[str, list[_Row]]:
    return {series: [row for row in rows if row.series == series] for series in dict.fromkeys(r.series for r in rows)}


def _by_column(name: str, rows: list[_Row], shape: tuple[int, ...]) -> dict[str, list[_Row]]:
    """The rows under `name`; or, for a long table such as intercepts and slopes, under each of its few columns."""
    if len(shape) != 2 or not shape[1] <= _MOST_ALONE < shape[0]:
        return {name: rows}
    columns: dict[str, list[_Row]] = {}
    for row in rows:
        columns.setdefault(f"{name}[·, {row.label.rpartition(', ')[2]}", []).append(row)
    return columns


def _labels(rows: list[_Row]) -> list[str]:
    return list(dict.fromkeys(row.label for row in rows))


def _chart(name: str, rows: list[_Row], analyses: Sequence[Analysis]) -> Chart:
    labels, kind = _labels(rows), analyses[0].settings.interval_name
    file = f"forest-{name}" if name else "forest"
    if len(labels) > _MOST_NAMED_ROWS:
        caption = (
            f"The {len(labels):,} elements of {figure_name(name)} in order of their medians, each with its {kind}."
        )
        return Chart(file, (_caterpillar(name, rows, analyses),), caption)
    low, high = np.nanmin([row.low for row in rows]), np.nanmax([row.high for row in rows])
    window = (low - 0.04 * (high - low), high + 0.04 * (high - low))
    columns = min(_MOST_COLUMNS, math.ceil(len(labels) / _ROWS_IN_A_COLUMN))
    panels = []
    for part in np.array_split(np.array(labels, dtype=object), columns):
        marks: list[ChartMark] = [ReferenceLine(0)] if low < 0 < high else []
        here = set(part)
        for series, every in _by_series(rows).items():
            if own := [row for row in every if row.label in here]:
                numbers = np.array([(row.median, row.low, row.high) for row in own], dtype=float).T
                marks.append(Intervals(tuple(row.label for row in own), *numbers, **_style(series, rows, analyses)))
        panels.append(Panel(tuple(marks), x_range=window))
    return Chart(
        file, tuple(panels), f"{prior_or_posterior(analyses).capitalize()} medians, each with its {kind}.", columns
    )


def _style(series: str, rows: list[_Row], analyses: Sequence[Analysis]) -> dict:
    """The colour and the legend's entry of a series. A scenario keeps its colour in every figure."""
    order = [each.name for each in analyses] if len(analyses) > 1 else list(_by_series(rows))
    return {"series": order.index(series), "label": series} if series else {}


def _caterpillar(name: str, rows: list[_Row], analyses: Sequence[Analysis]) -> Panel:
    """A panel of very many unnamed intervals, as a band in order of their medians."""
    marks: list[ChartMark] = []
    for series, own in _by_series(rows).items():
        median, low, high = np.transpose(sorted((row.median, row.low, row.high) for row in own))
        rank, look = np.arange(1, len(own) + 1), _style(series, rows, analyses)
        marks += [Curve(rank, median, **look), Band(rank, low, high, steps=True, **look)]
    return Panel(tuple(marks), x_label="rank", y_label=figure_name(name))
