"""Distributions over a short list of states, and what those states are called."""

from dataclasses import replace

import numpy as np

from specrunner.errors import SpecError, listed, suggestion
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, reduce_over, rename, scatter, select, stack, total
from specrunner.graph.axes import Axis, Label, fresh_axis, label_text
from specrunner.graph.labels import codes_of, labels_in, levels_of
from specrunner.graph.nodes import ONE, ZERO, Node, array, positions
from specrunner.language import syntax
from specrunner.language.families.family import NON_NEGATIVE, PROBABILITY, REAL, SIMPLEX
from specrunner.model.distributions import Finite
from specrunner.model.expressions.indexing import by_listed_labels
from specrunner.model.expressions.lowering import lower, lower_number
from specrunner.model.expressions.scope import fixed_values
from specrunner.model.statements.arguments import Written
from specrunner.model.statements.variate import Variate


def _own_axis(size: int) -> Axis:
    return replace(fresh_axis(size), kind="plain")


def _vector(at: syntax.Expression, variate: Variate) -> tuple[Node, Axis, Axis]:
    """A vector argument with its last axis replaced by a new one; the new axis; and the old."""
    value = lower_number(at, variate.scope)
    if not value.axes:
        raise SpecError(at.span, f"{at.source} must be a vector.", "Write a list, such as [0.2, 0.8].")
    axis = _own_axis(value.shape[-1])
    return variate.fit_vector(value, at, (axis,), variate.axes), axis, value.axes[-1]


def _states(count: int, call: syntax.Call, variate: Variate) -> list[Label]:
    """Labels for probabilities that have none: the sorted responses, or 0, 1, ... for an unknown."""
    if not variate.observed:
        return list(map(float, range(count)))
    seen = labels_in(variate.responses)
    if len(seen) == count:
        return seen
    fits = [first for first in (0, 1) if set(seen) <= set(range(first, first + count))]
    if len(fits) == 1:
        return list(map(float, range(fits[0], fits[0] + count)))
    message = f"There are {count} categories, but {variate.name} has the values {listed(map(label_text, seen))}."
    hint = (
        f"Say which is which: give the probabilities labels, or number the categories 0 to {count - 1} or 1 to {count}."
    )
    raise SpecError(call.span, message, hint)


def _finite(labels: list[Label], probabilities: Node, axis: Axis, call: syntax.Call, variate: Variate) -> Finite:
    """The distribution over these labels, with text coded as the observed response codes it."""
    observed_levels = levels_of(variate.variable) if variate.observed else None
    if variate.observed and observed_levels is None and any(isinstance(label, str) for label in labels):
        try:
            labels = [float(label) for label in labels]
        except ValueError:
            raise SpecError(call.span, f"{variate.name} holds numbers, but these categories are labels.") from None
    if not observed_levels and not any(isinstance(label, str) for label in labels):
        return Finite(array(labels, (axis,)), probabilities, axis)
    names = list(map(label_text, labels))
    levels = tuple(dict.fromkeys([*(observed_levels or ()), *names]))
    unlisted = [label for label in labels_in(variate.responses) if label not in names] if observed_levels else []
    if unlisted:
        hint = suggestion(str(unlisted[0]), names, "categories")
        raise SpecError(call.span, f'{variate.name} has the value "{unlisted[0]}", which is not a category here.', hint)
    return Finite(array([levels.index(name) for name in names], (axis,)), probabilities, axis, levels)


def categorical(call: syntax.Call, written: Written, variate: Variate) -> Finite:
    """`Categorical(p)`, whose states are the labels of p if it has any."""
    p, axis, written_axis = _vector(written["p"], variate)
    variate.require_domain(p, SIMPLEX, written["p"], "the probabilities", axis)
    labels = _states(len(axis), call, variate) if written_axis.kind == "plain" else list(written_axis.labels)
    return _finite(labels, p, axis, call, variate)


def categorical_by_logits(call: syntax.Call, variate: Variate) -> Finite:
    """`Categorical(logit=)`. If the logits are by `levels(y)`, that of the baseline is 0."""
    logits, axis, written_axis = _vector(call.named["logit"], variate)
    variate.require_domain(logits, REAL, call.named["logit"], "logit", None)
    labels = list(variate.scope.book.baselines.get(written_axis, written_axis.labels))
    if len(labels) > len(axis):
        columns = [ZERO, *(element(logits, [i], [axis]) for i in range(len(axis)))]
        logits = stack(columns, axis := _own_axis(len(labels)))
    p = op.exp(op.sub(logits, reduce_over("logsumexp", logits, [axis])))
    return _finite(
        _states(len(axis), call, variate) if written_axis.kind == "plain" else labels, p, axis, call, variate
    )


def labelled_categorical(call: syntax.Call, variate: Variate) -> Finite:
    """`Categorical(A=0.6, B=0.4)`."""
    axis = _own_axis(len(call.named))
    p = stack([variate.parameter(label, value, PROBABILITY) for label, value in call.named.items()], axis)
    variate.require_domain(p, SIMPLEX, call, "the probabilities", axis)
    return _finite(list(call.named), p, axis, call, variate)


def ordered_logistic(call: syntax.Call, written: Written, variate: Variate) -> Finite:
    """The chances that a logistic variable falls between each two neighbouring cutpoints."""
    if levels_of(variate.variable):
        ranked = f"rank[{variate.name}]"
        hint = f"Number them under data, as in rank: {{low: 1, high: 2}}, and model the derived value {ranked}."
        raise SpecError(call.span, f"{variate.name} is text, which does not say how its categories are ordered.", hint)
    location = variate.parameter("location", written["location"], REAL)
    cutpoints, cuts, _ = _vector(written["cutpoints"], variate)
    axis = _own_axis(len(cuts) + 1)
    state = positions(axis)
    below = select(cutpoints, {cuts: op.apply("maximum", op.sub(state, 1), 0)})
    above = select(cutpoints, {cuts: op.apply("minimum", state, len(cuts) - 1)})
    hint = "Give them the prior Ordered(...)."
    variate.require(above, op.compare("<=", below, above), written["cutpoints"], "The cutpoints", "increasing", hint)
    has_below, has_above = op.compare(">", state, 0), op.compare("<", state, len(cuts))
    inner = op.every(has_below, has_above)
    # invlogit(u) - invlogit(v) = invlogit(u) invlogit(-v) (1 - exp(v - u)), which loses no digits.
    log_p = op.add(
        op.where(has_above, op.log(op.apply("invlogit", op.sub(above, location))), ZERO),
        op.where(has_below, op.log(op.apply("invlogit", op.sub(location, below))), ZERO),
        op.where(inner, op.log(op.neg(op.apply("expm1", op.where(inner, op.sub(below, above), -1)))), ZERO),
    )
    return _finite(_states(len(axis), call, variate), op.exp(log_p), axis, call, variate)


def choice(call: syntax.Call, written: Written, variate: Variate) -> Finite:
    """`Choice(values, weights=)`. A value that is listed twice gets both weights."""
    values = lower(written["values"], variate.scope)
    numbers = fixed_values(values, written["values"])
    if len(values.axes) != 1 or not numbers.size or not np.isfinite(numbers).all():
        raise SpecError(written["values"].span, "Choice needs a list of values.", "Write one such as [0.2, 0.5, 0.8].")
    axis = _own_axis(numbers.size)
    weights = op.spread(ONE, [axis])
    if at := written.get("weights"):
        weights = by_listed_labels(lower_number(at, variate.scope), values, at.source, at.span)
        if weights.axes:
            weights = variate.scope.book.matching(weights, weights.axes[-1], values.axes[0], at.span)
        weights = variate.fit_vector(weights, at, (axis,), variate.axes)
        variate.require_domain(weights, NON_NEGATIVE, at, "the weights", axis)
        summed = total(weights, [axis])
        variate.require(summed, op.compare(">", summed, 0), at, "Their sum", "positive")
    probabilities = op.div(weights, total(weights, [axis]))
    codes = rename(codes_of(values), {values.axes[0]: axis})
    distinct, first, merged = np.unique(numbers, return_index=True, return_inverse=True)
    if distinct.size < numbers.size:
        listed_axis, axis = axis, _own_axis(distinct.size)
        probabilities = scatter(probabilities, array(merged, (listed_axis,)), (axis,))
        codes, numbers = select(codes, {listed_axis: array(first, (axis,))}), distinct
    if levels := levels_of(values):
        return _finite([levels[int(code)] for code in numbers], probabilities, axis, call, variate)
    return Finite(codes, probabilities, axis)
