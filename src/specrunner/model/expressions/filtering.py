"""Telling a filter, `y[age < 13]`, from an index that picks element 0 or 1, `mu[row >= m]`."""

import numpy as np

from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import Node, walk
from specrunner.language import syntax
from specrunner.model.expressions.scope import Scope, complete_column


def kept_by_filter(
    base: Node, axis: Axis, index: Node, written: tuple[syntax.Expression, syntax.Expression], scope: Scope
) -> Node | None:
    """The positions on `axis` that the index keeps, if it is a filter; None if it picks by label.

    `written` holds the base and the index as the user wrote them.
    """
    name, condition = written
    is_counted = _is_counted(base, axis, scope)
    is_per_row = axis.holds_rows and not is_counted
    runs_along = len(index.axes) == 1 and scope.book.lines_up(index.axes[0], axis)
    if _is_condition(index):
        # Two values fit two rows by coincidence, and are there to be picked.
        if runs_along and not (len(axis) == 2 and (is_counted or index.axes[0] is not axis)):
            return _filter(axis, index, condition, scope)
        is_list_of_data = axis.kind == "plain" and not base.unknowns and not base.literal
        if len(axis) > 2 and (is_per_row or is_list_of_data):
            has = " × ".join(each.describe() for each in index.axes) or "one value"
            message = f"This condition does not run along {name.source}: it has {has}, for {axis.describe()}."
            raise SpecError(condition.span, message, "A filter needs one test for each row, of the same rows.")
    elif runs_along and len(axis) > 2 and not is_counted and _is_flag(index):
        return _filter(axis, index, condition, scope)
    elif is_per_row and runs_along and isinstance(condition, syntax.Name) and _repeats_groups(condition.name, scope):
        hint = f"Write {name.source} alone. For one value per {condition.name}, write mean(..., by={condition.name})."
        raise SpecError(condition.span, f"{name.source} has a value for each row, not for each {condition.name}.", hint)
    return None


def _filter(axis: Axis, condition: Node, written: syntax.Expression, scope: Scope) -> Node:
    if scope.as_recorded(condition).unknowns:
        hint = f"Multiply by it, as in sum(y * ({written.source})), or use where(...)."
        raise SpecError(written.span, "A filter must be fixed by the data, but this one is uncertain.", hint)
    condition = scope.book.matching(complete_column(condition, written, scope), condition.axes[0], axis, written.span)
    return scope.book.subset(axis, constant_value(condition) != 0)


def _is_condition(index: Node) -> bool:
    """Whether it is a comparison, or made of comparisons."""
    while index.op in ("named", "broadcast", "gather"):
        index = index.args[0]
    return index.op in op.TRUTHS


def _is_flag(index: Node) -> bool:
    """Whether it is a column of true and false, which are read as 1 and 0."""
    if levels_of(index) or index.unknowns:
        return op.is_truth(index)
    values = constant_value(index)
    return bool(np.isin(values[~np.isnan(values)], (0, 1)).all())


def _is_counted(base: Node, axis: Axis, scope: Scope) -> bool:
    """Whether it has this axis only by its length, as `mu[3]` and `[a, b, c]` do where there happen to be 3 rows."""
    leaves = [node for node in walk([base]) if axis in node.axes and not node.args and not node.literal]
    return axis.kind == "plain" and scope.book.declared_by_length.issuperset(leaves)


def _repeats_groups(name: str, scope: Scope) -> bool:
    """Whether something is declared by this column, so that it holds groups and not the numbers of rows."""
    return scope.book.named.get(name) in scope.book.groupings
