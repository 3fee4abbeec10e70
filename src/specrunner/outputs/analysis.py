"""What every output is given: one scenario's model, with its posterior and prior solved on first use."""

from dataclasses import dataclass, replace
from functools import cached_property

from specrunner.backends.progress import Progress, silent
from specrunner.backends.solve import solve, solve_prior
from specrunner.language.syntax import Expression
from specrunner.model.graph import Node
from specrunner.model.lowering import lower
from specrunner.model.prediction import Predictor
from specrunner.model.records import Model
from specrunner.model.scope import Scope
from specrunner.posterior.base import Posterior
from specrunner.spec.records import Inference, Spec


@dataclass(frozen=True, eq=False)
class Analysis:
    """`model` has been through `backends.prepare`; `inference` is the spec's, under the command's overrides."""

    spec: Spec
    model: Model
    inference: Inference
    progress: Progress = silent

    @property
    def name(self) -> str:
        return self.model.scenario.name

    @cached_property
    def posterior(self) -> Posterior:
        return solve(self.model, self.inference, self.progress)

    @cached_property
    def prior(self) -> Posterior:
        """Its queries raise `NoAnswer` where they involve an improper prior."""
        return solve_prior(self.model, self.inference)

    def scope(self) -> Scope:
        """For one question: within it, the same call of `new` or `rep` is the same draw."""
        return replace(self.model.scope, calls=Predictor(self.model).calls())

    def lower(self, expression: Expression) -> Node:
        return lower(expression, self.scope())
