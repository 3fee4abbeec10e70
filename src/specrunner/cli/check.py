"""`specrunner check`."""

from functools import partial
from pathlib import Path

import typer

from specrunner import limits
from specrunner.cli.caps import capped
from specrunner.cli.exits import gravest, status_of
from specrunner.cli.options import Settings, Specs


def check(specs: Specs, settings: Settings = None) -> None:
    """Find the mistakes in specs and their data, without solving.

    \b
    Example:
      specrunner check week1/*.yaml
    """
    works = {spec: capped(spec, limits.CHECK_SECONDS)(partial(_check, spec, settings or [])) for spec in specs}
    raise typer.Exit(gravest([status_of(work, spec) for spec, work in works.items()]))


def _check(spec: Path, settings: list[str]) -> None:
    from specrunner import api

    if (loaded := api.load(spec)).exercise:
        from specrunner.exercises.exercise import Exercise

        Exercise(loaded).check(settings)
    else:
        api.check(loaded, set=settings)
    print(f"{spec}: no mistakes found")
