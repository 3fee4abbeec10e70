"""The gallery's state-space model, from the normal distribution of all its data at once."""

import numpy as np
from gallery.pinning import grid, interval, normalised, pinned, table


@pinned("quadrature")
def local_level():
    y = table("nile").volume.to_numpy() - 1000
    step, noise, weights = grid(interval(0, 250, 90), interval(20, 250, 90))
    # The covariance is 500² + step² × walk + noise² × I. The start is a change of rank one to the other two.
    walk = np.minimum.outer(np.arange(100), np.arange(100))
    values, vectors = np.linalg.eigh(walk)
    spread, ones = np.outer(step**2, values) + noise[:, None] ** 2, vectors.sum(axis=0)
    rank_one = 1 / 500**2 + (ones**2 / spread).sum(axis=1)

    def product(a, b):
        """a' C⁻¹ b at each node."""
        a, b = a @ vectors, b @ vectors
        return (a * b / spread).sum(1) - (a * ones / spread).sum(1) * (b * ones / spread).sum(1) / rank_one

    log_likelihood = -(product(y, y) + np.log(spread).sum(axis=1) + np.log(rank_one)) / 2
    weights = normalised(log_likelihood + 3 * np.log(step) + 9 * np.log(noise) - 0.08 * (step + noise), weights)
    middle, last = (500**2 + np.outer(step**2, walk[t]) for t in (29, 99))
    means, variances = product(last, y), 500**2 + 109 * step**2 + noise**2 - product(last, last)
    return {
        "step": weights @ step,
        "smoothed": 1000 + weights @ product(middle, y),
        "spread": np.sqrt(weights @ (variances + (means - weights @ means) ** 2)),
    }
