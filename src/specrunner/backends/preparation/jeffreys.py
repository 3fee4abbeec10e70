"""Jeffreys's prior for one parameter or several, from the Fisher information of the likelihood."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from specrunner import budgets
from specrunner.backends.preparation.information import determinant, information
from specrunner.errors import NoAnswer, SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute
from specrunner.graph.bounds import random_point
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ONE, ZERO, Node, in_order
from specrunner.model.build.ordering import names_of
from specrunner.model.build.requirements import trial_points
from specrunner.model.distributions import Custom, Distribution, Unnormalised
from specrunner.model.distributions.variables import placeholder, record_support
from specrunner.model.records import JointPrior, Model, Observation, Prior
from specrunner.numerics.transforms import constrain

_HINT = "Write the prior that you want with Density(...)."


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
    theta, whole = prior.unknown, information_determinant([prior], model)
    if law := _as_kernel(whole, prior, model):
        return law
    if theta.axes:
        raise SpecError(prior.span, "Jeffreys() is for single numbers.", "Declare each, as in (a, b): Jeffreys().")
    variable = placeholder(theta.symbol.name, discrete=False)
    formula = op.div(op.log(substitute(whole, {theta: variable})), 2)
    return Custom(variable, formula, *prior.distribution.support(), prior.span)


def with_joint_jeffreys(model: Model) -> Model:
    """The model with each `(a, b): Jeffreys()` as the root of the determinant of the information matrix."""
    laws: dict[Node, Distribution] = {}
    joints = list(model.joint_priors)
    for statement in model.scenario.priors:
        priors = [prior for prior in model.priors if prior.unknown.symbol.name in names_of(statement)]
        if len(priors) < 2 or not is_jeffreys(priors[0]):
            continue
        if len(priors) > budgets.JEFFREYS_UNKNOWNS or any(prior.unknown.axes for prior in priors):
            message = f"A joint Jeffreys() is for up to {budgets.JEFFREYS_UNKNOWNS} single numbers."
            raise SpecError(statement.span, message, _HINT)
        whole = information_determinant(priors, model)
        kernels = {prior.unknown: law for prior in priors if (law := _as_kernel(whole, prior, model))}
        if len(kernels) == len(priors):
            laws |= kernels
        else:
            laws |= {prior.unknown: Unnormalised(*prior.distribution.support()) for prior in priors}
            # Far out, rounding can leave the determinant just below zero.
            formula = op.div(op.log(op.apply("maximum", whole, 0)), 2)
            joints.append(JointPrior(tuple(prior.unknown for prior in priors), formula, statement.span))
    priors = [replace(prior, distribution=laws.get(prior.unknown, prior.distribution)) for prior in model.priors]
    return replace(model, priors=tuple(priors), joint_priors=tuple(joints))


def is_jeffreys(prior: Prior) -> bool:
    return isinstance(prior.distribution, Unnormalised) and prior.distribution.jeffreys


def information_determinant(priors: Sequence[Prior], model: Model) -> Node:
    """The determinant of the information matrix for these priors' unknowns. Raises `SpecError` if there is none."""
    try:
        matrix = [[information(model, a.unknown, b.unknown) for b in priors] for a in priors]
    except NoAnswer as reason:
        raise SpecError(priors[0].span, f"Jeffreys() cannot be derived. {reason}", _HINT) from None
    whole = determinant(matrix)
    if len(priors) > 1:
        share = op.div(whole, op.mul(*(row[k] for k, row in enumerate(matrix))))
        if not (evaluate(share, *trial_points(model.priors, 100_000)) > budgets.SINGULAR_INFORMATION).any():
            message = "The data cannot tell these unknowns apart, so Jeffreys' prior is zero everywhere."
            raise SpecError(priors[0].span, message, _HINT)
    return whole


def _as_kernel(whole: Node, prior: Prior, model: Model) -> Custom | None:
    """The root of `whole` as a function of the prior's unknown, if that is a conjugate kernel."""
    if not (exponents := _exponents(whole, prior.unknown, model)):
        return None
    variable = placeholder(prior.unknown.symbol.name, discrete=False)
    formula = op.add(
        op.scaled(exponents[0] / 2, op.log(variable)),
        op.scaled(exponents[1] / 2, op.apply("log1p", op.neg(variable))),
    )
    return Custom(variable, formula, *prior.distribution.support(), prior.span)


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
