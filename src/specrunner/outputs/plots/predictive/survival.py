"""`plot: survival`: posterior survival curves, beside the Kaplan-Meier estimate."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer, SpecError, suggestion
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, element, select, substitute
from specrunner.graph.axes import Axis, fresh_axis, label_text
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import label_at, levels_of
from specrunner.graph.nodes import ZERO, Node, array, number, walk
from specrunner.language.typeset_names import figure_name
from specrunner.model.build.row_conditions import section_data
from specrunner.model.build.scenario import data_needed
from specrunner.model.distributions import Distribution
from specrunner.model.distributions.variables import placeholder
from specrunner.model.prediction.new_groups import UNSEEN
from specrunner.model.prediction.predictor import Predictor
from specrunner.model.records import Observation
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block
from specrunner.outputs.document.charts import Band, Chart, ChartMark, Curve, Panel, Points
from specrunner.outputs.plots.predictive.kaplan_meier import kaplan_meier, lifetimes
from specrunner.outputs.plots.predictive.predictors import columns_under, described, grouping, rows_with
from specrunner.outputs.plots.selection import lines_of, plot_or_note, plot_section
from specrunner.outputs.responses.new_inputs import new_rows, refuse_flaws
from specrunner.outputs.responses.observed import by_row
from specrunner.outputs.results import interval_name
from specrunner.posterior.from_draws.sample import elements_at
from specrunner.spec.outputs import PlotOutput

_TIMES = 60
_MOST_CURVES = 12
_MOST_TICKS = 200

type Plot = Callable[[Analysis, Observation, PlotOutput], list[Block]]
type OfTime = Callable[[Distribution, Node], Node]
"""A probability or a density of a distribution, at given times."""


@frozen
class Group:
    """One curve: `curve` lies along the times, and `rows` marks the data that belong beside it."""

    label: str
    curve: Node
    rows: np.ndarray
    is_average: bool = False


def lifetime_lines(analyses: Sequence[Analysis], output: PlotOutput) -> list[tuple[Analysis, Observation]]:
    """The lines that `of` names; or else those that are censored, or all if none is."""
    lines = lines_of(analyses, output)
    return [pair for pair in lines if output.of or pair[1].censored is not ZERO] or lines


def check(analyses: Sequence[Analysis], output: PlotOutput) -> None:
    """Raise if `at` gives what no curve depends on, or what one cannot be drawn at."""
    lines = lifetime_lines(analyses, output)
    if not output.at:
        return
    used = {name for analysis, line in lines for name in _inputs_of(analysis, line)}
    for name, value in output.at.values.items():
        if name not in used:
            raise SpecError(value.span, f"The survival does not depend on {name}.", suggestion(name, sorted(used)))
    for analysis, line in lines:
        if has_survival(analysis, line):
            list(_at_given_rows(analysis, line, array([1], (fresh_axis(1),)), output, survival_at))


def _inputs_of(analysis: Analysis, line: Observation) -> list[str]:
    """The names of the values that the line's distribution uses."""
    nodes = set(walk(line.distribution.nodes()))
    predictors = [column.name for column in columns_under(analysis.model, line, line.distribution.nodes())]
    return [*predictors, *(name for name, node in analysis.model.values.items() if node in nodes)]


def has_survival(analysis: Analysis, line: Observation) -> bool:
    return not levels_of(analysis.model.values[line.name]) and line.distribution.tail(ZERO, True) is not None


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    return lifetime_section(analyses, output, _plot, "Survival", "survival curve")


def lifetime_section(
    analyses: Sequence[Analysis], output: PlotOutput, plot: Plot, title: str, what: str
) -> list[Block]:
    """A heading, and the plot of each line of lifetimes or else a note that it has no `what`."""
    shown: list[Block] = []
    for analysis, line in lifetime_lines(analyses, output):
        failure = f"There is no {what} of {line.name}."
        shown += plot_or_note(analysis, analyses, partial(plot, analysis, line, output), failure)
    return plot_section(output, title, shown, "There are no data to plot.")


def drawn_curves(analysis: Analysis, curves: Sequence[Node]) -> Iterator[tuple[int | None, np.ndarray]]:
    """Each curve's series, which a lone one has not, and its draws."""
    draws = analysis.posterior.draws(curves, min(budgets.SURVIVAL_PLOT_DRAWS, analysis.posterior.draw_count))
    return ((index if len(curves) > 1 else None, own) for index, own in enumerate(draws))


def survival_at(law: Distribution, time: Node) -> Node:
    tail = law.tail(time, above=True)
    assert tail
    return tail


def groups_of(analysis: Analysis, line: Observation, times: Node, output: PlotOutput, of_time: OfTime) -> list[Group]:
    """The curves of the rows of `at`, or else of the groups in the data."""
    if output.at:
        return list(_at_given_rows(analysis, line, times, output, of_time))
    return list(_in_groups(analysis, line, times, of_time))


def time_grid(line: Observation) -> np.ndarray:
    """Times that span the data, closer together near the start, where a hazard may be steep."""
    first, last = (float(end(lifetimes(line)[:, 0])) for end in (np.min, np.max))
    start = 0 if value_bounds(line.distribution.support()[0])[0] >= 0 or first > 0 else first - 0.1 * (last - first)
    return start + 1.05 * (last - start or 1) * np.linspace(0, 1, _TIMES) ** 1.5


def _at_given_rows(
    analysis: Analysis, line: Observation, times: Node, output: PlotOutput, of_time: OfTime
) -> Iterator[Group]:
    """A curve for each row of `at`."""
    assert output.at
    model = analysis.model
    data = section_data(output.at, analysis.spec.folder, data_needed(model.scenario) - {line.name}, model.scope.data)
    rows = new_rows(model, data, output.span, unseen_groups=False)
    columns = [column for column in columns_under(model, line, line.distribution.nodes()) if column.name in data]
    refuse_flaws(data, rows, [column.name for column in columns])
    curves = of_time(Predictor(model).distribution_at(line, rows), times)
    if rows.axis and len(rows.axis) > _MOST_CURVES:
        raise SpecError(output.at.span, f"These are {len(rows.axis)} curves: the limit is {_MOST_CURVES}.")
    for index in range(len(rows.axis) if rows.axis else 1):
        pick: dict[Axis, Node] = {rows.axis: number(index)} if rows.axis else {}
        given = {column.name: select(rows.inputs[column.name], pick) for column in columns}
        labels = {
            name: "unseen" if node is UNSEEN else label_text(label_at(node, float(constant_value(node))))
            for name, node in given.items()
        }
        codes = [next((x for x in c.distinct if c.label(x) == labels[c.name]), np.nan) for c in columns]
        belong = rows_with(columns, np.array(codes), line.counted(ZERO).size)
        label = ", ".join(f"{name} = {value}" for name, value in labels.items())
        yield Group(label, op.spread(select(curves, pick), times.axes), belong)


def _in_groups(analysis: Analysis, line: Observation, times: Node, of_time: OfTime) -> Iterator[Group]:
    """A curve for each group: the average of its rows' curves, which is what Kaplan-Meier estimates."""
    time = placeholder("time", discrete=False)
    survival, wanted = (by_row(line, each(line.distribution, time)) for each in (survival_at, of_time))
    midway = substitute(survival, {time: element(times, [times.size // 2])})
    risk = np.nan_to_num(analysis.posterior.draws([midway], 20)[0].mean(axis=0).ravel())
    split, combinations = grouping(columns_under(analysis.model, line, line.distribution.nodes()))
    for values in combinations:
        belong = rows_with(split, values, len(risk))
        # Rows that are alike count once, and of many a few at even ranks of risk stand for the rest.
        rows = np.flatnonzero(belong)[np.argsort(risk[belong], kind="stable")]
        most = budgets.SURVIVAL_ROWS_AVERAGED
        if len(np.unique(risk[rows])) > most:
            rows = rows[((np.arange(most) + 0.5) * len(rows) / most).astype(int)]
        _, first, counts = np.unique(risk[rows], return_index=True, return_counts=True)
        curves = elements_at(wanted, rows[first], wanted) if wanted.axes else op.spread(wanted, [fresh_axis(1)])
        weights = array(counts / counts.sum(), curves.axes)
        average = dot(substitute(curves, {time: times}), weights, curves.axes[0])
        yield Group(described(split, values), average, belong, len(counts) > 1)


def _plot(analysis: Analysis, line: Observation, output: PlotOutput) -> list[Block]:
    if not has_survival(analysis, line):
        raise NoAnswer("Its distribution has no formula for the chance of exceeding a value.")
    data, level, grid = lifetimes(line), analysis.spec.report.level, time_grid(line)
    start, groups = grid[0], groups_of(analysis, line, array(grid, (fresh_axis(_TIMES),)), output, survival_at)
    matched = all(group.rows.sum() > 1 for group in groups) or not output.at
    marks: list[ChartMark] = [] if matched else _observed(data, start, None, "Kaplan-Meier, all rows")
    for group, (series, curves) in zip(groups, drawn_curves(analysis, [each.curve for each in groups]), strict=True):
        low, high = np.quantile(curves, [(1 - level) / 2, (1 + level) / 2], axis=0)
        marks.append(Band(grid, low, high, series=series))
        marks.append(Curve(grid, curves.mean(axis=0), series=series, label=group.label or "posterior"))
        if matched:
            marks += _observed(data[group.rows], start, series, "Kaplan-Meier" if series is None else "")
    name = figure_name(line.name)
    caption = f"The probability that {name} exceeds each value: posterior mean and {interval_name(level, 'eti')}"
    if not output.at:
        caption += ", averaged over the rows of each group" if len(groups) > 1 else ", averaged over the rows"
    caption += ". The steps are the Kaplan-Meier estimate" + ("; dots mark censored rows." if data[:, 1].any() else ".")
    panel = Panel(tuple(marks), "", name, "survival", (grid[0], grid[-1]), (0, 1.02))
    return [Chart(f"survival-{line.name}", (panel,), caption)]


def _observed(data: np.ndarray, start: float, series: int | None, label: str) -> list[ChartMark]:
    """The Kaplan-Meier steps, with a dot at each censored time."""
    times, survival = kaplan_meier(data, start)
    ticks, step = np.unique(data[data[:, 1] != 0, 0]), 1 + len(times) // 2000
    ticks = ticks[:: 1 + len(ticks) // _MOST_TICKS]
    heights = survival[np.searchsorted(times, ticks, "right") - 1]
    curve = Curve(times[::step], survival[::step], True, role="observed", series=series, label=label)
    return [curve, Points(ticks, heights, role="observed", series=series)]
