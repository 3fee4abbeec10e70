"""Comparisons, choices, steps and corners. Truth is 1 or 0, and a missing value (NaN) stays missing."""

from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.graph.nodes import Node, walk
from specrunner.graph.operations import intervals
from specrunner.graph.operations.entry import (
    UNIT_INTERVAL,
    Compiled,
    Operation,
    Rule,
    WithNode,
    call,
    per_element,
    unary,
    within,
)
from specrunner.numerics.elementary import position_among, same_decimal

# The `attr` of a floor that the sampler differentiates as if it were the identity.
SMOOTHED = "smoothed"


def _can_tie(node: Node) -> bool:
    """Whether the node depends on a discrete value, so that an exact tie has a positive probability."""
    parts = walk(node.args, lambda part: part.unknowns)
    return any(part.symbol.discrete if part.op == "unknown" else part.unknowns and part.op == "floor" for part in parts)


def _compiled_same(c: Any, a: Compiled, b: Compiled) -> Compiled:
    """Whether a and b differ only by rounding, as in `same_decimal`, so that k / 10 == 0.3 holds at k = 3."""
    return c.eq(a, b) | (c.abs(a - b) < budgets.SAME_DECIMAL_TOLERANCE * c.minimum(c.abs(a), c.abs(b)))


def _may_be_undefined(*nodes: Node) -> bool:
    """Whether any of the nodes holds a logarithm, a root or the like of something unknown."""
    return any(
        part.op in ("log", "log1p", "normal_quantile") or (part.op == "pow" and not _is_whole(part.args[1]))
        for part in walk(nodes, lambda part: part.unknowns)
        if part.unknowns
    )


def _is_whole(node: Node) -> bool:
    return node.op == "number" and node.attr % 1 == 0


def _compiled_defined(c: Any, x: Compiled) -> Compiled:
    """False at NaN alone."""
    return c.eq(x, x)


def _compiled_truth(node: Node, c: Any, holds: Compiled, a: Compiled, b: Compiled) -> Compiled:
    """The test as a number: NaN where a side is undefined, unless the other side decides an `and` or an `or`."""
    if not _may_be_undefined(*node.args):
        return holds
    known = _compiled_defined(c, a) & _compiled_defined(c, b)
    if node.op in ("and", "or"):
        known |= c.eq(a, 0) | c.eq(b, 0) if node.op == "and" else (c.abs(a) > 0) | (c.abs(b) > 0)
    return c.switch(known, holds, np.nan)


def _compiled_where(node: Node, c: Any, test: Compiled, a: Compiled, b: Compiled) -> Compiled:
    chosen = c.switch(test, a, b)
    return c.switch(_compiled_defined(c, test), chosen, np.nan) if _may_be_undefined(node.args[0]) else chosen


def _test(name: str, numpy: Rule, condition: Rule, holds: Rule, **rules: Any) -> Operation:
    """An operation with the value 1 or 0, from its SymPy condition and its compiled one."""
    return Operation(
        name,
        ("a", "b"),
        numpy=numpy,
        sympy=lambda s, a, b: s.indicator(condition(s, a, b)),
        compiled=WithNode(lambda node, c, a, b: _compiled_truth(node, c, holds(node, c, a, b), a, b)),
        smoothness="stepped",
        truth=True,
        bounds=rules.pop("bounds", within(UNIT_INTERVAL)),
        **rules,
    )


def _comparison(name: str, sign: str, latex: str, holds: Rule, **rules: Any) -> Operation:
    """`holds` takes a, b and whether they are the same, as arrays or compiled."""

    def numpy(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(a) | np.isnan(b), np.nan, holds(a, b, same_decimal(a, b)))

    def compiled(node: Node, c: Any, a: Compiled, b: Compiled) -> Compiled:
        return holds(a, b, _compiled_same(c, a, b)) if _can_tie(node) else exactly(c, a, b)

    exactly = call("neq" if name == "ne" else name)
    return _test(name, numpy, call(name.title()), compiled, sign=sign, latex=f"#1 {latex} #2", **rules)


def _where(test: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    missing = np.isnan(test)
    chosen = np.where(test != 0, a, b)
    return np.where(missing, np.nan, chosen) if missing.any() else chosen


def _floor(x: np.ndarray) -> np.ndarray:
    nearest = np.rint(x)
    return np.where(same_decimal(x, nearest), nearest, np.floor(x))


def _compiled_floor(node: Node, c: Any, x: Compiled) -> Compiled:
    if node.attr == SMOOTHED:
        return c.with_slopes(c.floor(x), (x, 1))
    if not _can_tie(node):
        return c.floor(x)
    nearest = c.floor(x + 0.5)
    return c.switch(_compiled_same(c, x, nearest), nearest, c.floor(x))


def _compiled_position(node: Node, c: Any, x: Compiled) -> Compiled:
    return sum(_compiled_same(c, x, label) * place for place, label in enumerate(node.attr[1], 1)) - 1


def _marker(name: str) -> Operation:
    return Operation(
        name,
        ("x",),
        numpy=lambda x: x,
        sympy=lambda s, x: x,
        compiled=lambda c, x: x,
        structural=True,
        slopes=("1",),
        linearity="linear",
        increasing=True,
        marker=True,
    )


LOGIC = (
    _comparison("lt", "<", r"\lt", lambda a, b, same: (a < b) & ~same, bounds=intervals.less),
    _comparison("le", "<=", r"\le", lambda a, b, same: (a < b) | same, bounds=intervals.less),
    _comparison("eq", "==", "=", lambda a, b, same: same),
    _comparison("ne", "!=", r"\ne", lambda a, b, same: ~same),
    _test(
        "and",
        lambda a, b: np.where((a == 0) | (b == 0), 0.0, np.abs(np.sign(a) * np.sign(b))),
        lambda s, a, b: s.truth(a) & s.truth(b),
        lambda node, c, a, b: c.neq(a, 0) & c.neq(b, 0),
        bounds=lambda a, b: (
            1.0 * ((a[0] > 0) & (b[0] > 0)),
            np.sign(intervals.magnitude(a)[1] * intervals.magnitude(b)[1]),
        ),
    ),
    _test(
        "or",
        lambda a, b: np.where((np.abs(a) > 0) | (np.abs(b) > 0), 1.0, a + b),
        lambda s, a, b: s.truth(a) | s.truth(b),
        lambda node, c, a, b: c.neq(a, 0) | c.neq(b, 0),
    ),
    Operation(
        "where",
        ("test", "a", "b"),
        numpy=_where,
        sympy=call("where"),
        compiled=WithNode(_compiled_where),
        cost=per_element(1),
        slopes=("0", "where(test, 1, 0)", "where(test, 0, 1)"),
        bounds=intervals.choice,
    ),
    Operation(
        "minimum",
        ("a", "b"),
        numpy=np.minimum,
        sympy=call("Min"),
        compiled=call("minimum"),
        slopes=("a <= b", "b < a"),
        smoothness="kinked",
        branches=("a <= b", "a", "b"),
        increasing=True,
        latex=r"\min(#1, #2)",
        stan="fmin",
    ),
    Operation(
        "maximum",
        ("a", "b"),
        numpy=np.maximum,
        sympy=call("Max"),
        compiled=call("maximum"),
        slopes=("b <= a", "a < b"),
        smoothness="kinked",
        branches=("a >= b", "a", "b"),
        increasing=True,
        latex=r"\max(#1, #2)",
        stan="fmax",
    ),
    unary(
        "abs",
        "where(x < 0, -1, 1)",
        sympy=call("Abs"),
        smoothness="kinked",
        branches=("x >= 0", "x", "-x"),
        bounds=intervals.magnitude,
        latex=r"\left\vert #1 \right\vert",
        summary="The absolute value.",
    ),
    unary(
        "floor",
        None,
        numpy=_floor,
        compiled=WithNode(_compiled_floor),
        smoothness="stepped",
        increasing=True,
        latex=r"\left\lfloor #1 \right\rfloor",
        summary="The largest whole number not above x.",
    ),
    # Where x stands among the labels in `attr[1]`, or -1.
    unary(
        "position",
        None,
        numpy=WithNode(lambda node, x: position_among(node.attr[1], x)),
        sympy=WithNode(lambda node, s, x: s.position_among(node.attr[1], x)),
        compiled=WithNode(_compiled_position),
        smoothness="stepped",
    ),
    _marker("text"),  # codes into the labels in `attr`
    _marker("lag"),  # shifted rows, whose source and step are in `attr`
    _marker("recurring"),  # a value that uses its own past, whose `Recurrence` is `attr`
    _marker("named"),  # prepared data, whose name is `attr`
)
