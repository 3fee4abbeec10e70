"""Coefficients that a switch turns on, centred while it is on and standardised while it is off.

While a coefficient is off it follows its prior, which is slow to explore if that has an unknown scale or heavy tails.
"""

from collections.abc import Collection
from dataclasses import replace

from specrunner.elimination.discrete import state_count
from specrunner.elimination.reduction import Reduction
from specrunner.frozen import frozen
from specrunner.geometry.transforms.bijections import coordinates_for
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute
from specrunner.graph.nodes import Node, walk
from specrunner.model.distributions import Distribution, Mixture, Point, Standard, is_family
from specrunner.model.records import Model

_HEAVY_TAILED = ("Cauchy", "StudentT")


@frozen
class Slab:
    """A `coefficient` with a location-scale `law`, which meets the data only where the test `on` holds."""

    coefficient: Node
    law: Standard
    on: Node

    @property
    def location(self) -> Node:
        return self.law.parameters["mean" if is_family(self.law, "Normal") else "location"]

    @property
    def scale(self) -> Node:
        return self.law.parameters["sd" if is_family(self.law, "Normal") else "scale"]


def awkward_slabs(model: Model, reduction: Reduction) -> dict[Node, Slab]:
    """For each unknown that is written `z * b` or has a point mass, its slab, if that has parents or heavy tails."""
    products = [node.args for node in walk(reduction.joint.terms) if node.op == "mul"]
    switches = [v for v in reduction.joint.unknowns if state_count(v) == 2]
    slabs = {}
    for variable, law in ((prior.unknown, prior.distribution) for prior in model.priors):
        if isinstance(law, Mixture) and variable in reduction.definitions:
            smooth = [(i, part) for i, part in enumerate(law.components) if not isinstance(part, Point)]
            parts = reduction.definitions[variable].unknowns
            own = [v for v in parts if v.symbol.name == variable.symbol.name]
            indicators = [v for v in reduction.indicators if v in parts]
            if len(smooth) == len(own) == len(indicators) == 1 and (slab := _awkward(smooth[0][1])):
                slabs[variable] = Slab(own[0], slab, op.compare("==", indicators[0], smooth[0][0]))
        elif variable in reduction.joint.unknowns and (slab := _awkward(law)):
            beside = (z for z in switches for factors in products if z in factors and variable in factors)
            if switch := next((z for z in beside if z.axes == variable.axes), None):
                slabs[variable] = Slab(variable, slab, op.compare("!=", switch, 0))
    bounded = {variable for test in reduction.joint.constraints for variable in test.unknowns}
    return {variable: slab for variable, slab in slabs.items() if slab.coefficient not in bounded}


def _awkward(law: Distribution) -> Standard | None:
    """The law, if it is a location-scale one with heavy tails or with parents, all of which are continuous."""
    if not isinstance(law, Standard) or any(parent.symbol.discrete for parent in law.parents()):
        return None
    hierarchical = is_family(law, "Normal", "Laplace", "Logistic") and law.parents()
    return law if hierarchical or is_family(law, *_HEAVY_TAILED) else None


def with_slabs_standardised(model: Model, reduction: Reduction, chosen: Collection[Node]) -> Reduction:
    """The reduction with the slabs of the `chosen` unknowns in new coordinates. That is exact for any test `on`."""
    for variable, slab in awkward_slabs(model, reduction).items() if chosen else ():
        if variable not in chosen:
            continue
        free = coordinates_for(slab.coefficient)
        location, scale = (substitute(node, reduction.definitions) for node in (slab.location, slab.scale))
        noise, slope = op.where(slab.on, 0, free), op.as_node(1)
        if is_family(slab.law, *_HEAVY_TAILED):
            # The hyperbolic sine, under which a power tail is an exponential one.
            up, down = op.div(op.exp(noise), 2), op.div(op.exp(op.neg(noise)), 2)
            noise, slope = op.sub(up, down), op.add(up, down)
        value = op.where(slab.on, free, op.add(location, op.mul(scale, noise)))
        log_jacobian = op.spread(op.where(slab.on, 0, op.log(op.mul(scale, slope))), free.axes)
        reduction = reduction.define({slab.coefficient: op.arranged(value, free.axes)}, [free])
        reduction = replace(reduction, joint=reduction.joint.plus(terms=[log_jacobian]))
    return reduction
