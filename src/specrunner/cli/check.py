"""`specrunner check`."""

from functools import partial
from pathlib import Path

import typer

from specrunner import limits
from specrunner.cli.caps import capped
from specrunner.cli.exits import gravest, status_of
from specrunner.cli.options import AllowOption, SetOption, Specs


def check(specs: Specs, settings: SetOption = None, allow: AllowOption = None) -> None:
    """Find the mistakes in specs and their data, without solving.

    \b
    Example:
      specrunner check week1/*.yaml
    """
    statuses = [status_of(partial(_check, spec, settings or [], allow or []), spec) for spec in dict.fromkeys(specs)]
    raise typer.Exit(gravest(statuses))


def _check(path: Path, settings: list[str], allow: list[Path]) -> None:
    with capped(path, limits.CHECK_SECONDS):
        from specrunner import api

        spec = api.load(path, allow=allow)
        if spec.exercise:
            from specrunner.exercises.exercise import Exercise

            Exercise(spec).check(settings)
        else:
            api.check(spec, set=settings)
    print(f"{path}: no mistakes found")
