"""The working of means, variances and correlations."""

import math
import sys

import numpy as np

from specrunner.elimination.kernels import integrate_kernel, recognise_kernel
from specrunner.elimination.reduction import factorise
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import constant_value, evaluate
from specrunner.graph.nodes import ONE, ZERO, Node
from specrunner.language.syntax import Operation
from specrunner.language.typeset import bracketed
from specrunner.model.distributions import Standard, is_family
from specrunner.outputs.document.blocks import Block, Math, Paragraph
from specrunner.outputs.worked.arithmetic import Amount, chain, equation, in_letters, put_in
from specrunner.outputs.worked.cases import average_steps, cases_of
from specrunner.outputs.worked.laws import Law, introduced, law_of, mixing_integral
from specrunner.outputs.worked.problem import (
    Problem,
    asks,
    average_of_draws,
    averaged_over_unknowns,
    definition_of,
    drawn_latex,
    factor_latex,
    names_latex,
    ratio_of_integrals,
    written_latex,
)


def mean(problem: Problem) -> list[Block]:
    query, left, result = problem.query, problem.of("E"), problem.result
    if not query.f.unknowns:
        return [
            Paragraph("Nothing here is uncertain, so the mean is the value itself."),
            equation(chain(left, *result.steps)),
        ]
    integral = mixing_integral(problem, "E", problem.name)
    if (law := law_of(problem)) and (steps := law.steps("mean", result)):
        return [
            introduced(law),
            equation(chain(left, integral, *steps, *result.steps)),
            *_weighted_average(problem, law),
        ]
    factor = problem.name if problem.predicts else problem.operand
    if (cases := cases_of(problem)) and (summed := average_steps(problem, cases, query.f, "E", factor)):
        text = "The mean is the average over the cases, each weighted by its probability:"
        return [Paragraph((*cases.legend, text)), equation(chain(left, *summed, *result.steps))]
    if found := _by_linearity(problem) or _of_a_power(problem):
        return found
    integrand = factor_latex(definition_of(problem.written, problem.model))
    drawn = average_of_draws(problem, drawn_latex(problem.written))
    rows = chain(
        left, integral or _integral(problem, integrand), *ratio_of_integrals(problem, integrand), drawn, *result.steps
    )
    return [equation(rows), *problem.how("take the weighted average", "take the average")]


def _integral(problem: Problem, integrand: str) -> str | None:
    """The step that averages the integrand over the subject's own distribution, or else over its unknowns."""
    f, name = problem.query.f, problem.name
    if problem.is_named and (f.op in ("unknown", "gather") or problem.predicts):
        weighted = rf"{integrand} \, {problem.density()}"
        return rf"= \sum_{{{name}}} {weighted}" if problem.is_discrete else rf"= \int {weighted} \, d{name}"
    return None if problem.predicts else averaged_over_unknowns(problem, integrand)


def _by_linearity(problem: Problem) -> list[Block]:
    """The mean of a sum or a difference of two terms that have named laws."""
    written = definition_of(problem.written, problem.model)
    if not isinstance(written, Operation) or written.operator not in ("+", "-") or len(written.operands) != 2:
        return []
    if asks(written) or problem.query.subjects[0].axes:
        return []
    names = [*map(written_latex, written.operands)]
    nodes = map(problem.query.analysis.lower, written.operands)
    laws = [law for f, name in zip(nodes, names, strict=True) if (law := law_of(problem, f, name))]
    if len(laws) < 2 or not all(law.standard and "mean" in law.formulas for law in laws):
        return []
    text, means = f"a {written.operator} b", [law.at("mean") for law in laws]
    if (numbers := put_in(text, dict(zip("ab", means, strict=True)), problem.result)) is None:
        return []
    found: list[Block] = []
    for name, law, value in zip(names, laws, means, strict=True):
        found += [
            introduced(law),
            equation(chain(problem.of("E", name), *law.steps("mean", value), *Amount(value).steps)),
        ]
    rule = f"= {in_letters(text, {'a': problem.of('E', names[0]), 'b': problem.of('E', names[1])})}"
    return [
        *found,
        Paragraph("The mean is linear:"),
        equation(chain(problem.of("E"), rule, numbers, *problem.result.steps)),
    ]


def _of_a_power(problem: Problem) -> list[Block]:
    """The mean of c θ^k for a θ of a family whose moments have a formula."""
    f = problem.query.f
    if len(f.unknowns) != 1 or problem.predicts or (variable := next(iter(f.unknowns))).axes:
        return []
    law = law_of(problem, variable, names_latex([variable]))
    if law is None or "moment" not in law.formulas:
        return []
    with np.errstate(all="ignore"):
        quarter, half, one = evaluate(f, {variable: np.array([0.25, 0.5, 1.0])}, 3)
        power = float(np.round(np.log2(one / half), 12))
    if not (math.isfinite(power) and math.isclose(half * half, quarter * one, rel_tol=1e-12)):
        return []
    text = law.formulas["moment"] if one == 1 else f"c * ({law.formulas['moment']})"
    if (numbers := put_in(text, {**law.values, "k": power, "c": float(one)}, problem.result)) is None:
        return []
    rule = f"= {in_letters(law.formulas['moment'], law.letters)}"
    moment = chain(problem.of("E", in_letters("t^k", {"t": names_latex([variable])})), rule)
    opening = introduced(law, " The mean of its power ", Math(f"k = {Amount(power).latex}"), " is needed:")
    return [opening, equation(moment, chain(problem.of("E"), numbers, *problem.result.steps))]


def _weighted_average(problem: Problem, law: Law) -> list[Block]:
    """A conjugate posterior's mean as a weighted average of the prior's mean and the data's own estimate."""
    query = problem.query
    prior = next((each.distribution for each in query.model.priors if each.unknown is query.f), None)
    if not problem.data or query.view.approximation or not isinstance(prior, Standard):
        return []
    if (found := _prior_weight(problem, prior, law)) is None:
        return []
    before, meaning, own, whole = found
    weight, result = own / whole, problem.result
    if not 1e-9 < weight < 1 - 1e-9:
        return []
    # Rounded, since the subtraction leaves noise in the last digits of what is often a plain average.
    estimate = (result.value - weight * before) / (1 - weight)
    estimate = 0.0 if abs(estimate) < 1e-12 * abs(before) else float(f"{estimate:.15g}")
    numbers = put_in("w * m + v * e", {"w": weight, "m": before, "v": 1 - weight, "e": estimate}, result)
    text = (
        "This is a weighted average of the prior mean, ",
        Math(Amount(before).latex),
        ", and the data's own estimate, ",
    )
    share = f". The prior's weight is its share of {meaning}:"
    rows = [
        chain("w", put_in("own / whole", {"own": own, "whole": whole}, weight), *Amount(weight).steps),
        chain(problem.of("E"), numbers, *result.steps[-1:]),
    ]
    return [Paragraph((*text, Math(Amount(estimate).latex), share)), equation(*rows)] if numbers else []


def _prior_weight(problem: Problem, prior: Standard, law: Law) -> tuple[float, str, float, float] | None:
    """The prior's mean; and a measure of information, by name, with its amount in the prior and in the posterior."""
    after, given = law.values, prior.parameters
    if is_family(prior, "Normal") and not given["mean"].unknowns and law.family in ("Normal", "StudentT"):
        precisions = _precisions(problem.query.f, given["sd"], problem) if prior.parents() else None
        if law.family == "Normal" and not prior.parents():
            precisions = float(constant_value(given["sd"])) ** -2, after["sd"] ** -2
        return (float(constant_value(given["mean"])), "the precision", *precisions) if precisions else None
    if prior.parents():
        return None
    before = {key: float(constant_value(x)) for key, x in given.items()}
    if is_family(prior, "Uniform") and prior.support() == (ZERO, ONE):
        before = {"a": 1.0, "b": 1.0}
    if law.family == "Beta" and (is_family(prior, "Beta", "Uniform")) and "a" in before:
        if after["a"] < before["a"] or after["b"] < before["b"]:
            return None
        size = before["a"] + before["b"]
        return before["a"] / size, "all trials, real and imagined", size, after["a"] + after["b"]
    shape = before.get("shape", 1.0)
    if law.family == "Gamma" and is_family(prior, "Gamma", "Exponential") and after["shape"] >= shape:
        return shape / before["rate"], "the rate parameter", before["rate"], after["rate"]
    return None


def _precisions(variable: Node, sd: Node, problem: Problem) -> tuple[float, float] | None:
    """A normal mean's prior and conditional precisions at a unit scale, if the scale leaves their ratio alone."""
    kernel = recognise_kernel(variable, factorise(problem.query.model).joint)
    law = integral.law if kernel and (integral := integrate_kernel(kernel)) else None
    if not isinstance(law, Standard) or not is_family(law, "Normal") or len(law.parents()) != 1:
        return None
    (scale,) = law.parents()
    if scale.axes or sd.unknowns != {scale}:
        return None
    trials = {scale: np.array([1.0, 0.37, 2.9])}
    own, whole = (evaluate(op.power(x, -2), trials, 3) for x in (sd, law.parameters["sd"]))
    return (float(own[0]), float(whole[0])) if np.allclose(own / whole, own[0] / whole[0], 1e-10, 0) else None


def variance(problem: Problem) -> list[Block]:
    return _spread(problem, "Var", "variance")


def standard_deviation(problem: Problem) -> list[Block]:
    return _spread(problem, "SD", "sd")


def _spread(problem: Problem, function: str, key: str) -> list[Block]:
    left, result = problem.of(function), problem.result
    if (law := law_of(problem)) and (steps := law.steps(key, result)):
        return [introduced(law), equation(chain(left, *steps, *result.steps))]

    def rooted(step: str | None) -> str | None:
        relation, _, body = (step or "").partition(" ")
        return rf"{relation} \sqrt{{{body}}}" if step and key == "sd" else step

    name = problem.name if problem.is_named and "^" not in problem.name else bracketed(problem.name)
    squared = f"{name}^{{2}}"
    letters = {"square": problem.of("E", squared), "m": problem.of("E")}
    text = "sqrt(square - m^2)" if key == "sd" else "square - m^2"
    if problem.answer.drawn:
        deviation = rf"\left({drawn_latex(problem.written)} - m\right)^{{2}}"
        rows = chain(
            left, f"= {in_letters(text, letters)}", rooted(average_of_draws(problem, deviation, "S - 1")), *result.steps
        )
        return [equation(rows), *problem.how("", f"take their sample {key}, about their average m")]
    query = problem.query
    centre = float(query.posterior.mean(query.f, query.given).value)
    square = centre * centre + (result.value * result.value if key == "sd" else result.value)
    if not sys.float_info.min < square < math.inf:  # Floats do not hold the mean square.
        return [equation(chain(left, f"= {in_letters(text, letters)}", *result.steps))]
    rows = chain(
        left, f"= {in_letters(text, letters)}", put_in(text, {"square": square, "m": centre}, result), *result.steps
    )
    integral = mixing_integral(problem, "E", squared) if problem.predicts else _integral(problem, squared)
    second = chain(letters["square"], integral, *Amount(square).steps)
    return [equation(second, rows), *problem.how("take the weighted averages of the value and of its square", "")]


def correlation(problem: Problem) -> list[Block]:
    query, result = problem.query, problem.result
    names = [written_latex(problem.arguments[key]) for key in ("f", "g")]
    letters = {
        "c": problem.of("Cov", ", ".join(names)),
        "u": problem.of("Var", names[0]),
        "v": problem.of("Var", names[1]),
    }
    text, numbers = "c / sqrt(u * v)", None
    if query.posterior.closed_form and not problem.answer.drawn:
        u, v = (float(query.posterior.covariance(f, f, query.given).value) for f in query.subjects)
        numbers = put_in(text, {"c": result.value * math.sqrt(u * v), "u": u, "v": v}, result)
    rows = chain(problem.of("Corr", ", ".join(names)), f"= {in_letters(text, letters)}", numbers, *result.steps)
    return [equation(rows), *problem.how("take the weighted covariance and variances", "take their sample correlation")]
