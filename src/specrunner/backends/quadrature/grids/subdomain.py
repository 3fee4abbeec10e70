"""One smooth part of what elimination leaves: its states listed, and its continuous unknowns on the whole line."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.grids.fitting import fit_among_waves, fit_rules
from specrunner.backends.quadrature.grids.many_states import lone_peak, slowest_to_fall
from specrunner.elimination.breakpoints import kink_positions
from specrunner.elimination.factors import Joint
from specrunner.elimination.repeated_rows import merge_repeated_rows
from specrunner.geometry.modes.integrands import integrand_peaks, peaks_in_space
from specrunner.geometry.modes.multistart import Unsearchable
from specrunner.geometry.modes.suspects import suspects_on_line
from specrunner.geometry.modes.waves import WaveParts, Waves
from specrunner.geometry.tails.integrand import Integrand, checked_log_density, diverges, sum_over_states, with_jacobian
from specrunner.geometry.tails.rays import Rays, evenly_spread
from specrunner.geometry.transforms.bounds import nested_bounds
from specrunner.graph import elementwise as op
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.interpreter import work_of
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ZERO, Node, walk
from specrunner.graph.operations import names_where
from specrunner.graph.sliced import SlicedProgram
from specrunner.numerics.ladder import peaks_by_rungs
from specrunner.numerics.peaks import LogDensity, Peak
from specrunner.numerics.quadrature.lattice import lattice_rule
from specrunner.numerics.quadrature.panels import POINTS
from specrunner.numerics.quadrature.rules import Effort, NotConverged, Rule
from specrunner.numerics.transforms import constrain, unconstrain

ROUGH_OPERATIONS = names_where(lambda operation: operation.smoothness != "smooth")
_CHUNK_ELEMENTS = 150_000
_FEW_STARTS = 6
_PLACING = 200  # operations to choose, place and keep one coordinate of a point


class TooHard(Exception):
    """Integration cannot do this. The message is a clause that says what stands in the way."""


class SlowerThanSampling(TooHard):
    """Integration may well succeed, but is worth trying only if sampling fails."""


@dataclass
class WorkBudget:
    """Arithmetic operations left: a count rather than a time, so that every machine takes the same path."""

    left: float
    unsolved_edges: bool = True  # whether a region in several dimensions may have edges that are not bounds
    worthwhile: float = np.inf  # a step that is seen to need more is left to the sampler
    slack: float = 1.0  # a rule in several dimensions may have so many times the usual error
    mass_is_known: bool = False  # so that a peak that is missed will show, and a short search will do

    def require(self, operations: float) -> None:
        """Give up now on what would take more than is left."""
        if operations > self.left:
            raise TooHard("the integral would take too long")

    def spend(self, operations: float) -> None:
        self.left -= operations
        if self.left < 0:
            raise TooHard("the integral would take too long")


class Subdomain:
    """A density over listed states and up to three coordinates, each of which is mapped to the whole line.

    `states` gives each listed unknown its value in every state; `coordinates` are the others, outermost first.
    `unsolved` are the constraints that could not be turned into `bounds`. A point z has one number for each coordinate.
    """

    def __init__(
        self, joint: Joint, states: Mapping[Node, np.ndarray], coordinates: Sequence[Node], budget: WorkBudget
    ) -> None:
        self.joint = replace(joint, terms=tuple(merge_repeated_rows(joint.terms)))
        self.states, self.coordinates, self.budget = states, tuple(coordinates), budget
        self.state_count = len(next(iter(states.values()))) if states else 1
        nested = nested_bounds(self.coordinates, joint.constraints)
        # A whole number treated as continuous stands for the unit interval around it.
        self.bounds = {
            v: (op.add(lower, v.symbol.discrete / 2), op.add(upper, v.symbol.discrete / 2))
            for v, (lower, upper) in nested.bounds.items()
        }
        self.unsolved = nested.unsolved
        self._within_bounds = replace(self.joint, constraints=(*nested.others, *nested.unsolved))
        self.unbounded = np.array([self.bounds[v] == (MINUS_INFINITY, INFINITY) for v in self.coordinates], dtype=bool)
        self._limits = [Evaluator(self.bounds[variable]) for variable in self.coordinates]
        self._density = Evaluator([checked_log_density(self._within_bounds, self.coordinates)])
        self.sliced = self._density.program if isinstance(self._density.program, SlicedProgram) else None
        self._slice_width = 0.0

    @property
    def slicing_work(self) -> float:
        """Operations to factorise a kernel's matrix all over a grid, if its unknown is not the first coordinate."""
        if self.sliced and self.sliced.variable in self.coordinates[1:]:
            return self.sliced.slice_work * budgets.SLICES_OUT_OF_ORDER
        return 0

    @contextmanager
    def in_few_slices(self) -> Iterator[None]:
        """Within this, the density is constant over short steps of a kernel's unknown, which is enough for draws."""
        if self.sliced and self.sliced.variable is self.coordinates[0]:
            self._slice_width = min(np.linalg.norm(peak.root[0]) for peak in self.peaks) / budgets.SLICES_PER_SD
        try:
            yield
        finally:
            self._slice_width = 0

    @property
    def smooth(self) -> bool:
        """Whether the density neither bends nor jumps within the bounds."""
        steps = [
            n
            for n in walk(self.joint.terms)
            if n.op in ROUGH_OPERATIONS and not n.unknowns.isdisjoint(self.coordinates)
        ]
        return not self.unsolved and all(node.op in op.TRUTHS for node in steps) and not any(map(len, self.kinks))

    @cached_property
    def crowded(self) -> bool:
        """Whether it is a smooth line with so many costly states that every point counts."""
        costly = self.state_count > 2 * budgets.STATES_FOLLOWED and self.work > budgets.CROWDED_LINE_WORK
        if not (costly and len(self.coordinates) == 1 and self.smooth and self.fixed_bounds(self.coordinates[0])):
            return False
        return not suspects_on_line(self.joint.terms, self.coordinates[0])

    @property
    def expected_points(self) -> float:
        """About the fewest points at which the search, the tails and the rules will need the density."""
        if self.crowded:
            return budgets.CROWDED_LINE_POINTS
        if len(self.coordinates) == 2 and not self.smooth:
            return budgets.PLANE_POINTS_PER_PANEL * (8 + sum(map(len, self.kinks)))
        return budgets.EXPECTED_NODES[len(self.coordinates)]

    def foresee(self, points: float) -> None:
        """Raise `TooHard` if so many more points cannot be afforded, or would take far longer than sampling."""
        self.budget.require(points * self.work)
        if self.coordinates and points * self.work > self.budget.worthwhile:
            raise SlowerThanSampling("the integral would take much longer than sampling")

    @cached_property
    def kinks(self) -> list[np.ndarray]:
        """For each coordinate, where it passes a constant at which the density bends or jumps, as at a change point."""
        return [self._kinks_along(variable) for variable in self.coordinates]

    def _kinks_along(self, variable: Node) -> np.ndarray:
        bounds = self.fixed_bounds(variable)
        places = unconstrain(kink_positions(self.joint.terms, variable), *bounds) if bounds else np.empty(0)
        return places[np.isfinite(places)] if len(places) <= budgets.MOST_LANDMARKS else np.empty(0)

    @property
    def work(self) -> float:
        """Operations for one point."""
        return self._work(self._density)

    def _work(self, evaluator: Evaluator) -> float:
        """Operations for one point in all states. What depends on the states alone is shared among many points."""
        nodes = [node for node, _, _ in evaluator.program.steps]
        moving = [node for node in nodes if not self.coordinates or not node.unknowns.isdisjoint(self.coordinates)]
        each = sum(map(work_of, moving)) + evaluator.program.work / 40 + 20
        return self.state_count * each + _PLACING * len(self.coordinates)

    def _place(self, z: np.ndarray, states: slice) -> tuple[dict[Node, np.ndarray], np.ndarray]:
        """The unknowns' values with leading dimensions (states, points), and the log Jacobian."""
        bindings = {variable: values[states, None] for variable, values in self.states.items()}
        log_jacobian = np.zeros((1, len(z)))
        for axis, (variable, limits) in enumerate(zip(self.coordinates, self._limits, strict=True)):
            bindings[variable], change = constrain(z[None, :, axis], *limits.at(bindings))
            log_jacobian = np.where(np.isneginf(log_jacobian), -np.inf, log_jacobian + change)
        return bindings, log_jacobian

    def _evaluate(self, z: np.ndarray, evaluator: Evaluator) -> list[np.ndarray]:
        """The log Jacobian and the evaluator's nodes, each of shape (states, points, ...)."""
        self.budget.spend(len(z) * self._work(evaluator))
        results = [np.empty((self.state_count, len(z), *root.shape)) for root in (ZERO, *evaluator.roots)]
        batch = max(1, _CHUNK_ELEMENTS // evaluator.program.width)
        points = min(max(len(z), 1), batch)
        states = max(1, batch // points)
        for first in range(0, self.state_count, states):
            for start in range(0, len(z), points):
                block = (slice(first, first + states), slice(start, start + points))
                with np.errstate(all="ignore"):
                    bindings, log_jacobian = self._place(z[block[1]], block[0])
                for result, value in zip(results, (log_jacobian, *evaluator.at(bindings)), strict=True):
                    result[block] = value
        return results

    def by_state(self, z: np.ndarray) -> np.ndarray:
        """The log density at each state and point; NaN where rounding has taken it."""
        if self._columns is not None and len(z) and all(place in self._columns for place in z[:, 0]):
            return np.column_stack([self._columns[place] for place in z[:, 0]])
        log_jacobian, log_density = self._evaluate(z, self._density)
        logs = with_jacobian(log_density, log_jacobian)
        if self._columns is not None:
            self._columns.update(zip(z[:, 0], logs.T, strict=True))
        return logs

    @cached_property
    def _columns(self) -> dict[float, np.ndarray] | None:
        """On a crowded line, what `by_state` has given at each point: a rule asks for the sums, and a grid again."""
        return {} if self.crowded else None

    def log_density(self, z: np.ndarray) -> np.ndarray:
        """The log density at each point, with the states summed out."""
        if self._slice_width:
            z = np.column_stack([np.rint(z[:, 0] / self._slice_width) * self._slice_width, z[:, 1:]])
        step = max(1, 4_000_000 // self.state_count)
        parts = [sum_over_states(self.by_state(z[start : start + step])) for start in range(0, len(z), step)]
        return np.concatenate(parts) if parts else np.empty(0)

    def values_at(self, state: np.ndarray, z: np.ndarray) -> dict[Node, np.ndarray]:
        """Every unknown at pairs of a state and a point."""
        bindings = {variable: values[state] for variable, values in self.states.items()}
        for axis, (variable, limits) in enumerate(zip(self.coordinates, self._limits, strict=True)):
            bindings[variable] = constrain(z[:, axis], *limits.at(bindings))[0]
        return bindings

    @cached_property
    def peaks(self) -> list[Peak]:
        if self.crowded and (found := lone_peak(lambda some: self._of(some).peaks, self.by_state, self.state_count)):
            return found
        work, waves = self.work + (self.sliced.slice_work if self.sliced else 0), self._waves()

        def search(f: LogDensity) -> list[Peak]:
            if self.budget.mass_is_known and len(self.coordinates) > 1 and not waves:
                return peaks_in_space(f, self.unbounded, [np.empty(0)] * len(self.coordinates), _FEW_STARTS)
            return integrand_peaks(f, self._within_bounds, self.bounds, self.states, work, waves)

        by_rungs = self.sliced and self.sliced.variable is self.coordinates[0] and self.smooth and not waves
        try:
            return peaks_by_rungs(self.log_density, search) if by_rungs else search(self.log_density)
        except Unsearchable as cycles:
            name = self.coordinates[cycles.args[0]].symbol.name
            raise TooHard(f"the density rises and falls too often along {name}") from None

    def rules(self) -> list[Rule]:
        """Rules whose sum is the integral. Raises `NotConverged`."""
        waves = self._waves() if len(self.coordinates) == 2 and len(self.peaks) > 1 else None
        effort = Effort(self.budget.slack, self.foresee, budgets.LAST_DIGIT_WORK / self.work)
        if self.crowded and len(self.peaks) == 1:
            with suppress(NotConverged):
                return [lattice_rule(self.log_density, self.peaks[0], effort)]
        if not waves or len(self.peaks) <= budgets.LATTICE_MODES:
            try:
                return fit_rules(self.log_density, self.peaks, self.unbounded, self.smooth, self.kinks, effort)
            except NotConverged:
                if not waves:
                    raise
        try:
            edges = list(map(np.union1d, waves.panel_edges(self.peaks[0].point), self.kinks))
        except Unsearchable:
            raise NotConverged("it has too many modes") from None
        self.budget.require(self.work * np.prod([len(POINTS) * (len(own) + 12) for own in edges]))
        return [fit_among_waves(self.log_density, self.peaks, self.unbounded, edges)]

    def _waves(self) -> Waves | None:
        parts = WaveParts(self.joint.terms, self.coordinates)
        if not parts.moved:
            return None

        def evaluate(z: np.ndarray) -> list[np.ndarray]:
            log_jacobian, calm, *phases = self._evaluate(z, parts.evaluator)
            return [sum_over_states(with_jacobian(calm, log_jacobian)), *(phase.swapaxes(0, 1) for phase in phases)]

        axes = [axis for axis, variable in enumerate(self.coordinates) if variable in parts.moved]
        return Waves(self.log_density, parts, evaluate, axes, self.work, budgets.ACCEPTABLE_RULE_ERROR / 10)

    @cached_property
    def with_few_states(self) -> "Subdomain":
        """The same with only a spread of its states, the likeliest among them."""
        if self.state_count <= budgets.STATES_FOLLOWED:
            return self
        chosen = evenly_spread(self.state_count, budgets.STATES_FOLLOWED)
        chosen[1] = np.nan_to_num(self.by_state(self.peaks[0].point[None])[:, 0], nan=-np.inf).argmax()
        few = self._of(
            np.union1d(chosen, slowest_to_fall(self.by_state, self.peaks[0], self.unbounded[0]))
            if self.crowded
            else chosen
        )
        few.peaks = self.peaks
        return few

    def _of(self, chosen: np.ndarray) -> "Subdomain":
        """The same with only these of its states."""
        return Subdomain(self.joint, {v: x[chosen] for v, x in self.states.items()}, self.coordinates, self.budget)

    def divergent_coordinates(self, log_factor: Node = ZERO) -> list[list[Node]]:
        """For each element of exp(log_factor), the unknowns along which its integral against the density diverges."""
        rays = Rays.from_peak(self.peaks[0], self.unbounded)
        exponents = Integrand(self._within_bounds, self.coordinates, log_factor).exponents(rays, self._evaluate)
        moved = [list(compress(self.coordinates, direction)) for direction in rays.drift + rays.offset]
        return [next(compress(moved, by_ray), []) for by_ray in diverges(exponents).T]

    def fixed_bounds(self, variable: Node) -> tuple[float, float] | None:
        """A coordinate's bounds as numbers, or None if they depend on other unknowns."""
        lower, upper = self.bounds[variable]
        return None if lower.unknowns | upper.unknowns else (value_bounds(lower)[0], value_bounds(upper)[1])
