"""A few weighted points that stand in for a rule's many, for functions that vary more slowly than the density."""

import numpy as np

from specrunner.numerics.quadrature.cells import lagrange_basis

_POINTS_AT_ONCE = 2000
_LONG_TAIL_SKEW = 0.5


def gauss_product(
    points: np.ndarray, weights: np.ndarray, order: int, logarithmic: np.ndarray | bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Every combination of `order` Gauss points along each decorrelated axis, for the first row of `weights`.

    Each row gets new weights, some of which may be negative, that keep its mean of any polynomial through the points.
    A `logarithmic` coordinate with one long tail, as an sd that may be 0 has, is taken on its plain scale there.
    """
    shares = weights[0] / weights[0].sum()
    middle = shares @ points
    deviations = points - middle
    skew = shares @ (deviations * deviations * deviations) / (shares @ deviations**2).clip(min=1e-300) ** 1.5
    long = logarithmic & (np.abs(skew) > _LONG_TAIL_SKEW)
    toward = -np.sign(skew[long])
    deviations[:, long] = np.arcsinh(np.exp((toward * deviations[:, long]).clip(max=300)))
    # Those axes come first and are not sheared, so that every point stays on the plain scale's positive side.
    axes = np.argsort(~long, kind="stable")
    found, new_weights = _decorrelated_product(deviations[:, axes], weights, order, int(long.sum()))
    found = found[:, np.argsort(axes)]
    found[:, long] = toward * np.log(np.sinh(found[:, long].clip(min=1e-300)))
    return middle + found, new_weights


def _decorrelated_product(
    points: np.ndarray, weights: np.ndarray, order: int, unsheared: int
) -> tuple[np.ndarray, np.ndarray]:
    shares = weights[0] / weights[0].sum()
    centre = shares @ points
    root = np.linalg.qr((points - centre) * np.sqrt(shares)[:, None], mode="r").T
    root[:unsheared] = np.diag(np.linalg.norm(root, axis=1))[:unsheared]
    # A few points serve functions that are nearly straight. Where more are needed, long tails must not take them all.
    even_sds = max(1.2, 80 / order**2)
    warped = np.arcsinh(np.linalg.inv(root) @ (points - centre).T / even_sds)
    # Any points would do, so a spread of a large rule's is enough to choose them by.
    spread = np.flatnonzero(shares)[:: 1 + np.count_nonzero(shares) // 40_000]
    nodes = [_gauss_points(along[spread], shares[spread] / shares[spread].sum(), order) for along in warped]
    found = np.zeros((len(weights), order ** len(nodes)))
    for row, total in zip(weights, found, strict=True):
        used = np.flatnonzero(row)
        for some in np.array_split(used, 1 + len(used) // _POINTS_AT_ONCE):
            *others, last = map(lagrange_basis, nodes, warped[:, some])
            products = row[None, some]
            for basis in others:
                products = (products[:, None] * basis).reshape(len(products) * order, len(some))
            total += (products @ last.T).ravel()
    combined = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(-1, len(nodes))
    return centre + even_sds * np.sinh(combined) @ root.T, found


def _gauss_points(x: np.ndarray, shares: np.ndarray, order: int) -> np.ndarray:
    """The zeros of a discrete distribution's orthogonal polynomial, by Lanczos's method."""
    basis = np.tile(np.sqrt(shares), (order, 1))
    for k in range(1, order):
        following = x * basis[k - 1]
        following -= (basis[:k] @ following) @ basis[:k]
        basis[k] = following / np.linalg.norm(following).clip(min=1e-300)
    return np.linalg.eigvalsh((basis * x) @ basis.T)
