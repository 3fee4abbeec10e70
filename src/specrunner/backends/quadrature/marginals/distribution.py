"""One branch's distribution of an expression: a list of values, a mixture of closed forms, or a tabulated density."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.conjugate.expectations import conditional_expectation
from specrunner.backends.quadrature.grids.partition import continuous_in
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.backends.quadrature.marginals.branch_marginal import (
    BranchMarginal,
    conditional_joint,
    point_masses,
)
from specrunner.backends.quadrature.marginals.mixtures import NoMixture, closed_mixture
from specrunner.backends.quadrature.marginals.tabulated import tabulated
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
        return _predicted_count(branch, f, given) or _discrete_marginal(branch, f, given)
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


def _predicted_count(branch: Branch, f: Node, given: Node) -> BranchMarginal | None:
    """The distribution of a new count whose parameters lie on a grid, as a mixture over it; None for anything else."""
    if f.op != "unknown" or given is not ONE or f.symbol.states or f.symbol.low < 0:
        return None
    laws, valued = branch.standardised.ancestry([f])
    if f not in laws or not any(map(continuous_in, branch.remainder.components_with(valued))):
        return None
    for count in budgets.COUNT_RANGES:
        axis = fresh_axis(int(min(count, f.symbol.high + 1)))
        chances = conditional_expectation(op.compare("==", f, positions(axis)), branch.standardised)
        if f in chances.unknowns:
            return None
        (chances,), joint = branch.remainder.joint_for([op.arranged(chances, (axis, *f.axes))])
        grid = branch.grid(joint)
        if grid.count * chances.size > 10 * budgets.QUERY_CELLS:
            return None
        evaluator, bindings = grid.evaluator([chances])
        masses = sum(
            grid.weights[:, part] @ np.nan_to_num(x).reshape(len(x), -1)
            for part, (x,) in evaluator.chunks(bindings, grid.count)
        )
        masses = np.reshape(masses, (2, len(axis), f.size))
        unlisted = float(1 - masses[0].sum(axis=0).min())
        if unlisted < budgets.UNLISTED_COUNT_MASS:
            values = np.arange(float(len(axis)))
            return BranchMarginal(values=values, masses=masses, unlisted=max(unlisted, grid.unlisted_mass))
    return None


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
