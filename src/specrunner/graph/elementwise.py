"""Elementwise operations on the graph, simplified as they are built so that logarithms stay accurate."""

import math
import operator
from collections.abc import Callable, Hashable, Iterable
from fractions import Fraction
from functools import reduce

from specrunner import budgets
from specrunner.graph.axes import Axis, union
from specrunner.graph.nodes import HALF, INFINITY, MINUS_INFINITY, MINUS_ONE, ONE, TWO, ZERO, Node, intern, number
from specrunner.graph.operations import OPERATIONS, names_where

type Operand = Node | float | Fraction

COMPARISONS = {"lt": operator.lt, "le": operator.le, "eq": operator.eq, "ne": operator.ne}
ELEMENTWISE = names_where(lambda operation: operation.kind == "elementwise")
TRUTHS = names_where(lambda operation: operation.truth)
_BY_SIGN = {operation.sign: name for name, operation in OPERATIONS.items() if operation.sign}
MARKERS = names_where(lambda operation: operation.marker)
# The name given to the logarithm of a constant that was found numerically, and so is not the decimal it prints as.
APPROXIMATE = "≈"


def as_node(value: Operand) -> Node:
    return value if isinstance(value, Node) else number(value)


def rational(node: Node) -> Fraction | None:
    """The exact value of a finite number written in the spec or in a formula; None for any other node."""
    return node.attr if node.op == "number" and isinstance(node.attr, Fraction) else None


def is_approximate(node: Node) -> bool:
    """Whether the node is plus or minus a constant that was found numerically."""
    size = node.args[-1] if node.op == "mul" and node.args[0].literal else node
    return size.op == "exp" and size.args[0].op == "named" and size.args[0].attr == APPROXIMATE


def apply(op: str, *operands: Operand, attr: Hashable = None) -> Node:
    """The node for an elementwise operation, or a simpler node with the same values and axes."""
    args = tuple(map(as_node, operands))
    rule = _SIMPLIFICATIONS.get(op)
    simpler = rule(*args) if rule else None
    axes = union(arg.axes for arg in args)
    return intern(op, args, axes, attr) if simpler is None else spread(simpler, axes)


def spread(node: Node, axes: Iterable[Axis]) -> Node:
    """The same values, repeated along any of `axes` that the node lacks."""
    wanted = tuple(axes)
    return node if all(axis in node.axes for axis in wanted) else arranged(node, union([wanted, node.axes]))


def arranged(node: Node, axes: tuple[Axis, ...]) -> Node:
    """The node with exactly these axes, in this order."""
    return node if node.axes == axes else intern("broadcast", (without_broadcast(node),), axes)


def without_broadcast(node: Node) -> Node:
    """The node without any broadcast around it."""
    return node.args[0] if node.op == "broadcast" else node


def add(*terms: Operand) -> Node:
    """The sum. A long one is a balanced tree, which keeps the graph shallow."""
    nodes = list(map(as_node, terms))
    if len(nodes) > 8:
        return add(add(*nodes[: len(nodes) // 2]), add(*nodes[len(nodes) // 2 :]))
    return reduce(lambda a, b: apply("add", a, b), nodes) if nodes else ZERO


def mul(*factors: Operand) -> Node:
    return reduce(lambda a, b: apply("mul", a, b), map(as_node, factors)) if factors else ONE


def neg(x: Operand) -> Node:
    return mul(MINUS_ONE, x)


def sub(a: Operand, b: Operand) -> Node:
    return add(a, neg(b))


def power(base: Operand, exponent: Operand) -> Node:
    return apply("pow", base, exponent)


def div(a: Operand, b: Operand) -> Node:
    return mul(a, power(b, MINUS_ONE))


def sqrt(x: Operand) -> Node:
    return power(x, HALF)


def square(x: Operand) -> Node:
    return power(x, TWO)


def exp(x: Operand) -> Node:
    return apply("exp", x)


def log(x: Operand) -> Node:
    return apply("log", x)


def scaled(weight: Operand, x: Operand) -> Node:
    """weight * x, but 0 where the weight is 0, even if x is infinite or undefined."""
    return apply("scaled", weight, x)


def where(test: Operand, a: Operand, b: Operand) -> Node:
    return apply("where", test, a, b)


def compare(sign: str, a: Operand, b: Operand) -> Node:
    """1 where `a sign b` holds, else 0. The sign is one of <, <=, >, >=, == and !=."""
    if sign in (">", ">="):
        return compare(sign.replace(">", "<"), b, a)
    return apply(_BY_SIGN[sign], a, b)


def every(*tests: Node) -> Node:
    """The conjunction of the tests."""
    return reduce(lambda a, b: apply("and", a, b), tests, ONE)


def some(*tests: Node) -> Node:
    """The disjunction of the tests."""
    return reduce(lambda a, b: apply("or", a, b), tests, ZERO)


def is_truth(node: Node) -> bool:
    """Whether the node can only be 0 or 1."""
    if node.op in ("broadcast", "gather", "max", "min"):
        return is_truth(node.args[0])
    if node.op == "unknown":
        symbol = node.symbol
        return symbol.discrete and symbol.states is None and symbol.low >= 0 and symbol.high <= 1
    return node.op in TRUTHS or node in (ZERO, ONE)


def truth(node: Node) -> Node:
    """1 where the node is not zero, else 0."""
    return node if node.op in TRUTHS or node in (ZERO, ONE) else apply("ne", node, ZERO)


def negate(test: Node) -> Node:
    """1 where the test is zero, else 0."""
    if test.op in ("lt", "le"):
        return apply("le" if test.op == "lt" else "lt", *reversed(test.args))
    if test.op in ("eq", "ne"):
        return apply("ne" if test.op == "eq" else "eq", *test.args)
    if test.op in ("and", "or"):
        return apply("or" if test.op == "and" else "and", *map(negate, test.args))
    return apply("eq", test, ZERO)


# Simplifications. Each returns a simpler node for the operation on these arguments, or None if it knows of none.


def _folded(combine: Callable[[Fraction, Fraction], Fraction], a: Node, b: Node) -> Node | None:
    """The number that two written numbers combine to; None if either is not one, or the result is too long."""
    x, y = rational(a), rational(b)
    if x is None or y is None:
        return None
    value = combine(x, y)
    return (
        number(value)
        if max(value.numerator.bit_length(), value.denominator.bit_length()) < budgets.MOST_FOLDED_BITS
        else None
    )


def _add(a: Node, b: Node) -> Node | None:
    if without_broadcast(a) is ZERO or without_broadcast(b) is ZERO:
        return b if without_broadcast(a) is ZERO else a
    if {a, b} != {INFINITY, MINUS_INFINITY} and a.op == b.op == "number":
        not_finite = [x for x in (a, b) if rational(x) is None]
        return not_finite[0] if not_finite else _folded(operator.add, a, b)
    for x, y in ((a, b), (b, a)):
        # The logit of an inverse logit.
        if x.op == "softplus" and y.op == "mul" and y is neg(intern("softplus", (neg(x.args[0]),), x.axes)):
            return x.args[0]
    return None


def _mul(a: Node, b: Node) -> Node | None:
    if b.op == "number" and a.op != "number":
        return apply("mul", b, a)
    if without_broadcast(a) is ONE or without_broadcast(b) is ONE:
        return b if without_broadcast(a) is ONE else a
    if b.op == "mul" and (together := _folded(operator.mul, a, b.args[0])):
        return mul(together, b.args[1])
    if a.op == "exp" and b is intern("invlogit", (neg(a.args[0]),), a.axes):
        return apply("invlogit", a.args[0])
    if b in (INFINITY, MINUS_INFINITY) and (factor := rational(a)):
        return number(b.attr * (1 if factor > 0 else -1))
    return _folded(operator.mul, a, b)


def _scaled(weight: Node, x: Node) -> Node | None:
    if without_broadcast(weight) is ZERO or without_broadcast(x) is ZERO:
        return ZERO
    return (
        mul(weight, x)
        if rational(without_broadcast(weight)) is not None or rational(without_broadcast(x)) is not None
        else None
    )


def _pow(base: Node, exponent: Node) -> Node | None:
    if base.op == "exp":
        return exp(mul(exponent, base.args[0]))
    p = rational(exponent)
    if p is None:
        return None
    if p in (0, 1) or base is ONE:
        return base if p else ONE
    small_whole = p.is_integer() and abs(p) <= budgets.HIGHEST_FOLDED_POWER
    if small_whole and rational(base) is not None and (base is not ZERO or p > 0):
        return _folded(lambda x, y: x ** int(y), base, exponent)
    if p == -1 and base.op == "add" and ONE in base.args:
        other = base.args[1] if base.args[0] is ONE else base.args[0]
        if other.op == "exp":
            return apply("invlogit", neg(other.args[0]))
    if base.op == "pow" and (q := rational(base.args[1])) is not None and (q.denominator > 1 or p.denominator == 1):
        # sqrt(v)^2 is v wherever it is defined; a negative v is caught where the argument is checked.
        return power(base.args[0], p * q)
    return None


def _log(x: Node) -> Node | None:
    match x.op:
        case "number":
            return {ONE: ZERO, ZERO: MINUS_INFINITY, INFINITY: INFINITY}.get(x)
        case "exp":
            return x.args[0]
        case "invlogit":
            return neg(apply("softplus", neg(x.args[0])))
        case "normal_cdf":
            return apply("log_normal_cdf", x.args[0])
        case "gamma":
            return apply("lgamma", x.args[0])
        case "broadcast":
            return log(x.args[0])
        case "pow" if (p := rational(x.args[1])) is not None and (p.denominator > 1 or p.numerator % 2):
            return mul(p, log(x.args[0]))
        case "mul" if any(arg.op in ("exp", "invlogit", "normal_cdf") for arg in x.args):
            return add(*map(log, x.args))
    return None


def _log1p(x: Node) -> Node | None:
    if x.op == "mul" and x.args[0] is MINUS_ONE:
        inner = x.args[1]
        if inner.op in ("invlogit", "normal_cdf"):
            return log(apply(inner.op, neg(inner.args[0])))
        if inner.op == "add" and inner.args[0] is ONE:
            return log(neg(inner.args[1]))
    return ZERO if x is ZERO else None


def _floor(x: Node) -> Node | None:
    if x.op != "number":
        return None
    return x if rational(x) is None else number(math.floor(x.attr))


def _where(test: Node, a: Node, b: Node) -> Node | None:
    if (decided := rational(without_broadcast(test))) is not None:
        return a if decided else b
    return a if a is b and test.unknowns else None


def _comparison(op: str) -> Callable[[Node, Node], Node | None]:
    def rule(a: Node, b: Node) -> Node | None:
        if a.op == b.op == "number" and not (math.isnan(a.attr) or math.isnan(b.attr)):
            return ONE if COMPARISONS[op](a.attr, b.attr) else ZERO
        # An unknown is never infinite, but a constant may be.
        certain = op == "le" or (op == "lt" and bool(a.unknowns | b.unknowns))
        return ONE if certain and (a is MINUS_INFINITY or b is INFINITY) else None

    return rule


def _connective(neutral: Node, decisive: Node) -> Callable[[Node, Node], Node | None]:
    """The rule for `and` or `or`: a neutral operand drops out, and a decisive one is the result."""

    def rule(a: Node, b: Node) -> Node | None:
        if decisive in (without_broadcast(a), without_broadcast(b)):
            return decisive
        if without_broadcast(a) is neutral:
            return truth(b)
        return truth(a) if without_broadcast(b) is neutral or a is b else None

    return rule


def _extreme(pick: Callable[..., float], neutral: Node) -> Callable[[Node, Node], Node | None]:
    """The rule for `minimum` or `maximum`."""

    def rule(a: Node, b: Node) -> Node | None:
        if a.op == b.op == "number":
            return number(pick(a.attr, b.attr))
        if a is neutral:
            return b
        return a if b is neutral or a is b else None

    return rule


_SIMPLIFICATIONS: dict[str, Callable[..., Node | None]] = {
    "add": _add,
    "mul": _mul,
    "scaled": _scaled,
    "pow": _pow,
    "log": _log,
    "log1p": _log1p,
    "exp": lambda x: {ZERO: ONE, MINUS_INFINITY: ZERO, INFINITY: INFINITY}.get(x),
    "floor": _floor,
    "lbeta": lambda a, b: neg(log(b if a is ONE else a)) if ONE in (a, b) else None,
    "where": _where,
    "and": _connective(ONE, ZERO),
    "or": _connective(ZERO, ONE),
    "minimum": _extreme(min, INFINITY),
    "maximum": _extreme(max, MINUS_INFINITY),
    **{op: _comparison(op) for op in COMPARISONS},
}
