"""Group effects integrated out in closed form and drawn afterwards: then there is no funnel left to sample."""

from collections.abc import Iterable

from specrunner.elimination.eliminate import eliminate
from specrunner.elimination.reduction import Reduction, factorise
from specrunner.graph.nodes import Node, walk
from specrunner.graph.operations import names_where
from specrunner.model.distributions import is_family
from specrunner.model.records import Model

# An integral that needs one of these costs more than it saves.
_SLOW = names_where(lambda operation: operation.iterative)


def conjugate_effects(model: Model, *families: str) -> tuple[Node, ...]:
    """The group effects of these families on which no prior depends and that can be integrated out, longest first."""
    parents = {parent for prior in model.priors for parent in prior.distribution.parents()}
    hierarchical = [prior for prior in model.priors if prior.unknown.axes and prior.distribution.parents()]
    effects = [prior.unknown for prior in hierarchical if is_family(prior.distribution, *families)]
    effects = sorted((variable for variable in effects if variable not in parents), key=lambda v: -v.size)
    return integrate_out_effects(factorise(model), effects)[1] if effects else ()


def integrate_out_effects(reduction: Reduction, effects: Iterable[Node]) -> tuple[Reduction, tuple[Node, ...]]:
    """The reduction without those of the effects that have a cheap closed integral, and which effects those were."""
    integrated = []
    for variable in (variable for variable in effects if variable in reduction.joint.unknowns):
        others = set(reduction.joint.unknowns) - {variable}
        further = eliminate(reduction, others)
        added = set(walk(further.joint.terms)) - set(walk(reduction.joint.terms))
        if set(further.joint.unknowns) == others and not any(node.op in _SLOW and node.unknowns for node in added):
            reduction = further
            integrated.append(variable)
    return reduction, tuple(integrated)
