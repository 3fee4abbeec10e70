"""Draws of the multivariate families: from a random generator, or from uniform numbers that are given.

Students' data come from `from_uniforms`, so its values must be the same in every release.
"""

from typing import Protocol

import numpy as np

from specrunner.graph.arrays import matrix_function, without
from specrunner.graph.axes import Axis
from specrunner.graph.nodes import Node
from specrunner.model.distributions.basic import Standard


class ParameterValues(Protocol):
    """Gives a parameter's values laid out along `axes`, after any leading dimension of draws."""

    def __call__(self, node: Node, axes: tuple[Axis, ...], /) -> np.ndarray: ...


def from_generator(
    law: Standard, axes: tuple[Axis, ...], value: ParameterValues, shape: tuple[int, ...], rng: np.random.Generator
) -> np.ndarray:
    """Random draws, in an array of this shape."""
    match law.family.name:
        case "MvNormal":
            return _correlated(law, axes, value, rng.standard_normal(shape))
        case "LKJ":
            return _correlation_matrices(rng.standard_normal(shape), rng.chisquare(_lkj_freedom(law, axes, value)))
        case "Multinomial":
            trials = np.rint(value(law.parameters["n"], without(axes, law.event))).astype(int)
            p = value(law.parameters["p"], axes)
            return rng.multinomial(trials, p / p.sum(axis=-1, keepdims=True)).astype(float)
    # Dirichlet, in logs, since a gamma variable with a small shape is often too small for a float.
    logs = log_gamma_draws(value(law.parameters["concentration"], axes), rng)
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def log_gamma_draws(shape: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The logarithm of a gamma draw for each shape, however small: Gamma(a) is Gamma(a + 1) × U^(1 / a)."""
    return np.log(rng.gamma(shape + 1)) + np.log(rng.random(shape.shape)) / shape


def logits_of_shares(logs: np.ndarray) -> np.ndarray:
    """The logit of each weight's share of the total along the last dimension, from the weights' logarithms."""
    nothing = np.full((*logs.shape[:-1], 1), -np.inf)
    before = np.logaddexp.accumulate(np.concatenate([nothing, logs[..., :-1]], axis=-1), axis=-1)
    after = np.logaddexp.accumulate(np.concatenate([nothing, logs[..., :0:-1]], axis=-1), axis=-1)[..., ::-1]
    return logs - np.logaddexp(before, after)


def from_uniforms(law: Standard, axes: tuple[Axis, ...], value: ParameterValues, u: np.ndarray) -> np.ndarray:
    """The draws that inverse CDFs make of one uniform number for each element."""
    from scipy import special, stats

    if law.family.name == "MvNormal":
        return _correlated(law, axes, value, special.ndtri(u))
    if law.family.name == "LKJ":
        on_diagonal = np.diagonal(u, axis1=-2, axis2=-1)
        chi_squares = 2 * special.gammaincinv(_lkj_freedom(law, axes, value) / 2, on_diagonal)
        return _correlation_matrices(special.ndtri(u), chi_squares)
    # Stick breaking: each element in turn takes its share of what is left.
    counts = law.family.name == "Multinomial"
    weights = value(law.parameters["p" if counts else "concentration"], axes)
    left = np.rint(value(law.parameters["n"], without(axes, law.event))) if counts else np.ones(u.shape[:-1])
    drawn = np.empty(u.shape)
    for i in range(u.shape[-1] - 1):
        own, later = weights[..., i], weights[..., i + 1 :].sum(axis=-1)
        if counts:
            drawn[..., i] = stats.binom.ppf(u[..., i], left, own / np.maximum(own + later, 1e-300))
        else:
            drawn[..., i] = left * special.betaincinv(own, later, u[..., i])
        left = left - drawn[..., i]
    drawn[..., -1] = left
    return drawn


def _correlated(law: Standard, axes: tuple[Axis, ...], value: ParameterValues, normals: np.ndarray) -> np.ndarray:
    """Multivariate normal vectors, from independent standard normal ones."""
    axis = law.event[0]
    root = matrix_function("cholesky", law.parameters["covariance"], axis, axis.twin)
    roots = value(root, (*without(axes, law.event), axis, axis.twin))
    return value(law.parameters["mean"], axes) + np.matvec(roots, normals)


def _lkj_freedom(law: Standard, axes: tuple[Axis, ...], value: ParameterValues) -> np.ndarray:
    """The degrees of freedom along the diagonal of Bartlett's factor, for a Wishart with LKJ correlations."""
    size = len(law.event[0])
    return size - 1 + 2 * value(law.parameters["eta"], without(axes, law.event))[..., None] - np.arange(size)


def _correlation_matrices(normals: np.ndarray, chi_squares: np.ndarray) -> np.ndarray:
    """The correlations of the Wishart matrices whose Bartlett factors have these entries."""
    root = np.tril(normals, -1) + np.sqrt(chi_squares)[..., None] * np.eye(normals.shape[-1])
    root /= np.linalg.norm(root, axis=-1, keepdims=True)
    return root @ np.swapaxes(root, -1, -2)
