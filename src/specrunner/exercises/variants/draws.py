"""Draws that never change: uniform numbers from a hash, pushed through inverse CDFs, then rounded.

Everything here is part of the promise that a variant is the same in every release.
"""

import hashlib
import json
import math
from decimal import ROUND_HALF_UP, Context, Decimal

import numpy as np

from specrunner.exercises.variants.common_quantiles import common_quantiles
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, without
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import Evaluator, constant_value
from specrunner.graph.nodes import Node, array
from specrunner.model.distributions import Custom, Distribution, Finite, Mixture, Ordered, Point, Standard, Truncated
from specrunner.model.distributions.drawing import quantiles
from specrunner.model.distributions.variables import placeholder

_DIGITS, _FEWEST_DECIMALS, _RELIABLE_DIGITS = 6, 2, 13
_EXACT = Context(prec=700, rounding=ROUND_HALF_UP)
_BREAK_PROBABILITIES = np.array([1e-6, 1e-3, 0.05, 0.25, 0.5, 0.75, 0.95, 1 - 1e-3, 1 - 1e-6])


@frozen
class Stream:
    """The uniform numbers that belong to a path, such as (seed, student, name)."""

    path: tuple[int | str, ...]

    def branch(self, step: int) -> "Stream":
        return Stream((*self.path, step))

    def uniforms(self, shape: tuple[int, ...]) -> np.ndarray:
        """Number i is (k + 1/2) / 2^52, where k is the first 52 bits of the SHA-256 of the JSON `[*path, i]`."""
        start = json.dumps(self.path, separators=(",", ":"))[:-1]
        digests = (hashlib.sha256(f"{start},{i}]".encode()).hexdigest() for i in range(math.prod(shape)))
        return np.array([(int(digest[:13], 16) + 0.5) / 2**52 for digest in digests]).reshape(shape)


def sample(distribution: Distribution, axes: tuple[Axis, ...], stream: Stream) -> np.ndarray:
    """One draw with these axes, from a distribution whose arguments are all known."""
    u = stream.uniforms(tuple(map(len, axes)))
    match distribution:
        case Mixture(weights, components, axis):
            batch = without(axes, distribution.event)
            choice = Finite(array(np.arange(len(components)), (axis,)), weights, axis)
            chosen = sample(choice, batch, stream).astype(int)
            options = np.stack([sample(part, axes, stream.branch(i)) for i, part in enumerate(components)])
            chosen = chosen.reshape(1, *chosen.shape, *[1] * len(distribution.event))
            return np.take_along_axis(options, chosen, axis=0)[0]
        case Ordered(base):
            return np.sort(sample(base, axes, stream), axis=-1)
        case Standard() if (found := common_quantiles(distribution, axes, u)) is not None:
            return found
    inner = distribution.base if isinstance(distribution, Truncated) else distribution
    if distribution.discrete or isinstance(inner, Standard) or isinstance(distribution, Finite | Point):
        return quantiles(distribution, axes, {}, u[None])[0]
    return _quantiles_by_integration(distribution, axes, u)


def rounded(values: np.ndarray, decimals: int | None, are_shares: bool) -> np.ndarray:
    """The values rounded to `decimals`, halves away from zero; or else to six digits, with at least two decimals."""

    def one(value: float) -> float:
        if not math.isfinite(value) or (decimals is None and value.is_integer()):
            return value
        # The last digits are dropped first, so that they cannot decide a tie.
        short = Decimal(f"{value:.{_RELIABLE_DIGITS}g}")
        places = max(_DIGITS - 1 - short.adjusted(), _FEWEST_DECIMALS) if decimals is None else decimals
        return float(short.quantize(Decimal(1).scaleb(-places), context=_EXACT))

    result = np.array([*map(one, values.ravel().tolist())]).reshape(values.shape) + 0.0
    sums_to_one = values.ndim and values.size and (np.abs(values.sum(axis=-1) - 1) < 1e-12).all()
    if sums_to_one and (are_shares or decimals is None):
        # Probabilities must still sum to 1: the largest gives way.
        for row in result.reshape(-1, values.shape[-1]):
            row[row.argmax()] = round(row.max() + 1 - math.fsum(row), 12)
    return np.asarray(result)


def _quantiles_by_integration(distribution: Distribution, axes: tuple[Axis, ...], u: np.ndarray) -> np.ndarray:
    """The quantiles at `u`, by integrating the density. NaN if it is improper.

    The model's own quantiles are good to a few digits and may be refined one day, so they only split the range.
    """
    x = distribution.variable if isinstance(distribution, Custom) else placeholder("x", discrete=False)
    nodes = [op.without_broadcast(distribution.log_density_anywhere(x)), *distribution.support()]
    breaks = quantiles(distribution, axes, {}, np.multiply.outer(_BREAK_PROBABILITIES, np.ones(u.shape)))
    varying = [axis for axis in axes if any(axis in node.axes for node in nodes)]
    result = np.full(u.shape, np.nan)
    for index in np.ndindex(*map(len, varying)):
        density, lower, upper = (element(op.spread(node, varying), index, varying) for node in nodes)
        at = tuple(index[varying.index(axis)] if axis in varying else slice(None) for axis in axes)
        inner = breaks[:, *at].reshape(len(_BREAK_PROBABILITIES), -1)[:, 0]
        if np.isfinite(inner).all():
            edges = np.array([constant_value(lower), *inner, constant_value(upper)])
            result[at] = _inverse_cdf(density, x, edges, u[at].ravel()).reshape(u[at].shape)
    return result


def _inverse_cdf(log_density: Node, x: Node, edges: np.ndarray, u: np.ndarray) -> np.ndarray:
    """The quantiles at `u` of one unnormalised density, integrated between the `edges`; NaN if that fails."""
    from scipy.integrate import quad
    from scipy.optimize import brentq

    evaluator = Evaluator([log_density])

    def log_at(point: float) -> float:
        return float(evaluator.over({x: np.array([point])}, 1)[0][0])

    peak, errors = max(map(log_at, edges[2:-2])), []

    def height(point: float) -> float:
        return np.exp(log_at(point) - peak)

    def mass(low: float, high: float) -> float:
        value, error, *_ = quad(height, low, high, epsabs=0, epsrel=1e-11, limit=200, full_output=1)
        errors.append(error)
        return value

    below = np.cumsum([0, *map(mass, edges[:-1], edges[1:])])
    # Far out, a proper density falls faster than 1 / x.
    ends = np.sign(edges[np.isinf(edges)])
    is_improper = any(log_at(side * 1e40) + math.log(1e20) > log_at(side * 1e20) - 1e-6 for side in ends)
    if is_improper or not sum(errors) < 1e-8 * below[-1]:
        return np.full(u.shape, np.nan)

    def root(target: float) -> float:
        i = int(np.searchsorted(below, target)) - 1
        anchor = i if math.isfinite(edges[i]) else i + 1
        # Beyond the outer breaks the search ends far out, not at infinity.
        low, high = np.clip(edges[i : i + 2], *(edges[[1, -2]] + 1e6 * (edges[-2] - edges[1]) * np.array([-1, 1])))
        return brentq(lambda t: below[anchor] + mass(edges[anchor], t) - target, low, high, xtol=1e-300, rtol=1e-12)

    return np.array([*map(root, u * below[-1])])
