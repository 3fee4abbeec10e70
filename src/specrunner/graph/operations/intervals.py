"""Interval arithmetic that several operations share. The ends are floats, or arrays for many boxes at once."""

import math
from functools import reduce

import numpy as np

from specrunner.graph.operations.entry import Interval, Rule


def hull(*intervals: Interval) -> Interval:
    """The least interval that holds them all."""
    lows, highs = zip(*intervals, strict=True)
    return reduce(np.minimum, lows), reduce(np.maximum, highs)


def magnitude(x: Interval) -> Interval:
    """The bounds of |x|."""
    low, high = x
    return np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)


def product(a: Interval, b: Interval) -> Interval:
    """The bounds of a * b. An infinite end is never reached, so zero times it is zero."""
    corners = [np.multiply(x, y) for x in _distinct_ends(a) for y in _distinct_ends(b)]
    corners = [np.where(np.isnan(corner), 0.0, corner) for corner in corners]
    return reduce(np.minimum, corners), reduce(np.maximum, corners)


def _distinct_ends(x: Interval) -> tuple[np.ndarray, ...]:
    return x[:1] if x[0] is x[1] else x


def power(base: Interval, exponent: Interval) -> Interval:
    """The bounds of base^exponent. There are none if the base may be negative and the exponent is not fixed."""
    fixed, remainder = exponent[0] == exponent[1], np.mod(exponent[0], 2)
    even, odd, fractional = (fixed & test for test in (remainder == 0, remainder == 1, remainder % 1 > 0))
    low, high = (np.where(even, folded, end) for folded, end in zip(magnitude(base), base, strict=True))
    monotone = odd & ((exponent[0] > 0) | (high < 0))
    signed = (low < 0) & ~fractional & ~monotone
    ends = (np.where(monotone, end, np.abs(np.maximum(end, 0.0))) for end in (low, high))
    corners = [np.power(x, p) for x in ends for p in _distinct_ends(exponent)]
    low, high = reduce(np.minimum, corners), reduce(np.maximum, corners)
    return np.where(signed, -math.inf, low), np.where(signed, math.inf, high)


def cosine(x: Interval, delay: float = 0.0) -> Interval:
    """The bounds of cos(x - delay)."""
    low, high = (np.subtract(end, delay) for end in x)
    first, last, ends = low / (2 * np.pi), high / (2 * np.pi), (np.cos(low), np.cos(high))
    no_trough, no_crest = np.floor(last - 0.5) < first - 0.5, np.floor(last) < first
    return np.where(no_trough, np.minimum(*ends), -1.0), np.where(no_crest, np.maximum(*ends), 1.0)


def valley(function: Rule, bottom: float) -> Rule:
    """The bounds of a function of positive numbers that falls as far as `bottom`, and rises from there."""

    def bounds(x: Interval) -> Interval:
        low, high = function(np.clip(bottom, *x)), np.maximum(function(x[0]), function(x[1]))
        return np.where(x[0] > 0, low, -math.inf), np.where(x[0] > 0, high, math.inf)

    return bounds


def less(a: Interval, b: Interval) -> Interval:
    """The bounds of the truth of a < b, or of a <= b."""
    return np.where(a[1] < b[0], 1.0, 0.0), np.where(a[0] > b[1], 0.0, 1.0)


def choice(test: Interval, a: Interval, b: Interval) -> Interval:
    """The bounds of a where the test holds, and of b where it fails."""
    holds, fails = test[0] > 0, (test[0] == 0) & (test[1] == 0)
    low, high = (np.where(holds, x, np.where(fails, y, z)) for x, y, z in zip(a, b, hull(a, b), strict=True))
    return low, high
