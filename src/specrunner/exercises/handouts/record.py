"""What each student was handed, stored beside the solutions so that grading can hold to it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from specrunner.errors import Span, SpecError
from specrunner.exercises.students import Student, student_of

VARIANTS, DIGITS = "solutions/variants.json", "solutions/digits.json"


@dataclass(frozen=True)
class HandedOut:
    """The fingerprint of a student's data, and the significant digits that each item asked for."""

    fingerprint: str
    digits: Mapping[str, int | None]


def record_files(handouts: Mapping[Student | None, HandedOut]) -> dict[str, bytes]:
    """The two files of the record, by path. The student None has the handout that is common to all."""
    by_id = {student.written if student else "": handout for student, handout in handouts.items()}
    return {
        VARIANTS: json.dumps({name: handout.fingerprint for name, handout in by_id.items()}, indent=1).encode(),
        DIGITS: json.dumps({name: handout.digits for name, handout in by_id.items()}, indent=1).encode(),
    }


def handed_out(folder: Path) -> dict[Student | None, HandedOut]:
    """The record in a folder, which is empty if no handouts were written there."""
    fingerprints, digits = _stored(folder / VARIANTS, str), _stored(folder / DIGITS, dict)
    span = Span(str(folder / VARIANTS))
    return {
        student_of(name, span) if name else None: HandedOut(fingerprint, digits.get(name, {}))
        for name, fingerprint in fingerprints.items()
    }


def _stored[T](path: Path, kind: type[T]) -> dict[str, T]:
    if not path.is_file():
        return {}
    with suppress(OSError, ValueError):
        stored = json.loads(path.read_bytes())
        if isinstance(stored, dict) and all(isinstance(value, kind) for value in stored.values()):
            return stored
    hint = "Delete it, and give the roster with --roster."
    raise SpecError(Span(str(path)), "This record of the handouts cannot be read.", hint)
