"""The curvature of a log density (minus its Hessian), by differences along the columns of a `root`.

A root is a square root of a covariance. In its coordinates a step of 1 is about a standard deviation, so one size of
difference suits any scale or slant. Measuring the curvature there gives a better root, and so on.
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations

import numpy as np

from specrunner.frozen import frozen

# Log densities and their gradients, at points of shape (count, dimensions).
type WithGradient = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


@frozen
class Curvature:
    """The absolute eigenvalues, and a column for each eigenvector, of one curvature matrix or a stack of them."""

    sizes: np.ndarray
    directions: np.ndarray
    concave: bool

    def whiten(self, root: np.ndarray) -> np.ndarray:
        """The root in whose coordinates this curvature, measured in those of `root`, is the identity."""
        return root @ (self.directions / np.sqrt(self.sizes)[..., None, :])


def principal_curvatures(matrix: np.ndarray, floor: np.ndarray | float) -> Curvature:
    """The eigensystem of the matrix's symmetric part, with no size below `floor`."""
    values, vectors = np.linalg.eigh((matrix + matrix.mT) / 2)
    return Curvature(np.maximum(np.abs(values), floor), vectors, bool((values > 0).all()))


@cache
def stencil(size: int) -> np.ndarray:
    """Unit steps along each axis and then back, followed by steps along each pair of axes and then back."""
    axes = np.eye(size)
    diagonals = np.array([axes[i] + axes[j] for i, j in combinations(range(size), 2)]).reshape(-1, size)
    return np.concatenate([axes, -axes, diagonals, -diagonals])


def derivatives_from_values(changes: np.ndarray, size: int, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Gradients and curvature matrices, from rows of how a function changes over `step * stencil(size)`."""
    ahead, behind = changes[:, :size], changes[:, size : 2 * size]
    along_axes = -(ahead + behind) / step**2
    along_diagonals = -changes[:, 2 * size :].reshape(len(changes), 2, -1).sum(axis=1) / step**2
    matrices = along_axes[:, :, None] * np.eye(size)
    for pair, (i, j) in enumerate(combinations(range(size), 2)):
        matrices[:, i, j] = matrices[:, j, i] = (along_diagonals[:, pair] - along_axes[:, i] - along_axes[:, j]) / 2
    return (ahead - behind) / (2 * step), matrices


def curvature_from_gradients(f: WithGradient, point: np.ndarray, root: np.ndarray, step: float) -> np.ndarray:
    """The curvature matrix in the coordinates of `root`. It is NaN if a step leaves the support."""
    heights, slopes = f(point + step * np.concatenate([root.T, -root.T]))
    ahead, behind = np.split(np.where(np.isfinite(heights)[:, None], slopes, np.nan), 2)
    matrix = (behind - ahead) @ root / (2 * step)
    return (matrix + matrix.T) / 2


def laplace_root(f: WithGradient, point: np.ndarray, root: np.ndarray, step: float) -> np.ndarray | None:
    """A root of the covariance of the normal approximation at a point, from a guess. None if the point is no peak."""
    for _ in range(4):
        matrix = curvature_from_gradients(f, point, root, step)
        if not np.isfinite(matrix).all():
            root = root / 100
            continue
        curvature = principal_curvatures(matrix, 1e-8)
        root = curvature.whiten(root)
        if curvature.concave and (np.abs(np.log10(curvature.sizes)) < 1).all():
            return root
    return None
