"""Every mode that matters of an integrand in up to three dimensions, for quadrature to build its rules around."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.elimination.breakpoints import residual_zeros
from specrunner.elimination.factors import Joint
from specrunner.geometry.modes.boxes import with_peaks_in_boxes
from specrunner.geometry.modes.enclosure import Enclosure
from specrunner.geometry.modes.multistart import Scan, Unsearchable, multistart, reach_of, sinh_offsets, with_midpoints
from specrunner.geometry.modes.suspects import has_bounds, has_factorisation, has_needle, is_emphasis, suspects_on_line
from specrunner.geometry.modes.waves import Waves
from specrunner.graph.bounds import value_bounds
from specrunner.graph.box_bounds import BoxBounds
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, Node
from specrunner.graph.operations.entry import Interval
from specrunner.numerics.peaks import LogDensity, Peak, finite_or_lowest, newton_ascent
from specrunner.numerics.roots import local_maxima, zoom_to_maximum
from specrunner.numerics.transforms import constrain, unconstrain
from specrunner.numerics.univariate.quantiles import sorted_together

type Bounds = Mapping[Node, tuple[Node, Node]]


def integrand_peaks(
    f: LogDensity, joint: Joint, bounds: Bounds, states: Mapping[Node, np.ndarray], work: float, waves: Waves | None
) -> list[Peak]:
    """The peaks of f, the heaviest first; none if no point with any density was found. Raises `Unsearchable`.

    f is the density of `joint`, summed over `states`, in the unknowns that key `bounds`, each mapped to the whole line.
    `work` is the cost of one point, and `waves` are those of f, if it has any.
    """
    unbounded = np.array([ends == (MINUS_INFINITY, INFINITY) for ends in bounds.values()])
    landmarks = [_landmarks(joint, variable, *ends) for variable, ends in bounds.items()]
    # Where bounds on the density are loose, a scan of its waves is as fine and costs less.
    bounded = has_bounds(joint.terms, bounds) and not (waves and has_factorisation(joint.terms, bounds))
    if len(bounds) == 1:
        peaks = peaks_on_line(f, bool(unbounded[0]), landmarks[0])
        ((t, (lower, upper)),) = bounds.items()
        enclosure = None
        if bounded and not (lower.unknowns or upper.unknowns) and suspects_on_line(joint.terms, t):
            enclosure = Enclosure(joint, t, (value_bounds(lower)[0], value_bounds(upper)[1]), states)
        if not (enclosure or waves):
            return peaks
        # Elsewhere doubt comes from loose bounds, or from a pole of the function whose mean is sought.
        must_finish = has_factorisation(joint.terms, bounds) or has_needle(joint.terms, bounds)
        must_finish &= not any(map(is_emphasis, joint.terms))
        return _with_hidden_peaks(f, bool(unbounded[0]), peaks, enclosure, waves, must_finish)
    starts = int(np.clip(budgets.INTEGRAND_SEARCH_WORK / work, *budgets.INTEGRAND_STARTS))
    peaks = peaks_in_space(f, unbounded, landmarks, starts)
    if not peaks:
        return peaks

    def climb(crests: list[Peak], known: list[Peak]) -> list[Peak]:
        points, roots = np.array([crest.point for crest in crests]), np.array([crest.root for crest in crests])
        return _distinct(known + newton_ascent(f, points, roots))

    peaks = waves.search(peaks, climb) if waves else peaks
    if waves and (waves.parts.phases or not bounded):
        return peaks
    moving = dict(zip(bounds, unbounded, strict=True))
    return with_peaks_in_boxes(f, joint, moving, partial(_ranges, bounds, states), peaks, climb)


def _ranges(bounds: Bounds, states: Mapping[Node, np.ndarray], *corners: np.ndarray) -> dict[Node, Interval]:
    """The range of each unknown between the corners of boxes. It rises with its coordinate and with its bounds."""
    found: dict[Node, Interval] = {variable: (values[:, None],) * 2 for variable, values in states.items()}
    for axis, (variable, ends) in enumerate(bounds.items()):
        lower, upper = BoxBounds(ends)(found)
        least, most = (constrain(z[None, :, axis], lower[i], upper[i])[0] for i, z in enumerate(corners))
        found[variable] = least, most
    return found


def _with_hidden_peaks(
    f: LogDensity,
    unbounded: bool,
    known: list[Peak],
    enclosure: Enclosure | None,
    waves: Waves | None,
    must_finish: bool,
) -> list[Peak]:
    """Every peak on a line: by bounds on the density and, where those leave any doubt, by a scan of its waves."""
    z = sinh_offsets(0.1 if unbounded else 1.0, reach_of(unbounded), 0.5)
    z = np.union1d(z, [peak.point[0] + peak.root[0, 0] * sds for peak in known for sds in (-9, -3, -1, 0, 1, 3, 9)])
    if enclosure:
        z, heights, certain = enclosure.resolving_points(f, z, known[0].log_mass if known else -np.inf)
    else:
        heights, certain = f(z[:, None]), False
    if must_finish and not (certain or waves):
        raise Unsearchable(0)
    if waves and not certain:
        for _, more, their_heights in waves.scans(known[0].point if known else np.zeros(1)):
            z, heights = sorted_together(np.append(z, more), np.append(heights, their_heights))
    # Rounding keeps the noise on a plateau from counting as peaks.
    heights = finite_or_lowest(heights)
    tops = np.flatnonzero(local_maxima(heights.clip(-1e300).round(6)) & np.isfinite(heights))
    left, right = (z[(tops + side).clip(0, len(z) - 1)] for side in (-1, 1))
    # A peak between two points is less than its own fall toward them above the higher.
    with np.errstate(invalid="ignore", divide="ignore"):
        fall = heights[tops] - np.minimum(heights[(tops - 1).clip(0)], heights[(tops + 1).clip(max=len(z) - 1)])
        masses = heights[tops] + np.log(right - left)
        promising = masses + fall > (known[0].log_mass if known else -np.inf) - budgets.NEGLIGIBLE_NATS
        promising &= masses + fall > np.max(masses - fall, initial=-np.inf) - budgets.NEGLIGIBLE_NATS
    if not promising.any():
        return known
    line = partial(_on_line, f)
    places, tops_heights, widths = zoom_to_maximum(line, left[promising], right[promising], flat=0.3)
    # A bracket with a second peak in it may lose the one that was seen.
    lost = tops_heights < heights[tops][promising] - 0.3
    places, tops_heights = np.where(lost, [z[tops][promising], heights[tops][promising]], [places, tops_heights])
    kept = tops_heights > tops_heights.max() - 2 * budgets.NEGLIGIBLE_NATS
    if kept.sum() > 10 * budgets.MOST_LINE_PEAKS:
        raise Unsearchable(0)
    peaks = _with_mass(
        [_peak_at(line, *each) for each in zip(places[kept], tops_heights[kept], widths[kept], strict=True)]
    )
    if len(peaks) > budgets.MOST_LINE_PEAKS:
        raise Unsearchable(0)
    return peaks


def _on_line(f: LogDensity, z: np.ndarray) -> np.ndarray:
    return finite_or_lowest(f(z.reshape(-1, 1))).reshape(z.shape)


def _landmarks(joint: Joint, variable: Node, lower: Node, upper: Node) -> np.ndarray:
    """The coordinates at which a residual is zero. A mixture or a heavy tail can put an isolated mode at any."""
    if lower.unknowns or upper.unknowns:
        return np.empty(0)
    places = unconstrain(residual_zeros(joint.terms, variable), value_bounds(lower)[0], value_bounds(upper)[1])
    return places[np.isfinite(places)] if len(places) <= budgets.MOST_LANDMARKS else np.empty(0)


def _distinct(peaks: list[Peak]) -> list[Peak]:
    """The peaks, the heaviest first, without those that repeat a higher one or have no mass to speak of."""
    kept: list[Peak] = []
    for peak in sorted(peaks, key=lambda peak: -peak.height):
        if not any(_is_repeat(peak, other) for other in kept):
            kept.append(peak)
    return _with_mass(kept)


def _is_repeat(peak: Peak, higher: Peak) -> bool:
    """Whether a peak is within an sd of a higher one. A spike and the broad peak that it stands on both count."""
    if abs(peak.point[0] - higher.point[0]) > np.abs(peak.root[0]).sum() + np.abs(higher.root[0]).sum():
        return False
    nearer, farther = sorted([float(higher.distance(peak.point)), float(peak.distance(higher.point))])
    return nearer <= 1 and farther < 30


def _with_mass(peaks: list[Peak]) -> list[Peak]:
    """The peaks, the heaviest first, without those that have no mass to speak of."""
    peaks = sorted(peaks, key=lambda peak: -peak.log_mass)
    return peaks[:1] + [peak for peak in peaks[1:] if peak.log_mass > peaks[0].log_mass - budgets.NEGLIGIBLE_NATS]


def peaks_on_line(f: LogDensity, unbounded: bool, landmarks: np.ndarray) -> list[Peak]:
    """The peaks seen by a scan over all magnitudes, then by a finer one around the best peak and at the landmarks."""
    line = partial(_on_line, f)
    unit, step = (1e-3, 0.25) if unbounded else (1.0, 0.125)
    peaks = _new_peaks(line, sinh_offsets(unit, reach_of(unbounded), step), landmarks, [])
    if peaks:
        best = max(peaks, key=lambda peak: peak.log_mass)
        near = best.point[0] + sinh_offsets(best.root[0, 0], min(reach_of(unbounded), 1e5 * best.root[0, 0]), 0.15)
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
        line = swept + np.outer(sinh_offsets(0.1, reach_of(unbounded[axis]), 0.4), np.eye(size)[axis])
        swept = line[finite_or_lowest(f(line)).argmax()]
    ranks = np.unique(np.geomspace(1, len(ranked) / 3 + 1, count).astype(int) - 1)
    return np.concatenate([[swept], ranked[ranks]])
