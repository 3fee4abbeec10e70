"""Discrete unknowns with few states, summed out element by element."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from specrunner.elimination.access import sole_access, summed_by_element
from specrunner.elimination.factors import Joint, summands
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import reduce_over, rename, substitute
from specrunner.graph.axes import fresh_axis
from specrunner.graph.nodes import MINUS_INFINITY, Node, positions
from specrunner.model.distributions import Finite

MOST_STATES = 5000


def state_count(variable: Node) -> float:
    """Of one element; infinite if it is continuous or unbounded."""
    symbol = variable.symbol
    if not symbol.discrete or symbol.region == "counts":
        return float("inf")
    return symbol.states.size if symbol.states else symbol.high - symbol.low + 1


def finite_state_count(variables: Iterable[Node]) -> float:
    """The combinations of those scalars that have finitely many states."""
    return math.prod(count for variable in variables if math.isfinite(count := state_count(variable)))


def states_of(variable: Node) -> Node:
    """The possible values of one element, along an axis of their own."""
    axis, listed = fresh_axis(int(state_count(variable))), variable.symbol.states
    return rename(listed, {listed.axes[0]: axis}) if listed else op.add(positions(axis), variable.symbol.low)


@dataclass(frozen=True)
class SummedOut:
    """The term that replaces the unknown's own, and its law given the others."""

    term: Node
    law: Finite


def sum_out(variable: Node, joint: Joint) -> SummedOut | None:
    """None if it has too many states, or if some term ties two of its elements together."""
    if state_count(variable) > MOST_STATES:
        return None
    own, states = joint.split([variable])[0], states_of(variable)
    parts = [part.whole() for term in own.terms for part in summands(term, lambda node: variable in node.unknowns)]
    apart = [part for part in parts if variable not in part.unknowns]
    sums = []
    for nodes in ([part for part in parts if variable in part.unknowns], list(map(op.negate, own.constraints))):
        by_element = []
        for node in nodes:
            if (access := sole_access(node, variable)) is None:
                return None
            by_element.append(summed_by_element(substitute(node, {access: states}), node.axes, access, variable))
        sums.append(op.add(*by_element))
    log_weights = op.spread(
        op.where(op.compare("==", sums[1], 0), sums[0], MINUS_INFINITY), (*variable.axes, *states.axes)
    )
    marginal = reduce_over("logsumexp", log_weights, states.axes)
    term = op.add(*(reduce_over("sum", node, node.axes) for node in (marginal, *apart))) if apart else marginal
    return SummedOut(term, Finite(states, op.exp(op.sub(log_weights, marginal)), states.axes[0]))
