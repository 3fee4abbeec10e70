"""The table's functions, lowered to the graph's primitives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from specrunner.errors import SpecError, listed, suggestion
from specrunner.graph import arrays
from specrunner.graph import elementwise as op
from specrunner.graph.axes import Axis, union
from specrunner.graph.formulas import formula
from specrunner.graph.labels import by_label, codes_of, labels_in, levels_of, lookup, recoded, shared_levels, text
from specrunner.graph.nodes import ONE, UNDEFINED, ZERO, Node, array, number, positions
from specrunner.language import syntax
from specrunner.language.functions import FUNCTIONS
from specrunner.model.expressions.broadcasting import settled
from specrunner.model.expressions.scope import Scope, bind, known, numeric, whole_number


@dataclass(frozen=True)
class Invocation:
    call: syntax.Call
    scope: Scope
    lower: Callable[[syntax.Expression, Scope], Node]
    written: dict[str, syntax.Expression]

    def value(self, name: str) -> Node:
        return self.lower(self.written[name], self.scope)

    def number(self, name: str = "x") -> Node:
        return numeric(self.value(name), self.written[name])

    def whole(self, name: str, default: int = 0, least: float = -np.inf) -> int:
        return whole_number(self.value(name), self.written[name], least) if name in self.written else default

    def meet(self, *values: Node) -> list[Node]:
        return self.scope.book.meet(values, self.call.span)

    def plain(self, size: int) -> Axis:
        return self.scope.book.plain(size, self.call.span)

    def fail(self, message: str, hint: str = "") -> SpecError:
        return SpecError(self.call.span, f"{self.call.function.name} {message}.", hint)

    def over(self, x: Node, default: tuple[Axis, ...]) -> tuple[Axis, ...]:
        """The axis that `over` names, by its name or its position."""
        if (written := self.written.get("over")) is None:
            return default
        if isinstance(written, syntax.Number) and written.value in range(len(x.axes)):
            return (x.axes[int(written.value)],)
        name = written.text if isinstance(written, syntax.Label) else written.source.strip("`")
        by_name = {axis.name: axis for axis in reversed(x.axes) if axis.name}
        if name in self.scope.values and (own := self.scope.values[name].axes[-1:]) and own[0] in x.axes:
            by_name.setdefault(name, own[0])
        if name not in by_name:
            hint = suggestion(name, by_name, "axes") or "Give its position: over=0 for the first axis."
            raise SpecError(written.span, f"{self.written['x'].source} has no axis {name}.", hint)
        return (by_name[name],)

    def along(self, x: Node, default: int) -> Axis:
        if not x.axes:
            raise self.fail("needs a vector, not one value")
        return self.over(x, (x.axes[default],))[0]


def call_function(call: syntax.Call, scope: Scope, lower: Callable[[syntax.Expression, Scope], Node]) -> Node:
    function = FUNCTIONS[call.function.name]
    it = Invocation(call, scope, lower, {} if function.arguments == ("...",) else bind(call, function))
    if function.formula:
        values = it.meet(*map(it.number, function.arguments))
        return formula(function.formula, dict(zip(function.arguments, values, strict=True)))
    return settled(_SPECIAL[function.name](it), call.span)


def _count(axes: tuple[Axis, ...]) -> int:
    return int(np.prod([len(axis) for axis in axes]))


def _mean(x: Node, axes: tuple[Axis, ...]) -> Node:
    return op.div(arrays.total(x, axes), _count(axes))


def _variance(x: Node, axes: tuple[Axis, ...]) -> Node:
    return op.div(arrays.total(op.square(op.sub(x, _mean(x, axes))), axes), _count(axes) - 1)


def _reduction(reduce: Callable[[Node, tuple[Axis, ...]], Node], least: int = 0) -> Callable[[Invocation], Node]:
    def lowered(it: Invocation) -> Node:
        x = it.number()
        if _count(axes := it.over(x, x.axes)) < least:
            hint = "Over the posterior, write SD(...) or Var(...) in a question." * bool(x.unknowns and least > 1)
            raise it.fail(f"needs at least {least} {'values' if least > 1 else 'value'}", hint)
        return reduce(x, axes)

    return lowered


def _extreme(name: str, pairwise: str) -> Callable[[Invocation], Node]:
    whole = _reduction(lambda x, axes: arrays.reduce_over(name, x, axes), least=1)
    return lambda it: op.apply(pairwise, *it.meet(it.number(), it.number("y"))) if "y" in it.written else whole(it)


def _round(it: Invocation) -> Node:
    scale = op.power(10, it.whole("digits"))
    x = op.mul(it.number(), scale)
    magnitude = op.apply("floor", op.add(op.apply("abs", x), 0.5))
    return op.div(op.where(op.compare("<", x, 0), op.neg(magnitude), magnitude), scale)


def _where(it: Invocation) -> Node:
    test, a, b = it.meet(it.number("test"), it.value("a"), it.value("b"))
    if levels_of(a) and levels_of(b):
        levels = shared_levels([a, b])
        return text(op.where(op.truth(test), recoded(a, levels), recoded(b, levels)), levels)
    return op.where(op.truth(test), numeric(a, it.written["a"]), numeric(b, it.written["b"]))


def _softmax(it: Invocation) -> Node:
    x = it.number()
    return op.exp(op.sub(x, arrays.reduce_over("logsumexp", x, [it.along(x, -1)])))


def _standardize(it: Invocation) -> Node:
    x = it.number()
    axes = (it.along(x, 0),)
    return op.div(op.sub(x, _mean(x, axes)), op.sqrt(_variance(x, axes)))


def _cumsum(it: Invocation) -> Node:
    x = it.number()
    return op.arranged(arrays.cumulative_sum(x, it.along(x, -1)), x.axes)


def _diff(it: Invocation) -> Node:
    x = it.number()
    axis = it.along(x, -1)
    shorter = it.plain(max(len(axis) - 1, 0))
    earlier = array(np.arange(len(shorter)), (shorter.twin if shorter in x.axes else shorter,))
    return op.sub(arrays.select(x, {axis: op.add(earlier, 1)}), arrays.select(x, {axis: earlier}))


def _lag(it: Invocation) -> Node:
    x, steps = it.value("x"), it.whole("k", 1, least=1)
    axis = it.along(x, 0)
    earlier = arrays.select(codes_of(x), {axis: op.apply("maximum", op.sub(positions(axis), steps), 0)})
    lagged = op.apply("lag", op.where(op.compare("<", positions(axis), steps), UNDEFINED, earlier), attr=(x, steps))
    return text(lagged, levels) if (levels := levels_of(x)) else lagged


def _vector(it: Invocation, expression: syntax.Expression) -> Node:
    value = it.lower(expression, it.scope)
    if len(value.axes) > 1:
        raise SpecError(expression.span, f"{it.call.function.name} takes numbers and vectors, not a table.")
    return value


def _concat(it: Invocation) -> Node:
    if not it.call.unnamed or it.call.named:
        raise it.fail("takes one or more unnamed values")
    parts = [_vector(it, part) for part in it.call.unnamed]
    levels = shared_levels(parts) if all(map(levels_of, parts)) else ()
    parts = [recoded(x, levels) if levels else numeric(x, e) for x, e in zip(parts, it.call.unnamed, strict=True)]
    axis = it.plain(sum(part.size for part in parts))
    if len(axis) <= arrays.LONGEST_CHAIN and any(part.unknowns for part in parts):
        joined = arrays.stack([arrays.element(x, index) for x in parts for index in np.ndindex(x.shape)], axis)
    else:
        joined = arrays.concatenate([(part, part.axes[0] if part.axes else None) for part in parts], axis)
    return text(joined, levels) if levels else joined


def _repeat(it: Invocation) -> Node:
    values, counts = it.meet(_vector(it, it.written["values"]), _vector(it, it.written["counts"]))
    times = known(numeric(counts, it.written["counts"]), it.written["counts"])
    if not (np.isfinite(times).all() and ((times >= 0) & (np.abs(times - np.rint(times)) < 1e-9)).all()):
        raise SpecError(it.written["counts"].span, "The counts must be whole numbers, zero or more.")
    if len(axes := union([values.axes, counts.axes])) > 1:
        raise it.fail(f"needs one count for each value, but has {listed(axis.describe() for axis in axes)}")
    times = np.broadcast_to(np.rint(times), tuple(map(len, axes)))
    axis = it.plain(int(times.clip(max=1e18).sum()))
    if values.axes:
        return arrays.select(values, {axes[0]: array(np.repeat(np.arange(times.size), times.astype(int)), (axis,))})
    repeated = op.spread(codes_of(values), [axis])
    return text(repeated, levels) if (levels := levels_of(values)) else repeated


def _range(it: Invocation) -> Node:
    first, last = it.whole("a"), it.whole("b")
    if last < first:
        raise it.fail(f"runs upwards, but {last} is less than {first}")
    return op.add(positions(it.plain(last - first + 1)), first)


def _columns(it: Invocation) -> Node:
    values = it.meet(*(_vector(it, argument.value) for argument in it.call.arguments))
    if len(rows := union(value.axes for value in values)) > 1:
        raise it.fail(f"needs columns of one length, but has {listed(axis.describe() for axis in rows)}")
    found: list[tuple[str, Node]] = []
    for argument, value in zip(it.call.arguments, values, strict=True):
        written = argument.value.name if isinstance(argument.value, syntax.Name) else argument.value.source
        label = argument.name.name if argument.name else "Intercept" if value is ONE else written
        if levels := levels_of(value):
            axis = Axis(label, levels if value.unknowns else tuple(labels_in(value)))
            level_of_row = lookup(value, axis)
            found += [(f"{label}={axis.labels[i]}", op.compare("==", level_of_row, i)) for i in range(1, len(axis))]
        else:
            found.append((label, value))
    labels = tuple(label for label, _ in found)
    if not labels or len(set(labels)) < len(labels):
        raise it.fail("needs one or more columns, each with a label of its own", "Name one as in columns(x, sq=x^2).")
    axis = it.scope.book.designs.setdefault(labels, Axis("column", labels))
    return arrays.stack([column for _, column in found], axis)


def _matrix(it: Invocation, square: bool = False, name: str = "M") -> Node:
    matrix = it.number(name)
    if len(matrix.axes) != 2 or (square and len(set(matrix.shape)) > 1):
        raise it.fail(f"needs a {'square ' * square}matrix")
    return matrix


def _inverse(it: Invocation) -> Node:
    matrix = _matrix(it, square=True)
    rows, columns = matrix.axes
    return arrays.rename(arrays.matrix_function("inverse", matrix, rows, columns), {rows: columns, columns: rows})


def _diag(it: Invocation) -> Node:
    x = it.number()
    if len(x.axes) == 1:
        axis = x.axes[0]
        return op.arranged(op.where(arrays.identity(axis, axis.twin), x, ZERO), (axis, axis.twin))
    rows, columns = _matrix(it, square=True, name="x").axes
    if "plain" not in (rows.kind, columns.kind) and set(rows.labels) == set(columns.labels):
        return by_label(x, columns, rows)
    return arrays.select(x, {columns: positions(rows)})


_SPECIAL: dict[str, Callable[[Invocation], Node]] = {
    "sum": _reduction(arrays.total),
    "prod": _reduction(lambda x, axes: arrays.reduce_over("prod", x, axes)),
    "mean": _reduction(_mean, least=1),
    "var": _reduction(_variance, least=2),
    "sd": _reduction(lambda x, axes: op.sqrt(_variance(x, axes)), least=2),
    "all": _reduction(lambda x, axes: op.compare("==", arrays.total(op.negate(x), axes), 0)),
    "any": _reduction(lambda x, axes: op.compare(">", arrays.total(op.truth(x), axes), 0)),
    "min": _extreme("min", "minimum"),
    "max": _extreme("max", "maximum"),
    "len": lambda it: number(len(it.along(x, 0)) if (x := it.value("x")).axes else 1),
    "round": _round,
    "where": _where,
    "softmax": _softmax,
    "standardize": _standardize,
    "cumsum": _cumsum,
    "diff": _diff,
    "lag": _lag,
    "concat": _concat,
    "repeat": _repeat,
    "range": _range,
    "columns": _columns,
    "transpose": lambda it: op.arranged(matrix := _matrix(it), matrix.axes[::-1]),
    "inverse": _inverse,
    "diag": _diag,
}
