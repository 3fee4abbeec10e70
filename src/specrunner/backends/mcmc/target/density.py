"""What a sampler explores: a log density over coordinates that are free of constraints, and the way back from them."""

from collections.abc import Mapping
from dataclasses import field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.compiler.savings import compressed_squares, once_for_each_group, without_idle_choices
from specrunner.backends.mcmc.compiler.structure import Structure, structure_of
from specrunner.backends.mcmc.target.collapsing import integrate_out_effects
from specrunner.backends.mcmc.target.latent import Standardised, with_standardised
from specrunner.backends.mcmc.target.marginalisation import CountWindow, sum_out_discrete
from specrunner.backends.mcmc.target.noncentring import NonCentred, PseudoObservation, noncentred
from specrunner.elimination.conditionals import Conditionals
from specrunner.elimination.discrete import state_count
from specrunner.elimination.eliminate import without_processes
from specrunner.elimination.factors import Joint
from specrunner.elimination.reduction import Reduction
from specrunner.elimination.regions import bounds_of, tighter
from specrunner.elimination.repeated_rows import merge_repeated_rows
from specrunner.frozen import frozen
from specrunner.geometry.transforms import bijections
from specrunner.geometry.transforms.separable import in_separable_basis
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total, matrix_function, reduce_over, rewriter
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, Node, number
from specrunner.language.families.family import MATRIX_REGIONS
from specrunner.model.distributions import Unnormalised
from specrunner.model.distributions.free_scale import draws_may_round
from specrunner.model.records import Model
from specrunner.posterior.diagnostics import Sampler


@frozen
class Parameterisation:
    """The choices in posing a model for a sampler.

    `centred` hierarchies are left as written, those with `pseudo_data` are partly centred, and `collapsed` ones are
    integrated out. `widths` are of count windows that have had to grow. With `jumping`, switches are not summed
    out, and it says which sampler takes them. `latent` vectors are given the coordinates of their forms.
    """

    centred: frozenset[Node] = frozenset()
    widths: Mapping[str, float] = field(default_factory=dict)
    pseudo_data: Mapping[Node, PseudoObservation] = field(default_factory=dict)
    jumping: Literal["by state", "by gates"] | None = None
    collapsed: tuple[Node, ...] = ()
    latent: Mapping[Node, Standardised] = field(default_factory=dict)


@frozen(eq=False)
class Target:
    """A model as a sampler sees it. The unknowns of `joint` are its coordinates, some of which may be discrete.

    The constraints are those that no transform could remove. `sources` gives the unknown behind each transformed block.
    `summed` and `collapsed` are what was summed and integrated out.
    """

    joint: Joint
    conditionals: Conditionals
    standardised: Mapping[Node, NonCentred]
    sources: Mapping[Node, Node]
    windows: tuple[CountWindow, ...]
    summed: tuple[str, ...]
    collapsed: tuple[Node, ...]
    plan: Parameterisation

    @property
    def free(self) -> tuple[Node, ...]:
        return self.joint.unknowns

    @property
    def size(self) -> int:
        return sum(node.size for node in self.free)

    @property
    def discrete(self) -> list[Node]:
        return [node for node in self.free if node.symbol.discrete]

    @property
    def sampler(self) -> Sampler:
        return "jumps" if self.discrete else "nuts" if self.free else "direct"

    @cached_property
    def places(self) -> dict[Node, slice]:
        """Where each block of coordinates lies in a position vector."""
        ends = np.cumsum([node.size for node in self.free]).tolist()
        return {node: slice(end - node.size, end) for node, end in zip(self.free, ends, strict=True)}

    @cached_property
    def density(self) -> Node:
        """The log density, up to a constant."""
        varying = [term for term in merge_repeated_rows(self.joint.terms) if term.unknowns]
        log_density = once_for_each_group(without_idle_choices(grand_total(compressed_squares(varying))))
        return op.where(self.joint.satisfied(), log_density, MINUS_INFINITY)

    @cached_property
    def structure(self) -> Structure:
        return structure_of(self.density, self.free)

    def role(self, node: Node) -> tuple[bool, bool]:
        """Whether a block of coordinates is a transformed unknown, and whether it is a non-centred one's noise."""
        return node in self.sources, any(node is form.noise for form in self.standardised.values())

    def bindings(self, positions: np.ndarray) -> dict[Node, np.ndarray]:
        """The value of each block, from an array whose last dimension runs over all coordinates."""
        leading = positions.shape[:-1]
        return {node: positions[..., at].reshape((*leading, *node.shape)) for node, at in self.places.items()}

    def log_density(self, positions: np.ndarray) -> np.ndarray:
        """The log density at each row of positions, computed by NumPy."""
        return self._evaluator.over(self.bindings(positions), len(positions))[0]

    def log_density_at(self, position: np.ndarray) -> float:
        return float(self.log_density(position[None])[0])

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator([self.density])


def target_of(model: Model, plan: Parameterisation | None = None) -> Target:
    """The model non-centred, collapsed and summed as planned, with each remaining unknown on a scale without bounds."""
    plan = plan or Parameterisation()
    reduction, standardised = noncentred(model, {*plan.centred, *plan.collapsed, *plan.latent}, plan.pseudo_data)
    reduction, integrated = integrate_out_effects(reduction, plan.collapsed)
    reduction, processes = without_processes(in_separable_basis(model, reduction))
    integrated += processes
    for variable, form in plan.latent.items():
        reduction = with_standardised(reduction, variable, form)
    filtered = {
        how: [v for step in reduction.steps if step.how == how for v in step.unknowns] for how in ("forward", "kalman")
    }
    discrete = [
        variable.symbol.name
        for variable in (*filtered["forward"], *reduction.joint.unknowns)
        if variable.symbol.discrete
    ]
    reduction, windows = sum_out_discrete(reduction, plan.widths, jumping=bool(plan.jumping))
    remaining = {variable.symbol.name for variable in reduction.joint.unknowns}
    sources: dict[Node, Node] = {}
    # Children first: their bounds may be in terms of their parents, and may in turn bound those.
    for variable in reversed(reduction.joint.unknowns):
        long_count = state_count(variable) > budgets.STATES_SUMMED and not variable.symbol.region
        if long_count or not variable.symbol.discrete:
            reduction, free = _unconstrain(reduction, variable)
            if free is not variable:
                sources[free] = variable
    summed = tuple(name for name in dict.fromkeys(discrete) if name not in remaining)
    shares = {
        prior.unknown: _by_logits(reduction.definitions[prior.unknown], prior.distribution.event[0])
        for prior in model.priors
        if prior.unknown.symbol.region == "simplex" and prior.unknown in sources.values()
        if draws_may_round(prior.distribution)
    }
    conditionals = Conditionals({**reduction.definitions, **shares}, reduction.laws, reduction.bases)
    return Target(
        reduction.joint,
        conditionals,
        standardised,
        sources,
        tuple(windows),
        summed,
        (*filtered["kalman"], *integrated),
        plan,
    )


def _unconstrain(reduction: Reduction, variable: Node) -> tuple[Reduction, Node]:
    """The reduction with an unknown replaced by a function of unconstrained coordinates, and those coordinates."""
    symbol, joint = variable.symbol, reduction.joint
    box = Unnormalised(number(symbol.low), number(symbol.high))
    own = [*Joint().plus(constraints=[box.allows(variable)]).constraints]
    own += [test for test in joint.constraints if symbol.region == "ordered" and _is_order_of(test, variable)]
    others = [test for test in joint.constraints if variable not in test.unknowns]
    tests = [test for test in joint.constraints if variable in test.unknowns and test not in own]
    if symbol.region == "simplex":
        free, value, log_jacobian = bijections.simplex(variable)
    elif symbol.region in MATRIX_REGIONS:
        parts = bijections.correlation(variable) if symbol.region == "correlation" else bijections.definite(variable)
        free, value, log_jacobian, root = parts
        known_root = rewriter({matrix_function("cholesky", variable, *variable.axes[-2:]): root})
        joint = joint.map(known_root, joint.unknowns)
    else:
        bounds = bounds_of(variable, tuple(test for test in tests if _can_bound(test, variable, joint)))
        lower = bijections.as_number_if_constant(tighter("maximum", number(symbol.low - symbol.discrete), bounds.lower))
        upper = bijections.as_number_if_constant(tighter("minimum", box.upper, bounds.upper))
        if symbol.region == "ordered" and variable.axes[-1] in (*lower.axes, *upper.axes):
            lower, upper = box.support()
        else:
            tests = [*(t for t in tests if not _can_bound(t, variable, joint)), *bounds.unsolved, *bounds.implied]
        if (lower, upper, symbol.region, symbol.discrete) == (MINUS_INFINITY, INFINITY, None, False):
            return replace(reduction, joint=_with_constraints(joint, [*others, *tests])), variable
        free = bijections.coordinates_for(variable)
        transform = bijections.whole_between if symbol.discrete else bijections.between
        value, log_jacobian = (bijections.increasing if symbol.region else transform)(free, lower, upper)
    reduction = replace(reduction, joint=_with_constraints(joint, [*others, *tests]).plus(terms=[log_jacobian]))
    return reduction.define({variable: op.arranged(value, variable.axes)}, [free] if free.size else []), free


def _by_logits(shares: Node, axis: Axis) -> Node:
    """The same shares as inverse logits, so that one next to 1 still says how much the others hold."""
    logs = op.log(shares)
    largest = op.compare(">", logs, -0.5)  # of one element at most
    others = reduce_over("logsumexp", op.where(largest, MINUS_INFINITY, logs), [axis])
    rest = op.where(largest, others, op.apply("logsubexp", 0, logs))
    return op.arranged(op.apply("invlogit", op.sub(logs, rest)), shares.axes)


def _is_order_of(test: Node, variable: Node) -> bool:
    """Whether this is the test that an ordered vector increases."""
    return test.op == "le" and test.args[1] is variable and test.args[0].args[:1] == (variable,)


def _can_bound(test: Node, variable: Node, joint: Joint) -> bool:
    """Whether the test involves only earlier unknowns, as a bound must for the change of variables to be triangular."""
    return test.unknowns <= set(joint.unknowns[: joint.unknowns.index(variable) + 1])


def _with_constraints(joint: Joint, constraints: list[Node]) -> Joint:
    return replace(joint, constraints=()).plus(constraints=constraints)
