"""The search for modes where each new value of the first coordinate is costly, as a kernel's length is."""

from collections.abc import Callable

import numpy as np

from specrunner import budgets
from specrunner.numerics.peaks import LogDensity, Peak, finite_or_lowest, newton_ascent

_EVEN_REACH, _REACH = 6.0, 20.0


def peaks_by_rungs(f: LogDensity, search: Callable[[LogDensity], list[Peak]]) -> list[Peak]:
    """The peaks that `search` finds when f is known on a ladder of values, each climbed again on a finer ladder."""
    rough = search(_between_rungs(f, budgets.RUNG_SPACING, 0))
    if not rough:
        return []
    points, roots = np.array([peak.point for peak in rough]), np.array([peak.root for peak in rough])
    spacing = min(1.5 * float(np.linalg.norm(roots[0, 0])), budgets.RUNG_SPACING / 3)
    peaks: list[Peak] = []
    for peak in newton_ascent(_between_rungs(f, spacing, points[0, 0]), points, roots):
        if all(known.distance(peak.point) > 1 for known in peaks):
            peaks.append(peak)
    peaks.sort(key=lambda peak: -peak.log_mass)
    return [peak for peak in peaks if peak.log_mass >= peaks[0].log_mass - budgets.NEGLIGIBLE_NATS]


def _between_rungs(f: LogDensity, spacing: float, centre: float) -> LogDensity:
    """f with its first coordinate on rungs, and a smooth cubic between them. They are farther apart far out."""

    def interpolated(points: np.ndarray) -> np.ndarray:
        offsets = points[:, 0] - centre
        place = np.arcsinh(offsets / _EVEN_REACH) * _EVEN_REACH / spacing
        rungs = _EVEN_REACH * np.sinh((np.floor(place) + np.arange(-1, 3)[:, None]) * spacing / _EVEN_REACH)
        far = np.abs(offsets) > _REACH
        rungs[:, far] = np.sign(offsets[far]) * 2 ** np.ceil(np.log2(np.abs(offsets[far])))
        stacked = np.column_stack([centre + rungs.ravel(), np.tile(points[:, 1:], (4, 1))])
        (a, b, c, d), t = finite_or_lowest(f(stacked)).reshape(4, -1), place - np.floor(place)
        with np.errstate(invalid="ignore", over="ignore"):
            cubic = b + t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a))) / 2
            # Beside a cliff the cubic would overshoot.
            cubic = np.minimum(cubic, np.maximum(b, c) + np.minimum(b - a, c - d).clip(min=0))
        return np.where(np.isfinite(cubic), cubic, np.where(t < 0.5, b, c))

    return interpolated
