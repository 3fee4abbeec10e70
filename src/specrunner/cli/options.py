"""Arguments that several subcommands share."""

from pathlib import Path
from typing import Annotated

import typer

Specs = Annotated[list[Path], typer.Argument(metavar="SPEC", help="One or more YAML files.", readable=False)]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Replace a data value. It may be given several times."),
]
PdfOption = Annotated[bool, typer.Option("--pdf", help="Also print the HTML, through Chrome, Edge or Chromium.")]
AllowOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--allow", metavar="DIR", readable=False, help="Let specs read data in this folder too. It may be repeated."
    ),
]
