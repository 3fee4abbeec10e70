"""Choosing what to eliminate, and on which switches to branch, so that as little as possible remains."""

import math
from dataclasses import replace
from itertools import product

from specrunner.backends.quadrature.grids.partition import continuous_in, scalar_kink, smooth_parts
from specrunner.elimination.discrete import state_count, states_of
from specrunner.elimination.eliminate import eliminate, sum_until
from specrunner.elimination.factors import Joint, never
from specrunner.elimination.reduction import Reduction
from specrunner.elimination.regions import bounds_of
from specrunner.graph.arrays import element, rewriter
from specrunner.graph.nodes import Node

_MOST_BRANCHES = 32
_MOST_CUTS = 12
_STATES_WORTH_LISTING = 2**14


def dimensions(reduction: Reduction) -> int:
    """The most continuous unknowns that must be integrated together."""
    return max((sum(v.size for v in continuous_in(part)) for part in reduction.joint.components()), default=0)


def plan(start: Reduction) -> list[Reduction]:
    """One reduction for each branch."""
    switches = [v for v in start.indicators if not v.axes]
    if switches and _combinations(switches) <= _MOST_BRANCHES:
        return _branched(start, switches)
    whole = _reduced(start)
    if dimensions(whole) == 1 and (pieces := _in_closed_pieces(start)):
        return pieces
    switches = [v for v in start.joint.unknowns if v.symbol.discrete and not v.axes and v in whole.joint.unknowns]
    if switches and dimensions(whole) and _combinations(switches) <= _MOST_BRANCHES:
        branches = _branched(start, switches)
        # A switch between models also suits a grid of its own for each, since their shapes differ.
        if max(map(dimensions, branches)) < dimensions(whole) or dimensions(whole) > 1:
            return branches
    return [whole]


def _in_closed_pieces(start: Reduction, cuts: int = _MOST_CUTS) -> list[Reduction] | None:
    """A density given piece by piece, if each piece has a closed form."""
    kink = scalar_kink(start.joint.terms, continuous_in(start.joint), solvable=True)
    if kink is None or not cuts:
        reduced = _reduced(start) if kink is None and cuts < _MOST_CUTS else None
        return [reduced] if reduced and not dimensions(reduced) else None
    pieces: list[Reduction] = []
    for test, side in kink:
        joint = start.joint.map(rewriter(side), start.joint.unknowns).plus((), (), [test])
        for part in filter(_has_room, smooth_parts(joint, kinks=False)):
            if (closed := _in_closed_pieces(replace(start, joint=part), cuts - 1)) is None:
                return None
            pieces += closed
    return pieces


def _has_room(joint: Joint) -> bool:
    bounds = (bounds_of(variable, joint.split([variable])[0].constraints) for variable in continuous_in(joint))
    return not any(never(test) for each in bounds for test in each.implied)


def _combinations(switches: list[Node]) -> float:
    return math.prod(map(state_count, switches))


def _branched(start: Reduction, switches: list[Node]) -> list[Reduction]:
    options = [[element(states, [i]) for i in range(states.size)] for states in map(states_of, switches)]
    branches = []
    for values in product(*options):
        fixed = start
        for switch, value in zip(switches, values, strict=True):
            fixed = fixed.fix(switch, value)
        branches += [_reduced(fixed)] if fixed.joint.possible() else []
    return branches


def _reduced(start: Reduction) -> Reduction:
    options = [eliminate(start)]
    if options[0].joint.unknowns and any(v.symbol.discrete and v.axes for v in start.joint.unknowns):
        options.append(eliminate(start, discrete_first=True))
    best = min(options, key=_cost)
    return sum_until(best, _STATES_WORTH_LISTING) if not dimensions(best) else best


def _cost(reduction: Reduction) -> tuple[bool, float]:
    """Whether it is out of reach, then the log of the number of nodes."""
    costs = []
    for part in reduction.joint.components():
        listed = sum(v.size * math.log(min(state_count(v), 1000)) for v in part.unknowns if v.symbol.discrete)
        costs.append(listed + 4 * sum(v.size for v in continuous_in(part)))
    return dimensions(reduction) > 3, max(costs, default=0)


def unreduced(start: Reduction) -> Reduction:
    """For `method: quadrature`: nothing eliminated, and vectors as scalars."""
    for variable in start.joint.unknowns:
        start = start.in_scalars(variable) if variable.axes else start
    return start
