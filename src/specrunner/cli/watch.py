"""Running specs again whenever they, or the files that they name, are saved."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from specrunner.api.loading import files_of
from specrunner.cli.exits import complain
from specrunner.errors import SpecError
from specrunner.spec.load import load_spec

type Stamps = dict[Path, tuple[int, int, int] | None]

_POLL_SECONDS = 0.01


def watch_specs(specs: Sequence[Path], run: Callable[[Path], object]) -> NoReturn:
    """Until Ctrl-C."""
    seen: dict[Path, Stamps] = {}
    while True:
        due = [spec for spec in specs if spec not in seen or _stamps(list(seen[spec])) != seen[spec]]
        # An editor may take a moment to finish saving.
        time.sleep(_POLL_SECONDS)
        for spec in due:
            # Noted before the run, so that a save during it is not missed.
            seen[spec] = _stamps([spec])
            seen[spec] = _stamps(_files_named_by(spec)) | seen[spec]
            run(spec)
        if due:
            complain("Watching for changes. Ctrl-C stops.")


def _files_named_by(path: Path) -> list[Path]:
    with suppress(SpecError):
        return [path.parent / name for name in files_of(load_spec(path))]
    return []


def _stamps(paths: Sequence[Path]) -> Stamps:
    stamps: Stamps = dict.fromkeys(paths)
    for path in paths:
        with suppress(OSError, ValueError):
            status = path.stat()
            stamps[path] = (status.st_mtime_ns, status.st_size, status.st_ino)
    return stamps
