"""What names mean while an expression is turned into a graph."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field

import numpy as np

from specrunner.data.datum import Datum
from specrunner.errors import Span, SpecError, listed
from specrunner.frozen import frozen
from specrunner.graph.arrays import substitute
from specrunner.graph.evaluation import constant_value
from specrunner.graph.gaps import first_gap, missing_elements
from specrunner.graph.labels import levels_of, recoded, shared_levels
from specrunner.graph.nodes import Node
from specrunner.language import syntax
from specrunner.language.functions import Function
from specrunner.language.grammar_hints import surplus_argument
from specrunner.model.distributions import Standard
from specrunner.model.expressions.broadcasting import AxisBook
from specrunner.model.expressions.size_limits import SizeBudget


@frozen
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


@frozen
class Scope:
    """The names that are defined so far, and what building them has gathered.

    `calls` gives meaning to functions beyond the table: `new`, `rep` and the queries. `broken` holds the names whose
    definitions were at fault. While the model is built, `recorded` leads from imputed data back to their gaps.
    `summarised` has, for each sample whose values are not known, the results of the functions that can be taken of it.
    """

    values: dict[str, Node]
    data: Mapping[str, Datum]
    book: AxisBook
    requirements: list[Requirement] = field(default_factory=list)
    calls: Mapping[str, Callable[[syntax.Call, "Scope"], Node]] = field(default_factory=dict)
    broken: set[str] = field(default_factory=set)
    solved: dict[Span, Standard] = field(default_factory=dict)  # by the call that gave it as a belief
    recorded: dict[Node, Node] = field(default_factory=dict)
    summarised: dict[str, dict[str, Node]] = field(default_factory=dict)
    budget: SizeBudget = field(default_factory=SizeBudget, init=False)  # so that a copy for a question starts afresh

    def as_recorded(self, value: Node) -> Node:
        """In a model, the value with gaps where it rests on imputed data. In a question, the value itself."""
        return substitute(value, self.recorded) if self.recorded and value.unknowns else value


def values_unknown(name: str, span: Span, use: str = "this", hint: str = "") -> SpecError:
    """The error for a use that needs the values of a summarised sample."""
    hint = hint or f"What can be used is len({name}), mean({name}), sd({name}), var({name}) and sum({name})."
    return SpecError(span, f"{name} is known only by its size, mean and sd, and {use} needs its values.", hint)


def numeric(value: Node, expression: syntax.Expression) -> Node:
    """The value, which must not be text."""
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


def of_one_kind(values: Sequence[Node], written: Sequence[syntax.Expression]) -> tuple[list[Node], tuple[str, ...]]:
    """If all values are text, their codes among shared levels, and those levels; else the numbers, and no levels."""
    if all(levels_of(value) for value in values):
        levels = shared_levels(values)
        return [recoded(value, levels) for value in values], levels
    return [numeric(value, expression) for value, expression in zip(values, written, strict=True)], ()


def gap_under(value: Node, expression: syntax.Expression, scope: Scope) -> SpecError:
    """The error for an expression that needs every element of a value, some of which are missing."""
    gap = first_gap([value], scope.data)
    if gap is None:
        hint = "Leave the first rows out, as in lag(y)[row > 0], or give them a value with where(row == 0, ...)."
        return SpecError(expression.span, f"{expression.source} needs rows that are undefined.", hint)
    cause = gap.mistakes[0]
    hint = f"The gap is at {cause.span}. Fill it in, or leave such rows out of a file with drop_missing: true."
    return SpecError(expression.span, cause.message, hint)


def without_gaps(value: Node, expression: syntax.Expression, scope: Scope) -> Node:
    """The value, none of whose elements may be missing. One that is imputed is not missing."""
    if missing_elements(value).any():
        raise gap_under(value, expression, scope)
    return value


def complete_column(value: Node, expression: syntax.Expression, scope: Scope) -> Node:
    """The value as recorded, which must be fixed by the data and defined in every row."""
    recorded = scope.as_recorded(value)
    if np.isnan(fixed_values(recorded, expression)).any():
        raise gap_under(recorded, expression, scope)
    return recorded


def fixed_values(value: Node, expression: syntax.Expression) -> np.ndarray:
    """The values of something that must be fixed by the data."""
    if value.unknowns:
        names = listed(sorted(unknown.symbol.name for unknown in value.unknowns))
        raise SpecError(expression.span, f"This must be fixed by the data, but it depends on {names}.")
    return constant_value(value)


def whole_number(value: Node, expression: syntax.Expression, least: float = -np.inf) -> int:
    found = fixed_values(numeric(value, expression), expression)
    if found.size != 1 or not np.isfinite(found).all() or abs(found.item() - round(found.item())) > 1e-9:
        raise SpecError(expression.span, f"{expression.source} must be one whole number.")
    if found.item() < least:
        raise SpecError(expression.span, f"{expression.source} must be at least {least:g}, but is {found.item():g}.")
    return round(found.item())


def bind_arguments(call: syntax.Call, function: Function) -> dict[str, syntax.Expression]:
    """A call's arguments by the names that the function gives them."""
    names = [argument.rstrip("?") for argument in function.arguments]
    required = [argument for argument in function.arguments if not argument.endswith("?")]
    usage = f"Write {function.name}({', '.join(names)})."
    if function.options:
        usage += f" It also takes {listed(f'{option}=' for option in function.options)}."
    if len(call.unnamed) > len(names):
        if names == ["event"]:
            usage += " Join conditions with and."
        raise surplus_argument(call.unnamed[len(names)].span, function.name, usage)
    bound = dict(zip(names, call.unnamed, strict=False))
    for argument in call.arguments:
        if argument.name is None:
            continue
        name = argument.name.name
        if name in bound or name not in (*names, *function.options):
            problem = f"{name} is given twice." if name in bound else f"{function.name} has no argument {name}."
            if len(bound) < len(required):
                usage += f" To test for equality, write {name} == {argument.value.source}."
            raise SpecError(argument.name.span, problem, usage)
        bound[name] = argument.value
    if missing := [name for name in required if name not in bound]:
        raise SpecError(call.span, f"{function.name} needs {listed(missing)}.", usage)
    return bound
