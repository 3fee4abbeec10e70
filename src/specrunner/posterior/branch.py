"""The posterior under one choice of the mixture components and other switches of a model."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from specrunner.model import operations as op
from specrunner.model.arrays import element, grand_total
from specrunner.model.evaluation import constant_value
from specrunner.model.graph import MINUS_INFINITY, Node
from specrunner.posterior.averaging import Average, average, closed_sum, stacked
from specrunner.posterior.base import Conditionals
from specrunner.posterior.closure import close
from specrunner.posterior.grid import Grid, build_grid
from specrunner.posterior.patch import TooHard
from specrunner.posterior.reopening import Reopener
from specrunner.posterior.standardised import Standardised
from specrunner.symbolic.joint import Joint
from specrunner.symbolic.reduction import Reduction

# Operations allowed for one grid of a query: a second or two, past which draws are the better bargain.
_QUERY_OPERATIONS = 2e9
_MOST_ELEMENTS_APART = 40


class Branch:
    """Making one integrates what remains, one group of connected unknowns at a time. It may raise `TooHard` or `Improper`."""

    def __init__(self, reduction: Reduction, operations: float) -> None:
        self.reduction = reduction
        self.conditionals = Conditionals(reduction.definitions, reduction.laws)
        self.standardised = Standardised(reduction.definitions, reduction.laws)
        self.possible = reduction.joint.possible()
        self.reopener = Reopener(self.standardised, tuple(reduction.joint.components()) if self.possible else ())
        self._grids: dict[tuple[Joint, Node | None], Grid | TooHard] = {}
        self.grids = [self.grid(component, operations=operations) for component in self.reopener.components]
        self._operations = max(
            [_QUERY_OPERATIONS, *(4e4 * part.patch.work for grid in self.grids for part in grid.parts)]
        )

    def grid(self, joint: Joint, first: Node | None = None, operations: float | None = None) -> Grid:
        continuous = [variable for variable in joint.unknowns if not variable.symbol.discrete]
        key = (joint, None if continuous[:1] == [first] else first)
        if key not in self._grids:
            try:
                self._grids[key] = build_grid(joint, operations or self._operations, first)
            except TooHard as obstacle:
                self._grids[key] = obstacle
        if isinstance(found := self._grids[key], TooHard):
            raise found
        return found

    @cached_property
    def log_mass(self) -> Average:
        """The log integral of the joint density."""
        constant = grand_total(term for term in self.reduction.joint.terms if not term.unknowns)
        constant = constant if self.possible else MINUS_INFINITY
        values = constant_value(constant) + sum((grid.log_totals for grid in self.grids), np.zeros(2))
        sums = [closed for grid in self.grids if (closed := closed_sum(grid))]
        closed = op.add(constant, *sums) if len(sums) == len(self.grids) else None
        return Average(values, all(grid.finite for grid in self.grids), closed)

    def mean(self, f: Node) -> Average:
        """Raises `TooHard` where only draws will do."""
        return self._average(op.arranged(close(self.standardised.resolve(f), self.standardised), f.axes))

    def _average(self, g: Node) -> Average:
        if not g.unknowns:
            return Average.of_constant(g)
        try:
            (g_in_scalars,), joint = self.reopener.joint_for([g])
            return average(op.arranged(g_in_scalars, g.axes), joint, self.grid)
        except TooHard:
            if not g.axes or g.size > _MOST_ELEMENTS_APART:
                raise
        parts = (close(element(g, index), self.standardised) for index in np.ndindex(g.shape))
        return stacked(list(map(self._average, parts)), g.shape)

    def values(self, variables: Sequence[Node], rng: np.random.Generator, count: int) -> dict[Node, np.ndarray]:
        """Independent draws of unknowns that remain."""
        return {
            v: x
            for component in self.reopener.touched(variables)
            for v, x in self.grid(component).sample(rng, count).items()
        }
