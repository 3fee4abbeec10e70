"""The logarithms of gamma and beta tails, at a point given by its log or logit, so that nothing rounds to 0 or 1.

Each rule is written once for NumPy and the compiler: the library's own CDF while that is a normal float, and beyond
it the density times a continued fraction (DLMF 8.9.1, 8.9.2 and 8.17.22).
"""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.graph.operations.entry import Compiled, Operation, Rule, within
from specrunner.numerics import elementary

_LEAST_LOG = -650.0  # a tail, or its argument, is still a normal float at this logarithm


def _fraction(first: Compiled, step: Callable[[int], tuple[Compiled, Compiled]]) -> Compiled:
    """first + a₁ / (b₁ + a₂ / (b₂ + ...)), where `step(k)` gives aₖ and bₖ."""
    rest = 0.0
    for k in range(budgets.TAIL_FRACTION_TERMS, 0, -1):
        numerator, denominator = step(k)
        rest = numerator / (denominator + rest)
    return first + rest


def _gamma_density(m: Any, shape: Compiled, z: Compiled) -> Compiled:
    """The log density of the logarithm of a gamma variable."""
    return shape * z - m.exp(z) - m.gammaln(shape)


def _beta_density(m: Any, a: Compiled, b: Compiled, z: Compiled) -> Compiled:
    """The log density of the logit of a beta variable."""
    return -a * m.softplus(-z) - b * m.softplus(z) - m.gammaln(a) - m.gammaln(b) + m.gammaln(a + b)


def _far_gamma_below(m: Any, shape: Compiled, z: Compiled) -> Compiled:
    x = m.exp(z)
    fraction = _fraction(shape, lambda k: (-(shape + k // 2) * x if k % 2 else k // 2 * x, shape + k))
    return _gamma_density(m, shape, z) - m.log(fraction)


def _far_gamma_above(m: Any, shape: Compiled, z: Compiled) -> Compiled:
    start = m.exp(z) + 1 - shape
    return _gamma_density(m, shape, z) - m.log(_fraction(start, lambda k: (k * (shape - k), start + 2 * k)))


def _far_beta_below(m: Any, a: Compiled, b: Compiled, z: Compiled) -> Compiled:
    x = m.exp(-m.softplus(-z))

    def step(k: int) -> tuple[Compiled, Compiled]:
        j = k // 2
        return (-(a + j) * (a + b + j) if k % 2 else j * (b - j)) * x / ((a + k - 1) * (a + k)), 1.0

    return _beta_density(m, a, b, z) - m.log(a * _fraction(1.0, step))


def _gamma_below(m: Any, shape: Compiled, z: Compiled) -> Compiled:
    near = m.log(m.gammainc(shape, m.exp(z)))
    return m.rarely((near < _LEAST_LOG) | (z < _LEAST_LOG), lambda: _far_gamma_below(m, shape, z), near)


def _gamma_above(m: Any, shape: Compiled, z: Compiled) -> Compiled:
    near = m.log(m.gammaincc(shape, m.exp(z)))
    value = m.rarely(near < _LEAST_LOG, lambda: _far_gamma_above(m, shape, z), near)
    value = m.rarely(z > -_LEAST_LOG, lambda: -m.exp(z), value)
    return m.rarely(z < _LEAST_LOG, lambda: m.log(-m.expm1(shape * z - m.gammaln(shape + 1))), value)


def _beta_below(m: Any, a: Compiled, b: Compiled, z: Compiled) -> Compiled:
    near = m.log(m.beta_below(a, b, z))
    value = m.rarely((near < _LEAST_LOG) | (z < _LEAST_LOG), lambda: _far_beta_below(m, a, b, z), near)
    return m.rarely(z > -_LEAST_LOG, lambda: m.log(-m.expm1(_beta_density(m, a, b, z) - m.log(b))), value)


def _rarely(test: np.ndarray, exception: Callable[[], np.ndarray], usual: np.ndarray) -> np.ndarray:
    """`where`, with the first branch computed only if some element needs it."""
    return np.where(test, exception(), usual) if np.any(test) else usual


def _in_numpy(rule: Rule) -> Rule:
    @np.errstate(all="ignore")
    def numpy(*args: np.ndarray) -> np.ndarray:
        from scipy import special

        def beta_below(a: np.ndarray, b: np.ndarray, z: np.ndarray) -> np.ndarray:
            a, b, z = np.broadcast_arrays(a, b, z)
            gap, upper, result = elementary.invlogit(-np.abs(z)), z > 0, np.empty(z.shape)
            result[upper] = special.betaincc(b[upper], a[upper], gap[upper])
            result[~upper] = special.betainc(a[~upper], b[~upper], gap[~upper])
            return result

        functions = {name: getattr(special, name) for name in ("gammaln", "gammainc", "gammaincc", "expm1")}
        own = {"rarely": _rarely, "softplus": elementary.softplus, "beta_below": beta_below}
        return rule(SimpleNamespace(exp=np.exp, log=np.log, **functions, **own), *args)

    return numpy


def _compiled(rule: Rule, log_density: Rule, sign: int) -> Rule:
    """The slope along z is given outright, and that along a shape is a difference, as for the CDFs themselves."""

    def compiled(c: Any, *args: Compiled) -> Compiled:
        def beta_below(a: Compiled, b: Compiled, z: Compiled) -> Compiled:
            # The complement serves only where the argument would round.
            return c.switch(z > 15, 1 - c.betainc(b, a, c.sigmoid(-z)), c.betainc(a, b, c.sigmoid(z)))

        names = ("exp", "log", "expm1", "softplus", "gammaln", "gammainc", "gammaincc")
        m = SimpleNamespace(beta_below=beta_below, **{name: getattr(c, name) for name in names})
        m.rarely = lambda test, exception, usual: c.switch(test, exception(), usual)
        value, slopes = rule(m, *args), []
        for i, x in enumerate(args):
            if i == len(args) - 1:
                slope = sign * c.exp(log_density(m, *args) - value)
            else:
                step = budgets.CDF_SHAPE_DIFFERENCE_STEP * x
                slope = (rule(m, *args[:i], x + step, *args[i + 1 :]) - value) / step
            slopes.append((x, c.switch(c.abs(slope + x) < np.inf, slope, 0.0)))
        return c.with_slopes(value, *slopes)

    return compiled


_DENSITIES: dict[tuple[str, ...], tuple[Rule, str]] = {
    ("shape",): (_gamma_density, "shape * z - exp(z) - lgamma(shape)"),
    ("a", "b"): (_beta_density, "-a * softplus(-z) - b * softplus(z) - lbeta(a, b)"),
}


def _log_tail(name: str, shapes: tuple[str, ...], rule: Rule, exact: Rule, sign: int = 1, **rules: Any) -> Operation:
    """`sign` is −1 for an upper tail, which falls as z rises."""
    density, text = _DENSITIES[shapes]
    return Operation(
        name,
        (*shapes, "z"),
        numpy=_in_numpy(rule),
        sympy=lambda s, *args: s.log(exact(s, *args)),
        compiled=_compiled(rule, density, sign),
        series_term_cost=4,
        iterative=True,
        slopes=(*[None] * len(shapes), f"{sign} * exp({text} - value)"),
        bounds=within((-math.inf, 0.0)),
        **rules,
    )


LOG_TAILS = (
    _log_tail(
        "log_gamma_below",
        ("shape",),
        _gamma_below,
        lambda s, shape, z: 1 - s.gammaincc(shape, s.exp(z)),
        pymc="pt.log(pt.gammainc({0}, pt.exp({1})))",
        stan="gamma_lcdf(exp({1}) | {0}, 1)",
    ),
    _log_tail(
        "log_gamma_above",
        ("shape",),
        _gamma_above,
        lambda s, shape, z: s.gammaincc(shape, s.exp(z)),
        sign=-1,
        pymc="pt.log(pt.gammaincc({0}, pt.exp({1})))",
        stan="gamma_lccdf(exp({1}) | {0}, 1)",
    ),
    _log_tail(
        "log_beta_below",
        ("a", "b"),
        _beta_below,
        lambda s, a, b, z: s.betainc(a, b, s.power(1 + s.exp(-z), -1)),
        pymc="pt.log(pt.betainc({0}, {1}, pt.sigmoid({2})))",
        stan="beta_lcdf(inv_logit({2}) | {0}, {1})",
    ),
)
