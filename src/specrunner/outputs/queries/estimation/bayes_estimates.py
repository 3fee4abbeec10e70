"""The losses whose best decision needs no search.

A squared error gives a mean, two straight lines a quantile, and a fixed loss for a miss the middle of an HDI.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute
from specrunner.graph.bounds import random_point
from specrunner.graph.derivatives import STEPS, NoDerivative, affine_slope, derivative
from specrunner.graph.evaluation import Evaluator, constant_value
from specrunner.graph.formulas import branches_of
from specrunner.graph.nodes import ONE, ZERO, Node, number, walk
from specrunner.numerics.roots import find_root
from specrunner.outputs.queries import quantities
from specrunner.outputs.queries.measures import measure
from specrunner.outputs.queries.records import Query, QueryKind
from specrunner.posterior.from_draws.rounding import has_no_atoms
from specrunner.posterior.measured import Measured

_WIDEST_HDI = 0.999  # the ends of a wider one are too uncertain to confirm a window


@frozen
class StandardLoss:
    """A loss in the error of estimating `target`.

    It has `costs` for each unit too low and too high; or is the same for every miss beyond a `reach`; or is squared.
    """

    target: Node
    costs: tuple[float, float] | None = None
    reach: float | None = None

    @property
    def level(self) -> float:
        """The probability below the best decision."""
        assert self.costs
        return self.costs[0] / sum(self.costs)


def standard_loss(loss: Node, decision: Node) -> StandardLoss | None:
    """The form of a scalar loss, apart from terms without the decision; None if it has none of these."""
    if not (breaks := _breaks(loss, decision.unknowns)):
        try:
            line = _as_line(derivative(loss, decision), decision)
        except NoDerivative:
            return None
        return StandardLoss(line[1]) if line and line[0] > 0 else None
    if [each.op for each in breaks] in (["abs", "lt"], ["abs", "le"]):
        return _hit_or_miss(loss, decision, *breaks)
    low, high = (_on_one_side(loss, decision, side) for side in (-1, 1))
    if not (low and high and len(corners := low[1] | high[1]) == 1):
        return None
    (target,), (falling, rising) = corners, (_fixed_slope(side[0], decision) for side in (low, high))
    if falling is None or rising is None or not falling < 0 < rising:
        return None
    meet = _are_equal(*(substitute(side[0], {decision: target}) for side in (low, high)))
    return StandardLoss(target, (-falling, rising)) if meet else None


def _hit_or_miss(loss: Node, decision: Node, distance: Node, test: Node) -> StandardLoss | None:
    """The form of a loss that depends only on whether a distance exceeds a fixed limit."""
    misses = distance is test.args[1]
    limit, line = test.args[not misses], _as_line(distance.args[0], decision)
    penalty = op.sub(*(substitute(loss, {test: number(int(side))}) for side in (misses, not misses)))
    if test.axes or distance not in test.args or not line or limit.unknowns or penalty.unknowns:
        return None
    reach = float(constant_value(limit)) / abs(line[0])
    return StandardLoss(line[1], reach=reach) if min(reach, float(constant_value(penalty))) > 0 else None


def bayes_estimate(loss: StandardLoss, mean: Query) -> Measured:
    """Where the `mean` of the loss is least over all real numbers; NaN if that is not shown to be one place."""

    def best(query: Query) -> Measured:
        if loss.reach:
            return _likeliest_window(query, loss.reach)
        return _sole_quantile(query, loss.level) if loss.costs else quantities.mean(query)

    return measure(replace(mean, rules=QueryKind(best), subjects=(loss.target,)), {})


@np.errstate(all="ignore")
def _likeliest_window(query: Query, reach: float) -> Measured:
    """The middle of the window around the mode with the same density at both ends: the likeliest, if it is an HDI."""
    marginal = query.marginal()
    mode = marginal.mode()
    if mode.drawn or not np.isfinite(mode.value) or not has_no_atoms(query.f):
        raise NoAnswer("The density does not show the likeliest window.")

    def density(at: float) -> Measured:
        """The density; or 0 beyond the quadrature's reach, which serves to steer away from there."""
        with suppress(NoAnswer):
            return marginal.density(at)
        return Measured(np.zeros(()), np.zeros(()))

    def imbalance(middle: float | np.ndarray) -> tuple[float, float]:
        """By what share the density at the upper end exceeds that at the lower, and the error of that."""
        low, high = (density(float(middle) + step) for step in (-reach, reach))
        whole = high.value + low.value
        return (high.value - low.value) / whole, (high.error + low.error) / whole

    def leads_to(middle: float, step: float) -> bool:
        """Whether a window that is moved by this step clearly gains by moving back."""
        excess, error = imbalance(middle + step)
        return -np.sign(step) * excess > error

    middle = float(find_root(lambda x: np.array(imbalance(x)[0]), mode.value - reach, mode.value + reach, 1e-10))
    inside = op.every(op.compare("<", middle - reach, query.f), op.compare("<", query.f, middle + reach))
    mass = float(query.posterior.mean(inside, query.given).value)
    ends = marginal.hdi(min(mass, _WIDEST_HDI))[0].value - middle if mass > 0 else np.empty(0)
    if ends.shape != (1, 2) or not np.abs(ends).max() < 1.001 * reach:
        raise NoAnswer("The window is no HDI.")
    # One that holds more than that HDI could be beaten only by another that holds it too.
    shifts = np.linspace(ends[0, 1] - reach, ends[0, 0] + reach, 16 if mass > _WIDEST_HDI else 0)
    errors = (step for step in reach * np.logspace(-9, -3, 7) if leads_to(middle, step) and leads_to(middle, -step))
    if not (error := next(errors, 0)) or not all(leads_to(middle, shift) for shift in shifts if abs(shift) > error):
        raise NoAnswer("The density does not show the likeliest window.")
    for end in (middle - reach - error, middle + reach + error):
        marginal.density(end)  # Raises if it was only the end of the quadrature's reach that stopped the window.
    return Measured(np.array(middle), np.array(error))


def _sole_quantile(query: Query, level: float) -> Measured:
    """The quantile; NaN if the distribution function is flat there, so that the quantiles beside it do not close in."""
    marginal = query.marginal()
    found, room = marginal.quantile(level), min(level, 1 - level)
    if found.drawn:
        return found
    near, far = (
        marginal.quantile(level + step).value - marginal.quantile(level - step).value
        for step in (1e-6 * room, 1e-3 * room)
    )
    return found if near <= far / 30 else replace(found, value=np.array(np.nan))


def _breaks(node: Node, unknowns: frozenset[Node]) -> list[Node]:
    """The steps and corners in the node that these unknowns move, innermost first."""
    moved = (each for each in walk([node]) if not each.unknowns.isdisjoint(unknowns))
    tests = ((each, branches_of(each)) for each in moved)
    return [
        each for each, found in tests if (not found[0].unknowns.isdisjoint(unknowns) if found else each.op in STEPS)
    ]


def _on_one_side(loss: Node, decision: Node, side: int) -> tuple[Node, set[Node]] | None:
    """The loss where the decision is below (−1) or above (1) all its corners, and the places of those corners."""
    corners = set()
    while breaks := _breaks(loss, decision.unknowns):
        found = branches_of(breaks[0])
        if not found or breaks[0].axes or found[0].op not in ("lt", "le"):
            return None
        test, if_true, if_false = found
        if not (line := _as_line(op.sub(*test.args), decision)):
            return None
        corners.add(line[1])
        loss = substitute(loss, {breaks[0]: if_true if side * line[0] < 0 else if_false})
    return loss, corners


def _fixed_slope(node: Node, decision: Node) -> float | None:
    slope = affine_slope(node, {decision: ONE})
    return None if slope is None or slope.unknowns else float(constant_value(slope))


def _as_line(node: Node, decision: Node) -> tuple[float, Node] | None:
    """The slope and the root of a node that is a straight line in the decision, with a fixed slope other than 0."""
    if not (slope := _fixed_slope(node, decision)):
        return None
    return slope, op.div(substitute(node, {decision: ZERO}), op.neg(derivative(node, decision)))


def _are_equal(a: Node, b: Node) -> bool:
    """Whether two nodes are the same function. Without steps and corners, a few random points show that."""
    unknowns, evaluator = a.unknowns | b.unknowns, Evaluator([a, b])
    if _breaks(a, unknowns) or _breaks(b, unknowns):
        return a is b
    trials = (evaluator.at(random_point(unknowns, seed)) for seed in range(8))
    return all(np.allclose(first, second, 1e-13, 1e-13) for first, second in trials)
