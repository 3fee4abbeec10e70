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
        from specrunner.spec.problem_sets import ProblemSet, load_spec_or_set

        loaded = load_spec_or_set(path, allow)
        if isinstance(loaded, ProblemSet):
            from specrunner.exercises.homework import homework_of

            shares = loaded.settings_by_problem(settings)
            for problem in homework_of(loaded).problems:
                if shares[problem.name]:
                    problem.check(shares[problem.name])
        elif loaded.exercise:
            from specrunner.exercises.exercise import Exercise

            Exercise(loaded).check(settings)
        else:
            api.check(loaded, set=settings)
    print(f"{path}: no mistakes found")
