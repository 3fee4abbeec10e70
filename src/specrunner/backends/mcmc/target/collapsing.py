"""Group effects integrated out in closed form and drawn afterwards: then there is no funnel left to sample."""

from collections.abc import Iterable

from specrunner.elimination.eliminate import eliminate
from specrunner.elimination.reduction import Reduction, factorise
from specrunner.graph.arrays import MATRIX_FUNCTIONS
from specrunner.graph.nodes import Node, walk
from specrunner.model.distributions import is_family
from specrunner.model.records import Model

# An integral that needs one of these costs more than it saves.
_SLOW = frozenset({*MATRIX_FUNCTIONS, "kernel", "gammainc", "gammaincc", "betainc", "betaincc"})


def collapsible(model: Model, *families: str) -> tuple[Node, ...]:
    """The effects at the foot of a hierarchy that have one of these families and are conjugate, the longest first."""
    parents = {parent for prior in model.priors for parent in prior.distribution.parents()}
    effects = [
        prior.unknown
        for prior in model.priors
        if is_family(prior.distribution, *families) and prior.distribution.parents() and prior.unknown.axes
    ]
    effects = sorted((variable for variable in effects if variable not in parents), key=lambda v: -v.size)
    return collapsed(factorise(model), effects)[1] if effects else ()


def collapsed(reduction: Reduction, effects: Iterable[Node]) -> tuple[Reduction, tuple[Node, ...]]:
    """Also those of the effects that did go."""
    gone = []
    for variable in (variable for variable in effects if variable in reduction.joint.unknowns):
        others = set(reduction.joint.unknowns) - {variable}
        further = eliminate(reduction, others)
        added = set(walk(further.joint.terms)) - set(walk(reduction.joint.terms))
        if set(further.joint.unknowns) == others and not any(node.op in _SLOW and node.unknowns for node in added):
            reduction = further
            gone.append(variable)
    return reduction, tuple(gone)
