"""A change of variables, so that a function of several unknowns is itself a coordinate of a grid."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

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
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ONE, ZERO, Node, Symbol, in_order, unknown

_NAME = "the quantity asked about"
_MOST_ATTEMPTS = 2


def as_grid_coordinate(core: Node, joint: Joint, branch: Branch) -> tuple[Node, Grid]:
    """A new unknown that equals `core` and takes the place of one of its unknowns, and a grid that has it first."""
    for new, changed in islice(_changes(core, joint), _MOST_ATTEMPTS):
        with suppress(TooHard, Improper):
            return new, branch.checked_grid(changed, new, like=joint)
    raise TooHard("it joins several unknowns in a way that cannot be inverted")


def _changes(core: Node, joint: Joint) -> Iterator[tuple[Node, Joint]]:
    """A new unknown that stands for `core`, and the density in it: the likeliest to be smooth first."""
    slopes = [(v, s) for v in in_order(core.unknowns) if not v.symbol.discrete and (s := affine_slope(core, {v: ONE}))]
    slopes = [(v, s) for v, s in slopes if not always_zero(s) and not any(u.symbol.discrete for u in s.unknowns)]
    new = unknown(Symbol(_NAME))
    for variable, steepness in sorted(slopes, key=lambda pair: (_changes_sign(pair[1]), len(pair[1].unknowns))):
        old = op.div(op.sub(new, substitute(core, {variable: ZERO})), steepness)
        yield new, _replaced(joint, variable, new, old, op.div(1, steepness))
    low, high = value_bounds(core)
    new = unknown(Symbol(_NAME, low=low, high=high))
    inside = [op.compare("<", low, new), op.compare("<", new, high)]
    for variable, old in _inverses(core, new):
        if variable not in dict(slopes):
            with suppress(NoDerivative):
                yield new, _replaced(joint, variable, new, old, derivative(old, new)).plus((), (), inside)


def _changes_sign(node: Node) -> bool:
    low, high = value_bounds(node)
    return low < 0 < high


def _inverses(core: Node, new: Node) -> Iterator[tuple[Node, Node]]:
    """Unknowns in which `core` is monotone, and each one's value where `core` is `new`. The unbounded come first."""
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
