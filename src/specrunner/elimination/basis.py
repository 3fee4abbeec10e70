"""An expression collected against the basis t^p, log t, log(1 − t) and logs of polynomials in t."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import always_zero
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rebuild
from specrunner.graph.bounds import value_bounds
from specrunner.graph.derivatives import LINEAR
from specrunner.graph.evaluation import constant_value
from specrunner.graph.logarithms import log_of_product
from specrunner.graph.nodes import ONE, ZERO, Node
from specrunner.graph.operations import OPERATIONS

LOG, LOG_COMPLEMENT = "log t", "log(1 - t)"
CONSTANT = Fraction(0)

# A power of t, one of the two logs, or the coefficients (lowest power first) of a polynomial whose log is meant.
type Basis = Fraction | str | tuple[Node, ...]
type Coefficients = dict[Basis, Node]


class NotInBasis(Exception):
    """The expression has a part that no combination of the basis gives."""


def collect_coefficients(root: Node, t: Node, positive: bool) -> Coefficients:
    """The coefficient of each basis function in an expression, or `NotInBasis`.

    `t` is a variable or one access to it, and `positive` says that t > 0.
    """
    (variable,) = t.unknowns

    @cache
    def visit(node: Node) -> Coefficients:
        if variable not in node.unknowns:
            return {CONSTANT: node}
        if node is t:
            return {Fraction(1): ONE}
        return {basis: value for basis, value in of_operation(node).items() if not always_zero(value)}

    def of_operation(node: Node) -> Coefficients:
        args = node.args
        if node.op in op.MARKERS or node.op == "broadcast" or (node.op == "abs" and value_bounds(args[0])[0] >= 0):
            return visit(args[0])
        match node.op:
            case "add":
                return _sum(*map(visit, args))
            case "mul" | "scaled":
                return _product(visit(args[0]), visit(args[1]))
            case "pow" if variable not in args[1].unknowns:
                return _power(visit(args[0]), args[1], positive)
            case "log" | "logabs":
                return of_logarithm(args[0])
            case "log1p":
                return of_logarithm(op.add(ONE, args[0]))
            case "exp" if set(visit(args[0])) <= {CONSTANT, LOG}:
                inner = visit(args[0])
                return {_exponent(inner.get(LOG, ZERO)): op.exp(inner.get(CONSTANT, ZERO))}
            case "where" if variable not in args[0].unknowns:
                a, b = visit(args[1]), visit(args[2])
                return {basis: op.where(args[0], a.get(basis, ZERO), b.get(basis, ZERO)) for basis in a | b}
        if variable.axes:
            raise NotInBasis
        return of_array_operation(node)

    def of_logarithm(u: Node) -> Coefficients:
        if op.without_broadcast(u).op in ("mul", "pow", "exp"):
            return visit(log_of_product(op.without_broadcast(u)))
        return _logarithm(visit(u), positive)

    def of_array_operation(node: Node) -> Coefficients:
        """For a scalar t: linear operations act on each coefficient, and homogeneous ones on that of a single power."""

        def rebuilt(*parts: Node) -> Node:
            spread = (op.spread(part, arg.axes) for part, arg in zip(parts, node.args, strict=False))
            return rebuild(node, (*spread, *node.args[len(parts) :]))

        degree = OPERATIONS[node.op].degree
        if degree is not None:
            form = visit(node.args[0])
            p = _single_power(form)
            if p is None or not positive:
                raise NotInBasis
            return {p * Fraction(degree): rebuilt(form[p])}
        if node.op == "dot":
            return _product(visit(node.args[0]), visit(node.args[1]), rebuilt)
        if node.op not in LINEAR | {"gather", "scatter"}:
            raise NotInBasis
        operands = node.args if node.op == "concat" else node.args[:1]
        forms = [{basis: x for basis, x in visit(arg).items() if not always_zero(x)} for arg in operands]
        bases = list(dict.fromkeys(basis for form in forms for basis in form))
        if any(isinstance(basis, tuple) for basis in bases):
            raise NotInBasis
        return {basis: rebuilt(*(form.get(basis, ZERO) for form in forms)) for basis in bases}

    return visit(root)


def _sum(a: Coefficients, b: Coefficients) -> Coefficients:
    return {basis: op.add(a.get(basis, ZERO), b.get(basis, ZERO)) for basis in a | b}


def _product(a: Coefficients, b: Coefficients, times: Callable[[Node, Node], Node] = op.scaled) -> Coefficients:
    result: Coefficients = {}
    for left, x in a.items():
        for right, y in b.items():
            if isinstance(left, Fraction) and isinstance(right, Fraction):
                basis: Basis = left + right
            elif CONSTANT in (left, right):
                basis = right if left == CONSTANT else left
            else:
                raise NotInBasis
            result[basis] = op.add(result.get(basis, ZERO), times(x, y))
    if len(result) > 4 * budgets.POLYNOMIAL_DEGREE:
        raise NotInBasis
    return result


def _single_power(form: Coefficients) -> Fraction | None:
    """p, if the form is a multiple of t^p."""
    basis = next(iter(form), None)
    return basis if len(form) == 1 and isinstance(basis, Fraction) else None


def _exponent(node: Node) -> Fraction:
    """The one finite number that a constant holds at every element."""
    exact = op.rational(op.without_broadcast(node))
    if exact is not None:
        return exact
    if node.unknowns:
        raise NotInBasis
    values = np.unique(constant_value(node))
    if len(values) != 1 or not np.isfinite(values[0]):
        raise NotInBasis
    return Fraction(repr(float(values[0])))


def _power(base: Coefficients, exponent: Node, positive: bool) -> Coefficients:
    p = _exponent(exponent)
    q = _single_power(base)
    if q is not None and (positive or p.denominator == 1):
        return {p * q: op.power(base[q], p)}
    if p.denominator > 1 or not 0 <= p <= budgets.POLYNOMIAL_DEGREE:
        raise NotInBasis
    result: Coefficients = {CONSTANT: ONE}
    for _ in range(int(p)):
        result = _product(result, base)
    return result


def _logarithm(form: Coefficients, positive: bool) -> Coefficients:
    """The logarithm of a sum of powers of t, with the lowest power factored out."""
    powers = sorted(basis for basis in form if isinstance(basis, Fraction))
    if len(powers) < len(form) or not powers:
        raise NotInBasis
    lowest, span = powers[0], powers[-1] - powers[0]
    result: Coefficients = {LOG: op.as_node(lowest)} if lowest else {}
    size = op.apply("logabs", form[lowest]) if value_bounds(form[lowest])[0] < 0 else op.log(form[lowest])
    if span == 0:
        return result | {CONSTANT: size}
    if any((p - lowest).denominator > 1 for p in powers) or span > budgets.POLYNOMIAL_DEGREE:
        raise NotInBasis
    coefficients = tuple(form.get(lowest + k, ZERO) for k in range(int(span) + 1))
    if span == 1 and positive and (op.neg(coefficients[0]) is coefficients[1] or always_zero(op.add(*coefficients))):
        return result | {CONSTANT: size, LOG_COMPLEMENT: ONE}
    return result | {coefficients: ONE}
