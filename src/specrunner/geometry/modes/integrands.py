"""Every mode that matters of an integrand in up to three dimensions, for quadrature to build its rules around."""

from collections.abc import Mapping, Sequence

import numpy as np

from specrunner import budgets
from specrunner.elimination.breakpoints import residual_zeros
from specrunner.elimination.factors import Joint
from specrunner.geometry.modes.multistart import Scan, multistart, sinh_offsets, with_midpoints
from specrunner.graph.bounds import value_bounds
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, Node
from specrunner.numerics.peaks import LogDensity, Peak, finite_or_lowest, newton_ascent
from specrunner.numerics.roots import local_maxima, zoom_to_maximum
from specrunner.numerics.transforms import unconstrain


def integrand_modes(f: LogDensity, joint: Joint, bounds: Mapping[Node, tuple[Node, Node]], work: float) -> list[Peak]:
    """The peaks of f, the heaviest first; none if no point with any density was found.

    f is the density of `joint` over the unknowns that key `bounds`, in that order, each mapped to the whole line.
    `work` is the cost of one point.
    """
    unbounded = np.array([ends == (MINUS_INFINITY, INFINITY) for ends in bounds.values()])
    landmarks = [_landmarks(joint, variable, *ends) for variable, ends in bounds.items()]
    if len(bounds) == 1:
        return peaks_on_line(f, bool(unbounded[0]), landmarks[0])
    starts = int(np.clip(budgets.INTEGRAND_SEARCH_WORK / work, *budgets.INTEGRAND_STARTS))
    return peaks_in_space(f, unbounded, landmarks, starts)


def _landmarks(joint: Joint, variable: Node, lower: Node, upper: Node) -> np.ndarray:
    """The coordinates at which a residual is zero. A mixture or a heavy tail can put an isolated mode at any."""
    if lower.unknowns or upper.unknowns:
        return np.empty(0)
    places = unconstrain(residual_zeros(joint.terms, variable), value_bounds(lower)[0], value_bounds(upper)[1])
    return places[np.isfinite(places)] if len(places) <= budgets.MOST_LANDMARKS else np.empty(0)


def _reach(unbounded: bool) -> float:
    """How far out a coordinate is scanned. That of a bounded unknown is a logarithm."""
    return 1e15 if unbounded else 340.0


def _distinct(peaks: list[Peak]) -> list[Peak]:
    """The peaks, the heaviest first, without those that repeat a higher one or have no mass to speak of."""
    kept: list[Peak] = []
    for peak in sorted(peaks, key=lambda peak: -peak.height):
        if all(other.distance(peak.point) > 1 and peak.distance(other.point) > 1 for other in kept):
            kept.append(peak)
    kept.sort(key=lambda peak: -peak.log_mass)
    return kept[:1] + [peak for peak in kept[1:] if peak.log_mass > kept[0].log_mass - budgets.NEGLIGIBLE_NATS]


def peaks_on_line(f: LogDensity, unbounded: bool, landmarks: np.ndarray) -> list[Peak]:
    """The peaks seen by a scan over all magnitudes, then by a finer one around the best peak and at the landmarks."""

    def line(z: np.ndarray) -> np.ndarray:
        return finite_or_lowest(f(z.reshape(-1, 1))).reshape(z.shape)

    unit, step = (1e-3, 0.25) if unbounded else (1.0, 0.125)
    peaks = _new_peaks(line, sinh_offsets(unit, _reach(unbounded), step), landmarks, [])
    if peaks:
        best = max(peaks, key=lambda peak: peak.log_mass)
        near = best.point[0] + sinh_offsets(best.root[0, 0], min(_reach(unbounded), 1e5 * best.root[0, 0]), 0.15)
        peaks += _new_peaks(line, np.union1d(near, with_midpoints(landmarks)), landmarks, peaks)
    return _distinct(peaks)


def _new_peaks(line: LogDensity, z: np.ndarray, landmarks: np.ndarray, known: list[Peak]) -> list[Peak]:
    """The peaks beside the local maxima of a scan at z, apart from those that are known or far too low."""
    heights = line(z)
    tops = np.flatnonzero(local_maxima(heights))
    highest = tops[np.argsort(-heights[tops])][: budgets.MOST_SCANNED_PEAKS]
    tops = np.union1d(highest, tops[np.isin(z[tops], landmarks)])
    left, top, right = (z[(tops + side).clip(0, len(z) - 1)] for side in (-1, 0, 1))
    places = np.array([peak.point[0] for peak in known])[:, None]
    new = ~((left <= places) & (places <= right)).any(axis=0)
    if not new.any():
        return []
    # Centred on its landmark, a bracket cannot lose a peak that is narrower than the spacing.
    half = np.minimum(top - left, right - top)
    left, right = np.where(np.isin(top, landmarks), [top - half, top + half], [left, right])
    places, heights, widths = zoom_to_maximum(line, left[new], right[new], flat=0.3)
    floor = max([heights.max(), *(peak.height for peak in known)]) - 3 * budgets.NEGLIGIBLE_NATS
    return [_peak_at(line, places[i], heights[i], widths[i]) for i in np.flatnonzero(heights >= floor)]


def _peak_at(line: LogDensity, place: float, height: float, width: float) -> Peak:
    """A peak whose scale is how far off the density has fallen by a nat, which a kink or a cliff has too."""
    spans = max(width, 1e-15 * abs(place)) * 2.0 ** np.arange(-2, 44, 1.5)
    fallen = line(place + np.stack([-spans, spans])) < height - 1
    sides = [spans[side.argmax()] for side in fallen if side.argmax() > 0] or [width]
    return Peak(np.array([place]), float(height), np.array([[max(min(sides), max(sides) / 300) / 1.5]]))


def peaks_in_space(f: LogDensity, unbounded: np.ndarray, landmarks: Sequence[np.ndarray], count: int) -> list[Peak]:
    """The peaks in two or three dimensions, from about `count` starts of every magnitude."""

    def climber(starts: np.ndarray, known: list[Peak]) -> list[Peak]:
        return _distinct(known + newton_ascent(f, starts)) if len(starts) else known

    scan = Scan(40, 10 * budgets.NEGLIGIBLE_NATS, len(unbounded) * budgets.MOST_SCANNED_PEAKS, landmarks)
    return multistart(f, climber, _starts(f, unbounded, count), scan)


def _starts(f: LogDensity, unbounded: np.ndarray, count: int) -> np.ndarray:
    """Some of the highest of many random points, and the very highest after a scan along each axis in turn."""
    size, rng = len(unbounded), np.random.default_rng(0)
    magnitudes = np.where(unbounded, 10.0 ** rng.uniform(-2, 3, (60 * count, size)), 2.5)
    candidates = np.concatenate([np.zeros((1, size)), rng.normal(size=magnitudes.shape) * magnitudes])
    heights = finite_or_lowest(f(candidates))
    ranked = candidates[np.argsort(-heights)[: np.isfinite(heights).sum()]]
    if not len(ranked):
        return ranked
    swept = ranked[0]
    for axis in np.argsort(~unbounded, kind="stable"):
        line = swept + np.outer(sinh_offsets(0.1, _reach(unbounded[axis]), 0.4), np.eye(size)[axis])
        swept = line[finite_or_lowest(f(line)).argmax()]
    ranks = np.unique(np.geomspace(1, len(ranked) / 3 + 1, count).astype(int) - 1)
    return np.concatenate([[swept], ranked[ranks]])
