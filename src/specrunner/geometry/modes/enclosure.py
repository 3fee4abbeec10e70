"""Points on a line between which no peak can hide, by interval arithmetic on the density and on its slope."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import Joint
from specrunner.graph.bounds import BoxBounds, value_bounds
from specrunner.graph.derivatives import STEPS, NoDerivative, derivative
from specrunner.graph.nodes import Node, walk
from specrunner.graph.operations import OPERATIONS
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.peaks import LogDensity
from specrunner.numerics.transforms import constrain

_PARTS = np.linspace(0, 1, 5)
_CHUNK_ELEMENTS = 50_000


def may_hide_peaks(joint: Joint, t: Node) -> bool:
    """Whether the density has a mixture or a wave in t, or bends one function of it that is not monotone by another.

    Without these, its terms are convex, concave or vary only with the magnitude of t, which a scan resolves.
    """
    turned: set[Node] = set()
    for node in walk(joint.terms, lambda node: t in node.unknowns):
        moving, operation = [arg for arg in node.args if t in arg.unknowns], OPERATIONS.get(node.op)
        if not moving or not operation:
            continue
        bends = not (operation.linearity == "linear" or (operation.linearity and len(moving) == 1))
        if node.op in ("logaddexp", "logsumexp", "sin", "cos") or (bends and not turned.isdisjoint(moving)):
            return True
        if not turned.isdisjoint(moving) or (bends and any(map(_changes_sign, moving))):
            turned.add(node)
    return False


def has_bounds(terms: Sequence[Node], t: Node) -> bool:
    """Whether every operation on t has a rule for its bounds. A matrix factorisation has none."""
    operations = (OPERATIONS[node.op] for node in walk(terms) if node.args and t in node.unknowns)
    return all(operation.bounds or operation.increasing for operation in operations)


def _changes_sign(node: Node) -> bool:
    low, high = value_bounds(node)
    return low < 0 < high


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
        self.over_boxes = BoxBounds(roots)

    @np.errstate(all="ignore")
    def resolving_points(self, f: LogDensity, z: np.ndarray, log_mass: float) -> tuple[np.ndarray, np.ndarray, bool]:
        """The sorted points z and more, the heights of f at them, and whether no stretch between is left in doubt.

        f is the log density on t's free scale, and `log_mass` is known to be there. A stretch is beyond doubt if the
        density on it is monotone, cannot rise much above its ends, or has no mass to speak of.
        """
        rows, points, heights = z[None], [], []
        affordable = budgets.BOUNDING_WORK / (self.count * self.over_boxes.program.work + 100)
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
            doubtful = ~monotone & (most > np.fmax(before, after) + budgets.UNSEEN_RISE)
            doubtful &= (most + log_width > log_mass - budgets.NEGLIGIBLE_NATS) & (right - left > 1e-13 * np.abs(left))
            rows = start[doubtful, None] + (end - start)[doubtful, None] * _PARTS
            rows[:, -1] = end[doubtful]
            affordable -= rows.size
            if affordable < 0 or len(rows) > budgets.MOST_STRETCHES or len(points) > 25:
                break
        z, first = np.unique(np.concatenate(points), return_index=True)
        return z, np.concatenate(heights)[first], not len(rows)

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
