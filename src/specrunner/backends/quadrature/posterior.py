"""A posterior found by elimination and quadrature. Only here does a query fall back to independent draws."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.conjugate.family import named_family
from specrunner.backends.quadrature.few_elements import in_used_elements
from specrunner.backends.quadrature.grids.averaging import Average
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.backends.quadrature.log_probabilities import log_probability_given
from specrunner.backends.quadrature.marginals.distribution import branch_marginal, listed_values, predicted_count
from specrunner.backends.quadrature.marginals.marginal import MarginalBlock, SolvedMarginal
from specrunner.backends.quadrature.moments import Expectations
from specrunner.backends.quadrature.rounding import RoundedMarginal, rounding_loss, widened
from specrunner.backends.quadrature.unboxed import unboxed
from specrunner.elimination.access import accessed_positions
from specrunner.elimination.eliminate import Improper
from specrunner.elimination.reduction import Reduction
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, total
from specrunner.graph.axes import fresh_axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import Evaluator, constant_value
from specrunner.graph.nodes import ONE, Node, array, walk
from specrunner.model.distributions import Standard
from specrunner.numerics.elementary import logsumexp
from specrunner.posterior.from_draws.moments import NO_MOMENT
from specrunner.posterior.from_draws.posterior import DrawnPosterior
from specrunner.posterior.from_draws.unreached import carried_beyond_draws
from specrunner.posterior.interface import no_evidence_under
from specrunner.posterior.measured import Marginal, Measured

# A query's own grid may be out of reach, or may look divergent along a ray, where the posterior's was not.
_ONLY_DRAWS = (TooHard, Improper)


@dataclass(eq=False)
class IntegratedPosterior(DrawnPosterior):
    """A mixture of branches. `improper_prior` names an unknown that has one, which leaves the evidence undefined."""

    branches: Sequence[Branch]
    method: str
    why: tuple[str, ...]
    seed: int
    draw_count: int
    improper_prior: str | None = None
    jitter: float = 0.0  # how far that of Gaussian processes may have moved the log density
    _marginals: dict[tuple[Node, Node, bool], Marginal] = field(default_factory=dict)

    @property
    def reductions(self) -> tuple[Reduction, ...]:
        return tuple(branch.written for branch in self.branches)

    @cached_property
    def _expectations(self) -> Expectations:
        return Expectations(self.branches)

    @cached_property
    def _unboxed(self) -> tuple[Expectations, float]:
        """The same without the bounds of boxed coefficients, and the most by which that changes a probability."""
        branches, changes = zip(*map(unboxed, self.branches), strict=True)
        return Expectations(branches), max(changes)

    def mean(self, f: Node, given: Node = ONE) -> Measured:
        try:
            mean = self._expectations.conditional(f, given)
        except _ONLY_DRAWS:
            rough = self._rough_probability(f) if op.is_truth(f) and given is ONE else None
            return rough or super().mean(f, given)
        # The error comes first, since the coarse rule's value may lie beyond a bound on purpose.
        found = _measured(replace(mean, values=np.where(np.isfinite(mean.values), mean.values, np.nan)))
        found = replace(found, value=np.asarray(found.value.clip(*value_bounds(f))))
        if op.is_truth(f):
            return self._as_probabilities(found)
        return widened(found, self._loss, lambda: self._sd(f, given))

    def _as_probabilities(self, found: Measured) -> Measured:
        return widened(found, self._loss, lambda: found.value * (1 - 2 * np.log(found.value)))

    def _rough_probability(self, event: Node) -> Measured | None:
        """The probability to within a small absolute error, which is still better than draws; None if it has none."""
        unbounded, change = self._unboxed
        expectations, change = (unbounded, change) if change < budgets.RULES_AGREE else (self._expectations, 0)
        try:
            found = _measured(expectations.rough_probability(event))
        except _ONLY_DRAWS:
            return None
        return Measured(found.value.clip(0, 1), found.error + change)

    def log_probability(self, event: Node, given: Node = ONE) -> Measured:
        try:
            found = log_probability_given(self.branches, event, given)
        except _ONLY_DRAWS:
            return super().log_probability(event, given)
        if np.isneginf(found.values[0]):
            return Measured(found.values[0], np.zeros(()))
        return widened(_measured(found), self._loss, lambda: -found.values[0] * 2 + min(1, -20 * found.values[0]))

    def covariance(self, f: Node, g: Node, given: Node = ONE) -> Measured:
        try:
            found = _measured(self._covariance(f, g, given))
        except _ONLY_DRAWS:
            return super().covariance(f, g, given)
        if f.axes != g.axes:
            return widened(found, self._loss, lambda: 2 * np.abs(found.value).max())
        return widened(found, self._loss, lambda: 2 * self._sd(f, given) * self._sd(g, given))

    @property
    def _loss(self) -> float:
        """How far the log density may be from the model's, which the difference of two rules does not show."""
        return self.jitter + self._rounding

    @cached_property
    def _covariance(self) -> Callable[[Node, Node, Node], Average]:
        return cache(self._expectations.covariance)

    @cached_property
    def _rounding(self) -> float:
        return max(rounding_loss(branch) + _listing_loss(branch) for branch in self.branches)

    def _sd(self, f: Node, given: Node) -> np.ndarray | float:
        """The sd of each element; not finite where it has none, or where only draws could tell."""
        with suppress(*_ONLY_DRAWS):
            return np.sqrt(self._covariance(f, f, given).values[0])
        return np.inf

    def lacks_moment(self, f: Node, given: Node, order: float) -> np.ndarray:
        return self._expectations.lacks_moment(f, given, order)

    def missed_by_draws(self, factors: list[Node], given: Node) -> np.ndarray:
        return carried_beyond_draws(self, self._expectations.likeliest_test, factors, given)

    def marginal(self, f: Node, given: Node = ONE, *, rough: bool = False) -> Marginal:
        key = (f, given, rough)
        if key not in self._marginals:
            shared = self._of_element(f, given) if rough else None
            self._marginals[key] = shared or self._new_marginal(f, given, rough)
        return self._marginals[key]

    def _new_marginal(self, f: Node, given: Node, rough: bool) -> Marginal:
        with suppress(*_ONLY_DRAWS):
            solved = SolvedMarginal(self._blocks(f, given, rough), f.shape)
            rounded = self._loss and all(block.fine.parts for block in solved.blocks)
            return RoundedMarginal(solved, self._loss) if rounded else solved
        return super().marginal(f, given)

    def _of_element(self, f: Node, given: Node) -> Marginal | None:
        """The marginal of one element of a vector, if a summary has already found that of the vector."""
        whole = self._marginals.get((f.args[0], given, True)) if f.op == "gather" and not f.axes else None
        if not isinstance(whole, SolvedMarginal):
            return None
        return whole.of_element(int(constant_value(accessed_positions(f, f.args[0]))))

    def _blocks(self, f: Node, given: Node, rough: bool) -> list[MarginalBlock]:
        """The distribution of f as one block, or failing that as one for each element."""
        most = budgets.ROUGH_MASS_OUTSIDE_BOX if rough else budgets.MASS_OUTSIDE_BOX
        expectations, change = self._unboxed if given is ONE and self._unboxed[1] < most else (self._expectations, 0)
        atoms = partial(self._point_masses, f)
        try:
            branches = expectations.branches_given(given)
            parts = [(weight, branch_marginal(branch, f, given, rough, atoms)) for weight, branch in branches]
            exact_weights = len(parts) == 1 or (expectations.weights[0].exact and expectations.average(given).exact)
            return [MarginalBlock(parts, f.size, exact_weights, rough, change)]
        except _ONLY_DRAWS:
            if not f.axes or f.size > (budgets.ELEMENTS_SUMMARISED_APART if rough else budgets.ELEMENTS_QUERIED_APART):
                raise
        return [block for index in np.ndindex(f.shape) for block in self._blocks(element(f, index), given, rough)]

    def _point_masses(self, f: Node) -> np.ndarray:
        """The values at which f may have a point mass: 0, and any that repeat among its draws."""
        columns = self.draws([f], budgets.POINT_MASS_DRAWS)[0].reshape(-1, f.size).T
        tallies = (np.unique(column, return_counts=True) for column in columns)
        return np.unique(np.concatenate([[0.0], *(values[counts > 1] for values, counts in tallies)]))

    def table(self, f: Node, given: Node = ONE) -> tuple[np.ndarray, Measured]:
        with suppress(*_ONLY_DRAWS):
            branches = [branch for _, branch in self._expectations.branches_given(given)]
            values = np.unique(np.concatenate([_values_in(branch, f, given) for branch in branches]), axis=0)
            if len(values) <= budgets.TABLE_VALUES_AS_EVENTS:
                return values, self._as_probabilities(self._probabilities_of(f, given, values))
            if len(branches) == 1:
                values, probabilities = _listed_in(branches[0], f, given)
                return values, self._as_probabilities(_measured(probabilities))
        return super().table(f, given)

    def _probabilities_of(self, f: Node, given: Node, values: np.ndarray) -> Measured:
        """The probability of each value, found as an event of its own so that it keeps its closed form."""
        axis = fresh_axis(len(values))
        differs = total(op.compare("!=", f, array(values, (axis, *f.axes))), f.axes)
        event = op.compare("==", differs, 0) if f.axes else op.compare("==", f, array(values, (axis,)))
        return _measured(self._expectations.conditional(event, given))

    def family(self, f: Node) -> Standard | None:
        return named_family(f, self.branches[0].standardised) if len(self.branches) == 1 else None

    def log_evidence(self) -> Measured:
        if self.improper_prior:
            raise no_evidence_under(self.improper_prior)
        return self.log_normaliser()

    def log_normaliser(self) -> Measured:
        masses = [branch.log_mass for branch in self.branches]
        values = logsumexp(np.array([mass.values for mass in masses]), axis=0)
        forms = [mass.closed for mass in masses if mass.closed]
        closed = forms[0] if len(masses) == 1 and forms else None
        if len(forms) == len(masses) > 1 and abs(values[0]) < 500:
            closed = op.log(op.add(*map(op.exp, forms)))
        return widened(_measured(Average(values, all(mass.exact for mass in masses), closed)), self._loss, lambda: 1)

    def stream(self, nodes: Sequence[Node], count: int | None = None) -> Iterator[list[np.ndarray]]:
        count, rng = count or self.draw_count, np.random.default_rng(self.seed)
        if len(self.branches) == 1:
            yield from self._stream_in(self.branches[0], nodes, count, rng)
            return
        # Branches are interleaved, since those who estimate errors split the draws into batches.
        step = max(1, min(count, budgets.QUERY_CELLS // max(1, sum(node.size for node in nodes))))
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
        conditionals, used = in_used_elements(branch.conditionals, resolved)
        return conditionals.complete(used, branch.values(conditionals.ancestry(used)[1], rng, count), count, rng)


def _listing_loss(branch: Branch) -> float:
    """How far rounding may have moved the log weights of listed states, which have no second rule to show it."""
    size = 0.0
    for grid in (grid for grid in branch.grids if grid.finite and grid.count > 1):
        logs = [node for node in walk(grid.joint.terms) if node.op in ("lgamma", "lbeta") and node.unknowns]
        likeliest = {variable: x[[grid.weights[0].argmax()]] for variable, x in grid.values.items()}
        parts = Evaluator([*grid.joint.terms, *logs]).over(likeliest, 1)
        size += sum(np.abs(part[np.isfinite(part)]).sum() for part in parts)
    return budgets.LARGE_LOG_ROUNDING * size if size > 10 * budgets.CANCELLING_LOG else 0.0


def _values_in(branch: Branch, f: Node, given: Node) -> np.ndarray:
    """The values that a discrete expression takes in one branch."""
    unknowns = branch.standardised.resolve(f).unknowns
    if not unknowns:
        return branch.mean(f).values[:1]
    if op.is_truth(f) and not f.axes:
        return np.arange(2.0)
    if not all(variable.symbol.discrete for variable in unknowns):
        raise TooHard("it depends on continuous unknowns")
    new = None if f.axes else predicted_count(branch, branch.standardised.resolve(f), given)
    if new and len(new.values) <= budgets.TABLE_VALUES_AS_EVENTS and new.unlisted < budgets.RULES_AGREE / 1000:
        return new.values[new.masses[0, :, 0] > budgets.NEGLIGIBLE_PROBABILITY]
    return _listed_in(branch, f, given)[0]


def _listed_in(branch: Branch, f: Node, given: Node) -> tuple[np.ndarray, Average]:
    """The values of a function of discrete unknowns whose probability is not negligible, and those probabilities."""
    resolve = branch.standardised.resolve
    values, masses, exact, _ = listed_values(branch, op.arranged(resolve(f), f.axes), resolve(given))
    shown = masses[0] > (0 if exact else budgets.NEGLIGIBLE_PROBABILITY)
    shown |= exact and len(values) <= budgets.LONGEST_TABLE_WITH_ZEROS
    return values[shown], Average(masses[:, shown], exact)


def _measured(average: Average) -> Measured:
    """The fine rule's value, with its distance from the coarse rule's as the error."""
    fine, coarse = average.values
    exists = np.isfinite(fine)
    parts = walk([average.closed]) if average.closed else ()
    approximate = any(
        node.op in ("boxed_normal", "loop") or (node.op == "named" and node.attr == op.APPROXIMATE) for node in parts
    )
    with np.errstate(invalid="ignore"):
        error = 0 if average.exact and not approximate else np.abs(fine - coarse) + 1e-10 * np.abs(fine)
    closed = average.closed if exists.all() and not approximate else None
    reason = None if exists.all() else NO_MOMENT
    return Measured(np.where(exists, fine, np.nan), np.where(exists, error, 0), closed, reason=reason)
