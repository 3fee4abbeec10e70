"""Timing whole processes, and holding their answers to each other.

This process imports nothing large, since a child's peak memory starts from its parent's.
"""

import json
import math
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

_ERRORS_ALLOWED = 5


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    printed: str
    processor_seconds: float = math.nan
    status: int = 0
    complaints: str = ""

    @property
    def found(self):
        """The summary and answers, in the form that the peers print."""
        if not self.printed.startswith('{\n  "format"'):
            return json.loads(self.printed.splitlines()[-1])
        scenario, summary = json.loads(self.printed)["scenarios"][0], {}
        for element, row in scenario["summary"].items():
            for column, value in row.items():
                summary.setdefault(element.partition("[")[0], {}).setdefault(column, []).append(value)
        answers = {name: (answer["value"], answer["error"]) for name, answer in scenario["questions"].items()}
        return {"summary": summary, "answers": answers, "method": scenario["method"]}


def environment(cache: Path):
    """Bytecode is compiled, as in an installed package, and all that depends on a model is cached in one folder."""
    kept = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    caches = {"SPECRUNNER_CACHE": str(cache), "NUMBA_CACHE_DIR": str(cache / "numba")}
    return kept | caches | {"PYTENSOR_FLAGS": f"base_compiledir={cache / 'pytensor'}", "OPENBLAS_NUM_THREADS": "1"}


def attempted(command, folder: Path, cache: Path, most_seconds: int | None = None) -> Run:
    """The run, however it ends: a signal stops it after `most_seconds` of processor time. The memory is the peak of
    the largest process."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (most_seconds, most_seconds))

    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as complaints:
        began = time.perf_counter()
        options = {"stdout": printed, "stderr": complaints, "preexec_fn": limit if most_seconds else None}
        process = subprocess.Popen(command, cwd=folder, env=environment(cache), **options)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        printed.seek(0), complaints.seek(0)
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        processor_seconds = usage.ru_utime + usage.ru_stime
        return Run(seconds, megabytes, printed.read(), processor_seconds, process.returncode, complaints.read())


def timed(command, folder: Path, cache: Path) -> Run:
    """A run that must succeed."""
    run = attempted(command, folder, cache)
    if run.status:
        raise RuntimeError(f"{command} in {folder} gave {run.status}:\n{run.complaints[-2000:]}")
    return run


def in_turn(repeats: int, *contenders: Callable[[], Run]) -> list[Run]:
    """Each one's quickest time and largest memory, over rounds in which each runs once."""
    rounds = [[contender() for contender in contenders] for _ in range(repeats)]
    return [
        replace(min(runs, key=lambda run: run.seconds), megabytes=max(run.megabytes for run in runs))
        for runs in zip(*rounds, strict=True)
    ]


def require_agreement(ours: Run, peer: Run) -> None:
    """Every mean, sd and answer of the peer's must be within five combined standard errors of ours."""
    own, other, pairs = ours.found, peer.found, []
    for name, row in other["summary"].items():
        for column in ("mean", "sd"):
            mine, errors = own["summary"][name], row[f"mcse_{column}"]
            own_errors = mine.get(f"mcse_{column}", [0] * len(errors))
            elements = zip(mine[column], own_errors, row[column], errors, strict=True)
            pairs += [(f"{column} of {name}", *each) for each in elements]
    for name, (value, error) in other["answers"].items():
        own_value, own_error = own["answers"][name]
        ends = zip(_numbers(own_value), _numbers(value), strict=True)
        pairs += [(name, mine, max(_numbers(own_error)), theirs, error) for mine, theirs in ends]
    for name, mine, own_error, theirs, error in pairs:
        if not abs(mine - theirs) <= _ERRORS_ALLOWED * math.hypot(own_error, error):
            raise RuntimeError(
                f"The answers differ: {name} is {mine} ± {own_error}, and the peer's {theirs} ± {error}."
            )


def _numbers(value):
    return [number for part in value for number in _numbers(part)] if isinstance(value, list) else [value]
