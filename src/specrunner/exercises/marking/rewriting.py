"""Changing parts of a question."""

from collections.abc import Callable
from dataclasses import replace

from specrunner.language.syntax import Call, Expression, Index, ListOf, Operation


def rewritten(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """The expression with `change` applied to every part of it, innermost first."""
    parts = tuple(rewritten(part, change) for part in expression.parts)
    match expression:
        case Call(arguments=arguments):
            pairs = zip(arguments, parts, strict=True)
            expression = replace(expression, arguments=tuple(replace(a, value=part) for a, part in pairs))
        case Operation():
            expression = replace(expression, operands=parts)
        case ListOf():
            expression = replace(expression, items=parts)
        case Index():
            expression = replace(expression, base=parts[0], indices=parts[1:])
    return change(expression)
