"""One student's marks, and the page that explains them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace

from specrunner import budgets
from specrunner.exercises.exercise import Exercise
from specrunner.exercises.grading.hand_marks import HandMark
from specrunner.exercises.grading.models.running import ModelRun
from specrunner.exercises.handouts.documents import (
    choice_blocks,
    document_of,
    problem_heading,
    question_block,
    student_line,
)
from specrunner.exercises.homework import Homework
from specrunner.exercises.keys import Item, Key, items_of, key_of, right_answers
from specrunner.exercises.marking.following import followed_by
from specrunner.exercises.marking.marks import Mark, is_rounded_answer, mark_of, mark_of_computed, possible, total
from specrunner.exercises.students import Student
from specrunner.frozen import frozen
from specrunner.language.grammar import parse
from specrunner.language.typeset import expression_latex
from specrunner.language.typeset_names import number_text
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Code, Heading, Math, Note, Paragraph, Strong
from specrunner.outputs.summaries.answers import working_of
from specrunner.posterior.estimate import Estimate
from specrunner.report.files import document_files

_VERDICTS = {
    "right": "Right.",
    "follows": "Right, given an earlier answer.",
    "partly": "Partly right.",
    "wrong": "Not right.",
    "blank": "No answer was given.",
    "unreadable": "This could not be read, and has not been marked.",
    "duplicate": "This has not been marked.",
    "to mark": "This is yet to be marked.",
    "by hand": "Marked by hand.",
    "no model": "This has not been marked, since your model could not be run.",
}


@frozen
class Work:
    """All that bears on one student's marks: by item id, or for `models` by problem.

    `digits` is what their handout asked for, if it is on record.
    """

    written: str
    answers: Mapping[str, str | Mark] = field(default_factory=dict)
    models: Mapping[int, ModelRun] = field(default_factory=dict)
    by_hand: Mapping[str, HandMark] = field(default_factory=dict)
    digits: Mapping[str, int | None] | None = None

    def digits_for(self, item: Item, otherwise: int | None) -> int | None:
        """What was rounded as the student's handout asked must pass, whatever we would ask today."""
        return otherwise if self.digits is None else self.digits.get(item.id, budgets.FEWEST_ANSWER_DIGITS)


def marks_and_page(
    homework: Homework, student: Student | None, work: Work, stem: str
) -> tuple[list[Mark], dict[str, bytes]]:
    """The marks on this student's variant, and the files of their feedback."""
    marks: list[Mark] = []
    body: list[Block] = []
    for exercise in homework.problems:
        body += [*problem_heading(exercise), *model_note(work, exercise.position)]
        for item, mark, blocks in marked(exercise, student, work):
            earned = "?" if mark.verdict == "to mark" else number_text(mark.points or 0)
            points = f"{earned} of {number_text(item.question.points)}"
            body += [Heading(f"{item.label} {item.question.id}: {points}", 2 + homework.is_set), *blocks]
            marks.append(mark)
    points = f" {number_text(total(marks))} of {number_text(possible(homework.items))}"
    blocks = [student_line(work.written), Paragraph((Strong("Points:"), points)), *body]
    page = document_of(homework.problems[0], blocks, f"{homework.title}: feedback")
    return marks, document_files(page, stem, html=True)


def model_note(work: Work, problem: int) -> list[Block]:
    """What stopped the student's model, and where it differs from ours."""
    run = work.models.get(problem, ModelRun())
    remarks = [run.difference] if run.difference else []
    if failure := run.failure:
        line = f" (line {failure.span.line})" if failure.span.line > 1 else ""
        hint = " ".join(failure.hint.split())
        remarks.insert(0, f"Your model could not be run{line}. {failure.message} {hint}".strip())
    return [Note(remark) for remark in remarks]


def marked(exercise: Exercise, student: Student | None, work: Work) -> Iterator[tuple[Item, Mark, list[Block]]]:
    """Each item of one problem, with its mark and its feedback."""
    items, run = items_of(exercise), work.models.get(exercise.position)
    typed = {item.id: answer for item in items if isinstance(answer := work.answers.get(item.id), str)}
    analyses = _analyses(exercise, student)
    right: Mapping[str, Estimate] = {}
    if typed or (run and run.answers):
        right = analyses[0].once("right answers", lambda: right_answers(exercise, analyses))

    def key(item: Item) -> Key:
        own = analyses[item.scenario]
        found = own.once(("key", item.id), lambda: key_of(item, right[item.id], own))
        return replace(found, digits=work.digits_for(item, found.digits))

    for item in items:
        analysis, answer = analyses[item.scenario], work.answers.get(item.id, Mark("blank"))
        if isinstance(answer, str) and is_rounded_answer(answer, right[item.id], item, work.digits_for(item, None)):
            mark = Mark("right", answer, points=item.question.points)
        elif isinstance(answer, str):
            sources = (each for each in followed_by(item, items) if each.id in typed)
            earlier = [(each, Key(each.id, right[each.id]), typed[each.id]) for each in sources]
            mark = mark_of(answer, key(item), item, exercise, analysis, earlier)
        elif run and answer.verdict == "blank" and item.id in run.answers:
            mark = mark_of_computed(run.answers[item.id], key(item), item, exercise, analysis)
        elif run and answer.verdict == "blank" and run.failure and not item.question.manual:
            mark = Mark("no model")
        else:
            mark = answer
        if item.id in work.by_hand:
            mark = work.by_hand[item.id].over(mark)
        blocks = [question_block(item, analyses), *choice_blocks(item)]
        if mark.answer:
            source = "Your answer: " if item.id in typed else "Your model gives: " if run else "Your answers: "
            blocks.append(Paragraph((source, Code(mark.answer))))
        blocks.append(Paragraph((Strong(_VERDICTS[mark.verdict]), *(f" {remark}" for remark in mark.remarks))))
        # An answer that was not marked may yet be handed in again, so its key stays unseen.
        if mark.verdict in ("follows", "partly", "wrong"):
            blocks += _key_blocks(key(item), item, analysis)
        yield item, mark, blocks


def _analyses(exercise: Exercise, student: Student | None) -> Sequence[Analysis]:
    """The student's models. They are kept where others are likely to share them: where only single numbers vary."""
    variant = exercise.variant(student)
    pairs = zip(variant, exercise.variant(None), strict=True)
    if any(datum.values.ndim and datum is not own.get(name) for data, own in pairs for name, datum in data.items()):
        return exercise.analyses(variant)
    return exercise.once(("analyses", exercise.digest(variant)), lambda: exercise.analyses(variant))


def _key_blocks(key: Key, item: Item, analysis: Analysis) -> list[Block]:
    if formula := key.answer.textbook or key.answer.formula:
        return [Paragraph(("The key: ", Math(expression_latex(parse(formula)))))]
    found = None if item.choices else key.answer
    working = analysis.once(("working", item.id), lambda: working_of(analysis, item.question.answer, found))
    return [Paragraph(("The key: ", key.answer)), *working]
