"""Points on a line between which no peak can hide, by interval arithmetic on the density and on its slope."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import Joint
from specrunner.geometry.modes.suspects import has_factorisation
from specrunner.graph.box_bounds import BoxBounds
from specrunner.graph.derivatives import STEPS, NoDerivative, derivative
from specrunner.graph.nodes import Node, walk
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.peaks import LogDensity
from specrunner.numerics.transforms import constrain

_PARTS = np.linspace(0, 1, 5)
_CHUNK_ELEMENTS = 50_000


class Enclosure:
    """A density of one unknown `t` between fixed `bounds`, summed over the `states` of any others."""

    def __init__(self, joint: Joint, t: Node, bounds: tuple[float, float], states: Mapping[Node, np.ndarray]) -> None:
        self.t, self.bounds = t, np.array(bounds)
        self.states = {variable: (values[:, None],) * 2 for variable, values in states.items()}
        self.count = len(next(iter(states.values()))) if states else 1
        roots = [joint.log_density()]
        if not any(node.op in STEPS and t in node.unknowns for node in walk(roots)):
            with suppress(NoDerivative):
                roots.append(derivative(roots[0], t))
        self.rise = budgets.UNSEEN_RISE_WITHOUT_SLOPE if has_factorisation(roots, [t]) else budgets.UNSEEN_RISE
        self.over_boxes = BoxBounds(roots)

    @np.errstate(all="ignore")
    def resolving_points(self, f: LogDensity, z: np.ndarray, log_mass: float) -> tuple[np.ndarray, np.ndarray, bool]:
        """The sorted points z and more, the heights of f at them, and whether no stretch between is left in doubt.

        f is the log density on t's free scale, and `log_mass` is known to be there. A stretch is beyond doubt if the
        density on it is monotone, cannot rise much above its ends, or has no mass to speak of.
        """
        rows, points, heights = z[None], [], []
        work = self.count * self.over_boxes.program.work + 100
        affordable = max(budgets.BOUNDING_WORK / work, budgets.FEWEST_BOXES)
        while len(rows):
            x, log_jacobian = constrain(rows, *self.bounds)
            values = f(rows.reshape(-1, 1)).reshape(rows.shape)
            points.append(rows.ravel())
            heights.append(values.ravel())
            start, end, left, right, before, after = (
                side.ravel() for each in (rows, x, values - log_jacobian) for side in (each[:, :-1], each[:, 1:])
            )
            least, most, monotone = self._range(left, right, np.fmax(before, after))
            log_width = np.log(right - left)
            log_mass = max(log_mass, np.fmax.reduce(least + log_width))
            doubtful = ~monotone & (most > np.fmax(before, after) + self.rise)
            doubtful &= (most + log_width > log_mass - budgets.NEGLIGIBLE_NATS) & (right - left > 1e-13 * np.abs(left))
            rows = start[doubtful, None] + (end - start)[doubtful, None] * _PARTS
            rows[:, -1] = end[doubtful]
            affordable -= rows.size
            if affordable < 0 or len(rows) > budgets.MOST_STRETCHES or len(points) > 25:
                break
        z, first = np.unique(np.concatenate(points), return_index=True)
        unresolved = np.logaddexp.reduce((most + log_width)[doubtful])
        return z, np.concatenate(heights)[first], not unresolved > log_mass - budgets.BOX_DEPTH

    def _range(self, left: np.ndarray, right: np.ndarray, at_ends: np.ndarray) -> tuple[np.ndarray, ...]:
        """Bounds on the log density between each left and right, and whether it is monotone there.

        `at_ends` is the higher of its values at the two ends.
        """
        step = max(1, _CHUNK_ELEMENTS // (self.count * self.over_boxes.program.width))
        ends = np.empty((2, 2, self.count, len(left)))
        ends[1, 0], ends[1, 1] = -np.inf, np.inf
        for start in range(0, len(left), step):
            part = slice(start, start + step)
            for root, (low, high) in enumerate(
                self.over_boxes({**self.states, self.t: (left[None, part], right[None, part])})
            ):
                ends[root, 0, :, part], ends[root, 1, :, part] = low, high
        least, most = logsumexp(ends[0], axis=1)
        fall, rise = -ends[1, 0].min(axis=0), ends[1, 1].max(axis=0)
        # The slope's bounds close in as the square of the width, where the density's own do so only as the width.
        most = np.fmin(
            np.where(np.isposinf(ends[0, 1]).any(axis=0), np.inf, most),
            at_ends + (right - left) / (1 / fall + 1 / rise),
        )
        return least, most, (fall <= 0) | (rise <= 0)
