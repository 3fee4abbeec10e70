"""Interval arithmetic that several operations share. The ends are floats, or arrays for many boxes at once."""

import math
from functools import reduce

import numpy as np

from specrunner.graph.operations.entry import Interval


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
    corners = np.array(np.broadcast_arrays(*(np.multiply(x, y) for x in a for y in b)), dtype=float)
    corners[np.isnan(corners)] = 0
    return corners.min(axis=0), corners.max(axis=0)


def power(base: Interval, exponent: Interval) -> Interval:
    """The bounds of base^exponent. There are none if the base may be negative and the exponent may be odd."""
    fixed, remainder = exponent[0] == exponent[1], np.mod(exponent[0], 2)
    even, fractional = fixed & (remainder == 0), fixed & (remainder % 1 > 0)
    low, high = np.where(even, magnitude(base), base)
    signed = (low < 0) & ~fractional
    corners = np.array([np.abs(x) ** p for x in (np.maximum(low, 0), high) for p in exponent])
    return np.where(signed, -math.inf, corners.min(axis=0)), np.where(signed, math.inf, corners.max(axis=0))
