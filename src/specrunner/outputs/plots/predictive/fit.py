"""`plot: fit`: the data, the mean response and the spread of new observations, along one predictor."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer, SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import select, total
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.nodes import ONE, Node, array
from specrunner.language.typeset_names import figure_name
from specrunner.model.distributions import Distribution, Finite, is_family
from specrunner.model.prediction.new_rows import UNSEEN, NewRows, RowRewriter
from specrunner.model.prediction.predictor import Predictor
from specrunner.model.records import Observation
from specrunner.outputs.analysis import Analysis, wherever_possible
from specrunner.outputs.document.blocks import Block
from specrunner.outputs.document.charts import Band, Chart, ChartMark, Curve, Panel, Points
from specrunner.outputs.plots.predictive.abscissa import Abscissa, abscissa, trials_of
from specrunner.outputs.plots.predictive.predictors import MOST_GROUPS, Column, described, grouping, rows_with
from specrunner.outputs.plots.predictive.replicates import boxes
from specrunner.outputs.plots.predictive.responses import categories_of
from specrunner.outputs.plots.selection import lines_of, plot_or_note, plot_section
from specrunner.outputs.responses.mean_response import mean_response
from specrunner.outputs.responses.observed import by_row, recorded
from specrunner.outputs.results import interval_name
from specrunner.spec.outputs import PlotOutput

_MOST_POINTS = 5000
_MOST_ROWS = 300


@dataclass(frozen=True)
class _Predictions:
    """The response's distribution at each of some places on the x axis, and which rows of the data belong with it."""

    x: np.ndarray
    axis: Axis
    law: Distribution
    rows: np.ndarray
    label: str = ""


def check(analyses: Sequence[Analysis], output: PlotOutput) -> None:
    """Raise unless `x` suits some line, and each line that `of` names."""
    _axes(analyses, output)
    for expression in output.of or ():
        _axes(analyses, output.model_copy(update={"of": (expression,)}))


def _axes(analyses: Sequence[Analysis], output: PlotOutput) -> list[tuple[Analysis, Observation, Abscissa | None]]:
    """Each line that `x` suits, with its x axis."""
    lines = lines_of(analyses, output)
    axes = wherever_possible(range(len(lines)), lambda index: abscissa(*lines[index], output.x))
    return [(*lines[index], x) for index, x in axes.items()]


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    shown: list[Block] = []
    for analysis, line, x in _axes(analyses, output):
        plot = partial(_plot, analysis, line, x, output)
        shown += plot_or_note(analysis, analyses, plot, f"There is no fit plot of {line.name}.")
    return plot_section(output, "Fit", shown, "There are no data to plot.")


def _at_new_rows(
    analysis: Analysis, line: Observation, x: Abscissa, output: PlotOutput, new_groups: bool
) -> tuple[list[_Predictions], str]:
    """The predictions along x for each group, and a sentence on the predictors that are held fixed."""
    assert x.varied
    others = [column for column in x.columns if column.name != x.varied.name]
    by_colour = not isinstance(line.distribution, Finite) and not x.categories
    split, combinations = grouping([column for column in others if column not in x.sizes] if by_colour else [])
    held = [column for column in others if column not in split]
    unseen = [column for column in held if new_groups and column.labelled and len(column.distinct) > MOST_GROUPS]
    held = [column for column in held if column not in unseen]
    axis, groups = fresh_axis(len(x.grid)), []
    for values in combinations:
        inputs = {column.name: column.as_input(column.typical()) for column in held}
        inputs |= {column.name: column.as_input(value) for column, value in zip(split, values, strict=True)}
        inputs |= {column.name: UNSEEN for column in unseen} | {x.varied.name: x.varied.as_input(x.grid, (axis,))}
        rows = NewRows(inputs, dict.fromkeys(inputs, output.span), output.span, axis)
        rewriting = RowRewriter(Predictor(analysis.model), rows, analysis.model.values[line.name], 1, set())
        law = line.distribution.map(rewriting.visit)
        if rewriting.steps:
            raise SpecError(output.span, "A lag ties each row to the one before it.")
        rewriting.verify()
        belong = rows_with(split, values, len(x.values))
        groups.append(_Predictions(x.places(rewriting.visit), axis, law, belong, described(split, values)))
    return groups, _held_predictors(held, unseen, x)


def _held_predictors(held: list[Column], unseen: list[Column], x: Abscissa) -> str:
    """Sentences on the values that the other predictors are given."""
    sentence = "".join(f" The prediction is for a new {column.name}." for column in unseen)
    varying = [column for column in held if len(column.distinct) > 1]
    if varying:
        sentence += f" Held fixed: {described(varying, [column.typical() for column in varying])}"
        sentence += "." if set(varying) <= set(x.sizes) else "; the data are at their own values."
    return sentence


def _at_own_rows(line: Observation, x: Abscissa) -> tuple[list[_Predictions], str]:
    """The predictions at the observed rows, for a model with a lag or an unknown for each row, and a sentence."""
    order = np.argsort(x.values, kind="stable")[: np.isfinite(x.values).sum()]
    order = order[:: 1 + (len(order) - 1) // _MOST_ROWS]
    along, rows = (fresh_axis(len(order)),), by_row(line, ONE)
    picks = {axis: array(at, along) for axis, at in zip(rows.axes, np.unravel_index(order, rows.shape), strict=True)}
    law = line.distribution.map(lambda node: select(select(node, line.kept), picks))
    group = _Predictions(x.values[order], along[0], law, np.ones(len(x.values), dtype=bool))
    return [group], " Each row is predicted from its own predictors and effects."


def _predictions(
    analysis: Analysis, line: Observation, x: Abscissa, output: PlotOutput
) -> tuple[list[_Predictions], str]:
    """The predictions along x: for a new group if the model has one, else for a typical one, else row by row."""
    for new_groups in (True, False) if x.varied else ():
        with suppress(SpecError):
            return _at_new_rows(analysis, line, x, output, new_groups)
    return _at_own_rows(line, x)


def _quantiles(analysis: Analysis, node: Node, count: int) -> np.ndarray:
    """The lower end, the median and the upper end, for each of `count` places."""
    posterior, level = analysis.posterior, analysis.spec.report.level
    (draws,) = posterior.draws([node], min(budgets.FIT_PLOT_DRAWS, posterior.draw_count))
    found = np.quantile(
        draws.reshape(len(draws), -1), [(1 - level) / 2, 0.5, (1 + level) / 2], axis=0, method="nearest"
    )
    return np.broadcast_to(found, (3, count))


def _ribbon(x: np.ndarray, ends: np.ndarray, apart: bool, **look: Any) -> ChartMark:
    """A band between the outer `ends`; if `apart`, a box at each x."""
    return boxes(x, ends[0], ends[2], **look) if apart else Band(x, ends[0], ends[2], **look)


def _plot(analysis: Analysis, line: Observation, x: Abscissa | None, output: PlotOutput) -> list[Block]:
    if line.distribution.event:
        raise NoAnswer("It has several values in each row.")
    if x is None:
        raise NoAnswer("It has no predictor; name a column to plot it against with x.")
    groups, holding = _predictions(analysis, line, x, output)
    interval, name = interval_name(analysis.spec.report.level, "eti"), figure_name(line.name)
    if isinstance(line.distribution, Finite):
        marks, y_label = _probabilities(analysis, line, x, groups[0]), "probability"
        caption = f"The probability of each value of {name}, with its {interval}. Points are shares in groups of rows."
    else:
        marks = [mark for i in range(len(groups)) for mark in _responses(analysis, line, x, groups, i)]
        y_label = name if trials_of(line.distribution) is ONE else f"{name}, as a proportion"
        has_mean, binary = mean_response(line.distribution, line), is_family(line.distribution, "Bernoulli")
        parts = [f"the mean response with its {interval}" if has_mean else "the median of a new observation"]
        where = "between the thin lines" if len(groups) > 1 else "in the pale band"
        parts += [] if binary else [f"{where}, the {interval} of a new observation"]
        caption = f"The data; {'; and '.join(parts)}."
    if len(x.values) > _MOST_POINTS:
        holding += f" One row in {1 + len(x.values) // _MOST_POINTS} is shown."
    panel = Panel(tuple(marks), "", figure_name(x.name), y_label, categories=x.categories)
    return [Chart(f"fit-{line.name}", (panel,), caption + holding)]


def _responses(
    analysis: Analysis, line: Observation, x: Abscissa, groups: list[_Predictions], index: int
) -> list[ChartMark]:
    """The marks of one group: the range of a new observation, the mean response, and the data."""
    group, alone, apart = groups[index], len(groups) == 1, bool(x.categories)
    series, trials, marks = None if alone else index, trials_of(group.law), []
    centre = np.empty(0)
    if not is_family(group.law, "Bernoulli"):
        new = Predictor(analysis.model).variable(line.name, group.law, (group.axis,), None)
        ends = _quantiles(analysis, op.div(new, trials), len(group.x))
        band = _ribbon(group.x, ends, apart, role="replicate", label="new observation")
        marks.append(band if alone else Curve(group.x, ends[::2], role="replicate", series=series))
        centre = ends[1]
    if mean := mean_response(group.law, line):
        ends = _quantiles(analysis, op.div(mean, trials), len(group.x))
        marks.append(_ribbon(group.x, ends, apart, series=series))
        centre = ends[1]
    look: dict[str, Any] = {"series": series, "label": group.label or ("mean response" if mean else "median")}
    if apart:
        marks.append(Curve(np.add.outer(group.x, [-0.4, 0.4, np.nan]).ravel(), np.repeat(centre, 3), **look))
    else:
        marks.append(Curve(group.x, centre, **look))
    with np.errstate(all="ignore"):
        y = recorded(line, line.value) / recorded(line, trials_of(line.distribution))
    shown = group.rows & (np.arange(len(y)) % (1 + len(y) // _MOST_POINTS) == 0)
    places = x.values + np.random.default_rng(0).uniform(-0.2, 0.2, len(y)) if apart else x.values
    censored = recorded(line, line.censored) != 0
    data = Points(
        places[shown & ~censored], y[shown & ~censored], role="observed", series=series, label="data" if alone else ""
    )
    bounds = replace(data, x=places[shown & censored], y=y[shown & censored], series=len(groups), label="censored")
    return [*marks, data, *([bounds] if censored.any() else [])]


def _probabilities(analysis: Analysis, line: Observation, x: Abscissa, group: _Predictions) -> list[ChartMark]:
    """The marks of a categorical response: each category's probability, and its share in bins of the data."""
    law, y, known = group.law, recorded(line, line.value), np.isfinite(x.values)
    assert isinstance(law, Finite)
    places, y = x.values[known], y[known]
    edges = np.unique(places) if len(np.unique(places)) <= 12 else np.quantile(places, np.arange(6) / 6)
    _, bins, counts = np.unique(np.searchsorted(edges, places, "right"), return_inverse=True, return_counts=True)
    marks: list[ChartMark] = []
    for series, (value, label) in enumerate(categories_of(line).items()):
        chance = total(op.mul(op.compare("==", law.values, value), law.probabilities), [law.axis])
        ends = _quantiles(analysis, chance, len(group.x))
        marks += [Band(group.x, ends[0], ends[2], series=series), Curve(group.x, ends[1], series=series, label=label)]
        marks.append(Points(np.bincount(bins, places) / counts, np.bincount(bins, y == value) / counts, series=series))
    return marks
