"""`specrunner handout`, `export` and `pack`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from specrunner.cli.exits import complain
from specrunner.cli.options import AllowOption, PdfOption
from specrunner.cli.progress import progress_line
from specrunner.errors import Span, SpecError, listed

if TYPE_CHECKING:
    from specrunner.exercises.homework import Homework
    from specrunner.exercises.students import Student

_VARIANTS = 20

OneSpec = Annotated[Path, typer.Argument(metavar="SPEC", help="A spec, or a problem set.", readable=False)]
Roster = Annotated[
    Path | None, typer.Option(metavar="FILE", readable=False, help="A table with the IDs in a column student.")
]
IdColumn = Annotated[str | None, typer.Option("--id", metavar="COLUMN", help="The column of the roster with the IDs.")]
Folder = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="DIR", readable=False, help="Where to write. [default: exercises/NAME]"),
]
File = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", readable=False, help="Where to write.")]


def handout(
    spec: OneSpec,
    roster: Roster = None,
    id_column: IdColumn = None,
    output: Folder = None,
    pdf: PdfOption = False,
    allow: AllowOption = None,
) -> None:
    """Write each student's problem and worked solution.

    Every variant is solved first. Without a roster there is one handout, with the spec's own data.

    \b
    Example:
      specrunner handout coin.yaml --roster roster.csv
    """
    from specrunner.exercises.handouts.hand_out import hand_out
    from specrunner.report.pdf import installed_browser

    homework, students = _opened(spec, roster, id_column, allow)
    folder = output or _folder(spec)
    if pdf:
        installed_browser()
    with progress_line() as progress:
        sharing = hand_out(homework, students, folder, progress, pdf)
    print(f"{_count(len(students or [None]), 'handout')}: {folder / 'handouts'}", *sharing, sep="\n  ")
    if homework.varies and not students:
        complain("There is no roster, so this handout has the spec's own data. For variants, give one with --roster.")
    print(f"Solutions, not for students: {folder / 'solutions'}")


def export(
    spec: OneSpec,
    to: Annotated[
        Literal["moodle", "canvas", "gradescope", "pymc", "stan"],
        typer.Option(help="Moodle XML, a QTI zip for Canvas, an autograder, a PyMC script, or a Stan program."),
    ],
    output: File = None,
    variants: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=1000, help=f"How many variants to draw. [default: {_VARIANTS}]"),
    ] = None,
    roster: Roster = None,
    id_column: IdColumn = None,
    scenario: Annotated[str | None, typer.Option(metavar="NAME", help="Whose model to write, of several.")] = None,
    allow: AllowOption = None,
) -> None:
    """Write a quiz, an autograder, or the model as code.

    With a roster, the pool holds those students' variants. Stan's data go beside the program, in NAME.json.

    \b
    Examples:
      specrunner export coin.yaml --to moodle --variants 30
      specrunner export cheese.yaml --to pymc -o model.py
    """
    if to == "pymc" or to == "stan":
        from specrunner.cli.programs import export_program

        if roster or variants or id_column:
            option = "--roster" if roster else "--variants" if variants else "--id"
            hint = "The program has the spec's own data."
            raise SpecError(Span(option), "This is for a pool of variants, in Moodle or Canvas.", hint)
        return export_program(spec, to, output, scenario, allow or ())
    if scenario:
        raise SpecError(Span("--scenario"), "This chooses the model for pymc or stan.", "Leave it out.")
    if to == "gradescope":
        if variants:
            raise SpecError(Span("--variants"), "An autograder marks each student's own variant.", "Give --roster.")
        return _export_autograder(spec, output, *_opened(spec, roster, id_column, allow), allow or [])
    from specrunner.exercises.export.canvas import canvas_zip
    from specrunner.exercises.export.moodle import moodle_xml
    from specrunner.exercises.export.pool import numbered_students, pools_of
    from specrunner.report.publish import publish_file

    if roster and variants:
        raise SpecError(Span("--variants"), "The roster fixes the number of variants.", "Give one of the two.")
    homework, students = _opened(spec, roster, id_column, allow)
    is_moodle, title = to == "moodle", homework.title
    with progress_line() as progress:
        pools = pools_of(homework, students or numbered_students(variants or _VARIANTS), is_moodle, progress)
    path = output or _folder(spec) / ("moodle.xml" if is_moodle else "canvas.zip")
    publish_file(path, moodle_xml(title, pools) if is_moodle else canvas_zip(title, pools, homework.span))
    print(f"{listed((_count(len(pool.variants), 'variant') for pool in pools), most=len(pools))}: {path}")
    if following := [item.id for item in homework.items if item.question.follows]:
        complain(f"A quiz marks each box by itself, so no slip is carried forward to {listed(following)}.")


def _export_autograder(
    spec: Path, output: Path | None, homework: "Homework", students: "list[Student] | None", allow: list[Path]
) -> None:
    from specrunner.exercises.export.gradescope import gradescope_zip, refuse_missing_keys
    from specrunner.exercises.export.packing import packed
    from specrunner.report.publish import publish_file
    from specrunner.spec.problem_sets import load_spec_or_set

    if homework.varies and not students:
        hint = "Give the roster of the handouts with --roster. It needs the IDs or addresses that Gradescope has."
        raise SpecError(homework.span, "The data vary, so the autograder must know the students.", hint)
    graded = students if students and homework.varies else []
    with progress_line() as progress:
        refuse_missing_keys(homework, graded, progress)
    path = output or _folder(spec) / "gradescope.zip"
    publish_file(path, gradescope_zip(spec.name, packed(load_spec_or_set(spec, allow)), graded))
    print(f"Autograder, not for students: {path}")
    if manual := [item.id for item in homework.items if item.question.manual]:
        complain(f"It leaves out {listed(manual)}, to be marked by hand in Gradescope.")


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


def _opened(
    spec: Path, roster: Path | None, id_column: str | None, allow: list[Path] | None
) -> "tuple[Homework, list[Student] | None]":
    from specrunner.exercises.homework import open_homework
    from specrunner.exercises.students import read_roster

    if id_column and not roster:
        raise SpecError(Span("--id"), "This names a column of the roster.", "Give the roster with --roster.")
    return open_homework(spec, allow or ()), read_roster(roster, complain, id_column) if roster else None


def _folder(spec: Path) -> Path:
    return Path("exercises") / (spec.stem.strip(".") or "spec")


def _count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
