"""The cells of one lattice with their masses, and the density between them.

The log weights of a lattice that has converged are nearly a polynomial, so a few neighbours give them anywhere.
"""

from dataclasses import field

import numpy as np

from specrunner import budgets
from specrunner.frozen import frozen
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.peaks import LogDensity

EVEN_SDS = budgets.LATTICE_EVEN_SDS
_ORDER = 10  # cells in a row that one polynomial passes through
_LARGEST_BOX = 10_000_000


def lagrange_basis(nodes: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Along a new first dimension, the weight of each node's value in the polynomial through them all, at x."""
    basis, before, after = np.empty((len(nodes), *x.shape)), np.ones(x.shape), np.ones(x.shape)
    for k, node in enumerate(nodes):
        basis[k] = before / np.prod(np.delete(node - nodes, k))
        before *= x - node
    for k, node in reversed(list(enumerate(nodes))):
        basis[k] *= after
        after *= x - node
    return basis


@frozen
class Lattice:
    """Where whole-number cells lie. `root` is triangular, so the first coordinate depends on the first index alone."""

    centre: np.ndarray
    root: np.ndarray
    spacing: float
    shift: np.ndarray

    def place(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points, and the log of their cells' volumes."""
        u = (cells + self.shift) * self.spacing / EVEN_SDS
        volume = np.log(np.cosh(u)).sum(axis=1) + np.log(np.diag(self.root) * self.spacing).sum()
        return self.centre + EVEN_SDS * np.sinh(u) @ self.root.T, volume


# For each place of a step among the cells, the matrix from their values to coefficients in the fraction of the step.
_TO_POWERS = np.array([np.linalg.inv(np.vander(np.arange(_ORDER) - place)).T for place in range(_ORDER - 1)])


@frozen
class Steps:
    """Steps from one item of a sequence to the next. Each has the indices of the items `around` it, and its `place`."""

    around: np.ndarray
    place: np.ndarray

    @staticmethod
    def along(keys: np.ndarray) -> "Steps":
        """The steps between keys that differ by 1, in runs of them that are long enough for a polynomial."""
        order = np.argsort(keys)
        edges = np.flatnonzero(np.diff(keys[order], prepend=-np.inf, append=np.inf) != 1)
        first, end = (np.repeat(each, np.diff(edges)) for each in (edges[:-1], edges[1:]))
        at = np.flatnonzero((end - first >= _ORDER) & (np.arange(len(keys)) < end - 1))
        start = (at + 1 - _ORDER // 2).clip(first[at], end[at] - _ORDER)
        return Steps(order[start[:, None] + np.arange(_ORDER)], at - start)

    def __getitem__(self, which: np.ndarray) -> "Steps":
        return Steps(self.around[which], self.place[which])

    @property
    def ends(self) -> np.ndarray:
        """The indices of the items from which and to which each step goes, as two rows."""
        return self.around[np.arange(len(self.place)), self.place + np.arange(2)[:, None]]

    def polynomials(self, values: np.ndarray) -> np.ndarray:
        """For `np.polyval`: a column for each step, which gives the values at any fraction of it."""
        found = np.empty(self.around.shape)
        for place, to_powers in enumerate(_TO_POWERS):
            rows = np.flatnonzero(self.place == place)
            found[rows] = values[self.around[rows]] @ to_powers
        return np.ascontiguousarray(found.T)

    def logs_at(self, logs: np.ndarray, fractions: np.ndarray) -> np.ndarray:
        """Log masses at these fractions of the steps. Where they fall off a cliff, a polynomial may not overshoot."""
        return np.minimum(np.polyval(self.polynomials(logs), fractions), logs[self.ends].max(axis=0) + 0.5)


@frozen
class Cells:
    """The cells of one lattice that have mass, with their points, log densities and log weights.

    They reach a little further than `depth` nats below the heaviest.
    """

    lattice: Lattice
    indices: np.ndarray
    points: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    depth: float
    _steps: dict[int, Steps] = field(default_factory=dict)

    @property
    def heavy(self) -> np.ndarray:
        """A mask of the cells whose neighbours were all evaluated too."""
        return self.weights > self.weights.max() - self.depth

    def steps(self, axis: int) -> Steps:
        """The steps between neighbouring cells along one axis, one of which is heavy."""
        if axis not in self._steps:
            strides = np.roll(4096 ** np.arange(self.indices.shape[1]), axis)
            found = Steps.along(self.indices @ strides)
            self._steps[axis] = found[self.heavy[found.ends].any(axis=0)]
        return self._steps[axis]

    def sample(self, f: LogDensity, rng: np.random.Generator, count: int) -> np.ndarray:
        """Independent draws by rejection, under an envelope that is constant in each cell and allows for its slope."""
        cells, weights = self.indices[self.heavy], self.weights[self.heavy]
        strides = 4096 ** np.arange(cells.shape[1])
        keys = cells @ strides
        order = np.argsort(keys)
        envelope = weights + 0.1
        for stride in strides:
            neighbours = keys + np.array([[stride], [-stride]])
            at = order[np.searchsorted(keys[order], neighbours).clip(max=len(keys) - 1)]
            envelope += 0.65 * np.where(keys[at] == neighbours, weights[at] - weights, 0).max(axis=0, initial=0)
        chances = np.exp(envelope - logsumexp(envelope))
        rate = float(np.exp(logsumexp(weights) - logsumexp(envelope)))

        def proposed(size: float) -> tuple[np.ndarray, np.ndarray]:
            chosen = rng.choice(len(cells), size=int(size), p=chances)
            return cells[chosen] + rng.uniform(-0.5, 0.5, (len(chosen), cells.shape[1])), envelope[chosen]

        def computed(places: np.ndarray) -> np.ndarray:
            points, volumes = self.lattice.place(places)
            return f(points) + volumes

        # Interpolation stands in for the density if it would move no probability by a third of its standard error.
        trials, ceiling = proposed(200)
        bias = np.abs(np.exp(self._between(trials) - ceiling) - np.exp(computed(trials) - ceiling)).mean() / rate
        log_weight = self._between if bias < 0.3 / np.sqrt(count) else computed
        kept: list[np.ndarray] = []
        while (lacking := count - sum(map(len, kept))) > 0:
            places, ceiling = proposed(min(1.05 * lacking / rate + 20, 1e6))
            kept.append(places[np.log(rng.random(len(places))) < log_weight(places) - ceiling])
        return self.lattice.place(np.concatenate(kept)[:count])[0]

    def _between(self, places: np.ndarray) -> np.ndarray:
        """The log weight at fractional indices, by a polynomial along each axis; NaN if the lattice is too wide."""
        order, corner = 6 if places.shape[1] == 2 else 4, self.indices.min(axis=0) - 4
        shape = self.indices.max(axis=0) + 5 - corner
        if shape.prod() > _LARGEST_BOX:
            return np.full(len(places), np.nan)
        top, depth = self.weights.max(), self.depth + 5
        box = np.full(shape, -depth, dtype=np.float32)
        box[tuple((self.indices - corner).T)] = (self.weights - top).clip(min=-2 * depth)
        start = np.floor(places).astype(int) + 1 - order // 2
        bases = lagrange_basis(np.arange(order), (places - start).T).astype(np.float32)
        blocks = np.lib.stride_tricks.sliding_window_view(box, (order,) * len(shape))[tuple((start - corner).T)]
        for axis in range(len(shape)):
            blocks = np.einsum("nk...,kn->n...", blocks, bases[:, axis])
        return top + blocks.astype(float)
