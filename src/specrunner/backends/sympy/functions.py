"""SymPy's functions under a bound on size: the namespace in which an operation's `sympy` rule is evaluated.

Left to itself, SymPy would multiply out 1.0000001^1e9 or Γ(1e7). Here the size of such a result is estimated first.
Past the bound, a power is a Float and a special function is NaN. Any name that is not defined here is SymPy's own.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import sympy
from sympy import Add, Expr, Mul, Piecewise, S

from specrunner import budgets
from specrunner.numerics.quadrature.kernel_integral import KernelForm, integral_of_term, polynomial_product

_BITS_OF_A_PART = 4  # so that the bound on bits also bounds the number of parts
_LARGEST_TRIAL_DIVISOR = 2000


def __getattr__(name: str) -> Any:
    return getattr(sympy, name)


@lru_cache(maxsize=8192)
def bits(x: Expr) -> float:
    """An estimate of the size that x would have if SymPy multiplied out its numbers."""
    if x.is_Rational:
        return max(abs(x.p), x.q).bit_length()
    parts = sum(bits(arg) + _BITS_OF_A_PART for arg in x.args)
    if x.is_Pow and x.is_number:
        return parts + _bits_of_power(*x.args)
    if isinstance(x, sympy.exp) and x.is_number:
        return parts + _bits_of_power(S.Exp1, x.exp)
    coefficient, rest = x.as_coeff_Mul() if x.is_Mul else (S.One, x)
    if x.is_Mul and isinstance(rest, sympy.log) and rest.is_number:
        return parts + bits(rest.args[0]) * abs(float(coefficient))
    return parts + 2


def _bits_of_power(base: Expr, exponent: Expr) -> float:
    """To take the q-th root of a fraction, SymPy raises its prime factors to powers of up to q."""
    root = exponent.q - 1 if base.is_Rational and exponent.is_Rational else 1
    return bits(base) * max(abs(float(exponent)), min(root, budgets.EXACT_NUMBER_BITS))


def term_count(x: Expr) -> float:
    """An upper bound on the number of terms in x, or in any part of it, once it is multiplied out."""
    counts = [term_count(arg) for arg in x.args]
    if x.is_Add:
        return sum(counts)
    if x.is_Pow and x.exp.is_Rational and counts[0] > 1:
        degree = math.ceil(abs(x.exp))
        return math.comb(int(counts[0]) + degree - 1, degree) if max(degree, counts[0]) < 1000 else math.inf
    return math.prod(counts)


def truth(x: Expr) -> Any:
    """The condition that x is not zero."""
    if isinstance(x, Piecewise) and [piece.expr for piece in x.args] == [1, 0] and x.args[1].cond is S.true:
        return x.args[0].cond
    return sympy.Ne(x, 0)


def indicator(condition: Any) -> Expr:
    return Piecewise((1, condition), (0, True))


def where(test: Expr, if_true: Expr, if_false: Expr) -> Expr:
    if test.is_Number:
        return test if test is S.NaN else if_true if test else if_false
    return Piecewise((if_true, truth(test)), (if_false, True))


def position_among(values: Sequence[float], x: Expr) -> Expr:
    """The position of x among the values, or −1."""
    cases = [(position, sympy.Eq(x, sympy.Rational(repr(float(value))))) for position, value in enumerate(values)]
    return Piecewise(*cases, (-1, True))


def power(base: Expr, exponent: Expr) -> Expr:
    base, exponent = S(base), S(exponent)
    if base.has(S.NaN) or exponent.has(S.NaN):
        return S.NaN
    if base == 0 and exponent.is_negative:
        return S.Infinity
    if base in (0, 1, S.Infinity) or not exponent.is_number or exponent.is_infinite or exponent in (1, -1):
        return base**exponent
    if not base.is_number:
        number, rest = base.as_independent(*base.free_symbols, as_Add=False)
        return power(abs(number), exponent) * (sympy.sign(number) * rest) ** exponent
    if not exponent.is_Integer and float(base) < 0:
        return S.NaN
    if _bits_of_power(base, exponent) > budgets.EXACT_NUMBER_BITS:
        return base.evalf(30) ** exponent.evalf(30)
    if base.is_Rational and exponent.is_Rational and exponent.q > 2:  # SymPy would put a huge number under the root.
        primes = sympy.factorrat(base, limit=_LARGEST_TRIAL_DIVISOR)
        return Mul(*(S(prime) ** (count * exponent) for prime, count in primes.items()))
    return base**exponent


def log(x: Expr) -> Expr:
    """The logarithm, with a number's exponential factors taken out of it."""
    x = S(x)
    if isinstance(x, Piecewise):
        return Piecewise(*((log(piece), condition) for piece, condition in x.args))
    if isinstance(x, sympy.exp):
        return x.exp
    if not x.is_number:
        return sympy.log(x, evaluate=False)
    if x == 0:
        return S.NegativeInfinity
    if not x.evalf().is_extended_positive:
        return S.NaN
    exponentials = [factor for factor in Mul.make_args(x) if factor.as_base_exp()[0] is S.Exp1]
    return Add(*(factor.as_base_exp()[1] for factor in exponentials), sympy.log(x / Mul(*exponentials)))


def exp(x: Expr) -> Expr:
    """The exponential, with each multiple of a logarithm turned into a power."""
    x = S(x)
    if x.has(sympy.log) and term_count(x) <= budgets.EXACT_EXPANSION_TERMS:
        x = _distributed(x)
    powers, rest = [], []
    for term in Add.make_args(x):
        factors = Mul.make_args(term)
        logs = [factor for factor in factors if isinstance(factor, sympy.log)]
        choices = [factor for factor in factors if isinstance(factor, Piecewise) and factor.has(sympy.log, -S.Infinity)]
        if len(logs) == 1:
            powers.append(power(logs[0].args[0], term / logs[0]))
        elif len(choices) == 1:
            weight = Mul(*(factor for factor in factors if factor is not choices[0]))
            powers.append(Piecewise(*((exp(weight * piece), condition) for piece, condition in choices[0].args)))
        else:
            rest.append(term)
    exponent = Add(*rest)
    return Mul(*powers) * (power(S.Exp1, exponent) if exponent.is_number else sympy.exp(exponent, evaluate=False))


def _distributed(x: Expr) -> Expr:
    """x with its products multiplied out through those sums that hold a logarithm."""
    if x.is_Add:
        return Add(*map(_distributed, x.args))
    for factor in x.args if x.is_Mul else ():
        if factor.is_Add and factor.has(sympy.log):
            return Add(*(_distributed(x / factor * term) for term in factor.args))
    return x


def gamma(x: Expr) -> Expr:
    if not x.is_number:
        return sympy.gamma(x)
    if not x.is_Rational or not 0 < x <= budgets.EXACT_FACTORIAL or bits(x) > 64:
        return S.NaN
    fraction = x % 1 or S.One
    return sympy.gamma(fraction) * sympy.rf(fraction, x - fraction)


def beta(a: Expr, b: Expr) -> Expr:
    for count, other in ((a, b), (b, a)):
        if _is_series_length(count) and other.is_Rational and other > 0 and bits(other) <= 64:
            return gamma(count) / sympy.rf(other, count)
    return gamma(a) * gamma(b) / gamma(a + b) if (a + b).is_number else sympy.beta(a, b)


def _is_series_length(x: Expr) -> bool:
    return bool(x.is_Integer and 0 < x <= budgets.EXACT_SERIES_TERMS)


def _series(length: Expr, ratio: Callable[[int], Expr]) -> Expr:
    """1 + ratio(1) + ratio(1) ratio(2) + ..., to `length` terms; NaN once a term is too large."""
    terms = [S.One]
    for k in range(1, length):
        terms.append(terms[-1] * ratio(k))
        if bits(terms[-1]) > budgets.EXACT_NUMBER_BITS:
            return S.NaN
    return Add(*terms)


def betainc(a: Expr, b: Expr, x: Expr) -> Expr:
    """The CDF of Beta(a, b) at x."""
    if x in (0, 1) or (a == b and x == S.Half):
        return x
    if _is_series_length(b):
        return power(x, a) * _series(b, lambda k: (a + k - 1) * (1 - x) / k)
    if _is_series_length(a):
        return 1 - betainc(b, a, 1 - x)
    return S.NaN if (a + b + x).is_number else sympy.betainc_regularized(a, b, 0, x)


def gammaincc(shape: Expr, x: Expr) -> Expr:
    """The probability that Gamma(shape, 1) exceeds x."""
    if x in (0, S.Infinity):
        return S.One if x == 0 else S.Zero
    if _is_series_length(shape):
        return exp(-x) * _series(shape, lambda k: x / k)
    return S.NaN if (shape + x).is_number else sympy.uppergamma(shape, x, evaluate=False) / gamma(shape)


def normal_cdf(x: Expr) -> Expr:
    return sympy.erfc(-x / sympy.sqrt(2)) / 2


def t_cdf(df: Expr, x: Expr) -> Expr:
    if df == 1:
        return S.Half + sympy.atan(x) / S.Pi
    both_tails = betainc(df / 2, S.Half, df * power(df + x * x, -1))
    return S.Half + sympy.sign(x) * (1 - both_tails) / 2


def polygamma(order: int, x: Expr) -> Expr:
    """Left as it is: SymPy would write out a harmonic number of any length."""
    return S.NaN if x.is_number else sympy.polygamma(order, x)


class _Incomplete:
    """The functions in which `integral_of_term` is written, on exact numbers."""

    power, log = staticmethod(power), staticmethod(log)

    @staticmethod
    def beta_between(a: Expr, b: Expr, lower: Expr, upper: Expr) -> Expr:
        return beta(a, b) * (betainc(a, b, upper) - betainc(a, b, lower))

    @staticmethod
    def gamma_between(shape: Expr, lower: Expr, upper: Expr) -> Expr:
        return gamma(shape) * (gammaincc(shape, lower) - gammaincc(shape, upper))


def log_kernel_integral(form: KernelForm, *arguments: Expr) -> Expr:
    """The exact value of `numerics.quadrature.kernel_integral`, where its arguments are numbers."""
    a, b, c, d, lower, upper, *polynomials = arguments
    if not all(x.is_number for x in arguments) or form.kind == "normal":
        return S.NaN
    if upper <= lower:
        return S.NegativeInfinity
    diverges = d > 0 and (lower.is_infinite or upper.is_infinite)
    if diverges or form.degree(polynomials) > budgets.EXACT_KERNEL_DEGREE:
        return S.NaN
    terms = [
        coefficient * integral_of_term(_Incomplete, a + k + 1, b + 1, -(c + d), S(form.power), lower, upper)
        for k, coefficient in enumerate(polynomial_product(form.lengths, polynomials))
        if coefficient != 0
    ]
    return log(abs(Add(*terms)))
