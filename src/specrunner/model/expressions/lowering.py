"""An expression as the user wrote it, to a graph with explicit axes."""

from collections.abc import Sequence
from dataclasses import replace

from specrunner import limits
from specrunner.errors import SpecError, suggestion
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, rename, stack, total
from specrunner.graph.axes import Label, fresh_axis
from specrunner.graph.formulas import ARITHMETIC, CONSTANTS
from specrunner.graph.labels import levels_of, text, with_levels
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ZERO, Node, array, number
from specrunner.language import syntax
from specrunner.language.families.table import DISTRIBUTION_NAMES
from specrunner.language.functions import PREDICTIONS, QUERIES, SUMMARISED
from specrunner.language.grammar import TRUTHS
from specrunner.model.expressions import hints
from specrunner.model.expressions.broadcasting import with_twins_in_order
from specrunner.model.expressions.functions.table import FUNCTIONS, call_function
from specrunner.model.expressions.indexing import index_into
from specrunner.model.expressions.scope import (
    AlreadyReported,
    Scope,
    numeric,
    of_one_kind,
    values_unknown,
    without_gaps,
)


def lower(expression: syntax.Expression, scope: Scope) -> Node:
    """The graph of an expression, whose value may be text."""
    node = _lower(expression, scope)
    scope.budget.spend([node], expression.span)
    if node.depth > limits.DEFINITION_DEPTH:
        message = f"This rests on too long a chain of operations: the limit is {limits.DEFINITION_DEPTH}."
        raise SpecError(expression.span, message)
    return node


def lower_number(expression: syntax.Expression, scope: Scope) -> Node:
    return numeric(lower(expression, scope), expression)


def _lower(expression: syntax.Expression, scope: Scope) -> Node:
    match expression:
        case syntax.Number(value):
            return number(value)
        case syntax.Label(label):
            return text(ZERO, [label])
        case syntax.Name():
            return _name(expression, scope)
        case syntax.ListOf():
            return _list(expression, scope)
        case syntax.Operation():
            return _operation(expression, scope)
        case syntax.Index(base, indices):
            picks = [None if isinstance(index, syntax.Everything) else lower(index, scope) for index in indices]
            return index_into(lower(base, scope), picks, expression, scope)
        case syntax.Call():
            return _call(expression, scope)
    raise SpecError(expression.span, "A colon can only stand for a whole axis in an index, as in B[:, 0].")


def _name(expression: syntax.Name, scope: Scope) -> Node:
    name = expression.name
    if name in scope.broken:
        raise AlreadyReported
    if name in scope.data and (flaw := scope.data[name].unreadable):
        raise flaw
    if name in scope.summarised:
        raise values_unknown(name, expression.span)
    if name in scope.values:
        return scope.values[name]
    if name in CONSTANTS:
        return CONSTANTS[name]
    labels = {label for value in scope.values.values() for label in (*(levels_of(value) or ()), *_axis_labels(value))}
    raise SpecError(expression.span, f"{name} is not defined.", hints.for_name(name, scope.values, labels))


def _axis_labels(value: Node) -> list[Label]:
    return [label for axis in value.axes if axis.kind != "plain" and not axis.holds_rows for label in axis.labels]


def _list(expression: syntax.ListOf, scope: Scope) -> Node:
    if not expression.items:
        raise SpecError(expression.span, "This list is empty.")
    items, levels = of_one_kind([lower(item, scope) for item in expression.items], expression.items)
    own = fresh_axis(len(items))
    if all(item.op == "number" and number(float(item.attr)) is item for item in items):
        joined = array([float(item.attr) for item in items], (own,))
    else:
        joined = stack(scope.book.meet(items, expression.span), own)
    inner = joined.axes[:-1]
    nested = any(isinstance(item, syntax.ListOf) for item in expression.items)
    if inner and (nested or not inner[0].holds_rows):
        joined = op.arranged(joined, (own, *inner))
    axis = scope.book.plain(len(items), expression.span)
    if axis in inner and axis.twin in inner:
        raise SpecError(expression.span, "An array can have the same axis twice, but not three times.")
    joined = with_twins_in_order(rename(joined, {own: axis.twin if axis in inner else axis}), expression.span)
    return with_levels(joined, levels)


def _operation(expression: syntax.Operation, scope: Scope) -> Node:
    operator, written = expression.operator, expression.operands
    if operator == "|":
        hint = "It conditions a query, as in P(a > 0 | b == 1). For either of two conditions, write or."
        raise SpecError(expression.span, "| has no meaning here.", hint)
    operands = [lower(operand, scope) for operand in written]
    if operator in ("and", "or", "not"):
        _check_conditions(operator, operands, written)
    if operator in ("==", "!="):
        _check_labels(operands, written)
        operands = of_one_kind(operands, written)[0]
    else:
        operands = [numeric(value, operand) for value, operand in zip(operands, written, strict=True)]
    if operator == "@":
        return _matrix_product(operands[0], operands[1], expression, scope)
    if operator in ("<", ">"):
        # The graph takes whatever is uncertain to be finite, but where(cured, inf, t) and 1 / k need not be.
        less, more = operands if operator == "<" else operands[::-1]
        if (more is INFINITY and less.args) or (less is MINUS_INFINITY and more.args):
            operator = "!="
    return ARITHMETIC[operator](*scope.book.meet(operands, expression.span))


def _check_conditions(operator: str, operands: list[Node], written: Sequence[syntax.Expression]) -> None:
    """`k == 1 or 2` would always hold."""
    for value, operand in zip(operands, written, strict=True):
        is_literal = isinstance(operand, syntax.Number | syntax.Label) and operand.source not in TRUTHS
        if (is_literal and operator == "or") or (value.op == "unknown" and not value.symbol.discrete):
            hint = "Write each comparison in full, as in k == 1 or k == 2."
            raise SpecError(operand.span, f"{operand.source} is a value, where a condition is needed.", hint)


def _check_labels(operands: list[Node], written: Sequence[syntax.Expression]) -> None:
    for label, other, levels in zip(written, written[::-1], map(levels_of, operands[::-1]), strict=True):
        if isinstance(label, syntax.Label) and levels and not isinstance(other, syntax.Label):
            if label.text not in levels:
                hint = suggestion(label.text, levels, "labels")
                raise SpecError(label.span, f'{other.source} is never "{label.text}".', hint)
        elif isinstance(label, syntax.Label) and not levels:
            raise SpecError(label.span, f"{other.source} is a number, so it never equals a label.")


def _matrix_product(left: Node, right: Node, expression: syntax.Operation, scope: Scope) -> Node:
    if not (left.axes and right.axes):
        raise SpecError(expression.span, "@ multiplies vectors and matrices.", "To multiply by one number, write *.")
    inner = left.axes[-1]
    if not (left.unknowns or right.unknowns):
        # A gap in a row of a matrix is that row's alone, but one in a vector would take every result with it.
        without_gaps(right if len(left.axes) > 1 else op.mul(total(left), total(right)), expression, scope)
    # Plain axes of one length are one axis, so only a labelled one can be found by itself.
    own = next((axis for axis in right.axes if axis.base is inner.base and axis.kind != "plain"), right.axes[0])
    # Setting the other axes aside keeps them apart even where they are the same.
    aside = {axis: fresh_axis(len(axis)) for axis in right.axes if axis is not own}
    right = scope.book.matching(rename(right, aside), own, inner, expression.span)
    product = dot(left, right, inner)
    kept = left.axes[:-1]
    back = {new: old.twin if old in kept else old for old, new in aside.items()}
    return with_twins_in_order(rename(product, back), expression.span)


def _call(call: syntax.Call, scope: Scope) -> Node:
    name = call.function.name
    match call.unnamed:
        case [syntax.Name(sample)] if sample in scope.summarised:
            if name in scope.summarised[sample] and not call.named:
                return scope.summarised[sample][name]
            if name in PREDICTIONS:
                scope = replace(scope, summarised={})
    if name == SUMMARISED.name:
        hint = "Write y: summarised(n=16, mean=75.2, sd=7.3) there, and use y."
        raise SpecError(call.function.span, "summarised can only be a whole line under derived.", hint)
    if name in scope.calls:
        return scope.calls[name](call, scope)
    if name in FUNCTIONS:
        return call_function(call, scope, lower)
    if name in QUERIES or name in PREDICTIONS:
        raise SpecError(call.function.span, f"{name}(...) cannot be used here.", "It belongs in a question.")
    if name in DISTRIBUTION_NAMES:
        hint = "Give it a name of its own under priors, and use that name here."
        raise SpecError(call.function.span, f"{name} is a distribution, where a value is needed.", hint)
    hint = hints.for_function(name, scope.values, [*FUNCTIONS, *scope.calls, SUMMARISED.name])
    raise SpecError(call.function.span, f"There is no function {name}.", hint)
