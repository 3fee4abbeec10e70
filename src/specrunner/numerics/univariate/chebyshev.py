"""A smooth density that is costly to evaluate, replaced by a Chebyshev series that is not."""

from dataclasses import replace

import numpy as np
from numpy.polynomial import chebyshev

from specrunner import budgets
from specrunner.numerics.quadrature.panels import to_series
from specrunner.numerics.transforms import constrain, unconstrain
from specrunner.numerics.univariate.quantiles import ContinuousPart

_POINTS = -np.cos(np.linspace(0, np.pi, 65))
_TO_SERIES = to_series(_POINTS)


def as_series(given: ContinuousPart) -> ContinuousPart | None:
    """The density as a series over all but a thousandth of its mass, and as it was beyond. None if it is too rough."""
    lower, upper = float(given.lower[0]), float(given.upper[0])
    knots = unconstrain(given.knots, lower, upper)
    centre, scale = knots[len(knots) // 2], (knots[-13] - knots[13]) / 2
    with np.errstate(all="ignore"):
        start, end = np.arcsinh((knots[[1, -1]] - centre) / scale)
        middle, half = (start + end) / 2, (end - start) / 2

        def place(u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The point for a coordinate between −1 and 1, and its derivative."""
            warped = middle + half * u
            x, log_jacobian = constrain(centre + scale * np.sinh(warped), given.lower, given.upper)
            return x, np.exp(log_jacobian) * scale * np.cosh(warped) * half

        x, jacobian = place(_POINTS[:, None])
        series = _TO_SERIES @ (given.density(x) * jacobian)
    if not np.abs(series[-4:]).max() < budgets.CHEBYSHEV_TOLERANCE:
        return None
    integral, before = chebyshev.chebint(series, lbnd=-1), given.tail(x[:1], False)

    def at(coefficients: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The series at y, its coordinate there, and the rows of y that reach outside its range."""
        u = (np.arcsinh((unconstrain(y, lower, upper) - centre) / scale) - middle) / half
        terms = np.cos(np.arccos(u.clip(-1, 1))[:, None] * np.arange(len(coefficients))[:, None])
        return (terms * coefficients).sum(axis=1), u.clip(-1, 1), (np.abs(u) > 1 + 1e-9).any(axis=1)

    def tail(y: np.ndarray, above: bool) -> np.ndarray:
        values, _, outside = at(integral, y)
        values = 1 - before - values if above else before + values
        if outside.any():
            values[outside] = given.tail(y[outside], above)
        return values

    def density(y: np.ndarray) -> np.ndarray:
        values, u, outside = at(series, y)
        values = values.clip(min=0) / place(u)[1]
        if outside.any():
            values[outside] = given.density(y[outside])
        return values

    return replace(given, tail=tail, density=density, knots=given.knots[1:])
