"""What is handed out and graded as one: a problem set, or a lone spec as a set of one."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from specrunner.errors import Span
from specrunner.exercises.exercise import Exercise
from specrunner.exercises.keys import Item, items_of, open_exercise
from specrunner.exercises.marking.following import refuse_unfollowable
from specrunner.exercises.students import Student
from specrunner.frozen import frozen
from specrunner.outputs.document.blocks import UserText
from specrunner.report.templating.filling import check_text
from specrunner.spec.access import Folders
from specrunner.spec.forms import Text, each
from specrunner.spec.problem_sets import ProblemSet, load_spec_or_set
from specrunner.spec.records import Spec


@frozen
class Homework:
    """The problems in order. `description` is the Markdown of a set's own; `span` is the start of the file."""

    title: str
    problems: Sequence[Exercise]
    span: Span
    description: str = ""

    @property
    def is_set(self) -> bool:
        return bool(self.problems[0].name)

    @property
    def varies(self) -> bool:
        return any(problem.varies for problem in self.problems)

    @cached_property
    def items(self) -> list[Item]:
        """The items of all the problems, in order. Each belongs to `problems[item.problem]`."""
        return [item for problem in self.problems for item in items_of(problem)]

    def fingerprint(self, student: Student | None) -> str:
        """The fingerprints of the student's data in each problem, with spaces between."""
        return " ".join(problem.fingerprint_of(student) for problem in self.problems)


def open_homework(path: Path, allow: Folders = ()) -> Homework:
    """The problem set or spec in a file, checked."""
    return homework_of(load_spec_or_set(path, allow))


def homework_of(loaded: Spec | ProblemSet) -> Homework:
    """The loaded set or spec, checked. The mistakes of all its problems are raised together."""
    if isinstance(loaded, Spec):
        exercise = open_exercise(loaded)
        return _checked(Homework(exercise.title, [exercise], loaded.span))
    listing, names = loaded.listing, list(loaded.specs)
    problems = each(lambda name: open_exercise(loaded.specs[name], (), name, names.index(name)), names)
    title = listing.title.value if listing.title else Path(listing.file).stem
    homework = Homework(title, problems, listing.span, listing.description.value if listing.description else "")
    return _checked(homework, listing.description)


def _checked(homework: Homework, description: Text | None = None) -> Homework:
    """Raises for a `follows` that cannot work, or a `{{ name }}` in the description or a choice, which never vary."""
    each(refuse_unfollowable, homework.problems)
    choices = (choice for problem in homework.problems for own in problem.spec.questions for choice in own.choices)
    for text in filter(None, (description, *choices)):
        check_text(UserText(text.value, text.span))
    return homework
