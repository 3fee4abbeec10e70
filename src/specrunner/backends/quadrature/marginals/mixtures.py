"""A marginal as a closed form at each node of the grid, mixed by the nodes' weights."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.conjugate.expectations import conditional_expectation
from specrunner.backends.quadrature.grids.grid import Grid
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.backends.quadrature.marginals.branch_marginal import (
    BranchMarginal,
    conditional_joint,
    point_masses,
    unlisted_mass,
)
from specrunner.elimination.factors import always_zero
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute
from specrunner.graph.bounds import value_bounds
from specrunner.graph.derivatives import NoDerivative, derivative
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import ONE, ZERO, Node, Symbol, unknown, walk
from specrunner.graph.operations import names_where
from specrunner.numerics.univariate.chebyshev import as_series
from specrunner.numerics.univariate.quantiles import ContinuousPart, quantile_knots

# Operations that can be constant over a range of their arguments.
_PIECEWISE = names_where(lambda operation: operation.smoothness != "smooth") - {"abs"} | {"where"}


class NoMixture(TooHard):
    """The conditional CDF has no usable closed form, though the marginal may still be tabulated."""


def closed_mixture(
    branch: Branch, f: Node, given: Node, rough: bool, atoms: Callable[[], np.ndarray]
) -> BranchMarginal:
    """The distribution of f as a mixture, over the grid, of its conditional CDF at a placeholder c."""
    conditionals, c = branch.standardised, unknown(Symbol("c", region="placeholder"), f.axes)
    inner = given if any(conditionals.law_of(variable) for variable in given.unknowns) else ONE

    def probability(sign: str) -> Node:
        return op.arranged(conditional_expectation(op.every(inner, op.compare(sign, f, c)), conditionals), f.axes)

    below, scale = probability("<="), branch.mean(inner).values
    above = op.sub(conditional_expectation(inner, conditionals), below) if rough else probability(">")
    try:
        density = op.arranged(derivative(below, c), f.axes)
    except NoDerivative:
        raise NoMixture("its CDF has no derivative") from None
    if op.without_broadcast(density) is ZERO:
        raise NoMixture("its CDF has no closed form")
    formulas, joint = conditional_joint(branch, [below, above, density], given if inner is ONE else ONE)
    grid = branch.grid(joint) if joint.unknowns else None
    # A spread that may vanish, or a choice, shows as a step with no density.
    has_steps = any(n.op in op.COMPARISONS and c in n.unknowns and len(n.unknowns) > 1 for n in walk([below]))
    has_steps |= any(n.op in _PIECEWISE and n.unknowns for n in walk([f]))
    has_steps |= any(variable.symbol.discrete for variable in f.unknowns) or bool(f.axes)
    points = BranchMarginal()
    if has_steps and _may_have_atoms(branch, probability("=="), c):
        points = point_masses(branch, f, given, atoms())
    lower, upper = (np.full(f.size, bound) for bound in _support(f, branch))

    @cache
    def mixed(rule: int, most: int | None = None) -> ContinuousPart:
        """The mixture under one rule, over at most `most` nodes, less its point masses."""
        dropped = budgets.ROUGH_MARGINAL_TOLERANCE if rough or most else budgets.MIXTURE_WEIGHT_DROPPED
        mixtures = [_GridMixture(formula, c, grid, rule, dropped, most) for formula in formulas]

        def tail(x: np.ndarray, upward: bool) -> np.ndarray:
            passed = (points.values[:, None, None] > x) == upward
            return (mixtures[upward](x) / scale[rule] - (points.masses[rule][:, None] * passed).sum(axis=0)).clip(min=0)

        return ContinuousPart(tail, lambda x: mixtures[2](x) / scale[rule], lower, upper, np.empty((0, f.size)))

    # A few nodes are enough to bracket the quantiles.
    sketch = mixed(0, max(8, 300 // f.size))
    knots, best = quantile_knots(lambda x: sketch.tail(x, False), lower, upper), 0
    if grid and not grid.finite:
        checked = knots[[6, 20, 34]]
        gap = np.abs(mixed(0).tail(checked, False) - mixed(1).tail(checked, False)).max()
        if not gap < budgets.MIXTURE_CDF_TOLERANCE:
            raise NoMixture("the grid is too coarse for its conditional distribution")
        # The coarse rule has fewer nodes, and is good enough for a summary if it agrees this well.
        best = int(rough and gap < budgets.COARSE_RULE_TOLERANCE)
    fine = replace(mixed(best), knots=knots)
    if rough and grid and grid.count * f.size > budgets.CHEBYSHEV_SERIES_CELLS and not len(points.values):
        fine = as_series(fine) or fine
    return replace(
        points,
        densities=lambda rule: [(1.0, replace(mixed(1), knots=knots) if rule else fine)],
        exact=(grid is None or grid.finite) and (points.exact or not len(points.values)),
        unlisted=max(unlisted_mass(grid) if grid else 0.0, budgets.ROUGH_MARGINAL_TOLERANCE if rough else 0.0),
    )


def _may_have_atoms(branch: Branch, equal: Node, c: Node) -> bool:
    """Whether `equal`, which is P(f = c) at a node of the grid, is positive for some c at some node."""
    if always_zero(equal):
        return False
    for_some_c = {node: ONE for node in walk([equal]) if node.op in op.COMPARISONS and c in node.unknowns}
    (possible,), joint = branch.remainder.joint_for([substitute(equal, for_some_c)])
    if c in possible.unknowns or not possible.unknowns:
        return not always_zero(possible)
    grid = branch.grid(joint)
    evaluator, bindings = grid.evaluator([possible])
    return bool(evaluator.over(bindings, grid.count)[0].any())


def _support(f: Node, branch: Branch) -> tuple[float, float]:
    """The bounds of f under the conditional laws of its variables, which may be narrower than their priors."""
    narrowed = {}
    for variable in f.unknowns:
        if law := branch.standardised.law_of(variable):
            low, high = law.support()
            narrowed[variable] = unknown(
                Symbol("", low=value_bounds(low)[0], high=value_bounds(high)[1]), variable.axes
            )
    return value_bounds(substitute(f, narrowed))


class _GridMixture:
    """A function of c: the weighted sum of a formula over a grid, less light nodes whose weights total `dropped`."""

    def __init__(
        self, formula: Node, c: Node, grid: Grid | None, rule: int, dropped: float, most_nodes: int | None
    ) -> None:
        self.c, self.shape, self.weights = c, c.shape, np.ones(1)
        self.formula, self.grid, self.rule = formula, grid, rule
        self.dropped, self.most_nodes = dropped, most_nodes

    @cached_property
    def evaluator(self) -> Evaluator:
        varying = walk([self.formula], lambda node: self.c in node.unknowns)
        return Evaluator([self.formula], frozenset(n for n in varying if n.unknowns and self.c not in n.unknowns))

    @cached_property
    def fixed(self) -> dict[Node, np.ndarray]:
        """The parts of the formula that do not depend on c, at each node that is kept. Also sets their `weights`."""
        grid, most = self.grid, self.most_nodes
        inputs = [node for node in self.evaluator.program.inputs if node is not self.c]
        if grid is None:
            return {}
        weights = grid.weights[self.rule]
        order = np.argsort(weights)
        kept = np.sort(order[np.cumsum(weights[order]) > self.dropped])
        self.weights = weights[kept] / weights[kept].sum()
        if most and len(kept) > most:
            # Systematic resampling.
            kept = kept[np.searchsorted(np.cumsum(self.weights), (np.arange(most) + 0.5) / most)]
            self.weights = np.full(most, 1 / most)
        if len(kept) * self.evaluator.program.width > budgets.QUERY_CELLS:
            raise TooHard("it has too many elements")
        evaluator, bindings = grid.evaluator(inputs)
        values = evaluator.over({node: bindings[node][kept] for node in evaluator.program.inputs}, len(kept))
        return {node: value[:, None] for node, value in zip(inputs, values, strict=True)}

    def __call__(self, x: np.ndarray) -> np.ndarray:
        step, points = max(1, 100_000 // max(x.size, 1)), {self.c: x.reshape(1, len(x), *self.shape)}
        total, fixed = np.zeros(x.size), self.fixed
        for start in range(0, len(self.weights), step):
            weights = self.weights[start : start + step]
            (values,) = self.evaluator.at(points | {n: value[start : start + step] for n, value in fixed.items()})
            values = np.broadcast_to(values, (len(weights), len(x), *self.shape)).reshape(len(weights), -1)
            total += weights @ np.where(np.isnan(values), 0, values)
        return total.reshape(x.shape)
