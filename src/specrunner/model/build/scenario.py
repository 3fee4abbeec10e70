"""A scenario and its data, to a checked model."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from specrunner.data.datum import Datum
from specrunner.errors import Mistakes, SpecError, suggestion
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import evaluate
from specrunner.graph.labels import codes_of, levels_of, with_levels
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ONE, ZERO, Node, array, unknowns_of
from specrunner.language import syntax
from specrunner.model.build.data_nodes import data_values
from specrunner.model.build.gap_checks import refuse_circular_imputation, refuse_spreading_gaps
from specrunner.model.build.ordering import definitions_in_order, mentions, names_of, needs
from specrunner.model.build.requirements import probe, verify
from specrunner.model.distributions import Unnormalised
from specrunner.model.expressions.broadcasting import AxisBook
from specrunner.model.expressions.lowering import lower
from specrunner.model.expressions.scope import AlreadyReported, Scope
from specrunner.model.expressions.size_limits import refuse_too_many_draws
from specrunner.model.records import JointPrior, Model, Observation, Prior
from specrunner.model.statements.observations import Response, observe, response_of, without_undefined_rows
from specrunner.model.statements.priors import declare, describe
from specrunner.spec.scenarios import Scenario


def data_needed(scenario: Scenario, asked: Collection[str] = ()) -> set[str]:
    """The names that must come from the data. `asked` holds those that questions and outputs mention."""
    statements = (*scenario.priors, *scenario.derived, *scenario.likelihood)
    used = {name for statement in statements for name in needs(statement)}
    used |= {name for statement in scenario.likelihood for name in names_of(statement)}
    return (used | set(asked)) - {name for s in (*scenario.priors, *scenario.derived) for name in names_of(s)}


def build_model(scenario: Scenario, data: Mapping[str, Datum], asked: Collection[str] = ()) -> Model:
    defined = {name for statement in (*scenario.priors, *scenario.derived) for name in names_of(statement)}
    # A file may have a column that the spec never meant to use, named like one of its unknowns.
    priors = {name for statement in scenario.priors for name in names_of(statement)}
    data = {name: datum for name, datum in data.items() if not (datum.from_file and name in defined - priors)}
    lines = {name.name: name for statement in scenario.likelihood for name in (t.name for t in statement.targets)}
    book = AxisBook()
    scope = Scope(data_values(data, lines, book), data, book)
    if "row" in defined:
        scope.values.pop("row", None)
    model = _Builder(scenario, scope, lines).build()
    model = _checked(_with_jeffreys_supports(model))
    _refuse_unused(model, asked)
    if (wanted := scenario.inference).method in ("auto", "mcmc"):
        unknowns = sum(prior.unknown.size for prior in model.priors)
        refuse_too_many_draws((wanted.warmup or 0) + (wanted.draws or 0), wanted.chains or 4, unknowns, wanted.span)
    return model


class _Builder:
    def __init__(self, scenario: Scenario, scope: Scope, lines: Mapping[str, syntax.Name]) -> None:
        self.scenario, self.scope, self.lines = scenario, scope, lines
        self.mistakes = Mistakes()
        self.responses: dict[str, Response] = {}
        self.priors: list[Prior] = []
        self.joint_priors: list[JointPrior] = []
        self.observations: list[Observation] = []

    def build(self) -> Model:
        order = definitions_in_order(self.scenario, self.scope.data)
        for name in self.lines:
            if name in self.scope.data:
                with self._defining([name]):
                    self._note_response(name)
        for statement in order:
            with self._defining(names_of(statement)):
                self._define(statement)
        for statement in self.scenario.likelihood:
            with self._defining([]):
                self._observe(statement)
        if self.mistakes.found:
            self._note_undefined_in_questions()
        self.mistakes.raise_if_any()
        refuse_circular_imputation(self.priors, self.observations, self.scope)
        self.scope.recorded.clear()
        return Model(self.scenario, self.scope, tuple(self.priors), tuple(self.joint_priors), tuple(self.observations))

    @contextmanager
    def _defining(self, names: list[str]) -> Iterator[None]:
        with self.mistakes.gathering():
            try:
                yield
            except (SpecError, AlreadyReported) as error:
                self.scope.broken.update(names)
                if isinstance(error, SpecError):
                    raise

    def _note_undefined_in_questions(self) -> None:
        """The questions' full check needs a sound model, but a name that nothing defines is wrong in any case."""
        parts = [part for question in self.scenario.questions for part in question.walk()]
        calls = [part for part in parts if isinstance(part, syntax.Call)]
        options = (call.named[key] for call in calls for key in ("over", "id") if key in call.named)
        excused = {"unseen", *mentions(options), *data_needed(self.scenario)}
        for part in parts:
            if isinstance(part, syntax.Name) and part.name not in excused:
                with self._defining([part.name]):
                    lower(part, self.scope)

    def _note_response(self, name: str) -> None:
        recorded = lower(self.lines[name], self.scope)
        self.responses[name] = response = response_of(self.lines[name], recorded, self.scope)
        self.scope.values[name] = response.filled()
        if response.imputed:
            refuse_spreading_gaps(self.lines[name], recorded, self.scope)
            gaps = array(np.full(response.imputed.shape, np.nan), response.imputed.axes)
            self.scope.recorded.update({response.filled(): recorded, response.imputed: gaps})

    def _define(self, statement: syntax.Statement) -> None:
        if any(statement is prior for prior in self.scenario.priors):
            declared = declare(statement, self.scope)
            self.priors += declared.priors
            if declared.joint:
                self.joint_priors.append(declared.joint)
            if not any(lower(axis, self.scope).axes for target in statement.targets for axis in target.axes):
                self.scope.book.declared_by_length.update(prior.unknown for prior in declared.priors)
            return
        target, *others = statement.targets
        if others or target.axes:
            hint = "A derived value takes its shape from its formula: write mu: a + b * x."
            raise SpecError(target.name.span, "Under derived, the left side is just a name.", hint)
        name, value = target.name.name, lower(statement.value, self.scope)
        if not value.unknowns:
            value = with_levels(op.apply("named", codes_of(value), attr=name), levels_of(value))
        self.scope.values[name] = value
        if name in self.lines:
            self._note_response(name)

    def _observe(self, statement: syntax.Statement) -> None:
        target, *others = statement.targets
        name = target.name.name
        if others or target.axes:
            hint = f"Write {name}: ..., which describes every row at once."
            raise SpecError(target.name.span, "Under likelihood, the left side is just the name of the data.", hint)
        if name in self.scope.broken:
            raise AlreadyReported
        if name not in self.responses:
            if name in self.scope.values:
                raise SpecError(
                    target.name.span,
                    f"{name} is an unknown, not data.",
                    "The data go on the left, as in y: Normal(mu, sd=1).",
                )
            hint = suggestion(name, self.scope.data, "data") or "Give its values under data."
            raise SpecError(target.name.span, f"There are no data named {name}.", hint)
        line, imputed = observe(statement, self.responses[name], self.scope)
        self.observations.append(line)
        if imputed:
            self.priors.append(imputed)


def _verified_probes(model: Model, only: Node | None = None) -> dict[Node, np.ndarray]:
    requirements = [r for r in model.scope.requirements if only is None or r.holds.unknowns == {only}]
    widths = [r.holds.size for r in requirements if r.holds.unknowns] + [p.unknown.size for p in model.priors]
    values, count = probe(model.priors, max(widths, default=1))
    usable = np.ones(count, dtype=bool)
    densities = [joint.log_formula for joint in model.joint_priors]
    densities += [p.distribution.log_density(p.unknown) for p in model.priors if not p.distribution.proper]
    for density in densities:
        usable &= ~np.isneginf(evaluate(density, values, count)).reshape(count, -1).any(axis=1)
    verify(requirements, values, usable, model.scope.data)
    return values


def _checked(model: Model) -> Model:
    tame = {unknown: values[:1] for unknown, values in _verified_probes(model).items()}
    lines = tuple(without_undefined_rows(line, tame) for line in model.observations)
    for prior in model.priors:
        if prior.imputed and any(
            np.isnan(evaluate(n, tame, 1)).any() for n in prior.distribution.nodes() if n.unknowns <= set(tame)
        ):
            hint = "Start the series at its first complete stretch."
            raise SpecError(
                prior.span, f"{prior.unknown.symbol.name} is missing in a row that a lag leaves undefined.", hint
            )
    return replace(model, observations=lines)


def _with_jeffreys_supports(model: Model) -> Model:
    """`Jeffreys()` without bounds takes the widest of the usual supports that its uses allow."""
    undecided = [
        i
        for i, prior in enumerate(model.priors)
        if isinstance(law := prior.distribution, Unnormalised)
        and law.jeffreys
        and law.support() == (MINUS_INFINITY, INFINITY)
    ]
    for i in undecided:
        prior = model.priors[i]
        bounds_data = any(prior.unknown in line.distribution.support()[1].unknowns for line in model.observations)
        for lower_bound, upper_bound in [(MINUS_INFINITY, INFINITY), (ZERO, INFINITY), (ZERO, ONE)][bounds_data:]:
            describe(prior.unknown.symbol, law := Unnormalised(lower_bound, upper_bound, jeffreys=True))
            model = replace(model, priors=(*model.priors[:i], replace(prior, distribution=law), *model.priors[i + 1 :]))
            try:
                _verified_probes(model, only=prior.unknown)
                break
            except SpecError:
                continue
    return model


def _refuse_unused(model: Model, asked: Collection[str]) -> None:
    scenario = model.scenario
    statements = (*scenario.priors, *scenario.derived, *scenario.likelihood)
    used = {name for statement in statements for name in needs(statement) if name not in names_of(statement)}
    used |= {*asked, *(line.name for line in model.observations)}
    mistakes = Mistakes()
    for name, span in scenario.overrides.items():
        with mistakes.gathering():
            if name not in used and name not in model.declared and name not in model.derived:
                raise SpecError(span, f"Nothing uses {name}, so this changes nothing.", suggestion(name, sorted(used)))
    for statement in scenario.priors if model.observations else ():
        with mistakes.gathering():
            own = unknowns_of(model.values[name] for name in names_of(statement))
            has_parents = any(prior.distribution.parents() for prior in model.priors if prior.unknown in own)
            if not has_parents and used.isdisjoint(names_of(statement)):
                near = suggestion(names_of(statement)[0], sorted(used & set(model.declared)))
                hint = "Use it in the likelihood, or remove it (in a scenario, with null)."
                hint = near if near.startswith("Did") and names_of(statement)[0] in scenario.overrides else hint
                raise SpecError(
                    statement.span, f"Nothing uses {names_of(statement)[0]}, so the data say nothing of it.", hint
                )
    mistakes.raise_if_any()
