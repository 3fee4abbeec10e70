"""Decisions in a question that does not seek the best: set by `| action == "treat"`, or left open."""

from dataclasses import replace

from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rewriter, total
from specrunner.graph.labels import codes_of, levels_of, recoded
from specrunner.graph.nodes import Node
from specrunner.language.syntax import Call, Expression, Name, Operation
from specrunner.model.build.decisions import decisions_in
from specrunner.model.expressions.lowering import lower
from specrunner.model.expressions.scope import Requirement, Scope
from specrunner.outputs.queries.records import QuestionPlan
from specrunner.spec.outputs import PlotOutput
from specrunner.spec.records import Spec


def given_choices(call: Call, scope: Scope) -> tuple[Call, Scope]:
    """The call without its conditions that set a decision, and the scope in which those decisions have their values."""
    chosen: dict[Node, Node] = {}

    def remaining(test: Expression) -> list[Expression]:
        match test:
            case Operation("and", operands):
                parts = [rest for operand in operands for rest in remaining(operand)]
                return [test] if parts == list(operands) else parts
            case Operation("==", (Name(name), _)) if name in scope.values:
                decision = codes_of(scope.values[name])
                if decisions_in([decision]) == [decision]:
                    if decision in chosen:
                        raise SpecError(test.span, f"{name} is set twice.")
                    chosen[decision] = _option(test, decision, scope)
                    return []
        return [test]

    def without_choices(value: Expression) -> Expression:
        if not (isinstance(value, Operation) and value.operator == "|"):
            return value
        subject = without_choices(value.operands[0])
        for test in remaining(value.operands[1]):
            subject = replace(value, operands=(subject, test))
        return subject

    rest = replace(call, arguments=tuple(replace(each, value=without_choices(each.value)) for each in call.arguments))
    if not chosen:
        return call, scope
    rewrite = rewriter(chosen)
    return rest, replace(
        scope, values={name: rewrite(x) if decisions_in([x]) else x for name, x in scope.values.items()}
    )


def _option(test: Operation, decision: Node, scope: Scope) -> Node:
    """The value that `decision == value` sets, which must be one that the decision can take."""
    lower(test, scope)  # which checks labels against labels
    symbol, written = decision.symbol, test.operands[1]
    value, levels = lower(written, scope), levels_of(scope.values[decision.symbol.name])
    if value.axes or not value.unknowns.isdisjoint(x for known in scope.values.values() for x in known.unknowns):
        raise SpecError(written.span, f"A decision is set to one known value, which {written.source} is not.")
    value = recoded(value, levels) if levels else value
    allowed = op.every(op.compare("<=", symbol.low, value), op.compare("<=", value, symbol.high))
    if symbol.states:
        allowed = op.compare(">", total(op.compare("==", symbol.states, value)), 0)
    wanted = "one of its options" if symbol.states else f"between {symbol.low:g} and {symbol.high:g}"
    scope.requirements.append(Requirement(value, allowed, written.span, symbol.name, wanted))
    return value


def refuse_unplotted(plan: QuestionPlan, spec: Spec) -> None:
    """Raise for a question that leaves a real decision open, unless it is there for a plot."""
    plots = (each for each in spec.outputs or () if isinstance(each, PlotOutput) and each.plot == "answer")
    plotted = {name.source for plot in plots for name in plot.of or ()}
    if not any(question.id in plotted and question.answer == plan.expression for question in spec.questions):
        for name in (decision.symbol.name for decision in plan.decisions if not decision.symbol.discrete):
            written = plan.expression.source
            hint = f"Write ArgMin({written}), add | {name} == 1 inside the query, or plot it with kind: answer."
            raise SpecError(
                plan.expression.span, f"{written} depends on the decision {name}, so it has no one value.", hint
            )
