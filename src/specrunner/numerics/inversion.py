"""Inverse-CDF draws from many densities at once, each known only up to a constant."""

import numpy as np

from specrunner.numerics.panels import LineDensity
from specrunner.numerics.roots import Function
from specrunner.numerics.transforms import constrain

_LINES_AT_ONCE = 2000
_MOST_STATES = 4_000_000


def invert_density(f: LineDensity, lower: np.ndarray, upper: np.ndarray, u: np.ndarray, discrete: bool) -> np.ndarray:
    """The quantiles at `u`, of shape (lines, draws); NaN for a line whose mass was not found."""
    found = np.empty(u.shape)
    for start in range(0, len(u), _LINES_AT_ONCE):
        line = np.arange(start, min(start + _LINES_AT_ONCE, len(u)))

        def on_grid(x: np.ndarray, line: np.ndarray = line) -> np.ndarray:
            return f(np.repeat(line, x.shape[1]), x.ravel()).reshape(x.shape)

        method = _whole_numbers if discrete else _continuous
        with np.errstate(all="ignore"):
            found[line] = method(on_grid, lower[line, None], upper[line, None], u[line])
    return found


def _heights(logs: np.ndarray) -> np.ndarray:
    logs = np.where(np.isfinite(logs), logs, -np.inf)
    return np.nan_to_num(np.exp(logs - logs.max(axis=1, keepdims=True)))


def _interpolate(u: np.ndarray, cumulative: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Row by row, in one call: each row's probabilities are shifted into a range of their own."""
    shift = 2 * np.arange(len(z))[:, None]
    return np.interp(u + shift, (cumulative + shift).ravel(), z.ravel())


def _continuous(f: Function, lower: np.ndarray, upper: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Each pass lays its points where the pass before found the mass."""
    count = 4000 if len(u) == 1 else 160
    reach = np.where(np.isfinite(lower) | np.isfinite(upper), 6.5, 28)
    z = np.sinh(reach * np.linspace(-1, 1, count))
    for _ in range(14):
        x, log_jacobian = constrain(z, lower, upper)
        heights = _heights(f(x) + log_jacobian)
        masses = (heights[:, 1:] + heights[:, :-1]) * np.diff(z)
        total = masses.sum(axis=1, keepdims=True)
        if np.all(~(masses > total * 4 / count)):
            break
        # The root spends points on the tails too.
        effort = np.pad(np.cumsum(np.sqrt(masses / total) + 1e-9, axis=1), [(0, 0), (1, 0)])
        z = _interpolate(np.linspace(0, 1, count)[None], np.nan_to_num(effort / effort[:, -1:]), z)
    else:
        x, log_jacobian = constrain(z, lower, upper)
        heights = _heights(f(x) + log_jacobian)
        masses = (heights[:, 1:] + heights[:, :-1]) * np.diff(z)
    cumulative = np.pad(np.cumsum(masses, axis=1), [(0, 0), (1, 0)])
    drawn = _interpolate(u, np.nan_to_num(cumulative / cumulative[:, -1:]), z)
    return np.where(cumulative[:, -1:] > 0, constrain(drawn, lower, upper)[0], np.nan)


def _whole_numbers(f: Function, lower: np.ndarray, upper: np.ndarray, u: np.ndarray) -> np.ndarray:
    count = 64
    while True:
        first = np.ceil(np.where(np.isfinite(lower), lower, np.minimum(upper - count + 1, -count // 2)))
        x = first + np.arange(count)
        heights = _heights(np.where(x <= upper, f(np.minimum(x, upper)), -np.inf))
        edges = heights[:, -1] * (x[:, -1] < upper[:, 0]) + heights[:, 0] * (first > lower)[:, 0]
        settled = (edges * count < 1e-5 * heights.sum(axis=1))[:, None]
        if settled.all() or 4 * x.size > _MOST_STATES:
            break
        count *= 4
    cumulative = np.cumsum(heights, axis=1)
    shift = 2 * np.arange(len(u))[:, None]
    place = np.searchsorted((np.nan_to_num(cumulative / cumulative[:, -1:]) + shift).ravel(), u + shift)
    return np.where(settled, x.ravel()[place.clip(max=x.size - 1)], np.nan)
