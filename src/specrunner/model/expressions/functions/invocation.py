"""One call of a function, whose arguments are lowered and checked as they are asked for."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from specrunner.errors import SpecError, suggestion
from specrunner.frozen import frozen
from specrunner.graph.axes import Axis
from specrunner.graph.nodes import Node
from specrunner.language import syntax
from specrunner.language.functions import Function
from specrunner.model.expressions.scope import Scope, bind_arguments, numeric, whole_number

type Lowering = Callable[[Invocation], Node]


@frozen
class Invocation:
    call: syntax.Call
    function: Function
    scope: Scope
    lower: Callable[[syntax.Expression, Scope], Node]

    @cached_property
    def written(self) -> dict[str, syntax.Expression]:
        """The call's arguments, by the names that the function gives them."""
        return {} if self.function.arguments == ("...",) else bind_arguments(self.call, self.function)

    @property
    def name(self) -> str:
        return self.call.function.name

    def value(self, argument: str = "x") -> Node:
        return self.lower(self.written[argument], self.scope)

    def number(self, argument: str = "x") -> Node:
        return numeric(self.value(argument), self.written[argument])

    def whole(self, argument: str, default: int = 0, least: float = -np.inf) -> int:
        if argument not in self.written:
            return default
        return whole_number(self.value(argument), self.written[argument], least)

    def vector(self, expression: syntax.Expression) -> Node:
        value = self.lower(expression, self.scope)
        if len(value.axes) > 1:
            raise SpecError(expression.span, f"{self.name} takes numbers and vectors, not a table.")
        return value

    def meet(self, *values: Node) -> list[Node]:
        return self.scope.book.meet(values, self.call.span)

    def plain_axis(self, size: int) -> Axis:
        return self.scope.book.plain(size, self.call.span)

    def mistake(self, predicate: str, hint: str = "") -> SpecError:
        """The error that says the function's name, followed by `predicate`."""
        return SpecError(self.call.span, f"{self.name} {predicate}.", hint)

    def axes_over(self, x: Node, default: tuple[Axis, ...]) -> tuple[Axis, ...]:
        """The axis of x that `over` gives by name or position; `default` if the call has no `over`."""
        written = self.written.get("over")
        if written is None:
            return default
        if isinstance(written, syntax.Number) and written.value in range(len(x.axes)):
            return (x.axes[int(written.value)],)
        name = written.text if isinstance(written, syntax.Label) else written.source.strip("`")
        by_name = {axis.name: axis for axis in reversed(x.axes) if axis.name}
        if name in by_name:
            return (by_name[name],)
        other = self.scope.values.get(name)
        if other is None or not other.axes or other.axes[-1] not in x.axes:
            hint = suggestion(name, by_name, "axes") or "Give its position: over=0 for the first axis."
            raise SpecError(written.span, f"{self.written['x'].source} has no axis {name}.", hint)
        if len(other.axes) == 1 and not other.unknowns and other.axes[0].kind != "keyed":
            hint = f"To work within each {name}, write by={name}. To name the axis, give its position: over=0."
            raise SpecError(written.span, f"over= names an axis, but {name} is a column.", hint)
        return (other.axes[-1],)

    def axis_along(self, x: Node, default: int) -> Axis:
        """The axis of x that `over` gives, or else the one at position `default`."""
        if not x.axes:
            raise self.mistake("needs a vector, not one value")
        return self.axes_over(x, (x.axes[default],))[0]
