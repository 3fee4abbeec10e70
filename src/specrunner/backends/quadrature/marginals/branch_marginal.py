"""The distribution of an expression within one branch, and helpers for the ways of finding it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import field

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.elimination.factors import Joint
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.nodes import ONE, Node
from specrunner.numerics.univariate.quantiles import ContinuousPart

_ROUNDING = 4e-15
_SLIVER = 1e-10  # what a density may put within rounding of a value


@frozen
class BranchMarginal:
    """Weighted densities and point masses, given the condition, by the fine (0) and coarse (1) quadrature rules.

    `masses` has shape (2, values, elements). `unlisted` bounds the mass that is in neither.
    """

    densities: Callable[[int], list[tuple[float, ContinuousPart]]] = lambda rule: []
    values: np.ndarray = field(default_factory=lambda: np.empty(0))
    masses: np.ndarray = field(default_factory=lambda: np.empty((2, 0, 1)))
    exact: bool = False
    unlisted: float = 0.0
    six_digits: bool = True  # if not, even a summary states its errors


def point_masses(branch: Branch, f: Node, given: Node, values: np.ndarray, rough: bool = False) -> BranchMarginal:
    """The probability that f equals each of the values, given the condition."""
    if len(values) * f.size > budgets.QUERY_CELLS or len(values) > budgets.POINT_MASSES:
        raise TooHard("it has too many values")
    whole = branch.mean(given)
    values = values[np.append(True, np.diff(values) > 2 * _ROUNDING * np.abs(values[1:]).clip(max=1e300))]
    events = [op.every(given, _takes(f, float(value))) for value in values]
    means = []
    # A summary needs no digits of a rare value's probability.
    if rough and given is ONE and any(grid.slack > 1 and not grid.finite for grid in branch.grids):
        with suppress(TooHard):
            means = list(map(branch.rough_probability, events))
    means = means or list(map(branch.mean, events))
    masses = np.stack([mean.values.reshape(2, -1) for mean in means], axis=1) / whole.values[:, None, None]
    rounded = np.array([_is_rounded(value) for value in values])
    masses[:, rounded] *= masses[0, rounded] > _SLIVER
    return BranchMarginal(values=values, masses=masses, exact=all(mean.exact for mean in (whole, *means)))


def _is_rounded(value: float) -> bool:
    return float(f"{value:.12g}") != value


def _takes(f: Node, value: float) -> Node:
    """The event that f has this value. Constants are compared exactly, so a float such as 1 / 3 needs some room."""
    if not (f.unknowns and _is_rounded(value)):
        return op.compare("==", f, value)
    room = _ROUNDING * abs(value)
    return op.every(op.compare("<", value - room, f), op.compare("<", f, value + room))


def conditional_joint(branch: Branch, nodes: Sequence[Node], given: Node) -> tuple[list[Node], Joint]:
    """The nodes in scalar unknowns, and the density of those unknowns restricted to the condition."""
    (*nodes, given), joint = branch.remainder.joint_for([*nodes, given])
    return nodes, joint.plus((), (), [given])
