"""The gamma and beta functions, and the distribution functions built on them."""

import math
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.graph.operations import intervals
from specrunner.graph.operations.entry import (
    NON_NEGATIVE,
    UNIT_INTERVAL,
    Compiled,
    Operation,
    Rule,
    WithNode,
    call,
    per_element,
    unary,
    within,
)
from specrunner.numerics.quadrature.kernel_integral import kernel_integral

_ROOT_HALF = math.sqrt(0.5)
_LEAST_GAMMA_AT = 1.4616321449683623
_GAMMA_DENSITY = "gamma_density(shape, x)"
_BETA_DENSITY = "beta_density(a, b, x)"


def _scipy(name: str, *leading: Any) -> Rule:
    """A function of `scipy.special`, which is imported on first use."""

    def rule(*args: np.ndarray) -> np.ndarray:
        import scipy.special

        return getattr(scipy.special, name)(*leading, *args)

    return rule


def _log_beta(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Infinite where the beta integral diverges."""
    return np.where((a > 0) & (b > 0), _scipy("betaln")(a, b), np.where(np.isnan(a + b), np.nan, np.inf))


def _compiled_log_beta(c: Any, a: Compiled, b: Compiled) -> Compiled:
    # The log gammas of two large numbers cancel, so their difference comes from Stirling's series.
    small, large = c.switch(a < b, a, b), c.switch(a < b, b, a)
    series = small - small * c.log(large) - (a + b - 0.5) * c.log1p(small / large) + small / (12 * large * (a + b))
    direct = c.gammaln(large) - c.gammaln(a + b)
    return c.gammaln(small) + c.switch(large > budgets.STIRLING_SERIES_FROM, series, direct)


def _compiled_log_normal_cdf(c: Any, x: Compiled) -> Compiled:
    below, above = c.minimum(x, 0.0), c.switch(x > 0, x, 0.0)
    left = c.log(c.erfcx(-below * _ROOT_HALF) / 2) - c.sqr(below) / 2
    return c.switch(x > 0, c.log1p(-c.erfc(above * _ROOT_HALF) / 2), left)


def _compiled_t_cdf(c: Any, df: Compiled, x: Compiled) -> Compiled:
    tail = c.betainc(df / 2, 0.5, df / (df + c.sqr(x))) / 2
    return c.switch(x < 0, tail, 1 - tail)


def _cdf(name: str, shapes: tuple[str, ...], density: str, cdf: Rule, **rules: Any) -> Operation:
    """A distribution function of x, or its complement, from its slope along x and its compiled rule."""

    # The slope along a shape has no closed form, so it comes from a difference. HMC stays exact with any force.
    def rule(c: Any, *args: Compiled) -> Compiled:
        held = [*map(c.held, args[:-1]), args[-1]]
        value, slopes = cdf(c, *held), []
        for i, shape in enumerate(args[:-1]):
            step = budgets.CDF_SHAPE_DIFFERENCE_STEP * shape
            slopes.append((shape, (cdf(c, *held[:i], shape + step, *held[i + 1 :]) - value) / step))
        return c.with_slopes(value, (value, 1), *slopes)

    return Operation(
        name,
        (*shapes, "x"),
        compiled=rule,
        series_term_cost=4,
        slopes=(*[None] * len(shapes), density),
        bounds=within(UNIT_INTERVAL),
        **rules,
    )


SPECIAL_FUNCTIONS = (
    unary(
        "gamma",
        "value * digamma(x)",
        numpy=_scipy("gamma"),
        series_term_cost=0.2,
        latex=r"\Gamma(#1)",
        summary="The gamma function: gamma(n + 1) is n factorial.",
        stan="tgamma",
    ),
    unary(
        "lgamma",
        "digamma(x)",
        numpy=_scipy("gammaln"),
        sympy=lambda s, x: s.log(s.gamma(x)),
        compiled=call("gammaln"),
        cost=per_element(15),
        series_term_cost=0.2,
        bounds=intervals.valley(_scipy("gammaln"), _LEAST_GAMMA_AT),
        summary="The logarithm of the gamma function.",
        pymc="pt.gammaln",
    ),
    Operation(
        "lbeta",
        ("a", "b"),
        numpy=_log_beta,
        sympy=lambda s, a, b: s.log(s.beta(a, b)),
        compiled=_compiled_log_beta,
        cost=per_element(15),
        series_term_cost=0.2,
        bounds=lambda a, b: tuple(_log_beta(np.maximum(a[end], 0.0), np.maximum(b[end], 0.0)) for end in (1, 0)),
        slopes=("digamma(a) - digamma(a + b)", "digamma(b) - digamma(a + b)"),
        domain=NON_NEGATIVE,
        pymc="pt.special.betaln",
    ),
    unary(
        "digamma",
        "trigamma(x)",
        bounds=intervals.valley(_scipy("digamma"), 0.0),
        numpy=_scipy("digamma"),
        sympy=lambda s, x: s.polygamma(0, x),
        summary="The derivative of lgamma.",
    ),
    unary(
        "trigamma",
        None,
        numpy=_scipy("polygamma", 1),
        sympy=lambda s, x: s.polygamma(1, x),
        pymc="pt.tri_gamma",
        summary="The derivative of digamma.",
    ),
    _cdf(
        "gammainc",
        ("shape",),
        _GAMMA_DENSITY,
        call("gammainc"),
        numpy=_scipy("gammainc"),
        sympy=lambda s, shape, x: 1 - s.gammaincc(shape, x),
        iterative=True,
        domain=NON_NEGATIVE,
        latex=r"F_{\Gamma}(#2; #1)",
        legend=(r"F_{\Gamma}(z; k)", "the CDF of a gamma distribution with rate 1"),
        stan="gamma_p",
        summary="The CDF at x of a gamma distribution with rate 1.",
    ),
    _cdf(
        "gammaincc",
        ("shape",),
        f"-{_GAMMA_DENSITY}",
        call("gammaincc"),
        numpy=_scipy("gammaincc"),
        sympy=call("gammaincc"),
        iterative=True,
        domain=NON_NEGATIVE,
        stan="gamma_q",
        summary="1 − gammainc(shape, x), accurate far in the tail.",
    ),
    _cdf(
        "betainc",
        ("a", "b"),
        _BETA_DENSITY,
        call("betainc"),
        numpy=_scipy("betainc"),
        sympy=call("betainc"),
        iterative=True,
        domain=UNIT_INTERVAL,
        latex=r"F_{\mathrm{B}}(#3; #1, #2)",
        legend=(r"F_{\mathrm{B}}(z; k, l)", "the CDF of a beta distribution"),
        stan="inc_beta",
        summary="The CDF of Beta(a, b) at x.",
    ),
    _cdf(
        "betaincc",
        ("a", "b"),
        f"-{_BETA_DENSITY}",
        lambda c, a, b, x: c.betainc(b, a, 1 - x),
        numpy=_scipy("betaincc"),
        sympy=lambda s, a, b, x: 1 - s.betainc(a, b, x),
        iterative=True,
        domain=UNIT_INTERVAL,
        pymc="pt.betainc({1}, {0}, 1 - {2})",
        stan="inc_beta({1}, {0}, 1 - {2})",
    ),
    unary(
        "normal_cdf",
        "exp(-x^2 / 2) / sqrt(2 * pi)",
        numpy=_scipy("ndtr"),
        compiled=lambda c, x: c.erfc(-x * _ROOT_HALF) / 2,
        increasing=True,
        inverse="normal_quantile(value)",
        latex=r"\Phi(#1)",
        legend=(r"\Phi", "the standard normal CDF"),
        summary="The standard normal CDF.",
        pymc="pm.math.invprobit",
        stan="Phi",
    ),
    unary(
        "log_normal_cdf",
        "exp(-x^2 / 2 - value) / sqrt(2 * pi)",
        numpy=_scipy("log_ndtr"),
        sympy=lambda s, x: s.log(s.normal_cdf(x)),
        compiled=_compiled_log_normal_cdf,
        increasing=True,
        pymc="pm.logcdf(pm.Normal.dist(), {0})",
        stan="std_normal_lcdf",
    ),
    Operation(
        "normal_quantile",
        ("p",),
        numpy=_scipy("ndtri"),
        sympy=lambda s, p: s.sqrt(2) * s.erfinv(2 * p - 1),
        compiled=lambda c, p: -c.erfcinv(2 * p) / _ROOT_HALF,
        slopes=("exp(value^2 / 2) * sqrt(2 * pi)",),
        increasing=True,
        inverse="normal_cdf(value)",
        domain=UNIT_INTERVAL,
        latex=r"\Phi^{-1}(#1)",
        summary="The inverse of `normal_cdf`.",
        pymc="pm.math.probit",
        stan="inv_Phi",
    ),
    _cdf(
        "t_cdf",
        ("df",),
        "exp(-(df + 1) / 2 * log1p(x^2 / df) - lbeta(df / 2, 1 / 2)) / sqrt(df)",
        _compiled_t_cdf,
        numpy=_scipy("stdtr"),
        sympy=call("t_cdf"),
        latex="F_{t}(#2; #1)",
        legend=(r"F_t(z; k)", "the CDF of Student's t"),
        pymc="pt.exp(pm.logcdf(pm.StudentT.dist({0}), {1}))",
        stan="student_t_cdf({1} | {0}, 0, 1)",
        summary="The CDF of Student's t at x.",
    ),
    # The logarithm of a conjugate kernel's integral, in high precision. The node's `attr` is the kernel's form.
    Operation(
        "kernel",
        ("...",),
        numpy=WithNode(lambda node, *args: kernel_integral(node.attr, args)),
        sympy=WithNode(lambda node, s, *args: s.log_kernel_integral(node.attr, *args)),
        iterative=True,
        pymc=None,
        stan=None,
    ),
)
