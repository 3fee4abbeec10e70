"""How fast an integrand's mass grows along rays, which decides whether its integral is finite."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import Joint
from specrunner.geometry.tails.decay import STEPS, exponent_of, is_logarithmic
from specrunner.geometry.tails.rays import Rays
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import total
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import ZERO, Node, walk
from specrunner.numerics.elementary import logsumexp

# At points of shape (points, coordinates): the log Jacobian, then each of the evaluator's nodes. All have the leading
# dimensions (states, points), where the states of any discrete unknowns are to be summed over.
type Evaluate = Callable[[np.ndarray, Evaluator], Sequence[np.ndarray]]

_FIRST_LOOK = np.array([64.0, 76.0])
_CHUNK_ELEMENTS = 2_000_000


def diverges(exponents: np.ndarray) -> np.ndarray:
    """Which of these exponents leave an infinite mass."""
    return exponents > budgets.LEVEL_EXPONENT


def checked_log_density(joint: Joint, moving: Collection[Node]) -> Node:
    """The log density, but NaN where log gamma functions or log normal tails of huge arguments have cancelled."""
    cancelling = [term for term in joint.terms if _applies({"lgamma", "lbeta", "log_normal_cdf"}, term, moving)]
    magnitude, density = op.add(*(op.apply("abs", total(term)) for term in cancelling)), joint.log_density()
    huge = op.compare(">", magnitude, budgets.CANCELLING_MAGNITUDE)
    return op.where(op.every(huge, op.compare("<", op.apply("abs", density), op.mul(1e-9, magnitude))), np.nan, density)


def with_jacobian(log_density: np.ndarray, log_jacobian: np.ndarray) -> np.ndarray:
    """Their sum, which is −inf over an empty interval even if the density is undefined there."""
    with np.errstate(invalid="ignore"):
        return np.where(np.isneginf(log_jacobian), -np.inf, log_density + log_jacobian)


def sum_over_states(logs: np.ndarray) -> np.ndarray:
    """The log of the sum along the first dimension, ignoring NaN unless nothing else has mass."""
    if len(logs) == 1:
        return logs[0]
    lost = np.isnan(logs)
    with np.errstate(invalid="ignore"):
        summed = logsumexp(np.where(lost, -np.inf, logs), axis=0)
    return np.where(lost.any(axis=0) & np.isneginf(summed), np.nan, summed)


def _applies(operations: set[str], root: Node, moving: Collection[Node]) -> bool:
    return any(node.op in operations and not node.unknowns.isdisjoint(moving) for node in walk([root]))


class Integrand:
    """A density times each element of exp(log_factor), as a function of the `moving` unknowns."""

    def __init__(self, joint: Joint, moving: Collection[Node], log_factor: Node = ZERO) -> None:
        def is_least_squares(node: Node) -> bool:
            return _applies({"triangular", "reweighted", "scatter"}, node, moving)

        # Least squares loses its digits where the weights are far apart, so its parts are judged by themselves.
        stable = replace(joint, terms=tuple(term for term in joint.terms if not is_least_squares(term)))
        self._unstable_density, self._unstable_factor = stable != joint, is_least_squares(log_factor)
        self._evaluator = Evaluator([*(checked_log_density(part, moving) for part in (joint, stable)), log_factor])
        self._log_factor = log_factor

    @np.errstate(all="ignore")
    def exponents(self, rays: Rays, evaluate: Evaluate) -> np.ndarray:
        """By ray and element, the a for which the mass at step s ends up as e^(a × s); −inf if plainly falling."""
        count, size = len(rays.origin), self._log_factor.size
        exponents, doubtful = np.full((count, size), -np.inf), np.ones((count, size), dtype=bool)
        # A posterior's own mass has no second check, so an unstable density is always followed step by step.
        if rays.reach >= _FIRST_LOOK[-1] and not (self._unstable_density and self._log_factor is ZERO):
            for rows in self._batches(np.arange(count), rays, len(_FIRST_LOOK)):
                before, last = self._log_masses(rays.only(rows), _FIRST_LOOK, evaluate)[0].swapaxes(0, 1)
                slope = (last - before) / np.ptp(_FIRST_LOOK)
                doubtful[rows] = ~(np.isneginf(last) | (np.isfinite(slope) & (slope < budgets.STEEP_EXPONENT)))
        steps = STEPS[rays.reach >= STEPS]
        for rows in self._batches(np.flatnonzero(doubtful.any(axis=1)), rays, len(steps)):
            whole, *parts = np.broadcast_arrays(*self._log_masses(rays.only(rows), steps, evaluate))
            last_known = len(steps) - 1 - (whole < np.inf)[:, ::-1].argmax(axis=1, keepdims=True)
            last = np.take_along_axis(whole, last_known, axis=1)[:, 0]
            collapsed = np.isneginf(last) | (last < whole[:, 0] - 1e9)
            for ray, element in np.argwhere(doubtful[rows] & ~collapsed):
                exponents[rows[ray], element] = self._exponent(*(part[ray, :, element] for part in parts))
        return exponents

    def infinite_at(self, points: np.ndarray, evaluate: Evaluate) -> np.ndarray:
        """For each element, whether the factor is infinite at one of these points where the density is positive."""
        _, density, _, factor = evaluate(points, self._evaluator)
        return np.isposinf(factor[np.isfinite(density)]).any(axis=0).ravel()

    def _exponent(self, stable: np.ndarray, weighted: np.ndarray, *unstable: np.ndarray) -> float:
        log_factor = weighted - stable
        if is_logarithmic(log_factor):
            return exponent_of(stable, *unstable)
        return exponent_of(stable, log_factor, *unstable) if self._unstable_factor else exponent_of(weighted, *unstable)

    def _batches(self, rows: np.ndarray, rays: Rays, steps: int) -> list[np.ndarray]:
        size = max(1, _CHUNK_ELEMENTS // (steps * (rays.origin.shape[1] + self._log_factor.size)))
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def _log_masses(self, rays: Rays, steps: np.ndarray, evaluate: Evaluate) -> list[np.ndarray]:
        """By ray, step and element: the log mass, then the parts of it that `_exponent` takes.

        Those are the stable part of the density, the same times the factor, and the unstable part if there is one.
        """
        points, log_lengths = rays.at(steps)

        def summed(by_state: np.ndarray) -> np.ndarray:
            return sum_over_states(by_state).reshape(*log_lengths.shape, -1) + log_lengths[..., None]

        jacobian, density, stable, factor = evaluate(points.reshape(-1, points.shape[-1]), self._evaluator)
        density, stable = (with_jacobian(part, jacobian)[..., None] for part in (density, stable))
        weighted = summed(np.where(np.isneginf(stable), -np.inf, stable + factor.reshape(*factor.shape[:2], -1)))
        if not self._unstable_density:
            return [weighted, summed(stable), weighted]
        unstable = summed(density) - summed(stable)
        return [np.where(np.isneginf(weighted), -np.inf, weighted + unstable), summed(stable), weighted, unstable]
