"""A module of ours run as a second process, which answers pickled requests in turn.

It is an ordinary child, so unlike `multiprocessing` it needs no fork and never imports the caller's main module.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

LOST = (OSError, EOFError, pickle.PickleError)
"""What `ask` raises if the child has died."""


class Child:
    """A process that runs `module`, which must call `serve`."""

    def __init__(self, module: str) -> None:
        # -P keeps the current folder, which may be a stranger's, off the import path.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "agg"},
        )

    def ask(self, request: object) -> Any:
        """The child's answer to the request."""
        assert self._process.stdin and self._process.stdout
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)

    def end(self, wait_for_asker: Callable[[], object]) -> None:
        """Kill the child, and close its pipes once `wait_for_asker` has seen the thread that uses them let go."""
        self._process.kill()
        wait_for_asker()
        with suppress(OSError):
            self._process.__exit__(None, None, None)


def serve(answer: Callable[[Any], object]) -> None:
    """Answer requests until the input ends. Ctrl-C is left to the parent, and prints stay out of the replies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, replies, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    with suppress(EOFError):
        while True:
            pickle.dump(answer(pickle.load(requests)), replies)
            replies.flush()
