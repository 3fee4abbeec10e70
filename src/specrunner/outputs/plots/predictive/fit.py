"""`plot: fit`: the data, the mean response and the spread of new observations, along one predictor."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer, SpecError
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import select, total
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ONE, Node, array
from specrunner.language.typeset_names import figure_name
from specrunner.model.distributions import Distribution, Finite, is_family
from specrunner.model.distributions.combinators import is_on_whole_numbers
from specrunner.model.prediction.new_groups import UNSEEN
from specrunner.model.prediction.new_rows import NewRows
from specrunner.model.prediction.predictor import Predictor
from specrunner.model.prediction.rewriting import RowRewriter
from specrunner.model.records import Observation
from specrunner.outputs.analysis import Analysis, wherever_possible
from specrunner.outputs.document.blocks import Block
from specrunner.outputs.document.charts import Band, Chart, ChartMark, Curve, Panel, Points
from specrunner.outputs.plots.predictive.abscissa import Abscissa, abscissa, trials_of
from specrunner.outputs.plots.predictive.bands import quantiles, smoothed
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


@frozen
class _Predictions:
    """The response's distribution at each of some places on the x axis, and which rows of the data belong with it.

    Along `axis` each place has `counts` neighbouring elements. `is_grid` says that the places are close and even.
    """

    x: np.ndarray
    axis: Axis
    law: Distribution
    rows: np.ndarray
    counts: np.ndarray
    is_grid: bool = False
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
    many = [column for column in held if column.is_level or (column.labelled and len(column.distinct) > MOST_GROUPS)]
    unseen = many if new_groups else []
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
        places, once = x.places(rewriting.visit), np.ones(len(axis), dtype=int)
        groups.append(_Predictions(places, axis, law, belong, once, not x.categories, described(split, values)))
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
    places, counts = np.unique(x.values[order], return_counts=True)
    group = _Predictions(places, along[0], law, np.ones(len(x.values), dtype=bool), counts)
    pooling = f", and those with the same {figure_name(x.name)} are pooled" if counts.max(initial=0) > 1 else ""
    return [group], f" Each row is predicted from its own predictors and effects{pooling}."


def _predictions(
    analysis: Analysis, line: Observation, x: Abscissa, output: PlotOutput
) -> tuple[list[_Predictions], str]:
    """The predictions along x: for a new group if the model has one, else for a typical one, else row by row."""
    for new_groups in (True, False) if x.varied else ():
        with suppress(SpecError):
            return _at_new_rows(analysis, line, x, output, new_groups)
    return _at_own_rows(line, x)


def _quantiles(analysis: Analysis, node: Node, group: _Predictions, about: np.ndarray | None = None) -> np.ndarray:
    """The lower end, the median and the upper end at each of the group's places.

    For a new observation `about` is a curve that its own follow, such as the mean response; else `node` is a mean.
    """
    posterior, level = analysis.posterior, analysis.spec.report.level
    (draws,) = posterior.draws([node], min(budgets.BAND_DRAWS, posterior.draw_count))
    draws = np.broadcast_to(draws.reshape(len(draws), -1), (len(draws), len(group.axis)))
    if len(group.axis) > len(group.x):
        draws = _pooled(draws, group.counts, average=about is None)
    probabilities = [(1 - level) / 2, 0.5, (1 + level) / 2]
    if about is None or not group.is_grid:
        if about is not None and group.law.discrete:
            return np.quantile(draws, probabilities, axis=0, method="nearest")
        return quantiles(draws, probabilities)[0]
    lowest, highest = draws.min(), draws.max()
    if _is_count(group):
        unit = 1 / constant_value(trials_of(group.law))
        draws = draws + unit * np.random.default_rng(0).uniform(-0.5, 0.5, (len(draws), 1))
    ends = [about + smoothed(end - about, error) for end, error in zip(*quantiles(draws, probabilities), strict=True)]
    return np.clip(ends, lowest, highest)


def _is_count(group: _Predictions) -> bool:
    """Whether the band would be a staircase, unless each whole number were spread over its unit."""
    return group.is_grid and is_on_whole_numbers(group.law) and not trials_of(group.law).unknowns


def _pooled(draws: np.ndarray, counts: np.ndarray, average: bool) -> np.ndarray:
    """One column for each run of `counts` columns: their average, or else each of them in turn."""
    starts, turns = np.cumsum(counts) - counts, np.arange(len(draws))[:, None]
    return np.add.reduceat(draws, starts, axis=1) / counts if average else draws[turns, starts + turns % counts]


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
        caption = f"The data; {'; and '.join(parts)}"
        caption += ", with each count spread over its unit." if not binary and _is_count(groups[0]) else "."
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
    mean = mean_response(group.law, line)
    middle = _quantiles(analysis, op.div(mean, trials), group) if mean else np.zeros((3, len(group.x)))
    centre = middle[1]
    if not is_family(group.law, "Bernoulli"):
        new = Predictor(analysis.model).variable(line.name, group.law, (group.axis,), None)
        ends = _quantiles(analysis, op.div(new, trials), group, about=np.nan_to_num(centre, posinf=0, neginf=0))
        band = _ribbon(group.x, ends, apart, role="replicate", label="new observation")
        marks.append(band if alone else Curve(group.x, ends[::2], role="replicate", series=series))
        centre = centre if mean else ends[1]
    if mean:
        marks.append(_ribbon(group.x, middle, apart, series=series))
    look: dict[str, Any] = {"series": series, "label": group.label or ("mean response" if mean else "median")}
    if apart:
        marks.append(Curve(np.add.outer(group.x, [-0.4, 0.4, np.nan]).ravel(), np.repeat(centre, 3), **look))
    else:
        marks.append(Curve(group.x, centre, **look))
    with np.errstate(all="ignore"):
        y = recorded(line, line.value) / recorded(line, trials_of(line.distribution))
    shown = group.rows & (np.arange(len(y)) % (1 + len(y) // _MOST_POINTS) == 0)
    places = x.values + np.random.default_rng(0).uniform(-0.2, 0.2, len(y)) if apart else x.values
    if apart and is_family(group.law, "Bernoulli"):
        shares = [y[x.values == place].mean() if place in x.values else np.nan for place in group.x]
        return [*marks, Points(group.x, shares, role="observed", label="share in the data")]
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
    weights = recorded(line, line.weights)
    places, y, weights = (each[known & (weights > 0)] for each in (x.values, y, weights))
    edges = np.unique(places) if len(np.unique(places)) <= 12 else np.quantile(places, np.arange(6) / 6)
    bins = np.unique(np.searchsorted(edges, places, "right"), return_inverse=True)[1]
    marks: list[ChartMark] = []
    for series, (value, label) in enumerate(categories_of(line).items()):
        chance = total(op.mul(op.compare("==", law.values, value), law.probabilities), [law.axis])
        ends = _quantiles(analysis, chance, group)
        marks += [Band(group.x, ends[0], ends[2], series=series), Curve(group.x, ends[1], series=series, label=label)]
        centres, shares = (np.bincount(bins, weights * z) / np.bincount(bins, weights) for z in (places, y == value))
        marks.append(Points(centres, shares, series=series))
    return marks
