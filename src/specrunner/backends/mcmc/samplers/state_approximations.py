"""For each state of the discrete unknowns, a normal approximation to the posterior of the continuous ones."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.frozen import frozen
from specrunner.numerics.curvature import principal_curvatures

_MOST_NARROWINGS = 20
_RATES = (1.0, 0.5, *0.2 ** np.arange(1, 9))


@frozen
class StateNormal:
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
def fit_state_normal(gradient: Gradient, centre: np.ndarray, axes: np.ndarray) -> StateNormal:
    """The normal of greatest evidence lower bound, from a first guess. A poor fit only makes jumps rare.

    This is Newton's method with slopes averaged over a whole sd, which a kink or the neck of a funnel does not mislead.
    """
    height = gradient.height(centre)
    if not len(axes) or not math.isfinite(height):
        return StateNormal(centre, axes, _log_volume(axes), height)
    corners = _corners(len(axes))
    normal, slopes = _scored(gradient, centre, _narrowed(gradient, centre, height, axes))
    for _ in range(_MOST_NARROWINGS):
        if not math.isfinite(normal.log_mass):
            normal, slopes = _scored(gradient, centre, normal.axes / 2)
    for _ in range(budgets.MOST_STATE_FIT_STEPS if math.isfinite(normal.log_mass) else 0):
        slope, curvature = slopes.mean(axis=0), corners.T @ slopes @ normal.axes.T / -len(corners)
        for rate in _RATES if np.isfinite(curvature).all() else ():
            axes = _whitened(normal.axes, rate * curvature + (1 - rate) * np.eye(len(curvature)))
            better, its_slopes = _scored(gradient, normal.centre + rate * (axes @ slope) @ axes, axes)
            gain = better.log_mass - normal.log_mass
            if gain > -budgets.STATE_FIT_GAIN:
                normal, slopes = better, its_slopes
                break
        else:
            break
        if gain < budgets.STATE_FIT_GAIN and np.square(normal.axes @ slopes.mean(axis=0)).sum() < 1:
            break
    return replace(normal, headroom=float(np.square(normal.axes @ slopes.mean(axis=0)).sum()) / 2)


@cache
def _corners(size: int) -> np.ndarray:
    """Points of ±1 with mean 0 and the identity for covariance: a Hadamard matrix and its mirror image."""
    signs: np.ndarray = np.ones((1, 1))
    while len(signs) < size:
        signs = np.kron([[1, 1], [1, -1]], signs)
    return np.concatenate([signs[:, :size], -signs[:, :size]])


def _scored(gradient: Gradient, centre: np.ndarray, axes: np.ndarray) -> tuple[StateNormal, np.ndarray]:
    """The normal with this centre and axes, its mass estimated at the corner points, and the gradients there."""
    heights, slopes = gradient.at_rows(centre + _corners(len(axes)) @ axes)
    log_volume = _log_volume(axes)
    return StateNormal(centre, axes, log_volume, float(heights.mean()) + log_volume), slopes


def _log_volume(axes: np.ndarray) -> float:
    """The log determinant of the triangular axes, over the continuous coordinates."""
    return float(np.log(np.abs(axes[:, axes.any(axis=0)].diagonal())).sum())


def _narrowed(gradient: Gradient, centre: np.ndarray, height: float, axes: np.ndarray) -> np.ndarray:
    """The axes, each shortened until the density falls little along it, as a coefficient just switched on needs."""
    for _ in range(_MOST_NARROWINGS):
        falls = height - gradient.at_rows(np.concatenate([centre - axes, centre + axes]))[0].reshape(2, -1).mean(axis=0)
        if falls.max() < 2:
            break
        axes = axes / np.sqrt(2 * falls.clip(0.5, 500))[:, None]
    return axes


def _whitened(axes: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """New triangular axes in which the curvature along the old ones is the identity, once made positive."""
    try:
        root = np.linalg.cholesky((curvature + curvature.T) / 2)
    except np.linalg.LinAlgError:
        positive = principal_curvatures(curvature, max(0.01, 1e-12 * np.linalg.norm(curvature)))
        root = np.linalg.cholesky(positive.directions * positive.sizes @ positive.directions.T)
    return np.tril(np.linalg.inv(root)) @ axes
