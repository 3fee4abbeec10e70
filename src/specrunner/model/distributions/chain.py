"""Vectors whose elements depend on earlier ones: as a prior, and as finite states given the data."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rebuild, rewriter, select, substitute, total, without
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import constant_value, whole_values
from specrunner.graph.nodes import Node, Symbol, unknown
from specrunner.model.distributions.basic import Distribution, Finite, Standard
from specrunner.model.distributions.series import Series, Transition


@frozen(eq=False)
class Links:
    """How a chain runs: along `time`, whose positions it visits in `order`, group by group.

    `written` is the step's distribution in terms of lags of the variable itself, from which forecasts are made.
    """

    time: Axis
    order: np.ndarray
    written: Distribution

    @property
    def rank(self) -> np.ndarray:
        """For each position of `time`, the step at which it is visited."""
        return np.argsort(self.order)


@frozen(eq=False)
class Chain(Distribution):
    """Elements have the distribution `first` where `starts` holds, and `step` elsewhere.

    The step is in terms of placeholders for single numbers. `past` gives, for each, the position that every element
    reads. `states` lists the values of a categorical chain.
    """

    first: Distribution
    step: Distribution
    starts: Node
    past: dict[Node, Node]
    links: Links
    bounds: tuple[Node, Node]
    states: Node | None = None

    @property
    def event(self) -> tuple[Axis, ...]:
        return (self.links.time,)

    @property
    def discrete(self) -> bool:
        return self.step.discrete

    def support(self) -> tuple[Node, Node]:
        return self.bounds

    def either(self, first: Node, step: Node) -> Node:
        """One value where the chain starts, and another elsewhere."""
        return first if first is step else op.where(self.starts, first, step)

    def _given_past(self, sources: Mapping[Node, Node]) -> list[Distribution]:
        """The first and the step's distribution, or one for all elements, with each placeholder reading its source."""
        earlier = {x: select(sources[x], {self.links.time: index}) for x, index in self.past.items()}
        first, step = self.first, self.step.map(rewriter(earlier))
        if not (isinstance(first, Standard) and isinstance(step, Standard) and first.family is step.family):
            return [first, step]
        return [replace(step, parameters={k: self.either(first.parameters[k], v) for k, v in step.parameters.items()})]

    def log_density(self, x: Node) -> Node:
        densities = [law.log_density(x) for law in self._given_past(dict.fromkeys(self.past, x))]
        return total(self.either(densities[0], densities[-1]), self.event)

    def allows(self, x: Node) -> Node:
        tests = [law.allows(x) for law in self._given_past(dict.fromkeys(self.past, x))]
        return op.truth(self.either(tests[0], tests[-1]))

    def by_element(self, x: Node, sources: Mapping[Node, Node]) -> Node:
        """The log density of each element of x, or −inf, given the past that each placeholder reads in `sources`."""
        densities = [law.log_density_anywhere(x) for law in self._given_past(sources)]
        return self.either(densities[0], densities[-1])

    def steps_back(self, placeholder: Node) -> int:
        """How many steps back a placeholder reads. It may read fewer where it is not used."""
        rank = self.links.rank
        return int((rank - rank[whole_values(op.spread(self.past[placeholder], self.event))]).max())

    def as_series(self) -> Series:
        """The same distribution in the form that is drawn, one element after another."""
        time, inputs = self.links.time, dict[Node, Node]()

        @cache
        def at_one_step(node: Node) -> Node:
            if node in self.past or not (node.unknowns or time in node.axes):
                return node
            if not any(variable.symbol.region == "placeholder" for variable in node.unknowns):
                inputs[stand_in := unknown(Symbol("stand-in"), without(node.axes, [time]))] = node
                return stand_in
            if node.op == "broadcast":
                return op.arranged(at_one_step(node.args[0]), without(node.axes, [time]))
            return rebuild(node, tuple(map(at_one_step, node.args)))

        starts, places = constant_value(self.starts) == 1, np.arange(len(time))
        past = {placeholder: whole_values(op.spread(index, [time])) for placeholder, index in self.past.items()}
        transitions = (
            Transition(self.first.map(at_one_step), (), {}, places, starts),
            Transition(self.step.map(at_one_step), (), past, places, ~starts),
        )
        state = unknown(Symbol("chain", region="placeholder"), self.event)
        return Series(state, time, np.zeros(len(time)), transitions, inputs, self.bounds, self.discrete, lambda: state)


@frozen(eq=False)
class HiddenStates(Distribution):
    """A finite chain given the data. `marginal` is the distribution of each element by itself.

    `log_mass` is in the placeholder `variable`. `path` is a draw, if the placeholder `noise` is standard Gumbel.
    """

    marginal: Finite
    variable: Node
    log_mass: Node
    noise: Node
    path: Node

    @property
    def event(self) -> tuple[Axis, ...]:
        return self.variable.axes

    @property
    def discrete(self) -> bool:
        return True

    def support(self) -> tuple[Node, Node]:
        return self.marginal.support()

    def log_density(self, x: Node) -> Node:
        return substitute(self.log_mass, {self.variable: x})

    def allows(self, x: Node) -> Node:
        return self.marginal.allows(x)
