"""Expressions of the spec language as a textbook would print them, in LaTeX."""

import re
from enum import IntEnum
from typing import NamedTuple

from specrunner.frozen import frozen
from specrunner.language.syntax import (
    Argument,
    Call,
    Everything,
    Expression,
    Index,
    Label,
    ListOf,
    Name,
    Number,
    Operation,
)
from specrunner.language.typeset_names import label_latex, name_latex, number_latex


class _Precedence(IntEnum):
    """How tightly a piece holds together; it is bracketed where something tighter is needed."""

    GIVEN = 0
    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    SUM = 5
    PRODUCT = 6
    FRACTION = 7
    SCRIPTED = 8
    ATOM = 9


@frozen
class Shown(Number):
    """A number that is printed as this LaTeX. With NaN for its value, it is a mere symbol."""

    latex: str


class _Typeset(NamedTuple):
    latex: str
    precedence: _Precedence = _Precedence.ATOM


_COMPARISONS = {"<": r"\lt", "<=": r"\le", ">": r"\gt", ">=": r"\ge", "==": "=", "!=": r"\ne"}
_CONNECTIVES = {"|": (r"\mid", _Precedence.GIVEN), "or": (r"\lor", _Precedence.OR), "and": (r"\land", _Precedence.AND)}
_FUNCTIONS = {name: "\\" + name for name in ("exp", "log", "sin", "cos", "tan", "arctan", "tanh", "min", "max")} | {
    "log10": r"\log_{10}",
    "invlogit": r"\mathrm{logit}^{-1}",
    "normal_cdf": r"\Phi",
    "normal_quantile": r"\Phi^{-1}",
    "gamma": r"\Gamma",
    "lgamma": r"\log \Gamma",
}
_ENCLOSURES = {
    "sqrt": (r"\sqrt{", "}"),
    "abs": (r"\left\vert ", r" \right\vert"),
    "floor": (r"\left\lfloor ", r" \right\rfloor"),
    "mean": (r"\overline{", "}"),
}
_SUPERSCRIPTS = {"transpose": r"\top", "inverse": "-1"}
_MOST_ITEMS = 12


def expression_latex(expression: Expression) -> str:
    return _typeset(expression).latex


def _typeset(expression: Expression) -> _Typeset:
    match expression:
        case Shown(_, latex):
            return _Typeset(latex, _precedence_of(latex))
        case Number(value):
            latex = number_latex(value)
            return _Typeset(
                latex, _Precedence.SUM if value < 0 else _Precedence.PRODUCT if "^" in latex else _Precedence.ATOM
            )
        case Label(text):
            return _Typeset(label_latex(text))
        case Name("inf"):
            return _Typeset(r"\infty")
        case Name(name):
            return _named(name, [])
        case Everything():
            return _Typeset(r"\cdot")
        case Index(Name(name), indices):
            return _named(name, [*map(expression_latex, indices)])
        case Index(base, indices):
            return _Typeset(f"{bracketed(expression_latex(base))}_{{{','.join(map(expression_latex, indices))}}}")
        case ListOf(items):
            shown = [*map(expression_latex, items[:_MOST_ITEMS])]
            if len(items) > _MOST_ITEMS:
                shown[-2:] = [r"\ldots", expression_latex(items[-1])]
            return _Typeset(bracketed(r",\ ".join(shown), "[]"))
        case Operation(operator, (operand,)):
            if operator == "not":
                return _Typeset(rf"\lnot {_operand(operand, _Precedence.PRODUCT)}", _Precedence.NOT)
            return _Typeset(operator + _operand(operand, _Precedence.PRODUCT), _Precedence.SUM)
        case Operation(operator, (left, right)):
            return _binary(operator, left, right)
        case Call():
            return _call(expression)
    raise TypeError(f"cannot typeset {expression!r}")


def _precedence_of(latex: str) -> _Precedence:
    """How tightly a number or a symbol holds together."""
    if latex.startswith("-"):
        return _Precedence.SUM
    if latex.startswith(r"\frac"):
        return _Precedence.FRACTION
    if "10^" in latex and latex[0].isdigit():
        return _Precedence.PRODUCT
    return _Precedence.SCRIPTED if latex.endswith("'") or ("^" in latex and latex.endswith("}")) else _Precedence.ATOM


def _named(name: str, indices: list[str]) -> _Typeset:
    latex = name_latex(name, indices)
    return _Typeset(latex, _Precedence.SCRIPTED if latex.endswith("^{2}") else _Precedence.ATOM)


def bracketed(latex: str, pair: str = "()") -> str:
    """The LaTeX between a pair of brackets, which grow with a fraction or a sum."""
    tall = any(command in latex for command in (r"\frac", r"\binom", r"\begin", r"\sum", r"\prod"))
    return rf"\left{pair[0]}{latex}\right{pair[1]}" if tall else f"{pair[0]}{latex}{pair[1]}"


def _operand(expression: Expression, needed: int) -> str:
    """The LaTeX of an operand, in brackets if its precedence is lower than `needed`."""
    latex, precedence = _typeset(expression)
    return latex if precedence >= needed else bracketed(latex)


def _binary(operator: str, left: Expression, right: Expression) -> _Typeset:
    if operator == "and" and (chain := _chain(left, right)):
        return chain
    if operator in _CONNECTIVES:
        sign, precedence = _CONNECTIVES[operator]
        return _Typeset(f"{_operand(left, precedence)} {sign} {_operand(right, precedence)}", precedence)
    if operator in _COMPARISONS:
        latex = f"{_operand(left, _Precedence.SUM)} {_COMPARISONS[operator]} {_operand(right, _Precedence.SUM)}"
        return _Typeset(latex, _Precedence.COMPARISON)
    if operator == "/":
        return _Typeset(rf"\frac{{{expression_latex(left)}}}{{{expression_latex(right)}}}", _Precedence.FRACTION)
    if operator == "^":
        return _Typeset(f"{_operand(left, _Precedence.ATOM)}^{{{_exponent(right)}}}", _Precedence.SCRIPTED)
    if operator in "+-":
        second, precedence = _typeset(right)
        if precedence < _Precedence.SUM or (
            precedence == _Precedence.SUM and (operator == "-" or second.startswith("-"))
        ):
            second = bracketed(second)
        return _Typeset(f"{_operand(left, _Precedence.SUM)} {operator} {second}", _Precedence.SUM)
    return _product(left, right, _Precedence.FRACTION if operator == "@" else _Precedence.PRODUCT)


def _exponent(power: Expression) -> str:
    """The LaTeX of a power, with −3/2 for a small built-up fraction."""
    return re.sub(r"^(-?)\\frac\{(-?\w+'?)\}\{(\w+'?)\}$", r"\1\2/\3", expression_latex(power))


def _product(left: Expression, right: Expression, tightness: _Precedence) -> _Typeset:
    negated = isinstance(left, Operation) and left.operator == "-" and len(left.operands) == 1
    first, second = _operand(left, _Precedence.SUM if negated else _Precedence.PRODUCT), _operand(right, tightness)
    # Side by side, 2 and 3 would read as 23, 2 and a half as a mixed number, and two words as one.
    dotted = second[0].isdigit() or second.startswith(r"\frac") or (second.startswith(r"\text") and r"\text" in first)
    return _Typeset(
        first + (r" \cdot " if dotted else r" \, ") + second, _Precedence.SUM if negated else _Precedence.PRODUCT
    )


def _chain(left: Expression, right: Expression) -> _Typeset | None:
    """`a < b and b < c` as it was written, `a < b < c`."""
    if not (isinstance(left, Operation) and isinstance(right, Operation)):
        return None
    if not {left.operator, right.operator} <= _COMPARISONS.keys() or left.operands[1] != right.operands[0]:
        return None
    last = _operand(right.operands[1], _Precedence.SUM)
    return _Typeset(f"{expression_latex(left)} {_COMPARISONS[right.operator]} {last}", _Precedence.COMPARISON)


def _call(call: Call) -> _Typeset:
    name = call.function.name
    match name, [] if call.named else call.unnamed:
        case _, [only] if name in _ENCLOSURES:
            return _Typeset(expression_latex(only).join(_ENCLOSURES[name]))
        case _, [only] if name in _SUPERSCRIPTS:
            return _Typeset(f"{_operand(only, _Precedence.ATOM)}^{{{_SUPERSCRIPTS[name]}}}", _Precedence.SCRIPTED)
        case "sum" | "prod", [only]:
            return _Typeset(rf"\{name} {_operand(only, _Precedence.PRODUCT)}", _Precedence.SUM)
        case "log1p", [only]:
            return _Typeset(r"\log" + bracketed(_binary("+", Number(1), only).latex))
        case "choose", [total, chosen]:
            return _Typeset(rf"\binom{{{expression_latex(total)}}}{{{expression_latex(chosen)}}}")
        case "where", [_, _, _]:
            return _Typeset(_cases(call), _Precedence.SUM)
    return _Typeset(_FUNCTIONS.get(name, _upright(name)) + bracketed(r",\ ".join(map(_argument, call.arguments))))


def _cases(rest: Expression) -> str:
    """A `where`, and any that follow in its last argument, as one list of cases."""
    lines = []
    while isinstance(rest, Call) and rest.function.name == "where" and len(rest.unnamed) == 3:
        test, value, rest = rest.unnamed
        lines.append(rf"{expression_latex(value)} & \text{{if }} {expression_latex(test)} \\ ")
    return rf"\begin{{cases}} {''.join(lines)}{expression_latex(rest)} & \text{{otherwise}} \end{{cases}}"


def _upright(name: str) -> str:
    return rf"\mathrm{{{name}}}" if name.isascii() and name.isalnum() else label_latex(name)


def _argument(argument: Argument) -> str:
    if argument.name is None:
        return expression_latex(argument.value)
    return f"{_upright(argument.name.name)}={_operand(argument.value, _Precedence.SUM)}"
