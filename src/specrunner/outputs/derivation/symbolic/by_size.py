"""The derivation written out for given numbers of observations."""

from collections.abc import Sequence

from sympy import Expr

from specrunner.backends.sympy.notation.expressions import Unprintable, tidy
from specrunner.backends.sympy.notation.printing import Printer
from specrunner.backends.sympy.working.normalisers import log_integral
from specrunner.backends.sympy.working.sample_sizes import written_out
from specrunner.language.typeset_names import name_latex
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.derivation.symbolic.general import DerivationWriter
from specrunner.outputs.derivation.symbolic.laws import named_law, with_conditions
from specrunner.outputs.document.blocks import Block, Equation, Heading, Math, Note, Paragraph
from specrunner.outputs.equations.statements import aligned, interval_latex
from specrunner.outputs.formulas.trials import counts_rows

_WORDS = dict(enumerate(["One observation", *(f"{k} observations" for k in ("Two", "Three", "Four", "Five"))], start=1))


def blocks(writer: DerivationWriter, sizes: Sequence[int]) -> list[Block]:
    """A section for each size, or a note that the model cannot be written out so."""
    working = writer.working
    counts = map(len, (working.priors, working.updates, writer.model.observations, working.notation.counts))
    if sizes and set(counts) != {1}:
        return [Note(w.NOT_BY_SIZE)]
    if sizes and counts_rows(writer.model):  # The graph holds this sample's size as a plain number.
        return [Note("It is not written out by sample size, since the model uses a list's length, mean or spread.")]
    try:
        return [block for size in sizes for block in _for_size(writer, size)]
    except Unprintable:
        return [Note(w.NOT_BY_SIZE)]


def _for_size(writer: DerivationWriter, size: int) -> list[Block]:
    working, notation, name = writer.working, writer.working.notation, writer.model.observations[0].name
    (update,) = working.updates

    def sized(x: Expr) -> Expr:
        return written_out(x.xreplace(notation.named), notation, size)

    printer = Printer(notation, dict.fromkeys(notation.counts.values(), str(size)))
    elements = [name_latex(name, [str(k + notation.indices.first)] if size > 1 else []) for k in range(size)]
    data = ", ".join(elements if size <= 3 else [elements[0], r"\ldots", elements[-1]])
    unknown, parts = writer.unknowns, update.parts.map(sized)
    joint = w.probability(unknown, data)
    likelihood = f"{w.probability(data, given=[unknown])} &= {printer.density(sized(working.log_likelihood))}"
    rows = [
        *writer.prior_rows(),
        with_conditions(likelihood, *writer.likelihood_conditions()),
        f"{joint} &{writer.relation} {printer.density(sized(working.log_prior + working.log_likelihood))}",
    ]
    # The integral of a kernel in the table is already in `log_rest`.
    is_closed = working.log_marginal is not None
    log_normaliser = log_integral(parts) if is_closed and not update.integral else 0
    if writer.proper and is_closed:
        rows.append(f"{w.probability(data)} &= {printer.density(sized(working.log_rest) + log_normaliser)}")
    elif writer.proper:
        rows.append(f"{w.probability(data)} &= {w.integral_latex([update.variable], joint)}")
    if update.integral:
        simplifies = size == 1 and update.family != "Normal"
        arguments = {k: printer.latex(tidy(sized(x)) if simplifies else sized(x)) for k, x in update.parameters.items()}
        rows.append(named_law(update, data, arguments, working.translator))
    else:
        density = printer.density(sized(update.log_kernel) - log_normaliser, of=[update.symbol])
        posterior = rf"{w.probability(unknown, given=[data])} &{'=' if is_closed else r'\propto'} {density}"
        ends = (None if x.is_infinite else printer.latex(x) for x in (parts.lower, parts.upper))
        rows.append(with_conditions(posterior, interval_latex(unknown, *ends)))
    statistics = {s.symbol: written_out(s.definition, notation, size) for s in notation.statistics if size > 1}
    heading, formulas = Heading(_WORDS.get(size, f"{size} observations"), 3), Equation(aligned(rows))
    opening = f"The prior, likelihood, joint{', marginal' if writer.proper else ''} and posterior"
    definitions = writer.definitions(statistics, printer)
    if len(statistics) > 3:
        return [heading, Paragraph(f"{opening}:"), formulas, Equation(definitions)]
    return [
        heading,
        Paragraph((f"{opening}, with ", Math(definitions), ":") if definitions else f"{opening}:"),
        formulas,
    ]
