"""Pieces that every kind of derivation writes the same way."""

from collections.abc import Iterable, Sequence
from dataclasses import field
from fractions import Fraction
from itertools import batched

from specrunner.backends.sympy.notation.numerals import exponential_latex, exponentials, numerals
from specrunner.errors import NoAnswer
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.labels import codes_of
from specrunner.graph.nodes import ZERO, Node, unknowns_of, walk
from specrunner.language.typeset import bracketed
from specrunner.language.typeset_names import element_latex, name_latex
from specrunner.model.distributions import Distribution, Standard
from specrunner.model.records import Model, Observation
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Equation, Math, Paragraph, Piece, Strong
from specrunner.outputs.equations.statements import EquationWriter, family_latex

MOST_ELEMENTS = 12
NOT_BY_SIZE = "Writing it out by sample size needs one unknown, one list of observations and a closed form."
REST = r"\text{rest}"
DENSITY = "\0"  # stands for p, or for f if the spec has a p of its own; no name or label can hold it

_FAMILY_WORDS = {
    "InverseGamma": "inverse gamma",
    "Dirichlet": "Dirichlet",
    "Pareto": "Pareto",
    "Wishart": "Wishart",
    "InverseWishart": "inverse Wishart",
    "Poisson": "Poisson",
    "NegativeBinomial": "negative binomial",
}


@frozen
class Worked:
    """A derivation in general, and with one scenario's numbers."""

    general: list[Block]
    for_data: list[Block] = field(default_factory=list)


def lettered(blocks: Iterable[Block], model: Model) -> list[Block]:
    """The blocks, with this model's letter for a density in place of `DENSITY`."""
    return with_latex_replaced(blocks, DENSITY, EquationWriter(model).density)


def with_latex_replaced(blocks: Iterable[Block], old: str, new: str) -> list[Block]:
    """The blocks, with one symbol for another in their equations and paragraphs."""

    def changed(block: Block) -> Block:
        if isinstance(block, Paragraph) and isinstance(block.text, tuple):
            return Paragraph(tuple(Math(x.latex.replace(old, new)) if isinstance(x, Math) else x for x in block.text))
        return Equation(block.latex.replace(old, new)) if isinstance(block, Equation) else block

    return [*map(changed, blocks)]


def lead(title: str, *text: Piece) -> Paragraph:
    """A paragraph that opens a step, with its title in bold."""
    heading = Strong(f"{title}.")
    return Paragraph((heading, " ", *text) if text else (heading,))


def listed_latex(unknowns: Iterable[Node]) -> str:
    return ", ".join(dict.fromkeys(element_latex(variable.symbol.name) for variable in unknowns))


def in_other_coordinates(unknowns: Iterable[Node], model: Model) -> list[Node]:
    """The unknowns that are not the values of their names: the contrasts of zero-sum effects, or a GP's factors."""
    declared = (variable for variable in unknowns if variable.symbol.name in model.declared)
    return [variable for variable in declared if codes_of(model.values[variable.symbol.name]) is not variable]


def is_observed(line: Observation) -> bool:
    """Whether any of its values counts in the likelihood."""
    return bool(line.counted(ZERO).size)


def use_observations(laws: Iterable[Distribution], model: Model) -> bool:
    """Whether any of these distributions has a lag, or an observed value, among its parameters."""
    observed = {line.value for line in model.observations}
    return any(node.op == "lag" or node in observed for law in laws for node in walk(law.nodes()))


def data_latex(model: Model) -> str:
    return ", ".join(name_latex(line.name) for line in model.observations if is_observed(line))


def new_latex(name: str) -> str:
    """The symbol for a further observation: with a tilde if its name is one letter."""
    latex = name_latex(name)
    return rf"\tilde{{{latex}}}" if len(name) == 1 or latex[1:].isalpha() else rf"{{{latex}}}^{{\text{{new}}}}"


def probability(*of: str, given: Sequence[str] = ()) -> str:
    """p(of | given), leaving out any name that is empty."""
    subjects, conditions = ", ".join(filter(None, of)), ", ".join(filter(None, given))
    return rf"{DENSITY}({subjects} \mid {conditions})" if conditions else f"{DENSITY}({subjects})"


def integral_latex(unknowns: Sequence[Node], integrand: str) -> str:
    """The integral over each continuous unknown, summed over each discrete one."""
    sums = "".join(rf"\sum_{{{listed_latex([v])}}} " for v in unknowns if v.symbol.discrete)
    continuous = dict.fromkeys(listed_latex([v]) for v in unknowns if not v.symbol.discrete)
    differentials = "".join(rf" \, d{name}" for name in continuous)
    return rf"{sums}\int {integrand}{differentials}" if continuous else sums + integrand


def family_words(family: str) -> str:
    """A family's name in prose, with its article: `a beta`, `an inverse gamma`."""
    words = " ".join(_FAMILY_WORDS.get(word, word.lower()) for word in family.split())
    return f"{'an' if words[0] in 'aeio' else 'a'} {words}"


def raised_latex(name: str, power: Fraction) -> str:
    """The name to a power, with 1/σ² for a negative one."""
    raised = name if abs(power) == 1 else f"{bracketed(name) if '^' in name else name}^{{{abs(power)}}}"
    return rf"\frac{{1}}{{{raised}}}" if power < 0 else raised


def values_latex(node: Node, *, fractions_only: bool = False) -> str:
    """A constant's value, or its elements' values in brackets."""
    shown = [numeral.short for numeral in numerals(node, fractions_only=fractions_only)]
    if len(node.axes) == 2:
        rows = (" & ".join(row) for row in batched(shown, node.shape[1]))
        return rf"\begin{{pmatrix}} {r' \\ '.join(rows)} \end{{pmatrix}}"
    return bracketed(r",\ ".join(shown)) if node.axes else shown[0]


def law_latex(law: Distribution | None, *, fractions_only: bool = False) -> str | None:
    """The LaTeX of a named family with a few constant parameters; None for any other distribution."""
    if not isinstance(law, Standard) or unknowns_of(law.nodes()) or any(x.size > MOST_ELEMENTS for x in law.nodes()):
        return None
    shown = {}
    for key, x in law.parameters.items():
        name, value = ("variance", op.square(x)) if key == "sd" else (key, x)
        shown[name] = values_latex(value, fractions_only=fractions_only)
    return family_latex(law.family.name, shown)


def evidence_latex(analysis: Analysis) -> str | None:
    """The row that states the marginal density of the data, for an integrated posterior that has one."""
    try:
        evidence = analysis.posterior.log_evidence()
    except NoAnswer:
        return None
    if evidence.reason or evidence.drawn:
        return None
    value = rf"\approx {exponential_latex(float(evidence.value))}"
    if evidence.closed:
        value = exponentials(evidence.closed)[0].stated
    return f"{probability(data_latex(analysis.model))} &{value}"
