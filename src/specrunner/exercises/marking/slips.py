"""Naming the slip behind a wrong answer, by making it ourselves."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from specrunner.errors import SpecError, listed
from specrunner.exercises.answer_forms import form_of
from specrunner.exercises.exercise import Exercise
from specrunner.exercises.keys import Item, Key
from specrunner.exercises.marking.agreement import in_full, is_right, right_arguments
from specrunner.exercises.marking.rewriting import rewritten
from specrunner.exercises.marking.typed_answers import Unreadable, number, tidied
from specrunner.exercises.marking.typed_families import read_family, renamed
from specrunner.language.families.table import FAMILIES
from specrunner.language.functions import QUERIES
from specrunner.language.syntax import Argument, Call, Expression, Name, Number, Operation, Statement
from specrunner.model.build.ordering import names_of
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.summaries.answers import answer_to
from specrunner.posterior.estimate import Estimate
from specrunner.spec.scenarios import Scenario

type Slip = tuple[str, Estimate]
"""What to tell the student, and the answer that results."""

type Change = Callable[[Call], Expression]

_MISREADINGS = {
    "sd": ("variance", "precision"),
    "variance": ("sd", "precision"),
    "precision": ("sd", "variance", "covariance"),
    "covariance": ("precision",),
    "rate": ("scale", "mean"),
    "scale": ("rate",),
    "mean": ("rate",),
}
_WORDS = {"sd": "standard deviation"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SWAPS = {
    ("HDI", "ETI"): "This is the equal-tailed interval, but the question asks for the highest-density interval (HDI).",
    ("ETI", "HDI"): "This is the highest-density interval (HDI), but the question asks for the equal-tailed interval.",
    ("SD", "Var"): "This is the variance, but the question asks for the standard deviation.",
    ("Var", "SD"): "This is the standard deviation, but the question asks for the variance.",
}
_USUAL_LEVELS = (0.95, 0.9, 0.94, 0.89, 0.99, 0.8, 0.5, 0.975, 0.98)
_PRIOR = "This is the answer under the prior, but the question asks about the posterior."
_TOO_ROUGH = "This is the key with too few digits."
_OTHER_TAIL = "This is the answer for the other tail."


def slips_behind(answer: str, key: Key, item: Item, exercise: Exercise, analysis: Analysis) -> list[str]:
    """The slips that give this wrong answer. A model that must be sampled is tried only if nothing else explains it."""

    def gives_it(result: Estimate) -> bool:
        with suppress(Unreadable):
            # A slip that would have passed is not why this answer is wrong.
            return is_right(answer, key.for_slip(result)) and not is_right(in_full(result), key)
        return False

    explanations = [*_misnamed_arguments(answer, key)]
    explanations += [why for why, result in misread_questions(item, analysis) if gives_it(result)]
    if not explanations:
        explanations += islice((why for why, result in _other_levels(item, analysis) if gives_it(result)), 1)
    if not (explanations and analysis.posterior.chains):
        explanations += [why for why, result in misread_models(item, exercise, analysis) if gives_it(result)]
    distinct = list(dict.fromkeys(explanations))
    if not distinct and _is_rounded_key(answer, key):
        return [_TOO_ROUGH]
    return distinct if len(distinct) < 2 else ["It fits more than one slip.", *distinct]


def misread_questions(item: Item, analysis: Analysis) -> Iterator[Slip]:
    """The answers to questions that are easily taken for this one."""
    query = item.question.answer
    others = [(why, _in_calls(query, _swapping(*names))) for names, why in _SWAPS.items()]
    others += [(_OTHER_TAIL, _in_calls(query, change)) for change in (_complement, _mirror_image)]
    if item.calls.isdisjoint({"Prior", "BF", "LogEvidence"}):
        others.append((_PRIOR, Call(Name("Prior"), (Argument(query),), span=query.span)))
    for why, other in others:
        if other != query:
            yield from _slip(why, other, analysis)


def misread_models(item: Item, exercise: Exercise, analysis: Analysis) -> Iterator[Slip]:
    """The item's answers under models in which an argument is taken for another, such as an sd for a variance."""

    def solved() -> list[tuple[str, Analysis]]:
        analyses = []
        for why, scenario in _misreadings(analysis.model.scenario):
            # A misread model may be impossible, and then it explains nothing.
            with suppress(SpecError):
                other = exercise.analysis(scenario, analysis.model.scope.data)
                if other.posterior.trusted:
                    analyses.append((why, other))
        return analyses

    for why, other in analysis.once("misread models", solved):
        yield from _slip(why, item.question.answer, other)


def _other_levels(item: Item, analysis: Analysis) -> Iterator[Slip]:
    """The item's answers with its intervals at each of the levels that people and programs are used to."""
    for level in _USUAL_LEVELS if item.calls & {"ETI", "HDI"} else ():

        def change(call: Call, level: float = level) -> Expression:
            if call.function.name not in ("ETI", "HDI"):
                return call
            subject = call.named.get("f") or call.unnamed[0]
            return replace(call, arguments=(Argument(subject), Argument(Number(level))))

        why = f"This is the {100 * level:g}% interval, but the question asks for another level."
        yield from _slip(why, _in_calls(item.question.answer, change), analysis)


def _is_rounded_key(answer: str, key: Key) -> bool:
    written = re.fullmatch(r"-?\d*[.,](\d+) ?(%?)", tidied(answer))
    if not written or form_of(key.answer) != "number":
        return False
    return math.isclose(round(key.answer.value, len(written[1]) + 2 * len(written[2])), number(written[0]))


def _slip(why: str, query: Expression, analysis: Analysis) -> Iterator[Slip]:
    """The slip with the query's answer, or nothing if any part of that answer is lacking."""
    result = analysis.once(("slip", query), lambda: answer_to(analysis, query, exact=False))
    if result.value is not None and result.reason is None:
        yield why, result


def _misnamed_arguments(answer: str, key: Key) -> Iterator[str]:
    """A remark for each argument whose number is right under another name, such as a variance given as `sd=`."""
    if form_of(key.answer) == "family":
        call = read_family(tidied(answer))
        for written, meant in _confusions(call):
            with suppress(Unreadable):
                if all(right_arguments(_misread(call, written, meant), key)):
                    yield f"What is given as the {_word(written)} is the {_word(meant)}."


def _misreadings(scenario: Scenario) -> Iterator[tuple[str, Scenario]]:
    """Each misread scenario with its explanation: every line alone, and all lines with the same argument together."""
    places: dict[tuple[str, str], list[Statement]] = {}
    for statement in (*scenario.priors, *scenario.likelihood):
        for pair in dict.fromkeys(pair for call in _calls(statement.value) for pair in _confusions(call)):
            places.setdefault(pair, []).append(statement)
    for (written, taken), lines in places.items():
        choices = [[line] for line in lines]
        if len(lines) > 1:
            choices.append(lines)
        for chosen in choices:
            names = listed(name for line in chosen for name in names_of(line))
            why = f"This results from reading the {_word(written)} as a {_word(taken)} in the distribution of {names}."
            priors = _misread_lines(scenario.priors, chosen, written, taken)
            likelihood = _misread_lines(scenario.likelihood, chosen, written, taken)
            yield why, replace(scenario, priors=priors, likelihood=likelihood)


def _misread_lines(
    lines: Sequence[Statement], chosen: Sequence[Statement], written: str, taken: str
) -> tuple[Statement, ...]:
    def change(call: Call) -> Expression:
        return _misread(call, written, taken) if (written, taken) in _confusions(call) else call

    return tuple(replace(line, value=_in_calls(line.value, change)) if line in chosen else line for line in lines)


def _confusions(call: Call) -> list[tuple[str, str]]:
    """Each argument as written, with what it is easily taken for."""
    family = FAMILIES.get(call.function.name)
    if family is None:
        return []
    accepted = {name for form in family.forms for name in form.arguments}
    if family.name == "InverseGamma":
        accepted.add("rate")
    pairs = [(name, other) for name in call.named for other in _MISREADINGS.get(name, ()) if other in accepted]
    # An exponential's mean is its scale.
    pairs = [pair for pair in pairs if "mean" not in pair or family.name == "Exponential"]
    return [(name, "scale" if other == "mean" else other) for name, other in pairs]


def _misread(call: Call, written: str, taken: str) -> Call:
    """The call as someone would understand it who takes the argument `written` for `taken`."""
    if call.function.name == "InverseGamma":
        return _with_argument(call, call.named[written], lambda value: Operation("/", (Number(1), value)))
    return renamed(call, {written: "mean" if (call.function.name, taken) == ("Exponential", "scale") else taken})


def _word(argument: str) -> str:
    return _WORDS.get(argument, argument)


def _swapping(asked: str, taken: str) -> Change:
    return lambda call: replace(call, function=Name(taken)) if call.function.name == asked else call


def _complement(call: Call) -> Expression:
    """The query for the other tail: the opposite event, or the quantile at 1 - q."""
    if call.function.name == "Quantile":
        q = call.named.get(QUERIES["Quantile"].arguments[1]) or call.unnamed[-1]
        return _with_argument(call, q, lambda value: Operation("-", (Number(1), value)))
    return _with_event(call, lambda event: Operation("not", (event,)))


def _mirror_image(call: Call) -> Expression:
    """The query with its inequality reversed. For a discrete k, `P(k <= 3)` is not the complement of `P(k >= 3)`."""

    def mirrored(event: Expression) -> Expression:
        if isinstance(event, Operation) and event.operator in _MIRRORED:
            return replace(event, operator=_MIRRORED[event.operator])
        return event

    return _with_event(call, mirrored)


def _with_event(call: Call, change: Callable[[Expression], Expression]) -> Call:
    return _with_argument(call, call.parts[0], change) if call.function.name in ("P", "BF") else call


def _with_argument(call: Call, old: Expression, change: Callable[[Expression], Expression]) -> Call:
    """The call with `change` applied to the argument `old`. Any `| condition` after it stays as it is."""
    if isinstance(old, Operation) and old.operator == "|":
        new: Expression = replace(old, operands=(change(old.operands[0]), *old.operands[1:]))
    else:
        new = change(old)
    return replace(call, arguments=tuple(replace(a, value=new) if a.value is old else a for a in call.arguments))


def _calls(expression: Expression) -> Iterator[Call]:
    return (part for part in expression.walk() if isinstance(part, Call))


def _in_calls(expression: Expression, change: Change) -> Expression:
    """The expression with `change` applied to every call in it, innermost first."""
    return rewritten(expression, lambda part: change(part) if isinstance(part, Call) else part)
