"""Climbing to a local maximum by BFGS.

SciPy's line search wants a smooth, finite function, and stops once values stop changing, at half the digits.
A weak Wolfe search by bisection steps back from where the function is undefined, closes in on a kink
(Lewis and Overton's observation), and can go by the slope alone when values differ only by rounding.
"""

from collections.abc import Callable

import numpy as np

type Sloped = Callable[[np.ndarray], tuple[float, np.ndarray]]

_TRIALS = 60
_LEVEL_STEPS = 30


def ascend(function: Sloped, start: np.ndarray, rounding: float) -> np.ndarray:
    """`function` gives a value and its gradient, in coordinates where a step of 1 is a natural one.

    Values that differ by less than `rounding` count as level.
    """
    x, (value, slope) = start, function(start)
    inverse, level_steps = np.eye(len(x)), 0
    for _ in range(300 + 10 * len(x)):
        direction = inverse @ slope
        gain = float(slope @ direction)
        level_steps += gain < 1e-13
        if not gain > 1e-25 or level_steps > _LEVEL_STEPS:
            break
        found = _line_search(function, x, direction, value, gain, rounding)
        step, change = found[0] - x, slope - found[2]
        x, value, slope = found if step.any() else (x, value, slope)
        if not (bend := step @ change) > 0:
            break
        pulled = inverse @ change / bend
        half = np.outer(step, step * (1 + change @ pulled) / (2 * bend) - pulled)
        inverse += half + half.T
    return x


def _line_search(
    function: Sloped, x: np.ndarray, direction: np.ndarray, value: float, gain: float, rounding: float
) -> tuple[np.ndarray, float, np.ndarray]:
    short, long, length = 0.0, np.inf, min(1.0, 10 / np.linalg.norm(direction))
    best = (x, value, np.zeros_like(x))
    for _ in range(_TRIALS):
        height, slope = function(point := x + length * direction)
        rise = slope @ direction
        gained = height > value + 1e-4 * length * gain or (height >= value - rounding and rise >= -0.9 * gain)
        if not (gained and np.isfinite(height + rise)):
            long = length
        else:
            best, short = (point, height, slope), length
            if rise <= 0.9 * gain:
                break
        length = 2 * length if long == np.inf else (short + long) / 2
    return best
