"""A few weighted points that stand in for a rule's many, for functions that vary more slowly than the density."""

import numpy as np

from specrunner.numerics.quadrature.cells import lagrange_basis


def gauss_product(points: np.ndarray, weights: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Every combination of `order` Gauss points along each decorrelated axis, for the first row of `weights`.

    Each row gets new weights, some of which may be negative, that keep its mean of any polynomial through the points.
    """
    shares = weights[0] / weights[0].sum()
    centre = shares @ points
    root = np.linalg.qr((points - centre) * np.sqrt(shares)[:, None], mode="r").T
    # A few points serve functions that are nearly straight. Where more are needed, long tails must not take them all.
    even_sds = max(1.2, 80 / order**2)
    warped = np.arcsinh(np.linalg.inv(root) @ (points - centre).T / even_sds)
    nodes = [_gauss_points(along, shares, order) for along in warped]
    found = []
    for row in weights:
        used = np.flatnonzero(row)
        *others, last = map(lagrange_basis, nodes, warped[:, used])
        products = row[None, used]
        for basis in others:
            products = (products[:, None] * basis).reshape(-1, len(used))
        found.append((products @ last.T).ravel())
    combined = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(-1, len(nodes))
    return centre + even_sds * np.sinh(combined) @ root.T, np.array(found)


def _gauss_points(x: np.ndarray, shares: np.ndarray, order: int) -> np.ndarray:
    """The zeros of a discrete distribution's orthogonal polynomial, by Lanczos's method."""
    basis = np.sqrt(shares)[None]
    for _ in range(order - 1):
        following = x * basis[-1]
        following -= (basis @ following) @ basis
        basis = np.vstack([basis, following / np.linalg.norm(following).clip(min=1e-300)])
    return np.linalg.eigvalsh((basis * x) @ basis.T)
