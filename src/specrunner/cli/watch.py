"""Running specs again whenever they, or the files that they name, are saved."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from specrunner.cli.exits import complain
from specrunner.errors import SpecError
from specrunner.spec.problem_sets import load_spec_or_set

type Stamps = dict[Path, tuple[int, int, int] | None]

_POLL_SECONDS = 0.01


def watch_specs(specs: Sequence[Path], run: Callable[[Path], object], allow: Sequence[Path]) -> NoReturn:
    """Call `run` on each spec, and again after each change, until Ctrl-C."""
    seen: dict[Path, Stamps] = {}
    while True:
        due = [spec for spec in specs if spec not in seen or _stamps(list(seen[spec])) != seen[spec]]
        # An editor may take a moment to finish saving.
        time.sleep(_POLL_SECONDS)
        for spec in due:
            # Noted before the run, so that a save during it is not missed.
            seen[spec] = _stamps([spec])
            seen[spec] = _stamps(_files_named_by(spec, allow)) | seen[spec]
            run(spec)
        if due:
            complain("Watching for changes. Ctrl-C stops.")


def _files_named_by(path: Path, allow: Sequence[Path]) -> list[Path]:
    """The data files and the template of a spec; none if it has a mistake, or names a file that it may not read."""
    with suppress(SpecError):
        return load_spec_or_set(path, allow).files_on_disk
    return []


def _stamps(paths: Sequence[Path]) -> Stamps:
    """For each path, what changes when the file is saved; None if it does not exist."""
    stamps: Stamps = dict.fromkeys(paths)
    for path in paths:
        with suppress(OSError, ValueError):
            status = path.stat()
            stamps[path] = (status.st_mtime_ns, status.st_size, status.st_ino)
    return stamps
