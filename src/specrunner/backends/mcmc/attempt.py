"""One run of a sampler, cached on disk, so that editing only outputs or questions samples nothing."""

from collections.abc import Callable
from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.cache import Arrays, cached_arrays, digest
from specrunner.backends.mcmc.compiler.linking import source_digest, toolchain_digest
from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.samplers.nuts import SamplerSettings, run_chains
from specrunner.backends.mcmc.samplers.preconditioning import preconditioned_chains
from specrunner.backends.mcmc.samplers.starts import (
    discrete_starts,
    impossible_data_error,
    scale_hints,
    starts_and_modes,
)
from specrunner.backends.mcmc.samplers.stuck_chains import least_log_mass, restart_positions, which_are_stuck
from specrunner.backends.mcmc.target.density import Target
from specrunner.backends.progress import Progress
from specrunner.geometry.modes.sampled import noticeable, unvisited
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import walk
from specrunner.model.records import Model

# Cached draws are those of this code, so a change to it makes them stale.
_SAMPLER_SOURCES = ("backends/mcmc/**/*.py", "geometry/**/*.py", "numerics/**/*.py", "graph/*.py", "budgets*.py")


def attempt(model: Model, target: Target, settings: SamplerSettings, progress: Progress) -> Arrays:
    """The `position` and statistics of each chain at each draw, and the run's `cost`.

    NUTS also counts the `modes` found, the modes `missed`, and the chains `restarted`.
    """
    # Normalising constants are finite, and would cost an import.
    fixed = [term for term in target.joint.terms if not term.unknowns]
    fixed = [term for term in fixed if all(node.op not in ("lgamma", "lbeta") for node in walk([term]))]
    ruled_out = [test for test in target.joint.constraints if not test.unknowns]
    if ruled_out or any(np.isneginf(constant_value(term)).any() for term in fixed):
        raise impossible_data_error(model)
    if target.sampler == "direct":
        return {"position": np.zeros((settings.chains, settings.draws, 0))}
    supports = [(node.symbol.discrete, node.symbol.low, node.symbol.high, target.role(node)) for node in target.free]
    numbers = [*target.structure.inputs.values(), *scale_hints(model)]
    code = toolchain_digest(), source_digest(*_SAMPLER_SOURCES)
    key = digest([*code, target.structure.key, settings, target.plan.jumping, supports, *numbers])
    chains = _nuts_chains if target.sampler == "nuts" else _discrete_chains
    return cached_arrays(key, partial(chains, model, target, settings, progress))


def _reporter(settings: SamplerSettings, progress: Progress) -> Callable[[int], None]:
    return lambda done: progress("Sampling", done, settings.iterations)


def _discrete_chains(model: Model, target: Target, settings: SamplerSettings, progress: Progress) -> Arrays:
    """Chains from one of the jump samplers."""
    from specrunner.backends.mcmc.samplers.gated_jumps import gated_chains
    from specrunner.backends.mcmc.samplers.jumps import jump_chains

    progress("Compiling", 0, 0)
    rng, report = np.random.default_rng(settings.seed), _reporter(settings, progress)
    gradient = Gradient(target)
    starts = discrete_starts(model, target, gradient, settings.chains, rng)
    chains_from = jump_chains if target.plan.jumping == "by state" else gated_chains
    run = chains_from(target, gradient, starts, settings, report)
    return run | {"cost": run.pop("gradients") * float(budgets.WORK_PER_JUMP + target.structure.work)}


def _nuts_chains(model: Model, target: Target, settings: SamplerSettings, progress: Progress) -> Arrays:
    """Chains started at every mode that a search finds, and run once more if some get stuck where there is no mass."""
    progress("Compiling", 0, 0)
    rng, report = np.random.default_rng(settings.seed), _reporter(settings, progress)
    gradient = Gradient(target)
    progress("Looking for modes", 0, 0)
    starts, modes = starts_and_modes(model, target, gradient, settings.chains, rng)
    chains_from = partial(run_chains, gradient.density)
    if settings.low_rank and target.size > budgets.SMALL_MODEL_COORDINATES:
        chains_from = partial(preconditioned_chains, target, gradient)
    run = chains_from(starts, settings, report)
    gradients = float(run.pop("gradients").sum())
    stuck = which_are_stuck(gradient, run)
    if stuck.any():
        run = chains_from(restart_positions(run, stuck), settings, report)
        gradients += float(run.pop("gradients").sum())
    # The search may have found only peaks that are nothing beside the one that the chains found.
    modes = noticeable(modes, least_log_mass(gradient, run).max())
    work = target.structure.work + budgets.WORK_PER_COORDINATE * target.size * (1 + 4 * settings.low_rank)
    work += budgets.WORK_PER_GRADIENT if gradient.density.native else budgets.WORK_PER_PYTHON_GRADIENT
    missed = unvisited(modes, run["position"].reshape(-1, target.size))
    counts = {"cost": gradients * work, "modes": len(modes), "missed": missed, "restarted": stuck.sum()}
    return run | {name: np.array(count) for name, count in counts.items()}
