"""A formula's text against the solver's answer, at likely values of its free variables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer, SpecError
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import number
from specrunner.language.grammar import parse
from specrunner.model.expressions.lowering import lower
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.formulas.questions import FormulaQuestion
from specrunner.outputs.queries.answer import answer
from specrunner.outputs.queries.conditioning import with_values_held
from specrunner.outputs.queries.plan import plan_of


def likely_points(analysis: Analysis, question: FormulaQuestion) -> list[tuple[float, dict[str, float]]]:
    """Values of the formula's free variables: the open place, and the unknowns that it is conditioned on."""
    if not question.is_open and not question.conditions:
        return [(0.0, {})]
    query, names = plan_of(question.at(), analysis).whole, question.conditions
    if query is None or (question.is_open and (query.f.axes or levels_of(query.subjects[0]))):
        raise NoAnswer("A formula in a variable needs one query about one number: pick an element, or use P(...).")
    query = with_values_held(query)
    meets, places, *values = query.posterior.draws(
        [query.given, query.f, *map(analysis.model.values.__getitem__, names)], 200
    )
    places = places.reshape(len(meets), -1)[:, 0]
    likely = [k for k in np.argsort(places) if meets[k] == 1]
    if not likely:
        raise NoAnswer("The condition is too rare for a formula to be checked under it.")
    count = budgets.FORMULA_POINTS
    chosen = [likely[(2 * k + 1) * len(likely) // (2 * count)] for k in range(count)]
    return [(float(places[k]), {name: float(x[k]) for name, x in zip(names, values, strict=True)}) for k in chosen]


def agreements(
    analysis: Analysis, question: FormulaQuestion, formula: str, place: str | None, conditions: Sequence[str]
) -> Iterator[bool]:
    """At each point where the solver has an answer and the conditions hold, whether the formula's text gives it too."""
    try:
        if not all(_evaluated(condition, analysis, {}).all() for condition in conditions):
            return
        points = likely_points(analysis, question)
        answers = [answer(plan_of(question.at(*point), analysis), exact=False) for point in points]
    except (SpecError, NoAnswer):  # These data are impossible, or leave the posterior improper.
        return
    # An element such as p[0] is read as one number.
    formula = formula.replace(place, "`the place`") if place and not place.isidentifier() else formula
    for (at, values), expected in zip(points, answers, strict=True):
        if expected.value is None:
            continue
        try:
            got = _evaluated(formula, analysis, values | ({place: at, "the place": at} if place else {})).ravel()
        except SpecError:
            got = np.array([np.nan])
        wanted = np.ravel(np.array(expected.value, dtype=float))
        allowed = budgets.FORMULA_TOLERANCE * np.where(wanted, np.abs(wanted), 1e-6) + 5 * np.ravel(expected.error)
        yield got.shape == wanted.shape and bool((np.abs(got - wanted) <= allowed).all())


def _evaluated(text: str, analysis: Analysis, values: Mapping[str, float]) -> np.ndarray:
    """The value of text as a spec would find it, from the data and these values alone."""
    model = analysis.model
    known = {name: model.values[name] for name in model.scope.data} | {name: number(x) for name, x in values.items()}
    return constant_value(lower(parse(text), replace(model.scope, values=known, requirements=[])))
