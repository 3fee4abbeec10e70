"""Roots and maxima of many functions at once.

SciPy's elementwise solvers cost a millisecond an iteration and a slow import, and an HDI nests one solve in another.
"""

from collections.abc import Callable

import numpy as np

type Function = Callable[[np.ndarray], np.ndarray]


def midpoint(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A point between a and b: 0 if their signs differ, the geometric mean if they are far apart, else the mean."""
    small, large = np.minimum(np.abs(a), np.abs(b)), np.maximum(np.abs(a), np.abs(b)).clip(max=1e305)
    with np.errstate(all="ignore"):
        geometric = np.sign(a + b) * np.sqrt(np.maximum(small, np.maximum(large * 1e-30, 1e-310))) * np.sqrt(large)
        return np.where(a * np.sign(b) < 0, 0.0, np.where(large > 100 * small, geometric, a / 2 + b / 2))


def find_root(
    f: Function, a: np.ndarray, b: np.ndarray, tolerance: float, ends: tuple[np.ndarray, np.ndarray] | None = None
) -> np.ndarray:
    """Where f changes sign between a and b, to |f| ≤ tolerance or to the last digit, by Chandrupatla's method.

    `ends` has f(a) and f(b), if they are known. With no change of sign, it is the end where |f| is less.
    """
    fa, fb = ends or (f(a), f(b))
    best = np.where(np.abs(fa) < np.abs(fb), a, b)
    active = (np.sign(fa) * np.sign(fb) < 0) & (np.minimum(np.abs(fa), np.abs(fb)) > tolerance)
    with np.errstate(all="ignore"):
        step = np.where(np.isfinite(fa - fb) & (np.abs(a - b) < 10 * np.abs(a + b)), fa / (fa - fb), np.nan)
        for _ in range(120):
            if not active.any():
                break
            proposed = a + step.clip(1e-15, 1 - 1e-15) * (b - a)
            usable = np.isfinite(proposed)
            if not usable.all():
                proposed = np.where(usable, proposed, midpoint(a, b))
            x = np.where(active, proposed, best)
            fx = f(x)
            same = np.sign(fx) == np.sign(fa)
            c, fc = np.where(same, a, b), np.where(same, fa, fb)
            a, fa, b, fb = x, fx, np.where(same, b, a), np.where(same, fb, fa)
            best = np.where(active, np.where(np.abs(fb) < np.abs(fa), b, a), best)
            active &= (np.abs(fx) > tolerance) & (np.abs(a - b) > 4e-16 * np.abs(a) + 1e-305)
            xi, phi = (a - b) / (c - b), (fa - fb) / (fc - fb)
            quadratic = fa / (fb - fa) * fc / (fb - fc) + (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
            step = np.where((phi**2 < xi) & ((1 - phi) ** 2 < 1 - xi), quadratic, np.nan)
    return best


def zoom_to_maximum(
    f: Function, a: np.ndarray, b: np.ndarray, flat: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The highest point in each bracket, f there, and the last bracket's width. A jump or a kink does no harm.

    f takes an array of shape (points, brackets). It stops where f varies by less than `flat` across the bracket.
    """
    columns, spacing = np.arange(len(a)), np.linspace(0, 1, 9)[:, None]
    for _ in range(60):
        x = a + (b - a) * spacing
        x[-1] = b
        values = np.nan_to_num(f(x), nan=-np.inf, posinf=np.inf, neginf=-np.inf)
        top = values.argmax(axis=0)
        with np.errstate(invalid="ignore"):
            done = ~(values[top, columns] - values.min(axis=0) > flat) | (b - a <= 1e-15 * np.abs(a))
        if done.all():
            break
        a = np.where(done, a, x[np.maximum(top - 1, 0), columns])
        b = np.where(done, b, x[np.minimum(top + 1, len(x) - 1), columns])
    return x[top, columns], values[top, columns], b - a


def local_maxima(values: np.ndarray) -> np.ndarray:
    """Which values are local maxima along the first dimension. The ends count, and a plateau counts once."""
    beyond = np.full((1, *values.shape[1:]), -np.inf)
    padded = np.concatenate([beyond, np.where(np.isnan(values), -np.inf, values), beyond])
    return (padded[1:-1] > padded[:-2]) & (padded[1:-1] >= padded[2:])
