"""Unknowns that are jointly normal: the matrix formulas, and their numbers."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from specrunner.language.typeset_names import element_latex, name_latex
from specrunner.model import operations as op
from specrunner.model.arrays import dot, matrix_function, rename
from specrunner.model.axes import element_names, fresh_axis
from specrunner.model.evaluation import constant_value
from specrunner.model.graph import Node
from specrunner.model.records import Model
from specrunner.outputs.blocks import Block, Equation, Math, Paragraph, Piece
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.equations.statements import aligned
from specrunner.symbolic.algebra.indices import Indices
from specrunner.symbolic.algebra.normal_equations import normal_equations, prior_and_likelihood
from specrunner.symbolic.algebra.numerals import numerals

_LARGEST_SHOWN = 5
_WORST_CONDITION = 1e9  # beyond it, inverting the precision matrix would lose the digits that are shown


def _letters(model: Model) -> tuple[str, ...]:
    indices = Indices(model)
    wishes = (("z", "u"), ("D", "A"), ("r", "t"), ("W", "P"), ("Lambda", "Q"), ("m", "c"))
    return tuple(name_latex(indices.fresh(each)) for each in wishes)


def general(model: Model, block: Sequence[Node], others: Sequence[Node]) -> list[Block]:
    z, design, r, weights, precision, mean = _letters(model)
    rest, data = w.listed_latex(others), w.data_latex(model)
    given = ", ".join(filter(None, [rest, data]))
    opening: list[Piece] = ["Given ", Math(rest), ", the"] if others else ["The"]
    text: tuple[Piece, ...] = (
        *("Collect ", Math(w.listed_latex(block)), " in one vector ", Math(z), ". "),
        *opening,
        *(" log joint density is quadratic in it. The likelihood has residuals ", Math(f"{r} - {design}{z}")),
        *(
            " with precisions ",
            Math(weights),
            ", and the prior has mean ",
            Math(f"{{{mean}}}_0"),
            " and precision matrix ",
        ),
        *(Math(f"{{{precision}}}_0"), " (zero where it is flat). Completing the square gives"),
    )
    size = sum(variable.size for variable in block)
    rows = [
        rf"{z} \mid {given} &\sim \mathrm{{MvNormal}}({mean},\ \mathrm{{precision}} = {precision})",
        rf"{precision} &= {{{precision}}}_0 + {design}^\top {weights} {design}",
        rf"{mean} &= {precision}^{{-1}} ({{{precision}}}_0 {{{mean}}}_0 + {design}^\top {weights} {r})",
    ]
    peak = w.probability(f"{z} = {mean}", rest, data)
    integral = rf"{w.probability(rest, data)} = \int {w.probability(z, rest, data)} \, d{z}"
    integral += rf" = (2\pi)^{{{Fraction(size, 2)}}} \, (\det {precision})^{{-1/2}} \, {peak}"
    return [
        w.lead("Normal block", *text),
        Equation(aligned(rows)),
        Paragraph("and its integral follows from its peak:"),
        Equation(integral),
    ]


def for_data(model: Model, block: Sequence[Node]) -> list[Block]:
    if (size := sum(variable.size for variable in block)) > _LARGEST_SHOWN:
        return []
    axis = fresh_axis(size)
    parts = [normal_equations(block, joint, axis) for joint in prior_and_likelihood(model)]
    if not (parts[0] and parts[1]) or any(node.unknowns for part in parts for node in part or ()):
        return []
    (prior, prior_pull), (observed, pull) = parts[0], parts[1]
    whole = op.add(prior, observed)
    scales = np.sqrt(np.diag(constant_value(whole)))
    if not scales.all() or not np.linalg.cond(constant_value(whole) / np.outer(scales, scales)) < _WORST_CONDITION:
        return []
    covariance = matrix_function("inverse", whole, axis, axis.twin)
    centre = dot(covariance, rename(op.add(prior_pull, pull), {axis: axis.twin}), axis.twin)
    z, design, r, weights, precision, mean = _letters(model)
    names = [element_latex(name) for v in block for name in element_names(v.symbol.name, v.axes)]
    values = {
        f"{{{precision}}}_0": prior,
        rf"{design}^\top {weights} {design}": observed,
        f"{{{precision}}}_0 {{{mean}}}_0": prior_pull,
        rf"{design}^\top {weights} {r}": pull,
        mean: centre,
        f"{precision}^{{-1}}": covariance,
    }
    rows = [f"{name} &{_matrix(node)}" for name, node in values.items()]
    return [Paragraph(("With ", Math(f"{z} = ({', '.join(names)})"), ",")), Equation(aligned(rows))]


def _matrix(node: Node) -> str:
    """With its relation. A vector is written as a row, transposed."""
    entries, width = numerals(node), node.shape[-1]
    sign = "=" if all(entry.is_exact for entry in entries) else r"\approx"
    if len(node.axes) == 1:
        return rf"{sign} {{{w.values_latex(node)}}}^\top"
    rows = [" & ".join(entry.short for entry in entries[k : k + width]) for k in range(0, len(entries), width)]
    return rf"{sign} \begin{{pmatrix}} {r' \\ '.join(rows)} \end{{pmatrix}}"
