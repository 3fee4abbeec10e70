"""The derivation in symbols: prior, likelihood, joint, each kernel, marginal, posterior and predictive."""

from functools import cached_property
from typing import Any

from specrunner.backends.sympy.notation.printing import Printer
from specrunner.backends.sympy.working.steps import Working, posterior_law, posterior_letters, predictive_of
from specrunner.backends.sympy.working.updates import Update
from specrunner.frozen import frozen
from specrunner.graph.nodes import Node
from specrunner.model.distributions import Distribution, Standard
from specrunner.model.records import Model, Observation
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.derivation.remarks import likelihood_remarks, prior_remarks
from specrunner.outputs.derivation.symbolic.laws import (
    bounds_latex,
    counts_defined,
    kernel_latex,
    named_law,
    subject_latex,
    with_conditions,
)
from specrunner.outputs.document.blocks import Block, Equation, Math, Paragraph, Piece
from specrunner.outputs.equations import joined
from specrunner.outputs.equations.statements import aligned, chain_of_equals

# By the posterior and the likelihood, where the unknown is itself the likelihood's parameter.
_PREDICTIVES = {
    ("Beta", "Binomial"): "beta-binomial",
    ("Beta", "Bernoulli"): "Bernoulli",
    ("Beta", "Geometric"): "beta-geometric",
    ("Gamma", "Poisson"): "negative binomial",
    ("Gamma", "Exponential"): "Lomax",
}


@frozen
class DerivationWriter:
    """Writes a `Working` as the steps of a derivation. Any method may raise `Unprintable`."""

    model: Model
    working: Working

    @cached_property
    def printer(self) -> Printer:
        return Printer(self.working.notation)

    @cached_property
    def letters(self) -> dict[Node, dict[str, Any]]:
        return posterior_letters(self.working)

    @property
    def data(self) -> str:
        return w.data_latex(self.model)

    @property
    def unknowns(self) -> str:
        return w.listed_latex(prior.unknown for prior in self.working.priors)

    @property
    def proper(self) -> bool:
        joint = {v for p in self.model.joint_priors if p.log_normaliser for v in p.unknowns}
        return all(prior.distribution.proper or prior.unknown in joint for prior in self.working.priors)

    @property
    def relation(self) -> str:
        return "=" if self.proper else r"\propto"

    def blocks(self) -> list[Block]:
        working = self.working
        found = [*self._prior(), *self._likelihood(), *self._joint()]
        for update in working.updates:
            found += self._kernel(update)
        found += [*(self._remaining() if working.remaining else self._marginal()), *self._special_functions()]
        if not working.remaining:
            found += self._posterior()
        return found + [block for line in self.model.observations for block in self._predictive(line)]

    def support(self, name: str, law: Distribution) -> str:
        """The bounds that the distribution puts on `name`, or an empty text."""
        lower, upper = map(self.working.notation.stand_ins.general, law.support())
        return "" if law.event else bounds_latex(name, lower, upper, self.working.translator, closed=law.discrete)

    def kernel_support(self, update: Update) -> str:
        name, kernel = self.printer.latex(update.symbol), update.kernel
        return "" if update.variable.axes else bounds_latex(name, kernel.lower, kernel.upper, self.working.translator)

    def given(self, update: Update) -> str:
        """What stands after the bar in the update's conditional."""
        return ", ".join(filter(None, [w.listed_latex(update.given), self.data]))

    def prior_rows(self) -> list[str]:
        rows, translator = [], self.working.translator
        for prior, density in self.working.priors.items():
            law, element = prior.distribution, self.printer.latex(translator.formula(prior.unknown))
            left = w.probability(
                w.listed_latex([prior.unknown]) if law.event else element,
                given=[w.listed_latex(sorted(law.parents() - {prior.unknown}, key=lambda v: v.symbol.serial))],
            )
            rows.append(
                with_conditions(
                    rf"{left} &{'=' if law.proper else r'\propto'} {self.printer.density(density)}",
                    self.support(element, law),
                )
            )
        if not self.model.joint_priors:
            return rows
        supports = (self.support(w.listed_latex([p.unknown]), p.distribution) for p in self.working.priors)
        return [
            with_conditions(
                f"{w.probability(self.unknowns)} &{self.relation} {self.printer.density(self.working.log_prior)}",
                *supports,
            )
        ]

    def _prior(self) -> list[Block]:
        return [w.lead("Prior", *prior_remarks(self.model, self.working.priors)), Equation(aligned(self.prior_rows()))]

    def likelihood_conditions(self) -> list[str]:
        """The bounds on the data, for each line whose support depends on an unknown."""
        formula = self.working.translator.general_formula
        lines = (line for line in self.model.observations if any(x.unknowns for x in line.distribution.support()))
        return [
            self.support(self.printer.latex(formula(line.counted(line.value))), line.distribution) for line in lines
        ]

    def _likelihood(self) -> list[Block]:
        formula = (
            f"{w.probability(self.data, given=[self.unknowns])} = {self.printer.density(self.working.log_likelihood)}"
        )
        found: list[Block] = [
            w.lead("Likelihood", *likelihood_remarks(self.model)),
            Equation(with_conditions(formula, *self.likelihood_conditions())),
        ]
        if statistics := self.working.notation.statistics:
            found += [
                Paragraph("where"),
                Equation(self.definitions({s.symbol: s.definition for s in statistics}, self.printer)),
            ]
        return [*found, *counts_defined(self.working.notation), *self._sufficiency()]

    def definitions(self, formulas: dict[Any, Any], printer: Printer) -> str:
        """The equations that define these symbols: a few side by side, and more one to a line."""
        rows = [f"{printer.plain(symbol)} &= {printer.plain(x)}" for symbol, x in formulas.items()]
        return aligned(rows) if len(rows) > 3 else r", \qquad ".join(aligned([row]) for row in rows)

    def _sufficiency(self) -> list[Block]:
        if (found := self.working.sufficient()) is None:
            return []
        counts, statistics = found
        described = len({s.description for s in statistics}) == len(statistics) <= 3
        phrases = [(f"{s.description} " if described else "", Math(self.printer.plain(s.symbol))) for s in statistics]
        phrases += [("the number of observations " if described else "", Math(self.printer.plain(n))) for n in counts]
        ending = ", which is a sufficient statistic." if len(phrases) == 1 else ": together they are sufficient."
        return [Paragraph(("The posterior depends on the data only through ", *joined(phrases), ending))]

    def _joint(self) -> list[Block]:
        working = self.working
        left = f"{w.probability(self.unknowns, self.data)} {self.relation}"
        formula = self.printer.density(working.log_prior + working.log_likelihood)
        (prior, *others), supports = working.priors, [*map(self.kernel_support, working.updates)]
        supports = [] if others else supports or [self.support(self.unknowns, prior.distribution)]
        return [
            w.lead("Joint", "The prior times the likelihood:"),
            Equation(with_conditions(f"{left} {formula}", *supports)),
        ]

    def _kernel(self, update: Update) -> list[Block]:
        translator, updates = self.working.translator, self.working.updates
        name, place = subject_latex(update, self.printer), updates.index(update)
        earlier = [other.variable for other in updates[:place] if update.variable in other.given]
        opening = ("With ", Math(w.listed_latex(earlier)), " integrated out, dropping") if earlier else ("Dropping",)
        title = "Next kernel" if place else "First kernel" if len(updates) > 1 else "Kernel"
        found: list[Block] = [
            w.lead(title, *opening, " every factor that does not involve ", Math(name), " leaves"),
            Equation(kernel_latex(update, self.given(update), translator)),
        ]
        if not update.family:
            termwise = update.parts.polynomials or (update.parts.powers and update.parts.b != 0)
            text = "This is a polynomial times a standard kernel, so it is integrated term by term."
            return [*found, Paragraph(text)] if termwise else found
        letters = {key: self.printer.plain(x) for key, x in self.letters[update.variable].items()}
        rows = [named_law(update, self.given(update), letters, translator)]
        rows += [f"{letters[key]} &= {self.printer.latex(x)}" for key, x in update.parameters.items()]
        how: tuple[Piece, ...] = ("Completing the square shows that this" if update.family == "Normal" else "This",)
        if update.power != 1:
            how = ("After a change of variable to ", Math(w.raised_latex(name, update.power)), ", this")
        ending = f" is the kernel of {w.family_words(update.family)} distribution"
        ending += ", cut off at the bounds:" if update.truncated else ":"
        return [*found, Paragraph((*how, ending)), Equation(aligned(rows))]

    def _marginal(self) -> list[Block]:
        working, order = self.working, [update.variable for update in self.working.updates]
        integral = w.integral_latex(order, w.probability(self.unknowns, self.data))
        if not self.proper:
            return [
                w.lead("Marginal", "An improper prior has no scale, so the data have no marginal density under it.")
            ]
        if working.log_marginal is None:
            return [
                w.lead("Marginal", "This integral is evaluated for the data."),
                Equation(f"{w.probability(self.data)} = {integral}"),
            ]
        formula = self.printer.density(working.log_marginal)
        return [
            w.lead("Marginal", "Integrating the joint density gives"),
            Equation(chain_of_equals(w.probability(self.data), integral, formula)),
        ]

    def _special_functions(self) -> list[Block]:
        used = [(Math(latex), f" is {words}") for latex, words in self.working.notation.legends.values()]
        return [Paragraph(("Here ", *joined(used), "."))] if used else []

    def _posterior(self) -> list[Block]:
        (update, *others), working = self.working.updates, self.working
        left = w.probability(self.unknowns, given=[self.data])
        if others:
            names = ((w.listed_latex([u.variable]), self.given(u)) for u in reversed(working.updates))
            product = r" \, ".join(w.probability(name, given=[given]) for name, given in names)
            return [
                w.lead("Posterior", "It is the product of the distributions above:"),
                Equation(f"{left} = {product}"),
            ]
        law = posterior_law(update, self.letters[update.variable], working)
        if law and (law.event or not update.variable.axes):
            density = working.translator.formula(law.log_density(update.variable))
        elif (normaliser := working.normalisers.get(update.variable)) is not None:
            density = update.log_kernel - normaliser
        else:
            return []
        formula = f"{left} = {self.printer.density(density, of=[update.symbol])}"
        return [
            w.lead("Posterior", "The kernel divided by its integral:"),
            Equation(with_conditions(formula, self.kernel_support(update))),
        ]

    def _remaining(self) -> list[Block]:
        working = self.working
        if not working.updates or working.log_marginal is None:
            return []
        integral = w.integral_latex([u.variable for u in working.updates], w.probability(self.unknowns, self.data))
        rows = [
            f"{w.probability(w.listed_latex(working.remaining), self.data)} &= {integral}",
            f"&{self.relation} {self.printer.density(working.log_marginal)}",
        ]
        return [w.lead("Integrating out", "Each kernel has a known integral, which gives"), Equation(aligned(rows))]

    def _predictive(self, line: Observation) -> list[Block]:
        new = w.new_latex(line.name)
        if self.working.remaining or (found := predictive_of(self.working, line, self.letters, new)) is None:
            return []
        left, unknown = w.probability(new, given=[self.data]), w.listed_latex([found.source.variable])
        mixed = rf"{w.probability(new, given=[unknown])} \, {w.probability(unknown, given=[self.data])}"
        integral = w.integral_latex([found.source.variable], mixed)
        if found.update:
            arguments = {key: self.printer.latex(x) for key, x in found.update.parameters.items()}
            named = named_law(found.update, self.data, arguments, self.working.translator)
            latex = aligned([f"{left} &= {integral}", named])
        else:
            latex = chain_of_equals(left, integral, self.printer.density(found.log_density, of=()))
        law, kind = line.distribution, None
        if isinstance(law, Standard) and found.source.variable in law.parameters.values():
            kind = _PREDICTIVES.get((found.source.family or "", law.family.name))
        text = "A new observation's density, averaged over the posterior" + (f", is {kind}:" if kind else ":")
        return [w.lead("Predictive", text), Equation(latex)]
