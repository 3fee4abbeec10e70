"""`specrunner new`: the gallery of examples."""

import os
from pathlib import Path
from typing import Annotated

import typer

from specrunner.cli.schema import schema_text
from specrunner.errors import Span, SpecError, suggestion

SCHEMA_FILE = "specrunner.schema.json"


def gallery_folder() -> Path:
    """The folder of the examples: inside an installed package, or at the root of a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "specs" if (package / "specs").is_dir() else package.parents[1] / "specs"


def examples() -> list[str]:
    """The names of the examples, in teaching order."""
    return [line for line in _index() if not line.startswith("#")]


def problem_sets() -> dict[str, Path]:
    """The file of each example that is a problem set. It lies with its problems in a folder of its name."""
    return {path.stem: path for path in sorted(gallery_folder().glob("*/*.yaml")) if path.stem == path.parent.name}


def _all_examples() -> dict[str, Path]:
    return {name: gallery_folder() / f"{name}.yaml" for name in examples()} | problem_sets()


def new(
    example: Annotated[
        str | None,
        typer.Argument(metavar="EXAMPLE", help="Left out: list them.", autocompletion=lambda: [*_all_examples()]),
    ] = None,
) -> None:
    """Copy an example spec and its data here, or list the examples.

    \b
    Example:
      specrunner new cheese && specrunner run cheese.yaml
    """
    print(_listing() if example is None else _copy(example.removesuffix(".yaml")))


def _index() -> list[str]:
    lines = (gallery_folder() / "index.txt").read_text(encoding="utf-8").splitlines()
    return [line.strip() for line in lines if line.strip()]


def _listing() -> str:
    import yaml

    paths = _all_examples()
    width, lines = max(map(len, paths)), []
    for line in (*_index(), "# Problem sets", *problem_sets()):
        if line.startswith("#"):
            lines += ["", line.lstrip("# ")]
        else:
            title = yaml.load(paths[line].read_bytes(), yaml.BaseLoader).get("title", "")
            lines.append(f"  {line:<{width}}  {title}")
    return "\n".join([*lines, "", "Copy one here with: specrunner new NAME"]).lstrip()


def _copy(example: str) -> str:
    """Copy an example and its files into the current folder, and return what to tell the user."""
    from specrunner.spec.problem_sets import ProblemSet, load_spec_or_set

    if not (spec := _all_examples().get(example)):
        hint = f"{suggestion(example, _all_examples(), 'examples')} For the list, run specrunner new."
        raise SpecError(Span("specrunner new"), f"There is no example {example}.", hint)
    loaded = load_spec_or_set(spec)
    files = {spec.name: f"# yaml-language-server: $schema={SCHEMA_FILE}\n".encode() + spec.read_bytes()}
    files |= {path.relative_to(spec.parent).as_posix(): path.read_bytes() for path in loaded.files_on_disk}
    if (isinstance(loaded, ProblemSet) or loaded.exercise) and not os.path.lexists("roster.csv"):
        files["roster.csv"] = (gallery_folder() / "roster.csv").read_bytes()
    # Any schema that is here already will serve.
    if not os.path.lexists(SCHEMA_FILE):
        files[SCHEMA_FILE] = schema_text().encode()
    try:
        absent = {name: content for name, content in files.items() if not _is_here(Path(name), content)}
        for name, content in absent.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            with open(name, "xb") as file:
                file.write(content)
    except OSError as error:
        raise SpecError(Span(str(error.filename or ".")), f"Cannot write here: {error.strerror}.") from None
    done = f"Wrote {', '.join(absent)}." if absent else f"{spec.name} is here already."
    return f"{done}\nNext: specrunner run {spec.name}"


def _is_here(path: Path, content: bytes) -> bool:
    """Whether the file exists with this content. Raises if something else has its name."""
    if os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content):
        hint = "Nothing was changed. Move it, or run this in another folder."
        raise SpecError(Span(str(path)), "A different file has this name, and will not be overwritten.", hint)
    return path.exists()
