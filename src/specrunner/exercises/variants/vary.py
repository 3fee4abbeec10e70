"""The entries of `exercise.vary` for one scenario: which are data, which are hidden, and their order."""

import graphlib
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from specrunner.data.datum import Datum
from specrunner.errors import Span, SpecError
from specrunner.frozen import frozen
from specrunner.language import syntax
from specrunner.language.families.table import DISTRIBUTION_NAMES
from specrunner.language.functions import OF_DISTRIBUTIONS, QUERIES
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
    **dict.fromkeys(("Flat", "Jeffreys", "EmpiricalBayes"), "Write Uniform(lower, upper)."),
    "ZeroSumNormal": "Draw z from a Normal, and write z - mean(z).",
    "Chain": "Draw the steps under a name of their own, and write cumsum(steps).",
    "GP": "Draw the data around a curve of your own, as in Normal(sin(x), sd=0.3).",
    "Weighted": "Draw from the distribution inside it.",
    "Censored": "Draw the true times t, and write min(t, limit) and t > limit as entries of their own.",
}


@frozen(eq=False)
class VaryEntry:
    """One name to draw or compute for each student. A `derived` one is a line of the model that another needs.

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

    @cached_property
    def needs(self) -> list[str]:
        return mentions([self.value, *self.sizes])

    @cached_property
    def is_drawn(self) -> bool:
        """Whether the value is a distribution. A misspelt one counts, so that its message speaks of distributions."""
        if not isinstance(self.value, syntax.Call):
            return False
        name = self.value.function.name
        return name not in {*FUNCTIONS, *OF_DISTRIBUTIONS, *QUERIES} and (name[0].isupper() or name in _SPELLINGS)

    def calls(self, *names: str) -> bool:
        return any(isinstance(part, syntax.Call) and part.function.name in names for part in self.value.walk())


def written_entries(spec: Spec) -> list[VaryEntry]:
    """The entries of `vary` as written, one for each name."""
    entries: dict[str, VaryEntry] = {}
    for written in spec.exercise.vary if spec.exercise else ():
        for target in _targets(written.name, written.span):
            name = target.name.name
            if name in entries:
                raise SpecError(written.span, f"{name} appears twice under vary.", "Keep one of them.")
            if target.axes and written.size:
                raise SpecError(written.size.span, f"{name} has its size in brackets already.", "Keep one of the two.")
            _refuse_undrawable(written.draw)
            sizes = target.axes
            if size := written.size:
                sizes = size.items if isinstance(size, syntax.ListOf) else (size,)
            entries[name] = VaryEntry(name, written.span, written.draw, sizes, written.round, bool(target.axes))
    return list(entries.values())


def _refuse_undrawable(value: syntax.Expression) -> None:
    every_call = (part for part in value.walk() if isinstance(part, syntax.Call))
    calls = [call for call in every_call if call.function.name in DISTRIBUTION_NAMES]
    if calls and calls[0] is not value:
        hint = "Give the draw a name of its own under vary, and use that name here."
        raise SpecError(calls[0].span, "A distribution must be the whole of an entry.", hint)
    for call in calls:
        if hint := _INSTEAD.get(call.function.name, ""):
            raise SpecError(call.span, f"Nothing can be drawn from {call.function.name} here.", hint)


def entries_in_order(spec: Spec, scenario: Scenario, data: Mapping[str, Datum]) -> list[VaryEntry]:
    """The entries for one scenario, each after those that it uses. Values that the scenario sets are not redrawn."""
    needed = data_needed(scenario)
    derived = {names_of(statement)[0]: statement for statement in scenario.derived}
    unknowns = {name for statement in scenario.priors for name in names_of(statement)}
    entries = {
        entry.name: replace(entry, is_data=entry.name in data or entry.name in needed)
        for entry in written_entries(spec)
        if not (entry.name in scenario.overrides and entry.name in data)
    }
    pending = list(entries.values())
    for entry in pending:
        if entry.name in scenario.data.names_in_where and entry.name in scenario.data.values:
            hint = "Give where a fixed value, and choose each student's rows with a filter such as y[age < limit]."
            raise SpecError(entry.span, f"The file's rows are chosen by {entry.name} before it can vary.", hint)
        if not entry.derived and entry.name in derived and not mentions([derived[entry.name].value]):
            hint = "Move it to data, so that it can vary."
            raise SpecError(entry.span, f"{entry.name} is fixed under derived, so this would not change it.", hint)
        for name in (name for name in entry.needs if name not in entries):
            if name in derived:
                entries[name] = VaryEntry(name, derived[name].span, derived[name].value, derived=True)
                pending.append(entries[name])
            elif name in unknowns:
                hint = f"Give it a true value under vary, such as {name}: 1 or {name}: Uniform(0, 1)."
                raise SpecError(entry.span, f"{entry.name} needs {name}, which is an unknown of the model.", hint)
    graph = {name: [used for used in _needed_first(each, data) if used in entries] for name, each in entries.items()}
    try:
        return [entries[name] for name in graphlib.TopologicalSorter(graph).static_order()]
    except graphlib.CycleError as error:
        first, *rest = reversed(error.args[1])
        message = f"These entries are circular: {first} uses {', which uses '.join(rest)}."
        raise SpecError(entries[first].span, message, "A name cannot depend on itself.") from None


def _needed_first(entry: VaryEntry, data: Mapping[str, Datum]) -> list[str]:
    """The names that the entry uses, without its own where that is its value under data or a formula's variable."""
    may_use_itself = entry.calls(*FORMULA_DISTRIBUTIONS) or (entry.name in data and entry.is_drawn)
    return [name for name in entry.needs if name != entry.name or not may_use_itself]


def _targets(key: str, span: Span) -> list[syntax.Target]:
    """The names in a key. `a[school]` and `b0, b1` mean what they do under priors."""
    if not (key.endswith("]") or "," in key):
        return [syntax.Target(syntax.Name(key, span=span))]
    groups = parse_targets(key, lambda offset, length: replace(span, column=span.column + offset, length=length))
    return [target for group in groups for target in group]
