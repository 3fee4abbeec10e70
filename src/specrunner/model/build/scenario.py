"""A scenario and its data, to a checked model."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from specrunner.data.datum import Datum
from specrunner.errors import Mistakes, SpecError, suggestion
from specrunner.graph import elementwise as op
from specrunner.graph.labels import codes_of, levels_of, with_levels
from specrunner.graph.nodes import Node, array
from specrunner.language import syntax
from specrunner.language.grammar_hints import for_key
from specrunner.model.build.checks import refuse_unused, verified, with_jeffreys_supports
from specrunner.model.build.data_nodes import data_values
from specrunner.model.build.decisions import declare_decision, refuse_decisions
from specrunner.model.build.estimated import as_flat, estimated_value
from specrunner.model.build.gap_checks import refuse_circular_imputation, refuse_spreading_gaps
from specrunner.model.build.ordering import definitions_in_order, is_call_of, mentions, names_of, needs
from specrunner.model.build.summarised import refuse_other_likelihoods, summarised_sample
from specrunner.model.expressions.broadcasting import AxisBook
from specrunner.model.expressions.lowering import lower
from specrunner.model.expressions.scope import AlreadyReported, Scope
from specrunner.model.expressions.size_limits import refuse_too_many_draws
from specrunner.model.records import JointPrior, Model, Observation, Prior
from specrunner.model.series.lags import is_recursion
from specrunner.model.series.recursion import derived_values
from specrunner.model.statements.distribution_functions import DISTRIBUTION_FUNCTIONS
from specrunner.model.statements.observations import ResponseData, observe, response_of
from specrunner.model.statements.priors import declare
from specrunner.spec.scenarios import Scenario


def data_needed(scenario: Scenario, asked: Collection[str] = ()) -> set[str]:
    """The names that must come from the data. `asked` holds those that questions and outputs mention."""
    definitions = (*scenario.priors, *scenario.derived, *scenario.decisions)
    used = {name for statement in (*definitions, *scenario.likelihood) for name in needs(statement)}
    used |= {name for statement in scenario.likelihood for name in names_of(statement)}
    return (used | set(asked)) - {name for statement in definitions for name in names_of(statement)}


def build_model(scenario: Scenario, data: Mapping[str, Datum], asked: Collection[str] = ()) -> Model:
    """The checked model. `asked` holds the names that questions and outputs mention."""
    defined = {
        name for statement in (*scenario.priors, *scenario.derived, *scenario.decisions) for name in names_of(statement)
    }
    # A file may have a column that the spec never meant to use, named like one of its unknowns.
    priors = {name for statement in scenario.priors for name in names_of(statement)}
    data = {name: datum for name, datum in data.items() if not (datum.from_file and name in defined - priors)}
    lines = {name.name: name for statement in scenario.likelihood for name in (t.name for t in statement.targets)}
    calls = (part for line in scenario.likelihood for part in line.value.walk() if isinstance(part, syntax.Call))
    book = AxisBook(vector_rows=any(call.function.name in ("MvNormal", "MvStudentT") for call in calls))
    scope = Scope(data_values(data, lines, book), data, book, calls=DISTRIBUTION_FUNCTIONS)
    if "row" in defined:
        scope.values.pop("row", None)
    try:
        model = _Builder(scenario, scope, lines).build()
    except SpecError as error:
        # A wrongly guessed code page shows as a label that is not found, or as text among numbers.
        first, *others = error.mistakes
        caution = next((datum.caution for datum in data.values() if datum.caution), "")
        raise SpecError(first.span, first.message, f"{first.hint}\n{caution}".strip("\n"), *others) from None
    model = verified(with_jeffreys_supports(model))
    refuse_unused(model, asked)
    wanted = scenario.inference
    if wanted.method in ("auto", "mcmc"):
        unknowns = sum(prior.unknown.size for prior in model.priors)
        refuse_too_many_draws((wanted.warmup or 0) + (wanted.draws or 0), wanted.chains or 4, unknowns, wanted.span)
    return model


def _require_plain_name(statement: syntax.Statement) -> None:
    target, *others = statement.targets
    if others or target.axes:
        hint = "A derived value takes its shape from its formula: write mu: a + b * x."
        raise SpecError(target.name.span, "Under derived, the left side is just a name.", hint)


class _Builder:
    """Defines the names in order, and gathers every independent mistake on the way."""

    def __init__(self, scenario: Scenario, scope: Scope, lines: Mapping[str, syntax.Name]) -> None:
        self.scenario, self.scope, self.lines = scenario, scope, lines
        self.mistakes = Mistakes()
        self.responses: dict[str, ResponseData] = {}
        self.priors: list[Prior] = []
        self.joint_priors: list[JointPrior] = []
        self.observations: list[Observation] = []

    def build(self) -> Model:
        order = definitions_in_order(self.scenario, self.scope.data)
        for name in self.lines:
            if name in self.scope.data:
                with self._defining([name]):
                    self._note_response(name)
        for statements in order:
            names = [name for statement in statements for name in names_of(statement)]
            with self._defining(names):
                if statements[0] in self.scenario.derived and is_recursion(statements):
                    self._define_recursion(statements)
                else:
                    self._define(*statements)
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
        """Note any mistake made within, and mark these names as broken so that their uses are not reported too."""
        with self.mistakes.gathering():
            try:
                yield
            except (SpecError, AlreadyReported) as error:
                self.scope.broken.update(names)
                if isinstance(error, SpecError):
                    raise

    def _note_undefined_in_questions(self) -> None:
        """Note the names in questions that nothing defines. Their other mistakes show only with a sound model."""
        parts = [part for question in self.scenario.questions for part in question.walk()]
        calls = [part for part in parts if isinstance(part, syntax.Call)]
        options = (call.named[key] for call in calls for key in ("over", "id") if key in call.named)
        excused = {"unseen", *mentions(options), *data_needed(self.scenario)}
        for part in parts:
            if isinstance(part, syntax.Name) and part.name not in excused and part.name not in self.scope.values:
                with self._defining([part.name]):
                    lower(part, self.scope)

    def _note_response(self, name: str) -> None:
        """From here on the name stands for its data with any gaps imputed."""
        recorded = lower(self.lines[name], self.scope)
        self.responses[name] = response = response_of(self.lines[name], recorded, self.scope)
        self.scope.values[name] = response.filled()
        if response.imputed:
            refuse_spreading_gaps(self.lines[name], recorded, self.scope)
            gaps = array(np.full(response.imputed.shape, np.nan), response.imputed.axes)
            self.scope.recorded.update({response.filled(): recorded, response.imputed: gaps})

    def _define(self, statement: syntax.Statement) -> None:
        name = names_of(statement)[0]
        if any(statement is decision for decision in self.scenario.decisions):
            self.scope.values[name] = declare_decision(statement, self.scope)
            return
        if name in self.scenario.estimated:
            self.scope.values[name] = estimated_value(statement, self.scenario.estimated[name], self.scope)
            return
        if any(statement is prior for prior in self.scenario.priors):
            refuse_decisions(statement, self.scope)
            is_estimated = is_call_of("EmpiricalBayes", statement)
            declared = declare(as_flat(statement, self.scope) if is_estimated else statement, self.scope)
            self.priors += declared.priors
            if declared.joint:
                self.joint_priors.append(declared.joint)
            if not any(lower(axis, self.scope).axes for target in statement.targets for axis in target.axes):
                self.scope.book.declared_by_length.update(prior.unknown for prior in declared.priors)
            return
        _require_plain_name(statement)
        figures = None
        if isinstance(statement.value, syntax.Call) and is_call_of("summarised", statement):
            value, figures = summarised_sample(statement.value, self.scope)
        else:
            value = lower(statement.value, self.scope)
        self._derive(name, value)
        if figures:
            self.scope.summarised[name] = figures

    def _define_recursion(self, statements: list[syntax.Statement]) -> None:
        for statement in statements:
            _require_plain_name(statement)
        for name, value in derived_values(statements, self.scope).items():
            self._derive(name, value)

    def _derive(self, name: str, value: Node) -> None:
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
            if name in self.scenario.data.values:
                hint = "In a scenario, null removes a name. A missing value is written NA."
            elif not re.fullmatch(r"[^\W\d][\w.]*|`.*`", target.name.source) and not hint.startswith("Did"):
                hint = for_key(target.name.source)
            raise SpecError(target.name.span, f"There are no data named {name}.", hint)
        refuse_decisions(statement, self.scope)
        line, imputed = observe(statement, self.responses[name], self.scope)
        refuse_other_likelihoods(line, self.scope)
        self.observations.append(line)
        if imputed:
            self.priors.append(imputed)
