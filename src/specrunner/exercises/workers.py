"""One task for each of many students, on all cores once that pays."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from specrunner import limits
from specrunner.backends.progress import Progress, silent
from specrunner.child_process import LOST, Child, serve
from specrunner.errors import Mistake, Mistakes, SpecError, listed
from specrunner.exercises.exercise import Exercise
from specrunner.exercises.students import Student
from specrunner.recursion import deep_recursion
from specrunner.spec.load import load_text

type Task[T] = Callable[..., T]
"""A module-level function of the exercise, a student and any further arguments."""

type Job = tuple[Student | None, *tuple[Any, ...]]

_SECONDS_WORTH_HELP, _SECONDS_A_BATCH, _MOST_HELPERS = 2.0, 0.15, 31
# Even the lightest jobs are worth sharing if there are this many, so the helpers start at once.
_SURELY_MANY, _FIRST_BATCH = 250, 4


def for_each[T](
    task: Task[T], exercise: Exercise, jobs: Sequence[Job], stage: str = "Solving", progress: Progress = silent
) -> list[T]:
    """The results, in order. Every job is tried, and the mistakes of all are raised together."""
    board = _Board(task, exercise, jobs)
    times: list[float] = []
    try:
        if len(jobs) >= _SURELY_MANY:
            board.call_helpers(_FIRST_BATCH)
        while len(board.results) < len(jobs):
            progress(stage, len(board.results), len(jobs))
            if not (batch := board.take(1)):
                time.sleep(0.01)
                continue
            began = time.perf_counter()
            board.results[batch[0]] = _attempt(task, exercise, jobs[batch[0]])
            times.append(time.perf_counter() - began)
            # The first job also pays for the imports.
            if not board.has_help and (len(times) > 1 or times[0] > 2 * _SECONDS_WORTH_HELP):
                seconds = sum(times[1:] or times) / len(times[1:] or times)
                if seconds * len(board.waiting) > _SECONDS_WORTH_HELP:
                    board.call_helpers(max(1, int(_SECONDS_A_BATCH / seconds)))
    finally:
        board.dismiss()
    results = [board.results[i] for i in range(len(jobs))]
    _raise_failures([(job[0], found) for job, found in zip(jobs, results, strict=True) if isinstance(found, SpecError)])
    return results


def _attempt(task: Task[Any], exercise: Exercise, job: Job) -> Any:
    try:
        return task(exercise, *job)
    except SpecError as error:
        return error


def _raise_failures(failures: Sequence[tuple[Student | None, SpecError]]) -> None:
    """One message for each place in the spec, with the students whom it concerns."""
    places: dict[object, tuple[Mistake, list[str]]] = {}
    for student, error in failures:
        for mistake in error.mistakes:
            places.setdefault(mistake.span, (mistake, []))[1].extend([student.written] if student else [])
    mistakes = Mistakes()
    for mistake, names in list(places.values())[: limits.MISTAKES_SHOWN]:
        first, *others = dict.fromkeys(names) or [""]
        also = [f"The variants of {listed(others)} fail here too."] if others else []
        message = f"For {first}: {mistake.message}" if first else mistake.message
        mistakes.found.append(replace(mistake, message=message, hint="\n".join([*also, mistake.hint]).strip()))
    mistakes.raise_if_any()


class _Board:
    """The jobs that wait, and the results so far, shared with one thread for each helper."""

    def __init__(self, task: Task[Any], exercise: Exercise, jobs: Sequence[Job]) -> None:
        self.task, self.spec, self.jobs = task, exercise.spec, jobs
        self.waiting = deque(range(len(jobs)))
        self.results: dict[int, Any] = {}
        self.has_help = False
        self._helpers: list[tuple[Child, threading.Thread]] = []

    def take(self, count: int) -> list[int]:
        taken: list[int] = []
        with suppress(IndexError):
            while len(taken) < count:
                taken.append(self.waiting.popleft())
        return taken

    def call_helpers(self, batch_size: int) -> None:
        self.has_help = True
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        with suppress(OSError):
            for _ in range(min(cores - 1, len(self.waiting) - 1, _MOST_HELPERS)):
                helper = Child(__name__)
                thread = threading.Thread(target=self._talk, args=(helper, batch_size), daemon=True)
                self._helpers.append((helper, thread))
                thread.start()

    def dismiss(self) -> None:
        for helper, thread in self._helpers:
            helper.end(thread.join)

    def _talk(self, helper: Child, batch_size: int) -> None:
        source, batch = (self.spec.source, self.spec.file, self.spec.folder), []
        try:
            with suppress(*LOST):
                # The helper warms up on a job that is done already, so that nobody waits for its imports.
                helper.ask((self.task, source, [self.jobs[0]] * (batch_size > 1)))
                while batch := self.take(batch_size):
                    found = helper.ask((self.task, source, [self.jobs[i] for i in batch]))
                    self.results.update(zip(batch, found, strict=True))
        finally:
            # What a failed helper leaves is done by the main process, where any bug will show.
            self.waiting.extend(batch)


@cache
def _exercise_in(text: str, file: str, folder: Path) -> Exercise:
    return Exercise(load_text(text, file, folder))


@deep_recursion()
def _help(request: tuple[Task[Any], tuple[str, str, Path], Sequence[Job]]) -> list[Any]:
    task, source, jobs = request
    exercise = _exercise_in(*source)
    return [_attempt(task, exercise, job) for job in jobs]


if __name__ == "__main__":
    serve(_help)
