"""The search where an unknown moves a sine, a cosine or a bump: a scan as fine as the fastest of them can turn."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property

import numpy as np

from specrunner import budgets
from specrunner.frozen import frozen
from specrunner.geometry.modes.multistart import Climber, Unsearchable, sinh_offsets
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total, substitute
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import ZERO, Node, unknowns_of, walk
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.peaks import LogDensity, Peak, finite_or_lowest
from specrunner.numerics.roots import local_maxima

_MOST_ROUNDS = 4


class WaveParts:
    """What makes a density vary fast along some `moving` unknowns, read off its terms.

    `phases` are the arguments of its sines and cosines. A bump, such as exp(-u²) or 1 / (1 + u²), is one crest of a
    wave, and `offsets` has its u. `evaluator` computes the sum of the terms with neither, the phases, and the offsets.
    """

    def __init__(self, terms: Sequence[Node], moving: Collection[Node]) -> None:
        nodes = [node for node in walk(terms) if node.args and not node.unknowns.isdisjoint(moving)]
        waves = [node for node in nodes if node.op in ("sin", "cos")]
        waves += [node for node in nodes if _counts_cycles(node)]
        bumps = {node: offset for node in nodes if (offset := _bump_offset(node, moving))}
        self.phases, self.offsets = (
            list(dict.fromkeys(op.mul(2 * np.pi if n.op == "floor" else 1, n.args[0]) for n in waves)),
            list(bumps.values()),
        )
        self.moved = unknowns_of([*self.phases, *self.offsets])
        self._terms, self._fast = terms, {*waves, *bumps}

    @cached_property
    def evaluator(self) -> Evaluator:
        calm = [term for term in self._terms if self._fast.isdisjoint(walk([term]))]
        return Evaluator([grand_total(calm), *self.phases, *self.offsets])


def _counts_cycles(node: Node) -> bool:
    """Whether the node is like floor(t / period), of which sawtooth and square waves are made."""
    scalars = not any(variable.axes or variable.symbol.discrete for variable in node.unknowns)
    return node.op == "floor" and node.args[0].op == "mul" and bool(node.axes) and scalars


def _bump_offset(node: Node, moving: Collection[Node]) -> Node | None:
    """How many widths each element of the data lies from the centre of a bump; None if the node is no bump."""
    inverse = node.op == "pow" and (op.rational(node.args[1]) or 0) < 0
    if not node.axes or not (node.op == "exp" or inverse):
        return None
    for even in walk(node.args[:1], lambda inner: inner.op in ("add", "mul")):
        if even.op == "abs" or (even.op == "pow" and op.rational(even.args[1]) == 2):
            for gap in walk(even.args[:1], lambda inner: inner.op == "mul"):
                if gap.op == "add" and gap.axes and not gap.unknowns.isdisjoint(moving):
                    at_centre = substitute(node.args[0], {even: ZERO})
                    rise = op.sub(node.args[0], at_centre)
                    size = op.sqrt(op.apply("abs", op.div(rise, at_centre) if inverse else op.mul(2, rise)))
                    return op.where(op.compare("<", gap, 0), op.neg(size), size)
    return None


@frozen
class Waves:
    """A log density f whose `axes` move waves, and which costs `work` at a point.

    `evaluate` gives what `parts.evaluator` does, with a row for each point.
    A scan may leave out `tolerance` of the mass.
    """

    f: LogDensity
    parts: WaveParts
    evaluate: Callable[[np.ndarray], Sequence[np.ndarray]]
    axes: Sequence[int]
    work: float
    tolerance: float

    def search(self, peaks: list[Peak], climb: Climber) -> list[Peak]:
        """The peaks, with those that `climb(crests, known)` reaches from scans through the best, until it stays."""
        for _ in range(_MOST_ROUNDS):
            best = peaks[0]
            if crests := self.crests(best.point):
                peaks = climb(crests, peaks)
            if peaks[0].log_mass < best.log_mass + 1:
                break
        return peaks

    def crests(self, point: np.ndarray) -> list[Peak]:
        """The best local maxima on each line through a point, with the scan's spacing as their scale."""
        found = []
        for axis, z, heights in self.scans(point):
            tops = np.flatnonzero(local_maxima(heights))
            tops = tops[np.argsort(-heights[tops])]
            high = (heights[tops] > heights.max() - budgets.NEGLIGIBLE_NATS).sum()
            tops = tops[: np.clip(high, *budgets.CRESTS_CLIMBED)]
            for row, height, spacing in zip(
                _along(point, axis, z[tops]), heights[tops], np.gradient(z)[tops], strict=True
            ):
                found.append(Peak(row, height, np.diag(_along(np.full(len(point), 0.1), axis, min(spacing, 0.1))[0])))
        return sorted(found, key=lambda crest: -crest.height)

    def panel_edges(self, point: np.ndarray) -> list[np.ndarray]:
        """For each coordinate, places so close that no wave has a crest between them that a panel could miss."""
        edges = {axis: np.append(z[: -1 : budgets.WAVE_STEPS_PER_PANEL], z[-1]) for axis, z, _ in self.scans(point)}
        return [edges.get(axis, np.empty(0)) for axis in range(len(point))]

    def scans(self, point: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each axis that moves a wave by half a cycle or more: the axis, sorted places on it, and f there."""
        for axis in self.axes:
            z, heights = self._scan(point, axis)
            if len(z) * budgets.WAVE_STEP > np.pi:
                yield axis, z, heights

    @np.errstate(all="ignore")
    def _scan(self, point: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
        edges = np.union1d(sinh_offsets(0.1, 1e12, 0.15), point[axis] + sinh_offsets(1e-5, 1, 0.5))
        steps, prior = self._stretches(_along(point, axis, edges), np.diff(edges))
        needed = np.flatnonzero((prior > -budgets.LINE_DEPTH) & (steps > 0))
        if not steps[needed].sum() * budgets.WAVE_STEP > np.pi:
            return edges[:0], edges[:0]
        # Those that cost least for their mass come first.
        needed = needed[np.argsort(np.log(steps[needed]) - prior[needed], kind="stable")]
        affordable = min(budgets.WAVE_SCAN_WORK / self.work, budgets.MOST_WAVE_POINTS)
        counts = np.ceil(steps[needed])
        counts = counts[np.cumsum(counts) <= affordable].astype(int)
        taken, unseen = needed[: len(counts)], logsumexp(np.append(prior[needed[len(counts) :]], -np.inf))
        if unseen > np.log(budgets.UNSCANNED_PRIOR_SHARE):
            raise Unsearchable(axis)
        stretch, spacing = np.repeat(taken, counts), np.repeat(np.diff(edges)[taken] / counts, counts)
        z = edges[stretch] + spacing * np.concatenate([np.arange(count) + 0.5 for count in counts])
        heights = finite_or_lowest(self.f(_along(point, axis, z)))
        # What was left out is taken to be as likely, for its prior mass, as the last half of what was scanned.
        masses, last = heights + np.log(spacing), stretch[len(z) // 2 :]
        unseen += logsumexp(masses[len(z) // 2 :]) - logsumexp(prior[np.unique(last)])
        if unseen > logsumexp(masses) + np.log(self.tolerance):
            raise Unsearchable(axis)
        order = np.argsort(z)
        return z[order], heights[order]

    def _stretches(self, points: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Between neighbouring points: the steps that the waves call for, and the log share of the prior."""
        calm, *rest = self.evaluate(points)
        rest, count = [each.reshape(len(points), -1) for each in rest], len(self.parts.phases)
        turns = [np.abs(np.diff(phase, axis=0)) for phase in rest[:count]]
        for offset in rest[count:]:
            # A bump shows only within a few widths of some element, and passes each element once.
            near = np.abs(np.diff(offset.clip(-4, 4), axis=0))
            turns.append(np.minimum(np.abs(np.diff(offset, axis=0)) * (near > 0), near.sum(axis=1, keepdims=True)))
        steps = np.fmax.reduce(np.hstack(turns), axis=1, initial=0) / budgets.WAVE_STEP

        def shares(heights: np.ndarray) -> np.ndarray:
            masses = np.maximum(heights[1:], heights[:-1]) + np.log(lengths)
            return masses - logsumexp(masses)

        prior = shares(finite_or_lowest(calm))
        # A density that is given as one formula has no separate prior to say how far it reaches.
        return steps, shares(finite_or_lowest(self.f(points))) if prior[[0, -1]].max() > -10 else prior


def _along(point: np.ndarray, axis: int, places: np.ndarray | float) -> np.ndarray:
    """Copies of the point with one coordinate at each of the places."""
    return np.where(np.arange(len(point)) == axis, np.reshape(places, (-1, 1)), point)
