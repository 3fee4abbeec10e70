"""Latent vectors, standardised by their normal approximations given the hyperparameters.

Where data are strong, the standard normal coordinates behind a process, a chain or scaled coefficients must move with
every change of the hyperparameters, and a sampler crawls. These coordinates are nearly standard normal whatever the
hyperparameters are. The model itself is unchanged.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.elimination.reduction import Reduction
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import (
    diagonal,
    dot,
    grand_total,
    identity,
    matrix_function,
    rename,
    rewriter,
    substitute,
)
from specrunner.graph.axes import fresh_axis
from specrunner.graph.derivatives import NoDerivative, affine_slope, tangent
from specrunner.graph.evaluation import evaluate
from specrunner.graph.gradient import gradient
from specrunner.graph.loops.build import carried, loop
from specrunner.graph.nodes import ONE, ZERO, Node, Symbol, array, in_order, unknown, unknowns_of, walk
from specrunner.model.distributions import Distribution, Standard
from specrunner.model.distributions.chain import Chain
from specrunner.model.distributions.process import with_values_apart
from specrunner.model.log_joint import likelihood_factors
from specrunner.model.records import Model
from specrunner.posterior.interface import Posterior

_SYMMETRIC = ("Normal", "StudentT")


@frozen
class Standardised:
    """A latent vector as a `value` in terms of `noise` and of the model's other unknowns."""

    noise: Node
    value: Node
    log_jacobian: Node


def latent_vectors(model: Model, left: Collection[Node]) -> list[Node]:
    """Of the unknowns `left` to the sampler, those that may be worth standardising."""

    def suits(variable: Node, law: Distribution) -> bool:
        process, small = variable.symbol.process, variable.size <= budgets.SMALL_PROCESS
        if process:
            # A factorisation is either cheap or made anyway.
            return bool(process.root.unknowns or (small and process.scale.unknowns))
        return bool(_autoregression(law) or (small and _scaled_coefficients(model, variable)))

    return [
        prior.unknown for prior in model.priors if prior.unknown in left and suits(prior.unknown, prior.distribution)
    ]


def standardised(model: Model, variable: Node, latent: Collection[Node], pilot: Posterior) -> Standardised | None:
    """The variable in coordinates fitted to a pilot's draws; None if there are none, or the data are too weak."""
    log_likelihood, law = grand_total(likelihood_factors(model).terms), model.prior_of(variable).distribution
    if process := variable.symbol.process:
        log_likelihood, stand_ins = with_values_apart(log_likelihood, [variable])
        ((values, meaning),) = stand_ins.items()
    else:
        meaning = _scaled_coefficients(model, variable) or variable
        values = unknown(Symbol(variable.symbol.name), meaning.axes)
        log_likelihood = substitute(log_likelihood, {meaning: values})
    offset = _offset(log_likelihood, values, latent)
    found = _pseudo_data(log_likelihood, values, meaning, offset, pilot)
    if found is None:
        return None
    if isinstance(law, Chain):
        return _chain(variable, law, *found, pilot)
    if process:
        return _coefficients(variable, process.scale, process.root, *found, pilot)
    design, scaled = sorted(meaning.args, key=lambda x: bool(x.unknowns))
    return _coefficients(variable, _scale(scaled, variable) or ONE, design, *found, pilot)


def with_standardised(reduction: Reduction, variable: Node, form: Standardised) -> Reduction:
    """The reduction in the form's coordinates, unless those need what is integrated out or follows the variable."""
    current = rewriter(reduction.definitions)
    needed = current(form.value).unknowns
    if variable in needed or not {variable, *needed} <= {form.noise, *reduction.joint.unknowns}:
        return reduction
    joint = reduction.joint.plus(terms=[current(form.log_jacobian)])
    return replace(reduction, joint=joint).define({variable: current(form.value)}, [form.noise])


def _scale(scaled: Node, variable: Node) -> Node | None:
    """What multiplies each element of the variable, if the node is no more than such a product."""
    parts = [x for x in walk([scaled]) if variable in x.unknowns and x is not variable]
    return affine_slope(scaled, {variable: ONE}) if all(x.op in ("mul", "broadcast") for x in parts) else None


def _scaled_coefficients(model: Model, variable: Node) -> Node | None:
    """The product `X @ (scale * variable)`, if a standard normal vector is used only so, and the scale is unknown.

    A scale with switches in it does not count, since jumps must see which coefficient each switch governs.
    """
    law = model.prior_of(variable).distribution
    if not (isinstance(law, Standard) and law.family.name == "Normal" and len(variable.axes) == 1):
        return None
    if [op.without_broadcast(law.parameters[name]) for name in ("mean", "sd")] != [ZERO, ONE]:
        return None
    terms = likelihood_factors(model).terms
    for node in walk(terms, lambda node: variable in node.unknowns):
        if node.op == "dot" and variable in node.unknowns and len(node.axes) == 1:
            design, scaled = sorted(node.args, key=lambda x: bool(x.unknowns))
            scale = not design.unknowns and scaled.axes == variable.axes and _scale(scaled, variable)
            kinds = {each.symbol.discrete for each in scale.unknowns} if scale else set()
            if kinds == {False} and variable not in substitute(grand_total(terms), {node: ZERO}).unknowns:
                return node
    return None


def _autoregression(law: Distribution) -> tuple[Node, Node, Node] | None:
    """The intercept, slope and scale of a chain of real numbers, if each step is affine in the one before."""
    if not isinstance(law, Chain) or [law.steps_back(x) for x in law.past] != [1]:
        return None
    parts = [x.parameters for x in (law.first, law.step) if isinstance(x, Standard) and x.family.name in _SYMMETRIC]
    if len(parts) < 2:
        return None
    location = law.either(*(x.get("mean") or x["location"] for x in parts))
    scale = law.either(*(x.get("sd") or x["scale"] for x in parts))
    slope = affine_slope(location, dict.fromkeys(law.past, ONE))
    if slope is None or unknowns_of([scale]) & law.past.keys():
        return None
    return substitute(location, dict.fromkeys(law.past, ZERO)), slope, scale


def _offset(log_likelihood: Node, values: Node, latent: Collection[Node]) -> Node:
    """What is added to the values wherever they are used, such as an intercept."""
    nodes, top, offset = walk([log_likelihood], lambda node: values in node.unknowns), values, ZERO
    while len(users := [x for x in nodes if top in x.args]) == 1 and users[0].op == "add":
        other = users[0].args[users[0].args[0] is top]
        if not other.unknowns.isdisjoint([values, *latent]) or not {*other.axes} <= {*values.axes}:
            break
        top, offset = users[0], op.add(offset, other)
    return offset


def _pseudo_data(
    log_likelihood: Node, values: Node, meaning: Node, offset: Node, pilot: Posterior
) -> tuple[Node, Node] | None:
    """The likelihood of the values as a normal one: its precision, and that times its mean.

    They come from its mean slope and curvature over the draws.
    """
    if (slope := gradient(log_likelihood, [values]).get(values)) is None:
        return None
    try:
        curvature = op.arranged(tangent(slope, {values: ONE}), values.axes)
    except NoDerivative:
        return None
    needed = in_order(slope.unknowns | offset.unknowns | {values})
    drawn = pilot.draws([meaning if v is values else v for v in needed], budgets.PROBE_DRAWS)
    slopes, curvatures, sums = (
        evaluate(node, dict(zip(needed, drawn, strict=True)), len(drawn[0]))
        for node in (slope, curvature, op.add(values, offset))
    )
    precision = (-curvatures.mean(axis=0)).clip(0)
    weighted_mean = np.where(precision > 0, (slopes + precision * sums).mean(axis=0), 0)
    if not np.isfinite([precision, weighted_mean]).all():
        return None
    weights = array(precision, values.axes)
    return weights, op.sub(array(weighted_mean, values.axes), op.mul(weights, offset))


def _coefficients(
    variable: Node, scale: Node, design: Node, weights: Node, weighted_mean: Node, pilot: Posterior
) -> Standardised | None:
    """The form of standard normal coefficients, given normal data on `design @ (scale * variable)`."""
    (rows,), (own,), axis = weights.axes, variable.axes, fresh_axis(variable.size)
    (loadings,) = pilot.draws(
        [op.arranged(op.mul(op.sqrt(weights), scale, design), (rows, own))], budgets.STRENGTH_DRAWS
    )
    if (
        not np.isfinite(loadings).all()
        or np.median(np.linalg.norm(loadings, 2, axis=(1, 2))) ** 2 < budgets.STRONG_DATA
    ):
        return None
    sides = [{own: axis}, {own: axis.twin}]
    squares = dot(rename(design, sides[0]), op.mul(weights, rename(design, sides[1])), rows)
    precision = op.add(identity(axis, axis.twin), op.mul(*(rename(scale, side) for side in sides), squares))
    root = matrix_function("cholesky", precision, axis, axis.twin)
    inverse = matrix_function("inverse", root, axis, axis.twin)
    pull = op.mul(scale, dot(design, weighted_mean, rows))
    noise = unknown(Symbol(variable.symbol.name), (axis,))
    shifted = op.add(noise, dot(inverse, rename(pull, sides[1]), axis.twin))
    value = rename(dot(inverse, shifted, axis), {axis.twin: own})
    return Standardised(noise, value, op.neg(op.log(diagonal(root, axis))))


def _chain(variable: Node, law: Chain, weights: Node, weighted_mean: Node, pilot: Posterior) -> Standardised | None:
    """The form of a chain, given normal data on its elements: filtered backwards, and then drawn forwards."""
    parts, time, order = _autoregression(law), law.links.time, law.links.order
    assert parts
    intercept, slope, scale = parts
    # A step moves the elements after it for as long as the chain remembers.
    memory = op.div(1, op.apply("maximum", op.sub(1, op.apply("abs", slope)), 1 / len(time)))
    (strengths,) = pilot.draws([op.mul(weights, op.square(op.mul(scale, memory)))], budgets.STRENGTH_DRAWS)
    if not np.median(strengths.mean(axis=1)) > budgets.STRONG_DATA:
        return None
    later_precision, later_pull, before = carried(), carried(), carried()

    def kept(precision: Node) -> Node:
        """The share of a step's variance that data of this precision leave."""
        return op.div(1, op.add(1, op.mul(precision, op.square(scale))))

    precision, pull = op.add(weights, later_precision), op.add(weighted_mean, later_pull)
    handed_back = {
        later_precision: op.mul(op.square(slope), precision, kept(precision)),
        later_pull: op.mul(slope, kept(precision), op.sub(pull, op.mul(precision, intercept))),
    }
    share, pull = loop(handed_back, [kept(precision), pull], time, order[::-1])
    noise, log_sd = (
        unknown(Symbol(variable.symbol.name), variable.axes),
        op.add(op.log(scale), op.div(op.log(share), 2)),
    )
    fresh = op.add(op.mul(share, op.add(intercept, op.mul(op.square(scale), pull))), op.mul(op.exp(log_sd), noise))
    value = op.add(op.mul(share, slope, before), fresh)
    return Standardised(noise, loop({before: value}, [value], time, order)[0], log_sd)
