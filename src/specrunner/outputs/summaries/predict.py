"""The `predict` output: at given predictors, the mean response and a new observation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from specrunner.data.datum import Datum
from specrunner.errors import NoAnswer, SpecError, suggestion
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.axes import element_labels
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import Node
from specrunner.model.build.row_conditions import section_data
from specrunner.model.build.scenario import data_needed
from specrunner.model.prediction.new_rows import NewRows
from specrunner.model.prediction.predictor import Predictor
from specrunner.model.prediction.rewriting import RowRewriter
from specrunner.model.records import Model, Observation
from specrunner.outputs.analysis import Analysis, wherever_possible
from specrunner.outputs.description.sections import by_scenario, omitted_rows
from specrunner.outputs.document.blocks import Block, Heading, Piece, ResultName, Table
from specrunner.outputs.responses.forecasts import forecast, steps_ahead
from specrunner.outputs.responses.mean_response import mean_response, response_lines
from specrunner.outputs.responses.new_inputs import new_rows, refuse_flaws
from specrunner.outputs.results import states_tables, stored_answer, stored_row, summary_table
from specrunner.outputs.summaries.statistics import Summary, summarise
from specrunner.spec.outputs import PredictOutput

_MOST_ROWS = 100


@frozen
class _Prediction:
    """One response at the new rows. `places` has each element's inputs and, for a vector response, its label."""

    response: str
    places: list[dict[str, Any]]
    mean: Node | None
    new: Node


def check(analyses: Sequence[Analysis], output: PredictOutput) -> None:
    """Raise if no scenario can predict at the inputs, or if an input or an option would have no effect."""
    planned = wherever_possible(analyses, partial(_predictions, output=output))
    used = {name for each in planned.values() for prediction in each for name in prediction.places[0]}
    for name, value in output.data.values.items():
        if name not in used:
            known = {name for analysis in planned for name in analysis.model.values}
            hint = "Leave it out." if name in known else suggestion(name, sorted(known))
            raise SpecError(value.span, f"The prediction does not depend on {name}.", hint)
    if output.data.files and not used - {"element", *output.data.values}:
        message = "The prediction depends on no column of this file."
        raise SpecError(output.data.files[0].span, message, "Name its columns as the model names its predictors.")
    has_effects = any(prior.unknown.axes for analysis in planned for prior in analysis.model.priors)
    if output.unseen_groups and not (used and has_effects):
        raise SpecError(output.span, "This prediction has no groups, so none can be unseen.", "Remove unseen_groups.")


def blocks(analyses: Sequence[Analysis], output: PredictOutput) -> list[Block]:
    def tables(analysis: Analysis) -> list[Block]:
        try:
            predictions = _predictions(analysis, output)
        except SpecError as error:
            raise NoAnswer(f"There is no prediction in this scenario: {error.mistakes[0].message}") from None
        return [block for prediction in predictions for block in _tables(analysis, prediction)]

    return [Heading("Prediction"), *by_scenario(analyses, tables)]


def stored(analysis: Analysis, output: PredictOutput) -> list[dict[str, Any]]:
    """The entries of results.json: one for each response and new row."""
    try:
        predictions = _predictions(analysis, output)
    except SpecError:
        return []
    entries = []
    for prediction in predictions:
        mean, new = _summaries(analysis, prediction)
        for i, place in enumerate(prediction.places):
            entry = {"response": prediction.response, "at": place}
            entry |= {"mean_response": stored_row(mean.rows[i])} if mean.rows else {}
            entry |= {"new": stored_row(new.rows[i]) if new.rows else stored_answer(new.states[str(i)])}
            entries.append(entry)
    return entries


def _predictions(analysis: Analysis, output: PredictOutput) -> list[_Prediction]:
    return analysis.once(("predict", id(output)), lambda: _planned(analysis, output))


def _planned(analysis: Analysis, output: PredictOutput) -> list[_Prediction]:
    """A prediction for each response that the inputs concern, or for all if they concern none."""
    model = analysis.model
    responses = response_lines(model)
    if not responses:
        raise SpecError(output.span, "There is no likelihood, so there is nothing to predict.")
    # A file of test rows may hold the responses too.
    outcomes = {line.name for line in responses}
    data = section_data(output.data, analysis.spec.folder, data_needed(model.scenario) - outcomes, model.scope.data)
    data = {name: datum for name, datum in data.items() if name not in outcomes}
    rows = new_rows(model, data, output.span, output.unseen_groups)
    steps = steps_ahead(output.ahead, model) if output.ahead else None
    predictions, failures = [], []
    for line in responses:
        try:
            predictions.append(
                _forecast(model, line, data, rows, steps) if steps else _prediction(model, line, data, rows)
            )
        except SpecError as error:
            failures.append(error)
    concerned = [prediction for prediction in predictions if prediction.places[0].keys() & data.keys()]
    if failures and not (concerned or (steps and predictions)):
        raise failures[0]
    return concerned or predictions


def _prediction(model: Model, line: Observation, data: Mapping[str, Datum], rows: NewRows) -> _Prediction:
    used: set[str] = set()
    rewriting = RowRewriter(Predictor(model), rows, model.values[line.name], 1, used)
    try:
        new = rewriting.observation(line)
    finally:
        refuse_flaws(data, rows, sorted(used))
    rewriting.verify()
    mean = None if levels_of(new) else mean_response(line.distribution.map(rewriting.visit), line)
    count = len(rows.axis) if rows.axis else 1
    columns = {
        name: datum.values.tolist() if rows.axis in rows.inputs[name].axes else [datum.values.tolist()] * count
        for name, datum in data.items()
        if name in used
    }
    event = line.distribution.event
    parts = [{"element": label} for label in element_labels(event)] if event else [{}]
    places = [{name: column[i] for name, column in columns.items()} | part for i in range(count) for part in parts]
    return _Prediction(line.name, places, mean and op.arranged(mean, new.axes), new)


def _forecast(
    model: Model, line: Observation, data: Mapping[str, Datum], rows: NewRows, steps: Sequence[int]
) -> _Prediction:
    found = forecast(model, line, rows, steps)
    refuse_flaws(data, rows, sorted(found.used))

    def inputs(step: int) -> dict[str, Any]:
        used = {name: datum.values.tolist() for name, datum in data.items() if name in found.used}
        return {name: x[step - 1] if rows.axis in rows.inputs[name].axes else x for name, x in used.items()}

    event = line.distribution.event
    parts = [{"element": label} for label in element_labels(event)] if event else [{}]
    places = [{"ahead": step} | inputs(step) | part for step in steps for part in parts]
    return _Prediction(line.name, places, None, found.new)


def _summaries(analysis: Analysis, prediction: _Prediction) -> tuple[Summary, Summary]:
    """The summaries of the mean response and of a new observation, with each element named by its position."""
    names = [str(position) for position in range(len(prediction.places))]

    def summary(f: Node) -> Summary:
        compute = partial(summarise, analysis.posterior, f, names, analysis.settings.level, diagnose=False)
        return analysis.once(("prediction", f), compute)

    return summary(prediction.mean) if prediction.mean else Summary(), summary(prediction.new)


def _input_cell(value: Any) -> Piece:
    return ", ".join(f"{each:g}" for each in np.ravel(value)) if isinstance(value, list) else value


def _tables(analysis: Analysis, prediction: _Prediction) -> list[Block]:
    name, places = ResultName(prediction.response), prediction.places[:_MOST_ROWS]
    mean, new = _summaries(analysis, prediction)
    of_mean = ("The mean response: the expected ", name, ", uncertain only because the model's unknowns are.")
    of_new = ("A new observation of ", name, ", which also scatters around its expected value.")
    if mean.rows and new.rows and all(row.kind == "yes or no" for row in new.rows):
        # The mean response says all, and a second estimate of it would differ by its Monte Carlo error.
        of_mean = ("The probability that ", name, " is 1. Its mean is the chance for a new observation.")
        new = Summary()
    tables = [
        replace(summary_table(summary.rows[:_MOST_ROWS], analysis.settings), caption=caption)
        for summary, caption in ((mean, of_mean), (new, of_new if mean.rows else (*of_new[:2], ".")))
        if summary.rows
    ]
    for table in states_tables(dict(list(new.states.items())[:_MOST_ROWS])):
        tables.append(replace(table, caption=("The probability of each label, for a new observation of ", name, ".")))
    shown: list[Block] = []
    for table in tables:
        at = (tuple(map(_input_cell, place.values())) for place in places)
        body = tuple((*inputs, *row[1:]) for inputs, row in zip(at, table.rows, strict=False))
        shown.append(Table((*places[0], *table.header[1:]), body, table.caption, terse=True))
    return shown + omitted_rows(len(prediction.places) - len(places))
