"""Room on Python's stack for the rewrites that recurse through a deep graph."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# The limits on a spec bound the depth of its graph, and a rewrite takes several frames for each level.
_FRAMES = 20_000

_lock = threading.Lock()
_earlier_limits: list[int] = []


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Raises the recursion limit, and restores the caller's when the last thread has left. It is also a decorator."""
    with _lock:
        _earlier_limits.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(_earlier_limits[-1], _FRAMES))
    try:
        yield
    finally:
        with _lock:
            sys.setrecursionlimit(_earlier_limits.pop())
