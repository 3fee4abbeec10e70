"""Functions that make or rearrange vectors and matrices."""

import numpy as np

from specrunner import budgets, limits
from specrunner.errors import SpecError, listed
from specrunner.graph import arrays
from specrunner.graph import elementwise as op
from specrunner.graph.axes import label_text, union
from specrunner.graph.labels import by_label, codes_of, levels_of, with_levels
from specrunner.graph.nodes import ZERO, Node, array, positions
from specrunner.model.expressions.functions.invocation import Invocation
from specrunner.model.expressions.indexing import by_listed_labels
from specrunner.model.expressions.scope import fixed_values, numeric, of_one_kind


def concat(call: Invocation) -> Node:
    written = call.call.unnamed
    if not written or call.call.named:
        raise call.mistake("takes one or more unnamed values")
    values = [call.lower(part, call.scope) for part in written]
    if any(len(value.axes) > 1 for value in values):
        return _with_columns(call, [*map(numeric, values, written)])
    parts, levels = of_one_kind(values, written)
    axis = call.plain_axis(sum(part.size for part in parts))
    if len(axis) <= budgets.LONGEST_WHERE_CHAIN and any(part.unknowns for part in parts):
        joined = arrays.stack([arrays.element(x, index) for x in parts for index in np.ndindex(x.shape)], axis)
    else:
        joined = arrays.concatenate([(part, part.axes[0] if part.axes else None) for part in parts], axis)
    return with_levels(joined, levels)


def _with_columns(call: Invocation, parts: list[Node]) -> Node:
    """One table with further columns, each a number or a value for each row: a baseline beside the other logits."""
    table, *others = (part for part in parts if len(part.axes) > 1)
    book, own = call.scope.book, table.axes[-1]
    if others or own.holds_rows:
        raise call.mistake("can add columns to one table, whose rows come first")
    rows = table.axes[:-1]
    columns = [
        column
        for part in parts
        for column in (
            [arrays.element(table, [i], [own]) for i in range(len(own))]
            if part is table
            else [book.conform(part, rows, call.call.span, "each column")]
        )
    ]
    if own.kind == "plain":
        axis = call.plain_axis(len(columns))
        return arrays.stack(columns, axis.twin if axis in rows else axis)
    if own not in book.baselines or len(parts) > 2:
        raise call.mistake("cannot label the new columns", "It can add the baseline to a table by levels(y).")
    base, *labels = book.baselines[own]
    return arrays.stack(columns, book.keyed((*labels, base) if parts[0] is table else (base, *labels)))


def repeat(call: Invocation) -> Node:
    written_counts = call.written["counts"]
    values, counts = call.vector(call.written["values"]), call.vector(written_counts)
    values, counts = call.meet(values, by_listed_labels(counts, values, written_counts.source, written_counts.span))
    times = fixed_values(numeric(counts, written_counts), written_counts)
    if not (np.isfinite(times).all() and ((times >= 0) & (np.abs(times - np.rint(times)) < 1e-9)).all()):
        raise SpecError(written_counts.span, "The counts must be whole numbers, zero or more.")
    axes = union([values.axes, counts.axes])
    if len(axes) > 1:
        raise call.mistake(f"needs one count for each value, but has {listed(axis.describe() for axis in axes)}")
    times = np.broadcast_to(np.rint(times), tuple(map(len, axes)))
    axis = call.plain_axis(int(times.clip(max=1e18).sum()))
    if values.axes:
        return arrays.select(values, {axes[0]: array(np.repeat(np.arange(times.size), times.astype(int)), (axis,))})
    return with_levels(op.spread(codes_of(values), [axis]), levels_of(values))


def contrasts(call: Invocation) -> Node:
    x = call.number()
    if len(x.axes) != 1 or x.size < 2:
        raise call.mistake("needs a vector of two elements or more")
    if x.size > limits.CONTRASTED_ELEMENTS:
        raise call.mistake(f"takes up to {limits.CONTRASTED_ELEMENTS} elements, and this vector has {x.size:,}")
    (axis,), (earlier, later) = x.axes, np.triu_indices(x.size, 1)
    names = [f"({name})" if "-" in name else name for name in map(label_text, axis.labels)]
    pairs = (call.scope.book.keyed(tuple(f"{names[j]} - {names[i]}" for i, j in zip(earlier, later, strict=True))),)
    return op.sub(arrays.select(x, {axis: array(later, pairs)}), arrays.select(x, {axis: array(earlier, pairs)}))


def whole_range(call: Invocation) -> Node:
    first, last = call.whole("a"), call.whole("b")
    if last < first:
        raise call.mistake(f"runs upwards, but {last} is less than {first}")
    return op.add(positions(call.plain_axis(last - first + 1)), first)


def _square_matrix(call: Invocation, argument: str) -> Node:
    matrix = call.number(argument)
    if len(matrix.axes) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise call.mistake("needs a square matrix")
    return matrix


def transpose(call: Invocation) -> Node:
    matrix = call.number("M")
    if len(matrix.axes) != 2:
        raise call.mistake("needs a matrix")
    return op.arranged(matrix, matrix.axes[::-1])


def inverse(call: Invocation) -> Node:
    matrix = _square_matrix(call, "M")
    rows, columns = matrix.axes
    return arrays.rename(arrays.matrix_function("inverse", matrix, rows, columns), {rows: columns, columns: rows})


def diag(call: Invocation) -> Node:
    x = call.number()
    if len(x.axes) == 1:
        axis = x.axes[0]
        return op.arranged(op.where(arrays.identity(axis, axis.twin), x, ZERO), (axis, axis.twin))
    rows, columns = _square_matrix(call, "x").axes
    if "plain" not in (rows.kind, columns.kind) and set(rows.labels) == set(columns.labels):
        return by_label(x, columns, rows)
    return arrays.select(x, {columns: positions(rows)})
