"""The maximum of a costly function of a few numbers, from its values alone, and whether it stands alone.

Unlike a density, the function may have any scale, and its kinks, jumps and plateaus matter. So a line is scanned and
then narrowed by golden section and parabolas; Newton's method only joins the lines and polishes a smooth peak.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import cycle

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.frozen import frozen
from specrunner.numerics.curvature import derivatives_from_values, stencil
from specrunner.numerics.peaks import newton_ascent
from specrunner.numerics.roots import local_maxima

type Point = tuple[float, ...]

_GOLDEN = 0.381966
_OUTWARD_FACTOR, _FEWEST_OUTWARD, _MOST_OUTWARD = 30, 3, 12
_MOST_PEAKS, _MOST_ROUNDS = 3, 8
# Four times as far from a peak, even a quartic falls only 256 times as much. At the edge of a plateau it is far more.
_CLIFF = 3000
# A difference is taken over this many times the distance at which the function is still level with its peak.
_DIFFERENCE_REACHES = 200


@frozen
class Objective:
    """`value` is NaN where there is none. Two points are level if their values differ by less than `noise`.

    `name` begins a sentence. If the values come from draws, the noise is three standard errors of the difference.
    """

    value: Callable[[Point], float]
    noise: Callable[[Point, Point], float]
    name: str
    drawn: bool = False


@frozen
class Coordinate:
    """One argument with its range, ends included, and some values near which the maximum may lie."""

    name: str
    low: float
    high: float
    landmarks: np.ndarray


@frozen
class Optimum:
    """A highest point with each coordinate's error. `doubt` says why it is not the only one, if so."""

    point: Point
    error: Point
    doubt: str | None = None


def maximum(objective: Objective, coordinates: Sequence[Coordinate]) -> Optimum:
    """The highest point. Raises `NoAnswer` if there is none, or it was not found."""
    objective = replace(objective, value=cache(objective.value))
    point = [float(np.median(_scan_points(each))) for each in coordinates]
    errors, failure, unsettled = np.full(len(point), np.inf), None, 0
    for _ in range(_MOST_ROUNDS):
        before, reaches, found, failure = np.array(point), np.zeros(len(point)), [], None
        for i, each in enumerate(coordinates):
            line = _Line(objective, tuple(point), i, each)
            try:
                found.append(line.maximum())
                point[i], reaches[i] = found[-1].point[0], line.reach
            except NoAnswer as reason:
                failure = reason
        if len(point) == 1 and not failure:
            return found[0]
        if failure and np.allclose(point, before, rtol=1e-6, atol=0):
            break
        doubt = next((each.doubt for each in found if each.doubt), None)
        if not failure and np.isfinite(errors).all() and (np.abs(point - before) <= 3 * (errors + reaches)).all():
            smooth = errors > 0
            best = np.where(smooth, before, point)
            error = np.where(smooth, errors, [each.error[0] for each in found])
            return Optimum(
                tuple(best.tolist()), tuple(error.tolist()), doubt or _diagonal_doubt(objective, best, coordinates)
            )
        joined, errors = _joint_ascent(objective, np.array(point), reaches, coordinates)
        if (unsettled := unsettled + int(np.isinf(errors).any())) > 2:
            break
        point = joined.tolist()
    raise failure or NoAnswer(
        f"{objective.name} has no one best point: the search did not settle, as happens along a ridge."
    )


def _scan_points(coordinate: Coordinate) -> np.ndarray:
    """The landmarks within the range, and its finite ends; at least two points."""
    points = np.concatenate([coordinate.landmarks, [coordinate.low, coordinate.high]])
    points = np.unique(points[np.isfinite(points) & (points >= coordinate.low) & (points <= coordinate.high)])
    if len(points) < 3:
        centre = points.mean() if len(points) else 0.0
        points = np.unique(np.append(points, centre + np.array([-1, 0, 1])).clip(coordinate.low, coordinate.high))
    return points


class _Line:
    """The search along one coordinate. Afterwards, `reach` is how far a smooth peak is level; 0 for any other."""

    def __init__(self, objective: Objective, through: Point, place: int, coordinate: Coordinate) -> None:
        self.objective, self.through, self.place, self.coordinate = objective, through, place, coordinate
        self.points = _scan_points(
            replace(coordinate, landmarks=np.append(coordinate.landmarks, through[place]))
        ).tolist()
        self.rounding = self.reach = 0.0

    def at(self, x: float) -> Point:
        return (*self.through[: self.place], float(x), *self.through[self.place + 1 :])

    def f(self, x: float) -> float:
        value = self.objective.value(self.at(x))
        return -np.inf if np.isnan(value) else value

    def noise(self, x: float, y: float) -> float:
        return self.objective.noise(self.at(x), self.at(y)) + self.rounding + 1e-15 * abs(self.f(x))

    def above(self, x: float, y: float, share: float = 1) -> bool:
        """Whether x is higher than y by more than this share of the noise."""
        return self.f(x) > self.f(y) and (self.f(y) == -np.inf or self.f(x) - self.f(y) > share * self.noise(x, y))

    def maximum(self) -> Optimum:
        name, what = self.coordinate.name, self.objective.name
        far = self._scan_outwards()
        values = np.array([self.f(x) for x in self.points])
        if not np.isfinite(values.max()):
            raise NoAnswer(f"{what} has no finite best value.")
        tops = sorted(np.flatnonzero(local_maxima(values)), key=lambda i: -values[i])[:_MOST_PEAKS]
        brackets = [[self.points[j] for j in (max(i - 1, 0), i, min(i + 1, len(values) - 1))] for i in tops]
        self.rounding = self._rounding(*brackets[0])
        peaks = sorted((self._narrowed(*bracket) for bracket in brackets), key=lambda peak: -self.f(peak[0]))
        x, width = peaks[0]
        for end in far:
            if not self.above(x, end):
                way = "rises" if end > np.median(self.points) else "falls"
                raise NoAnswer(f"{what} is at its best only as {name} {way} without limit, or does not depend on it.")
        x = self._attained(x, width)
        (low, low_is_cliff), (high, high_is_cliff) = (self._last_level(x, side * width) for side in (-1, 1))
        reach = 4 * max(x - low, high - x, width / 4)
        rival = next((y for y, _ in peaks[1:] if abs(y - x) > 2 * reach and not self.above(x, y)), None)
        if rival is not None:
            return Optimum(
                (x,), (0.0,), f"{what} is as good at {name} = {rival:.4g} as at {x:.4g}: there is no one best value."
            )
        if self.objective.drawn:
            # The set that is level within three standard errors reaches four to six of the optimum's own.
            self.reach = max(high - low, width) / 2
            return Optimum((x,), (max(x - low, high - x, width) / 4,))
        if low_is_cliff or high_is_cliff:
            return Optimum(
                (x,),
                (0.0,),
                f"{what} is equally good over a range of {name} around {x:.4g}: there is no one best value.",
            )
        if x in (self.coordinate.low, self.coordinate.high):
            return Optimum((x,), (reach if reach > 1e-8 * np.ptp(brackets[0]) else 0.0,))
        polished = _polished(
            self.objective, np.array(self.at(x)), [self.place], np.array([[_DIFFERENCE_REACHES * reach]])
        )
        if polished and polished[1][0] < reach and abs(polished[0][self.place] - x) < reach:
            self.reach = reach
            return Optimum((float(polished[0][self.place]),), (float(polished[1][0]),))
        return Optimum((x,), (reach,))

    def _scan_outwards(self) -> list[float]:
        """Add points towards each infinite end until the function falls, and return the farthest with a value."""
        far, span = [], self.points[-1] - self.points[0]
        for side, end in ((0, self.coordinate.low), (-1, self.coordinate.high)):
            for k in range(0 if np.isfinite(end) else _MOST_OUTWARD):
                last = self.points[side]
                x = last + np.sign(end) * span * _OUTWARD_FACTOR**k
                self.points = sorted([*self.points, float(x)])
                falls = self.f(x) <= self.f(last) and self.above(max(self.points, key=self.f), x)
                if k + 1 >= _FEWEST_OUTWARD and falls:
                    break
            if not np.isfinite(end):
                far.append(self.points[side])
        return far

    def _rounding(self, a: float, x: float, b: float) -> float:
        """The rounding in a value: the fourth difference over steps too short for a true one to show."""
        if self.objective.drawn or self.objective.noise(self.at(x), self.at(x)):
            return 0.0
        step = 1e-6 * min((gap for gap in (a - x, b - x) if gap), key=abs)
        with np.errstate(invalid="ignore"):
            differences = np.abs(np.diff([self.f(x + k * step) for k in range(1, 7)], 4))
        return float(np.nan_to_num(differences, posinf=0).max())

    def _narrowed(self, a: float, x: float, b: float) -> tuple[float, float]:
        """The highest point between a and b, and the width within which nothing more can be told apart."""
        least = 1e-16 * min(gap for gap in (x - a, b - x) if gap)
        # Draws are level over a wide range, whose top is still the best estimate.
        share = 0.02 if self.objective.drawn else 1
        turns = cycle((True, True, False))
        while b - a > 1e-15 * abs(x) + least and (self.above(x, a, share) or self.above(x, b, share)):
            step = _GOLDEN if a < x < b else _GOLDEN / 8
            y = x + step * (b - x if b - x > x - a else a - x)
            if next(turns) and a < x < b and not self.objective.drawn:
                y = self._vertex(a, x, b) or y
            if y == x:
                break
            if self.f(y) > self.f(x):
                a, x, b = (x, y, b) if y > x else (a, y, x)
            else:
                a, b = (a, y) if y > x else (y, b)
        return x, b - a

    def _vertex(self, a: float, x: float, b: float) -> float | None:
        """The top of the parabola through three points; or, if x is there already, a point just level with it."""
        left, right = (self.f(x) - self.f(a)) / (x - a), (self.f(b) - self.f(x)) / (b - x)
        bend = (left - right) / (b - a)
        if not 0 < bend < np.inf:
            return None
        top, level = (a + x) / 2 + left / (2 * bend), 0.5 * (self.noise(x, x) / bend) ** 0.5
        y = top if abs(top - x) > level else x + (level if b - x > x - a else -level)
        return y if a < y < b and y != x else None

    def _attained(self, x: float, width: float) -> float:
        """The round number or landmark that x has closed in on, or else x. Raises if the function jumps down there."""
        near = min(self.points, key=lambda y: abs(y - x))
        for y in (near, float(f"{x:.10g}")):
            if abs(y - x) <= 2 * width + 1e-12 * abs(x) and self.coordinate.low <= y <= self.coordinate.high:
                if not self.above(x, y, 1e4):
                    return x if self.above(x, y) and abs(y - x) > 1e-12 * abs(x) else y
                if width <= 1e-12 * (abs(x) or 1) or abs(x) < 1e-12 * np.ptp(self.points[1:-1] or [1]):
                    place = f"{self.coordinate.name} nears {y:.6g}"
                    raise NoAnswer(f"{self.objective.name} improves as {place}, but is worse or undefined there.")
        sides = np.clip([x - width, x + width], self.coordinate.low, self.coordinate.high)
        if any(self.f(y) == -np.inf for y in sides):
            place = f"{self.coordinate.name} nears {x:.4g}"
            raise NoAnswer(f"{self.objective.name} improves as {place}, beyond which it has no finite value.")
        return x

    def _last_level(self, x: float, width: float) -> tuple[float, bool]:
        """About the farthest point on one side that is level with x, and whether a plateau ends there."""
        ends = self.points[0], self.points[-1]
        level, step = x, width / 16 if self.objective.drawn else width / 4
        while (y := float(np.clip(x + step, *ends))) != level or x + step == x:
            if self.above(x, y):
                break
            level, step = y, step * (2**0.5 if self.objective.drawn else 4) or np.sign(width) * 1e-300
        is_wide = abs(level - x) > 1e-9 * max(abs(x), np.median(np.diff(self.points)))
        if y == level:
            return level, abs(level - x) > 1e-3 * np.median(np.diff(self.points))
        return level, is_wide and self.above(x, y, _CLIFF)


def _changes(objective: Objective, point: np.ndarray, free: Sequence[int], steps: np.ndarray) -> np.ndarray:
    """How the value changes over each row of steps in the free coordinates."""
    points = np.tile(point, (len(steps), 1))
    points[:, free] += steps
    return np.array([objective.value(tuple(row)) for row in points.tolist()]) - objective.value(tuple(point.tolist()))


def _polished(
    objective: Objective, point: np.ndarray, free: Sequence[int], root: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The point after a Newton step with Richardson's extrapolation, and its errors; None unless it is a smooth peak.

    The differences are taken along the columns of `root`.
    """
    moves, matrices = [], []
    for step in (0.25, 0.5, 1):
        changes = _changes(objective, point, free, step * stencil(len(free)) @ root.T)
        if not np.isfinite(changes).all():
            return None
        (gradient,), (matrix,) = derivatives_from_values(changes[None], len(free), step)
        if not np.linalg.eigvalsh(matrix).min() > 1e-3 * np.abs(matrix).max():
            return None
        moves.append(root @ np.linalg.solve(matrix, gradient))
        matrices.append(matrix)
    if not np.allclose(matrices[0], matrices[1], rtol=0, atol=0.2 * np.abs(matrices[1]).max()):
        return None
    fine, coarse = (4 * moves[0] - moves[1]) / 3, (4 * moves[1] - moves[2]) / 3
    here = tuple(point.tolist())
    noise = objective.noise(here, here) + 1e-15 * abs(objective.value(here))
    moved = point.copy()
    moved[free] += fine
    return moved, np.abs(fine - coarse) + 4 * noise * np.abs(root @ np.linalg.inv(matrices[0])).sum(axis=1)


def _joint_ascent(
    objective: Objective, point: np.ndarray, reaches: np.ndarray, coordinates: Sequence[Coordinate]
) -> tuple[np.ndarray, np.ndarray]:
    """The point after Newton's method in the coordinates with a smooth peak, and errors: inf if it did not settle."""
    free, errors = np.flatnonzero(reaches).tolist(), np.zeros(len(point))
    if not free:
        return point, errors
    steps = np.diag(reaches[free] * (2 if objective.drawn else _DIFFERENCE_REACHES))
    unit = -np.nanmedian(_changes(objective, point, free, np.vstack([steps, -steps])))
    lows, highs = (np.array([getattr(coordinates[i], end) for i in free]) for end in ("low", "high"))

    def heights(rows: np.ndarray) -> np.ndarray:
        """The function in units in which one of the `steps` is a tenth of a standard deviation."""
        inside = ((rows >= lows) & (rows <= highs)).all(axis=1)
        found = np.full(len(rows), np.nan)
        found[inside] = _changes(objective, point, free, rows[inside] - point[free]) / (200 * unit)
        return found

    peak = newton_ascent(heights, point[free][None], 10 * steps)[0]
    point = point.copy()
    point[free] = peak.point
    errors[free] = np.inf
    if objective.drawn:
        extents = [_level_step(objective, point, free, column / 10) for column in peak.root.T]
        errors[free] = np.linalg.norm(extents, axis=0) / 4
    for _ in range(0 if objective.drawn else 2):
        if polished := _polished(objective, point, free, peak.root / 10):
            point, errors[free] = polished
    return point, errors


def _level_step(objective: Objective, point: np.ndarray, free: Sequence[int], step: np.ndarray) -> np.ndarray:
    """The multiple of a step over which drawn values fall by as much as their noise."""
    for _ in range(6):
        there = point.copy()
        there[free] += step
        drop = -_changes(objective, point, free, np.array([step, -step])).mean()
        noise = objective.noise(tuple(point.tolist()), tuple(there.tolist()))
        step = step * (np.clip(noise / drop, 0.01, 100) if drop > 0 else 4)
    return step


def _diagonal_doubt(objective: Objective, point: np.ndarray, coordinates: Sequence[Coordinate]) -> str | None:
    """Why a point that is best along each line is not the one best. Raises if a diagonal step does better."""
    lows, highs = np.array([(each.low, each.high) for each in coordinates]).T
    diagonals = stencil(len(point))[2 * len(point) :]
    crossed = diagonals * np.where(np.cumsum(diagonals != 0, axis=1) == 2, -1, 1)
    here = tuple(point.tolist())
    for step in 1e-2 * (np.abs(point).max() or 1) * np.vstack([diagonals, crossed]):
        if ((lows <= point + step) & (point + step <= highs)).all():
            there = tuple((point + step).tolist())
            gain = objective.value(there) - objective.value(here)
            noise = objective.noise(here, there) + 1e-14 * abs(objective.value(here))
            if gain > noise:
                raise NoAnswer(f"{objective.name} has a crease, along which its best point was not found.")
            if gain >= -noise and not objective.drawn:
                return f"{objective.name} is equally good along a line: there is no one best point."
    return None
