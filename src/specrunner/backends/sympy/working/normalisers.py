"""The integral of a kernel that is truncated or multiplied by a polynomial, arranged as a textbook would have it.

The integral of each term comes from `numerics.quadrature.kernel_integral`.
"""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any

import mpmath
import sympy
from sympy import Add, Expr, S

from specrunner import budgets
from specrunner.backends.sympy.notation import expressions as ex
from specrunner.backends.sympy.notation.expressions import Unprintable, applied, name_of
from specrunner.backends.sympy.notation.symbols import Notation
from specrunner.frozen import frozen
from specrunner.graph.evaluation import constant_value
from specrunner.numerics.quadrature.kernel_integral import integral_of_term, polynomial_product


@frozen
class KernelFormulas:
    """t^a (1 − t)^b exp(Σ powers[p] t^p) Π polynomial^multiplicity, on (lower, upper)."""

    a: Expr
    b: Expr
    powers: tuple[tuple[Expr, Expr], ...]
    polynomials: tuple[tuple[tuple[Expr, ...], Expr], ...]
    lower: Expr
    upper: Expr

    def map(self, change: Callable[[Expr], Expr]) -> "KernelFormulas":
        def visit(value: Any) -> Any:
            return tuple(map(visit, value)) if isinstance(value, tuple) else change(value)

        return replace(self, **{field.name: visit(getattr(self, field.name)) for field in fields(self)})


@lru_cache(maxsize=1024)
def log_integral(parts: KernelFormulas) -> Expr:
    """The log of the kernel's integral. It assumes that exponentials decay, so confirm it for the data."""
    powers, is_whole = dict(parts.powers), parts.b.is_Integer and parts.b >= 0
    on_unit_interval = (parts.lower, parts.upper) == (0, 1)
    if not powers and parts.b != 0 and (on_unit_interval or not is_whole):
        coefficients = _coefficients(parts.polynomials)
        if on_unit_interval:
            return _log_beta_moments(parts.a + 1, parts.b + 1, coefficients)
        return ex.log(_sum_of_terms(parts, coefficients, parts.b + 1))
    # Here (1 − t)^b is one more polynomial.
    coefficients = _coefficients([*parts.polynomials, ((S.One, S.NegativeOne), parts.b)])
    if not powers:
        return ex.log(_factored_if_short(_sum_of_terms(parts, coefficients), coefficients))
    if len(powers) == 1 and parts.lower.is_nonnegative is not False and parts.lower != S.NegativeInfinity:
        ((p, coefficient),) = powers.items()
        return _log_gamma_integral(parts, coefficients, p, -coefficient)
    if set(powers) <= {1, 2} and 2 in powers and parts.a == 0 and len(coefficients) == 1:
        return _log_normal_integral(parts, -2 * powers[S(2)], powers.get(S.One, S.Zero)) + ex.log(coefficients[0])
    raise Unprintable


def _coefficients(polynomials: Sequence[tuple[tuple[Expr, ...], Expr]]) -> list[Expr]:
    """The coefficients of the polynomials' product, lowest power first."""
    if not all(count.is_Integer and count >= 0 for _, count in polynomials):
        raise Unprintable
    if sum((len(each) - 1) * count for each, count in polynomials) > budgets.DERIVATION_POLYNOMIAL_DEGREE:
        raise Unprintable
    listed = [x for each, count in polynomials for x in (count, *each)]
    return [*map(sympy.expand, polynomial_product([len(each) for each, _ in polynomials], listed))]


class _Inert:
    """The functions in which `integral_of_term` is written, as a derivation prints them."""

    log = staticmethod(ex.log)

    @staticmethod
    def power(x: Expr, p: Expr) -> Expr:
        """x^p. With a symbol for p, a power of 0 or of infinity is taken to vanish, as in a finite integral."""
        if x not in (0, S.Infinity):
            return ex.power(x, p)
        return x**p if p.is_number else S.Zero

    @staticmethod
    def beta_between(a: Expr, b: Expr, lower: Expr, upper: Expr) -> Expr:
        def up_to(x: Expr) -> Expr:
            return S.Zero if x == 0 else ex.beta(a, b) if x == 1 else applied("lower_beta", a, b, x)

        return up_to(upper) - up_to(lower)

    @staticmethod
    def gamma_between(shape: Expr, lower: Expr, upper: Expr) -> Expr:
        if lower == 0 and name_of(_upper_gamma(shape, upper)) == "upper_gamma":
            return applied("lower_gamma", shape, upper)
        return _upper_gamma(shape, lower) - _upper_gamma(shape, upper)


def _upper_gamma(shape: Expr, x: Expr) -> Expr:
    if x == 0:
        return ex.gamma(shape)
    if x.has(S.Infinity):
        return S.Zero
    if shape.is_Integer and 0 < shape <= budgets.DERIVATION_SERIES_TERMS:
        return ex.exp(-x) * Add(*(sympy.factorial(shape - 1) / sympy.factorial(j) * x**j for j in range(shape)))
    return applied("upper_gamma", shape, x)


def _sum_of_terms(parts: KernelFormulas, coefficients: list[Expr], b: Expr = S.One) -> Expr:
    """∫ t^a (1 − t)^(b − 1) Σ coefficients[k] t^k dt."""
    bounds = parts.lower, parts.upper
    return Add(*(c * integral_of_term(_Inert, parts.a + k + 1, b, 0, 1, *bounds) for k, c in enumerate(coefficients)))


def _factored_if_short(total: Expr, coefficients: list[Expr]) -> Expr:
    return ex.masked(sympy.factor, total) if len(coefficients) <= 3 and not total.has(S.Infinity, S.NaN) else total


def _log_beta_moments(a: Expr, b: Expr, coefficients: list[Expr]) -> Expr:
    """The log of B(a, b) times the polynomial's mean under Beta(a, b)."""
    mean = Add(*(c * sympy.Mul(*((a + j) / (a + b + j) for j in range(k))) for k, c in enumerate(coefficients)))
    return ex.log(ex.beta(a, b)) + ex.log(_factored_if_short(mean, coefficients))


def _log_gamma_integral(parts: KernelFormulas, coefficients: list[Expr], p: Expr, rate: Expr) -> Expr:
    """The log of the integral with exp(−rate t^p), over the highest power of the rate as a common denominator."""
    degree = len(coefficients) - 1
    # The rate is held as one symbol, or its powers would be multiplied out.
    held = sympy.Dummy(positive=True) if rate.is_Add and degree else rate
    terms = []
    for k, c in enumerate(coefficients):
        s = parts.a + k + 1
        integral = integral_of_term(_Inert, s, S.One, rate, p, parts.lower, parts.upper)
        terms.append(c * held ** ((degree - k) / p) * (integral * abs(p) * ex.power(rate, s / p)))
    total = ex.by_function(Add(*terms)).xreplace({held: rate})
    return ex.log(total) - (parts.a + degree + 1) / p * ex.log(rate) - ex.log(abs(p))


def _log_normal_integral(parts: KernelFormulas, precision: Expr, pull: Expr) -> Expr:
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
    "lower_gamma": lambda a, x: mpmath.gammainc(a, 0, x) if x >= 0 else mpmath.nan,
    "upper_gamma": lambda a, x: mpmath.gammainc(a, x) if x >= 0 else mpmath.nan,
    "lower_beta": lambda a, b, x: mpmath.betainc(a, b, 0, x),
}


def precise_value(x: Expr, notation: Notation) -> float:
    """The formula's value for the data, in enough digits for one that cancels; NaN if mpmath has none."""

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

    with mpmath.workdps(budgets.DERIVATION_CHECK_DIGITS):
        try:
            found = visit(x)
        except (ValueError, ZeroDivisionError, mpmath.libmp.NoConvergence):
            return float("nan")
    return float(found) if isinstance(found, mpmath.mpf) else float("nan")
