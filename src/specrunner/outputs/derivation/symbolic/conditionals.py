"""Full conditionals that have a kernel, in symbols."""

from specrunner.backends.sympy.notation.expressions import Unprintable
from specrunner.backends.sympy.notation.printing import Printer
from specrunner.backends.sympy.working.gibbs import Gibbs
from specrunner.graph.nodes import Node
from specrunner.language.typeset_names import name_latex
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.derivation.symbolic.laws import kernel_latex, named_law, subject_latex
from specrunner.outputs.document.blocks import Block, Equation, Math, Paragraph
from specrunner.outputs.equations.statements import aligned, family_latex


def conditional(gibbs: Gibbs, variable: Node) -> list[Block]:
    """The variable's conditional as a family or a kernel; nothing if it has no kernel that is short enough."""
    try:
        return _count(gibbs, variable) or _named(gibbs, variable) or _multivariate_normal(gibbs, variable)
    except Unprintable:
        return []


def kernel_row(gibbs: Gibbs, variable: Node) -> str | None:
    """The row `∝ kernel` of any conditional, if its formula is short enough."""
    try:
        log_kernel = gibbs.log_kernel(variable)
        moving = [s for s in log_kernel.free_symbols if variable in gibbs.translator.notation.unknowns_in(s)]
        return rf"&\propto {Printer(gibbs.translator.notation).density(log_kernel, of=moving)}"
    except Unprintable:
        return None


def _count(gibbs: Gibbs, variable: Node) -> list[Block]:
    if not variable.symbol.discrete or (found := gibbs.shifted_count(variable)) is None:
        return []
    printer, (shift, family, arguments) = Printer(gibbs.translator.notation), found
    name = printer.latex(gibbs.translator.formula(variable) - shift)
    law = family_latex(family, {key: printer.latex(x) for key, x in arguments.items()})
    kernel = rf"{w.probability(w.listed_latex([variable]), given=[w.REST])} {kernel_row(gibbs, variable)}"
    text = (Math(name), f" has {w.family_words(family)} distribution:")
    return [Paragraph(text), Equation(aligned([kernel, rf"{name} \mid {w.REST} &\sim {law}"]))]


def _named(gibbs: Gibbs, variable: Node) -> list[Block]:
    if (update := gibbs.update(variable)) is None:
        return []
    printer = Printer(gibbs.translator.notation)
    name = subject_latex(update, printer)
    subject = ("Each " if variable.axes and update.family != "Dirichlet" else "", Math(name))
    if not update.family:
        opening = Paragraph((*subject, " has a kernel for which no named family was found:"))
        return [opening, Equation(kernel_latex(update, w.REST, gibbs.translator))]
    arguments = {key: printer.latex(x) for key, x in update.parameters.items()}
    family = w.family_words(f"truncated {update.family}" if update.truncated else update.family)
    kind = (subject[0], Math(w.raised_latex(name, update.power)), f" has {family} distribution:")
    return [Paragraph(kind), Equation(aligned([named_law(update, w.REST, arguments, gibbs.translator)]))]


def _multivariate_normal(gibbs: Gibbs, variable: Node) -> list[Block]:
    if (found := gibbs.normal_equations(variable)) is None:
        return []
    notation, (axis, precision, pull) = gibbs.translator.notation, found
    printer, name = Printer(notation), w.listed_latex([variable])
    matrix = name_latex(notation.indices.fresh(("Lambda", "Q", "P")))
    vector = name_latex(notation.indices.fresh("hrc"))
    first, second = map(notation.indices.letter, (axis, axis.twin))
    law = family_latex("MvNormal", {"mean": f"{{{matrix}}}^{{-1}} {vector}", "precision": matrix})
    rows = [
        rf"{name} \mid {w.REST} &\sim {law}",
        f"{{{matrix}}}_{{{first},{second}}} &= {printer.latex(precision)}",
        f"{{{vector}}}_{{{first}}} &= {printer.latex(pull)}",
    ]
    return [Paragraph((Math(name), " is multivariate normal:")), Equation(aligned(rows))]
