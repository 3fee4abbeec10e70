"""A spec, read once and ready to give any student's models."""

import hashlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path, PurePath
from typing import Any

from specrunner.api.checking import checked_analyses
from specrunner.api.loading import DataChange, Settings, names_outside_model
from specrunner.backends.preparation.prepare import prepare
from specrunner.data.datum import Datum
from specrunner.errors import Span, SpecError, suggestion
from specrunner.exercises import hiding
from specrunner.exercises.students import Student, student_of
from specrunner.exercises.variants.draws import Stream
from specrunner.exercises.variants.student_data import varied
from specrunner.exercises.variants.vary import VaryEntry, entries_in_order, written_entries
from specrunner.language import syntax
from specrunner.model.build.ordering import mentions, names_of
from specrunner.model.build.row_conditions import section_data
from specrunner.model.build.scenario import build_model, data_needed
from specrunner.outputs.analysis import Analysis
from specrunner.spec.load import load_text
from specrunner.spec.records import Spec
from specrunner.spec.scenarios import Scenario, expand

type Data = Mapping[str, Datum]
type Variant = tuple[Data, ...]
"""The data of each scenario."""

# Whose variant `check` tries, to find the mistakes that every variant has.
ANYONE = Student("example", "example")
_MOST_VALUES_KEPT = 1000


class Exercise:
    """A spec with its data loaded, which gives any student's variant. The student None has the spec's own data.

    In a problem set it has a `name`, and its `position` from 0.
    """

    def __init__(self, spec: Spec, name: str = "", position: int = 0) -> None:
        self.spec, self.name, self.position = spec, name, position
        self.asked = mentions(question.answer for question in spec.questions)
        self.mentioned = names_outside_model(spec)
        self.hidden = hiding.hidden_words(spec)
        self._shared: dict[Hashable, Any] = {}
        self._variants: dict[Student | None, Variant] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process reads the spec's text again, once."""
        return _read_again, (self.spec.source, self.spec.file, self.spec.folder, self.name, self.position)

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result of `compute`, which is called once for each key, whichever student asks."""
        return self._shared[key] if key in self._shared else self._shared.setdefault(key, compute())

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
        checked_analyses(self.spec, settings=settings, change_data=self.data_change(ANYONE) if self.varies else None)
        if self.hidden:
            hiding.refuse_idle_words(self.spec, self.scenarios, (name for data, _ in self._sources for name in data))

    def data_change(self, student: Student) -> DataChange:
        """A function from a scenario and its loaded data to this student's data."""
        self._refuse_idle_entries()

        def change(scenario: Scenario, loaded: Data) -> Data:
            data = self._with_data_for_vary(scenario, loaded)
            return self._varied(scenario, data, entries_in_order(self.spec, scenario, data), student)

        return change

    def variant(self, student: Student | None) -> Variant:
        """The student's data in each scenario. Small ones are kept, since most commands need them twice."""
        variant = self._variants.get(student) or tuple(
            self._varied(scenario, data, entries, student) if student else data
            for scenario, (data, entries) in zip(self.scenarios, self._sources, strict=True)
        )
        if sum(datum.values.size for data in variant for datum in data.values()) <= _MOST_VALUES_KEPT:
            self._variants[student] = variant
        return variant

    def analyses(self, variant: Variant) -> list[Analysis]:
        return [self.analysis(scenario, data) for scenario, data in zip(self.scenarios, variant, strict=True)]

    def analysis(self, scenario: Scenario, data: Data) -> Analysis:
        return Analysis(self.spec, prepare(build_model(scenario, data, self.mentioned)), self.spec.inference)

    def stated(self, scenario: Scenario) -> Scenario:
        """The scenario without derived values that only `vary` or outputs use, which may hold truths or answers."""
        return replace(hiding.with_used_derived(scenario, self.asked), estimated={})

    def seen(self, scenario: Scenario, data: Data) -> dict[str, Datum]:
        """The data that the model and the questions use. Students are shown nothing else."""
        used = data_needed(self.stated(scenario), self.asked)
        return {name: datum for name, datum in data.items() if name in used}

    def shown(self, scenario: Scenario, data: Data) -> dict[str, Datum]:
        """Those of the `seen` data that `exercise.hide` leaves."""
        seen = self.seen(scenario, data)
        return hiding.shown_data(self.stated(scenario), self.hidden, self.asked, seen) if self.hidden else seen

    def hides_statements(self, scenario: Scenario) -> bool:
        stated = self.stated(scenario)
        return hiding.shown_statements(stated, self.hidden, self.asked) != stated

    def fingerprint_of(self, student: Student | None) -> str:
        return self.fingerprint(self.variant(student))

    def fingerprint(self, variant: Variant) -> str:
        """A hash that is the same for two variants exactly when their students see the same data."""
        digest = hashlib.sha256()
        for scenario, data in zip(self.scenarios, variant, strict=True):
            for name, datum in sorted(self.seen(scenario, data).items()):
                digest.update(ascii((name, datum.values.tolist())).encode())
        return digest.hexdigest()[:32]

    def digest(self, variant: Variant) -> str:
        """A hash of all the variant's data, also those that only texts and outputs use: equal ones read the same."""
        values = [(name, datum.values.tolist()) for data in variant for name, datum in sorted(data.items())]
        return hashlib.sha256(ascii(values).encode()).hexdigest()

    @cached_property
    def _sources(self) -> list[tuple[Data, list[VaryEntry]]]:
        """For each scenario, the spec's own data and the entries of `vary` that apply to them."""
        sources: list[tuple[Data, list[VaryEntry]]] = []
        for scenario in self.scenarios:
            loaded = section_data(scenario.data, self.spec.folder, data_needed(scenario, self.asked))
            data = self._with_data_for_vary(scenario, loaded)
            sources.append((data, entries_in_order(self.spec, scenario, data)))
        return sources

    def _with_data_for_vary(self, scenario: Scenario, loaded: Data) -> Data:
        """The loaded data, and the columns that only `vary` uses, which must be asked for to match in any case."""
        wanted = [name for entry in written_entries(self.spec) for name in entry.needs if name not in loaded]
        data = section_data(scenario.data, self.spec.folder, data_needed(scenario, [*self.asked, *wanted]))
        return {**loaded, **{name: datum for name, datum in data.items() if name in wanted}}

    def _varied(self, scenario: Scenario, data: Data, entries: list[VaryEntry], student: Student) -> Data:
        if not (self.spec.exercise and entries):
            return data
        observed = [name for statement in scenario.likelihood for name in names_of(statement)]
        return varied(data, entries, observed, Stream((self.spec.exercise.seed, student.identity)))

    def _refuse_idle_entries(self) -> None:
        """Raise for an entry of `vary` that changes no data, as a misspelt name would not, or that a question uses."""
        entries = [entry for _, own in self._sources for entry in own]
        shown = {entry.name for entry in entries if entry.is_data}
        statements = (statement for each in self.scenarios for statement in (*each.priors, *each.derived))
        defined = {name for statement in statements for name in names_of(statement)}
        used = {name for entry in entries for name in entry.needs if name != entry.name}
        for entry in (entry for entry in entries if entry.name not in shown and not entry.derived):
            for part in (part for question in self.spec.questions for part in question.answer.walk()):
                if part == syntax.Name(entry.name) and entry.name not in defined:
                    hint = "For students to see it, give it a value under data as well."
                    raise SpecError(part.span, f"{entry.name} is a hidden truth, so no question can use it.", hint)
            if entry.name not in used:
                hint = suggestion(entry.name, self._sources[0][0], "data")
                raise SpecError(entry.span, f"{entry.name} is not data, and nothing under vary uses it.", hint)


@cache
def _read_again(text: str, file: str, folder: Path, name: str, position: int) -> Exercise:
    return Exercise(load_text(text, file, folder), name, position)


def data_of_student(spec: Spec, written: str) -> DataChange:
    """The `change_data` of `api.run` that gives this student's variant."""
    exercise = Exercise(spec)
    if not exercise.varies:
        hint = "Say which data vary, as in\nexercise:\n  vary:\n    y: Binomial(n, 0.3)"
        raise SpecError(spec.span, "Nothing varies in this spec, so no student has a variant.", hint)
    return exercise.data_change(student_of(written, Span("--student")))
