"""Finding every mode that matters of a log density in up to three dimensions, from its values alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from specrunner.numerics.roots import local_maxima, zoom_to_maximum

# The log density at points of shape (count, dimensions); NaN where it cannot be computed.
type LogDensity = Callable[[np.ndarray], np.ndarray]

NEGLIGIBLE = 40.0
_MOST_PEAKS = 16


@dataclass(frozen=True)
class Peak:
    """`root` is a square root of the covariance that the curvature suggests."""

    point: np.ndarray
    height: float
    root: np.ndarray

    @property
    def log_mass(self) -> float:
        return self.height + float(np.linalg.slogdet(self.root)[1])

    def distance(self, points: np.ndarray) -> np.ndarray:
        return np.linalg.norm((points - self.point) @ np.linalg.inv(self.root).T, axis=-1)


def _known(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, -np.inf)


def _offsets(unit: float, reach: float, step: float) -> np.ndarray:
    half = unit * np.sinh(np.arange(0, np.arcsinh(reach / unit) + step, step))
    return np.concatenate([-half[:0:-1], half])


def _reach(unbounded: bool) -> float:
    return 1e15 if unbounded else 340.0


def _with_midpoints(z: np.ndarray) -> np.ndarray:
    return np.sort(np.concatenate([z, (z[1:] + z[:-1]) / 2]))


def peaks_on_line(f: LogDensity, unbounded: bool, hints: np.ndarray) -> list[Peak]:
    """A scan over all magnitudes, then a finer one around the best peak for others near it, then of the `hints`."""

    def line(z: np.ndarray) -> np.ndarray:
        return _known(f(z.reshape(-1, 1))).reshape(z.shape)

    found: list[Peak] = []
    z = _offsets(1e-3 if unbounded else 1.0, _reach(unbounded), 0.25 if unbounded else 0.125)
    for last in (False, True):
        z = np.union1d(z, _with_midpoints(hints)) if last else z
        values = line(z)
        tops = np.flatnonzero(local_maxima(values) & np.isfinite(values))
        hinted = tops[np.isin(z[tops], hints)]
        tops = np.union1d(tops[np.argsort(-values[tops])][:_MOST_PEAKS], hinted)
        a, b = z[np.maximum(tops - 1, 0)], z[np.minimum(tops + 1, len(z) - 1)]
        new = np.array(
            [not any(low <= peak.point[0] <= high for peak in found) for low, high in zip(a, b, strict=True)]
        )
        if not new.any():
            break
        # Centred on its top, a bracket cannot lose a peak that is narrower than the spacing.
        tops, reach = z[tops], np.minimum(z[tops] - a, b - z[tops])
        a, b = (np.where(np.isin(tops, hints), tops + side * reach, end) for side, end in ((-1, a), (1, b)))
        points, heights, widths = zoom_to_maximum(line, a[new], b[new], flat=0.3)
        keep = heights >= max([heights.max(), *(peak.height for peak in found)]) - 3 * NEGLIGIBLE
        for point, height, width in zip(points[keep], heights[keep], widths[keep], strict=True):
            spans = max(width, 1e-15 * abs(point)) * 2.0 ** np.arange(-2, 44, 1.5)
            fallen = line(point + np.stack([-spans, spans])) < height - 1
            sides = [spans[side.argmax()] for side in fallen if side.any() and side.argmax()] or [width]
            found.append(Peak(np.array([point]), float(height), np.array([[max(min(sides), max(sides) / 300) / 1.5]])))
        if not found:
            break
        best = max(found, key=lambda peak: peak.log_mass)
        z = best.point[0] + _offsets(best.root[0, 0], min(_reach(unbounded), 1e5 * best.root[0, 0]), 0.15)
    return _significant(found)


def _significant(peaks: list[Peak]) -> list[Peak]:
    kept: list[Peak] = []
    for peak in sorted(peaks, key=lambda peak: -peak.height):
        if all(other.distance(peak.point) > 1 and peak.distance(other.point) > 1 for other in kept):
            kept.append(peak)
    kept.sort(key=lambda peak: -peak.log_mass)
    return kept[:1] + [peak for peak in kept[1:] if peak.log_mass > kept[0].log_mass - NEGLIGIBLE]


def peaks_in_space(f: LogDensity, unbounded: np.ndarray, hints: Sequence[np.ndarray], starts: int) -> list[Peak]:
    """Newton's method from starts of every magnitude, and again from other peaks seen along lines through the best."""
    size, rng = len(unbounded), np.random.default_rng(0)
    magnitudes = np.where(unbounded, 10.0 ** rng.uniform(-2, 3, (60 * starts, size)), 2.5)
    candidates = np.concatenate([np.zeros((1, size)), rng.normal(size=magnitudes.shape) * magnitudes])
    values = _known(f(candidates))
    order = np.argsort(-values)[: np.isfinite(values).sum()]
    if not len(order):
        return []
    swept = candidates[order[0]]
    for axis in [*np.flatnonzero(unbounded), *np.flatnonzero(~unbounded)]:
        line = swept + np.outer(_offsets(0.1, _reach(unbounded[axis]), 0.4), np.eye(size)[axis])
        swept = line[_known(f(line)).argmax()]
    spread = order[np.unique(np.geomspace(1, len(order) / 3 + 1, starts).astype(int) - 1)]
    found = _significant(climb(f, np.concatenate([[swept], candidates[spread]])))
    best, others = found[0], []
    swaps = [
        best.point[np.where(np.arange(size) == i, j, np.where(np.arange(size) == j, i, np.arange(size)))]
        for i, j in combinations(range(size), 2)
    ]
    for direction in [*np.diag(np.linalg.norm(best.root, axis=1)), *best.root.T]:
        line = best.point + np.outer(_offsets(1.0, 1e4, 0.25), direction)
        values = _known(f(line))
        others += list(
            line[local_maxima(values) & (values > best.height - 10 * NEGLIGIBLE) & (best.distance(line) > 2)][:3]
        )
    for axis in (axis for axis in range(size) if len(hints[axis])):
        line = np.where(np.arange(size) == axis, _with_midpoints(hints[axis])[:, None], best.point)
        values = _known(f(line))
        hinted = np.flatnonzero(local_maxima(values) & (values > best.height - NEGLIGIBLE) & (best.distance(line) > 2))
        others += list(line[hinted[np.argsort(-values[hinted])][:_MOST_PEAKS]])
    # Exchanged labels and changed signs are the usual sources of a second mode.
    mirrored = np.array(
        [*swaps, *(best.point * np.where(np.arange(size) == i, -1, 1) for i in range(size)), -best.point]
    )
    mirrored = np.concatenate(
        [mirrored, -np.array(swaps), [s * np.where(np.arange(size) == i, -1, 1) for s in swaps for i in range(size)]]
    )
    others += list(mirrored[(_known(f(mirrored)) > best.height - NEGLIGIBLE) & (best.distance(mirrored) > 2)])
    return _significant(found + climb(f, np.array(others))) if others else found


def climb(f: LogDensity, points: np.ndarray, root: np.ndarray | None = None) -> list[Peak]:
    """Derivatives are differences in coordinates that each step whitens further, so any scale or slant will do."""
    size = points.shape[1]
    eye, pairs = np.eye(size), list(combinations(range(size), 2))
    diagonals = np.array([eye[i] + eye[j] for i, j in pairs]).reshape(-1, size)
    stencil = 0.1 * np.concatenate([eye, -eye, diagonals, -diagonals])
    lengths = np.array([64, 8, 2, 1, 0.5, 0.125, 1 / 64, 1e-3])
    heights, roots, done = _known(f(points)), np.tile(0.1 * eye if root is None else root, (len(points), 1, 1)), []
    for iteration in range(80):
        count = len(points)
        around = (points[:, None] + stencil @ roots.transpose(0, 2, 1)).reshape(-1, size)
        with np.errstate(invalid="ignore"):
            change = f(around).reshape(count, -1) - heights[:, None]
        usable = np.isfinite(change).all(axis=1) & (np.abs(change).max(axis=1) < 1e12 + np.abs(heights))
        change = np.where(usable[:, None], change, 0)
        gradient = (change[:, :size] - change[:, size : 2 * size]) / 0.2
        bend = -(change[:, :size] + change[:, size : 2 * size]) / 0.01
        curvature = bend[:, :, None] * eye
        for k, (i, j) in enumerate(pairs):
            along = -(change[:, 2 * size + k] + change[:, 2 * size + len(pairs) + k]) / 0.01
            curvature[:, i, j] = curvature[:, j, i] = (along - bend[:, i] - bend[:, j]) / 2
        strengths, directions = np.linalg.eigh(curvature)
        # Far from the peak the values are huge, and the stencil must stay wide enough to rise above their rounding.
        target = np.maximum(1, 1e-7 * np.abs(heights))[:, None]
        softened = np.maximum(np.abs(strengths), 0.01 * target)
        move = np.matvec(directions, np.vecmat(gradient, directions) / softened)
        trials = points[:, None] + lengths[:, None] * np.matvec(roots, move)[:, None]
        trials = np.concatenate([trials, around.reshape(count, -1, size)], axis=1)
        tried = np.concatenate(
            [_known(f(trials[:, : len(lengths)].reshape(-1, size))).reshape(count, -1), heights[:, None] + change],
            axis=1,
        )
        pick, rows = tried.argmax(axis=1), np.arange(count)
        gain = tried[rows, pick] - heights
        points, heights = (
            np.where((gain > 0)[:, None], trials[rows, pick], points),
            np.maximum(heights, tried[rows, pick]),
        )
        rescale = np.sqrt(target / softened).clip(1e-3)
        roots = np.where(usable[:, None, None], roots @ (directions * rescale[:, None, :]), roots / 8)
        settled = usable & (gain < 1e-3) & (np.abs(np.log(rescale)).max(axis=1) < 0.35)
        settled |= (iteration == 79) | ((iteration > 25) & (gain < 1e-3)) | (np.abs(roots).max(axis=(1, 2)) > 1e30)
        done += [
            Peak(points[i], float(heights[i]), roots[i])
            for i in np.flatnonzero(settled & (np.linalg.cond(roots) < 1e15))
        ]
        going = ~settled & ((iteration < 30) | (heights + 20 * gain > heights.max() - 5 * NEGLIGIBLE))
        for peak in done:
            going &= (peak.distance(points) > 2) | (heights > peak.height)
        if not going.any():
            break
        points, heights, roots = points[going], heights[going], roots[going]
    return done or [Peak(points[0], float(heights[0]), eye)]
