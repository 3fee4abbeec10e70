"""Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry), for many rows at once.

ArviZ has the same method, to which the tests hold this one; but it goes row by row, and raises on tied weights.
"""

import math

import numpy as np

from specrunner.numerics.elementary import logsumexp


@np.errstate(all="ignore")
def pareto_fit(excesses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shape and scale by Zhang and Stephens' method, for rows of increasing excesses over a threshold."""
    length = excesses.shape[1]
    points, quartile = 30 + math.isqrt(length), excesses[:, int(length / 4 + 0.5) - 1]
    rates = 1 / excesses[:, -1] + np.outer(1 - np.sqrt(points / (np.arange(points) + 0.5)), 1 / (3 * quartile))
    shapes = np.array([np.log1p(-rate[:, None] * excesses).mean(axis=1) for rate in rates])
    profile = length * (np.log(-rates / shapes) - shapes - 1)
    rate = (rates * np.exp(profile - logsumexp(profile, axis=0))).sum(axis=0)
    shape = np.log1p(-rate[:, None] * excesses).mean(axis=1)
    return shape, -shape / rate


@np.errstate(all="ignore")
def smoothed_weights(log_ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For rows of draws: weights that sum to 1, and the shape k of their tail.

    Where the largest weights are tied there is no tail to fit, and k is NaN.
    """
    count = log_ratios.shape[1]
    length = int(min(count / 5, 3 * math.sqrt(count)))
    weights = np.exp(log_ratios - log_ratios.max(axis=1, keepdims=True))
    places = np.argpartition(weights, count - length - 1, axis=1)[:, -length - 1 :]
    places = np.take_along_axis(places, np.argsort(np.take_along_axis(weights, places, 1), axis=1), 1)
    largest = np.take_along_axis(weights, places, 1)
    threshold, tail = largest[:, :1], largest[:, 1:]
    shape, scale = pareto_fit(tail - threshold)
    # A weak prior steadies the shape around 1/2.
    shape = np.where((np.diff(tail, axis=1) > 0).mean(axis=1) > 0.3, (length * shape + 5) / (length + 10), np.nan)
    survival = 1 - (np.arange(length) + 0.5) / length
    expected = threshold + (scale / shape)[:, None] * np.expm1(-np.outer(shape, np.log(survival)))
    np.put_along_axis(weights, places[:, 1:], np.where(np.isfinite(expected), np.minimum(expected, 1), tail), 1)
    return weights / weights.sum(axis=1, keepdims=True), shape
