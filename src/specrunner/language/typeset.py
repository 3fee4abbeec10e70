"""Expressions of the spec language as a textbook would print them, in LaTeX."""

from enum import IntEnum
from typing import NamedTuple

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


class _Binds(IntEnum):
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


class _Set(NamedTuple):
    latex: str
    binds: _Binds = _Binds.ATOM


_COMPARISONS = {"<": r"\lt", "<=": r"\le", ">": r"\gt", ">=": r"\ge", "==": "=", "!=": r"\ne"}
_CONNECTIVES = {"|": (r"\mid", _Binds.GIVEN), "or": (r"\lor", _Binds.OR), "and": (r"\land", _Binds.AND)}
_FUNCTIONS = {name: "\\" + name for name in ("exp", "log", "sin", "cos", "min", "max")} | {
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
    return _set(expression).latex


def _set(expression: Expression) -> _Set:
    match expression:
        case Number(value):
            latex = number_latex(value)
            return _Set(latex, _Binds.SUM if value < 0 else _Binds.PRODUCT if "^" in latex else _Binds.ATOM)
        case Label(text):
            return _Set(label_latex(text))
        case Name("inf"):
            return _Set(r"\infty")
        case Name(name):
            return _named(name, [])
        case Everything():
            return _Set(r"\cdot")
        case Index(Name(name), indices):
            return _named(name, [*map(expression_latex, indices)])
        case Index(base, indices):
            return _Set(f"{_bracket(expression_latex(base))}_{{{','.join(map(expression_latex, indices))}}}")
        case ListOf(items):
            shown = [*map(expression_latex, items[:_MOST_ITEMS])]
            if len(items) > _MOST_ITEMS:
                shown[-2:] = [r"\ldots", expression_latex(items[-1])]
            return _Set(_bracket(r",\ ".join(shown), "[]"))
        case Operation(operator, (operand,)):
            if operator == "not":
                return _Set(rf"\lnot {_within(operand, _Binds.PRODUCT)}", _Binds.NOT)
            return _Set(operator + _within(operand, _Binds.PRODUCT), _Binds.SUM)
        case Operation(operator, (left, right)):
            return _binary(operator, left, right)
        case Call():
            return _call(expression)
    raise TypeError(f"cannot typeset {expression!r}")


def _named(name: str, indices: list[str]) -> _Set:
    latex = name_latex(name, indices)
    return _Set(latex, _Binds.SCRIPTED if latex.endswith("^{2}") else _Binds.ATOM)


def _bracket(latex: str, pair: str = "()") -> str:
    tall = any(command in latex for command in (r"\frac", r"\binom", r"\begin", r"\sum", r"\prod"))
    return rf"\left{pair[0]}{latex}\right{pair[1]}" if tall else f"{pair[0]}{latex}{pair[1]}"


def _within(expression: Expression, needed: int) -> str:
    latex, binds = _set(expression)
    return latex if binds >= needed else _bracket(latex)


def _binary(operator: str, left: Expression, right: Expression) -> _Set:
    if operator == "and" and (chain := _chain(left, right)):
        return chain
    if operator in _CONNECTIVES:
        sign, binds = _CONNECTIVES[operator]
        return _Set(f"{_within(left, binds)} {sign} {_within(right, binds)}", binds)
    if operator in _COMPARISONS:
        latex = f"{_within(left, _Binds.SUM)} {_COMPARISONS[operator]} {_within(right, _Binds.SUM)}"
        return _Set(latex, _Binds.COMPARISON)
    if operator == "/":
        return _Set(rf"\frac{{{expression_latex(left)}}}{{{expression_latex(right)}}}", _Binds.FRACTION)
    if operator == "^":
        return _Set(f"{_within(left, _Binds.ATOM)}^{{{expression_latex(right)}}}", _Binds.SCRIPTED)
    if operator in "+-":
        second, binds = _set(right)
        if binds < _Binds.SUM or (binds == _Binds.SUM and (operator == "-" or second.startswith("-"))):
            second = _bracket(second)
        return _Set(f"{_within(left, _Binds.SUM)} {operator} {second}", _Binds.SUM)
    return _product(left, right, _Binds.FRACTION if operator == "@" else _Binds.PRODUCT)


def _product(left: Expression, right: Expression, tightness: _Binds) -> _Set:
    negated = isinstance(left, Operation) and left.operator == "-" and len(left.operands) == 1
    first, second = _within(left, _Binds.SUM if negated else _Binds.PRODUCT), _within(right, tightness)
    # Side by side, 2 and 3 would read as 23, 2 and a half as a mixed number, and two words as one.
    dotted = second[0].isdigit() or second.startswith(r"\frac") or (second.startswith(r"\text") and r"\text" in first)
    return _Set(first + (r" \cdot " if dotted else r" \, ") + second, _Binds.SUM if negated else _Binds.PRODUCT)


def _chain(left: Expression, right: Expression) -> _Set | None:
    """`a < b and b < c` as it was written, `a < b < c`."""
    if not (isinstance(left, Operation) and isinstance(right, Operation)):
        return None
    if not {left.operator, right.operator} <= _COMPARISONS.keys() or left.operands[1] != right.operands[0]:
        return None
    last = _within(right.operands[1], _Binds.SUM)
    return _Set(f"{expression_latex(left)} {_COMPARISONS[right.operator]} {last}", _Binds.COMPARISON)


def _call(call: Call) -> _Set:
    name = call.function.name
    match name, [] if call.named else call.unnamed:
        case _, [only] if name in _ENCLOSURES:
            return _Set(expression_latex(only).join(_ENCLOSURES[name]))
        case _, [only] if name in _SUPERSCRIPTS:
            return _Set(f"{_within(only, _Binds.ATOM)}^{{{_SUPERSCRIPTS[name]}}}", _Binds.SCRIPTED)
        case "sum" | "prod", [only]:
            return _Set(rf"\{name} {_within(only, _Binds.PRODUCT)}", _Binds.SUM)
        case "log1p", [only]:
            return _Set(r"\log" + _bracket(_binary("+", Number(1), only).latex))
        case "choose", [total, chosen]:
            return _Set(rf"\binom{{{expression_latex(total)}}}{{{expression_latex(chosen)}}}")
        case "where", [_, _, _]:
            return _Set(_cases(call), _Binds.SUM)
    return _Set(_FUNCTIONS.get(name, _upright(name)) + _bracket(r",\ ".join(map(_argument, call.arguments))))


def _cases(rest: Expression) -> str:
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
    return f"{_upright(argument.name.name)}={_within(argument.value, _Binds.SUM)}"
