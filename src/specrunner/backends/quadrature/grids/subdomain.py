"""One smooth part of what elimination leaves: its states listed, and its continuous unknowns on the whole line."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from specrunner.elimination.breakpoints import perfect_fits, thresholds
from specrunner.elimination.factors import Joint
from specrunner.elimination.regions import bounds_of
from specrunner.elimination.repeated_rows import merged
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total, total
from specrunner.graph.bounds import extent
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.interpreter import work_of
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ZERO, Node, walk
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.peaks import Peak, peaks_in_space, peaks_on_line
from specrunner.numerics.tails import diverges, ray_points, suspects
from specrunner.numerics.transforms import constrain, unconstrain

ROUGH = op.TRUTHS | {"abs", "floor", "minimum", "maximum", "min", "max", "position"}
_CHUNK_ELEMENTS = 150_000
_MOST_PLACES = 2000
_FEW_STATES = 64
_PLACING = 60  # operations to place one coordinate of a point
_CANCELLING = {"lgamma", "lbeta", "log_normal_cdf"}


class TooHard(Exception):
    """Integration cannot do this. The message is a clause that says what stands in the way."""


@dataclass
class Budget:
    """Arithmetic operations left: a count rather than a time, so that every machine takes the same path."""

    left: float
    walls: bool = True  # whether a region in several dimensions may have edges that could not be solved for

    def spend(self, operations: float) -> None:
        self.left -= operations
        if self.left < 0:
            raise TooHard("the integral would take too long")


class Patch:
    """`states` gives each listed unknown its value in every state; `coordinates` are the others, outermost first."""

    def __init__(
        self, joint: Joint, states: Mapping[Node, np.ndarray], coordinates: Sequence[Node], budget: Budget
    ) -> None:
        self.joint = joint = replace(joint, terms=tuple(merged(joint.terms)))
        self.states, self.coordinates, self.budget = states, tuple(coordinates), budget
        self.state_count = len(next(iter(states.values()))) if states else 1
        self.bounds: dict[Node, tuple[Node, Node]] = {}
        rest = Joint().plus((), (), joint.constraints)
        unsolved: list[Node] = []
        for variable in reversed(self.coordinates):
            own, rest = rest.split([variable])
            found = bounds_of(variable, own.constraints)
            # A whole number treated as continuous stands for the unit interval around it.
            self.bounds[variable] = tuple(op.add(b, 0.5 * variable.symbol.discrete) for b in (found.lower, found.upper))  # type: ignore[assignment]
            rest, unsolved = rest.plus((), (), found.implied), [*unsolved, *found.unsolved]
        self.unsolved = tuple(unsolved)
        self.allowed = Joint((), (), (*rest.constraints, *unsolved)).satisfied()
        self.unbounded = np.array([self.bounds[v] == (MINUS_INFINITY, INFINITY) for v in self.coordinates], dtype=bool)
        self._limits = [Evaluator(self.bounds[variable]) for variable in self.coordinates]
        self._density = Evaluator([grand_total(joint.terms), self.allowed, self._magnitude()])

    def _moving_ops(self, roots: Sequence[Node]) -> set[str]:
        return {node.op for node in walk(roots) if not node.unknowns.isdisjoint(self.coordinates)}

    def _magnitude(self) -> Node:
        """The size of terms that may cancel: log gamma functions, or log normal tails, of huge arguments."""
        cancelling = [term for term in self.joint.terms if self._moving_ops([term]) & _CANCELLING]
        return op.add(*(op.apply("abs", total(term)) for term in cancelling))

    @property
    def smooth(self) -> bool:
        steps = [n for n in walk(self.joint.terms) if n.op in ROUGH and not n.unknowns.isdisjoint(self.coordinates)]
        return not self.unsolved and all(node.op in op.TRUTHS for node in steps) and not any(map(len, self.kinks))

    @cached_property
    def kinks(self) -> list[np.ndarray]:
        """For each coordinate, where it passes a constant at which the density bends or jumps, as at a change point."""
        return [self._on_axis(thresholds, variable) for variable in self.coordinates]

    def _on_axis(self, find: Callable[[Sequence[Node], Node], np.ndarray], variable: Node) -> np.ndarray:
        bounds = self.fixed_bounds(variable)
        places = unconstrain(find(self.joint.terms, variable), *bounds) if bounds else np.empty(0)
        return places[np.isfinite(places)] if len(places) <= _MOST_PLACES else np.empty(0)

    @property
    def work(self) -> float:
        """Operations for one point."""
        return self._work(self._density)

    def _work(self, evaluator: Evaluator) -> float:
        """What depends on the states alone is shared among many points."""
        moving = [
            n
            for n, _, _ in evaluator.program.steps
            if not self.coordinates or not n.unknowns.isdisjoint(self.coordinates)
        ]
        return self.state_count * (
            sum(map(work_of, moving)) + evaluator.program.work / 40 + _PLACING * len(self.coordinates) + 20
        )

    def _place(self, z: np.ndarray, states: slice = slice(None)) -> tuple[dict[Node, np.ndarray], np.ndarray]:
        """Values with leading dimensions (states, points), and the log Jacobian."""
        bindings = {variable: values[states, None] for variable, values in self.states.items()}
        log_jacobian = np.zeros((1, len(z)))
        for axis, (variable, limits) in enumerate(zip(self.coordinates, self._limits, strict=True)):
            bindings[variable], change = constrain(z[None, :, axis], *limits.at(bindings))
            log_jacobian = np.where(np.isneginf(log_jacobian), -np.inf, log_jacobian + change)
        return bindings, log_jacobian

    def _each(self, z: np.ndarray, evaluator: Evaluator) -> list[np.ndarray]:
        """The log Jacobian and the evaluator's nodes, each of shape (states, points, ...)."""
        self.budget.spend(len(z) * self._work(evaluator))
        results = [np.empty((self.state_count, len(z), *root.shape)) for root in (ZERO, *evaluator.roots)]
        batch = max(1, _CHUNK_ELEMENTS // evaluator.program.width)
        points = min(max(len(z), 1), batch)
        for first in range(0, self.state_count, states := max(1, batch // points)):
            for start in range(0, len(z), points):
                block = (slice(first, first + states), slice(start, start + points))
                with np.errstate(all="ignore"):
                    bindings, log_jacobian = self._place(z[block[1]], block[0])
                for result, value in zip(results, (log_jacobian, *evaluator.at(bindings)), strict=True):
                    result[block] = value
        return results

    def by_state(self, z: np.ndarray) -> np.ndarray:
        """The log density at each state and point; NaN where rounding has taken it."""
        log_jacobian, terms, allowed, magnitude = self._each(z, self._density)
        with np.errstate(invalid="ignore"):
            lost = (magnitude > 3e13) & (np.abs(terms) < 1e-9 * magnitude)
            return np.where(
                (allowed == 0) | np.isneginf(log_jacobian), -np.inf, np.where(lost, np.nan, terms + log_jacobian)
            )

    def log_density(self, z: np.ndarray) -> np.ndarray:
        """With the states summed out."""
        step = max(1, 4_000_000 // self.state_count)
        parts = [_over_states(self.by_state(z[start : start + step])) for start in range(0, len(z), step)]
        return np.concatenate(parts) if parts else np.empty(0)

    def values_at(self, state: np.ndarray, z: np.ndarray) -> dict[Node, np.ndarray]:
        """Every unknown at pairs of a state and a point."""
        bindings = {variable: values[state] for variable, values in self.states.items()}
        for axis, (variable, limits) in enumerate(zip(self.coordinates, self._limits, strict=True)):
            bindings[variable] = constrain(z[:, axis], *limits.at(bindings))[0]
        return bindings

    @cached_property
    def peaks(self) -> list[Peak]:
        # A mixture or a heavy tail can put a narrow mode at any observation, with nothing around it to lead there.
        hints = [self._on_axis(perfect_fits, variable) for variable in self.coordinates]
        if len(self.coordinates) == 1:
            return peaks_on_line(self.log_density, bool(self.unbounded[0]), hints[0])
        return peaks_in_space(self.log_density, self.unbounded, hints, starts=int(np.clip(3e5 / self.work, 3, 24)))

    @cached_property
    def with_few_states(self) -> "Patch":
        """For judging the tails of a moment: a spread of the states, the first and last among them."""
        if self.state_count <= _FEW_STATES:
            return self
        chosen = np.linspace(0, self.state_count - 1, _FEW_STATES).round().astype(int)
        chosen[1] = np.nan_to_num(self.by_state(self.peaks[0].point[None])[:, 0], nan=-np.inf).argmax()
        few = Patch(self.joint, {v: x[chosen] for v, x in self.states.items()}, self.coordinates, self.budget)
        few.peaks = self.peaks
        return few

    def divergent_coordinates(self, log_factor: Node = ZERO) -> list[list[Node]]:
        """For each element of exp(log_factor), the unknowns along which its integral against the density diverges."""
        points, log_lengths = ray_points(self.peaks[0].point, self.peaks[0].root, self.unbounded)
        sturdy, fragile = self._along_rays
        extra = np.zeros((self.state_count, points[..., 0].size, 1))
        if log_factor is not ZERO:
            extra = self._each(points.reshape(-1, points.shape[-1]), Evaluator([log_factor]))[1].reshape(
                *extra.shape[:2], -1
            )
        with np.errstate(invalid="ignore"):
            whole = _over_states(np.where(np.isneginf(sturdy[..., None]), -np.inf, sturdy[..., None] + extra))
            whole = whole.reshape(*log_lengths.shape, -1) + log_lengths[..., None]
            parts = [whole]
            if _is_least_squares(log_factor, self.coordinates):
                plain = (_over_states(sturdy).reshape(log_lengths.shape) + log_lengths)[..., None]
                parts = [plain, whole - plain]
        parts += [] if fragile is None else [fragile.reshape(*log_lengths.shape, 1)]
        parts = [np.broadcast_to(part, whole.shape) for part in parts]
        moved = np.abs(points[:, -1] - points[:, 0]) > 1
        found: list[list[Node]] = [[] for _ in range(log_factor.size)]
        for ray in np.argsort(moved.sum(axis=1), kind="stable"):
            for i in suspects(whole[ray], sturdy=len(parts) == 1):
                if not found[i] and diverges(*(part[ray, :, i] for part in parts)):
                    found[i] = [variable for variable, moves in zip(self.coordinates, moved[ray], strict=True) if moves]
        return found

    @cached_property
    def _along_rays(self) -> tuple[np.ndarray, np.ndarray | None]:
        """By state, the log density without its least-squares terms; and what those add, if there are any."""
        points = ray_points(self.peaks[0].point, self.peaks[0].root, self.unbounded)[0].reshape(
            -1, len(self.coordinates)
        )
        whole = self.by_state(points)
        plain = [term for term in self.joint.terms if not _is_least_squares(term, self.coordinates)]
        if len(plain) == len(self.joint.terms):
            return whole, None
        log_jacobian, terms, allowed = self._each(points, Evaluator([grand_total(plain), self.allowed]))
        sturdy = np.where(allowed == 0, -np.inf, terms + log_jacobian)
        with np.errstate(invalid="ignore"):
            return sturdy, _over_states(whole) - _over_states(sturdy)

    def fixed_bounds(self, variable: Node) -> tuple[float, float] | None:
        """None if they depend on other unknowns."""
        lower, upper = self.bounds[variable]
        return None if lower.unknowns | upper.unknowns else (extent(lower)[0], extent(upper)[1])


def _is_least_squares(term: Node, coordinates: Sequence[Node]) -> bool:
    return any(n.op in ("triangular", "scatter") and not n.unknowns.isdisjoint(coordinates) for n in walk([term]))


def _over_states(values: np.ndarray) -> np.ndarray:
    if len(values) == 1:
        return values[0]
    lost = np.isnan(values)
    with np.errstate(invalid="ignore"):
        summed = logsumexp(np.where(lost, -np.inf, values), axis=0)
    return np.where(lost.any(axis=0) & np.isneginf(summed), np.nan, summed)
