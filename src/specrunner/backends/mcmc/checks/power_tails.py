"""Where a posterior thins out only as a power, read from its log density far from the draws."""

import math

import numpy as np

from specrunner.elimination.factors import Joint
from specrunner.elimination.reduction import factorise
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import Node
from specrunner.model.records import Model
from specrunner.posterior.interface import Posterior

_FAR = np.array([1e30, 1e45, 1e60])
_MOST_SCALARS = 60
_NEGLIGIBLE = math.log(1e-7)


def power_tails(model: Model, posterior: Posterior) -> dict[Node, tuple[float, float, float]]:
    """For scalar unknowns, the index toward −∞, toward 0 from above, and toward +∞.

    With the other unknowns held still, a tail is no heavier than it is with them free: these are upper bounds.
    """
    reduction = factorise(model)
    joint = reduction.joint
    scalars = [v for v in joint.unknowns if not v.axes and not v.symbol.discrete][:_MOST_SCALARS]
    if reduction.indicators or not scalars:
        return {}
    point = {v: x[:1] for v, x in zip(joint.unknowns, posterior.draws(joint.unknowns, posterior.chains), strict=True)}
    found: dict[Node, tuple[float, float, float]] = {}
    for variable in scalars:
        evaluator, indices = Evaluator([joint.split([variable])[0].log_density()]), []
        carried = scaled_with(model, joint, variable) if variable.symbol.low == 0 else []
        for far in (-_FAR, 1 / _FAR, _FAR):
            with np.errstate(all="ignore"):
                log_masses = evaluator.over(point | {variable: far}, len(far))[0] + np.log(np.abs(far))
                nearer, farther = -np.diff(log_masses) / np.abs(np.diff(np.log(np.abs(far))))
                # Carried back to the draws, the power law says how much of the mass is in it.
                here = point[variable]
                share = log_masses[0] + farther * abs(np.log(abs(far[0] / here[0]))) - np.log(abs(here[0]))
                share -= evaluator.over(point, 1)[0][0]
            steady = math.isfinite(farther) and abs(nearer - farther) < 1e-3 and share > _NEGLIGIBLE
            indices.append(max(round(farther, 6), 0.0) if steady else math.inf)
        found.setdefault(variable, (indices[0], indices[1] if variable.symbol.low == 0 else math.inf, indices[2]))
        # A flat location ranges as widely as its scale does, and so shares its tail.
        if carried and (index := min(indices[1] * 2, indices[2]) - sum(v.size for v in carried)) < math.inf:
            found |= dict.fromkeys(carried, (max(index, 1.5), math.inf, max(index, 1.5)))
    return found


def scaled_with(model: Model, joint: Joint, scale: Node) -> list[Node]:
    """The unknowns with a flat prior over the whole line that enter the density only together with this scale."""
    loose = [prior for prior in model.priors if not (prior.distribution.proper or prior.imputed)]
    flat = [
        p.unknown for p in loose if p.unknown in joint.unknowns and not p.distribution.log_density(p.unknown).unknowns
    ]
    unbounded = [v for v in flat if (v.symbol.low, v.symbol.high) == (-math.inf, math.inf) and not v.symbol.discrete]
    return [v for v in unbounded if all(scale in term.unknowns for term in joint.terms if v in term.unknowns)]
