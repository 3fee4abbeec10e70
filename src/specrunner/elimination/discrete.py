"""Discrete unknowns with few states, summed out element by element."""

import math
from collections.abc import Iterable

from specrunner import budgets
from specrunner.elimination.access import sole_access, summed_by_element
from specrunner.elimination.factors import Joint, summands
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import reduce_over, rename, substitute
from specrunner.graph.axes import fresh_axis
from specrunner.graph.nodes import MINUS_INFINITY, Node, positions
from specrunner.model.distributions import Finite


def state_count(variable: Node) -> float:
    """How many values one element can take; infinite if it is continuous or unbounded."""
    symbol = variable.symbol
    if not symbol.discrete or symbol.region == "counts":
        return math.inf
    return symbol.states.size if symbol.states else symbol.high - symbol.low + 1


def finite_state_count(variables: Iterable[Node]) -> float:
    """How many combinations of values those of the scalars have that have finitely many."""
    return math.prod(filter(math.isfinite, map(state_count, variables)))


def states_of(variable: Node) -> Node:
    """The possible values of one element, along an axis of their own."""
    axis, listed = fresh_axis(int(state_count(variable))), variable.symbol.states
    return rename(listed, {listed.axes[0]: axis}) if listed else op.add(positions(axis), variable.symbol.low)


def sum_out(variable: Node, joint: Joint) -> tuple[Node, Finite] | None:
    """The term that replaces those in the variable once it is summed out, and its law given the other unknowns.

    None if it has too many states, or if some term ties two of its elements together.
    """
    if state_count(variable) > budgets.STATES_SUMMED:
        return None
    own, states = joint.split([variable])[0], states_of(variable)
    parts = [part.whole() for term in own.terms for part in summands(term, lambda node: variable in node.unknowns)]
    log_weights = _total_at_states([part for part in parts if variable in part.unknowns], variable, states)
    violations = _total_at_states(map(op.negate, own.constraints), variable, states)
    if log_weights is None or violations is None:
        return None
    log_weights = op.where(op.compare("==", violations, 0), log_weights, MINUS_INFINITY)
    log_weights = op.spread(log_weights, (*variable.axes, *states.axes))
    marginal = reduce_over("logsumexp", log_weights, states.axes)
    others = [part for part in parts if variable not in part.unknowns]
    term = op.add(*(reduce_over("sum", node, node.axes) for node in (marginal, *others))) if others else marginal
    return term, Finite(states, op.exp(op.sub(log_weights, marginal)), states.axes[0])


def _total_at_states(nodes: Iterable[Node], variable: Node, states: Node) -> Node | None:
    """The sum of the nodes for each element of the variable at each state; None if one of them reads two elements."""
    totals = []
    for node in nodes:
        access = sole_access(node, variable)
        if access is None:
            return None
        totals.append(summed_by_element(substitute(node, {access: states}), node.axes, access, variable))
    return op.add(*totals)
