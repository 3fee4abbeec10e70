"""One scenario's checked model."""

from collections.abc import Callable, Mapping
from itertools import product

import numpy as np

from specrunner.errors import NoAnswer, Span
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import select, without
from specrunner.graph.axes import Axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value, whole_values
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ONE, ZERO, Node, array
from specrunner.language.syntax import Statement
from specrunner.model.distributions import Distribution, log_probability, probability_within
from specrunner.model.expressions.scope import Scope
from specrunner.spec.scenarios import Scenario


@frozen
class Prior:
    """An unknown and its distribution. An `imputed` one stands for the missing values of a likelihood line."""

    unknown: Node
    distribution: Distribution
    span: Span
    imputed: bool = False


@frozen
class JointPrior:
    """A log density over several unknowns, whose own priors hold only their bounds. It may have no normaliser."""

    unknowns: tuple[Node, ...]
    log_formula: Node
    span: Span
    log_normaliser: Node | None = None


@frozen
class Observation:
    """A likelihood line. `value`, `distribution` and the censoring flags span all rows.

    `kept` picks the rows that count: not those with a missing response, nor those that a lag leaves undefined.
    A row flagged `right` lies between its value and `until`. Each log density is multiplied by its row's weight.
    """

    name: str
    value: Node
    distribution: Distribution
    statement: Statement
    kept: Mapping[Axis, Node]
    right: Node = ZERO
    left: Node = ZERO
    until: Node = INFINITY
    weights: Node = ONE

    @property
    def rows(self) -> tuple[Axis, ...]:
        return without(self.value.axes, self.distribution.event)

    @property
    def censored(self) -> Node:
        return op.some(self.right, self.left)

    @property
    def is_weighted(self) -> bool:
        return self.weights is not ONE

    @property
    def is_plain(self) -> bool:
        """Whether each row contributes just its density."""
        return self.censored is ZERO and not self.is_weighted

    def weights_refusal(self, act: str) -> NoAnswer:
        """Why what takes each row for one observation is not done."""
        return NoAnswer(
            f"A weighted row of {self.name} is not one observation, so there is nothing definite to {act}. "
            "For a frequency table, derive repeat(values, counts) and model that."
        )

    def intervals(self) -> list[tuple[Node, Node, Node]]:
        """For each kind of censored row: its flags, and the ends between which it lies. An open end is ±`INFINITY`."""
        if self.until is INFINITY:
            sides = [(self.right, self.value, INFINITY), (self.left, MINUS_INFINITY, self.value)]
            return [side for side in sides if side[0] is not ZERO]
        least, greatest = self.distribution.support()
        starts = constant_value(self.value) > value_bounds(least)[0]
        ends = constant_value(self.until) < value_bounds(greatest)[1]
        kinds = []
        for has_start, has_end in product((True, False), repeat=2):
            if (flags := (constant_value(self.right) == 1) & (starts == has_start) & (ends == has_end)).any():
                lower, upper = self.value if has_start else MINUS_INFINITY, self.until if has_end else INFINITY
                kinds.append((array(flags, self.value.axes), lower, upper))
        return kinds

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
        for interval in self.intervals():
            flags, lower, upper = (select(node, self.kept) for node in interval)
            density = op.where(flags, log_probability(probability_within(law, lower, upper)), density)
        return op.spread(op.scaled(select(self.weights, self.kept), density), self.counted(ZERO).axes)

    def possible(self) -> Node:
        """Whether each value lies in the support, which may depend on unknowns."""
        excused = op.some(self.censored, op.compare("==", self.weights, 0))
        return select(op.some(excused, self.distribution.allows(self.value)), self.kept)


@frozen(eq=False)
class Model:
    """`priors` come parents first. `scope.values` gives every name its graph."""

    scenario: Scenario
    scope: Scope
    priors: tuple[Prior, ...]
    joint_priors: tuple[JointPrior, ...]
    observations: tuple[Observation, ...]
    # For each numerical normaliser of a custom density, how far a finer rule moves its log; and where it was written.
    approximations: tuple[tuple[Node, Span], ...] = ()
    # For each normaliser that seemed not to depend on its parents, a test to run on the posterior's `draws`.
    constant_checks: tuple[Callable[..., None], ...] = ()
    # For each empirical Bayes estimate, what builds the model with it moved by its error.
    nearby: tuple[Callable[[], "Model"], ...] = ()

    @property
    def values(self) -> Mapping[str, Node]:
        return self.scope.values

    def is_by_row(self, name: str) -> bool:
        """Whether the value of this name has an element for each row of the data."""
        rows = {axis for line in self.observations for axis in line.rows}
        laws = [line.distribution for line in self.observations]
        categories = {axis for law in laws if law.discrete for axis in law.event}
        return any(axis.holds_rows or axis in rows for axis in self.values[name].axes if axis not in categories)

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
