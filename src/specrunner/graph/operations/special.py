"""The gamma and beta functions, and the distribution functions built on them."""

import math
from typing import Any

import numpy as np

from specrunner import budgets_operations as budgets
from specrunner.graph.nodes import Node
from specrunner.graph.operations.entry import (
    NON_NEGATIVE,
    UNIT_INTERVAL,
    Operation,
    Rule,
    Tensor,
    WithNode,
    call,
    per_element,
    within,
    without_gradient,
)
from specrunner.numerics.quadrature.kernel_integral import kernel_integral

_ROOT_HALF = math.sqrt(0.5)
_GAMMA_DENSITY = "exp(xlogy(shape - 1, x) - x - lgamma(shape))"
_BETA_DENSITY = "exp(xlogy(a - 1, x) + xlog1py(b - 1, -x) - lbeta(a, b))"


def _scipy(name: str, *leading: Any) -> Rule:
    """A function of `scipy.special`, which is imported on first use."""

    def rule(*args: np.ndarray) -> np.ndarray:
        import scipy.special

        return getattr(scipy.special, name)(*leading, *args)

    return rule


def _log_beta(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Infinite where the beta integral diverges."""
    return np.where((a > 0) & (b > 0), _scipy("betaln")(a, b), np.where(np.isnan(a + b), np.nan, np.inf))


def _tensor_log_beta(pt: Any, a: Tensor, b: Tensor) -> Tensor:
    # The log gammas of two large numbers cancel, so their difference comes from Stirling's series.
    small, large = pt.switch(a < b, a, b), pt.switch(a < b, b, a)
    series = small - small * pt.log(large) - (a + b - 0.5) * pt.log1p(small / large) + small / (12 * large * (a + b))
    direct = pt.gammaln(large) - pt.gammaln(a + b)
    return pt.gammaln(small) + pt.switch(large > budgets.STIRLING_SERIES_FROM, series, direct)


def _tensor_log_normal_cdf(pt: Any, x: Tensor) -> Tensor:
    below, above = pt.minimum(x, 0.0), pt.switch(x > 0, x, 0.0)
    left = pt.log(pt.erfcx(-below * _ROOT_HALF) / 2) - pt.sqr(below) / 2
    return pt.switch(x > 0, pt.log1p(-pt.erfc(above * _ROOT_HALF) / 2), left)


def _tensor_t_cdf(pt: Any, df: Tensor, x: Tensor) -> Tensor:
    tail = pt.betainc(df / 2, np.float64(0.5), df / (df + pt.sqr(x))) / 2
    return pt.switch(x < 0, tail, 1 - tail)


def _shapes_by_differences(cdf: Rule) -> Rule:
    """The PyTensor rule of a CDF whose last argument is the point, and whose others are shapes.

    The slope along a shape has no closed form, so it comes from a difference. HMC stays exact with any force.
    """

    def rule(node: Node, pt: Any, *args: Tensor) -> Tensor:
        held = [without_gradient(arg) for arg in args]
        value = at_shapes = cdf(pt, *held[:-1], args[-1])
        for i, shape in enumerate(node.args[:-1]):
            if shape.unknowns:
                step = budgets.CDF_SHAPE_DIFFERENCE_STEP * held[i]
                slope = (cdf(pt, *held[:i], held[i] + step, *held[i + 1 :]) - at_shapes) / step
                value = value + (args[i] - held[i]) * without_gradient(slope)
        return value

    return WithNode(rule)


SPECIAL_FUNCTIONS = (
    Operation(
        "gamma",
        ("x",),
        numpy=_scipy("gamma"),
        sympy=call("gamma"),
        pytensor=call("gamma"),
        slopes=("value * digamma(x)",),
        latex=r"\Gamma(#1)",
        summary="The gamma function: gamma(n + 1) is n factorial.",
    ),
    Operation(
        "lgamma",
        ("x",),
        numpy=_scipy("gammaln"),
        sympy=lambda s, x: s.log(s.gamma(x)),
        pytensor=call("gammaln"),
        cost=per_element(15),
        slopes=("digamma(x)",),
        summary="The logarithm of the gamma function.",
    ),
    Operation(
        "lbeta",
        ("a", "b"),
        numpy=_log_beta,
        sympy=lambda s, a, b: s.log(s.beta(a, b)),
        pytensor=_tensor_log_beta,
        cost=per_element(15),
        slopes=("digamma(a) - digamma(a + b)", "digamma(b) - digamma(a + b)"),
        domain=NON_NEGATIVE,
    ),
    Operation(
        "digamma",
        ("x",),
        numpy=_scipy("digamma"),
        sympy=lambda s, x: s.polygamma(0, x),
        pytensor=call("digamma"),
        slopes=("trigamma(x)",),
    ),
    Operation(
        "trigamma",
        ("x",),
        numpy=_scipy("polygamma", 1),
        sympy=lambda s, x: s.polygamma(1, x),
        pytensor=call("tri_gamma"),
    ),
    Operation(
        "gammainc",
        ("shape", "x"),
        numpy=_scipy("gammainc"),
        sympy=lambda s, shape, x: 1 - s.gammaincc(shape, x),
        pytensor=_shapes_by_differences(call("gammainc")),
        iterative=True,
        slopes=(None, _GAMMA_DENSITY),
        domain=NON_NEGATIVE,
        bounds=within(UNIT_INTERVAL),
        latex=r"F_{\Gamma}(#2; #1)",
        legend=(r"F_{\Gamma}(z; k)", "the CDF of a gamma distribution with rate 1"),
    ),
    Operation(
        "gammaincc",
        ("shape", "x"),
        numpy=_scipy("gammaincc"),
        sympy=call("gammaincc"),
        pytensor=_shapes_by_differences(call("gammaincc")),
        iterative=True,
        slopes=(None, f"-{_GAMMA_DENSITY}"),
        domain=NON_NEGATIVE,
        bounds=within(UNIT_INTERVAL),
    ),
    Operation(
        "betainc",
        ("a", "b", "x"),
        numpy=_scipy("betainc"),
        sympy=call("betainc"),
        pytensor=_shapes_by_differences(call("betainc")),
        iterative=True,
        slopes=(None, None, _BETA_DENSITY),
        domain=UNIT_INTERVAL,
        bounds=within(UNIT_INTERVAL),
        latex=r"F_{\mathrm{B}}(#3; #1, #2)",
        legend=(r"F_{\mathrm{B}}(z; k, l)", "the CDF of a beta distribution"),
    ),
    Operation(
        "betaincc",
        ("a", "b", "x"),
        numpy=_scipy("betaincc"),
        sympy=lambda s, a, b, x: 1 - s.betainc(a, b, x),
        pytensor=_shapes_by_differences(lambda pt, a, b, x: pt.betainc(b, a, 1 - x)),
        iterative=True,
        slopes=(None, None, f"-{_BETA_DENSITY}"),
        domain=UNIT_INTERVAL,
        bounds=within(UNIT_INTERVAL),
    ),
    Operation(
        "normal_cdf",
        ("x",),
        numpy=_scipy("ndtr"),
        sympy=call("normal_cdf"),
        pytensor=lambda pt, x: pt.erfc(-x * _ROOT_HALF) / 2,
        slopes=("exp(-x^2 / 2) / sqrt(2 * pi)",),
        increasing=True,
        inverse="normal_quantile(value)",
        latex=r"\Phi(#1)",
        legend=(r"\Phi", "the standard normal CDF"),
        summary="The standard normal CDF.",
    ),
    Operation(
        "log_normal_cdf",
        ("x",),
        numpy=_scipy("log_ndtr"),
        sympy=lambda s, x: s.log(s.normal_cdf(x)),
        pytensor=_tensor_log_normal_cdf,
        slopes=("exp(-x^2 / 2 - value) / sqrt(2 * pi)",),
        increasing=True,
    ),
    Operation(
        "normal_quantile",
        ("p",),
        numpy=_scipy("ndtri"),
        sympy=lambda s, p: s.sqrt(2) * s.erfinv(2 * p - 1),
        pytensor=lambda pt, p: -pt.erfcinv(2 * p) / _ROOT_HALF,
        slopes=("exp(value^2 / 2) * sqrt(2 * pi)",),
        increasing=True,
        inverse="normal_cdf(value)",
        domain=UNIT_INTERVAL,
        latex=r"\Phi^{-1}(#1)",
        summary="The inverse of `normal_cdf`.",
    ),
    Operation(
        "t_cdf",
        ("df", "x"),
        numpy=_scipy("stdtr"),
        sympy=call("t_cdf"),
        pytensor=_shapes_by_differences(_tensor_t_cdf),
        slopes=(None, "exp(-(df + 1) / 2 * log1p(x^2 / df) - lbeta(df / 2, 1 / 2)) / sqrt(df)"),
        bounds=within(UNIT_INTERVAL),
        latex="F_{t}(#2; #1)",
        legend=(r"F_t(z; k)", "the CDF of Student's t"),
    ),
    # The logarithm of a conjugate kernel's integral, in high precision. The node's `attr` is the kernel's form.
    Operation(
        "kernel",
        ("...",),
        numpy=WithNode(lambda node, *args: kernel_integral(node.attr, args)),
        sympy=WithNode(lambda node, s, *args: s.log_kernel_integral(node.attr, *args)),
        iterative=True,
    ),
)
