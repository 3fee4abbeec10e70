"""A normal kernel in one or two variables, cut off by a box: its integral, moments and draws.

A problem in k variables is a matrix of k + 2 rows and k + 1 columns. The first k rows are (R | o), for the kernel
exp(−|Rx + o|² / 2) with R upper triangular. The last two hold the lower and the upper bounds. Where the box matters
R is not inverted, so the kernel may be flat, or a ridge of any thinness.
"""

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtri_exp

from specrunner.frozen import frozen

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_DEPTH = 40.0  # nats below its top at which the outer variable's range ends
_IDLE_SDS = 8.5  # a bound so far from the mean changes no digit
_CHUNK = 700
_PLAIN_TRIES = 60  # together they cost about as much as one draw by panels


def _standard_ends(
    root: np.ndarray, offset: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For z = ±(root × x + offset): its slope in x, its ends, and whether the kernel is nearly level between them.

    The sign is the one that makes the upper end the nearer to 0.
    """
    sign = np.where(root * (low + high) / 2 + offset > 0, -1, 1)
    ends = sign * (root * low + offset), sign * (root * high + offset)
    far, near = np.minimum(*ends), np.maximum(*ends)
    return sign * root, far, near, np.abs(root) * (high - low) * (1 - far) < 1e-2


def _on_interval(root: np.ndarray, offset: np.ndarray, low: np.ndarray, high: np.ndarray) -> list[np.ndarray]:
    """The log integral, mean and variance of exp(−(root × x + offset)² / 2) between two bounds."""
    slope, far, near, level = _standard_ends(root, offset, low, high)
    span, middle, capped = high - low, (far + near) / 2, np.minimum(near, 30)
    width = np.abs(root) * span
    ratio = np.exp(width * middle)
    beyond = np.zeros(ratio.shape)
    beyond[ratio > 1e-17] = erfcx(-far[ratio > 1e-17] / np.sqrt(2))
    hazard = np.sqrt(2 / np.pi) / (erfcx(-capped / np.sqrt(2)) - ratio * beyond)
    mean = np.expm1(width * middle) * hazard
    variance = 1 + (far * ratio - near) * hazard - mean**2
    # That difference cancels far out in a tail, where a series serves.
    tail = (near < -100) & (ratio < 1e-16)
    variance[tail] = np.polyval([50, -6, 1, 0], 1 / near[tail] ** 2)
    curved = [-(capped**2) / 2 - np.log(hazard * np.abs(root)), mean / slope - offset / root, variance / root**2]
    if not level.any():
        return curved
    flat = (
        np.log(span) - middle**2 / 2 + width**2 * (middle**2 - 1) / 24,
        (low + high) / 2 - slope * middle * span**2 / 12,
        span**2 / 12 * (1 - width**2 * (3 * middle**2 + 2) / 60),
    )
    return [np.where(level, *pair) for pair in zip(flat, curved, strict=True)]


def _drawn_on_interval(
    root: np.ndarray, offset: np.ndarray, low: np.ndarray, high: np.ndarray, u: np.ndarray
) -> np.ndarray:
    slope, far, near, _ = _standard_ends(root, offset, low, high)
    z = ndtri_exp(np.logaddexp(log_ndtr(far) + np.log1p(-u), log_ndtr(near) + np.log(u)))
    flat = (near - far) * (1 - far) < 1e-7
    return np.where(flat, low + u * (high - low), z / slope - offset / root).clip(low, high)


@frozen
class _Plane:
    """Problems in x and y. The integral over x is closed, and that over y takes Gauss-Legendre panels."""

    problems: np.ndarray

    def at(self, row: int, column: int) -> np.ndarray:
        return self.problems[:, row, column, None]

    def line_at(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The problem in x alone, at each y."""
        return self.at(0, 0), self.at(0, 1) * y + self.at(0, 2), self.at(2, 0), self.at(3, 0)

    def across(self, y: np.ndarray) -> list[np.ndarray]:
        """The log integral over x at each y, and the mean and variance of x there."""
        log_mass, mean, variance = _on_interval(*self.line_at(y))
        return [log_mass - (self.at(1, 1) * y + self.at(1, 2)) ** 2 / 2, mean, variance]

    def _depth(self, y: np.ndarray) -> np.ndarray:
        """Minus the log of the kernel at the best x, which is convex in y."""
        root, offset, low, high = self.line_at(y)
        beyond = np.abs(root * (low + high) / 2 + offset) - np.abs(root) * (high - low) / 2
        return (np.maximum(beyond, 0) ** 2 + (self.at(1, 1) * y + self.at(1, 2)) ** 2) / 2

    def panels(self) -> tuple[np.ndarray, np.ndarray]:
        """Edges that cover the mass and close in where a bound on x cuts it off; and the best y."""
        slope, root, offset, bounds = self.at(0, 1), self.at(1, 1), self.at(1, 2), self.problems[:, 2:, 1]
        low, high = self.at(2, 1), self.at(3, 1)
        walls = self.at(0, 0) * self.problems[:, 2:, 0] + self.at(0, 2)
        tops = np.hstack([-offset / root, -(root * offset + slope * walls) / (root**2 + slope**2), bounds])
        tops = np.nan_to_num(tops).clip(low, high)
        best = np.take_along_axis(tops, self._depth(tops).argmin(axis=1, keepdims=True), axis=1)
        floor, halvings = self._depth(best) + _DEPTH, np.zeros(bounds.shape)
        for step in 2.0 ** np.arange(7, -4, -1):
            halvings += step * (self._depth(best + (bounds - best) / 2 ** (halvings + step)) > floor)
        reach = (bounds - best) / 2**halvings
        cuts = [np.nan_to_num((z - walls) / slope).clip(*np.hsplit(best + reach, 2)) for z in (-6, -2, 2, 6)]
        return np.sort(np.hstack([best, *(best + share * reach for share in (0.15, 0.45, 1)), *cuts])), best


def _nodes(problems: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[np.ndarray]]:
    """Each problem's edges and best y; a mask of its panels that have any length; and y and `across` at their nodes."""
    edges, best = _Plane(problems).panels()
    live = np.diff(edges) > 0
    y = edges[:, :-1][live][:, None] + np.diff(edges)[live][:, None] * (_NODES + 1) / 2
    return edges, best, live, [y, *_Plane(problems[live.nonzero()[0]]).across(y)]


def _moments_in_plane(problems: np.ndarray) -> np.ndarray:
    edges, best, live, (y, logs, x, variance) = _nodes(problems)
    owner, (top, centre, _) = live.nonzero()[0], _Plane(problems).across(best)
    weights = np.exp(logs - top[owner]) * np.diff(edges)[live][:, None] * _WEIGHTS / 2
    x, y = x - centre[owner], y - best[owner]
    integrands = (1, x, y, x * x + variance, x * y, y * y)
    mass, *sums = (np.bincount(owner, (weights * each).sum(axis=1), len(problems)) for each in integrands)
    mean_x, mean_y, xx, xy, yy = np.array(sums) / mass
    found = np.zeros(problems.shape)
    found[:, 0, 0], found[:, 1, 1] = xx - mean_x**2, yy - mean_y**2
    found[:, 0, 1] = found[:, 1, 0] = xy - mean_x * mean_y
    found[:, 2, 0], found[:, 2, 1] = centre[:, 0] + mean_x, best[:, 0] + mean_y
    found[:, 3, 0] = np.where(mass > 0, top[:, 0] + np.log(mass), np.nan)
    return found


def _solved(problems: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The x and y at which Rx = z."""
    y = z[:, 1] / problems[:, 1, 1]
    return np.stack([(z[:, 0] - problems[:, 0, 1] * y) / problems[:, 0, 0], y], axis=1)


def _unboxed(problems: np.ndarray) -> np.ndarray:
    """The moments in the whole plane."""
    found, columns = np.zeros(problems.shape), [_solved(problems, unit[None]) for unit in np.eye(2)]
    found[:, :2, :2] = sum(column[:, None] * column[:, :, None] for column in columns)
    found[:, 2, :2] = _solved(problems, -problems[:, :2, 2])
    found[:, 3, 0] = np.log(2 * np.pi) - np.log(np.abs(problems[:, 0, 0] * problems[:, 1, 1]))
    return found


@np.errstate(all="ignore")
def moments(problems: np.ndarray) -> np.ndarray:
    """In the problems' own shape: the covariance in the first k rows, then the mean, then the log integral."""
    flat = problems.reshape(-1, *problems.shape[-2:])
    found = np.zeros(flat.shape)
    if flat.shape[-1] == 2:
        found[:, ::-1, 0] = np.transpose(_on_interval(flat[:, 0, 0], flat[:, 0, 1], flat[:, 1, 0], flat[:, 2, 0]))
    else:
        found = _unboxed(flat)
        margins = _IDLE_SDS * np.sqrt(found[:, [0, 1], [0, 1]])
        inside = (flat[:, 2, :2] < found[:, 2, :2] - margins) & (found[:, 2, :2] + margins < flat[:, 3, :2])
        cut = np.flatnonzero(~inside.all(axis=1))
        for rows in np.split(cut, range(_CHUNK, len(cut), _CHUNK)) if len(cut) else ():
            found[rows] = _moments_in_plane(flat[rows])
    return found.reshape(problems.shape)


@np.errstate(all="ignore")
def draws(problems: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One draw from each of a list of problems, in shape (problems, k)."""
    u = rng.random((len(problems), 1))
    if problems.shape[-1] == 2:
        return _drawn_on_interval(problems[:, 0, :1], problems[:, 0, 1:], problems[:, 1, :1], problems[:, 2, :1], u)
    drawn, outside = np.empty((len(problems), 2)), np.arange(len(problems))
    for _ in range(_PLAIN_TRIES):
        # With y inside its own bounds, only those of x can reject a draw.
        own = problems[outside]
        y = _drawn_on_interval(own[:, 1, 1], own[:, 1, 2], own[:, 2, 1], own[:, 3, 1], rng.random(len(own)))
        x = (rng.standard_normal(len(own)) - own[:, 0, 2] - own[:, 0, 1] * y) / own[:, 0, 0]
        drawn[outside] = np.column_stack([x, y])
        outside = outside[~((own[:, 2, 0] <= x) & (x <= own[:, 3, 0]))]
        if len(outside) >= 0.95 * len(own):
            break
    for rows in np.split(outside, range(_CHUNK, len(outside), _CHUNK)) if len(outside) else ():
        y = _drawn_y(problems[rows], rng)
        drawn[rows] = np.hstack([_drawn_on_interval(*_Plane(problems[rows]).line_at(y), u[rows]), y])
    return drawn


def _drawn_y(problems: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """By rejection, under an envelope that is level on each panel."""
    edges, _, live, (_, logs, _, _) = _nodes(problems)
    at_edges, envelope = _Plane(problems).across(edges)[0], np.full(live.shape, -np.inf)
    envelope[live] = np.maximum(logs.max(axis=1), np.maximum(at_edges[:, :-1], at_edges[:, 1:])[live]) + 0.1
    chances = envelope + np.log(np.diff(edges))
    y, waiting = np.full((len(problems), 1), np.nan), np.flatnonzero(np.isfinite(chances.max(axis=1)))
    while len(waiting):
        panel = (chances[waiting] + rng.gumbel(size=chances[waiting].shape)).argmax(axis=1)
        y[waiting, 0] = rng.uniform(edges[waiting, panel], edges[waiting, panel + 1])
        margin = _Plane(problems[waiting]).across(y[waiting])[0][:, 0] - envelope[waiting, panel]
        waiting = waiting[np.log(rng.random(len(waiting))) > margin]
    return y
