"""Pieces that every kind of derivation writes the same way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from specrunner.backends.sympy.notation.numerals import bracketed, exponentials, numerals
from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.nodes import Node, unknowns_of
from specrunner.language.typeset_names import element_latex, name_latex
from specrunner.model.distributions import Distribution, Standard
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Equation, Paragraph, Piece, Strong
from specrunner.outputs.equations.statements import Blackboard, family_latex

MOST_ELEMENTS = 12
NOT_BY_SIZE = "Writing it out by sample size needs one unknown, one list of observations and a closed form."
DENSITY = "\0"  # stands for p, or for f if the spec has a p of its own; no name or label can hold it

_FAMILY_WORDS = {"InverseGamma": "inverse gamma", "Dirichlet": "Dirichlet", "Pareto": "Pareto"}


@dataclass(frozen=True)
class Worked:
    """Scenarios whose `general` parts are equal share one copy of it."""

    general: list[Block]
    for_data: list[Block] = field(default_factory=list)


def lettered(blocks: Iterable[Block], model: Model) -> list[Block]:
    letter = Blackboard(model).density
    return [Equation(x.latex.replace(DENSITY, letter)) if isinstance(x, Equation) else x for x in blocks]


def lead(title: str, *text: Piece) -> Paragraph:
    return Paragraph((Strong(f"{title}."), *(" ", *text) * bool(text)))


def listed_latex(unknowns: Iterable[Node]) -> str:
    return ", ".join(dict.fromkeys(element_latex(variable.symbol.name) for variable in unknowns))


def data_latex(model: Model) -> str:
    return ", ".join(name_latex(line.name) for line in model.observations)


def new_latex(name: str) -> str:
    """A further observation: with a tilde if its name is one letter."""
    latex = name_latex(name)
    return rf"\tilde{{{latex}}}" if len(name) == 1 or latex[1:].isalpha() else rf"{{{latex}}}^{{\text{{new}}}}"


def probability(*of: str, given: Sequence[str] = ()) -> str:
    conditions = ", ".join(filter(None, given))
    return f"{DENSITY}({', '.join(filter(None, of))}{r' \mid ' * bool(conditions)}{conditions})"


def integral_latex(unknowns: Sequence[Node], integrand: str) -> str:
    """Over each continuous unknown, and summed over each discrete one."""
    sums = "".join(rf"\sum_{{{listed_latex([v])}}} " for v in unknowns if v.symbol.discrete)
    continuous = dict.fromkeys(listed_latex([v]) for v in unknowns if not v.symbol.discrete)
    return sums + r"\int " * bool(continuous) + integrand + "".join(rf" \, d{name}" for name in continuous)


def family_words(family: str) -> str:
    """`a beta`, `an inverse gamma`."""
    words = " ".join(_FAMILY_WORDS.get(word, word.lower()) for word in family.split())
    return f"{'an' if words[0] in 'aeio' else 'a'} {words}"


def raised_latex(name: str, power: Fraction) -> str:
    return name if power == 1 else f"{bracketed(name) if '^' in name else name}^{{{power}}}"


def values_latex(node: Node) -> str:
    shown = [numeral.short for numeral in numerals(node)]
    return bracketed(r",\ ".join(shown)) if node.axes else shown[0]


def law_latex(law: Distribution | None) -> str | None:
    """Of a named family with a few constant parameters."""
    if not isinstance(law, Standard) or unknowns_of(law.nodes()) or any(x.size > MOST_ELEMENTS for x in law.nodes()):
        return None
    values = {
        "variance" if key == "sd" else key: op.square(x) if key == "sd" else x for key, x in law.parameters.items()
    }
    return family_latex(law.family.name, {key: values_latex(x) for key, x in values.items()})


def evidence_latex(analysis: Analysis) -> str | None:
    """The marginal density of the data, where there is one."""
    if analysis.posterior.method == "mcmc" or not analysis.model.observations:
        return None
    try:
        found = analysis.posterior.log_evidence()
    except NoAnswer:
        return None
    if found.reason or found.drawn:
        return None
    (numeral,) = exponentials(found.closed or op.as_node(float(found.value)))
    value = numeral.stated if found.closed else rf"\approx {numeral.decimal}"
    return f"{probability(data_latex(analysis.model))} &{value}"
