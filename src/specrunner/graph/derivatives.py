"""Derivatives on the graph, and the test of whether a node is affine in some unknowns."""

from collections.abc import Mapping
from functools import cache

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, rebuild, total
from specrunner.graph.formulas import formula
from specrunner.graph.nodes import ONE, ZERO, Node

LINEAR = op.MARKERS | {"add", "sum", "cumsum", "broadcast", "concat"}
STEPS = op.TRUTHS | {"floor", "position"}

# The derivative with respect to each argument (a, b, c), where we have it; `value` is the node itself.
_PARTIALS: dict[str, tuple[str | None, ...]] = {
    "pow": ("b * a^(b - 1)", "value * log(a)"),
    "exp": ("value",),
    "expm1": ("exp(a)",),
    "log": ("1 / a",),
    "logabs": ("1 / a",),
    "log1p": ("1 / (1 + a)",),
    "abs": ("where(a < 0, -1, 1)",),
    "minimum": ("a <= b", "b < a"),
    "maximum": ("b <= a", "a < b"),
    "logaddexp": ("exp(a - value)", "exp(b - value)"),
    "softplus": ("invlogit(a)",),
    "invlogit": ("value * invlogit(-a)",),
    "sin": ("cos(a)",),
    "cos": ("-sin(a)",),
    "arctan": ("1 / (1 + a^2)",),
    "gamma": ("value * digamma(a)",),
    "lgamma": ("digamma(a)",),
    "digamma": ("trigamma(a)",),
    "lbeta": ("digamma(a) - digamma(a + b)", "digamma(b) - digamma(a + b)"),
    "gammainc": (None, "exp(xlogy(a - 1, b) - b - lgamma(a))"),
    "gammaincc": (None, "-exp(xlogy(a - 1, b) - b - lgamma(a))"),
    "betainc": (None, None, "exp(xlogy(a - 1, c) + xlog1py(b - 1, -c) - lbeta(a, b))"),
    "betaincc": (None, None, "-exp(xlogy(a - 1, c) + xlog1py(b - 1, -c) - lbeta(a, b))"),
    "normal_cdf": ("exp(-a^2 / 2) / sqrt(2 * pi)",),
    "log_normal_cdf": ("exp(-a^2 / 2 - value) / sqrt(2 * pi)",),
    "normal_quantile": ("exp(value^2 / 2) * sqrt(2 * pi)",),
    "t_cdf": (None, "exp(-(a + 1) / 2 * log1p(b^2 / a) - lbeta(a / 2, 1 / 2)) / sqrt(a)"),
}


class NoDerivative(Exception):
    """The node holds an operation that we cannot differentiate."""


def tangent(root: Node, seeds: Mapping[Node, Node], *, affine: bool = False) -> Node:
    """How `root` changes as each unknown in `seeds` changes by its seed, which may bring axes of its own.

    Steps count as flat. With `affine`, anything but an affine dependence raises `NoDerivative`.
    """

    def moves(node: Node) -> bool:
        return not node.unknowns.isdisjoint(seeds)

    @cache
    def visit(node: Node) -> Node:
        if node in seeds:
            return seeds[node]
        if not moves(node):
            return ZERO
        args = node.args
        if node.op in LINEAR:
            return rebuild(node, tuple(op.spread(visit(arg), arg.axes) for arg in args))
        if node.op in ("gather", "scatter"):
            return rebuild(node, (op.spread(visit(args[0]), args[0].axes), *args[1:]))
        if node.op == "where" and not (affine and moves(args[0])):
            return op.where(args[0], visit(args[1]), visit(args[2]))
        if node.op in ("mul", "scaled", "dot") and not (affine and all(map(moves, args))):
            times = (lambda a, b: dot(a, b, node.attr)) if node.op == "dot" else op.mul if affine else op.scaled
            pairs = [(args[1], args[0]), (args[0], args[1])]
            return op.add(*(times(other, visit(arg)) for arg, other in pairs if moves(arg)))
        if affine:
            raise NoDerivative
        if node.op in STEPS:
            return ZERO
        if node.op == "logsumexp":
            return total(op.scaled(op.exp(op.sub(args[0], node)), visit(args[0])), node.attr)
        return op.add(*(op.scaled(_partial(node, i), visit(arg)) for i, arg in enumerate(args) if moves(arg)))

    return visit(root)


def _partial(node: Node, argument: int) -> Node:
    if node.op not in _PARTIALS or (text := _PARTIALS[node.op][argument]) is None:
        raise NoDerivative
    return formula(text, {"value": node, **dict(zip("abc", node.args, strict=False))})


def derivative(node: Node, variable: Node) -> Node:
    """Element by element."""
    return tangent(node, {variable: ONE})


def slope(node: Node, seeds: Mapping[Node, Node]) -> Node | None:
    """The tangent of a node that is affine in the seeded unknowns, else None."""
    try:
        return tangent(node, seeds, affine=True)
    except NoDerivative:
        return None
