"""The highest point of the posterior density on the declared scale, and the normal approximation there."""

from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from specrunner.elimination.factors import Joint
from specrunner.errors import NoAnswer
from specrunner.geometry.modes.search import Peak, Search
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rewriter, without
from specrunner.graph.evaluation import Bindings
from specrunner.graph.nodes import ZERO, Node, array, unknowns_of
from specrunner.model.distributions import Distribution, Mixture
from specrunner.model.records import Model, Prior
from specrunner.posterior.interface import Posterior

_DRAWS = 1000


def _has_atoms(law: Distribution) -> bool:
    if not isinstance(law, Mixture) or law.discrete:
        return False
    return any(part.discrete or _has_atoms(part) for part in law.components)


def _with_priors(joint: Joint, priors: Sequence[Prior]) -> Joint:
    laws = [(prior.unknown, prior.distribution) for prior in priors]
    terms = [op.spread(law.log_density(x), without(x.axes, law.event)) for x, law in laws]
    return joint.plus([x for x, _ in laws], terms, [law.allows(x) for x, law in laws])


def _declared_joint(model: Model) -> Joint:
    """A missing value on which nothing depends has dropped out of the likelihood, and so does not move the mode."""
    if mixed := [prior.unknown.symbol.name for prior in model.priors if _has_atoms(prior.distribution)]:
        raise NoAnswer(f"There is no joint mode: {mixed[0]} has a point mass, which cannot be compared with a density.")
    lines = [line for line in model.observations if line.counted(ZERO).size]
    terms = [*(line.log_likelihood() for line in lines), *(joint.log_formula for joint in model.joint_priors)]
    needed = {prior.unknown for prior in model.priors if not prior.imputed} | unknowns_of(terms)
    while more := {parent for v in needed for parent in model.prior_of(v).distribution.parents()} - needed:
        needed |= more
    likelihood = Joint().plus((), terms, [line.possible() for line in lines])
    return _with_priors(likelihood, [prior for prior in model.priors if prior.unknown in needed])


def _draws(joint: Joint, posterior: Posterior) -> Bindings:
    return dict(zip(joint.unknowns, posterior.draws(joint.unknowns, _DRAWS), strict=True))


_found: WeakKeyDictionary[Posterior, tuple[Search, Peak]] = WeakKeyDictionary()


def _searched(model: Model, posterior: Posterior) -> tuple[Search, Peak]:
    if posterior not in _found:
        if not (joint := _declared_joint(model)).unknowns:
            raise NoAnswer("There is no joint mode: the model has no unknowns.")
        search = Search(joint, _draws(joint, posterior))
        _found[posterior] = search, search.highest(model)
    return _found[posterior]


@np.errstate(all="ignore")
def joint_mode(model: Model, posterior: Posterior) -> Bindings:
    """Every unknown of the model, with a leading dimension of 1. Raises `NoAnswer` unless there is one highest point.

    Missing responses are at their own mode given the rest, or NaN if they have none.
    """
    search, peak = _searched(model, posterior)
    mode = search.values(peak)
    if spare := [prior for prior in model.priors if prior.unknown not in mode]:
        fixed = rewriter({variable: array(value[0], variable.axes) for variable, value in mode.items()})
        joint = _with_priors(Joint(), spare)
        mode |= {variable: np.full((1, *variable.shape), np.nan) for variable in joint.unknowns}
        with suppress(NoAnswer):
            search = Search(joint.map(fixed, joint.unknowns), _draws(joint, posterior))
            mode |= search.values(search.highest())
    return mode


@np.errstate(all="ignore")
def normal_approximation(
    model: Model, posterior: Posterior, nodes: Sequence[Node]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each node at the joint mode, and its sd from the curvature there (for an expression, by the delta method)."""
    search, peak = _searched(model, posterior)
    landscape, states = search.landscape, peak.states[None]
    if landscape.discrete:
        raise NoAnswer(f"There is no normal approximation, because {landscape.discrete[0].symbol.name} is discrete.")
    if strangers := unknowns_of(nodes) - set(search.joint.unknowns):
        name = min(variable.symbol.name for variable in strangers)
        raise NoAnswer(f"The normal approximation covers the declared unknowns, and {name} is not among them.")
    if (edge := np.flatnonzero(search.on_boundary(peak))).size:
        raise NoAnswer(f"There is no normal approximation: the mode of {landscape.names[edge[0]]} is on a boundary.")

    def curvature(root: np.ndarray, step: float) -> np.ndarray:
        ahead, behind = (landscape.sloped(peak.u + s * root.T, states, search.scale)[1] for s in (step, -step))
        bend = (behind - ahead) @ root / (2 * step)
        return (bend + bend.T) / 2

    def rounder(root: np.ndarray, bend: np.ndarray) -> np.ndarray:
        values, vectors = np.linalg.eigh(np.nan_to_num(bend))
        return root @ vectors / np.sqrt(values)

    # A true curvature is the same at any small step, unlike that of a kink or of a flat top.
    root = rounder(search.root, curvature(search.root, 1e-3))
    fine, coarse = curvature(root, 1e-3), curvature(root, 2e-3)
    if not np.allclose(fine, coarse, rtol=0, atol=1e-3):
        raise NoAnswer("There is no normal approximation: the density has a corner or a flat top at its mode.")
    root, step = rounder(root, (4 * fine - coarse) / 3), 1e-4
    points = np.vstack([peak.u, peak.u + step * root.T, peak.u - step * root.T])
    return [
        (values[0], np.linalg.norm(np.subtract(*np.split(values[1:], 2)), axis=0) / (2 * step))
        for values in landscape.values(nodes, points, states)
    ]
