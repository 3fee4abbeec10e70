"""A posterior found without those bounds on its linear coefficients that have next to no mass beyond them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.conjugate.expectations import conditional_expectation
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.backends.quadrature.posterior import IntegratedPosterior
from specrunner.elimination.bounded import Box
from specrunner.elimination.gaussian import is_affine, is_noise
from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ONE, Node
from specrunner.model.distributions import Standard
from specrunner.posterior.measured import Marginal, Measured

_RESTS_ON_BOUNDS = (
    "This rests on values near the bounds of the coefficients' priors, which the posterior all but excludes. "
    "Ask for the median, or narrow the priors."
)


@dataclass(eq=False)
class UnboundedPosterior(IntegratedPosterior):
    """The coefficients in `box` were integrated over the whole line. Each error counts what that can change."""

    box: Box = field(default_factory=dict)

    @cached_property
    def _beyond(self) -> dict[Node, np.ndarray]:
        """The probability that each element of each coefficient lies outside its bounds."""
        found = {}
        for variable, (lower, upper) in self.box.items():
            tails = op.add(op.compare("<", variable, lower), op.compare(">", variable, upper))
            found[variable] = np.zeros(variable.shape)
            for weight, branch in zip(self._expectations.weights, self.branches, strict=True):
                chance = conditional_expectation(branch.standardised.resolve(tails), branch.standardised)
                if not chance.unknowns:
                    found[variable] += weight.values[0] * constant_value(chance)
                    continue
                (chance,), joint = branch.remainder.joint_for([op.arranged(chance, variable.axes)])
                grid = branch.grid(joint)
                evaluator, bindings = grid.evaluator([chance])
                mean = np.tensordot(grid.weights[0], evaluator.over(bindings, grid.count)[0], 1)
                # The grid says nothing of what is lighter than its lightest nodes.
                found[variable] += weight.values[0] * (mean + (0 if grid.finite else grid.weights[0].max() * 1e-30))
        return found

    @cached_property
    def _escaped(self) -> float:
        return float(sum(chances.sum() for chances in self._beyond.values()))

    def binding(self) -> list[Node]:
        """The coefficients whose bounds are not idle."""

        def is_idle(variable: Node) -> bool:
            variance = self._expectations.covariance(variable, variable, ONE).values[0]
            width = constant_value(op.sub(*reversed(self.box[variable])))
            lost = self._beyond[variable] * np.maximum(width**2, variance)
            return bool((lost < budgets.MASS_BEYOND_BOUNDS * variance).all())

        try:
            return [variable for variable in self.box if not is_idle(variable)]
        except TooHard:
            return list(self.box)

    def mean(self, f: Node, given: Node = ONE) -> Measured:
        return self._widened(super().mean(f, given), f, given)

    def covariance(self, f: Node, g: Node, given: Node = ONE) -> Measured:
        found = super().covariance(f, g, given)
        return self._widened(found, f if self._is_linear(f) and self._is_linear(g) else op.mul(f, g), given)

    def marginal(self, f: Node, given: Node = ONE, *, rough: bool = False) -> Marginal:
        self._share_escaped(given)
        return super().marginal(f, given, rough=rough)

    def family(self, f: Node) -> Standard | None:
        return None

    def _is_linear(self, f: Node) -> bool:
        resolved = [branch.standardised.resolve(f) for branch in self.branches]
        return all(is_affine(node, list(filter(is_noise, node.unknowns))) for node in resolved)

    def _share_escaped(self, given: Node) -> float:
        """A bound on the probability, under the condition, of lying outside the box."""
        chance = 1.0 if given is ONE else float(super().mean(given).value)
        if chance and self._escaped > 1e3 * budgets.MASS_BEYOND_BOUNDS * chance:
            raise NoAnswer(_RESTS_ON_BOUNDS)
        return self._escaped / (chance or 1)

    def _widened(self, found: Measured, integrand: Node, given: Node) -> Measured:
        """The moment, with what the integrand may gather outside the box added to its error."""
        share = self._share_escaped(given)
        if op.is_truth(integrand):
            extra = np.array(share)
        elif self._is_linear(integrand) or found.drawn or not share:
            extra = np.array(0.0)
        else:
            extra = np.sqrt(share * super().mean(op.square(integrand), given).value)  # by Cauchy and Schwarz
        lost = ~(extra <= 0.01 * np.abs(found.value) + share) & ~np.isnan(found.value)
        if lost.any() or (np.isnan(found.value).any() and np.isfinite(value_bounds(integrand)).all()):
            return Measured(np.where(lost, np.nan, found.value), found.error, reason=_RESTS_ON_BOUNDS)
        return replace(found, error=found.error + np.nan_to_num(extra + 1e-10 * np.abs(found.value)), closed=None)

    def log_probability(self, event: Node, given: Node = ONE) -> Measured:
        found = super().log_probability(event, given)
        with np.errstate(over="ignore", invalid="ignore"):
            extra = np.nan_to_num(self._share_escaped(given) * np.exp(-found.value), nan=np.inf, posinf=np.inf)
        if (extra > 0.01).any():
            raise NoAnswer(_RESTS_ON_BOUNDS)
        return replace(found, error=found.error + extra, closed=None)

    def log_normaliser(self) -> Measured:
        found = super().log_normaliser()
        return replace(found, error=found.error + self._escaped + 1e-12 * np.abs(found.value), closed=None)
