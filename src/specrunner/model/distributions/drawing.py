"""Random values from a distribution, for a whole batch of values of its parents."""

from collections.abc import Callable
from dataclasses import field, replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, without
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import Bindings, Evaluator, constant_value, evaluate
from specrunner.graph.log_scale import without_rounding
from specrunner.graph.nodes import ZERO, Node, Symbol, unknown
from specrunner.graph.operations.indexing import align
from specrunner.language.families.family import Counterpart
from specrunner.model.distributions import multivariate
from specrunner.model.distributions.basic import Custom, Distribution, Finite, Point, Standard, is_family
from specrunner.model.distributions.boxed import BoxedNormal
from specrunner.model.distributions.chain import Chain, HiddenStates
from specrunner.model.distributions.combinators import Mixture, Ordered, Truncated, just_below
from specrunner.model.distributions.free_scale import FreeScale, draws_may_round, rounding_shape
from specrunner.model.distributions.series import Series
from specrunner.model.distributions.variables import placeholder
from specrunner.numerics.elementary import softplus
from specrunner.numerics.quadrature.inverse_cdf import invert_density
from specrunner.numerics.roots import find_root
from specrunner.numerics.univariate.scipy_families import scipy_family

type _Value = Callable[[Node], np.ndarray]
type Drawer = Callable[[Bindings, int, np.random.Generator], np.ndarray]

# Draws of these counterparts in SciPy, from their arguments there: importing scipy.stats takes a third of a short run.
_WITHOUT_SCIPY: dict[str, Callable[..., np.ndarray]] = {
    "lognorm": lambda rng, s, scale: scale * rng.lognormal(0, s),
    "halfnorm": lambda rng, scale: np.abs(rng.normal(0, scale)),
    "halfcauchy": lambda rng, scale: scale * np.abs(rng.standard_cauchy(scale.shape)),
    "cauchy": lambda rng, loc, scale: loc + scale * rng.standard_cauchy(scale.shape),
    "laplace": lambda rng, loc, scale: rng.laplace(loc, scale),
    "logistic": lambda rng, loc, scale: rng.logistic(loc, scale),
    "t": lambda rng, df, loc, scale: loc + scale * rng.standard_t(df),
    "invgamma": lambda rng, a, scale: scale / rng.standard_gamma(a),
    "pareto": lambda rng, b, scale: scale * (1 + rng.pareto(b)),
    "chi2": lambda rng, df: rng.chisquare(df),
    "betabinom": lambda rng, n, a, b: rng.binomial(n, rng.beta(a, b)),
    "nbinom": lambda rng, n, p: _poisson(rng, rng.standard_gamma(n) * (1 - p) / p),
    "randint": lambda rng, low, high: rng.integers(low, high),
}
_WHOLE_ARGUMENTS = ("n", "low", "high", "M", "N", "ngood", "nbad", "nsample")


@frozen
class _Batch:
    """`count` values of a distribution's parents. Its evaluators are kept, since a series uses them at every step."""

    bindings: Bindings
    count: int
    evaluators: dict[Node, Evaluator] = field(default_factory=dict)

    def value(self, node: Node, axes: tuple[Axis, ...]) -> np.ndarray:
        """A parameter's values, in an array of shape (count, *axes) that may be a read-only view."""
        node, shape = op.without_broadcast(node), (self.count, *map(len, axes))
        if node.unknowns and node not in self.evaluators:
            self.evaluators[node] = Evaluator([node])
        values = self.evaluators[node].over(self.bindings, self.count)[0] if node.unknowns else constant_value(node)
        values = align(values, node.axes, axes)
        return values if values.shape == shape and node.unknowns else np.broadcast_to(values, shape)

    def only[Law: Distribution](self, law: Law, axes: tuple[Axis, ...], chosen: np.ndarray) -> tuple[Law, "_Batch"]:
        """The law as that of one number, and a batch of its parameters where a mask of shape (count, *axes) holds."""
        stand_ins = {node: unknown(Symbol("parameter")) for node in law.nodes() if node.unknowns or node.axes}
        bindings = {stand_in: self.value(node, axes)[chosen] for node, stand_in in stand_ins.items()}
        return law.map(lambda node: stand_ins.get(node, node)), _Batch(bindings, int(chosen.sum()))


def draw(
    law: Distribution, axes: tuple[Axis, ...], bindings: Bindings, count: int, rng: np.random.Generator
) -> np.ndarray:
    """One draw for each of `count` values of the parents, in an array of shape (count, *axes)."""
    return _draw(law, axes, _Batch(bindings, count), rng)


def drawer(law: Distribution, axes: tuple[Axis, ...]) -> Drawer:
    """`draw` for one distribution, made ready for the thousands of small calls of a chain."""
    evaluators: dict[Node, Evaluator] = {}

    def carefully(bindings: Bindings, count: int, rng: np.random.Generator) -> np.ndarray:
        return _draw(law, axes, _Batch(bindings, count, evaluators), rng)

    if not isinstance(law, Standard) or law.event:
        return carefully
    counterpart = law.family.numpy or law.family.scipy
    if counterpart is None or not (law.family.numpy or counterpart.name in _WITHOUT_SCIPY):
        return carefully
    parameters = Evaluator([op.arranged(law.formula(text), axes) for text in counterpart.arguments.values()]).program
    shape, counts = tuple(map(len, axes)), [name for name in _counts(law) if name in counterpart.arguments]

    def directly(bindings: Bindings, count: int, rng: np.random.Generator) -> np.ndarray:
        size, values = (count, *shape), parameters(bindings)
        # NumPy checks plain numbers ten times faster than arrays.
        values = [(x.item() if x.size == 1 else x) if law.family.numpy else x + np.zeros(size) for x in values]
        arguments = dict(zip(counterpart.arguments, values, strict=True))
        for name in counts:
            arguments[name] = np.rint(arguments[name]).astype(int)
        try:
            if law.family.numpy:
                return np.asarray(getattr(rng, counterpart.name)(**arguments, size=size), dtype=float)
            return np.asarray(_WITHOUT_SCIPY[counterpart.name](rng, **arguments), dtype=float)
        except (ValueError, OverflowError):  # A parameter has overflowed or vanished.
            return carefully(bindings, count, rng)

    return directly


def _draw(law: Distribution, axes: tuple[Axis, ...], batch: _Batch, rng: np.random.Generator) -> np.ndarray:
    shape, value = (batch.count, *map(len, axes)), partial(batch.value, axes=axes)
    match law:
        case Standard() if law.event:
            return multivariate.from_generator(law, axes, batch.value, shape, rng)
        case Standard():
            return _univariate(law, value, shape, rng)
        case Mixture():
            return _one_of(law, lambda part: _draw(part, axes, batch, rng), axes, batch, rng)
        case Truncated(Standard() as base, lower, upper):
            # Inversion is slow, so it only replaces the draws that fall outside.
            drawn, inside = np.empty(shape), np.zeros(shape, dtype=bool)
            for _ in range(np.clip(budgets.REDRAWN_VALUES // max(1, drawn.size), 1, budgets.REDRAWS)):
                drawn = np.where(inside, drawn, _univariate(base, value, shape, rng))
                if (inside := (value(lower) <= drawn) & (drawn <= value(upper))).all():
                    return drawn
            drawn[~inside] = _truncated(*batch.only(law, axes, ~inside), rng)
            return drawn
        case Ordered(base):
            return np.sort(_draw(base, axes, batch, rng), axis=-1)
        case BoxedNormal(problem, rows, columns):
            from specrunner.numerics.boxed_normal import draws

            return draws(batch.value(problem, (rows, columns)), rng)
        case Chain():
            return _series(law.as_series(), batch, rng)
        case HiddenStates():
            noise = rng.gumbel(size=(batch.count, *law.noise.shape))
            return replace(batch, bindings={**batch.bindings, law.noise: noise}).value(law.path, axes)
        case Series():
            return _series(law, batch, rng)
    return _quantiles(law, axes, batch, rng.random(shape))


@np.errstate(all="ignore")
def _truncated(law: Truncated, batch: _Batch, rng: np.random.Generator) -> np.ndarray:
    """Draws of one number by inversion: SciPy's, or where its tails underflow, that of our own formula for them."""
    u, x = rng.random(batch.count), placeholder("x", law.discrete)
    found, lost = _truncated_quantiles(law, partial(batch.value, axes=()), u)
    if not lost.any():
        return found
    (law, batch), u = batch.only(law, (), lost), u[lost]
    if law.discrete or law.base.tail(x, above=False) is None:
        found[lost] = _by_inversion(law, (), batch.bindings, u)
        return found
    cdf = Evaluator([law.tail(x, above=False) or ZERO])

    def excess(at: np.ndarray) -> np.ndarray:
        return cdf.over({**batch.bindings, x: at}, len(u))[0] - u

    low, high = (batch.value(end, ()) for end in law.support())
    roots = find_root(excess, low, high, budgets.INVERSION_TOLERANCE, (-u, 1 - u))
    found[lost] = np.where(np.isnan(excess(roots)), np.nan, roots)
    return found


def draw_on_free_scale(
    law: Distribution, link: str, axes: tuple[Axis, ...], bindings: Bindings, count: int, rng: np.random.Generator
) -> np.ndarray:
    """The logs of draws if `link` is `exp`, or else their logits, which tell apart draws that floats would round."""
    with np.errstate(all="ignore"):
        return _draw_free(law, link, axes, _Batch(bindings, count), rng)


def _draw_free(
    law: Distribution, link: str, axes: tuple[Axis, ...], batch: _Batch, rng: np.random.Generator
) -> np.ndarray:
    shape = (batch.count, *map(len, axes))
    if isinstance(law, Mixture):
        return _one_of(law, lambda part: _draw_free(part, link, axes, batch, rng), axes, batch, rng)
    scale, shapes = FreeScale(link, placeholder("z", False)), rounding_shape(law)
    if not draws_may_round(law):
        return scale.of_values(_draw(law, axes, batch, rng))
    if isinstance(law, Truncated) and shapes:
        drawn, rounds = (
            scale.of_values(_draw(law, axes, batch, rng)),
            batch.value(shapes, axes) < budgets.ROUNDING_SHAPE,
        )
        if rounds.any():
            law, batch = batch.only(law, axes, rounds)
            drawn[rounds] = _by_inversion(scale.law(law), (), batch.bindings, rng.random(batch.count))
        return drawn
    if not isinstance(law, Standard):
        return _by_inversion(scale.law(law), axes, batch.bindings, rng.random(shape))

    def value(text: str) -> np.ndarray:
        return batch.value(without_rounding(law.formula(text)), axes)

    def log_gamma(text: str) -> np.ndarray:
        return multivariate.log_gamma_draws(value(text), rng)

    match law.family.name:
        case "Beta":
            logits = log_gamma("a") - log_gamma("b")
        case "Dirichlet":
            logits = multivariate.logits_of_shares(log_gamma("concentration"))
        case "Gamma":
            return log_gamma("shape") - value("log(rate)")
        case "InverseGamma":
            return value("log(scale)") - log_gamma("shape")
        case "ChiSquared":
            return log_gamma("df / 2") + np.log(2)
        case "Weibull":
            return (log_gamma("1") - value("log(rate)")) / value("shape")
        case _:
            return value("meanlog") + value("sdlog") * rng.standard_normal(shape)
    return -softplus(-logits) if link == "exp" else logits


def _one_of(
    law: Mixture,
    draws: Callable[[Distribution], np.ndarray],
    axes: tuple[Axis, ...],
    batch: _Batch,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draws of a mixture, from those of each component."""
    rows = without(axes, law.event)
    chosen = _category(batch.value(law.weights, (*rows, law.axis)), rng.random((batch.count, *map(len, rows))))
    options = np.stack([draws(part) for part in law.components])
    return np.take_along_axis(options, chosen.reshape(1, *chosen.shape, *[1] * len(law.event)), axis=0)[0]


def _series(law: Series, batch: _Batch, rng: np.random.Generator) -> np.ndarray:
    """Whole series, by ancestral sampling: each step is drawn given those before it."""
    state = np.repeat(law.initial[:, None], batch.count, axis=1)
    with_state = replace(batch, bindings={**batch.bindings, law.state: state.T})
    bindings: dict[Node, np.ndarray] = {}
    at_step = _Batch(bindings, batch.count)
    by_time, recomputed = {}, {}
    for stand_in, node in law.inputs.items():
        if law.state in node.unknowns:
            recomputed[stand_in] = node
        elif law.time in node.axes:
            by_time[stand_in] = evaluate(
                op.arranged(node, (law.time, *stand_in.axes)), batch.bindings, batch.count if node.unknowns else 1
            )
        else:
            bindings[stand_in] = batch.value(node, stand_in.axes)
    for t in range(len(law.time)):
        bindings.update((stand_in, values[:, t]) for stand_in, values in by_time.items())
        for transition in law.transitions:
            drawn = transition.drawn[t, ...]
            if not drawn.any():
                continue
            for stand_in, node in recomputed.items():
                bindings[stand_in] = with_state.value(node, (law.time, *stand_in.axes))[:, t]
            for stand_in, places in transition.past.items():
                bindings[stand_in] = np.moveaxis(state[places[t]], -1, 0)
            values = _draw(transition.law, transition.axes, at_step, rng)
            state[transition.targets[t, ...][drawn]] = values[:, drawn].T
    return state.T


def _univariate(law: Standard, value: _Value, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Draws of a family of one variable. Where a parameter overflows or vanishes, the mean or NaN stands in."""
    if is_family(law, "Normal"):
        with np.errstate(invalid="ignore", over="ignore"):
            return value(law.parameters["mean"]) + value(law.parameters["sd"]) * rng.standard_normal(shape)
    if is_family(law, "Weibull"):
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            scale, power = value(law.formula("rate^(-1 / shape)")), value(law.formula("1 / shape"))
            return scale * rng.standard_exponential(shape) ** power
    mean = value(law.mean() or ZERO)
    usable = ~(np.abs(mean) > budgets.LARGEST_DRAWN_COUNT) if law.discrete else np.ones(shape, dtype=bool)
    for name, domain in law.family.forms[0].arguments.items():
        x = value(law.parameters[name])
        usable &= np.isfinite(x) & (x <= domain.high) & (x > domain.low if domain.open_low else x >= domain.low)
    if is_family(law, "Binomial", "BetaBinomial"):
        # The trials that a vague prior gives may not fit an integer. The successes are then taken as Poisson.
        usable &= value(law.parameters["n"]) <= budgets.LARGEST_DRAWN_COUNT
        mean = mean if usable.all() else _poisson(rng, np.abs(mean))
    if law.family.name == "Hypergeometric":
        usable &= np.less_equal(*map(value, law.support()))
        mean = np.where(np.less_equal(*map(value, law.support())), mean, np.nan)
    if usable.all():
        return np.asarray(_by_counterpart(law, value, rng), dtype=float).reshape(shape)
    drawn = np.array(mean if law.discrete else np.where(np.isinf(mean), np.nan, mean))
    if usable.any():
        drawn[usable] = _by_counterpart(law, lambda node: value(node)[usable], rng)
    return drawn


@np.errstate(all="ignore")
def _by_counterpart(law: Standard, value: _Value, rng: np.random.Generator) -> np.ndarray:
    """Draws from NumPy, or failing that from SciPy."""
    if counterpart := law.family.numpy:
        return getattr(rng, counterpart.name)(**_arguments(law, counterpart, value))
    if (counterpart := law.family.scipy) and counterpart.name in _WITHOUT_SCIPY:
        return _WITHOUT_SCIPY[counterpart.name](rng, **_arguments(law, counterpart, value))
    family, arguments, shift = _in_scipy(law, value)
    return family.rvs(**arguments, size=shift.shape, random_state=rng) + shift


def _poisson(rng: np.random.Generator, rate: np.ndarray) -> np.ndarray:
    """Poisson counts; or the rate itself where it is too large for NumPy, as under a vague prior."""
    small = rate <= budgets.LARGEST_DRAWN_COUNT
    return np.where(small, rng.poisson(np.where(small, rate, 0)), rate)


def _arguments(law: Standard, counterpart: Counterpart, value: _Value) -> dict[str, np.ndarray]:
    """The keyword arguments of the same distribution in NumPy or SciPy."""
    arguments = {name: value(law.formula(text)) for name, text in counterpart.arguments.items()}
    return {name: np.rint(x).astype(int) if name in _counts(law) else x for name, x in arguments.items()}


def _counts(law: Standard) -> tuple[str, ...]:
    """The arguments in NumPy or SciPy that must be whole, which a computed one may miss by a rounding."""
    return _WHOLE_ARGUMENTS if law.discrete and not is_family(law, "NegativeBinomial") else ()


def _in_scipy(law: Standard, value: _Value) -> tuple[Any, dict[str, np.ndarray], np.ndarray]:
    """The SciPy counterpart, its arguments, and what to add to its values. Freezing it costs more than a quantile."""
    counterpart = law.family.scipy
    assert counterpart
    shift = value(law.formula(counterpart.shift))
    return scipy_family(counterpart.name), _arguments(law, counterpart, value), shift


def _category(probabilities: np.ndarray, u: np.ndarray) -> np.ndarray:
    """The position along the last axis at which the cumulative probability passes u."""
    cumulative = np.array(list(accumulate(np.moveaxis(probabilities, -1, 0))))  # NumPy is slow along a short axis
    return (cumulative[:-1] <= u * cumulative[-1]).sum(axis=0)


def quantiles(law: Distribution, axes: tuple[Axis, ...], bindings: Bindings, u: np.ndarray) -> np.ndarray:
    """The inverse CDF at probabilities of shape (count, *axes); element by element, for a multivariate family."""
    return _quantiles(law, axes, _Batch(bindings, len(u)), u)


def _quantiles(law: Distribution, axes: tuple[Axis, ...], batch: _Batch, u: np.ndarray) -> np.ndarray:
    value = partial(batch.value, axes=axes)
    match law:
        case Point(point):
            return value(point).copy()
        case Finite(values, probabilities, axis):
            return constant_value(values)[_category(batch.value(probabilities, (*axes, axis)), u)]
        case Standard() if law.event:
            return multivariate.from_uniforms(law, axes, batch.value, u)
        case Standard():
            family, arguments, shift = _in_scipy(law, value)
            return family.ppf(u, **arguments) + shift
        case Truncated(Standard()):
            found, lost = _truncated_quantiles(law, value, u)
            return np.where(lost, _by_inversion(law, axes, batch.bindings, u), found) if lost.any() else found
    return _by_inversion(law, axes, batch.bindings, u)


def _truncated_quantiles(law: Truncated, value: _Value, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """SciPy's quantiles, each from the nearer tail; and which of them lie so far out that both tails are lost."""
    assert isinstance(law.base, Standard)
    family, arguments, shift = _in_scipy(law.base, value)
    low, high = value(just_below(law.lower, law)) - shift, value(law.upper) - shift
    (below, up_to), (above, beyond) = (tail(np.array([low, high]), **arguments) for tail in (family.cdf, family.sf))
    # SciPy skips a NaN.
    from_below = family.ppf(np.where(below < 0.5, below + u * (up_to - below), np.nan), **arguments)
    from_above = family.isf(np.where(below < 0.5, np.nan, above - u * (above - beyond)), **arguments)
    return np.where(below < 0.5, from_below, from_above) + shift, np.minimum(above, up_to) < budgets.TINY_PROBABILITY


def _by_inversion(law: Distribution, axes: tuple[Axis, ...], bindings: Bindings, u: np.ndarray) -> np.ndarray:
    """Quantiles from the density alone, which is integrated numerically for each element that has its own."""
    # Inversion needs no constant, and this one may be an integral at every point.
    if isinstance(law, Truncated) and isinstance(law.base, Custom):
        law = law.base.within(law.lower, law.upper)
    law = replace(law, log_normaliser=None) if isinstance(law, Custom) else law
    x = law.variable if isinstance(law, Custom) else placeholder("x", law.discrete)
    nodes = [op.without_broadcast(law.log_density_anywhere(x)), *law.support()]
    varying = [axis for axis in axes if any(axis in node.axes for node in nodes)]
    count = len(u) if law.parents() else 1
    parents = {parent: np.broadcast_to(bindings[parent], (count, *parent.shape)) for parent in law.parents()}

    def log_density(evaluator: Evaluator, which: np.ndarray, points: np.ndarray) -> np.ndarray:
        return evaluator.over({x: points, **{key: value[which] for key, value in parents.items()}}, len(points))[0]

    result = np.empty(u.shape)
    for index in np.ndindex(*map(len, varying)):
        density, lower, upper = (element(op.spread(node, varying), index, varying) for node in nodes)
        at = (slice(None), *(index[varying.index(axis)] if axis in varying else slice(None) for axis in axes))
        low, high = evaluate(lower, bindings, count), evaluate(upper, bindings, count)
        own = partial(log_density, Evaluator([density]))
        result[at] = invert_density(own, low, high, u[at].reshape(count, -1), law.discrete).reshape(u[at].shape)
    return result
