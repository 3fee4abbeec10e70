"""`plot: hazard`: the rate of events among those still at risk, beside that rate in the data."""

from collections.abc import Sequence

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.axes import fresh_axis
from specrunner.graph.nodes import Node, array
from specrunner.language.typeset_names import figure_name
from specrunner.model.distributions import Distribution
from specrunner.model.distributions.combinators import is_on_whole_numbers
from specrunner.model.records import Observation
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block
from specrunner.outputs.document.charts import Band, Chart, ChartMark, Curve, Panel
from specrunner.outputs.plots.predictive import survival
from specrunner.outputs.plots.predictive.kaplan_meier import lifetimes
from specrunner.outputs.results import interval_name
from specrunner.spec.outputs import PlotOutput

_FEWEST_EVENTS, _MOST_STRETCHES = 5, 8


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    return survival.lifetime_section(analyses, output, _plot, "Hazard", "hazard")


def _density_at(law: Distribution, time: Node) -> Node:
    return op.exp(law.log_density_anywhere(time))


def _at_risk(law: Distribution, time: Node) -> Node:
    """The probability of lasting until this time at least."""
    return survival.survival_at(law, op.sub(time, 1) if law.discrete else time)


def _plot(analysis: Analysis, line: Observation, output: PlotOutput) -> list[Block]:
    law, level = line.distribution, analysis.spec.report.level
    if not survival.has_survival(analysis, line) or (law.discrete and not is_on_whole_numbers(law)):
        raise NoAnswer("It needs times that are continuous or whole, and a formula for the chance of exceeding one.")
    data, every = lifetimes(line), survival.time_grid(line)
    # At the very start a hazard may be infinite.
    grid = np.unique(np.floor(every)) if law.discrete else every[1:]
    times = array(grid, (fresh_axis(len(grid)),))
    groups, at_risk = (survival.groups_of(analysis, line, times, output, each) for each in (_density_at, _at_risk))
    hazards = [op.div(events.curve, left.curve) for events, left in zip(groups, at_risk, strict=True)]
    marks: list[ChartMark] = []
    tops = []
    for group, (series, curves) in zip(groups, survival.drawn_curves(analysis, hazards), strict=True):
        # Where no one is left, the hazard is beyond all others.
        curves = np.where(np.isnan(curves), np.inf, curves)
        low, median, high = np.quantile(curves, [(1 - level) / 2, 0.5, (1 + level) / 2], axis=0, method="nearest")
        marks += [
            Band(grid, low, high, series=series),
            Curve(grid, median, series=series, label=group.label or "posterior"),
        ]
        edges, rates = _crude_rates(data[group.rows], every[0])
        if len(rates) and not law.discrete:
            label = "events per time at risk" if series is None else ""
            marks.append(Curve(edges, np.append(rates, rates[-1]), True, role="observed", series=series, label=label))
            tops += list(rates)
        tops += list(high[len(grid) // 8 :])
    name = figure_name(line.name)
    what = "probability of an event" if law.discrete else "rate of events"
    caption = (
        f"The {what} at each {name} among those still at risk: posterior median and {interval_name(level, 'eti')}."
    )
    if any(group.is_average for group in groups):
        caption += (
            " Rows that differ are pooled, and those at high risk leave first. For one kind of row, use the option at."
        )
    if any(mark.role == "observed" for mark in marks):
        caption += " The steps are the data's events divided by the time at risk."
    top = max(filter(np.isfinite, tops), default=0)
    panel = Panel(tuple(marks), "", name, "hazard", (every[0], grid[-1]), (0, 1.1 * top))
    return [Chart(f"hazard-{line.name}", (panel,), caption)]


def _crude_rates(rows: np.ndarray, start: float) -> tuple[np.ndarray, np.ndarray]:
    """The edges of stretches with about equally many events, and each one's events per time at risk.

    There are none if the events are too few, or if one of them has an unknown time.
    """
    times, events = rows[:, 0], np.sort(rows[rows[:, 1] == 0, 0])
    count = min(_MOST_STRETCHES, len(events) // _FEWEST_EVENTS)
    if not count or rows[:, 2].any() or times.max() <= start:
        return np.empty(0), np.empty(0)
    edges = np.unique([start, *(part[-1] for part in np.array_split(events, count)[:-1]), times.max()])
    exposure = np.diff(np.minimum.outer(edges, times).sum(axis=1))
    return edges, np.diff(np.searchsorted(events, edges[1:], "right"), prepend=0) / exposure
