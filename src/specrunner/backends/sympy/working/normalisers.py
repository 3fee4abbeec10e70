"""The integral of a kernel that is truncated or multiplied by a polynomial, in symbols.

It is the same sum over the polynomial's terms that `numerics.kernel_integral` evaluates.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any

import mpmath
import sympy
from sympy import Add, Expr, S

from specrunner.backends.sympy.notation import expressions as ex
from specrunner.backends.sympy.notation.expressions import Unprintable, applied, name_of
from specrunner.backends.sympy.notation.symbols import Notation
from specrunner.graph.evaluation import constant_value

_HIGHEST_DEGREE = 6
_LONGEST_SERIES = 12
_T = sympy.Symbol("t")


@dataclass(frozen=True)
class Parts:
    """t^a (1 − t)^b exp(Σ powers[p] t^p) Π polynomial^multiplicity, on (lower, upper)."""

    a: Expr
    b: Expr
    powers: tuple[tuple[Expr, Expr], ...]
    polynomials: tuple[tuple[tuple[Expr, ...], Expr], ...]
    lower: Expr
    upper: Expr

    def map(self, change: Callable[[Expr], Expr]) -> "Parts":
        def visit(value: Any) -> Any:
            return tuple(map(visit, value)) if isinstance(value, tuple) else change(value)

        return replace(self, **{field.name: visit(getattr(self, field.name)) for field in fields(self)})


@lru_cache(maxsize=1024)
def log_integral(parts: Parts) -> Expr:
    """The formula assumes that exponentials decay, so confirm it for the data."""
    powers, whole_b = dict(parts.powers), parts.b.is_Integer and parts.b >= 0
    is_beta = not powers and parts.b != 0 and not (whole_b and (parts.lower, parts.upper) != (0, 1))
    coefficients = _coefficients([*parts.polynomials, *[((S.One, S.NegativeOne), parts.b)] * (not is_beta)])
    if is_beta:
        return _beta(parts, coefficients)
    if not powers:
        ends = [
            [0 if x == S.Infinity else _raised(x, parts.a + k) for x in (parts.upper, parts.lower)]
            for k in range(1, len(coefficients) + 1)
        ]
        terms = (
            c * (high - low) / (parts.a + k + 1)
            for k, (c, (high, low)) in enumerate(zip(coefficients, ends, strict=True))
        )
        total = Add(*terms)
        return ex.log(ex.masked(sympy.factor, total) if len(coefficients) <= 3 else total)
    if len(powers) == 1 and parts.lower.is_nonnegative is not False and parts.lower != S.NegativeInfinity:
        ((p, coefficient),) = powers.items()
        return _gamma(parts, coefficients, p, -coefficient)
    if set(powers) <= {1, 2} and 2 in powers and parts.a == 0 and len(coefficients) == 1:
        return _normal(parts, -2 * powers[S(2)], powers.get(S.One, S.Zero)) + ex.log(coefficients[0])
    raise Unprintable


def _coefficients(polynomials: list[tuple[tuple[Expr, ...], Expr]]) -> list[Expr]:
    if not all(count.is_Integer and count >= 0 for _, count in polynomials):
        raise Unprintable
    if sum((len(polynomial) - 1) * count for polynomial, count in polynomials) > _HIGHEST_DEGREE:
        raise Unprintable
    product = sympy.Mul(*(Add(*(c * _T**k for k, c in enumerate(each))) ** count for each, count in polynomials))
    return sympy.Poly(product, _T).all_coeffs()[::-1]


def _raised(x: Expr, p: Expr) -> Expr:
    if x in (0, S.Infinity) and p.is_negative:
        return S.Infinity if x == 0 else S.Zero
    return x if x == S.Infinity else ex.power(x, p)


def _beta(parts: Parts, coefficients: list[Expr]) -> Expr:
    a, b = parts.a + 1, parts.b + 1
    if (parts.lower, parts.upper) == (0, 1):
        moments = Add(*(c * sympy.Mul(*((a + j) / (a + b + j) for j in range(k))) for k, c in enumerate(coefficients)))
        return ex.log(applied("beta", a, b)) + ex.log(
            ex.masked(sympy.factor, moments) if len(coefficients) <= 3 else moments
        )

    def up_to(x: Expr, first: Expr) -> Expr:
        return S.Zero if x == 0 else applied("beta", first, b) if x == 1 else applied("lower_beta", first, b, x)

    return ex.log(
        Add(*(c * (up_to(parts.upper, a + k) - up_to(parts.lower, a + k)) for k, c in enumerate(coefficients)))
    )


def _upper_gamma(shape: Expr, x: Expr) -> Expr:
    if x in (0, S.Infinity):
        return ex.gamma(shape) if x == 0 else S.Zero
    if shape.is_Integer and 0 < shape <= _LONGEST_SERIES:
        return ex.exp(-x) * Add(*(sympy.factorial(shape - 1) / sympy.factorial(j) * x**j for j in range(shape)))
    return applied("upper_gamma", shape, x)


def _gamma(parts: Parts, coefficients: list[Expr], p: Expr, rate: Expr) -> Expr:
    degree = len(coefficients) - 1
    ends = [_raised(x, p) for x in (parts.lower, parts.upper)][:: 1 if p > 0 else -1]
    low, high = (x if x == S.Infinity else rate * x for x in ends)

    def between(shape: Expr) -> Expr:
        if low == 0 and name_of(_upper_gamma(shape, high)) == "upper_gamma":
            return applied("lower_gamma", shape, high)
        return _upper_gamma(shape, low) - _upper_gamma(shape, high)

    # The rate is held as one symbol, or its powers would be multiplied out.
    held = sympy.Dummy(positive=True) if rate.is_Add and degree else rate
    terms = (c * held ** ((degree - k) / p) * between((parts.a + k + 1) / p) for k, c in enumerate(coefficients))
    total = ex.by_function(Add(*terms)).xreplace({held: rate})
    return ex.log(total) - (parts.a + degree + 1) / p * ex.log(rate) - ex.log(abs(p))


def _normal(parts: Parts, precision: Expr, pull: Expr) -> Expr:
    def below(x: Expr) -> Expr:
        if x in (S.Infinity, S.NegativeInfinity):
            return S(int(x == S.Infinity))
        return applied("normal_cdf", (x - ex.tidy(pull / precision)) * sympy.sqrt(precision))

    mass = below(parts.upper) - below(parts.lower)
    return pull**2 / (2 * precision) + (ex.log(2 * S.Pi) - ex.log(precision)) / 2 + ex.log(mass)


_PRECISE: dict[str, Callable[..., Any]] = {
    **{name: getattr(mpmath, name) for name in ("exp", "log", "gamma", "beta", "binomial", "sin", "cos")},
    "pow": mpmath.power,
    "abs": abs,
    "minimum": min,
    "maximum": max,
    "normal_cdf": mpmath.ncdf,
    "lower_gamma": lambda a, x: mpmath.gammainc(a, 0, x),
    "upper_gamma": mpmath.gammainc,
    "lower_beta": lambda a, b, x: mpmath.betainc(a, b, 0, x),
}


def precise_value(x: Expr, notation: Notation) -> float:
    """In enough digits for a closed form that cancels."""

    def visit(part: Expr) -> Any:
        if part.is_Rational:
            return mpmath.mpf(part.p) / part.q
        if name_of(part) in _PRECISE:
            return _PRECISE[name_of(part) or ""](*map(visit, part.args))
        if part.is_Add or part.is_Mul:
            values = [*map(visit, part.args)]
            return mpmath.fsum(values) if part.is_Add else mpmath.mpf(0) if 0 in values else mpmath.fprod(values)
        if part.is_Pow:
            return mpmath.power(*map(visit, part.args))
        return mpmath.mpf(float(constant_value(notation.value_of(part))))

    with mpmath.workdps(100):
        try:
            found = visit(x)
        except (ValueError, ZeroDivisionError, mpmath.libmp.NoConvergence):
            return float("nan")
    return float(found) if isinstance(found, mpmath.mpf) else float("nan")
