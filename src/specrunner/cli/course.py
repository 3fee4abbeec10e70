"""`specrunner handout`, `grade`, `export` and `pack`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from specrunner.cli.exits import complain
from specrunner.cli.options import AllowOption, PdfOption
from specrunner.cli.progress import progress_line
from specrunner.errors import Span, SpecError, listed

if TYPE_CHECKING:
    from specrunner.exercises.grading.submissions import Problem
    from specrunner.exercises.homework import Homework
    from specrunner.exercises.students import Student

_PROBLEMS_SHOWN, _VARIANTS = 20, 20

OneSpec = Annotated[Path, typer.Argument(metavar="SPEC", help="A spec, or a problem set.", readable=False)]
Roster = Annotated[
    Path | None, typer.Option(metavar="FILE", readable=False, help="A table with the IDs in a column student.")
]
Folder = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="DIR", readable=False, help="Where to write. [default: exercises/NAME]"),
]
File = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", readable=False, help="Where to write.")]


def handout(
    spec: OneSpec, roster: Roster = None, output: Folder = None, pdf: PdfOption = False, allow: AllowOption = None
) -> None:
    """Write each student's problem and worked solution.

    Every variant is solved first. Without a roster there is one handout, with the spec's own data.

    \b
    Example:
      specrunner handout coin.yaml --roster roster.csv
    """
    from specrunner.exercises.handouts.hand_out import hand_out
    from specrunner.report.pdf import installed_browser

    homework, students = _opened(spec, roster, allow)
    folder = output or _folder(spec)
    if pdf:
        installed_browser()
    with progress_line() as progress:
        sharing = hand_out(homework, students, folder, progress, pdf)
    print(f"{_count(len(students or [None]), 'handout')}: {folder / 'handouts'}", *sharing, sep="\n  ")
    if homework.varies and not students:
        complain("There is no roster, so this handout has the spec's own data. For variants, give one with --roster.")
    print(f"Solutions, not for students: {folder / 'solutions'}")


def grade(
    spec: OneSpec,
    submissions: Annotated[
        list[Path], typer.Argument(metavar="SUBMISSIONS", readable=False, help="Tables of the students' answers.")
    ],
    roster: Roster = None,
    output: Folder = None,
    duplicates: Annotated[
        Literal["report", "first", "last"], typer.Option(help="Which of several different answers to mark.")
    ] = "report",
    allow: AllowOption = None,
) -> None:
    """Mark submissions, with feedback for each student.

    A table has the columns student, question and answer, or student and one for each question. The roster defaults
    to those who were given handouts in the same folder.

    \b
    Examples:
      specrunner grade coin.yaml answers.csv
      specrunner grade coin.yaml returned/*.answers.csv
    """
    from specrunner.exercises.grading import grade as grading
    from specrunner.exercises.grading import gradebook

    homework, students = _opened(spec, roster, allow)
    exercise, folder = homework.problems[0], output or _folder(spec)
    with progress_line() as progress:
        grades = grading.grade(exercise, submissions, folder, students, duplicates, progress)
    gradebook.write_grades(exercise, grades, folder)
    for problem in grades.problems[:_PROBLEMS_SHOWN]:
        complain(_problem_line(problem))
    for note in grades.notes:
        complain(note)
    points = [gradebook.earned(marks, grades.items) for marks in grades.marks.values()]
    mean = f", mean {sum(points) / len(points):.3g} of {gradebook.possible(grades.items):g}" if points else ""
    print(f"{_count(len(points), 'student')}{mean}: {folder / 'grades.csv'}\nFeedback: {folder / 'feedback'}")
    if kinds := Counter(problem.kind for problem in grades.problems):
        print(f"To look at ({listed(f'{count} {kind}' for kind, count in kinds.items())}): {folder / 'problems.csv'}")


def export(
    spec: OneSpec,
    to: Annotated[
        Literal["moodle", "canvas", "pymc", "stan"],
        typer.Option(help="Moodle XML, a QTI 1.2 zip for Canvas, a PyMC script, or a Stan program with its data."),
    ],
    output: File = None,
    variants: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=1000, help=f"How many variants to draw. [default: {_VARIANTS}]"),
    ] = None,
    roster: Roster = None,
    scenario: Annotated[str | None, typer.Option(metavar="NAME", help="Whose model to write, of several.")] = None,
    allow: AllowOption = None,
) -> None:
    """Write a pool for Moodle or Canvas, or the model as code.

    With a roster, the pool holds those students' variants. Stan's data go beside the program, in NAME.json.

    \b
    Examples:
      specrunner export coin.yaml --to moodle --variants 30
      specrunner export cheese.yaml --to pymc -o model.py
    """
    if to == "pymc" or to == "stan":
        from specrunner.cli.programs import export_program

        if roster or variants:
            option, hint = "--roster" if roster else "--variants", "The program has the spec's own data."
            raise SpecError(Span(option), "This is for a pool of variants, in Moodle or Canvas.", hint)
        return export_program(spec, to, output, scenario, allow or ())
    if scenario:
        raise SpecError(Span("--scenario"), "This chooses the model for pymc or stan.", "Leave it out.")
    from specrunner.exercises.export.canvas import canvas_zip
    from specrunner.exercises.export.moodle import moodle_xml
    from specrunner.exercises.export.pool import numbered_students, pools_of
    from specrunner.report.publish import publish_file

    if roster and variants:
        raise SpecError(Span("--variants"), "The roster fixes the number of variants.", "Give one of the two.")
    homework, students = _opened(spec, roster, allow)
    is_moodle, title = to == "moodle", homework.title
    with progress_line() as progress:
        pools = pools_of(homework, students or numbered_students(variants or _VARIANTS), is_moodle, progress)
    path = output or _folder(spec) / ("moodle.xml" if is_moodle else "canvas.zip")
    publish_file(path, moodle_xml(title, pools) if is_moodle else canvas_zip(title, pools, homework.span))
    print(f"{listed((_count(len(pool.variants), 'variant') for pool in pools), most=len(pools))}: {path}")
    if following := [item.id for item in homework.items if item.question.follows]:
        complain(f"A quiz marks each box by itself, so no slip is carried forward to {listed(following)}.")


def pack(spec: OneSpec, output: File = None, allow: AllowOption = None) -> None:
    """Write a spec and its data as one file.

    Comments are kept. It goes to NAME.packed.yaml, or with -o - to standard output.

    \b
    Example:
      specrunner pack cheese.yaml
    """
    from specrunner.exercises.export.packing import packed
    from specrunner.report.publish import publish_file
    from specrunner.spec.problem_sets import load_spec_or_set

    path, text = output or Path(f"{spec.stem}.packed.yaml"), packed(load_spec_or_set(spec, allow or ()))
    if str(path) == "-":
        typer.get_binary_stream("stdout").write(text.encode())
    elif path.resolve() == spec.resolve():
        raise SpecError(Span(str(path)), "This would replace the spec itself.", "Choose another name with -o.")
    else:
        publish_file(path, text.encode())
        print(f"Wrote {path}.")


def _opened(spec: Path, roster: Path | None, allow: list[Path] | None) -> "tuple[Homework, list[Student] | None]":
    from specrunner.exercises.homework import open_homework
    from specrunner.exercises.students import read_roster

    return open_homework(spec, allow or ()), read_roster(roster, complain) if roster else None


def _folder(spec: Path) -> Path:
    return Path("exercises") / (spec.stem.strip(".") or "spec")


def _count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _problem_line(problem: "Problem") -> str:
    whose = ", ".join(filter(None, (problem.student[:60], problem.item[:60])))
    place = f"{problem.span}: " if problem.span else ""
    kind = f"{problem.kind} ({whose})" if whose else problem.kind
    return f"{place}{kind}: {problem.detail[:300]}"
