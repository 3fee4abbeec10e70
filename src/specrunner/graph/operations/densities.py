"""The slopes of the gamma and beta CDFs, which keep their digits at shapes as large as 1e8.

There the terms of a log density nearly cancel, so it is taken about its peak (Loader's saddle-point form).
"""

import numpy as np

from specrunner import budgets
from specrunner.graph.operations.entry import NON_NEGATIVE, Operation, within


def _deviance(count: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """count log(count / expected) + expected − count."""
    excess = (expected - count) / count
    return count * (excess - np.log1p(excess))


def _gamma_density(shape: np.ndarray, x: np.ndarray) -> np.ndarray:
    from scipy.special import gammaln, xlogy

    log, large = xlogy(shape - 1, x) - x - gammaln(shape), shape > budgets.CANCELLING_LOG
    if np.any(large):
        near_peak = np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape) - _deviance(shape, x) - np.log(x)
        log = np.where(large & np.isfinite(near_peak), near_peak, log)
    return np.exp(log)


def _beta_density(a: np.ndarray, b: np.ndarray, x: np.ndarray) -> np.ndarray:
    from scipy.special import betaln, xlog1py, xlogy

    log, large = xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b), np.minimum(a, b) > budgets.CANCELLING_LOG
    if np.any(large):
        n = a + b
        peak = np.log(a * b / n / (2 * np.pi)) / 2 + (1 / n - 1 / a - 1 / b) / 12
        near_peak = peak - _deviance(a, n * x) - _deviance(b, n * (1 - x)) - np.log(x * (1 - x))
        log = np.where(large & np.isfinite(near_peak), near_peak, log)
    return np.exp(log)


DENSITIES = (
    Operation(
        "gamma_density",
        ("shape", "x"),
        numpy=_gamma_density,
        sympy=lambda s, shape, x: s.power(x, shape - 1) * s.exp(-x) / s.gamma(shape),
        compiled=lambda c, shape, x: c.exp((shape - 1) * c.log(x) - x - c.gammaln(shape)),
        slopes=("value * (log(x) - digamma(shape))", "scaled(value, scaled(shape - 1, 1 / x) - 1)"),
        bounds=within(NON_NEGATIVE),
        pymc=None,
        stan=None,
    ),
    Operation(
        "beta_density",
        ("a", "b", "x"),
        numpy=_beta_density,
        sympy=lambda s, a, b, x: s.power(x, a - 1) * s.power(1 - x, b - 1) / s.beta(a, b),
        compiled=lambda c, a, b, x: (
            x ** (a - 1) * (1 - x) ** (b - 1) * c.exp(c.gammaln(a + b) - c.gammaln(a) - c.gammaln(b))
        ),
        slopes=(
            "value * (log(x) - digamma(a) + digamma(a + b))",
            "value * (log1p(-x) - digamma(b) + digamma(a + b))",
            "scaled(value, scaled(a - 1, 1 / x) - scaled(b - 1, 1 / (1 - x)))",
        ),
        bounds=within(NON_NEGATIVE),
        pymc=None,
        stan=None,
    ),
)
