"""Exit statuses, and what is said for each kind of failure."""

import errno
import os
import sys
import traceback
from collections.abc import Callable, Iterable

from specrunner.errors import SpecError

ANSWERED, OUR_BUG, SPEC_AT_FAULT, WITHHELD, INTERRUPTED = 0, 1, 2, 3, 130
_BY_GRAVITY = (ANSWERED, WITHHELD, SPEC_AT_FAULT, OUR_BUG)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


def status_of(work: Callable[[], int | None], spec: object = "specrunner") -> int:
    """The exit status of doing the work. Any failure is explained on standard error."""
    try:
        return work() or ANSWERED
    except SpecError as error:
        complain(str(error))
        return SPEC_AT_FAULT
    except MemoryError:
        complain(f"{spec}:1:1: This needs more memory than there is.\n  Use fewer draws, rows or unknowns.")
        return SPEC_AT_FAULT
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            complain(f"{spec}:1:1: The results could not be written: {error.strerror}.")
            return SPEC_AT_FAULT
        if os.environ.get("SPECRUNNER_DEBUG"):
            traceback.print_exc()
        cause = traceback.format_exception_only(error)[0].partition("\n")[0][:300]
        complain(f"{spec}: This is a bug in specrunner, not in your spec ({cause}).")
        complain("  Please report it, with the spec. Set SPECRUNNER_DEBUG=1 to see where it happened.")
        return OUR_BUG


def gravest(statuses: Iterable[int]) -> int:
    """The status to report for several specs."""
    return max(statuses, key=_BY_GRAVITY.index)


def complain(message: str) -> None:
    """Print on standard error, without the control characters that a quoted spec might hold."""
    print("".join(c if c.isprintable() or c == "\n" else " " for c in message), file=sys.stderr)
