"""What the draws of one attempt say about the best form for each hierarchy in the next."""

from collections.abc import Mapping

import numpy as np

from specrunner.backends.mcmc.posterior import Sampled
from specrunner.backends.mcmc.target.noncentring import Guide, Standardised
from specrunner.graph.nodes import Node

_PROBES, _MOST_OVERRATED = 400, 4
# The data's precision, in units of the prior's.
_STRENGTHS = np.geomspace(0.03, 1e9, 36)


def guides_from(posterior: Sampled, hierarchies: Mapping[Node, Standardised]) -> dict[Node, Guide]:
    guides = {}
    for variable, found in hierarchies.items():
        if found.location is not None:
            values, location, scale = posterior.draws([found.linear, found.location, found.scale], _PROBES)
            guides[variable] = _best_guide(values, location, scale)
    return guides


@np.errstate(all="ignore")
def _best_guide(values: np.ndarray, location: np.ndarray, scale: np.ndarray) -> Guide:
    """For each element, the normal observation that best explains its draws, given those of its location and scale."""
    best, precision, pull = (np.full(values.shape[1:], x) for x in (np.inf, 0.0, 0.0))
    for strength in _STRENGTHS:
        tried = strength / np.median(scale, axis=0) ** 2
        prior_share = 1 / (1 + tried * scale**2)
        variance, rest = prior_share * scale**2, values - prior_share * location
        its_pull = rest.sum(axis=0) / variance.sum(axis=0)
        loss = (np.log(variance) + (rest - its_pull * variance) ** 2 / variance).sum(axis=0)
        best, precision, pull = np.where(loss < best, [loss, tried, its_pull], [best, precision, pull])
    return Guide(precision, pull)


def overrated(posterior: Sampled, used: Mapping[Node, Guide], found: Mapping[Node, Guide]) -> str:
    """The name of an unknown whose guide made the data far stronger than the draws show them to be, if there is one.

    It was then centred at scales where it should not be, and centred chains can miss a funnel without any sign of it.
    """
    for variable, form in posterior.target.standardised.items():
        if variable in used:
            variance = np.quantile(posterior.draws([form.scale], _PROBES)[0], 0.05, axis=0) ** 2
            ratio = (1 + used[variable].precision * variance) / (1 + found[variable].precision * variance)
            if np.median(ratio) > _MOST_OVERRATED:
                return variable.symbol.name
    return ""


def pinned_by_data(posterior: Sampled, hierarchies: Mapping[Node, Standardised]) -> frozenset[Node]:
    """Of those that can have no guide, the ones that are better sampled centred and have no funnel to miss."""
    pinned = []
    for variable, found in hierarchies.items():
        if found.location is None:
            values, scales = posterior.draws([found.linear, found.scale], _PROBES)
            low, middle = np.quantile(scales, [0.005, 0.5], axis=0)
            if (low > middle / 5).all() and np.median(values.std(axis=0)) < 0.7 * np.median(middle):
                pinned.append(variable)
    return frozenset(pinned)
