"""The calculus behind a model's priors: equations for two facts, Jeffreys' prior, and the integrals of a density."""

import re
from collections.abc import Iterator

import numpy as np

from specrunner.backends.sympy.notation.indices import Indices
from specrunner.backends.sympy.notation.numerals import rounded_latex
from specrunner.elimination.factors import Joint, always_true
from specrunner.elimination.kernels import integrate_kernel, recognise_kernel
from specrunner.graph.evaluation import constant_value, evaluate
from specrunner.graph.nodes import Node
from specrunner.language import syntax
from specrunner.language.families.family import Family
from specrunner.language.grammar import parse
from specrunner.language.typeset import expression_latex
from specrunner.language.typeset_names import name_latex, number_latex
from specrunner.model.build.ordering import names_of
from specrunner.model.distributions import Standard
from specrunner.model.log_joint import prior_factors
from specrunner.model.records import Model
from specrunner.model.statements.beliefs import facts_of
from specrunner.model.statements.facts import PROPERTIES, Fact, property_formula
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.document.blocks import Block, Equation, Math, Paragraph, Piece
from specrunner.outputs.equations.statements import aligned, family_latex
from specrunner.outputs.formulas.questions import formula_question

_WITH_READABLE_TAILS = ("Normal", "LogNormal", "Logistic", "Uniform", "Pareto")


def blocks(analysis: Analysis) -> list[Block]:
    """The steps that come before Bayes' rule. SymPy is imported only if there is something to integrate."""
    model = analysis.model
    found = [block for statement in model.scenario.priors for block in _two_facts(statement, model)]
    questions = [each for q in analysis.spec.questions if (each := formula_question(q.answer, model))]
    calls = [part for q in analysis.spec.questions for part in q.answer.walk() if isinstance(part, syntax.Call)]
    informed = [_first_name(call) for call in calls if call.function.name == "Fisher"]
    jeffreys = [tuple(names_of(statement)) for statement in _written_as(model, "Jeffreys")]
    densities = [] if model.observations else _written_as(model, "Density", "LogDensity")
    if informed or jeffreys or densities or (questions and not model.observations):
        from specrunner.outputs.derivation.symbolic import calculus

        for names in dict.fromkeys([*jeffreys, *informed]):
            found += _with_sample_size(calculus.information_blocks(model, names, is_prior=names in jeffreys), model)
        if not model.observations:
            found += calculus.density_blocks(analysis, densities, questions)
    return found + [
        block for statement in _written_as(model, "Density", "LogDensity") for block in _named(statement, model)
    ]


def _with_sample_size(blocks: list[Block], model: Model) -> list[Block]:
    """The blocks with the derivation's own letter for len(y), where y is the one list of observations."""
    if len(model.observations) != 1 or len((line := model.observations[0]).rows) != 1 or line.kept:
        return blocks
    length = syntax.Call(syntax.Name("len"), (syntax.Argument(syntax.Name(line.name)),))
    return w.with_latex_replaced(blocks, expression_latex(length), Indices(model).count(line.rows[0]))


def _named(statement: syntax.Statement, model: Model) -> list[Block]:
    """The family of a written density, if it is the kernel of one with constant arguments."""
    variables = [model.values[name] for name in names_of(statement)]
    priors = [prior for prior in model.priors if prior.unknown in variables]
    if len(priors) < len(variables) or any(variable.axes for variable in variables):
        return []
    joint = Joint().plus(*prior_factors(model, priors))
    if joint.log_density().unknowns != set(variables):
        return []
    if len(variables) > 1:
        return _jointly_normal(variables, joint)
    kernel = recognise_kernel(variables[0], joint)
    integral = integrate_kernel(kernel) if kernel else None
    if not (integral and always_true(integral.finite) and (law := w.law_latex(integral.law, fractions_only=True))):
        return []
    how = "Completing the square shows that the" if integral.family == "Normal" else "The"
    text = f"{how} written density is that of {w.family_words(integral.family)} distribution:"
    return [
        w.lead("Its name", text),
        Equation(rf"{w.raised_latex(w.listed_latex(variables), integral.power)} \sim {law}"),
    ]


def _jointly_normal(variables: list[Node], joint: Joint) -> list[Block]:
    """The mean and covariance of a written density whose logarithm is a quadratic with a peak."""
    precision, pull = np.zeros((len(variables),) * 2), np.zeros(len(variables))
    for i, variable in enumerate(variables):
        kernel = recognise_kernel(variable, joint)
        integral = integrate_kernel(kernel) if kernel else None
        law = integral.law if integral and integral.power == 1 else None
        if not isinstance(law, Standard) or law.family.name != "Normal" or law.parameters["sd"].unknowns:
            return []
        # Normal conditionals of constant variance make the whole normal, so each one's mean is linear in the rest.
        points = dict(zip(variables, np.eye(len(variables), len(variables) + 1), strict=True))
        *means, base = evaluate(law.parameters["mean"], points, len(variables) + 1)
        weight = float(constant_value(law.parameters["sd"])) ** -2
        precision[i], pull[i] = weight * (base - np.array(means)), weight * base
        precision[i, i] = weight
    if np.linalg.eigvalsh(precision).min() <= 1e-12 * precision.max():
        return []
    covariance = np.linalg.inv(precision)

    def matrix(rows: np.ndarray) -> str:
        cells = (
            " & ".join(rounded_latex(x) for x in row) for row in np.where(abs(rows) < 1e-14 * abs(rows).max(), 0, rows)
        )
        return r"\begin{pmatrix} " + r" \\ ".join(cells) + r" \end{pmatrix}"

    law_text = family_latex(
        "MvNormal", {"mean": matrix((covariance @ pull)[:, None]), "covariance": matrix(covariance)}
    )
    text = "The logarithm of the written density is a quadratic, so this is a multivariate normal distribution:"
    return [w.lead("Its name", text), Equation(rf"({w.listed_latex(variables)}) \sim {law_text}")]


def _first_name(call: syntax.Call) -> tuple[str, ...]:
    """The first name among the arguments, alone in a tuple; or none."""
    return tuple(part.name for part in call.walk() if isinstance(part, syntax.Name))[:1]


def _written_as(model: Model, *names: str) -> list[syntax.Statement]:
    return [s for s in model.scenario.priors if isinstance(s.value, syntax.Call) and s.value.function.name in names]


def _two_facts(statement: syntax.Statement, model: Model) -> Iterator[Block]:
    """The two equations of each distribution that is given by facts, and their solution."""
    for call in statement.value.walk():
        if isinstance(call, syntax.Call) and (law := model.scope.solved.get(call.span)):
            name = name_latex(names_of(statement)[0])
            subject: tuple[Piece, ...] = (" prior of ", Math(name))
            if call is not statement.value:  # Truncated or mixed, the prior itself does not have these facts.
                inner = name_latex(Indices(model).fresh("XUV"))
                name, subject = inner, (" variable ", Math(inner), " inside the prior of ", Math(name))
            equations = [_equation(fact, law.family, name) for fact in facts_of(call, law.family, model.scope)]
            values = (rf"{name_latex(key)} {_equals(float(constant_value(x)))}" for key, x in law.parameters.items())
            yield w.lead("Two facts", f"The arguments of the {law.family.name}", *subject, " solve")
            yield Equation(aligned(equations))
            yield Paragraph(("whose only solution is ", Math(r",\ \ ".join(values)), "."))


def _equation(fact: Fact, family: Family, name: str) -> str:
    value = number_latex(fact.value)
    if fact.tail:
        text = (family.sf if fact.above else family.cdf) or ""
        sign, tail = r"\gt" if fact.above else r"\le", number_latex(float(f"{fact.tail:.12g}"))
        if family.name in _WITH_READABLE_TAILS:
            return rf"P({name} {sign} {value}) &= {_latex(re.sub(r'\bx\b', repr(fact.value), text))} = {tail}"
        return rf"P({name} {sign} {value}) &= {tail}"
    if fact.name not in PROPERTIES or fact.name in family.parameters:
        return f"{name_latex(fact.name)} &= {value}"
    return rf"\text{{{fact.name}}} &= {_latex(property_formula(family, fact.name) or '')} = {value}"


def _latex(text: str) -> str:
    """A formula of the table of families, without its cases for where it does not exist."""

    def usual(x: syntax.Expression) -> syntax.Expression:
        if not isinstance(x, syntax.Call):
            return x
        return usual(x.parts[1]) if x.function.name == "where" else x.with_parts(map(usual, x.parts))

    return expression_latex(usual(parse(text)))


def _equals(value: float) -> str:
    """`= value`, or `≈ value` if six digits round it."""
    rounded = float(f"{value:.6g}")
    return rf"{'=' if rounded == value else r'\approx'} {number_latex(rounded)}"
