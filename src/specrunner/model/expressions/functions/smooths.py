"""Spline bases, and the kernels of Gaussian processes. A kernel is a matrix along the inputs' axis and its twin."""

from fractions import Fraction

import numpy as np

from specrunner import limits
from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, rename
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import formula
from specrunner.graph.nodes import PI, Node, positions
from specrunner.model.expressions.functions.invocation import Invocation
from specrunner.model.expressions.scope import Requirement, complete_column, fixed_values, without_gaps

_MATERN = {
    Fraction(1, 2): "exp(-d)",
    Fraction(3, 2): "(1 + sqrt(3) * d) * exp(-sqrt(3) * d)",
    Fraction(5, 2): "(1 + sqrt(5) * d + 5 * d^2 / 3) * exp(-sqrt(5) * d)",
}


def bspline(call: Invocation) -> Node:
    x, written = call.number(), call.written["x"]
    values = constant_value(complete_column(x, written, call.scope))
    if len(x.axes) != 1 or not np.isfinite(values).all() or values.min() == values.max():
        raise SpecError(written.span, "bspline needs a column of finite numbers that are not all the same.")
    degree, low, high = call.whole("degree", 3, least=0), float(values.min()), float(values.max())
    if degree > limits.SPLINE_DEGREE:
        raise SpecError(call.written["degree"].span, f"This degree is too high: the limit is {limits.SPLINE_DEGREE}.")
    knots = (*[low] * (degree + 1), *_inner_knots(call, values).tolist(), *[high] * (degree + 1))
    axis = call.scope.book.designs.setdefault(tuple(map(str, knots)), Axis("column", range(len(knots) - degree - 1)))
    inside = op.every(op.compare("<=", low, x), op.compare("<=", x, high))
    # A node of the spline's own, so that only predictions that pass through the spline are held to its range.
    x = op.where(inside, x, x)
    wanted = f"between {low:g} and {high:g}, where its spline ends"
    call.scope.requirements.append(Requirement(x, inside, written.span, written.source, wanted))
    return op.arranged(op.apply("bspline", x, positions(axis), attr=(knots, degree)), (*x.axes, axis))


def _inner_knots(call: Invocation, x: np.ndarray) -> np.ndarray:
    """The knots that are listed, or that many at evenly spaced quantiles of x."""
    given, written = _required(call, "knots", "knots=[2, 5], or knots=4 for that many"), call.written["knots"]
    count = given.size if given.axes else call.whole("knots", least=0)
    if count > limits.MATRIX_SIDE:
        raise SpecError(written.span, f"{count:,} knots are too many: the limit is {limits.MATRIX_SIDE:,}.")
    if given.axes:
        knots, hint = np.sort(fixed_values(given, written), axis=None), "The ends are added for you."
    else:
        knots = np.quantile(x, np.arange(1, count + 1) / (count + 1))
        hint = "Some quantiles coincide: ask for fewer knots, or list them."
    if not (np.diff([x.min(), *knots, x.max()]) > 0).all():
        message = f"The knots must differ, and lie strictly between {x.min():g} and {x.max():g}, the ends of the data."
        raise SpecError(written.span, message, hint)
    return knots


def squared_exponential(call: Invocation) -> Node:
    gaps = _separations(call)
    return op.exp(op.mul(-0.5, _scaled_squares(gaps, _positive(call, "length", len(gaps)))))


def matern(call: Invocation) -> Node:
    gaps = _separations(call)
    lengths, nu = _positive(call, "length", len(gaps)), _required(call, "nu", "nu=1/2, 3/2 or 5/2")
    text = None if nu.axes else _MATERN.get(fixed_values(nu, call.written["nu"]).item())
    if text is None:
        raise SpecError(call.written["nu"].span, "nu must be 1/2, 3/2 or 5/2.", "squared_exponential is its limit.")
    if len(set(lengths)) == 1 and not any(gap.unknowns for gap in gaps):
        return formula(text, {"d": op.div(op.sqrt(op.add(*map(op.square, gaps))), lengths[0])})
    # The root has no slope at 0, where the kernel is 1 whatever the lengths.
    squares = _scaled_squares(gaps, lengths)
    apart = op.compare(">", op.add(*map(op.square, gaps)), 0)
    return op.where(apart, formula(text, {"d": op.sqrt(op.where(apart, squares, 1))}), 1)


def periodic(call: Invocation) -> Node:
    inputs, waves = _inputs(call), []
    for x, period in zip(inputs, _positive(call, "period", len(inputs)), strict=True):
        sine, cosine = (op.apply(name, op.div(op.mul(PI, x), period)) for name in ("sin", "cos"))
        # By the sine of a difference, the rounding of a long phase cannot make the matrix indefinite.
        waves.append(
            sine if len(x.axes) == 2 else _between(op.mul(sine, _across(cosine)), op.mul(cosine, _across(sine)))
        )
    return op.exp(op.mul(-2, _scaled_squares(waves, _positive(call, "length", len(inputs)))))


def _scaled_squares(gaps: list[Node], lengths: list[Node]) -> Node:
    return op.add(*(op.div(op.square(gap), op.square(length)) for gap, length in zip(gaps, lengths, strict=True)))


def _required(call: Invocation, name: str, example: str) -> Node:
    if name not in call.written:
        raise call.mistake(f"also needs {name}", f"Write {example}.")
    return call.number(name)


def _positive(call: Invocation, name: str, inputs: int) -> list[Node]:
    """A positive argument for each input, from one number or a list."""
    value, span = _required(call, name, f"{name}=..., by name"), call.written[name].span
    if value.shape not in ((), (inputs,)):
        or_several = f", or one for each of the {inputs} inputs" if inputs > 1 else ""
        raise SpecError(span, f"{name} must be one number{or_several}.")
    holds = op.compare("<=" if value.unknowns else "<", 0, value)
    call.scope.requirements.append(Requirement(value, holds, span, name, "positive"))
    return [element(value, [i] * len(value.axes)) for i in range(inputs)]


def _separations(call: Invocation) -> list[Node]:
    """For each input, its difference between every two points."""
    return [x if len(x.axes) == 2 else _between(x, _across(x)) for x in _inputs(call)]


def _across(x: Node) -> Node:
    return rename(x, {x.axes[0]: x.axes[0].twin})


def _between(a: Node, b: Node) -> Node:
    """a − b, as a matrix along the first axis of a, and its twin."""
    return op.arranged(op.sub(a, b), (a.axes[0], a.axes[0].twin))


def _inputs(call: Invocation) -> list[Node]:
    """A vector for each input, or else one matrix of distances."""
    x, written = call.number(), call.written["x"]
    without_gaps(x, written, call.scope)
    if len(x.axes) not in (1, 2):
        hint = "Several inputs go in a list, as in [east, north]."
        raise SpecError(written.span, f"{call.name} needs a column, several columns, or a matrix of distances.", hint)
    axis, *columns = x.axes
    call.scope.budget.require_room(len(axis) ** 2, call.call.span)
    if columns and len(columns[0]) == len(axis) and _are_distances(call, x):
        return [rename(x, {columns[0]: axis.twin})]
    return [element(x, [i], columns) for i in range(len(columns[0]))] if columns else [x]


def _are_distances(call: Invocation, square: Node) -> bool:
    """Whether a square table holds distances, as it must unless it was put together from columns."""
    if square.op in ("concat", "where") or square.axes[1] in call.scope.book.designs.values():
        return False
    values = fixed_values(square, call.written["x"])
    if (values < 0).any() or np.diagonal(values).any() or not np.allclose(values, values.T, rtol=1e-9, atol=0):
        message = "A matrix of distances must be symmetric, with 0 on its diagonal and nothing negative."
        raise SpecError(call.written["x"].span, message, "For several inputs, write columns(east, north).")
    return True
