"""Coordinates in which a large posterior has no long ridges, such as uncentred predictors and shared intercepts make.

nutpie's own low-rank adaptation learns them from draws, at a cost that grows with the cube of the size. Here they come
from the curvature of the log density, averaged over the draws of a short pilot run.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from specrunner.backends.mcmc.cache import Arrays
from specrunner.backends.mcmc.compiler.gradient import Gradient
from specrunner.backends.mcmc.compiler.wrappers import wrapper
from specrunner.backends.mcmc.samplers.nuts import Density, Settings, run_chains
from specrunner.backends.mcmc.samplers.stuck_chains import rescued, strays
from specrunner.backends.mcmc.target.density import Target

_PILOT_WARMUP, _PILOT_DRAWS, _PILOT_DEPTH, _MOST_PILOTS = 80, 30, 6, 4
_POINTS, _STEP = 24, 1e-4
_MOST_SEEDS, _ROUNDS, _LARGEST_BASIS = 40, 8, 240
# A direction is stretched if its curvature is this many times more or less than that of one coordinate.
_WORTH_STRETCHING, _MOST_DIRECTIONS = 4, 48


@dataclass(frozen=True)
class Stretch:
    """The position is z + writesᵀ (reads z). With `undoes` for `writes`, the same formula gives z of the position."""

    reads: np.ndarray
    writes: np.ndarray
    undoes: np.ndarray

    def density(self, inner: Density) -> Density:
        addresses = inner.address, inner.inputs, self.reads.ctypes.data, self.writes.ctypes.data
        table = np.array([*addresses, len(self.reads)], dtype=np.uintp)
        return Density(wrapper("stretched").address, table.ctypes.data, inner.native, (self, inner, table))


def stretched_chains(
    target: Target, gradient: Gradient, starts: np.ndarray, settings: Settings, report: Callable[[int], None]
) -> Arrays:
    """As `run_chains` does. Each chain goes on from where its own pilot ended, so the starts stay apart."""
    stretch, gradients = None, np.zeros(settings.chains)
    for pilot in range(_MOST_PILOTS):
        brief = replace(settings, warmup=_PILOT_WARMUP, draws=_PILOT_DRAWS, seed=settings.seed + pilot + 1)
        run = _chains(gradient, stretch, starts, brief, lambda done: report(0), _PILOT_DEPTH)
        lost = strays(gradient, run)
        starts, gradients = rescued(run, lost), gradients + run["gradients"]
        stretch = _stretch_at(target, gradient, run["position"][~lost].reshape(-1, target.size))
        if not lost.any() and run["reached_max_treedepth"].mean() < 0.2:
            break
    run = _chains(gradient, stretch, starts, settings, report)
    return run | {"gradients": run["gradients"] + gradients}


def _chains(
    gradient: Gradient,
    stretch: Stretch | None,
    starts: np.ndarray,
    settings: Settings,
    report: Callable[[int], None],
    depth: int | None = None,
) -> Arrays:
    diagonal = replace(settings, low_rank=False)
    if stretch is None:
        return run_chains(gradient.density, starts, diagonal, report, depth)
    starts = starts + starts @ stretch.reads.T @ stretch.undoes
    run = run_chains(stretch.density(gradient.density), starts, diagonal, report, depth)
    for chain in run["position"]:
        chain += chain @ stretch.reads.T @ stretch.writes
    return run


@np.errstate(all="ignore")
def _stretch_at(target: Target, gradient: Gradient, draws: np.ndarray) -> Stretch | None:
    """None if no direction needs it, or the curvature cannot be found."""
    slopes = gradient.at_rows(draws)[1]
    scales = 1 / np.sqrt(np.square(slopes).mean(axis=0))
    chosen = np.linspace(0, len(draws) - 1, _POINTS).astype(int)

    def curvature_along(direction: np.ndarray) -> np.ndarray:
        heights, beside = gradient.at_rows(draws[chosen] + _STEP * scales * direction)
        return scales * (slopes[chosen] - beside)[np.isfinite(heights)].sum(axis=0) / (_STEP * _POINTS)

    if not np.isfinite(scales).all():
        return None
    sizes, directions = _extreme_curvatures(curvature_along, _seeds(target))
    if not len(sizes):
        return None
    moves = directions * scales
    return Stretch(directions / scales, (sizes[:, None] ** -0.5 - 1) * moves, (sizes[:, None] ** 0.5 - 1) * moves)


def _seeds(target: Target) -> np.ndarray:
    """Ridges run through the unknowns that all rows share, which are those of the shortest vectors."""
    seeds: list[np.ndarray] = []
    for node in sorted(target.free, key=lambda node: node.size):
        places = np.arange(target.size)[target.places[node]]
        # A long vector gives one direction: all its elements together.
        for group in places[:, None] if len(seeds) + node.size <= _MOST_SEEDS else [places]:
            seeds.append(np.isin(np.arange(target.size), group) / np.sqrt(len(group)))
    return np.array(seeds)


def _extreme_curvatures(times: Callable[[np.ndarray], np.ndarray], seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues furthest from 1 of a matrix known by its products, with a row for each vector: block Lanczos."""
    basis, products = seeds, np.array([times(seed) for seed in seeds])
    latest = products
    for _ in range(_ROUNDS):
        fresh = latest - latest @ basis.T @ basis
        _, lengths, fresh = np.linalg.svd(fresh - fresh @ basis.T @ basis, full_matrices=False)
        if not len(fresh := fresh[lengths > 1e-4]) or len(basis) + len(fresh) > _LARGEST_BASIS:
            break
        latest = np.array([times(direction) for direction in fresh])
        basis, products = np.concatenate([basis, fresh]), np.concatenate([products, latest])
    projected = basis @ products.T
    sizes, vectors = np.linalg.eigh((projected + projected.T) / 2)
    sizes = np.abs(sizes).clip(1e-10)
    distances = np.abs(np.log(sizes))
    kept = np.argsort(-distances)[: min(_MOST_DIRECTIONS, (distances > np.log(_WORTH_STRETCHING)).sum())]
    return sizes[kept], vectors[:, kept].T @ basis
