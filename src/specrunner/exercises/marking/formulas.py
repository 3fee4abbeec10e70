"""A typed formula, held against the key's at other data and at other values of its variables."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.errors import SpecError, listed
from specrunner.exercises.exercise import Exercise
from specrunner.exercises.keys import Item, Key
from specrunner.exercises.marking import typed_answers as typed
from specrunner.exercises.marking.pasted import spelt_out
from specrunner.exercises.marking.rewriting import rewritten
from specrunner.frozen import frozen
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import CONSTANTS
from specrunner.graph.nodes import number
from specrunner.language.grammar import parse
from specrunner.language.syntax import Call, Expression, Name
from specrunner.model.build.ordering import mentions, names_of
from specrunner.model.expressions.lowering import lower
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.formulas import trials
from specrunner.outputs.formulas.checking import agreements, likely_points
from specrunner.outputs.formulas.questions import formula_question

_PLACE = "the place"
_SPELLINGS = {"Gamma": "gamma", "Γ": "gamma", "ln": "log"}
_IMPLIED_PRODUCT = re.compile(r"(\b\d+\.?\d*(?:[eE][-+]?\d+)?+|[^\W\d]\w*+|\))\s*(?=[\w(])")


@frozen
class _Trial:
    """Data, and values of the free variables, at which the key's formula is known to hold."""

    analysis: Analysis
    values: Mapping[str, float]


def is_right_formula(answer: str, key: Key, item: Item, exercise: Exercise, analysis: Analysis) -> bool:
    """Whether the formula equals the key's at every trial. Raises `Unreadable` if that cannot be told."""
    place, points = exercise.once(("formula", item.id, key.answer.formula), lambda: _trials(item, analysis))
    stated = exercise.stated(analysis.model.scenario)
    derived = [name for line in stated.derived for name in names_of(line) if not analysis.model.values[name].unknowns]
    names = [*exercise.seen(stated, analysis.model.scope.data), *derived]
    variables = [name for name in points[0].values if name != _PLACE]
    given = _read(answer, [*names, *variables], place)
    right = _with_place(parse(key.answer.formula or ""), place)
    textbook = _with_place(parse(key.answer.textbook), place) if key.answer.textbook else right
    compared = 0
    for point in points:
        wanted, got = _value(right, point), _value(given, point)
        # A point at which the usual way of writing it overflows, as gamma(200) does, is passed over.
        if _are_equal(got, wanted):
            compared += 1
        elif _are_equal(_value(textbook, point), wanted) or (np.isfinite(got).all() and got.all()):
            return False
    if 2 * compared < len(points):
        raise typed.Unreadable("Its value is too large or too small to compute for these data.")
    return True


def _are_equal(got: np.ndarray, wanted: np.ndarray) -> bool:
    return got.shape == wanted.shape and np.allclose(got, wanted, rtol=budgets.FORMULA_AGREEMENT, atol=1e-300)


def _trials(item: Item, analysis: Analysis) -> tuple[str | None, list[_Trial]]:
    """The name of the variable that the formula is a function of, if any, and where to try it."""
    from specrunner.outputs.formulas.answer import derived

    analysis = replace(analysis, inference=analysis.inference.model_copy(update={"method": "auto"}))
    question = formula_question(item.question.answer, analysis.model)
    assert question
    found = derived(analysis, question)
    formula, place = found.estimate.formula or "", str(found.whole.place) if found.whole and question.is_open else None
    # A Fisher information may depend on unknowns that the question does not name.
    free = [name for name in mentions([parse(formula)]) if name in analysis.model.declared and name != place]
    if place in (None, *analysis.model.values):
        question = replace(question, conditions=tuple(dict.fromkeys([*question.conditions, *free])))
    rows = {axis for line in analysis.model.observations for axis in line.rows}
    others = [
        other
        for lists in ((), rows)
        for other in trials.other_analyses(analysis, lists, budgets.MARKED_FORMULA_TRIALS)
        if (agreed := [*agreements(other, question, formula, place, ())]) and all(agreed)
    ]
    return place, [
        _Trial(each, values | {_PLACE: at})
        for each in (analysis, *others)
        for at, values in likely_points(each, question)
    ]


def _read(answer: str, names: list[str], place: str | None) -> Expression:
    """The typed formula, with products written out. The variable may go by any name that is not taken."""
    text = typed.split(typed.tidied(answer), re.compile("(?<![<>!=])=(?!=)"))[-1]
    text = text if any(not name.isascii() for name in names) else spelt_out(text)
    text = re.sub(r"\w+(?=\s*\()", lambda word: _SPELLINGS.get(word[0], word[0]), text)

    def product(factor: re.Match[str]) -> str:
        is_value = factor[1] in (*names, place, "pi") or not factor[1].isidentifier()
        is_worded = re.match(r"(and|or)\b", text[factor.end() :])
        return f"{factor[1]} * " if is_value and not is_worded else factor[0]

    formula = typed.parsed(_IMPLIED_PRODUCT.sub(product, text), "It is not a formula.")
    formula = _with_place(rewritten(formula, _with_beta_function), place)
    if "e" not in names:
        formula = rewritten(formula, lambda part: parse("exp(1)") if part == Name("e") else part)
    strange = [name for name in mentions([formula]) if name not in (*names, *CONSTANTS, _PLACE)]
    if place and len(strange) == 1 and _PLACE not in mentions([formula]):
        return _with_place(formula, f"`{strange[0]}`")
    if strange:
        allowed = listed([*names, *filter(None, [place])])
        raise typed.Unreadable(f"{strange[0]} has no meaning here." + (f" The names are {allowed}." if allowed else ""))
    return formula


def _with_beta_function(part: Expression) -> Expression:
    if isinstance(part, Call) and part.function.name in ("B", "Beta", "beta") and len(part.parts) == 2:
        given = dict[Expression, Expression](zip((Name("x"), Name("y")), part.parts, strict=True))
        return rewritten(parse("exp(lgamma(x) + lgamma(y) - lgamma(x + y))"), lambda each: given.get(each, each))
    return part


def _with_place(formula: Expression, place: str | None) -> Expression:
    variable = parse(place) if place else None
    return rewritten(formula, lambda part: Name(_PLACE) if part == variable else part)


def _value(formula: Expression, point: _Trial) -> np.ndarray:
    """The formula's values, or NaN where it has none. Raises `Unreadable` if it calls what is no function."""
    model = point.analysis.model
    known = {name: value for name, value in model.values.items() if not value.unknowns}
    known |= {name: number(x) for name, x in point.values.items()}
    try:
        node = lower(formula, replace(model.scope, values=known, requirements=[]))
    except SpecError as error:
        raise typed.Unreadable(error.mistakes[0].message) from None
    with np.errstate(all="ignore"):
        return constant_value(node).ravel()
