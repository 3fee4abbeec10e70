"""A distribution in which a mixture's labels can swap, seen with its components in order."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from specrunner import budgets
from specrunner.elimination.conditionals import Conditionals
from specrunner.elimination.reduction import Reduction
from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.bounds import random_point
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import ONE, Node, unknowns_of, walk
from specrunner.model.distributions import Standard
from specrunner.model.records import Model
from specrunner.model.symmetry import Symmetry, priors_behind_data, same
from specrunner.posterior.from_draws.posterior import DrawnPosterior
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Marginal, Measured

_TRIAL_POINTS = 32


class Relabelled(DrawnPosterior):
    """`source` gives every labelling the same mass, so to sort the components is to condition on their order."""

    def __init__(self, source: Posterior, model: Model, symmetries: Sequence[Symmetry]) -> None:
        self.source, self.symmetries = source, symmetries
        self.method, self.seed, self.draw_count = source.method, source.seed, source.draw_count
        self.why = (*source.why, *(symmetry.statement() for symmetry in symmetries))
        self._moved = [variable for symmetry in symmetries for variable in symmetry.variables]
        self._order = op.every(*(test for symmetry in symmetries for test in symmetry.tests()))
        labellings = math.prod(math.factorial(symmetry.count) for symmetry in symmetries)
        self._few_labellings = labellings <= budgets.CONDITIONED_LABELLINGS
        observed = {prior.unknown for prior in priors_behind_data(model)}
        later = {p.unknown: p.distribution for p in model.priors if p.unknown not in observed and p.distribution.proper}
        self._later = Conditionals({}, later)  # these are drawn after the sorting

    @property
    def reductions(self) -> tuple[Reduction, ...]:
        return self.source.reductions

    def log_evidence(self) -> Measured:
        return self.source.log_evidence()

    def log_normaliser(self) -> Measured:
        return self.source.log_normaliser()

    def lacks_moment(self, f: Node, given: Node, order: float) -> np.ndarray:
        assert isinstance(self.source, DrawnPosterior)
        return self.source.lacks_moment(f, op.every(given, self._order), order)

    def stream(self, nodes: Sequence[Node], count: int | None = None) -> Iterator[list[np.ndarray]]:
        valued = self._later.ancestry(nodes)[1]
        if set(valued).isdisjoint(self._moved):
            yield from self.source.stream(nodes, count)
            return
        variables, rng = [*dict.fromkeys([*self._moved, *valued])], np.random.default_rng([self.seed, 1])
        for chunk in self.source.stream(variables, count):
            values = dict(zip(variables, chunk, strict=True))
            for symmetry in self.symmetries:
                values = symmetry.in_order(values)
            yield from self._later.complete(nodes, values, len(chunk[0]), rng)

    def mean(self, f: Node, given: Node = ONE) -> Measured:
        return self._moment([f], given, lambda of, condition: of.mean(f, condition))

    def log_probability(self, event: Node, given: Node = ONE) -> Measured:
        return self.source.log_probability(event, self._condition([event], given) or op.every(given, self._order))

    def covariance(self, f: Node, g: Node, given: Node = ONE) -> Measured:
        return self._moment([f, g], given, lambda of, condition: of.covariance(f, g, condition))

    def marginal(self, f: Node, given: Node = ONE, *, rough: bool = False) -> Marginal:
        condition = self._condition([f], given)
        return self.source.marginal(f, condition, rough=rough) if condition else super().marginal(f, given)

    def table(self, f: Node, given: Node = ONE) -> tuple[np.ndarray, Measured]:
        condition = self._condition([f], given)
        return self.source.table(f, condition) if condition else super().table(f, given)

    def family(self, f: Node) -> Standard | None:
        return None if self._depends_on_labels([f]) else self.source.family(f)

    def _moment(self, nodes: list[Node], given: Node, ask: Callable[..., Measured]) -> Measured:
        """The source's answer if it needs no draws, most of which the order would waste; else that of sorted draws."""
        with suppress(NoAnswer):
            if (condition := self._condition(nodes, given)) and not (found := ask(self.source, condition)).drawn:
                return found
        return ask(super(), given)

    def _condition(self, nodes: list[Node], given: Node) -> Node | None:
        """The condition under which the source has the answer; None if it is too rare."""
        if not self._depends_on_labels([*nodes, given]):
            return given
        return op.every(given, self._order) if self._few_labellings else None

    def _depends_on_labels(self, nodes: list[Node]) -> bool:
        """False only if the nodes are sure to have the same distribution in every labelling."""
        laws, valued = self._later.ancestry(nodes)
        if set(valued).isdisjoint(self._moved):
            return False
        # An event or a kink can look constant at every trial point, and a class that is drawn later is a label.
        continuous = {variable for variable in self._moved if not variable.symbol.discrete}
        steps = (node for node in walk(nodes) if node.op in (*op.TRUTHS, "floor", "minimum", "maximum"))
        later_labels = any(v in self._later.laws or math.isfinite(v.symbol.high - v.symbol.low) for v in laws)
        if later_labels or not continuous.isdisjoint(unknowns_of(steps)):
            return True
        points = [random_point({*self._moved, *unknowns_of(nodes)}, seed) for seed in range(_TRIAL_POINTS)]
        values, evaluator = {v: np.concatenate([point[v] for point in points]) for v in points[0]}, Evaluator(nodes)
        before = evaluator.over(values, _TRIAL_POINTS)
        # Many classes may all have to agree before anything varies, and an undefined value shows nothing.
        if not all((np.ptp(x, axis=0) > 0).all() for node, x in zip(nodes, before, strict=True) if node.unknowns):
            return True
        others = (each.permuted(values, order) for each in self.symmetries for order in each.generators(_TRIAL_POINTS))
        return not all(all(map(same, before, evaluator.over(other, _TRIAL_POINTS))) for other in others)
