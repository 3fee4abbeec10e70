"""The posterior under one choice of the mixture components and other switches of a model."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.conjugate.expectations import conditional_expectation
from specrunner.backends.quadrature.conjugate.free_scale import FreedConditionals, on_free_scale, with_poles_freed
from specrunner.backends.quadrature.conjugate.reintegration import Remainder
from specrunner.backends.quadrature.conjugate.standardised import StandardisedConditionals
from specrunner.backends.quadrature.grids.averaging import (
    Average,
    average,
    closed_sum,
    probability_on,
    stacked_averages,
)
from specrunner.backends.quadrature.grids.grid import Grid, build_grid
from specrunner.backends.quadrature.grids.partition import continuous_in
from specrunner.backends.quadrature.grids.subdomain import TooHard, WorkBudget
from specrunner.elimination.conditionals import Conditionals
from specrunner.elimination.discrete import finite_state_count
from specrunner.elimination.eliminate import Improper
from specrunner.elimination.factors import Joint, summands
from specrunner.elimination.reduction import Reduction
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, grand_total
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value
from specrunner.graph.interpreter import work_of
from specrunner.graph.log_scale import without_rounding
from specrunner.graph.nodes import MINUS_INFINITY, Node, walk
from specrunner.model.distributions.free_scale import is_magnified

type ClosedIntegral = Callable[[Joint, Node], Node | None]


class Branch:
    """A reduction with a grid for each independent group of its unknowns. Raises `TooHard` or `Improper`.

    `written` is the reduction as it was given. In `reduction`, an unknown with a pole may stand as its log or logit.
    A grid may take `operations`, but is given up if it is seen to need more than is `worthwhile`.
    """

    def __init__(self, reduction: Reduction, operations: float, worthwhile: float = np.inf) -> None:
        self.written = reduction
        try:
            self._integrate(reduction, operations, worthwhile)
        except TooHard as obstacle:
            if (freed := with_poles_freed(reduction)) is None:
                raise
            try:
                self._integrate(freed, operations, worthwhile)
            except Improper:
                # As written, the density was found proper. On the free scale its rays reach beyond floats.
                raise obstacle from None

    def _integrate(self, reduction: Reduction, operations: float, worthwhile: float) -> None:
        self.reduction = reduction
        self.conditionals = Conditionals(reduction.definitions, reduction.laws, reduction.bases)
        kind = StandardisedConditionals if reduction is self.written else FreedConditionals
        self.standardised = kind(reduction.definitions, reduction.laws, reduction.bases)
        self.possible = reduction.joint.possible()
        self.remainder = Remainder(self.standardised, tuple(reduction.joint.components()) if self.possible else ())
        self._grids: dict[tuple[Joint, Node | None], Grid | TooHard] = {}
        self._samples: dict[tuple[Joint, int, int], dict[Node, np.ndarray]] = {}
        self.closed_masses: dict[Joint, Node] = {}
        self._closed_integral: ClosedIntegral | None = None
        self._dimensions = max((len(continuous_in(part)) for part in self.remainder.components), default=0)
        loops = [node for node in walk(reduction.joint.terms) if node.op == "loop" and node.unknowns]
        for_loops = budgets.LOOP_GRID_EVALUATIONS * sum(map(work_of, loops))
        budget = WorkBudget(max(operations, for_loops), worthwhile=max(worthwhile, for_loops))
        self.grids = [self._built(component, None, replace(budget)) for component in self.remainder.components]
        domains = [part.domain for grid in self.grids for part in grid.parts]
        work = max((domain.work for domain in domains), default=0)
        unsolved_bounds = any(domain.unsolved for domain in domains)
        allowance = float(np.clip(budgets.QUERY_DENSITY_EVALUATIONS * work, *budgets.QUERY_OPERATIONS))
        self._query_budget = WorkBudget(max(allowance, for_loops), unsolved_bounds)

    def grid(self, joint: Joint, first: Node | None = None, operations: float = 0, slack: float = 1) -> Grid:
        """The grid for a query's density, with `first` as its first coordinate.

        It may take so many `operations` in place of a query's usual number, and have `slack` times the usual error.
        """
        enlarged = not operations and len(continuous_in(joint)) > max(1, self._dimensions)
        if enlarged and finite_state_count(joint.unknowns) > budgets.STATES_REINTEGRATED:
            raise TooHard("it needs a large grid for each of many states")
        usual = WorkBudget(operations) if operations else self._query_budget
        return self._built(joint, first, replace(usual, slack=slack))

    def _built(self, joint: Joint, first: Node | None, budget: WorkBudget) -> Grid:
        """A grid is built once, and so is a refusal. Of large grids for queries, only the latest are kept."""
        key = (joint, None if continuous_in(joint)[:1] == [first] else first)
        if key not in self._grids:
            try:
                self._grids[key] = build_grid(joint, budget, first)
            except TooHard as obstacle:
                self._grids[key] = obstacle
        outcome = self._grids[key] = self._grids.pop(key)
        self._forget_old_grids()
        if isinstance(outcome, TooHard):
            raise outcome
        return outcome

    def _forget_old_grids(self) -> None:
        own = {(component, None) for component in self.remainder.components}
        counts = {key: grid.count for key, grid in self._grids.items() if isinstance(grid, Grid) and key not in own}
        for key in list(counts)[:-2]:
            if sum(counts.values()) > budgets.QUERY_NODES_KEPT:
                del self._grids[key], counts[key]

    def has_grid(self, joint: Joint) -> bool:
        """Whether the grid for this density has been built."""
        return isinstance(self._grids.get((joint, None)), Grid)

    def checked_grid(self, joint: Joint, first: Node, like: Joint) -> Grid:
        """A grid for the density `like` in other coordinates. Its region may have any shape, as its mass is checked."""
        grid = self._built(joint, first, WorkBudget(self._query_budget.left / 2, mass_is_known=True))
        if not abs(grid.log_totals[0] - self.grid(like).log_totals[0]) < budgets.CHANGE_OF_VARIABLES_TOLERANCE:
            raise TooHard("the change of variables loses mass, or counts it twice")
        return grid

    def close_with(self, joint: Joint, mass: Node, integral: ClosedIntegral) -> None:
        """Record the closed integral of one group of unknowns, and how to find those of its queries."""
        self.closed_masses[joint], self._closed_integral = mass, integral
        vars(self).pop("log_mass", None)

    @cached_property
    def log_mass(self) -> Average:
        """The log integral of the joint density."""
        constant = grand_total(term for term in self.reduction.joint.terms if not term.unknowns)
        constant = constant if self.possible else MINUS_INFINITY
        known = {joint: op.log(mass) for joint, mass in self.closed_masses.items()}
        logs = [constant_value(known[grid.joint]) if grid.joint in known else grid.log_totals for grid in self.grids]
        forms = list(filter(None, (known.get(grid.joint) or closed_sum(grid) for grid in self.grids)))
        return Average(
            constant_value(constant) + sum(logs, np.zeros(2)),
            all(grid.finite or grid.joint in known for grid in self.grids),
            op.add(constant, *forms) if len(forms) == len(self.grids) else None,
        )

    def mean(self, f: Node) -> Average:
        """The mean of each element of f. Raises `TooHard` where only draws will do."""
        g = op.arranged(conditional_expectation(self.standardised.resolve(f), self.standardised), f.axes)
        return self._average(g, bounded=bool(np.isfinite(value_bounds(f)).all()))

    def rough_probability(self, event: Node) -> Average:
        """The probability of each element to within an absolute error, with no new grid. Raises `TooHard`."""
        chance = conditional_expectation(self.standardised.resolve(event), self.standardised)
        if not chance.unknowns:
            return Average.of_constant(op.arranged(chance, event.axes))
        (chance,), joint = self.remainder.joint_for([chance])
        if not self.has_grid(joint):
            raise TooHard("it needs a grid of its own")
        return probability_on(op.arranged(chance, event.axes), self.grid(joint))

    def closes(self, f: Node) -> bool:
        """Whether the mean of f has a closed form in every variable that was eliminated."""
        return not any(
            map(
                self.standardised.law_of,
                conditional_expectation(self.standardised.resolve(f), self.standardised).unknowns,
            )
        )

    def _average(self, g: Node, bounded: bool = False) -> Average:
        """The mean over a grid of what is left of an expression; failing that, by terms or by elements."""
        if not g.unknowns:
            return Average.of_constant(g)
        try:
            (g_in_scalars,), joint = self.remainder.joint_for([g])
            numerical = self._average_on_best_scale(op.arranged(g_in_scalars, g.axes), joint, bounded)
            return self._exact_if_possible(g_in_scalars, joint, numerical)
        except TooHard:
            summed = None if g.axes else self._term_by_term(g)
            if summed:
                return summed
            if not g.axes or g.size > budgets.ELEMENTS_QUERIED_APART:
                raise
        parts = (conditional_expectation(element(g, index), self.standardised) for index in np.ndindex(g.shape))
        return stacked_averages([self._average(part, bounded) for part in parts], g.shape)

    def _average_on_best_scale(self, g: Node, joint: Joint, bounded: bool) -> Average:
        """The mean over a grid; one of logs or logits if g looks closely at 0 or 1, or if floats cannot hold it."""
        continuous = continuous_in(joint)
        g = g if self.reduction is self.written else without_rounding(g)
        alone = len(continuous) == 1
        # In more dimensions a new grid is costly, but a threshold needs one anyway.
        magnified = [v for v in continuous if (alone or op.is_truth(g)) and is_magnified(v, g)]
        if freed := on_free_scale(g, joint, magnified):
            with suppress(TooHard):
                return average(*freed, self.grid, bounded)
        try:
            return average(g, joint, self.grid, bounded)
        except TooHard:
            if not (alone and not magnified and (freed := on_free_scale(g, joint, continuous))):
                raise
        return average(*freed, self.grid, bounded)

    def _term_by_term(self, g: Node) -> Average | None:
        """The mean of a sum from those of its terms, each of which may need fewer unknowns than the whole."""
        terms = [part.whole() for part in summands(g, lambda node: bool(node.unknowns))]
        if len(terms) == 1 and not terms[0].axes:
            return None
        means = list(map(self._average, terms))
        values = np.sum([mean.values.reshape(2, -1).sum(axis=1) for mean in means], axis=0)
        return Average(values, all(mean.exact for mean in means)) if np.isfinite(values).all() else None

    def _exact_if_possible(self, g: Node, joint: Joint, numerical: Average) -> Average:
        """The mean of g from a closed integral, if there is one that agrees with quadrature; otherwise `numerical`."""
        value = numerical.values[0]
        if g.axes or joint not in self.closed_masses or not self._closed_integral or not np.isfinite(value):
            return numerical
        integral = self._closed_integral(joint, g)
        if integral is None:
            return numerical
        exact = Average.of_constant(op.div(integral, self.closed_masses[joint]))
        agrees = np.isclose(exact.values[0], value, budgets.CLOSED_FORM_TOLERANCE, 0 if g.op in op.TRUTHS else 1e-9)
        return exact if agrees else numerical

    def values(self, variables: Sequence[Node], rng: np.random.Generator, count: int) -> dict[Node, np.ndarray]:
        """Independent draws of the unknowns that elimination left, for the groups that contain these variables."""
        drawn: dict[Node, np.ndarray] = {}
        for component in self.remainder.components_with(variables):
            key = (component, int(rng.integers(2**63)), count)
            if key not in self._samples:
                self._samples[key] = self.grid(component).sample(np.random.default_rng(key[1]), count)
            drawn |= self._samples[key]
        return drawn
