"""Picking elements by label, as in `a["B"]`, `a[school]`, `B[:, 0]` and `p[rain]`, or rows by a condition."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

import numpy as np

from specrunner import budgets
from specrunner.errors import Span, SpecError, listed, suggestion
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import choose, element, rename, select, total
from specrunner.graph.axes import Axis, fresh_axis, label_text
from specrunner.graph.evaluation import constant_value
from specrunner.graph.gaps import first_gap, lag_stopgap
from specrunner.graph.labels import codes_of, label_at, levels_of, lookup, with_levels
from specrunner.graph.nodes import Node, array, number, positions
from specrunner.language import syntax
from specrunner.model.expressions.broadcasting import with_twins_in_order
from specrunner.model.expressions.filtering import kept_by_filter
from specrunner.model.expressions.scope import Requirement, Scope


def index_into(base: Node, indices: Sequence[Node | None], expression: syntax.Index, scope: Scope) -> Node:
    """The elements of `base` that the indices give, one index for each leading axis. None takes a whole axis."""
    name = expression.base.source
    if len(indices) > len(base.axes):
        has = f"has {len(base.axes)} {'axis' if len(base.axes) == 1 else 'axes'}" if base.axes else "is one value"
        hint = "" if base.axes else f"To make it a vector, declare it as {expression.source} under priors."
        raise SpecError(expression.indices[len(base.axes)].span, f"{name} {has}: this index is one too many.", hint)
    filters: dict[Axis, Node] = {}
    by_label: dict[Axis, tuple[Node, syntax.Expression]] = {}
    for axis, index, written in zip(base.axes, indices, expression.indices, strict=False):
        if index is None or (index.axes == (axis,) and index is scope.values.get(axis.name)):
            continue  # An axis indexed by its own name stays as it is.
        if kept := kept_by_filter(base, axis, index, (expression.base, written), scope):
            filters[axis] = kept
        else:
            by_label[axis] = index, written
    result = codes_of(base)
    if filters:
        # Two filters that are equal still keep two axes.
        new_axes = {axis: kept.axes[0].twin if axis.twin_of else kept.axes[0] for axis, kept in filters.items()}
        result = select(result, {axis: rename(kept, {kept.axes[0]: new_axes[axis]}) for axis, kept in filters.items()})
        result = op.arranged(result, tuple(new_axes.get(axis, axis) for axis in base.axes))
    sliced = {axis for axis, index in zip_longest(result.axes, indices) if index is None}
    result = _picked(result, by_label, sliced, expression, scope)
    return with_levels(with_twins_in_order(result, expression.span), levels_of(base))


def _picked(
    base: Node,
    by_label: Mapping[Axis, tuple[Node, syntax.Expression]],
    sliced: set[Axis],
    expression: syntax.Index,
    scope: Scope,
) -> Node:
    """The elements whose labels the indices hold. `sliced` axes are kept apart from those that the indices bring."""
    name = expression.base.source
    indices = scope.book.meet([index for index, _ in by_label.values()], expression.span)
    aside = {axis: fresh_axis(len(axis)) for axis in sliced if any(axis in index.axes for index in indices)}
    result = rename(base, aside)
    fixed, varying = {}, {}
    for (axis, (_, written)), index in zip(by_label.items(), indices, strict=True):
        if index.unknowns:
            varying[axis] = lookup(index, axis)
            is_label = op.compare(">=", varying[axis], 0)
            wanted = f"one of the labels of {name} ({listed(map(label_text, axis.labels), 'or', 6)})"
            hint = "Give it a discrete prior on those labels, such as DiscreteUniform or Choice."
            scope.requirements.append(Requirement(codes_of(index), is_label, written.span, "This index", wanted, hint))
        elif lag_stopgap([index]):
            # The first rows have no label to gather by, and in a forecast the label becomes unknown.
            varying[axis] = checked_lookup(index, axis, name, written.span)
        else:
            fixed[axis] = checked_lookup(index, axis, name, written.span)
    if gaps := [index for index in fixed.values() if np.isnan(constant_value(index)).any()]:
        raise first_gap(gaps, scope.data) or SpecError(expression.span, "This index is undefined in some rows.")
    every = fixed | varying
    order = [new for axis in result.axes for new in (every[axis].axes if axis in every else (axis,))]
    held = {axis: fresh_axis(len(axis)) for axis in varying}
    result = select(rename(result, held), fixed)
    for axis, index in varying.items():
        result = _pick_unknown(result, held[axis], index)
    return rename(op.arranged(result, tuple(dict.fromkeys(order))), {new: old.twin for old, new in aside.items()})


def _pick_unknown(x: Node, axis: Axis, index: Node) -> Node:
    if 1 < len(axis) <= budgets.LONGEST_WHERE_CHAIN:
        return choose(index, [element(x, [i], [axis]) for i in range(len(axis))])
    return total(op.scaled(op.compare("==", index, positions(axis)), x), [axis])


def by_listed_labels(amounts: Node, values: Node, owner: str, span: Span) -> Node:
    """Labelled weights or counts, in the order of a list of values that are their labels; otherwise as they are."""
    if not amounts.axes or values.unknowns or [axis.kind for axis in values.axes] != ["plain"]:
        return amounts
    axis = amounts.axes[-1]
    if axis.kind == "plain" or axis.holds_rows or len(axis) != values.size:
        return amounts
    is_label = constant_value(lookup(values, axis)) >= 0
    if not (is_label.all() or (levels_of(values) and is_label.any())):
        return amounts
    listed_axis = values.axes[0].twin if values.axes[0] in amounts.axes else values.axes[0]
    places = array(constant_value(checked_lookup(values, axis, owner, span)), (listed_axis,))
    return op.arranged(select(amounts, {axis: places}), (*amounts.axes[:-1], listed_axis))


def checked_lookup(index: Node, axis: Axis, owner: str, span: Span) -> Node:
    """The positions of constant labels, all of which must be on the axis."""
    found = lookup(index, axis)
    values = constant_value(found)
    if (values < 0).any():
        label = label_at(index, float(constant_value(index)[values < 0].flat[0]))
        labels = [label_text(each) for each in axis.labels[:10_000]]
        hint = f"Its labels run from {labels[0]} to {label_text(axis.labels[-1])}." if labels else ""
        if isinstance(label, str) and axis.kind == "plain":
            hint += f" For labels, declare it by labelled data, as in {owner}[counts]."
        elif isinstance(label, str) or not isinstance(axis.labels, range):
            hint = suggestion(label if isinstance(label, str) else "", labels, "labels")
        elif label == len(axis) and index.axes:
            hint += (
                f" For groups numbered from 1, as in Stan and BUGS, declare {owner} by their column: {owner}[group]."
            )
        written = span.excerpt[span.column - 1 :][: span.length]
        if written in labels and not written.isdigit():
            hint = f'A label is written in quotes: "{written}".'
        raise SpecError(span, f"{owner} has no element labelled {label_text(label)}.", hint)
    return number(float(values)) if index.literal and not index.axes else found
