"""Sums, products and powers, and the elementary functions."""

from fractions import Fraction
from typing import Any

import numpy as np

from specrunner.graph.nodes import MINUS_ONE, Node
from specrunner.graph.operations import intervals
from specrunner.graph.operations.entry import (
    NON_NEGATIVE,
    Operation,
    Tensor,
    WithNode,
    call,
    per_element,
    within,
    without_gradient,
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


def _tensor_power(node: Node, pt: Any, base: Tensor, exponent: Tensor) -> Tensor:
    p = node.args[1].attr if node.args[1].op == "number" else None
    if p is None or abs(p) not in (Fraction(1, 2), 1, 2):
        return base**exponent
    if abs(p) != 1:
        base = pt.sqr(base) if abs(p) == 2 else pt.sqrt(base)
    return base if p > 0 else 1.0 / base


def _tensor_logaddexp(pt: Any, a: Tensor, b: Tensor) -> Tensor:
    level = without_gradient(pt.maximum(pt.maximum(a, b), -1e300))
    return level + pt.log(pt.exp(a - level) + pt.exp(b - level))


ARITHMETIC = (
    Operation(
        "add",
        ("a", "b"),
        numpy=np.add,
        sympy=lambda s, a, b: a + b,
        pytensor=call("add"),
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
        pytensor=WithNode(lambda node, pt, a, b: -b if node.args[0] is MINUS_ONE else a * b),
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
        pytensor=lambda pt, weight, x: pt.switch(pt.eq(weight, 0), 0.0, weight * x),
        cost=per_element(1),
        slopes=("x", "weight"),
        linearity="bilinear",
        bounds=intervals.product,
    ),
    Operation(
        "pow",
        ("x", "p"),
        numpy=_power,
        sympy=call("power"),
        pytensor=WithNode(_tensor_power),
        slopes=("p * x^(p - 1)", "value * log(x)"),
        bounds=intervals.power,
    ),
    Operation(
        "exp",
        ("x",),
        numpy=np.exp,
        sympy=call("exp"),
        pytensor=call("exp"),
        slopes=("value",),
        increasing=True,
        inverse="log(value)",
        latex=r"\exp(#1)",
        summary="e to the power x.",
    ),
    Operation(
        "expm1",
        ("x",),
        numpy=np.expm1,
        sympy=lambda s, x: s.exp(x) - 1,
        pytensor=call("expm1"),
        slopes=("exp(x)",),
        increasing=True,
        inverse="log1p(value)",
    ),
    Operation(
        "log",
        ("x",),
        numpy=np.log,
        sympy=call("log"),
        pytensor=call("log"),
        slopes=("1 / x",),
        increasing=True,
        inverse="exp(value)",
        domain=NON_NEGATIVE,
        latex=r"\log(#1)",
        summary="The natural logarithm.",
    ),
    Operation(
        "log1p",
        ("x",),
        numpy=np.log1p,
        sympy=lambda s, x: s.log(1 + x),
        pytensor=call("log1p"),
        slopes=("1 / (1 + x)",),
        increasing=True,
        inverse="expm1(value)",
        domain=(-1.0, np.inf),
        summary="log(1 + x), accurate for small x.",
    ),
    # The logarithm of one factor of a positive product.
    Operation(
        "logabs",
        ("x",),
        numpy=lambda x: np.log(np.abs(x)),
        sympy=lambda s, x: s.log(s.Abs(x)),
        pytensor=lambda pt, x: pt.log(pt.abs(x)),
        slopes=("1 / x",),
        bounds=lambda x: np.log(intervals.magnitude(x)),
    ),
    Operation(
        "logaddexp",
        ("a", "b"),
        numpy=np.logaddexp,
        sympy=lambda s, a, b: s.log(s.exp(a) + s.exp(b)),
        pytensor=_tensor_logaddexp,
        slopes=("exp(a - value)", "exp(b - value)"),
        increasing=True,
    ),
    Operation(
        "softplus",
        ("x",),
        numpy=elementary.softplus,
        sympy=lambda s, x: s.log(1 + s.exp(x)),
        pytensor=call("softplus"),
        slopes=("invlogit(x)",),
        increasing=True,
        inverse="log(expm1(value))",
    ),
    Operation(
        "invlogit",
        ("x",),
        numpy=elementary.invlogit,
        sympy=lambda s, x: s.power(1 + s.exp(-x), -1),
        pytensor=call("sigmoid"),
        slopes=("value * invlogit(-x)",),
        increasing=True,
        inverse="log(value) - log1p(-value)",
        summary="1 / (1 + exp(−x)).",
    ),
    Operation(
        "sin",
        ("x",),
        numpy=np.sin,
        sympy=call("sin"),
        pytensor=call("sin"),
        slopes=("cos(x)",),
        bounds=within((-1.0, 1.0)),
        latex=r"\sin(#1)",
        summary="The sine, of radians.",
    ),
    Operation(
        "cos",
        ("x",),
        numpy=np.cos,
        sympy=call("cos"),
        pytensor=call("cos"),
        slopes=("-sin(x)",),
        bounds=within((-1.0, 1.0)),
        latex=r"\cos(#1)",
        summary="The cosine, of radians.",
    ),
    Operation(
        "arctan",
        ("x",),
        numpy=np.arctan,
        sympy=call("atan"),
        pytensor=call("arctan"),
        slopes=("1 / (1 + x^2)",),
        increasing=True,
        latex=r"\arctan(#1)",
    ),
)
