"""The losses whose best decision needs no search: a squared error gives a mean, and two straight lines a quantile."""

from dataclasses import dataclass, replace

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute
from specrunner.graph.bounds import random_point
from specrunner.graph.derivatives import STEPS, NoDerivative, affine_slope, derivative
from specrunner.graph.evaluation import Evaluator, constant_value
from specrunner.graph.formulas import branches_of
from specrunner.graph.nodes import ONE, ZERO, Node, walk
from specrunner.outputs.queries import quantities
from specrunner.outputs.queries.measures import measure
from specrunner.outputs.queries.records import Query, QueryKind
from specrunner.posterior.measured import Measured


@dataclass(frozen=True)
class StandardLoss:
    """A loss in the error of estimating `target`. It is squared, or has `costs` for each unit too low and too high."""

    target: Node
    costs: tuple[float, float] | None = None

    @property
    def level(self) -> float:
        """The probability below the best decision."""
        assert self.costs
        return self.costs[0] / sum(self.costs)


def standard_loss(loss: Node, decision: Node) -> StandardLoss | None:
    """The form of a scalar loss, apart from terms without the decision; None if it has neither of the two."""
    if not _breaks(loss, decision.unknowns):
        try:
            line = _as_line(derivative(loss, decision), decision)
        except NoDerivative:
            return None
        return StandardLoss(line[1]) if line and line[0] > 0 else None
    low, high = (_on_one_side(loss, decision, side) for side in (-1, 1))
    if not (low and high and len(corners := low[1] | high[1]) == 1):
        return None
    (target,), (falling, rising) = corners, (_fixed_slope(side[0], decision) for side in (low, high))
    if falling is None or rising is None or not falling < 0 < rising:
        return None
    meet = _are_equal(*(substitute(side[0], {decision: target}) for side in (low, high)))
    return StandardLoss(target, (-falling, rising)) if meet else None


def bayes_estimate(loss: StandardLoss, mean: Query) -> Measured:
    """Where the `mean` of the loss is least over all real numbers; NaN if a range may be as good."""
    rule = QueryKind(lambda query: _sole_quantile(query, loss.level)) if loss.costs else QueryKind(quantities.mean)
    return measure(replace(mean, rules=rule, subjects=(loss.target,)), {})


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
    return all(np.allclose(*evaluator.at(random_point(unknowns, seed)), 1e-13, 1e-13) for seed in range(8))
