"""The Fisher information, and the integrals of a given density, worked in symbols."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import sympy
from sympy import Add, Expr

from specrunner.backends.preparation.information import information_by_line
from specrunner.backends.sympy.calculus.joint import JointDensity
from specrunner.backends.sympy.calculus.letters import Letters
from specrunner.backends.sympy.calculus.text import name_text, spec_text
from specrunner.backends.sympy.calculus.tidying import tidied
from specrunner.backends.sympy.formulas import NoFormula
from specrunner.errors import NoAnswer, SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.nodes import Node
from specrunner.language.grammar import parse
from specrunner.language.syntax import Statement
from specrunner.language.typeset import bracketed, expression_latex
from specrunner.language.typeset_names import name_latex
from specrunner.model.build.ordering import names_of
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.document.blocks import Block, Equation, Math, Paragraph
from specrunner.outputs.equations.statements import aligned
from specrunner.outputs.formulas.answer import derived
from specrunner.outputs.formulas.closed_forms import SymbolicQuery
from specrunner.outputs.formulas.questions import FormulaQuestion, conditions_latex
from specrunner.outputs.formulas.trials import counts_rows, signed_names

_MOST_INTEGRALS = 6
_TITLES = {"E": "The mean", "Var": "The variance", "P": "The probability"}


def information_blocks(model: Model, names: Sequence[str], *, is_prior: bool) -> list[Block]:
    """The information for these unknowns from the log likelihood; if `is_prior`, also Jeffreys' prior from it."""
    variables = [model.values.get(name, op.as_node(0)) for name in names]
    if (
        any(x.op != "unknown" or x.axes for x in variables)
        or counts_rows(model)
        or any(x.kept for x in model.observations)
    ):
        return []
    letters = Letters(model, signed_names(model))
    try:
        symbols = [JointDensity(model, letters, model.observations).symbol(x) for x in variables]
        matrix = sympy.Matrix([[_entry(model, letters, a, b) for b in variables] for a in variables])
        of = ", ".join(map(name_latex, names))
        if len(names) == 1:
            lines, whole = _from_the_score(model, letters, variables[0], symbols[0], matrix[0]), matrix[0]
        else:
            rows = r" \\ ".join(" & ".join(map(_latex, row)) for row in matrix.tolist())
            definition = rf"-\operatorname{{E}}\left[\nabla^2 \log {w.DENSITY}({w.data_latex(model)} \mid {of})\right]"
            whole = tidied(matrix.det(method="laplace"), letters)
            lines = [
                rf"I({of}) &= {definition} = \begin{{pmatrix}} {rows} \end{{pmatrix}}",
                rf"\det I({of}) &= {_latex(whole)}",
            ]
        if is_prior:
            kernel = tidied(sympy.sqrt(whole), letters).as_independent(*letters.unknowns, as_Add=False)[1]
            root = r"\det I" if len(names) > 1 else "I"
            lines.append(rf"{w.DENSITY}({of}) &\propto \sqrt{{{root}({of})}} \propto {_latex(kernel)}")
    except (NoFormula, NoAnswer):
        return []
    return [w.lead("Jeffreys' prior" if is_prior else "Fisher information"), Equation(aligned(lines))]


def _entry(model: Model, letters: Letters, first: Node, second: Node) -> Expr:
    rows = information_by_line(model, first, second)
    return tidied(Add(*(letters.total(op.spread(each, line.rows)) for line, each in rows)), letters)


def _from_the_score(model: Model, letters: Letters, variable: Node, theta: Expr, whole: Expr) -> list[str]:
    """The log likelihood and its two derivatives, where the data enter them through sums; then the information."""
    name, lines = _latex(theta), [line for line in model.observations if variable in line.distribution.parents()]
    moves = any(variable in op.add(*line.distribution.support()).unknowns for line in lines)
    rule = (
        r"\operatorname{E}[\ell'(%s)^2] \text{, summed over the rows,}" if moves else r"-\operatorname{E}[\ell''(%s)]"
    )
    last = rf"I({name}) &= {rule % name} = {_latex(whole)}"
    try:
        terms = Add.make_args(Add(*(letters.total(line.log_likelihood()) for line in lines)))
        own = Add(*(term for term in terms if term.has(theta)))
        own = sympy.collect(own, sorted(own.atoms(sympy.log), key=str))
        steps = [rf"\ell({name}) &= {_latex(own)} + \text{{constant}}"]
        steps += [rf"\ell{"'" * k}({name}) &= {_latex(own.diff(theta, k))}" for k in ((1,) if moves else (1, 2))]
    except NoFormula:
        return [last]
    return [*steps, last]


def density_blocks(
    analysis: Analysis, densities: Sequence[Statement], questions: Sequence[FormulaQuestion]
) -> list[Block]:
    """Each written density's constant, the marginals of a joint one, and the integrals behind each formula asked."""
    asked = []
    for names in ([*map(name_text, names_of(statement))] for statement in densities):
        asked.append(FormulaQuestion(parse(f"Constant({names[0]})")))
        asked += [FormulaQuestion(parse(f"PDF({name})"), is_open=True) for name in names if len(names) > 1]
    found: list[Block] = []
    shown: set[str] = set()
    for question in dict.fromkeys([*asked, *questions]):
        try:
            result = derived(analysis, question)
        except SpecError:  # This scenario lacks one of its names.
            continue
        if (q := result.whole) and (text := result.estimate.textbook or result.estimate.formula):
            steps = [step for step in _steps(q) if step not in shown][:_MOST_INTEGRALS]
            shown.update(steps)
            title, left = _subject(q, question)
            found += [
                w.lead(title),
                Equation(aligned([*steps, f"{left} &= {_ratio(q)}{expression_latex(parse(text))}"])),
            ]
            if holds := result.estimate.holds:
                found.append(Paragraph(("where ", Math(conditions_latex(holds)), ".")))
    return found


def _steps(q: SymbolicQuery) -> Iterator[str]:
    """The query's changes of variable, and its integrals with their limits."""
    for t, value, u, jacobian in q.letters.changes:
        slope = rf"\left|\frac{{\partial {_latex(t)}}}{{\partial {_latex(u)}}}\right|"
        yield rf"{_latex(t)} &= {_latex(value)}, \quad {slope} = {_latex(jacobian)}"
    for integrand, t, lower, upper, value in q.letters.integrals:
        with suppress(NoFormula):
            inner, result, low, high = (_latex(tidied(x, q.letters)) for x in (integrand, value, lower, upper))
            inner = bracketed(inner) if tidied(integrand, q.letters).is_Add else inner
            yield rf"\int_{{{low}}}^{{{high}}} {inner} \, d{_latex(t)} &= {result}"


def _subject(q: SymbolicQuery, question: FormulaQuestion) -> tuple[str, str]:
    """The title of a step, and the left side of its last line."""
    kind, f = q.query.kind, expression_latex(q.written) if q.query.subjects else ""
    is_plain = not (q.held.keys() - {*q.free} or q.given.unknowns)
    given = rf" \mid {', '.join(map(name_latex, question.conditions))}" if question.conditions else ""
    if kind == "Constant":
        return "The constant", r"\text{constant}"
    if not is_plain or not (question.is_open if kind in ("PDF", "CDF") else kind in _TITLES):
        return "A formula", expression_latex(question.asked)
    if kind in _TITLES:
        return _TITLES[kind], rf"\operatorname{{{kind}}}({f}{given})"
    place = _latex(q.variable)
    left = rf"{w.DENSITY if kind == 'PDF' else 'F'}{'' if place == f else f'_{{{f}}}'}({place}{given})"
    title = (
        "A change of variable" if q.letters.changes else "The conditional density" if given else "The marginal density"
    )
    return "The distribution function" if kind == "CDF" else title, left


def _ratio(q: SymbolicQuery) -> str:
    """The integral over the normalising one, followed by an equals sign, if that is how the answer arose."""
    if q.query.kind not in ("PDF", "CDF", "E", "P") or q.steps.get("mass", 1) == 1:
        return ""
    return rf"\frac{{{_latex(q.steps['integral'])}}}{{{_latex(q.steps['mass'])}}} = "


def _latex(x: Expr) -> str:
    return expression_latex(parse(spec_text(x)))
