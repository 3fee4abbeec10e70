"""A finite chain summed out by the forward algorithm, and recovered by the backward one."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from specrunner import budgets
from specrunner.elimination.chains.reading import reading_of
from specrunner.elimination.discrete import state_count, states_of
from specrunner.elimination.factors import Joint, summands
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import (
    choose,
    concatenate,
    element,
    grand_total,
    reduce_over,
    rename,
    scatter,
    select,
    substitute,
    total,
    without,
)
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.bounds import random_point
from specrunner.graph.evaluation import evaluate
from specrunner.graph.loops.build import carried, loop
from specrunner.graph.nodes import MINUS_INFINITY, ONE, ZERO, Node, Symbol, array, number, unknown
from specrunner.model.distributions import Finite
from specrunner.model.distributions.chain import Chain, HiddenStates


def sum_out_chain(variable: Node, law: Chain, others: Joint) -> tuple[list[Node], HiddenStates] | None:
    """The terms that replace a chain's prior and the `others` that involve it, and its law given the rest.

    None if it has too many states, or if anything ties together elements that are not neighbours.
    """
    if state_count(variable) > budgets.HIDDEN_STATES or any(law.steps_back(x) > 1 for x in law.past):
        return None
    passes = _Passes(variable, law)
    parts = [part.whole() for term in others.terms for part in summands(term, lambda node: variable in node.unknowns)]
    factors = [part for part in parts if variable in part.unknowns]
    factors += [op.where(test, ZERO, MINUS_INFINITY) for test in others.constraints]
    if not all(map(passes.include, factors)):
        return None
    forward = passes.forward()
    log_total = _log_sum([element(x, [law.links.order[-1]]) for x in forward])
    axis, whole = passes.now, unknown(Symbol("path", True, region="placeholder"), variable.axes)
    weights = concatenate([(op.add(*pair), None) for pair in zip(forward, passes.backward(), strict=True)], axis)
    marginal = Finite(passes.states, op.exp(op.sub(weights, reduce_over("logsumexp", weights, [axis]))), axis)
    log_mass = op.sub(grand_total([law.log_density_anywhere(variable), *factors]), log_total)
    noise = unknown(Symbol("noise", region="placeholder"), (*variable.axes, axis))
    states = HiddenStates(marginal, whole, substitute(log_mass, {variable: whole}), noise, passes.path(forward, noise))
    return [passes.rescaled_total() or log_total, *(part for part in parts if variable not in part.unknowns)], states


def _log_sum(logs: Sequence[Node]) -> Node:
    return reduce(lambda a, b: op.apply("logaddexp", a, b), logs)


def _at(x: Node, places: dict[Axis, int]) -> Node:
    return select(x, {axis: number(place) for axis, place in places.items()})


class _Passes:
    """The log weights of a chain's states along the axis `now`, and of its moves from those along `before`.

    `single` holds the factors that read one element, and `paired` those that read the one before it too.
    """

    def __init__(self, variable: Node, law: Chain) -> None:
        self.variable, self.law, self.time, self.order = variable, law, law.links.time, law.links.order
        self.states = states_of(variable)
        self.now, self.before = self.states.axes[0], fresh_axis(self.states.size)
        self.earlier_states = rename(self.states, {self.now: self.before})
        self.each = range(self.states.size)
        self.opening = law.first.log_density_anywhere(self.states)
        step = law.step.map(lambda node: substitute(node, dict.fromkeys(law.past, self.earlier_states)))
        self.moving = step.log_density_anywhere(self.states)
        self.single, self.paired = ZERO, ZERO
        # For each row, the one after it. The last has none, and is never asked.
        self.following = array(self.order[np.minimum(law.links.rank + 1, len(self.order) - 1)], (self.time,))
        self.is_last = array(law.links.rank == len(self.order) - 1, (self.time,))

    def include(self, factor: Node) -> bool:
        """Add a factor to the weights. False if it reads more than two neighbours."""
        reading = reading_of(factor, [self.variable], self.law.links.rank)
        if reading is None or reading.reach > 1:
            return False
        at_states = {
            access: op.where(array(back, reading.rows), self.earlier_states, self.states) if back.any() else self.states
            for access, back in reading.back.items()
        }
        weights = total(op.spread(substitute(factor, at_states), factor.axes), without(factor.axes, reading.rows))
        rows = self.order[reading.latest]
        if not reading.rows:
            weights = op.where(array(np.arange(len(self.time)) == rows, (self.time,)), weights, ZERO)
        elif reading.rows != (self.time,) or (rows != np.arange(len(rows))).any():
            weights = scatter(weights, array(rows, reading.rows), (self.time,))
        if reading.reach:
            self.paired = op.add(self.paired, weights)
        else:
            self.single = op.add(self.single, weights)
        return True

    def _with_move(self, weight: Node, i: int, j: int, ahead: bool = False) -> Node:
        """A log weight plus that of the move from state i to state j: into each row, or with `ahead` out of it."""
        parts = [
            _at(x, {self.before: i, self.now: j}) for x in (self.law.starts, self.opening, self.moving, self.paired)
        ]
        starts, opening, moving, paired = (select(x, {self.time: self.following} if ahead else {}) for x in parts)
        # Choosing within the step spares an array of all moves at all times.
        return op.add(op.where(starts, op.add(weight, opening), op.add(weight, moving)), paired)

    def forward(self) -> list[Node]:
        """For each state, the log weight of all paths that reach it in each row."""
        held = [carried() for _ in self.each]
        reached = [
            op.add(_log_sum([self._with_move(held[i], i, j) for i in self.each]), _at(self.single, {self.now: j}))
            for j in self.each
        ]
        initial = dict.fromkeys(held[1:], -math.inf)
        return loop(dict(zip(held, reached, strict=True)), reached, self.time, self.order, initial)

    def rescaled_total(self) -> Node | None:
        """Terms that sum to the log weight of all paths, from plain products, which are several times quicker.

        None unless every move is possible: otherwise a state that has underflowed may be the one that later data need.
        """
        moves = op.exp(self.moving)
        trial = evaluate(moves, random_point(moves.unknowns), 1)
        switched = any(variable.symbol.discrete for variable in moves.unknowns)
        if self.paired is not ZERO or switched or (trial < budgets.SMALLEST_PLAIN_MOVE).any():
            return None
        logs = [
            _at(op.add(self.single, op.where(self.law.starts, self.opening, ZERO)), {self.now: j}) for j in self.each
        ]
        level = reduce(lambda a, b: op.apply("maximum", a, b), logs, number(-1e300))
        held, reached = [carried() for _ in self.each], []
        for j in self.each:
            arriving = op.add(*(op.mul(held[i], _at(moves, {self.before: i, self.now: j})) for i in self.each))
            reached.append(op.mul(op.where(self.law.starts, ONE, arriving), op.exp(op.sub(logs[j], level))))
        divisor = op.apply("maximum", op.add(*reached), 1e-300)
        updates = {x: op.div(weight, divisor) for x, weight in zip(held, reached, strict=True)}
        return op.add(op.log(loop(updates, [op.add(*reached)], self.time, self.order)[0]), level)

    def backward(self) -> list[Node]:
        """For each state, the log weight of all paths that leave it in each row."""
        held = [carried() for _ in self.each]
        onward = (_log_sum([self._with_move(held[j], i, j, ahead=True) for j in self.each]) for i in self.each)
        leaving = [op.where(self.is_last, ZERO, x) for x in onward]
        updates = {held[i]: op.add(leaving[i], _at(self.single, {self.now: i})) for i in self.each}
        return loop(updates, leaving, self.time, self.order[::-1])

    def path(self, forward: Sequence[Node], noise: Node) -> Node:
        """The states, from the last to the first: in each row, the one whose log weight plus noise is greatest."""
        after, chosen, best = carried(), ZERO, ONE
        for i in self.each:
            move = choose(after, [self._with_move(ZERO, i, j, ahead=True) for j in self.each])
            score = op.add(forward[i], _at(noise, {self.now: i}), op.where(self.is_last, ZERO, move))
            chosen = op.where(op.compare(">", score, best), i, chosen) if i else ZERO
            best = op.apply("maximum", score, best) if i else score
        (places,) = loop({after: chosen}, [chosen], self.time, self.order[::-1])
        return choose(places, [element(self.states, [i]) for i in self.each])
