"""The models that a spec asks for: its base under `--set`, each scenario and each point of the sweep."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from itertools import product
from typing import Any

from specrunner import limits
from specrunner.errors import Mistakes, Span, SpecError, listed, suggestion
from specrunner.frozen import frozen
from specrunner.language.syntax import Expression, Name, Statement
from specrunner.spec.forms import each
from specrunner.spec.records import Inference, ScenarioSections, Spec, Sweep
from specrunner.spec.sections import DataSection, InlineValue, WrittenStatement, data_name
from specrunner.spec.yaml.compose import compose
from specrunner.spec.yaml.nodes import Scalar, YamlNode

_STATEMENT_SECTIONS = ("priors", "derived", "likelihood", "decisions")
_SET_LAYER, _SCENARIO_LAYER, _SWEEP_LAYER = 1, 2, 3


@frozen
class Scenario:
    """One model to solve, with all overrides applied.

    `overrides` holds the names to which the scenario, the sweep or `--set` gave a value, and where.
    `questions` holds those that this scenario must be able to answer: all of them, or none if there are others.
    `estimated` has the values of `EmpiricalBayes` priors once they are found, and their lines are then in `derived`.
    `point` has the parts of its name by swept name, and the part that is its own under None.
    """

    name: str
    span: Span
    data: DataSection
    priors: tuple[Statement, ...]
    derived: tuple[Statement, ...]
    likelihood: tuple[Statement, ...]
    overrides: Mapping[str, Span]
    inference: Inference
    questions: tuple[Expression, ...]
    decisions: tuple[Statement, ...] = ()
    estimated: Mapping[str, Any] = field(default_factory=dict)
    point: Mapping[str | None, str] = field(default_factory=dict)

    def apart_from(self, swept: str) -> tuple[str, str]:
        """The value of a swept name as written, and the rest of the scenario's name."""
        rest = ", ".join(part for name, part in self.point.items() if name != swept)
        return self.point[swept].removeprefix(f"{swept} = "), rest


def expand(spec: Spec, settings: Sequence[str] = ()) -> tuple[Scenario, ...]:
    """The spec's models: each scenario at each point of the sweep.

    A setting changes the base's data, under any scenario's own; of a swept name, it keeps that one value.
    """
    set_values = {data_name(setting.key): setting for setting in each(_read_setting, settings)}
    sweeps = [set_values.pop(data_name(sweep.key), sweep) for sweep in spec.sweep]
    count = max(1, len(spec.scenarios)) * math.prod(len(sweep.values) for sweep in sweeps)
    if count > limits.SCENARIOS:
        span = sweeps[-1].key.span if sweeps else spec.scenarios[-1].span
        raise SpecError(span, f"There are too many scenarios: the limit is {limits.SCENARIOS:,}.", "Use fewer values.")
    answers = count * (len(spec.questions) + len(spec.outputs or ()))
    if answers > limits.ANSWERS:
        message = f"Over all scenarios there are {answers:,} questions and outputs: the limit is {limits.ANSWERS:,}."
        raise SpecError(sweeps[-1].key.span if sweeps else spec.span, message, "Use fewer of either.")
    base = _base(spec)
    for name, setting in set_values.items():
        if spec.scenarios and all(name in scenario.data.values for scenario in spec.scenarios):
            hint = "Change it in the scenarios."
            raise SpecError(setting.key.span, f"Every scenario has its own {name}, so this changes nothing.", hint)
        base = _with_value(base, setting.key, setting.values[0], _SET_LAYER)
    written = each(lambda sections: _overridden(base, sections), spec.scenarios) or (base,)
    points = list(product(*(_points(sweep) for sweep in sweeps)))
    return tuple(_swept(scenario, point, bool(spec.scenarios)) for scenario in written for point in points)


def _read_setting(setting: str) -> Sweep:
    """A `--set name=value`, as a sweep over that one value."""
    name, equals, value = setting.partition("=")
    if not (name.strip() and equals and value.strip()):
        span = Span("--set", 1, 1, len(setting), setting)
        raise SpecError(span, "A setting needs a name and a value.", "Write --set n=5 or --set 'x=[1, 2]'.")
    mistakes = Mistakes()
    # Blanks in place of the name keep the columns of any message true.
    node = compose(" " * len(name + equals) + value, "--set", mistakes)
    mistakes.raise_if_any()
    node.source.lines[0] = name + equals + node.source.lines[0][len(name + equals) :]
    return Sweep(Scalar(node.source, 0, len(name), name.strip()), (node,))


def _base(spec: Spec) -> Scenario:
    def statement(entry: WrittenStatement) -> Statement:
        if entry.value is None:
            name = entry.targets[0].name
            raise SpecError(name.span, f"{name.name} has no value.", "Only in a scenario does null remove a name.")
        return Statement(entry.targets, entry.value)

    priors, derived, likelihood, decisions = each(
        lambda section: each(statement, getattr(spec, section)), _STATEMENT_SECTIONS
    )
    questions = () if len(spec.scenarios) > 1 else tuple(question.answer for question in spec.questions)
    return Scenario(
        "default", spec.span, spec.data, priors, derived, likelihood, {}, spec.inference, questions, decisions
    )


def _overridden(base: Scenario, sections: ScenarioSections) -> Scenario:
    data, overrides = base.data, dict(base.overrides)
    if sections.data.files is not None:
        data = replace(data, files=sections.data.files, file_layer=_SCENARIO_LAYER)
    values = dict(data.values)
    for name, value in sections.data.values.items():
        removes = value.node.is_null
        if removes and not value.node.written:
            raise SpecError(value.span, f"{name} has no value.", "Give it one, or write null to remove the name.")
        if removes and name not in values and not data.files:
            raise SpecError(value.span, f"There is no {name} in data to remove.", suggestion(name, values))
        values[name] = replace(value, layer=_SCENARIO_LAYER, must_exist=removes and name not in values)
        if removes:
            overrides.pop(name, None)
        else:
            overrides[name] = value.span
    priors, derived, likelihood, decisions = each(
        lambda section: _replaced(getattr(base, section), getattr(sections, section), section), _STATEMENT_SECTIONS
    )
    for entry in (*sections.priors, *sections.derived, *sections.likelihood, *sections.decisions):
        if entry.value is not None:
            overrides |= {target.name.name: target.name.span for target in entry.targets}
    data = replace(data, values=values)
    return Scenario(
        sections.label,
        sections.span,
        data,
        priors,
        derived,
        likelihood,
        overrides,
        base.inference,
        base.questions,
        decisions,
    )


def _replaced(
    base: tuple[Statement, ...], entries: tuple[WrittenStatement, ...], section: str
) -> tuple[Statement, ...]:
    """A section's statements under a scenario's entries. Replacements keep their place, so unknowns keep one order."""
    place = {name: at for at, statement in enumerate(base) for name in _names(statement)}
    written = {target.name.name: target.name for entry in entries for target in entry.targets}
    for entry in entries:
        for name in _names(entry):
            span = written[name].span
            if entry.value is None and name not in place:
                raise SpecError(span, f"There is no {name} in {section} to remove.", suggestion(name, place))
            left = [other for other in _names(base[place[name]]) if other not in written] if name in place else []
            if left:
                hint = f"Replace or remove {listed(left)} in this scenario too."
                raise SpecError(span, f"{name} has a joint prior with {listed(left)}.", hint)
    kept = [statement for statement in base if _names(statement)[0] not in written]
    new = [Statement(entry.targets, entry.value) for entry in entries if entry.value is not None]
    return tuple(sorted(kept + new, key=lambda statement: place.get(_names(statement)[0], len(base))))


def _names(statement: Statement | WrittenStatement) -> list[str]:
    return [target.name.name for target in statement.targets]


def _points(sweep: Sweep) -> list[tuple[str, Scalar, YamlNode]]:
    """For each value of a sweep: its label, such as `n = 5`, the key and the value."""
    points: dict[str, YamlNode] = {}
    for value in sweep.values:
        shown = value.text if isinstance(value, Scalar) else " ".join(value.written.split())
        if shown in points:
            raise SpecError(value.span, f"The sweep has {shown} twice.", "Keep one of them.")
        points[shown] = value
    return [(f"{data_name(sweep.key)} = {shown}", sweep.key, value) for shown, value in points.items()]


def _swept(scenario: Scenario, point: tuple[tuple[str, Scalar, YamlNode], ...], is_named: bool) -> Scenario:
    """The scenario at one point of the sweep, named after it. With `is_named`, the scenario's own name comes first."""
    if not point:
        return scenario
    for _, key, value in point:
        own = scenario.data.values.get(data_name(key))
        if own and own.layer == _SCENARIO_LAYER:
            hint = "Set it in one of the two places."
            raise SpecError(own.span, f"The sweep sets {data_name(key)} too, so this value is never used.", hint)
        scenario = _with_value(scenario, key, value, _SWEEP_LAYER)
    parts: dict[str | None, str] = {None: scenario.name} if is_named else {}
    parts |= {data_name(key): label for label, key, _ in point}
    return replace(
        scenario, name=", ".join(parts.values()), span=scenario.span if is_named else point[-1][2].span, point=parts
    )


def _with_value(scenario: Scenario, key: Scalar, value: YamlNode, layer: int) -> Scenario:
    """The scenario with one data value replaced by a setting or a sweep."""
    name, data = data_name(key), scenario.data
    if value.is_null:
        raise SpecError(value.span, f"{name} needs a value here.", "Only in a scenario does null remove a name.")
    statements = (*scenario.priors, *scenario.derived, *scenario.likelihood, *scenario.decisions)
    if any(name in _names(statement) for statement in (*scenario.priors, *scenario.derived, *scenario.decisions)):
        hint = "Only a value under data can be set or swept. To change a formula or a prior, write a scenario."
        raise SpecError(key.span, f"{name} is not data.", hint)
    # A sweep may be the only place that gives a value which the model uses.
    is_used = name in data.names_in_where or any(_mentions(statement, name) for statement in statements)
    is_used |= any(part == Name(name) for question in scenario.questions for part in question.walk())
    is_known = name in data.values or (layer == _SWEEP_LAYER and is_used)
    if not is_known and not data.files:
        raise SpecError(key.span, f"There is no {name} in data.", suggestion(name, data.values))
    values = {**data.values, name: InlineValue(key.span, value, layer, must_exist=not is_known)}
    return replace(scenario, data=replace(data, values=values), overrides={**scenario.overrides, name: key.span})


def _mentions(statement: Statement, name: str) -> bool:
    roots = [statement.value, *(part for target in statement.targets for part in (target.name, *target.axes))]
    return any(node == Name(name) for root in roots for node in root.walk())
