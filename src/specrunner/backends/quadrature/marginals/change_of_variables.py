"""A change of variables, so that a function of several unknowns is itself a coordinate of a grid."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.grids.grid import Grid
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.elimination.eliminate import Improper
from specrunner.elimination.factors import Joint, always_zero
from specrunner.elimination.regions import Unsolvable, solve_event
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rewriter, substitute
from specrunner.graph.bounds import value_bounds
from specrunner.graph.derivatives import NoDerivative, affine_slope, derivative
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ONE, ZERO, Node, Symbol, in_order, unknown

_NAME = "the quantity asked about"
_MOST_ATTEMPTS = 2


def as_grid_coordinate(core: Node, joint: Joint, branch: Branch) -> tuple[Node, Grid]:
    """`core` as a function of a new unknown that takes the place of one of its own, and a grid that has that first."""
    for value, changed in islice(_changes(core, joint, branch), _MOST_ATTEMPTS):
        with suppress(TooHard, Improper):
            return value, branch.checked_grid(changed, changed.unknowns[0], like=joint)
    raise TooHard("it joins several unknowns in a way that cannot be inverted")


def _changes(core: Node, joint: Joint, branch: Branch) -> Iterator[tuple[Node, Joint]]:
    """`core` in a new unknown, and the density that has that unknown first: the likeliest to be smooth first."""
    slopes = [(v, s) for v in in_order(core.unknowns) if not v.symbol.discrete and (s := affine_slope(core, {v: ONE}))]
    slopes = [(v, s) for v, s in slopes if not always_zero(s) and not any(u.symbol.discrete for u in s.unknowns)]
    new = unknown(Symbol(_NAME))
    for variable, steepness in sorted(slopes, key=lambda pair: (_changes_sign(pair[1]), len(pair[1].unknowns))):
        value = _spread_out(core, new, branch.grid(joint)) if _changes_sign(steepness) else new
        old = op.div(op.sub(value, substitute(core, {variable: ZERO})), steepness)
        stretch = op.log(derivative(value, new))
        yield value, _replaced(joint, variable, new, old, op.div(1, steepness)).plus((), [stretch])
    low, high = value_bounds(core)
    new = unknown(Symbol(_NAME, low=low, high=high))
    inside = [op.compare("<", low, new), op.compare("<", new, high)]
    for variable, old in _inverses(core, new):
        if variable not in dict(slopes) and _recovers(substitute(old, {new: core}), variable, branch.grid(joint)):
            with suppress(NoDerivative):
                yield new, _replaced(joint, variable, new, old, derivative(old, new)).plus((), (), inside)


def _recovers(inverse: Node, variable: Node, grid: Grid) -> bool:
    """Whether `inverse` equals the variable wherever there is mass.

    That of `mu[k]` does so for only one value of k. The check of the new grid's mass would not show it.
    """
    values, found = grid.values[variable], evaluate(inverse, grid.values, grid.count)
    spread = np.ptp(grid.resampled(10).values[variable])
    missed = ~np.isclose(found, values, rtol=1e-12, atol=1e-6 * spread)
    return bool(grid.weights[0, missed].sum() < budgets.UNINVERTED_MASS)


def _spread_out(core: Node, new: Node, grid: Grid) -> Node:
    """A hyperbolic sine of the new unknown that spans the core's values, so that a ratio's long tails become short."""
    nodes = grid.resampled(200)
    low, centre, high = map(float, np.nanquantile(evaluate(core, nodes.values, nodes.count), [0.25, 0.5, 0.75]))
    return op.add(centre, op.mul((high - low) / 2, op.sub(op.exp(new), op.exp(op.neg(new))))) if high > low else new


def _changes_sign(node: Node) -> bool:
    low, high = value_bounds(node)
    return low < 0 < high


def _inverses(core: Node, new: Node) -> Iterator[tuple[Node, Node]]:
    """Unknowns in which `core` may be monotone, the unbounded first, and each one's value where it is `new`."""
    continuous = [variable for variable in in_order(core.unknowns) if not variable.symbol.discrete]
    for variable in sorted(continuous, key=lambda variable: variable.symbol.low):
        with suppress(Unsolvable):
            pieces = solve_event(op.compare("<=", core, new), variable, discrete=False)
            ends = {end for piece in pieces for end in (piece.lower, piece.upper)} - {MINUS_INFINITY, INFINITY}
            if len(ends) == 1:
                yield variable, ends.pop()


def _replaced(joint: Joint, variable: Node, new: Node, old: Node, jacobian: Node) -> Joint:
    """The density with `new` in place of `variable`, which equals `old`."""
    others = [other for other in joint.unknowns if other is not variable]
    return joint.map(rewriter({variable: old}), [new, *others]).plus((), [op.log(op.apply("abs", jacobian))])
