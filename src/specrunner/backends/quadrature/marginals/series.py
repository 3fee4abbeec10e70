"""A smooth density that is costly to evaluate, replaced by a Chebyshev series that is not."""

from dataclasses import replace

import numpy as np
from numpy.polynomial import chebyshev

from specrunner.numerics.transforms import constrain, unconstrain
from specrunner.numerics.univariate.quantiles import ContinuousPart

_FIRST_DEGREE, _LAST_DEGREE = 40, 320
_CACHED_VALUES = 16_000


def _coefficients(values: np.ndarray) -> np.ndarray:
    """Of the series through these rows of values, which are at the cosines of even steps from 0 to π."""
    steps = np.arange(len(values))
    halved = np.where(steps % steps[-1], 1, 0.5)
    return np.outer(halved, halved) * np.cos(np.outer(steps, steps) * np.pi / steps[-1]) * 2 / steps[-1] @ values


def _summed(coefficients: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Each column's series at its column of u."""
    if u.size < 200:
        return (np.cos(np.arccos(u)[:, None] * np.arange(len(coefficients))[:, None]) * coefficients).sum(axis=1)
    rows = np.array_split(u, min(len(u), 1 + u.size // _CACHED_VALUES))
    return np.concatenate([chebyshev.chebval(some, coefficients, tensor=False) for some in rows])


def as_series(given: ContinuousPart, tolerance: float) -> ContinuousPart | None:
    """The density as a series over all but its far tails, and as it was beyond. None if it is too rough."""
    lower, upper = float(given.lower[0]), float(given.upper[0])
    knots = unconstrain(given.knots, lower, upper)
    with np.errstate(all="ignore"):
        centre, scale = knots[len(knots) // 2], knots[-13] - knots[13]
        # The outermost knots may be anywhere in the tails. These two have about 2% beyond them.
        start, end = 1.65 * np.arcsinh((knots[[3, -5]] - centre) / scale)
        middle, half = (start + end) / 2, (end - start) / 2

        def place(u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The point for a coordinate between −1 and 1, and its derivative."""
            warped = middle + half * u
            x, log_jacobian = constrain(centre + scale * np.sinh(warped), given.lower[:1], given.upper[:1])
            return x, np.exp(log_jacobian) * scale * np.cosh(warped) * half

        def heights(angles: np.ndarray) -> np.ndarray:
            x, jacobian = place(np.cos(angles)[:, None])
            return given.density(x) * jacobian

        values = heights(np.linspace(0, np.pi, _FIRST_DEGREE + 1))
        while not (error := np.abs((series := _coefficients(values))[-4:]).max()) < tolerance:
            degree = len(values) - 1
            # The digits at best double with the degree.
            if degree == _LAST_DEGREE or not error ** (_LAST_DEGREE / degree) < tolerance**2:
                return None
            between = np.arange(1, degree + 1)
            values = np.insert(values, between, heights((between - 0.5) * np.pi / degree), axis=0)
        first, last = place(np.array([[-1.0], [1.0]]))[0]
    series = series[: np.flatnonzero(np.abs(series).max(axis=1) > tolerance / 100).max(initial=0) + 1]
    integral = chebyshev.chebint(series, lbnd=-1)
    before, through = given.tail(np.stack([first, last]), False)
    whole = through + given.tail(last[None], True)[0]
    # A narrow peak may lie between the points.
    if not np.abs(before + integral.sum(axis=0) - through).max() < 10 * tolerance:
        return None

    def coordinates(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The series' coordinate at y, and the rows of y that reach outside its range."""
        u = (np.arcsinh((unconstrain(y, lower, upper) - centre) / scale) - middle) / half
        return u.clip(-1, 1), (np.abs(u) > 1 + 1e-9).any(axis=1)

    def tail(y: np.ndarray, above: bool) -> np.ndarray:
        u, outside = coordinates(y)
        values = before + _summed(integral, u)
        values = whole - values if above else values
        if outside.any():
            values[outside] = given.tail(y[outside], above)
        return values

    def density(y: np.ndarray) -> np.ndarray:
        u, outside = coordinates(y)
        values = _summed(series, u).clip(min=0) / place(u)[1]
        if outside.any():
            values[outside] = given.density(y[outside])
        return values

    return replace(
        given, tail=tail, density=density, knots=np.vstack([first, given.knots[2:-1].clip(first, last), last])
    )
