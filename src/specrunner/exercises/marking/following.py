"""Carry-forward: the key that follows from a student's own earlier answers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from specrunner.backends.preparation.prepare import prepare
from specrunner.errors import SpecError
from specrunner.exercises.answer_forms import form_of, leaves_of, numbers_of
from specrunner.exercises.exercise import ANYONE, Exercise
from specrunner.exercises.keys import Item, Key, items_of, key_of, keys_of
from specrunner.exercises.marking import typed_answers as typed
from specrunner.exercises.marking.agreement import in_full, is_right
from specrunner.exercises.marking.rewriting import rewritten
from specrunner.exercises.marking.typed_families import read_family
from specrunner.language.syntax import Call, Expression, ListOf, Name, Number, Operation, Statement, Target
from specrunner.model.build.ordering import names_of
from specrunner.model.build.scenario import build_model
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.summaries.answers import answer_to
from specrunner.spec.scenarios import Scenario

# These look behind the posterior, at the prior or the likelihood.
_NOT_OF_THE_POSTERIOR = {"Prior", "BF", "LogEvidence", "MLE", "Fisher"}
_POWERS = {("SD", "Var"): 0.5, ("Var", "SD"): 2.0}

type Earlier = Sequence[tuple[Item, Key, str]]
"""Items that are followed, each with its key and the student's answer."""


def followed_by(item: Item, items: Sequence[Item]) -> list[Item]:
    names = {name.value for name in item.question.follows}
    return [each for each in items if each.question.id in names and each.scenario == item.scenario]


def following_key(item: Item, earlier: Earlier, exercise: Exercise, analysis: Analysis) -> Key | None:
    """The item's key if the earlier answers were true; None if they cannot be read, or leave it without one."""
    question, scenario, is_posterior = item.question.answer, analysis.model.scenario, False
    # What a student gave may be no distribution at all, as Beta(0, -1) is not.
    with suppress(typed.Unreadable, SpecError):
        # Numbers go in first, while the question still names what they answer.
        for source, key, answer in sorted(earlier, key=lambda each: form_of(each[1].answer) == "family"):
            if form_of(key.answer) == "family":
                question, scenario = _with_law(question, scenario, source, read_family(typed.tidied(answer)))
                is_posterior |= "Prior" not in source.calls
            else:
                question = _with_value(question, source.question.answer, _value(typed.tidied(answer), key))
        if scenario is not analysis.model.scenario:
            analysis = _solved(exercise, scenario, analysis, is_posterior)
        elif question == item.question.answer:
            return None
        result = answer_to(analysis, question, exact=False)
        is_finite = np.isfinite([each.value for each in numbers_of(result)]).all()
        if is_finite and all(leaf.value is not None for leaf in leaves_of(result)):
            changed = replace(item, question=item.question.model_copy(update={"answer": question}))
            return key_of(changed, result, analysis)
    return None


def refuse_unfollowable(exercise: Exercise) -> None:
    """Raise for a `follows` under which the right earlier answer does not lead to the key."""
    items = items_of(exercise)
    if not any(item.question.follows for item in items):
        return
    analyses = exercise.analyses(exercise.variant(ANYONE))
    keys = {key.id: key for key in keys_of(exercise, analyses)}
    for item in items:
        for source in followed_by(item, items):
            if not _leads_to_key(source, item, keys, exercise, analyses[item.scenario]):
                span = next(name.span for name in item.question.follows if name.value == source.question.id)
                hint = (
                    "A question can follow the Posterior(...) of all that it asks about, or a query that it contains."
                )
                raise SpecError(span, f"The answer to {source.id} does not settle {item.id}.", hint)


def _leads_to_key(source: Item, item: Item, keys: Mapping[str, Key], exercise: Exercise, analysis: Analysis) -> bool:
    earlier, key = keys[source.id], keys[item.id]
    form = form_of(earlier.answer)
    if source.question.manual or form not in ("number", "interval", "family"):
        return False
    if form == "family" and "Prior" not in source.calls and item.calls & _NOT_OF_THE_POSTERIOR:
        return False
    carried = following_key(item, [(source, earlier, in_full(earlier.answer))], exercise, analysis)
    return carried is not None and is_right(in_full(carried.answer), key.allowing_for(carried.answer))


def _value(text: str, key: Key) -> Expression:
    if form_of(key.answer) == "number":
        return Number(typed.number(text))
    return ListOf(tuple(Number(end) for piece in typed.intervals(text) for end in piece))


def _with_value(question: Expression, asked: Expression, value: Expression) -> Expression:
    """The question with the value wherever it asks that again. An sd and a variance give each other."""

    def change(part: Expression) -> Expression:
        if isinstance(part, Call) and isinstance(asked, Call) and part.arguments == asked.arguments:
            power = _POWERS.get((part.function.name, asked.function.name))
            if power:
                return Operation("^", (value, Number(power)))
        return value if part == asked else part

    return rewritten(question, change)


def _with_law(question: Expression, scenario: Scenario, source: Item, law: Call) -> tuple[Expression, Scenario]:
    """The question and the model in which what `source` asks about has this prior."""
    calls = (part for part in source.question.answer.walk() if isinstance(part, Call))
    subject = next(call.parts[0] for call in calls if call.function.name == "Posterior")
    for at, line in enumerate(scenario.priors):
        if [*map(Name, names_of(line))] == [subject]:
            priors = (*scenario.priors[:at], replace(line, value=law), *scenario.priors[at + 1 :])
            return question, replace(scenario, priors=priors)
    # A derived value, an element or a prediction becomes an unknown of its own, under a name that no spec can have.
    name = Name(f"`{source.id}")
    changed = rewritten(question, lambda part: name if part == subject else part)
    if changed == question:
        raise typed.Unreadable("The question is about something else.")
    return changed, replace(scenario, priors=(*scenario.priors, Statement((Target(name),), law)))


def _solved(exercise: Exercise, scenario: Scenario, original: Analysis, is_posterior: bool) -> Analysis:
    """The changed model. Where a posterior stands in for the prior, the data must not be counted again."""
    asked = [*exercise.mentioned, *(name for line in scenario.priors for name in names_of(line))]
    model = prepare(build_model(scenario, original.model.scope.data, asked))
    analysis = replace(original, model=model)
    if is_posterior:
        vars(analysis)["posterior"] = analysis.prior
    return analysis
