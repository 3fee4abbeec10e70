"""The modes of a sampler's target, so that chains can start at each and be held to visiting all that matter."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import Joint
from specrunner.geometry.modes.boxes import with_peaks_in_boxes
from specrunner.geometry.modes.multistart import Scan, multistart
from specrunner.geometry.modes.waves import WaveParts, Waves
from specrunner.graph.evaluation import Bindings
from specrunner.graph.nodes import Node
from specrunner.graph.operations.entry import Interval
from specrunner.numerics.curvature import WithGradient, laplace_root
from specrunner.numerics.peaks import Peak, bfgs_ascent


@np.errstate(all="ignore")
def target_modes(
    f: WithGradient, starts: np.ndarray, scan: Scan | None = None, waves: Waves | None = None
) -> list[Peak]:
    """The smooth peaks that hold a noticeable share of the mass, the heaviest first."""
    modes = multistart(lambda points: f(points)[0], partial(_climb, f), starts, scan)
    return waves.search(modes, partial(_climb_from, f)) if waves and modes else modes


@np.errstate(all="ignore")
def with_hidden_modes(
    f: WithGradient,
    joint: Joint,
    transformed: Collection[Node],
    bindings: Callable[[np.ndarray], Bindings],
    modes: list[Peak],
) -> list[Peak]:
    """The modes of a target in up to three dimensions, with any that its formula hides. Raises `Unsearchable`."""
    if sum(x.size for x in joint.unknowns) > budgets.GRID_DIMENSIONS or any(x.symbol.discrete for x in joint.unknowns):
        return modes
    if WaveParts(joint.terms, joint.unknowns).phases:
        return modes

    def ranges(low: np.ndarray, high: np.ndarray) -> dict[Node, Interval]:
        least, most = bindings(low[None]), bindings(high[None])
        return {x: (least[x], most[x]) for x in joint.unknowns}

    moving = {x: x not in transformed for x in joint.unknowns}
    return with_peaks_in_boxes(lambda points: f(points)[0], joint, moving, ranges, modes, partial(_climb_from, f))


def noticeable(modes: list[Peak], log_mass: float) -> list[Peak]:
    """Those of the modes, heaviest first, that add noticeably to a region with this mass, or to its variance."""
    if not modes:
        return []
    shares = np.exp(np.minimum([mode.log_mass - log_mass for mode in modes], 0))
    sds = np.abs([mode.point - modes[0].point for mode in modes]) / np.linalg.norm(modes[0].root, axis=1)
    kept = shares > budgets.LEAST_MODE_SHARE
    # Light modes count together: a cycle has dozens.
    variances = np.where(kept, 0, shares * sds.max(axis=1) ** 2)
    if variances.sum() > budgets.LEAST_MODE_VARIANCE:
        kept |= variances > variances.max() / 100
    return list(compress(modes, kept))


def unvisited(modes: list[Peak], positions: np.ndarray) -> int:
    """How many modes have no draw that their normal approximation explains better than the others' do."""
    if len(modes) < 2:
        return 0
    log_densities = [mode.height - mode.distance(positions) ** 2 / 2 for mode in modes]
    return len(modes) - len(np.unique(np.argmax(log_densities, axis=0)))


def _climb_from(f: WithGradient, guesses: list[Peak], known: list[Peak]) -> list[Peak]:
    return _climb(f, np.array([guess.point for guess in guesses]), known, [guess.root for guess in guesses])


def _climb(f: WithGradient, starts: np.ndarray, known: list[Peak], roots: Sequence[np.ndarray] = ()) -> list[Peak]:
    """The known modes and those reached from the starts, as `target_modes` returns them. `roots` are guesses."""
    modes, size = list(known), starts.shape[1]
    tops = [
        bfgs_ascent(f, start, root, budgets.SAMPLER_CLIMB_GAIN, budgets.SAMPLER_CLIMB_STEPS)
        for start, root in zip(starts, roots or [np.eye(size)] * len(starts), strict=True)
    ]
    for top in sorted(tops, key=lambda top: -top.height):
        # No width that is plausible would give so low a peak any mass.
        if modes and top.height < modes[0].height - 50 - 10 * size:
            break
        if all(_valley_between(f, top, mode) for mode in modes):
            root = laplace_root(f, top.point, top.root, 0.01)
            if root is not None and _is_smooth_peak(f, top.point, root):
                modes.append(replace(top, root=root))
    modes.sort(key=lambda mode: -mode.log_mass)
    return noticeable(modes, modes[0].log_mass) if modes else []


def _valley_between(f: WithGradient, first: Peak, second: Peak) -> bool:
    between = first.point + np.outer([0.02, 0.1, 0.3, 0.5, 0.7, 0.9], second.point - first.point)
    return not (f(between)[0] > min(first.height, second.height) - 0.5).all()


def _is_smooth_peak(f: WithGradient, point: np.ndarray, root: np.ndarray) -> bool:
    """Whether the density is level at and beside a point. Rounding makes peaks at extreme values, but rough ones."""
    heights, slopes = f(np.vstack([point, point + root.T / 100]))
    return bool((np.abs(heights - heights[0]) < 0.01).all() and np.square(slopes[0] @ root).sum() < 0.1)
