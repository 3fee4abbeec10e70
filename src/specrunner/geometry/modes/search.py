"""The search for the highest point of a density, and the checks on what it finds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from specrunner.elimination.factors import Joint
from specrunner.errors import NoAnswer
from specrunner.geometry.modes import narrow_peaks as spikes
from specrunner.geometry.modes.free_coordinates import Landscape, flattened
from specrunner.graph.evaluation import Bindings, constant_value
from specrunner.graph.nodes import Node
from specrunner.model.records import Model
from specrunner.numerics.optimiser import ascend

_MOST_COORDINATES = 2000
_MOST_STATES = 200_000
_MOST_OPTIONS = 300
_FEW_DISCRETE = 12
# In posterior standard deviations.
_SAME_PLACE = 1e-5
_APART = 1e-2


@dataclass(frozen=True)
class Peak:
    u: np.ndarray
    states: np.ndarray
    height: float


class Search:
    """Climbs from posterior draws, in coordinates that their spread makes round."""

    def __init__(self, joint: Joint, draws: Bindings) -> None:
        if sum(variable.size for variable in joint.unknowns) > _MOST_COORDINATES:
            raise NoAnswer(f"The joint mode is sought among at most {_MOST_COORDINATES:,} unknowns.")
        self.joint, count = joint, len(next(iter(draws.values())))
        self.landscape = Landscape(joint, {variable: values[:1] for variable, values in draws.items()})
        u, states = self.landscape.located(draws, count)
        heights = self.landscape.heights(u, states)
        usable = np.flatnonzero(np.isfinite(heights) & np.isfinite(u).all(axis=1))
        if len(usable) < 2:
            raise NoAnswer("The joint mode was not found: no posterior draw has a finite density.")
        order = usable[np.argsort(-heights[usable], kind="stable")]
        self.u, self.states = u[order], states[order]
        # The higher half of the draws has a spread even where the tails are heavy.
        upper = self.u[: max(2, len(order) // 2)]
        centred = (upper - upper.mean(axis=0)) / math.sqrt(len(upper))
        self.scale = np.where((sd := np.linalg.norm(centred, axis=0)) > 1e-14 * np.abs(upper[0]), sd, 1.0)
        # Draws of a simplex do not vary in its spare direction, and a few draws cannot show every correlation.
        full = len(upper) > 5 * len(sd) and not any(v.symbol.region == "simplex" for v in joint.unknowns)
        stacked = np.vstack([centred * full, np.diag(self.scale) * (1e-8 if full and sd.all() else 1)])
        self.root = np.linalg.qr(stacked, mode="r").T if len(sd) else np.empty((0, 0))
        self.options = [_options(v) for v in self.landscape.discrete for _ in range(v.size)]
        self.rounding = self._rounding(self.u[0], self.states[0])

    def _rounding(self, u: np.ndarray, states: np.ndarray) -> float:
        """How far heights can be trusted: over so short a step, any bend is rounding error."""
        steps = 1e-7 * np.random.default_rng(0).normal(size=(8, len(u))) @ self.root.T
        ahead, here, behind = (self.landscape.heights(u + sign * steps, states[None]) for sign in (1, 0, -1))
        bends = np.nan_to_num(np.abs(ahead + behind - 2 * here), posinf=0)
        return float(1e-13 * (1 + abs(here[0])) + 10 * np.median(bends))

    def level(self, first: Peak, second: Peak) -> bool:
        return abs(first.height - second.height) <= 1e-10 + self.rounding

    def values(self, peak: Peak, nodes: Sequence[Node] | None = None) -> dict[Node, np.ndarray]:
        nodes = self.joint.unknowns if nodes is None else nodes
        return dict(zip(nodes, self.landscape.values(nodes, peak.u[None], peak.states[None]), strict=True))

    def at(self, u: np.ndarray, states: np.ndarray) -> Peak:
        height = self.landscape.heights(u[None], states[None])[0]
        return Peak(u, states, -math.inf if math.isnan(height) else float(height))

    def climb(self, u: np.ndarray, states: np.ndarray) -> Peak:
        """With the discrete unknowns held."""

        def function(z: np.ndarray) -> tuple[float, np.ndarray]:
            heights, slopes = self.landscape.sloped((u + self.root @ z)[None], states[None], self.scale)
            return heights[0], slopes[0] @ self.root

        if not len(u):
            return self.at(u, states)
        peak = self.at(u + self.root @ ascend(function, np.zeros_like(u), self.rounding), states)
        snapped = self.at(np.where(self.on_boundary(peak), self.landscape.nearest_ends(peak.u), peak.u), states)
        return snapped if snapped.height > peak.height or self.level(snapped, peak) else peak

    def on_boundary(self, peak: Peak) -> np.ndarray:
        return np.abs(peak.u - self.landscape.nearest_ends(peak.u)) < _SAME_PLACE * self.scale

    def _moves(self, peak: Peak) -> Iterator[Peak]:
        """For each discrete element, its best other value with all else held; then all such gains at once."""
        together = peak.states.copy()
        for place, options in enumerate(self.options):
            here = peak.states[place]
            others = (
                here + np.outer([-1, 1], 2 ** np.arange(16)).ravel() if options is None else options[options != here]
            )
            states = np.tile(peak.states, (len(others), 1))
            states[:, place] = others
            heights = np.nan_to_num(self.landscape.heights(peak.u[None], states), nan=-np.inf, neginf=-np.inf)
            for best in np.argsort(-heights)[:2]:
                yield Peak(peak.u, states[best], heights[best])
            together[place] = others[heights.argmax()] if np.any(heights > peak.height) else here
        yield self.at(peak.u, together)

    def summits(self, u: np.ndarray, states: np.ndarray) -> list[Peak]:
        """The top of a climb over all unknowns, and its neighbours with another discrete value."""
        peak = self.climb(u, states)
        for _ in range(500):
            moves = [move for move in self._moves(peak) if (move.states != peak.states).any()]
            best = max(moves, key=lambda move: move.height, default=peak)
            if best.height <= peak.height and len(states) <= _FEW_DISCRETE:
                moves = [self.climb(move.u, move.states) for move in moves if move.height > -math.inf]
                best = max(moves, key=lambda move: move.height, default=peak)
            if best.height <= peak.height or self.level(best, peak):
                return [peak, *(move for move in moves if self.level(move, peak))]
            peak = self.climb(best.u, best.states)
        raise NoAnswer("The joint mode was not found: the density still rises after a long search.")

    def from_draws(self) -> list[Peak]:
        """From the highest draws, and from high ones that lie far from those already taken."""
        points = np.hstack([self.u / self.scale, self.states])[: max(2, len(self.u) // 2)]
        distances = np.full(len(points), np.inf)
        found = []
        for turn in range(12 if len(self.scale) < 50 else 4):
            if distances.max() > 0:
                chosen = int(np.argmax(distances > 0 if turn < 3 else distances))
                distances = np.minimum(distances, np.linalg.norm(points - points[chosen], axis=1))
                found += self.summits(self.u[chosen], self.states[chosen])
        return found

    def enumerated(self) -> list[Peak] | None:
        """The two highest states, if all unknowns are discrete and have few enough."""
        finite = [options for options in self.options if options is not None]
        if len(self.scale) or len(finite) < len(self.options) or math.prod(map(len, finite)) > _MOST_STATES:
            return None
        states = np.array(list(product(*finite)))
        return [self.at(self.u[0], states[i]) for i in np.argsort(-self.landscape.heights(self.u[:1], states))[:2]]

    def distance(self, first: Peak, second: Peak) -> float:
        if (first.states != second.states).any():
            return math.inf
        u = np.vstack([first.u, second.u, self.u[:100]])
        values = flattened(self.landscape.values(self.landscape.continuous, u, first.states[None]), len(u))
        spread = np.nanmedian(np.abs(values[2:] - values[0]), axis=0)
        return float(np.max(np.abs(values[0] - values[1]) / np.where(spread > 0, spread, 1), initial=0))

    def verdict(self, peaks: list[Peak]) -> Peak:
        """The highest peak, if it stands alone and a climb from close by comes back to it."""
        best = max(peaks, key=lambda peak: peak.height)
        spikes.refuse_poles(self.landscape, best.u, best.states)
        nudges = np.random.default_rng(0).normal(size=(2, len(best.u))) @ self.root.T / math.sqrt(1 + len(best.u))
        again = []
        for nudge in nudges:
            starts = (best.u + size * nudge for size in 0.3 * (-0.3) ** np.arange(20))
            if (
                start := next((u for u in starts if self.at(u, best.states).height > best.height - 1), None)
            ) is not None:
                again.append(self.climb(start, best.states))
        level = [peak for peak in [*peaks, *again] if peak is not best and self.level(peak, best)]
        gaps = [self.distance(best, peak) for peak in level]
        if max(gaps, default=0) > _APART:
            raise NoAnswer("The joint mode is not unique: the density is equally high at different points.")
        if min(gaps, default=1) > _SAME_PLACE or any(p.height > best.height and not self.level(p, best) for p in again):
            raise NoAnswer("The joint mode was not found: searches from different starts did not agree.")
        return best

    def highest(self, model: Model | None = None) -> Peak:
        """With the model, its narrow peaks are tried too."""
        if peaks := self.enumerated():
            return self.verdict(peaks)
        spikes.refuse_poles(self.landscape, self.u[0], self.states[0])
        starts = list(spikes.peaks(model, self.joint, self.values(self.at(self.u[0], self.states[0])))) if model else []
        peaks = self.from_draws()
        for u, states in (self.landscape.located(start, 1) for start in starts):
            peaks += self.summits(u[0], states[0]) if self.at(u[0], states[0]).height > -math.inf else []
        best = self.verdict(peaks)
        # A nudge cannot test discrete values, so there the same state must have been reached twice.
        reached = sum((peak.states == best.states).all() for peak in peaks)
        if len(best.states) > 1 and reached < 2 <= len(peaks):
            raise NoAnswer("The joint mode was not found: searches from different starts ended in different states.")
        return best


def _options(variable: Node) -> np.ndarray | None:
    symbol = variable.symbol
    if symbol.states is not None:
        return constant_value(symbol.states)
    return np.arange(symbol.low, symbol.high + 1) if symbol.high - symbol.low < _MOST_OPTIONS else None
