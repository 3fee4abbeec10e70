"""The density on which a query is integrated: what elimination left, with the eliminated variables that it needs."""

from collections.abc import Sequence
from dataclasses import field

from specrunner import budgets
from specrunner.backends.quadrature.conjugate.standardised import StandardisedConditionals, law_at
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.elimination.access import accessed_positions
from specrunner.elimination.eliminate import eliminate
from specrunner.elimination.factors import Joint
from specrunner.elimination.reduction import Reduction
from specrunner.errors import ImproperPrior
from specrunner.frozen import frozen
from specrunner.graph.arrays import rewriter, substitute
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node, unknowns_of, walk
from specrunner.language.families.family import MATRIX_REGIONS
from specrunner.model.distributions import Distribution, Ordered
from specrunner.model.distributions.series import Series
from specrunner.model.distributions.variables import variable_of
from specrunner.model.log_joint import law_factors


@frozen
class Remainder:
    """`components` are the independent densities that elimination left; `conditionals` give every other variable."""

    conditionals: StandardisedConditionals
    components: tuple[Joint, ...]
    _elements: dict[tuple[Node, float], Node] = field(default_factory=dict)

    def joint_for(self, nodes: Sequence[Node]) -> tuple[list[Node], Joint]:
        """The nodes rewritten in scalar unknowns, and the joint density of those unknowns, up to a constant."""
        nodes = list(nodes)
        laws, valued = self.conditionals.ancestry(nodes)
        parts = self.components_with(valued)
        joint = Joint(
            tuple(variable for part in parts for variable in part.unknowns),
            tuple(term for part in parts for term in part.terms),
            tuple(test for part in parts for test in part.constraints),
        )
        if not laws:
            return nodes, joint
        restored: dict[Node, Distribution] = {}
        for variable, law in reversed(laws.items()):
            users = [*nodes, *(node for later in restored.values() for node in later.nodes())]
            if variable not in unknowns_of(users):
                continue
            scalars, own = self._used_elements(variable, law, users)
            change = rewriter(scalars)
            nodes = list(map(change, nodes))
            restored = own | {later: later_law.map(change) for later, later_law in restored.items()}
        reduction = Reduction(joint.plus(*law_factors(restored)))
        for variable in (v for v in restored if v.axes and v in unknowns_of(nodes)):
            reduction = reduction.in_scalars(variable)
        nodes = [substitute(node, reduction.definitions) for node in nodes]
        reduction = eliminate(reduction, keep=unknowns_of(nodes))
        return nodes, reduction.joint

    def components_with(self, valued: Sequence[Node]) -> list[Joint]:
        """The components that contain these unknowns. Raises `ImproperPrior` if one is in none."""
        wanted = {variable for variable in valued if variable.symbol.region != "placeholder"}
        components = [component for component in self.components if wanted.intersection(component.unknowns)]
        undefined = wanted.difference(*(component.unknowns for component in components))
        if undefined:
            name = min(variable.symbol.name for variable in undefined)
            raise ImproperPrior(f"The prior of {name} is improper, so it has no probabilities or moments.")
        return components

    def _used_elements(
        self, variable: Node, law: Distribution, users: list[Node]
    ) -> tuple[dict[Node, Node], dict[Node, Distribution]]:
        """A scalar to replace each element of a vector that is used, and their laws.

        If the vector is used whole, no replacements and its own law. Raises `TooHard` if it is then too long.
        """
        uses = [node for node in walk(users, lambda node: variable in node.unknowns) if variable in node.args]
        if variable.axes and variable not in users and all(use.op == "gather" and not use.axes for use in uses):
            places = {use: float(constant_value(accessed_positions(use, variable))) for use in uses}
            own = {use: element_law for use in uses if (element_law := law_at(use, law))}
            if len(own) == len(uses) and (not law.event or len(set(places.values())) == 1):
                name = variable.symbol.name
                scalars = {
                    use: self._elements.setdefault((variable, places[use]), variable_of(name, own[use])) for use in uses
                }
                return scalars, {scalars[use]: own[use] for use in uses}
        cheap = law.discrete or law.parents()
        most = budgets.ELEMENTS_REINTEGRATED if cheap else budgets.INDEPENDENT_ELEMENTS_REINTEGRATED
        tied = variable.symbol.region in (*MATRIX_REGIONS, "counts") or (isinstance(law, Ordered) and law.parents())
        if tied or isinstance(law, Series) or variable.size > most:
            raise TooHard(f"it involves all of {variable.symbol.name}")
        return {}, {variable: law}
