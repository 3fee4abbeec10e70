"""The values given to `predict` or to a plot's `at`, as the inputs of new rows."""

from collections.abc import Collection, Mapping

import numpy as np

from specrunner.data.datum import Datum
from specrunner.errors import Span, SpecError
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import codes_of, levels_of, text
from specrunner.graph.nodes import ZERO, Node, array
from specrunner.model.build.data_nodes import leaf
from specrunner.model.prediction.new_groups import UNSEEN
from specrunner.model.prediction.new_rows import NewRows
from specrunner.model.records import Model


def new_rows(model: Model, data: Mapping[str, Datum], span: Span, unseen_groups: bool) -> NewRows:
    """The data as new rows: a list has a value for each row, except that one row of a matrix is itself a list."""

    def rank(name: str) -> int:
        """How many axes one row's value of this name has."""
        return max(len(model.values.get(name, ZERO).axes) - 1, 0)

    lists = {name: datum for name, datum in data.items() if datum.values.ndim > rank(name)}
    first = next(iter(lists), "")
    axis = fresh_axis(len(lists[first].values)) if lists else None
    inputs = {}
    for name, datum in data.items():
        leading = (axis,) if axis and name in lists else ()
        if datum.values.ndim > rank(name) + 1 or not datum.values.size:
            raise SpecError(datum.span, f"{name} must be a value, or a list with one for each new row.")
        if leading and len(datum.values) != len(leading[0]):
            message = f"The lengths differ: {name} has {len(datum.values)} values, and {first} has {len(leading[0])}."
            raise SpecError(datum.span, message, "Give each predictor one value, or one for each new row.")
        inputs[name] = _input(name, datum, leading, model)
    return NewRows(inputs, {name: datum.span for name, datum in data.items()}, span, axis, unseen_groups)


def refuse_flaws(data: Mapping[str, Datum], rows: NewRows, used: Collection[str]) -> None:
    """Raise for an unreadable or missing value among the inputs that are `used`. The others harm nothing."""
    for name in used:
        if flaw := data[name].unreadable:
            raise flaw
        gaps = np.isnan(constant_value(rows.inputs[name]))
        if gaps.any():
            span = data[name].locate(tuple(map(int, np.argwhere(gaps)[0])))
            hint = "Fill it in, or leave such rows out of a file with drop_missing: true."
            raise SpecError(span, f"{name} is missing, and a prediction needs its value.", hint)


def _input(name: str, datum: Datum, leading: tuple[Axis, ...], model: Model) -> Node:
    """One input as a constant, along the `leading` axis of new rows if it has a value for each."""
    book, known = model.scope.book, levels_of(model.values.get(name, ZERO)) or ()
    if datum.is_text and set(datum.values.flat) == {"unseen"} and "unseen" not in known and not leading:
        return UNSEEN
    inner = zip(datum.dimensions[len(leading) :], datum.values.shape[len(leading) :], strict=True)
    axes = (*leading, *(book.keyed(d.labels) if d.labels else book.plain(size, datum.span) for d, size in inner))
    node = leaf(datum.values, axes, name)
    # Without its name, the value is not mistaken for the data that it stands in for.
    codes, levels = array(constant_value(codes_of(node)), axes), levels_of(node)
    return text(codes, levels) if levels else codes
