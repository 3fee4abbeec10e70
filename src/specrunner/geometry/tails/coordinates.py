"""Unconstrained coordinates for some unknowns, about one point of a posterior."""

from collections.abc import Mapping, Sequence

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import Bindings, Evaluator
from specrunner.graph.nodes import MINUS_INFINITY, ONE, ZERO, Node, number
from specrunner.language.families.family import MATRIX_REGIONS
from specrunner.model.distributions import Distribution, Standard, is_family
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.transforms import constrain, unconstrain


def can_move(variable: Node) -> bool:
    return variable.symbol.states is None and variable.symbol.region not in (*MATRIX_REGIONS, "counts")


class Coordinates:
    """The elements of `variables` side by side, parents first.

    A variable with a law is measured from that law's location, in units of its scale. So it follows its parents along
    a ray, and takes on their tails.
    """

    def __init__(self, variables: Sequence[Node], laws: Mapping[Node, Distribution]) -> None:
        ends = np.cumsum([variable.size for variable in variables])
        self.places = {v: np.arange(end - v.size, end) for v, end in zip(variables, ends, strict=True)}
        self.size = int(ends[-1])
        whole_line = [np.isinf([v.symbol.low, v.symbol.high]).all() for v in variables]
        self.unbounded = np.repeat(whole_line, [variable.size for variable in variables])
        self._frames = {v: Evaluator([op.arranged(x, v.axes) for x in _frame(v, laws.get(v))]) for v in variables}

    @staticmethod
    def of_values(variable: Node, values: np.ndarray) -> np.ndarray:
        """The coordinates of an unknown that has no law, in shape (values, elements), kept clear of its bounds."""
        symbol, flat = variable.symbol, values.reshape(len(values), -1)
        if symbol.region == "simplex":
            return np.log(flat).clip(-5)
        z = unconstrain(flat, symbol.low - symbol.discrete / 2, symbol.high + symbol.discrete / 2)
        farthest = (np.inf, 30, 5)[np.isfinite([symbol.low, symbol.high]).sum()]
        return z.clip(-farthest, farthest)

    def evaluate(self, held: Bindings, points: np.ndarray, evaluator: Evaluator) -> list[np.ndarray]:
        """The log Jacobian and the evaluator's nodes, as `integrand.Evaluate` gives them. Other unknowns are `held`."""
        bindings, log_jacobian, count = dict(held), np.zeros(len(points)), len(points)
        for variable, frame in self._frames.items():
            z, symbol = points[:, self.places[variable]].reshape(count, *variable.shape), variable.symbol
            if symbol.region == "simplex":
                change = z - logsumexp(z, axis=-1)[..., None]
                x = np.exp(change)
            else:
                low, high, location, scale = frame.over(bindings, count)
                scale = np.where((scale > 0) & (scale < np.inf), scale, 1)
                x, change = constrain(z, (low - location) / scale, (high - location) / scale)
                x, change = location + scale * x, change + np.log(scale)
            # What does not move along these rays is then computed once.
            x = x[:1] if (x == x[:1]).all() else x
            bindings[variable] = np.rint(x) if symbol.discrete else x
            log_jacobian += change.reshape(count, -1).sum(axis=1)
        return [values[None] for values in (log_jacobian, *evaluator.over(bindings, count))]


def _frame(variable: Node, law: Distribution | None) -> tuple[Node, Node, Node, Node]:
    """The two ends of a variable's range, its location and its scale."""
    symbol = variable.symbol
    low, high = law.support() if law else (number(symbol.low), number(symbol.high))
    location, scale = ZERO, ONE
    if isinstance(law, Standard) and low is MINUS_INFINITY:
        location = law.parameters.get("mean") or law.parameters.get("location") or ZERO
        scale = law.parameters.get("sd") or law.parameters.get("scale") or ONE
        scale = law.formula("sqrt(diagonal(scale))") if is_family(law, "MvStudentT") else scale
    elif law and not law.event:
        scale = law.mean() or ONE
    # A whole number stands for the unit interval around it.
    return op.sub(low, symbol.discrete / 2), op.add(high, symbol.discrete / 2), location, scale
