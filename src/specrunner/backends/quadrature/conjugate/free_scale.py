"""A density in the logs or logits of its unknowns, for mass or thresholds nearer to 0 or 1 than floats can go."""

from collections.abc import Sequence
from dataclasses import replace

from specrunner.backends.quadrature.conjugate.standardised import StandardisedConditionals
from specrunner.backends.quadrature.grids.partition import continuous_in
from specrunner.elimination.factors import Joint
from specrunner.elimination.reduction import Reduction
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute
from specrunner.graph.log_scale import without_rounding
from specrunner.graph.nodes import Node
from specrunner.model.distributions.free_scale import FreeScale


class FreedConditionals(StandardisedConditionals):
    """Conditionals that define some unknowns by their logs or logits, and keep expressions on those scales."""

    def resolve(self, node: Node) -> Node:
        return without_rounding(super().resolve(node))


def on_free_scale(g: Node, joint: Joint, variables: Sequence[Node]) -> tuple[Node, Joint] | None:
    """g and the density in the logs or logits of these unknowns; None if all of them may be negative."""
    scales = _scales(variables)
    if not scales:
        return None
    freed = _freed(Reduction(joint), scales)
    return without_rounding(op.arranged(substitute(g, freed.definitions), g.axes)), freed.joint


def with_poles_freed(reduction: Reduction) -> Reduction | None:
    """The reduction in the log or logit of each unknown whose density has a steep pole; None if none has."""
    joint = reduction.joint
    scales = {
        variable: scale
        for variable, scale in _scales(continuous_in(joint)).items()
        if scale.has_pole(substitute(joint.split([variable])[0].log_density(), {variable: scale.value}))
    }
    return _freed(reduction, scales) if scales else None


def _scales(variables: Sequence[Node]) -> dict[Node, FreeScale]:
    plain = (variable for variable in variables if not variable.axes and not variable.symbol.region)
    return {v: scale for v in plain if (scale := FreeScale.between(v.symbol.low, v.symbol.high, v))}


def _freed(reduction: Reduction, scales: dict[Node, FreeScale]) -> Reduction:
    values = {variable: scale.value for variable, scale in scales.items()}
    freed = reduction.define(values, [scale.free for scale in scales.values()])
    joint = freed.joint.map(without_rounding, freed.joint.unknowns)
    return replace(freed, joint=joint.plus(terms=[scale.log_jacobian for scale in scales.values()]))
