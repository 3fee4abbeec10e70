"""The highest point of the posterior density on the declared scale, and the normal approximation there."""

from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import Joint
from specrunner.errors import NoAnswer
from specrunner.geometry.modes.joint import JointSearch
from specrunner.graph.arrays import rewriter
from specrunner.graph.evaluation import Bindings, evaluate
from specrunner.graph.nodes import Node, array, unknowns_of
from specrunner.model.log_joint import ancestral_priors, law_factors, likelihood_factors, prior_factors
from specrunner.model.records import Model
from specrunner.numerics.curvature import curvature_from_gradients, laplace_root, principal_curvatures
from specrunner.numerics.peaks import Peak
from specrunner.posterior.from_draws.marginal import is_discrete
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Measured

_searches: WeakKeyDictionary[Posterior, tuple[JointSearch, Peak]] = WeakKeyDictionary()


def _declared_joint(model: Model) -> Joint:
    """The joint density of the declared unknowns, without the missing values on which nothing depends."""
    for prior in model.priors:
        if prior.unknown.symbol.atoms:
            name = prior.unknown.symbol.name
            raise NoAnswer(f"There is no joint mode: {name} has a point mass, which cannot be compared with a density.")
        if (process := prior.unknown.symbol.process) and process.scale.unknowns | process.root.unknowns:
            reason = f"the density of {prior.unknown.symbol.name} may grow without bound as its covariance shrinks"
            raise NoAnswer(f"There is no joint mode to speak of: {reason}. Ask for the Mode of one unknown.")
    likelihood = likelihood_factors(model)
    needed = {prior.unknown for prior in model.priors if not prior.imputed} | unknowns_of(likelihood.terms)
    return Joint().plus(*likelihood).plus(*prior_factors(model, ancestral_priors(model, needed)))


def _search(joint: Joint, posterior: Posterior) -> JointSearch:
    draws = posterior.draws(joint.unknowns, budgets.JOINT_MODE_DRAWS)
    return JointSearch(joint, dict(zip(joint.unknowns, draws, strict=True)))


def _highest(model: Model, posterior: Posterior) -> tuple[JointSearch, Peak]:
    """The search over the declared unknowns and the peak that it found, once for each posterior."""
    if posterior not in _searches:
        joint = _declared_joint(model)
        if not joint.unknowns:
            raise NoAnswer("There is no joint mode: the model has no unknowns.")
        search = _search(joint, posterior)
        _searches[posterior] = search, search.highest(model)
    return _searches[posterior]


@np.errstate(all="ignore")
def joint_mode(model: Model, posterior: Posterior) -> Bindings:
    """Every unknown at the mode, with a leading dimension of 1. Raises `NoAnswer` unless there is one highest point.

    Missing responses are at their own mode given the rest, or NaN if they have none.
    """
    search, peak = _highest(model, posterior)
    mode = search.values(peak)
    missing = {prior.unknown: prior.distribution for prior in model.priors if prior.unknown not in mode}
    if missing:
        at_mode = rewriter({variable: array(value[0], variable.axes) for variable, value in mode.items()})
        mode |= {variable: np.full((1, *variable.shape), np.nan) for variable in missing}
        with suppress(NoAnswer):
            search = _search(Joint().plus(*law_factors(missing)).map(at_mode, missing), posterior)
            mode |= search.values(search.highest())
    return mode


@np.errstate(all="ignore")
def value_at_mode(model: Model, posterior: Posterior, f: Node) -> Measured:
    """f at the joint mode. Its error is how far f differs where other climbs to that mode came to rest."""
    mode = joint_mode(model, posterior)
    search, peak = _highest(model, posterior)
    beside = search.beside(peak)
    value, others = evaluate(f, mode, 1)[0], evaluate(f, {**mode, **beside}, len(next(iter(beside.values()))))
    error = 2 * np.nan_to_num(np.abs(others - value), posinf=0).max(axis=0)
    # A missing response was found by a search of its own, given the rest.
    return Measured(
        value, error + (0 if f.unknowns <= beside.keys() or is_discrete(f) else 1e-8 * np.nan_to_num(np.abs(value)))
    )


@np.errstate(all="ignore")
def normal_approximation(
    model: Model, posterior: Posterior, nodes: Sequence[Node]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each node at the joint mode, and its sd from the curvature there (for an expression, by the delta method)."""
    return [(mode, np.linalg.norm(slopes, axis=0)) for mode, slopes in normal_factors(model, posterior, nodes)]


@np.errstate(all="ignore")
def normal_factors(model: Model, posterior: Posterior, nodes: Sequence[Node]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each node at the joint mode, and a row of its slopes in each of some independent standard normal variables."""
    search, peak = _highest(model, posterior)
    density = search.density
    if density.discrete:
        raise NoAnswer(f"There is no normal approximation, because {density.discrete[0].symbol.name} is discrete.")
    if undeclared := unknowns_of(nodes) - set(search.joint.unknowns):
        name = min(variable.symbol.name for variable in undeclared)
        raise NoAnswer(f"The normal approximation covers the declared unknowns, and {name} is not among them.")
    on_boundary = search.on_boundary(peak.point)
    if on_boundary.any():
        name = density.names[on_boundary.argmax()]
        raise NoAnswer(f"There is no normal approximation: the mode of {name} is on a boundary.")
    root, step = _normal_root(search, peak), 1e-4
    points = np.vstack([peak.point, peak.point + step * root.T, peak.point - step * root.T])
    return [
        (values[0], np.subtract(*np.split(values[1:], 2)) / (2 * step))
        for values in density.values(nodes, points, peak.states[None])
    ]


def _normal_root(search: JointSearch, peak: Peak) -> np.ndarray:
    """A square root of the inverse curvature at the peak, with Richardson's extrapolation. Raises `NoAnswer`."""
    f = search.density.with_gradient(peak.states, search.scale)
    root = laplace_root(f, peak.point, peak.root, 1e-3)
    if root is not None:
        # A true curvature is the same at any small step, unlike that of a kink or of a flat top.
        fine, coarse = (curvature_from_gradients(f, peak.point, root, step) for step in (1e-3, 2e-3))
        if np.allclose(fine, coarse, rtol=0, atol=1e-3):
            return principal_curvatures((4 * fine - coarse) / 3, 0).whiten(root)
    raise NoAnswer("There is no normal approximation: the density has a corner or a flat top at its mode.")
