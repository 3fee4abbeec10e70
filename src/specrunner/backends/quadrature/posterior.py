"""A posterior found by elimination and quadrature. Only here does a query fall back to independent draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from specrunner.backends.quadrature.branch import MOST_ELEMENTS_APART, Branch
from specrunner.backends.quadrature.conjugate.family import named_family
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.backends.quadrature.marginals.distribution import distribution_in, listed_values
from specrunner.backends.quadrature.marginals.marginal import Block, SolvedMarginal
from specrunner.backends.quadrature.moments.averaging import Average
from specrunner.backends.quadrature.moments.over_branches import Expectations
from specrunner.elimination.access import flat_positions
from specrunner.elimination.eliminate import Improper
from specrunner.elimination.reduction import Reduction
from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, substitute, total
from specrunner.graph.axes import fresh_axis
from specrunner.graph.bounds import extent
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ONE, Node, array, walk
from specrunner.model.distributions import Standard
from specrunner.numerics.elementary import logsumexp
from specrunner.posterior.drawn import DrawnPosterior
from specrunner.posterior.measured import Marginal, Measured

NO_MOMENT = (
    "This moment does not exist: its integral diverges or is undefined. The median and other quantiles do exist."
)
_ONLY_DRAWS = (TooHard, Improper)


@dataclass(eq=False)
class Integrated(DrawnPosterior):
    """`no_evidence` says why the branches' total mass is not the evidence, if it is not."""

    branches: Sequence[Branch]
    method: str
    why: tuple[str, ...]
    seed: int
    draw_count: int
    no_evidence: str | None = None
    _marginals: dict[tuple[Node, Node, bool], Marginal] = field(default_factory=dict)

    @property
    def reductions(self) -> tuple[Reduction, ...]:
        return tuple(branch.reduction for branch in self.branches)

    @cached_property
    def _expectations(self) -> Expectations:
        return Expectations(self.branches)

    def mean(self, f: Node, given: Node = ONE) -> Measured:
        try:
            found = self._expectations.conditional(f, given)
        except _ONLY_DRAWS:
            return super().mean(f, given)
        low, high = extent(f)
        return _measured(
            Average(
                np.where(np.isfinite(found.values), found.values.clip(low, high), np.nan), found.exact, found.closed
            )
        )

    def covariance(self, f: Node, g: Node, given: Node = ONE) -> Measured:
        try:
            return _measured(self._expectations.covariance(f, g, given))
        except _ONLY_DRAWS:
            return super().covariance(f, g, given)

    def marginal(self, f: Node, given: Node = ONE, *, rough: bool = False) -> Marginal:
        key = (f, given, rough)
        if key not in self._marginals and rough and (found := self._of_element(f, given)):
            self._marginals[key] = found
        if key not in self._marginals:
            try:
                if rough and any(map(partial(_too_dear_to_sketch, f), self.branches)):
                    raise TooHard("draws will do")
                self._marginals[key] = SolvedMarginal(self._blocks(f, given, rough), f.shape)
            except _ONLY_DRAWS:
                self._marginals[key] = super().marginal(f, given)
        return self._marginals[key]

    def _of_element(self, f: Node, given: Node) -> Marginal | None:
        """From the marginal of its vector, where a summary has found that already."""
        whole = self._marginals.get((f.args[0], given, True)) if f.op == "gather" and not f.axes else None
        if not isinstance(whole, SolvedMarginal):
            return None
        return whole.of_element(int(constant_value(substitute(f, {f.args[0]: flat_positions(f.args[0].axes)}))))

    def _blocks(self, f: Node, given: Node, rough: bool) -> list[Block]:
        def atoms() -> np.ndarray:
            repeated = [
                np.unique(column, return_counts=True) for column in self.draws([f], 4000)[0].reshape(-1, f.size).T
            ]
            return np.unique(np.concatenate([[0.0], *(values[counts > 1] for values, counts in repeated)]))

        try:
            found = [
                (weight, distribution_in(branch, f, given, rough, atoms))
                for weight, branch in self._expectations.branches_given(given)
            ]
            return [
                Block(
                    found,
                    f.size,
                    len(found) == 1
                    or (self._expectations.weights[0].exact and self._expectations.average(given).exact),
                    rough,
                )
            ]
        except _ONLY_DRAWS:
            if not f.axes or f.size > (8 if rough else MOST_ELEMENTS_APART):
                raise
        return [block for index in np.ndindex(f.shape) for block in self._blocks(element(f, index), given, rough)]

    def table(self, f: Node, given: Node = ONE) -> tuple[np.ndarray, Measured]:
        try:
            values = np.unique(
                np.concatenate(
                    [self._values_in(branch, f, given) for _, branch in self._expectations.branches_given(given)]
                ),
                axis=0,
            )
            if len(values) <= 64:
                return self._table_by_events(f, given, values)
            (_, branch), *others = self._expectations.branches_given(given)
            if others:
                raise TooHard("it has too many values")
            resolve = branch.standardised.resolve
            values, masses, exact, _ = listed_values(branch, op.arranged(resolve(f), f.axes), resolve(given))
        except _ONLY_DRAWS:
            return super().table(f, given)
        shown = masses[0] > (0 if exact else 1e-12)
        return values[shown], _measured(Average(masses[:, shown], exact))

    def _values_in(self, branch: Branch, f: Node, given: Node) -> np.ndarray:
        resolved = op.arranged(branch.standardised.resolve(f), f.axes)
        if not resolved.unknowns:
            return branch.mean(f).values[:1]
        if op.is_truth(f) and not f.axes:
            return np.arange(2.0)
        if not all(variable.symbol.discrete for variable in resolved.unknowns):
            raise TooHard("it depends on continuous unknowns")
        values, masses, exact, _ = listed_values(branch, resolved, branch.standardised.resolve(given))
        return values[masses[0] > (0 if exact else 1e-12)]

    def _table_by_events(self, f: Node, given: Node, values: np.ndarray) -> tuple[np.ndarray, Measured]:
        """Each value's probability as an event of its own, which keeps its closed form."""
        axis = fresh_axis(len(values))
        differs = total(op.compare("!=", f, array(values, (axis, *f.axes))), f.axes)
        event = op.compare("==", differs, 0) if f.axes else op.compare("==", f, array(values, (axis,)))
        found = self._expectations.conditional(event, given)
        return values, _measured(found)

    def family(self, f: Node) -> Standard | None:
        return named_family(f, self.branches[0].standardised) if len(self.branches) == 1 else None

    def log_evidence(self) -> Measured:
        if self.no_evidence:
            raise NoAnswer(self.no_evidence)
        masses = [branch.log_mass for branch in self.branches]
        values, forms = (
            logsumexp(np.array([mass.values for mass in masses]), axis=0),
            [m.closed for m in masses if m.closed],
        )
        closed = forms[0] if len(masses) == 1 and forms else None
        if len(forms) == len(masses) > 1 and abs(values[0]) < 500:
            closed = op.log(op.add(*map(op.exp, forms)))
        return _measured(Average(values, all(mass.exact for mass in masses), closed))

    def stream(self, nodes: Sequence[Node], count: int | None = None) -> Iterator[list[np.ndarray]]:
        count, rng = count or self.draw_count, np.random.default_rng(self.seed)
        if len(self.branches) == 1:
            yield from self._stream_in(self.branches[0], nodes, count, rng)
            return
        # Branches are interleaved, since those who estimate errors split the draws into batches.
        step = max(1, min(count, 4_000_000 // max(1, sum(node.size for node in nodes))))
        chances = np.array([weight.values[0] for weight in self._expectations.weights])
        for start in range(0, count, step):
            chosen = rng.choice(len(chances), size=min(step, count - start), p=chances / chances.sum())
            chunk = [np.empty((len(chosen), *node.shape)) for node in nodes]
            for i in np.unique(chosen):
                parts = zip(*self._stream_in(self.branches[i], nodes, int((chosen == i).sum()), rng), strict=True)
                for whole, part in zip(chunk, parts, strict=True):
                    whole[chosen == i] = np.concatenate(part)
            yield chunk

    def _stream_in(
        self, branch: Branch, nodes: Sequence[Node], count: int, rng: np.random.Generator
    ) -> Iterator[list[np.ndarray]]:
        resolved = [op.arranged(branch.conditionals.resolve(node), node.axes) for node in nodes]
        values = branch.values(branch.conditionals.ancestry(resolved)[1], rng, count)
        return branch.conditionals.complete(resolved, values, count, rng)


def _too_dear_to_sketch(f: Node, branch: Branch) -> bool:
    """A summary has a row for every element, and on a very large grid each would take most of a second."""
    valued = branch.standardised.ancestry([branch.standardised.resolve(f)])[1]
    grids = [branch.grid(component) for component in branch.reopener.touched(valued)]
    return any(not grid.finite and grid.count > 20_000 and grid.work + 400 * grid.count > 2.5e8 for grid in grids)


def _measured(average: Average) -> Measured:
    fine, coarse = average.values
    exists = np.isfinite(fine)
    approximate = average.closed is not None and any(
        n.op == "named" and n.attr == op.APPROXIMATE for n in walk([average.closed])
    )
    with np.errstate(invalid="ignore"):
        error = (
            np.zeros_like(fine) if average.exact and not approximate else np.abs(fine - coarse) + 1e-10 * np.abs(fine)
        )
    closed = average.closed if exists.all() and not approximate else None
    return Measured(
        np.where(exists, fine, np.nan), np.where(exists, error, 0), closed, reason=None if exists.all() else NO_MOMENT
    )
