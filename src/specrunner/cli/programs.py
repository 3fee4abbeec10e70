"""`specrunner export --to pymc` and `--to stan`."""

from collections.abc import Sequence
from pathlib import Path

import typer

from specrunner.api.loading import analyses_of, load
from specrunner.backends.programs.program import Language, exported_program
from specrunner.backends.programs.pymc_script import PyMCScript
from specrunner.backends.programs.stan_program import StanProgram
from specrunner.errors import Span, SpecError, listed
from specrunner.model.records import Model
from specrunner.report.publish import publish
from specrunner.spec.access import Folders

_SUFFIXES = {"pymc": ".py", "stan": ".stan"}


def export_program(spec: Path, language: Language, output: Path | None, scenario: str | None, allow: Folders) -> None:
    """Write the model's program, and Stan's data beside it. To `-`, the program alone goes to standard output."""
    path = output or Path(f"{spec.stem}_model{_SUFFIXES[language]}")
    if str(path) != "-" and path.suffix != _SUFFIXES[language]:
        hint = f"Write -o model{_SUFFIXES[language]}."
        raise SpecError(Span(str(path)), f"The file's name must end in {_SUFFIXES[language]}.", hint)
    program = exported_program(_chosen([analysis.model for analysis in analyses_of(load(spec, allow=allow))], scenario))
    if language == "pymc":
        texts = {path.name: PyMCScript(program).text()}
    else:
        stan = StanProgram(program)
        texts = {path.name: stan.text(), f"{path.stem}.json": stan.data_json()}
    if str(path) == "-":
        typer.echo(texts[path.name], nl=False)
        return
    publish(path.parent, {name: text.encode() for name, text in texts.items()}, owner=f"file {path.name}")
    print(f"Wrote {listed(str(path.parent / name) for name in texts)}.")


def _chosen(models: Sequence[Model], scenario: str | None) -> Model:
    """The model of the scenario with this name, in which spaces do not count; or the only one."""
    if len(models) == 1 and scenario is None:
        return models[0]
    names = [model.scenario.name for model in models]
    for plain in (str, lambda name: name.replace(" ", "")):
        if scenario is not None and plain(scenario) in map(plain, names):
            return models[[*map(plain, names)].index(plain(scenario))]
    if len(models) == 1:
        raise SpecError(Span("--scenario"), "This spec has only one scenario.", "Leave out --scenario.")
    message = f"There is no scenario {scenario}." if scenario else "A program is one model, and this spec has several."
    quoted = [f'"{name}"' for name in names[:8]] + ["another"] * (len(names) > 8)
    raise SpecError(Span("--scenario"), message, f"Choose with --scenario: {listed(quoted, 'or')}.")
