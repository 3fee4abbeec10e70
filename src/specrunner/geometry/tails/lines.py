"""The density along lines through typical points, which shows a plateau that no draw has reached."""

from collections.abc import Mapping

import numpy as np

from specrunner import budgets_linear
from specrunner.elimination.factors import Joint
from specrunner.geometry.tails.coordinates import Coordinates
from specrunner.geometry.tails.integrand import checked_log_density
from specrunner.geometry.tails.rays import evenly_spread
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import Node
from specrunner.numerics.elementary import logsumexp

_POINTS, _MOST_LINES = 201, 16
_REACH = 25.0  # in the log of a scale; least squares has lost its digits much beyond that


def weighted_lines(
    variable: Node, joint: Joint, typical: Mapping[Node, np.ndarray]
) -> tuple[dict[Node, np.ndarray], np.ndarray] | None:
    """Points at which one scalar moves and the rest are held, and weights that stand for the posterior there.

    None if that would take too long.
    """
    own = joint.split([variable])[0]
    evaluator = Evaluator([checked_log_density(own, [variable])])
    count = int(min(_MOST_LINES, budgets_linear.UNREACHED_WORK / (_POINTS * max(evaluator.program.work, 1))))
    if not count:
        return None
    rows, coordinates = evenly_spread(len(typical[variable]), count), Coordinates([variable], {})
    z = coordinates.of_values(variable, typical[variable])[:, 0]
    unit = max(z.std(), 1e-12) / 30
    reach = np.arcsinh(1e6 if coordinates.unbounded[0] else _REACH / unit)
    steps = np.linspace(-reach, reach, _POINTS)
    held = {other: np.repeat(values[rows], _POINTS, axis=0) for other, values in typical.items()}
    points = (z[rows, None] + unit * np.sinh(steps)).reshape(-1, 1)
    both = Evaluator([*evaluator.roots, variable])
    log_jacobian, log_density, moved = (x[0] for x in coordinates.evaluate(held, points, both))
    logs = np.nan_to_num(log_density + log_jacobian, nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
    logs = logs.reshape(len(rows), -1) + np.log(np.cosh(steps))
    weights = np.nan_to_num(np.exp(logs - logsumexp(logs, axis=1)[:, None])) / len(rows)
    return held | {variable: moved}, weights.ravel()
