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
_LONG_TAIL = 3.0  # in interquartile ranges: four sds of a normal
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
    ridge = np.empty(0) if coordinates.unbounded[0] else _beyond_long_tail(z)
    if (place is not None or len(ridge)) and (profile := _profile(variable, joint, typical, place, ridge)):
        found = {other: np.concatenate([values, profile[0][other]]) for other, values in found.items()}
        weights = np.append(weights, profile[1])
    return found, weights.ravel()


def _beyond_long_tail(z: np.ndarray) -> np.ndarray:
    """Places half a unit apart, outward from the farthest value, if that lies much farther out than a normal's."""
    low, middle, high = np.quantile(z, [0.25, 0.5, 0.75])
    farthest = z[np.abs(z - middle).argmax()]
    if abs(farthest - middle) <= _LONG_TAIL * (high - low):
        return np.empty(0)
    return farthest + np.sign(farthest - middle) * np.arange(12) / 2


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


def _profile(
    variable: Node, joint: Joint, typical: Mapping[Node, np.ndarray], place: float | None, ridge: np.ndarray
) -> tuple[dict[Node, np.ndarray], np.ndarray] | None:
    """Weighted points at which the other unknowns may be far from typical.

    They are the line through the best point at `place`, if there is one, and the best points along the `ridge`.
    """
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

    def across(at: float, start: np.ndarray = centre[1:]) -> Peak:
        """Laplace's approximation to the mass at one value of the variable."""
        return newton_ascent(lambda rest: log_density(np.insert(rest, 0, at, axis=1)), start[None], patience=4)[0]

    crests: list[Peak] = []
    for at in ridge:
        start = crests[-1].point if crests else z[np.abs(z[:, 0] - at).argmin(), 1:]
        if not np.isfinite(log_density(np.append(at, start)[None])[0]):
            break  # No climb leads out of a region that a constraint excludes.
        crests.append(across(at, start))
    ridge = ridge[: len(crests)]
    points = np.column_stack([ridge, np.reshape([crest.point for crest in crests], (len(ridge), len(centre) - 1))])
    logs = np.array([crest.log_mass for crest in crests])
    if place is not None:
        far, along = across(place), centre[0] + np.sign(place - centre[0]) * np.arange(6, 2 * _REACH) / 2
        line = np.insert(np.tile(far.point, (len(along), 1)), 0, along, axis=1)
        points, logs = np.vstack([points, line]), np.append(logs, log_density(line) - far.height + far.log_mass)
    logs = logs - across(centre[0]).log_mass + np.log(0.5 / (spread * np.sqrt(2 * np.pi)))
    values = dict(zip(moving, (x[0] for x in coordinates.evaluate(held, points, evaluator)[2:]), strict=True))
    return {v: np.repeat(x, len(points), axis=0) for v, x in held.items()} | values, np.nan_to_num(np.exp(logs))
