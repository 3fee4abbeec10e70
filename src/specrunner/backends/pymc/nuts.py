"""Chains from nutpie. This is the one module that reaches below its public interface.

That interface imports ArviZ, pandas and xarray, takes a gradient only from Numba or Python, cannot start each chain
at a point of our choice, and returns partial chains after Ctrl-C.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np

from specrunner.backends.cache import Arrays
from specrunner.backends.pymc.gradient import Gradient
from specrunner.backends.pymc.native import machine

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

# Each update of a low-rank mass matrix costs the cube of the size.
_LARGEST_OFTEN_UPDATED = 40

# nutpie asks what to record of each draw: the position itself.
_COPY = """
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
define i32 @copy(i64 %size, i64 %recorded, ptr %from, ptr %to, ptr %inputs) {
%bytes = mul i64 %size, 8
call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %bytes, i1 false)
ret i32 0
}
"""


class SamplerFailed(Exception):
    """nutpie stopped before the chains were complete."""


@dataclass(frozen=True)
class Settings:
    draws: int
    warmup: int
    chains: int
    target_accept: float
    low_rank: bool
    seed: int


@cache
def _library() -> Any:
    if (name := "nutpie._lib") not in sys.modules:
        package = find_spec("nutpie")
        spec = PathFinder.find_spec(name, package.submodule_search_locations) if package else None
        if spec is None or spec.loader is None:
            raise ModuleNotFoundError("No module named 'nutpie'")
        spec.loader.exec_module(sys.modules.setdefault(name, module_from_spec(spec)))
    return sys.modules[name]


@cache
def _copier() -> machine.Function:
    return machine.load(machine.object_code(_COPY), "copy")


def run_chains(gradient: Gradient, starts: np.ndarray, settings: Settings, report: Callable[[int], None]) -> Arrays:
    """The `position` and statistics of each kept draw, by chain. `report` is told how many steps are done."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    seeds = np.random.SeedSequence(settings.seed).generate_state(settings.chains).tolist()
    waiting, done = list(range(settings.chains)), [0] * settings.chains
    running: dict[int, Any] = {}
    finished: dict[int, Arrays] = {}
    try:
        while waiting or running:
            while waiting and len(running) < (cores if gradient.native else 1):
                chain = waiting.pop(0)

                def note(progress: list[Any], chain: int = chain) -> None:
                    done[chain] = progress[0].finished_draws

                running[chain] = _started(gradient, starts[chain], settings, seeds[chain], note)
            for chain in [chain for chain, sampler in running.items() if _has_finished(sampler)]:
                finished[chain] = _collected(running.pop(chain), settings)
                done[chain] = settings.warmup + settings.draws
            report(sum(done))
    finally:
        for sampler in running.values():
            sampler.abort()
    return {key: np.stack([finished[chain].pop(key) for chain in sorted(finished)]) for key in list(finished[0])}


def _started(gradient: Gradient, start: np.ndarray, settings: Settings, seed: int, note: Callable) -> Any:
    library, size = _library(), gradient.size
    options = (library.PyNutsSettings.LowRank if settings.low_rank else library.PyNutsSettings.Diag)(seed)
    options.update(
        {
            "num_tune": max(settings.warmup, 1),
            "num_draws": settings.draws,
            "num_chains": 1,
            "target_accept": settings.target_accept,
        }
    )
    sizes: dict[str, int] = {}
    if settings.low_rank and size > _LARGEST_OFTEN_UPDATED:
        written = options.as_dict()["settings"]
        written["adapt_options"]["mass_matrix_update_freq"] = 80
        options.update_settings(written)
    model = library.PyMcModel(
        library.LogpFunc(gradient.function.address, gradient.inputs_address, gradient),
        library.ExpandFunc(size, size, _copier().address, 0, _copier()),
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
        # A panic in Rust is no `Exception`.
        if isinstance(error, KeyboardInterrupt | SystemExit):
            raise
        raise SamplerFailed(str(error)) from error
    return True


def _collected(sampler: Any, settings: Settings) -> Arrays:
    (draws,), (statistics,) = sampler.take_results().get_arrow_trace()
    kept = ~statistics.column("tuning").to_numpy()
    if kept.sum() != settings.draws:
        raise SamplerFailed("a chain ended early")
    from arro3.core import list_flatten

    found = {ours: statistics.column(theirs).to_numpy()[kept] for ours, theirs in STATISTICS.items()}
    found["position"] = list_flatten(draws.column("position")).to_numpy().reshape(len(kept), -1)[kept]
    # A path that ran into a wall has no energy error, unlike one that flew off.
    found["at_wall"] = (
        found["diverging"]
        & np.array([error is None for error in statistics.column("divergence_energy_error").to_pylist()])[kept]
    )
    found["gradients"] = np.array(statistics.column("n_steps").to_numpy().sum())
    return found
