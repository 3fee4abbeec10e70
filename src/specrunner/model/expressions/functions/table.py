"""The table of the language's functions, each with its signature, its lowering and the manual's sentence."""

from collections.abc import Callable

from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.formulas import formula
from specrunner.graph.labels import with_levels
from specrunner.graph.nodes import Node
from specrunner.graph.operations import OPERATIONS
from specrunner.graph.operations.entry import Operation
from specrunner.language import syntax
from specrunner.language.functions import Function
from specrunner.model.expressions.broadcasting import with_twins_in_order
from specrunner.model.expressions.functions import design, reductions, series, shapes, smooths
from specrunner.model.expressions.functions.invocation import Invocation, Lowering
from specrunner.model.expressions.scope import Scope, of_one_kind


@frozen(kw_only=True)
class ValueFunction(Function):
    """A function on values within one draw, with the `lowering` that gives the graph of a call."""

    lowering: Lowering


def call_function(written: syntax.Call, scope: Scope, lower: Callable[[syntax.Expression, Scope], Node]) -> Node:
    """The value of a call. `lower` gives the graph of an argument."""
    function = FUNCTIONS[written.function.name]
    return with_twins_in_order(function.lowering(Invocation(written, function, scope, lower)), written.span)


def _entry(signature: str, lowering: Lowering, summary: str) -> ValueFunction:
    """The function with a signature such as `lag(x, k?, by=)`, in which `?` may be left out and `=` must be named."""
    name, _, inside = signature.removesuffix(")").partition("(")
    arguments = tuple(each for each in inside.split(", ") if not each.endswith("="))
    options = tuple(each.removesuffix("=") for each in inside.split(", ") if each.endswith("="))
    return ValueFunction(name, arguments, summary, options, lowering=lowering)


def _elementwise(text: str) -> Lowering:
    """The lowering to a formula in the function's arguments."""

    def lowered(call: Invocation) -> Node:
        names = call.function.arguments
        return formula(text, dict(zip(names, call.meet(*map(call.number, names)), strict=True)))

    return lowered


def _of_operation(operation: Operation, summary: str) -> ValueFunction:
    signature = f"{operation.name}({', '.join(operation.arguments)})"
    return _entry(signature, _elementwise(signature), summary)


def _round(call: Invocation) -> Node:
    scale = op.power(10, call.whole("digits"))
    x = op.mul(call.number(), scale)
    magnitude = op.apply("floor", op.add(op.apply("abs", x), 0.5))
    return op.div(op.where(op.compare("<", x, 0), op.neg(magnitude), magnitude), scale)


def _where(call: Invocation) -> Node:
    test, *branches = call.meet(call.number("test"), call.value("a"), call.value("b"))
    branches, levels = of_one_kind(branches, [call.written["a"], call.written["b"]])
    return with_levels(op.where(op.truth(test), *branches), levels)


_ENTRIES = (
    *(_of_operation(operation, operation.summary) for operation in OPERATIONS.values() if operation.summary),
    _entry("log10(x)", _elementwise("log(x) / log(10)"), "The logarithm to base 10."),
    _entry("sqrt(x)", _elementwise("sqrt(x)"), "The square root."),
    _entry("tan(x)", _elementwise("sin(x) / cos(x)"), "The tangent, of radians."),
    _entry("logit(p)", _elementwise("log(p) - log1p(-p)"), "log(p / (1 − p))."),
    _entry(
        "choose(n, k)",
        _elementwise("where(0 <= k and k <= n, exp(lchoose(n, k)), 0)"),
        "The binomial coefficient; 0 unless 0 ≤ k ≤ n.",
    ),
    _entry("round(x, digits?)", _round, "Rounded to `digits` decimals (0), halves away from zero."),
    _entry("where(test, a, b)", _where, "a where the test holds, else b. The branch not taken is ignored."),
    _entry(
        "softmax(x)", reductions.softmax, "exp(x) divided by its sum along the last axis. Named values give labels."
    ),
    _entry("sum(x, over=, by=)", reductions.total, "The sum."),
    _entry("prod(x, over=, by=)", reductions.product, "The product."),
    _entry("mean(x, over=, by=)", reductions.mean, "The average."),
    _entry("median(x, over=, by=)", reductions.median, "The middle value, or the average of the two middle ones."),
    _entry("sd(x, over=, by=)", reductions.standard_deviation, "The standard deviation, dividing by n − 1."),
    _entry("var(x, over=, by=)", reductions.variance, "The variance, dividing by n − 1."),
    _entry("min(x, y?, over=, by=)", reductions.least, "The smallest element; of two arguments, element by element."),
    _entry("max(x, y?, over=, by=)", reductions.greatest, "The largest element; of two arguments, element by element."),
    _entry("argmin(x, over=)", reductions.label_of_least, "The label of the first smallest element."),
    _entry("argmax(x, over=)", reductions.label_of_greatest, "The label of the first largest element."),
    _entry("all(x, over=, by=)", reductions.every, "Whether every element is true."),
    _entry("any(x, over=, by=)", reductions.some, "Whether some element is true."),
    _entry("len(x, over=, by=)", reductions.length, "The length of the first axis, gaps included."),
    _entry("standardize(x, over=, by=)", reductions.standardize, "(x − mean(x)) / sd(x); a matrix column by column."),
    _entry("cumsum(x, over=, by=)", series.cumsum, "Running sums along the last axis."),
    _entry("diff(x, over=, by=)", series.diff, "Differences between neighbours along the last axis; one fewer."),
    _entry(
        "lag(x, k?, first=, over=, by=)",
        series.lag,
        "The value k rows earlier (1). Before row 0 it is `first`, or else those rows are conditioned on.",
    ),
    _entry("concat(...)", shapes.concat, "Numbers and vectors joined into one vector; or columns added to a table."),
    _entry("repeat(values, counts)", shapes.repeat, "Each value repeated by its count: a frequency table expanded."),
    _entry("contrasts(x)", shapes.contrasts, "All pairwise differences, later minus earlier, labelled as `B - A`."),
    _entry("range(a, b)", shapes.whole_range, "a, a + 1, ..., b, both ends included."),
    _entry("columns(...)", design.columns, "A design matrix. Text means its `levels`; a product, an interaction."),
    _entry("levels(x, base=)", design.levels, "An indicator for each value of a column but `base` (the first)."),
    _entry("bspline(x, knots=, degree=)", smooths.bspline, "A B-spline basis (cubic), with these or so many knots."),
    _entry("squared_exponential(x, length=)", smooths.squared_exponential, "The kernel exp(−d² / 2 length²)."),
    _entry("matern(x, length=, nu=)", smooths.matern, "Matérn's kernel, with nu = 1/2, 3/2 or 5/2."),
    _entry("periodic(x, length=, period=)", smooths.periodic, "The kernel exp(−2 sin²(π d / period) / length²)."),
    _entry("transpose(M)", shapes.transpose, "A matrix with its axes exchanged."),
    _entry("inverse(M)", shapes.inverse, "The inverse of a square matrix."),
    _entry("diag(x)", shapes.diag, "A diagonal matrix from a vector, or the diagonal of a matrix."),
)
FUNCTIONS = {function.name: function for function in _ENTRIES}
