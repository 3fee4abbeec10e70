"""A model as the statements that a modelling language needs. Every generated program is written from these."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from specrunner.errors import Span
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, rewriter, select
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import constant_value, evaluate
from specrunner.graph.formulas import formula
from specrunner.graph.labels import codes_of, levels_of
from specrunner.graph.nodes import ZERO, Node, Symbol, array, number, unknown, walk
from specrunner.language import syntax
from specrunner.language.families.family import Counterpart
from specrunner.model.distributions import Distribution, Finite, Standard, Unnormalised
from specrunner.model.distributions.chain import Chain
from specrunner.model.distributions.variables import placeholder
from specrunner.model.expressions.lowering import lower
from specrunner.model.expressions.scope import values_unknown
from specrunner.model.log_joint import joint_prior_terms
from specrunner.model.records import Model, Observation, Prior
from specrunner.model.statements.observations import recorded_values

type Language = Literal["pymc", "stan"]


class Unstated(Exception):
    """What a language cannot state, as a noun phrase; and perhaps a hint."""


@frozen(eq=False)
class ZeroSum(Distribution):
    """`ZeroSumNormal` as one variable. The model itself has only its free contrasts."""

    sd: Node


@frozen(eq=False, kw_only=True)
class OrderedLogistic(Finite):
    """The distribution with the arguments that were written. The model itself has only its probabilities."""

    location: Node
    cutpoints: Node


@frozen
class Line:
    """A likelihood line: `counted` at the rows that count, and `whole` with the data as `recorded`, gaps and all."""

    counted: Observation
    whole: Observation
    recorded: Node
    imputed: Node | None

    @property
    def name(self) -> str:
        return self.whole.name


@frozen
class Program:
    """`priors` come parents first. `potentials` are further terms of the log density, by the names they concern.

    `originals` gives each of the model's own unknowns in terms of the program's.
    """

    priors: tuple[Prior, ...]
    potentials: tuple[tuple[str, Node, Span], ...]
    lines: tuple[Line, ...]
    derived: tuple[tuple[str, Node, Span], ...]
    originals: Mapping[Node, Node]
    levels: Mapping[str, tuple[str, ...]]  # of each text value


def program_of(model: Model) -> Program:
    """The statements of a prepared model."""
    priors, originals, effects, chains = [], {}, {}, []
    for prior in model.priors:
        free = originals[prior.unknown] = prior.unknown
        value = op.without_broadcast(model.values[free.symbol.name])
        if free.symbol.process:
            originals[free] = unknown(Symbol(f"{free.symbol.name}_standardised"), free.axes)
            prior = replace(prior, unknown=originals[free])
        elif value.op == "dot" and not prior.imputed and isinstance(prior.distribution, Standard):
            variable = effects[value] = unknown(Symbol(free.symbol.name), model.values[free.symbol.name].axes)
            originals[free] = op.arranged(_contrasts(value, variable), free.axes)
            prior = replace(prior, unknown=variable, distribution=ZeroSum(prior.distribution.parameters["sd"]))
        elif isinstance(law := prior.distribution, Chain):
            chains.append((free.symbol.name, law.by_element(free, dict.fromkeys(law.past, free)), prior.span))
            prior = replace(prior, distribution=Unnormalised(*law.support(), law.discrete))
        priors.append(prior)

    renamed = rewriter({free: new for free, new in originals.items() if free.symbol.process})

    def rewritten(node: Node) -> Node:
        node = renamed(node)
        for value, variable in effects.items():
            node = _with_effects(node, value, variable)
        return node

    joint = zip(model.joint_priors, joint_prior_terms(model), strict=True)
    stated = {prior.unknown.symbol.name for prior in priors if not prior.imputed}
    spans = {t.name.name: s.span for s in (*model.scenario.priors, *model.scenario.derived) for t in s.targets}
    spans |= {line.name: line.statement.span for line in model.observations}
    return Program(
        tuple(replace(prior, distribution=prior.distribution.map(rewritten)) for prior in priors),
        (
            *((name, rewritten(term), span) for name, term, span in chains),
            *(("_".join(u.symbol.name for u in j.unknowns), rewritten(term), j.span) for j, term in joint),
        ),
        tuple(_line(model, line, rewritten) for line in model.observations),
        tuple(
            (name, rewritten(codes_of(model.values[name])), spans[name])
            for name in dict.fromkeys([*model.declared, *model.derived, *(line.name for line in model.observations)])
            if name not in stated and model.values[name].unknowns
        ),
        originals,
        {name: levels for name, node in model.values.items() if (levels := levels_of(node))},
    )


def exported_program(model: Model) -> Program:
    """The program of a model that is to leave our hands, where made-up data would be taken for real ones."""
    for line in model.observations:
        if line.name in model.scope.summarised:
            raise values_unknown(line.name, line.statement.span, "an exported program")
    return program_of(model)


def _contrasts(value: Node, effects: Node) -> Node:
    """The free contrasts of zero-sum effects. They are orthonormal, so each product in `value` is transposed."""
    while value.op == "dot":
        basis, inner = value.args
        effects, value = dot(basis, effects, next(axis for axis in basis.axes if axis is not value.attr)), inner
    return effects


def _with_effects(root: Node, value: Node, variable: Node) -> Node:
    """The node in terms of the effects themselves, of which indexing has left only products with their contrasts."""
    (free,) = value.unknowns
    point = {free: np.random.default_rng(0).normal(size=(1, *free.shape))}
    effects, found = evaluate(op.arranged(value, variable.axes), point, 1).ravel(), {}
    order = np.argsort(effects)
    for node in walk([root]):
        if node.op == "dot" and node.unknowns == {free} and node.attr is free.axes[-1]:
            picked = evaluate(node, point, 1)[0]
            places = order[np.searchsorted((effects[order][1:] + effects[order][:-1]) / 2, picked)]
            indices = [
                array(i, node.axes) if node.axes else number(int(i)) for i in np.unravel_index(places, variable.shape)
            ]
            found[node] = (
                variable if node is value else select(variable, dict(zip(variable.axes, indices, strict=True)))
            )
    return rewriter(found)(root) if found else root


def _line(model: Model, line: Observation, rewritten: Callable[[Node], Node]) -> Line:
    law, call = line.distribution, line.statement.value
    if isinstance(law, Finite) and isinstance(call, syntax.Call) and call.function.name == "OrderedLogistic":
        location, cutpoints = (lower(call.named[name], model.scope) for name in ("location", "cutpoints"))
        if set(location.axes) <= set(line.rows) and len(cutpoints.axes) == 1 and cutpoints.axes[0] not in line.rows:
            law = OrderedLogistic(law.values, law.probabilities, law.axis, location=location, cutpoints=cutpoints)
    whole = replace(line, distribution=law.map(rewritten))

    def kept(node: Node) -> Node:
        return select(node, line.kept)

    counted = replace(
        whole,
        value=kept(line.value),
        distribution=whole.distribution.map(kept),
        kept={},
        right=kept(line.right),
        left=kept(line.left),
        until=kept(line.until),
        weights=kept(line.weights),
    )
    imputed = next((p.unknown for p in model.priors if p.imputed and p.unknown.symbol.name == line.name), None)
    return Line(counted, whole, recorded_values(model, line), imputed)


class Argument(NamedTuple):
    """A counterpart's argument, which may have to be whole numbers, and of which one value spans `axes`."""

    name: str
    value: Node
    whole: bool
    axes: tuple[Axis, ...]


class Spelling(NamedTuple):
    """A distribution as a library has it. The fields are those of `Counterpart`."""

    name: str
    arguments: tuple[Argument, ...]
    shift: Node = ZERO
    folded: bool = False


def spelling(law: Distribution, language: Language, tails: bool = False) -> Spelling | None:
    """The library's own distribution, in the form that was written unless it must have `tails`; None if it has none."""
    if not isinstance(law, Standard) or (tails and law.family.cdf is None):
        return None
    for form in () if tails else law.family.forms:
        if counterpart := getattr(form, language):
            slots, found = {name: placeholder(name, False) for name in form.arguments}, dict[Node, Node]()
            patterns = ((formula(form.canonical.get(p, p), slots, law.axis), x) for p, x in law.parameters.items())
            if all(_matches(pattern, node, found) for pattern, node in patterns):
                return _spelled(law, counterpart, {name: found[slot] for name, slot in slots.items()})
    counterpart = getattr(law.family, language)
    return _spelled(law, counterpart, law.parameters) if counterpart else None


def _matches(pattern: Node, node: Node, found: dict[Node, Node]) -> bool:
    """Whether the node is the pattern with some values for its unknowns, which are entered in `found`."""
    node = op.without_broadcast(node)
    if pattern.op == "unknown":
        return found.setdefault(pattern, node) is node
    if (pattern.op, node.op) == ("pow", "exp") and pattern.args[1].unknowns and node.args[0].op == "mul":
        exponent, log_base = node.args[0].args  # exp(z)^p was simplified to exp(p z)
        return _matches(pattern.args[0], op.exp(log_base), found) and _matches(pattern.args[1], exponent, found)
    if not pattern.unknowns or pattern.op != node.op:
        return pattern is node
    return all(_matches(part, arg, found) for part, arg in zip(pattern.args, node.args, strict=True))


def _spelled(law: Standard, counterpart: Counterpart, values: Mapping[str, Node]) -> Spelling:
    domains = {name: domain for form in law.family.forms for name, domain in form.arguments.items()}
    arguments = []
    for name, text in counterpart.arguments.items():
        whole, rank = (domains[text].whole, domains[text].rank) if text in domains else (False, 0)
        axes = (law.axis, law.axis.twin)[:rank] if law.axis else ()
        arguments.append(Argument(name, formula(text, values, law.axis), whole, axes))
    return Spelling(counterpart.name, tuple(arguments), formula(counterpart.shift, values), counterpart.folded)


def has_whole_bounds(*bounds: Node) -> bool:
    """Whether these are constants that are whole or infinite."""
    return all(not x.unknowns and (np.floor(constant_value(x)) == constant_value(x)).all() for x in bounds)


def state_positions(law: Finite, value: Node) -> Node:
    """Where each value stands among the distribution's states."""
    return op.apply("position", value, attr=(law.axis, tuple(constant_value(law.values).tolist())))
