"""One student's data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from specrunner.data.datum import Datum, Dimension, is_missing
from specrunner.errors import SpecError
from specrunner.exercises.variants.draws import Stream, rounded, sample
from specrunner.exercises.variants.vary import Step
from specrunner.graph import elementwise as op
from specrunner.graph.axes import Axis, union
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import codes_of, levels_of, text
from specrunner.graph.nodes import Node, Symbol, unknown
from specrunner.language import syntax
from specrunner.language.families.table import FAMILIES
from specrunner.model.build.data_nodes import data_values, leaf
from specrunner.model.build.requirements import probe, verify
from specrunner.model.distributions import Distribution
from specrunner.model.expressions.broadcasting import AxisBook, distinct
from specrunner.model.expressions.lowering import lower
from specrunner.model.expressions.scope import Scope, whole_number
from specrunner.model.records import Prior
from specrunner.model.statements.arguments import choose_form, distribution_call
from specrunner.model.statements.binding import FORMULA_DISTRIBUTIONS, NotElementwise, bind_distribution
from specrunner.model.statements.variate import Site
from specrunner.outputs.document.user_text import plain_values

_MOST_VALUES = 1_000_000
_TAKE_THEIR_STATES = ("Categorical", "OrderedLogistic")


def varied(data: Mapping[str, Datum], steps: Sequence[Step], observed: Sequence[str], own: Stream) -> dict[str, Datum]:
    """The data as a student sees them. `own` is the student's stream; hidden truths do not leave this function."""
    book, found = AxisBook(), dict(data)
    scope = Scope(data_values(data, observed, book), data, book)
    for step in steps:
        if step.derived:
            scope.values[step.name] = lower(step.value, scope)
            continue
        old = scope.values[step.name] if step.name in data else None
        values, axes = _values(step, old, scope, Stream((*own.path, step.name)))
        scope.values[step.name] = leaf(values, axes, step.name)
        if step.is_data:
            found[step.name] = _datum(step, values, axes, data.get(step.name))
    return found


def _values(step: Step, old: Node | None, scope: Scope, stream: Stream) -> tuple[np.ndarray, tuple[Axis, ...]]:
    axes = _sized(step, old, scope) if step.sizes else old.axes if old else None
    if step.is_drawn:
        axes = _implied(step, scope) if axes is None else axes
        values = _drawn(step, axes, old, scope, stream)
    else:
        node = lower(step.value, scope)
        if axes and (step.sizes or not node.axes or node.shape == tuple(map(len, axes))):
            node = op.arranged(scope.book.conform(node, axes, step.value.span, step.name), axes)
        values, axes = plain_values(node), node.axes
    if values.dtype == object:
        if step.decimals is not None:
            raise SpecError(step.span, f"{step.name} holds labels, which cannot be rounded.", "Remove round.")
        return values, axes
    if step.is_drawn and not np.isfinite(values).all():
        hint = "Its distribution must be proper, with values that fit in a floating-point number."
        raise SpecError(step.value.span, f"No finite value could be drawn for {step.name}.", hint)
    inputs = (constant_value(codes_of(scope.values[name])) for name in step.needs if name in scope.values)
    if np.isnan(values).any() and not any(np.isnan(each).any() for each in inputs):
        raise SpecError(step.value.span, f"{step.name} is undefined, as is the logarithm of a negative number.")
    return rounded(values, step.decimals, are_shares=step.calls("Dirichlet", "softmax")), axes


def _sized(step: Step, old: Node | None, scope: Scope) -> tuple[Axis, ...]:
    axes = distinct([_axis(size, scope, step.declared) for size in step.sizes], step.span)
    shape = tuple(map(len, axes))
    if math.prod(shape) > _MOST_VALUES:
        raise SpecError(step.sizes[0].span, f"These are too many values to draw: the limit is {_MOST_VALUES:,}.")
    return old.axes if old and old.shape == shape and all(axis.kind == "plain" for axis in axes) else axes


def _axis(size: syntax.Expression, scope: Scope, may_be_labels: bool) -> Axis:
    """A count, or a column with whose labels the values go."""
    value = lower(size, scope)
    if not value.axes:
        return scope.book.plain(whole_number(value, size, least=0), size.span)
    if not may_be_labels:
        hint = f"Write len({size.source}). For one value per label, write name[{size.source}] as the entry's name."
        raise SpecError(size.span, "A size is one whole number.", hint)
    last = value.axes[-1]
    is_labelled = len(value.axes) > 1 or last.name == size.source or last.kind == "keyed"
    return last if is_labelled else scope.book.grouped(size.source, value)


def _implied(step: Step, scope: Scope) -> tuple[Axis, ...]:
    """What replaces no value has the shape of its arguments."""
    call = distribution_call(step.value)
    family = FAMILIES.get(call.function.name)
    if family is None or "between" in call.named:
        return ()
    form, written = choose_form(call, family)
    names = [name for name, domain in form.arguments.items() if domain.rank == family.rank]
    return union(value.axes for value in scope.book.meet([lower(written[name], scope) for name in names], call.span))


def _drawn(step: Step, axes: tuple[Axis, ...], old: Node | None, scope: Scope, stream: Stream) -> np.ndarray:
    inputs = tuple((name, scope.values[name]) for name in step.needs if name in scope.values)
    is_single = not axes and not any(value.axes for _, value in inputs)
    law = _shared_law(step, inputs) if is_single and len(inputs) == len(step.needs) else _law(step, axes, old, scope)
    values = np.asarray(sample(law, axes, stream), dtype=float)
    states = getattr(law, "levels", None)
    return np.array(states, dtype=object)[values.astype(int), ...] if states else values


@lru_cache(maxsize=256)
def _shared_law(step: Step, inputs: tuple[tuple[str, Node], ...]) -> Distribution:
    """Students whose arguments are the same have the same distribution."""
    return _law(step, (), None, Scope(dict(inputs), {}, AxisBook()))


def _law(step: Step, axes: tuple[Axis, ...], old: Node | None, scope: Scope) -> Distribution:
    call = distribution_call(step.value)
    variable = unknown(Symbol(step.name), axes)
    has_formula = step.calls(*FORMULA_DISTRIBUTIONS)
    own = replace(scope, values=scope.values | ({step.name: variable} if has_formula else {}), requirements=[])
    site = Site(step.name, variable, own)
    # As in the likelihood, probabilities without labels go with the sorted values that they replace.
    if old and old.axes and call.function.name in _TAKE_THEIR_STATES and (call.unnamed or "cutpoints" in call.named):
        site = Site(step.name, text(variable, levels) if (levels := levels_of(old)) else variable, own, old)
    try:
        law = bind_distribution(call, site)
    except NotElementwise:
        raise SpecError(call.span, "Under vary, a formula describes one element at a time.") from None
    doubtful = [each for each in own.requirements if each.holds.unknowns or not (constant_value(each.holds) == 1).all()]
    probes, count = probe([Prior(variable, law, step.span)], variable.size) if has_formula else ({}, 1)
    verify(doubtful, probes, np.ones(count, dtype=bool), scope.data)
    return law


def _datum(step: Step, values: np.ndarray, axes: tuple[Axis, ...], old: Datum | None) -> Datum:
    kept_rows = None
    if old and old.values.shape == values.shape:
        # A value that is missing in the spec is missing for everyone, since questions may ask about it.
        values = np.where(is_missing(old.values), np.array(None) if values.dtype == object else np.nan, values)
        dimensions, kept_rows = old.dimensions, old.kept_rows
    else:
        dimensions = tuple(Dimension(labels=_labels(axis)) for axis in axes)
        if old and dimensions and old.dimensions[:1] == (Dimension("row"),):
            dimensions = (Dimension("row"), *dimensions[1:])
    return Datum(
        values, dimensions, step.span, lambda index: step.span, bool(old and old.from_file), kept_rows=kept_rows
    )


def _labels(axis: Axis) -> tuple[str | float, ...] | None:
    return None if axis.kind == "plain" or axis.holds_rows else tuple(axis.labels)
