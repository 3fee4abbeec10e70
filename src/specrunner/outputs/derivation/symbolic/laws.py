"""Kernels, their families and their bounds, as the derivation and the conditionals both write them."""

from specrunner.backends.sympy.notation.printing import Printer
from specrunner.backends.sympy.notation.symbols import Notation
from specrunner.backends.sympy.notation.translation import Translator
from specrunner.backends.sympy.working.updates import Update
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, Node
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.document.blocks import Block, Math, Paragraph
from specrunner.outputs.equations import joined
from specrunner.outputs.equations.statements import family_latex, interval_latex


def bounds_latex(name: str, lower: Node, upper: Node, translator: Translator, *, closed: bool = False) -> str:
    """The inequalities that keep `name` between those of the bounds that are finite."""
    ends = (
        None if x in (INFINITY, MINUS_INFINITY) else Printer(translator.notation).latex(translator.formula(x))
        for x in (lower, upper)
    )
    return interval_latex(name, *ends, closed=closed)


def with_conditions(formula: str, *conditions: str) -> str:
    return r", \quad ".join([formula, *filter(None, conditions)])


def counts_defined(notation: Notation) -> list[Block]:
    """A sentence that defines the sizes which the model's equations do not."""
    phrases = [
        (Math(notation.indices.count(axis)), " is the number of values of ", Math(notation.indices.letter(axis)))
        for axis in notation.counts
        if not notation.indices.is_rows(axis)
    ]
    return [Paragraph(("Here ", *joined(phrases), "."))] if phrases else []


def subject_latex(update: Update, printer: Printer) -> str:
    """The symbol of one element, or of the whole vector if the family describes that."""
    whole = update.variable.symbol.region == "simplex" and len(update.variable.axes) == 1
    return w.listed_latex([update.variable]) if whole else printer.latex(update.symbol)


def named_law(update: Update, given: str, arguments: dict[str, str], translator: Translator, kept: str = "") -> str:
    """The row `variable | given ~ Family(arguments)`. `kept` replaces the general bounds of a truncated one."""
    assert update.family
    name = subject_latex(update, Printer(translator.notation))
    if update.family == "Dirichlet":
        ((key, each),), index = arguments.items(), translator.indices.letter(update.variable.axes[-1])
        arguments = {
            key: rf"{each} \text{{ for each }} {index}" if each[0] != "(" or ",\\ " not in each else each[1:-1]
        }
    law = family_latex(update.family, arguments)
    if update.truncated:
        kept = kept or bounds_latex(name, update.kernel.lower, update.kernel.upper, translator)
        law += rf" \text{{ truncated to }} {kept}"
    return rf"{w.raised_latex(name, update.power)} \mid {given} &\sim {law}"


def kernel_latex(update: Update, given: str, translator: Translator) -> str:
    """The line `p(variable | given) ∝ kernel`, with its bounds."""
    printer, kernel = Printer(translator.notation), update.kernel
    name = subject_latex(update, printer)
    if update.variable.symbol.region == "simplex":
        whole = translator.notation.total(update.log_kernel, update.variable.axes[-1:])
        return rf"{w.probability(name, given=[given])} \propto {printer.density(whole)}"
    formula = rf"{w.probability(name, given=[given])} \propto {printer.density(update.log_kernel, of=[update.symbol])}"
    return with_conditions(formula, bounds_latex(name, kernel.lower, kernel.upper, translator))
