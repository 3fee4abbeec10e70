"""The derivation written out for given numbers of observations."""

from collections.abc import Sequence
from dataclasses import replace

from specrunner.backends.sympy.notation.printing import Printer
from specrunner.backends.sympy.working.sample_sizes import at_size
from specrunner.language.typeset_names import name_latex
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.derivation.general import Writer
from specrunner.outputs.derivation.laws import named_law, with_conditions
from specrunner.outputs.document.blocks import Block, Equation, Heading, Math, Note, Paragraph
from specrunner.outputs.equations.statements import aligned, interval_latex

UNAVAILABLE = Note(w.NOT_BY_SIZE)

_WORDS = dict(enumerate(["One observation", *(f"{k} observations" for k in ("Two", "Three", "Four", "Five"))], start=1))


def blocks(writer: Writer, sizes: Sequence[int]) -> list[Block]:
    working, lines = writer.working, writer.model.observations
    if len(working.priors) != 1 or len(working.updates) != 1 or len(lines) != 1 or len(working.notation.counts) != 1:
        return [UNAVAILABLE]
    return [block for size in sizes for block in _for_size(writer, size)]


def _for_size(writer: Writer, size: int) -> list[Block]:
    working, name = writer.working, writer.model.observations[0].name
    (update,), sized = working.updates, at_size(working, size)
    printer = Printer(working.notation, dict.fromkeys(working.notation.counts.values(), str(size)))
    elements = [name_latex(name, [str(k + 1)] * (size > 1)) for k in range(size)]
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
    found: list[Block] = [Heading(_WORDS.get(size, f"{size} observations"), 3)]
    where = writer.definitions(sized.statistics, printer)
    opening = (
        "The prior, likelihood, joint, marginal and posterior"
        if writer.proper
        else "The prior, likelihood, joint and posterior"
    )
    found.append(
        Paragraph((f"{opening}, with ", Math(where), ":") if where and len(sized.statistics) <= 3 else f"{opening}:")
    )
    return [
        *found,
        Equation(aligned(rows)),
        *[Equation(where)] * (len(sized.statistics) > 3),
    ]
