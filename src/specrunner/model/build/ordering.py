"""Which names a scenario defines, which it needs, and the order in which to build them."""

import graphlib
from collections.abc import Iterable, Mapping

from specrunner.errors import Mistakes, SpecError
from specrunner.graph.reachability import reachable
from specrunner.language import syntax
from specrunner.model.series.lags import lagged_names, names_in_same_row
from specrunner.spec.scenarios import Scenario


def mentions(expressions: Iterable[syntax.Expression]) -> list[str]:
    """The names that these expressions use as values, in order."""
    parts = (part for root in expressions for part in root.walk())
    return list(dict.fromkeys(part.name for part in parts if isinstance(part, syntax.Name)))


def needs(statement: syntax.Statement) -> list[str]:
    """The names that a statement uses, on either side of its colon."""
    return mentions([statement.value, *(axis for target in statement.targets for axis in target.axes)])


def names_of(statement: syntax.Statement) -> list[str]:
    """The names that a statement defines."""
    return [target.name.name for target in statement.targets]


def names_behind(names: Iterable[str], derived: Iterable[syntax.Statement]) -> set[str]:
    """The names, and all those from which they are derived."""
    lines = {name: line for line in derived for name in names_of(line)}
    return reachable(names, lambda name: needs(lines[name]) if name in lines else ())


def names_in(statements: Iterable[syntax.Statement]) -> list[str]:
    """The names that the statements define or use."""
    return [name for line in statements for name in (*names_of(line), *needs(line))]


def is_call_of(name: str, statement: syntax.Statement) -> bool:
    """Whether the whole right side is a call of this name."""
    return isinstance(statement.value, syntax.Call) and statement.value.function.name == name


def definitions_in_order(scenario: Scenario, data_names: Iterable[str]) -> list[list[syntax.Statement]]:
    """The priors, derived values and decisions, each after those that it uses.

    Each stands alone, but for derived values that use each other's past: those are together, in the order of one row.
    """
    mistakes = Mistakes()
    statements = [*scenario.priors, *scenario.derived, *scenario.decisions]
    sections = [name for name in ("priors", "derived", "decisions") for _ in getattr(scenario, name)]
    home = dict.fromkeys(data_names, "data")
    defining: dict[str, int] = {}
    for i, (statement, section) in enumerate(zip(statements, sections, strict=True)):
        for name in (target.name for target in statement.targets):
            with mistakes.gathering():
                if name.name in home:
                    observed = {home[name.name], section} == {"data", "priors"}
                    hint = "To give data a distribution, move this line to likelihood." if observed else "Rename one."
                    if name.name in scenario.overrides:
                        hint = f"To move it in a scenario, also remove it from its old section: {name.name}: null."
                    raise SpecError(name.span, f"{name.name} is already defined under {home[name.name]}.", hint)
            home[name.name], defining[name.name] = section, i
    mistakes.raise_if_any()

    # A formula is written in its variable's own name, so a prior may mention itself; `declare` checks how.
    def uses(i: int, names: Iterable[str]) -> list[int]:
        return [
            defining[name] for name in names if name in defining and (defining[name] != i or sections[i] != "priors")
        ]

    graph = {i: uses(i, needs(statement)) for i, statement in enumerate(statements)}
    derived = {i: graph[i] for i, section in enumerate(sections) if section == "derived"}
    cycles = {i: ring for i in derived if lagged_names(statements[i].value) and (ring := _cycle_through(i, derived))}
    first_of = {member: min(ring) for ring in cycles.values() for member in ring}
    merged: dict[int, list[int]] = {}
    for i, used in graph.items():
        own = first_of.get(i, i)
        merged.setdefault(own, []).extend(first_of.get(j, j) for j in used if first_of.get(j, -1) != own)

    def together(first: int) -> list[int]:
        members = [i for i in first_of if first_of[i] == first]
        in_a_row = {i: set(uses(i, names_in_same_row(statements[i].value))) & {*members} for i in members}
        return list(graphlib.TopologicalSorter(in_a_row).static_order()) or [first]

    try:
        return [[statements[i] for i in together(first)] for first in graphlib.TopologicalSorter(merged).static_order()]
    except graphlib.CycleError as error:
        cycle = [statements[i] for i in reversed(error.args[1])]
        chain = ", which uses ".join(names_of(statement)[0] for statement in cycle[1:])
        message = f"These definitions are circular: {names_of(cycle[0])[0]} uses {chain}."
        raise SpecError(cycle[0].span, message, "A name cannot depend on itself.") from None


def _cycle_through(start: int, graph: Mapping[int, list[int]]) -> set[int]:
    """The members of the graph that both use `start` and are used by it, at any remove."""
    used = reachable(graph[start], lambda i: graph.get(i, ())) & graph.keys()
    return reachable([start], lambda j: (i for i in used if j in graph[i])) if start in used else set()
