"""Chains from nutpie. This is the one module that reaches below its public interface.

That interface imports ArviZ, pandas and xarray, takes a gradient only from Numba or Python, cannot start each chain
at a point of our choice, and returns partial chains after Ctrl-C.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np

from specrunner.backends.mcmc.cache import Arrays
from specrunner.backends.mcmc.compiler.wrappers import CompiledDensity, wrapper
from specrunner.frozen import frozen

# ArviZ's name for each of nutpie's statistics.
STATISTICS = {
    "diverging": "diverging",
    "lp": "logp",
    "energy": "energy",
    "n_steps": "n_steps",
    "tree_depth": "depth",
    "reached_max_treedepth": "maxdepth_reached",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
}


class SamplerFailed(Exception):
    """A sampler could not complete its chains, or found that it does not suit the model."""


@frozen
class SamplerSettings:
    draws: int
    warmup: int
    chains: int
    target_accept: float
    low_rank: bool
    seed: int
    depth: int | None = None  # the most doublings of a path, if fewer than nutpie allows

    @property
    def iterations(self) -> int:
        return self.chains * (self.warmup + self.draws)


@cache
def _library() -> Any:
    """nutpie's compiled core, loaded without the package around it."""
    name = "nutpie._lib"
    if name not in sys.modules:
        package = find_spec("nutpie")
        spec = PathFinder.find_spec(name, package.submodule_search_locations) if package else None
        if spec is None or spec.loader is None:
            raise ModuleNotFoundError("No module named 'nutpie'")
        spec.loader.exec_module(sys.modules.setdefault(name, module_from_spec(spec)))
    return sys.modules[name]


def run_chains(
    density: CompiledDensity,
    starts: np.ndarray,
    settings: SamplerSettings,
    report: Callable[[int], None],
) -> Arrays:
    """The `position` and statistics of each kept draw, by chain.

    `report` is told how many steps are done.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    seeds = np.random.SeedSequence(settings.seed).generate_state(settings.chains).tolist()
    waiting, done = list(range(settings.chains)), [0] * settings.chains
    running: dict[int, Any] = {}
    finished: dict[int, Arrays] = {}
    try:
        while waiting or running:
            while waiting and len(running) < (cores if density.native else 1):
                chain = waiting.pop(0)

                def note(progress: list[Any], chain: int = chain) -> None:
                    done[chain] = progress[0].finished_draws

                running[chain] = _start_chain(density, starts[chain], replace(settings, seed=seeds[chain]), note)
            for chain in [chain for chain, sampler in running.items() if _has_finished(sampler)]:
                finished[chain] = _chain_arrays(running.pop(chain), settings)
                done[chain] = settings.warmup + settings.draws
            report(sum(done))
    finally:
        for sampler in running.values():
            sampler.abort()
    return {key: np.stack([finished[chain].pop(key) for chain in sorted(finished)]) for key in list(finished[0])}


def _start_chain(density: CompiledDensity, start: np.ndarray, settings: SamplerSettings, note: Callable) -> Any:
    """A running nutpie sampler of one chain, which reports its progress to `note`."""
    library, size = _library(), len(start)
    options = (library.PyNutsSettings.LowRank if settings.low_rank else library.PyNutsSettings.Diag)(settings.seed)
    options.update({"num_tune": max(settings.warmup, 1), "num_draws": settings.draws, "num_chains": 1})
    options.update({"target_accept": settings.target_accept} | ({"maxdepth": settings.depth} if settings.depth else {}))
    sizes: dict[str, int] = {}
    model = library.PyMcModel(
        library.LogpFunc(density.address, density.inputs, density),
        library.ExpandFunc(size, size, wrapper("copy").address, 0, wrapper("copy")),
        library.PyVariable.new_variables(["position"], ["float64"], [(size,)], sizes, {}),
        size,
        sizes,
        {},
        lambda seed: start.copy(),
        None,
    )
    silent = library.ProgressType.none()
    return library.PySampler.from_pymc(options, 1, model, silent, note, 100, library.PyStorage.arrow())


def _has_finished(sampler: Any) -> bool:
    try:
        sampler.wait(0.003)
    except TimeoutError:
        return False
    except BaseException as error:
        # Rust's errors arrive as RuntimeError, and its panics as a class that cannot be imported.
        if isinstance(error, RuntimeError) or type(error).__name__ == "PanicException":
            raise SamplerFailed(str(error)) from error
        raise
    return True


def _chain_arrays(sampler: Any, settings: SamplerSettings) -> Arrays:
    (draws,), (statistics,) = sampler.take_results().get_arrow_trace()
    kept = ~statistics.column("tuning").to_numpy()
    if kept.sum() != settings.draws:
        raise SamplerFailed("a chain ended early")
    from arro3.core import list_flatten

    run = {ours: statistics.column(theirs).to_numpy()[kept] for ours, theirs in STATISTICS.items()}
    run["position"] = list_flatten(draws.column("position")).to_numpy().reshape(len(kept), -1)[kept]
    # A path that ran into a wall has no energy error, unlike one that flew off.
    no_energy_error = np.array([error is None for error in statistics.column("divergence_energy_error").to_pylist()])
    run["at_wall"] = run["diverging"] & no_energy_error[kept]
    run["gradients"] = np.array(statistics.column("n_steps").to_numpy().sum())
    return run
