"""Mistakes that show only in values: missing data, a level out of range, an index that can leave its labels."""

from collections.abc import Sequence

import numpy as np

from specrunner.errors import Span, SpecError, listed
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rewriter
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import evaluate
from specrunner.graph.gaps import first_gap, lag_stopgap, stopgaps
from specrunner.graph.nodes import Node, in_order, unknowns_of
from specrunner.graph.reachability import reachable
from specrunner.model.build.decisions import decisions_in, trial_priors
from specrunner.model.build.requirements import trial_points, verify
from specrunner.model.expressions.scope import Requirement
from specrunner.model.records import Model, Prior
from specrunner.outputs.queries.records import Query, QuestionPlan


def verify_plan(plan: QuestionPlan, model: Model) -> None:
    """Raise for a question's mistakes that show in values. Requirements on a query's result wait until it is known."""
    results = frozenset(query.result for query in plan.queries)
    nodes = [plan.root, *(node for query in plan.queries for node in query.nodes)]
    requirements = [each for each in plan.requirements if each.holds.unknowns.isdisjoint(results)]
    _verify(nodes, requirements, model, plan.expression.span, results)
    for query in plan.queries:
        _refuse_empty_predictions(query, model)
        if query.inner:
            verify_plan(query.inner, model)


def _refuse_empty_predictions(query: Query, model: Model) -> None:
    """Raise if the unknowns can leave a new observation no possible value, as bounds that cross do."""
    forward = _predicted_variables(query.nodes, query.call.span)
    declared = {prior.unknown for prior in model.priors}
    for prediction in forward:
        lower, upper = prediction.distribution.support()
        moving = lower.unknowns | upper.unknowns
        if not moving or not moving <= declared or value_bounds(lower)[1] <= value_bounds(upper)[0]:
            continue
        tests = [line.possible() for line in ([] if query.before_data else model.observations)]
        values, count = trial_points(model.priors, max(node.size for node in (lower, upper, *tests, *declared)))
        crossed = evaluate(op.compare(">", lower, upper), values, count).reshape(count, -1).any(axis=1)
        for test in tests:
            crossed &= (evaluate(test, values, count) != 0).reshape(count, -1).all(axis=1)
        if crossed.any() and not model.joint_priors:
            names = listed(sorted(variable.symbol.name for variable in moving))
            message = f"Some values of {names} leave {prediction.unknown.symbol.name} no possible value."
            raise SpecError(query.call.span, message, "Narrow the prior, so that it rules those values out.")


def verify_values(nodes: Sequence[Node], requirements: Sequence[Requirement], model: Model, span: Span) -> None:
    """Raise for the mistakes of expressions outside any question, where no decision can be left open."""
    for decision in decisions_in(nodes):
        hint = "Ask for its mean in a question, and show that with plot: {kind: answer, of: ID}."
        raise SpecError(span, f"This depends on the decision {decision.symbol.name}, so it has no one posterior.", hint)
    _verify(nodes, requirements, model, span, frozenset())


def _verify(
    nodes: Sequence[Node],
    requirements: Sequence[Requirement],
    model: Model,
    span: Span,
    results: frozenset[Node],
) -> None:
    """Raise if, at trial values of the unknowns, a requirement fails or a missing value reaches one of the nodes."""
    forward = _predicted_variables(nodes, span)
    nodes = [*nodes, *(node for prior in forward for node in prior.distribution.nodes())]
    fillers = stopgaps(nodes)
    if not fillers and not any(requirement.holds.unknowns for requirement in requirements):
        verify(requirements, {}, np.ones(1, dtype=bool), model.scope.data)
        return
    priors = [*model.priors, *forward, *trial_priors([*nodes, *(each.holds for each in requirements)], span)]
    values, count = trial_points(priors, max(node.size for node in (*nodes, *(prior.unknown for prior in priors))))
    values |= {result: np.ones((1, *result.shape)) for result in results}
    verify(requirements, values, np.ones(count, dtype=bool), model.scope.data)
    without_lags = rewriter(lag_stopgap(nodes))
    for node in map(without_lags, nodes):
        filled = rewriter(fillers)(node)
        if filled is not node:
            lost = np.isnan(evaluate(node, values, count)) & ~np.isnan(evaluate(filled, values, count))
            if lost.any():
                _refuse_gap(node, model, span)


def _predicted_variables(nodes: Sequence[Node], span: Span) -> list[Prior]:
    """The variables of `new` and `rep` that the nodes rest on, parents first."""
    behind = reachable(unknowns_of(nodes), lambda each: each.symbol.law.parents() if each.symbol.law else ())
    return [Prior(variable, variable.symbol.law, span) for variable in in_order(behind) if variable.symbol.law]


def _refuse_gap(node: Node, model: Model, span: Span) -> None:
    hint = "Fill it in, or leave such rows out of a file with drop_missing: true."
    if gap := first_gap([node], model.scope.data):
        hint = f"{gap.mistakes[0].span}: {gap.mistakes[0].message}\n{gap.mistakes[0].hint}"
    raise SpecError(span, "This uses a data value that is missing.", hint)
