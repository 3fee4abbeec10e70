"""Means that do not exist although integrating one unknown at a time gives a number."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.conjugate.covariances import affine_covariance, is_affine
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.elimination.eliminate import Improper
from specrunner.elimination.factors import factors, never, summands
from specrunner.graph import elementwise as op
from specrunner.graph.bounds import extent
from specrunner.graph.derivatives import slope
from specrunner.graph.nodes import ONE, Node, in_order, walk
from specrunner.model.distributions import Standard, standard


def lacks_mean(f: Node, given: Node, branch: Branch) -> np.ndarray:
    """For each element."""
    if _has_pole(f, given, branch):
        return np.ones(f.shape, dtype=bool)
    found = np.zeros(f.shape, dtype=bool)
    if extent(f) == (-np.inf, np.inf):
        for spread in _spreads(f, given, branch):
            with suppress(TooHard, Improper):
                found |= branch.diverges(op.arranged(spread, f.axes))
    return found


def _spreads(f: Node, given: Node, branch: Branch) -> Iterator[Node]:
    """How far f strays from its conditional mean. That must have a mean too, which for a Cauchy it has not."""
    conditionals = branch.standardised
    f, given = conditionals.resolve(f), conditionals.resolve(given)
    for variable in in_order(f.unknowns - given.unknowns):
        if (law := conditionals.law_of(variable)) is None or not is_affine(f, [variable]):
            continue
        if isinstance(law, Standard) and "location" in law.parameters:
            law = standard("Normal", mean=0, sd=law.parameters["scale"])
        if (variance := affine_covariance(f, f, variable, law)) and variance.unknowns:
            yield op.scaled(given, op.sqrt(variance))


def _has_pole(f: Node, given: Node, branch: Branch) -> bool:
    """A ratio whose denominator can pass through zero has no mean, however unlikely that is."""
    if not any(node.op == "pow" and node.unknowns and (op.rational(node.args[1]) or 0) <= -1 for node in walk([f])):
        return False
    resolve = branch.standardised.resolve
    for part in summands(f, lambda node: bool(node.unknowns)):
        pieces = factors(part.core)
        for factor in pieces:
            if factor.op != "pow" or not factor.unknowns or (op.rational(factor.args[1]) or 0) > -1:
                continue
            base = factor.args[0]
            base = base.args[0] if base.op == "abs" else base
            # A numerator or a condition in the same unknowns may cancel or exclude the pole.
            others = [piece for piece in (*pieces, given) if piece is not factor]
            if not any(
                base in walk([other]) or (other is given and other.unknowns & base.unknowns) for other in others
            ):
                denominator = resolve(base)
                if any(_sweeps_the_line(denominator, variable, branch) for variable in denominator.unknowns):
                    return True
    return False


def _sweeps_the_line(denominator: Node, variable: Node, branch: Branch) -> bool:
    symbol = variable.symbol
    unconstrained = not any(variable in test.unknowns for test in branch.reduction.joint.constraints)
    whole_line = not symbol.discrete and symbol.high - symbol.low == float("inf") and symbol.low == -symbol.high
    return (
        whole_line
        and unconstrained
        and (steepness := slope(denominator, {variable: ONE})) is not None
        and not never(steepness)
    )
