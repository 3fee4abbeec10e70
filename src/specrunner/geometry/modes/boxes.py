"""The search in two or three dimensions where a peak could hide: boxes are divided as finely as the density can vary.

Interval arithmetic drops a box that cannot hold mass to speak of. The others are divided until no row's log density,
and no component's share of a mixture, varies much across them. Those that no known peak explains are climbed from.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import product

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import Joint
from specrunner.geometry.modes.multistart import Climber, Unsearchable, reach_of
from specrunner.geometry.modes.shear import Shear
from specrunner.geometry.modes.suspects import MIXTURES, has_bounds, has_factorisation, has_needle, suspects_in_space
from specrunner.graph import elementwise as op
from specrunner.graph.box_bounds import BoxBounds
from specrunner.graph.log_scale import without_rounding
from specrunner.graph.nodes import Node, walk
from specrunner.graph.operations.entry import Interval
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.peaks import LogDensity, Peak, finite_or_lowest

# From the lowest and the highest corners of boxes, the range of each unknown, with leading dimensions (states, boxes).
type Ranges = Callable[[np.ndarray, np.ndarray], Mapping[Node, Interval]]

# Boxes are even in arcsinh(distance from the best peak), and begin with these edges.
_FIRST_EDGES = np.array([-99, -6, -2, 0, 2, 6, 99])
_MOST_ROUNDS = 3
# How far a logarithm is followed from the best peak. Beyond, products overflow and leave no bounds.
_LOG_REACH = 70
_PARTS = np.linspace(0, 1, 4)
_CHUNK_ELEMENTS = 30_000


def with_peaks_in_boxes(
    f: LogDensity,
    joint: Joint,
    moving: Mapping[Node, bool],
    ranges: Ranges,
    peaks: list[Peak],
    climb: Climber,
    by_height: bool = False,
) -> list[Peak]:
    """The peaks, the heaviest first, with any that the formula could hide. Raises `Unsearchable`.

    f is a log density of the free coordinates of `moving`, which says of each unknown whether it has no bounds.
    `by_height` seeks the highest peak instead, however light it is.
    """
    suspects, along = suspects_in_space(joint.terms, moving)
    if not (peaks and suspects and has_bounds(joint.terms, moving)):
        return peaks
    owners = [variable for variable in moving for _ in range(variable.size)]
    # Bounds through a QR are too loose for more than lines through the best peak.
    lines = np.eye(len(owners), dtype=bool)[[variable in along for variable in owners]]
    for searched in lines if has_factorisation(suspects, moving) else [np.ones(len(owners), dtype=bool)]:
        for _ in range(_MOST_ROUNDS):
            known, shear = peaks[0].log_mass, Shear.along(peaks[0], moving, searched, suspects)
            boxes = _Boxes(joint, suspects, moving, ranges, shear, searched)
            centres, edges, certain = boxes.resolved(peaks[0], by_height)
            peaks = _climbed(f, centres, edges, peaks, climb)
            if certain and searched.all():
                return peaks
            if not peaks[0].log_mass > known + 3:
                break
        if boxes.must_finish and not certain:
            raise Unsearchable(int(searched.argmax()))
    return peaks


class _Boxes:
    """Bounds on a density, and on its `suspects`, in boxes that have width along the `searched` coordinates."""

    def __init__(
        self,
        joint: Joint,
        suspects: Sequence[Node],
        moving: Mapping[Node, bool],
        ranges: Ranges,
        shear: Shear,
        searched: np.ndarray,
    ) -> None:
        self.moving, self.ranges, self.shear, self.searched = moving, ranges, shear, searched
        self.reach = np.concatenate(
            [[reach_of(True) if unbounded else _LOG_REACH] * x.size for x, unbounded in moving.items()]
        )
        self.rows = [without_rounding(core) if core.op == "log" else core for core in suspects]
        mixtures = [node for node in walk(self.rows) if node.op in MIXTURES and not node.unknowns.isdisjoint(moving)]
        shares = [op.sub(part, mixture) for mixture in mixtures for part in mixture.args]
        self.bounds = BoxBounds(shear.rewritten([joint.log_density(), *self.rows, *shares]))
        # Elsewhere the search only proposes starts, and may stop at its budget.
        short = len(searched) < 3 or max(core.size for core in suspects) <= budgets.MOST_ROWS_SEARCHED_FULLY
        self.must_finish = short and has_needle(suspects, moving)

    @np.errstate(all="ignore")
    def resolved(self, best: Peak, by_height: bool) -> tuple[np.ndarray, np.ndarray, bool]:
        """The boxes that may hold mass: their centres, their edges as columns, and whether all are fine enough."""
        inverse = np.linalg.inv(self.shear.matrix)
        centre, sds = inverse @ best.point, np.linalg.norm(inverse @ best.root, axis=1)
        unit, size = np.minimum(5 * sds, self.reach / 20), len(sds)
        held = np.log(sds[~self.searched]).sum()

        def place(warped: np.ndarray) -> np.ndarray:
            return centre + unit * np.sinh(warped)

        edges = [
            np.unique(_FIRST_EDGES.clip(*np.arcsinh([-far / own, far / own]))) if is_searched else [0, 0]
            for far, own, is_searched in zip(self.reach, unit, self.searched, strict=True)
        ]
        low, high = (np.array([*product(*(own[side] for own in edges))]) for side in (slice(-1), slice(1, None)))
        states = max(len(low) for low, _ in self.ranges(low[:1], high[:1]).values())
        work = budgets.BOX_SEARCH_WORK if self.must_finish else budgets.PARTIAL_BOX_SEARCH_WORK
        program = self.bounds.program
        calls = len(program.steps) * min(1, states * program.width / _CHUNK_ELEMENTS)
        affordable = work / (states * program.work + calls * budgets.BOX_CALL_WORK + budgets.BOX_OVERHEAD)
        affordable = max(affordable, budgets.FEWEST_BOXES * self.must_finish * size**2)
        done: list[tuple[np.ndarray, np.ndarray]] = []
        while len(low) and (affordable > len(low) or not done):
            affordable -= len(low)
            most, log_volume, spread = self._measure(place(low), place(high), states)
            # A light box far away may still carry a part of a variance.
            distance = np.abs(np.sinh([low, high]) * unit / sds).max(axis=(0, 2))
            depth = np.minimum(budgets.BOX_DEPTH + 2 * np.log1p(distance / 10), budgets.NEGLIGIBLE_NATS)
            floor = best.height if by_height else best.log_mass - depth - log_volume - held
            heavy = (most > floor) & (log_volume > -np.inf)
            rough = heavy & (spread > 1)
            done.append((low[heavy & ~rough], high[heavy & ~rough]))
            low, high, tops = low[rough], high[rough], np.where(most > best.height + 10, most, -np.inf)[rough]
            axis, narrow = (high - low).argmax(axis=1), (high - low).max(axis=1) <= 1.5
            if narrow.any() and self.searched.sum() > 1:
                axis[narrow] = self._roughest_axis(place(low[narrow]), place(high[narrow]), tops[narrow], states)
                affordable -= size * narrow.sum()
            cuts = low + (high - low) * _PARTS[:, None, None]
            along = axis[:, None] == np.arange(size)
            low, high = (np.where(along, *each).reshape(-1, size) for each in ((cuts[:-1], low), (cuts[1:], high)))
        lows, highs = (place(np.concatenate(side)) for side in zip(*done, (low, high), strict=True))
        widths = np.where(self.searched, highs - lows, sds)
        return (lows + highs) / 2 @ self.shear.matrix.T, self.shear.matrix * widths[:, None], not len(low)

    def _roughest_axis(self, low: np.ndarray, high: np.ndarray, tops: np.ndarray, states: int) -> np.ndarray:
        """For each box, the axis without whose width the least variation is left.

        If it is so tall as to have a bound in `tops`, an axis that brings that well down comes first.
        """
        axes = np.flatnonzero(self.searched)
        flattened = axes[:, None, None] == np.arange(low.shape[1])
        low, high = (np.where(flattened, (low + high) / 2, end).reshape(-1, low.shape[1]) for end in [low, high])
        most, _, spread = self._measure(low, high, states, summed=True).reshape(3, len(axes), -1)
        return axes[np.where(most.min(axis=0) < tops - 5, most, spread).argmin(axis=0)]

    def _measure(self, low: np.ndarray, high: np.ndarray, states: int, summed: bool = False) -> np.ndarray:
        """For each box, the most that the log density can be, the log volume, and the variation.

        That is of the roughest element, as a share of what is allowed; or if `summed`, a score over all elements.
        """
        found = np.zeros((3, len(low)))
        step = max(1, _CHUNK_ELEMENTS // (states * self.bounds.program.width))
        for start in range(0, len(low), step):
            most, log_volume, spread = found[:, start : start + step]
            ranges = self.ranges(low[start : start + step], high[start : start + step])
            (_, top), *watched = self.bounds(ranges)
            top = np.broadcast_to(top, (states, len(most)))
            most[:] = np.where(np.isposinf(top).any(axis=0), np.inf, logsumexp(top, axis=0))
            lows, highs = (np.dstack([_by_state(ranges[x][side], states) for x in self.moving]) for side in (0, 1))
            # Nothing can be seen in a box that floats cannot divide.
            widths = np.where(highs - lows > 1e-13 * np.abs(lows), highs - lows, 0).max(axis=0)
            log_volume[:] = np.log(widths[:, self.searched]).sum(axis=1)
            for index, ends in enumerate(watched):
                if index < len(self.rows):
                    each = (ends[1] - ends[0]) / budgets.BOX_ROW_SPREAD
                else:
                    # A share counts on a log scale, down to where it can no longer matter.
                    each = np.subtract(*np.log(2 - np.clip(ends, -budgets.BOX_DEPTH, 0))) / 1.5
                each = np.broadcast_to(each, (states, len(most), *self.bounds.program.roots[index + 1].shape))
                each = np.fmax(each, 0).clip(max=1e100).swapaxes(0, 1).reshape(len(most), -1)
                spread[:] = spread + np.log1p(each).sum(axis=1) if summed else np.maximum(spread, each.max(axis=1))
        return found


def _by_state(values: np.ndarray, states: int) -> np.ndarray:
    """An array of shape (states, boxes, elements)."""
    return np.broadcast_to(values, (states, *values.shape[1:])).reshape(states, values.shape[1], -1)


@np.errstate(all="ignore")
def _climbed(f: LogDensity, centres: np.ndarray, edges: np.ndarray, peaks: list[Peak], climb: Climber) -> list[Peak]:
    """The peaks, with those reached from the boxes that a valley parts from the nearest known one."""

    def heights_at(points: np.ndarray) -> np.ndarray:
        rows = points.reshape(-1, points.shape[-1])
        return finite_or_lowest(f(rows) if len(rows) else np.empty(0)).reshape(points.shape[:-1])

    heights, left = heights_at(centres), np.flatnonzero(np.linalg.det(edges) > 0)
    while len(left):
        claims = [peak.height - 10 * np.log1p(peak.distance(centres[left]) ** 2) for peak in peaks]
        way = np.array([peak.point for peak in peaks])[np.argmax(claims, axis=0)] - centres[left]
        next_box = 1 / np.abs(np.linalg.solve(edges[left], way[..., None])).max(axis=(1, 2)).clip(min=2)
        shares = np.stack([next_box, np.sqrt(next_box / 2), np.full(len(way), 0.7)])
        left = left[(heights_at(centres[left] + shares[..., None] * way) < heights[left] - 1e-3).any(axis=0)]
        if not len(left):
            break
        steps = edges[left].transpose(2, 0, 1)
        is_top = (heights_at(centres[left] + np.concatenate([steps, -steps])) < heights[left]).all(axis=0)
        first, rest = np.split(np.lexsort((-heights[left], ~is_top)), [budgets.BOXES_CLIMBED])
        known, peaks = peaks, climb([Peak(centres[i], heights[i], edges[i] / 3) for i in left[first]], peaks)
        if len(peaks) == len(known) and peaks[0].log_mass < known[0].log_mass + 1:
            break
        left = left[rest]
    return peaks
