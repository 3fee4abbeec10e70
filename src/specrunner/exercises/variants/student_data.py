"""One student's data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from specrunner.data.datum import Datum, Dimension, is_missing
from specrunner.errors import SpecError
from specrunner.exercises.variants.draws import Stream, rounded, sample
from specrunner.exercises.variants.vary import VaryEntry
from specrunner.graph import elementwise as op
from specrunner.graph.axes import Axis, union
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import codes_of, levels_of, text
from specrunner.graph.nodes import Node, Symbol, unknown
from specrunner.language import syntax
from specrunner.language.families.table import FAMILIES
from specrunner.model.build.data_nodes import data_values, leaf
from specrunner.model.build.requirements import trial_points, verify
from specrunner.model.distributions import Distribution
from specrunner.model.expressions.broadcasting import AxisBook, distinct_axes
from specrunner.model.expressions.lowering import lower
from specrunner.model.expressions.scope import Scope, whole_number
from specrunner.model.records import Prior
from specrunner.model.statements.arguments import choose_form, distribution_call
from specrunner.model.statements.binding import FORMULA_DISTRIBUTIONS, NotElementwise, bind_distribution
from specrunner.model.statements.distribution_functions import DISTRIBUTION_FUNCTIONS
from specrunner.model.statements.variate import Variate
from specrunner.outputs.description.user_text import plain_values

_MOST_VALUES = 1_000_000
_TAKE_THEIR_STATES = ("Categorical", "OrderedLogistic")


def varied(
    data: Mapping[str, Datum], entries: Sequence[VaryEntry], observed: Sequence[str], stream: Stream
) -> dict[str, Datum]:
    """The data as a student sees them. `stream` is the student's own; hidden truths do not leave this function."""
    book, changed = AxisBook(), dict(data)
    scope = Scope(data_values(data, observed, book), data, book, calls=DISTRIBUTION_FUNCTIONS)
    for entry in entries:
        if entry.derived:
            scope.values[entry.name] = lower(entry.value, scope)
            continue
        replaced = scope.values[entry.name] if entry.name in data else None
        values, axes = _values(entry, replaced, scope, Stream((*stream.path, entry.name)))
        scope.values[entry.name] = leaf(values, axes, entry.name)
        if entry.is_data:
            changed[entry.name] = _datum(entry, values, axes, data.get(entry.name))
    return changed


def _values(
    entry: VaryEntry, replaced: Node | None, scope: Scope, stream: Stream
) -> tuple[np.ndarray, tuple[Axis, ...]]:
    """An entry's rounded values and their axes. `replaced` is the value under data that it stands in for, if any."""
    axes = _axes_from_size(entry, replaced, scope) if entry.sizes else replaced.axes if replaced else None
    if entry.is_drawn:
        axes = _axes_from_arguments(entry, scope) if axes is None else axes
        values = _drawn(entry, axes, replaced, scope, stream)
    else:
        node = lower(entry.value, scope)
        if axes and (entry.sizes or not node.axes or node.shape == tuple(map(len, axes))):
            node = op.arranged(scope.book.conform(node, axes, entry.value.span, entry.name), axes)
        values, axes = plain_values(node), node.axes
    if values.dtype == object:
        if entry.decimals is not None:
            raise SpecError(entry.span, f"{entry.name} holds labels, which cannot be rounded.", "Remove round.")
        return values, axes
    if entry.is_drawn and not np.isfinite(values).all():
        hint = "Its distribution must be proper, with values that fit in a floating-point number."
        raise SpecError(entry.value.span, f"No finite value could be drawn for {entry.name}.", hint)
    inputs = (constant_value(codes_of(scope.values[name])) for name in entry.needs if name in scope.values)
    if np.isnan(values).any() and not any(np.isnan(each).any() for each in inputs):
        raise SpecError(entry.value.span, f"{entry.name} is undefined, as is the logarithm of a negative number.")
    return rounded(values, entry.decimals, are_shares=entry.calls("Dirichlet", "softmax")), axes


def _axes_from_size(entry: VaryEntry, replaced: Node | None, scope: Scope) -> tuple[Axis, ...]:
    axes = distinct_axes([_axis(size, scope, entry.declared) for size in entry.sizes], entry.span)
    shape = tuple(map(len, axes))
    if math.prod(shape) > _MOST_VALUES:
        raise SpecError(entry.sizes[0].span, f"These are too many values to draw: the limit is {_MOST_VALUES:,}.")
    is_plain = all(axis.kind == "plain" for axis in axes)
    return replaced.axes if replaced and replaced.shape == shape and is_plain else axes


def _axis(size: syntax.Expression, scope: Scope, may_be_labels: bool) -> Axis:
    """The axis that one size gives: from a count, or from a column with whose labels the values go."""
    value = lower(size, scope)
    if not value.axes:
        return scope.book.plain(whole_number(value, size, least=0), size.span)
    if not may_be_labels:
        hint = f"Write len({size.source}). For one value per label, write name[{size.source}] as the entry's name."
        raise SpecError(size.span, "A size is one whole number.", hint)
    last = value.axes[-1]
    is_labelled = len(value.axes) > 1 or last.name == size.source or last.kind == "keyed"
    return last if is_labelled else scope.book.grouped(size.source, value)


def _axes_from_arguments(entry: VaryEntry, scope: Scope) -> tuple[Axis, ...]:
    """The axes of a draw that replaces no value: those of its distribution's arguments."""
    call = distribution_call(entry.value)
    family = FAMILIES.get(call.function.name)
    if family is None or "between" in call.named:
        return ()
    form, written = choose_form(call, family)
    names = [name for name, domain in form.arguments.items() if domain.rank == family.rank]
    return union(value.axes for value in scope.book.meet([lower(written[name], scope) for name in names], call.span))


def _drawn(entry: VaryEntry, axes: tuple[Axis, ...], replaced: Node | None, scope: Scope, stream: Stream) -> np.ndarray:
    """One draw of an entry's values: numbers, or labels if its distribution has them."""
    inputs = tuple((name, scope.values[name]) for name in entry.needs if name in scope.values)
    is_single = not axes and not any(value.axes for _, value in inputs)
    distribution = (
        _shared_distribution(entry, inputs)
        if is_single and len(inputs) == len(entry.needs)
        else _distribution(entry, axes, replaced, scope)
    )
    values = np.asarray(sample(distribution, axes, stream), dtype=float)
    states = getattr(distribution, "levels", None)
    return np.array(states, dtype=object)[values.astype(int), ...] if states else values


@lru_cache(maxsize=256)
def _shared_distribution(entry: VaryEntry, inputs: tuple[tuple[str, Node], ...]) -> Distribution:
    """The distribution of a single value, built once for all students whose arguments are the same."""
    return _distribution(entry, (), None, Scope(dict(inputs), {}, AxisBook()))


def _distribution(entry: VaryEntry, axes: tuple[Axis, ...], replaced: Node | None, scope: Scope) -> Distribution:
    """The entry's distribution, with its arguments checked."""
    call = distribution_call(entry.value)
    variable = unknown(Symbol(entry.name), axes)
    has_formula = entry.calls(*FORMULA_DISTRIBUTIONS)
    inner = replace(scope, values=scope.values | ({entry.name: variable} if has_formula else {}), requirements=[])
    site = Variate(entry.name, variable, inner)
    # As in the likelihood, probabilities without labels go with the sorted values that they replace.
    lacks_labels = call.function.name in _TAKE_THEIR_STATES and (call.unnamed or "cutpoints" in call.named)
    if replaced and replaced.axes and lacks_labels:
        levels = levels_of(replaced)
        site = Variate(entry.name, text(variable, levels) if levels else variable, inner, replaced)
    try:
        distribution = bind_distribution(call, site)
    except NotElementwise:
        raise SpecError(call.span, "Under vary, a formula describes one element at a time.") from None
    unverified = [
        each for each in inner.requirements if each.holds.unknowns or not (constant_value(each.holds) == 1).all()
    ]
    test_points, count = (
        trial_points([Prior(variable, distribution, entry.span)], variable.size) if has_formula else ({}, 1)
    )
    verify(unverified, test_points, np.ones(count, dtype=bool), scope.data)
    return distribution


def _datum(entry: VaryEntry, values: np.ndarray, axes: tuple[Axis, ...], replaced: Datum | None) -> Datum:
    """The values as data, with the axes and the gaps of those that they replace."""
    kept_rows = None
    if replaced and replaced.values.shape == values.shape:
        # A value that is missing in the spec is missing for everyone, since questions may ask about it.
        values = np.where(is_missing(replaced.values), np.array(None) if values.dtype == object else np.nan, values)
        dimensions, kept_rows = replaced.dimensions, replaced.kept_rows
    else:
        dimensions = tuple(Dimension(labels=_labels(axis)) for axis in axes)
        if replaced and dimensions and replaced.dimensions[:1] == (Dimension("row"),):
            dimensions = (Dimension("row"), *dimensions[1:])
    from_file = bool(replaced and replaced.from_file)
    return Datum(values, dimensions, entry.span, lambda index: entry.span, from_file, kept_rows=kept_rows)


def _labels(axis: Axis) -> tuple[str | float, ...] | None:
    return None if axis.kind == "plain" or axis.holds_rows else tuple(axis.labels)
