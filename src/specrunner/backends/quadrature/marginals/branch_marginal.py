"""One branch's distribution of an expression, and what the ways of finding it share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.grids.grid import Grid
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.elimination.factors import Joint
from specrunner.graph import elementwise as op
from specrunner.graph.nodes import Node
from specrunner.numerics.univariate.quantiles import Density

MOST_TERMS = 4_000_000


@dataclass(frozen=True)
class Found:
    """Densities and point masses by the fine (0) and coarse (1) rules, within the condition and normalised to it.

    `masses` has shape (2, values, elements). `lost` bounds the mass that the rule leaves out or does not list.
    """

    densities: Callable[[int], list[tuple[float, Density]]] = lambda rule: []
    values: np.ndarray = field(default_factory=lambda: np.empty(0))
    masses: np.ndarray = field(default_factory=lambda: np.empty((2, 0, 1)))
    exact: bool = False
    lost: float = 0.0


def at_values(branch: Branch, f: Node, given: Node, values: np.ndarray) -> Found:
    if len(values) * f.size > MOST_TERMS or len(values) > 200:
        raise TooHard("it has too many values")
    whole = branch.mean(given)
    means = [branch.mean(op.every(given, op.compare("==", f, float(value)))) for value in values]
    masses = np.stack([mean.values.reshape(2, -1) for mean in means], axis=1) / whole.values[:, None, None]
    return Found(values=values, masses=masses, exact=all(mean.exact for mean in (whole, *means)))


def conditioned(branch: Branch, nodes: Sequence[Node], given: Node) -> tuple[list[Node], Joint]:
    (*nodes, given), joint = branch.reopener.joint_for([*nodes, given])
    return nodes, joint.plus((), (), [given])


def lost_by(grid: Grid) -> float:
    return max(
        (float(np.exp(-part.rule.depth)) for part in grid.parts if part.rule), default=0.0 if grid.finite else 1e-17
    )
