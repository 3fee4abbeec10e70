"""A SymPy number in its shortest form, as the spec's language would write it."""

import sympy
from sympy import Add, Expr, Mul, S
from sympy.printing.precedence import precedence
from sympy.printing.str import StrPrinter

from specrunner import budgets
from specrunner.backends.sympy import functions

_NORMAL_CDF = sympy.Function("normal_cdf")
_SPEC_FUNCTIONS = (sympy.exp, sympy.log, sympy.sin, sympy.cos, sympy.atan, sympy.gamma, sympy.erfc)


class SpecPrinter(StrPrinter):
    """SymPy's text with the spec's names for e and the arctangent, and with positive terms first."""

    def _print_Exp1(self, _: Expr) -> str:
        return "exp(1)"

    def _print_atan(self, x: Expr) -> str:
        return f"arctan({self._print(x.args[0])})"

    def _print_Add(self, x: Expr) -> str:
        texts = [(self.parenthesize(term, precedence(x), strict=True), term) for term in x.args]
        terms = sorted((text[0] == "-", self.rank(term, text), text.removeprefix("-")) for text, term in texts)
        joined = "".join((" - " if negative else " + ") + text for negative, _, text in terms)
        return "-" + joined[3:] if terms[0][0] else joined[3:]

    def rank(self, term: Expr, text: str) -> tuple[bool, ...]:
        """The key that orders terms of one sign. A plain number comes first: 1 + exp(-3)."""
        return (not term.is_Rational,)


def shortest_text(x: Expr) -> str | None:
    """The shortest text among a few equal forms of x; None if x is not finite, or a spec lacks one of its functions."""
    undefined = x.has(S.NaN, S.Infinity, S.NegativeInfinity, S.ImaginaryUnit, sympy.Float)
    if undefined or not all(isinstance(call, _SPEC_FUNCTIONS) for call in x.atoms(sympy.Function)):
        return None
    forms = [form for version in _in_normal_cdf(_with_logs_joined(x)) for form in _rearranged(version)]
    return min((SpecPrinter().doprint(form).replace("**", "^") for form in forms), key=len)


def _with_logs_joined(x: Expr) -> Expr:
    """x with its multiples of logarithms as one logarithm, if that is smaller."""
    logs = Add(*(term for term in Add.make_args(x) if isinstance(term.as_coeff_Mul()[1], sympy.log)))
    joined = x - logs + functions.log(functions.exp(logs))
    return x if joined.has(S.NaN, sympy.Float) else min(joined, x, key=functions.bits)


def _in_normal_cdf(x: Expr) -> list[Expr]:
    """x with erfc written by the lower tail of the normal distribution, and by the upper."""
    if not x.has(sympy.erfc):
        return [x]
    return [
        x.replace(sympy.erfc, lambda z: 2 * _NORMAL_CDF(-z * sympy.sqrt(2))),
        x.replace(sympy.erfc, lambda z: 2 - 2 * _NORMAL_CDF(z * sympy.sqrt(2))),
    ]


def _multiplied_out(x: Expr) -> Expr:
    return sympy.expand(x, log=False, power_exp=False, power_base=False)


def _rearranged(x: Expr) -> list[Expr]:
    """x as one ratio and, unless a sum divides it, also multiplied out and as it is.

    `sympy.cancel` is of no use: it takes exp(0.123456789) for a polynomial of degree 123456789.
    """
    if x.is_Atom or functions.term_count(x) > budgets.EXACT_EXPANSION_TERMS:
        return [x]
    if isinstance(x, sympy.log):
        return [sympy.log(form, evaluate=False) for form in _rearranged(x.args[0])]
    top, bottom = sympy.fraction(sympy.together(x))
    if functions.term_count(top) + functions.term_count(bottom) > budgets.EXACT_EXPANSION_TERMS:
        return [x]
    top, bottom = _multiplied_out(top), _multiplied_out(bottom)
    by_size = sorted(Add.make_args(bottom), key=_size)
    # If the top is a multiple of the bottom, that multiple is the ratio of their largest terms.
    multiple = max(Add.make_args(top), key=_size) / by_size[-1]
    if _multiplied_out(multiple * bottom) == top:
        return [multiple]
    ratios = [_ratio(top, bottom, unit) for unit in (by_size[-1], by_size[0])]
    return ratios if bottom.is_Add else [*ratios, _multiplied_out(x), x]


def _ratio(top: Expr, bottom: Expr, unit: Expr) -> Expr:
    """top / bottom with whole coefficients and a positive denominator, in which the term `unit` is a whole number."""
    divisor = unit.as_coeff_Mul()[1] * (1 if _rough_value(bottom) > 0 else -1)
    top, bottom = (Add(*(term / divisor for term in Add.make_args(side))) for side in (top, bottom))
    (top_content, top), (bottom_content, bottom) = top.primitive(), bottom.primitive()
    above, below = (top_content / bottom_content).as_numer_denom()
    ratio = above * top / bottom
    # SymPy would multiply the fraction into a sum.
    return Mul(1 / below, ratio, evaluate=False) if ratio.is_Add and below != 1 else ratio / below


def _rough_value(x: Expr) -> Expr:
    return x.replace(_NORMAL_CDF, functions.normal_cdf).evalf(5)


def _size(term: Expr) -> Expr:
    return abs(_rough_value(term))
