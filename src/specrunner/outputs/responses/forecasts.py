"""A response at the steps after the last row, for `predict` and for the forecast plot."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from specrunner import limits
from specrunner.errors import SpecError
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import concatenate, element
from specrunner.graph.axes import fresh_axis
from specrunner.graph.labels import codes_of, levels_of, with_levels
from specrunner.graph.nodes import Node
from specrunner.language.syntax import Expression
from specrunner.model.expressions.lowering import lower_number
from specrunner.model.expressions.scope import fixed_values
from specrunner.model.prediction.new_rows import NewRows
from specrunner.model.prediction.predictor import Predictor
from specrunner.model.prediction.rewriting import RowRewriter
from specrunner.model.records import Model, Observation


@frozen
class Forecast:
    """A new observation, with the steps along their first axis. It `used` these inputs."""

    new: Node
    used: set[str]
    mean: None = None


def steps_ahead(written: Expression, model: Model) -> list[int]:
    """The steps that an output's `ahead` asks for."""
    steps = fixed_values(lower_number(written, model.scope), written)
    if steps.ndim > 1 or not steps.size or not np.isin(steps, np.arange(1, limits.FORECAST_STEPS + 1)).all():
        message = f"ahead takes whole numbers from 1 to {limits.FORECAST_STEPS}."
        raise SpecError(written.span, message, "For the next ten steps, write ahead: range(1, 10).")
    return np.ravel(steps).astype(int).tolist()


def forecast(model: Model, line: Observation, rows: NewRows, steps: Sequence[int]) -> Forecast:
    """The line's response at these steps, on one path. Each list among the inputs has a value for every step."""
    last, inputs = max(steps), dict(rows.inputs)
    for name in (name for name, value in rows.inputs.items() if rows.axis in value.axes):
        if rows.axis and len(rows.axis) != last:
            hint = f"Give a list of {last} values, one for each step; or one label, for the group to continue."
            raise SpecError(rows.spans[name], f"A forecast needs {name} at every step on the way.", hint)
        if rows.axis and last == 1:
            inputs[name] = with_levels(element(codes_of(inputs[name]), [0], [rows.axis]), levels_of(inputs[name]))
    rows = replace(rows, inputs=inputs, spans={**rows.spans, "ahead": rows.span}, axis=None, ahead=last)
    rewriting = RowRewriter(Predictor(model), rows, model.values[line.name], last, set())
    new = [rewriting.at_step(step).observation(line) for step in steps]
    if not rewriting.looked_back:
        hint = "A forecast goes through lag, or along a Chain."
        raise SpecError(rows.span, f"{line.name} has no lag, so there is nothing to forecast through.", hint)
    for each in list(rewriting.steps.values()):
        each.verify()
    axis = fresh_axis(len(steps))
    in_turn = op.arranged(concatenate([(codes_of(x), None) for x in new], axis), (axis, *new[0].axes))
    return Forecast(with_levels(in_turn, levels_of(new[0])), rewriting.used)
