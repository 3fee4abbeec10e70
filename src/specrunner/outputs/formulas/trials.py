"""Other data of the same kind, at which a formula is checked."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.backends.preparation.prepare import prepare
from specrunner.data.datum import Datum
from specrunner.errors import SpecError
from specrunner.graph.axes import Axis
from specrunner.language.syntax import Call, Expression
from specrunner.model.build.scenario import build_model, data_needed
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis

_COUNTING = ("len", "mean", "var", "sd", "standardize")


def counts_rows(model: Model, *asked: Expression) -> bool:
    """Whether the spec computes with the length of a list, which the graph then holds as a plain number."""
    scenario = model.scenario
    written = [*asked, *(each.value for each in (*scenario.priors, *scenario.derived, *scenario.likelihood))]
    return any(isinstance(part, Call) and part.function.name in _COUNTING for x in written for part in x.walk())


def signed_names(model: Model) -> set[str]:
    """The data that may be negative: those that are, and those that the model would accept with their sign turned."""
    data, used = model.scope.data, data_needed(model.scenario)
    numeric = {name: datum for name, datum in data.items() if not datum.is_text}
    return {
        name
        for name, datum in numeric.items()
        if (datum.values < 0).any()
        or (name in used and _built(model, {**data, name: _with_values(datum, -datum.values - 1)}))
    }


def other_analyses(
    analysis: Analysis, lists: Collection[Axis], count: int = budgets.FORMULA_TRIALS
) -> Iterator[Analysis]:
    """The scenario with every value moved that the model lets move, and with another number of rows in these lists."""
    for seed in range(count):
        rng, model = np.random.default_rng(seed), analysis.model
        model = _with_rows(model, {axis: min(len(axis), 9) + 2 + seed for axis in lists}) or model
        for name, datum in model.scope.data.items():
            for values in _moves(datum, rng):
                if moved := _built(model, {**model.scope.data, name: _with_values(datum, values)}):
                    model = moved
                    break
        with suppress(SpecError):
            yield replace(analysis, model=prepare(model))


def with_telling_length(analysis: Analysis) -> Analysis | None:
    """The scenario with `TRIAL_ROWS` observations, if it can have them."""
    rows = {axis: budgets.TRIAL_ROWS for line in analysis.model.observations for axis in line.rows}
    with suppress(SpecError):
        if model := _with_rows(analysis.model, rows):
            return replace(analysis, model=prepare(model))
    return None


def _built(model: Model, data: Mapping[str, Datum]) -> Model | None:
    """The model with these data, or None if it refuses them."""
    try:
        return build_model(model.scenario, data, asked=model.values)
    except SpecError:
        return None


def _with_values(datum: Datum, values: np.ndarray) -> Datum:
    return replace(datum, values=np.asarray(values), fractions=None, locate=lambda index: datum.span)


def _with_rows(model: Model, lengths: Mapping[Axis, int]) -> Model | None:
    """The model with the lists along these axes thinned or repeated to these lengths."""
    data = dict(model.scope.data)
    for name, datum in data.items():
        axes = model.values[name].axes
        if len(axes) == 1 and axes[0] in lengths and not datum.dimensions[0].labels and datum.values.size:
            rows = np.arange(lengths[axes[0]]) * max(len(datum.values) // lengths[axes[0]], 1) % len(datum.values)
            data[name] = replace(_with_values(datum, datum.values[rows]), kept_rows=None)
    return _built(model, data)


def _moves(datum: Datum, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Changes of the values, each of which suits some kind: flags, counts, probabilities or any numbers."""
    if datum.is_text:
        return
    values = datum.values
    if values.size > 1 and np.isin(values, (0, 1)).all():
        yield rng.permutation(values)
    elif (values % 1 == 0).all():
        yield from (values + rng.integers(1, 4, values.shape), np.maximum(values - 1, 0))
    else:
        yield (larger := values * rng.uniform(1.02, 1.2, values.shape))
        yield values * rng.uniform(0.8, 0.98, values.shape)
        if values.ndim and (values > 0).all():
            yield larger / larger.sum(axis=-1, keepdims=True)
