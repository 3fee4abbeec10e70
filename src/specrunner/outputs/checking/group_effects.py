"""One row's likelihood with the effects of its group integrated out, where the group has too few rows to spare one.

Each draw is spread along a line, on which the effects move as they do when the row's fit changes. The row's density
given the rest of the draw is then a ratio of two integrals along that line, and varies far less than its likelihood.
"""

from collections.abc import Sequence

import numpy as np

from specrunner import budgets
from specrunner.elimination.access import flat_positions
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total, rewriter, select, substitute, total
from specrunner.graph.axes import fresh_axis
from specrunner.graph.evaluation import Evaluator, whole_values
from specrunner.graph.nodes import Node, Symbol, array, in_order, unknown, unknowns_of, walk
from specrunner.model.distributions import Mixture
from specrunner.model.log_joint import joint_prior_terms
from specrunner.model.records import Model, Observation
from specrunner.numerics.curvature import derivatives_from_values, stencil
from specrunner.numerics.transforms import constrain, unconstrain
from specrunner.outputs.checking.row_effects import log_integrals, log_likelihood_anywhere, log_prior_anywhere
from specrunner.posterior.from_draws.sample import elements_at
from specrunner.posterior.interface import Posterior

_PROBES = 16  # draws at which to see what an effect enters
_SLOPE_STEP = 1e-2  # in standard deviations


@frozen
class _Group:
    """The effects that a row uses, as one vector, and the log densities that they enter."""

    effects: Node
    draws: np.ndarray
    bounds: np.ndarray  # the least value of each effect, and the greatest
    own: Node  # the row's
    rest: Node
    events: list[Node]


class GroupEffects:
    """The unknowns from which the rows of a likelihood line each pick, at `count` draws of all that they meet."""

    def __init__(self, model: Model, posterior: Posterior, line: Observation, count: int) -> None:
        self.own = log_likelihood_anywhere(line)
        by_row = (node for node in walk([self.own]) if not set(node.axes).isdisjoint(self.own.axes))
        picked = {node.args[0] for node in by_row if node.op == "gather"}
        self.variables = [
            prior.unknown
            for prior in model.priors
            if prior.unknown in picked and not (prior.unknown.symbol.region or isinstance(prior.distribution, Mixture))
        ]
        # A discrete state that the row rules out is in no draw, and no line leads there.
        if any(variable.symbol.discrete for variable in self.own.unknowns):
            self.variables = []
        terms = [log_likelihood_anywhere(other) for other in model.observations if other is not line]
        terms += [*map(log_prior_anywhere, model.priors), *joint_prior_terms(model)]
        self.terms = [self.own, *(term for term in terms if not term.unknowns.isdisjoint(self.variables))]
        met = in_order(unknowns_of(self.terms)) if self.variables else []
        self.draws = dict(zip(met, posterior.draws(met, count), strict=True)) if met else {}

    @np.errstate(all="ignore")
    def integrated(self, row: int, events: Sequence[Node] = ()) -> np.ndarray | None:
        """By draw, the row's log likelihood and then the probability of each of its `events`, without its effects.

        None if the row has no effects that few other rows share.
        """
        group = self._group_of(row, events)
        if group is None or Evaluator([group.rest]).program.work > budgets.GROUP_EFFECT_OPERATIONS:
            return None
        free = np.column_stack([*map(unconstrain, group.draws.T, *group.bounds)]).clip(-700, 700)
        direction = self._direction(group, free)

        def along_line(node: Node) -> np.ndarray:
            evaluator = Evaluator([node])

            def log_density(steps: np.ndarray, which: np.ndarray) -> np.ndarray:
                held = {variable: self.draws[variable][which, None] for variable in node.unknowns - {group.effects}}
                effects, log_jacobians = constrain(free[which, None] + steps * direction, *group.bounds)
                return (evaluator.at(held | {group.effects: effects})[0] + log_jacobians.sum(axis=-1))[..., None]

            return log_integrals(log_density, Symbol("step"), np.zeros((len(free), 1, 1)), np.ones(1))[:, 0]

        # The integral of 1 + event has no stretch of zeros to upset the rule.
        factors = [group.own, *(op.apply("log1p", event) for event in group.events)]
        logs = np.array([along_line(op.add(group.rest, factor)) for factor in factors]) - along_line(group.rest)
        return np.vstack([logs[:1], np.expm1(logs[1:])])

    def _group_of(self, row: int, events: Sequence[Node]) -> _Group | None:
        own, *events = (total(elements_at(node, np.array([row]), self.own)) for node in (self.own, *events))
        used = {variable: places for variable in self.variables if len(places := _elements_used(own, variable))}
        if not used:
            return None
        cells = self._cells_entered(used)
        cells[0] = cells[0][cells[0] != row]
        rest = grand_total(
            elements_at(term, at, term) if term.axes else term
            for term, at in zip(self.terms, cells, strict=True)
            if len(at)
        )
        owners = [variable for variable, places in used.items() for _ in places]
        effects, replacements = unknown(Symbol("effects"), (fresh_axis(len(owners)),)), {}
        for variable, places in used.items():
            index = np.full(variable.size, -1)
            index[places] = owners.index(variable) + np.arange(len(places))
            moved = select(effects, {effects.axes[0]: array(index.clip(0), variable.axes)})
            replacements[variable] = op.where(array(index >= 0, variable.axes), moved, variable)
        own, rest, *events = map(rewriter(replacements), (own, rest, *events))
        draws = np.hstack([self.draws[v].reshape(-1, v.size)[:, places] for v, places in used.items()])
        return _Group(effects, draws, np.transpose([(v.symbol.low, v.symbol.high) for v in owners]), own, rest, events)

    def _cells_entered(self, used: dict[Node, np.ndarray]) -> list[np.ndarray]:
        """For each term, the places at which it is undefined if these elements are."""
        probes = {variable: draws[:: 1 + len(draws) // _PROBES].copy() for variable, draws in self.draws.items()}
        for variable, places in used.items():
            probes[variable].reshape(-1, variable.size)[:, places] = np.nan
        values = Evaluator(self.terms).over(probes, len(probes[self.variables[0]]))
        return [np.flatnonzero(~np.isfinite(each).all(axis=0)) for each in values]

    def _direction(self, group: _Group, free: np.ndarray) -> np.ndarray:
        """How the effects' peak moves on their free scale as the row pulls at it, by one sd in the first draw."""
        sds, size = free.std(axis=0), free.shape[1]
        points = free[0] + _SLOPE_STEP * sds * np.vstack([np.zeros(size), stencil(size)])
        effects, log_jacobians = constrain(points, *group.bounds)
        first = {variable: draws[:1] for variable, draws in self.draws.items()}
        own, rest = Evaluator([group.own, group.rest]).over(first | {group.effects: effects}, len(points))
        heights = np.array([own, own + rest + log_jacobians.sum(axis=1)])
        (pull, _), (_, curvature) = derivatives_from_values(heights[:, 1:] - heights[:, :1], size, _SLOPE_STEP)
        # Any direction is valid, so a curvature that shows no peak is simply raised.
        bends, axes = np.linalg.eigh(np.nan_to_num(curvature, posinf=0, neginf=0))
        moves = axes @ (pull @ axes / np.maximum(bends, 0.1))
        return sds * moves / np.sqrt(pull @ moves)


def _elements_used(node: Node, variable: Node) -> np.ndarray:
    """The flat positions of the elements that the node picks from the variable; none if it uses the whole."""
    uses = [each for each in walk([node]) if variable in each.args]
    if any(use.op != "gather" for use in uses):
        return np.empty(0, dtype=int)
    picked = (whole_values(substitute(use, {variable: flat_positions(variable.axes)})).ravel() for use in uses)
    return np.unique(np.concatenate([np.empty(0, dtype=int), *picked]))
