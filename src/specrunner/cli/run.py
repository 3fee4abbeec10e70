"""`specrunner run`."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from specrunner import limits
from specrunner.cli.caps import capped
from specrunner.cli.exits import ANSWERED, INTERRUPTED, WITHHELD, complain, gravest, status_of
from specrunner.cli.options import AllowOption, SetOption, Specs
from specrunner.cli.progress import progress_line
from specrunner.errors import Span, SpecError
from specrunner.report.painter import Painter


@dataclass(frozen=True)
class _Options:
    method: str | None
    seed: int | None
    settings: list[str]
    allow: list[Path]
    student: str | None
    json: bool
    html: bool
    draws: bool


def run(
    specs: Specs,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", readable=False, help="Where to write. [default: reports/NAME]"),
    ] = None,
    method: Annotated[
        Literal["auto", "exact", "quadrature", "mcmc", "pymc"] | None, typer.Option(help="Override the spec's method.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Override the spec's seed.")] = None,
    settings: SetOption = None,
    allow: AllowOption = None,
    student: Annotated[str | None, typer.Option(metavar="ID", help="Use this student's variant of the data.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print results.json, and nothing else.")] = False,
    html: Annotated[bool, typer.Option("--html", help="Also write report.html, which works offline.")] = False,
    draws: Annotated[bool, typer.Option("--draws", help="Write draws.nc in full, under every method.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Run again whenever the spec or its data is saved.")] = False,
) -> None:
    """Solve specs, print their answers and write their reports.

    \b
    Examples:
      specrunner run cheese.yaml
      specrunner run coin.yaml --set n=50 --set 'prior=[2, 2]' --json
      specrunner run cheese.yaml --html --watch
      specrunner run week1/*.yaml -o marked

    \b
    Exit status:
      0 answered; 2 the spec or its data is at fault; 3 answers withheld; 1 our bug
    """
    options = _Options(method, seed, settings or [], allow or [], student, json, html, draws)
    folders = _folders(specs, output)
    try:
        # The painter loads Matplotlib in a second process, while this one imports and solves.
        with Painter(parallel=True) as painter:

            def run_one(spec: Path) -> int:
                work = partial(_run, spec, folders[spec], options, painter)
                return status_of(capped(spec, limits.RUN_SECONDS)(work), spec)

            if watch:
                from specrunner.cli.watch import watch_specs

                watch_specs(list(folders), run_one, options.allow)
            status = gravest([run_one(spec) for spec in folders])
    except KeyboardInterrupt:
        complain("Stopped." if watch else "Interrupted. Earlier reports are as they were.")
        status = ANSWERED if watch else INTERRUPTED
    raise typer.Exit(status)


def _folders(specs: list[Path], output: Path | None) -> dict[Path, Path]:
    """The folder for each spec's report."""
    if output is not None and len(specs) == 1:
        return {specs[0]: output}
    owners: dict[str, Path] = {}
    for spec in specs:
        first = owners.setdefault(spec.stem.casefold(), spec)
        if first != spec:
            message = f"Its report would go to the same folder as that of {first}."
            raise SpecError(Span(str(spec)), message, "Rename one of the two, or run them apart, each with its own -o.")
    return {spec: (output or Path("reports")) / (spec.stem.strip(".") or "spec") for spec in specs}


def _run(spec: Path, folder: Path, options: _Options, painter: Painter) -> int:
    """Solve one spec, write its report and print its answers. Returns the exit status."""
    from specrunner import api

    loaded, change_data = api.load(spec, allow=options.allow), None
    if options.student is not None:
        from specrunner.exercises.exercise import data_of_student

        change_data = data_of_student(loaded, options.student)
    with progress_line() as progress:
        result = api.run(
            loaded,
            change_data=change_data,
            method=options.method,
            seed=options.seed,
            set=options.settings,
            output=folder,
            html=options.html,
            draws=options.draws,
            progress=progress,
            painter=painter,
        )
    report = folder / ("report.html" if options.html else "report.md")
    with suppress(BrokenPipeError):
        print(result.to_json() if options.json else f"{result!r}\n\nReport: {report}\n", end="", flush=True)
    if result.withheld:
        complain(f"{spec}: Answers are withheld, because the draws cannot be trusted. {report} says why.")
    return WITHHELD if result.withheld else ANSWERED
