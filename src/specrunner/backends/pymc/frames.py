"""For each state of the discrete unknowns, a normal approximation to the posterior of the continuous ones."""

import math
from dataclasses import dataclass

import numpy as np

from specrunner.backends.pymc.gradient import Gradient

_MOST_NEWTON_STEPS, _MOST_WIDENINGS = 60, 4
_NUDGE = 1e-5
_LENGTHS = np.array([4, 2, *0.5 ** np.arange(6), *0.1 ** np.arange(2, 9)])


@dataclass(frozen=True)
class Frame:
    """Positions are `centre + z @ axes` for z about standard normal. `centre` holds the state, which no axis moves.

    The axes are triangular, so that a z means much the same in neighbouring states.
    """

    centre: np.ndarray
    axes: np.ndarray
    log_volume: float
    log_mass: float


@np.errstate(all="ignore")
def frame_from(gradient: Gradient, start: np.ndarray, axes: np.ndarray) -> Frame:
    """By Newton's method, with `axes` as a first guess. Any frame is valid: a poor one only makes jumps rare."""
    centre, (height, slope) = start, gradient(start)
    for _ in range(_MOST_NEWTON_STEPS if len(axes) and math.isfinite(height) else 0):
        heights, slopes = gradient.at_rows(centre + _NUDGE * axes)
        if not np.isfinite(heights).all():
            break
        axes = _whitened(axes, (slope - slopes) @ axes.T / _NUDGE)
        pull = axes @ slope
        centre, height, slope, rise = _climbed(gradient, centre, height, slope, pull @ axes, pull @ pull / 2)
        if rise < 0.05:
            break
    # Curvature over a whole sd is not misled by a kink at the peak.
    for _ in range(_MOST_WIDENINGS if len(axes) and math.isfinite(height) else 0):
        heights, slopes = gradient.at_rows(np.concatenate([centre - axes, centre + axes]))
        curvature = (slopes[: len(axes)] - slopes[len(axes) :]) @ axes.T / 2
        sizes = curvature.diagonal() if np.isfinite(heights).all() else np.ones(1)
        if sizes.min() > 0.5 and sizes.max() < 2:
            break
        axes = axes / np.sqrt(sizes.clip(1e-4, 100))[:, None]
    log_volume = float(np.log(np.abs(axes[np.arange(len(axes)), _last_moved(axes)])).sum())
    return Frame(centre, axes, log_volume, height + log_volume)


def _last_moved(axes: np.ndarray) -> np.ndarray:
    """The places of the diagonal: the last axis moves every continuous coordinate, and the first only one."""
    return np.flatnonzero(axes.any(axis=0))


def _whitened(axes: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    curvature = (curvature + curvature.T) / 2
    try:
        root = np.linalg.cholesky(curvature)
    except np.linalg.LinAlgError:
        sizes, directions = np.linalg.eigh(curvature)
        sizes = np.abs(sizes).clip(max(0.01, 1e-12 * np.abs(sizes).max()))
        root = np.linalg.cholesky(directions * sizes @ directions.T)
    return np.tril(np.linalg.inv(root)) @ axes


def _climbed(
    gradient: Gradient, centre: np.ndarray, height: float, slope: np.ndarray, step: np.ndarray, promise: float
) -> tuple[np.ndarray, float, np.ndarray, float]:
    """The point after a step of the best length, its height and slope, and how far it rose."""
    higher, next_slope = gradient(centre + step)
    if abs(higher - height - promise) < 0.1 * promise + 1e-9:
        return centre + step, higher, next_slope, higher - height
    heights, slopes = gradient.at_rows(points := centre + _LENGTHS[:, None] * step)
    best = int(heights.argmax())
    if not heights[best] > height:
        return centre, height, slope, 0.0
    return points[best], float(heights[best]), slopes[best], float(heights[best]) - height
