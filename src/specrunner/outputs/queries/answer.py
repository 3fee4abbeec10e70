"""A planned question, to its `Estimate`: each query in turn, inner ones first, and then the arithmetic on them."""

from collections.abc import Mapping

from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import without
from specrunner.graph.labels import codes_of, levels_of
from specrunner.graph.nodes import Node
from specrunner.outputs.queries.estimates import as_label, as_vector, element_estimates
from specrunner.outputs.queries.measures import inner_results, measure, with_inner_results
from specrunner.outputs.queries.propagation import propagated
from specrunner.outputs.queries.records import ENDS, Query, QuestionPlan
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.measured import Measured


def answer(plan: QuestionPlan, exact: bool = True) -> Estimate:
    """The question's answer, or the reason why it has none. `exact` adds closed forms as text, which takes SymPy."""
    results: dict[Node, Measured] = {}
    try:
        for query in plan.queries:
            _verify_requirements(plan, results)
            describe = query.rules.describe
            if describe and query is plan.whole:
                inner = inner_results(query, results)
                is_closed = all(each.closed for each in inner.values())
                return describe(with_inner_results(query, inner), exact and is_closed)
            results[query.result] = measured(query, results)
        _verify_requirements(plan, results)
    except NoAnswer as reason:
        return Estimate(None, reason=str(reason))
    axes = without(plan.root.axes, [ENDS])
    root = op.arranged(codes_of(plan.root), (*axes, ENDS) if ENDS in plan.root.axes else axes)
    levels = levels_of(plan.root)
    parts = element_estimates(propagated(root, results), root.axes, exact and not levels)
    return as_vector([as_label(part, levels) for part in parts] if levels else parts, axes)


def measured(query: Query, results: Mapping[Node, Measured]) -> Measured:
    """The result of a query that leaves no decision open. It is kept, as the question's working shows it too."""
    return query.analysis.once(("measured", query.result), lambda: measure(query, results))


def query_results(plan: QuestionPlan, known: Mapping[Node, Measured]) -> dict[Node, Measured]:
    """The `known` values of decisions, and the result of each query at them. May raise `NoAnswer`."""
    results = dict(known)
    for query in plan.queries:
        _verify_requirements(plan, results)
        results[query.result] = measure(query, results)
    _verify_requirements(plan, results)
    return results


def _verify_requirements(plan: QuestionPlan, results: Mapping[Node, Measured]) -> None:
    """Raise `NoAnswer` for a requirement that the results so far break, such as a computed level above 1."""
    for requirement in plan.requirements:
        if requirement.holds.unknowns and requirement.holds.unknowns <= results.keys():
            holds = propagated(requirement.holds, results)
            if not (holds.value == 1).all():
                raise NoAnswer(holds.reason or f"{requirement.subject} must be {requirement.wanted}.")
