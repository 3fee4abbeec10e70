"""What every output is given: one scenario's model, with its posterior and prior solved on first use."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from specrunner.backends.progress import Progress, silent
from specrunner.errors import SpecError
from specrunner.graph.nodes import Node
from specrunner.language.syntax import Expression
from specrunner.model.expressions.lowering import lower
from specrunner.model.expressions.scope import Scope
from specrunner.model.prediction.predictor import Predictor
from specrunner.model.records import Model
from specrunner.posterior.interface import Posterior
from specrunner.spec.records import Inference, Spec

if TYPE_CHECKING:
    from specrunner.backends.mcmc.posterior import Sampled


@dataclass(frozen=True, eq=False)
class Analysis:
    """`model` has been through `backends.prepare`; `inference` is the spec's, under the command's overrides."""

    spec: Spec
    model: Model
    inference: Inference
    progress: Progress = silent
    _found: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def name(self) -> str:
        return self.model.scenario.name

    @cached_property
    def posterior(self) -> Posterior:
        from specrunner.backends.choose import solve

        return solve(self.model, self.inference, self.progress)

    @property
    def sampled(self) -> "Sampled | None":
        """The posterior, if it came from a sampler."""
        return cast("Sampled", self.posterior) if self.posterior.chains else None

    @cached_property
    def prior(self) -> Posterior:
        """Its queries raise `NoAnswer` where they involve an improper prior."""
        from specrunner.backends.choose import solve_prior

        return solve_prior(self.model, self.inference)

    def scope(self) -> Scope:
        """For one question: within it, the same call of `new` or `rep` is the same draw."""
        return replace(self.model.scope, calls=Predictor(self.model).calls(), requirements=[])

    def lower(self, expression: Expression) -> Node:
        return lower(expression, self.scope())

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """For what both the report and results.json need."""
        if key not in self._found:
            self._found[key] = compute()
        return self._found[key]


def wherever_possible[T](analyses: Sequence[Analysis], attempt: Callable[[Analysis], T]) -> dict[Analysis, T]:
    """What `attempt` gives for each scenario that has all it needs. It is a mistake only if none has."""
    found: dict[Analysis, T] = {}
    failures: list[SpecError] = []
    for analysis in analyses:
        try:
            found[analysis] = attempt(analysis)
        except SpecError as error:
            failures.append(error)
    if failures and not found:
        # A scenario that has the names shows the real mistake.
        raise min(failures, key=lambda error: error.mistakes[0].message.endswith("is not defined."))
    return found
