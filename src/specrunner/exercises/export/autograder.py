"""What runs on Gradescope, in its folder /autograder: one student's files to results/results.json."""

import json
from pathlib import Path
from typing import Any

from specrunner.errors import Span, SpecError, listed
from specrunner.exercises.export.gradescope import ROSTER, SPEC_FOLDER
from specrunner.exercises.grading.class_list import ClassList, Unmatched
from specrunner.exercises.grading.grade import grade_alone
from specrunner.exercises.handouts.documents import document_of
from specrunner.exercises.handouts.record import stored_roster
from specrunner.exercises.homework import open_homework
from specrunner.exercises.students import Student, student_of
from specrunner.recursion import deep_recursion

_SOURCE, _SUBMISSION, _METADATA = Path("source"), Path("submission"), Path("submission_metadata.json")
_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".yaml", ".yml")


@deep_recursion()
def results() -> dict[str, Any]:
    """The marks, which stay hidden until grades are published, since their feedback shows the keys."""
    homework = open_homework(next((_SOURCE / SPEC_FOLDER).iterdir()))
    files = (path for path in sorted(_SUBMISSION.rglob("*")) if path.is_file() and not path.is_symlink())
    paths = [path for path in files if path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")]
    if not paths:
        return {"score": 0, "output": "Nothing here can be marked. Hand in your answer sheet, or a spec."}
    try:
        marks = grade_alone(homework, _submitter(), paths)
    except SpecError as error:
        return {"score": 0, "output": str(error)}
    tests = [
        {
            "name": f"{item.label} {item.id}",
            "score": points or 0,
            "max_score": item.question.points,
            "output": document_of(homework.problems[item.problem], blocks).markdown,
            "output_format": "md",
            "visibility": "after_published",
        }
        for item, points, blocks in marks
        if not item.question.manual
    ]
    receipt = f"Received: {listed((path.name for path in paths), most=len(paths))}."
    if unmarked := [item.id for item, points, _ in marks if points is None and not item.question.manual]:
        receipt += f"\nThere is no answer that can be read for {listed(unmarked, most=len(unmarked))}."
    return {"score": sum(test["score"] for test in tests), "output": receipt, "tests": tests}


def _submitter() -> Student | None:
    """Who Gradescope says handed this in: an ID on the sheet could be a friend's. None if all have the same data."""
    roster, span = stored_roster(_SOURCE / ROSTER), Span("Gradescope")
    if not roster:
        return None
    user, *others = json.loads(_METADATA.read_bytes())["users"]
    if others:
        raise SpecError(span, "Each student has their own data, so a group cannot hand this in.")
    written = [str(user[key]) for key in ("sid", "email") if str(user.get(key) or "").strip()]
    first, *aliases = [student_of(each, span).identity for each in written] or [""]
    try:
        return ClassList(roster).find(Student(first, first, tuple(aliases)))
    except Unmatched:
        message = f"The roster has no one student with {listed(written, 'or') or 'your ID'}."
        raise SpecError(span, message, "Nothing was marked. Please tell your instructor.") from None


if __name__ == "__main__":
    Path("results").mkdir(exist_ok=True)
    Path("results/results.json").write_text(json.dumps(results(), indent=1), encoding="utf-8")
