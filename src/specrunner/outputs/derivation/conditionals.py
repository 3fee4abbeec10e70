"""Each unknown's full conditional, for a Gibbs sampler."""

from collections.abc import Sequence

from specrunner.elimination.discrete import state_count
from specrunner.errors import listed
from specrunner.graph.elementwise import is_truth
from specrunner.graph.nodes import Node
from specrunner.language.syntax import Statement
from specrunner.language.typeset_names import name_latex
from specrunner.model.build.ordering import names_of
from specrunner.model.distributions import Standard
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.derivation import MOST_SCENARIOS
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.document.blocks import Block, Equation, Heading, Math, Note, Paragraph
from specrunner.outputs.equations.statements import EquationWriter, aligned, product_latex
from specrunner.spec.outputs import Output

_MOST_UNKNOWNS = 30


def blocks(analyses: Sequence[Analysis], output: Output) -> list[Block]:
    """The section of full conditionals. Scenarios that have the same ones share them."""
    groups: dict[tuple[Block, ...], list[str]] = {}
    for analysis in analyses[:MOST_SCENARIOS]:
        groups.setdefault(tuple(w.lettered(_conditionals(analysis.model), analysis.model)), []).append(analysis.name)
    opening = "A Gibbs sampler draws each unknown in turn, given the data and the current values of all the others."
    found: list[Block] = [Heading("Full conditionals"), Paragraph(opening)]
    for own, names in groups.items():
        if len(groups) > 1:
            found.append(Heading(f"For {listed(names)}", 3))
        found += own
    if len(analyses) > MOST_SCENARIOS:
        found.append(Note(f"These are the conditionals of the first {MOST_SCENARIOS} of {len(analyses):,} scenarios."))
    return found


def _conditionals(model: Model) -> list[Block]:
    from specrunner.backends.sympy.working.gibbs import Gibbs
    from specrunner.outputs.derivation.symbolic.conditionals import conditional, kernel_row
    from specrunner.outputs.derivation.symbolic.laws import counts_defined

    gibbs, board = Gibbs(model), EquationWriter(model)
    variables = [prior.unknown for prior in model.priors if not prior.imputed]
    in_symbols = {variable: conditional(gibbs, variable) for variable in variables[:_MOST_UNKNOWNS]}
    found: list[Block] = []
    has_kernels = False
    for variable, own in in_symbols.items():
        kernel = None if own else kernel_row(gibbs, variable)
        has_kernels |= bool(kernel)
        found += own or _product(board, variable, gibbs.family(variable), kernel)
    found += counts_defined(gibbs.translator.notation) if any(in_symbols.values()) or has_kernels else []
    if len(variables) > _MOST_UNKNOWNS:
        found.append(Note(f"These are the first {_MOST_UNKNOWNS} of {len(variables):,} unknowns."))
    return found


def _product(board: EquationWriter, variable: Node, family: str | None, kernel: str | None) -> list[Block]:
    """The variable's conditional as the product of the factors that involve it, and as the `kernel` they come to."""
    name, scenario = variable.symbol.name, board.model.scenario

    def involves(statement: Statement) -> bool:
        return name in (*names_of(statement), *board.unknowns_in(statement))

    statements = [statement for statement in (*scenario.priors, *scenario.likelihood) if involves(statement)]
    factors, subject = [*map(board.factor, statements)], Math(name_latex(name))
    if len(statements) == 1 and isinstance(board.model.prior_of(variable).distribution, Standard):
        own = board.equation(statements[0]).replace(r" &\sim ", rf" \mid {w.REST} &\sim ", 1)
        return [
            Paragraph(("Nothing depends on ", subject, ", so it is drawn from its own distribution:")),
            Equation(aligned([own])),
        ]
    if state_count(variable) < float("inf"):
        kind = "Bernoulli" if is_truth(variable) else "categorical"
        how = ": evaluate its own factors at each state, and divide by their sum."
        text = ("Each element of " if variable.axes else "", subject, f" is {kind}{how}")
    elif variable.symbol.atoms:
        text = ("For ", subject, ", draw a component by its updated weight, and then a value from it. The factors are:")
    elif family:
        text = ("", subject, f" has {w.family_words(family)} distribution, proportional to its own factors:")
    else:
        text = ("For ", subject, ", a Metropolis or slice step can draw from the product of its own factors:")
    density = w.probability(name_latex(name), given=[w.REST])
    found: list[Block] = [Paragraph(text), Equation(product_latex(rf"{density} &\propto", factors))]
    if kernel:
        found += [Paragraph("Where that is positive, its kernel is"), Equation(aligned([f"{density} {kernel}"]))]
    return found
