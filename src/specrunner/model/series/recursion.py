"""Derived values that use their own past, as one loop."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from specrunner import limits
from specrunner.errors import SpecError, listed
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rebuild, rewriter
from specrunner.graph.axes import Axis, union
from specrunner.graph.bounds import random_point
from specrunner.graph.evaluation import evaluate, whole_values
from specrunner.graph.gaps import lag_stopgap
from specrunner.graph.labels import codes_of
from specrunner.graph.loops.build import NotOneStep, carried, loop
from specrunner.graph.nodes import Node, Symbol, unknown, walk
from specrunner.language import syntax
from specrunner.model.expressions.lowering import lower, lower_number
from specrunner.model.expressions.scope import Scope
from specrunner.model.series.lags import is_recursion


@dataclass(eq=False)
class Recurrence:
    """The `attr` of a recurring value. Its `formula` gives each row from earlier ones, as the spec wrote it."""

    name: str
    time: Axis
    formula: Node


def order_of_rows(lags: Sequence[Node], statement: syntax.Statement) -> tuple[Axis, np.ndarray]:
    """The axis along which these lags look back, and its positions group by group. They must agree on both."""
    ways = {(lag.attr[0].axes[0], lag.attr[2:]) for lag in lags}
    if len(ways) > 1:
        hint = "Give each of them the same by= and over=."
        raise SpecError(statement.value.span, "These lags of the series' own past run along different rows.", hint)
    ((time, groups),) = ways
    if (longest := max(lag.attr[1] for lag in lags)) > limits.RECURSIVE_LAG:
        message = f"A lag of {longest} rows is too long for a recursion: the limit is {limits.RECURSIVE_LAG}."
        raise SpecError(statement.value.span, message)
    return time, np.lexsort([np.arange(len(time)), *map(whole_values, groups)])


def recurrences_under(roots: Iterable[Node]) -> list[Node]:
    """The recurring values that these nodes use, also through each other's formulas."""
    found, pending = list[Node](), list(roots)
    while more := [node for node in walk(pending) if node.op == "recurring" and node not in found]:
        found, pending = found + more, [node.attr.formula for node in more]
    return found


def derived_values(statements: Sequence[syntax.Statement], scope: Scope) -> dict[str, Node]:
    """The values, by name, of one statement under `derived`, or of several that use each other's past."""
    if is_recursion(statements):
        return _recursive_values(statements, scope)
    return {statement.targets[0].name.name: lower(statement.value, scope) for statement in statements}


def _recursive_values(statements: Sequence[syntax.Statement], scope: Scope) -> dict[str, Node]:
    """The values, by name, of statements that use each other's past. They come in the order of one row."""
    names, first = [statement.targets[0].name.name for statement in statements], statements[0]
    _refuse_picking(statements, names)
    axes = _likely_axes(statements, names, scope)
    for _ in range(2):
        stand_ins = [unknown(Symbol(name, region="placeholder"), axes) for name in names]
        formulas = _lowered(statements, dict(zip(names, stand_ins, strict=True)), replace(scope, requirements=[]))
        if set(found := union(formula.axes for formula in formulas)) <= set(axes):
            break
        axes = found
    try:
        time, series = _looped(dict(zip(stand_ins, formulas, strict=True)), first)
    except NotOneStep as obstacle:
        hint = "A series can use its own past through lag, with arithmetic, where, and functions such as exp and abs."
        what = f"the function {obstacle.op}" if obstacle.op in op.ELEMENTWISE else "several of its elements at once"
        raise SpecError(first.value.span, f"The recursion of {listed(names)} cannot use {what}.", hint) from None
    _refuse_undefined(series, names, first)
    records = [Recurrence(name, time, formula) for name, formula in zip(names, formulas, strict=True)]
    values = {r.name: op.apply("recurring", op.arranged(x, axes), attr=r) for r, x in zip(records, series, strict=True)}
    for record, formula in zip(records, _lowered(statements, values, scope), strict=True):
        record.formula = formula
    return values


def _lowered(statements: Sequence[syntax.Statement], values: dict[str, Node], scope: Scope) -> list[Node]:
    return [lower_number(each.value, replace(scope, values=scope.values | values)) for each in statements]


def _refuse_picking(statements: Sequence[syntax.Statement], names: Sequence[str]) -> None:
    for part in (part for statement in statements for part in statement.value.walk()):
        if isinstance(part, syntax.Index) and any(syntax.Name(name) in part.base.walk() for name in names):
            hint = "Within its own recursion, reach the past through lag."
            raise SpecError(part.span, f"{part.base.source} is not yet complete, so it cannot be indexed.", hint)


def _likely_axes(statements: Sequence[syntax.Statement], names: Sequence[str], scope: Scope) -> tuple[Axis, ...]:
    """The rows of the data, if the statements run along those; or else the axes of the largest array that they use."""
    parts = [part for statement in statements for part in statement.value.walk()]
    used = [scope.values[p.name] for p in parts if isinstance(p, syntax.Name) and p.name in scope.values]
    across = any(
        isinstance(part, syntax.Call) and part.function.name == "lag" and "over" in part.named for part in parts
    )
    rows = None if across else scope.book.rows
    if rows and all(not value.axes or rows in value.axes for value in used if value.size >= len(rows)):
        return (rows,)
    if not (axes := max((codes_of(value) for value in used), key=lambda x: x.size, default=op.as_node(0)).axes):
        hint = "Use a column of the data in it."
        raise SpecError(statements[0].value.span, f"Nothing says how many rows {names[0]} has.", hint)
    return axes


def _looped(formulas: dict[Node, Node], statement: syntax.Statement) -> tuple[Axis, list[Node]]:
    """The axis of time, and the series that the formulas give their stand-ins."""
    lags = [node for node in walk(formulas.values()) if node.op == "lag" and node.unknowns & formulas.keys()]
    time, order = order_of_rows(lags, statement)
    registers: dict[Node, list[Node]] = {}  # for each lagged value, what holds it 1, 2, ... steps back

    @cache
    def in_one_step(node: Node) -> Node:
        if node in formulas:
            return in_one_step(formulas[node])
        if node.unknowns.isdisjoint(formulas):
            return node
        if node.op == "broadcast":
            return in_one_step(node.args[0])
        if node.op not in op.ELEMENTWISE:
            raise NotOneStep(node.op)
        if node.op != "lag":
            return rebuild(node, tuple(map(in_one_step, node.args)))
        (is_first, first, shifted), (source, steps, *_) = node.args[0].args, node.attr
        if source.unknowns.isdisjoint(formulas):
            return op.where(is_first, in_one_step(first), shifted)
        held = registers.setdefault(source, [])
        held += [carried() for _ in range(steps - len(held))]
        return op.where(is_first, in_one_step(first), held[steps - 1])

    wanted, latest = list(map(in_one_step, formulas)), dict[Node, Node]()
    while sources := [source for source in registers if source not in latest]:
        latest |= {source: in_one_step(source) for source in sources}
    updates = {x: y for source, held in registers.items() for x, y in zip(held, [latest[source], *held], strict=False)}
    return time, loop(updates, wanted, time, order)


def _refuse_undefined(series: Sequence[Node], names: Sequence[str], statement: syntax.Statement) -> None:
    """Refuse a recursion that has no start: one undefined row would leave all later ones undefined."""
    for name, value in zip(names, series, strict=True):
        if patch := lag_stopgap([value]):
            point = random_point(value.unknowns)
            plain, patched = (np.isnan(evaluate(x, point, 1)) for x in (value, rewriter(patch)(value)))
            if plain.all() and not patched.all():
                hint = "Give each lag the value before row 0, as in lag(e, first=0), or write where(row == 0, ...)."
                raise SpecError(
                    statement.value.span, f"{name} has no first value, so none of its rows is defined.", hint
                )
