"""Random values from a distribution, for a whole batch of values of its parents."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, matrix_function, without
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import Bindings, Evaluator, constant_value, evaluate
from specrunner.graph.nodes import ZERO, Node
from specrunner.language.families.family import Counterpart
from specrunner.model.distributions import (
    Custom,
    Distribution,
    Finite,
    Mixture,
    Ordered,
    Point,
    Standard,
    Truncated,
    is_family,
    just_below,
)
from specrunner.model.statements.binding import placeholder
from specrunner.numerics.univariate.inverse_cdf import invert_density

type Value = Callable[[Node], np.ndarray]

_LARGEST_COUNT = 1e15


def draw(
    law: Distribution, axes: tuple[Axis, ...], bindings: Bindings, count: int, rng: np.random.Generator
) -> np.ndarray:
    """An array of shape (count, *axes)."""
    shape = (count, *map(len, axes))

    def value(node: Node, along: tuple[Axis, ...] = axes) -> np.ndarray:
        return evaluate(op.arranged(node, along), bindings, count)

    match law:
        case Standard() if law.event:
            return _multivariate(law, axes, value, shape, rng)
        case Standard():
            return _univariate(law, value, shape, rng)
        case Mixture(weights, components, axis):
            batch = without(axes, law.event)
            chosen = _category(value(weights, (*batch, axis)), rng.random(shape[: 1 + len(batch)]))
            options = np.stack([draw(part, axes, bindings, count, rng) for part in components])
            return np.take_along_axis(options, chosen.reshape(1, *chosen.shape, *[1] * len(law.event)), axis=0)[0]
        case Truncated(Standard() as base, lower, upper):
            # Inversion is slow, so it only replaces the draws that fall outside. SciPy skips a NaN.
            drawn = _univariate(base, value, shape, rng)
            inside = (value(lower) <= drawn) & (drawn <= value(upper))
            return np.where(inside, drawn, quantiles(law, axes, bindings, np.where(inside, np.nan, rng.random(shape))))
        case Ordered(base):
            return np.sort(draw(base, axes, bindings, count, rng), axis=-1)
    return quantiles(law, axes, bindings, rng.random(shape))


def _univariate(law: Standard, value: Value, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Far out in a vague prior a parameter may overflow or vanish. The mean then stands for the draw, or NaN does."""
    if is_family(law, "Normal"):
        with np.errstate(invalid="ignore"):
            return value(law.parameters["mean"]) + value(law.parameters["sd"]) * rng.standard_normal(shape)
    mean = value(law.mean() or ZERO)
    usable = ~(np.abs(mean) > _LARGEST_COUNT) if law.discrete else np.ones(shape, dtype=bool)
    for name, domain in law.family.forms[0].arguments.items():
        x = value(law.parameters[name])
        usable &= np.isfinite(x) & (x <= domain.high) & (x > domain.low if domain.open_low else x >= domain.low)

    def where_usable(node: Node) -> np.ndarray:
        return value(node)[usable]

    drawn = np.array(mean if law.discrete else np.where(np.isinf(mean), np.nan, mean))
    if counterpart := law.family.numpy:
        drawn[usable] = getattr(rng, counterpart.name)(**_arguments(law, counterpart, where_usable))
    elif usable.any():
        family, arguments, shift = _in_scipy(law, where_usable)
        drawn[usable] = family.rvs(**arguments, size=int(usable.sum()), random_state=rng) + shift
    return drawn


def _arguments(law: Standard, counterpart: Counterpart, value: Value) -> dict[str, np.ndarray]:
    found = {name: value(law.formula(text)) for name, text in counterpart.arguments.items()}
    # A count that was computed may be a rounding away from whole.
    counts = ("n", "low", "high") if law.discrete and not is_family(law, "NegativeBinomial") else ()
    return {name: np.rint(x).astype(int) if name in counts else x for name, x in found.items()}


def _in_scipy(law: Standard, value: Value) -> tuple[Any, dict[str, np.ndarray], np.ndarray]:
    """The SciPy counterpart, its arguments, and what to add to its values. Freezing it costs more than a quantile."""
    import scipy.stats

    counterpart = law.family.scipy
    assert counterpart
    shift = value(law.formula(counterpart.shift))
    return getattr(scipy.stats, counterpart.name), _arguments(law, counterpart, value), shift


def _category(probabilities: np.ndarray, u: np.ndarray) -> np.ndarray:
    cumulative = np.cumsum(probabilities, axis=-1)
    return (cumulative[..., :-1] <= u[..., None] * cumulative[..., -1:]).sum(axis=-1)


def quantiles(law: Distribution, axes: tuple[Axis, ...], bindings: Bindings, u: np.ndarray) -> np.ndarray:
    """The inverse CDF of a distribution of one variable, at probabilities of shape (count, *axes)."""

    def value(node: Node, along: tuple[Axis, ...] = axes) -> np.ndarray:
        return evaluate(op.arranged(node, along), bindings, len(u))

    match law:
        case Point(point):
            return value(point)
        case Finite(values, probabilities, axis):
            return constant_value(values)[_category(value(probabilities, (*axes, axis)), u)]
        case Standard():
            family, arguments, shift = _in_scipy(law, value)
            return family.ppf(u, **arguments) + shift
        case Truncated(Standard() as base, lower, upper):
            family, arguments, shift = _in_scipy(base, value)
            frozen = family(**arguments)
            low, high = value(just_below(lower, law)) - shift, value(upper) - shift
            below, above = frozen.cdf(low), frozen.sf(low)
            from_below = frozen.ppf(np.where(below < 0.5, below + u * (frozen.cdf(high) - below), np.nan))
            from_above = frozen.isf(np.where(below < 0.5, np.nan, above - u * (above - frozen.sf(high))))
            return np.where(below < 0.5, from_below, from_above) + shift
    return _by_inversion(law, axes, bindings, u)


def _by_inversion(law: Distribution, axes: tuple[Axis, ...], bindings: Bindings, u: np.ndarray) -> np.ndarray:
    # Inversion needs no constant, and this one may be an integral at every point.
    law = replace(law, log_normaliser=None) if isinstance(law, Custom) else law
    x = law.variable if isinstance(law, Custom) else placeholder("x", law.discrete)
    density, (lower, upper) = op.bare(law.log_density_anywhere(x)), law.support()
    varying = [axis for axis in axes if any(axis in node.axes for node in (density, lower, upper))]
    found = np.empty(u.shape)
    for index in np.ndindex(*map(len, varying)):
        nodes = [element(op.spread(node, varying), index, varying) for node in (density, lower, upper)]
        at = (slice(None), *(index[varying.index(axis)] if axis in varying else slice(None) for axis in axes))
        lines = len(u) if law.parents() else 1
        evaluator = Evaluator(nodes[:1])
        parents = {parent: np.broadcast_to(bindings[parent], (lines, *parent.shape)) for parent in law.parents()}

        def log_density(
            line: np.ndarray, points: np.ndarray, evaluator: Evaluator = evaluator, parents: Bindings = parents
        ) -> np.ndarray:
            return evaluator.over({x: points, **{key: value[line] for key, value in parents.items()}}, len(points))[0]

        low, high = (evaluate(node, bindings, lines) for node in nodes[1:])
        found[at] = invert_density(log_density, low, high, u[at].reshape(lines, -1), law.discrete).reshape(u[at].shape)
    return found


def _multivariate(
    law: Standard,
    axes: tuple[Axis, ...],
    value: Callable[..., np.ndarray],
    shape: tuple[int, ...],
    rng: np.random.Generator,
) -> np.ndarray:
    parameters, batch, axis = law.parameters, without(axes, law.event), law.event[0]
    match law.family.name:
        case "Dirichlet":
            # In logs, since a gamma variable with a small shape is often too small for a float.
            concentration = value(parameters["concentration"])
            logs = np.log(rng.gamma(concentration + 1)) + np.log(rng.random(shape)) / concentration
            weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
            return weights / weights.sum(axis=-1, keepdims=True)
        case "Multinomial":
            p = value(parameters["p"])
            return rng.multinomial(
                np.rint(value(parameters["n"], batch)).astype(int), p / p.sum(axis=-1, keepdims=True)
            ).astype(float)
        case "MvNormal":
            root = value(
                matrix_function("cholesky", parameters["covariance"], axis, axis.twin), (*batch, axis, axis.twin)
            )
            return value(parameters["mean"]) + np.matvec(root, rng.standard_normal(shape))
    # LKJ: the correlations of a Wishart matrix with size - 1 + 2 eta degrees of freedom, by Bartlett's decomposition.
    size = len(axis)
    freedom = size - 1 + 2 * value(parameters["eta"], batch)[..., None] - np.arange(size)
    root = np.tril(rng.standard_normal(shape), -1) + np.sqrt(rng.chisquare(freedom))[..., None] * np.eye(size)
    root /= np.linalg.norm(root, axis=-1, keepdims=True)
    return root @ np.swapaxes(root, -1, -2)
