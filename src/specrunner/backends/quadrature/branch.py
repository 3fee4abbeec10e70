"""The posterior under one choice of the mixture components and other switches of a model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from specrunner.backends.quadrature.conjugate.expectations import close
from specrunner.backends.quadrature.conjugate.reintegration import Reopener
from specrunner.backends.quadrature.conjugate.standardised import Standardised
from specrunner.backends.quadrature.grids.grid import Grid, build_grid
from specrunner.backends.quadrature.grids.partition import continuous_in, scalar_kink
from specrunner.backends.quadrature.grids.subdomain import Budget, TooHard
from specrunner.backends.quadrature.moments.averaging import Average, average, closed_sum, diverges_on, stacked
from specrunner.elimination.discrete import finite_state_count
from specrunner.elimination.factors import Joint, summands
from specrunner.elimination.reduction import Reduction
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, grand_total
from specrunner.graph.bounds import extent
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import MINUS_INFINITY, Node
from specrunner.posterior.interface import Conditionals

type ClosedIntegral = Callable[[Joint, Node], Node | None]

# Operations allowed for one grid of a query: a few seconds, past which draws are the better bargain.
_QUERY_OPERATIONS = (2e9, 1e10)
MOST_ELEMENTS_APART = 40
_MOST_STATES_REOPENED = 128


class Branch:
    """Making one integrates each group of connected unknowns that remains. It may raise `TooHard` or `Improper`."""

    def __init__(self, reduction: Reduction, operations: float) -> None:
        self.reduction = reduction
        self.conditionals = Conditionals(reduction.definitions, reduction.laws)
        self.standardised = Standardised(reduction.definitions, reduction.laws)
        self.possible = reduction.joint.possible()
        self.reopener = Reopener(self.standardised, tuple(reduction.joint.components()) if self.possible else ())
        self._grids: dict[tuple[Joint, Node | None], Grid | TooHard] = {}
        self._samples: dict[tuple[Joint, int, int], dict[Node, np.ndarray]] = {}
        self.closed_masses: dict[Joint, Node] = {}
        self._closed_integral: ClosedIntegral | None = None
        self._dimensions = max((len(continuous_in(part)) for part in self.reopener.components), default=0)
        self.grids = [self.grid(component, budget=Budget(operations)) for component in self.reopener.components]
        patches = [part.patch for grid in self.grids for part in grid.parts]
        dearest = max((patch.work for patch in patches), default=0)
        walls = any(patch.unsolved for patch in patches)
        self._query_budget = Budget(float(np.clip(4e4 * dearest, *_QUERY_OPERATIONS)), walls)

    def grid(self, joint: Joint, first: Node | None = None, budget: Budget | None = None) -> Grid:
        continuous = continuous_in(joint)
        key = (joint, None if continuous[:1] == [first] else first)
        reopened = not budget and len(continuous) > max(1, self._dimensions)
        if reopened and finite_state_count(joint.unknowns) > _MOST_STATES_REOPENED:
            raise TooHard("it needs a large grid for each of many states")
        if key not in self._grids:
            try:
                self._grids[key] = build_grid(joint, budget or replace(self._query_budget), first)
            except TooHard as obstacle:
                self._grids[key] = obstacle
        if isinstance(found := self._grids[key], TooHard):
            raise found
        return found

    def checked_grid(self, joint: Joint, first: Node, like: Joint) -> Grid:
        """Of the same density as `like` in other coordinates. Its mass is known, so its region may have any shape."""
        grid = self.grid(joint, first, Budget(self._query_budget.left / 2))
        if not abs(grid.log_totals[0] - self.grid(like).log_totals[0]) < 2e-6:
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
        forms = [form for grid in self.grids if (form := known.get(grid.joint) or closed_sum(grid))]
        return Average(
            constant_value(constant) + sum(logs, np.zeros(2)),
            all(grid.finite or grid.joint in known for grid in self.grids),
            op.add(constant, *forms) if len(forms) == len(self.grids) else None,
        )

    def mean(self, f: Node) -> Average:
        """Raises `TooHard` where only draws will do."""
        g = op.arranged(close(self.standardised.resolve(f), self.standardised), f.axes)
        return self._average(g, bounded=bool(np.isfinite(extent(f)).all()))

    def diverges(self, resolved: Node) -> np.ndarray:
        """Whether each element of a positive expression has an infinite mean."""
        g = op.arranged(close(resolved, self.standardised), resolved.axes)
        if not g.unknowns or scalar_kink((g,), list(g.unknowns)):
            return np.isposinf(self._average(g).values[0])
        (g_in_scalars,), joint = self.reopener.joint_for([g])
        if (grid := self.grid(joint)).finite:
            return np.isposinf(self._average(g).values[0])
        return diverges_on(op.arranged(g_in_scalars, g.axes), grid)

    def closes(self, f: Node) -> bool:
        """Whether the mean of f needs nothing integrated again that was once integrated out."""
        return not any(map(self.standardised.law_of, close(self.standardised.resolve(f), self.standardised).unknowns))

    def _average(self, g: Node, bounded: bool = False) -> Average:
        if not g.unknowns:
            return Average.of_constant(g)
        try:
            (g_in_scalars,), joint = self.reopener.joint_for([g])
            return self._closed(
                g_in_scalars, joint, average(op.arranged(g_in_scalars, g.axes), joint, self.grid, bounded)
            )
        except TooHard:
            if not g.axes and (summed := self._term_by_term(g)):
                return summed
            if not g.axes or g.size > MOST_ELEMENTS_APART:
                raise
        parts = (close(element(g, index), self.standardised) for index in np.ndindex(g.shape))
        return stacked([self._average(part, bounded) for part in parts], g.shape)

    def _term_by_term(self, g: Node) -> Average | None:
        """Each term of a sum may need fewer unknowns than the whole."""
        terms = [part.whole() for part in summands(g, lambda node: bool(node.unknowns))]
        if len(terms) == 1 and not terms[0].axes:
            return None
        means = list(map(self._average, terms))
        values = np.sum([mean.values.reshape(2, -1).sum(axis=1) for mean in means], axis=0)
        return Average(values, all(mean.exact for mean in means)) if np.isfinite(values).all() else None

    def _closed(self, g: Node, joint: Joint, found: Average) -> Average:
        if g.axes or joint not in self.closed_masses or not self._closed_integral or not np.isfinite(found.values[0]):
            return found
        if integral := self._closed_integral(joint, g):
            closed = Average.of_constant(op.div(integral, self.closed_masses[joint]))
            if np.isclose(closed.values[0], found.values[0], rtol=1e-6, atol=0 if g.op in op.TRUTHS else 1e-9):
                return closed
        return found

    def values(self, variables: Sequence[Node], rng: np.random.Generator, count: int) -> dict[Node, np.ndarray]:
        """Independent draws of unknowns that remain."""
        drawn: dict[Node, np.ndarray] = {}
        for component in self.reopener.touched(variables):
            key = (component, int(rng.integers(2**63)), count)
            if key not in self._samples:
                self._samples[key] = self.grid(component).sample(np.random.default_rng(key[1]), count)
            drawn |= self._samples[key]
        return drawn
