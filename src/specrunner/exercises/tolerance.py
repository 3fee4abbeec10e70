"""The default tolerance: for each number of an answer, a small share of the scale that is natural to it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.exercises.answer_forms import form_of, numbers_of
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import without
from specrunner.graph.nodes import ONE, Node, Symbol, number, unknown
from specrunner.language.syntax import Expression, Name
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.estimate_parts import parts_of
from specrunner.outputs.queries.estimation.criterion import compared_with
from specrunner.outputs.queries.estimation.optima import reported_decisions
from specrunner.outputs.queries.kinds import QUERY_KINDS
from specrunner.outputs.queries.measures import measure
from specrunner.outputs.queries.plan import is_event, plan_of
from specrunner.outputs.queries.propagation import propagated
from specrunner.outputs.queries.records import ENDS, Query, QuestionPlan
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.measured import Measured

type Arguments = Mapping[str, Any]

_LOCATIONS = ("E", "Median", "Quantile", "Mode", "MAP", "ETI", "HDI", "MLE")
_NORMAL_INTERQUARTILE_RANGE = 1.349
# A family's arguments that place it, each with the one that gives its spread; and those that count observations.
_SPREAD_OF = {"mean": "sd", "location": "scale", "meanlog": "sdlog"}
_COUNTS = ("a", "b", "shape", "concentration", "df", "n", "successes")


def default_margins(question: Expression, answer: Estimate, analysis: Analysis) -> list[float]:
    """How far a student may be from each number of the answer, in the order of `numbers_of`."""
    values = np.array([each.value for each in numbers_of(answer)], dtype=float)
    if not values.size:
        return []
    if form_of(answer) == "family":
        return [float(x) for margins in argument_margins(answer.value["arguments"]).values() for x in margins.flat]
    if form_of(answer) == "table":
        return (budgets.TOLERANCE_SHARE * _nearer_end(values)).tolist()
    plan = plan_of(question, analysis)
    if plan.whole and plan.whole.kind == "HDI":
        elements = parts_of(answer).values() if answer.labels else [answer]
        spreads = _spread(plan.whole, _measured(plan.queries[:-1]))
        margins = budgets.TOLERANCE_SHARE * np.repeat(spreads, [len(numbers_of(each)) for each in elements])
    else:
        margins = _carried_through(plan).ravel()
    return np.where(np.isfinite(margins), margins, budgets.UNSCALED_TOLERANCE_SHARE * np.abs(values)).tolist()


def argument_margins(arguments: Arguments) -> dict[str, np.ndarray]:
    """For each argument of a posterior's family, about the change that moves it by the same share of its sd."""
    values = {name: np.asarray(value, dtype=float) for name, value in arguments.items()}
    return {name: budgets.TOLERANCE_SHARE * _argument_scale(name, values) for name in values}


def _argument_scale(name: str, arguments: Mapping[str, np.ndarray]) -> np.ndarray:
    value = np.abs(arguments[name])
    if value.ndim == 2:
        return np.sqrt(np.outer(np.diag(value), np.diag(value)))
    if name == "mean" and "covariance" in arguments:
        return np.sqrt(np.diag(arguments["covariance"]))
    if _SPREAD_OF.get(name) in arguments:
        return arguments[_SPREAD_OF[name]]
    if name in ("lower", "upper"):
        return (arguments["upper"] - arguments["lower"]) / np.sqrt(12)
    if name in ("p", "q"):
        return _nearer_end(value)
    if name in _COUNTS:
        return np.minimum(value, np.sqrt(value))
    if name in ("rate", "scale", "minimum") and "shape" in arguments:
        return value / np.sqrt(np.maximum(arguments["shape"], 1))
    return value


def _carried_through(plan: QuestionPlan) -> np.ndarray:
    """The margins of a question's queries, carried through the arithmetic around them. NaN if there are no queries."""
    if op.is_truth(plan.root):
        return np.zeros(plan.root.shape)
    if not plan.queries:
        return np.full(plan.root.shape, np.nan)
    known = _measured(plan.queries)
    uncertain = {}
    for query in plan.queries:
        value = known[query.result].value
        margin = budgets.TOLERANCE_SHARE * _scale(query, value, known)
        uncertain[query.result] = Measured(value, np.broadcast_to(margin, np.shape(value)))
    axes = without(plan.root.axes, [ENDS])
    root = op.arranged(plan.root, (*axes, ENDS) if ENDS in plan.root.axes else axes)
    return np.asarray(propagated(root, uncertain).error)


def _measured(queries: tuple[Query, ...]) -> dict[Node, Measured]:
    known: dict[Node, Measured] = {}
    for query in queries:
        known[query.result] = measure(query, known)
    return known


def _scale(query: Query, value: np.ndarray, known: Mapping[Node, Measured]) -> np.ndarray:
    """The size against which an error in the query's value is judged."""
    if query.kind == "P" or (query.kind == "E" and is_event(query.subjects[0])):
        return _nearer_end(value)
    if query.kind in _LOCATIONS and query.analysis.model.scenario.estimated and not query.f.unknowns:
        return np.abs(value)  # An empirical Bayes estimate has no spread, but is no exact number either.
    if query.kind in _LOCATIONS:
        spread = _spread(query, known)
        return spread.reshape(spread.shape + (1,) * (np.ndim(value) - spread.ndim))
    if query.kind in ("ArgMin", "ArgMax"):
        return _decision_scale(query, value)
    if query.kind == "Corr":
        return 1 - value**2
    if query.kind == "LogEvidence":
        return np.ones(())
    return np.abs(value)


def _decision_scale(query: Query, value: np.ndarray) -> np.ndarray:
    """0 for an option, which must be the right one. A real decision is judged as an estimate of what is in its loss."""
    assert query.inner
    if all(decision.symbol.discrete for decision in reported_decisions(query)):
        return np.zeros(value.shape)
    spreads = [np.abs(value)[np.abs(value) > 0].min(initial=np.inf)]
    for asked in query.inner.queries:
        results = {each.result for each in query.inner.queries}
        for decision in query.inner.decisions:
            for part in compared_with(decision, asked.subjects):
                if part.unknowns and results.isdisjoint(part.unknowns) and not op.is_truth(part):
                    spreads.append(np.fmin.reduce(_spread(replace(asked, subjects=(part,), given=ONE), {}), axis=None))
    return np.asarray(min((spread for spread in spreads if spread > 0), default=np.nan))


def _nearer_end(probability: np.ndarray) -> np.ndarray:
    return np.maximum(np.minimum(probability, 1 - probability), 0)


def _spread(query: Query, known: Mapping[Node, Measured]) -> np.ndarray:
    """The sd of what the query asks about; or, if smaller, that of a normal with the same quartiles.

    Heavy tails make an sd far larger than the bulk of the distribution, or infinite. NaN where neither exists.
    """

    def asked(kind: str, setting: Node | None = None) -> np.ndarray:
        call, result = replace(query.call, function=Name(kind)), unknown(Symbol(kind), query.subjects[0].axes)
        return measure(replace(query, call=call, rules=QUERY_KINDS[kind], result=result, setting=setting), known).value

    between_quartiles = asked("Quantile", number(0.75)) - asked("Quantile", number(0.25))
    robust = np.where(between_quartiles > 0, between_quartiles / _NORMAL_INTERQUARTILE_RANGE, np.nan)
    return np.asarray(np.fmin(asked("SD"), robust))
