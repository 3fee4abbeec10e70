"""Which names a scenario defines, which it needs, and the order in which to build them."""

import graphlib
from collections.abc import Iterable

from specrunner.errors import Mistakes, SpecError
from specrunner.language import syntax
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


def is_call_of(name: str, statement: syntax.Statement) -> bool:
    """Whether the whole right side is a call of this name."""
    return isinstance(statement.value, syntax.Call) and statement.value.function.name == name


def definitions_in_order(scenario: Scenario, data_names: Iterable[str]) -> list[syntax.Statement]:
    """The priors, derived values and decisions, each after those that it uses."""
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
    graph = {
        i: [
            defining[name]
            for name in needs(statement)
            if name in defining and (defining[name] != i or i >= len(scenario.priors))
        ]
        for i, statement in enumerate(statements)
    }
    try:
        return [statements[i] for i in graphlib.TopologicalSorter(graph).static_order()]
    except graphlib.CycleError as error:
        cycle = [statements[i] for i in reversed(error.args[1])]
        chain = ", which uses ".join(names_of(statement)[0] for statement in cycle[1:])
        message = f"These definitions are circular: {names_of(cycle[0])[0]} uses {chain}."
        raise SpecError(cycle[0].span, message, "A name cannot depend on itself.") from None
