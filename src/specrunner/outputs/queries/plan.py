"""A question as arithmetic on the results of its queries. Making the plan finds its mistakes, and needs no solving."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeGuard

import numpy as np

from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute
from specrunner.graph.axes import union
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import levels_of, text
from specrunner.graph.nodes import ONE, Node, Symbol, number, unknown, walk
from specrunner.language import syntax
from specrunner.language.functions import PREDICTIONS, QUERIES
from specrunner.model.build.decisions import decisions_in
from specrunner.model.expressions.lowering import lower, lower_number
from specrunner.model.expressions.scope import Requirement, Scope, bind_arguments, numeric
from specrunner.model.prediction.censored_values import with_unseen_values
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.queries.estimation.given_choices import given_choices, refuse_unplotted
from specrunner.outputs.queries.estimation.normal import approximated
from specrunner.outputs.queries.kinds import BY_OPTION, QUERY_KINDS, VIEWS
from specrunner.outputs.queries.records import ENDS, Query, QuestionPlan, View

# The names that `language.functions` gives to what a query asks about, and to its setting.
_SUBJECT_ARGUMENTS = ("f", "g", "theta", "event")
_SETTING_ARGUMENTS = ("q", "at", "level")


def plan_of(expression: syntax.Expression, analysis: Analysis) -> QuestionPlan:
    """The question's queries, and the arithmetic on their results. Raises for its mistakes."""
    plan = _plan(expression, analysis, analysis.scope(), View())
    if not plan.decisions:
        return plan
    refuse_unplotted(plan, analysis.spec)
    call = syntax.Call(syntax.Name("ByOption"), (syntax.Argument(expression),), span=expression.span)
    assert BY_OPTION.complete
    query = BY_OPTION.complete(Query(call, BY_OPTION, analysis, plan.root, (), None, ONE, View(), plan))
    return QuestionPlan(expression, query.result, (query,), ())


def _plan(expression: syntax.Expression, analysis: Analysis, outer: Scope, view: View) -> QuestionPlan:
    planner = _Planner(analysis)
    scope = planner.scope(replace(outer, requirements=[]), view)
    root = planner.with_complements(lower(expression, scope))
    plan = QuestionPlan(expression, root, tuple(planner.queries.values()), tuple(scope.requirements))
    if _uncertain(plan.root) - planner.results:
        part = _uncertain_part(expression, scope) or expression
        hint = f"Write E({part.source}) for its mean." if plan.queries else _suggested_query(expression, root, scope)
        raise SpecError(part.span, f"{part.source} is uncertain, so it has no one value.", hint)
    if not root.size:
        raise SpecError(expression.span, f"{expression.source} has no elements, so there is no answer to give.")
    for query in plan.queries:
        kind = query.rules
        is_set_of_labels = kind.gives == "intervals" and levels_of(query.subjects[0])
        if (is_set_of_labels or not kind.measure) and query is not plan.whole:
            raise SpecError(query.call.span, f"{query.kind} must be the whole question.", kind.hint)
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
    if node.op == "where":
        return all(map(is_event, node.args[1:]))
    return node.op in ("mul", "scaled", "minimum", "maximum", "concat") and all(map(is_event, node.args))


def _uncertain(node: Node) -> frozenset[Node]:
    """The node's unknowns that are not decisions."""
    return node.unknowns.difference(decisions_in([node]))


def _uncertain_part(expression: syntax.Expression, scope: Scope) -> syntax.Expression | None:
    """The first uncertain part that no query encloses."""
    if isinstance(expression, syntax.Call) and expression.function.name in (*QUERIES, *PREDICTIONS):
        return expression if expression.function.name in PREDICTIONS else None
    if isinstance(expression, syntax.Name):
        return expression if _uncertain(scope.values.get(expression.name, ONE)) else None
    return next(filter(None, (_uncertain_part(part, scope) for part in expression.parts)), None)


def _suggested_query(expression: syntax.Expression, value: Node, scope: Scope) -> str:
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
            test = _event(written, scope)
            if test.axes:
                hint = f"Write all({written.source}) or any({written.source}), or pick one element."
                hint += "" if test.unknowns else "\nTo predict at a value, write new(y, x=2)."
                raise SpecError(written.span, f"A condition is one event, but this has {test.size} elements.", hint)
            tests.append(test)
        arguments.append(replace(argument, value=value))
    if tests and len(arguments) > len(QUERIES[call.function.name].arguments):
        hint = "Join conditions with and: P(a | b and c)."
        raise SpecError(arguments[-1].value.span, f"This is one argument too many for {call.function.name}.", hint)
    return replace(call, arguments=tuple(arguments)), op.every(*tests)


def _question_in(call: syntax.Call) -> syntax.Expression:
    """The question that a query goes around; for a utility, its mean."""
    written = bind_arguments(call, QUERIES[call.function.name])
    if "query" in written:
        return written["query"]
    utility = written["utility"]
    return syntax.Call(syntax.Name("E"), (syntax.Argument(utility),), span=call.span, source=f"E({utility.source})")


def _subject(name: str, written: syntax.Expression, scope: Scope) -> Node:
    """What the query `name` is asked about, if it is of a type that the query takes."""
    kind = QUERY_KINDS[name]
    if kind.takes == "events":
        return _event(written, scope)
    subject = lower(written, scope)
    levels = levels_of(subject)
    if levels and kind.takes == "numbers":
        hint = f'Write Table({written.source}), Mode({written.source}) or P({written.source} == "{levels[0]}").'
        raise SpecError(written.span, f"{written.source} is text, and {name} needs a number.", hint)
    if kind.check:
        kind.check(written, subject)
    return subject


class _Planner:
    """Collects the queries of one question as it is lowered, and gives each a variable for its result."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.queries: dict[Hashable, Query] = {}

    @property
    def results(self) -> set[Node]:
        return {query.result for query in self.queries.values()}

    def scope(self, scope: Scope, view: View) -> Scope:
        """The scope in which queries can be called."""
        calls = dict.fromkeys(QUERY_KINDS, partial(self._call, view=view))
        views = dict.fromkeys(VIEWS, partial(self._viewed, view=view))
        return replace(scope, calls={**scope.calls, **calls, **views})

    def with_complements(self, root: Node) -> Node:
        """The root with each `1 - P(event)` as `P(not event)`, which keeps its digits far out in a tail."""
        parts, complements = set(walk([root])), {}
        for query in list(self.queries.values()):
            complement = op.sub(1, query.result)
            if query.kind == "P" and complement in parts:
                complements[complement] = result = unknown(Symbol(f"1 - {query.call.source}"), query.result.axes)
                self.queries[result] = replace(query, result=result, subjects=(op.negate(query.subjects[0]),))
        return substitute(root, complements) if complements else root

    def _viewed(self, call: syntax.Call, scope: Scope, view: View) -> Node:
        name = call.function.name
        written = bind_arguments(call, QUERIES[name])["query"]
        value = lower(written, self.scope(scope, VIEWS[name](view)))
        if not _uncertain(value) or _uncertain(value) - self.results:
            hint = f"Write {name}({'P' if is_event(value) else 'E'}({written.source})), or {name}(Posterior(...))."
            raise SpecError(written.span, f"{name} goes around a query.", hint)
        return value

    def _call(self, call: syntax.Call, scope: Scope, view: View) -> Node:
        if (call, view) not in self.queries:
            query = self._query(call, scope, view)
            query = approximated(query) if view.approximation else query
            self.queries[call, view] = query.rules.complete(query) if query.rules.complete else query
        query = self.queries[call, view]
        levels = levels_of(query.subjects[0]) if query.rules.gives == "values of the subject" else None
        return text(query.result, levels) if levels else query.result

    def _query(self, call: syntax.Call, scope: Scope, view: View) -> Query:
        name, before_data = call.function.name, view.before_data
        kind = QUERY_KINDS[name]
        if before_data and kind.needs_data:
            raise SpecError(call.span, f"{name} is about the data, so it has no value before them.", "Leave out Prior.")
        if kind.takes == "a question":
            inner = _plan(_question_in(call), self.analysis, scope, view)
            if inner.decisions and not kind.decides:
                raise SpecError(call.span, f"{name} cannot leave the decision {inner.decisions[0].symbol.name} open.")
            result = unknown(Symbol(call.source), inner.root.axes)
            return Query(call, kind, self.analysis, result, (), None, ONE, view, inner)
        if not before_data:
            scope = with_unseen_values(self.analysis.model, scope)
        chosen, scope = given_choices(call, scope)
        unconditional, given = _condition(chosen, scope)
        written = bind_arguments(unconditional, QUERIES[name])
        asked = [written[argument] for argument in _SUBJECT_ARGUMENTS if argument in written]
        subjects = scope.book.meet([_subject(name, each, scope) for each in asked], call.span)
        # What one scenario observes another may leave unknown, and then the same question suits both.
        if before_data or not (kind.takes_observed or len(self.analysis.spec.scenarios) > 1):
            self._refuse_observed(asked, subjects)
        if before_data:
            self._refuse_observed([part.operands[1] for part in call.parts if _is_conditioned(part)], [given])
        for each, subject in zip(asked, subjects, strict=True):
            if not subject.size:
                raise SpecError(each.span, f"{each.source} has no elements, so there is nothing to ask of it.")
        axes = union(subject.axes for subject in subjects)
        subjects = [op.arranged(subject, axes) for subject in subjects]
        setting = number(self.analysis.spec.report.level) if kind.gives == "intervals" else None
        for argument in written.keys() & _SETTING_ARGUMENTS:
            setting = self._setting(name, argument, written[argument], asked[0], subjects[0], scope)
            axes += setting.axes
        if kind.gives == "intervals":
            if ENDS in axes:
                raise SpecError(call.span, "There is no interval of an interval.", "Pick one end with [0] or [1].")
            axes += (ENDS,)
        result = unknown(Symbol(call.source), axes)
        return Query(call, kind, self.analysis, result, tuple(subjects), setting, given, view)

    def _refuse_observed(self, written: Sequence[syntax.Expression], values: Sequence[Node]) -> None:
        """Raise for a query of observed data: `Prior(P(y == 3))` would be 0 or 1, where `new(y)` is meant."""
        if any(value.unknowns for value in values):
            return
        for part in (part for each in written for part in each.walk()):
            if isinstance(part, syntax.Name) and self.analysis.model.observation(part.name):
                hint = f"For a new observation write new({part.name}), and for a whole new data set rep({part.name})."
                raise SpecError(part.span, f"{part.name} is observed, so there is nothing uncertain here.", hint)

    def _setting(
        self, name: str, argument: str, at: syntax.Expression, asked: syntax.Expression, f: Node, scope: Scope
    ) -> Node:
        """The value of the argument `q`, `at` or `level` of a query about `f`, with its requirement in the scope."""
        levels = levels_of(f)
        if argument == "at" and levels:
            # The comparison makes sure that the label is one of f's.
            lower(syntax.Operation("==", (asked, at), span=at.span), scope)
            if not isinstance(at, syntax.Label):
                raise SpecError(at.span, f'{asked.source} is text, so this must be a label, such as "{levels[0]}".')
            return number(levels.index(at.text))
        setting = numeric(lower(at, scope), at)
        if _uncertain(setting) - self.results:
            hint = f"What is asked about comes first: {name}({at.source}, 0.9)."
            raise SpecError(at.span, f"{at.source} is uncertain, where a fixed number is needed.", hint)
        if setting.axes and (f.axes or argument == "level" or len(setting.axes) > 1):
            raise SpecError(at.span, f"{at.source} must be one number here.")
        if argument == "at":
            scope.requirements.append(
                Requirement(setting, op.compare("==", setting, setting), at.span, "at", "a number")
            )
        else:
            inside = op.every(op.compare(">", setting, 0), op.compare("<", setting, 1))
            subject = "A quantile's probability" if argument == "q" else "The level"
            wanted = "above 0 and below 1"
            scope.requirements.append(Requirement(setting, inside, at.span, subject, wanted, "Write 95% as 0.95."))
        return setting
