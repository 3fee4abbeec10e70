"""The formulas of our own tables, as graphs."""

from collections.abc import Callable, Mapping
from functools import cache, partial

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import diagonal, dot, matrix_function, rename, total
from specrunner.graph.axes import Axis
from specrunner.graph.nodes import INFINITY, PI, Node, number, positions
from specrunner.language import syntax
from specrunner.language.grammar import parse

ARITHMETIC: dict[str, Callable[..., Node]] = {
    "+": op.add,
    "-": lambda a, b=None: op.sub(a, b) if b else op.neg(a),
    "*": op.mul,
    "/": op.div,
    "^": op.power,
    "and": lambda a, b: op.every(op.truth(a), op.truth(b)),
    "or": lambda a, b: op.some(op.truth(a), op.truth(b)),
    "not": op.negate,
    **{sign: partial(op.compare, sign) for sign in ("<", "<=", ">", ">=", "==", "!=")},
}
CONSTANTS = {"pi": PI, "inf": INFINITY}

_COMPOSITE: dict[str, Callable[..., Node]] = {
    "sqrt": op.sqrt,
    "xlogy": lambda x, y: op.scaled(x, op.log(y)),
    "xlog1py": lambda x, y: op.scaled(x, op.apply("log1p", y)),
    "lchoose": lambda n, k: op.neg(
        op.add(op.apply("log1p", n), op.apply("lbeta", op.add(k, 1), op.add(op.sub(n, k), 1)))
    ),
}


def log_determinant(matrix: Node, axis: Axis) -> Node:
    root = matrix_function("cholesky", matrix, axis, axis.twin)
    return op.mul(2, total(op.log(diagonal(root, axis)), [axis]))


def _along(axis: Axis) -> dict[str, Callable[..., Node]]:
    def whitened(covariance: Node, vector: Node) -> Node:
        root = matrix_function("cholesky", covariance, axis, axis.twin)
        return dot(matrix_function("inverse", root, axis, axis.twin), rename(vector, {axis: axis.twin}), axis.twin)

    return {
        "sum": lambda x: total(x, [axis]),
        "inverse": lambda matrix: matrix_function("inverse", matrix, axis, axis.twin),
        "logdet": lambda matrix: log_determinant(matrix, axis),
        "whitened": whitened,
    }


_parsed = cache(parse)


def formula(text: str, values: Mapping[str, Node], axis: Axis | None = None) -> Node:
    """`axis` is the one that a multivariate family spans."""
    names = {**CONSTANTS, **({"size": number(len(axis)), "position": positions(axis)} if axis else {}), **values}
    functions = _COMPOSITE | (_along(axis) if axis else {})

    def lower(expression: syntax.Expression) -> Node:
        parts = list(map(lower, expression.parts))
        match expression:
            case syntax.Number(value):
                return number(value)
            case syntax.Name(name):
                return names[name]
            case syntax.Operation(operator):
                return ARITHMETIC[operator](*parts)
            case syntax.Call(syntax.Name(name)):
                return functions[name](*parts) if name in functions else op.apply(name, *parts)
        raise ValueError(f"not a formula: {text}")

    return lower(_parsed(text))
