"""One task for each of many students, on all cores once that pays."""

import gc
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import fmean
from typing import Any

from specrunner import limits
from specrunner.backends.progress import Progress, silent
from specrunner.child_process import LOST, Child, serve
from specrunner.errors import Mistake, Mistakes, SpecError, listed
from specrunner.exercises.students import Student
from specrunner.recursion import deep_recursion

type Task[T] = Callable[..., T]
"""A module-level function of the exercise or homework, a student and any further arguments."""

type Job = tuple[Student | None, *tuple[Any, ...]]

_SECONDS_WORTH_WORKERS, _SECONDS_A_BATCH, _MOST_WORKERS = 2.0, 0.15, 31
# Even the lightest jobs are worth sharing if there are this many, so the workers start at once.
_SURELY_MANY, _FIRST_BATCH = 250, 4


def for_each[T](
    task: Task[T],
    subject: object,
    jobs: Sequence[Job],
    stage: str = "Solving",
    progress: Progress = silent,
    kind: Task[Hashable] | None = None,
) -> list[T]:
    """The task's result for each job, in order. Every job is tried, and the mistakes of all are raised together.

    `kind` takes the same arguments as the task. Of the jobs of one kind only the first is done, and all get its result.
    """
    queue = _JobQueue(task, subject, jobs)
    try:
        if len(jobs) >= _SURELY_MANY:
            queue.start_workers(_FIRST_BATCH)  # They load while the kinds are found.
        first_of_kind: dict[Hashable, int] = {}
        kinds = (_attempt(kind, subject, job) for job in jobs) if kind else range(len(jobs))
        firsts = [first_of_kind.setdefault(each, at) for at, each in enumerate(kinds)]
        queue.work_through(list(first_of_kind.values()), stage, progress)
    finally:
        queue.stop_workers()
    results = [queue.results[first] for first in firsts]
    _raise_failures([(job[0], each) for job, each in zip(jobs, results, strict=True) if isinstance(each, SpecError)])
    return results


def _attempt(task: Task[Any], subject: object, job: Job) -> Any:
    """The task's result, or the `SpecError` that it raised."""
    try:
        return task(subject, *job)
    except SpecError as error:
        return error


def _raise_failures(failures: Sequence[tuple[Student | None, SpecError]]) -> None:
    """Raise one mistake for each place in the spec, naming the students whom it concerns."""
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


class _JobQueue:
    """The jobs that wait, and the results so far, shared with one thread for each worker."""

    def __init__(self, task: Task[Any], subject: object, jobs: Sequence[Job]) -> None:
        self.task, self.subject, self.jobs = task, subject, jobs
        self.waiting: deque[int] = deque()
        self.results: dict[int, Any] = {}
        self.has_workers = False
        self._workers: list[tuple[Child, threading.Thread]] = []
        self._filled = threading.Event()

    def work_through(self, wanted: Sequence[int], stage: str, progress: Progress) -> None:
        """Get the results of the jobs at these positions. Workers are started once enough work is seen to remain."""
        self.waiting.extend(wanted)
        self._filled.set()
        times: list[float] = []
        while len(self.results) < len(wanted):
            progress(stage, len(self.results), len(wanted))
            batch = self.take(1)
            if not batch:
                time.sleep(0.01)
                continue
            began = time.perf_counter()
            self.results[batch[0]] = _attempt(self.task, self.subject, self.jobs[batch[0]])
            times.append(time.perf_counter() - began)
            # The first job also pays for the imports.
            if not self.has_workers and (len(times) > 1 or times[0] > 2 * _SECONDS_WORTH_WORKERS):
                seconds = fmean(times[1:] or times)
                if seconds * len(self.waiting) > _SECONDS_WORTH_WORKERS:
                    self.start_workers(max(1, int(_SECONDS_A_BATCH / seconds)))

    def take(self, count: int) -> list[int]:
        taken: list[int] = []
        with suppress(IndexError):
            while len(taken) < count:
                taken.append(self.waiting.popleft())
        return taken

    def start_workers(self, batch_size: int) -> None:
        self.has_workers = True
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        with suppress(OSError):
            for _ in range(min(cores - 1, len(self.waiting or self.jobs) - 1, _MOST_WORKERS)):
                worker = Child(__name__)
                thread = threading.Thread(target=self._feed, args=(worker, batch_size), daemon=True)
                self._workers.append((worker, thread))
                thread.start()

    def stop_workers(self) -> None:
        self._filled.set()
        for worker, thread in self._workers:
            worker.end(thread.join)

    def _feed(self, worker: Child, batch_size: int) -> None:
        """Send batches of jobs to one worker process, until none wait or the worker is lost."""
        batch: list[int] = []
        try:
            with suppress(*LOST):
                # The worker warms up on a job that is done elsewhere, so that nobody waits for its imports.
                worker.ask((self.task, self.subject, self.jobs[:1] if batch_size > 1 else []))
                self._filled.wait()
                while batch := self.take(batch_size):
                    results = worker.ask((self.task, self.subject, [self.jobs[i] for i in batch]))
                    self.results.update(zip(batch, results, strict=True))
        finally:
            # What a failed worker leaves is done by the main process, where any bug will show.
            self.waiting.extend(batch)


def _work(request: tuple[Task[Any], object, Sequence[Job]]) -> list[Any]:
    task, subject, jobs = request
    return [_attempt(task, subject, job) for job in jobs]


if __name__ == "__main__":
    gc.set_threshold(500_000, 20, 20)  # As in the command: imports make many objects and no garbage.
    with deep_recursion():
        serve(_work)
