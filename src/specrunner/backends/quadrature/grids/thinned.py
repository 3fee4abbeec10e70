"""Fewer nodes in place of a grid's, for expressions that are costly and vary more slowly than the density."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.grids.grid import Grid
from specrunner.backends.quadrature.grids.nodes import WeightedNodes
from specrunner.numerics.quadrature.thinning import gauss_product

_known: WeakKeyDictionary[Grid, dict[int, WeightedNodes]] = WeakKeyDictionary()


def refinements(
    grid: Grid, find: Callable[[WeightedNodes], np.ndarray], least_order: int = 0
) -> Iterator[tuple[list[WeightedNodes], np.ndarray, np.ndarray]]:
    """Ever more nodes while they are far fewer than the grid's: the last two sets, what `find` gives, and its error.

    The first has at least `least_order` points along each axis. There are none for a grid with several states, or with
    edges that are not bounds.
    """
    if any(not part.rule or part.domain.state_count > 1 or part.domain.unsolved for part in grid.parts):
        return
    if any(part.domain.slicing_work for part in grid.parts):
        return  # Only the first coordinate has few values, and each of a kernel's unknown costs a factorisation.
    # Where the density itself needed a fine mesh, polynomials converge slowly and by fits and starts.
    gain = budgets.THINNED_GAIN if grid.nearly_normal else 1
    known, results, orders = _known.setdefault(grid, {}), [], budgets.THINNED_ORDERS
    orders = orders[max(0, bisect_left(orders, least_order) - 2) :]
    for order in orders:
        if sum(order ** len(part.domain.coordinates) for part in grid.parts) > min(
            grid.count / budgets.LEAST_THINNING, budgets.MOST_THINNED_NODES
        ):
            return
        if order not in known:
            known[order] = _thinned(grid, order)
        results.append(find(known[order]))
        if len(results) > 2:
            # Two rules may agree by chance, but then hardly a third.
            with np.errstate(invalid="ignore"):
                before, last = np.abs(np.diff(results[-3:], axis=0))
            yield [known[orders[len(results) - 2]], known[order]], results[-1], np.maximum(last, before / gain)


def _thinned(grid: Grid, order: int) -> WeightedNodes:
    found, weights = [], []
    edges = np.cumsum([len(part.fine) for part in grid.parts])[:-1]
    for part, own in zip(grid.parts, np.split(grid.weights, edges, axis=1), strict=True):
        assert part.rule
        if own[0].sum() > budgets.THINNED_WEIGHT_DROPPED:
            thin = _slice_by_slice if part.domain.sliced else partial(gauss_product, logarithmic=~part.domain.unbounded)
            points, shares = thin(part.rule.points[part.point], own, order)
            kept = np.abs(shares).max(axis=0) > budgets.THINNED_WEIGHT_DROPPED
            found.append(part.domain.values_at(np.zeros(kept.sum(), dtype=int), points[kept]))
            weights.append(shares[:, kept])
    values = {variable: np.concatenate([each[variable] for each in found]) for variable in grid.joint.unknowns}
    return WeightedNodes(values, np.hstack(weights))


def _slice_by_slice(points: np.ndarray, weights: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Like `gauss_product`, but with the values of the first coordinate kept. A light slice gets a lower order."""
    found, shares = [], []
    for value in np.unique(points[:, 0]):
        rest, own = points[points[:, 0] == value, 1:], weights[:, points[:, 0] == value]
        digits = np.log10(own.sum().clip(min=1e-300) / weights.sum())
        lower = max(1, int(np.ceil(order * (1 + digits / 11))))
        if rest.size and min(len(np.unique(along)) for along in rest.T) > lower and len(rest) > 2 * lower**2:
            rules = own.any(axis=1)  # a slice of a lattice belongs to only one of the two
            rest, thinned = gauss_product(rest, own[rules], lower)
            own = np.where(rules[:, None], thinned, 0)
        found.append(np.column_stack([np.full(len(rest), value), rest]))
        shares.append(own)
    return np.vstack(found), np.hstack(shares)
