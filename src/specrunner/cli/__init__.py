"""The command. Each subcommand is a module, registered in `app`; only this layer prints."""

import atexit
import gc
import glob
import io
import os
import sys
import warnings
from contextlib import suppress

from specrunner.cli.exits import INTERRUPTED, status_of

_THREAD_COUNTS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def main() -> None:
    # The cores are taken by the chains and by the figures, and the matrices here are small.
    for name in _THREAD_COUNTS:
        os.environ.setdefault(name, "1")
    # Imports make many objects and no garbage.
    gc.set_threshold(500_000, 20, 20)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if not os.environ.get("SPECRUNNER_DEBUG"):
        # Overflow far out in a tail is expected, and is dealt with where it happens.
        warnings.simplefilter("ignore", RuntimeWarning)
    status: list[int] = []
    atexit.register(_leave, status)
    try:
        status.append(status_of(_execute))
    except KeyboardInterrupt:
        status.append(INTERRUPTED)
    sys.exit(status[0])


def _execute() -> int:
    """Load the command and run it. Returns the exit status."""
    from specrunner.cli.app import execute
    from specrunner.cli.caps import cap_memory

    cap_memory()
    _keep_pytensor_in_our_cache()
    return execute(with_wildcards_expanded(sys.argv[1:]) if os.name == "nt" else sys.argv[1:])


def _keep_pytensor_in_our_cache() -> None:
    """Have PyTensor make its folder there, if it can, and not in the home folder. The user's own flags prevail."""
    from specrunner.backends.mcmc.cache import cache_folder

    folder = cache_folder().absolute() / "pytensor"
    nearest = next((path for path in (folder, *folder.parents) if os.path.exists(path)), folder)
    if os.path.isdir(nearest) and os.access(nearest, os.W_OK):
        quoted = str(folder).replace("'", "'\"'\"'")  # as for a shell, but also against commas
        ours = f"base_compiledir='{quoted}'"
        os.environ["PYTENSOR_FLAGS"] = f"{ours},{os.environ.get('PYTENSOR_FLAGS', '')}"


def with_wildcards_expanded(arguments: list[str]) -> list[str]:
    """The arguments, with * and ? matched against files, which Windows' shells leave to the program.

    Click's own expansion would also read the brackets of hw[1].yaml as a pattern, and so run hw1.yaml.
    """

    def matches(argument: str) -> list[str]:
        return sorted(glob.glob(argument.replace("[", "[[]"), recursive=True)) if {"*", "?"} & set(argument) else []

    return [each for argument in arguments for each in matches(argument) or [argument]]


def _leave(status: list[int]) -> None:
    """End the process without freeing its memory. Registered first, it runs after every library's clean-up."""
    if status:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(status[0])
