"""A call of any of the language's functions, to its graph."""

from collections.abc import Callable

from specrunner.graph import elementwise as op
from specrunner.graph.formulas import formula
from specrunner.graph.labels import with_levels
from specrunner.graph.nodes import Node
from specrunner.language import syntax
from specrunner.language.functions import FUNCTIONS
from specrunner.model.expressions.broadcasting import settled
from specrunner.model.expressions.functions import design, series, shapes
from specrunner.model.expressions.functions.invocation import Invocation
from specrunner.model.expressions.functions.reductions import REDUCTIONS, Lowering
from specrunner.model.expressions.scope import Scope, bind, of_one_kind


def call_function(written: syntax.Call, scope: Scope, lower: Callable[[syntax.Expression, Scope], Node]) -> Node:
    """The value of a call. `lower` gives the graph of an argument."""
    function = FUNCTIONS[written.function.name]
    call = Invocation(written, scope, lower, {} if function.arguments == ("...",) else bind(written, function))
    if function.formula:
        values = call.meet(*map(call.number, function.arguments))
        return formula(function.formula, dict(zip(function.arguments, values, strict=True)))
    return settled(_LOWERINGS[function.name](call), written.span)


def _round(call: Invocation) -> Node:
    scale = op.power(10, call.whole("digits"))
    x = op.mul(call.number(), scale)
    magnitude = op.apply("floor", op.add(op.apply("abs", x), 0.5))
    return op.div(op.where(op.compare("<", x, 0), op.neg(magnitude), magnitude), scale)


def _where(call: Invocation) -> Node:
    test, *branches = call.meet(call.number("test"), call.value("a"), call.value("b"))
    branches, levels = of_one_kind(branches, [call.written["a"], call.written["b"]])
    return with_levels(op.where(op.truth(test), *branches), levels)


_LOWERINGS: dict[str, Lowering] = {
    **REDUCTIONS,
    "round": _round,
    "where": _where,
    "lag": series.lag,
    "diff": series.diff,
    "cumsum": series.cumsum,
    "columns": design.columns,
    "levels": design.levels,
    "concat": shapes.concat,
    "repeat": shapes.repeat,
    "range": shapes.whole_range,
    "transpose": shapes.transpose,
    "inverse": shapes.inverse,
    "diag": shapes.diag,
}
