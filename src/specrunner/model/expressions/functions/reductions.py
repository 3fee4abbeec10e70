"""Functions that give one value for many: totals, which refuse a gap, and statistics of the values that are there."""

from collections.abc import Callable

from specrunner.errors import SpecError
from specrunner.graph import arrays
from specrunner.graph import elementwise as op
from specrunner.graph.axes import Axis, label_text
from specrunner.graph.gaps import missing_elements
from specrunner.graph.labels import codes_of, text
from specrunner.graph.nodes import ONE, Node, array, number, positions
from specrunner.model.expressions.functions.cells import Cells, Groups, cells_of, grouped
from specrunner.model.expressions.functions.invocation import Invocation, Lowering
from specrunner.model.expressions.scope import numeric, without_gaps


def _sum(cells: Cells) -> Node:
    return cells.reduce("sum", cells.values)


def _mean(cells: Cells) -> Node:
    return op.div(_sum(cells), cells.count)


def _variance(cells: Cells) -> Node:
    deviations = op.sub(cells.values, cells.of_each_value(_mean(cells)))
    return op.div(cells.reduce("sum", op.square(deviations)), op.sub(cells.count, 1))


def _total(of: Callable[[Cells], Node]) -> Lowering:
    """The lowering of a reduction that needs every value."""

    def lowered(call: Invocation) -> Node:
        x, groups = grouped(call, without_gaps(call.number(), call.call, call.scope))
        return of(cells_of(call, x, call.axes_over(x, x.axes), groups, present=True))

    return lowered


def _statistic(of: Callable[[Cells], Node], fewest: int = 1) -> Lowering:
    """The lowering of a reduction of the values that are there."""

    def lowered(call: Invocation) -> Node:
        x, groups = grouped(call, call.number())
        return of(_values_present(call, x, call.axes_over(x, x.axes), groups, fewest))

    return lowered


def _values_present(call: Invocation, x: Node, over: tuple[Axis, ...], groups: Groups, fewest: int) -> Cells:
    """The cells of x without its gaps, each of which must have `fewest` values."""
    recorded = call.scope.as_recorded(x)
    cells = cells_of(call, recorded, over, groups, ~missing_elements(recorded) if over else True)
    count, which = cells.fewest()
    if count < fewest:
        is_meant_as_query = x.unknowns and fewest > 1 and not x.axes
        hint = "Over the posterior, write SD(...) or Var(...) in a question." if is_meant_as_query else ""
        raise call.mistake(f"needs at least {fewest} {'values' if fewest > 1 else 'value'}{which}", hint)
    return cells


def _extreme(operation: str, pairwise: str) -> Lowering:
    of_one = _statistic(lambda cells: cells.reduce(operation, cells.values))

    def lowered(call: Invocation) -> Node:
        if "y" not in call.written:
            return of_one(call)
        if options := [option for option in ("over", "by") if option in call.written]:
            raise call.mistake(f"of two arguments works element by element, so it takes no {options[0]}=")
        return op.apply(pairwise, *call.meet(call.number(), call.number("y")))

    return lowered


def length(call: Invocation) -> Node:
    x, groups = grouped(call, codes_of(call.value()))
    over = call.axes_over(x, x.axes[:1])
    if not groups.positions:
        return number(len(over[0])) if over else ONE
    return cells_of(call, op.spread(ONE, over), over, groups, present=True).count


def standardize(call: Invocation) -> Node:
    x, groups = grouped(call, call.number())
    cells = _values_present(call, x, (call.axis_along(x, 0),), groups, fewest=2)
    centre, spread = (arrays.select(each, groups.positions) for each in (_mean(cells), op.sqrt(_variance(cells))))
    return op.arranged(op.div(op.sub(x, centre), spread), x.axes)


def _label_of_extreme(operation: str) -> Lowering:
    def lowered(call: Invocation) -> Node:
        x = without_gaps(call.number(), call.call, call.scope)
        if len(x.axes) > 1 and "over" not in call.written:
            raise call.mistake("of a table needs over=", "For the label of a column in each row, write over=1.")
        axis = call.axis_along(x, -1)
        if not len(axis):
            raise call.mistake("needs at least 1 value")
        extreme, place = arrays.reduce_over(operation, x, [axis]), positions(axis)
        first = arrays.reduce_over("min", op.where(op.compare("==", x, extreme), place, len(axis) - 1), [axis])
        first = op.apply("floor", op.where(op.compare("==", extreme, extreme), first, extreme))
        if any(isinstance(label, str) for label in axis.labels):
            return text(first, [*map(label_text, axis.labels)])
        if list(axis.labels) == list(range(len(axis))):
            return first
        return arrays.total(op.mul(op.compare("==", first, place), array(list(axis.labels), (axis,))), [axis])

    return lowered


def _logits(call: Invocation) -> tuple[Node, Axis]:
    """The argument of `softmax`, and the axis of its categories."""
    named = call.call.named
    if len(named) > 1 and not call.call.unnamed and "over" not in named:
        axis = call.scope.book.keyed(tuple(named))
        return arrays.stack(call.meet(*(numeric(call.lower(at, call.scope), at) for at in named.values())), axis), axis
    try:
        x = call.number()
    except SpecError as error:
        if not error.mistakes[0].message.startswith("The lengths differ"):
            raise
        hint = "For categories by rows, write softmax([0, a[0] + b[0] * x, ...]) or softmax(concat(0, X @ B))."
        raise SpecError(error.mistakes[0].span, error.mistakes[0].message, hint) from None
    return x, call.axis_along(x, -1)


def softmax(call: Invocation) -> Node:
    x, axis = _logits(call)
    if not x.unknowns:
        without_gaps(x, call.call, call.scope)
    return op.exp(op.sub(x, arrays.reduce_over("logsumexp", x, [axis])))


total = _total(_sum)
product = _total(lambda cells: cells.reduce("prod", cells.values))
every = _total(lambda cells: op.compare("==", cells.reduce("sum", op.negate(cells.values)), 0))
some = _total(lambda cells: op.compare(">", cells.reduce("sum", op.truth(cells.values)), 0))
mean = _statistic(_mean)
median = _statistic(lambda cells: cells.reduce("median", cells.values))
variance = _statistic(_variance, fewest=2)
standard_deviation = _statistic(lambda cells: op.sqrt(_variance(cells)), fewest=2)
least = _extreme("min", "minimum")
greatest = _extreme("max", "maximum")
label_of_least = _label_of_extreme("min")
label_of_greatest = _label_of_extreme("max")
