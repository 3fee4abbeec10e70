"""Discrete unknowns summed out of a log joint, so that what remains has a gradient."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from specrunner.elimination.discrete import MOST_STATES, state_count
from specrunner.elimination.eliminate import without_discrete
from specrunner.elimination.reduction import Reduction
from specrunner.elimination.regions import bounds_of
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import choose, element
from specrunner.graph.bounds import extent
from specrunner.graph.nodes import Node, Symbol, unknown, unknowns_of, walk

_FIRST_WINDOW, _WIDEST_WINDOW = 100, 1000
_LONGEST_SPLIT, _MOST_SETTINGS = 64, 4
_WIDEST_SUM = 3_000_000
_WIDEST_JOINT_SUM = _WIDEST_BESIDE_JUMPS = 40_000


@dataclass(frozen=True)
class Window:
    """A count summed over only some of its values. `rim` holds where it comes close to an end that we made up."""

    name: str
    width: int
    rim: Node
    variable: Node


def summed(reduction: Reduction, widths: Mapping[str, float], *, jumping: bool) -> tuple[Reduction, list[Window]]:
    """`widths` gives windows other than the first, by name; with one too wide to sum, the unknown remains.

    With `jumping`, those that jumps would serve better remain too.
    """
    windows = []
    for variable in [variable for variable in reversed(reduction.joint.unknowns) if variable.symbol.discrete]:
        if jumping and _is_switch(reduction, variable):
            continue
        if state_count(variable) <= MOST_STATES:
            smaller = _without(reduction, variable) or reduction
            # Such as the second of two change points, whose sum would run over every pair for every row.
            costly = not variable.axes and _width(smaller) > max(_WIDEST_BESIDE_JUMPS, 10 * _width(reduction))
            reduction = reduction if jumping and costly else smaller
        elif variable.symbol.region is None and widths.get(variable.symbol.name, 0) <= _WIDEST_WINDOW:
            window = _window(reduction, variable, int(widths.get(variable.symbol.name, _FIRST_WINDOW)))
            if further := _without(reduction.define({variable: window.variable}, [window.variable]), window.variable):
                reduction = further
                windows.append(window)
    return _numbered(reduction), windows


def _is_switch(reduction: Reduction, variable: Node) -> bool:
    """Whether it may decide if a continuous unknown meets the data. Summed out, it leaves a spike on a wide slab."""
    own = reduction.joint.split([variable])[0]
    continuous = any(not other.symbol.discrete for other in unknowns_of(own.terms))
    if not continuous or state_count(variable) > _MOST_SETTINGS or variable.size > _LONGEST_SPLIT:
        return False
    if variable in reduction.indicators:
        return True
    # Elements that each have their own rows are classes, and a switch that sets a bound would leave a wall.
    bounds = any(test.unknowns - {variable} for test in own.constraints)
    return not bounds and (not variable.axes or without_discrete(reduction, variable) is None)


def _without(reduction: Reduction, variable: Node) -> Reduction | None:
    if (further := without_discrete(reduction, variable)) and _width(further) <= max(_WIDEST_SUM, _width(reduction)):
        return further
    if further or not 1 < variable.size <= _LONGEST_SPLIT:
        return None
    # Elements that share a term are summed one after another.
    further, limit = reduction.in_scalars(variable), max(_WIDEST_JOINT_SUM, _width(reduction))
    for part in [part for part in further.joint.unknowns if part not in reduction.joint.unknowns]:
        if (further := without_discrete(further, part)) is None or _width(further) > limit:
            return None
    return further


def _width(reduction: Reduction) -> int:
    nodes = walk(reduction.joint.terms, lambda node: node.unknowns)
    return max((node.size for node in nodes if node.unknowns), default=1)


def _window(reduction: Reduction, variable: Node, width: int) -> Window:
    symbol, bounds = variable.symbol, bounds_of(variable, reduction.joint.split([variable])[0].constraints)
    (least, floor), (ceiling, most) = extent(op.add(bounds.lower, 1)), extent(bounds.upper)
    low, high = max(symbol.low, least), min(symbol.high, most)
    if math.isfinite(low):
        first, last = low, min(high, width + (max(low, floor) if not bounds.lower.unknowns else low))
    else:
        last = high if math.isfinite(high) else width // 2
        first = (min(last, ceiling) if not bounds.upper.unknowns else last) - width
    inner = unknown(Symbol(symbol.name, True, first, last), variable.axes)
    near_top, near_bottom = op.compare(">", inner, last - width / 4), op.compare("<", inner, first + width / 4)
    return Window(symbol.name, width, op.some(*[near_top] * (last < high), *[near_bottom] * (first > low)), inner)


def _numbered(reduction: Reduction) -> Reduction:
    """A step method moves among whole numbers, so an unknown with listed states becomes its place in the list."""
    for variable in reduction.joint.unknowns:
        if states := variable.symbol.states:
            place = unknown(replace(variable.symbol, low=0, high=states.size - 1, states=None), variable.axes)
            value = choose(place, [element(states, [i]) for i in range(states.size)])
            reduction = reduction.define({variable: value}, [place])
    return reduction
