"""Rays in unconstrained coordinates."""

from dataclasses import replace
from itertools import product

import numpy as np

from specrunner.frozen import frozen
from specrunner.numerics.peaks import Peak


@frozen
class Rays:
    """At step s a ray is at origin + drift × s + offset × e^(rate × s). Each array has a row for each ray.

    A coordinate that is a logarithm already drifts. Any other has an offset, which grows, or shrinks toward a pole.
    Beyond the step `reach`, the rays are not to be trusted.
    """

    origin: np.ndarray
    drift: np.ndarray
    offset: np.ndarray
    rate: int = 1
    reach: float = np.inf

    @staticmethod
    def outward(origin: np.ndarray, directions: np.ndarray, unbounded: np.ndarray, scale: np.ndarray) -> "Rays":
        """Rays from one point. The `unbounded` coordinates move geometrically, in units of `scale`."""
        return Rays(np.broadcast_to(origin, directions.shape), directions * ~unbounded, directions * unbounded * scale)

    @staticmethod
    def from_peak(peak: Peak, unbounded: np.ndarray) -> "Rays":
        """Along the axes, the diagonals and the principal directions of a peak in a few dimensions, in that order."""
        size, scale = len(unbounded), np.linalg.norm(peak.root, axis=1)
        # A density that rises without end has its peak at the edge of what can be computed.
        origin = np.where(unbounded | (np.abs(peak.point) < 100), peak.point, 0)
        if size > 1:
            origin = origin + 0.3 * peak.root.sum(axis=1)
        directions = axes_and_diagonals(size)
        if unbounded.sum() > 1:
            principal = np.linalg.svd(peak.root * unbounded[:, None])[0].T[: unbounded.sum()] * unbounded
            principal *= scale.max() / scale
            directions = np.concatenate([directions, principal, -principal])
        return Rays.outward(origin, directions, unbounded, scale)

    def only(self, rows: np.ndarray) -> "Rays":
        return replace(self, origin=self.origin[rows], drift=self.drift[rows], offset=self.offset[rows])

    def at(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points of shape (rays, steps, coordinates), and the log of the length of ray that each stands for."""
        growth = self.rate * steps[:, None]
        points = self.origin[:, None] + self.drift[:, None] * steps[:, None] + self.offset[:, None] * np.exp(growth)
        return points, np.outer(self.offset.any(axis=1), growth)


def axes_and_diagonals(size: int) -> np.ndarray:
    """The directions from the centre of a cube to its faces, edges and corners, in that order."""
    return np.array(sorted(product((-1.0, 0.0, 1.0), repeat=size), key=np.count_nonzero)[1:])


def along_axes(size: int, coordinates: np.ndarray) -> np.ndarray:
    """The directions up and then down each of these coordinates."""
    return np.kron(coordinates[:, None] == np.arange(size), [[1.0], [-1.0]])


def evenly_spread(count: int, most: int) -> np.ndarray:
    """At most `most` of the positions below `count`, with the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
