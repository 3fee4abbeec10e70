"""The solver's steps in symbols: each one's kernel is read again, with letters for the data."""

import math
from collections.abc import Iterable
from dataclasses import replace

from sympy import Add, Expr

from specrunner.backends.sympy.notation.expressions import Unprintable, terms_of
from specrunner.backends.sympy.notation.stand_ins import data_name, with_letters
from specrunner.backends.sympy.notation.symbols import Notation, Statistic
from specrunner.backends.sympy.notation.translation import Translator
from specrunner.backends.sympy.working.normalisers import precise_value
from specrunner.backends.sympy.working.updates import Update, integrated, log_normaliser, update_of
from specrunner.elimination.factors import Joint
from specrunner.elimination.reduction import Reduction, factorise
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import without
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node, walk
from specrunner.language.typeset_names import element_latex
from specrunner.model.distributions import Standard, is_family
from specrunner.model.distributions.variables import variable_of
from specrunner.model.log_joint import joint_prior_terms
from specrunner.model.records import Model, Observation, Prior

_STEMS = {
    **dict.fromkeys(("a", "shape"), "a"),
    **dict.fromkeys(("b", "rate", "scale"), "b"),
    "mean": "m",
    "variance": "v",
    "minimum": "m",
    "concentration": r"\alpha",
    "lower": "l",
    "upper": "u",
}


@frozen
class Working:
    """Densities are logs. `priors` holds one element's density for each unknown on which the data bear.

    `normalisers` has the integral of each kernel outside the table, or None if it has no formula. `log_rest` is the
    joint density with the updates' unknowns integrated out, short of those integrals; `remaining` are still in it.
    """

    translator: Translator
    priors: dict[Prior, Expr]
    lines: tuple[Observation, ...]
    log_prior: Expr
    log_likelihood: Expr
    updates: tuple[Update, ...]
    normalisers: dict[Node, Expr | None]
    log_rest: Expr
    remaining: tuple[Node, ...]

    @property
    def notation(self) -> Notation:
        return self.translator.notation

    @property
    def log_marginal(self) -> Expr | None:
        """The joint density with the updates' unknowns integrated out, if each integral has a formula."""
        found = list(self.normalisers.values())
        return None if None in found else Add(self.log_rest, *found)

    def _givens(self, formulas: Iterable[Expr]) -> set[Expr]:
        """The symbols of data, constants and statistics, and not the numbers that are held as symbols."""
        notation = self.notation
        symbols = {s for x in formulas for s in x.xreplace(notation.named).free_symbols if s in notation.entries}
        return {s for s in symbols if not notation.unknowns_in(s) and notation.entries[s].node.unknowns}

    def _in_kernels(self) -> set[Expr]:
        """The symbols of data, constants and statistics on which the updates depend."""
        return self._givens(x for u in self.updates for x in (u.log_kernel, u.parts.lower, u.parts.upper))

    def constants(self) -> list[Expr]:
        """What the updates depend on, and every other scalar that has a letter, in the order of first use."""
        others = self._givens([self.log_prior, self.log_likelihood])
        scalars = {symbol for symbol in others if not self.notation.entries[symbol].node.axes}
        return sorted(self._in_kernels() | scalars, key=self.notation.rank)

    def sufficient(self) -> tuple[list[Expr], list[Statistic]] | None:
        """The counts and statistics through which alone the data reach the posterior, if there are such."""
        notation, used = self.notation, self._in_kernels()
        statistics = [statistic for statistic in notation.statistics if statistic.symbol in used]
        others = [notation.value_of(s) for s in used - {statistic.symbol for statistic in statistics}]
        observed = {line.name for line in self.lines}
        raw = any(node.axes for node in others) or not observed.isdisjoint(map(data_name, walk(others)))
        counts = [count for axis, count in notation.counts.items() if count in used and notation.indices.is_rows(axis)]
        return None if self.remaining or raw or not statistics else (counts, statistics)


def work_out(model: Model, solved: Reduction) -> Working:
    """The solver's steps in symbols. Raises `Unprintable` unless each takes out unknowns by their own kernels."""
    steps = solved.steps
    order = [variable for step in steps for variable in step.unknowns]
    notation = Notation(model, centred=True)
    model = with_letters(model, order, notation.indices)
    translator, general = Translator(notation), notation.stand_ins.general
    joint = notation.stand_ins.joint(factorise(model).joint)
    priors = [prior for prior in model.priors if prior.unknown in joint.unknowns]
    if len(priors) < len(joint.unknowns) or not set(order) <= set(joint.unknowns):
        raise Unprintable
    densities = {prior: translator.general_formula(prior.distribution.log_density(prior.unknown)) for prior in priors}
    log_prior = Add(
        *(notation.total(x, without(p.unknown.axes, p.distribution.event)) for p, x in densities.items()),
        *(translator.total(general(term)) for term in joint_prior_terms(model)),
    )
    log_likelihood = Add(*(translator.total(general(line.log_likelihood())) for line in model.observations))
    updates = []
    for step in steps:
        for variable in step.unknowns:
            update = update_of(variable, joint, translator)
            if (
                update is None
                or not set(update.given).isdisjoint(step.unknowns)
                or (update.given and not update.integral)
            ):
                raise Unprintable
            updates.append(update)
            joint = integrated(update, joint, translator)
    for update in updates:
        for x in (update.parts.a, update.parts.b, update.log_kernel, update.parts.lower, update.parts.upper):
            notation.name_statistics(x)
    for term in () if updates else terms_of(log_likelihood):
        if notation.unknowns_in(term):
            notation.name_statistics(term)
    normalisers = {update.variable: log_normaliser(update, translator) for update in updates if not update.integral}
    log_rest = Add(*map(translator.total, joint.terms))
    lines = model.observations
    found = Working(
        translator, densities, lines, log_prior, log_likelihood, tuple(updates), normalisers, log_rest, joint.unknowns
    )
    if not solved.joint.unknowns and found.log_marginal is not None:
        expected = float(constant_value(solved.joint.log_density()))
        if not math.isclose(precise_value(found.log_marginal, notation), expected, rel_tol=1e-8, abs_tol=1e-6):
            raise Unprintable
    return found


def posterior_letters(working: Working) -> dict[Node, dict[str, Expr]]:
    """For each update, a primed letter for each of its parameters."""
    notation, found = working.notation, {}
    for update in working.updates:
        letters = {}
        for key, x in update.parameters.items():
            stand_in = notation.stand_ins.add("", notation.value_of(x))
            own = [element_latex(update.variable.symbol.name)] if len(working.updates) > 1 else []
            below = ",".join([*own, *map(notation.indices.letter, update.variable.axes)])
            latex = f"{_STEMS[key]}'_{{{below}}}" if below else f"{_STEMS[key]}'"
            letters[key] = working.translator.letter(latex, stand_in)
        found[update.variable] = letters
    return found


def posterior_law(update: Update, letters: dict[str, Expr], working: Working) -> Standard | None:
    """The variable's posterior in its primed letters, if it has a named family whatever the other unknowns are."""
    if update.given or update.power != 1 or not update.integral or not isinstance(update.integral.law, Standard):
        return None
    values = {key: working.notation.node_of(symbol) for key, symbol in letters.items()}
    if "variance" in values:
        values["sd"] = op.sqrt(values.pop("variance"))
    return replace(update.integral.law, parameters=values)


@frozen
class Predictive:
    """The density of one new observation, from the posterior `source`. `update` is its kernel, if that has a name."""

    source: Update
    symbol: Expr
    log_density: Expr
    update: Update | None


def predictive_of(
    working: Working, line: Observation, letters: dict[Node, dict[str, Expr]], latex: str
) -> Predictive | None:
    """A new observation's density with the posterior integrated out, if all rows have one distribution."""
    translator, stand_ins = working.translator, working.notation.stand_ins
    law = next(own.distribution for own in working.lines if own.name == line.name)
    source = next((update for update in working.updates if law.parents() == {update.variable}), None)
    if source is None or any(x.axes for x in law.nodes()) or any(x.unknowns for x in law.support()):
        return None
    if (posterior := posterior_law(source, letters[source.variable], working)) is None:
        return None
    new = variable_of(line.name, law)
    symbol = translator.letter(latex, new, whole=law.discrete)
    terms = [posterior.log_density(source.variable), stand_ins.general(law.log_density(new))]
    joint = Joint().plus([source.variable, new], terms, [posterior.allows(source.variable), law.allows(new)])
    try:
        if (inner := update_of(source.variable, joint, translator)) is None or inner.integral is None:
            return None
        joint = integrated(inner, joint, translator)
        named = update_of(new, joint, translator) if is_family(law, "Normal") else None
        return Predictive(
            source, symbol, Add(*map(translator.total, joint.terms)), named if named and named.integral else None
        )
    except Unprintable:
        return None
