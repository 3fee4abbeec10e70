"""The subcommands, and the options that come before them."""

from collections.abc import Sequence
from typing import Annotated

import typer

from specrunner.cli import check, course, grade, new, run, schema
from specrunner.cli.exits import status_of
from specrunner.recursion import deep_recursion

_HELP = """Bayesian analyses from a short YAML spec: exact where the model allows, with the working shown.

\b
Examples:
  specrunner new                 list the examples
  specrunner new cheese          copy one here, with its data
  specrunner run cheese.yaml     write reports/cheese/report.md
"""

app = typer.Typer(
    name="specrunner",
    help=_HELP,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (run.run, check.check, new.new, schema.schema, course.pack, course.handout, grade.grade, course.export):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"specrunner {version('specrunner')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@deep_recursion()
def execute(arguments: Sequence[str]) -> int:
    """Run the command, and give its exit status. A subcommand may simply raise `SpecError`."""
    try:
        return status_of(lambda: app(list(arguments), prog_name="specrunner"))
    except SystemExit as leaving:
        return int(leaving.code or 0)
