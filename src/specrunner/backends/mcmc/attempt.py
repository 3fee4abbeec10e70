"""One run of the sampler, remembered on disk: editing only outputs or questions samples nothing."""

from functools import partial
from itertools import islice

import numpy as np

from specrunner.backends.mcmc.cache import Arrays, digest, remembered
from specrunner.backends.mcmc.compiler.gradient import Gradient, toolchain
from specrunner.backends.mcmc.samplers.jumps import jump_chains
from specrunner.backends.mcmc.samplers.modes import noticeable, unvisited
from specrunner.backends.mcmc.samplers.nuts import Settings, run_chains
from specrunner.backends.mcmc.samplers.preconditioning import stretched_chains
from specrunner.backends.mcmc.samplers.starts import impossible, possible_points, starts_and_modes, telling_values
from specrunner.backends.mcmc.samplers.stuck_chains import least_log_mass, rescued, strays
from specrunner.backends.mcmc.target.density import Target
from specrunner.backends.progress import Progress
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import walk
from specrunner.model.records import Model

# Up to this many coordinates, nutpie's own low-rank adaptation is quick.
LARGEST_SMALL = 40
# The cost of a step in units of work, which are about a nanosecond or two: a budget in these never reads the clock.
_PER_GRADIENT, _PER_COORDINATE = 500, 10
_PER_JUMP, _PER_PYTHON_GRADIENT, _PER_PYTHON_DRAW = 10_000, 40_000, 1_000_000


def attempt(model: Model, target: Target, settings: Settings, progress: Progress) -> Arrays:
    """Arrays by chain and draw; the `cost`; and counts of `modes` found, modes `missed` and chains `restarted`."""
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
    key = digest([toolchain(), target.structure.key, settings, target.jumps, supports, *numbers])
    return remembered(key, lambda: _sampled(model, target, settings, progress))


def _sampled(model: Model, target: Target, settings: Settings, progress: Progress) -> Arrays:
    rng, steps = np.random.default_rng(settings.seed), settings.chains * (settings.warmup + settings.draws)

    def report(done: int) -> None:
        progress("Sampling", done, steps)

    progress("Compiling", 0, 0)
    if target.stepped:
        points = possible_points(model, target, target.log_density_at, rng)
        candidates = np.array(list(islice(points, max(12, 3 * settings.chains))))
        starts = candidates[np.argsort(-target.log_density(candidates), kind="stable")]
        if target.jumps:
            calls = 8 + sum(node.size for node in target.stepped)
            cost = float(steps * calls * (_PER_JUMP + target.structure.work))
            return jump_chains(target, Gradient(target), starts, settings, report) | {"cost": np.array(cost)}
        from specrunner.backends.mcmc.samplers.step_methods import step_chains

        cost = float(steps * (_PER_PYTHON_DRAW + (20 + target.size) * target.structure.work))
        return step_chains(target, starts[: settings.chains], settings, report) | {"cost": np.array(cost)}
    gradient = Gradient(target)
    progress("Looking for modes", 0, 0)
    starts, modes = starts_and_modes(model, target, gradient, settings.chains, rng)
    stretched = settings.low_rank and target.size > LARGEST_SMALL
    chains_from = partial(stretched_chains, target, gradient) if stretched else partial(run_chains, gradient.density)
    run = chains_from(starts, settings, report)
    gradients = float(run.pop("gradients").sum())
    if (lost := strays(gradient, run)).any():
        run = chains_from(rescued(run, lost), settings, report)
        gradients += float(run.pop("gradients").sum())
    # The search may have found only peaks that are nothing beside the one that the chains found.
    modes = noticeable(modes, least_log_mass(gradient, run).max())
    each = target.structure.work + _PER_COORDINATE * target.size * (1 + 4 * settings.low_rank)
    each += _PER_GRADIENT if gradient.density.native else _PER_PYTHON_GRADIENT
    missed = unvisited(modes, run["position"].reshape(-1, target.size))
    counts = {"cost": gradients * each, "modes": len(modes), "missed": missed, "restarted": lost.sum()}
    return run | {name: np.array(count) for name, count in counts.items()}
