"""Choosing what to eliminate, and on which switches to branch, so that as little as possible remains."""

import math
from dataclasses import replace
from itertools import product

from specrunner import budgets
from specrunner.backends.quadrature.grids.partition import continuous_in, scalar_kink, smooth_parts
from specrunner.budgets import GRID_DIMENSIONS
from specrunner.elimination.discrete import state_count, states_of
from specrunner.elimination.eliminate import eliminate, sum_until
from specrunner.elimination.factors import Joint, always_zero
from specrunner.elimination.reduction import Reduction
from specrunner.elimination.regions import bounds_of
from specrunner.graph.arrays import element, rewriter
from specrunner.graph.nodes import Node


def dimensions(reduction: Reduction) -> int:
    """The most continuous unknowns that must be integrated together."""
    return max((sum(v.size for v in continuous_in(part)) for part in reduction.joint.components()), default=0)


def plan_elimination(start: Reduction) -> list[Reduction]:
    """The model after elimination: one reduction, or one for each value of its switches or piece of its density."""
    switches = [v for v in start.indicators if not v.axes]
    if switches and _combinations(switches) <= budgets.MIXTURE_BRANCHES:
        return _branched(start, switches)
    whole = _reduced(start)
    pieces = _in_closed_pieces(start) if dimensions(whole) == 1 else None
    if pieces:
        return pieces
    switches = [v for v in start.joint.unknowns if v.symbol.discrete and not v.axes and v in whole.joint.unknowns]
    if switches and dimensions(whole) and _combinations(switches) <= budgets.MIXTURE_BRANCHES:
        branches = _branched(start, switches)
        # A switch between models also suits a grid of its own for each, since their shapes differ.
        if max(map(dimensions, branches)) < dimensions(whole) or dimensions(whole) > 1:
            return branches
    return [whole]


def _in_closed_pieces(start: Reduction, cuts: int = budgets.PIECEWISE_CUTS) -> list[Reduction] | None:
    """One reduction for each smooth piece of a density with kinks; None unless each has a closed integral."""
    kink = scalar_kink(start.joint.terms, continuous_in(start.joint), solvable=True)
    if kink is None or not cuts:
        reduced = _reduced(start) if kink is None and cuts < budgets.PIECEWISE_CUTS else None
        return [reduced] if reduced and not dimensions(reduced) else None
    pieces: list[Reduction] = []
    for test, side in kink:
        joint = start.joint.map(rewriter(side), start.joint.unknowns).plus((), (), [test])
        for part in filter(_has_room, smooth_parts(joint, kinks=False)):
            closed = _in_closed_pieces(replace(start, joint=part), cuts - 1)
            if closed is None:
                return None
            pieces += closed
    return pieces


def _has_room(joint: Joint) -> bool:
    """False if the bounds of some unknown leave it no values."""
    bounds = (bounds_of(variable, joint.split([variable])[0].constraints) for variable in continuous_in(joint))
    return not any(always_zero(test) for each in bounds for test in each.implied)


def _combinations(switches: list[Node]) -> float:
    return math.prod(map(state_count, switches))


def _branched(start: Reduction, switches: list[Node]) -> list[Reduction]:
    """One reduction for each possible combination of values of the switches."""
    options = [[element(states, [i]) for i in range(states.size)] for states in map(states_of, switches)]
    branches = []
    for values in product(*options):
        fixed = start
        for switch, value in zip(switches, values, strict=True):
            fixed = fixed.fix(switch, value)
        if fixed.joint.possible():
            branches.append(_reduced(fixed))
    return branches


def _reduced(start: Reduction) -> Reduction:
    """The cheaper result of eliminating continuous unknowns first and discrete ones first."""
    options = [eliminate(start)]
    if options[0].joint.unknowns and any(v.symbol.discrete and v.axes for v in start.joint.unknowns):
        options.append(eliminate(start, discrete_first=True))
    best = min(options, key=_cost)
    return sum_until(best, budgets.STATES_LISTED_UNSUMMED) if not dimensions(best) else best


def _cost(reduction: Reduction) -> tuple[bool, float]:
    """A key to sort by: whether quadrature is out of reach, and then the log of the number of nodes."""
    costs = []
    for part in reduction.joint.components():
        counts = {v: min(state_count(v), budgets.NOMINAL_STATE_COUNT) for v in part.unknowns if v.symbol.discrete}
        listed = sum(v.size * math.log(count) for v, count in counts.items())
        costs.append(listed + budgets.LOG_NODES_PER_DIMENSION * sum(v.size for v in continuous_in(part)))
    return dimensions(reduction) > GRID_DIMENSIONS, max(costs, default=0)


def unreduced(start: Reduction) -> Reduction:
    """The model with nothing eliminated, and its vectors split into scalars."""
    for variable in start.joint.unknowns:
        start = start.in_scalars(variable) if variable.axes else start
    return start
