"""The derivation written out for given numbers of observations."""

from collections.abc import Sequence
from dataclasses import replace

from specrunner.backends.sympy.notation.expressions import Unprintable
from specrunner.backends.sympy.notation.printing import Printer
from specrunner.backends.sympy.working.sample_sizes import at_size
from specrunner.language.typeset_names import name_latex
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.derivation.symbolic.general import Writer
from specrunner.outputs.derivation.symbolic.laws import named_law, with_conditions
from specrunner.outputs.document.blocks import Block, Equation, Heading, Math, Note, Paragraph
from specrunner.outputs.equations.statements import aligned, interval_latex

_WORDS = dict(enumerate(["One observation", *(f"{k} observations" for k in ("Two", "Three", "Four", "Five"))], start=1))


def blocks(writer: Writer, sizes: Sequence[int]) -> list[Block]:
    """A section for each size, or a note that the model cannot be written out so."""
    working = writer.working
    counts = map(len, (working.priors, working.updates, writer.model.observations, working.notation.counts))
    if sizes and set(counts) != {1}:
        return [Note(w.NOT_BY_SIZE)]
    try:
        return [block for size in sizes for block in _for_size(writer, size)]
    except Unprintable:
        return [Note(w.NOT_BY_SIZE)]


def _for_size(writer: Writer, size: int) -> list[Block]:
    working, name = writer.working, writer.model.observations[0].name
    (update,), sized = working.updates, at_size(working, size)
    printer = Printer(working.notation, dict.fromkeys(working.notation.counts.values(), str(size)))
    first = working.notation.indices.first
    elements = [name_latex(name, [str(k + first)] if size > 1 else []) for k in range(size)]
    data = ", ".join(elements if size <= 3 else [elements[0], r"\ldots", elements[-1]])
    unknown, sign = writer.unknowns, writer.relation
    support = interval_latex(
        unknown, *(None if x.is_infinite else printer.latex(x) for x in (sized.parts.lower, sized.parts.upper))
    )
    rows = [
        *writer.prior_rows(),
        with_conditions(
            f"{w.probability(data, given=[unknown])} &= {printer.density(sized.log_likelihood)}",
            *writer.likelihood_conditions(),
        ),
        f"{w.probability(unknown, data)} &{sign} {printer.density(sized.log_joint)}",
    ]
    if writer.proper:
        integral = w.integral_latex([update.variable], w.probability(unknown, data))
        marginal = integral if sized.log_marginal is None else printer.density(sized.log_marginal)
        rows.append(f"{w.probability(data)} &= {marginal}")
    if update.integral:
        arguments = {key: printer.latex(x) for key, x in sized.parameters.items()}
        rows.append(named_law(replace(update, parameters=sized.parameters), data, arguments, working.translator))
    else:
        density = printer.density(sized.log_kernel - (sized.log_normaliser or 0), of=[update.symbol])
        relation = r"\propto" if sized.log_normaliser is None else "="
        rows.append(with_conditions(f"{w.probability(unknown, given=[data])} &{relation} {density}", support))
    heading, formulas = Heading(_WORDS.get(size, f"{size} observations"), 3), Equation(aligned(rows))
    opening = f"The prior, likelihood, joint{', marginal' if writer.proper else ''} and posterior"
    definitions = writer.definitions(sized.statistics, printer)
    if len(sized.statistics) > 3:
        return [heading, Paragraph(f"{opening}:"), formulas, Equation(definitions)]
    return [
        heading,
        Paragraph((f"{opening}, with ", Math(definitions), ":") if definitions else f"{opening}:"),
        formulas,
    ]
