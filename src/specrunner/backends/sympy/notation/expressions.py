"""SymPy expressions whose functions are inert, and the few simplifications that a derivation needs.

SymPy does the polynomial algebra only. Left to itself it would multiply out 1.0000001^1e9 or Γ(1e7).
"""

import itertools
import math
from collections.abc import Callable
from functools import lru_cache

import sympy
from sympy import Add, Expr, Mul, S
from sympy.core.function import AppliedUndef
from sympy.polys.polyerrors import BasePolynomialError

_MOST_TERMS = 150
_MOST_TO_FACTOR = 40
_HIGHEST_DEGREE = 30


class Unprintable(Exception):
    """There is no formula for this that is worth reading."""


# A derivation that SymPy trips over must not cost the user the answers, which do not depend on it.
FAILURES = (Unprintable, ArithmeticError, TypeError, ValueError, RecursionError, BasePolynomialError)


def applied(name: str, *args: Expr | int) -> Expr:
    """`name` is an operation of the graph, or one of the few more that `printing` knows."""
    return sympy.Function(name)(*args)


def name_of(x: Expr) -> str | None:
    return x.func.__name__ if isinstance(x, AppliedUndef) else None


def is_positive(x: Expr) -> bool:
    if name_of(x) in ("sum", "max", "min", "pow"):
        return is_positive(x.args[0])
    return name_of(x) in ("exp", "gamma", "beta", "binomial") or bool(x.is_positive)


def exp(x: Expr) -> Expr:
    return S.One if x == 0 else applied("exp", x)


def gamma(x: Expr) -> Expr:
    return sympy.factorial(x - 1) if x.is_Integer and 0 < x <= 12 else applied("gamma", x)


def power(base: Expr, exponent: Expr) -> Expr:
    small = exponent.is_Rational and abs(exponent) <= _HIGHEST_DEGREE and exponent.q <= 6
    return base**exponent if (small and not base.is_number) or exponent in (0, 1, -1) else _inert_power(base, exponent)


def _inert_power(base: Expr, exponent: Expr) -> Expr:
    if base in (0, 1) or (
        base.is_Rational and exponent.is_Rational and abs(exponent) * max(abs(base.p), base.q).bit_length() < 60
    ):
        return base if base in (0, 1) else base**exponent
    return applied("pow", base, exponent)


def log(x: Expr) -> Expr:
    """Of a positive expression: a sum of multiples of the logs of its factors."""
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
    """Products multiplied out, through those of their factors that `opens` accepts. Powers stay closed."""
    if x.is_Add:
        return [term for arg in x.args for term in terms_of(arg, opens)]
    if not x.is_Mul:
        return [x]
    choices = [terms_of(factor, opens) if factor.is_Add and opens(factor) else [factor] for factor in x.args]
    if math.prod(map(len, choices)) > _MOST_TERMS:
        raise Unprintable
    return [Mul(*chosen) for chosen in itertools.product(*choices)]


def masked(change: Callable[[Expr], Expr], x: Expr) -> Expr:
    """The change made with every function held as it is."""
    functions = sorted(x.atoms(AppliedUndef), key=str)
    masks = {function: sympy.Symbol(f"function {k}") for k, function in enumerate(functions)}
    return change(x.xreplace(masks)).xreplace({mask: function for function, mask in masks.items()})


def _expanded_size(x: Expr) -> float:
    if x.is_Pow:
        return min(_expanded_size(x.base), 1e6) ** min(abs(float(x.exp)), 30) if x.exp.is_number else math.inf
    return sum(map(_expanded_size, x.args)) if x.is_Add else math.prod(map(_expanded_size, x.args))


@lru_cache(maxsize=1024)
def tidy(x: Expr) -> Expr:
    """The shortest of a few equal forms."""
    return masked(_shortest, x) if x.args else x


def _shortest(x: Expr) -> Expr:
    if _expanded_size(x) > _MOST_TERMS:
        return x
    expanded = Add(*terms_of(x))
    if all(term.is_Atom or not term.has(Add) for term in Add.make_args(expanded)) and not expanded.has(sympy.Pow):
        return min(expanded, x, sympy.factor_terms(expanded), key=sympy.count_ops)
    return min(expanded, x, *_factored(expanded), key=sympy.count_ops)


def _factored(x: Expr) -> list[Expr]:
    """As one product; and with the terms that stand alone, such as b in b + (x − m)²/2, left out of it."""
    terms = Add.make_args(x)
    roots = any(not part.exp.is_Integer for part in x.atoms(sympy.Pow))
    if roots or len(terms) > _MOST_TO_FACTOR or len(x.free_symbols) > 9:
        return []
    alone = [term for term in terms if any(not (x - term).has(symbol) for symbol in term.free_symbols)]
    rest = x - Add(*alone)
    apart = [Add(*alone) + sympy.factor(rest)] if alone and rest.is_Add else []
    return apart if len(alone) > 0 and len(terms) > 4 else [*apart, sympy.factor(x)]


def by_function(x: Expr) -> Expr:
    """A sum of polynomial multiples of functions, such as s − 2 + (s + 2) e^−s, with common factors taken out."""

    def collected(plain: Expr) -> Expr:
        content, primitive = sympy.factor_terms(sympy.expand(plain)).as_independent(Add, as_Add=False)
        masks = [symbol for symbol in primitive.free_symbols if symbol.name.startswith("function")]
        return content * sympy.collect(primitive, sorted(masks, key=str), sympy.factor_terms, exact=True)

    return masked(collected, x)
