"""A spec in any of its forms, to one unsolved analysis for each scenario."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from specrunner.api.given_data import data_of, refuse_unused, with_room_for
from specrunner.backends.preparation.prepare import prepare
from specrunner.backends.progress import Progress, silent
from specrunner.data.datum import Datum
from specrunner.data.load import from_frame
from specrunner.errors import Mistakes, Span, SpecError, listed
from specrunner.language.syntax import Expression
from specrunner.model.build.ordering import mentions
from specrunner.model.build.scenario import build_model, data_needed
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.user_text import words_in
from specrunner.spec.load import load_spec, load_text
from specrunner.spec.records import METHODS, Inference, PlotOutput, PredictOutput, Spec, SummaryOutput, Text, TextOutput
from specrunner.spec.scenarios import Scenario, expand

type Source = str | os.PathLike[str] | Mapping[str, Any] | Spec
type Settings = Mapping[str, Any] | Sequence[str]
type DataChange = Callable[[Scenario, Mapping[str, Datum]], Mapping[str, Datum]]
"""From a scenario and its data as loaded, to the data that it is to use."""


def load(spec: Source) -> Spec:
    """Read a spec from a path, from YAML text or from a dict. Its data files are not opened."""
    if isinstance(spec, Spec):
        return spec
    if isinstance(spec, Mapping):
        return load_text(_as_yaml(spec), "<spec>", Path())
    if isinstance(spec, str) and ("\n" in spec or ": " in spec) and not os.path.isfile(spec):
        return load_text(spec, "<spec>", Path())
    return load_spec(Path(spec))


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
    """Build each scenario's model. Questions and outputs are yet to be checked, and nothing is solved."""
    inference = _inference(spec.inference, method, seed)
    asked = mentions(_expressions(spec))
    shown = [*asked, *(word for text in texts_of(spec) for word in words_in(text))]
    given = {} if data is None else from_frame(data)
    is_table = data is not None and not isinstance(data, Mapping)
    scenarios = expand(with_room_for(given, spec, is_table), _as_settings(settings))
    refuse_unused(given, {name for scenario in scenarios for name in data_needed(scenario, shown)}, is_table)
    mistakes, analyses = Mistakes(), []
    for scenario in scenarios:
        with mistakes.gathering():
            loaded = data_of(scenario, spec.folder, data_needed(scenario, asked), given)
            model = build_model(scenario, change_data(scenario, loaded) if change_data else loaded, shown)
            analyses.append(Analysis(spec, prepare(model), inference, progress))
    # A sweep would otherwise repeat one mistake for each of its values.
    mistakes.found = list({mistake.span: mistake for mistake in reversed(mistakes.found)}.values())
    mistakes.raise_if_any()
    return analyses


def files_of(spec: Spec) -> list[str]:
    """The data files and the template that a spec names, as written: relative to its folder."""
    sections = [spec.data, *(scenario.data for scenario in spec.scenarios)]
    sections += [output.data for output in spec.outputs or () if isinstance(output, PredictOutput)]
    sections += [output.at for output in spec.outputs or () if isinstance(output, PlotOutput) and output.at]
    names = [file.path for section in sections for file in section.files or ()]
    return list(dict.fromkeys(name.value for name in (*names, spec.report.template) if name and not name.packed))


def texts_of(spec: Spec) -> list[Text]:
    outputs = [output.text for output in spec.outputs or () if isinstance(output, TextOutput)]
    return [text for text in (spec.description, *(each.text for each in spec.questions), *outputs) if text]


def _expressions(spec: Spec) -> Iterator[Expression]:
    yield from (question.answer for question in spec.questions)
    for output in spec.outputs or ():
        if isinstance(output, SummaryOutput | PlotOutput):
            yield from output.of or ()
        if isinstance(output, PlotOutput) and output.x:
            yield output.x


def _inference(written: Inference, method: str | None, seed: int | None) -> Inference:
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
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_yaml(value: Any, flow: bool = False) -> str:
    try:
        text = yaml.safe_dump(_plain(value), sort_keys=False, allow_unicode=True, width=2**30, default_flow_style=flow)
    except yaml.YAMLError as error:
        hint = "A spec holds numbers, text, lists and dicts. Pass a DataFrame as data=."
        raise SpecError(Span("<spec>"), f"A {type(error.args[-1]).__name__} cannot be part of a spec.", hint) from None
    return text.removesuffix("...\n")


def _as_settings(settings: Settings) -> list[str]:
    if isinstance(settings, Mapping):
        return [f"{name}={_as_yaml(value, flow=True).strip()}" for name, value in settings.items()]
    return [settings] if isinstance(settings, str) else list(settings)
