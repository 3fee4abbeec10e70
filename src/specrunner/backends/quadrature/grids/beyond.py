"""Points past the last nodes of a lattice, where a plateau too light for it may still carry a moment."""

from weakref import WeakKeyDictionary

import numpy as np

from specrunner.backends.quadrature.grids.grid import Grid, GridPart
from specrunner.backends.quadrature.grids.subdomain import Subdomain
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import Node

type _Probes = tuple[dict[Node, np.ndarray], np.ndarray]

_STEPS = np.arange(1.0, 41)
_FEW_STEPS = np.array([1.0, 3, 8, 20, 40])
_known: WeakKeyDictionary[Subdomain, dict[int, _Probes]] = WeakKeyDictionary()


def carried_beyond(g: Node, grid: Grid) -> np.ndarray:
    """For each element, roughly what the region past the nodes adds to the mean of |g|."""
    carried = np.zeros(g.shape)
    for index, part in enumerate(grid.parts):
        if part.rule and len(part.domain.coordinates) > 1:
            known = _known.setdefault(part.domain, {})
            if index not in known:
                known[index] = _probes(part, alone=sum(other.domain is part.domain for other in grid.parts) == 1)
            values, log_masses = known[index]
            sizes = np.nan_to_num(np.abs(evaluate(g, values, len(log_masses))), posinf=0)
            carried += np.tensordot(np.exp(log_masses - grid.log_totals[0]), sizes, 1)
    return carried


def _probes(part: GridPart, alone: bool) -> _Probes:
    """The unknowns' values on a line onward from each tip of the lattice, and the log mass that each stands for.

    A rule that is `alone` in its subdomain also leaves out the peaks below its depth, so these are added.
    """
    domain, rule = part.domain, part.rule
    assert rule
    floor = part.fine.max() - rule.depth + 4
    heavy, peak = np.flatnonzero(part.fine > floor), domain.peaks[0]
    nodes, scales = rule.points[part.point[heavy]], np.linalg.norm(peak.root, axis=1)
    points, states, log_shares = [], [], []
    for axis, unit in enumerate(np.eye(len(scales))):
        # Each new value of a kernel's unknown costs a factorisation.
        steps = _FEW_STEPS if domain.sliced and domain.sliced.variable is domain.coordinates[axis] else _STEPS
        distances = scales[axis] * 1.5**steps if domain.unbounded[axis] else steps
        for sign in (-1, 1):
            tip = (sign * nodes[:, axis]).argmax()
            points.append(nodes[tip] + sign * np.outer(distances, unit))
            states.append(np.full(len(steps), part.state[heavy[tip]]))
            log_shares.append(np.log(np.diff(distances, prepend=0) / (scales[axis] * np.sqrt(2 * np.pi))))
    z, state = np.concatenate(points), np.concatenate(states)
    # The ridge is taken to be as wide as the peak. What rises again is another peak, or rounding.
    drop = np.nan_to_num(domain.log_density(z) - peak.height, nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
    log_masses = peak.log_mass + np.minimum(drop + np.concatenate(log_shares), 4 - rule.depth)
    for light in domain.peaks if alone else ():
        if light.log_mass < peak.log_mass - rule.depth + 4:
            around = light.point + np.vstack([light.root.T, -light.root.T])
            z, state = np.vstack([z, around]), np.append(state, np.full(len(around), state[0]))
            log_masses = np.append(log_masses, np.full(len(around), light.log_mass + 1))
    return domain.values_at(state, z), log_masses
