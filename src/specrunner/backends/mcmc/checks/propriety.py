"""The refusal of an improper posterior before it is sampled, since its chains can look perfect."""

import math
from itertools import combinations, islice

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.samplers.starts import possible_points
from specrunner.backends.mcmc.target.density import Parameterisation, Target, target_of
from specrunner.elimination.reduction import Reduction
from specrunner.errors import SpecError, listed
from specrunner.geometry.tails.propriety import FreeDensity, without_flat_locations
from specrunner.graph.axes import element_names
from specrunner.graph.nodes import Node
from specrunner.model.records import Model, Prior
from specrunner.numerics.rank import FAR_FROM_ZERO


def refuse_improper(model: Model, target: Target) -> None:
    improper = {prior.unknown: prior for prior in model.improper_priors}
    if not improper:
        return
    # Any count has a finite sum over a window.
    widths = {window.name: math.inf for window in target.windows}
    target = target_of(model, Parameterisation(widths=widths)) if widths else target
    if not target.free:
        return
    _check_each_unknown(model, target, improper)
    if target.standardised:
        # As a group's sd shrinks its effects must shrink with it; as it grows they need not grow.
        _check_each_unknown(model, target_of(model, Parameterisation(frozenset(target.standardised), widths)), improper)
    flat = [node for node in target.free if node in improper]
    continuous = not any(node.symbol.discrete for node in target.free)
    if continuous and 1 < sum(node.size for node in flat) <= budgets.IMPROPER_COORDINATES:
        _check_combinations(target, flat, improper[flat[0]])


def _check_each_unknown(model: Model, target: Target, improper: dict[Node, Prior]) -> None:
    points = np.array(list(islice(possible_points(model, target, target.log_density_at, np.random.default_rng(0)), 12)))
    origins = points[np.argsort(-target.log_density(points))[:3]]
    joint = without_flat_locations(Reduction(target.joint), model).joint
    for node in joint.unknowns:
        if (prior := improper.get(target.sources.get(node, node))) is None:
            continue
        symbol, places = prior.unknown.symbol, np.arange(target.size)[target.places[node]]
        logarithmic = node in target.sources and not (symbol.discrete and np.isinf([symbol.low, symbol.high]).all())
        density = FreeDensity(joint.split([node])[0], target.bindings)
        if divergent := density.divergent_axis(origins, places[: budgets.IMPROPER_COORDINATES], logarithmic):
            element, upward = divergent
            name = element_names(symbol.name, node.axes)[element] if node.axes == prior.unknown.axes else symbol.name
            end = symbol.high if upward else symbol.low
            way = f"nears {end:g}" if math.isfinite(end) else "grows" if upward else "falls"
            reason = f"as {name} {way}, the data do not thin out its improper prior enough to leave a finite mass"
            raise _error(prior, reason)
    # Only an unknown whose range ends at 0 or nowhere can be rescaled without end.
    blocks = {
        prior: (np.arange(target.size)[target.places[node]], node in target.sources)
        for node in target.free
        if (prior := improper.get(target.sources.get(node, node)))
        and not (prior.unknown.symbol.discrete or prior.unknown.symbol.region)
        if prior.unknown.symbol.low in (0, -math.inf) and prior.unknown.symbol.high == math.inf
    }
    for first, second in islice(combinations(blocks, 2), budgets.IMPROPER_COORDINATES):
        if FreeDensity(target.joint, target.bindings).scales_freely(origins, [blocks[first], blocks[second]]):
            names = listed([first.unknown.symbol.name, second.unknown.symbol.name])
            reason = f"the data tell only the product or the ratio of {names}, and their priors are improper"
            raise _error(first, reason)


def _check_combinations(target: Target, flat: list[Node], prior: Prior) -> None:
    places = np.concatenate([np.arange(target.size)[target.places[node]] for node in flat])
    if level := FreeDensity(target.joint, target.bindings).level_combination(flat, places, target.size):
        involved, cause = level
        every_name = np.concatenate([element_names(node.symbol.name, node.axes) for node in flat])
        names = listed(every_name[involved].tolist())
        if cause == "rounding":
            raise SpecError(prior.span, f"The posterior of {names} cannot be computed: {FAR_FROM_ZERO}.")
        if cause == "collinearity":
            reason = f"the data cannot tell {names} apart, as with collinear predictors"
        else:
            reason = f"some combination of {names} separates the outcomes perfectly"
        raise _error(prior, f"{reason}, and their priors are flat")


def _error(prior: Prior, reason: str) -> SpecError:
    hint = "Give it a proper prior, even a wide one, such as Normal(0, sd=10) or, for a scale, HalfNormal(scale=10)."
    return SpecError(prior.span, f"The posterior is improper: {reason}.", hint)
