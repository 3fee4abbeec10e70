"""A marginal as a closed form at each node of the grid, mixed by the nodes' weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.conjugate.expectations import conditional_expectation
from specrunner.backends.quadrature.grids.grid import Grid
from specrunner.backends.quadrature.grids.nodes import WeightedNodes
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.backends.quadrature.grids.thinned import refinements
from specrunner.backends.quadrature.marginals.branch_marginal import (
    BranchMarginal,
    conditional_joint,
    point_masses,
)
from specrunner.backends.quadrature.marginals.series import as_series
from specrunner.elimination.factors import always_zero
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute
from specrunner.graph.bounds import value_bounds
from specrunner.graph.derivatives import NoDerivative, derivative
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.formulas import may_be_flat
from specrunner.graph.nodes import ONE, ZERO, Node, Symbol, unknown, walk
from specrunner.numerics.univariate.quantiles import ContinuousPart, quantile_knots

_CHUNK_ELEMENTS = 50_000

# Some nodes, and the row of their weights.
type _Rule = tuple[WeightedNodes, int]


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
    has_steps |= may_be_flat(f) or any(n.op == "where" and n.unknowns for n in walk([f]))
    has_steps |= any(variable.symbol.discrete for variable in f.unknowns) or bool(f.axes)
    points = BranchMarginal()
    if has_steps and _may_have_atoms(branch, probability("=="), c):
        points = point_masses(branch, f, given, atoms(), rough)
    lower, upper = (np.full(f.size, bound) for bound in _support(f, branch))

    evaluators = [_at_placeholder(formula, c) for formula in formulas]

    @cache
    def mixed(nodes: WeightedNodes, rule: int) -> ContinuousPart:
        """The mixture over these nodes under one rule, less its point masses."""
        dropped = budgets.ROUGH_MARGINAL_TOLERANCE if rough else budgets.MIXTURE_WEIGHT_DROPPED
        mixtures = [_Mixture(evaluator, c, nodes, rule, dropped) for evaluator in evaluators]

        def tail(x: np.ndarray, upward: bool) -> np.ndarray:
            passed = (points.values[:, None, None] > x) == upward
            return (mixtures[upward](x) / scale[rule] - (points.masses[rule][:, None] * passed).sum(axis=0)).clip(min=0)

        def density(x: np.ndarray) -> np.ndarray:
            return mixtures[2](x).clip(min=0) / scale[rule]

        return ContinuousPart(tail, density, lower, upper, np.empty((0, f.size)))

    whole = grid or WeightedNodes({}, np.ones((2, 1)))
    # A few nodes are enough to bracket the quantiles, unless most of them may give a point mass.
    few = max(300 // f.size, min(300 if len(points.values) else 8, 1 + 4000 // f.size))
    sketch = mixed(whole.resampled(few), 0)
    knots = quantile_knots(lambda x: sketch.tail(x, False), lower, upper)
    choice = _Choice((whole, 0), (whole, 1))
    if grid and not grid.finite:
        choice = _fewest_nodes(grid, lambda rule: mixed(*rule).tail(knots[[6, 20, 34]], False), f.size, rough)

    @cache
    def densities(rule: int) -> list[tuple[float, ContinuousPart]]:
        nodes, row = choice.coarse if rule else choice.fine
        part, cells = replace(mixed(nodes, row), knots=knots), nodes.count * f.size
        if rough and cells > budgets.CHEBYSHEV_SERIES_CELLS and grid:
            part = as_series(part, budgets.CHEBYSHEV_TOLERANCE) or part
        elif cells > budgets.ANSWER_SERIES_CELLS and grid and not grid.finite:
            part = as_series(part, budgets.ANSWER_SERIES_TOLERANCE) or part
        return [(1.0, part)]

    densities(0)
    return replace(
        points,
        densities=densities,
        six_digits=choice.six_digits,
        exact=(grid is None or grid.finite) and (points.exact or not len(points.values)),
        unlisted=max(grid.unlisted_mass if grid else 0.0, budgets.ROUGH_MARGINAL_TOLERANCE if rough else 0.0),
    )


@frozen
class _Choice:
    """The rule to mix by, one to check it by, and whether they agree to about six digits."""

    fine: _Rule
    coarse: _Rule
    six_digits: bool = True


def _fewest_nodes(grid: Grid, cdf: Callable[[_Rule], np.ndarray], size: int, rough: bool) -> _Choice:
    """The rules with the fewest nodes that will do. `cdf` gives some probabilities of each of `size` elements."""
    cells, usable = grid.count * size, None
    if cells > budgets.THINNED_MIXTURE_CELLS and (grid.nearly_normal or (rough and size > 3)):
        tolerance = budgets.ROUGH_THINNED_CDF_TOLERANCE if rough else budgets.THINNED_CDF_TOLERANCE
        for (before, nodes), _, gaps in refinements(grid, lambda nodes: cdf((nodes, 0))):
            if gaps.max() < tolerance:
                return _Choice((nodes, 0), (before, 1))
            usable = _Choice((nodes, 0), (before, 1), False) if gaps.max() < budgets.USABLE_CDF_GAP else None
            if nodes.count * size > budgets.SUMMARY_MIXTURE_CELLS / (10 if usable else 2):
                break
    if rough and cells > budgets.SUMMARY_MIXTURE_CELLS * (1 if usable else 5):
        if usable is None:
            raise TooHard("it has too many elements")
        return usable
    gap = np.abs(cdf((grid, 0)) - cdf((grid, 1))).max()
    if not gap < budgets.MIXTURE_CDF_TOLERANCE:
        raise NoMixture("the grid is too coarse for its conditional distribution")
    # The coarse rule has fewer nodes, and is good enough for a summary if it agrees this well.
    return _Choice((grid, int(rough and gap < budgets.COARSE_RULE_TOLERANCE)), (grid, 1))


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


def _at_placeholder(formula: Node, c: Node) -> Evaluator:
    """An evaluator of the formula from c and from its largest parts that do not depend on c."""
    varying = walk([formula], lambda node: c in node.unknowns)
    return Evaluator([formula], frozenset(node for node in varying if node.unknowns and c not in node.unknowns))


@dataclass
class _Mixture:
    """A function of c: a formula's weighted sum over the nodes, less light ones whose weights total `dropped`."""

    formula: Evaluator
    c: Node
    nodes: WeightedNodes
    rule: int
    dropped: float

    @cached_property
    def _components(self) -> tuple[np.ndarray, dict[Node, np.ndarray]]:
        """The weights of the nodes that are kept, and the formula's other inputs at each."""
        inputs, weights = (
            [node for node in self.formula.program.inputs if node is not self.c],
            self.nodes.weights[self.rule],
        )
        order = np.argsort(np.abs(weights))
        kept = np.sort(order[np.cumsum(np.abs(weights[order])) > self.dropped])
        if len(kept) * self.formula.program.width > budgets.QUERY_CELLS:
            raise TooHard("it has too many elements")
        evaluator, bindings = self.nodes.evaluator(inputs)
        values = evaluator.over({node: bindings[node][kept] for node in evaluator.program.inputs}, len(kept))
        return weights[kept] / weights[kept].sum(), {n: value[:, None] for n, value in zip(inputs, values, strict=True)}

    def __call__(self, x: np.ndarray) -> np.ndarray:
        (weights, fixed), shape = self._components, self.c.shape
        rows = np.array_split(x, max(1, min(len(x), x.size // _CHUNK_ELEMENTS)))
        totals = [np.zeros(some.size) for some in rows]
        for some, total in zip(rows, totals, strict=True):
            step, points = max(1, _CHUNK_ELEMENTS // max(some.size, 1)), {self.c: some.reshape(1, len(some), *shape)}
            for part in (slice(start, start + step) for start in range(0, len(weights), step)):
                (values,) = self.formula.at(points | {node: value[part] for node, value in fixed.items()})
                values = np.broadcast_to(values, (len(weights[part]), len(some), *shape)).reshape(
                    len(weights[part]), -1
                )
                total += weights[part] @ np.where(np.isnan(values), 0, values)
        return np.concatenate(totals).reshape(x.shape)
