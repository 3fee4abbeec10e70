"""What every output is given: one scenario's model, with its posterior and prior solved on first use."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import field, replace
from functools import cached_property
from typing import Any, Literal

from specrunner.backends.progress import Progress, silent
from specrunner.errors import SpecError
from specrunner.frozen import frozen
from specrunner.graph.nodes import ZERO, Node
from specrunner.language.syntax import Expression
from specrunner.model.expressions.lowering import lower
from specrunner.model.expressions.scope import Scope
from specrunner.model.prediction.predictor import Predictor
from specrunner.model.records import Model
from specrunner.model.symmetry import Symmetry, label_symmetries
from specrunner.outputs.results import ReportSettings
from specrunner.posterior.interface import Posterior
from specrunner.spec.records import Inference, Spec


@frozen(eq=False)
class Analysis:
    """One scenario. `model` has been prepared for solving, and `inference` includes the command's overrides."""

    spec: Spec
    model: Model
    inference: Inference
    progress: Progress = silent
    _computed: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def name(self) -> str:
        return self.model.scenario.name

    @property
    def settings(self) -> ReportSettings:
        report = self.spec.report
        interval: Literal["hdi", "eti"] = "hdi" if report.interval == "hdi" else "eti"
        return ReportSettings(report.level, interval, report.digits or ReportSettings.digits)

    @property
    def has_data(self) -> bool:
        """Whether any value was observed; if not, the posterior is the prior."""
        return any(line.counted(ZERO).size for line in self.model.observations)

    @cached_property
    def posterior(self) -> Posterior:
        from specrunner.backends.choose import solve

        posterior = solve(self.model, self.inference, self.progress)
        # Chains sort their own draws, before they are judged.
        return posterior if posterior.chains else self._with_components_in_order(posterior)

    @cached_property
    def prior(self) -> Posterior:
        """The distribution before the data. Its queries raise `NoAnswer` where they involve an improper prior."""
        from specrunner.backends.choose import solve_prior

        return self._with_components_in_order(solve_prior(self.model, self.inference))

    @cached_property
    def symmetries(self) -> list[Symmetry]:
        """The mixtures whose components can swap labels, and so are put in order."""
        return label_symmetries(self.model)

    def _with_components_in_order(self, source: Posterior) -> Posterior:
        from specrunner.posterior.relabelled import Relabelled

        return Relabelled(source, self.model, self.symmetries) if self.symmetries else source

    def scope(self) -> Scope:
        """A fresh scope for one question, within which the same call of `new` or `rep` is the same draw."""
        scope = self.model.scope
        return replace(scope, calls={**scope.calls, **Predictor(self.model).calls()}, requirements=[])

    def lower(self, expression: Expression) -> Node:
        return lower(expression, self.scope())

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result of `compute`, which is kept under `key`, since both the report and results.json may need it."""
        if key not in self._computed:
            self._computed[key] = compute()
        return self._computed[key]


def wherever_possible[Case, T](cases: Iterable[Case], attempt: Callable[[Case], T]) -> dict[Case, T]:
    """What `attempt` gives for each case, such as a scenario, that it suits. It is a mistake only if it suits none."""
    results: dict[Case, T] = {}
    failures: list[SpecError] = []
    for case in cases:
        try:
            results[case] = attempt(case)
        except SpecError as error:
            failures.append(error)
    if failures and not results:
        # A scenario that has the names shows the real mistake.
        raise min(failures, key=lambda error: error.mistakes[0].message.endswith("is not defined."))
    return results
