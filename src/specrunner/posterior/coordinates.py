"""A change of variables, so that a function of several unknowns is itself a coordinate of a grid."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from specrunner.model import operations as op
from specrunner.model.arrays import rewriter, substitute
from specrunner.model.calculus import NoDerivative, derivative, slope
from specrunner.model.extent import extent
from specrunner.model.graph import INFINITY, MINUS_INFINITY, ONE, ZERO, Node, Symbol, in_order, unknown
from specrunner.posterior.branch import Branch
from specrunner.posterior.grid import Grid
from specrunner.posterior.patch import TooHard
from specrunner.symbolic.elimination import Improper
from specrunner.symbolic.joint import Joint, never
from specrunner.symbolic.regions import Unsolvable, region

_NAME = "the quantity asked about"
_MOST_ATTEMPTS = 2


def as_a_coordinate(g: Node, joint: Joint, branch: Branch) -> tuple[Node, Grid]:
    """g in one new unknown, and a grid that has it first. It is the part of g that joins several, and replaces one."""
    core = g
    while len(moving := [arg for arg in core.args if arg.unknowns]) == 1 and not moving[0].axes:
        core = moving[0]
    if affine := _affine_in(core):
        variable, steepness = affine
        new = unknown(Symbol(_NAME))
        old = op.div(op.sub(new, substitute(core, {variable: ZERO})), steepness)
        changed = _replaced(joint, variable, new, old, op.div(1, steepness))
        return substitute(g, {core: new}), branch.grid(changed, first=new)
    low, high = extent(core)
    new = unknown(Symbol(_NAME, low=low, high=high))
    inside = [op.compare("<", a, b) for a, b in ((low, new), (new, high))]
    for variable, old in islice(_inverses(core, new), _MOST_ATTEMPTS):
        with suppress(NoDerivative, TooHard, Improper):
            grid = branch.grid(_replaced(joint, variable, new, old, derivative(old, new)).plus((), (), inside), new)
            # A change that is not one to one loses mass, or counts it twice.
            if abs(grid.log_totals[0] - branch.grid(joint).log_totals[0]) < 1e-6:
                return substitute(g, {core: new}), grid
    raise TooHard("it joins several unknowns in a way that cannot be inverted")


def _affine_in(core: Node) -> tuple[Node, Node] | None:
    options = [(v, s) for v in in_order(core.unknowns) if not v.symbol.discrete and (s := slope(core, {v: ONE}))]
    options = [(v, s) for v, s in options if not never(s) and not any(u.symbol.discrete for u in s.unknowns)]
    return min(options, key=lambda option: len(option[1].unknowns), default=None)


def _inverses(core: Node, new: Node) -> Iterator[tuple[Node, Node]]:
    """Unknowns in which `core` is monotone, and each one's value where `core` is `new`. The unbounded come first."""
    continuous = [variable for variable in in_order(core.unknowns) if not variable.symbol.discrete]
    for variable in sorted(continuous, key=lambda variable: variable.symbol.low):
        with suppress(Unsolvable):
            pieces = region(op.compare("<=", core, new), variable, discrete=False)
            ends = {end for piece in pieces for end in (piece.lower, piece.upper)} - {MINUS_INFINITY, INFINITY}
            if len(ends) == 1:
                yield variable, ends.pop()


def _replaced(joint: Joint, variable: Node, new: Node, old: Node, jacobian: Node) -> Joint:
    others = [other for other in joint.unknowns if other is not variable]
    return joint.map(rewriter({variable: old}), [new, *others]).plus((), [op.log(op.apply("abs", jacobian))])
