"""Events whose probability is too small for a float: its logarithm, and means given them."""

from collections.abc import Sequence

import numpy as np

from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.conjugate.expectations import conditional_expectation
from specrunner.backends.quadrature.conjugate.free_scale import on_free_scale
from specrunner.backends.quadrature.grids.averaging import Average, average
from specrunner.backends.quadrature.grids.partition import continuous_in
from specrunner.backends.quadrature.marginals.branch_marginal import conditional_joint
from specrunner.graph import elementwise as op
from specrunner.graph.log_scale import log_of_probability
from specrunner.graph.nodes import Node
from specrunner.model.distributions.free_scale import is_magnified
from specrunner.numerics.elementary import logsumexp


def log_probability_given(branches: Sequence[Branch], event: Node, given: Node) -> Average:
    """log P(event | given), for a scalar event. Raises `TooHard` where only draws will do."""
    part, whole = (_log_mass(branches, test) for test in (op.every(given, op.truth(event)), given))
    closed = op.sub(part.closed, whole.closed) if part.closed and whole.closed else None
    with np.errstate(invalid="ignore"):
        return Average(part.values - whole.values, part.exact and whole.exact, closed)


def mean_given_rare(branches: Sequence[Branch], f: Node, given: Node) -> Average | None:
    """The mean of f on a grid within the condition, however improbable that is; None if it is impossible."""
    logs = np.array([_log_share(branch, given).values + branch.log_mass.values for branch in branches])
    if np.isneginf(logs[:, 0]).all():
        return None
    values = np.zeros((2, *f.shape))
    for weight, branch in zip(np.exp(logs - logsumexp(logs, axis=0)), branches, strict=True):
        if weight[0] > 0:
            (g,), joint = conditional_joint(
                branch, [branch.standardised.resolve(f)], branch.standardised.resolve(given)
            )
            values += (
                weight.reshape(2, *[1] * len(f.axes))
                * average(op.arranged(g, f.axes), joint, branch.grid, False).values
            )
    return Average(values, False)


def _log_mass(branches: Sequence[Branch], event: Node) -> Average:
    """The log integral of the joint density over the event. One branch's own mass would only cancel."""
    masses = []
    for branch in branches:
        share, mass = (
            _log_share(branch, event),
            branch.log_mass if len(branches) > 1 else Average.of_constant(op.log(1)),
        )
        closed = op.add(share.closed, mass.closed) if share.closed and mass.closed else None
        masses.append(Average(share.values + mass.values, share.exact and mass.exact, closed))
    whole = masses[0]
    for mass in masses[1:]:
        closed = op.apply("logaddexp", whole.closed, mass.closed) if whole.closed and mass.closed else None
        whole = Average(np.logaddexp(whole.values, mass.values), whole.exact and mass.exact, closed)
    return whole


def _log_share(branch: Branch, event: Node) -> Average:
    """The event's log probability within one branch: the mass of a grid whose density includes it."""
    chance = conditional_expectation(branch.standardised.resolve(event), branch.standardised)
    if not chance.unknowns:
        return Average.of_constant(log_of_probability(chance))
    (chance,), joint = branch.remainder.joint_for([chance])
    whole = branch.grid(joint)
    magnified = [variable for variable in continuous_in(joint) if is_magnified(variable, chance)]
    chance, joint = on_free_scale(chance, joint, magnified) or (chance, joint)
    part = branch.grid(joint.plus(terms=[log_of_probability(chance)]))
    return Average(part.log_totals - whole.log_totals, part.finite and whole.finite)
