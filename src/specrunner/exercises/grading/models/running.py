"""Running students' models in a second process, so that one that is broken, slow or huge costs only its own marks."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import field, replace
from functools import lru_cache
from pathlib import Path

from specrunner import limits
from specrunner.child_process import LOST, Child, serve
from specrunner.errors import Mistake, NoAnswer, Span, SpecError
from specrunner.exercises.exercise import Exercise
from specrunner.exercises.grading.models.combining import with_model_of
from specrunner.exercises.grading.models.lines import first_difference
from specrunner.exercises.keys import Item, items_of
from specrunner.exercises.students import Student
from specrunner.frozen import frozen
from specrunner.language.syntax import Label
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.summaries.answers import answer_to, check_question
from specrunner.outputs.summaries.choices import right_choice
from specrunner.posterior.estimate import Estimate
from specrunner.recursion import deep_recursion
from specrunner.spec import files
from specrunner.spec.load import load_text

type Request = tuple[Exercise, Student | None, Path | None]


@frozen
class ModelRun:
    """What a student's model answers, by item id, or why it cannot be asked; or the `failure` that stopped it all."""

    answers: Mapping[str, Estimate | str] = field(default_factory=dict)
    difference: str = ""
    failure: Mistake | None = None


class ModelRunner:
    """Keeps one process for as long as it survives. It inherits the command's cap on memory."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._asker = seconds, ThreadPoolExecutor(1)
        self._child: Child | None = None

    def run(self, exercise: Exercise, student: Student | None, path: Path) -> ModelRun:
        child = self._child = self._child or Child(__name__)
        try:
            # Our own model is solved first, and not on the student's time.
            child.ask((exercise, student, None))
            asked = self._asker.submit(child.ask, (exercise, student, path))
            if wait([asked], self._seconds).done:
                run: ModelRun = asked.result()
                return run
            message = f"The model was stopped after {self._seconds:g} seconds."
        except LOST:
            message = "The model needed more memory than it may have, or could not be solved."
        self.stop()
        return ModelRun(failure=Mistake(Span(str(path)), message))

    def stop(self) -> None:
        if self._child:
            self._child.end(lambda: self._asker.submit(int).result())
        self._child = None


@lru_cache(maxsize=1)
def _ours(exercise: Exercise, student: Student | None) -> list[Analysis]:
    analyses = exercise.analyses(exercise.variant(student))
    _ = analyses[0].posterior
    return analyses


def _run(request: Request) -> ModelRun | None:
    exercise, student, path = request
    try:
        ours = _ours(exercise, student)
        return _asked(exercise, ours, path) if path else None
    except SpecError as error:
        return ModelRun(failure=error.mistakes[0])


def _asked(exercise: Exercise, ours: list[Analysis], path: Path) -> ModelRun:
    start = Span(str(path))
    if path.is_symlink():  # It could lead to the exercise itself.
        raise SpecError(start, "This is a symbolic link, which is not followed.")
    spec = load_text(files.decode(files.read_bytes(path, start, limits.SPEC_BYTES), start), str(path), path.parent)
    theirs = [with_model_of(spec, exercise, each) for each in ours]
    difference = ""
    with suppress(NoAnswer):
        difference = first_difference(theirs[0].model, ours[0], str(path))
    try:
        if not all(each.posterior.trusted for each in theirs):
            raise SpecError(start, "The draws from this model cannot be trusted.")
    except SpecError as error:
        return ModelRun(difference=difference, failure=error.mistakes[0])
    # An answer in words is not the model's to give.
    items = [
        item for item in items_of(exercise) if not (item.question.manual or isinstance(item.question.answer, Label))
    ]
    return ModelRun({item.id: _answer(item, theirs[item.scenario]) for item in items}, difference)


def _answer(item: Item, analysis: Analysis) -> Estimate | str:
    try:
        check_question([analysis], item.question.answer)
    except SpecError as error:
        return f"This cannot be asked of your model: {error.mistakes[0].message}"
    answer = answer_to(analysis, item.question.answer, exact="Formula" in item.calls)
    if not item.choices:
        return replace(answer, exact=None)
    with suppress(SpecError):
        return Estimate(right_choice(item.question, answer))
    return Estimate(None, reason="It fits none of the choices.")


if __name__ == "__main__":
    # Under its own name, so that the parent can unpickle a ModelRun.
    from specrunner.exercises.grading.models import running

    with deep_recursion():
        serve(running._run)
