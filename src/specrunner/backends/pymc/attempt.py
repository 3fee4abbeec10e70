"""One run of the sampler, remembered on disk: editing only outputs or questions samples nothing."""

from itertools import islice

import numpy as np

from specrunner.backends.cache import Arrays, digest, remembered
from specrunner.backends.progress import Progress
from specrunner.backends.pymc.gradient import Gradient, toolchain
from specrunner.backends.pymc.modes import unvisited
from specrunner.backends.pymc.nuts import Settings, run_chains
from specrunner.backends.pymc.starts import impossible, possible_points, starts_and_modes, telling_values
from specrunner.backends.pymc.target import Target
from specrunner.model.evaluation import constant_value
from specrunner.model.graph import walk
from specrunner.model.records import Model

# The cost of a step in units of work, which are about a nanosecond or two: a budget in these never reads the clock.
_PER_GRADIENT, _PER_COORDINATE, _PER_PYTHON_GRADIENT, _PER_PYTHON_DRAW = 500, 10, 40_000, 1_000_000


def attempt(model: Model, target: Target, settings: Settings, progress: Progress) -> Arrays:
    """Arrays by chain and draw; and the `cost`, the count of `modes` found, and how many of those were `missed`."""
    # Normalising constants are finite, and would cost an import.
    fixed = [term for term in target.joint.terms if not term.unknowns]
    fixed = [term for term in fixed if all(node.op not in ("lgamma", "lbeta") for node in walk([term]))]
    ruled_out = [test for test in target.joint.constraints if not test.unknowns]
    if ruled_out or any(np.isneginf(constant_value(term)).any() for term in fixed):
        raise impossible(model)
    if not target.free:
        return {"position": np.zeros((settings.chains, settings.draws, 0))}
    supports = [(node.symbol.discrete, node.symbol.low, node.symbol.high, target.role(node)) for node in target.free]
    numbers = [*target.structure.inputs.values(), *telling_values(model)]
    key = digest([toolchain(), target.structure.key, settings, supports, *numbers])
    return remembered(key, lambda: _sampled(model, target, settings, progress))


def _sampled(model: Model, target: Target, settings: Settings, progress: Progress) -> Arrays:
    rng, steps = np.random.default_rng(settings.seed), settings.chains * (settings.warmup + settings.draws)

    def report(done: int) -> None:
        progress("Sampling", done, steps)

    progress("Compiling", 0, 0)
    if target.stepped:
        from specrunner.backends.pymc.stepping import step_chains

        points = possible_points(model, target, target.log_density_at, rng)
        candidates = np.array(list(islice(points, 3 * settings.chains)))
        starts = candidates[np.argsort(-target.log_density(candidates), kind="stable")[: settings.chains]]
        cost = float(steps * (_PER_PYTHON_DRAW + (20 + target.size) * target.structure.work))
        return step_chains(target, starts, settings, report) | {"cost": np.array(cost)}
    gradient = Gradient(target)
    progress("Looking for modes", 0, 0)
    starts, modes = starts_and_modes(model, target, gradient, settings.chains, rng)
    run = run_chains(gradient, starts, settings, report)
    each = target.structure.work + _PER_COORDINATE * target.size * (1 + 4 * settings.low_rank)
    each += _PER_GRADIENT if gradient.native else _PER_PYTHON_GRADIENT
    cost, missed = float(run.pop("gradients").sum()) * each, unvisited(modes, run["position"].reshape(-1, target.size))
    return run | {"cost": np.array(cost), "modes": np.array(len(modes)), "missed": np.array(missed)}
