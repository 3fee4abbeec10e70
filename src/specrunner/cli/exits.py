"""Exit statuses, and what is said for each kind of failure."""

import errno
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator

from specrunner.errors import SpecError

ANSWERED, OUR_BUG, SPEC_AT_FAULT, WITHHELD, INTERRUPTED = 0, 1, 2, 3, 130
_BY_GRAVITY = (ANSWERED, WITHHELD, SPEC_AT_FAULT, OUR_BUG)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)
# What the loaders of Linux and Windows, and Python's threads, say when they get no memory.
_NO_MEMORY = (
    "(?i)failed to map|cannot map zero-fill|cannot allocate|bad_alloc|paging file is too small|start new thread"
)


def status_of(work: Callable[[], int | None], spec: object = "specrunner") -> int:
    """The exit status of doing the work. Any failure is explained on standard error."""
    try:
        return work() or ANSWERED
    except SpecError as error:
        complain(str(error))
        return SPEC_AT_FAULT
    except Exception as error:
        # A library that is stopped while it loads reports that as a failure of its own.
        if any(isinstance(cause, KeyboardInterrupt) for cause in _causes(error)):
            raise KeyboardInterrupt from None
        if any(map(_is_lack_of_memory, _causes(error))):
            remedy = "Use fewer draws, rows or unknowns, or free some memory: the libraries alone need about 1 GB."
            complain(f"{spec}:1:1: This needs more memory than there is.\n  {remedy}")
            return SPEC_AT_FAULT
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            complain(f"{spec}:1:1: The results could not be written: {error.strerror}.")
            return SPEC_AT_FAULT
        import traceback

        if os.environ.get("SPECRUNNER_DEBUG"):
            traceback.print_exc()
        cause = traceback.format_exception_only(error)[0].partition("\n")[0][:300]
        complain(f"{spec}: This is a bug in specrunner, not in your spec ({cause}).")
        complain("  Please report it, with the spec. Set SPECRUNNER_DEBUG=1 to see where it happened.")
        return OUR_BUG


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and those in whose handling it was raised."""
    while error:
        yield error
        error = error.__context__


def _is_lack_of_memory(error: BaseException) -> bool:
    from_system = isinstance(error, ImportError | OSError | RuntimeError) and re.search(_NO_MEMORY, str(error))
    return isinstance(error, MemoryError) or bool(from_system)


def gravest(statuses: Iterable[int]) -> int:
    """The status to report for several specs."""
    return max(statuses, key=_BY_GRAVITY.index)


def complain(message: str) -> None:
    """Print on standard error, without the control characters that a quoted spec might hold."""
    print("".join(c if c.isprintable() or c == "\n" else " " for c in message), file=sys.stderr)
