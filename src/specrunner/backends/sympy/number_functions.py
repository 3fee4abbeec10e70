"""Special functions and matrix factorisations of exact numbers, where they have closed forms."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

import numpy as np

from specrunner.backends.sympy.numbers import ONE, PI, UNKNOWN, ZERO, Exact, call, exact, exp, log, power_of, total
from specrunner.numerics.quadrature.kernel_integral import Shape, expanded

_LARGEST_FACTORIAL = 400
LONGEST_SERIES = 200
_HALF, _PI = Fraction(1, 2), power_of(PI)


def _count(x: Exact) -> int | None:
    """x, if it is a number of terms that a series can afford."""
    value = x.rational
    return int(value) if value is not None and value.denominator == 1 and 0 < value <= LONGEST_SERIES else None


def absolute(x: Exact) -> Exact:
    return -x if math.copysign(1, float(x)) < 0 else x


def _rising(x: Fraction, count: int) -> Fraction:
    """x (x + 1) ... (x + count − 1)."""
    top, bottom = x.as_integer_ratio()
    return Fraction(math.prod(range(top, top + count * bottom, bottom)), bottom**count)


@lru_cache(maxsize=1024)
def gamma(x: Exact) -> Exact:
    if (value := x.rational) is None or not 0 < value <= _LARGEST_FACTORIAL or value.denominator > 10**6:
        return UNKNOWN
    start = value % 1 or Fraction(1)
    first = ONE if start == 1 else _PI**_HALF if start == _HALF else call("gamma", exact(start), math.gamma(start))
    return first * _rising(start, int(value - start))


def beta(a: Exact, b: Exact) -> Exact:
    for short, other in ((a, b), (b, a)):
        if (
            (n := _count(short))
            and (value := other.rational) is not None
            and value > 0
            and value.numerator * value.denominator < 2**64
        ):
            return gamma(short) / _rising(value, n)
    return gamma(a) * gamma(b) / gamma(a + b)


def _series(first: Exact, ratio: Callable[[int], Exact], count: int) -> Exact:
    found, term = ZERO, first
    for k in range(1, count + 1):
        found, term = found + term, term * ratio(k)
    return found


def betainc(a: Exact, b: Exact, x: Exact) -> Exact:
    if x in (ZERO, ONE) or (a == b and x.rational == _HALF):
        return x
    if n := _count(b):
        return _series(x**a, lambda k: (a + (k - 1)) * (1 - x) / k, n)
    return 1 - betainc(b, a, 1 - x) if _count(a) else UNKNOWN


def gammaincc(shape: Exact, x: Exact) -> Exact:
    if x == ZERO or x.special == math.inf:
        return ONE if x == ZERO else ZERO
    return _series(exp(-x), lambda k: x / k, n) if (n := _count(shape)) else UNKNOWN


def normal_cdf(x: Exact) -> Exact:
    if x == ZERO or math.isinf(float(x)):
        return exact(_HALF) if x == ZERO else exact(int(float(x) > 0)) if x.special else UNKNOWN
    return call("normal_cdf", x, math.erfc(-float(x) / math.sqrt(2)) / 2)


def sine(x: Exact, quarter_turns: int = 0) -> Exact:
    """With one quarter turn, the cosine."""
    if (twelfths := (x * 12 / _PI).rational) is not None:
        angle = (twelfths + 6 * quarter_turns) % 24
        squares: dict[Fraction | int, int] = {0: 0, 2: 1, 3: 2, 4: 3, 6: 4}
        if (square := squares.get(min(angle % 12, 12 - angle % 12))) is not None:
            return exact(square) ** _HALF / (2 if angle < 12 else -2)
    name = "cos" if quarter_turns else "sin"
    return call(name, x, getattr(math, name)(float(x))) if math.isfinite(float(x)) else UNKNOWN


def arctan(x: Exact) -> Exact:
    size = absolute(x)
    turn = {ZERO: ZERO, ONE: _PI / 4, exact(math.inf): _PI / 2}.get(size, UNKNOWN)
    return turn if size == x else -turn


def t_cdf(df: Exact, x: Exact) -> Exact:
    if df == ONE:
        return arctan(x) / _PI + _HALF
    tail = betainc(df / 2, exact(_HALF), df / (df + x * x)) / 2
    return 1 - tail if float(x) > 0 else tail


def kernel(shape: Shape, *arguments: Exact) -> Exact:
    """See `numerics.kernel_integral`."""
    a, b, c, d, lower, upper, *factors = arguments
    if upper <= lower:
        return exact(-math.inf)
    starts = np.cumsum([0, *(1 + length for length in shape.lengths)])[:-1]
    if sum(float(factors[start]) * (n - 1) for start, n in zip(starts, shape.lengths, strict=True)) > 40:
        return UNKNOWN
    coefficients = expanded(shape, [round(float(x)) if i in starts else x for i, x in enumerate(factors)])

    def monomial(s: Exact) -> Exact:
        """The integral with t^(s − 1)."""
        if shape.kind == "beta" and b == ZERO:
            return log(upper / lower) if s == ZERO else (upper**s - lower**s) / s
        if shape.kind == "beta":
            return beta(s, b + 1) * (betainc(s, b + 1, upper) - betainc(s, b + 1, lower))
        rate, p = -(c + d), shape.power
        if shape.kind == "normal" or ((lower.special or upper.special) and float(rate) < 0):
            return UNKNOWN
        between = gammaincc(s / p, rate * lower**p) - gammaincc(s / p, rate * upper**p)
        return gamma(s / p) * between / (rate ** (s / p) * p)

    return log(absolute(total(x * monomial(a + (k + 1)) for k, x in enumerate(coefficients) if exact(x) != ZERO)))


def cholesky(matrix: np.ndarray) -> np.ndarray:
    """A zero pivot leaves its column zero."""
    rest, root = matrix, np.full(matrix.shape, ZERO, dtype=object)
    for k in range(len(matrix)):
        if (pivot := rest[k, k]) != ZERO:
            root[k:, k] = rest[k:, k] * pivot**-_HALF
            rest = rest - np.outer(rest[:, k], rest[k] * pivot**-1)
    return root


def triangular(matrix: np.ndarray) -> np.ndarray:
    return cholesky(matrix.T @ matrix).T


def inverse(matrix: np.ndarray) -> np.ndarray:
    size = len(matrix)
    rows = np.concatenate([matrix, np.where(np.eye(size), np.array(ONE), np.array(ZERO))], axis=1)
    for k in range(size):
        pivot = next((i for i in range(k, size) if rows[i, k] != ZERO), k)
        rows[[k, pivot]] = rows[[pivot, k]]
        leading = rows[k] * rows[k, k] ** -1
        rows = rows - np.outer(rows[:, k], leading)
        rows[k] = leading
    return rows[:, size:]
