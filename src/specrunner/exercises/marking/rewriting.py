"""Changing parts of a question."""

from collections.abc import Callable

from specrunner.language.syntax import Expression


def rewritten(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """The expression with `change` applied to every part of it, innermost first."""
    return change(expression.with_parts(rewritten(part, change) for part in expression.parts))
