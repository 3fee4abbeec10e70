"""What a `Formula(...)` asks, and the ordinary questions that give its value at a point. SymPy is not needed here."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from specrunner.errors import SpecError
from specrunner.frozen import frozen
from specrunner.language.functions import QUERIES
from specrunner.language.grammar import parse
from specrunner.language.syntax import Argument, Call, Expression, Name, Number, Operation
from specrunner.language.typeset import expression_latex
from specrunner.model.expressions.scope import bind_arguments
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.queries.plan import is_event, plan_of
from specrunner.outputs.queries.records import QuestionPlan

_FUNCTIONS_OF_A_VALUE = ("PDF", "CDF", "Fisher")


@frozen
class FormulaQuestion:
    """`asked` is the question without its conditions on bare names, which are the `conditions`.

    With `is_open` it lacks the place at which a density or the like is taken, so the formula is a function of that.
    """

    asked: Expression
    is_open: bool = False
    conditions: tuple[str, ...] = ()

    def at(self, place: float = 0.5, values: Mapping[str, float] | None = None) -> Expression:
        """The ordinary question at this place, given these values of unknowns."""
        if not isinstance(call := _core(self.asked), Call) or not (self.is_open or values):
            return self.asked
        first, span = call.arguments[0].value, call.span
        for name, value in (values or {}).items():
            test = Operation("==", (Name(name, span=span, source=name), Number(value, span=span)), span=span)
            first = Operation("|", (first, test), span=span, source=first.source)
        arguments = [replace(call.arguments[0], value=first), *call.arguments[1:]]
        arguments += [Argument(Number(place, span=span))] if self.is_open else []
        return _with_core(self.asked, replace(call, arguments=tuple(arguments)))


def question_plan(expression: Expression, analysis: Analysis) -> QuestionPlan:
    """The question's plan; for a `Formula`, that of the question inside it."""
    question = formula_question(expression, analysis.model)
    return analysis.once(("plan", expression), lambda: plan_of(question.at() if question else expression, analysis))


def formula_question(expression: Expression, model: Model) -> FormulaQuestion | None:
    """What the question asks in symbols; None if it is not a `Formula(...)`."""
    if not (isinstance(expression, Call) and expression.function.name == "Formula"):
        return None
    asked = bind_arguments(expression, QUERIES["Formula"])["query"]
    call = _core(asked)
    if not (isinstance(call, Call) and call.function.name in QUERIES and call.arguments):
        return FormulaQuestion(asked)
    subject, tests, names = call.arguments[0].value, list[Expression](), []
    while isinstance(subject, Operation) and subject.operator == "|":
        subject, condition = subject.operands
        tests += _conjuncts(condition)
    if isinstance(subject, Name) and subject in tests:
        raise SpecError(subject.span, f"{subject.name} is on both sides of the bar.")
    for test in tests:
        value = model.values.get(test.name) if isinstance(test, Name) else None
        if isinstance(test, Name) and value and value.op == "unknown" and not value.axes and not is_event(value):
            names.append(test.name)
        else:
            subject = Operation("|", (subject, test), span=subject.span, source=subject.source)
    plain = replace(call, arguments=(replace(call.arguments[0], value=subject), *call.arguments[1:]))
    is_open = call.function.name in _FUNCTIONS_OF_A_VALUE and len(call.arguments) == 1
    return FormulaQuestion(_with_core(asked, plain), is_open, tuple(dict.fromkeys(names)))


def _conjuncts(test: Expression) -> Iterator[Expression]:
    if isinstance(test, Operation) and test.operator == "and":
        yield from (each for operand in test.operands for each in _conjuncts(operand))
    else:
        yield test


def _is_prior(expression: Expression) -> bool:
    return isinstance(expression, Call) and expression.function.name == "Prior" and len(expression.arguments) == 1


def _core(expression: Expression) -> Expression:
    """The question without any `Prior(...)` around it."""
    return _core(expression.parts[0]) if _is_prior(expression) else expression


def _with_core(expression: Expression, core: Expression) -> Expression:
    if isinstance(expression, Call) and _is_prior(expression):
        return replace(expression, arguments=(Argument(_with_core(expression.parts[0], core)),))
    return core


def conditions_latex(holds: str) -> str:
    """The conditions of a formula, typeset as a list."""
    return r",\ \ ".join(expression_latex(parse(each)) for each in holds.split(" and "))
