"""`plot: fit`: the data, the mean response and the spread of new observations, along one predictor."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from specrunner.errors import NoAnswer, SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import select, total
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.nodes import ONE, Node, array
from specrunner.language.typeset_names import figure_name
from specrunner.model.distributions import Distribution, Finite, is_family
from specrunner.model.prediction.new_rows import UNSEEN, NewRows, Rewriting
from specrunner.model.prediction.predictor import Predictor
from specrunner.model.records import Observation
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Note
from specrunner.outputs.document.charts import Band, Chart, Curve, Mark, Panel, Points
from specrunner.outputs.plots.predictive.abscissa import Abscissa, abscissa, trials_of
from specrunner.outputs.plots.predictive.predictors import MOST_GROUPS, Column, described, grouping, rows_with
from specrunner.outputs.plots.predictive.replicates import boxes
from specrunner.outputs.plots.predictive.responses import categories_of
from specrunner.outputs.plots.subjects import heading, in_scenario, lines_of
from specrunner.outputs.responses.mean_response import mean_response
from specrunner.outputs.responses.observed import by_row, recorded
from specrunner.outputs.results import interval_name
from specrunner.spec.outputs import PlotOutput

_DRAWS = 8000
_MOST_POINTS = 5000
_MOST_ROWS = 300


@dataclass(frozen=True)
class _Track:
    """The response's distribution at each of some places on the x axis, and which rows of the data belong with it."""

    x: np.ndarray
    axis: Axis
    law: Distribution
    rows: np.ndarray
    label: str = ""


def check(analyses: Sequence[Analysis], output: PlotOutput) -> None:
    _axes(analyses, output)


def _axes(analyses: Sequence[Analysis], output: PlotOutput) -> list[tuple[Analysis, Observation, Abscissa | None]]:
    """Each line with its x axis. An `x` that is given need suit only one of them."""
    found, failures = [], []
    for analysis, line in lines_of(analyses, output):
        try:
            found.append((analysis, line, abscissa(analysis, line, output.x)))
        except SpecError as error:
            failures.append(error)
    if failures and not found:
        raise failures[0]
    return found


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    shown: list[Block] = []
    for analysis, line, x in _axes(analyses, output):
        titled = partial(in_scenario, analysis, analyses)
        try:
            if line.distribution.event:
                raise NoAnswer("It has several values in each row.")
            if x is None:
                raise NoAnswer("It has no predictor; name a column to plot it against with x.")
            panel, caption = _panel(analysis, line, x, output)
            shown.append(Chart(f"fit-{line.name}", (panel,), titled(caption)))
        except NoAnswer as reason:
            shown.append(Note(titled(f"There is no fit plot of {line.name}. {reason}")))
    return [heading(output, "Fit"), *(shown or [Note("There are no data to plot.")])]


def _at_new_rows(
    analysis: Analysis, line: Observation, x: Abscissa, output: PlotOutput, new_groups: bool
) -> tuple[list[_Track], str]:
    """A track for each group, and a sentence on the predictors that are held."""
    assert x.varied
    others = [column for column in x.columns if column.name != x.varied.name]
    by_colour = not isinstance(line.distribution, Finite) and not x.categories
    split, combinations = grouping([column for column in others if column not in x.sizes] if by_colour else [])
    held = [column for column in others if column not in split]
    unseen = [column for column in held if new_groups and column.labelled and len(column.distinct) > MOST_GROUPS]
    held = [column for column in held if column not in unseen]
    axis, tracks = fresh_axis(len(x.grid)), []
    for values in combinations:
        inputs = {column.name: column.as_input(column.typical()) for column in held}
        inputs |= {column.name: column.as_input(value) for column, value in zip(split, values, strict=True)}
        inputs |= {column.name: UNSEEN for column in unseen} | {x.varied.name: x.varied.as_input(x.grid, (axis,))}
        rows = NewRows(inputs, dict.fromkeys(inputs, output.span), output.span, axis)
        rewriting = Rewriting(Predictor(analysis.model), rows, analysis.model.values[line.name], 1, set())
        law = line.distribution.map(rewriting.visit)
        if rewriting.steps:
            raise SpecError(output.span, "A lag ties each row to the one before it.")
        rewriting.verify()
        belong = rows_with(split, values, len(x.values))
        tracks.append(_Track(x.places(rewriting.visit), axis, law, belong, described(split, values)))
    return tracks, _holding(held, unseen, x)


def _holding(held: list[Column], unseen: list[Column], x: Abscissa) -> str:
    sentence = "".join(f" The prediction is for a new {column.name}." for column in unseen)
    if varying := [column for column in held if len(column.distinct) > 1]:
        sentence += f" Held fixed: {described(varying, [column.typical() for column in varying])}"
        sentence += "." if set(varying) <= set(x.sizes) else "; the data are at their own values."
    return sentence


def _at_own_rows(line: Observation, x: Abscissa) -> tuple[list[_Track], str]:
    """For a model that cannot be moved along x, as when it has a lag or an unknown for each row."""
    order = np.argsort(x.values, kind="stable")[: np.isfinite(x.values).sum()]
    order = order[:: 1 + (len(order) - 1) // _MOST_ROWS]
    along, rows = (fresh_axis(len(order)),), by_row(line, ONE)
    picks = {axis: array(at, along) for axis, at in zip(rows.axes, np.unravel_index(order, rows.shape), strict=True)}
    law = line.distribution.map(lambda node: select(select(node, line.kept), picks))
    track = _Track(x.values[order], along[0], law, np.ones(len(x.values), dtype=bool))
    return [track], " Each row is predicted from its own predictors and effects."


def _tracks(analysis: Analysis, line: Observation, x: Abscissa, output: PlotOutput) -> tuple[list[_Track], str]:
    for new_groups in (True, False) if x.varied else ():
        with suppress(SpecError):
            return _at_new_rows(analysis, line, x, output, new_groups)
    return _at_own_rows(line, x)


def _quantiles(analysis: Analysis, node: Node, count: int) -> np.ndarray:
    """The lower end, the median and the upper end, for each of `count` places."""
    posterior, level = analysis.posterior, analysis.spec.report.level
    (draws,) = posterior.draws([node], min(_DRAWS, posterior.draw_count))
    found = np.quantile(
        draws.reshape(len(draws), -1), [(1 - level) / 2, 0.5, (1 + level) / 2], axis=0, method="nearest"
    )
    return np.broadcast_to(found, (3, count))


def _ribbon(x: np.ndarray, ends: np.ndarray, apart: bool, **look: Any) -> Mark:
    return boxes(x, ends[0], ends[2], **look) if apart else Band(x, ends[0], ends[2], **look)


def _panel(analysis: Analysis, line: Observation, x: Abscissa, output: PlotOutput) -> tuple[Panel, str]:
    tracks, holding = _tracks(analysis, line, x, output)
    interval, name = interval_name(analysis.spec.report.level, "eti"), figure_name(line.name)
    if isinstance(line.distribution, Finite):
        marks, y_label = _probabilities(analysis, line, x, tracks[0]), "probability"
        caption = f"The probability of each value of {name}, with its {interval}. Points are shares in groups of rows."
    else:
        marks = [mark for i in range(len(tracks)) for mark in _responses(analysis, line, x, tracks, i)]
        y_label = name if trials_of(line.distribution) is ONE else f"{name}, as a proportion"
        has_mean, binary = mean_response(line.distribution, line), is_family(line.distribution, "Bernoulli")
        parts = [f"the mean response with its {interval}" if has_mean else "the median of a new observation"]
        where = "between the thin lines" if len(tracks) > 1 else "in the pale band"
        parts += [] if binary else [f"{where}, the {interval} of a new observation"]
        caption = f"The data; {'; and '.join(parts)}."
    if len(x.values) > _MOST_POINTS:
        holding += f" One row in {1 + len(x.values) // _MOST_POINTS} is shown."
    return Panel(tuple(marks), "", figure_name(x.name), y_label, categories=x.categories), caption + holding


def _responses(analysis: Analysis, line: Observation, x: Abscissa, tracks: list[_Track], index: int) -> list[Mark]:
    track, alone, apart = tracks[index], len(tracks) == 1, bool(x.categories)
    series, trials, marks = None if alone else index, trials_of(track.law), []
    centre = np.empty(0)
    if not is_family(track.law, "Bernoulli"):
        new = Predictor(analysis.model).variable(line.name, track.law, (track.axis,), None)
        ends = _quantiles(analysis, op.div(new, trials), len(track.x))
        band = _ribbon(track.x, ends, apart, role="replicate", label="new observation")
        marks.append(band if alone else Curve(track.x, ends[::2], role="replicate", series=series))
        centre = ends[1]
    if mean := mean_response(track.law, line):
        ends = _quantiles(analysis, op.div(mean, trials), len(track.x))
        marks.append(_ribbon(track.x, ends, apart, series=series))
        centre = ends[1]
    look: dict[str, Any] = {"series": series, "label": track.label or ("mean response" if mean else "median")}
    if apart:
        marks.append(Curve(np.add.outer(track.x, [-0.4, 0.4, np.nan]).ravel(), np.repeat(centre, 3), **look))
    else:
        marks.append(Curve(track.x, centre, **look))
    with np.errstate(all="ignore"):
        y = recorded(line, line.value) / recorded(line, trials_of(line.distribution))
    shown = track.rows & (np.arange(len(y)) % (1 + len(y) // _MOST_POINTS) == 0)
    places = x.values + apart * np.random.default_rng(0).uniform(-0.2, 0.2, len(y))
    censored = recorded(line, line.censored) != 0
    data = Points(places[shown & ~censored], y[shown & ~censored], role="observed", series=series, label="data" * alone)
    bounds = replace(data, x=places[shown & censored], y=y[shown & censored], series=len(tracks), label="censored")
    return [*marks, data, *([bounds] if censored.any() else [])]


def _probabilities(analysis: Analysis, line: Observation, x: Abscissa, track: _Track) -> list[Mark]:
    law, y, known = track.law, recorded(line, line.value), np.isfinite(x.values)
    assert isinstance(law, Finite)
    places, y = x.values[known], y[known]
    edges = np.unique(places) if len(np.unique(places)) <= 12 else np.quantile(places, np.arange(6) / 6)
    _, bins, counts = np.unique(np.searchsorted(edges, places, "right"), return_inverse=True, return_counts=True)
    marks: list[Mark] = []
    for series, (value, label) in enumerate(categories_of(line).items()):
        chance = total(op.mul(op.compare("==", law.values, value), law.probabilities), [law.axis])
        ends = _quantiles(analysis, chance, len(track.x))
        marks += [Band(track.x, ends[0], ends[2], series=series), Curve(track.x, ends[1], series=series, label=label)]
        marks.append(Points(np.bincount(bins, places) / counts, np.bincount(bins, y == value) / counts, series=series))
    return marks
