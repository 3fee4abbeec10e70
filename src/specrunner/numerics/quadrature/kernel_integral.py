"""∫ t^a (1 − t)^b exp(c t^p + d t) × polynomials, between any bounds, as a sum over the polynomials' terms.

`integral_of_term` has the formulas, for floats, exact numbers and symbols alike. The rest of this module evaluates
them in mpmath, in as many digits as the sum's cancellation needs.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.frozen import frozen


@frozen
class KernelForm:
    """`kind` is beta (no exponential), gamma (c t^p), growth (d t) or normal (c t² + d t), and `power` is p.

    The arguments that go with a form are a, b, c, d, lower, upper, then for each polynomial its multiplicity and its
    `lengths[i]` coefficients, lowest power first.
    """

    kind: str
    power: Fraction
    lengths: tuple[int, ...]

    def degree(self, polynomials: Sequence[Any]) -> int:
        return sum(count * (len(coefficients) - 1) for count, coefficients in _unpacked(self.lengths, polynomials))


def _unpacked(lengths: Sequence[int], polynomials: Sequence[Any]) -> Iterator[tuple[int, Sequence[Any]]]:
    """Each polynomial's multiplicity and coefficients."""
    start = 0
    for length in lengths:
        yield round(float(polynomials[start])), polynomials[start + 1 : start + 1 + length]
        start += 1 + length


def polynomial_product(lengths: Sequence[int], polynomials: Sequence[Any]) -> list[Any]:
    """The coefficients of the product of polynomials that are listed as `KernelForm` says, lowest power first."""
    product = np.array([1], dtype=object)
    for count, coefficients in _unpacked(lengths, polynomials):
        for _ in range(count):
            product = np.convolve(product, np.array(coefficients, dtype=object))
    return list(product)


def integral_of_term(functions: Any, s: Any, b: Any, rate: Any, p: Any, lower: Any, upper: Any) -> Any:
    """∫ t^(s − 1) (1 − t)^(b − 1) exp(−rate t^p) dt, where b is 1 or the rate is 0.

    `functions` has `power`, `log`, and the incomplete integrals `beta_between` and `gamma_between`.
    """
    if rate != 0:
        ends = [rate * functions.power(end, p) for end in ((lower, upper) if p > 0 else (upper, lower))]
        return functions.gamma_between(s / p, *ends) / (abs(p) * functions.power(rate, s / p))
    if b != 1:
        return functions.beta_between(s, b, lower, upper)
    if s == 0:
        return functions.log(upper / lower)
    return (functions.power(upper, s) - functions.power(lower, s)) / s


def kernel_integral(form: KernelForm, arguments: Sequence[np.ndarray]) -> np.ndarray:
    """The log of the integral's absolute value, element by element: inf where it diverges."""
    return np.vectorize(lambda *values: _log_integral(form, values), otypes=[float])(*arguments)


class _OutsideDomain(Exception):
    """The formulas do not hold for these arguments."""


@lru_cache(maxsize=64)
def _whole_coefficients(lengths: tuple[int, ...], polynomials: tuple[float, ...]) -> tuple[list[int], int]:
    """The coefficients of the polynomials' product as whole numbers, and their common denominator."""
    whole, denominator = [], 1
    for count, coefficients in _unpacked(lengths, polynomials):
        fractions = [Fraction(repr(float(x))) for x in coefficients]
        scale = math.lcm(*(x.denominator for x in fractions))
        whole += [count, *(int(x * scale) for x in fractions)]
        denominator *= scale**count
    return polynomial_product(lengths, whole), denominator


@lru_cache(maxsize=4096)
def _log_integral(form: KernelForm, values: tuple[float, ...]) -> float:
    import mpmath

    exponents, (lower, upper), polynomials = values[:4], values[4:6], values[6:]
    if math.isnan(lower) or math.isnan(upper) or not all(map(math.isfinite, exponents + polynomials)):
        return math.nan
    if lower >= upper:
        return -math.inf
    coefficients, denominator = _whole_coefficients(form.lengths, polynomials)
    digits, previous = 25 + len(coefficients), None
    while digits < budgets.KERNEL_INTEGRAL_DIGITS:
        with mpmath.workdps(digits):
            numbers = [mpmath.mpf(repr(float(value))) for value in values[:6]]
            try:
                integrals = _Precise(mpmath).term_integrals(form, numbers, list(map(bool, coefficients)))
            except (_OutsideDomain, ValueError, mpmath.libmp.NoConvergence):  # ValueError is mpmath's, for a series.
                return math.nan
            if any(map(mpmath.isinf, integrals)):
                return math.inf
            total = abs(mpmath.fdot(coefficients, integrals)) / denominator
            if previous and abs(total / previous - 1) < budgets.KERNEL_INTEGRAL_AGREEMENT:
                return float(mpmath.log(total))
        digits = digits + 20 if previous is None else digits * 2
        previous = total
    return math.nan


class _Precise:
    """The integrals in mpmath, which is passed in because it is imported late."""

    def __init__(self, mpmath: Any) -> None:
        self.mp, self.log = mpmath, mpmath.log

    def term_integrals(self, form: KernelForm, values: Sequence[Any], needed: list[bool]) -> list[Any]:
        """The integral with t^k in place of the polynomials, for each k that is needed."""
        mp = self.mp
        a, b, c, d, lower, upper = values
        if form.kind == "normal":
            return self._normal_moments(c, d, lower, upper, len(needed))
        # A case that does not apply may still be evaluated, with bounds outside the support.
        if form.kind == "gamma" and lower < 0:
            raise _OutsideDomain
        p = mp.mpf(form.power.numerator) / form.power.denominator
        integrals: list[Any] = []
        for k, is_needed in enumerate(needed):
            s = a + k
            if k and needed[k - 1] and s > 0 and p == 1 and mp.isfinite(integrals[-1]) and (b or form.kind != "beta"):
                # Integration by parts gives each from the one before.
                at_lower, at_upper = (
                    0 if mp.isinf(x) else x**s * (mp.exp((c + d) * x) if c or d else (1 - x) ** (b + 1))
                    for x in (lower, upper)
                )
                integrals.append((s * integrals[-1] + at_lower - at_upper) / (-(c + d) or s + b + 1))
            elif not is_needed:
                integrals.append(0)
            elif form.kind == "growth":
                integrals.append(self._growth(s + 1, d, lower, upper))
            elif form.kind == "beta" and self._beta_diverges(s + 1, b + 1, lower, upper):
                integrals.append(mp.inf)
            else:
                integrals.append(integral_of_term(self, s + 1, b + 1, -c, p, lower, upper))
        return integrals

    def power(self, x: Any, p: Any) -> Any:
        return self.mp.inf if x == 0 and p < 0 else x**p

    def _beta_diverges(self, s: Any, b: Any, lower: Any, upper: Any) -> bool:
        at_infinity = b == 1 and ((s >= 0 and self.mp.isinf(upper)) or self.mp.isinf(lower))
        return (s <= 0 and lower <= 0) or (b <= 0 and upper == 1) or at_infinity

    def beta_between(self, a: Any, b: Any, lower: Any, upper: Any) -> Any:
        if a <= 0 or b <= 0:
            raise _OutsideDomain
        if (lower, upper) == (0, 1):
            return self.mp.beta(a, b)

        def up_to(x: Any, first: Any, second: Any) -> Any:
            """The integral from 0, by a series that has no cancellation, and converges quickly below the mean."""
            terms = [first + second, self.mp.mpf(1), first + 1]
            # Above 0.8, hyp2f1 changes to a series in 1 − x, which with large shapes cancels for minutes.
            if second > 50 and x * terms[0] < 0.999 * terms[2]:
                series = self.mp.mp.hypsum(2, 1, ("R",) * 3, terms, x, maxterms=10**6)
            else:
                series = self.mp.hyp2f1(*terms, x, maxterms=10**6)
            return x**first * (1 - x) ** second / first * series

        middle = min(max(a / (a + b), lower), upper)
        left = up_to(middle, a, b) - up_to(lower, a, b) if middle > lower else 0
        right = up_to(1 - middle, b, a) - up_to(1 - upper, b, a) if upper > middle else 0
        return left + right

    def gamma_between(self, shape: Any, lower: Any, upper: Any) -> Any:
        """A difference of whichever tails are the smaller."""
        mp = self.mp
        if shape <= 0 and lower == 0:
            return mp.inf
        if lower >= shape:
            return mp.re(mp.gammainc(shape, lower) - (0 if mp.isinf(upper) else mp.gammainc(shape, upper)))
        return mp.re(mp.gammainc(shape, 0, upper) - (mp.gammainc(shape, 0, lower) if lower else 0))

    def _growth(self, s: Any, d: Any, lower: Any, upper: Any) -> Any:
        """∫ t^(s − 1) exp(d t) dt, for either sign of d and of t."""
        mp = self.mp
        if s <= 0:
            raise _OutsideDomain

        def from_zero(x: Any) -> Any:
            if mp.isinf(x):
                return mp.gamma(s) / (-d) ** s if x * d < 0 else mp.inf
            return x**s / s * mp.hyp1f1(s, s + 1, d * x)

        at_upper, at_lower = from_zero(upper), from_zero(lower)
        return mp.inf if mp.isinf(at_upper) or mp.isinf(at_lower) else at_upper - at_lower

    def _normal_moments(self, c: Any, d: Any, lower: Any, upper: Any, count: int) -> list[Any]:
        """∫ t^k exp(c t² + d t) dt, for k from 0 to count − 1."""
        mp, variance = self.mp, -1 / (2 * c)
        mean, root = d * variance, mp.sqrt(2 * variance)
        low, high = (lower - mean) / root, (upper - mean) / root
        mass = mp.erfc(low) - mp.erfc(high) if low > 0 else mp.erfc(-high) - mp.erfc(-low)
        moments = [mass * root * mp.sqrt(mp.pi) / 2 * mp.exp(mean**2 / (2 * variance))]
        for k in range(1, count):
            edges = [0 if mp.isinf(x) else x ** (k - 1) * mp.exp(c * x**2 + d * x) for x in (lower, upper)]
            moments.append(mean * moments[-1] + variance * ((k - 1) * moments[max(k - 2, 0)] + edges[0] - edges[1]))
        return moments
