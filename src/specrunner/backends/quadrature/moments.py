"""Means and covariances over all the branches of an integrated posterior.

They raise `TooHard` where only draws will do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.grids.averaging import Average
from specrunner.backends.quadrature.log_probabilities import log_probability_given, mean_given_rare
from specrunner.errors import NoAnswer
from specrunner.geometry.tails.moments import MomentTest
from specrunner.graph import elementwise as op
from specrunner.graph.nodes import ONE, Node, array
from specrunner.graph.operations.indexing import align
from specrunner.numerics.elementary import logsumexp


@dataclass(eq=False)
class Expectations:
    branches: Sequence[Branch]
    _means: dict[Node, Average] = field(default_factory=dict)

    @cached_property
    def weights(self) -> list[Average]:
        """The posterior probability of each branch."""
        if len(self.branches) == 1:
            return [Average.of_constant(ONE)]
        masses = [branch.log_mass for branch in self.branches]
        whole = logsumexp(np.array([mass.values for mass in masses]), axis=0)
        shifted = [op.exp(op.sub(m.closed, round(whole[0]) if abs(whole[0]) > 500 else 0)) for m in masses if m.closed]
        closed = [op.div(x, op.add(*shifted)) for x in shifted] if len(shifted) == len(masses) else [None] * len(masses)
        exact = all(mass.exact for mass in masses)
        return [Average(np.exp(mass.values - whole), exact, form) for mass, form in zip(masses, closed, strict=True)]

    def average(self, f: Node) -> Average:
        """The mean of f, with no check that it exists beyond those of the grids."""
        if f not in self._means:
            self._means[f] = self._mixed([branch.mean(f) for branch in self.branches])
        return self._means[f]

    def rough_probability(self, event: Node) -> Average:
        """The probability of each element to within an absolute error, with no new grid."""
        return self._mixed([branch.rough_probability(event) for branch in self.branches])

    def _mixed(self, means: list[Average]) -> Average:
        pairs = list(zip(self.weights, means, strict=True))
        with np.errstate(invalid="ignore"):
            values = sum(
                weight.values.reshape(2, *[1] * (mean.values.ndim - 1)) * mean.values for weight, mean in pairs
            )
        forms = [op.mul(weight.closed, mean.closed) for weight, mean in pairs if weight.closed and mean.closed]
        closed = op.add(*forms) if len(forms) == len(pairs) else None
        return Average(np.asarray(values), all(weight.exact and mean.exact for weight, mean in pairs), closed)

    def _probability_of_condition(self, given: Node) -> Average:
        whole = self.average(given)
        if not whole.values[0] > 0:
            if log_probability_given(self.branches, given, ONE).values[0] > -np.inf:
                raise NoAnswer("The condition is too improbable for a float. Under it, ask for P, E or SD.")
            raise NoAnswer(
                "The condition has probability 0. For a continuous value, condition on a range, or make it data."
            )
        return whole

    @cached_property
    def _moment_tests(self) -> list[MomentTest]:
        return [MomentTest(b.reduction.joint, b.standardised, partial(_typical_nodes, b)) for b in self.branches]

    @property
    def likeliest_test(self) -> MomentTest:
        return self._moment_tests[int(np.argmax([weight.values[0] for weight in self.weights]))]

    def lacks_moment(self, f: Node, given: Node, order: float) -> np.ndarray:
        """For each element of f, whether some branch gives it no moment of this order."""
        return np.any([test.lacks(f, given, order) for test in self._moment_tests], axis=0)

    def conditional(self, f: Node, given: Node) -> Average:
        """The mean of f under the condition; inf where there is none."""
        return self._unless(self.lacks_moment(f, given, 1), f, given)

    def _unless(self, lacking: np.ndarray, f: Node, given: Node) -> Average:
        """The mean of f under the condition, but inf at the elements that are `lacking`."""
        if lacking.all():
            return Average(np.full((2, *f.shape), np.inf), True)
        found = self._average_given(f, given)
        return Average(np.where(lacking, np.inf, found.values), found.exact) if lacking.any() else found

    def _average_given(self, f: Node, given: Node) -> Average:
        if given is ONE:
            return self.average(f)
        rare = self.average(given).values[0] < budgets.TINY_PROBABILITY
        if rare and (found := mean_given_rare(self.branches, f, given)):
            return found
        whole = self._probability_of_condition(given)
        part = self.average(op.arranged(op.every(given, f) if f.op in op.TRUTHS else op.scaled(given, f), f.axes))
        closed = op.div(part.closed, whole.closed) if part.closed and whole.closed else None
        return Average(part.values / whole.values.reshape(2, *[1] * len(f.axes)), part.exact and whole.exact, closed)

    def covariance(self, f: Node, g: Node, given: Node) -> Average:
        """The covariance under the condition, element by element; not finite where there is none."""
        means, product = [self.conditional(x, given) for x in (f, g)], op.square(f) if f is g else op.mul(f, g)
        centred, missing = [], self.lacks_moment(f, given, 2) if f is g else self.lacks_moment(product, given, 1)
        for x, mean in zip((f, g), means, strict=True):
            exists = np.isfinite(mean.values[0])
            centre = mean.closed if exists.all() else None
            centred.append(op.sub(x, centre or array(np.where(exists, mean.values[0], 0), x.axes)))
            missing = missing | align(np.asarray(~exists), x.axes, product.axes)
        deviations = op.square(centred[0]) if f is g else op.mul(*centred)
        plain = given is ONE and f.axes == g.axes and not missing.any()
        if plain and self._closes(product) and not self._closes(deviations):
            found = _difference_of_moments(self.average(product), *means)
            if found:
                return found
        found = self._unless(missing, deviations, given)
        return found if all(mean.closed for mean in means) else Average(found.values, found.exact)

    def _closes(self, f: Node) -> bool:
        return all(branch.closes(f) for branch in self.branches)

    def branches_given(self, given: Node) -> list[tuple[np.ndarray, Branch]]:
        """The branches in which the condition can hold, with their weights under it."""
        whole = self._probability_of_condition(given).values
        weights = [
            w.values * branch.mean(given).values / whole for w, branch in zip(self.weights, self.branches, strict=True)
        ]
        return [(weight, branch) for weight, branch in zip(weights, self.branches, strict=True) if weight[0] > 0]


def _difference_of_moments(raw: Average, first: Average, second: Average) -> Average | None:
    """E(fg) − E(f) E(g), unless that would cancel too many digits."""
    with np.errstate(invalid="ignore"):
        values = raw.values - first.values * second.values
        if not (
            np.abs(values[0]) > np.maximum(1e-3 * np.abs(raw.values[0]), 1e6 * np.abs(values[0] - values[1]))
        ).all():
            return None
    closed = raw.closed and first.closed and second.closed and op.sub(raw.closed, op.mul(first.closed, second.closed))
    return Average(values, raw.exact and first.exact and second.exact, closed)


def _typical_nodes(branch: Branch) -> dict[Node, np.ndarray]:
    """The values of the unknowns at some nodes of the branch's grids, drawn by weight."""
    rng, values = np.random.default_rng(0), dict[Node, np.ndarray]()
    for grid in branch.grids:
        nodes = rng.choice(grid.count, budgets.TYPICAL_VALUES, p=grid.weights[0] / grid.weights[0].sum())
        values |= {variable: x[nodes] for variable, x in grid.values.items()}
    return values
