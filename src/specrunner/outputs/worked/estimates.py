"""The working of modes, maximum likelihood and Fisher information."""

import math
from fractions import Fraction

from specrunner.elimination.factors import Joint
from specrunner.elimination.kernels import recognise_kernel
from specrunner.graph.axes import label_text
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import label_at, levels_of
from specrunner.graph.nodes import ONE
from specrunner.language.typeset_names import index_latex
from specrunner.model.distributions import Standard
from specrunner.model.log_joint import likelihood_factors
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.document.blocks import Block, Math, Paragraph
from specrunner.outputs.worked.arithmetic import Amount, chain, equation, in_letters, put_in, value_of
from specrunner.outputs.worked.laws import introduced, law_of
from specrunner.outputs.worked.problem import Problem, names_latex, of, parameters_of

_CLIMB = "To compute it, climb the logarithm with an optimiser from several starts, and compare the ends of the range."


def value_steps(problem: Problem) -> list[str]:
    """The last steps of a chain whose result is a value of the subject, which may be a label."""
    value, subject = problem.answer.value, problem.query.subjects[0]
    if not levels_of(subject):
        return problem.result.steps
    return [f"= {index_latex(label_text(value if isinstance(value, str) else label_at(subject, value)))}"]


def argmax(over: str, of_what: str, sign: int = 1) -> str:
    """The step `= arg max`, or with a negative sign `= arg min`."""
    return rf"= \underset{{{over}}}{{\arg\{'max' if sign > 0 else 'min'}}}\ {of_what}"


def mode(problem: Problem) -> list[Block]:
    name = problem.name if problem.is_named else problem.fresh("t", "u", "z")
    rule = argmax(name, problem.density(name if problem.is_named else f"{problem.side} = {name}"))
    law = None if problem.is_discrete else law_of(problem)
    if law and (steps := law.steps("mode", problem.result)):
        at_lower, at_upper = (math.isclose(end, problem.result.value) for end in law.ends)
        why = " Its density has slope 0 at the mode:"
        if at_lower or at_upper:
            why = " Its density falls from its lower end:" if at_lower else " Its density rises to its upper end:"
        return [introduced(law, why), equation(chain(r"\text{mode}", rule, *steps, *problem.result.steps))]
    from_draws = "take the commonest value" if problem.is_discrete else "find the peak of their smoothed histogram"
    how = [] if law else problem.how("find the value with the most weight near it", from_draws)
    return [*([introduced(law)] if law else []), equation(chain(r"\text{mode}", rule, *value_steps(problem))), *how]


def joint_mode(problem: Problem) -> list[Block]:
    unknowns = [prior.unknown for prior in problem.query.model.priors]
    if unknowns == [problem.query.f] and not problem.is_discrete and law_of(problem):
        return mode(problem)
    names = names_latex(unknowns)
    product = of(w.DENSITY, names) + (rf" \, {of(w.DENSITY, problem.data, names)}" if problem.data else "")
    among = " among the values that meet the condition" if problem.conditions else ""
    how = [] if all(variable.symbol.discrete for variable in unknowns) else [Paragraph(_CLIMB)]
    text = f"The joint density is maximised over all unknowns together{among}. Its constant does not matter:"
    return [Paragraph(text), _at_maximum(problem, names, product), *how]


def _at_maximum(problem: Problem, names: str, maximised: str) -> Block:
    """The place of a maximum, and the subject there."""
    if names == problem.name:
        return equation(chain(rf"\widehat{{{names}}}", argmax(names, maximised), *value_steps(problem)))
    there = chain(rf"\text{{there, }} {problem.name}", *value_steps(problem))
    return equation(
        chain(rf"\widehat{{({names})}}" if "," in names else rf"\widehat{{{names}}}", argmax(names, maximised)), there
    )


def maximum_likelihood(problem: Problem) -> list[Block]:
    if found := _by_score(problem):
        return found
    model = problem.model
    unknowns = parameters_of([node for line in model.observations for node in line.distribution.nodes()], model)
    names = names_latex(unknowns)
    how = [] if all(variable.symbol.discrete for variable in unknowns) else [Paragraph(_CLIMB)]
    text = "The likelihood alone is maximised, and the prior plays no part:"
    return [Paragraph(text), _at_maximum(problem, names, of(w.DENSITY, problem.data, names)), *how]


# By the terms of a log likelihood in t: the log likelihood, its slope, and where that is zero. All letters are positive
# but c beside a square.
_SCORES: dict[tuple[str, ...], tuple[str, str, str]] = {
    ("a", "b"): ("a * log(t) + b * log(1 - t)", "a / t - b / (1 - t)", "a / (a + b)"),
    ("a", "1"): ("a * log(t) - c * t", "a / t - c", "a / c"),
    ("a", "-1"): ("-a * log(t) - c / t", "-a / t + c / t^2", "c / a"),
    ("a", "-2"): ("-a * log(t) - c / t^2", "-a / t + 2 * c / t^3", "sqrt(2 * c / a)"),
    ("1", "2"): ("c * t - d * t^2", "c - 2 * d * t", "c / (2 * d)"),
}


def _by_score(problem: Problem) -> list[Block]:
    """The estimate of a lone unknown whose log likelihood has a standard form, from the zero of its slope."""
    variable, (_, terms, constraints) = problem.query.f, likelihood_factors(problem.model)
    if variable.op != "unknown" or variable.symbol.discrete or any(term.unknowns - {variable} for term in terms):
        return []
    support = problem.model.prior_of(variable).distribution.allows(variable)
    kernel = recognise_kernel(variable, Joint().plus([variable], terms, [*constraints, support]))
    if kernel is None or kernel.polynomials:
        return []
    parts = {"a": kernel.a, "b": kernel.b, **{str(Fraction(p)): kernel.powers[p] for p in sorted(kernel.powers)}}
    sizes = {key: size for key, x in parts.items() if not x.unknowns and (size := float(constant_value(x)))}
    if (entry := _SCORES.get(tuple(sizes))) is None:
        return []
    letters = "ab" if "b" in sizes else "ac" if "a" in sizes else "cd"
    values = {k: x if letters == "cd" and k == "c" else abs(x) for k, x in zip(letters, sizes.values(), strict=True)}
    if (numbers := put_in(entry[2], values, problem.result)) is None:
        return []
    name, shown = problem.name, {key: Amount(x).latex for key, x in values.items()}
    log_likelihood, slope = (in_letters(text, {**shown, "t": name}) for text in entry[:2])
    rows = [[rf"\ell({name}) &= {log_likelihood} + \text{{constant}}"], [rf"\ell'({name}) &= {slope} = 0"]]
    rows.append(chain(rf"\widehat{{{name}}}", numbers, *Amount(value_of(entry[2], values)).steps))
    return [Paragraph(("The log likelihood ", Math(r"\ell"), " is highest where its slope is 0:")), equation(*rows)]


def fisher_information(problem: Problem) -> list[Block]:
    query, name, result = problem.query, problem.name, problem.result
    at = float(query.setting_value())
    curvature = rf"\frac{{\partial^{{2}} \log {of(w.DENSITY, problem.data, name)}}}{{\partial {{{name}}}^{{2}}}}"
    steps: list[str | None] = [rf"= -\mathrm{{E}}\left({curvature}\right)"]
    for line in query.model.observations:
        law = line.distribution
        key = next((k for k, x in law.parameters.items() if x is query.f), "") if isinstance(law, Standard) else ""
        if isinstance(law, Standard) and key in law.family.information:
            known = {k: float(constant_value(x)) for k, x in law.parameters.items() if not x.unknowns and not x.axes}
            known |= {key: at}
            count, text = line.counted(ONE).size, law.family.information[key]
            if known.keys() == law.parameters.keys():
                steps.append(put_in(f"rows * ({text})" if count > 1 else text, {**known, "rows": count}, result))
    text = "The information is the mean curvature of the log likelihood. That of independent observations adds up:"
    return [Paragraph(text), equation(chain(f"I({Amount(at).latex})", *steps[:2], *result.steps))]
