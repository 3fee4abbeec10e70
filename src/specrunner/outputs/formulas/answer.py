"""A `Formula(...)` question, to its answer: derived in symbols, and then compared with the solver."""

from dataclasses import replace

import numpy as np
from sympy import Expr

from specrunner import budgets
from specrunner.backends.sympy.calculus.letters import Letters
from specrunner.backends.sympy.calculus.regions import Bound, essential
from specrunner.backends.sympy.calculus.text import spec_text, with_binomials, without_overflow
from specrunner.backends.sympy.calculus.tidying import tidied
from specrunner.backends.sympy.formulas import NoFormula
from specrunner.errors import NoAnswer, listed
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import HALF, ONE, Node, in_order, unknowns_of
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.formulas import trials
from specrunner.outputs.formulas.checking import agreements, likely_points
from specrunner.outputs.formulas.closed_forms import SymbolicQuery
from specrunner.outputs.formulas.questions import FormulaQuestion
from specrunner.outputs.queries import calculus
from specrunner.outputs.queries.answer import answer, query_results
from specrunner.outputs.queries.conditioning import with_values_held
from specrunner.outputs.queries.plan import plan_of
from specrunner.outputs.queries.records import ENDS, Query
from specrunner.posterior.estimate import Estimate

_NOT_FOUND = "No closed form was found in the spec's names. Without Formula, the question has its number."


@frozen
class Derived:
    """A checked formula. `whole` is its query as it was worked, if the question is one query with one value."""

    estimate: Estimate
    whole: SymbolicQuery | None = None


def derived(analysis: Analysis, question: FormulaQuestion) -> Derived:
    """The question in symbols, or the reason why it has no formula. It is kept, as the derivation shows it too."""

    def compute() -> Derived:
        try:
            return _checked(analysis.once("most exact", lambda: _most_exact(analysis)), question)
        except NoFormula:
            return Derived(Estimate(None, reason=_NOT_FOUND))
        except NoAnswer as reason:
            return Derived(Estimate(None, reason=str(reason)))

    return analysis.once(("formula", question), compute)


def _most_exact(analysis: Analysis) -> Analysis:
    """Whatever method the spec asks for, a formula is checked against the most exact one."""
    if analysis.inference.method in ("auto", "exact"):
        return analysis
    return replace(analysis, inference=analysis.inference.model_copy(update={"method": "auto"}))


def _checked(analysis: Analysis, question: FormulaQuestion) -> Derived:
    """The formula, once it agrees with the solver at these data and at others. Raises `NoFormula` or `NoAnswer`."""
    question = replace(question, conditions=(*question.conditions, *_parameters_left(analysis, question)))
    telling = trials.with_telling_length(analysis) if trials.counts_rows(analysis.model, question.asked) else None
    signed = analysis.once("signed", lambda: trials.signed_names(analysis.model))
    letters = Letters((telling or analysis).model, signed, budgets.TRIAL_ROWS if telling else None)
    parts, whole = _in_symbols(telling or analysis, question, letters)
    textbook, formula = _listed([*map(with_binomials, parts)]), _listed([*map(without_overflow, parts)])
    if len(textbook) > budgets.FORMULA_LENGTH or "?" in textbook:
        raise NoFormula
    place = str(whole.place) if whole and question.is_open else None
    here = [*agreements(analysis, question, formula, place, ())]
    rows = {axis for line in analysis.model.observations for axis in line.rows}
    lists = frozenset(rows if telling else letters.lists)
    others = analysis.once(("trials", lists), lambda: [*trials.other_analyses(analysis, lists)])
    others = others if analysis.model.scope.data else []
    elsewhere = [
        agrees for each in others for agrees in agreements(each, question, formula, place, [*letters.conditions])
    ]
    if not here or not all(here + elsewhere):
        raise NoAnswer("No formula was found that agrees with the computed answer, both for these data and for others.")
    if analysis.model.scope.data and not elsewhere:
        raise NoAnswer("No other data were found at which its formula could be checked.")
    variables, new_letter = list(question.conditions), False
    if whole and place:
        new_letter = place != whole.written.source
        variables.insert(0, f"{place}, the value of {whole.written.source}" if new_letter else place)
    if variables:
        value = Estimate(None, reason=f"It is a function of {listed(variables)}.", new_letter=new_letter)
    else:
        value = answer(plan_of(question.asked, analysis))
    needed = essential(Bound(*each) for each in letters.conditions.values())
    conditions = [text for text, each in letters.conditions.items() if Bound(*each) in needed]
    holds = " and ".join([*_support_text(whole.support if whole else [], letters), *conditions]) or None
    return Derived(
        replace(value, formula=formula, textbook=textbook if textbook != formula else None, holds=holds), whole
    )


def _listed(parts: list[Expr]) -> str:
    return spec_text(parts[0]) if len(parts) == 1 else f"[{', '.join(map(spec_text, parts))}]"


def _parameters_left(analysis: Analysis, question: FormulaQuestion) -> list[str]:
    """The other unknowns on which a Fisher information or a constant depends."""
    query = plan_of(question.at(), analysis).whole
    if query is None or query.kind not in ("Fisher", "Constant"):
        return []
    query = with_values_held(query)
    is_fisher = query.kind == "Fisher"
    nodes = [x for _, x in calculus.information_of_rows(query)] if is_fisher else [calculus.log_normaliser(query)]
    left = in_order(unknowns_of(nodes) - {query.f})
    if any(variable.axes for variable in left):
        raise NoFormula
    return [variable.symbol.name for variable in left if variable.symbol.name not in question.conditions]


def _in_symbols(
    analysis: Analysis, question: FormulaQuestion, letters: Letters
) -> tuple[list[Expr], SymbolicQuery | None]:
    """The formula of each element of the answer, and the query as it was worked if there is only one."""
    points = likely_points(analysis, question)
    plan = plan_of(question.at(*points[len(points) // 2]), analysis)
    if any(query.rules.measure is None for query in plan.queries) or levels_of(plan.root):
        raise NoAnswer("Only numbers have formulas. Ask for PDF(...), P(...) or E(...).")
    results, last = query_results(plan, {}), None
    for query in plan.queries:
        values, is_whole = np.broadcast_to(results[query.result].value, query.result.shape), query is plan.whole
        if not np.isfinite(values).all():
            raise NoAnswer(results[query.result].reason or "The answer is not finite.")
        if query.result.size > budgets.SYMBOLIC_STATES or query.inner:
            raise NoFormula
        free = [analysis.model.values[name] for name in question.conditions] if is_whole else []
        for index in np.ndindex(query.result.shape):
            f, setting = _element_of(query, index)
            last = SymbolicQuery(query, f, setting, letters, float(values[index]), free, is_whole and question.is_open)
            letters.known[_at(query.result, query.result, index)] = last.formula()
    if len(plan.root.axes) > 1:
        raise NoFormula
    parts = [
        tidied(letters.formula(_at(plan.root, plan.root, index)), letters) for index in np.ndindex(plan.root.shape)
    ]
    return parts, last if plan.whole and not plan.root.axes else None


def _at(x: Node, whole: Node, index: tuple[int, ...]) -> Node:
    """The element of x that goes with an element of the whole."""
    return element(x, index, whole.axes) if x.axes else x


def _element_of(query: Query, index: tuple[int, ...]) -> tuple[Node, Node]:
    """The subject and the setting of one element of the result. For an end of an interval, that is its probability."""
    f = _at(query.f, query.result, index) if query.subjects else ONE
    setting = _at(query.setting or HALF, query.result, index)
    if ENDS in query.result.axes:
        setting = op.div(op.add(1, setting) if index[-1] else op.sub(1, setting), 2)
    return f, setting


def _support_text(bounds: list[Bound], letters: Letters) -> list[str]:
    """The bounds as text, with the two of one variable joined: 0 < x < 1."""
    sides = [(*bound.sides(letters), bound.sign) for bound in dict.fromkeys(bounds)]
    texts, joined = [], set()
    for low, x, sign in sides:
        upper = next((each for each in sides if each[0] == x and x in letters.unknowns and each not in joined), None)
        if upper and (low, x, sign) not in joined and {sign, upper[2]} <= {"<", "<="}:
            joined |= {upper, (low, x, sign)}
            second = "<" if sign == "<" else upper[2]
            texts.append(f"{spec_text(low)} {sign} {spec_text(x)} {second} {spec_text(upper[1])}")
    return texts + [f"{spec_text(a)} {sign} {spec_text(b)}" for a, b, sign in sides if (a, b, sign) not in joined]
