"""The highest point of a joint density over continuous and discrete unknowns, and checks that it stands alone."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import Joint
from specrunner.errors import NoAnswer
from specrunner.geometry.modes.free_coordinates import FreeDensity, flattened
from specrunner.geometry.modes.multistart import Scan, multistart
from specrunner.geometry.modes.narrow_peaks import hidden_peak_starts, narrow_peak_starts, refuse_poles
from specrunner.graph.evaluation import Bindings, constant_value
from specrunner.graph.nodes import Node
from specrunner.model.records import Model
from specrunner.numerics.peaks import Peak, bfgs_ascent


def _height(peak: Peak) -> float:
    return peak.height


class JointSearch:
    """A search that starts from posterior draws, and takes its scales from their spread."""

    def __init__(self, joint: Joint, draws: Bindings) -> None:
        if sum(variable.size for variable in joint.unknowns) > budgets.MOST_JOINT_MODE_COORDINATES:
            raise NoAnswer(f"The joint mode is sought among at most {budgets.MOST_JOINT_MODE_COORDINATES:,} unknowns.")
        self.joint, self.draws = joint, draws
        self.density = FreeDensity(joint, {variable: values[:1] for variable, values in draws.items()})
        points, states = self.density.coordinates_of(draws, len(next(iter(draws.values()))))
        heights = self.density.heights(points, states)
        usable = np.flatnonzero(np.isfinite(heights) & np.isfinite(points).all(axis=1))
        if len(usable) < 2:
            raise NoAnswer("The joint mode was not found: no posterior draw has a finite density.")
        # The higher half of the draws has a spread even where the tails are heavy.
        higher = usable[np.argsort(-heights[usable], kind="stable")][: max(2, len(usable) // 2)]
        self.points, self.states = points[higher], states[higher]
        self.scale, self.root = _spread(self.points, any(v.symbol.region == "simplex" for v in joint.unknowns))
        self.choices = [_choices(variable) for variable in self.density.discrete for _ in range(variable.size)]
        self.rounding = self._rounding(self.points[0], self.states[0])
        self._reached_again: list[Peak] = []

    def highest(self, model: Model | None = None) -> Peak:
        """The highest point; given the model, its narrow peaks are tried too. Raises `NoAnswer` unless there is one."""
        if self._can_list_states():
            states = np.array(list(product(*(values for values in self.choices if values is not None))))
            order = np.argsort(-self.density.heights(self.points[:1], states))
            return self._confirmed([self._at(self.points[0], states[i]) for i in order[:2]])
        size, first = len(self.scale), self._at(self.points[0], self.states[0])
        refuse_poles(self.density, first)
        starts = self._dispersed_draws()
        point = self.values(first)
        narrow = [*(narrow_peak_starts(model, self.joint, point) if model else ())]
        for values in (*narrow, *hidden_peak_starts(self.joint, point, self.draws)):
            starts.append(np.hstack(self.density.coordinates_of(values, 1))[0])

        def log_density(rows: np.ndarray) -> np.ndarray:
            heights = self.density.heights(rows[:, :size], rows[:1, size:])
            return np.where(self.density.in_first_fold(rows[:, :size]), heights, -np.inf)

        def climber(rows: np.ndarray, known: list[Peak]) -> list[Peak]:
            peaks = list(known)
            for start in (self._at(row[:size], row[size:]) for row in rows):
                if start.height > -math.inf:
                    peaks += self._climb(start)
            return sorted(peaks, key=_height, reverse=True)

        # A nudge cannot test discrete values, so several must be reached twice, from starts that owe nothing to them.
        several = len(first.states) > 1
        scanned = 0 < size <= budgets.MOST_JOINT_MODE_SCANNED and not several
        scan = Scan(40, budgets.NEGLIGIBLE_NATS, 4) if scanned else None
        peaks = multistart(log_density, climber, np.array(starts), scan)
        best = self._confirmed(peaks)
        if several and sum((peak.states == best.states).all() for peak in peaks) < 2 <= len(peaks):
            raise NoAnswer("The joint mode was not found: searches from different starts ended in different states.")
        return best

    def values(self, peak: Peak) -> dict[Node, np.ndarray]:
        """Each unknown's value at a peak, with a leading dimension of 1."""
        values = self.density.values(self.joint.unknowns, peak.point[None], peak.states[None])
        return dict(zip(self.joint.unknowns, values, strict=True))

    def beside(self, peak: Peak) -> dict[Node, np.ndarray]:
        """Each unknown's values at points that the search could not tell from its highest peak, a row for each."""
        free, near = ~self.on_boundary(peak.point), peak.point + 1e-8 * self.root.sum(axis=1)
        _, (slope,) = self.density.with_gradient(peak.states, self.scale)(near[None])
        # On a kink the gradient does not vanish, so only heights have placed the peak, to half their digits.
        kinked = np.abs(slope * free @ self.root).max(initial=0) > 1e-4
        steps = np.vstack([self.root.T[:20], self.scale])
        nudges = (math.sqrt(self.rounding) if kinked else budgets.CLIMB_PRECISION) * steps + 4e-16 * peak.point
        points = np.vstack([peak.point + nudges * free, *(again.point for again in self._reached_again)])
        values = self.density.values(self.joint.unknowns, points, peak.states[None])
        return dict(zip(self.joint.unknowns, values, strict=True))

    def on_boundary(self, point: np.ndarray) -> np.ndarray:
        """Which coordinates of a point are at a bound."""
        return np.abs(point - self.density.nearest_bounds(point)) < budgets.SAME_MODE_DISTANCE * self.scale

    def _rounding(self, point: np.ndarray, states: np.ndarray) -> float:
        """The rounding error of a height: the second difference over steps too short for any true one to show."""
        steps = 1e-7 * np.random.default_rng(0).normal(size=(8, len(point))) @ self.root.T
        ahead, here, behind = (self.density.heights(point + sign * steps, states[None]) for sign in (1, 0, -1))
        differences = np.nan_to_num(np.abs(ahead + behind - 2 * here), posinf=0)
        return float(1e-13 * (1 + abs(here[0])) + 10 * np.median(differences))

    def _level(self, first: Peak, second: Peak) -> bool:
        return abs(first.height - second.height) <= 1e-10 + self.rounding

    def _higher(self, first: Peak, second: Peak) -> bool:
        return first.height > second.height and not self._level(first, second)

    def _at(self, point: np.ndarray, states: np.ndarray) -> Peak:
        height = self.density.heights(point[None], states[None])[0]
        return Peak(point, -math.inf if math.isnan(height) else float(height), self.root, states)

    def _can_list_states(self) -> bool:
        counts = [math.inf if values is None else len(values) for values in self.choices]
        return not len(self.scale) and math.prod(counts) <= budgets.MOST_JOINT_MODE_STATES

    def _dispersed_draws(self) -> list[np.ndarray]:
        """The three highest distinct draws, then each time the one farthest from those taken, as rows with states."""
        rows, scaled = np.hstack([self.points, self.states]), np.hstack([self.points / self.scale, self.states])
        distances, taken = np.full(len(rows), np.inf), list[np.ndarray]()
        while len(taken) < (12 if len(self.scale) < 50 else 4) and distances.max() > 0:
            chosen = np.argmax(distances > 0 if len(taken) < 3 else distances)
            distances = np.minimum(distances, np.linalg.norm(scaled - scaled[chosen], axis=1))
            taken.append(rows[chosen])
        return taken

    def _climb_continuous(self, start: Peak) -> Peak:
        """The peak above a start, with the discrete unknowns held. Close to a bound, it is put on the bound."""
        if not len(start.point):
            return start
        f, steps = self.density.with_gradient(start.states, self.scale), 300 + 10 * len(start.point)
        top = bfgs_ascent(f, start.point, self.root, budgets.JOINT_MODE_CLIMB_GAIN, steps, self.rounding)
        peak = self._at(self.density.to_first_fold(top.point), start.states)
        bounded = np.where(self.on_boundary(peak.point), self.density.nearest_bounds(peak.point), peak.point)
        snapped = self._at(bounded, start.states)
        return peak if self._higher(peak, snapped) else snapped

    def _climb(self, start: Peak) -> list[Peak]:
        """The peak above a start over all unknowns, followed by any equally high with another discrete value."""
        peak = self._climb_continuous(start)
        for _ in range(500):
            moves = [move for move in self._discrete_moves(peak) if (move.states != peak.states).any()]
            best = max(moves, key=_height, default=peak)
            if best.height <= peak.height and len(peak.states) <= budgets.FEW_JOINT_MODE_DISCRETE:
                moves = [self._climb_continuous(move) for move in moves if move.height > -math.inf]
                best = max(moves, key=_height, default=peak)
            if not self._higher(best, peak):
                return [peak, *(move for move in moves if self._level(move, peak))]
            peak = self._climb_continuous(best)
        raise NoAnswer("The joint mode was not found: the density still rises after a long search.")

    def _discrete_moves(self, peak: Peak) -> Iterator[Peak]:
        """For each discrete element, its two best other values with all else held; then all such gains at once."""
        together, strides = peak.states.copy(), np.outer([-1, 1], 2 ** np.arange(16)).ravel()
        for place, (here, choices) in enumerate(zip(peak.states, self.choices, strict=True)):
            others = here + strides if choices is None else choices[choices != here]
            states = np.tile(peak.states, (len(others), 1))
            states[:, place] = others
            heights = np.nan_to_num(self.density.heights(peak.point[None], states), nan=-np.inf, neginf=-np.inf)
            for best in np.argsort(-heights)[:2]:
                yield Peak(peak.point, heights[best], self.root, states[best])
            if np.any(heights > peak.height):
                together[place] = others[heights.argmax()]
        yield self._at(peak.point, together)

    def _separation(self, first: Peak, second: Peak) -> float:
        """The largest difference between two peaks in any unknown, relative to that unknown's spread in the draws."""
        if (first.states != second.states).any():
            return math.inf
        points = np.vstack([first.point, second.point, self.points[:100]])
        values = flattened(self.density.values(self.density.continuous, points, first.states[None]), len(points))
        spread = np.nanmedian(np.abs(values[2:] - values[0]), axis=0)
        return float(np.max(np.abs(values[0] - values[1]) / np.where(spread > 0, spread, 1), initial=0))

    def _confirmed(self, peaks: list[Peak]) -> Peak:
        """The highest peak, if it stands alone and a climb from close by comes back to it. Raises `NoAnswer`."""
        best = max(peaks, key=_height)
        refuse_poles(self.density, best)
        size, again = len(best.point), []
        for nudge in np.random.default_rng(0).normal(size=(2, size)) @ self.root.T / math.sqrt(1 + size):
            for length in 0.3 * (-0.3) ** np.arange(20):
                start = self._at(best.point + length * nudge, best.states)
                if start.height > best.height - 1:
                    again.append(self._climb_continuous(start))
                    break
        level = [peak for peak in [*peaks, *again] if peak is not best and self._level(peak, best)]
        gaps = [self._separation(best, peak) for peak in level]
        if max(gaps, default=0) > budgets.TIED_MODES_DISTANCE:
            raise NoAnswer("The joint mode is not unique: the density is equally high at different points.")
        if min(gaps, default=1) > budgets.SAME_MODE_DISTANCE or any(self._higher(peak, best) for peak in again):
            raise NoAnswer("The joint mode was not found: searches from different starts did not agree.")
        self._reached_again = [peak for peak in again if self._level(peak, best)]
        return best


def _spread(points: np.ndarray, has_simplex: bool) -> tuple[np.ndarray, np.ndarray]:
    """The sd of each coordinate (1 where it does not vary), and a square root of their covariance."""
    centred = (points - points.mean(axis=0)) / math.sqrt(len(points))
    sds = np.linalg.norm(centred, axis=0)
    scale = np.where(sds > 1e-14 * np.abs(points[0]), sds, 1.0)
    # Draws of a simplex do not vary in its spare direction, and a few draws cannot show every correlation.
    if has_simplex or not 0 < 5 * len(sds) < len(points):
        return scale, np.diag(scale)
    return scale, np.linalg.qr(np.vstack([centred, np.diag(scale) * (1e-8 if sds.all() else 1)]), mode="r").T


def _choices(variable: Node) -> np.ndarray | None:
    """The values that a discrete unknown can take, or None if they are too many to try."""
    symbol = variable.symbol
    if symbol.states is not None:
        return constant_value(symbol.states)
    return np.arange(symbol.low, symbol.high + 1) if symbol.high - symbol.low < budgets.MOST_JOINT_MODE_VALUES else None
