"""`specrunner run`."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from json import dumps, loads
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from specrunner import limits
from specrunner.cli.caps import capped
from specrunner.cli.exits import ANSWERED, INTERRUPTED, WITHHELD, complain, gravest, status_of
from specrunner.cli.options import AllowOption, PdfOption, SetOption, Specs
from specrunner.cli.progress import progress_line
from specrunner.errors import Span, SpecError
from specrunner.frozen import frozen
from specrunner.report.painter import Painter

if TYPE_CHECKING:
    from specrunner.api import Result
    from specrunner.spec.problem_sets import ProblemSet
    from specrunner.spec.records import Spec


@frozen
class _Options:
    method: str | None
    seed: int | None
    settings: list[str]
    allow: list[Path]
    student: str | None
    json: bool
    html: bool
    pdf: bool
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
    pdf: PdfOption = False,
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
    options = _Options(method, seed, settings or [], allow or [], student, json, html, pdf, draws)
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


def _run(path: Path, folder: Path, options: _Options, painter: Painter) -> int:
    """Solve one spec or problem set, write the reports and print the answers. Returns the exit status."""
    from specrunner.spec.problem_sets import ProblemSet, load_spec_or_set

    loaded = load_spec_or_set(path, options.allow)
    if options.pdf:
        from specrunner.report.pdf import installed_browser

        installed_browser()
    if isinstance(loaded, ProblemSet):
        return _run_set(loaded, folder, options, painter)
    result = _solved(loaded, folder, options, painter)
    if options.json:
        _say(result.to_json())
    return _told(result, folder, options)


def _run_set(problems: "ProblemSet", folder: Path, options: _Options, painter: Painter) -> int:
    """Each problem's report goes into a folder of its name. The JSON is one mapping, by those names."""
    shares, stored = problems.settings_by_problem(options.settings), {}
    statuses: list[int] = []
    varying = [name for name, spec in problems.specs.items() if spec.exercise and spec.exercise.vary]
    for name, spec in problems.specs.items():
        own = replace(
            options, settings=shares[name], student=options.student if name in varying or not varying else None
        )
        result = _solved(spec, folder / name, own, painter)
        stored[name] = loads(result.to_json())
        statuses.append(_told(result, folder / name, options, before="\n" if statuses else ""))
    if options.json:
        _say(dumps(stored, indent=2, ensure_ascii=False) + "\n")
    return gravest(statuses)


def _solved(spec: "Spec", folder: Path, options: _Options, painter: Painter) -> "Result":
    from specrunner import api

    change_data = None
    if options.student is not None:
        from specrunner.exercises.exercise import data_of_student

        change_data = data_of_student(spec, options.student)
    with progress_line() as progress:
        return api.run(
            spec,
            change_data=change_data,
            method=options.method,
            seed=options.seed,
            set=options.settings,
            output=folder,
            html=options.html,
            pdf=options.pdf,
            draws=options.draws,
            progress=progress,
            painter=painter,
        )


def _told(result: "Result", folder: Path, options: _Options, before: str = "") -> int:
    """Print the answers, unless JSON is wanted, and where the report is. Returns the exit status."""
    report = folder / f"report.{'pdf' if options.pdf else 'html' if options.html else 'md'}"
    if not options.json:
        _say(f"{before}{result!r}\n\nReport: {report}\n")
    if result.withheld:
        complain(f"{result.spec.file}: Answers are withheld, because the draws cannot be trusted. {report} says why.")
    return WITHHELD if result.withheld else ANSWERED


def _say(text: str) -> None:
    with suppress(BrokenPipeError):
        print(text, end="", flush=True)
