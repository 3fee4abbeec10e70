"""What each student was handed, stored beside the solutions so that grading can hold to it."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from specrunner.errors import Span, SpecError
from specrunner.exercises.students import Student, student_of
from specrunner.frozen import frozen

VARIANTS, DIGITS, ROSTER = "solutions/variants.json", "solutions/digits.json", "solutions/roster.json"


@frozen
class HandedOut:
    """The fingerprint of a student's data, and the significant digits that each item asked for."""

    fingerprint: str
    digits: Mapping[str, int | None]


def record_files(handouts: Mapping[Student | None, HandedOut]) -> dict[str, bytes]:
    """The files of the record, by path. The student None has the handout that is common to all."""
    by_id = {student.written if student else "": handout for student, handout in handouts.items()}
    return {
        VARIANTS: json.dumps({name: handout.fingerprint for name, handout in by_id.items()}, indent=1).encode(),
        DIGITS: json.dumps({name: handout.digits for name, handout in by_id.items()}, indent=1).encode(),
        ROSTER: roster_json(filter(None, handouts)),
    }


def roster_json(students: Iterable[Student]) -> bytes:
    """The students with their other IDs and names, by which a form may know them."""
    return json.dumps({each.written: {"aliases": each.aliases, "names": each.names} for each in students}).encode()


def stored_roster(path: Path) -> list[Student]:
    """The students that `roster_json` wrote; none if there is no such file."""

    def texts(values: object) -> tuple[str, ...]:
        return tuple(map(str, values)) if isinstance(values, list) else ()

    return [
        replace(student_of(name, Span(str(path))), aliases=texts(own.get("aliases")), names=texts(own.get("names")))
        for name, own in _stored(path, dict).items()
    ]


def handed_out(folder: Path) -> dict[Student | None, HandedOut]:
    """The record in a folder, which is empty if no handouts were written there."""
    fingerprints, digits = _stored(folder / VARIANTS, str), _stored(folder / DIGITS, dict)
    span, known = Span(str(folder / VARIANTS)), {each.written: each for each in stored_roster(folder / ROSTER)}
    return {
        (known.get(name) or student_of(name, span)) if name else None: HandedOut(fingerprint, digits.get(name, {}))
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
