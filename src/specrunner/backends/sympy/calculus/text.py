"""A formula as text that a spec accepts."""

from itertools import combinations

import sympy
from sympy import Add, Expr, Mul, S

from specrunner.backends.sympy.formulas import NoFormula
from specrunner.backends.sympy.spec_text import SpecPrinter
from specrunner.model.expressions.functions.table import FUNCTIONS

_RENAMED = {"loggamma": "lgamma", "Abs": "abs"}


class _Printer(SpecPrinter):
    def _print_Infinity(self, _: Expr) -> str:
        return "inf"

    def _print_NegativeInfinity(self, _: Expr) -> str:
        return "-inf"

    def _print_EulerGamma(self, _: Expr) -> str:
        return "(-digamma(1))"

    def _print_Function(self, x: Expr) -> str:
        name, args = _RENAMED.get(x.func.__name__, x.func.__name__), x.args
        if name == "polygamma" and args[0] in (0, 1):
            name, args = ("digamma", "trigamma")[args[0]], args[1:]
        if name not in FUNCTIONS:
            raise NoFormula
        return f"{name}({self.stringify(args, ', ')})"

    def _print_Mul(self, x: Expr) -> str:
        if sympy.sqrt(2) in x.args and 1 / sympy.sqrt(S.Pi) in x.args:  # SymPy takes a normal density's root apart.
            x = x * sympy.sqrt(2 * S.Pi) / sympy.Symbol("sqrt(2*pi)")
        return super()._print_Mul(x)

    def rank(self, term: Expr, text: str) -> tuple[bool, ...]:
        """A plain number comes last among the terms of its sign: a + k - 1, but 1 - p."""
        return term.is_Rational, "(" in text


def spec_text(x: Expr) -> str:
    """The formula as a textbook would write it. Symbols are named by their own text. Raises `NoFormula`."""
    if x.has(S.NaN, S.ComplexInfinity, S.ImaginaryUnit, sympy.Dummy, sympy.Derivative, sympy.Subs, sympy.Piecewise):
        raise NoFormula
    content, primitive = x.primitive() if x.is_Add and x.is_polynomial() else (S.One, x)
    if content.q > 1:  # SymPy multiplies a fraction into a sum.
        x = content * sympy.Symbol(f"({spec_text(primitive)})")
    return _Printer().doprint(x).replace("**", "^")


def without_overflow(x: Expr) -> Expr:
    """x with each product that holds gamma functions or high powers taken through logarithms, lest it overflow."""
    if not x.has(sympy.gamma) and sum(not part.exp.is_number for part in x.atoms(sympy.Pow)) < 2:
        return x
    logs, rest = [], []
    for factor in Mul.make_args(x):
        base, exponent = factor.as_base_exp()
        if isinstance(base, sympy.gamma):
            logs.append(exponent * sympy.loggamma(base.args[0]))
        elif not exponent.is_number or base is S.Exp1:
            logs.append(exponent * sympy.log(without_overflow(base)))
        else:
            rest.append(factor.func(*map(without_overflow, factor.args)) if factor.args else factor)
    return Mul(*rest, sympy.exp(Add(*logs), evaluate=False)) if logs else Mul(*rest)


def with_binomials(x: Expr) -> Expr:
    """x with each gamma(n + 1) / (gamma(k + 1) gamma(n − k + 1)) as choose(n, k)."""
    x = x.func(*map(with_binomials, x.args)) if x.args and x.has(sympy.gamma) else x
    powers = x.as_powers_dict() if x.is_Mul else {}
    factorials = {base.args[0] - 1: power for base, power in powers.items() if isinstance(base, sympy.gamma)}
    for a, b in combinations(sorted(factorials, key=sympy.count_ops), 2):
        if (power := factorials.get(a + b)) and factorials[a] == factorials[b] == -power:
            ratio = sympy.gamma(a + b + 1) / (sympy.gamma(a + 1) * sympy.gamma(b + 1))
            return x * (sympy.Function("choose")(a + b, a) / ratio) ** power
    return x


def name_text(name: str) -> str:
    """A name as an expression must write it."""
    return name if name.isidentifier() else f"`{name}`"
