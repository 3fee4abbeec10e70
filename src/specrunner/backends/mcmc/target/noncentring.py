"""Unknowns with an unknown location or scale, rewritten as that location plus that scale times a standard variable."""

from collections.abc import Collection, Mapping
from dataclasses import astuple, replace

import numpy as np

from specrunner.backends.mcmc.target.slabs import with_slabs_standardised
from specrunner.elimination.factors import Joint
from specrunner.elimination.reduction import Reduction, factorise
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import diagonal, dot, matrix_function, rename, substitute
from specrunner.graph.loops.build import NotOneStep, carried, loop
from specrunner.graph.nodes import INFINITY, ONE, ZERO, Array, Node, intern, unknowns_of
from specrunner.model.distributions import Distribution, Point, Standard, Truncated, standard
from specrunner.model.distributions.chain import Chain
from specrunner.model.distributions.variables import variable_of
from specrunner.model.records import Model, Prior

_LOCATIONS, _SCALES = ("mean", "location", "meanlog"), ("sd", "scale", "sdlog")
_FAMILIES = {"Normal", "StudentT", "Cauchy", "Laplace", "Logistic", "LogNormal", "HalfNormal", "HalfCauchy"}


@frozen
class PseudoObservation:
    """The data on each element, summarised as one normal observation: its precision, and that times its value.

    Given one, an element is non-centred while its scale is small beside the data's, and centred while it is large.
    """

    precision: np.ndarray
    weighted_mean: np.ndarray


@frozen
class NonCentred:
    """An unknown written as `value`, a function of `noise`, which has `law`.

    `linear` is the unknown, or its log if it is lognormal. `location` is None unless it can be partly centred, which
    a multivariate or half distribution cannot.
    """

    noise: Node
    law: Distribution
    value: Node
    linear: Node
    scale: Node
    location: Node | None = None


@frozen(eq=False)
class _Defined(Point):
    """The prior of an unknown that is about to be replaced by its definition: it adds no density and no constraint."""

    def allows(self, x: Node) -> Node:
        return ONE


def noncentred(
    model: Model, centred: Collection[Node], pseudo_data: Mapping[Node, PseudoObservation]
) -> tuple[Reduction, dict[Node, NonCentred]]:
    """The model's log joint with every hierarchy but `centred` non-centred, and the form of each rewritten unknown.

    A `centred` one that has a switch is centred only while that is on.
    """
    reduction, rewritten, priors = factorise(model), {}, []
    for prior in model.priors:
        variable, law = prior.unknown, prior.distribution
        own = Joint().plus(constraints=[law.allows(variable)]).constraints
        # A bound from elsewhere is a transform of the unknown itself, but would be a wall for its noise.
        bounded = any(variable in test.unknowns and test not in own for test in reduction.joint.constraints)
        wanted = variable in reduction.joint.unknowns and variable not in centred and not bounded
        # The missing values of a series are their own parents, through its lags.
        wanted &= variable not in law.parents()
        form = _noncentred_form(variable, law, pseudo_data.get(variable)) if wanted else None
        if form:
            rewritten[variable] = form
            priors += [Prior(form.noise, form.law, prior.span), replace(prior, distribution=_Defined(form.value))]
        else:
            priors.append(prior)
    if rewritten:
        reduction = factorise(replace(model, priors=tuple(priors)))
    for variable, form in reversed(rewritten.items()):
        resolved = reduction.definitions.keys() & form.value.unknowns
        reduction = reduction.define({variable: form.value})
        reduction = reduction.define({parent: reduction.definitions[parent] for parent in resolved})
    return with_slabs_standardised(model, reduction, centred), rewritten


def _noncentred_form(variable: Node, law: Distribution, pseudo: PseudoObservation | None) -> NonCentred | None:
    """None unless the law is a location-scale family whose location or scale is unknown."""
    if isinstance(law, Chain):
        return _chain_in_steps(variable, law)
    base = law.base if isinstance(law, Truncated) else law
    if not isinstance(base, Standard):
        return None
    name, parameters = base.family.name, base.parameters
    if name == "MvNormal" and base.axis and parameters["covariance"].unknowns:
        axis, covariance = base.axis, parameters["covariance"]
        unit = standard("Normal", mean=0, sd=1)
        noise = variable_of(variable.symbol.name, unit, variable.axes)
        root = matrix_function("cholesky", covariance, axis, axis.twin)
        value = op.add(parameters["mean"], dot(root, rename(noise, {axis: axis.twin}), axis.twin))
        value = op.arranged(value, variable.axes)
        # Each element's sd given those before it: in a smooth process these make a funnel, though the sds do not.
        return NonCentred(noise, unit, value, variable, diagonal(root, axis))
    if name not in _FAMILIES:
        return None
    location = next((parameters[key] for key in _LOCATIONS if key in parameters), ZERO)
    scale = next(parameters[key] for key in _SCALES if key in parameters)
    if not (location.unknowns or scale.unknowns):
        return None
    if isinstance(law, Truncated):
        is_upper_half = (
            op.without_broadcast(law.lower) is op.without_broadcast(location)
            and op.without_broadcast(law.upper) is INFINITY
        )
        # Cut anywhere but at its centre, the noise would still depend on the scale.
        if name == "LogNormal" or not is_upper_half:
            return None
    shift, shrink = _conditional_moments(variable, location, scale, pseudo) if pseudo else (ZERO, ONE)
    centre, spread = op.neg(op.div(shift, shrink)), op.div(1, shrink)
    moved = {key: centre if key in _LOCATIONS else spread if key in _SCALES else x for key, x in parameters.items()}
    own: Distribution = replace(base, parameters=moved)
    if name == "LogNormal":
        own = standard("Normal", mean=centre, sd=spread)
    elif isinstance(law, Truncated):
        own = Truncated(own, ZERO, INFINITY)
    noise = variable_of(variable.symbol.name, own, variable.axes)
    linear = op.arranged(op.add(location, op.mul(scale, op.add(shift, op.mul(shrink, noise)))), variable.axes)
    value, unknown = (op.exp(linear), op.log(variable)) if name == "LogNormal" else (linear, variable)
    location, scale = (op.arranged(node, variable.axes) for node in (location, scale))
    return NonCentred(noise, own, value, unknown, scale, None if noise.symbol.low == 0 else location)


def _chain_in_steps(variable: Node, law: Chain) -> NonCentred | None:
    """A chain as a loop over its standardised steps; None unless both of its distributions are location-scale ones."""
    parts, locations, scales = [], [], []
    for part in (law.first, law.step):
        if not (
            isinstance(part, Standard) and part.family.name in _FAMILIES - {"LogNormal", "HalfNormal", "HalfCauchy"}
        ):
            return None
        locations += [x for key, x in part.parameters.items() if key in _LOCATIONS]
        scales += [x for key, x in part.parameters.items() if key in _SCALES]
        unit = {key: ZERO if key in _LOCATIONS else ONE if key in _SCALES else x for key, x in part.parameters.items()}
        parts.append(replace(part, parameters=unit))
    if unknowns_of([*scales, *parts[1].nodes()]) & law.past.keys():
        return None
    # As a chain, normal noise would be integrated out by the Kalman filter before anything is seen to use it.
    normal = all(part.family.name == "Normal" for part in parts)
    own = parts[1] if normal else replace(law, first=parts[0], step=parts[1], past={})
    noise, scale = variable_of(variable.symbol.name, own, variable.axes), law.either(*scales)
    held = [carried() for _ in range(max(map(law.steps_back, law.past)) or 1)]
    location = substitute(law.either(*locations), {x: held[law.steps_back(x) - 1] for x in law.past})
    value = op.add(location, op.mul(scale, noise))
    try:
        (value,) = loop(dict(zip(held, [value, *held], strict=False)), [value], law.links.time, law.links.order)
    except NotOneStep:
        return None
    return NonCentred(noise, own, value, variable, op.arranged(scales[1], variable.axes))


def _conditional_moments(variable: Node, location: Node, scale: Node, pseudo: PseudoObservation) -> tuple[Node, Node]:
    """The mean and sd that the standardised variable would have if the pseudo-observation were the data."""
    # Arrays even where they are single numbers, so that new pseudo-data need no new code.
    precision, weighted_mean = (intern("array", (), variable.axes, Array(np.asarray(x))) for x in astuple(pseudo))
    variance = op.div(1, op.add(1, op.mul(precision, op.square(scale))))
    return op.mul(op.mul(scale, variance), op.sub(weighted_mean, op.mul(precision, location))), op.sqrt(variance)
