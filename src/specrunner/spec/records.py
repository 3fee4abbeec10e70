"""A spec as loaded: frozen records in which every part knows its place in the file."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import Field

from specrunner import limits
from specrunner.errors import SpecError
from specrunner.frozen import frozen
from specrunner.language.syntax import Expression
from specrunner.spec import forms
from specrunner.spec.decisions import DECISIONS
from specrunner.spec.forms import (
    EXPRESSION,
    FILLED,
    TEXT,
    Record,
    Text,
    ValueForm,
    choice,
    named,
    number,
    record,
    several,
    whole,
)
from specrunner.spec.outputs import (
    OUTPUTS,
    Output,
    PlotOutput,
    PredictOutput,
    TextOutput,
)
from specrunner.spec.questions import QUESTIONS, Question
from specrunner.spec.sections import NOWHERE, DataFile, Place, Sections, WrittenStatement, data_name
from specrunner.spec.yaml.nodes import Entries, Items, Scalar, YamlNode

METHODS = ("auto", "exact", "quadrature", "mcmc", "pymc")
_RANGE = re.compile(r"range\(\s*(-?\d{1,15})\s*,\s*(-?\d{1,15})\s*\)")
_SEED = whole(0, 2**63 - 1)
_FRACTION = number(0, 1, strict=True)


class Inference(Record):
    """How the posterior is found. `span` is that of the method, where one is written."""

    span: Place = NOWHERE
    method: Annotated[str, choice("methods", METHODS)] = Field(
        default="auto",
        description="How to find the posterior. auto takes the first of exact, quadrature and mcmc that fits. "
        "pymc samples the plain PyMC model.",
    )
    draws: Annotated[int | None, whole(1, limits.DRAWS)] = Field(default=None, description="Draws kept per chain.")
    warmup: Annotated[int | None, whole(0, limits.DRAWS)] = Field(default=None, description="Tuning steps per chain.")
    chains: Annotated[int | None, whole(1, limits.CHAINS)] = Field(default=None, description="The number of chains.")
    target_accept: Annotated[float | None, _FRACTION] = Field(
        default=None, description="The sampler's target acceptance rate. Higher takes smaller steps."
    )
    seed: Annotated[int | None, _SEED] = Field(
        default=None, description="The same spec and seed give the same results."
    )


def _read_inference(node: YamlNode) -> Inference:
    options = node if isinstance(node, Entries) or node.written not in METHODS else forms.as_option("method", node)
    written = options.entries if isinstance(options, Entries) else []
    method = next((value for key, value in written if key.text == "method"), node)
    inference = Inference.read(options, span=method.span)
    for key, value in written:
        if (
            key.text in ("warmup", "target_accept")
            and inference.method in ("exact", "quadrature")
            and not value.is_null
        ):
            message = f"{key.text} tunes the sampler, which the method {inference.method} does not use."
            raise SpecError(key.span, message, "Remove it, or choose the method auto or mcmc.")
    return inference


class Report(Record):
    span: Place = NOWHERE
    level: Annotated[float, _FRACTION] = Field(default=0.95, description="The probability that intervals hold.")
    interval: Annotated[str, choice("intervals", ("hdi", "eti"))] = Field(
        default="hdi", description="Highest-density or equal-tailed intervals."
    )
    digits: Annotated[int | None, whole(1, 15)] = Field(default=None, description="Significant digits shown.")
    template: Annotated[Text | None, TEXT] = Field(
        default=None, description="A Jinja template of your own, by its path."
    )


class Variation(Record):
    """An entry of `exercise.vary`."""

    name: Annotated[str, FILLED]
    span: Place = NOWHERE
    draw: Annotated[Expression, EXPRESSION] = Field(description="A distribution to draw from, or an expression.")
    size: Annotated[Expression | None, EXPRESSION] = Field(
        default=None, description="How many values to draw. Left out: as many as the value replaced."
    )
    round: Annotated[int | None, whole(-15, 15)] = Field(
        default=None, description="Decimal places that the student sees."
    )


def _read_variation(key: Scalar, value: YamlNode) -> Variation:
    options = value if isinstance(value, Entries) else forms.as_option("draw", value)
    return Variation.read(options, name=data_name(key), span=key.span)


_VARY = named(
    "names with distributions", _read_variation, lambda: {"anyOf": [EXPRESSION.schema(), Variation.typed_schema()]}
)


class ExerciseSection(Record):
    span: Place = NOWHERE
    seed: Annotated[int, _SEED] = Field(
        default=0, description="With the student's ID, it fixes that student's variant."
    )
    vary: Annotated[tuple[Variation, ...], _VARY] = Field(
        default=(), description="Data redrawn for each student. Names found only here are hidden truths."
    )
    hide: Annotated[tuple[Text, ...], several(TEXT)] = Field(
        default=(), description="What handouts leave out: priors, derived, likelihood, model, data, or single names."
    )


def _read_exercise(node: YamlNode) -> ExerciseSection:
    exercise = ExerciseSection.read(node, span=node.span)
    if "seed" in exercise.model_fields_set and not exercise.vary:
        hint = "Say under vary which data differ between students. The sampler's seed belongs under inference."
        raise SpecError(node.span, "Nothing varies, so this seed changes nothing.", hint)
    return exercise


class DecisionSections(Sections):
    """All that a scenario may override."""

    decisions: Annotated[tuple[WrittenStatement, ...], DECISIONS] = Field(
        default=(), description="name: [options], range(0, 40) or {between: [0, 20]}, for derived values and questions."
    )


class ScenarioSections(DecisionSections):
    label: Annotated[str, FILLED]


@frozen
class Sweep:
    key: Scalar
    values: tuple[YamlNode, ...]


def _read_sweep(key: Scalar, value: YamlNode) -> Sweep:
    if isinstance(value, Scalar) and (ends := _RANGE.fullmatch(value.text)):
        numbers = range(int(ends[1]), int(ends[2]) + 1)
        if not numbers:
            raise SpecError(value.span, f"range runs upwards, but {ends[2]} is less than {ends[1]}.")
        # One beyond the limit is enough for `expand` to refuse it.
        return Sweep(
            key, tuple(Scalar(value.source, value.start, value.end, str(k)) for k in numbers[: limits.SCENARIOS + 1])
        )
    if not isinstance(value, Items) or not value.items:
        hint = f"Write {key.text}: [1, 5, 10], or {key.text}: range(0, 10) for whole numbers with both ends."
        raise forms.expected("a list of one or more values", value, hint)
    return Sweep(key, tuple(value.items))


_SCENARIOS = named(
    "labels with sections under them",
    lambda key, value: ScenarioSections.read(value, label=key.text, span=key.span),
    lambda: ScenarioSections.typed_schema() | {"type": ["object", "null"]},
)
_SWEEP = named("names with lists of values", _read_sweep, lambda: {"type": ["array", "string"], "minItems": 1})


def _read_packed(key: Scalar, value: YamlNode) -> str:
    """Register an entry of `files` with the spec's source, where `Text.packed` finds it, and return its path."""
    sheets = [(name.text, text) for name, text in value.entries] if isinstance(value, Entries) else [(None, value)]
    key.source.packed[key.text] = {name: forms.WORD.read(text) for name, text in sheets}
    return key.text


PACKED = named("paths with the text of each file", _read_packed, lambda: {"type": ["string", "object"]})


class Spec(DecisionSections):
    """A whole spec, with its base sections as written. `scenarios.expand` gives the models to solve."""

    file: Annotated[str, FILLED]
    folder: Annotated[Path, FILLED]
    source: Annotated[str, FILLED] = Field(repr=False)
    title: Annotated[Text | None, TEXT] = Field(default=None, description="The report's title.")
    description: Annotated[Text | None, TEXT] = Field(
        default=None, description="Markdown, which may show data as {{ n }}."
    )
    inference: Annotated[Inference, ValueForm(_read_inference, Inference.typed_schema)] = Field(
        default_factory=Inference, description="How the posterior is found."
    )
    scenarios: Annotated[tuple[ScenarioSections, ...], _SCENARIOS] = Field(
        default=(),
        description="Variants that run in place of the base, each replacing, adding or (null) removing entries.",
    )
    sweep: Annotated[tuple[Sweep, ...], _SWEEP] = Field(
        default=(), description="name: [values] or range(0, 10): one scenario per value. Several names are crossed."
    )
    outputs: Annotated[tuple[Output, ...] | None, OUTPUTS] = Field(
        default=None, description="What the report holds, in order. Left out: a default that suits the method."
    )
    questions: Annotated[tuple[Question, ...], QUESTIONS] = Field(
        default=(), description="id: query, or under the id: text, answer, points and tolerance."
    )
    report: Annotated[Report, record(Report)] = Field(default_factory=Report, description="How results are shown.")
    exercise: Annotated[ExerciseSection | None, ValueForm(_read_exercise, ExerciseSection.typed_schema)] = Field(
        default=None, description="Gives each student a variant of the data."
    )
    files: Annotated[tuple[str, ...], PACKED] = Field(
        default=(), description="The text of files that the spec names, by path. specrunner pack writes it."
    )

    @property
    def data_files(self) -> list[DataFile]:
        """Every table that the spec names: in its data, its scenarios and its outputs."""
        sections = [self.data, *(scenario.data for scenario in self.scenarios)]
        for output in self.outputs or ():
            if isinstance(output, PredictOutput):
                sections.append(output.data)
            elif isinstance(output, PlotOutput) and output.at:
                sections.append(output.at)
        return [file for section in sections for file in section.files or ()]

    @property
    def files_on_disk(self) -> list[Path]:
        """Where the data files and the template are, except those packed inside the spec."""
        paths = [file.location(self.folder) for file in self.data_files if not file.path.packed]
        template = self.report.template
        return [*paths, self.folder / template.value] if template and not template.packed else paths

    @property
    def texts(self) -> list[Text]:
        """The Markdown that the author wrote: the description, the questions' texts and the text outputs."""
        outputs = [output.text for output in self.outputs or () if isinstance(output, TextOutput)]
        return [text for text in (self.description, *(each.text for each in self.questions), *outputs) if text]
