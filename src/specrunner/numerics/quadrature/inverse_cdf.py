"""Inverse-CDF draws from many densities at once, each known only up to a constant."""

import numpy as np

from specrunner import budgets
from specrunner.numerics.peaks import finite_or_lowest
from specrunner.numerics.quadrature.panels import LineDensity, adaptive_panels
from specrunner.numerics.transforms import constrain

_LINES_AT_ONCE = 500
_SCANNED = 61
_AROUND = np.array([-16, -6, 0, 6, 16])


def invert_density(f: LineDensity, lower: np.ndarray, upper: np.ndarray, u: np.ndarray, discrete: bool) -> np.ndarray:
    """The quantiles at `u`, of shape (lines, draws); NaN for a line whose mass was not found."""
    quantiles = np.empty(u.shape)
    for start in range(0, len(u), _LINES_AT_ONCE):
        line = np.arange(start, min(start + _LINES_AT_ONCE, len(u)))

        def of_batch(at: np.ndarray, x: np.ndarray, start: int = start) -> np.ndarray:
            return f(start + at, x)

        method = _whole_numbers if discrete else _continuous
        with np.errstate(all="ignore"):
            quantiles[line] = method(of_batch, lower[line, None], upper[line, None], u[line])
    return quantiles


def _continuous(f: LineDensity, lower: np.ndarray, upper: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Quantiles from adaptive panels, on a scale without bounds."""

    def unconstrained(line: np.ndarray, z: np.ndarray) -> np.ndarray:
        x, log_jacobian = constrain(z, lower[line, 0], upper[line, 0])
        return f(line, x) + log_jacobian

    # A scan over all magnitudes finds where each line's mass lies; panels widen from there.
    reach = np.where(np.isfinite(lower) | np.isfinite(upper), 6.5, 28)
    scan = np.sinh(reach * np.linspace(-1, 1, _SCANNED if len(u) > 1 else 20 * _SCANNED))
    values = unconstrained(np.repeat(np.arange(len(u)), scan.shape[1]), scan.ravel()).reshape(scan.shape)
    top = finite_or_lowest(values).argmax(axis=1)
    around = np.take_along_axis(scan, (top[:, None] + _AROUND).clip(0, scan.shape[1] - 1), axis=1)
    breaks = np.column_stack([scan[:, 0], around, scan[:, -1]]) if len(u) > 1 else scan[:, ::10]
    return constrain(adaptive_panels(unconstrained, breaks, budgets.INVERSION_TOLERANCE).quantiles(u), lower, upper)[0]


def _whole_numbers(f: LineDensity, lower: np.ndarray, upper: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Quantiles from a list of values, which grows until no mass lies at its open ends."""
    count = 64
    while True:
        first = np.ceil(np.where(np.isfinite(lower), lower, np.minimum(upper - count + 1, -count // 2)))
        x = first + np.arange(count)
        values = f(np.repeat(np.arange(len(u)), count), np.minimum(x, upper).ravel()).reshape(x.shape)
        logs = finite_or_lowest(np.where(x <= upper, values, -np.inf))
        heights = np.nan_to_num(np.exp(logs - logs.max(axis=1, keepdims=True)))
        edges = heights[:, -1] * (x[:, -1] < upper[:, 0]) + heights[:, 0] * (first > lower)[:, 0]
        settled = (edges * count < 1e-5 * heights.sum(axis=1))[:, None]
        if settled.all() or 4 * x.size > budgets.MOST_INVERTED_VALUES:
            break
        count *= 4
    cumulative = np.cumsum(heights, axis=1)
    shift = 2 * np.arange(len(u))[:, None]
    place = np.searchsorted((np.nan_to_num(cumulative / cumulative[:, -1:]) + shift).ravel(), u + shift)
    return np.where(settled, x.ravel()[place.clip(max=x.size - 1)], np.nan)
