"""Unknowns with an unknown location or scale, rewritten as that location plus that scale times a standard variable."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from specrunner.model import operations as op
from specrunner.model.arrays import diagonal, dot, matrix_function, rename
from specrunner.model.distributions import Distribution, Point, Standard, Truncated, standard
from specrunner.model.graph import INFINITY, ONE, ZERO, Node
from specrunner.model.priors import variable_of
from specrunner.model.records import Model, Prior
from specrunner.symbolic.joint import Joint
from specrunner.symbolic.reduction import Reduction, factorise

_LOCATIONS, _SCALES = ("mean", "location", "meanlog"), ("sd", "scale", "sdlog")
_FAMILIES = {"Normal", "StudentT", "Cauchy", "Laplace", "Logistic", "LogNormal", "HalfNormal", "HalfCauchy"}


@dataclass(frozen=True)
class Standardised:
    """`value` is the unknown in terms of `noise`, which has `law`. `linear` is the unknown, or its log if lognormal."""

    noise: Node
    law: Distribution
    value: Node
    linear: Node
    scale: Node


@dataclass(frozen=True, eq=False)
class _Defined(Point):
    """No density and no constraint: the unknown is about to be replaced."""

    def allows(self, x: Node) -> Node:
        return ONE


def noncentred(model: Model, centred: Collection[Node]) -> tuple[Reduction, dict[Node, Standardised]]:
    """The model's log joint, and the unknowns that were rewritten: all that can be, except `centred`."""
    reduction, rewritten, priors = factorise(model), {}, []
    for prior in model.priors:
        variable, law = prior.unknown, prior.distribution
        own = Joint().plus(constraints=[law.allows(variable)]).constraints
        # A bound from elsewhere is a transform of the unknown itself, but would be a wall for its noise.
        bounded = any(variable in test.unknowns and test not in own for test in reduction.joint.constraints)
        wanted = variable in reduction.joint.unknowns and variable not in centred and not bounded
        if wanted and (found := _standardised(variable, law)):
            rewritten[variable] = found
            priors += [Prior(found.noise, found.law, prior.span), replace(prior, distribution=_Defined(found.value))]
        else:
            priors.append(prior)
    if rewritten:
        reduction = factorise(replace(model, priors=tuple(priors)))
    for variable, found in reversed(rewritten.items()):
        resolved = reduction.definitions.keys() & found.value.unknowns
        reduction = reduction.define({variable: found.value})
        reduction = reduction.define({parent: reduction.definitions[parent] for parent in resolved})
    return reduction, rewritten


def _standardised(variable: Node, law: Distribution) -> Standardised | None:
    base = law.base if isinstance(law, Truncated) else law
    if not isinstance(base, Standard):
        return None
    name, parameters = base.family.name, base.parameters
    if name == "MvNormal" and base.axis and parameters["covariance"].unknowns:
        axis, covariance = base.axis, parameters["covariance"]
        noise = variable_of(variable.symbol.name, unit := standard("Normal", mean=0, sd=1), variable.axes)
        root = matrix_function("cholesky", covariance, axis, axis.twin)
        value = op.add(parameters["mean"], dot(root, rename(noise, {axis: axis.twin}), axis.twin))
        value = op.arranged(value, variable.axes)
        return Standardised(noise, unit, value, variable, op.sqrt(diagonal(covariance, axis)))
    if name not in _FAMILIES:
        return None
    location = next((parameters[key] for key in _LOCATIONS if key in parameters), ZERO)
    scale = next(parameters[key] for key in _SCALES if key in parameters)
    if not (location.unknowns or scale.unknowns):
        return None
    fixed = {key: ZERO if key in _LOCATIONS else ONE if key in _SCALES else x for key, x in parameters.items()}
    own: Distribution = standard("Normal", mean=0, sd=1) if name == "LogNormal" else replace(base, parameters=fixed)
    if isinstance(law, Truncated):
        # Cut anywhere but at its centre, the noise would still depend on the scale.
        if name == "LogNormal" or op.bare(law.lower) is not op.bare(location) or op.bare(law.upper) is not INFINITY:
            return None
        own = Truncated(own, ZERO, INFINITY)
    noise = variable_of(variable.symbol.name, own, variable.axes)
    linear = op.arranged(op.add(location, op.mul(scale, noise)), variable.axes)
    if name == "LogNormal":
        return Standardised(noise, own, op.exp(linear), op.log(variable), scale)
    return Standardised(noise, own, linear, variable, scale)
