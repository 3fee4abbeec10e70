"""Graphs from the formulas in our own tables of distributions, functions and operations."""

from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import diagonal, dot, matrix_function, rename, select, total
from specrunner.graph.axes import Axis
from specrunner.graph.nodes import INFINITY, ONE, PI, ZERO, Node, number, positions, walk
from specrunner.graph.operations import OPERATIONS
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
    "choose": lambda n, k: op.exp(_COMPOSITE["lchoose"](n, k)),
    "B": lambda a, b: op.exp(op.apply("lbeta", a, b)),
}


def log_determinant(matrix: Node, axis: Axis) -> Node:
    """log det of a positive definite matrix that lies along `axis` and its twin."""
    root = matrix_function("cholesky", matrix, axis, axis.twin)
    return op.mul(2, total(op.log(diagonal(root, axis)), [axis]))


def _multivariate_functions(axis: Axis) -> dict[str, Callable[..., Node]]:
    """The functions that a formula may call on vectors and matrices along this axis."""

    def whitened(covariance: Node, vector: Node) -> Node:
        root = matrix_function("cholesky", covariance, axis, axis.twin)
        return dot(matrix_function("inverse", root, axis, axis.twin), rename(vector, {axis: axis.twin}), axis.twin)

    def log_multivariate_gamma(a: Node) -> Node:
        terms = op.apply("lgamma", op.sub(a, op.div(positions(axis), 2)))
        return op.add(op.mul(len(axis) * (len(axis) - 1) / 4, op.log(PI)), total(terms, [axis]))

    return {
        "lmgamma": log_multivariate_gamma,
        "trace": lambda a, b: total(op.mul(a, b), [axis, axis.twin]),  # of the product of two symmetric matrices
        "diagonal": lambda x: diagonal(x, axis),
        "diagonals": lambda x: op.mul(diagonal(x, axis), select(x, {axis: positions(axis.twin)})),
        "sum": lambda x: total(x, [axis]),
        "inverse": lambda matrix: matrix_function("inverse", matrix, axis, axis.twin),
        "logdet": lambda matrix: log_determinant(matrix, axis),
        "whitened": whitened,
    }


_parsed = cache(parse)


def formula(text: str | syntax.Expression, values: Mapping[str, Node], axis: Axis | None = None) -> Node:
    """The graph of a formula whose names have these values. `axis` is the one that a multivariate family spans."""
    names, functions = {**CONSTANTS, **values}, _COMPOSITE
    if axis:
        names = {"size": number(len(axis)), "position": positions(axis), **names}
        functions = _COMPOSITE | _multivariate_functions(axis)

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

    return lower(_parsed(text) if isinstance(text, str) else text)


def rule_formula(text: str, node: Node) -> Node:
    """A formula from the entry of the node's operation, in which the arguments have their names."""
    return formula(text, {"value": node, **dict(zip(OPERATIONS[node.op].arguments, node.args, strict=True))})


def may_be_flat(f: Node) -> bool:
    """Whether f may be constant over a range of its unknowns. An absolute value can be so only as in x + abs(x)."""
    nodes = [node for node in walk([f]) if node.args and node.unknowns]
    rough = {node.op for node in nodes if OPERATIONS[node.op].smoothness != "smooth"}
    if rough != {"abs"}:
        return bool(rough)
    sums = [node for node in nodes if node.op == "add" and node.args[0].unknowns & node.args[1].unknowns]
    sums += [node for node in nodes if node.op in ("sum", "dot", "cumsum")]
    return any(node.op == "abs" and node.unknowns for node in walk(sums))


def branches_of(node: Node) -> tuple[Node, Node, Node] | None:
    """A comparison or a corner as a test, the value where it holds, and the value where it fails; else None."""
    operation = OPERATIONS.get(node.op)
    if operation and operation.sign:
        return node, ONE, ZERO
    if not (operation and operation.branches):
        return None
    test, if_true, if_false = (rule_formula(text, node) for text in operation.branches)
    return test, if_true, if_false


def inverse_at(node: Node, level: Node) -> Node | None:
    """The argument at which the node's increasing function reaches `level`; None if it has no inverse.

    A level beyond the function's range gives that end of its domain.
    """
    operation = OPERATIONS[node.op]
    if operation.inverse is None:
        return None
    with np.errstate(all="ignore"):
        least, greatest = map(float, operation.numpy(np.array(operation.domain)))
    reached = op.apply("minimum", op.apply("maximum", level, least), greatest)
    return formula(operation.inverse, {"value": reached})
