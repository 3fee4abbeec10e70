"""What the draws of one attempt say about the best form for each hierarchy in the next."""

from collections.abc import Mapping

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.posterior import SampledPosterior
from specrunner.backends.mcmc.target.noncentring import NonCentred, PseudoObservation
from specrunner.backends.mcmc.target.slabs import Slab
from specrunner.graph import elementwise as op
from specrunner.graph.nodes import Node

# Candidates for the data's precision, in units of the prior's.
_STRENGTHS = np.geomspace(0.03, 1e9, 36)


def fit_pseudo_data(
    posterior: SampledPosterior, hierarchies: Mapping[Node, NonCentred]
) -> dict[Node, PseudoObservation]:
    """A pseudo-observation for each hierarchy that can be partly centred, fitted to the draws."""
    pseudo_data = {}
    for variable, form in hierarchies.items():
        if form.location is not None:
            values, location, scale = posterior.draws([form.linear, form.location, form.scale], budgets.PROBE_DRAWS)
            pseudo_data[variable] = _best_pseudo_observation(values, location, scale)
    return pseudo_data


@np.errstate(all="ignore")
def _best_pseudo_observation(values: np.ndarray, location: np.ndarray, scale: np.ndarray) -> PseudoObservation:
    """For each element, the normal observation that best explains its draws, given those of its location and scale."""
    best = np.stack([np.full(values.shape[1:], x) for x in (np.inf, 0.0, 0.0)])  # loss, precision and weighted mean
    for strength in _STRENGTHS:
        tried = strength / np.median(scale, axis=0) ** 2
        prior_share = 1 / (1 + tried * scale**2)
        variance, rest = prior_share * scale**2, values - prior_share * location
        its_mean = rest.sum(axis=0) / variance.sum(axis=0)
        loss = (np.log(variance) + (rest - its_mean * variance) ** 2 / variance).sum(axis=0)
        best = np.where(loss < best[0], [loss, tried, its_mean], best)
    return PseudoObservation(best[1], best[2])


def overcentred_unknown(posterior: SampledPosterior, fitted: Mapping[Node, PseudoObservation]) -> str:
    """The name of an unknown whose pseudo-data were far more precise than the `fitted` ones; or "".

    It was then centred at scales where it should not be, and centred chains can miss a funnel without any sign of it.
    """
    used = posterior.target.plan.pseudo_data
    for variable, form in posterior.target.standardised.items():
        if variable in used:
            variance = np.quantile(posterior.draws([form.scale], budgets.PROBE_DRAWS)[0], 0.05, axis=0) ** 2
            ratio = (1 + used[variable].precision * variance) / (1 + fitted[variable].precision * variance)
            if np.median(ratio) > budgets.OVERRATED_PRECISION:
                return variable.symbol.name
    return ""


def better_centred(posterior: SampledPosterior, hierarchies: Mapping[Node, NonCentred]) -> frozenset[Node]:
    """The hierarchies that cannot be partly centred, but whose data are strong enough to leave no funnel."""
    centred = []
    for variable, form in hierarchies.items():
        if form.location is None:
            values, scales = posterior.draws([form.linear, form.scale], budgets.PROBE_DRAWS)
            held = np.median(values.std(axis=0)) < budgets.CENTRED_SHRINKAGE * np.median(np.median(scales, axis=0))
            if held and _stay_large(scales):
                centred.append(variable)
    return frozenset(centred)


def may_hide_funnel(posterior: SampledPosterior, slabs: Mapping[Node, Slab]) -> bool:
    """Whether the scale of some centred slab may come near 0. It cannot if one coefficient never does."""
    sets: dict[Node, list[Node]] = {}
    for variable, slab in slabs.items():
        sets.setdefault(slab.scale, []).append(op.sub(variable, slab.location))
    for scale, nodes in sets.items():
        scales, *offsets = posterior.draws([scale, *nodes], budgets.PROBE_DRAWS)
        one_sided = not scale.axes and any((np.abs(np.sign(x).mean(axis=0)) == 1).any() for x in offsets)
        if not (one_sided or _stay_large(scales)):
            return True
    return False


def _stay_large(scales: np.ndarray) -> bool:
    low, middle = np.quantile(scales, [0.005, 0.5], axis=0)
    return bool((low > middle / budgets.CENTRED_SCALE_RATIO).all())
