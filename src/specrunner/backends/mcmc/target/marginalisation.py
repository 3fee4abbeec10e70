"""Discrete unknowns summed out of a log joint, so that what remains has a gradient."""

import math
from collections.abc import Mapping
from dataclasses import replace

from specrunner import budgets
from specrunner.elimination.discrete import state_count
from specrunner.elimination.eliminate import sum_out_variable
from specrunner.elimination.reduction import Reduction
from specrunner.elimination.regions import bounds_of
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import choose, element
from specrunner.graph.bounds import value_bounds
from specrunner.graph.nodes import Node, Symbol, unknown, unknowns_of, walk


@frozen
class CountWindow:
    """An unbounded count replaced by the bounded `variable`. `near_edge` holds close to an artificial end."""

    name: str
    width: int
    near_edge: Node
    variable: Node


def sum_out_discrete(
    reduction: Reduction, widths: Mapping[str, float], *, jumping: bool
) -> tuple[Reduction, list[CountWindow]]:
    """The reduction without the discrete unknowns that can be summed, and the windows used for unbounded counts.

    `widths` has, by name, the windows that have had to grow; an infinite one is not summed. With `jumping`, unknowns
    that suit jumps better remain too.
    """
    windows = []
    for variable in [variable for variable in reversed(reduction.joint.unknowns) if variable.symbol.discrete]:
        if jumping and (widths.get(variable.symbol.name) == math.inf or _is_switch(reduction, variable)):
            continue
        if state_count(variable) <= budgets.STATES_SUMMED:
            smaller = _sum_if_affordable(reduction, variable) or reduction
            # Such as the second of two change points, whose sum would run over every pair for every row.
            limit = max(budgets.JOINTLY_SUMMED_CELLS, 10 * _largest_array(reduction))
            costly = not variable.axes and _largest_array(smaller) > limit
            reduction = reduction if jumping and costly else smaller
        elif variable.symbol.region is None and widths.get(variable.symbol.name, 0) <= budgets.WIDEST_COUNT_WINDOW:
            window = _window(reduction, variable, int(widths.get(variable.symbol.name, budgets.FIRST_COUNT_WINDOW)))
            bounded = reduction.define({variable: window.variable}, [window.variable])
            further = _sum_if_affordable(bounded, window.variable)
            if further:
                reduction = further
                windows.append(window)
    return _with_numbered_states(reduction), windows


def _is_switch(reduction: Reduction, variable: Node) -> bool:
    """Whether the variable may decide if a continuous unknown meets the data. Summing it would leave a narrow spike."""
    own = reduction.joint.split([variable])[0]
    continuous = any(not other.symbol.discrete for other in unknowns_of(own.terms))
    small = state_count(variable) <= budgets.SWITCH_STATES and variable.size <= budgets.ELEMENTS_SUMMED_IN_TURN
    if not (continuous and small):
        return False
    if variable in reduction.indicators:
        return True
    # Elements that each have their own rows are classes, and a switch that sets a bound would leave a wall.
    bounds = any(test.unknowns - {variable} for test in own.constraints)
    return not bounds and (not variable.axes or sum_out_variable(reduction, variable) is None)


def _sum_if_affordable(reduction: Reduction, variable: Node) -> Reduction | None:
    """The reduction with the variable summed out, whole or element by element; None if that is too costly."""
    further = sum_out_variable(reduction, variable)
    if further:
        return further if _largest_array(further) <= max(budgets.SUMMED_CELLS, _largest_array(reduction)) else None
    if not 1 < variable.size <= budgets.ELEMENTS_SUMMED_IN_TURN:
        return None
    # Elements that share a term are summed one after another.
    further, limit = reduction.in_scalars(variable), max(budgets.JOINTLY_SUMMED_CELLS, _largest_array(reduction))
    for part in [part for part in further.joint.unknowns if part not in reduction.joint.unknowns]:
        further = sum_out_variable(further, part)
        if further is None or _largest_array(further) > limit:
            return None
    return further


def _largest_array(reduction: Reduction) -> int:
    nodes = walk(reduction.joint.terms, lambda node: node.unknowns)
    return max((node.size for node in nodes if node.unknowns), default=1)


def _window(reduction: Reduction, variable: Node, width: int) -> CountWindow:
    """A range of `width` values for a count, starting at whichever bound it has."""
    symbol, bounds = variable.symbol, bounds_of(variable, reduction.joint.split([variable])[0].constraints)
    (least, floor), (ceiling, most) = value_bounds(op.add(bounds.lower, 1)), value_bounds(bounds.upper)
    low, high = max(symbol.low, least), min(symbol.high, most)
    if math.isfinite(low):
        first, last = low, min(high, width + (max(low, floor) if not bounds.lower.unknowns else low))
    else:
        last = high if math.isfinite(high) else width // 2
        first = (min(last, ceiling) if not bounds.upper.unknowns else last) - width
    inner = unknown(Symbol(symbol.name, True, first, last), variable.axes)
    edges = []
    if last < high:
        edges.append(op.compare(">", inner, last - width / 4))
    if first > low:
        edges.append(op.compare("<", inner, first + width / 4))
    return CountWindow(symbol.name, width, op.some(*edges), inner)


def _with_numbered_states(reduction: Reduction) -> Reduction:
    """The reduction with each unknown that has listed values replaced by its index, since samplers step by 1."""
    for variable in reduction.joint.unknowns:
        if states := variable.symbol.states:
            place = unknown(replace(variable.symbol, low=0, high=states.size - 1, states=None), variable.axes)
            value = choose(place, [element(states, [i]) for i in range(states.size)])
            reduction = reduction.define({variable: value}, [place])
    return reduction
