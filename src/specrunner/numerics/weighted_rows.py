"""The triangular factor of one matrix under many weightings of its rows, as accurate as a QR of each."""

import numpy as np

from specrunner import budgets
from specrunner.frozen import frozen
from specrunner.numerics.matrices import cholesky, inverse, triangular

_MISSES = 3


@frozen(eq=False)
class WeightedRows:
    """A matrix whose `rows` are sorted by `kinds`, which run from 0 without a gap. Rows of one kind share a weight."""

    rows: np.ndarray
    kinds: np.ndarray

    def factors(self, weights: np.ndarray) -> np.ndarray:
        """For each vector of weights, the square R with R'R = M' diag(weights[kinds]) M."""
        size, flat = self.rows.shape[1], weights.reshape(-1, weights.shape[-1])
        found, left = np.empty((len(flat), size, size)), np.arange(len(flat))
        misses = 0
        while len(left) >= budgets.FEWEST_NEAR and misses < _MISSES:
            reference = flat[left[len(left) * (misses + 1) // (_MISSES + 1)]]
            ratios = np.ascontiguousarray((flat[left] / reference).T)
            near = ratios.max(axis=0) < budgets.NEAR_WEIGHTS * ratios.min(axis=0)
            shared = self._near(reference, flat[left[near]]) if near.sum() >= budgets.FEWEST_NEAR else None
            if shared is None:
                misses += 1
            else:
                found[left[near]], left = shared, left[~near]
        if len(left):
            found[left] = self._by_qr(flat[left])
        return found.reshape(*weights.shape[:-1], size, size)

    def _by_qr(self, weights: np.ndarray) -> np.ndarray:
        return triangular(np.sqrt(weights)[:, self.kinds, None] * self.rows)

    def _near(self, reference: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
        """The factors under weights near the reference; None if its own factor is too inexact to build on.

        Where the reference makes the columns orthonormal, their cross products are well conditioned under these too.
        """
        (root,), size = self._by_qr(reference[None]), self.rows.shape[1]
        white = self.rows @ inverse(root)
        if not np.abs((white.T * reference[self.kinds]) @ white - np.eye(size)).max() < budgets.WHITENING_ERROR:
            return None
        if len(weights) < size:
            products = (white.T * weights[:, None, self.kinds]) @ white
        else:
            products = (weights @ self._products_by_kind(white)).reshape(-1, size, size)
        return (root.T @ cholesky(products)).mT

    def _products_by_kind(self, rows: np.ndarray) -> np.ndarray:
        """The flattened cross products of each kind's rows. Kinds with equally many rows are taken together."""
        counts = np.bincount(self.kinds)
        products = np.empty((len(counts), rows.shape[1] ** 2))
        for count in np.unique(counts):
            alike = rows[counts[self.kinds] == count].reshape(-1, count, rows.shape[1])
            products[counts == count] = (alike.mT @ alike).reshape(len(alike), -1)
        return products
