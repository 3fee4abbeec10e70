"""`plot: forecast`: a series, its fitted mean, and where it goes from there."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer, SpecError
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import select
from specrunner.graph.axes import fresh_axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import codes_of, label_at, levels_of
from specrunner.graph.nodes import Node, array, positions
from specrunner.language.typeset_names import figure_name
from specrunner.model.build.row_conditions import section_data
from specrunner.model.build.scenario import data_needed
from specrunner.model.distributions.chain import Chain
from specrunner.model.expressions.scope import complete_column, numeric
from specrunner.model.prediction.new_rows import NewRows
from specrunner.model.records import Observation
from specrunner.model.statements.observations import recorded_values
from specrunner.outputs.analysis import Analysis, wherever_possible
from specrunner.outputs.document.blocks import Block
from specrunner.outputs.document.charts import Band, Chart, Curve, Panel, Points, ReferenceLine
from specrunner.outputs.plots.selection import lines_of, plot_or_note, plot_section
from specrunner.outputs.responses.forecasts import Forecast, forecast, steps_ahead
from specrunner.outputs.responses.mean_response import mean_response
from specrunner.outputs.responses.new_inputs import new_rows, refuse_flaws
from specrunner.outputs.responses.observed import filtered_like
from specrunner.outputs.results import interval_name
from specrunner.spec.outputs import PlotOutput, PredictOutput
from specrunner.spec.sections import DataSection


@frozen
class _Series:
    """The rows of a line that its forecast continues, and the `times` of those and then of the steps ahead."""

    line: Observation
    rows: np.ndarray
    times: np.ndarray
    time_name: str
    ahead: Forecast


def check(analyses: Sequence[Analysis], output: PlotOutput) -> None:
    """Raise unless some line can be forecast, and each line that `of` names."""
    _planned(analyses, output)
    for expression in output.of or ():
        _planned(analyses, output.model_copy(update={"of": (expression,)}))


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    shown: list[Block] = []
    for analysis, series in _planned(analyses, output):
        failure = f"There is no forecast plot of {series.line.name}."
        shown += plot_or_note(analysis, analyses, partial(_plot, analysis, series), failure)
    return plot_section(output, "Forecast", shown, "There are no data to plot.")


def _planned(analyses: Sequence[Analysis], output: PlotOutput) -> list[tuple[Analysis, _Series]]:
    lines = lines_of(analyses, output)
    found = wherever_possible(range(len(lines)), lambda index: _series(*lines[index], output))
    return [(lines[index][0], series) for index, series in found.items()]


def _series(analysis: Analysis, line: Observation, output: PlotOutput) -> _Series:
    """What the plot asks for. With neither `ahead` nor `at`, it shows the spec's own `predict` if that looks ahead."""
    model, ahead, section = analysis.model, output.ahead, output.at
    if len(line.value.axes) != 1 or levels_of(model.values[line.name]):
        raise SpecError(output.span, f"The forecast plot needs one number in each row, which {line.name} has not.")
    tables = [each for each in analysis.spec.outputs or () if isinstance(each, PredictOutput) and each.ahead]
    if tables and not (ahead or section):
        ahead, section = tables[0].ahead, tables[0].data
    data = section_data(section or DataSection(), analysis.spec.folder, data_needed(model.scenario), model.scope.data)
    rows = new_rows(model, {name: x for name, x in data.items() if name != line.name}, output.span, False)
    count = max(steps_ahead(ahead, model)) if ahead else len(rows.axis) if rows.axis else budgets.STEPS_PLOTTED
    future = forecast(model, line, rows, range(1, count + 1))
    refuse_flaws(data, rows, sorted(future.used))
    if unused := [name for name in (output.at.values if output.at else ()) if name not in future.used]:
        raise SpecError(data[unused[0]].span, f"The forecast does not depend on {unused[0]}.", "Leave it out.")
    name, column = _time_column(analysis, line, output)
    shown = _rows_of_group(analysis, line, rows, future)
    times = constant_value(column)[shown]
    if name == "row" and len(shown) < line.value.size:
        name, times = "row within the group", np.arange(len(shown))
    step = np.median(gaps) if len(gaps := np.diff(np.unique(times))) else 1
    recent = np.argsort(times, kind="stable")[-max(budgets.ROWS_PLOTTED, 3 * count) :]
    return _Series(
        line, shown[recent], np.r_[times[recent], times.max() + step * np.arange(1, count + 1)], name, future
    )


def _time_column(analysis: Analysis, line: Observation, output: PlotOutput) -> tuple[str, Node]:
    """The name and the values of the x axis: the plot's `x`, the column along which a chain runs, or the row."""
    model = analysis.model
    if output.x:
        column = complete_column(numeric(analysis.lower(output.x), output.x), output.x, model.scope)
        if (column := filtered_like(model, line, column)).axes != line.rows:
            raise SpecError(output.x.span, f"{output.x.source} is not a column beside {line.name}.")
        return output.x.source, column
    for law in (prior.distribution for prior in model.priors):
        name = law.links.time.name if isinstance(law, Chain) else ""
        if name in model.values and model.values[name].axes == line.rows and not levels_of(model.values[name]):
            return name, model.values[name]
    return "row", positions(line.rows[0])


def _rows_of_group(analysis: Analysis, line: Observation, rows: NewRows, future: Forecast) -> np.ndarray:
    """The positions of the line's rows that belong to the group which is forecast: all, if there are no groups."""
    own = np.ones(line.value.size, dtype=bool)
    for name in future.used & analysis.model.scope.book.named.keys() & analysis.model.values.keys():
        column, given = analysis.model.values[name], rows.inputs[name]
        values = filtered_like(analysis.model, line, codes_of(column))
        if values.axes == line.rows and not given.axes:
            wanted = label_at(given, float(constant_value(given)))
            own &= [label_at(column, x) == wanted for x in constant_value(values).tolist()]
    return np.flatnonzero(own if own.any() else ~own)


def _plot(analysis: Analysis, series: _Series) -> list[Block]:
    line, posterior, level = series.line, analysis.posterior, analysis.spec.report.level
    past, future = series.times[: len(series.rows)], series.times[len(series.rows) :]
    wanted = [series.ahead.new]
    if fitted := mean_response(line.distribution, line):
        at_rows = array(series.rows, (fresh_axis(len(past)),))
        wanted += [select(op.spread(fitted, line.rows), {line.rows[0]: at_rows})]
    new, *means = posterior.draws(wanted, min(budgets.FIT_PLOT_DRAWS, posterior.draw_count))
    if np.isnan(new).any():
        raise NoAnswer("Some of its paths leave the range of numbers.")
    low, lower, middle, upper, high = np.quantile(new, [(1 - level) / 2, 0.25, 0.5, 0.75, (1 + level) / 2], axis=0)
    name, interval = figure_name(line.name), interval_name(level, "eti")
    y = constant_value(recorded_values(analysis.model, line))[series.rows]
    marks = [
        Band(future, low, high, role="replicate", label=interval),
        Band(future, lower, upper, label="middle half"),
        Curve(future, middle, label="forecast"),
        ReferenceLine((past[-1] + future[0]) / 2),
        Points(past, y, role="observed", label="data"),
        *([Curve(past, np.median(means[0], axis=0), role="approximation", label="fitted mean")] if means else []),
    ]
    caption = f"The data, and the median of a new observation at each step ahead, with its middle half and {interval}."
    if len(series.rows) < line.value.size:
        caption += f" It shows {len(series.rows):,} of the {line.value.size:,} rows."
    return [Chart(f"forecast-{line.name}", (Panel(tuple(marks), "", figure_name(series.time_name), name),), caption)]
