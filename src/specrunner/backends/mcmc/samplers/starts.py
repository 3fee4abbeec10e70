"""Where chains begin: at points that are possible, far apart, and near every mode that matters."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count, islice, product

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.target.density import Target
from specrunner.backends.mcmc.target.labels import distinct_modes
from specrunner.elimination.discrete import state_count
from specrunner.errors import SpecError
from specrunner.geometry.modes.multistart import Scan, Unsearchable
from specrunner.geometry.modes.sampled import target_modes, with_hidden_modes
from specrunner.geometry.modes.waves import WaveParts, Waves
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node
from specrunner.model.records import Model
from specrunner.model.symmetry import label_symmetries
from specrunner.numerics.peaks import Peak

# How far from 0 successive random starts may lie. None takes values from the data instead.
_REACHES = (2.0, 0.1, None, 1.0, 10.0, None, 2.0, 0.001, None, 4.0, 100.0, None)

_TOO_MANY_WAVES = (
    "rises and falls too often to search",
    "Narrow its prior. Keep a period above twice the gap between observations, and count time from their start.",
)
_HIDDEN_PEAKS = (
    "may have narrow peaks that the search cannot rule out",
    "Narrow the priors, above all any with a steep pole, such as Gamma(0.001, rate=0.001) on an sd.",
)


def possible_points(
    model: Model, target: Target, log_density: Callable[[np.ndarray], float], rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Random points of every scale at which the density is not zero; without end, if there are any."""
    given = scale_hints(model)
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
            point = np.concatenate([_random_block(target, node, reach, given, rng, late) for node, reach in blocks])
        if math.isfinite(log_density(point)):
            found.append(point)
            yield point
        elif not found and attempt > budgets.MOST_START_TRIES:
            raise impossible_data_error(model)


def impossible_data_error(model: Model) -> SpecError:
    """The error for a model in which no point with any density was found."""
    span = model.observations[0].statement.span if model.observations else model.priors[0].span
    hint = "Check that the priors allow values under which every observation can occur."
    return SpecError(span, "The data are impossible under every value of the unknowns that was tried.", hint)


def scale_hints(model: Model) -> list[np.ndarray]:
    """Constants that hint at the unknowns' scale: the responses (thrice, for weight) and the priors' arguments."""
    nodes = [line.value for line in model.observations] * 3
    nodes += [node for prior in model.priors for node in prior.distribution.nodes()]
    given = [constant_value(node).ravel() for node in nodes if not node.unknowns]
    return [values[np.isfinite(values)] for values in given if np.isfinite(values).any()] or [np.ones(1)]


def _continuous(target: Target) -> np.ndarray:
    return np.concatenate([np.full(node.size, not node.symbol.discrete) for node in target.free])


def _random_block(
    target: Target, node: Node, reach: float | None, given: list[np.ndarray], rng: np.random.Generator, late: bool
) -> np.ndarray:
    """Random coordinates for one unknown: within `reach` of 0, or suggested by the `given` constants."""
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
) -> tuple[np.ndarray, list[Peak]]:
    """A start for each chain, and the modes that the chains must visit (none if there was no search)."""
    work = int(target.structure.work + budgets.SAMPLER_SEARCH_WORK_PER_COORDINATE * target.size)
    tries = int(np.clip(budgets.SAMPLER_SEARCH_WORK / work, *budgets.SAMPLER_SEARCH_STARTS))
    points = possible_points(model, target, gradient.height, rng)
    candidates = np.array(list(islice(points, max(tries, 3 * chains, len(_REACHES)))))
    if target.size <= budgets.LARGEST_SAMPLER_MODE_SEARCH:
        with _waves(model, target) as waves:
            modes = target_modes(gradient.at_rows, candidates[:tries], _scan(model, target.size, work, tries), waves)
        # Bounds on a sum over the places of a change point are too loose to be worth their cost.
        summed = [v for v in target.conditionals.laws if v.symbol.name in target.summed and not v.axes]
        if all(state_count(variable) <= budgets.SWITCH_STATES for variable in summed):
            with _refusing_unsearchable(model, target, *_HIDDEN_PEAKS):
                modes = with_hidden_modes(gradient.at_rows, target.joint, target.sources, target.bindings, modes)
        if modes := distinct_modes(target, label_symmetries(model), modes):
            return np.array([_beside(modes[chain % len(modes)], gradient, rng) for chain in range(chains)]), modes
    return _best_first(model, target, gradient, candidates, chains)[:chains], []


def discrete_starts(
    model: Model, target: Target, gradient: Gradient, chains: int, rng: np.random.Generator
) -> np.ndarray:
    """A start for each chain of a target with discrete coordinates, followed by more from which to look for modes."""
    points = possible_points(model, target, gradient.height, rng)
    return _best_first(model, target, gradient, np.array(list(islice(points, max(3 * chains, len(_REACHES))))), chains)


def _best_first(model: Model, target: Target, gradient: Gradient, points: np.ndarray, chains: int) -> np.ndarray:
    """The points from the highest down, with one for each chain made fit to start from."""
    points = points[np.argsort(-gradient.at_rows(points)[0], kind="stable")]
    reached = [_within_reach(point, points[0], gradient, _continuous(target)) for point in points[:chains]]
    return np.vstack([_on_crests(model, target, np.array(reached)), points[chains:]])


def _on_crests(model: Model, target: Target, starts: np.ndarray) -> np.ndarray:
    """The starts, each moved to one of the highest crests of any waves: if several are as high, to different ones."""
    starts = starts.copy()
    with _waves(model, target) as waves:
        for axis, (chain, start) in product(waves.axes if waves else (), enumerate(starts)):
            assert waves
            crests = replace(waves, axes=[axis]).crests(start)
            if high := [crest for crest in crests if crest.height > crests[0].height - 5]:
                start[:] = high[chain % len(high)].point
    return starts


@contextmanager
def _waves(model: Model, target: Target) -> Iterator[Waves | None]:
    """The target's waves, if it has any, for a search. One that cannot cover them raises `SpecError`."""
    blocks = [node for node in target.free if not node.symbol.discrete and node.size <= budgets.LONGEST_VECTOR_SCANNED]
    parts = WaveParts(target.joint.terms, blocks)
    if not parts.moved:
        yield None
        return
    axes = np.arange(target.size)
    moved = [int(axis) for node in blocks if node in parts.moved for axis in axes[target.places[node]]]

    def evaluate(points: np.ndarray) -> list[np.ndarray]:
        return parts.evaluator.over(target.bindings(points), len(points))

    with _refusing_unsearchable(model, target, *_TOO_MANY_WAVES):
        yield Waves(target.log_density, parts, evaluate, moved, target.structure.work, budgets.LEAST_MODE_SHARE)


@contextmanager
def _refusing_unsearchable(model: Model, target: Target, reason: str, hint: str) -> Iterator[None]:
    try:
        yield
    except Unsearchable as failure:
        block = next(node for node, at in target.places.items() if at.start <= failure.args[0] < at.stop)
        name = target.sources.get(block, block).symbol.name
        prior = next((prior for prior in model.priors if prior.unknown.symbol.name == name), model.priors[0])
        message = f"Along {name} the posterior {reason}, so its main peak could be missed."
        raise SpecError(prior.span, message, hint) from None


def _scan(model: Model, size: int, work: int, tries: int) -> Scan | None:
    """As fine a scan around the best mode as the budget allows, through quantiles of the model's constants."""
    points = min(120, budgets.SAMPLER_SCAN_WORK // (work * size))
    if points < 4:
        return None
    shares = np.linspace(0, 1, min(points, 21))
    landmarks = np.unique([np.quantile(values, shares) for values in scale_hints(model)])
    return Scan(points, math.inf, tries, [landmarks] * size)


def _beside(mode: Peak, gradient: Gradient, rng: np.random.Generator) -> np.ndarray:
    """A random point twice as far from the mode as a typical draw, or nearer if the density there is very low."""
    offset = 2 * mode.root @ rng.standard_normal(len(mode.point))
    while gradient.height(mode.point + offset) < mode.height - 4 * len(offset) - 10:
        offset /= 2
    return mode.point + offset


def _within_reach(point: np.ndarray, best: np.ndarray, gradient: Gradient, smooth: np.ndarray) -> np.ndarray:
    """The point, moved toward the best one while the density is too steep for a first step, as under exp(b * x).

    Its discrete coordinates are kept if that is enough.
    """
    top = gradient.height(best)
    for share in 0.5 ** np.arange(60):
        moved = np.where(smooth, best + share * (point - best), point)
        if gradient.height(moved) >= top - 10 * abs(top) - 100:
            return moved
    return best
