"""The density along lines through typical points, which shows a plateau that no draw has reached."""

from collections.abc import Mapping

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import Joint
from specrunner.geometry.tails.coordinates import Coordinates
from specrunner.geometry.tails.integrand import checked_log_density
from specrunner.geometry.tails.rays import evenly_spread
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import Node
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.peaks import Peak, newton_ascent

_POINTS, _MOST_LINES = 201, 16
_EASING = 2.0  # in the slope of log mass by log scale, which for a gamma or a lognormal only ever steepens
_REACH = 25.0  # in the log of a scale; least squares has lost its digits much beyond that


def weighted_lines(
    variable: Node, joint: Joint, typical: Mapping[Node, np.ndarray]
) -> tuple[dict[Node, np.ndarray], np.ndarray] | None:
    """Points at which one scalar moves and the rest are held, and weights that stand for the posterior there.

    None if that would take too long.
    """
    own = joint.split([variable])[0]
    evaluator = Evaluator([checked_log_density(own, [variable])])
    count = int(min(_MOST_LINES, budgets.UNREACHED_WORK / (_POINTS * max(evaluator.program.work, 1))))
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
    found = held | {variable: moved}
    place = None if coordinates.unbounded[0] else _shelf(points[:_POINTS, 0], logs[0] - np.log(np.cosh(steps)))
    if place is not None and (plateau := _on_plateau(variable, joint, typical, place)):
        found = {other: np.concatenate([values, plateau[0][other]]) for other, values in found.items()}
        weights = np.append(weights, plateau[1])
    return found, weights.ravel()


def _shelf(along: np.ndarray, logs: np.ndarray) -> float | None:
    """The place, well out along a line, at which its fall has eased the most; None if it never does."""
    middle, best, place = len(along) // 2, _EASING, None
    for side in (slice(middle, None), slice(middle, None, -1)):
        distances = np.abs(along[side] - along[middle])
        with np.errstate(invalid="ignore"):
            slopes = np.diff(logs[side]) / np.diff(distances)
            easing = np.nan_to_num(slopes - np.fmin.accumulate(slopes), posinf=0) * (distances[1:] > 3)
        if easing.max() > best:
            best, place = easing.max(), float(along[side][1:][np.argmax(easing > 0.95 * easing.max())])
    return place


def _on_plateau(
    variable: Node, joint: Joint, typical: Mapping[Node, np.ndarray], place: float
) -> tuple[dict[Node, np.ndarray], np.ndarray] | None:
    """A line through the best point at this coordinate, where the others may be far from typical."""
    others = [v for v in joint.unknowns if v is not variable and not (v.symbol.discrete or v.symbol.region)]
    if not 0 < sum(v.size for v in others) <= budgets.PLATEAU_COORDINATES:
        return None
    moving = [variable, *others]
    coordinates, held = Coordinates(moving, {}), {v: values[:1] for v, values in typical.items()}
    evaluator = Evaluator([checked_log_density(joint, moving), *moving])

    def log_density(points: np.ndarray) -> np.ndarray:
        logs = np.add(*coordinates.evaluate(held, points, evaluator)[:2])[0]
        return np.where(np.isfinite(logs), logs, -np.inf)

    z = np.hstack([coordinates.of_values(v, typical[v]) for v in moving])
    centre, spread = np.median(z, axis=0), z[:, 0].std()

    def across(at: float) -> Peak:
        """Laplace's approximation to the mass at one value of the variable."""
        return newton_ascent(lambda rest: log_density(np.insert(rest, 0, at, axis=1)), centre[None, 1:])[0]

    far, near = across(place), across(centre[0])
    step = np.sign(place - centre[0]) / 2
    along = centre[0] + step * np.arange(6, 2 * _REACH)
    points = np.insert(np.tile(far.point, (len(along), 1)), 0, along, axis=1)
    logs = (
        log_density(points)
        - far.height
        + far.log_mass
        - near.log_mass
        + np.log(abs(step) / (spread * np.sqrt(2 * np.pi)))
    )
    values = dict(zip(moving, (x[0] for x in coordinates.evaluate(held, points, evaluator)[2:]), strict=True))
    return {v: np.repeat(x, len(along), axis=0) for v, x in held.items()} | values, np.nan_to_num(np.exp(logs))
