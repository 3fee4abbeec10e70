"""The algorithm written out for one model, with its ratio in the spec's own names."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from specrunner.backends.sympy.notation.expressions import Unprintable
from specrunner.backends.sympy.notation.printing import Printer
from specrunner.backends.sympy.notation.symbols import Notation
from specrunner.backends.sympy.notation.translation import Translator
from specrunner.backends.sympy.working.gibbs import Gibbs
from specrunner.graph import elementwise as op
from specrunner.graph.bounds import random_point
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import Node, in_order
from specrunner.language.typeset import expression_latex
from specrunner.model.distributions import Distribution
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.derivation.symbolic.conditionals import conditional
from specrunner.outputs.derivation.symbolic.laws import counts_defined
from specrunner.outputs.document.blocks import Block, Equation, Math, Paragraph, Piece
from specrunner.outputs.equations.statements import aligned
from specrunner.outputs.samplers.chains import is_symmetric
from specrunner.outputs.samplers.independent import weight_of
from specrunner.outputs.samplers.plan import Plan
from specrunner.outputs.samplers.ratio import log_kernel, ratio_of, starred


def algorithm_blocks(plan: Plan) -> list[Block]:
    """The steps of the algorithm, in words and formulas."""
    if plan.output.algorithm == "metropolis":
        return w.lettered(_metropolis(plan, plan.proposals, "At each step, propose"), plan.model)
    return w.lettered(_gibbs(plan) if plan.is_chain else _weighing(plan), plan.model)


def _gibbs(plan: Plan) -> list[Block]:
    gibbs = Gibbs(plan.model)
    blocks: list[Block] = [Paragraph("Each step updates the unknowns in this order, given the latest of the others.")]
    for variable in plan.unknowns:
        name = Math(w.listed_latex([variable]))
        if variable in plan.proposals:
            blocks += _metropolis(plan, {variable: plan.proposals[variable]}, "For ", name, ", propose")
        else:
            blocks += conditional(gibbs, variable) or [Paragraph(("Draw ", name, " from its full conditional."))]
    return [*blocks, *counts_defined(gibbs.translator.notation)]


def _proposals(plan: Plan, variables: Iterable[Node]) -> Equation:
    written = {name.value: expression_latex(law) for name, law in plan.output.proposal}
    names = {x: starred([x]) if plan.is_chain else w.listed_latex([x]) for x in variables}
    return Equation(aligned([rf"{name} &\sim {written[x.symbol.name]}" for x, name in names.items()]))


def _metropolis(plan: Plan, proposals: dict[Node, Distribution], *opening: Piece) -> list[Block]:
    old, new, symmetric = w.listed_latex(proposals), starred(proposals), is_symmetric(proposals)
    given = [w.REST] if len(proposals) < len(plan.unknowns) else [w.data_latex(plan.model)]
    rows, definitions = [], list[Block]()
    with suppress(Unprintable):
        found = ratio_of(plan, proposals)
        symmetric = symmetric or (not found.hastings and _has_even_reach(proposals))
        rows.append(f"&= {found.latex}")
        definitions = counts_defined(found.notation)
    top, bottom = (w.probability(x, given=[*filter(None, given)]) for x in (new, old))
    if not symmetric:
        top, bottom = rf"{top} \, q({old} \mid {new})", rf"{bottom} \, q({new} \mid {old})"
    why = "The proposal is symmetric, so its density cancels, as does" if symmetric else "The ratio is free of"
    closing = (
        f"{why} the normalising constant. Outside the support, or if the move could not be reversed, ",
        Math("r = 0"),
        ". After a rejection the current value is recorded again.",
    )
    rule = ("Draw ", Math(r"u \sim \mathrm{Uniform}(0, 1)"), ", and accept the proposal if ", Math("u < r"), ", where")
    ratio = Equation(aligned([rf"r &= \frac{{{top}}}{{{bottom}}}", *rows]))
    return [Paragraph(opening), _proposals(plan, proposals), Paragraph(rule), ratio, Paragraph(closing), *definitions]


def _has_even_reach(proposals: dict[Node, Distribution]) -> bool:
    """Whether each proposal reaches as far below the current value as above it, at a few trial values."""
    gaps = [op.sub(op.add(*law.support()), op.mul(2, variable)) for variable, law in proposals.items()]
    return all(np.allclose(evaluate(gap, random_point(gap.unknowns), 1), 0) for gap in gaps)


def _prior_of_proposed(plan: Plan) -> str:
    """The LaTeX of the prior of the unknowns that have proposals, given any others on which it depends."""
    parents = {x: plan.model.prior_of(x).distribution.parents() for x in plan.proposals}
    if all(own <= parents.keys() for own in parents.values()):
        return w.probability(w.listed_latex(parents))
    factors = (w.probability(w.listed_latex([x]), given=[w.listed_latex(in_order(own))]) for x, own in parents.items())
    return r" \, ".join(factors)


def _weighing(plan: Plan) -> list[Block]:
    every, own, data = w.listed_latex(plan.unknowns), w.listed_latex(plan.proposals), w.data_latex(plan.model)
    blocks: list[Block] = []
    if plan.proposals:
        blocks += [Paragraph(f"Draw {plan.steps:,} independent proposals:"), _proposals(plan, plan.proposals)]
    if rest := [variable for variable in plan.unknowns if variable not in plan.proposals]:
        times = "" if plan.proposals else f", {plan.steps:,} times"
        blocks.append(Paragraph(("Draw ", Math(w.listed_latex(rest)), f" from the prior{times}.")))
    weight = w.probability(data, given=[every]) if data else ""
    if plan.proposals:
        weight = rf"\frac{{{_prior_of_proposed(plan)} \, {weight}}}{{q({own})}}"
    rows = [f"w({every}) &= {weight or 1}"]
    translator = Translator(Notation(plan.model))
    with suppress(Unprintable):
        kernel = log_kernel(translator, weight_of(plan), plan.unknowns)
        rows += [r"&\propto " + Printer(translator.notation).density(kernel)] if kernel else []
    blocks += [Paragraph("Give each the weight"), Equation(aligned(rows)), *counts_defined(translator.notation)]
    if plan.output.algorithm == "importance":
        mean, size = r"\sum_s w_s h_s / \sum_s w_s", r"(\sum_s w_s)^2 / \sum_s w_s^2"
        text = ("The mean of any ", Math("h"), " is estimated by ", Math(mean), ", and the effective size is ")
        return [*blocks, Paragraph((*text, Math(size), "."))]
    rule = ("Draw ", Math(r"u \sim \mathrm{Uniform}(0, 1)"), ", and keep the proposal if ", Math("u < w / M"))
    return [*blocks, Paragraph((*rule, ", where ", Math("M"), " is the greatest value of ", Math("w"), "."))]
