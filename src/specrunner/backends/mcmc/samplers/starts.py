"""Where chains begin: at points that are possible, far apart, and near every mode that matters."""

import math
from collections.abc import Callable, Iterator
from itertools import count, islice

import numpy as np

from specrunner.backends.mcmc.compiler.gradient import Gradient
from specrunner.backends.mcmc.samplers.modes import Mode, modes_from, rises_around
from specrunner.backends.mcmc.target.density import Target
from specrunner.errors import SpecError
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node
from specrunner.model.records import Model

_LARGEST_SEARCH = 120
_SEARCH_WORK, _PER_CALL = 10_000_000, 10_000
_MOST_TRIES = 3000
# A reach of None takes values from the data.
_REACHES = (2.0, 0.1, None, 1.0, 10.0, None, 2.0, 0.001, None, 4.0, 100.0, None)


def possible_points(
    model: Model, target: Target, log_density: Callable[[np.ndarray], float], rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Random points of every scale at which the density is not zero; without end, if there are any."""
    given = telling_values(model)
    found: list[np.ndarray] = []
    for attempt in count():
        late = attempt >= 10 * len(_REACHES)
        if late and found and attempt > 10 * len(found):
            # Possible points are rare, so look beside one that is known.
            nudge = rng.normal(size=target.size) * 10 ** rng.uniform(-4, 0)
            point = found[rng.integers(len(found))] + nudge * _continuous(target)
        else:
            reaches = [_REACHES[rng.integers(len(_REACHES)) if late else attempt % len(_REACHES)] for _ in target.free]
            blocks = zip(target.free, reaches, strict=True)
            point = np.concatenate([_block(target, node, reach, given, rng, late) for node, reach in blocks])
        if math.isfinite(log_density(point)):
            found.append(point)
            yield point
        elif not found and attempt > _MOST_TRIES:
            raise impossible(model)


def impossible(model: Model) -> SpecError:
    span = model.observations[0].statement.span if model.observations else model.priors[0].span
    hint = "Check that the priors allow values under which every observation can occur."
    return SpecError(span, "The data are impossible under every value of the unknowns that was tried.", hint)


def telling_values(model: Model) -> list[np.ndarray]:
    """The responses, and the arguments of the priors."""
    nodes = [line.value for line in model.observations] * 3
    nodes += [node for prior in model.priors for node in prior.distribution.nodes()]
    given = [constant_value(node).ravel() for node in nodes if not node.unknowns]
    return [finite for values in given if len(finite := values[np.isfinite(values)])] or [np.ones(1)]


def _continuous(target: Target) -> np.ndarray:
    return np.concatenate([np.full(node.size, not node.symbol.discrete) for node in target.free])


def _block(
    target: Target, node: Node, reach: float | None, given: list[np.ndarray], rng: np.random.Generator, late: bool
) -> np.ndarray:
    # Late in the search a vector's elements often move together, as all of them may have to be large or positive.
    size = 1 if late and rng.random() < 0.5 else node.size
    symbol, picked = node.symbol, rng.choice(given[rng.integers(len(given))], size)
    transformed, noise = target.role(node)
    if symbol.discrete:
        low = symbol.low if math.isfinite(symbol.low) else min(symbol.high, 0) - 10
        spread = low + rng.random(size) * min(symbol.high - low + 1, 10 ** rng.uniform(0, 5))
        values = np.floor(picked * rng.uniform(1, 3) if reach is None else spread).clip(symbol.low, symbol.high)
    elif transformed and reach is None:
        values = np.log(np.abs(picked) + 0.1) * rng.choice([1, 1, 0.5, -1]) + rng.uniform(-1, 1, size)
    elif reach is None and not noise:
        values = picked + rng.uniform(-0.1, 0.1, size)
    else:
        limit = 2 if noise else 5 if transformed else math.inf
        values = min(reach or 2, limit) * rng.uniform(-1, 1, size)
    return np.broadcast_to(values, node.size)


def starts_and_modes(
    model: Model, target: Target, gradient: Gradient, chains: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[Mode]]:
    work = int(target.structure.work + _PER_CALL * target.size)
    tries = int(np.clip(_SEARCH_WORK / work / 5, 4, 36))
    points = possible_points(model, target, lambda point: gradient(point)[0], rng)
    candidates = list(islice(points, max(tries, 3 * chains, len(_REACHES))))
    modes = modes_from(gradient, candidates[:tries]) if target.size <= _LARGEST_SEARCH else []
    if modes and (points_each_way := min(100, 5 * _SEARCH_WORK // (work * target.size))) >= 4:
        shares = np.linspace(0, 1, min(points_each_way, 21))
        landmarks = np.concatenate([np.quantile(values, shares) for values in telling_values(model)])
        modes = modes_from(
            gradient, rises_around(gradient, modes[0], np.unique(landmarks), points_each_way)[:tries], modes
        )
    if not modes:
        best = sorted(candidates, key=lambda point: -gradient(point)[0])[:chains]
        return np.array([_within_reach(point, best[0], gradient) for point in best]), []
    return np.array([_beside(modes[chain % len(modes)], gradient, rng) for chain in range(chains)]), modes


def _beside(mode: Mode, gradient: Gradient, rng: np.random.Generator) -> np.ndarray:
    """Twice as far out as a typical draw, unless the density there is far lower than that suggests."""
    offset = 2 * mode.root @ rng.standard_normal(len(mode.point))
    while gradient(mode.point + offset)[0] < mode.height - 4 * len(offset) - 10:
        offset /= 2
    return mode.point + offset


def _within_reach(point: np.ndarray, best: np.ndarray, gradient: Gradient) -> np.ndarray:
    """Drawn in toward the best point: far out, as under exp(b * x), the density is too steep for a first step."""
    top = gradient.height(best)
    while gradient.height(point) < top - 10 * abs(top) - 100:
        point = best + (point - best) / 2
    return point
