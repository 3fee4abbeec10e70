"""One branch's distribution of an expression: a list of values, a mixture of closed forms, or a tabulated density."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.conjugate.expectations import conditional_expectation
from specrunner.backends.quadrature.grids.grid import Grid
from specrunner.backends.quadrature.grids.partition import continuous_in
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.backends.quadrature.grids.thinned import refinements
from specrunner.backends.quadrature.marginals.branch_marginal import (
    BranchMarginal,
    conditional_joint,
    point_masses,
)
from specrunner.backends.quadrature.marginals.mixtures import NoMixture, closed_mixture
from specrunner.backends.quadrature.marginals.tabulated import tabulated
from specrunner.elimination.discrete import states_of
from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.axes import fresh_axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ONE, Node, positions


def branch_marginal(
    branch: Branch, f: Node, given: Node, rough: bool, atoms: Callable[[], np.ndarray]
) -> BranchMarginal:
    """The distribution of f in one branch, or `TooHard`. `atoms` gives the values where it may have point masses."""
    f, given = op.arranged(branch.standardised.resolve(f), f.axes), branch.standardised.resolve(given)
    if not f.unknowns:
        if np.isnan(constant_value(f)).any():
            raise NoAnswer("It is undefined.")
        return point_masses(branch, f, given, np.unique(constant_value(f)))
    if op.is_truth(f):
        return point_masses(branch, f, given, np.arange(2.0), rough)
    if all(variable.symbol.discrete for variable in f.unknowns):
        return predicted_count(branch, f, given) or _discrete_marginal(branch, f, given)
    if any(branch.standardised.law_of(variable) for variable in f.unknowns):
        with suppress(NoMixture):
            return closed_mixture(branch, f, given, rough, atoms)
    return tabulated(branch, f, given, rough)


def _discrete_marginal(branch: Branch, f: Node, given: Node) -> BranchMarginal:
    """The distribution of each element of a function of discrete unknowns."""
    values, masses, exact, unlisted = listed_values(branch, f, given)
    if not f.axes:
        return BranchMarginal(values=values, masses=masses[..., None], exact=exact, unlisted=unlisted)
    distinct = np.unique(values)
    masses = np.einsum("rs,sve->rve", masses, values.reshape(len(values), 1, -1) == distinct[:, None])
    return BranchMarginal(values=distinct, masses=masses, exact=exact, unlisted=unlisted)


def predicted_count(branch: Branch, f: Node, given: Node) -> BranchMarginal | None:
    """The distribution of a new count or category as a mixture over its parameters' grid; None for anything else."""
    if f.op != "unknown" or given is not ONE or not f.symbol.discrete or (f.symbol.low < 0 and not f.symbol.states):
        return None
    laws, valued = branch.standardised.ancestry([f])
    if f not in laws or not any(map(continuous_in, branch.remainder.components_with(valued))):
        return None
    counts = (positions(fresh_axis(int(min(count, f.symbol.high + 1)))) for count in budgets.COUNT_RANGES)
    for listed in [states_of(f)] if f.symbol.states else counts:
        chances = conditional_expectation(op.compare("==", f, listed), branch.standardised)
        if f in chances.unknowns:
            return None
        (chances,), joint = branch.remainder.joint_for([op.arranged(chances, (*listed.axes, *f.axes))])
        grid = branch.grid(joint)
        if grid.resampled(100).mean(chances)[0].sum(axis=0).min() < 1 - 3 * budgets.UNLISTED_COUNT_MASS:
            continue
        if (found := _chances_on(grid, chances)) is None:
            return None
        masses = found.reshape(2, listed.size, f.size)
        if (unlisted := float(1 - masses[0].sum(axis=0).min())) < budgets.UNLISTED_COUNT_MASS:
            values, which = np.unique(constant_value(listed), return_index=True)
            return BranchMarginal(values=values, masses=masses[:, which], unlisted=max(unlisted, grid.unlisted_mass))
    return None


def _chances_on(grid: Grid, chances: Node) -> np.ndarray | None:
    """The mean of some probabilities by two rules, over fewer nodes if those will do; None if the grid is too large."""
    cells = grid.count * chances.size
    if cells > budgets.SUMMARY_MIXTURE_CELLS:
        # The more the whole grid would cost, the fewer digits will do.
        tolerance = np.clip(1e-6 * (cells / 1e6) ** 2, budgets.THINNED_CDF_TOLERANCE, budgets.USABLE_CDF_GAP)
        rough = tolerance == budgets.USABLE_CDF_GAP
        least_order = budgets.ROUGH_STEEP_THINNED_ORDER if rough else budgets.STEEP_THINNED_ORDER
        for (before, _), means, gaps in refinements(grid, lambda nodes: nodes.mean(chances)[0], least_order):
            if gaps.sum(axis=0).max() < tolerance:
                return np.stack([means, before.mean(chances)[1]]).clip(min=0)
    if cells > 10 * budgets.QUERY_CELLS:
        return None
    evaluator, bindings = grid.evaluator([chances])
    chunks = evaluator.chunks(bindings, grid.count)
    return np.sum([np.tensordot(grid.weights[:, part], np.nan_to_num(x), 1) for part, (x,) in chunks], axis=0)


def listed_values(branch: Branch, f: Node, given: Node) -> tuple[np.ndarray, np.ndarray, bool, float]:
    """The values of a resolved discrete f, their probabilities by both rules, whether exact, and the unlisted mass."""
    (g,), joint = conditional_joint(branch, [f], given)
    grid = branch.grid(joint)
    if grid.count * f.size > 5 * budgets.QUERY_CELLS:
        raise TooHard("it has too many values")
    evaluator, bindings = grid.evaluator([op.arranged(g, f.axes)])
    relaxed = np.concatenate(
        [np.full(len(p.fine), not g.unknowns.isdisjoint(p.domain.coordinates)) for p in grid.parts]
    )
    values = evaluator.over(bindings, grid.count)[0][~relaxed].reshape(-1, f.size)
    unlisted = float(grid.weights[0, relaxed].sum())
    if np.isnan(values).any() or unlisted > budgets.UNLISTED_DISCRETE_MASS:
        raise TooHard("it is undefined somewhere, or has too many values to list")
    # Values that differ only by rounding are one value.
    mantissa, exponent = np.frexp(values)
    rounded = np.ldexp(np.round(mantissa, 13), exponent)
    _, first, which = np.unique(rounded, axis=0, return_index=True, return_inverse=True)
    if f.axes and len(np.unique(values[first])) * values[first].size > 5 * budgets.QUERY_CELLS:
        raise TooHard("it has too many values")
    masses = np.stack([np.bincount(which.ravel(), weights[~relaxed]) for weights in grid.weights])
    return values[first].reshape(-1, *f.shape), masses, grid.finite, unlisted + grid.unlisted_mass
