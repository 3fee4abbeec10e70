"""The distribution of a scalar function of the unknowns that remain, from a table of its density."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.grids.grid import Grid, GridPart
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.backends.quadrature.grids.thresholds import function_on, is_smooth
from specrunner.backends.quadrature.marginals.branch_marginal import BranchMarginal, conditional_joint
from specrunner.backends.quadrature.marginals.change_of_variables import as_grid_coordinate
from specrunner.backends.quadrature.marginals.pushforward import pushed_forward
from specrunner.elimination.eliminate import Improper
from specrunner.elimination.factors import factors_of, summands
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute
from specrunner.graph.bounds import value_bounds
from specrunner.graph.nodes import Node, Symbol, unknown
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.quadrature.level_sets import marginal_of
from specrunner.numerics.quadrature.panels import PanelDistribution
from specrunner.numerics.quadrature.rules import NotConverged
from specrunner.numerics.transforms import unconstrain
from specrunner.numerics.univariate.quantiles import ContinuousPart

# A distribution on the free scale of some bounds, by the coarse rule or else the fine one; and those bounds.
type _Table = tuple[Callable[[bool], PanelDistribution], tuple[float, float]]


def tabulated(branch: Branch, f: Node, given: Node, rough: bool) -> BranchMarginal:
    """The distribution of f, from a lattice that is already there if that will do, or else from a grid of its own."""
    if f.axes:
        raise TooHard("its elements need grids of their own")
    (g,), joint = conditional_joint(branch, [f], given)
    core = _core(g)

    def from_known_grid(tolerance: float) -> BranchMarginal:
        if not branch.has_grid(joint):
            raise TooHard("it has no grid yet")
        return _from_tables(g, core, branch.grid(joint), tolerance)

    with suppress(TooHard):
        return from_known_grid(budgets.ROUGH_LEVEL_SET_TOLERANCE if rough else budgets.LEVEL_SET_TOLERANCE)
    slack = branch.grid(joint).slack if rough and branch.has_grid(joint) else 1
    try:
        if core.op == "unknown":
            return _from_tables(g, core, branch.grid(joint, first=core, slack=slack))
        value, grid = as_grid_coordinate(core, joint, branch)
        return _from_tables(substitute(g, {core: value}), _core(value), grid)
    except (TooHard, Improper):
        return from_known_grid(budgets.ROUGH_LEVEL_SET_TOLERANCE)


def _core(g: Node) -> Node:
    """The innermost scalar part of g that holds all its unknowns."""
    if len(g.unknowns) == 1:
        return next(iter(g.unknowns))
    while len(moving := [arg for arg in g.args if arg.unknowns]) == 1 and not moving[0].axes:
        g = moving[0]
    return g


def _bounds(core: Node) -> tuple[float, float]:
    """The least and greatest values of the core; 0 and 1 for a share such as a / (a + b), as intervals miss that."""
    factors = factors_of(core)
    for divisor in (factor for factor in factors if factor.op == "pow" and op.rational(factor.args[1]) == -1):
        share = op.mul(*(factor for factor in factors if factor is not divisor))
        parts = [part.whole() for part in summands(divisor.args[0], lambda node: bool(node.unknowns))]
        if share in parts and all(value_bounds(part)[0] >= 0 for part in parts):
            return 0.0, 1.0
    return value_bounds(core)


def _from_tables(g: Node, core: Node, grid: Grid, tolerance: float = 0) -> BranchMarginal:
    """The distribution of g, as a function of its core. Raises `TooHard` if the grid does not give that of the core."""
    parts = [part for part in grid.parts if logsumexp(part.fine) > grid.log_totals[0] - budgets.NEGLIGIBLE_LOG_MASS]
    if not parts:
        raise TooHard("it has no mass")
    low, high = _bounds(core)
    t = core if core.op == "unknown" else unknown(Symbol("", low=low, high=high))
    h = substitute(g, {core: t})

    @cache
    def densities(rule: int) -> list[tuple[float, ContinuousPart]]:
        weighted = []
        for part, (table, bounds) in zip(parts, tables, strict=True):
            weight = float(np.exp(logsumexp((part.fine, part.coarse)[rule]) - grid.log_totals[rule]))
            weighted += [(weight, density) for density in pushed_forward(h, t, table(bool(rule)), bounds)]
        return weighted

    try:
        tables = [_table(core, part, tolerance) for part in parts]
        densities(0)
    except NotConverged as failure:
        raise TooHard(str(failure)) from None
    return BranchMarginal(densities, unlisted=grid.unlisted_mass)


def _table(core: Node, part: GridPart, tolerance: float) -> _Table:
    """The core's distribution in one part: that of the first coordinate, or else what the rule's points give of it."""
    domain, rule = part.domain, part.rule
    fixed = domain.fixed_bounds(core) if core in domain.coordinates else None
    if rule and fixed and core is domain.coordinates[0]:
        return rule.first, fixed
    bounds = fixed or _bounds(core)

    def on_free_scale(z: np.ndarray) -> np.ndarray:
        return z[:, domain.coordinates.index(core)] if fixed else unconstrain(function_on(core, domain)(z), *bounds)

    if rule and rule.second and fixed:
        fine, coarse = rule.second(False), rule.second(True)
    elif rule and rule.lattices and is_smooth(core, domain):
        fine, coarse = (marginal_of(cells, on_free_scale(cells.points)) for cells in rule.lattices)
    else:
        raise TooHard("it needs a grid of its own")
    if not np.abs(fine.tail(fine.points, False) - coarse.tail(fine.points, False)).max() < tolerance:
        raise TooHard("it needs a grid of its own")
    return lambda by_coarse: coarse if by_coarse else fine, bounds
