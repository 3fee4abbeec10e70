"""Variables whose laws a query could not close over become unknowns to integrate again."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from specrunner.backends.quadrature.conjugate.standardised import Standardised, law_at
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.elimination.access import flat_positions
from specrunner.elimination.eliminate import eliminate
from specrunner.elimination.factors import Joint
from specrunner.elimination.reduction import Reduction
from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rewriter, substitute, without
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node, unknowns_of, walk
from specrunner.model.distributions import Distribution, Ordered
from specrunner.model.statements.priors import variable_of

_LONGEST_VECTOR = 20


@dataclass(frozen=True)
class Reopener:
    conditionals: Standardised
    components: tuple[Joint, ...]
    _elements: dict[tuple[Node, float], Node] = field(default_factory=dict)

    def joint_for(self, nodes: Sequence[Node]) -> tuple[list[Node], Joint]:
        """The nodes in scalar unknowns, and the density of those unknowns up to a constant."""
        nodes = list(nodes)
        laws, valued = self.conditionals.ancestry(nodes)
        joint = Joint()
        for component in self.touched(valued):
            joint = Joint(
                *(getattr(joint, key) + getattr(component, key) for key in ("unknowns", "terms", "constraints"))
            )
        if not laws:
            return nodes, joint
        reopened: dict[Node, Distribution] = {}
        for variable, law in reversed(laws.items()):
            users = [*nodes, *(node for later in reopened.values() for node in later.nodes())]
            if variable not in unknowns_of(users):
                continue
            scalars, own = self._picked(variable, law, users)
            change = rewriter(scalars)
            nodes = list(map(change, nodes))
            reopened = own | {later: later_law.map(change) for later, later_law in reopened.items()}
        for variable, law in reopened.items():
            density = op.spread(law.log_density(variable), without(variable.axes, law.event))
            joint = joint.plus([variable], [density], [law.allows(variable)])
        reduction = Reduction(joint)
        for variable in (v for v in reopened if v.axes and v in unknowns_of(nodes)):
            reduction = reduction.in_scalars(variable)
        nodes = [substitute(node, reduction.definitions) for node in nodes]
        reduction = eliminate(reduction, keep=unknowns_of(nodes))
        return nodes, reduction.joint

    def touched(self, valued: Sequence[Node]) -> list[Joint]:
        wanted = {variable for variable in valued if variable.symbol.region != "placeholder"}
        found = [component for component in self.components if wanted.intersection(component.unknowns)]
        if lost := wanted.difference(*(component.unknowns for component in found)):
            name = min(variable.symbol.name for variable in lost)
            raise NoAnswer(f"The prior of {name} is improper, so it has no probabilities or moments.")
        return found

    def _picked(
        self, variable: Node, law: Distribution, users: list[Node]
    ) -> tuple[dict[Node, Node], dict[Node, Distribution]]:
        """Scalars for the elements of a vector that are used, and their laws; or the variable as it is."""
        uses = [node for node in walk(users, lambda node: variable in node.unknowns) if variable in node.args]
        if variable.axes and variable not in users and all(use.op == "gather" and not use.axes for use in uses):
            places = {
                use: float(constant_value(substitute(use, {variable: flat_positions(variable.axes)}))) for use in uses
            }
            own = {use: found for use in uses if (found := law_at(use, law))}
            if len(own) == len(uses) and (not law.event or len(set(places.values())) == 1):
                name = variable.symbol.name
                scalars = {
                    use: self._elements.setdefault((variable, places[use]), variable_of(name, own[use])) for use in uses
                }
                return scalars, {scalars[use]: own[use] for use in uses}
        most = _LONGEST_VECTOR if law.discrete or law.parents() else 4
        if (
            variable.size > most
            or variable.symbol.region in ("correlation", "counts")
            or (isinstance(law, Ordered) and law.parents())
        ):
            raise TooHard(f"it involves all of {variable.symbol.name}")
        return {}, {variable: law}
