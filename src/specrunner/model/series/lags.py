"""Which names an expression uses through `lag`, and which in the same row."""

from collections.abc import Sequence

from specrunner.language import syntax


def _lagged(expression: syntax.Expression) -> syntax.Expression | None:
    """What the expression is a lag of, if it is one."""
    if not (isinstance(expression, syntax.Call) and expression.function.name == "lag"):
        return None
    return expression.unnamed[0] if expression.unnamed else expression.named.get("x")


def lagged_names(expression: syntax.Expression) -> set[str]:
    """The names whose past an expression uses."""
    sources = filter(None, map(_lagged, expression.walk()))
    return {part.name for source in sources for part in source.walk() if isinstance(part, syntax.Name)}


def names_in_same_row(expression: syntax.Expression) -> list[str]:
    """The names that an expression uses other than through their past."""
    if isinstance(expression, syntax.Name):
        return [expression.name]
    return [name for part in expression.parts if part is not _lagged(expression) for name in names_in_same_row(part)]


def is_recursion(statements: Sequence[syntax.Statement]) -> bool:
    """Whether derived values that stand together in the order of definitions use their own past."""
    return any(each.targets[0].name.name in lagged_names(other.value) for each in statements for other in statements)
