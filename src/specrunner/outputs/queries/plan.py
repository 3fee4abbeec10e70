"""A question as arithmetic on the results of its queries. Making the plan finds its mistakes, and needs no solving."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeGuard

import numpy as np

from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute
from specrunner.graph.axes import Axis, union
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import codes_of, levels_of, text
from specrunner.graph.nodes import ONE, Node, Symbol, number, unknown, walk
from specrunner.language import syntax
from specrunner.language.functions import PREDICTIONS, QUERIES
from specrunner.model.expressions.lowering import lower, lower_number
from specrunner.model.expressions.scope import Requirement, Scope, bind, numeric
from specrunner.outputs.analysis import Analysis

ENDS = Axis("end", range(2))

_TAKE_LABELS = ("Mode", "MAP", "Table", "HDI", "PDF", "Posterior")
_NOT_NUMBERS = {
    "Table": "For one of its probabilities, write P(f == value).",
    "Posterior": "For a number, write E(...), SD(...) or Quantile(...).",
    "HDI": "Of labels it is a set, which cannot be computed with.",
}


@dataclass(frozen=True)
class Query:
    """One capitalised call. `result` stands for its value in the rest of the question.

    `subjects` are the expressions asked about, and `setting` is the level, the quantile or the place of a density.
    """

    call: syntax.Call
    result: Node
    subjects: tuple[Node, ...]
    setting: Node | None
    given: Node
    before_data: bool

    @property
    def kind(self) -> str:
        return self.call.function.name

    @property
    def nodes(self) -> list[Node]:
        return [*self.subjects, self.given, *([self.setting] if self.setting else [])]


@dataclass(frozen=True)
class Plan:
    """Inner queries come before those that use them."""

    expression: syntax.Expression
    root: Node
    queries: tuple[Query, ...]
    requirements: tuple[Requirement, ...]

    @property
    def whole(self) -> Query | None:
        """The query that is the whole question, if there is no arithmetic around it."""
        return next((query for query in self.queries if query.result is codes_of(self.root)), None)


def plan_of(expression: syntax.Expression, analysis: Analysis) -> Plan:
    planner = _Planner(analysis)
    scope = analysis.scope()
    scope = planner.scope(scope, before_data=False)
    root = planner.with_complements(lower(expression, scope))
    plan = Plan(expression, root, tuple(planner.queries.values()), tuple(scope.requirements))
    if plan.root.unknowns - planner.results:
        loose = _loose(expression, scope) or expression
        hint = f"Write E({loose.source}) for its mean." if plan.queries else _query_for(expression, plan.root, scope)
        raise SpecError(loose.span, f"{loose.source} is uncertain, so it has no one value.", hint)
    for query in plan.queries:
        is_number = query.kind not in _NOT_NUMBERS or (query.kind == "HDI" and not levels_of(query.subjects[0]))
        if not is_number and query is not plan.whole:
            raise SpecError(query.call.span, f"{query.kind} must be the whole question.", _NOT_NUMBERS[query.kind])
    return plan


def is_event(node: Node) -> bool:
    """Whether it can only be true or false."""
    if op.is_truth(node):
        return True
    if not node.unknowns:
        values = constant_value(node)
        return bool(((values == 0) | (values == 1) | np.isnan(values)).all())
    if node.op == "unknown":
        return node.symbol.states is not None and is_event(node.symbol.states)
    if node.op in ("broadcast", "gather", "lag", "max", "min", "prod"):
        return is_event(node.args[0])
    if node.op in ("where", "mul", "scaled", "minimum", "maximum", "concat"):
        return all(map(is_event, node.args[node.op == "where" :]))
    return False


def _loose(expression: syntax.Expression, scope: Scope) -> syntax.Expression | None:
    """The first uncertain part that no query encloses."""
    if isinstance(expression, syntax.Call) and expression.function.name in (*QUERIES, *PREDICTIONS):
        return expression if expression.function.name in PREDICTIONS else None
    if isinstance(expression, syntax.Name):
        return expression if scope.values.get(expression.name, ONE).unknowns else None
    return next((found for part in expression.parts if (found := _loose(part, scope))), None)


def _query_for(expression: syntax.Expression, value: Node, scope: Scope) -> str:
    """What to write for a question that holds no query."""
    if is_event(value):
        return f"Write P({expression.source})."
    match expression:
        case syntax.Call(syntax.Name("mean"), (argument,)) if not lower(argument.value, scope).axes:
            return f"Write E({argument.value.source}). Only capitalised functions range over the posterior."
    return f"Ask something of it, such as E({expression.source}), or HDI({expression.source})."


def _event(written: syntax.Expression, scope: Scope) -> Node:
    node = lower_number(written, scope)
    if not is_event(node):
        hint = f"Compare it with something, as in {written.source} > 0. For its mean, write E({written.source})."
        raise SpecError(written.span, f"{written.source} is a number, where an event is needed.", hint)
    return op.truth(node)


def _is_conditioned(expression: syntax.Expression) -> TypeGuard[syntax.Operation]:
    return isinstance(expression, syntax.Operation) and expression.operator == "|"


def _condition(call: syntax.Call, scope: Scope) -> tuple[syntax.Call, Node]:
    """The call without its `| condition`, and the condition."""
    arguments, tests = [], []
    for argument in call.arguments:
        value = argument.value
        while _is_conditioned(value):
            value, written = value.operands
            if isinstance(written, syntax.Name) and written.name in scope.data and not is_event(lower(written, scope)):
                message = f"{written.name} is data, not an event."
                raise SpecError(written.span, message, "Every query is already given the data: leave this out.")
            if (test := _event(written, scope)).axes:
                hint = f"Write all({written.source}) or any({written.source}), or pick one element."
                hint += "" if test.unknowns else "\nTo predict at a value, write new(y, x=2)."
                raise SpecError(written.span, f"A condition is one event, but this has {test.size} elements.", hint)
            tests.append(test)
        arguments.append(replace(argument, value=value))
    if tests and len(arguments) > len(QUERIES[call.function.name].arguments):
        hint = "Join conditions with and: P(a | b and c)."
        raise SpecError(arguments[-1].value.span, f"This is one argument too many for {call.function.name}.", hint)
    return replace(call, arguments=tuple(arguments)), op.every(*tests)


class _Planner:
    def __init__(self, analysis: Analysis) -> None:
        self.level = analysis.spec.report.level
        self.observed = {line.name for line in analysis.model.observations}
        self.has_scenarios = len(analysis.spec.scenarios) > 1
        self.queries: dict[Hashable, Query] = {}

    @property
    def results(self) -> set[Node]:
        return {query.result for query in self.queries.values()}

    def scope(self, scope: Scope, before_data: bool) -> Scope:
        calls = dict.fromkeys(QUERIES, partial(self._call, before_data=before_data))
        return replace(scope, calls={**scope.calls, **calls, "Prior": self._prior})

    def with_complements(self, root: Node) -> Node:
        """`1 - P(event)` as `P(not event)`, which keeps its digits far out in a tail."""
        parts, complements = set(walk([root])), {}
        for query in list(self.queries.values()):
            if query.kind == "P" and (complement := op.sub(1, query.result)) in parts:
                complements[complement] = result = unknown(Symbol(f"1 - {query.call.source}"), query.result.axes)
                self.queries[result] = replace(query, result=result, subjects=(op.negate(query.subjects[0]),))
        return substitute(root, complements) if complements else root

    def _prior(self, call: syntax.Call, scope: Scope) -> Node:
        written = bind(call, QUERIES["Prior"])["query"]
        value = lower(written, self.scope(scope, before_data=True))
        if value.unknowns - self.results:
            hint = f"Write Prior({'P' if is_event(value) else 'E'}({written.source})), or Prior(Posterior(...))."
            raise SpecError(written.span, "Prior goes around a query.", hint)
        return value

    def _call(self, call: syntax.Call, scope: Scope, before_data: bool) -> Node:
        if (call, before_data) not in self.queries:
            self.queries[call, before_data] = self._query(call, scope, before_data)
        query = self.queries[call, before_data]
        levels = levels_of(query.subjects[0]) if query.kind in ("Mode", "MAP") else None
        return text(query.result, levels) if levels else query.result

    def _query(self, call: syntax.Call, scope: Scope, before_data: bool) -> Query:
        kind = call.function.name
        unconditional, given = _condition(call, scope)
        written = bind(unconditional, QUERIES[kind])
        asked = [written[name] for name in ("f", "g", "theta", "event") if name in written]
        subjects = scope.book.meet([self._subject(kind, each, scope) for each in asked], call.span)
        # What one scenario observes another may leave unknown, and then the same question suits both.
        if before_data or (kind != "E" and not self.has_scenarios):
            self._refuse_observed(asked, subjects)
        if before_data:
            self._refuse_observed([part.operands[1] for part in call.parts if _is_conditioned(part)], [given])
        for each, subject in zip(asked, subjects, strict=True):
            if not subject.size:
                raise SpecError(each.span, f"{each.source} has no elements, so there is nothing to ask of it.")
        axes = union(subject.axes for subject in subjects)
        subjects = [op.arranged(subject, axes) for subject in subjects]
        setting = number(self.level) if kind in ("ETI", "HDI") else None
        if at := next((written[name] for name in ("q", "at", "level") if name in written), None):
            setting = self._setting(kind, at, asked[0], subjects[0], scope)
            axes += setting.axes
        if kind in ("ETI", "HDI"):
            if ENDS in axes:
                raise SpecError(call.span, "There is no interval of an interval.", "Pick one end with [0] or [1].")
            axes += (ENDS,)
        return Query(call, unknown(Symbol(call.source), axes), tuple(subjects), setting, given, before_data)

    def _refuse_observed(self, written: Sequence[syntax.Expression], values: Sequence[Node]) -> None:
        """`Prior(P(y == 3))` would be 0 or 1, where the predictive probability is meant."""
        if any(value.unknowns for value in values):
            return
        for part in (part for each in written for part in each.walk()):
            if isinstance(part, syntax.Name) and part.name in self.observed:
                hint = f"For a new observation write new({part.name}), and for a whole new data set rep({part.name})."
                raise SpecError(part.span, f"{part.name} is observed, so there is nothing uncertain here.", hint)

    def _subject(self, kind: str, written: syntax.Expression, scope: Scope) -> Node:
        if kind in ("P", "BF"):
            return _event(written, scope)
        subject = lower(written, scope)
        if (levels := levels_of(subject)) and kind not in _TAKE_LABELS:
            hint = f'Write Table({written.source}), Mode({written.source}) or P({written.source} == "{levels[0]}").'
            raise SpecError(written.span, f"{written.source} is text, and {kind} needs a number.", hint)
        if kind == "HDI" and levels and not subject.unknowns:
            raise SpecError(written.span, f"{written.source} is fixed text, so it has no interval.")
        if kind == "MAP" and any(variable.symbol.law for variable in subject.unknowns):
            hint = "The joint mode is that of the model's unknowns. For a prediction, write Mode(...)."
            raise SpecError(written.span, "MAP cannot be asked of a new observation.", hint)
        return subject

    def _setting(self, kind: str, at: syntax.Expression, asked: syntax.Expression, f: Node, scope: Scope) -> Node:
        if kind == "PDF" and (levels := levels_of(f)):
            # The comparison makes sure that the label is one of f's.
            lower(syntax.Operation("==", (asked, at), span=at.span), scope)
            if not isinstance(at, syntax.Label):
                raise SpecError(at.span, f'{asked.source} is text, so this must be a label, such as "{levels[0]}".')
            return number(levels.index(at.text))
        setting = numeric(lower(at, scope), at)
        if setting.unknowns - self.results:
            hint = f"What is asked about comes first: {kind}({at.source}, 0.9)."
            raise SpecError(at.span, f"{at.source} is uncertain, where a fixed number is needed.", hint)
        if setting.axes and (f.axes or kind in ("ETI", "HDI") or len(setting.axes) > 1):
            raise SpecError(at.span, f"{at.source} must be one number here.")
        if kind == "PDF":
            scope.requirements.append(
                Requirement(setting, op.compare("==", setting, setting), at.span, "at", "a number")
            )
        else:
            inside = op.every(op.compare(">", setting, 0), op.compare("<", setting, 1))
            subject = "A quantile's probability" if kind == "Quantile" else "The level"
            wanted = "above 0 and below 1"
            scope.requirements.append(Requirement(setting, inside, at.span, subject, wanted, "Write 95% as 0.95."))
        return setting
