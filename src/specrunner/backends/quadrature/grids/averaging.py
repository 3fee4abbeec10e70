"""The mean of an expression in the unknowns that remain, with its error, or the finding that it has none."""

from collections.abc import Callable, Sequence
from functools import partial
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.grids.beyond import carried_beyond
from specrunner.backends.quadrature.grids.grid import Grid
from specrunner.backends.quadrature.grids.partition import Kink, continuous_in, scalar_kink
from specrunner.backends.quadrature.grids.subdomain import Subdomain, TooHard
from specrunner.backends.quadrature.grids.thinned import refinements
from specrunner.backends.quadrature.grids.thresholds import cut_at_thresholds, has_no_steps
from specrunner.elimination.eliminate import Improper
from specrunner.elimination.factors import Joint, always_zero
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import MATRIX_FUNCTIONS, rewriter, select, total
from specrunner.graph.axes import fresh_axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.derivatives import LINEAR
from specrunner.graph.evaluation import Evaluator, constant_value
from specrunner.graph.logarithms import log_of_product
from specrunner.graph.nodes import ONE, ZERO, Node, array, walk
from specrunner.numerics.elementary import position_among
from specrunner.numerics.quadrature.panels import POINTS

type Grids = Callable[..., Grid]  # of a joint, and perhaps `operations` and `slack`

_ALGEBRAIC = LINEAR | MATRIX_FUNCTIONS | {"unknown", "mul", "scaled", "pow", "dot", "gather", "scatter", "named"}
# Where one grid fitted to a moment has failed, others would only take as long to fail.
_beyond_refitting: WeakSet[Subdomain] = WeakSet()
# The latest grids that were fitted to moments, with the logarithms of the factors that they add to the density.
_refits: WeakKeyDictionary[Grid, list[tuple[Node, Grid]]] = WeakKeyDictionary()


@frozen
class Average:
    """`values` has the fine rule's result and the coarse rule's along its first dimension; they agree if `exact`."""

    values: np.ndarray
    exact: bool
    closed: Node | None = None

    @staticmethod
    def of_constant(node: Node) -> "Average":
        return Average(np.stack([constant_value(node)] * 2), True, node)


def average(g: Node, joint: Joint, grids: Grids, bounded: bool) -> Average:
    """The mean of g under the joint; inf if it has none. A `bounded` g is known to have one."""
    grid = grids(joint)
    if grid.finite:
        return Average(_weighted(g, grid)[0], True, closed_sum(grid, g))
    return Average(_split_at_kinks(g, joint, grid, grids, bounded, budgets.GRID_CUTS), False)


def probability_on(g: Node, grid: Grid) -> Average:
    """The mean of a chance g on the grid as it is, whose error is absolute: a rare event has no digits."""
    nodes = grid if has_no_steps(g) else cut_at_thresholds(g, grid)
    if nodes is None:
        raise TooHard("it needs a grid of its own")
    fine, coarse, _ = nodes.mean(g)
    error = np.abs(fine - coarse) + grid.unlisted_mass
    if not (error < budgets.RULES_AGREE).all():
        raise TooHard("it is too rough to integrate")
    return Average(np.stack([fine, fine + error]), False)


def closed_sum(grid: Grid, g: Node | None = None) -> Node | None:
    """The mean of g over a short list of states as a graph; without g, the log of their total weight."""
    if not grid.finite or not 0 < grid.count * (g.size if g else 1) <= budgets.CLOSED_SUM_TERMS:
        return None
    axis, listed = fresh_axis(grid.count), {}
    for variable, values in grid.values.items():
        if states := variable.symbol.states:
            listed[variable] = select(
                states, {states.axes[0]: array(position_among(constant_value(states), values), (axis,))}
            )
        else:
            listed[variable] = array(values, (axis,))
    at_states = rewriter(listed)
    shift = float(np.rint(grid.log_totals[0])) if abs(grid.log_totals[0]) > 500 else 0
    weights = op.spread(op.exp(op.sub(at_states(op.add(*map(total, grid.joint.terms))), shift)), [axis])
    if g is None:
        return op.add(op.log(total(weights)), shift)
    return op.arranged(op.div(total(op.scaled(weights, at_states(g)), [axis]), total(weights)), g.axes)


def _weighted(g: Node, grid: Grid, beyond: np.ndarray | float = 0) -> tuple[np.ndarray, np.ndarray]:
    """The means by both rules, and each element's relative error, which counts its share in the outskirts.

    `beyond` is what lies past them.
    """
    evaluator, bindings = grid.evaluator([g])
    means, size, outlying = np.zeros((2, g.size)), np.zeros(g.size), np.zeros(g.size)
    for part, (values,) in evaluator.chunks(bindings, grid.count):
        values, weights = values.reshape(len(values), -1), grid.weights[:, part]
        # Far out, a value may overflow where its weight makes nothing of it; the tails are judged apart.
        lost = ~np.isfinite(values) & (weights.max(axis=0) < (0 if grid.finite else 1e-13))[:, None]
        values = np.where(lost, 0, values)
        with np.errstate(invalid="ignore", over="ignore"):
            means += weights @ values
            size += weights[0] @ np.abs(values)
            outlying += (weights[0] * grid.outskirts[part]) @ np.abs(values) + np.where(lost.any(axis=0), np.inf, 0)
    with np.errstate(invalid="ignore"):
        error = np.where(np.isfinite(size), (np.abs(means[0] - means[1]) + outlying + np.ravel(beyond)) / size, 0)
    return means.reshape(2, *g.shape), np.nan_to_num(error, nan=np.inf).reshape(g.shape)


def _on_fewer_nodes(g: Node, grid: Grid, beyond: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The same for a costly g, from a few nodes that stand in for the grid; None unless they give six digits."""
    costly = grid.nearly_normal and Evaluator([g]).program.work * grid.count > budgets.THINNED_MEAN_WORK
    if not (costly and has_no_steps(g)):
        return None
    least_order = 0 if _is_algebraic(g) else budgets.STEEP_THINNED_ORDER
    for _, (fine, coarse, size), (gap, _, _) in refinements(grid, lambda nodes: nodes.mean(g), least_order):
        if not (size > 0).all():
            break  # What is 0 at every node may not be so in a rare region.
        if (gap < budgets.THINNED_MEAN_TOLERANCE * size).all():
            # The few nodes may miss a good part of what the lightest carry.
            error = (np.abs(fine - coarse) + gap + beyond + grid.lightest.mean(g)[2] / 3) / size
            return (np.stack([fine, fine + error * size]), error) if (error < budgets.RULES_AGREE).all() else None
    return None


def _is_algebraic(g: Node) -> bool:
    """Whether g is like a coefficient's mean or variance, which cannot be flat near the peak and steep farther out."""
    nodes = walk([g], lambda node: node.unknowns and node.op not in MATRIX_FUNCTIONS)
    powers = [value_bounds(node.args[1]) for node in nodes if node.op == "pow" and node.unknowns]
    return all(node.op in _ALGEBRAIC for node in nodes if node.unknowns) and bool((np.abs(powers) <= 4).all())


def _split_at_kinks(g: Node, joint: Joint, base: Grid, grids: Grids, bounded: bool, cuts: int) -> np.ndarray:
    """The integral of g over `joint`, as a share of the base grid's mass. A threshold becomes a limit."""
    if always_zero(g):
        return np.zeros((2, *g.shape))
    grid = grids(joint)
    if not grid.count:
        return np.zeros((2, *g.shape))
    kink = scalar_kink((g,), continuous_in(joint), solvable=True) if cuts else None
    share = np.exp(grid.log_totals - base.log_totals).reshape(2, *[1] * len(g.axes))
    bounded = bounded or bool(np.isfinite(value_bounds(g)).all())
    if kink is None:
        return _smooth_mean(g, grid, grids, bounded) * share
    cut_means, error = _cut_mean(g, grid, bounded)
    if error < min(grid.slack * budgets.LEVEL_SET_TOLERANCE, budgets.ROUGH_LEVEL_SET_TOLERANCE):
        return _with_error(cut_means, error) * share
    try:
        return _by_sides(g, kink, joint, base, grids, bounded, cuts)
    except TooHard:
        if not error < 10 * budgets.REFITTED_RULES_AGREE:
            raise
    return _with_error(cut_means, 2 * error) * share


def _cut_mean(g: Node, grid: Grid, bounded: bool) -> tuple[np.ndarray, np.ndarray]:
    """The means of g on the grid's own lattices, cut at its thresholds; and their largest relative error."""
    cut = cut_at_thresholds(g, grid)
    if cut is None or (not bounded and diverges_on(g, grid).any()):
        return np.empty(0), np.array(np.inf)
    means, error = _weighted(g, cut, carried_beyond(g, grid))
    return means, np.max(error if np.isfinite(means).all() else np.inf)


def _by_sides(g: Node, kink: Kink, joint: Joint, base: Grid, grids: Grids, bounded: bool, cuts: int) -> np.ndarray:
    """The same integral as `_split_at_kinks`, from a grid for each side of a kink."""
    grid = grids(joint)
    evaluator, bindings = grid.evaluator([kink[0][0]])
    holds = evaluator.over(bindings, grid.count)[0] != 0
    if holds.all() or not holds.any():
        # The other side has next to no mass, and counts only if this side gives next to nothing.
        found = _split_at_kinks(rewriter(kink[not holds.any()][1])(g), joint, base, grids, bounded, cuts)
        if (np.abs(found) > 1e-3).all() and value_bounds(g) != (0, 1):
            return found
    sides = [(rewriter(side)(g), joint.plus((), (), [test])) for test, side in kink]
    return np.add(*(_split_at_kinks(*side, base, grids, bounded, cuts - 1) for side in sides))


def _smooth_mean(g: Node, grid: Grid, grids: Grids, bounded: bool) -> np.ndarray:
    """The mean by both rules of a g that has no kink to cut at."""
    if not g.unknowns:
        return np.stack([constant_value(g)] * 2)
    beyond = carried_beyond(g, grid)
    means, error = _on_fewer_nodes(g, grid, beyond) or _weighted(g, grid, beyond)
    if bounded and not np.isfinite(means).all():
        raise TooHard("it cannot be computed at some nodes")
    if not bounded:
        diverges = diverges_on(g, grid)
        means, error = np.where(diverges, np.inf, means), np.where(diverges, 0, error)
    # A vector may well have elements that are always zero.
    idle = bool(g.axes) & (means == 0).all(axis=0) & (value_bounds(g) != (0, 1))
    stepped, error = _has_steps(g, grid), np.where(idle, 0, error)
    if (error <= budgets.RULES_AGREE / (1000 if stepped else 1)).all():
        with np.errstate(all="ignore"):
            return _with_error(means, (beyond + _unseen_error(g, grid, means[0])) / np.abs(means[0]))
    if g.axes and not stepped and grid.work > budgets.ELEMENTS_REFITTED_WORK:
        # Elements that are all but 0 would each take a costly grid, for digits that a vector is not asked for.
        rare, most = ~(error <= budgets.RULES_AGREE), grid.unlisted_mass * np.abs(value_bounds(g)).max()
        if most < 10 * grid.unlisted_mass and (np.abs(means[:, rare]) < most).all():
            return np.stack([means[0], np.where(rare, means[0] + most, means[1])])
    # Fewer digits, and said so, are still more than draws would give: they never meet a rare region.
    smooth_moment, domain = not stepped and value_bounds(g) != (0, 1), grid.parts[0].domain
    usable = (error < (budgets.ROUGH_MEAN_ERROR if smooth_moment else 10 * budgets.REFITTED_RULES_AGREE)).all()
    if usable and smooth_moment and (domain in _beyond_refitting or g.size > budgets.ELEMENTS_QUERIED_APART):
        return _with_error(means, 2 * error)
    if g.axes:
        raise TooHard("its elements need grids of their own")
    if len(domain.coordinates) > 2 and not (usable or has_no_steps(g) or smooth_moment) and means[0] > 1e-3:
        raise TooHard("no lattice resolves its steps")
    operations = budgets.RARE_REGION_OPERATIONS if smooth_moment and not usable else 0
    grids = partial(grids, operations=operations, slack=grid.slack)
    try:
        return _refitted(g, grid, grids, abs(float(means[0])))
    except TooHard:
        if not usable:
            raise
        if smooth_moment:
            _beyond_refitting.add(domain)
        return _with_error(means, 2 * error)


def _unseen_error(g: Node, grid: Grid, mean: np.ndarray) -> np.ndarray | float:
    """The error in a mean that the gap between the rules may not show.

    The errors of a plane's many panels can cancel in that gap, and both lattices of one peak can step over a thin
    ridge that leads to another.
    """
    parts, misplaced = [part for part in grid.parts if part.rule and len(part.domain.coordinates) > 1], 0.0
    if any(part.rule and part.rule.second for part in parts):
        misplaced = budgets.PLANE_TOLERANCE * np.sqrt(grid.count) / len(POINTS)
    elif any(len(part.domain.peaks) > 1 for part in parts):
        misplaced = budgets.MASS_BETWEEN_PEAKS
    if not misplaced or not np.isfinite(mean).all():
        return 0.0
    return misplaced * _weighted(op.apply("abs", op.sub(g, array(mean, g.axes))), grid)[0][0]


def _with_error(means: np.ndarray, error: np.ndarray) -> np.ndarray:
    """The means, with the coarse one moved so that the two differ by at least this relative error."""
    with np.errstate(invalid="ignore"):
        gap = np.nan_to_num(error * np.abs(means[0]))
        return np.stack([means[0], np.where(gap > np.abs(means[0] - means[1]), means[0] + gap, means[1])])


def diverges_on(g: Node, grid: Grid) -> np.ndarray:
    """For each element of g, whether its integral against the grid's density is infinite."""
    log_size = op.arranged(log_of_product(g), g.axes)
    domains = dict.fromkeys(part.domain.with_few_states for part in grid.parts if part.rule)
    found = [list(map(bool, domain.divergent_coordinates(log_size))) for domain in domains]
    return np.any([*found, [False] * g.size], axis=0).reshape(g.shape)


def _refitted(g: Node, grid: Grid, grids: Grids, size: float) -> np.ndarray:
    """The mean by both rules on a grid fitted to the integrand, as a far tail needs. `size` is a first estimate."""
    log_size = log_of_product(g)
    sign = ONE if value_bounds(g)[0] >= 0 else op.where(op.compare("<", g, ZERO), -1, 1)

    def ratio(emphasis: Node) -> Node:
        return op.mul(sign, op.exp(op.sub(log_size, emphasis)))

    # One rare region often carries several moments.
    for emphasis, fitted in _refits.setdefault(grid, []) if has_no_steps(g) else ():
        ratios, error = _weighted(ratio(emphasis), fitted, carried_beyond(ratio(emphasis), fitted))
        if error < budgets.RULES_AGREE:
            return _with_error(ratios, error) * np.exp(fitted.log_totals - grid.log_totals)
    # A floor keeps the emphasis smooth where g passes through zero.
    floor = 2 * np.log(3 * size) if size > 0 else -1400.0
    emphasis = op.mul(0.5, op.apply("logaddexp", op.mul(2, log_size), float(floor)))
    try:
        fitted = grids(Joint(grid.joint.unknowns, (*grid.joint.terms, emphasis), grid.joint.constraints))
    except Improper:
        return np.full(2, np.inf)
    ratios = _weighted(ratio(emphasis), fitted)[0]
    unseen = size == 0 and not ratios.any() and _has_steps(g, grid)
    if unseen or not abs(ratios[0] - ratios[1]) < budgets.REFITTED_RULES_AGREE:
        raise TooHard("it is too rough to integrate")
    if value_bounds(g) != (0, 1) and len(continuous_in(grid.joint)) > 1:
        _refits[grid] = [(emphasis, fitted), *_refits.get(grid, [])[:1]]
    return ratios * np.exp(fitted.log_totals - grid.log_totals)


def _has_steps(g: Node, grid: Grid) -> bool:
    """Whether g could be non-zero in a region too small for any node to have met it."""
    return scalar_kink((g,), continuous_in(grid.joint)) is not None


def stacked_averages(averages: Sequence[Average], shape: tuple[int, ...]) -> Average:
    """One average of this shape, from those of its elements."""
    values = np.stack([each.values for each in averages], axis=-1).reshape(2, *shape)
    return Average(values, all(each.exact for each in averages))
