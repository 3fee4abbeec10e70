"""`ArgMin`, `ArgMax`, `Min` and `Max`; and a question that leaves its decision open, as a list by option."""

import math
from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer, SpecError, listed, suggestion
from specrunner.frozen import frozen
from specrunner.graph.axes import Axis
from specrunner.graph.labels import levels_of, with_levels
from specrunner.graph.nodes import ZERO, Node, Symbol, in_order, unknown, unknowns_of
from specrunner.language import syntax
from specrunner.language.functions import QUERIES
from specrunner.model.build.decisions import options_of
from specrunner.model.expressions.scope import bind_arguments
from specrunner.numerics.optimum import Coordinate, Objective, Optimum, Point, maximum
from specrunner.outputs.queries.estimation.bayes_estimates import bayes_estimate
from specrunner.outputs.queries.estimation.criterion import Criterion, choice_text, element_plan, option_label
from specrunner.outputs.queries.propagation import stacked, unmeasured
from specrunner.outputs.queries.records import ENDS, Query, QuestionPlan
from specrunner.posterior.measured import Measured

_ROUNDING = 1e-14


@frozen
class Best:
    """A best choice, and the other options that are as good."""

    criterion: Criterion
    optimum: Optimum
    rivals: tuple[Point, ...] = ()

    @cached_property
    def value(self) -> Measured:
        """The criterion there, with an error that counts how far it may still move within the errors of the choice."""
        top, decisions = self.optimum, self.criterion.decisions
        value = self.criterion.at(top.point)
        if not any(top.error) and (not top.doubt or all(each.symbol.discrete for each in decisions)):
            return value
        ends = np.array([(each.symbol.low, each.symbol.high) for each in decisions]).T
        sides = (np.clip(np.add(top.point, np.multiply(side, top.error)), *ends).tolist() for side in (-1, 1))
        # The lesser move, since it may jump on one side.
        move = np.nan_to_num(np.fmin(*(abs(self.criterion.at(tuple(x)).value - value.value) for x in sides)))
        return replace(value, error=value.error + max(_ROUNDING * abs(value.value), move), closed=None)


def sign_of(query: Query) -> int:
    """1 if the query seeks the highest value, and −1 if the lowest."""
    return -1 if query.kind in ("ArgMin", "Min") else 1


def criterion_of(query: Query, index: tuple[int, ...] = ()) -> Criterion:
    """One element of the question inside the query. Those with the same question share what has been measured."""
    inner = query.inner
    assert inner
    key = ("criterion", inner.expression, query.view, index)
    return query.analysis.once(key, lambda: Criterion(element_plan(inner, index)))


def choices_of(decisions: list[Node]) -> list[Point]:
    """Every combination of options. A real decision has NaN there."""
    return list(product(*(options_of(each) if each.symbol.discrete else [math.nan] for each in decisions)))


def with_decisions_checked(query: Query) -> Query:
    """The query, if the question inside it gives numbers that depend on decisions, and not too many of them."""
    inner = query.inner
    assert inner
    written, decisions = inner.expression, inner.decisions
    if not decisions:
        hint = "Declare one under decisions, as in d: {between: [0, 1]}, and use it in the loss."
        raise SpecError(written.span, f"{written.source} uses no decision, so there is nothing to choose.", hint)
    if levels_of(inner.root) or ENDS in inner.root.axes or not all(each.rules.measure for each in inner.queries):
        raise SpecError(written.span, f"{written.source} is not a number, which {query.kind} needs.")
    real = sum(not each.symbol.discrete for each in decisions)
    count = inner.root.size * math.prod(each.symbol.states.size for each in decisions if each.symbol.states)
    most = budgets.MOST_SEARCHES if real else budgets.MOST_OPTIONS
    if count > most:
        raise SpecError(written.span, f"This has {count:,} cases to work out: the limit is {most:,}.")
    if real > budgets.MOST_REAL_DECISIONS:
        raise SpecError(written.span, f"This has {real} real decisions: the limit is {budgets.MOST_REAL_DECISIONS}.")
    return query


def reported_decisions(query: Query) -> list[Node]:
    """The decisions whose best values the query gives: the one that it names, or else all."""
    assert query.inner
    by_name = {each.symbol.name: each for each in query.inner.decisions}
    named = bind_arguments(query.call, QUERIES[query.kind]).get("decision")
    if named is None:
        return list(by_name.values())
    if not isinstance(named, syntax.Name) or named.name not in by_name:
        message = f"{named.source} is not a decision that {query.inner.expression.source} uses."
        raise SpecError(named.span, message, suggestion(named.source, by_name, "decisions"))
    return [by_name[named.name]]


def as_choice(query: Query) -> Query:
    """The query with a result that has the decision's labels, or an element for each of several decisions."""
    names = tuple(each.symbol.name for each in reported_decisions(with_decisions_checked(query)))
    levels = [levels_of(query.analysis.model.values[name]) for name in names]
    if len(names) > 1 and any(levels):
        hint = f"Ask for one at a time: {query.kind}({query.call.parts[0].source}, {names[0]})."
        raise SpecError(query.call.span, f"{listed(names)} are chosen together, and are not all numbers.", hint)
    axes = (*query.result.axes, *([Axis("decision", names, "keyed")] if len(names) > 1 else []))
    return replace(query, result=unknown(Symbol(query.call.source), axes), subjects=(with_levels(ZERO, levels[0]),))


def best_choice(query: Query) -> Measured:
    """The best value of each reported decision, for each element of the question."""
    assert query.inner
    places = [query.inner.decisions.index(each) for each in reported_decisions(query)]
    parts = []
    for index in np.ndindex(query.inner.root.shape):
        try:
            best = best_of(query, index)
            parts += [_chosen(query, best, place) for place in places]
        except NoAnswer as reason:
            parts += [unmeasured((), str(reason))] * len(places)
    return _joined(parts, query.result.axes)


def best_value(query: Query) -> Measured:
    """The question at its best, for each element. Tied choices share it."""
    parts = []
    for index in np.ndindex(query.result.shape):
        try:
            parts.append(best_of(query, index).value)
        except NoAnswer as reason:
            parts.append(unmeasured((), str(reason)))
    return _joined(parts, query.result.axes)


def _joined(parts: list[Measured], axes: tuple[Axis, ...]) -> Measured:
    if len(axes) < 2:
        return stacked(parts, (), axes[0]) if axes else parts[0]
    flat, shape = stacked(parts, (), Axis("", range(len(parts)))), tuple(map(len, axes))
    return replace(flat, value=flat.value.reshape(shape), error=flat.error.reshape(shape), closed=None)


def _chosen(query: Query, best: Best, place: int) -> Measured:
    """One decision's best value. Raises `NoAnswer` if another is as good."""
    assert query.inner
    if best.optimum.doubt:
        raise NoAnswer(best.optimum.doubt)
    decisions, model, drawn = query.inner.decisions, query.analysis.model, best.criterion.at(best.optimum.point).drawn
    value, error = best.optimum.point[place], best.optimum.error[place]
    rivals = [point for point in best.rivals if abs(point[place] - value) > error]
    if rivals:
        if not (drawn and _are_neighbours(decisions[place], [value, *(point[place] for point in rivals)], query)):
            tied = "; ".join(choice_text(decisions, point, model) for point in [best.optimum.point, *rivals[:3]])
            lead = "The draws cannot tell these choices apart" if drawn else "There is no one best choice. These tie"
            raise NoAnswer(f"{lead}: {tied}{'; and others' if len(rivals) > 3 else ''}.")
        error = max(abs(point[place] - value) for point in rivals)
    closed = None if error or drawn else best.criterion.exactly(value).closed
    return Measured(np.array(value), np.array(error), closed, drawn and error > 0)


def _are_neighbours(decision: Node, values: list[float], query: Query) -> bool:
    """Whether these are numbers that follow each other among the options, so that an error bar covers them."""
    if not decision.symbol.discrete or levels_of(query.analysis.model.values[decision.symbol.name]):
        return False
    options = options_of(decision)
    return len(set(values)) == sum(min(values) <= option <= max(values) for option in options) < len(options)


def best_of(query: Query, index: tuple[int, ...] = ()) -> Best:
    """The best choice for one element of the question inside the query. Raises `NoAnswer` if there is none."""
    criterion, sign = criterion_of(query, index), sign_of(query)
    return query.analysis.once((criterion, sign), lambda: _best(criterion, sign, query))


def _best(criterion: Criterion, sign: int, query: Query) -> Best:
    found = [_best_real(criterion, sign, choice) for choice in choices_of(criterion.decisions)]
    for each in found:
        if not np.isfinite((value := criterion.at(each.point)).value):
            choice = choice_text(criterion.decisions, each.point, query.analysis.model)
            raise NoAnswer(f"At {choice} there is no value to compare. {value.reason or 'It is not finite.'}")
    heights = np.array([sign * float(criterion.at(each.point).value) for each in found])
    top = found[int(heights.argmax())]
    rounding = _ROUNDING * np.maximum(
        np.abs(heights).max(where=heights >= np.median(heights), initial=0), abs(heights.max())
    )
    rivals = tuple(
        each.point
        for each, gap in zip(found, heights.max() - heights, strict=True)
        if each is not top and gap <= rounding + criterion.noise(top.point, each.point)
    )
    return Best(criterion, top, rivals)


def _without_search(criterion: Criterion, sign: int, choice: Point, place: int) -> Optimum | None:
    """The choice with its one real decision at its Bayes estimate, if the loss has a standard form."""
    loss, symbol = criterion.standard_loss(sign, choice), criterion.decisions[place].symbol
    if loss is None:
        return None
    found = bayes_estimate(loss, criterion.plan.queries[0])
    x = float(np.clip(found.value, symbol.low, symbol.high))
    if np.isnan(x) or (loss.reach and x != found.value):
        return None
    if found.closed and x == found.value:
        criterion.closed_forms[x] = found.closed
    point = (*choice[:place], x, *choice[place + 1 :])
    if (value := criterion.at(point)).reason:
        raise NoAnswer(value.reason)  # Such a loss has a mean at every decision, or at none.
    if found.drawn and not value.drawn:
        return None
    error = float(found.error) or (0 if found.closed else _ROUNDING * abs(x))
    if abs(x - found.value) > budgets.DECISION_STANDARD_ERRORS * error:
        error = 0  # This mean loss is convex, so the nearer end of the range is best.
    return Optimum(point, tuple(error * (i == place) for i in range(len(choice))))


def _best_real(criterion: Criterion, sign: int, choice: Point) -> Optimum:
    """The choice with its real decisions at their best."""
    real = [i for i, each in enumerate(criterion.decisions) if not each.symbol.discrete]
    if not real:
        return Optimum(choice, (0.0,) * len(choice))
    if known := _without_search(criterion, sign, choice, real[0]):
        return known

    def filled(point: Point, others: Point = choice) -> Point:
        given = dict(zip(real, point, strict=True))
        return tuple(given.get(i, other) for i, other in enumerate(others))

    coordinates = [
        Coordinate(
            symbol.name, symbol.low, symbol.high, criterion.landmarks(i, sign, choice if len(real) == 1 else None)
        )
        for i, symbol in ((i, criterion.decisions[i].symbol) for i in real)
    ]
    tried = [criterion.at(filled(point)) for point in zip(*(each.landmarks for each in coordinates), strict=True)]
    if all(np.isnan(each.value) for each in tried) and (reason := tried[len(tried) // 2].reason):
        raise NoAnswer(reason)
    objective = Objective(
        lambda point: sign * float(criterion.at(filled(point)).value),
        lambda a, b: criterion.noise(filled(a), filled(b)),
        criterion.plan.expression.source,
        any(each.drawn for each in tried),
    )
    found = maximum(objective, coordinates)
    return Optimum(filled(found.point), filled(found.error, (0.0,) * len(choice)), found.doubt)


def landmarks_near(query: Query) -> np.ndarray:
    """The central ranges of the unknowns in the question, which is where a plot over an endless decision looks."""
    assert query.inner
    results = {each.result for each in query.inner.queries} | {*query.inner.decisions}
    found = [np.zeros(0)]
    for each in query.inner.queries:
        if variables := in_order(unknowns_of(each.subjects) - results):
            draws = each.posterior.draws(variables[:1], budgets.DECISION_LANDMARK_DRAWS)[0]
            found.append(np.quantile(draws, [0.01, 0.99]))
    return np.concatenate(found) if len(found) > 1 else np.array([-1.0, 1.0])


def option_axes(plan: QuestionPlan, query: Query) -> tuple[Axis, ...]:
    """An axis for each decision of the plan, labelled by its options; none if any is real."""
    if not all(each.symbol.discrete for each in plan.decisions):
        return ()
    model = query.analysis.model
    labels = ([option_label(each, x, model) for x in options_of(each)] for each in plan.decisions)
    return tuple(Axis(each.symbol.name, tuple(own), "keyed") for each, own in zip(plan.decisions, labels, strict=True))


def as_list_by_option(query: Query) -> Query:
    """The query around a question that leaves its decisions open, with a result for each of their options."""
    assert query.inner
    written = query.inner.expression
    if query.inner.root.axes or levels_of(query.inner.root) or not all(q.rules.measure for q in query.inner.queries):
        name = query.inner.decisions[0].symbol.name
        hint = f"Say which: add | {name} == ... inside the query."
        raise SpecError(written.span, f"{written.source} depends on the decision {name}, and is not one number.", hint)
    axes = option_axes(query.inner, with_decisions_checked(query))
    return replace(query, result=unknown(Symbol(written.source), axes))


def by_option(query: Query) -> Measured:
    criterion = criterion_of(query)
    if not query.result.axes:
        raise NoAnswer(f"It depends on {listed(each.symbol.name for each in criterion.decisions)}, as its plot shows.")
    return _joined([criterion.at(choice) for choice in choices_of(criterion.decisions)], query.result.axes)
