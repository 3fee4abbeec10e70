"""Normal unknowns and new observations with their unknown spread averaged out."""

from specrunner.elimination.reduction import Reduction
from specrunner.language.typeset_names import element_latex
from specrunner.model.distributions import is_family
from specrunner.model.prediction.predictor import Predictor
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.document.blocks import Block, Equation, Math
from specrunner.outputs.equations.statements import aligned
from specrunner.outputs.plots.subjects import scalars

_MOST_MARGINALS = 6


def blocks(analysis: Analysis, reduction: Reduction) -> list[Block]:
    """The Student t marginals of a normal block whose spread has a gamma kernel; nothing for another model."""
    if reduction.joint.unknowns or [step.how for step in reduction.steps] != ["gaussian", "kernel"]:
        return []
    model, (normal, spread) = analysis.model, reduction.steps
    named = {name: model.values[name] for name in model.declared if model.values[name] in normal.unknowns}
    subjects = {element_latex(name): node for name, node in scalars(named, _MOST_MARGINALS).items()}
    for line in model.observations:
        if not any(node.axes for node in line.distribution.nodes()):
            subjects[w.new_latex(line.name)] = Predictor(model).variable(line.name, line.distribution, (), None)
    laws = {subject: analysis.posterior.family(node) for subject, node in subjects.items()}
    rows = [
        rf"{subject} \mid {w.data_latex(model)} &\sim {w.law_latex(law)}"
        for subject, law in laws.items()
        if law and is_family(law, "StudentT")
    ]
    text = ("Averaged over ", Math(w.listed_latex(spread.unknowns)), ", each normal distribution becomes Student's t:")
    return [w.lead("Marginals", *text), Equation(aligned(rows))] if rows else []
