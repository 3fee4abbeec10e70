"""The graph's elementwise operations on single numbers, as instructions that agree with their NumPy rules."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from specrunner import budgets
from specrunner.graph.nodes import Node
from specrunner.numerics.native.emitter import Emitter
from specrunner.numerics.native.instructions import FORMULAS
from specrunner.numerics.native.vectorised_math import double

# Each rule takes a function that writes one scalar instruction, and then the arguments.
type _Rule = Callable[..., str]

_OTHER_NAMES = {"lgamma": "GammaLn", "digamma": "Psi", "arctan": "ArcTan"}


def _same(of: _Rule, a: str, b: str) -> str:
    """Whether they differ only by rounding."""
    reach = of("Mul", budgets.SAME_DECIMAL_TOLERANCE, of("Minimum", of("Abs", a), of("Abs", b)))
    return of("OR", of("EQ", a, b), of("LT", of("Abs", of("Sub", a, b)), reach))


def _defined(of: _Rule, value: str, *arguments: str) -> str:
    """The value, but NaN if an argument is."""
    for x in arguments:
        value = of("Switch", of("EQ", x, x), value, math.nan)
    return value


def _truth(of: _Rule, x: str) -> str:
    return _defined(of, of("NEQ", x, 0.0), x)


def _logaddexp(of: _Rule, a: str, b: str) -> str:
    gap = of("Switch", of("EQ", a, b), 0.0, of("Abs", of("Sub", a, b)))
    return of("Add", of("Maximum", a, b), of("Log", of("Add", 1.0, of("Exp", of("Neg", gap)))))


def _floor(of: _Rule, x: str) -> str:
    nearest = of("Floor", of("Add", x, 0.5))
    return of("Switch", _same(of, x, nearest), nearest, of("Floor", x))


def _trigamma(of: _Rule, x: str) -> str:
    """To about nine digits, by a difference, since SciPy has no such function to link to."""
    step = of("Mul", 1e-5, x)
    return of("TrueDiv", of("Sub", of("Psi", of("Add", x, step)), of("Psi", of("Sub", x, step))), of("Add", step, step))


_RULES: dict[str, _Rule] = {
    "scaled": lambda of, weight, x: of("Switch", weight, of("Mul", weight, x), 0.0),
    "where": lambda of, test, a, b: _defined(of, of("Switch", test, a, b), test),
    "lt": lambda of, a, b: _defined(of, of("AND", of("LT", a, b), of("Invert", _same(of, a, b))), a, b),
    "le": lambda of, a, b: _defined(of, of("OR", of("LT", a, b), _same(of, a, b)), a, b),
    "eq": lambda of, a, b: _defined(of, _same(of, a, b), a, b),
    "ne": lambda of, a, b: _defined(of, of("Invert", _same(of, a, b)), a, b),
    "and": lambda of, a, b: of("StrongZeroMul", _truth(of, a), _truth(of, b)),
    "or": lambda of, a, b: of("Invert", of("StrongZeroMul", of("Invert", _truth(of, a)), of("Invert", _truth(of, b)))),
    "floor": _floor,
    "logabs": lambda of, x: of("Log", of("Abs", x)),
    "logaddexp": _logaddexp,
    "softplus": lambda of, x: of("Add", of("Maximum", x, 0.0), of("Log1p", of("Exp", of("Neg", of("Abs", x))))),
    "invlogit": lambda of, x: of("Reciprocal", of("Add", 1.0, of("Exp", of("Neg", x)))),
    "normal_cdf": lambda of, x: of("Mul", 0.5, of("Erfc", of("Mul", -math.sqrt(0.5), x))),
}


def _formula_name(op: str) -> str:
    return _OTHER_NAMES.get(op, op.capitalize())


def has_instruction(op: str) -> bool:
    """Whether a loop's step may hold this operation."""
    return op in _RULES or op == "position" or (_formula_name(op) in FORMULAS and op != "sum")


def instruction(code: Emitter, node: Node, arguments: Sequence[str]) -> str:
    """Write the instructions that compute one node from its arguments. Returns its value."""

    def of(name: str, *operands: str | float) -> str:
        return code.scalar(name, *(x if isinstance(x, str) else double(x) for x in operands))

    if not node.args:
        return double(math.pi if node.op == "pi" else float(node.attr))
    if node.op == "position":
        found = double(-1.0)
        for place, label in enumerate(node.attr[1]):
            found = of("Switch", _same(of, arguments[0], double(label)), place, found)
        return _defined(of, found, arguments[0])
    if node.op == "pow" and node.args[1].op == "number" and abs(p := node.args[1].attr) in (Fraction(1, 2), 1, 2):
        value = arguments[0] if abs(p) == 1 else of("Sqr" if abs(p) == 2 else "Sqrt", arguments[0])
        return value if p > 0 else of("Reciprocal", value)
    if node.op == "trigamma":  # only as the slope of digamma
        return _trigamma(of, *arguments)
    return _RULES[node.op](of, *arguments) if node.op in _RULES else of(_formula_name(node.op), *arguments)
