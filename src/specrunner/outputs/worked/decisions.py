"""The working of decisions: each option's value, Bayes estimates, and the value of information."""

import math
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.graph.arrays import substitute
from specrunner.graph.axes import label_text
from specrunner.graph.nodes import ONE, Node, number
from specrunner.language.syntax import Call, Expression, Name
from specrunner.language.typeset_names import index_latex
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.document.blocks import Block, Math, Paragraph
from specrunner.outputs.queries.estimates import element_estimates
from specrunner.outputs.queries.estimation.criterion import option_label
from specrunner.outputs.queries.estimation.information import greatest
from specrunner.outputs.queries.estimation.optima import best_of, choices_of, criterion_of, sign_of
from specrunner.outputs.worked import intervals, moments
from specrunner.outputs.worked.arithmetic import Amount, chain, equation, put_in, symbol
from specrunner.outputs.worked.cases import average_steps, cases_of
from specrunner.outputs.worked.estimates import argmax
from specrunner.outputs.worked.problem import Problem, names_latex, without_conditions, written_latex
from specrunner.posterior.estimate import Estimate


def _inner_mean(problem: Problem) -> Problem | None:
    """The problem inside the query, if that is one plain mean or probability. Its decisions are still open."""
    inner = problem.query.inner
    assert inner
    whole = inner.whole
    if whole is None or len(inner.queries) > 1 or whole.kind not in ("E", "P") or whole.f.axes:
        return None
    written, conditions = without_conditions(whole.call.parts[0])
    if not whole.given.unknowns.isdisjoint(inner.decisions):
        return None
    return Problem(whole, problem.model, {"f": written}, conditions, problem.answer)


def _criterion_latex(problem: Problem, *also: str) -> str:
    """What is made best, given these choices."""
    if mean := _inner_mean(problem):
        return mean.of(mean.query.kind, None, *also)
    assert problem.query.inner
    latex = written_latex(problem.query.inner.expression)
    return rf"{latex} \text{{ at }} {', '.join(also)}" if also else latex


def _choice_latex(problem: Problem, decisions: list[Node], point: tuple[float, ...]) -> str:
    states = (
        index_latex(label_text(option_label(each, x, problem.model))) if each.symbol.discrete else Amount(x).latex
        for each, x in zip(decisions, point, strict=True)
    )
    return ", ".join(f"{w.listed_latex([each])} = {state}" for each, state in zip(decisions, states, strict=True))


def _option_rows(problem: Problem) -> list[list[str]]:
    """The criterion at each option, or at the best few; as a sum over the cases where it is one."""
    query = problem.query
    criterion = criterion_of(query, (0,) * len(query.inner.root.shape if query.inner else ()))
    decisions, mean, rows = criterion.decisions, _inner_mean(problem), []
    if not all(each.symbol.discrete for each in decisions):
        return []
    choices = choices_of(decisions)
    ranks = np.argsort([-sign_of(query) * float(criterion.at(choice).value) for choice in choices], kind="stable")
    for choice in (choices[k] for k in sorted(ranks[: budgets.WORKING_TERMS])):
        (value,) = element_estimates(criterion.at(choice), (), False)
        if value.value is None:
            continue
        steps = []
        if mean:
            f = substitute(mean.query.f, dict(zip(decisions, map(number, choice), strict=True)))
            one = replace(mean, query=replace(mean.query, subjects=(f,)), answer=value)
            cases = cases_of(one) if f.unknowns else None
            steps = average_steps(one, cases, f, "E", one.operand) if cases else []
        left = _criterion_latex(problem, _choice_latex(problem, decisions, choice))
        rows.append(chain(left, *steps[1:], *Amount(value.value, value.error).steps))
    return rows


def _options(problem: Problem) -> list[Block]:
    rows = _option_rows(problem)
    assert problem.query.inner
    few = rows and len(rows) < len(choices_of(problem.query.inner.decisions))
    text = f"Work it out for each option{f', of which these are the first {len(rows)} in rank' if few else ''}:"
    return [Paragraph(text), equation(*rows)] if rows else []


def by_option(problem: Problem) -> list[Block]:
    return _options(problem)


def best_choice(problem: Problem) -> list[Block]:
    query = problem.query
    assert query.inner
    decisions, best = query.inner.decisions, best_of(query, (0,) * len(query.inner.root.shape))
    names = names_latex(decisions)
    if found := _bayes_estimate(problem, best.optimum.point[0]):
        return found
    word, options = "greatest" if sign_of(query) > 0 else "least", _options(problem)
    if options:
        return [
            *options,
            Paragraph((f"It is {word} at ", Math(_choice_latex(problem, decisions, best.optimum.point)), ".")),
        ]
    place = [Amount(x, error) for x, error in zip(best.optimum.point, best.optimum.error, strict=True)]
    ending = place[0].steps if len(place) == 1 else [rf"\approx ({', '.join(each.latex for each in place)})"]
    rule = argmax(names, _criterion_latex(problem), sign_of(query))
    how = (
        "To compute it, set the slope in ",
        Math(names),
        f" to 0, or refine a grid around the point where it is {word}.",
    )
    return [
        equation(chain(rf"{{{names}}}^{{*}}" if len(place) == 1 else f"({names})^{{*}}", rule, *ending)),
        Paragraph(how),
    ]


def _bayes_estimate(problem: Problem, best: float) -> list[Block]:
    """The working of a real decision whose loss is squared or piecewise linear in its error, for one unknown."""
    mean = _inner_mean(problem)
    assert problem.query.inner
    decisions = problem.query.inner.decisions
    if mean is None or len(decisions) != 1 or decisions[0].symbol.discrete or mean.query.given is not ONE:
        return []
    loss = criterion_of(problem.query).standard_loss(sign_of(problem.query), (math.nan,))
    if loss is None or loss.reach or loss.target.op != "unknown" or (written := _written_as(loss.target, mean)) is None:
        return []
    query, name = replace(mean.query, subjects=(loss.target,)), Math(written_latex(written))
    q = loss.level if loss.costs else 0.5
    found = query.marginal().quantile(q) if loss.costs else query.posterior.mean(loss.target)
    answer = Estimate(float(found.value), float(found.error), drawn=found.drawn)
    if not abs(answer.value - best) <= 1e-5 * abs(best) + 3 * (answer.error + problem.result.error):
        return []
    estimate = Problem(replace(query, setting=number(q)), problem.model, {"f": written}, (), answer)
    if not loss.costs:
        text = ("The loss is a squared error, whose mean is least at the mean of ", name, ".")
        return [Paragraph(text), *moments.mean(estimate)]
    if abs(q - 0.5) < 1e-9:
        text = ("The loss is an absolute error, whose mean is least at the median of ", name, ".")
        return [Paragraph(text), *intervals.median(estimate)]
    below, above = loss.costs
    costing = (
        "Each unit too low costs ",
        Math(Amount(below).latex),
        ", and each unit too high ",
        Math(Amount(above).latex),
    )
    share = put_in("a / (a + b)", {"a": below, "b": above}, q)
    return [
        Paragraph((*costing, ". The mean loss has slope 0 at the quantile of ", name, " with probability")),
        equation(chain("q", share, *Amount(q).steps)),
        *intervals.quantile(estimate),
    ]


def _written_as(target: Node, mean: Problem) -> Expression | None:
    """How the spec writes the one uncertain thing in a loss."""
    name = target.symbol.name
    if mean.model.values.get(name) is target:
        return Name(name)
    calls = [part for part in mean.written.walk() if isinstance(part, Call) and part.function.name == "new"]
    return (
        calls[0] if calls and target.symbol.law else symbol(w.listed_latex([target])) if not target.symbol.law else None
    )


def best_value(problem: Problem) -> list[Block]:
    query = problem.query
    assert query.inner
    decisions, best = query.inner.decisions, best_of(query, (0,) * len(query.inner.root.shape))
    left = rf"\{'max' if sign_of(query) > 0 else 'min'}_{{{names_latex(decisions)}}} {_criterion_latex(problem)}"
    there = f"= {_criterion_latex(problem, _choice_latex(problem, decisions, best.optimum.point))}"
    choice = replace(problem, answer=Estimate(best.optimum.point[0], best.optimum.error[0]))
    return [*best_choice(choice), equation(chain(left, there, *problem.result.steps))]


def perfect_information(problem: Problem) -> list[Block]:
    query, mean, result = problem.query, _inner_mean(problem), problem.result
    assert query.inner and mean
    now, over = best_of(query).value, rf"\max_{{{names_latex(query.inner.decisions)}}}"
    blind = Amount(float(now.value), float(now.error))
    informed = Amount(blind.value + result.value, blind.error + result.error)
    hindsight = mean.of("E", f"{over} {mean.operand}")
    rule = f"= {hindsight} - {over} {mean.of('E')}"
    text = "With perfect information the best option is chosen in each case. Its value is the gain over choosing now:"
    rows = [chain(r"\mathrm{EVPI}", rule, put_in("a - b", {"a": informed, "b": blind}, result), *result.steps)]
    decisions = query.inner.decisions
    if all(each.symbol.discrete for each in decisions) and len(choices_of(decisions)) <= budgets.WORKING_TERMS:
        options = [
            substitute(mean.query.f, dict(zip(decisions, map(number, x), strict=True))) for x in choices_of(decisions)
        ]
        best = replace(mean, query=replace(mean.query, subjects=(greatest(options),)), answer=Estimate(informed.value))
        cases = None if problem.answer.drawn else cases_of(best)
        if cases and (steps := average_steps(best, cases, best.query.f, "E", mean.operand)):
            rows.insert(0, chain(hindsight, *steps[1:], *informed.steps))
    return [*_options(problem), Paragraph(text), equation(*rows)]
