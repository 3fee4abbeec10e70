"""The distribution of a function of one unknown whose own marginal a rule has tabulated."""

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.graph.derivatives import NoDerivative, derivative
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import Node
from specrunner.numerics.quadrature.panels import PanelDistribution
from specrunner.numerics.roots import find_root, local_maxima, zoom_to_maximum
from specrunner.numerics.transforms import constrain, unconstrain
from specrunner.numerics.univariate.quantiles import ContinuousPart

_BRACKET_LEVELS = np.sin(np.linspace(0.002, np.pi / 2 - 0.002, 80)) ** 2


def pushed_forward(h: Node, t: Node, table: PanelDistribution, bounds: tuple[float, float]) -> list[ContinuousPart]:
    """The density of h(t), in one part for each interval where h is monotone. The table is on t's free scale."""
    try:
        evaluator = Evaluator([h, derivative(h, t)])
    except NoDerivative:
        raise TooHard("it has no derivative") from None
    lower, upper = map(np.array, bounds)

    def at(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """h and its slope with respect to z."""
        x, log_jacobian = constrain(z, lower, upper)
        value, steepness = evaluator.at({t: x})
        return value + 0 * z, steepness * np.exp(log_jacobian)

    z = np.unique(table.points)
    values, slopes = at(z)
    heavy = (table.tail(z, above=False) > 1e-9) & (table.tail(z, above=True) > 1e-9)
    usable = np.isfinite(values) & np.isfinite(slopes) & (slopes != 0)
    if (heavy & ~usable).sum() > 2:
        raise TooHard("it is flat or undefined somewhere")
    z, values, rising = z[usable], values[usable], slopes[usable] > 0
    turns = np.flatnonzero(np.diff(rising))
    jumps = (np.diff(values) * np.where(rising[1:], 1, -1) < -1e-9 * np.abs(values[1:])) & ~np.diff(rising)
    if len(turns) > budgets.MONOTONE_TURNS or jumps.any():
        raise TooHard("it turns too often, or jumps")
    sense = np.where(rising[turns], 1, -1)
    extrema = zoom_to_maximum(lambda y: sense * at(y)[0], z[turns], z[turns + 1], 0.0)[0] if len(turns) else z[:0]
    edges, brackets = [z[0], *extrema, z[-1]], table.panels.quantiles_on_line(_BRACKET_LEVELS)
    crests = _around_light_peaks(z, table.log_density(z) - np.log(np.abs(slopes[usable])), brackets)
    with np.errstate(all="ignore"):
        limits = evaluator.at({t: np.array(bounds)})[0] + np.zeros(2)

    def monotone_piece(i: int) -> ContinuousPart:
        start, end = edges[i], edges[i + 1]
        points = np.concatenate([[start], z[(z > start) & (z < end)], [end]])
        heights = at(points)[0]
        sign = 1 if heights[-1] > heights[0] else -1
        support = np.array([limits[0] if i == 0 else heights[0], limits[1] if i == len(extrema) else heights[-1]])
        support = np.sort(np.where(np.isnan(support), heights[[0, -1]], support))

        def inverse(y: np.ndarray) -> np.ndarray:
            if h is t:
                return unconstrain(y, *bounds)
            after = np.searchsorted(sign * heights, sign * y).clip(1, len(points) - 1)
            unit = np.abs(heights[after] - heights[after - 1]).clip(min=1e-300)
            y = y.clip(heights.min(), heights.max())
            ends = (heights[after - 1] - y) / unit, (heights[after] - y) / unit
            return find_root(lambda x: (at(x)[0] - y) / unit, points[after - 1], points[after], 1e-11, ends)

        def tail(y: np.ndarray, above: bool) -> np.ndarray:
            onward = above == (sign > 0)
            beyond_piece = table.tail(np.array(end if onward else start), onward)
            return (table.tail(inverse(y).clip(start, end), onward) - beyond_piece).clip(min=0)

        def density(y: np.ndarray) -> np.ndarray:
            # Toward a finite bound, the density at the table's end stands for the sliver beyond it.
            place = inverse(y).clip(start, end)
            before = (place <= start) & (i == 0) & np.isinf(support[int(sign < 0)])
            after = (place >= end) & (i == len(extrema)) & np.isinf(support[int(sign > 0)])
            with np.errstate(all="ignore"):
                return np.where(before | after, 0, np.exp(table.log_density(place)) / np.abs(at(place)[1]))

        knots = np.sort(np.concatenate([brackets.clip(start, end), crests[(crests > start) & (crests < end)]]))
        return ContinuousPart(tail, density, support[:1], support[1:], at(knots)[0][:, None])

    return [monotone_piece(i) for i in range(len(extrema) + 1)]


def _around_light_peaks(z: np.ndarray, heights: np.ndarray, brackets: np.ndarray) -> np.ndarray:
    """The table's points at and beside each tall peak that has too little mass for the brackets to show it."""
    around = np.searchsorted(z, brackets).clip(max=len(z) - 1)
    seen = np.append(heights[around], -np.inf)
    tops = np.flatnonzero(local_maxima(heights)[1:-1]) + 1
    after = np.searchsorted(around, tops)
    tops = tops[heights[tops] > np.maximum(np.maximum(seen[after - 1], seen[after]) + 0.1, np.median(seen) - 7)]
    tops = tops[np.argsort(-heights[tops])[: budgets.MOST_SCANNED_PEAKS]]
    return z[(tops[:, None] + [-1, 0, 1]).ravel()]
