"""`specrunner grade`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from specrunner import limits
from specrunner.cli.caps import seconds_allowed
from specrunner.cli.course import Folder, OneSpec, Roster, _folder
from specrunner.cli.exits import complain
from specrunner.cli.options import AllowOption
from specrunner.cli.progress import progress_line


def grade(
    spec: OneSpec,
    submissions: Annotated[
        list[Path],
        typer.Argument(metavar="SUBMISSIONS", readable=False, help="Tables of answers, and students' specs."),
    ],
    roster: Roster = None,
    output: Folder = None,
    id_column: Annotated[str | None, typer.Option("--id", metavar="COLUMN", help="The column of the IDs.")] = None,
    duplicates: Annotated[
        Literal["report", "first", "last"], typer.Option(help="Which of several different answers to mark.")
    ] = "report",
    marks: Annotated[
        Path | None, typer.Option(metavar="FILE", readable=False, help="Your own marks: student, question, points.")
    ] = None,
    gradebook: Annotated[
        Path | None, typer.Option(metavar="FILE", readable=False, help="A Canvas or Moodle export to fill in.")
    ] = None,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="Its column to fill. [default: the title]")] = None,
    allow: AllowOption = None,
) -> None:
    """Mark submissions, with feedback for each student.

    A table has the columns student, question and answer, or is a form's export. A student's own spec is named by
    their ID. The roster defaults to those who were given handouts in the same folder.

    \b
    Examples:
      specrunner grade coin.yaml answers.csv
      specrunner grade hw.yaml returned/* --gradebook canvas.csv
    """
    from specrunner.exercises.grading.command import graded
    from specrunner.exercises.homework import open_homework

    homework, seconds = open_homework(spec, allow or ()), seconds_allowed(limits.SUBMISSION_SECONDS)
    with progress_line() as progress:
        summary, complaints = graded(
            homework,
            submissions,
            output or _folder(spec),
            roster=roster,
            id_column=id_column,
            duplicates=duplicates,
            marks=marks,
            gradebook=gradebook,
            column=column,
            seconds=seconds,
            progress=progress,
        )
    for line in complaints:
        complain(line)
    print(summary)
