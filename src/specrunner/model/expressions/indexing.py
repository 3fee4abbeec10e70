"""Picking elements by label: `a["B"]`, `a[school]`, `B[:, 0]`, `p[rain]`."""

from collections.abc import Sequence

import numpy as np

from specrunner.errors import Span, SpecError, listed, suggestion
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import LONGEST_CHAIN, choose, element, rename, select, total
from specrunner.graph.axes import Axis, fresh_axis, label_text
from specrunner.graph.evaluation import constant_value
from specrunner.graph.gaps import first_gap, lag_stopgap
from specrunner.graph.labels import codes_of, label_at, levels_of, lookup, text
from specrunner.graph.nodes import Node, number, positions
from specrunner.language import syntax
from specrunner.model.expressions.broadcasting import settled
from specrunner.model.expressions.scope import Requirement, Scope


def index_into(base: Node, picks: Sequence[Node | None], expression: syntax.Index, scope: Scope) -> Node:
    name = expression.base.source
    if len(picks) > len(base.axes):
        has = f"has {len(base.axes)} {'axis' if len(base.axes) == 1 else 'axes'}" if base.axes else "is one value"
        hint = "" if base.axes else f"To make it a vector, declare it as {expression.source} under priors."
        raise SpecError(expression.indices[len(base.axes)].span, f"{name} {has}: this index is one too many.", hint)
    # An axis indexed by its own name stays as it is.
    wanted = {
        axis: (pick, written)
        for axis, pick, written in zip(base.axes, picks, expression.indices, strict=False)
        if pick is not None and not (pick.axes == (axis,) and pick is scope.values.get(axis.name))
    }
    indices = scope.book.meet([pick for pick, _ in wanted.values()], expression.span)
    brought = {axis for index in indices for axis in index.axes}
    sliced = {axis for axis, pick in zip(base.axes, [*picks, *[None] * 9], strict=False) if pick is None}
    aside = {axis: fresh_axis(len(axis)) for axis in sliced & brought if axis not in wanted}
    result = rename(codes_of(base), aside)
    fixed, varying = {}, {}
    for (axis, (_, written)), index in zip(wanted.items(), indices, strict=True):
        if index.unknowns:
            varying[axis] = found = lookup(index, axis)
            labels = f"one of the labels of {name} ({listed(map(label_text, axis.labels), 'or', 6)})"
            scope.requirements.append(
                Requirement(codes_of(index), op.compare(">=", found, 0), written.span, "This index", labels)
            )
        elif lag_stopgap([index]):
            # The first rows have no label to gather by, and in a forecast the label becomes unknown.
            varying[axis] = checked_lookup(index, axis, name, written.span)
        else:
            fixed[axis] = checked_lookup(index, axis, name, written.span)
    if gaps := [index for index in fixed.values() if np.isnan(constant_value(index)).any()]:
        raise first_gap(gaps, scope.data) or SpecError(expression.span, "This index is undefined in some rows.")
    order = [
        new for axis in result.axes for new in ((fixed | varying)[axis].axes if axis in fixed | varying else (axis,))
    ]
    held = {axis: fresh_axis(len(axis)) for axis in varying}
    result = select(rename(result, held), fixed)
    for axis, index in varying.items():
        result = _pick_unknown(result, held[axis], index)
    result = rename(op.arranged(result, tuple(dict.fromkeys(order))), {new: old.twin for old, new in aside.items()})
    result = settled(result, expression.span)
    return text(result, levels) if (levels := levels_of(base)) else result


def _pick_unknown(x: Node, axis: Axis, index: Node) -> Node:
    if 1 < len(axis) <= LONGEST_CHAIN:
        return choose(index, [element(x, [i], [axis]) for i in range(len(axis))])
    return total(op.scaled(op.compare("==", index, positions(axis)), x), [axis])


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
        if (written := span.excerpt[span.column - 1 :][: span.length]) in labels and not written.isdigit():
            hint = f'A label is written in quotes: "{written}".'
        raise SpecError(span, f"{owner} has no element labelled {label_text(label)}.", hint)
    return number(float(values)) if index.literal and not index.axes else found
