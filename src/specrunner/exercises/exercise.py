"""A spec, read once and ready to give any student's models."""

import hashlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath
from typing import Any

from specrunner.api.checking import checked_analyses
from specrunner.api.loading import DataChange, Settings, names_outside_model
from specrunner.backends.preparation.prepare import prepare
from specrunner.data.datum import Datum
from specrunner.errors import Span, SpecError, suggestion
from specrunner.exercises.students import Student, student_of
from specrunner.exercises.variants.draws import Stream
from specrunner.exercises.variants.student_data import varied
from specrunner.exercises.variants.vary import Step, steps_in_order, written_steps
from specrunner.language import syntax
from specrunner.model.build.ordering import mentions, names_of, needs
from specrunner.model.build.row_conditions import section_data
from specrunner.model.build.scenario import build_model, data_needed
from specrunner.outputs.analysis import Analysis
from specrunner.spec.records import Spec
from specrunner.spec.scenarios import Scenario, expand

type Data = Mapping[str, Datum]
type Variant = tuple[Data, ...]
"""The data of each scenario."""

# Whose variant `check` tries, to find the mistakes that every variant has.
ANYONE = Student("example", "example")


class Exercise:
    """Where a student is None, the data are the spec's own."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.asked = mentions(question.answer for question in spec.questions)
        self.mentioned = names_outside_model(spec)
        self._found: dict[Hashable, Any] = {}

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """For what students share."""
        return self._found[key] if key in self._found else self._found.setdefault(key, compute())

    @property
    def title(self) -> str:
        return self.spec.title.value if self.spec.title else PurePath(self.spec.file).stem.strip("<>")

    @property
    def varies(self) -> bool:
        return bool(self.spec.exercise and self.spec.exercise.vary)

    @cached_property
    def scenarios(self) -> tuple[Scenario, ...]:
        return expand(self.spec)

    def check(self, settings: Settings = ()) -> None:
        """Raise for the mistakes that show without solving."""
        if self.varies:
            checked_analyses(self.spec, settings=settings, change_data=self.data_change(ANYONE))
        else:
            checked_analyses(self.spec, settings=settings)

    def data_change(self, student: Student) -> DataChange:
        """For `api.run`."""
        self._refuse_idle_entries()

        def change(scenario: Scenario, loaded: Data) -> Data:
            data = self._with_data_for_vary(scenario, loaded)
            return self._varied(scenario, data, steps_in_order(self.spec, scenario, data), student)

        return change

    def variant(self, student: Student | None) -> Variant:
        return tuple(
            self._varied(scenario, data, steps, student) if student else data
            for scenario, (data, steps) in zip(self.scenarios, self._sources, strict=True)
        )

    def analyses(self, variant: Variant) -> list[Analysis]:
        return [self.analysis(scenario, data) for scenario, data in zip(self.scenarios, variant, strict=True)]

    def analysis(self, scenario: Scenario, data: Data) -> Analysis:
        return Analysis(self.spec, prepare(build_model(scenario, data, self.mentioned)), self.spec.inference)

    def stated(self, scenario: Scenario) -> Scenario:
        """Without the derived values that only `vary` or the outputs use, which may hold truths or answers."""
        lines = (*scenario.priors, *scenario.likelihood)
        used = {*self.asked, *(name for line in lines for name in (*names_of(line), *needs(line)))}
        while more := {name for line in scenario.derived if used & {*names_of(line)} for name in needs(line)} - used:
            used |= more
        return replace(scenario, derived=tuple(line for line in scenario.derived if used & {*names_of(line)}))

    def seen(self, scenario: Scenario, data: Data) -> dict[str, Datum]:
        """The data that the model and the questions use. Students are shown nothing else."""
        used = data_needed(self.stated(scenario), self.asked)
        return {name: datum for name, datum in data.items() if name in used}

    def fingerprint(self, variant: Variant) -> str:
        """The same for two variants exactly when their students see the same data."""
        digest = hashlib.sha256()
        for scenario, data in zip(self.scenarios, variant, strict=True):
            for name, datum in sorted(self.seen(scenario, data).items()):
                digest.update(ascii((name, datum.values.tolist())).encode())
        return digest.hexdigest()[:32]

    @cached_property
    def _sources(self) -> list[tuple[Data, list[Step]]]:
        loaded = [
            self._with_data_for_vary(each, section_data(each.data, self.spec.folder, data_needed(each, self.asked)))
            for each in self.scenarios
        ]
        return [
            (data, steps_in_order(self.spec, each, data)) for each, data in zip(self.scenarios, loaded, strict=True)
        ]

    def _with_data_for_vary(self, scenario: Scenario, loaded: Data) -> Data:
        """A file's columns are found in any letter case only if they are asked for."""
        wanted = [name for step in written_steps(self.spec) for name in step.needs if name not in loaded]
        data = section_data(scenario.data, self.spec.folder, data_needed(scenario, [*self.asked, *wanted]))
        return {**loaded, **{name: datum for name, datum in data.items() if name in wanted}}

    def _varied(self, scenario: Scenario, data: Data, steps: list[Step], student: Student) -> Data:
        if not (self.spec.exercise and steps):
            return data
        observed = [name for statement in scenario.likelihood for name in names_of(statement)]
        return varied(data, steps, observed, Stream((self.spec.exercise.seed, student.identity)))

    def _refuse_idle_entries(self) -> None:
        """A misspelt name would be a hidden truth, and leave everyone with the same data."""
        steps = [step for _, own in self._sources for step in own]
        shown = {step.name for step in steps if step.is_data}
        statements = (statement for each in self.scenarios for statement in (*each.priors, *each.derived))
        defined = {name for statement in statements for name in names_of(statement)}
        used = {name for step in steps for name in step.needs if name != step.name}
        for step in (step for step in steps if step.name not in shown and not step.derived):
            for part in (part for question in self.spec.questions for part in question.answer.walk()):
                if part == syntax.Name(step.name) and step.name not in defined:
                    hint = "For students to see it, give it a value under data as well."
                    raise SpecError(part.span, f"{step.name} is a hidden truth, so no question can use it.", hint)
            if step.name not in used:
                hint = suggestion(step.name, self._sources[0][0], "data")
                raise SpecError(step.span, f"{step.name} is not data, and nothing under vary uses it.", hint)


def data_of_student(spec: Spec, written: str) -> DataChange:
    if not (exercise := Exercise(spec)).varies:
        hint = "Say which data vary, as in\nexercise:\n  vary:\n    y: Binomial(n, 0.3)"
        raise SpecError(spec.span, "Nothing varies in this spec, so no student has a variant.", hint)
    return exercise.data_change(student_of(written, Span("--student")))
