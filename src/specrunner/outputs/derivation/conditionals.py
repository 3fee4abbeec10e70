"""Each unknown's full conditional, for a Gibbs sampler."""

from collections.abc import Sequence

from specrunner.backends.sympy.notation.expressions import FAILURES
from specrunner.backends.sympy.notation.printing import Printer
from specrunner.backends.sympy.working.gibbs import Gibbs
from specrunner.elimination.discrete import state_count
from specrunner.errors import listed
from specrunner.graph.elementwise import is_truth
from specrunner.graph.nodes import Node
from specrunner.language.syntax import Statement
from specrunner.language.typeset_names import name_latex
from specrunner.model.build.ordering import names_of
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.derivation import MOST_SCENARIOS
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.derivation.laws import counts_defined, kernel_latex, named_law, subject_latex
from specrunner.outputs.document.blocks import Block, Equation, Heading, Math, Note, Paragraph
from specrunner.outputs.equations.statements import Blackboard, aligned, family_latex, product_latex
from specrunner.spec.outputs import Output

_MOST_UNKNOWNS = 30
_REST = r"\text{rest}"


def blocks(analyses: Sequence[Analysis], output: Output) -> list[Block]:
    groups: dict[tuple[Block, ...], list[str]] = {}
    for analysis in analyses[:MOST_SCENARIOS]:
        groups.setdefault(tuple(w.lettered(_conditionals(analysis.model), analysis.model)), []).append(analysis.name)
    opening = "A Gibbs sampler draws each unknown in turn, given the data and the current values of all the others."
    found: list[Block] = [Heading("Full conditionals"), Paragraph(opening)]
    for own, names in groups.items():
        found += [*[Heading(f"For {listed(names)}", 3)] * (len(groups) > 1), *own]
    if len(analyses) > MOST_SCENARIOS:
        found.append(Note(f"These are the conditionals of the first {MOST_SCENARIOS} of {len(analyses):,} scenarios."))
    return found


def _conditionals(model: Model) -> list[Block]:
    gibbs, board = Gibbs(model), Blackboard(model)
    variables = [prior.unknown for prior in model.priors if not prior.imputed]
    found: list[Block] = []
    for variable in variables[:_MOST_UNKNOWNS]:
        try:
            found += _named(gibbs, variable) or _multivariate_normal(gibbs, variable) or _product(board, variable, None)
        except FAILURES:
            found += _product(board, variable, gibbs.family(variable))
    found += counts_defined(gibbs.translator.notation)
    if len(variables) > _MOST_UNKNOWNS:
        found.append(Note(f"These are the first {_MOST_UNKNOWNS} of {len(variables):,} unknowns."))
    return found


def _named(gibbs: Gibbs, variable: Node) -> list[Block]:
    if (update := gibbs.update(variable)) is None:
        return []
    printer = Printer(gibbs.translator.notation)
    name = subject_latex(update, printer)
    subject = ("Each " if variable.axes and update.family != "Dirichlet" else "", Math(name))
    if not update.family:
        opening = Paragraph((*subject, " has a kernel of no named family:"))
        return [opening, Equation(kernel_latex(update, _REST, gibbs.translator))]
    arguments = {key: printer.latex(x) for key, x in update.parameters.items()}
    family = w.family_words(f"truncated {update.family}" if update.truncated else update.family)
    kind = f" has {family} distribution:" if update.power == 1 else f" is a power of {family} variable:"
    return [Paragraph((*subject, kind)), Equation(aligned([named_law(update, _REST, arguments, gibbs.translator)]))]


def _multivariate_normal(gibbs: Gibbs, variable: Node) -> list[Block]:
    if (found := gibbs.normal_equations(variable)) is None:
        return []
    notation, (axis, precision, pull) = gibbs.translator.notation, found
    printer, name = Printer(notation), w.listed_latex([variable])
    matrix, vector = (name_latex(notation.indices.fresh(wishes)) for wishes in (("Lambda", "Q", "P"), ("h", "r", "c")))
    first, second = map(notation.indices.letter, (axis, axis.twin))
    law = family_latex("MvNormal", {"mean": f"{{{matrix}}}^{{-1}} {vector}", "precision": matrix})
    rows = [
        rf"{name} \mid {_REST} &\sim {law}",
        f"{{{matrix}}}_{{{first},{second}}} &= {printer.latex(precision)}",
        f"{{{vector}}}_{{{first}}} &= {printer.latex(pull)}",
    ]
    return [Paragraph((Math(name), " is multivariate normal:")), Equation(aligned(rows))]


def _product(board: Blackboard, variable: Node, family: str | None) -> list[Block]:
    name, scenario = variable.symbol.name, board.model.scenario

    def involves(statement: Statement) -> bool:
        return name in (*names_of(statement), *board.unknowns_in(statement))

    factors = [board.factor(statement) for statement in (*scenario.priors, *scenario.likelihood) if involves(statement)]
    subject = Math(name_latex(name))
    if state_count(variable) < float("inf"):
        kind = "Bernoulli" if is_truth(variable) else "categorical"
        how = ": evaluate its own factors at each state, and divide by their sum."
        text = ("Each element of " * bool(variable.axes), subject, f" is {kind}{how}")
    elif family:
        text = ("", subject, f" has {w.family_words(family)} distribution, proportional to its own factors:")
    else:
        text = ("For ", subject, ", a Metropolis or slice step can draw from the product of its own factors:")
    left = rf"{w.probability(name_latex(name), given=[_REST])} &\propto"
    return [Paragraph(text), Equation(product_latex(left, factors))]
