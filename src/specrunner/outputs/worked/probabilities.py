"""The working of probabilities, densities, tables, named posteriors, Bayes factors and the evidence."""

import math
import sys
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.backends.sympy.notation.numerals import exponential_latex
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import ONE, Node, number
from specrunner.language.syntax import Expression, Index, Name, Operation
from specrunner.language.typeset import bracketed
from specrunner.language.typeset_names import index_latex, number_text
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.document.blocks import Block, Math, Paragraph
from specrunner.outputs.estimate_parts import parts_of
from specrunner.outputs.queries.calculus import subject_name
from specrunner.outputs.queries.probabilities import sides_of
from specrunner.outputs.worked.arithmetic import Amount, chain, equation, in_letters, put_in
from specrunner.outputs.worked.cases import average_steps, bayes_rule, cases_of
from specrunner.outputs.worked.laws import Law, introduced, law_of, mixing_integral, with_distribution_function
from specrunner.outputs.worked.problem import (
    Problem,
    asks,
    average_of_draws,
    averaged_over_unknowns,
    definition_of,
    integral_sign,
    is_variable,
    names_latex,
    of,
    ratio_of_integrals,
    written_latex,
)
from specrunner.posterior.estimate import Estimate

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


@frozen
class _Range:
    """The event that the scalar `f` lies between two numbers. `closed` says which of the two ends count."""

    written: Expression
    f: Node
    low: float = -math.inf
    high: float = math.inf
    closed: tuple[bool, bool] = (False, False)


def _range_of(written: Expression, problem: Problem) -> _Range | None:
    """The event as a range, if it is one comparison or a chain of two."""
    written = definition_of(written, problem.model)
    if not isinstance(written, Operation) or asks(written):
        return None
    if written.operator == "and":
        a, b = (_range_of(operand, problem) for operand in written.operands)
        if not (a and b and a.written == b.written):
            return None
        a, b = (a, b) if a.low > b.low else (b, a)
        is_between = a.high == math.inf and b.low == -math.inf
        return replace(a, high=b.high, closed=(a.closed[0], b.closed[1])) if is_between else None
    if written.operator not in _MIRRORED:
        return None
    scope_of = problem.query.analysis.lower
    # An element of anything but a name is written with a subscript that a spec might not accept.
    if problem.query.result.axes and any(isinstance(x, Index) and not isinstance(x.base, Name) for x in written.walk()):
        return None
    (left, right), sign = written.operands, written.operator
    if not scope_of(left).unknowns:
        left, right, sign = right, left, _MIRRORED[sign]
    f, bound = scope_of(left), scope_of(right)
    if f.axes or bound.axes or levels_of(f) or levels_of(bound) or not f.unknowns:
        return None
    if bound.unknowns:
        left = Operation("-", (left, right), span=written.span)
        f, bound = scope_of(left), number(0)
    at, counts = float(constant_value(bound)), "=" in sign
    return _Range(left, f, -math.inf if "<" in sign else at, math.inf if ">" in sign else at, (counts, counts))


def probability(problem: Problem) -> list[Block]:
    query, name = problem.query, problem.name
    left, result = problem.of("P"), problem.result.steps
    if cases := cases_of(problem):
        if found := bayes_rule(problem, cases, query.f, name):
            return found
        if steps := average_steps(problem, cases, query.f, "P", name):
            return [Paragraph((*cases.legend, "By total probability:")), equation(chain(left, *steps, *result))]
    if query.given is not ONE and not problem.answer.drawn:
        return _ratio(problem)
    event = None if query.f.axes else _range_of(problem.written, problem)
    law = event and law_of(problem, event.f, written_latex(event.written))
    if event and law:
        is_count = all(variable.symbol.discrete for variable in event.f.unknowns)
        if found := (_sum_of_masses if is_count else _by_distribution_function)(problem, event, law):
            return found
    indicator = rf"\mathbf{{1}}[{name}]"
    integral = mixing_integral(problem, "P", name) or _area(problem, event) or _over_states(problem)
    ratio = ratio_of_integrals(problem, "", event.low, event.high) if event and event.f.op == "unknown" else []
    steps = [integral or averaged_over_unknowns(problem, indicator), *(ratio if integral else [])]
    drawn = average_of_draws(problem, f"{indicator}^{{(s)}}")
    how = problem.how("add those at which the event holds", "take the share in which the event holds")
    return [equation(chain(left, *steps, drawn, *result)), *how]


def _over_states(problem: Problem) -> str | None:
    """Bayes' rule for an event in discrete unknowns, with any others integrated out of their likelihood."""
    if not (problem.data and problem.unknowns and all(variable.symbol.discrete for variable in problem.unknowns)):
        return None
    names = names_latex(problem.unknowns)
    term = rf"P({names}) \, {of(w.DENSITY, problem.evidence, names)}"
    return rf"= \frac{{\sum_{{{names}:\ {problem.name}}} {term}}}{{\sum_{{{names}}} {term}}}"


def _ratio(problem: Problem) -> list[Block]:
    """A conditional probability, as that of both events over that of the condition."""
    query, conditions = problem.query, ", ".join(map(written_latex, problem.conditions))
    both, alone = (of("P", event, problem.data) for event in (f"{problem.name}, {conditions}", conditions))
    below = query.posterior.mean(query.given)
    share, error = float(below.value), float(below.error)
    values = {"both": Amount(share * problem.result.value, error), "alone": Amount(share, error)}
    steps = (rf"= \frac{{{both}}}{{{alone}}}", put_in("both / alone", values, problem.result), *problem.result.steps)
    how = problem.how("add those at which the event holds", "")
    return [Paragraph("By the definition of conditional probability:"), equation(chain(problem.of("P"), *steps)), *how]


def _area(problem: Problem, event: _Range | None) -> str | None:
    """The step `= ∫ p(θ | y) dθ` between the event's ends, for a continuous variable."""
    if event is None or not is_variable(event.written) or event.low >= event.high:
        return None
    if any(variable.symbol.discrete for variable in event.f.unknowns) or len(problem.query.posterior.reductions) > 1:
        return None
    least, greatest = value_bounds(event.f)
    low, high, name = max(event.low, least), min(event.high, greatest), written_latex(event.written)
    return rf"= {integral_sign(low, high)} {problem.density(name)} \, d{name}" if low < high else None


def _by_distribution_function(problem: Problem, event: _Range, law: Law) -> list[Block]:
    left, result = problem.of("P"), problem.result
    ends = [end for end in (event.high, event.low) if math.isfinite(end)]
    integral = mixing_integral(problem, "P", problem.name)
    key = "cdf" if event.low == -math.inf else "sf"
    if len(ends) == 1 and (steps := law.steps(key, result, x=ends[0])):
        return [introduced(law), equation(chain(left, integral, *steps, *result.steps))]
    values = law.probabilities_below(ends)
    if not values or event.low >= event.high:
        return []
    text = "a - b" if len(ends) == 2 else "a" if key == "cdf" else "1 - a"
    numbers = put_in(text, dict(zip("ab", values, strict=False)), result)
    # Far out in the upper tail, 1 − F has no digits left to show.
    if numbers is None and not (key == "sf" and result.value < 1e-9):
        return []
    letters = {letter: f"F{bracketed(Amount(end).latex)}" for letter, end in zip("ab", ends, strict=False)}
    call = f"{key}({number_text(ends[0])})" if len(ends) == 1 else f"cdf([{', '.join(map(number_text, ends))}])"
    steps = [f"= {in_letters(text, letters)}", *([numbers] if numbers and text != "a" else [])]
    return [with_distribution_function(law), equation(chain(left, integral, *steps, *result.steps)), *law.scipy(call)]


def _sum_of_masses(problem: Problem, event: _Range, law: Law) -> list[Block]:
    """The probability that a count lies in a range, from its few values inside that, or those below it."""
    left, result, name = problem.of("P"), problem.result, written_latex(event.written)
    first = max(np.ceil(event.low) if event.closed[0] else np.floor(event.low) + 1, 0)
    last = np.floor(event.high) if event.closed[1] else np.ceil(event.high) - 1
    last = min(last, law.values.get("n", math.inf), value_bounds(event.f)[1])
    if "density" not in law.formulas or first > last or first == math.inf:
        return []
    if first == last:
        steps, integral = law.steps("density", result, x=first), mixing_integral(problem, "P", problem.name)
        return [introduced(law), equation(chain(left, integral, *steps, *result.steps))] if steps else []
    k, is_complement = problem.fresh("k", "j", "r"), event.high == math.inf
    summed = [rf"= \sum_{{{k}={Amount(first).latex}}}^{{{Amount(last).latex}}} {w.DENSITY}({k})"]
    if (first if is_complement else last - first + 1) <= budgets.WORKING_TERMS + 1:
        counts = range(int(first)) if is_complement else range(int(first), int(last) + 1)
        terms = " + ".join(f"x{x}" for x in counts) or "0"
        text = f"1 - ({terms})" if is_complement else terms
        if numbers := put_in(text, {f"x{x}": law.at("density", x=x) for x in counts}, result):
            summed = [f"= {in_letters(text, {f'x{x}': f'{w.DENSITY}({x})' for x in counts})}", numbers]
    formula = f"= {in_letters(law.formulas['density'], {**law.letters, 'x': k})}"
    mass = chain(f"{w.DENSITY}({k})", mixing_integral(problem, "P", f"{name} = {k}"), formula)
    return [introduced(law), equation(mass, chain(left, *summed, *result.steps))]


def _as_event(problem: Problem, sign: str) -> Problem:
    """The problem of the probability that the subject stands in this relation to the query's place."""
    query = problem.query
    assert query.setting
    written = Operation(sign, (problem.written, problem.arguments["at"]), span=problem.written.span)
    event = replace(query, subjects=(op.compare(sign, query.f, query.setting),), setting=None)
    return replace(problem, query=event, arguments={"event": written})


def distribution_function(problem: Problem) -> list[Block]:
    return probability(_as_event(problem, "<="))


def density(problem: Problem) -> list[Block]:
    if problem.is_discrete:
        return probability(_as_event(problem, "=="))
    at, result = float(problem.query.setting_value()), problem.result
    place = f"{problem.name} = {Amount(at).latex}"
    left, integral = problem.density(place), mixing_integral(problem, w.DENSITY, place)
    if (law := law_of(problem)) and (steps := law.steps("density", result, x=at)):
        return [introduced(law), equation(chain(left, integral, *steps, *result.steps))]
    if law:
        return [introduced(law), equation(chain(left, integral, *result.steps)), *law.scipy(f"pdf({number_text(at)})")]
    t = problem.fresh("t", "u", "z")
    below = problem.of("P", rf"{problem.name} \le {t}")
    slope = rf"= \left.\frac{{d}}{{d{t}}} {below}\right\vert_{{{t} = {Amount(at).latex}}}"
    how = problem.how("divide the weight of a narrow bin there by its width", "smooth their histogram at that value")
    return [equation(chain(left, integral or slope, *result.steps)), *how]


def table(problem: Problem) -> list[Block]:
    """The rule for every value, and the likeliest value worked."""
    query, entries = problem.query, parts_of(problem.answer)
    label = max(entries, key=lambda key: entries[key].value)
    levels = levels_of(query.subjects[0])
    if query.f.axes or not (cases := cases_of(problem)):
        k = problem.fresh("k", "j", "r")
        event = f"{problem.side} = {k}"
        indicator = rf"\mathbf{{1}}[{event}]"
        integral = mixing_integral(problem, "P", event) or averaged_over_unknowns(problem, indicator)
        law = law_of(problem)
        mass = law and law.formulas.get("density")
        formula = f"= {in_letters(mass, {**law.letters, 'x': k})}" if law and mass else None
        rows = chain(problem.of("P", event), integral, formula, average_of_draws(problem, f"{indicator}^{{(s)}}"))
        opening = introduced(law) if law else Paragraph(("For each value ", Math(k), ":"))
        return [opening, equation(rows), *([] if law else problem.how("add them by value", "count each value's share"))]
    test = op.compare("==", query.f, levels.index(label) if levels else float(label))
    one, name = replace(problem, answer=entries[label]), f"{problem.side} = {index_latex(label)}"
    steps = average_steps(one, cases, test, "P", name)
    worked = bayes_rule(one, cases, test, name) or [equation(chain(one.of("P", name), *steps, *one.result.steps))]
    return [*worked, Paragraph("That is the likeliest value. The others are found in the same way.")]


def named_posterior(problem: Problem) -> list[Block]:
    """The family by its density, of which prior × likelihood is a multiple."""
    law, name = law_of(problem), problem.name
    if law is None:
        return [Paragraph(("The density of ", Math(name), " has the form of this family, which fixes its arguments."))]
    if "density" not in law.formulas:
        return [introduced(law)]
    is_whole = problem.data and [prior.unknown for prior in problem.model.priors] == [problem.query.f]
    value = name if problem.is_named else problem.fresh("t", "u", "z")
    rows = chain(problem.density(value), f"= {in_letters(law.formulas['density'], {**law.letters, 'x': value})}")
    if not is_whole or problem.query.view.approximation:
        return [introduced(law), equation(rows)]
    matched = (
        " The product ",
        Math(rf"{of(w.DENSITY, name)} \, {of(w.DENSITY, problem.data, name)}"),
        " is a multiple of this density:",
    )
    return [introduced(law, *matched), equation(rows)]


def bayes_factor(problem: Problem) -> list[Block]:
    query, written, result = problem.query, problem.written, problem.result
    denied = rf"\lnot {bracketed(problem.name)}"
    if isinstance(written, Operation) and written.operator in _OPPOSITE:
        denied = written_latex(replace(written, operator=_OPPOSITE[written.operator]))
    sides = [Amount(float(np.ravel(x.value)[0]), float(np.ravel(x.error)[0])) for x in sides_of(query)]
    conditions, rows, odds = ", ".join(map(written_latex, problem.conditions)), [], {}
    for when, given, (holds, fails) in (("posterior", problem.evidence, sides[:2]), ("prior", conditions, sides[2:])):
        rule, steps = rf"= \frac{{{of('P', problem.name, given)}}}{{{of('P', denied, given)}}}", []
        if min(holds.value, fails.value) > sys.float_info.min:  # A side of 0 may only have rounded to it.
            value = holds.value / fails.value
            odds[when] = Amount(value, (holds.error + value * fails.error) / fails.value)
            numbers = put_in("a / b", {"a": holds, "b": fails}, odds[when])
            steps = [numbers, *odds[when].steps] if numbers else []
        rows.append(chain(rf"\text{{{when} odds}}", rule, *steps))
    rule = r"= \frac{\text{posterior odds}}{\text{prior odds}}"
    numbers = put_in("posterior / prior", odds, result) if len(odds) == 2 else None
    rows.append(chain(r"\mathrm{BF}", rule, numbers, *result.steps))
    after, cases = replace(problem, answer=Estimate(sides[0].value, sides[0].error)), cases_of(problem)
    return [
        *(bayes_rule(after, cases, query.f, problem.name) if cases else []),
        Paragraph("The Bayes factor is the factor by which the data change the odds:"),
        equation(*rows),
        *(problem.how("", "take the share on each side of the event") if problem.answer.drawn else []),
    ]


def log_evidence(problem: Problem) -> list[Block]:
    unknowns = [prior.unknown for prior in problem.model.priors]
    names, marginal = names_latex(unknowns), of(w.DENSITY, problem.data)
    integrand = rf"{of(w.DENSITY, names)} \, {of(w.DENSITY, problem.data, names)}"
    integral = w.integral_latex(unknowns[: w.MOST_ELEMENTS], integrand)
    integral += r" \cdots" if len(unknowns) > w.MOST_ELEMENTS else ""
    size = None if problem.answer.drawn else rf"\approx \log{bracketed(exponential_latex(problem.result.value))}"
    found: list[Block] = [
        Paragraph("The evidence is the likelihood averaged over the prior, with every constant kept:"),
        equation(chain(rf"\log {marginal}", rf"= \log {integral}", size, *problem.result.steps[-1:])),
    ]
    if problem.answer.drawn:
        how = "To compute it, fit a normal to the posterior draws, and compare the two densities at draws from each."
        return [*found, Paragraph(how)]
    grid = "To compute it, add prior × likelihood over a fine grid, and multiply by the size of one cell."
    return found if problem.query.posterior.closed_form else [*found, Paragraph(grid)]


def constant(problem: Problem) -> list[Block]:
    result, line = problem.result, problem.model.observation(subject_name(problem.query))
    is_discrete = line.distribution.discrete if line else problem.is_discrete
    verb, sign = ("sum", r"\sum") if is_discrete else ("integrate", r"\int")
    numbers = None
    if result.value > sys.float_info.min:
        mass = 1 / result.value
        numbers = put_in("1 / mass", {"mass": Amount(mass, mass * result.error * mass)}, result)
    text = ("The written density ", Math("g"), " times ", Math("c"), f" must {verb} to 1 over its range:")
    return [Paragraph(text), equation(chain("c", rf"= \frac{{1}}{{{sign} g}}", numbers, *result.steps))]
