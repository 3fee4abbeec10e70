"""One scenario's checked model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from specrunner.errors import Span
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import select, without
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import whole_values
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ZERO, Node
from specrunner.language.syntax import Statement
from specrunner.model.distributions import Distribution, log_probability, probability_within
from specrunner.model.expressions.scope import Scope
from specrunner.spec.scenarios import Scenario


@dataclass(frozen=True)
class Prior:
    """An unknown and its distribution. An `imputed` one stands for the missing values of a likelihood line."""

    unknown: Node
    distribution: Distribution
    span: Span
    imputed: bool = False


@dataclass(frozen=True)
class JointPrior:
    """A log density over several unknowns, whose own priors hold only their bounds. It may have no normaliser."""

    unknowns: tuple[Node, ...]
    log_formula: Node
    span: Span
    log_normaliser: Node | None = None


@dataclass(frozen=True)
class Observation:
    """A likelihood line. `value`, `distribution` and the censoring flags span all rows.

    `kept` picks the rows that count: not those with a missing response, nor those that a lag leaves undefined.
    """

    name: str
    value: Node
    distribution: Distribution
    statement: Statement
    kept: Mapping[Axis, Node]
    right: Node = ZERO
    left: Node = ZERO

    @property
    def rows(self) -> tuple[Axis, ...]:
        return without(self.value.axes, self.distribution.event)

    @property
    def censored(self) -> Node:
        return op.some(self.right, self.left)

    def counted(self, node: Node) -> Node:
        """A value that is given for all rows, at the rows that count."""
        return select(op.spread(node, self.rows), self.kept)

    def kept_positions(self) -> np.ndarray:
        """The rows that count, as positions in C order."""
        shape = tuple(map(len, self.rows))
        if not self.kept:
            return np.arange(int(np.prod(shape)))
        return np.ravel_multi_index(tuple(whole_values(self.kept[axis]) for axis in self.rows), shape)

    def log_likelihood(self) -> Node:
        """The log density of each row that counts, which is meaningful where `possible` holds."""
        law = self.distribution.map(lambda node: select(node, self.kept))
        value = select(self.value, self.kept)
        density = law.log_density(value)
        for flags, ends in ((self.right, (value, INFINITY)), (self.left, (MINUS_INFINITY, value))):
            if flags is not ZERO:
                density = op.where(select(flags, self.kept), log_probability(probability_within(law, *ends)), density)
        return op.spread(density, self.counted(ZERO).axes)

    def possible(self) -> Node:
        """Whether each value lies in the support, which may depend on unknowns."""
        return select(op.some(self.censored, self.distribution.allows(self.value)), self.kept)


@dataclass(frozen=True)
class Model:
    """`priors` come parents first. `scope.values` gives every name its graph."""

    scenario: Scenario
    scope: Scope
    priors: tuple[Prior, ...]
    joint_priors: tuple[JointPrior, ...]
    observations: tuple[Observation, ...]
    # For each numerical normaliser of a custom density, how far a finer rule moves its log; and where it was written.
    approximations: tuple[tuple[Node, Span], ...] = ()

    @property
    def values(self) -> Mapping[str, Node]:
        return self.scope.values

    @property
    def declared(self) -> list[str]:
        """The names under `priors`, as written."""
        return [target.name.name for statement in self.scenario.priors for target in statement.targets]

    @property
    def derived(self) -> list[str]:
        """The names under `derived` that have a posterior, which those that use a decision have not."""
        names = [target.name.name for statement in self.scenario.derived for target in statement.targets]
        regions = {name: {variable.symbol.region for variable in self.values[name].unknowns} for name in names}
        return [name for name in names if regions[name] and "decision" not in regions[name]]

    @property
    def improper_priors(self) -> list[Prior]:
        """The declared priors that are improper, or whose normalising constant is not known."""
        normalised = {unknown for joint in self.joint_priors if joint.log_normaliser for unknown in joint.unknowns}
        return [p for p in self.priors if not (p.distribution.proper or p.imputed or p.unknown in normalised)]

    def observation(self, name: str) -> Observation | None:
        return next((line for line in self.observations if line.name == name), None)

    def prior_of(self, unknown: Node) -> Prior:
        return next(prior for prior in self.priors if prior.unknown is unknown)
