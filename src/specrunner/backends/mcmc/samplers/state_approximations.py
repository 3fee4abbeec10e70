"""For each state of the discrete unknowns, a normal approximation to the posterior of the continuous ones."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from specrunner.backends.mcmc.compiler.gradient import Gradient

_MOST_STEPS, _MOST_NARROWINGS, _SETTLED = 100, 20, 0.05
_RATES = (1.0, 0.5, *0.2 ** np.arange(1, 9))


@dataclass(frozen=True)
class Frame:
    """Positions are `centre + z @ axes` for z about standard normal. `centre` holds the state, which no axis moves.

    The axes are triangular, so that a z means much the same in neighbouring states. `headroom` is how far
    `log_mass` might still have risen when the fit stopped.
    """

    centre: np.ndarray
    axes: np.ndarray
    log_volume: float
    log_mass: float
    headroom: float = 0.0


@np.errstate(all="ignore")
def frame_from(gradient: Gradient, centre: np.ndarray, axes: np.ndarray) -> Frame:
    """The best variational fit from a first guess. Any frame is valid: a poor one only makes jumps rare.

    This is Newton's method with slopes averaged over a whole sd, which a kink or the neck of a funnel does not mislead.
    """
    if not len(axes) or not math.isfinite(height := gradient.height(centre)):
        return Frame(centre, axes, _log_volume(axes), gradient.height(centre))
    corners = _corners(len(axes))
    frame, slopes = _fitted(gradient, centre, _narrowed(gradient, centre, height, axes))
    for _ in range(_MOST_NARROWINGS):
        if not math.isfinite(frame.log_mass):
            frame, slopes = _fitted(gradient, centre, frame.axes / 2)
    for _ in range(_MOST_STEPS if math.isfinite(frame.log_mass) else 0):
        slope, curvature = slopes.mean(axis=0), corners.T @ slopes @ frame.axes.T / -len(corners)
        for rate in _RATES if np.isfinite(curvature).all() else ():
            axes = _whitened(frame.axes, rate * curvature + (1 - rate) * np.eye(len(curvature)))
            better, its_slopes = _fitted(gradient, frame.centre + rate * (axes @ slope) @ axes, axes)
            if (gain := better.log_mass - frame.log_mass) > -_SETTLED:
                frame, slopes = better, its_slopes
                break
        else:
            break
        if gain < _SETTLED and np.square(frame.axes @ slopes.mean(axis=0)).sum() < 1:
            break
    return replace(frame, headroom=float(np.square(frame.axes @ slopes.mean(axis=0)).sum()) / 2)


@cache
def _corners(size: int) -> np.ndarray:
    """Points of ±1 with mean 0 and the identity for covariance: a Hadamard matrix and its mirror image."""
    signs: np.ndarray = np.ones((1, 1))
    while len(signs) < size:
        signs = np.kron([[1, 1], [1, -1]], signs)
    return np.concatenate([signs[:, :size], -signs[:, :size]])


def _fitted(gradient: Gradient, centre: np.ndarray, axes: np.ndarray) -> tuple[Frame, np.ndarray]:
    """With the slopes at its corners."""
    heights, slopes = gradient.at_rows(centre + _corners(len(axes)) @ axes)
    log_volume = _log_volume(axes)
    return Frame(centre, axes, log_volume, float(heights.mean()) + log_volume), slopes


def _log_volume(axes: np.ndarray) -> float:
    return float(np.log(np.abs(axes[:, axes.any(axis=0)].diagonal())).sum())


def _narrowed(gradient: Gradient, centre: np.ndarray, height: float, axes: np.ndarray) -> np.ndarray:
    """Each axis shortened until the density falls little along it, as for a coefficient just switched on."""
    for _ in range(_MOST_NARROWINGS):
        falls = height - gradient.at_rows(np.concatenate([centre - axes, centre + axes]))[0].reshape(2, -1).mean(axis=0)
        if falls.max() < 2:
            break
        axes = axes / np.sqrt(2 * falls.clip(0.5, 500))[:, None]
    return axes


def _whitened(axes: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    curvature = (curvature + curvature.T) / 2
    try:
        root = np.linalg.cholesky(curvature)
    except np.linalg.LinAlgError:
        sizes, directions = np.linalg.eigh(curvature)
        sizes = np.abs(sizes).clip(max(0.01, 1e-12 * np.abs(sizes).max()))
        root = np.linalg.cholesky(directions * sizes @ directions.T)
    return np.tril(np.linalg.inv(root)) @ axes
