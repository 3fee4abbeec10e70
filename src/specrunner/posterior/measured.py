"""Numbers found from a posterior, and the distribution of one expression under it."""

from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Protocol

import numpy as np

from specrunner.frozen import frozen
from specrunner.graph.nodes import Node

type Unrounded = tuple[Node, Mapping[Node, Measured]]

AT_POINT_MASS = (
    "There is a point mass here, not a density. Ask for its probability, as in P(t == 0), "
    "or for the density of the rest, as in PDF(t | t != 0, 0)."
)


@frozen
class Measured:
    """A value in the shape of the expression asked about, with NaN at any element that has none, for `reason`.

    `error` is 0 for a closed form, an estimate for quadrature, and the Monte Carlo standard error if `drawn`.
    `closed` is a graph without unknowns that equals the value exactly, where there is one.
    Where the value may have rounded to 0, 1 or infinity, `unrounded` finds it as a formula in other results, such as
    the exponential of its logarithm; or gives None if that is out of reach.
    """

    value: np.ndarray
    error: np.ndarray
    closed: Node | None = None
    drawn: bool = False
    reason: str | None = None
    unrounded: Callable[[], Unrounded | None] | None = None


@frozen
class DensityCurve:
    """The curve to plot for one scalar: its density at increasing `x`, and its point masses. Either may be empty."""

    x: np.ndarray = field(default_factory=lambda: np.empty(0))
    density: np.ndarray = field(default_factory=lambda: np.empty(0))
    values: np.ndarray = field(default_factory=lambda: np.empty(0))
    masses: np.ndarray = field(default_factory=lambda: np.empty(0))


class Marginal(Protocol):
    """The distribution of each element of an expression. Any method may raise `NoAnswer`."""

    def quantile(self, q: float) -> Measured:
        """The smallest value with CDF ≥ q."""

    def hdi(self, level: float) -> list[Measured]:
        """The highest-density set of each element in C order, as intervals in an array of shape (pieces, 2).

        If discrete, the smallest set that reaches the level, with neighbouring values joined into one piece.
        """

    def mode(self) -> Measured: ...

    def density(self, at: float) -> Measured:
        """The density at a value, unless a point mass is there; or its probability, for a discrete expression."""

    def shape(self, window: tuple[float, float] | None = None) -> DensityCurve:
        """The curve of a scalar, over `window` or else over nearly all its mass."""
