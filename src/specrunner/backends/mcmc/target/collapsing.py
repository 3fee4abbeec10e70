"""Group effects integrated out in closed form and drawn afterwards: then there is no funnel left to sample."""

from specrunner.elimination.eliminate import integrate_out_effects
from specrunner.elimination.reduction import factorise
from specrunner.graph.nodes import Node
from specrunner.model.distributions import is_family
from specrunner.model.records import Model


def conjugate_effects(model: Model, *families: str) -> tuple[Node, ...]:
    """The group effects of these families on which no prior depends and that can be integrated out, longest first."""
    parents = {parent for prior in model.priors for parent in prior.distribution.parents()}
    hierarchical = [prior for prior in model.priors if prior.unknown.axes and prior.distribution.parents()]
    effects = [prior.unknown for prior in hierarchical if is_family(prior.distribution, *families)]
    effects = sorted((variable for variable in effects if variable not in parents), key=lambda v: -v.size)
    return integrate_out_effects(factorise(model), effects)[1] if effects else ()
