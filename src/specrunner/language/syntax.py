"""The tree that the grammar gives. Nodes compare by content, whatever their place in the file."""

from collections.abc import Iterable, Iterator
from dataclasses import field, replace

from specrunner.errors import Span
from specrunner.frozen import frozen


@frozen(kw_only=True)
class Expression:
    span: Span = field(default=Span("<built in>"), compare=False, repr=False)
    source: str = field(default="", compare=False, repr=False)

    @property
    def parts(self) -> tuple["Expression", ...]:
        return ()

    def with_parts(self, new: Iterable["Expression"]) -> "Expression":
        """The same expression with these in place of its `parts`."""
        parts = tuple(new)
        match self:
            case Call(_, arguments):
                return replace(self, arguments=tuple(map(Argument, parts, (each.name for each in arguments))))
            case Operation():
                return replace(self, operands=parts)
            case ListOf():
                return replace(self, items=parts)
            case Index():
                return replace(self, base=parts[0], indices=parts[1:])
        return self

    def walk(self) -> Iterator["Expression"]:
        pending: list[Expression] = [self]
        while pending:
            yield (expression := pending.pop())
            pending.extend(reversed(expression.parts))


@frozen
class Number(Expression):
    """True and False are read as 1 and 0."""

    value: float


@frozen
class Label(Expression):
    text: str


@frozen
class Name(Expression):
    """An identifier, without any backticks."""

    name: str


@frozen
class Everything(Expression):
    """The `:` of `B[:, 0]`."""


@frozen
class ListOf(Expression):
    items: tuple[Expression, ...]

    @property
    def parts(self) -> tuple[Expression, ...]:
        return self.items


@frozen
class Operation(Expression):
    """`+ - * / ^ @ < <= > >= == != and or |` of two operands, or `-` and `not` of one.

    `**` is read as `^`, and the chain `a < b < c` as `a < b and b < c`. `|` conditions a query.
    """

    operator: str
    operands: tuple[Expression, ...]

    @property
    def parts(self) -> tuple[Expression, ...]:
        return self.operands


@frozen
class Argument:
    value: Expression
    name: Name | None = None


@frozen
class Call(Expression):
    """Named and unnamed arguments may come in any order."""

    function: Name
    arguments: tuple[Argument, ...]

    @property
    def parts(self) -> tuple[Expression, ...]:
        return tuple(argument.value for argument in self.arguments)

    @property
    def unnamed(self) -> list[Expression]:
        return [argument.value for argument in self.arguments if argument.name is None]

    @property
    def named(self) -> dict[str, Expression]:
        return {argument.name.name: argument.value for argument in self.arguments if argument.name}


@frozen
class Index(Expression):
    base: Expression
    indices: tuple[Expression, ...]

    @property
    def parts(self) -> tuple[Expression, ...]:
        return (self.base, *self.indices)


@frozen
class Target:
    """One declared name: `mu`, `beta[3]` or `ab[diet, sex]`."""

    name: Name
    axes: tuple[Expression, ...] = ()


@frozen
class Statement:
    """An entry of `priors`, `derived` or `likelihood`.

    `a, b: ...` is two statements with one target each; only the joint prior `(a, b): ...` has several.
    """

    targets: tuple[Target, ...]
    value: Expression

    @property
    def span(self) -> Span:
        return self.targets[0].name.span
