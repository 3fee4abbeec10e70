"""SymPy expressions whose functions are inert, and the few simplifications that a derivation needs.

SymPy does the polynomial algebra only. Left to itself it would multiply out 1.0000001^1e9 or Γ(1e7), and rearrange
what a textbook would not. This module is the namespace for operations' `sympy` rules in a derivation.
"""

import itertools
import math
from collections.abc import Callable
from functools import lru_cache

import sympy
from sympy import Add, Expr, Mul, S
from sympy.core.function import AppliedUndef

from specrunner import budgets
from specrunner.backends.sympy.functions import bits, term_count
from specrunner.frozen import frozen


class Unprintable(Exception):
    """The formula is too large to read, or cannot be written in index notation. Only this may end a derivation."""


@frozen
class TextbookFunction:
    """A function that derivations print and the graph lacks. `meaning` is a formula in its arguments a, b and c."""

    latex: str
    meaning: str
    legend: tuple[str, str] | None = None


TEXTBOOK_FUNCTIONS = {
    "binomial": TextbookFunction(r"\binom{#1}{#2}", "exp(lchoose(a, b))"),
    "beta": TextbookFunction(
        r"\mathrm{B}(#1, #2)",
        "exp(lbeta(a, b))",
        (r"\mathrm{B}(k, l) = \Gamma(k) \, \Gamma(l) / \Gamma(k + l)", "the beta function"),
    ),
    "lower_beta": TextbookFunction(
        r"\mathrm{B}(#3; #1, #2)",
        "exp(lbeta(a, b)) * betainc(a, b, c)",
        (r"\mathrm{B}(z; k, l) = \int_0^z u^{k-1} (1 - u)^{l-1} \, du", "the incomplete beta function"),
    ),
    "lower_gamma": TextbookFunction(
        r"\gamma(#1, #2)",
        "gamma(a) * gammainc(a, b)",
        (r"\gamma(k, z) = \int_0^z u^{k-1} e^{-u} \, du", "the lower incomplete gamma function"),
    ),
    "upper_gamma": TextbookFunction(
        r"\Gamma(#1, #2)",
        "gamma(a) * gammaincc(a, b)",
        (r"\Gamma(k, z) = \int_z^\infty u^{k-1} e^{-u} \, du", "the upper incomplete gamma function"),
    ),
}


def applied(name: str, *args: Expr | int) -> Expr:
    """An inert call of an operation of the graph, or of one of the `TEXTBOOK_FUNCTIONS`."""
    return sympy.Function(name)(*args)


def name_of(x: Expr) -> str | None:
    """The function's name, if x is an inert call."""
    return x.func.__name__ if isinstance(x, AppliedUndef) else None


def is_positive(x: Expr) -> bool:
    if name_of(x) in ("sum", "max", "min", "pow"):
        return is_positive(x.args[0])
    return name_of(x) in ("exp", "gamma", "beta", "binomial") or bool(x.is_positive)


def exp(x: Expr) -> Expr:
    return S.One if x == 0 else applied("exp", x)


def gamma(x: Expr) -> Expr:
    return sympy.factorial(x - 1) if x.is_Integer and 0 < x <= 12 else applied("gamma", x)


def beta(a: Expr, b: Expr) -> Expr:
    return applied("beta", a, b)


def polygamma(order: int, x: Expr) -> Expr:
    raise Unprintable


def normal_cdf(x: Expr) -> Expr:
    return applied("normal_cdf", x)


def betainc(a: Expr, b: Expr, x: Expr) -> Expr:
    return applied("betainc", a, b, x)


def gammaincc(shape: Expr, x: Expr) -> Expr:
    return 1 - applied("gammainc", shape, x)


def power(base: Expr, exponent: Expr) -> Expr:
    """SymPy's own power where that is small, and otherwise an inert one."""
    if exponent in (0, 1, -1):
        return base**exponent
    if base in (0, 1):
        return base
    if base.is_number:
        small = base.is_Rational and exponent.is_Rational and abs(exponent) * bits(base) < 60 and exponent.q <= 60
    else:
        small = exponent.is_Rational and abs(exponent) <= budgets.DERIVATION_POWER and exponent.q <= 6
    return base**exponent if small else applied("pow", base, exponent)


def log(x: Expr) -> Expr:
    """The log of a positive expression, as a sum of multiples of the logs of its factors."""
    if x == 1:
        return S.Zero
    if name_of(x) == "exp":
        return x.args[0]
    if x.is_Rational and x.q > 1 and x > 0:
        return log(S(x.p)) - log(S(x.q))
    if (x.is_Pow or name_of(x) == "pow") and (is_positive(x.args[0]) or not x.args[1].is_even):
        return x.args[1] * log(x.args[0]) if is_positive(x.args[0]) or x.args[1].is_number else applied("log", x)
    if x.is_Add and x.is_positive and any(sympy.denom(term).free_symbols for term in x.args):
        x = masked(sympy.together, x)
    if x.is_Add and x.is_positive and len({sympy.denom(term) for term in x.args}) == 1:
        x = masked(sympy.factor_terms, x)
    if x.is_Mul and (positive := [factor for factor in x.args if is_positive(factor)]):
        return Add(*map(log, positive), log(Mul(*(factor for factor in x.args if factor not in positive))))
    return applied("log", x)


def terms_of(x: Expr, opens: Callable[[Expr], bool] = lambda factor: True) -> list[Expr]:
    """The terms of x, with products multiplied out through the factors that `opens` accepts, and powers left whole."""
    if x.is_Add:
        return [term for arg in x.args for term in terms_of(arg, opens)]
    if not x.is_Mul:
        return [x]
    choices = [terms_of(factor, opens) if factor.is_Add and opens(factor) else [factor] for factor in x.args]
    if math.prod(map(len, choices)) > budgets.DERIVATION_EXPANSION_TERMS:
        raise Unprintable
    return [Mul(*chosen) for chosen in itertools.product(*choices)]


def masked(change: Callable[[Expr], Expr], x: Expr) -> Expr:
    """change(x), with every inert call in x held as if it were a symbol."""
    functions = sorted(x.atoms(AppliedUndef), key=str)
    masks = {function: sympy.Symbol(f"function {k}") for k, function in enumerate(functions)}
    return change(x.xreplace(masks)).xreplace({mask: function for function, mask in masks.items()})


@lru_cache(maxsize=1024)
def tidy(x: Expr) -> Expr:
    """The shortest of a few equal forms."""
    return masked(_shortest, x) if x.args else x


def _shortest(x: Expr) -> Expr:
    if term_count(x) > budgets.DERIVATION_EXPANSION_TERMS:
        return x
    expanded = Add(*terms_of(x))
    if all(term.is_Atom or not term.has(Add) for term in Add.make_args(expanded)) and not expanded.has(sympy.Pow):
        return min(expanded, x, sympy.factor_terms(expanded), key=sympy.count_ops)
    return min(expanded, x, *_factored(expanded), key=sympy.count_ops)


def _factored(x: Expr) -> list[Expr]:
    """x factored whole, and factored apart from the terms that stand alone, such as b in b + (x − m)²/2."""
    terms = Add.make_args(x)
    roots = any(not part.exp.is_Integer for part in x.atoms(sympy.Pow))
    if len(terms) > budgets.DERIVATION_FACTORED_TERMS or len(x.free_symbols) > budgets.DERIVATION_FACTORED_SYMBOLS:
        return []
    if roots or x.has(S.Infinity, S.NegativeInfinity, S.NaN, S.ComplexInfinity):
        return []
    alone = [term for term in terms if any(not (x - term).has(symbol) for symbol in term.free_symbols)]
    rest = x - Add(*alone)
    apart = [Add(*alone) + sympy.factor(rest)] if alone and rest.is_Add else []
    return apart if len(alone) > 0 and len(terms) > 4 else [*apart, sympy.factor(x)]


def by_function(x: Expr) -> Expr:
    """x collected by its functions, such as s − 2 + (s + 2) e^−s, with common factors taken out."""

    def collected(plain: Expr) -> Expr:
        content, primitive = sympy.factor_terms(sympy.expand(plain)).as_independent(Add, as_Add=False)
        masks = [symbol for symbol in primitive.free_symbols if symbol.name.startswith("function")]
        return content * sympy.collect(primitive, sorted(masks, key=str), sympy.factor_terms, exact=True)

    return masked(collected, x)
