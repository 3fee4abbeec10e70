"""Drawing a few elements of a long vector without the rest."""

from collections.abc import Sequence
from dataclasses import replace

from specrunner import budgets
from specrunner.backends.quadrature.conjugate.standardised import law_at
from specrunner.elimination.access import accessed_positions
from specrunner.elimination.conditionals import Conditionals
from specrunner.graph.arrays import rewriter
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node, walk
from specrunner.model.distributions import Standard
from specrunner.model.distributions.variables import variable_of


def in_used_elements(conditionals: Conditionals, nodes: Sequence[Node]) -> tuple[Conditionals, Sequence[Node]]:
    """The same laws and resolved nodes, with scalars for the elements that are read of long independent vectors."""
    laws = conditionals.ancestry(nodes)[0]
    parents = {parent for law in laws.values() for parent in law.parents()}
    scalars, own = dict[Node, Node](), {}
    for variable, law in laws.items():
        long = variable.size > budgets.ELEMENTS_QUERIED_APART and isinstance(law, Standard) and not law.event
        if not long or variable in parents or variable in nodes:
            continue
        uses = [node for node in walk(nodes) if variable in node.args]
        if all(use.op == "gather" and not use.axes and use.unknowns == {variable} for use in uses):
            by_place: dict[float, Node] = {}
            for use in uses:
                element_law = law_at(use, law)
                assert element_law
                place = float(constant_value(accessed_positions(use, variable)))
                scalars[use] = by_place.setdefault(place, variable_of(variable.symbol.name, element_law))
                own[scalars[use]] = element_law
    if not scalars:
        return conditionals, nodes
    return replace(conditionals, laws={**conditionals.laws, **own}), [*map(rewriter(scalars), nodes)]
