"""One branch's distribution of an expression: a list of values, a mixture of closed forms, or a tabulated density."""

from collections.abc import Callable

import numpy as np

from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.conjugate.expectations import close
from specrunner.backends.quadrature.grids.change_of_variables import as_a_coordinate
from specrunner.backends.quadrature.grids.partition import continuous_in
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.backends.quadrature.marginals.branch_marginal import MOST_TERMS, Found, at_values, conditioned, lost_by
from specrunner.backends.quadrature.marginals.mixtures import NoMixture, closed_mixture
from specrunner.backends.quadrature.marginals.pushforward import pushed_forward
from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.axes import fresh_axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ONE, Node, positions
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.univariate.quantiles import Density


def distribution_in(branch: Branch, f: Node, given: Node, rough: bool, atoms: Callable[[], np.ndarray]) -> Found:
    """`atoms` gives the values at which f may have point masses beside a density. Raises `TooHard`."""
    f, given = op.arranged(branch.standardised.resolve(f), f.axes), branch.standardised.resolve(given)
    if not f.unknowns:
        if np.isnan(constant_value(f)).any():
            raise NoAnswer("It is undefined.")
        return at_values(branch, f, given, np.unique(constant_value(f)))
    if op.is_truth(f):
        return at_values(branch, f, given, np.arange(2.0))
    if all(variable.symbol.discrete for variable in f.unknowns):
        if f.op == "unknown" and given is ONE and (counted := _mixed_count(branch, f)):
            return counted
        values, masses, exact, lost = listed_values(branch, f, given)
        if f.axes:
            distinct = np.unique(values)
            return Found(
                values=distinct,
                masses=np.einsum("rs,sve->rve", masses, values.reshape(len(values), 1, -1) == distinct[:, None]),
                exact=exact,
                lost=lost,
            )
        return Found(values=values, masses=masses[..., None], exact=exact, lost=lost)
    if any(branch.standardised.law_of(variable) for variable in f.unknowns):
        try:
            return closed_mixture(branch, f, given, rough, atoms)
        except NoMixture:
            pass
    return _tabulated(branch, f, given)


def _mixed_count(branch: Branch, f: Node) -> Found | None:
    """A new count whose parameters lie on a grid: its probabilities, mixed by the grid's weights."""
    law = branch.standardised.law_of(f)
    if (
        law is None
        or f.symbol.states
        or f.symbol.low < 0
        or not any(map(continuous_in, branch.reopener.touched(branch.standardised.ancestry([f])[1])))
    ):
        return None
    for count in (64, 512, 4096):
        axis = fresh_axis(int(min(count, f.symbol.high + 1)))
        chances = close(op.compare("==", f, positions(axis)), branch.standardised)
        if f in chances.unknowns:
            return None
        (chances,), joint = branch.reopener.joint_for([op.arranged(chances, (axis, *f.axes))])
        if (grid := branch.grid(joint)).count * chances.size > 10 * MOST_TERMS:
            return None
        evaluator, bindings = grid.evaluator([chances])
        masses = sum(
            grid.weights[:, part] @ np.nan_to_num(x).reshape(len(x), -1)
            for part, (x,) in evaluator.chunks(bindings, grid.count)
        )
        masses = np.reshape(masses, (2, len(axis), f.size))
        if (unlisted := float(1 - masses[0].sum(axis=0).min())) < 1e-4:
            return Found(values=np.arange(float(len(axis))), masses=masses, lost=max(unlisted, lost_by(grid)))
    return None


def listed_values(branch: Branch, f: Node, given: Node) -> tuple[np.ndarray, np.ndarray, bool, float]:
    """Of a resolved discrete f: its values, their probabilities by both rules, exactness, and the mass unlisted."""
    (g,), joint = conditioned(branch, [f], given)
    grid = branch.grid(joint)
    if grid.count * f.size > 5 * MOST_TERMS:
        raise TooHard("it has too many values")
    evaluator, bindings = grid.evaluator([op.arranged(g, f.axes)])
    relaxed = np.concatenate([np.full(len(p.fine), not g.unknowns.isdisjoint(p.patch.coordinates)) for p in grid.parts])
    values = evaluator.over(bindings, grid.count)[0][~relaxed].reshape(-1, f.size)
    if np.isnan(values).any() or (unlisted := float(grid.weights[0, relaxed].sum())) > 1e-3:
        raise TooHard("it is undefined somewhere, or has too many values to list")
    # Values that differ only by rounding are one value.
    mantissa, exponent = np.frexp(values)
    _, first, which = np.unique(
        np.ldexp(np.round(mantissa, 13), exponent), axis=0, return_index=True, return_inverse=True
    )
    if f.axes and len(np.unique(values[first])) * values[first].size > 5 * MOST_TERMS:
        raise TooHard("it has too many values")
    masses = np.stack([np.bincount(which.ravel(), weights[~relaxed]) for weights in grid.weights])
    return values[first].reshape(-1, *f.shape), masses, grid.finite, unlisted + lost_by(grid)


def _tabulated(branch: Branch, f: Node, given: Node) -> Found:
    """With the unknown that f is a function of as the grid's first coordinate."""
    if f.axes:
        raise TooHard("its elements need grids of their own")
    (g,), joint = conditioned(branch, [f], given)
    if len(g.unknowns) > 1:
        g, grid = as_a_coordinate(g, joint, branch)
        (t,) = g.unknowns
    else:
        (t,) = g.unknowns
        grid = branch.grid(joint, first=t)
    parts = [part for part in grid.parts if logsumexp(part.fine) > grid.log_totals[0] - 45]
    if not parts or not all(p.rule and p.patch.coordinates[0] is t and p.patch.fixed_bounds(t) for p in parts):
        raise TooHard("its bounds depend on other unknowns")

    def densities(rule: int) -> list[tuple[float, Density]]:
        found = []
        for part in parts:
            bounds = part.patch.fixed_bounds(t)
            assert part.rule and bounds
            weight = float(np.exp(logsumexp((part.fine, part.coarse)[rule]) - grid.log_totals[rule]))
            found += [(weight, density) for density in pushed_forward(g, t, part.rule.first(bool(rule)), bounds)]
        return found

    fine = densities(0)
    return Found(lambda rule: densities(rule) if rule else fine, lost=lost_by(grid))
