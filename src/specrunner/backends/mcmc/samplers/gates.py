"""Switches that let coefficients through to the data, as in `z * b`, a spike and a slab, or `sd=where(z, 10, 0.1)`.

They are recognised by how the gradient responds to them, so it does not matter how the spec writes them.
"""

from dataclasses import dataclass

import numpy as np

from specrunner import budgets_counts
from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.samplers.within_state import coordinate_ranges
from specrunner.backends.mcmc.target.density import Target
from specrunner.geometry.modes.multistart import sinh_offsets
from specrunner.graph.arrays import grand_total
from specrunner.graph.evaluation import Evaluator

_NUDGE = 1e-6


@dataclass(frozen=True)
class Gates:
    """The coordinates of some `switches`, their values when `opened` and `closed`, and their `coefficients`.

    `owners` says which switch each coefficient has. To the data, coefficients x behind closed gates are the same as
    `leak @ x` behind open ones. Their priors are about normal, with `prior_mean` and `prior_sd`.
    """

    switches: np.ndarray
    opened: np.ndarray
    closed: np.ndarray
    coefficients: np.ndarray
    owners: np.ndarray
    leak: np.ndarray
    prior_mean: np.ndarray
    prior_sd: np.ndarray

    def are_open(self, positions: np.ndarray) -> np.ndarray:
        return positions[:, self.switches] == self.opened

    def gains(self, are_open: np.ndarray) -> np.ndarray:
        """For each row of states, the matrix from the coefficients to those that have their effect with open gates."""
        return np.where(are_open[:, None, self.owners], np.eye(len(self.owners)), self.leak)

    def with_all_open(self, positions: np.ndarray) -> np.ndarray:
        """Positions with every gate open, at which the data have the same likelihood."""
        moved = positions.copy()
        moved[:, self.switches] = self.opened
        moved[:, self.coefficients] = np.matvec(self.gains(self.are_open(positions)), positions[:, self.coefficients])
        return moved


def short_blocks(target: Target) -> np.ndarray:
    """The continuous coordinates that are not group effects: the shortest vectors, and any that switches could own."""
    switches, places, total = sum(node.size for node in target.discrete), [np.zeros(0, int)], 0
    for node in sorted((node for node in target.free if not node.symbol.discrete), key=lambda node: node.size):
        total += node.size
        if node.size <= switches or total <= budgets_counts.DENSE_COORDINATES:
            places.append(np.arange(target.size)[target.places[node]])
    return np.concatenate(places)


@np.errstate(all="ignore")
def find_gates(target: Target, gradient: Gradient, start: np.ndarray, rng: np.random.Generator) -> Gates:
    """The gates among the target's switches, which may be none. `start` gives the other discrete unknowns' values."""
    discrete, low, high = coordinate_ranges(target)
    binary = np.flatnonzero(discrete & (high - low == 1))
    # Where a coefficient is 0 its switch has no effect on the data, and so changes no slope but that coefficient's.
    origin = np.where(discrete, start, 0.0)
    origin[binary] = high[binary]
    owned = _owned_coordinates(gradient, origin, binary, short_blocks(target))
    switches, coefficients = np.array([*owned], int), np.array([i for own in owned.values() for i in own], int)
    owners = np.repeat(np.arange(len(owned)), [len(own) for own in owned.values()])
    mean, sd = _prior_moments(target, origin, coefficients)
    opened, leak = high[switches], np.zeros((len(owners), len(owners)))
    for number, (switch, own) in enumerate(owned.items()):
        points = origin + ~discrete * rng.normal(0, 1e-4, (len(own) + 3, target.size))
        points[:, own], block = 0, owners == number
        wide, narrow = (_responses(gradient, points, switch, value, own) for value in (high[switch], low[switch]))
        if np.linalg.norm(wide * sd[block]) < np.linalg.norm(narrow * sd[block]):
            wide, narrow, opened[number] = narrow, wide, low[switch]
        leak[np.ix_(block, block)] = np.linalg.lstsq(wide, narrow, rcond=1e-8)[0]
    return Gates(switches, opened, (low + high)[switches] - opened, coefficients, owners, leak, mean, sd)


def _owned_coordinates(
    gradient: Gradient, origin: np.ndarray, switches: np.ndarray, candidates: np.ndarray
) -> dict[int, np.ndarray]:
    """For each switch that has any, the candidates whose slopes it changes and no other switch does."""
    if not (len(switches) and len(candidates)):
        return {}
    own = np.arange(len(candidates)), candidates
    points = np.tile(origin, (len(candidates), 1))
    points[own] = _NUDGE  # at 0 itself, balanced data may have no slope
    heights, slopes = gradient.at_rows(points)
    changed = []
    for switch in switches:
        its_heights, its_slopes = gradient.at_rows(points - (np.arange(len(origin)) == switch))
        changed.append(np.isfinite(heights + its_heights) & ~np.isclose(slopes[own], its_slopes[own], 1e-9, 0))
    alone = np.array(changed) & (np.sum(changed, axis=0) == 1)
    return {int(switch): candidates[row] for switch, row in zip(switches, alone, strict=True) if row.any()}


def _responses(gradient: Gradient, points: np.ndarray, switch: int, value: float, own: np.ndarray) -> np.ndarray:
    """How the slopes of a switch's coefficients differ between points. The prior has no part in that."""
    heights, slopes = gradient.at_rows(np.where(np.arange(points.shape[1]) == switch, value, points))
    return np.diff(slopes[np.isfinite(heights)][:, own], axis=0)


def _prior_moments(target: Target, origin: np.ndarray, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median of each coefficient's prior, and the sd of a normal that has the same central 68%."""
    prior = Evaluator([grand_total([t for t in target.joint.terms if t.unknowns.isdisjoint(target.discrete)])])
    moments = np.zeros((2, len(coefficients)))
    for number, place in enumerate(coefficients):
        centre, sd = 0.0, 1.0
        for _ in range(2):
            values = centre + sd * sinh_offsets(1e-3, 1e6, 0.2)
            points = np.where(np.arange(target.size) == place, values[:, None], origin)
            logs = np.nan_to_num(prior.over(target.bindings(points), len(points))[0], nan=-np.inf)
            masses = np.exp(logs - logs.max()) * np.gradient(values)
            lower, centre, upper = np.interp([0.16, 0.5, 0.84], (masses.cumsum() - masses / 2) / masses.sum(), values)
            sd = (upper - lower) / 2
        moments[:, number] = centre, sd
    return moments[0], moments[1]
