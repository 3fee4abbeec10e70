"""`plot: forest`: the median and the interval of every element."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.graph.axes import element_names
from specrunner.graph.labels import levels_of
from specrunner.language.typeset_names import figure_name
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Note
from specrunner.outputs.document.charts import Band, Chart, ChartMark, Curve, Intervals, Panel, ReferenceLine
from specrunner.outputs.plots.parameters.densities import hull, interval_of, summarised, width
from specrunner.outputs.plots.selection import element_counts, plot_section, subjects
from specrunner.outputs.results import SummaryRow
from specrunner.outputs.subjects import Named
from specrunner.spec.outputs import PlotOutput

_ROWS_IN_A_COLUMN = 50
_MOST_COLUMNS = 4
_MOST_NAMED_ROWS = 400
_SAME_SCALE = 15
_MOST_ALONE = 4


@dataclass(frozen=True)
class _Row:
    """One piece of one element's interval, in the scenario numbered `series`."""

    label: str
    series: int
    median: float
    low: float
    high: float


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    shown = forests(analyses, subjects(analyses, output), output)
    return plot_section(output, "Posterior intervals", shown, "There is no numerical unknown to show.")


def forests(analyses: Sequence[Analysis], by_scenario: Sequence[Named], output: PlotOutput) -> list[Block]:
    """One figure if the rows are few and on one scale; else one for each vector, and one for the scalars."""
    numeric = [{name: x for name, x in named.items() if not levels_of(x)} for named in by_scenario]
    labelled = [name for name in element_counts(by_scenario) if output.of and name not in element_counts(numeric)]
    notes: list[Block] = [Note(f"{name} is left out: it has too many elements. See summary.") for name in labelled]
    rows: dict[str, list[_Row]] = {}
    summaries = {analysis: summarised(analysis, output) for analysis in analyses}
    for name in element_counts(numeric):
        try:
            rows |= _by_column(name, _rows(name, summaries, numeric), numeric)
        except NoAnswer as reason:
            notes.append(Note(f"{name} is left out. {reason}"))
    every = [row for own in rows.values() for row in own]
    groups = {"": every}
    if not (output.of or _one_scale(rows.values())) or len(_labels(every)) > _ROWS_IN_A_COLUMN:
        single = {name: own for name, own in rows.items() if len(_labels(own)) == 1}
        joined = single if _one_scale(single.values()) or len(single) > _MOST_ALONE else {}
        groups = {name: own for name, own in rows.items() if name not in joined}
        groups[""] = [row for own in joined.values() for row in own]
    return [*(_chart(name, own, analyses) for name, own in groups.items() if own), *notes]


def _one_scale(groups: Iterable[list[_Row]]) -> bool:
    """Whether the narrowest group would still be legible on an axis that holds them all."""
    reaches = [(min(row.low for row in own), max(row.high for row in own)) for own in groups]
    return not reaches or width(hull(reaches)) <= _SAME_SCALE * min(map(width, reaches))


def _rows(name: str, summaries: dict[Analysis, dict[str, SummaryRow]], numeric: Sequence[Named]) -> list[_Row]:
    """A row for each piece of the interval of each element of `name`, in each scenario."""
    return [
        _Row(figure_name(label), series, summary[label].median.value, low, high)
        for series, ((analysis, summary), named) in enumerate(zip(summaries.items(), numeric, strict=True))
        for label in (element_names(name, named[name].axes) if name in named else ())
        for low, high in interval_of(summary[label], analysis).value
    ]


def _by_column(name: str, rows: list[_Row], numeric: Sequence[Named]) -> dict[str, list[_Row]]:
    """The rows under `name`; or, for a long table such as intercepts and slopes, under each of its few columns."""
    shape = next(named[name].shape for named in numeric if name in named)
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
        for series in range(len(analyses)):
            if own := [row for row in rows if row.series == series and row.label in here]:
                numbers = np.array([(row.median, row.low, row.high) for row in own], dtype=float).T
                marks.append(Intervals(tuple(row.label for row in own), *numbers, **_scenario_style(series, analyses)))
        panels.append(Panel(tuple(marks), x_range=window))
    return Chart(file, tuple(panels), f"Posterior medians, each with its {kind}.", columns)


def _scenario_style(series: int, analyses: Sequence[Analysis]) -> dict:
    return {"series": series, "label": analyses[series].name} if len(analyses) > 1 else {}


def _caterpillar(name: str, rows: list[_Row], analyses: Sequence[Analysis]) -> Panel:
    """A panel of very many unnamed intervals, as a band in order of their medians."""
    marks: list[ChartMark] = []
    for series in range(len(analyses)):
        if own := sorted((row.median, row.low, row.high) for row in rows if row.series == series):
            median, low, high = np.transpose(own)
            rank, look = np.arange(1, len(own) + 1), _scenario_style(series, analyses)
            marks += [Curve(rank, median, **look), Band(rank, low, high, steps=True, **look)]
    return Panel(tuple(marks), x_label="rank", y_label=figure_name(name))
