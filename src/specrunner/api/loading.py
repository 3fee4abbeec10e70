"""A spec in any of its forms, to one unsolved analysis for each scenario."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import yaml

from specrunner.api.given_data import GivenData
from specrunner.backends.preparation.prepare import prepare
from specrunner.backends.progress import Progress, silent
from specrunner.data.datum import Datum
from specrunner.errors import Mistakes, Span, SpecError, listed
from specrunner.language.syntax import Expression
from specrunner.model.build.ordering import mentions
from specrunner.model.build.scenario import build_model, data_needed
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.description.user_text import words_in
from specrunner.recursion import deep_recursion
from specrunner.spec.access import Folders
from specrunner.spec.load import load_spec, load_text
from specrunner.spec.outputs import PlotOutput, SamplerOutput, SummaryOutput
from specrunner.spec.records import METHODS, Inference, Spec
from specrunner.spec.scenarios import Scenario, expand
from specrunner.spec.sections import DataFile, DataSection

type SpecSource = str | os.PathLike[str] | Mapping[str, Any] | Spec
type Settings = Mapping[str, Any] | Sequence[str]
type DataChange = Callable[[Scenario, Mapping[str, Datum]], Mapping[str, Datum]]
"""From a scenario and its data as loaded, to the data that it is to use."""


@deep_recursion()
def load(spec: SpecSource, *, allow: Folders = ()) -> Spec:
    """Read a spec from a path, from YAML text or from a dict. Its data files are not opened.

    A spec file may name data only near itself, or in the folders of `allow`. Text and dicts may name any.
    """
    if isinstance(spec, Spec):
        return spec
    if isinstance(spec, Mapping):
        return load_text(_as_yaml(spec), "<spec>", Path())
    if isinstance(spec, str) and ("\n" in spec or ": " in spec) and not os.path.isfile(spec):
        return load_text(spec, "<spec>", Path())
    return load_spec(Path(spec), allow)


def analyses_of(
    spec: Spec,
    *,
    data: Any = None,
    method: str | None = None,
    seed: int | None = None,
    settings: Settings = (),
    change_data: DataChange | None = None,
    progress: Progress = silent,
) -> list[Analysis]:
    """An analysis for each scenario, with its model built. Its questions are unchecked, and nothing is solved."""
    inference = _inference(spec.inference, method, seed)
    asked, mentioned = mentions(_asked_expressions(spec)), names_outside_model(spec)
    given = GivenData(data, spec)
    scenarios = expand(given.spec_with_placeholders(), _as_settings(settings))
    used = {name for scenario in scenarios for name in data_needed(scenario, mentioned)}
    given.refuse_unused(used)
    _refuse_misplaced_file_options(spec.data, used)
    mistakes, analyses = Mistakes(), []
    for scenario in scenarios:
        with mistakes.gathering():
            loaded = given.scenario_data(scenario, data_needed(scenario, asked))
            model = build_model(scenario, change_data(scenario, loaded) if change_data else loaded, mentioned)
            analyses.append(Analysis(spec, prepare(model), inference, progress))
    # A sweep would otherwise repeat one mistake for each of its values.
    mistakes.found = list({mistake.span: mistake for mistake in reversed(mistakes.found)}.values())
    mistakes.raise_if_any()
    return analyses


def names_outside_model(spec: Spec) -> list[str]:
    """The names that the questions, the outputs, the texts and the files' conditions use."""
    in_texts = [word for text in spec.texts for word in words_in(text)]
    in_conditions = [name for file in spec.data_files for name in file.names_in_where]
    return [*mentions(_asked_expressions(spec)), *in_texts, *in_conditions]


def _refuse_misplaced_file_options(section: DataSection, used: set[str]) -> None:
    """Raise for an option such as `labels` that stands beside `file`, where it is a value that nothing uses."""
    for name, value in section.values.items():
        if section.files and name in DataFile.written_keys() and name not in used:
            hint = f"An option goes with its file, once: file: {{path: {section.files[0].path.value}, {name}: ...}}."
            raise SpecError(value.span, f"Here {name} is a value that nothing uses, not an option of a file.", hint)


def _asked_expressions(spec: Spec) -> Iterator[Expression]:
    yield from (question.answer for question in spec.questions)
    for output in spec.outputs or ():
        if isinstance(output, SummaryOutput | PlotOutput):
            yield from output.of or ()
        if isinstance(output, PlotOutput) and output.x:
            yield output.x
        if isinstance(output, SamplerOutput):
            yield from (expression for _, expression in (*output.proposal, *output.start))


def _inference(written: Inference, method: str | None, seed: int | None) -> Inference:
    """The spec's settings, under the caller's method and seed."""
    if method is not None and method not in METHODS:
        raise SpecError(Span("--method"), f"There is no method {method}.", f"Write {listed(METHODS, 'or')}.")
    if seed is not None and not (hasattr(seed, "__index__") and 0 <= seed < 2**63):
        raise SpecError(Span("--seed"), f"The seed must be a whole number, zero or more, but is {seed}.")
    changes = {"method": method, "seed": None if seed is None else int(seed)}
    return written.model_copy(update={key: value for key, value in changes.items() if value is not None})


def _plain(value: Any) -> Any:
    """Arrays, NumPy's numbers, tuples and paths as what YAML can hold."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, list | tuple | range):
        return [*map(_plain, value)]
    if isinstance(value, Fraction):
        return str(value) if value.denominator > 1 else int(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_yaml(value: Any, flow: bool = False) -> str:
    try:
        text = yaml.safe_dump(_plain(value), sort_keys=False, allow_unicode=True, width=2**30, default_flow_style=flow)
    except yaml.YAMLError as error:
        hint = "A spec holds numbers, text, lists and dicts. Pass a DataFrame as data=."
        raise SpecError(Span("<spec>"), f"A {type(error.args[-1]).__name__} cannot be part of a spec.", hint) from None
    return text.removesuffix("...\n")


def _as_settings(settings: Settings) -> list[str]:
    """The settings as `name=value` texts."""
    if isinstance(settings, Mapping):
        return [f"{name}={_as_yaml(value, flow=True).strip()}" for name, value in settings.items()]
    return [settings] if isinstance(settings, str) else list(settings)
