"""Normal approximations for every state of some gates, all derived from one curvature with the gates open.

The coefficients have a normal for each state. Given their effect on the data, the other unknowns have one that is the
same in every state, so a jump costs no more with hundreds of group effects than without.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.samplers.gates import Gates, effect_places, short_blocks
from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.samplers.nuts import SamplerFailed
from specrunner.backends.mcmc.samplers.within_state import coordinate_ranges
from specrunner.backends.mcmc.target.density import Target
from specrunner.frozen import frozen
from specrunner.numerics.curvature import principal_curvatures

_DIFFERENCE = 1e-6  # in conditional sds


class StateNormals(NamedTuple):
    """For each of some states, coefficients are `mean + z @ axes`, with `z = (coefficients - mean) @ root`.

    `gains` are as in `Gates`. `log_factors` has the log Bayes factor for opening each gate while the others stay.
    """

    mean: np.ndarray
    axes: np.ndarray
    root: np.ndarray
    log_volume: np.ndarray
    gains: np.ndarray
    log_factors: np.ndarray


@frozen
class GatedNormals:
    """With open gates, the log likelihood of coefficients b is about `pull @ b - b @ precision @ b / 2`.

    The other coordinates move by `b @ followers`. About that, they vary by `z @ common_axes`, and group effects also
    by their `effect_sds`. The prior log odds of open gates are `odds + position @ odds_slopes`.
    """

    gates: Gates
    precision: np.ndarray
    pull: np.ndarray
    followers: np.ndarray
    common_axes: np.ndarray
    effect_sds: np.ndarray
    odds: np.ndarray
    odds_slopes: np.ndarray

    def at(self, are_open: np.ndarray) -> StateNormals:
        """The normals for rows of states."""
        gates, gains = self.gates, self.gates.gains(are_open)
        prior_precision = gates.prior_sd**-2
        weighted = self.precision @ gains
        try:
            root = np.linalg.cholesky(gains.mT @ weighted + np.diag(prior_precision))
        except np.linalg.LinAlgError:
            raise SamplerFailed("a state has no normal approximation") from None
        axes = np.linalg.inv(root)
        mean = np.vecmat(np.matvec(axes, self.pull @ gains + prior_precision * gates.prior_mean), axes)
        # What the data say of each coefficient, with the others integrated out: its precision and its pull.
        left = self.precision.diagonal() - np.square(weighted @ axes.mT).sum(axis=2)
        variance, (leaked_mean, leaked_variance) = np.square(axes).sum(axis=1), self._leaked
        is_open, share = are_open[:, gates.owners], 1 - leaked_variance * left
        said = np.where(is_open, 1 / variance - prior_precision, left / share)
        pull = np.where(
            is_open,
            mean / variance - prior_precision * gates.prior_mean,
            (self.pull - np.matvec(weighted, mean)) / share + said * leaked_mean,
        )
        factors = _log_evidence(said, pull, gates.prior_mean, gates.prior_sd**2)
        factors -= _log_evidence(said, pull, leaked_mean, leaked_variance)
        log_volume = -np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return StateNormals(mean, axes, root, log_volume, gains, factors @ self._ownership)

    def widest_spread(self, draws: np.ndarray) -> float:
        """The largest sd of the draws along any of the common axes, which is 1 if the approximation is right."""
        common = self.common_axes.any(axis=0) & (self.effect_sds == 0)
        effects = self.gates.with_all_open(draws)[:, self.gates.coefficients]
        z = (draws - effects @ self.followers)[:, common] @ np.linalg.pinv(self.common_axes[:, common])
        return float(np.linalg.svd(z - z.mean(axis=0), compute_uv=False).max(initial=0)) / len(draws) ** 0.5

    def flip_gains(self, positions: np.ndarray, log_factors: np.ndarray) -> np.ndarray:
        """For each position and gate, the approximate log odds of the gate's other state against its present one."""
        odds = log_factors + self.odds + positions @ self.odds_slopes
        return np.where(self.gates.are_open(positions), -odds, odds)

    def pair_benefits(self, position: np.ndarray) -> np.ndarray:
        """For each pair of gates, how much likelier it is to flip both at once than to get there by way of one."""
        gates, positions = self.gates, np.tile(position, (len(self.odds) + 1, 1))
        places = np.arange(len(self.odds)), gates.switches
        positions[places] = gates.opened + gates.closed - positions[places]
        gains = self.flip_gains(positions, self.at(gates.are_open(positions)).log_factors)
        first, both = gains[-1], gains[-1, :, None] + gains[:-1]
        return np.triu(np.exp(np.minimum(both, 0)) - np.exp(np.maximum.outer(first, first).clip(max=0)), 1).clip(0)

    @cached_property
    def _leaked(self) -> tuple[np.ndarray, np.ndarray]:
        """The prior mean and variance of what closed gates let through."""
        return self.gates.leak @ self.gates.prior_mean, np.square(self.gates.leak * self.gates.prior_sd).sum(axis=1)

    @cached_property
    def _ownership(self) -> np.ndarray:
        return np.eye(len(self.odds))[self.gates.owners]


def _log_evidence(precision: np.ndarray, pull: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The log mean of exp(pull b - precision b² / 2) for a normal b."""
    spread = 1 + variance * precision
    return ((variance * pull**2 + mean * (2 * pull - precision * mean)) / spread - np.log(spread)) / 2


@np.errstate(all="ignore")
def fit_gated_normals(target: Target, gradient: Gradient, gates: Gates, draws: np.ndarray) -> GatedNormals:
    """The approximations that suit some draws, which may be in any states. A poor fit costs only speed."""
    smooth, own, rng = ~coordinate_ranges(target)[0], gates.coefficients, np.random.default_rng(0)
    points = gates.with_all_open(draws)
    heights, slopes = gradient.at_rows(points)
    points, slopes = points[np.isfinite(heights)], slopes[np.isfinite(heights)]
    sds = np.where(smooth, np.square(slopes).mean(axis=0) ** -0.5, 0)
    # A coefficient whose gate was closed in all the draws may have next to no slope.
    sds = np.minimum(sds, np.where(np.isin(np.arange(target.size), own), 10 * draws.std(axis=0), np.inf))
    sds = np.where(np.isinf(sds), draws.std(axis=0), sds)
    if not (len(points) and np.isfinite(sds).all() and sds[smooth].all()):
        raise SamplerFailed("the chains did not reach a region where the density has a slope")
    # Off the very 0 of a closed gate, where a Laplace prior has its kink.
    chosen = points[np.linspace(0, len(points) - 1, budgets.GATE_CURVATURE_POINTS).astype(int)]
    chosen += sds * rng.normal(0, 0.01, chosen.shape)
    times = _curvature_product(gradient, chosen, sds)
    odds, odds_slopes = _prior_odds(gradient, gates, chosen)
    common, is_effect = np.setdiff1d(short_blocks(target), own), effect_places(target)

    # From here on each coordinate is in units of its conditional sd.
    moves = 1.0 * (np.concatenate([own, common])[:, None] == np.arange(target.size))
    moves -= _solved(lambda rows: times(rows) * is_effect, times(moves) * is_effect)
    curvature, count = moves @ times(moves).T, len(own)
    if not np.isfinite(curvature).all():
        raise SamplerFailed("the curvature of the density could not be measured")
    common_root = principal_curvatures(curvature[count:, count:], 1e-12).whiten(np.eye(len(common)))
    common_axes = common_root.T @ moves[count:]
    coupling = curvature[:count, count:] @ common_root
    moves = (moves[:count] - coupling @ common_axes) * sds / sds[own, None]
    marginal = principal_curvatures(curvature[:count, :count] - coupling @ coupling.T, 1e-12)
    # Without the prior's part, which is the same whether a gate is open or closed.
    precision = marginal.directions * marginal.sizes @ marginal.directions.T / np.outer(sds[own], sds[own])
    precision, centre = precision - np.diag(gates.prior_sd**-2), points[:, own].mean(axis=0)
    pull = moves @ slopes.mean(axis=0) + precision @ centre + (centre - gates.prior_mean) / gates.prior_sd**2
    moves[:, own] = 0
    return GatedNormals(gates, precision, pull, moves, common_axes * sds, sds * is_effect, odds, odds_slopes)


def _curvature_product(gradient: Gradient, points: np.ndarray, sds: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function that multiplies rows by the mean curvature at the points, in units of `sds`."""
    heights, slopes = gradient.at_rows(points)

    def times(rows: np.ndarray) -> np.ndarray:
        products = np.zeros_like(rows)
        for row, product in zip(rows, products, strict=True):
            if step := np.abs(row).max() / _DIFFERENCE:
                its_heights, beside = gradient.at_rows(points + sds * row / step)
                product += sds * step * (slopes - beside)[np.isfinite(heights + its_heights)].sum(axis=0) / len(points)
        return products

    return times


def _solved(times: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Each row times the inverse of a matrix that is known by its products: conjugate gradients, for all at once."""
    solution, residual, direction = np.zeros_like(rows), rows.copy(), rows.copy()
    size = np.vecdot(rows, rows)
    enough = size * budgets.EFFECTS_RESIDUAL**2
    for _ in range(budgets.EFFECTS_STEPS):
        product = times(direction)
        bend = np.vecdot(direction, product)
        length = np.where(bend > 0, size / bend, 0)[:, None]
        solution += length * direction
        residual -= length * product
        size, before = np.vecdot(residual, residual), size
        going = (size > enough) & (bend > 0)
        direction = np.where(going[:, None], residual + (size / before)[:, None] * direction, 0)
    return solution


def _prior_odds(gradient: Gradient, gates: Gates, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The prior log odds that each gate is open, as a constant and slopes: it may be linear in a shared logit."""
    odds, odds_slopes = np.zeros(len(gates.switches)), np.zeros((points.shape[1], len(gates.switches)))
    for number, switch in enumerate(gates.switches):
        pair = np.tile(points[0], (2, 1))
        pair[:, gates.coefficients[gates.owners == number]], pair[1, switch] = 0, gates.closed[number]
        heights, slopes = gradient.at_rows(pair)
        if np.isfinite(heights).all():
            odds_slopes[:, number] = (slopes[0] - slopes[1]).round(6)
            odds_slopes[gates.coefficients, number] = 0
            odds[number] = heights[0] - heights[1] - points[0] @ odds_slopes[:, number]
    return odds, odds_slopes
