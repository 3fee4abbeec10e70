"""Any model: its joint density as a product of named distributions, what was eliminated, and what remains."""

from collections.abc import Sequence
from fractions import Fraction

from specrunner.elimination.reduction import EliminationStep, Reduction
from specrunner.graph.nodes import Node
from specrunner.language.typeset_names import name_latex
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.derivation.gaussian import NormalBlock
from specrunner.outputs.derivation.remarks import likelihood_remarks, prior_remarks
from specrunner.outputs.document.blocks import Block, Equation, Math, Paragraph, Piece
from specrunner.outputs.equations.statements import EquationWriter, product_latex

_MOST_STEPS = 8
_MOST_NAMES = 30


def joint_blocks(model: Model) -> list[Block]:
    """The joint density, with one factor for each line of the model."""
    board, scenario = EquationWriter(model), model.scenario
    factors = [board.factor(statement) for statement in (*scenario.priors, *scenario.likelihood)]
    proper = all(prior.distribution.proper for prior in model.priors)
    names = [*map(name_latex, model.declared)]
    if len(names) > _MOST_NAMES:
        names[_MOST_NAMES:] = [r"\ldots"]
    left = w.probability(*names, w.data_latex(model))
    remarks = [*prior_remarks(model, model.priors), *likelihood_remarks(model, usual=False)]
    opening = w.lead("Joint", "There is one factor for each line of the model. ", *remarks)
    return [opening, Equation(product_latex(f"{left} &{'=' if proper else r'\propto'}", factors))]


def eliminations(analysis: Analysis, reduction: Reduction) -> w.Worked:
    """The solver's steps in words, and in matrices for a normal block."""
    model, fractions_only = analysis.model, not analysis.posterior.closed_form
    general: list[Block] = []
    for_data: list[Block] = []
    for k, step in enumerate(reduction.steps[:_MOST_STEPS]):
        later = [*(v for after in reduction.steps[k + 1 :] for v in after.unknowns), *reduction.joint.unknowns]
        if step.how == "gaussian" and not reduction.indicators:
            block = NormalBlock(model, step.unknowns, later, fractions_only)
            general += block.general()
            for_data += block.for_data()
            continue
        general.append(_step(step))
        if w.in_other_coordinates(step.unknowns, model):
            continue
        if step.integral and (law := w.law_latex(step.integral.law, fractions_only=fractions_only)):
            subject = w.raised_latex(w.listed_latex(step.unknowns), step.integral.power)
            for_data.append(Equation(rf"{subject} \mid {w.data_latex(model)} \sim {law}"))
    if further := reduction.steps[_MOST_STEPS:]:
        count = sum(len(step.unknowns) for step in further)
        subject = f"Another {count} unknowns are" if count > 1 else "One more unknown is"
        general.append(Paragraph(f"{subject} eliminated in the same way."))
    return w.Worked(general, for_data)


def _step(step: EliminationStep) -> Paragraph:
    name = Math(w.raised_latex(w.listed_latex(step.unknowns), step.integral.power if step.integral else Fraction(1)))
    if step.how == "sum":
        ending = " has few states and appears in factors of its own, so it is summed out."
        return w.lead("Summing out", "Each element of ", name, ending)
    if step.how == "kalman":
        ending = ", in which each time is tied only to those near it. A Kalman filter takes one after another."
        return w.lead("Integrating out", "What is left is a normal kernel in ", name, ending)
    if step.how == "forward":
        ending = (
            " run one time after another: the weight of a state is the sum, over the states before it, of their weight "
            "times the probability of the move, all times the likelihood at that time. This is the forward algorithm."
        )
        return w.lead("Summing out", "The sums over ", name, ending)
    if step.how == "bounded":
        ending = (
            ", within the bounds of the priors. Its integral is the normal one times the probability of that range."
        )
        return w.lead("Integrating out", "What is left is a normal kernel in ", name, ending)
    elementwise = step.integral and step.unknowns[0].axes and not step.integral.law.event
    each = " in each element of " if elementwise else " in "
    kernel = w.family_words(step.integral.family if step.integral else "Normal")
    return w.lead("Integrating out", f"What is left is {kernel} kernel{each}", name, ", whose integral is known.")


def remaining_blocks(analysis: Analysis, remaining: Sequence[Node]) -> list[Block]:
    """Bayes' rule for the unknowns that no kernel took out."""
    if not remaining:
        return []
    names, data = w.listed_latex(remaining), w.data_latex(analysis.model)
    joint = w.probability(names, data)
    if all(variable.symbol.discrete for variable in remaining):
        how = "By Bayes' rule, the joint is divided by its sum over all values:"
    elif analysis.posterior.closed_form:
        how = "The joint density is divided by its integral, which has a closed form:"
    else:
        how = "The joint density is divided by its integral, which is found by quadrature:"
    rule = rf"{w.probability(names, given=[data])} = \frac{{{joint}}}{{{w.integral_latex(remaining, joint)}}}"
    found: list[Block] = [w.lead("Posterior", how), Equation(rule)]
    if (cases := len(analysis.posterior.reductions)) > 1:
        text = f"The integral is a sum over {cases} cases: the model's mixture components, discrete values or pieces."
        found.append(Paragraph(text))
    return found


def sampled_blocks(remaining: Sequence[Node]) -> list[Block]:
    """Why the posterior was sampled, where the solver tried elimination and these unknowns remained."""
    text: list[Piece] = ["It is proportional to the joint density. "]
    if count := sum(variable.size for variable in remaining):
        text += ["No standard kernel was found for ", Math(w.listed_latex(remaining[: w.MOST_ELEMENTS]))]
        text += [
            f", so the normalising constant is a {count:,}-dimensional integral or sum. No closed form was found. "
        ]
    return [w.lead("Posterior", *text, "MCMC draws from the posterior without that constant.")]
