"""The continuous unknowns while the discrete ones are held: a short run of NUTS, and a search for a second mode."""

import ctypes
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.compiler.wrappers import CompiledDensity
from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.samplers.nuts import SamplerFailed, SamplerSettings, run_chains
from specrunner.backends.mcmc.target.density import Target
from specrunner.geometry.modes.sampled import target_modes

_DENSITY = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint64, *[ctypes.c_void_p] * 4)


def coordinate_ranges(target: Target) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each coordinate: whether it is discrete, its least value and its greatest."""
    symbols, sizes = [node.symbol for node in target.free], [node.size for node in target.free]
    discrete, low, high = np.repeat([(each.discrete, each.low, each.high) for each in symbols], sizes, axis=0).T
    return discrete == 1, low, high


def pilot_draws(gradient: Gradient, start: np.ndarray, smooth: np.ndarray, settings: SamplerSettings) -> np.ndarray:
    """A few draws from one chain, in which only the `smooth` coordinates move from `start`."""
    draws, position = np.tile(start, (budgets.PILOT_DRAWS, 1)), start.copy()
    places = np.flatnonzero(smooth)
    vector = ctypes.c_double * len(places)

    def call(size: int, at: int, slope_at: int, height_at: int, inputs: int) -> int:
        position[places] = np.frombuffer(vector.from_address(at))
        height, slope = gradient(position)
        ctypes.c_double.from_address(height_at).value = height
        np.frombuffer(vector.from_address(slope_at))[:] = slope[places]
        return int(height == -np.inf)

    if len(places):
        callback = _DENSITY(call)
        density = CompiledDensity(ctypes.cast(callback, ctypes.c_void_p).value or 0, 0, False, callback)
        brief = replace(settings, warmup=budgets.PILOT_WARMUP, draws=len(draws), chains=1, low_rank=False)
        run = run_chains(
            density, start[None, places], replace(brief, depth=budgets.PILOT_TREE_DEPTH), lambda done: None
        )
        draws[:, places] = run["position"][0]
    return draws


def refuse_several_modes(gradient: Gradient, centre: np.ndarray, starts: np.ndarray, smooth: np.ndarray) -> None:
    """Raise `SamplerFailed` if climbs from `centre` and the `starts` reach different modes, in the state of `centre`.

    Chains that share one approximation of a state would agree, and would all miss another of its modes.
    """

    def within_state(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        positions = np.tile(centre, (len(points), 1))
        positions[:, smooth] = points
        heights, slopes = gradient.at_rows(positions)
        return heights, slopes[:, smooth]

    points = np.vstack([centre, starts])[:, smooth]
    if smooth.any() and len(target_modes(within_state, points[np.isfinite(within_state(points)[0])])) > 1:
        raise SamplerFailed("the posterior has several modes within one state")
