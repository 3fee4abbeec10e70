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
            return _correlation_matrices(rng.standard_normal(shape), rng.chisquare(_freedom(law, axes, value)))
        case "MvStudentT":
            df = value(law.parameters["df"], without(axes, law.event))
            return _correlated(
                law, axes, value, rng.standard_normal(shape) / np.sqrt(rng.chisquare(df) / df)[..., None]
            )
        case "Wishart" | "InverseWishart":
            return _wishart(law, axes, value, rng.standard_normal(shape), rng.chisquare(_freedom(law, axes, value)))
        case "Multinomial":
            weights = value(law.parameters["p"], axes)
        case _:
            # In logs, since a gamma variable with a small shape is often too small for a float.
            logs = log_gamma_draws(value(law.parameters["concentration"], axes), rng)
            weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    shares = weights / weights.sum(axis=-1, keepdims=True)
    if not law.discrete:
        return shares
    trials = np.rint(value(law.parameters["n"], without(axes, law.event))).astype(int)
    return rng.multinomial(trials, shares).astype(float)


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
    if law.family.name == "MvStudentT":
        # Given those before it, each element is a t variable with one more degree of freedom.
        df, drawn = value(law.parameters["df"], without(axes, law.event)), np.zeros(u.shape)
        for i in range(u.shape[-1]):
            drawn[..., i] = special.stdtrit(df + i, u[..., i]) * np.sqrt((df + np.vecdot(drawn, drawn)) / (df + i))
        return _correlated(law, axes, value, drawn)
    if law.family.rank == 2:
        on_diagonal = np.diagonal(u, axis1=-2, axis2=-1)
        chi_squares = 2 * special.gammaincinv(_freedom(law, axes, value) / 2, on_diagonal)
        if law.family.name == "LKJ":
            return _correlation_matrices(special.ndtri(u), chi_squares)
        return _wishart(law, axes, value, special.ndtri(u), chi_squares)
    # Stick breaking: each element in turn takes its share of what is left.
    counts = law.discrete
    weights = value(law.parameters.get("p") or law.parameters["concentration"], axes)
    left = np.rint(value(law.parameters["n"], without(axes, law.event))) if counts else np.ones(u.shape[:-1])
    drawn = np.empty(u.shape)
    for i in range(u.shape[-1] - 1):
        own, later = weights[..., i], weights[..., i + 1 :].sum(axis=-1)
        if law.family.name == "DirichletMultinomial":
            drawn[..., i] = stats.betabinom.ppf(u[..., i], left, own, later)
        elif counts:
            drawn[..., i] = stats.binom.ppf(u[..., i], left, own / np.maximum(own + later, 1e-300))
        else:
            drawn[..., i] = left * special.betaincinv(own, later, u[..., i])
        left = left - drawn[..., i]
    drawn[..., -1] = left
    return drawn


def _root(matrix: Node, law: Standard, axes: tuple[Axis, ...], value: ParameterValues) -> np.ndarray:
    """The Cholesky factor of a parameter, which broadcasts over the rows that share it."""
    axis, rows = law.event[0], without(axes, law.event)
    own = [each for each in rows if each in matrix.axes]
    root = value(matrix_function("cholesky", matrix, axis, axis.twin), (*own, axis, axis.twin))
    return np.expand_dims(root, tuple(place - len(rows) - 2 for place, each in enumerate(rows) if each not in own))


def _correlated(law: Standard, axes: tuple[Axis, ...], value: ParameterValues, spherical: np.ndarray) -> np.ndarray:
    """Multivariate normal or t vectors, from ones with no correlation and a scale of 1."""
    centre, matrix = ("mean", "covariance") if law.family.name == "MvNormal" else ("location", "scale")
    return value(law.parameters[centre], axes) + np.matvec(_root(law.parameters[matrix], law, axes, value), spherical)


def _freedom(law: Standard, axes: tuple[Axis, ...], value: ParameterValues) -> np.ndarray:
    """The degrees of freedom along the diagonal of Bartlett's factor. LKJ matrices are a Wishart's correlations."""
    size, rows = len(law.event[0]), without(axes, law.event)
    is_lkj = law.family.name == "LKJ"
    df = size - 1 + 2 * value(law.parameters["eta"], rows) if is_lkj else value(law.parameters["df"], rows)
    return df[..., None] - np.arange(size)


def _bartlett(normals: np.ndarray, chi_squares: np.ndarray) -> np.ndarray:
    return np.tril(normals, -1) + np.sqrt(chi_squares)[..., None] * np.eye(normals.shape[-1])


def _wishart(
    law: Standard, axes: tuple[Axis, ...], value: ParameterValues, normals: np.ndarray, chi_squares: np.ndarray
) -> np.ndarray:
    """The Wishart or inverse Wishart matrices whose Bartlett factors have these entries."""
    factor = _bartlett(normals, np.maximum(chi_squares, 1e-300))
    factor = factor if law.family.name == "Wishart" else np.linalg.inv(factor.mT)
    root = _root(law.parameters["scale"], law, axes, value) @ factor
    return root @ root.mT


def _correlation_matrices(normals: np.ndarray, chi_squares: np.ndarray) -> np.ndarray:
    """The correlations of the Wishart matrices whose Bartlett factors have these entries."""
    root = _bartlett(normals, chi_squares)
    root /= np.linalg.norm(root, axis=-1, keepdims=True)
    return root @ np.swapaxes(root, -1, -2)
