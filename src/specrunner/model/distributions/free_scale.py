"""A positive variable as the exponential of a free one, and a fraction as its inverse logit."""

import numpy as np

from specrunner import budgets
from specrunner.errors import Span
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.bounds import random_point, value_bounds
from specrunner.graph.evaluation import constant_value, evaluate
from specrunner.graph.formulas import formula
from specrunner.graph.log_scale import without_rounding
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ONE, ZERO, Node, Symbol, unknown, walk
from specrunner.model.distributions.basic import Custom, Distribution, Standard
from specrunner.model.distributions.combinators import Mixture, Truncated

# For each family, formulas that are small where its draws may round to an end of its support.
_SHAPES = {
    "Gamma": "shape",
    "InverseGamma": "shape",
    "ChiSquared": "df / 2",
    "Weibull": "10 * shape",
    "LogNormal": "20 / sdlog",
    "Beta": "minimum(a, b)",
    "Dirichlet": "concentration",
}


@frozen
class FreeScale:
    """`link` is `exp` or `invlogit`, and takes the unknown `free` to the variable's value."""

    link: str
    free: Node

    @staticmethod
    def between(low: float, high: float, like: Node) -> "FreeScale | None":
        """The scale for values within these bounds, on the axes of `like`; None if they may be negative."""
        if low < 0:
            return None
        name = like.symbol.name if like.op == "unknown" else "z"
        return FreeScale("invlogit" if high <= 1 else "exp", unknown(Symbol(name), like.axes))

    @staticmethod
    def of_law(law: Distribution, like: Node) -> "FreeScale | None":
        lower, upper = law.support()
        return FreeScale.between(value_bounds(lower)[0], value_bounds(upper)[1], like)

    @property
    def value(self) -> Node:
        return op.apply(self.link, self.free)

    @property
    def log_jacobian(self) -> Node:
        return self.free if self.link == "exp" else op.add(op.log(self.value), op.apply("log1p", op.neg(self.value)))

    def of_values(self, x: np.ndarray) -> np.ndarray:
        """The logs or the logits of these values."""
        return np.log(x) - (0 if self.link == "exp" else np.log1p(-x))

    def law(self, law: Distribution) -> Custom:
        """The density of `free`, up to a constant, if the value has this law."""
        ends = [op.log(x) if self.link == "exp" else formula("log(x) - log1p(-x)", {"x": x}) for x in law.support()]
        density = without_rounding(op.add(law.log_density(self.value), self.log_jacobian))
        return Custom(self.free, density, ends[0], ends[1], Span(""))

    def has_pole(self, log_density: Node) -> bool:
        """Whether the value's log density, written in `free`, keeps mass far out as that of a small shape does."""
        on_scale = without_rounding(op.add(log_density, self.log_jacobian))
        point = random_point(on_scale.unknowns) | {self.free: np.array([-200.0, -100, 200, 100])}
        heights = evaluate(on_scale, point, 4)
        with np.errstate(invalid="ignore"):
            return bool((heights[1::2] - heights[::2] < 99 * budgets.ROUNDING_SHAPE).any())

    def at(self, point: Node) -> Node:
        """The value at a point of the free scale. An infinite point stays so, as the open end of an interval."""
        return point if point in (MINUS_INFINITY, INFINITY) else op.apply(self.link, point)


def is_magnified(variable: Node, expression: Node) -> bool:
    """Whether the expression looks closely at an end of the variable's range, as log(x), 1 − x and x < 1e-50 do."""
    for node in walk([expression], lambda node: variable.unknowns <= node.unknowns):
        if node.op in ("log", "log1p") and variable.unknowns <= node.unknowns:
            return True
        if node.op == "add" and set(node.args) == {ONE, op.neg(variable)}:
            return True
        if node.op in op.COMPARISONS and any(map(_is_extreme, node.args)):
            return True
    return False


def unrounded_where_needed(expression: Node) -> Node:
    """The expression on the log scale, if it has p > q, 1 − p or 1 / (p + q) of values that may saturate.

    Otherwise it stays as written: that form is as accurate, and is more often solved in closed form.
    """

    def saturates(node: Node) -> bool:
        return any(part.op in ("exp", "invlogit") and part.unknowns for part in walk([node], lambda x: x.unknowns))

    for node in walk([expression], lambda node: node.unknowns):
        sides = node.args if node.op in op.COMPARISONS and node.unknowns else ()
        if ZERO in sides or ONE in sides:
            # a - b > 0, and a / b > 1
            sides = next((side.args for side in sides if side.op in ("add", "mul")), sides)
        compared = any(map(saturates, sides)) and all(saturates(side) or _is_extreme(side) for side in sides)
        complement = node.op == "add" and ONE in node.args and any(op.neg(x).op == "invlogit" for x in node.args)
        divisor = node.args[0] if node.op == "pow" and op.rational(node.args[1]) == -1 else ONE
        if compared or complement or (divisor.op == "add" and all(map(saturates, divisor.args))):
            return without_rounding(expression)
    return expression


def _is_extreme(threshold: Node) -> bool:
    """Whether it is a constant that is just below 1, or so small or large that a power of it may leave the floats."""
    if threshold.unknowns or threshold.axes or threshold in (ZERO, ONE, INFINITY, MINUS_INFINITY):
        return False
    size = abs(float(constant_value(threshold)))
    near = budgets.NEARLY_CERTAIN
    return not near**2 < size < near**-2 or 0 <= 1 - size < near


def draws_may_round(law: Distribution) -> bool:
    """Whether floats would put a noticeable share of the draws on an end of the support."""
    if isinstance(law, Mixture):
        return any(map(draws_may_round, law.components))
    if isinstance(law, Custom):
        scale = None if law.discrete else FreeScale.of_law(law, law.variable)
        return scale is not None and scale.has_pole(law.log_density_anywhere(scale.value))
    if isinstance(law, Truncated):
        return draws_may_round(law.base)
    shape = rounding_shape(law)
    return shape is not None and value_bounds(shape)[0] < budgets.ROUNDING_SHAPE


def rounding_shape(law: Distribution) -> Node | None:
    """For a family, or its truncation, what is small where its draws may round; None if they never do."""
    base = law.base if isinstance(law, Truncated) else law
    return (
        base.formula(_SHAPES[base.family.name]) if isinstance(base, Standard) and base.family.name in _SHAPES else None
    )
