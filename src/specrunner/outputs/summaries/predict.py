"""The `predict` output: at given predictors, the mean response and a new observation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from specrunner.data.datum import Datum
from specrunner.data.load import load_data
from specrunner.errors import SpecError, suggestion
from specrunner.graph import elementwise as op
from specrunner.graph.axes import element_labels
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import Node
from specrunner.model.build.scenario import data_needed
from specrunner.model.prediction.new_rows import NewRows, Rewriting
from specrunner.model.prediction.predictor import Predictor
from specrunner.model.records import Model, Observation
from specrunner.outputs.analysis import Analysis, wherever_possible
from specrunner.outputs.document.blocks import Block, Heading, Note, Paragraph, Piece, Symbol, Table
from specrunner.outputs.responses.mean_response import mean_response, response_lines
from specrunner.outputs.results import states_tables, stored_answer, stored_row, summary_table
from specrunner.outputs.summaries.new_inputs import new_rows, refuse_flaws
from specrunner.outputs.summaries.statistics import Summary, summarise
from specrunner.outputs.summaries.summary import settings_of
from specrunner.spec.records import PredictOutput

_MOST_ROWS = 100


@dataclass(frozen=True)
class _Prediction:
    """`places` says, for each element of the nodes, which inputs it is at; and of a vector response, which element."""

    response: str
    places: list[dict[str, Any]]
    mean: Node | None
    new: Node


def check(analyses: Sequence[Analysis], output: PredictOutput) -> None:
    found = wherever_possible(analyses, partial(_predictions, output=output))
    used = {name for each in found.values() for prediction in each for name in prediction.places[0]}
    for name, value in output.data.values.items():
        if name not in used:
            known = {name for analysis in found for name in analysis.model.values}
            hint = "Leave it out." if name in known else suggestion(name, sorted(known))
            raise SpecError(value.span, f"The prediction does not depend on {name}.", hint)


def blocks(analyses: Sequence[Analysis], output: PredictOutput) -> list[Block]:
    found: list[Block] = [Heading("Prediction")]
    for analysis in analyses:
        found += [Heading(analysis.name, 3)] * (len(analyses) > 1)
        try:
            predictions = _predictions(analysis, output)
        except SpecError as error:
            found.append(Note(f"There is no prediction in this scenario: {error.mistakes[0].message}"))
            continue
        found += [block for prediction in predictions for block in _tables(analysis, prediction)]
    return found


def stored(analysis: Analysis, output: PredictOutput) -> list[dict[str, Any]]:
    """For results.json: an entry for each response and new row."""
    try:
        predictions = _predictions(analysis, output)
    except SpecError:
        return []
    entries = []
    for prediction in predictions:
        mean, new = (_summary(analysis, prediction, f) for f in (prediction.mean, prediction.new))
        for i, place in enumerate(prediction.places):
            entry = {"response": prediction.response, "at": place}
            entry |= {"mean_response": stored_row(mean.rows[i])} if mean.rows else {}
            entry |= {"new": stored_row(new.rows[i]) if new.rows else stored_answer(new.states[str(i)])}
            entries.append(entry)
    return entries


def _predictions(analysis: Analysis, output: PredictOutput) -> list[_Prediction]:
    return analysis.once(("predict", id(output)), lambda: _planned(analysis, output))


def _planned(analysis: Analysis, output: PredictOutput) -> list[_Prediction]:
    model = analysis.model
    responses = response_lines(model)
    if not responses:
        raise SpecError(output.span, "There is no likelihood, so there is nothing to predict.")
    # A file of test rows may hold the responses too.
    outcomes = {line.name for line in responses}
    data = load_data(output.data, analysis.spec.folder, data_needed(model.scenario) - outcomes)
    data = {name: datum for name, datum in data.items() if name not in outcomes}
    rows = new_rows(model, data, output.span, output.unseen_groups)
    found, failures = [], []
    for line in responses:
        try:
            found.append(_prediction(model, line, data, rows))
        except SpecError as error:
            failures.append(error)
    # With several responses, those that the inputs do not concern are left out.
    if not (concerned := [each for each in found if each.places[0].keys() & data.keys()]) and failures:
        raise failures[0]
    return concerned or found


def _prediction(model: Model, line: Observation, data: Mapping[str, Datum], rows: NewRows) -> _Prediction:
    used: set[str] = set()
    rewriting = Rewriting(Predictor(model), rows, model.values[line.name], 1, used)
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
    parts = (
        [{"element": label} for label in element_labels(line.distribution.event)] if line.distribution.event else [{}]
    )
    places = [{name: column[i] for name, column in columns.items()} | part for i in range(count) for part in parts]
    return _Prediction(line.name, places, mean and op.arranged(mean, new.axes), new)


def _summary(analysis: Analysis, prediction: _Prediction, f: Node | None) -> Summary:
    if f is None:
        return Summary()
    names = [*map(str, range(len(prediction.places)))]
    compute = partial(summarise, analysis.posterior, f, names, analysis.spec.report.level, diagnose=False)
    return analysis.once(("prediction", f), compute)


def _shown(value: Any) -> Piece:
    return ", ".join(f"{each:g}" for each in np.ravel(value)) if isinstance(value, list) else value


def _tables(analysis: Analysis, prediction: _Prediction) -> list[Block]:
    name, places = Symbol(prediction.response), prediction.places[:_MOST_ROWS]
    mean, new = (_summary(analysis, prediction, f) for f in (prediction.mean, prediction.new))
    settings = settings_of(analysis.spec.report)
    of_mean = ("The mean response: the expected ", name, ", uncertain only because the model's unknowns are.")
    of_new = ("A new observation of ", name, ", which also scatters around its expected value.")
    tables = [
        replace(summary_table(summary.rows[:_MOST_ROWS], settings), caption=caption)
        for summary, caption in ((mean, of_mean), (new, of_new if mean.rows else (*of_new[:2], ".")))
        if summary.rows
    ]
    for table in states_tables(dict(list(new.states.items())[:_MOST_ROWS])):
        tables.append(replace(table, caption=("The probability of each label, for a new observation of ", name, ".")))
    found: list[Block] = []
    for table in tables:
        at = (tuple(map(_shown, place.values())) for place in places)
        body = tuple((*inputs, *row[1:]) for inputs, row in zip(at, table.rows, strict=False))
        found.append(Table((*places[0], *table.header[1:]), body, table.caption, terse=True))
    if more := len(prediction.places) - len(places):
        found.append(Paragraph(f"There are {more:,} more rows in results.json."))
    return found
