"""One task for each of many students, on all cores once that pays."""

import gc
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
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
    kinds: Sequence[Hashable] = (),
) -> list[T]:
    """The task's result for each job, in order. Every job is tried, and the mistakes of all are raised together.

    `kinds` may hold a key for each job. Of those with equal keys only the first is done, and all get its result.
    """
    kinds = kinds or range(len(jobs))
    firsts: dict[Hashable, Job] = {}
    for kind, job in zip(kinds, jobs, strict=True):
        firsts.setdefault(kind, job)
    by_kind = dict(zip(firsts, _attempts(task, subject, list(firsts.values()), stage, progress), strict=True))
    results = [by_kind[kind] for kind in kinds]
    _raise_failures([(job[0], each) for job, each in zip(jobs, results, strict=True) if isinstance(each, SpecError)])
    return results


def _attempts(task: Task[Any], subject: object, jobs: Sequence[Job], stage: str, progress: Progress) -> list[Any]:
    queue = _JobQueue(task, subject, jobs)
    times: list[float] = []
    try:
        if len(jobs) >= _SURELY_MANY:
            queue.start_workers(_FIRST_BATCH)
        while len(queue.results) < len(jobs):
            progress(stage, len(queue.results), len(jobs))
            batch = queue.take(1)
            if not batch:
                time.sleep(0.01)
                continue
            began = time.perf_counter()
            queue.results[batch[0]] = _attempt(task, subject, jobs[batch[0]])
            times.append(time.perf_counter() - began)
            # The first job also pays for the imports.
            if not queue.has_workers and (len(times) > 1 or times[0] > 2 * _SECONDS_WORTH_WORKERS):
                seconds = sum(times[1:] or times) / len(times[1:] or times)
                if seconds * len(queue.waiting) > _SECONDS_WORTH_WORKERS:
                    queue.start_workers(max(1, int(_SECONDS_A_BATCH / seconds)))
    finally:
        queue.stop_workers()
    return [queue.results[i] for i in range(len(jobs))]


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
        self.waiting = deque(range(len(jobs)))
        self.results: dict[int, Any] = {}
        self.has_workers = False
        self._workers: list[tuple[Child, threading.Thread]] = []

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
            for _ in range(min(cores - 1, len(self.waiting) - 1, _MOST_WORKERS)):
                worker = Child(__name__)
                thread = threading.Thread(target=self._feed, args=(worker, batch_size), daemon=True)
                self._workers.append((worker, thread))
                thread.start()

    def stop_workers(self) -> None:
        for worker, thread in self._workers:
            worker.end(thread.join)

    def _feed(self, worker: Child, batch_size: int) -> None:
        """Send batches of jobs to one worker process, until none wait or the worker is lost."""
        batch: list[int] = []
        try:
            with suppress(*LOST):
                # The worker warms up on a job that is done already, so that nobody waits for its imports.
                worker.ask((self.task, self.subject, self.jobs[:1] if batch_size > 1 else []))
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
