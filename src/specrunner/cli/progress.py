"""One line that says how far the work is, on a terminal only."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from specrunner.backends.progress import Progress, silent

_QUIET_SECONDS, _SECONDS_BETWEEN = 0.4, 0.1
_BAR = 24


@contextmanager
def progress_line() -> Iterator[Progress]:
    """A callback that shows progress on one line. Quick work shows nothing, and the line is wiped at the end."""
    if not sys.stderr.isatty():
        yield silent
        return
    due, shown, last_stage = time.monotonic() + _QUIET_SECONDS, 0, ""

    def write(line: str) -> None:
        nonlocal shown
        line = line[: shutil.get_terminal_size().columns - 1]
        print(f"\r{line.ljust(shown)}", end="" if line else "\r", file=sys.stderr, flush=True)
        shown = len(line)

    def show(stage: str, done: int, total: int) -> None:
        nonlocal due, last_stage
        if time.monotonic() >= due or (shown and stage != last_stage):
            due, last_stage = time.monotonic() + _SECONDS_BETWEEN, stage
            filled = _BAR * done // max(total, 1)
            write(f"{stage} [{'#' * filled:<{_BAR}}] {done:,}/{total:,}" if total > 1 else f"{stage} ...")

    try:
        yield show
    finally:
        if shown:
            write("")
