"""Switches that let coefficients through to the data, as in `z * b`, a spike and a slab, or `sd=where(z, 10, 0.1)`.

They are recognised by how the gradient responds to them, so it does not matter how the spec writes them.
"""

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.samplers.within_state import coordinate_ranges
from specrunner.backends.mcmc.target.density import Target
from specrunner.frozen import frozen
from specrunner.geometry.modes.multistart import sinh_offsets
from specrunner.graph.arrays import grand_total
from specrunner.graph.evaluation import Evaluator
from specrunner.numerics.peaks import LogDensity, finite_or_lowest

_NUDGE = 1e-6
_WIDEST_PRIOR = 1e8


@frozen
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
        if node.size <= switches or total <= budgets.DENSE_COORDINATES:
            places.append(np.arange(target.size)[target.places[node]])
    return np.concatenate(places)


def effect_places(target: Target) -> np.ndarray:
    """Which coordinates are group effects."""
    return ~coordinate_ranges(target)[0] & ~np.isin(np.arange(target.size), short_blocks(target))


@np.errstate(all="ignore")
def find_gates(target: Target, gradient: Gradient, start: np.ndarray, rng: np.random.Generator) -> Gates:
    """The gates among the target's switches, which may be none. `start` gives the other discrete unknowns' values."""
    discrete, low, high = coordinate_ranges(target)
    binary = np.flatnonzero(discrete & (high - low == 1))
    # Where a coefficient is 0 its switch has no effect on the data, and so changes no slope but that coefficient's.
    origin = np.where(discrete, start, 0.0)
    origin[binary] = high[binary]
    owned = _owned_coordinates(gradient, origin, binary, short_blocks(target), effect_places(target))
    switches, coefficients = np.array([*owned], int), np.array([i for own in owned.values() for i in own], int)
    owners = np.repeat(np.arange(len(owned)), [len(own) for own in owned.values()])
    prior = Evaluator([grand_total([t for t in target.joint.terms if t.unknowns.isdisjoint(target.discrete)])])
    moments = _moments(lambda points: prior.over(target.bindings(points), len(points))[0], origin, coefficients)
    opened, leak = high[switches], np.zeros((len(owners), len(owners)))
    for number, (switch, own) in enumerate(owned.items()):
        points = origin + ~discrete * rng.normal(0, 1e-4, (len(own) + 3, target.size))
        points[:, own], block = 0, owners == number
        wide, narrow = (_responses(gradient, points, switch, value, own) for value in (high[switch], low[switch]))
        if np.linalg.norm(wide * moments[1, block]) < np.linalg.norm(narrow * moments[1, block]):
            wide, narrow, opened[number] = narrow, wide, low[switch]
        leak[np.ix_(block, block)] = np.linalg.lstsq(wide, narrow, rcond=1e-8)[0]
    origin[switches] = closed = (low + high)[switches] - opened
    # A slab that is standardised while its gate is closed has no term without the switch, and so seemed flat.
    flat = moments[1] > _WIDEST_PRIOR
    moments[:, flat] = _moments(lambda points: gradient.at_rows(points)[0], origin, coefficients[flat])
    return Gates(switches, opened, closed, coefficients, owners, leak, *moments)


def _owned_coordinates(
    gradient: Gradient, origin: np.ndarray, switches: np.ndarray, candidates: np.ndarray, effects: np.ndarray
) -> dict[int, np.ndarray]:
    """For each switch that has any, the candidates whose slopes it changes and no other switch does.

    A switch that governs group `effects` is no gate, since they must have the same distribution in every state.
    """
    if not (len(switches) and len(candidates)):
        return {}
    own = np.arange(len(candidates)), candidates
    points = np.tile(origin, (len(candidates), 1))
    points[own] = _NUDGE  # at 0 itself, balanced data may have no slope
    heights, slopes = gradient.at_rows(points)
    (base,), changed, governing = gradient.at_rows(origin[None])[1], [], []
    for switch in switches:
        flip = np.arange(len(origin)) == switch
        its_heights, its_slopes = gradient.at_rows(points - flip)
        governing.append(not np.allclose(gradient(origin - flip)[1][effects], base[effects]))
        changed.append(np.isfinite(heights + its_heights) & ~np.isclose(slopes[own], its_slopes[own], 1e-9, 0))
    alone = np.array(changed) & (np.sum(changed, axis=0) == 1) & ~np.array(governing)[:, None]
    return {int(switch): candidates[row] for switch, row in zip(switches, alone, strict=True) if row.any()}


def _responses(gradient: Gradient, points: np.ndarray, switch: int, value: float, own: np.ndarray) -> np.ndarray:
    """How the slopes of a switch's coefficients differ between points. The prior has no part in that."""
    heights, slopes = gradient.at_rows(np.where(np.arange(points.shape[1]) == switch, value, points))
    return np.diff(slopes[np.isfinite(heights)][:, own], axis=0)


def _moments(log_density: LogDensity, origin: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Along each of some coordinates from the origin: the median, and the sd of a normal with the same central 68%."""
    moments = np.zeros((2, len(places)))
    for number, place in enumerate(places):
        centre, sd = 0.0, 1.0
        for offsets in (sinh_offsets(1e-4, 1e6, 0.5), sinh_offsets(0.1, 1e4, 0.3)):
            values = centre + sd * offsets
            logs = finite_or_lowest(log_density(np.where(np.arange(len(origin)) == place, values[:, None], origin)))
            masses = np.exp(logs - logs.max()) * np.gradient(values)
            lower, centre, upper = np.interp([0.16, 0.5, 0.84], (masses.cumsum() - masses / 2) / masses.sum(), values)
            sd = (upper - lower) / 2
        moments[:, number] = centre, sd
    return moments
