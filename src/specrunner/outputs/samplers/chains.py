"""Metropolis-Hastings and Gibbs, exactly as a textbook has them: one chain, with nothing tuned."""

import math
from dataclasses import dataclass, field

import numpy as np

from specrunner import budgets
from specrunner.elimination.conditionals import Conditionals
from specrunner.errors import SpecError
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rewriter, total, without
from specrunner.graph.evaluation import Evaluator, evaluate
from specrunner.graph.nodes import Node, Symbol, unknown
from specrunner.model.distributions import Distribution, Standard
from specrunner.model.distributions.drawing import drawer
from specrunner.outputs.samplers.plan import Plan
from specrunner.posterior.interface import Posterior

type State = dict[Node, np.ndarray]
"""Each unknown's value, with a leading dimension of 1."""

STEPS_SHOWN = 6
_CENTRES = {"Normal": "mean", "MvNormal": "mean"} | dict.fromkeys(
    ("Cauchy", "Laplace", "Logistic", "StudentT"), "location"
)


@frozen
class Trial:
    """One proposal, its acceptance ratio, and the uniform number that the ratio had to exceed."""

    proposed: State
    ratio: float
    u: float


@frozen
class Chain:
    """`path` has the start and then every step. `moves` are the Metropolis steps, with what they did."""

    path: dict[Node, np.ndarray]
    moves: list["Move"]


def log_proposal(law: Distribution, x: Node) -> Node:
    """The log density of proposing all of x."""
    return total(op.spread(law.log_density_anywhere(x), without(x.axes, law.event)))


def is_symmetric(proposals: dict[Node, Distribution]) -> bool:
    """Whether every proposal is a symmetric family about the current value, with a spread that the move leaves."""

    def is_centred(variable: Node, law: Distribution) -> bool:
        if not isinstance(law, Standard) or (centre := _CENTRES.get(law.family.name)) is None:
            return False
        rest = (x for name, x in law.parameters.items() if name != centre)
        return op.without_broadcast(law.parameters[centre]) is variable and all(
            x.unknowns.isdisjoint(proposals) for x in rest
        )

    return all(is_centred(variable, law) for variable, law in proposals.items())


@dataclass
class Move:
    """A Metropolis-Hastings step for some unknowns together. It keeps its first trials, and when it accepted."""

    plan: Plan
    proposals: dict[Node, Distribution]
    rng: np.random.Generator
    trials: list[Trial] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.accepted, self.log_u = np.zeros(self.plan.steps, bool), np.log(self.rng.random(self.plan.steps))
        self.target = Evaluator([self.plan.joint.split(self.proposals)[0].log_density()]).program
        self.drawers = {variable: drawer(law, variable.axes) for variable, law in self.proposals.items()}
        independent = [variable for variable, law in self.proposals.items() if not law.parents()]
        self.ready = {variable: self.drawers[variable]({}, self.plan.steps, self.rng) for variable in independent}
        self.starred = {x: unknown(Symbol("proposed", x.symbol.discrete), x.axes) for x in self.proposals}
        there = op.add(*(log_proposal(law, self.starred[x]) for x, law in self.proposals.items()))
        back = rewriter(self.starred | {new: old for old, new in self.starred.items()})(there)
        self.hastings = None if is_symmetric(self.proposals) else Evaluator([op.sub(back, there)]).program

    def attempt(self, state: State, height: np.ndarray, step: int, count: int) -> tuple[int, np.ndarray]:
        """Take steps until one is accepted, or `count` of them. `height` is the log target at the state.

        Returns the number of steps taken and the height after them. The state is changed in place.
        """
        proposed = {
            x: self.ready[x][step : step + count] if x in self.ready else draw(state, count, self.rng)
            for x, draw in self.drawers.items()
        }
        (heights,) = self.target(state | proposed)
        if heights.shape != (count,):  # The target is flat.
            heights = np.broadcast_to(heights, count)
        log_ratios = heights - height
        if self.hastings:
            log_ratios = log_ratios + self.hastings(state | {self.starred[x]: proposed[x] for x in proposed})[0]
        accepted = self.log_u[step : step + count] < log_ratios
        first = int(accepted.argmax())
        taken = first + 1 if accepted[first] else count
        for i in range(min(taken, STEPS_SHOWN - step)):
            ratio = 0.0 if math.isnan(log_ratios[i]) else float(np.exp(log_ratios[i]))
            self.trials.append(
                Trial({x: proposed[x][i : i + 1] for x in proposed}, ratio, np.exp(self.log_u[step + i]))
            )
        if not accepted[first]:
            return taken, height
        self.accepted[step + first] = True
        for variable, values in proposed.items():
            state[variable] = values[first : first + 1]
        return taken, heights[first]

    def update(self, state: State, step: int) -> None:
        self.attempt(state, self.target(state)[0], step, 1)


class _ConditionalDraw:
    """A Gibbs step: one unknown from its full conditional."""

    def __init__(self, variable: Node, conditional: Conditionals, others: list[Node], rng: np.random.Generator) -> None:
        value = op.arranged(conditional.resolve(variable), variable.axes)
        laws = {x: law for x, law in conditional.ancestry([value])[0].items() if x not in others}
        self.drawers = {x: drawer(law, x.axes) for x, law in laws.items()}
        self.variable, self.rng = variable, rng
        self.value = None if value is variable else Evaluator([value]).program

    def update(self, state: State, step: int) -> None:
        for variable, draw in self.drawers.items():
            state[variable] = draw(state, 1, self.rng)
        if self.value:
            state[self.variable] = np.reshape(self.value(state)[0], (1, *self.variable.shape))


@np.errstate(all="ignore")
def run_chain(plan: Plan, posterior: Posterior, rng: np.random.Generator) -> Chain:
    """The whole chain. What the spec gives no start begins at a draw from the posterior."""
    state = _initial_state(plan, posterior)
    path = {variable: np.repeat(state[variable], plan.steps + 1, axis=0) for variable in plan.unknowns}
    if plan.output.algorithm == "metropolis":
        move = Move(plan, plan.proposals, rng)
        _walk(move, state, path)
        return Chain(path, [move])
    updates = [
        Move(plan, {x: plan.proposals[x]}, rng)
        if x in plan.proposals
        else _ConditionalDraw(x, plan.conditionals[x], [other for other in plan.unknowns if other is not x], rng)
        for x in plan.unknowns
    ]
    for step in range(plan.steps):
        for update, (variable, values) in zip(updates, path.items(), strict=True):
            update.update(state, step)
            values[step + 1] = state[variable][0]
    return Chain(path, [update for update in updates if isinstance(update, Move)])


def _initial_state(plan: Plan, posterior: Posterior) -> State:
    drawn = dict(zip(plan.unknowns, posterior.draws(plan.unknowns, 100), strict=True))
    states = drawn | {variable: value[None] for variable, value in plan.start.items()}
    possible = np.isfinite(evaluate(plan.joint.log_density(), states, len(drawn[plan.unknowns[0]])))
    if not possible.any():
        span = plan.output.start[0][0].span if plan.output.start else plan.output.span
        hint = "Start inside the range that the priors and the data allow."
        raise SpecError(span, "The chain cannot start here, where the density is 0 or infinite.", hint)
    return {variable: values[[min(int(possible.argmax()), len(values) - 1)]] for variable, values in states.items()}


def _walk(move: Move, state: State, path: dict[Node, np.ndarray]) -> None:
    """Fill the path. A rejected step leaves the state as it is, so the next few proposals can be tried at once."""
    ahead = budgets.PROPOSALS_AHEAD_WORK // max(1, move.target.work)
    ahead, steps = int(min(max(1, ahead), budgets.PROPOSALS_AHEAD)), move.plan.steps
    step, (height,) = 0, move.target(state)
    while step < steps:
        taken, height = move.attempt(state, height, step, min(ahead, steps - step))
        step += taken
        for variable, values in path.items():
            values[step] = state[variable][0]
    last_move = np.maximum.accumulate(np.append(0, np.arange(1, steps + 1) * move.accepted))
    for values in path.values():
        values[:] = values[last_move]
