"""What a sampler explores: a log density over coordinates that are free of constraints, and the way back from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from specrunner.backends.mcmc.target import transforms
from specrunner.backends.mcmc.target.collapsing import collapsed
from specrunner.backends.mcmc.target.marginalisation import Window, summed
from specrunner.backends.mcmc.target.noncentring import Guide, Standardised, noncentred
from specrunner.backends.mcmc.target.structure import Structure, structure_of
from specrunner.elimination.discrete import MOST_STATES, state_count
from specrunner.elimination.factors import Joint
from specrunner.elimination.reduction import Reduction
from specrunner.elimination.regions import bounds_of, tighter
from specrunner.elimination.repeated_rows import merged
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total, matrix_function, rewriter
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, Node, number
from specrunner.model.distributions import Unnormalised
from specrunner.model.records import Model
from specrunner.posterior.diagnostics import Sampler
from specrunner.posterior.interface import Conditionals

_LARGEST_FRAME = 80


@dataclass(frozen=True)
class Plan:
    """How to pose a model. `widths` are those of windows that have had to grow.

    With `jumping`, switches are not summed out. `collapsed` are the group effects to integrate out.
    """

    centred: frozenset[Node] = frozenset()
    widths: Mapping[str, float] = field(default_factory=dict)
    guides: Mapping[Node, Guide] = field(default_factory=dict)
    jumping: bool = False
    collapsed: tuple[Node, ...] = ()


@dataclass(frozen=True, eq=False)
class Target:
    """The joint's unknowns are the coordinates; any that are discrete could not be summed out.

    Its constraints are those that no transform has met. `sources` gives the unknown behind a transformed block.
    """

    joint: Joint
    conditionals: Conditionals
    standardised: Mapping[Node, Standardised]
    sources: Mapping[Node, Node]
    windows: tuple[Window, ...]
    summed: tuple[str, ...]
    collapsed: tuple[Node, ...]
    plan: Plan

    @property
    def free(self) -> tuple[Node, ...]:
        return self.joint.unknowns

    @property
    def size(self) -> int:
        return sum(node.size for node in self.free)

    @property
    def stepped(self) -> list[Node]:
        return [node for node in self.free if node.symbol.discrete]

    @property
    def jumps(self) -> bool:
        """Whether the discrete coordinates suit jumps between frames; PyMC's step methods take any others."""
        discrete = sum(node.size for node in self.stepped)
        few_states = all(state_count(node) <= MOST_STATES for node in self.stepped)
        return self.plan.jumping and discrete > 0 and few_states and self.size - discrete <= _LARGEST_FRAME

    @property
    def sampler(self) -> Sampler:
        if not self.free:
            return "direct"
        if not self.stepped:
            return "nuts"
        return "jumps" if self.jumps else "step methods"

    @cached_property
    def places(self) -> dict[Node, slice]:
        ends = np.cumsum([node.size for node in self.free]).tolist()
        return {node: slice(end - node.size, end) for node, end in zip(self.free, ends, strict=True)}

    @cached_property
    def density(self) -> Node:
        """The log density, up to a constant."""
        moving = [term for term in merged(self.joint.terms) if term.unknowns]
        return op.where(self.joint.satisfied(), grand_total(moving), MINUS_INFINITY)

    @cached_property
    def structure(self) -> Structure:
        return structure_of(self.density, self.free)

    def role(self, node: Node) -> tuple[bool, bool]:
        """Whether a block of coordinates is a transformed unknown, and whether it is a non-centred one's noise."""
        return node in self.sources, any(node is found.noise for found in self.standardised.values())

    def bindings(self, positions: np.ndarray) -> dict[Node, np.ndarray]:
        """From an array whose last dimension runs over all coordinates."""
        leading = positions.shape[:-1]
        return {node: positions[..., at].reshape((*leading, *node.shape)) for node, at in self.places.items()}

    def log_density(self, positions: np.ndarray) -> np.ndarray:
        """In NumPy, for each row of positions."""
        return self._evaluator.over(self.bindings(positions), len(positions))[0]

    def log_density_at(self, position: np.ndarray) -> float:
        return float(self.log_density(position[None])[0])

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator([self.density])


def target_of(model: Model, plan: Plan | None = None) -> Target:
    plan = plan or Plan()
    reduction, standardised = noncentred(model, {*plan.centred, *plan.collapsed}, plan.guides)
    reduction, integrated = collapsed(reduction, plan.collapsed)
    discrete = [variable.symbol.name for variable in reduction.joint.unknowns if variable.symbol.discrete]
    reduction, windows = summed(reduction, plan.widths, jumping=plan.jumping)
    remaining = {variable.symbol.name for variable in reduction.joint.unknowns}
    sources: dict[Node, Node] = {}
    # Children first: their bounds may be in terms of their parents, and may in turn bound those.
    for variable in reversed(reduction.joint.unknowns):
        if not variable.symbol.discrete or (state_count(variable) > MOST_STATES and not variable.symbol.region):
            reduction, free = _freed(reduction, variable)
            sources |= {} if free is variable else {free: variable}
    gone = tuple(name for name in dict.fromkeys(discrete) if name not in remaining)
    conditionals = Conditionals(reduction.definitions, reduction.laws)
    return Target(reduction.joint, conditionals, standardised, sources, tuple(windows), gone, integrated, plan)


def _freed(reduction: Reduction, variable: Node) -> tuple[Reduction, Node]:
    """The unknown replaced by a function of coordinates, which are also returned."""
    symbol, joint = variable.symbol, reduction.joint
    hull = Unnormalised(number(symbol.low), number(symbol.high))
    own = [*Joint().plus(constraints=[hull.allows(variable)]).constraints]
    own += [test for test in joint.constraints if symbol.region == "ordered" and _is_order_of(test, variable)]
    others = [test for test in joint.constraints if variable not in test.unknowns]
    tests = [test for test in joint.constraints if variable in test.unknowns and test not in own]
    if symbol.region == "simplex":
        free, value, log_jacobian = transforms.simplex(variable)
    elif symbol.region == "correlation":
        free, value, log_jacobian, root = transforms.correlation(variable)
        known_root = rewriter({matrix_function("cholesky", variable, *variable.axes[-2:]): root})
        joint = joint.map(known_root, joint.unknowns)
    else:
        bounds = bounds_of(variable, tuple(test for test in tests if _can_bound(test, variable, joint)))
        lower = transforms.plain(tighter("maximum", number(symbol.low - symbol.discrete), bounds.lower))
        upper = transforms.plain(tighter("minimum", hull.upper, bounds.upper))
        if symbol.region == "ordered" and variable.axes[-1] in (*lower.axes, *upper.axes):
            lower, upper = hull.support()
        else:
            tests = [*(t for t in tests if not _can_bound(t, variable, joint)), *bounds.unsolved, *bounds.implied]
        if (lower, upper, symbol.region, symbol.discrete) == (MINUS_INFINITY, INFINITY, None, False):
            return replace(reduction, joint=_constrained(joint, [*others, *tests])), variable
        free = transforms.coordinates_for(variable)
        transform = transforms.whole_between if symbol.discrete else transforms.between
        value, log_jacobian = (transforms.increasing if symbol.region else transform)(free, lower, upper)
    reduction = replace(reduction, joint=_constrained(joint, [*others, *tests]).plus(terms=[log_jacobian]))
    return reduction.define({variable: op.arranged(value, variable.axes)}, [free] * bool(free.size)), free


def _is_order_of(test: Node, variable: Node) -> bool:
    return test.op == "le" and test.args[1] is variable and test.args[0].args[:1] == (variable,)


def _can_bound(test: Node, variable: Node, joint: Joint) -> bool:
    """Only unknowns that come earlier may set a bound, so that the change of variables is triangular."""
    return test.unknowns <= set(joint.unknowns[: joint.unknowns.index(variable) + 1])


def _constrained(joint: Joint, constraints: list[Node]) -> Joint:
    return replace(joint, constraints=()).plus(constraints=constraints)
