"""Decisions: variables that have options but no distribution. Only `derived` and questions may use them."""

from collections.abc import Iterable

import numpy as np

from specrunner import budgets
from specrunner.errors import Span, SpecError
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import codes_of, levels_of, with_levels
from specrunner.graph.nodes import Node, Symbol, array, in_order, number, unknown, unknowns_of
from specrunner.language import syntax
from specrunner.model.build.ordering import needs
from specrunner.model.distributions import Finite, Unnormalised
from specrunner.model.expressions.lowering import lower, lower_number
from specrunner.model.expressions.scope import Scope, fixed_values
from specrunner.model.records import Prior


def decisions_in(nodes: Iterable[Node]) -> list[Node]:
    """The decisions on which the nodes depend, in the order of the spec."""
    return in_order(variable for variable in unknowns_of(nodes) if variable.symbol.region == "decision")


def declare_decision(statement: syntax.Statement, scope: Scope) -> Node:
    """The decision as expressions see it. Its symbol has its range and, if it is one of a list, its `states`."""
    name, written = statement.targets[0].name.name, statement.value
    if isinstance(written, syntax.Call) and written.function.name == "between":
        ends = [fixed_values(lower_number(end, scope), end) for end in written.parts]
        if [end.shape for end in ends] != [(), ()] or not ends[0] < ends[1]:
            raise SpecError(written.span, "between takes two numbers, the smaller first.")
        return unknown(Symbol(name, False, float(ends[0]), float(ends[1]), region="decision"))
    options = lower(written, scope)
    values = fixed_values(codes_of(options), written)
    if values.ndim != 1 or not np.isfinite(values).all():
        hint = "Write [treat, wait], range(0, 40), or {between: [0, 20]} for any real number there."
        raise SpecError(written.span, f"The options of {name} must be a list of labels or of finite numbers.", hint)
    if len(set(values.tolist())) < len(values):
        raise SpecError(written.span, f"{name} has the same option twice.", "Keep one of them.")
    if len(values) > budgets.MOST_OPTIONS:
        message = f"{name} has {len(values):,} options: the limit is {budgets.MOST_OPTIONS:,}."
        raise SpecError(written.span, message, "For any real number in a range, write {between: [0, 20]}.")
    symbol = Symbol(name, True, values.min(), values.max(), array(values, options.axes), "decision")
    return with_levels(unknown(symbol), levels_of(options))


def options_of(decision: Node) -> list[float]:
    """The options of a decision that is one of a list; for labels, their codes."""
    assert decision.symbol.states
    return constant_value(decision.symbol.states).tolist()


def refuse_decisions(statement: syntax.Statement, scope: Scope) -> None:
    """Raise if a prior or a likelihood line uses a decision, also through a derived value."""
    for decision in decisions_in(scope.values[name] for name in needs(statement) if name in scope.values):
        hint = "Only derived values and questions can. To fit the model at several values, use sweep."
        raise SpecError(statement.value.span, f"The model cannot use the decision {decision.symbol.name}.", hint)


def trial_priors(nodes: Iterable[Node], span: Span) -> list[Prior]:
    """For each decision in the nodes, a stand-in prior over its options, at which requirements can be tried."""
    priors = []
    for decision in decisions_in(nodes):
        states, low, high = decision.symbol.states, number(decision.symbol.low), number(decision.symbol.high)
        priors.append(
            Prior(decision, Finite(states, states, states.axes[0]) if states else Unnormalised(low, high), span)
        )
    return priors
