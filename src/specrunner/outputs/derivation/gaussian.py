"""Unknowns that are jointly normal: the matrix formulas, their numbers, and their Student t marginals."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from specrunner import budgets
from specrunner.backends.sympy.notation.indices import Indices
from specrunner.backends.sympy.notation.numerals import numerals
from specrunner.backends.sympy.working.normal_equations import (
    by_scale,
    few_squares,
    normal_equations,
    prior_and_likelihood,
    sum_of_squares,
)
from specrunner.elimination.factors import factors_of
from specrunner.elimination.gaussian import SquaredResidual
from specrunner.elimination.reduction import Reduction
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, matrix_function, rename
from specrunner.graph.axes import Axis, element_names, fresh_axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ONE, Node, unknowns_of
from specrunner.language.typeset import bracketed
from specrunner.language.typeset_names import element_latex, name_latex
from specrunner.model.distributions import is_family
from specrunner.model.prediction.predictor import Predictor
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.document.blocks import Block, Equation, Math, Paragraph, Piece
from specrunner.outputs.equations.statements import aligned
from specrunner.outputs.subjects import scalar_elements

_LARGEST_SHOWN = 5
_MOST_MARGINALS = 6
_CANDIDATE_LETTERS = ("z u", "D A", "r t", "W P", "Lambda Q", "m c", "S T")


@frozen
class NormalBlock:
    """The step that integrates out `unknowns`, which are jointly normal given the `others` that remain."""

    model: Model
    unknowns: Sequence[Node]
    others: Sequence[Node]
    fractions_only: bool  # whether to do without SymPy, and round what is not plainly a fraction

    @cached_property
    def _letters(self) -> tuple[str, ...]:
        """The letters for the vector, design, response, weights, precision, mean and sum of squares."""
        indices = Indices(self.model)
        return tuple(name_latex(indices.fresh(candidates.split())) for candidates in _CANDIDATE_LETTERS)

    @property
    def _size(self) -> int:
        return sum(variable.size for variable in self.unknowns)

    @cached_property
    def _squares(self) -> list[list[SquaredResidual] | None]:
        """The squared residuals of the prior, and those of the likelihood."""
        return [few_squares(self.unknowns, joint) for joint in prior_and_likelihood(self.model)]

    @property
    def _is_flat(self) -> bool:
        return self._squares[0] == []

    @property
    def _is_linear_model(self) -> bool:
        """Whether it is the mean of normal data, its priors are all normal or all flat, and other unknowns remain."""
        block, model = set(self.unknowns), self.model
        own = [prior for prior in model.priors if prior.unknown in block or block & prior.distribution.parents()]
        return (
            all(is_family(x.distribution, "Normal") and block & x.distribution.parents() for x in model.observations)
            and all(line.is_plain for line in model.observations)
            and all(prior.unknown in block and not prior.imputed for prior in own)
            and (self._is_flat or all(is_family(prior.distribution, "Normal", "MvNormal") for prior in own))
            and not model.joint_priors
            and bool(self.others)
            and unknowns_of(line.log_likelihood() for line in model.observations) <= block | set(self.others)
        )

    def general(self) -> list[Block]:
        """The matrix formulas of the block's conditional and of its integral."""
        z, design, r, weights, precision, mean, _ = self._letters
        rest, data = w.listed_latex(self.others), w.data_latex(self.model)
        text: list[Piece] = ["Collect ", Math(w.listed_latex(self.unknowns)), " in one vector ", Math(z), ". "]
        if recoded := w.in_other_coordinates(self.unknowns, self.model):
            text += ["It holds ", Math(w.listed_latex(recoded)), " in coordinates that are independent a priori. "]
        text += ["Given ", Math(rest), ", the"] if rest else ["The"]
        text += [" residuals are linear in it, ", Math(f"{r} - {design}{z}"), ", with a row of the design matrix "]
        text += [Math(design), " for each observation, and their precisions are in the matrix ", Math(weights), ". "]
        if self._is_flat:
            text += ["The prior of ", Math(z), " is flat, so completing the square gives weighted least squares:"]
        else:
            text += ["The prior of ", Math(z), " has mean ", Math(f"{{{mean}}}_0"), " and precision matrix "]
            text += [Math(f"{{{precision}}}_0"), ". Completing the square gives"]
        (prior, prior_pull), (observed, pull) = self._terms
        given = ", ".join(filter(None, [rest, data]))
        rows = [
            rf"{z} \mid {given} &\sim \mathrm{{MvNormal}}({mean},\ \mathrm{{precision}} = {precision})",
            f"{precision} &= {observed if self._is_flat else f'{prior} + {observed}'}",
            f"{mean} &= {precision}^{{-1}} {pull if self._is_flat else f'({prior_pull} + {pull})'}",
        ]
        integral = rf"{w.probability(rest, data)} &= \int {w.probability(z, rest, data)} \, d{z}"
        return [
            w.lead("Normal block", *text),
            Equation(aligned(rows)),
            Paragraph("A normal kernel has a known integral, so"),
            Equation(aligned([integral, *(self._in_squares() if self._is_linear_model else self._from_its_peak())])),
        ]

    @property
    def _terms(self) -> tuple[tuple[str, str], tuple[str, str]]:
        """What the prior and the likelihood each add to the precision, and to the precision times the mean."""
        _, design, r, weights, precision, mean, _ = self._letters
        prior, weighted = f"{{{precision}}}_0", rf"{design}^\top {weights}"
        return (prior, f"{prior} {{{mean}}}_0"), (f"{weighted} {design}", f"{weighted} {r}")

    def _in_squares(self) -> list[str]:
        """The integral of a linear model, by its residual sum of squares."""
        _, design, r, weights, precision, mean, squares = self._letters
        prior, residual, shift = f"{{{precision}}}_0", f"({r} - {design}{mean})", f"({mean} - {{{mean}}}_0)"
        above, total = rf"\det {weights}", rf"{residual}^\top {weights} {residual}"
        if not self._is_flat:
            above, total = rf"{above} \, \det {prior}", rf"{total} + {shift}^\top {prior} {shift}"
        others = w.probability(w.listed_latex(self.others))
        return [
            rf"&\propto {others} \, \sqrt{{\frac{{{above}}}{{\det {precision}}}}} \, e^{{-{squares}/2}}",
            f"{squares} &= {total}",
        ]

    def _from_its_peak(self) -> list[str]:
        """The integral of any normal kernel, by its height at the mean."""
        z, *_, precision, mean, _ = self._letters
        peak = w.probability(f"{z} = {mean}", w.listed_latex(self.others), w.data_latex(self.model))
        volume = r"2\pi" if self._size == 2 else rf"(2\pi)^{{{Fraction(self._size, 2)}}}"
        return [rf"&= {volume} \, (\det {precision})^{{-1/2}} \, {peak}"]

    def for_data(self) -> list[Block]:
        """The matrices in numbers, if other unknowns only scale the precisions, as a common variance does."""
        prior, likelihood = self._squares
        if self._size > _LARGEST_SHOWN or prior is None or not likelihood:
            return []
        # The elements of such a vector are not those that its name and index would suggest.
        has_missing = any(each.imputed and each.unknown in self.unknowns for each in self.model.priors)
        if has_missing or w.in_other_coordinates(self.unknowns, self.model):
            return []
        groups = by_scale([*prior, *likelihood])
        if not unknowns_of(square.residual for square in (*prior, *likelihood)) <= set(self.unknowns) or not all(
            scale.unknowns <= set(self.others) and _scale_latex(scale) is not None for scale in groups
        ):
            return []
        axis, rows = fresh_axis(self._size), []
        for names, squares in zip(self._terms, (prior, likelihood), strict=True):
            parts = {scale: normal_equations(self.unknowns, own, axis) for scale, own in by_scale(squares).items()}
            for k, name in enumerate(names if parts else ()):
                rows.append(f"{name} &{self._combination({scale: part[k] for scale, part in parts.items()})}")
        if len(groups) == 1:
            rows += self._solution(*next(iter(groups.items())), axis)
        elements = [element_latex(name) for v in self.unknowns for name in element_names(v.symbol.name, v.axes)]
        vector = Math(f"{self._letters[0]} = ({', '.join(elements)})")
        return [Paragraph(("With ", vector, ",")), Equation(aligned(rows))]

    def _solution(self, scale: Node, squares: Sequence[SquaredResidual], axis: Axis) -> list[str]:
        """The rows for the mean, covariance and sum of squares, where all the squares share one scale."""
        *_, precision, mean, total = self._letters
        whole, pull = normal_equations(self.unknowns, squares, axis)
        lengths = np.sqrt(np.diag(constant_value(whole)))
        condition = np.linalg.cond(constant_value(whole) / np.outer(lengths, lengths)) if lengths.all() else np.inf
        if not condition < budgets.DERIVATION_CONDITION_NUMBER:
            return []
        covariance = matrix_function("inverse", whole, axis, axis.twin)
        centre = dot(covariance, rename(pull, {axis: axis.twin}), axis.twin)
        values = {mean: {ONE: centre}, f"{precision}^{{-1}}": {op.div(1, scale): covariance}}
        if self._is_linear_model:
            values[total] = {scale: sum_of_squares(self.unknowns, squares, centre)}
        return [f"{name} &{self._combination(terms)}" for name, terms in values.items()]

    def _combination(self, terms: dict[Node, Node]) -> str:
        """= or ≈, then the sum of each scale times its constant. A vector is written as a row, transposed."""
        shown, is_exact = [], True
        for scale, node in terms.items():
            entries = numerals(node, fractions_only=self.fractions_only)
            is_exact = is_exact and all(entry.is_exact for entry in entries)
            values = np.reshape([entry.short for entry in entries], node.shape)
            if len(node.axes) == 2:
                latex = rf"\begin{{pmatrix}} {r' \\ '.join(map(' & '.join, values))} \end{{pmatrix}}"
            else:
                latex = rf"{{{bracketed(r',\ '.join(values))}}}^\top" if node.axes else values.item()
            pieces = (_scale_latex(scale), latex)
            shown.append(r" \, ".join(filter(None, pieces if node.axes else pieces[::-1])))
        return f"{'=' if is_exact else r'\approx'} {' + '.join(shown)}"


def student_marginals(analysis: Analysis, reduction: Reduction) -> list[Block]:
    """The Student t marginals of a normal block whose spread has a gamma kernel; nothing for another model."""
    if reduction.joint.unknowns or [step.how for step in reduction.steps] != ["gaussian", "kernel"]:
        return []
    model, (normal, spread) = analysis.model, reduction.steps
    named = {name: model.values[name] for name in model.declared if model.values[name] in normal.unknowns}
    subjects = {element_latex(name): node for name, node in scalar_elements(named, _MOST_MARGINALS).items()}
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


def _scale_latex(scale: Node) -> str | None:
    """The LaTeX of a product of powers of scalar unknowns; None for any other scale."""
    pieces = []
    for factor in factors_of(scale) if scale.unknowns else ():
        base, power = factor, Fraction(1)
        while base.op == "pow" and (exponent := op.rational(base.args[1])) is not None:
            base, power = op.without_broadcast(base.args[0]), power * exponent
        if base.op != "unknown" or base.axes:
            return None
        pieces.append(w.raised_latex(w.listed_latex([base]), power))
    return r" \, ".join(pieces)
