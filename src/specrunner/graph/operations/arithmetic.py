"""Sums, products and powers, and the elementary functions."""

from fractions import Fraction
from typing import Any

import numpy as np

from specrunner.graph.nodes import MINUS_ONE, Node
from specrunner.graph.operations import intervals
from specrunner.graph.operations.entry import (
    NON_NEGATIVE,
    Compiled,
    Operation,
    WithNode,
    call,
    per_element,
    unary,
)
from specrunner.numerics import elementary


def _scaled(weight: np.ndarray, x: np.ndarray) -> np.ndarray:
    product = weight * x
    return np.where(weight == 0, 0.0, product) if np.isnan(np.sum(product)) else product


def _power(base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    # NumPy has quick loops for some scalar exponents.
    if exponent.size == 1 and exponent.ndim <= base.ndim:
        p = exponent.item()
        return 1 / np.square(base) if p == -2 else np.asarray(base) ** p
    return np.power(base, exponent)


def _compiled_power(node: Node, c: Any, base: Compiled, exponent: Compiled) -> Compiled:
    p = node.args[1].attr if node.args[1].op == "number" else None
    if p is None or abs(p) not in (Fraction(1, 2), 1, 2):
        return base**exponent
    if abs(p) != 1:
        base = c.sqr(base) if abs(p) == 2 else c.sqrt(base)
    return base if p > 0 else 1.0 / base


ARITHMETIC = (
    Operation(
        "add",
        ("a", "b"),
        numpy=np.add,
        sympy=lambda s, a, b: a + b,
        compiled=call("add"),
        cost=per_element(1),
        slopes=("1", "1"),
        linearity="linear",
        increasing=True,
    ),
    Operation(
        "mul",
        ("a", "b"),
        numpy=np.multiply,
        sympy=lambda s, a, b: a * b,
        compiled=WithNode(lambda node, c, a, b: -b if node.args[0] is MINUS_ONE else a * b),
        cost=per_element(1),
        slopes=("b", "a"),
        linearity="bilinear",
        bounds=intervals.product,
    ),
    # weight * x, but 0 where the weight is 0, even if x is infinite or undefined.
    Operation(
        "scaled",
        ("weight", "x"),
        numpy=_scaled,
        sympy=lambda s, weight, x: weight if weight == 0 else weight * x,
        compiled=lambda c, weight, x: c.switch(c.eq(weight, 0), 0.0, weight * x),
        cost=per_element(1),
        slopes=("x", "weight"),
        linearity="bilinear",
        bounds=intervals.product,
        pymc="pt.switch(pt.eq({0}, 0), 0, {0} * {1})",
        stan="({0} == 0 ? 0 : {0} * {1})",
    ),
    Operation(
        "pow",
        ("x", "p"),
        numpy=_power,
        sympy=call("power"),
        compiled=WithNode(_compiled_power),
        slopes=("p * x^(p - 1)", "value * log(x)"),
        bounds=intervals.power,
    ),
    unary("exp", "value", increasing=True, inverse="log(value)", latex=r"\exp(#1)", summary="e to the power x."),
    unary("expm1", "exp(x)", sympy=lambda s, x: s.exp(x) - 1, increasing=True, inverse="log1p(value)"),
    unary(
        "log",
        "1 / x",
        increasing=True,
        inverse="exp(value)",
        domain=NON_NEGATIVE,
        latex=r"\log(#1)",
        summary="The natural logarithm.",
    ),
    unary(
        "log1p",
        "1 / (1 + x)",
        sympy=lambda s, x: s.log(1 + x),
        increasing=True,
        inverse="expm1(value)",
        domain=(-1.0, np.inf),
        summary="log(1 + x), accurate for small x.",
    ),
    # The logarithm of one factor of a positive product.
    unary(
        "logabs",
        "1 / x",
        numpy=lambda x: np.log(np.abs(x)),
        sympy=lambda s, x: s.log(s.Abs(x)),
        compiled=lambda c, x: c.log(c.abs(x)),
        bounds=lambda x: np.log(intervals.magnitude(x)),
        pymc="pt.log(pt.abs({0}))",
        stan="log(abs({0}))",
    ),
    Operation(
        "logaddexp",
        ("a", "b"),
        numpy=np.logaddexp,
        sympy=lambda s, a, b: s.log(s.exp(a) + s.exp(b)),
        compiled=call("logaddexp"),
        slopes=("exp(a - value)", "exp(b - value)"),
        increasing=True,
        stan="log_sum_exp",
    ),
    # log(exp(a) − exp(b))
    Operation(
        "logsubexp",
        ("a", "b"),
        numpy=lambda a, b: a + np.log(-np.expm1(b - np.maximum(a, -1e300))),
        sympy=lambda s, a, b: s.log(s.exp(a) - s.exp(b)),
        compiled=lambda c, a, b: a + c.log(-c.expm1(b - c.maximum(a, -1e300))),
        slopes=("exp(a - value)", "-exp(b - value)"),
        bounds=lambda a, b: tuple(x + np.log(-np.expm1(np.minimum(y - x, 0))) for x, y in zip(a, b[::-1], strict=True)),
        pymc="pm.math.logdiffexp",
        stan="log_diff_exp",
    ),
    unary(
        "softplus",
        "invlogit(x)",
        numpy=elementary.softplus,
        sympy=lambda s, x: s.log(1 + s.exp(x)),
        increasing=True,
        inverse="value + log(-expm1(-value))",
        stan="log1p_exp",
    ),
    unary(
        "invlogit",
        "value * invlogit(-x)",
        numpy=elementary.invlogit,
        sympy=lambda s, x: s.power(1 + s.exp(-x), -1),
        compiled=call("sigmoid"),
        increasing=True,
        inverse="log(value) - log1p(-value)",
        summary="1 / (1 + exp(−x)).",
        pymc="pt.sigmoid",
        stan="inv_logit",
    ),
    unary(
        "sin",
        "cos(x)",
        bounds=lambda x: intervals.cosine(x, np.pi / 2),
        latex=r"\sin(#1)",
        summary="The sine, of radians.",
    ),
    unary("cos", "-sin(x)", bounds=intervals.cosine, latex=r"\cos(#1)", summary="The cosine, of radians."),
    unary(
        "arctan",
        "1 / (1 + x^2)",
        sympy=call("atan"),
        increasing=True,
        latex=r"\arctan(#1)",
        stan="atan",
        summary="The inverse tangent, in radians.",
    ),
    unary(
        "tanh",
        "4 * invlogit(2 * x) * invlogit(-2 * x)",
        increasing=True,
        inverse="(log1p(value) - log1p(-value)) / 2",
        latex=r"\tanh(#1)",
        summary="The hyperbolic tangent.",
    ),
)
