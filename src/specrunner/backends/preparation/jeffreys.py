"""Jeffreys's prior for one parameter, from the Fisher information of the likelihood."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from specrunner.backends.quadrature.conjugate.expectations import conditional_expectation
from specrunner.backends.quadrature.conjugate.standardised import StandardisedConditionals
from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute, total
from specrunner.graph.axes import Axis
from specrunner.graph.bounds import random_point
from specrunner.graph.derivatives import NoDerivative, derivative
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ONE, ZERO, Node, in_order
from specrunner.model.build.requirements import trial_points
from specrunner.model.distributions import Custom, Distribution, Finite, Standard, Unnormalised, is_family
from specrunner.model.distributions.variables import placeholder, record_support, variable_of
from specrunner.model.records import Model, Observation, Prior
from specrunner.numerics.transforms import constrain

# In these the scores of the parameters are uncorrelated, so their informations add.
_ORTHOGONAL = ("Normal", "LogNormal", "Cauchy", "Laplace", "Logistic", "StudentT", "NegativeBinomial")


def with_integrable_support(prior: Prior, lines: Sequence[Observation]) -> Prior:
    """The prior with any open end of its support moved to where a custom likelihood stops having an integral."""
    theta, (lower, upper) = prior.unknown, prior.distribution.support()
    constants = [line.distribution.log_normaliser for line in lines if isinstance(line.distribution, Custom)]
    normalisers = [x for x in constants if x and theta in x.unknowns]

    def fails_at(value: float) -> bool:
        there = {theta: np.full((1, *theta.shape), value)}
        return not all(np.isfinite(evaluate(x, random_point(x.unknowns) | there, 1)).all() for x in normalisers)

    lower = ZERO if lower is MINUS_INFINITY and fails_at(-0.5) else lower
    upper = ONE if upper is INFINITY and fails_at(1.5) and not fails_at(0.5) else upper
    law = Unnormalised(lower, upper, jeffreys=True)
    record_support(theta.symbol, law)
    return replace(prior, distribution=law)


def jeffreys_prior(prior: Prior, model: Model) -> Custom:
    """The root of the Fisher information for the prior's unknown, as a density that is not yet normalised."""
    theta, name = prior.unknown, prior.unknown.symbol.name
    hint = "Write the prior that you want with Density(...)."
    lines = [line for line in model.observations if theta in line.distribution.parents()]
    if not lines or any(theta in other.distribution.parents() for other in model.priors if not other.imputed):
        raise SpecError(prior.span, f"Jeffreys() needs {name} to be a parameter of the likelihood alone.", hint)
    try:
        each_row = [_information(line.distribution, theta) for line in lines]
    except NoDerivative:
        raise SpecError(
            prior.span, f"The Fisher information for {name} has no formula under this likelihood.", hint
        ) from None
    information = op.add(*(total(line.counted(x)) for line, x in zip(lines, each_row, strict=True)))
    variable = placeholder(name, discrete=False)
    if exponents := _exponents(information, theta, model):
        formula = op.add(
            op.scaled(exponents[0] / 2, op.log(variable)),
            op.scaled(exponents[1] / 2, op.apply("log1p", op.neg(variable))),
        )
    elif theta.axes:
        raise SpecError(prior.span, "Jeffreys() is for one parameter.", hint)
    else:
        formula = op.div(op.log(substitute(information, {theta: variable})), 2)
    return Custom(variable, formula, *prior.distribution.support(), prior.span)


def _information(law: Distribution, theta: Node) -> Node:
    """The Fisher information for theta in each row. Raises `NoDerivative` if it has no formula."""
    if isinstance(law, Finite):
        return _of_categories(ONE, law.probabilities, law.axis, theta)
    if isinstance(law, Standard) and is_family(law, "Multinomial"):
        return _of_categories(law.parameters["n"], law.parameters["p"], law.event[0], theta)
    if isinstance(law, Standard):
        moving = [name for name, value in law.parameters.items() if theta in value.unknowns]
        if not set(moving) <= set(law.family.information) or (len(moving) > 1 and not is_family(law, *_ORTHOGONAL)):
            raise NoDerivative
        parts = (
            op.mul(law.formula(law.family.information[name]), op.square(derivative(law.parameters[name], theta)))
            for name in moving
        )
        return op.add(*parts)
    if theta.axes or law.event or theta in op.add(*law.support()).unknowns:
        raise NoDerivative
    # The expected curvature, where it has a closed form.
    x = variable_of("x", law, op.add(*law.nodes()).axes, forward=True)
    curvature = op.neg(derivative(derivative(law.log_density(x), theta), theta))
    expected = conditional_expectation(curvature, StandardisedConditionals({}, {}))
    if x in expected.unknowns:
        raise NoDerivative
    return expected


def _of_categories(trials: Node, p: Node, axis: Axis, theta: Node) -> Node:
    """The information in multinomial trials with the probabilities p along an axis."""
    if theta.axes or theta in trials.unknowns:
        raise NoDerivative
    return op.mul(trials, total(op.div(op.square(derivative(p, theta)), p), [axis]))


def _exponents(information: Node, theta: Node, model: Model) -> tuple[Fraction, Fraction] | None:
    """a and b, if the information is θ^a (1 − θ)^b times a factor free of θ, as a conjugate kernel is; else None."""
    low, high = theta.symbol.low, theta.symbol.high
    t = constrain(np.linspace(-3, 3, 13), np.array(low), np.array(high))[0]
    used = np.array([True, low >= 0, low >= 0 and high <= 1])
    with np.errstate(all="ignore"):
        basis = np.stack([np.ones_like(t), np.log(t), np.log1p(-t)], axis=1)[:, used]
    others, fitted = trial_points(model.priors, 100_000)[0], set()
    for which in range(3):
        bindings = {other: others[other][which : which + 1] for other in in_order(information.unknowns)}
        bindings[theta] = t.reshape(-1, *[1] * len(theta.axes)) * np.ones(theta.shape)
        with np.errstate(all="ignore"):
            logs = np.log(evaluate(information, bindings, len(t)))
        if not np.isfinite(logs).all():
            return None
        fit = np.zeros(3)
        fit[used] = np.linalg.lstsq(basis, logs)[0]
        exponents = [Fraction(x).limit_denominator(1000) for x in fit[1:]]
        if np.ptp(logs - basis @ np.array([0, *exponents], dtype=float)[used]) > 1e-8:
            return None
        fitted.add((exponents[0], exponents[1]))
    return fitted.pop() if len(fitted) == 1 else None
