"""A homework as a Gradescope autograder: the packed specs, the class, and this program's own source."""

import re
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from specrunner.backends.progress import Progress
from specrunner.exercises.exercise import Exercise
from specrunner.exercises.export.pool import kind_of_variant, zip_bytes
from specrunner.exercises.handouts.record import roster_json
from specrunner.exercises.homework import Homework
from specrunner.exercises.keys import keys_of
from specrunner.exercises.students import Student
from specrunner.exercises.workers import for_each
from specrunner.report.templating.filling import our_templates

SPEC_FOLDER, ROSTER = "homework", "roster.json"

_SETUP = """#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"
# The base image's own Python is too old.
apt-get install -y python3 python3-pip
python3 -m pip install --target ../uv uv
../uv/bin/uv venv --python 3.12 ../venv
../uv/bin/uv pip install --python ../venv/bin/python --compile-bytecode -r requirements.txt
"""
_RUN = """#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"
[ -d source ] || cd ..
export PATH="$PWD/venv/bin:$PATH" PYTHONPATH="$PWD/source" OPENBLAS_NUM_THREADS=1
exec python3 -P -m specrunner.exercises.export.autograder
"""


def gradescope_zip(file_name: str, packed_text: str, students: Sequence[Student]) -> bytes:
    """The bytes of the zip. With no students, everyone is graded on the specs' own data."""
    texts = {
        "setup.sh": _SETUP,
        "run_autograder": _RUN,
        "requirements.txt": "".join(f"{line}\n" for line in _requirements()),
        f"{SPEC_FOLDER}/{file_name}": packed_text,
    }
    files = {name: text.encode() for name, text in texts.items()} | {ROSTER: roster_json(students)}
    return zip_bytes(files | _own_source())


def refuse_missing_keys(homework: Homework, students: Sequence[Student], progress: Progress) -> None:
    """Raise now for any variant that cannot be graded, which would otherwise cost its student all marks."""
    everyone: Sequence[Student | None] = students or [None]
    jobs = [(student, problem) for student in everyone for problem in homework.problems]
    for_each(_try_keys, homework, jobs, progress=progress, kind=kind_of_variant)


def _try_keys(_: Homework, student: Student | None, exercise: Exercise) -> None:
    keys_of(exercise, exercise.analyses(exercise.variant(student)))


def _requirements() -> list[str]:
    """Our dependencies in the versions that are installed here, so that the keys are those of the handouts."""
    needed = (line for line in metadata.requires("specrunner") or () if ";" not in line)
    return [f"{name}=={metadata.version(name)}" for name in (re.split(r"[^\w.-]", line)[0] for line in needed)]


def _own_source() -> dict[str, bytes]:
    """The package's files, without the gallery, and what tells Python its version."""
    package, templates = Path(__file__).resolve().parents[2], our_templates()
    paths = (path.relative_to(package) for path in sorted(package.rglob("*")) if path.is_file())
    kept = (path for path in paths if {"__pycache__", "specs", "templates"}.isdisjoint(path.parts))
    files = {f"specrunner/{path.as_posix()}": (package / path).read_bytes() for path in kept}
    assert templates.loader
    for name in templates.list_templates():
        files[f"specrunner/templates/{name}"] = templates.loader.get_source(templates, name)[0].encode()
    version = metadata.version("specrunner")
    about = f"Metadata-Version: 2.1\nName: specrunner\nVersion: {version}\n"
    return files | {f"specrunner-{version}.dist-info/METADATA": about.encode()}
