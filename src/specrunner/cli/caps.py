"""Caps on memory and time, for whatever stays within every limit and is still too much."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from specrunner import limits
from specrunner.errors import Span, SpecError

# Windows has no alarm, but never sends the other.
_SIGNAL = getattr(signal, "SIGALRM", signal.SIGTERM)


class _OutOfTime(SystemExit):
    """The time is up. It is a SystemExit, which every library's handlers let through."""


def cap_memory() -> None:
    """Make allocation past a share of the machine's memory raise MemoryError, before a process is killed for it."""
    if sys.platform == "win32":
        return
    import resource

    with suppress(ValueError, OSError):
        installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        cap = int(limits.MEMORY_SHARE * installed) + limits.RESERVED_BYTES
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (cap, hard))


@contextmanager
def capped(spec: object, default_seconds: float) -> Iterator[None]:
    """A block of work on one spec, in which running out of time or of stack is a mistake in the spec."""
    seconds, start = seconds_allowed(default_seconds), Span(str(spec))
    try:
        with _alarm(seconds):
            yield
    except _OutOfTime:
        hint = "Make the model smaller, or allow more seconds in the environment variable SPECRUNNER_SECONDS."
        raise SpecError(start, f"This was stopped after {seconds:g} seconds.", hint) from None
    except RecursionError:
        hint = "Use shorter chains of derived values, and sum(...) for long sums."
        raise SpecError(start, "This model is nested too deeply to work through.", hint) from None


def seconds_allowed(default: float) -> float:
    """The time in SPECRUNNER_SECONDS, or else the default."""
    written = os.environ.get("SPECRUNNER_SECONDS") or str(default)
    with suppress(ValueError):
        if float(written) > 0:
            return min(float(written), threading.TIMEOUT_MAX)
    raise SpecError(Span("SPECRUNNER_SECONDS"), f"{written} is not a time.", "Give a positive number of seconds.")


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # Signals reach no other thread.
        yield
        return

    def stop(*_: object) -> None:
        raise _OutOfTime

    timer = threading.Timer(seconds, _thread.interrupt_main, [_SIGNAL])
    timer.daemon = True
    previous = signal.signal(_SIGNAL, stop)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        signal.signal(_SIGNAL, previous)
