"""The entries of `exercise.vary` for one scenario: which are data, which are hidden, and their order."""

import graphlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from specrunner.data.datum import Datum
from specrunner.errors import Span, SpecError
from specrunner.language import syntax
from specrunner.language.families.table import DISTRIBUTION_NAMES
from specrunner.language.functions import QUERIES
from specrunner.language.grammar import parse_targets
from specrunner.language.spellings import FAMILY_SPELLINGS
from specrunner.model.build.ordering import mentions, names_of
from specrunner.model.build.scenario import data_needed
from specrunner.model.expressions.functions.table import FUNCTIONS
from specrunner.model.statements.binding import FORMULA_DISTRIBUTIONS
from specrunner.spec.records import Spec
from specrunner.spec.scenarios import Scenario

_SPELLINGS = {*FAMILY_SPELLINGS, *map(str.casefold, DISTRIBUTION_NAMES)}
_INSTEAD = {
    **dict.fromkeys(("Flat", "Jeffreys"), "Write Uniform(lower, upper)."),
    "ZeroSumNormal": "Draw z from a Normal, and write z - mean(z).",
    "Censored": "Draw the true times t, and write min(t, limit) and t > limit as entries of their own.",
}


@dataclass(frozen=True)
class Step:
    """One name to compute. A `derived` one is the model's own.

    `sizes` gives its axes: counts, or also columns of labels if they are `declared` in brackets.
    """

    name: str
    span: Span
    value: syntax.Expression
    sizes: tuple[syntax.Expression, ...] = ()
    decimals: int | None = None
    declared: bool = False
    is_data: bool = False
    derived: bool = False

    @property
    def needs(self) -> list[str]:
        return mentions([self.value, *self.sizes])

    @property
    def is_drawn(self) -> bool:
        """A misspelt distribution counts, so that it is explained as one."""
        if not isinstance(self.value, syntax.Call):
            return False
        name = self.value.function.name
        return name not in FUNCTIONS and name not in QUERIES and (name[0].isupper() or name in _SPELLINGS)

    def calls(self, *names: str) -> bool:
        return any(isinstance(part, syntax.Call) and part.function.name in names for part in self.value.walk())


def written_steps(spec: Spec) -> list[Step]:
    steps: dict[str, Step] = {}
    for entry in spec.exercise.vary if spec.exercise else ():
        for target in _targets(entry.name, entry.span):
            name = target.name.name
            if name in steps:
                raise SpecError(entry.span, f"{name} appears twice under vary.", "Keep one of them.")
            if target.axes and entry.size:
                raise SpecError(entry.size.span, f"{name} has its size in brackets already.", "Keep one of the two.")
            _refuse_undrawable(entry.draw)
            size = entry.size.items if isinstance(entry.size, syntax.ListOf) else (entry.size,) if entry.size else ()
            steps[name] = Step(name, entry.span, entry.draw, target.axes or size, entry.round, bool(target.axes))
    return list(steps.values())


def _refuse_undrawable(value: syntax.Expression) -> None:
    laws = [part for part in value.walk() if isinstance(part, syntax.Call) and part.function.name in DISTRIBUTION_NAMES]
    if laws and laws[0] is not value:
        hint = "Give the draw a name of its own under vary, and use that name here."
        raise SpecError(laws[0].span, "A distribution must be the whole of an entry.", hint)
    for law in (law for law in laws if law.function.name in _INSTEAD):
        raise SpecError(law.span, f"Nothing can be drawn from {law.function.name} here.", _INSTEAD[law.function.name])


def steps_in_order(spec: Spec, scenario: Scenario, data: Mapping[str, Datum]) -> list[Step]:
    """Each after those that it uses. A value that the scenario itself sets is left as it is."""
    needed = data_needed(scenario)
    derived = {names_of(statement)[0]: statement for statement in scenario.derived}
    unknowns = {name for statement in scenario.priors for name in names_of(statement)}
    steps = {
        step.name: replace(step, is_data=step.name in data or step.name in needed)
        for step in written_steps(spec)
        if not (step.name in scenario.overrides and step.name in data)
    }
    pending = list(steps.values())
    for step in pending:
        if step.name in scenario.data.names_in_where and step.name in scenario.data.values:
            hint = "Give where a fixed value, and choose each student's rows with a filter such as y[age < limit]."
            raise SpecError(step.span, f"The file's rows are chosen by {step.name} before it can vary.", hint)
        if not step.derived and step.name in derived and not mentions([derived[step.name].value]):
            hint = "Move it to data, so that it can vary."
            raise SpecError(step.span, f"{step.name} is fixed under derived, so this would not change it.", hint)
        for name in (name for name in step.needs if name not in steps):
            if name in derived:
                steps[name] = Step(name, derived[name].span, derived[name].value, derived=True)
                pending.append(steps[name])
            elif name in unknowns:
                hint = f"Give it a true value under vary, such as {name}: 1 or {name}: Uniform(0, 1)."
                raise SpecError(step.span, f"{step.name} needs {name}, which is an unknown of the model.", hint)
    # In its own entry, a name is its value under data, or the variable of a formula.
    graph = {
        name: [other for other in step.needs if other in steps and (other != name or not _may_use_itself(step, data))]
        for name, step in steps.items()
    }
    try:
        return [steps[name] for name in graphlib.TopologicalSorter(graph).static_order()]
    except graphlib.CycleError as error:
        first, *rest = reversed(error.args[1])
        message = f"These entries are circular: {first} uses {', which uses '.join(rest)}."
        raise SpecError(steps[first].span, message, "A name cannot depend on itself.") from None


def _may_use_itself(step: Step, data: Mapping[str, Datum]) -> bool:
    return step.calls(*FORMULA_DISTRIBUTIONS) or (step.name in data and step.is_drawn)


def _targets(key: str, span: Span) -> list[syntax.Target]:
    """`a[school]` and `b0, b1` mean what they do under priors."""
    if not (key.endswith("]") or "," in key):
        return [syntax.Target(syntax.Name(key, span=span))]
    groups = parse_targets(key, lambda offset, length: replace(span, column=span.column + offset, length=length))
    return [target for group in groups for target in group]
