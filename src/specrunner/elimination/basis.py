"""An expression collected against the basis t^p, log t, log(1 − t) and logs of polynomials in t."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache

import numpy as np

from specrunner.elimination.factors import never
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rebuild
from specrunner.graph.bounds import extent
from specrunner.graph.derivatives import LINEAR
from specrunner.graph.evaluation import constant_value
from specrunner.graph.logarithms import log_of_product
from specrunner.graph.nodes import ONE, ZERO, Node

LOG, LOG_COMPLEMENT = "log t", "log(1 - t)"
CONSTANT = Fraction(0)

# A power of t, one of the two logs, or the coefficients (lowest power first) of a polynomial whose log is meant.
type Basis = Fraction | str | tuple[Node, ...]
type Form = dict[Basis, Node]

_HIGHEST_EXPANSION = 24
_DEGREES = {"triangular": Fraction(1), "inverse": Fraction(-1), "cholesky": Fraction(1, 2)}


class NotInBasis(Exception):
    """The expression has a part that no combination of the basis gives."""


def collect(root: Node, t: Node, positive: bool) -> Form:
    """The coefficient of each basis function. `t` is a variable or one pick from it, and `positive` says that t > 0."""
    (variable,) = t.unknowns

    @cache
    def visit(node: Node) -> Form:
        if variable not in node.unknowns:
            return {CONSTANT: node}
        if node is t:
            return {Fraction(1): ONE}
        return {basis: value for basis, value in of_operation(node).items() if not never(value)}

    def of_operation(node: Node) -> Form:
        args = node.args
        if node.op in op.MARKERS or node.op == "broadcast" or (node.op == "abs" and extent(args[0])[0] >= 0):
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
            case "exp" if set(inner := visit(args[0])) <= {CONSTANT, LOG}:
                return {_exponent(inner.get(LOG, ZERO)): op.exp(inner.get(CONSTANT, ZERO))}
            case "where" if variable not in args[0].unknowns:
                a, b = visit(args[1]), visit(args[2])
                return {basis: op.where(args[0], a.get(basis, ZERO), b.get(basis, ZERO)) for basis in a | b}
        if variable.axes:
            raise NotInBasis
        return of_structure(node)

    def of_logarithm(u: Node) -> Form:
        if op.bare(u).op in ("mul", "pow", "exp"):
            return visit(log_of_product(op.bare(u)))
        return _logarithm(visit(u), positive)

    def of_structure(node: Node) -> Form:
        """A scalar passes through linear operations, and its single powers through factorisations and inversion."""
        moving = [arg for arg in node.args if variable in arg.unknowns]
        if node.op in _DEGREES:
            if len(form := visit(moving[0])) != 1 or not isinstance(p := next(iter(form)), Fraction) or not positive:
                raise NotInBasis
            return {p * _DEGREES[node.op]: rebuild(node, (op.spread(form[p], moving[0].axes),))}
        if node.op not in LINEAR | {"gather", "scatter", "dot"}:
            raise NotInBasis
        if node.op == "dot":
            left, right = map(visit, node.args)
            return _product(
                left,
                right,
                lambda a, b: rebuild(node, (op.spread(a, node.args[0].axes), op.spread(b, node.args[1].axes))),
            )
        operands = node.args if node.op == "concat" else node.args[:1]
        forms = [{basis: x for basis, x in visit(arg).items() if not never(x)} for arg in operands]
        bases = list(dict.fromkeys(basis for form in forms for basis in form))
        if any(isinstance(basis, tuple) for basis in bases):
            raise NotInBasis
        parts = {
            b: [op.spread(form.get(b, ZERO), arg.axes) for form, arg in zip(forms, operands, strict=True)]
            for b in bases
        }
        return {basis: rebuild(node, (*parts[basis], *node.args[len(operands) :])) for basis in bases}

    return visit(root)


def _sum(a: Form, b: Form) -> Form:
    return {basis: op.add(a.get(basis, ZERO), b.get(basis, ZERO)) for basis in a | b}


def _product(a: Form, b: Form, times: Callable[[Node, Node], Node] = op.scaled) -> Form:
    found: Form = {}
    for left, x in a.items():
        for right, y in b.items():
            if isinstance(left, Fraction) and isinstance(right, Fraction):
                basis: Basis = left + right
            elif CONSTANT in (left, right):
                basis = right if left == CONSTANT else left
            else:
                raise NotInBasis
            found[basis] = op.add(found.get(basis, ZERO), times(x, y))
    if len(found) > 4 * _HIGHEST_EXPANSION:
        raise NotInBasis
    return found


def _exponent(node: Node) -> Fraction:
    if (p := op.rational(op.bare(node))) is not None:
        return p
    if node.unknowns or len(values := np.unique(constant_value(node))) != 1 or not np.isfinite(values[0]):
        raise NotInBasis
    return Fraction(repr(float(values[0])))


def _power(base: Form, exponent: Node, positive: bool) -> Form:
    p = _exponent(exponent)
    if len(base) == 1 and isinstance(q := next(iter(base)), Fraction) and (positive or p.denominator == 1):
        return {p * q: op.power(base[q], p)}
    if p.denominator > 1 or not 0 <= p <= _HIGHEST_EXPANSION:
        raise NotInBasis
    found: Form = {CONSTANT: ONE}
    for _ in range(int(p)):
        found = _product(found, base)
    return found


def _logarithm(form: Form, positive: bool) -> Form:
    powers = sorted(basis for basis in form if isinstance(basis, Fraction))
    if len(powers) < len(form) or not powers:
        raise NotInBasis
    lowest, span = powers[0], powers[-1] - powers[0]
    found: Form = {LOG: op.as_node(lowest)} if lowest else {}
    size = op.apply("logabs", form[lowest]) if extent(form[lowest])[0] < 0 else op.log(form[lowest])
    if span == 0:
        return found | {CONSTANT: size}
    if any((p - lowest).denominator > 1 for p in powers) or span > _HIGHEST_EXPANSION:
        raise NotInBasis
    coefficients = tuple(form.get(lowest + k, ZERO) for k in range(int(span) + 1))
    if span == 1 and positive and (op.neg(coefficients[0]) is coefficients[1] or never(op.add(*coefficients))):
        return found | {CONSTANT: size, LOG_COMPLEMENT: ONE}
    return found | {coefficients: ONE}
