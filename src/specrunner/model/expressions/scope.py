"""What names mean while an expression is turned into a graph."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from specrunner.data.datum import Datum
from specrunner.errors import Span, SpecError, listed
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import Node
from specrunner.language import syntax
from specrunner.language.functions import Function
from specrunner.language.grammar_hints import surplus_argument
from specrunner.model.distributions import Standard
from specrunner.model.expressions.broadcasting import AxisBook
from specrunner.model.expressions.size_limits import Budget


@dataclass(frozen=True)
class Requirement:
    """Something that must hold of `value`, for the data and for every value that the priors allow.

    `holds` is a truth. `subject` and `wanted` make the message: "sd must be positive".
    """

    value: Node
    holds: Node
    span: Span
    subject: str
    wanted: str
    hint: str = ""
    compares_rows: bool = False


class AlreadyReported(Exception):
    """An expression uses a name whose own definition was at fault."""


@dataclass(frozen=True)
class Scope:
    """`calls` gives meaning to functions beyond the table: `new`, `rep` and the queries."""

    values: dict[str, Node]
    data: Mapping[str, Datum]
    book: AxisBook
    requirements: list[Requirement] = field(default_factory=list)
    calls: Mapping[str, Callable[[syntax.Call, "Scope"], Node]] = field(default_factory=dict)
    broken: set[str] = field(default_factory=set)
    solved: dict[Span, Standard] = field(default_factory=dict)  # by the call that gave it as a belief
    budget: Budget = field(default_factory=Budget, init=False)  # so that a copy for a question starts afresh


def numeric(value: Node, expression: syntax.Expression) -> Node:
    if levels := levels_of(value):
        hint = f'Compare it with a label, as in {expression.source} == "{levels[0]}", or use it as an index.'
        if isinstance(expression, syntax.Label):
            hint = "A name or a number is written without quotes."
        elif levels[0].endswith((".csv", ".tsv", ".txt", ".xlsx")):
            hint = f"To read a table, write file: {levels[0]} under data. Each column becomes a name."
        elif len(levels) == 1 and not value.axes:
            hint = f'It is the label "{levels[0]}". Write a number in digits alone, without quotes, or a list in [ ].'
        raise SpecError(expression.span, f"{expression.source} is text, where a number is needed.", hint)
    return value


def known(value: Node, expression: syntax.Expression) -> np.ndarray:
    """The values of something that must be fixed by the data."""
    if value.unknowns:
        names = listed(sorted(unknown.symbol.name for unknown in value.unknowns))
        raise SpecError(expression.span, f"This must be fixed by the data, but it depends on {names}.")
    return constant_value(value)


def whole_number(value: Node, expression: syntax.Expression, least: float = -np.inf) -> int:
    found = known(numeric(value, expression), expression)
    if found.size != 1 or not np.isfinite(found).all() or abs(found.item() - round(found.item())) > 1e-9:
        raise SpecError(expression.span, f"{expression.source} must be one whole number.")
    if found.item() < least:
        raise SpecError(expression.span, f"{expression.source} must be at least {least:g}, but is {found.item():g}.")
    return round(found.item())


def bind(call: syntax.Call, function: Function) -> dict[str, syntax.Expression]:
    """A call's arguments by the names that the function gives them."""
    names = [argument.rstrip("?") for argument in function.arguments]
    usage = f"Write {function.name}({', '.join(names)})."
    usage += f" It also takes {listed(f'{option}=' for option in function.options)}." * bool(function.options)
    if len(call.unnamed) > len(names):
        usage += " Join conditions with and." * (names == ["event"])
        raise surplus_argument(call.unnamed[len(names)].span, function.name, usage)
    bound = dict(zip(names, call.unnamed, strict=False))
    for argument in call.arguments:
        if argument.name:
            name = argument.name.name
            if name in bound or name not in (*names, *function.options):
                problem = f"{name} is given twice." if name in bound else f"{function.name} has no argument {name}."
                test = f" To test for equality, write {name} == {argument.value.source}."
                hint = usage + test * (len(bound) < len([each for each in function.arguments if "?" not in each]))
                raise SpecError(argument.name.span, problem, hint)
            bound[name] = argument.value
    if missing := [name for name in function.arguments if not name.endswith("?") and name not in bound]:
        raise SpecError(call.span, f"{function.name} needs {listed(missing)}.", usage)
    return bound
