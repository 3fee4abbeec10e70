"""Coordinates in which a large posterior has no long ridges, such as uncentred predictors and shared intercepts make.

nutpie's own low-rank adaptation learns them from draws, at a cost that grows with the cube of the size. Here they come
from the curvature of the log density, averaged over the draws of a short pilot run.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.cache import Arrays
from specrunner.backends.mcmc.compiler.wrappers import CompiledDensity, wrapper
from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.samplers.nuts import SamplerSettings, run_chains
from specrunner.backends.mcmc.samplers.stuck_chains import restart_positions, which_are_stuck
from specrunner.backends.mcmc.target.density import Target
from specrunner.frozen import frozen
from specrunner.numerics.curvature import principal_curvatures

_DIFFERENCE = 1e-4


@frozen
class Preconditioner:
    """A low-rank change of coordinates: the position is z + forwardᵀ (directions z). `backward` gives the inverse."""

    directions: np.ndarray
    forward: np.ndarray
    backward: np.ndarray

    def density(self, inner: CompiledDensity) -> CompiledDensity:
        """The compiled density as a function of z."""
        addresses = inner.address, inner.inputs, self.directions.ctypes.data, self.forward.ctypes.data
        table = np.array([*addresses, len(self.directions)], dtype=np.uintp)
        return CompiledDensity(wrapper("preconditioned").address, table.ctypes.data, inner.native, (self, inner, table))


def preconditioned_chains(
    target: Target, gradient: Gradient, starts: np.ndarray, settings: SamplerSettings, report: Callable[[int], None]
) -> Arrays:
    """The draws of `run_chains`, preconditioned after pilot runs. Each chain goes on from its own pilot's end."""
    change, gradients = None, np.zeros(settings.chains)
    for pilot in range(budgets.MOST_PILOTS):
        brief = replace(
            settings, warmup=budgets.PILOT_WARMUP, draws=budgets.PILOT_DRAWS, seed=settings.seed + pilot + 1
        )
        run = _chains(gradient, change, starts, replace(brief, depth=budgets.PILOT_TREE_DEPTH), lambda done: report(0))
        stuck = which_are_stuck(gradient, run)
        starts, gradients = restart_positions(run, stuck), gradients + run["gradients"]
        change = _preconditioner_at(target, gradient, run["position"][~stuck].reshape(-1, target.size))
        if not stuck.any() and run["reached_max_treedepth"].mean() < 0.2:
            break
    run = _chains(gradient, change, starts, settings, report)
    return run | {"gradients": run["gradients"] + gradients}


def _chains(
    gradient: Gradient,
    change: Preconditioner | None,
    starts: np.ndarray,
    settings: SamplerSettings,
    report: Callable[[int], None],
) -> Arrays:
    """One run with a diagonal mass matrix in the preconditioned coordinates; its draws are in the target's."""
    diagonal = replace(settings, low_rank=False)
    if change is None:
        return run_chains(gradient.density, starts, diagonal, report)
    starts = starts + starts @ change.directions.T @ change.backward
    run = run_chains(change.density(gradient.density), starts, diagonal, report)
    for chain in run["position"]:
        chain += chain @ change.directions.T @ change.forward
    return run


@np.errstate(all="ignore")
def _preconditioner_at(target: Target, gradient: Gradient, draws: np.ndarray) -> Preconditioner | None:
    """The preconditioner for the mean curvature at some draws; None if none is needed or that cannot be found."""
    slopes = gradient.at_rows(draws)[1]
    scales = 1 / np.sqrt(np.square(slopes).mean(axis=0))
    chosen = np.linspace(0, len(draws) - 1, budgets.PILOT_CURVATURE_POINTS).astype(int)

    def curvature_along(direction: np.ndarray) -> np.ndarray:
        heights, beside = gradient.at_rows(draws[chosen] + _DIFFERENCE * scales * direction)
        return scales * (slopes[chosen] - beside)[np.isfinite(heights)].sum(axis=0) / (_DIFFERENCE * len(chosen))

    if not np.isfinite(scales).all():
        return None
    sizes, directions = _extreme_curvatures(curvature_along, _seeds(target))
    if not len(sizes):
        return None
    moves = directions * scales
    return Preconditioner(
        directions / scales, (sizes[:, None] ** -0.5 - 1) * moves, (sizes[:, None] ** 0.5 - 1) * moves
    )


def _seeds(target: Target) -> np.ndarray:
    """Starting vectors for Lanczos. Ridges run through the unknowns that all rows share, the shortest vectors."""
    seeds: list[np.ndarray] = []
    for node in sorted(target.free, key=lambda node: node.size):
        places = np.arange(target.size)[target.places[node]]
        # A long vector gives one direction: all its elements together.
        for group in places[:, None] if len(seeds) + node.size <= budgets.MOST_LANCZOS_SEEDS else [places]:
            seeds.append(np.isin(np.arange(target.size), group) / np.sqrt(len(group)))
    return np.array(seeds)


def _extreme_curvatures(times: Callable[[np.ndarray], np.ndarray], seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues furthest from 1 of a matrix known by its products, with a row for each vector: block Lanczos."""
    basis, products = seeds, np.array([times(seed) for seed in seeds])
    latest = products
    for _ in range(budgets.LANCZOS_ROUNDS):
        fresh = latest - latest @ basis.T @ basis
        _, lengths, fresh = np.linalg.svd(fresh - fresh @ basis.T @ basis, full_matrices=False)
        fresh = fresh[lengths > 1e-4]
        if not len(fresh) or len(basis) + len(fresh) > budgets.LARGEST_LANCZOS_BASIS:
            break
        latest = np.array([times(direction) for direction in fresh])
        basis, products = np.concatenate([basis, fresh]), np.concatenate([products, latest])
    curvature = principal_curvatures(basis @ products.T, 1e-10)
    distances = np.abs(np.log(curvature.sizes))
    worthwhile = (distances > np.log(budgets.WORTH_PRECONDITIONING)).sum()
    kept = np.argsort(-distances)[: min(budgets.MOST_PRECONDITIONED_DIRECTIONS, worthwhile)]
    return curvature.sizes[kept], curvature.directions[:, kept].T @ basis
