"""∫ t^a (1 − t)^b exp(c t^p + d t) × polynomials, between any bounds, in as many digits as its cancellation needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

HIGHEST_DEGREE = 400
_MOST_DIGITS = 3000


@dataclass(frozen=True)
class Shape:
    """`kind` is beta (no exponential), gamma (c t^p), growth (d t) or normal (c t² + d t).

    The arguments that go with a shape are a, b, c, d, lower, upper, then for each polynomial factor its
    multiplicity and its `lengths[i]` coefficients, lowest power first.
    """

    kind: str
    power: Fraction
    lengths: tuple[int, ...]


def expanded(shape: Shape, factors: Sequence[Any]) -> list[Any]:
    """The coefficients of the product of the polynomial factors."""
    product, start = np.array([1], dtype=object), 0
    for length in shape.lengths:
        factor = np.array(factors[start + 1 : start + 1 + length], dtype=object)
        for _ in range(round(factors[start])):
            product = np.convolve(product, factor)
        start += 1 + length
    return list(product)


def kernel_integral(shape: Shape, arguments: Sequence[np.ndarray]) -> np.ndarray:
    """The log of the integral's absolute value, element by element: inf where it diverges."""
    return np.vectorize(lambda *values: _log_integral(shape, values), otypes=[float])(*arguments)


@lru_cache(maxsize=64)
def _whole_coefficients(lengths: tuple[int, ...], factors: tuple[float, ...]) -> tuple[list[int], int]:
    """The expanded polynomial as whole numbers, and their common denominator."""
    whole, denominator, start = [], 1, 0
    for length in lengths:
        coefficients = [Fraction(repr(float(x))) for x in factors[start + 1 : start + 1 + length]]
        scale = math.lcm(*(x.denominator for x in coefficients))
        whole += [factors[start], *(int(x * scale) for x in coefficients)]
        denominator, start = denominator * scale ** round(factors[start]), start + 1 + length
    return expanded(Shape("", Fraction(1), lengths), whole), denominator


@lru_cache(maxsize=4096)
def _log_integral(shape: Shape, values: tuple[float, ...]) -> float:
    import mpmath

    if any(map(math.isnan, values)) or not all(map(math.isfinite, values[:4] + values[6:])):
        return math.nan
    if values[4] >= values[5]:
        return -math.inf
    coefficients, denominator = _whole_coefficients(shape.lengths, values[6:])
    digits, previous = 25 + len(coefficients), None
    while digits < _MOST_DIGITS:
        with mpmath.workdps(digits):
            numbers = tuple(mpmath.mpf(repr(float(value))) for value in values[:6])
            try:
                integrals = _monomials(mpmath, shape, numbers, list(map(bool, coefficients)))
            except (ValueError, mpmath.libmp.NoConvergence):
                return math.nan
            if any(map(mpmath.isinf, integrals)):
                return math.inf
            found = abs(mpmath.fdot(coefficients, integrals)) / denominator
            if previous and abs(found / previous - 1) < 1e-17:
                return float(mpmath.log(found))
        digits, previous = digits + 20 if previous is None else digits * 2, found
    return math.nan


def _monomials(mp: Any, shape: Shape, values: tuple[Any, ...], needed: list[bool]) -> list[Any]:
    """The integral with t^k in place of the polynomials, for each k that is needed."""
    a, b, c, d, lower, upper = values
    if shape.kind == "normal":
        return _normal_moments(mp, c, d, lower, upper, len(needed))
    one = {"beta": _beta, "gamma": _gamma, "growth": _growth}[shape.kind]
    p = mp.mpf(shape.power.numerator) / shape.power.denominator
    found: list[Any] = []
    for k, need in enumerate(needed):
        s = a + k
        # Integration by parts gives each from the one before.
        if k and needed[k - 1] and s > 0 and p == 1 and mp.isfinite(found[-1]) and (b or shape.kind != "beta"):
            ends = [
                0 if mp.isinf(x) else x**s * (mp.exp((c + d) * x) if c or d else (1 - x) ** (b + 1))
                for x in (lower, upper)
            ]
            found.append((s * found[-1] + ends[0] - ends[1]) / (-(c + d) or s + b + 1))
        else:
            found.append(one(mp, s + 1, (b + 1, c, d, p), lower, upper) if need else 0)
    return found


def _beta(mp: Any, s: Any, rest: tuple[Any, ...], lower: Any, upper: Any) -> Any:
    b = rest[0]
    if (
        (s <= 0 and lower <= 0)
        or (b <= 0 and upper == 1)
        or (b == 1 and ((s >= 0 and mp.isinf(upper)) or mp.isinf(lower)))
    ):
        return mp.inf
    if b == 1:
        return mp.log(upper / lower) if s == 0 else (upper**s - lower**s) / s
    if s <= 0 or b <= 0:
        raise ValueError

    if (lower, upper) == (0, 1):
        return mp.beta(s, b)

    def up_to(x: Any, first: Any, second: Any) -> Any:
        """This series has no cancellation, and converges quickly below the mean."""
        return x**first * (1 - x) ** second / first * mp.hyp2f1(first + second, 1, first + 1, x, maxterms=10**6)

    middle = min(max(s / (s + b), lower), upper)
    left = up_to(middle, s, b) - up_to(lower, s, b) if middle > lower else 0
    return left + (up_to(1 - middle, b, s) - up_to(1 - upper, b, s) if upper > middle else 0)


def _gamma(mp: Any, s: Any, rest: tuple[Any, ...], lower: Any, upper: Any) -> Any:
    rate, p = -rest[1], rest[3]
    # A case that does not apply may still be evaluated, with bounds outside the support.
    if lower < 0:
        raise ValueError
    ends = sorted(rate * (x**p if x or p > 0 else mp.inf) for x in (lower, upper))
    if s / p <= 0 and ends[0] == 0:
        return mp.inf
    if ends[0] >= s / p:
        between = mp.gammainc(s / p, ends[0]) - (0 if mp.isinf(ends[1]) else mp.gammainc(s / p, ends[1]))
    else:
        between = mp.gammainc(s / p, 0, ends[1]) - (mp.gammainc(s / p, 0, ends[0]) if ends[0] else 0)
    return mp.re(between) / (abs(p) * rate ** (s / p))


def _growth(mp: Any, s: Any, rest: tuple[Any, ...], lower: Any, upper: Any) -> Any:
    d = rest[2]

    def from_zero(x: Any) -> Any:
        if mp.isinf(x):
            return mp.gamma(s) / (-d) ** s if x * d < 0 else mp.inf
        return x**s / s * mp.hyp1f1(s, s + 1, d * x)

    if s <= 0:
        raise ValueError
    ends = from_zero(upper), from_zero(lower)
    return mp.inf if any(map(mp.isinf, ends)) else ends[0] - ends[1]


def _normal_moments(mp: Any, c: Any, d: Any, lower: Any, upper: Any, count: int) -> list[Any]:
    variance = -1 / (2 * c)
    mean, root = d * variance, mp.sqrt(2 * variance)
    low, high = (lower - mean) / root, (upper - mean) / root
    mass = mp.erfc(low) - mp.erfc(high) if low > 0 else mp.erfc(-high) - mp.erfc(-low)
    moments = [mass * root * mp.sqrt(mp.pi) / 2 * mp.exp(mean**2 / (2 * variance))]
    for k in range(1, count):
        edges = [0 if mp.isinf(x) else x ** (k - 1) * mp.exp(c * x**2 + d * x) for x in (lower, upper)]
        moments.append(mean * moments[-1] + variance * ((k - 1) * moments[max(k - 2, 0)] + edges[0] - edges[1]))
    return moments
