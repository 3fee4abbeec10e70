"""Chains for many switches, or for switches beside hundreds of group effects. All chains step together.

A jump flips each gate with about the probability that the approximation gives its other state, and carries every
continuous unknown along. HMC moves within a state. Discrete unknowns that are not gates take plain Metropolis steps.
Every move has a Metropolis test, so a poor approximation costs only speed.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.cache import Arrays
from specrunner.backends.mcmc.samplers.gated_normals import GatedNormals, fit_gated_normals
from specrunner.backends.mcmc.samplers.gates import Gates, find_gates
from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.samplers.jumps import stepped
from specrunner.backends.mcmc.samplers.nuts import SamplerFailed, SamplerSettings
from specrunner.backends.mcmc.samplers.within_state import coordinate_ranges, pilot_draws, refuse_several_modes
from specrunner.backends.mcmc.target.density import Target


class _Chains:
    """The positions of all chains, with the approximations of their states, and the moves between positions."""

    def __init__(
        self, target: Target, gradient: Gradient, normals: GatedNormals, starts: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.gradient, self.gates, self.rng, self.position = gradient, normals.gates, rng, starts.copy()
        self.height, self.slope = gradient.at_rows(starts)
        discrete, self.low, self.high = coordinate_ranges(target)
        self.plain = np.setdiff1d(np.flatnonzero(discrete), self.gates.switches)
        self.has_continuous, self.path_length = not discrete.all(), budgets.HMC_PATH_LENGTH
        self.step_size, self.boldness, self.jumps, self.gradients = 0.3, 1.0, 1, 0
        self.use(normals, starts)

    def use(self, normals: GatedNormals, draws: np.ndarray) -> None:
        """Take up an approximation, and the pairs of gates that are worth flipping together at some of the draws."""
        self.normals, self.states = normals, normals.at(self.gates.are_open(self.position))
        count = min(budgets.PAIRING_STATES, budgets.PAIRING_CELLS // (len(self.gates.owners) ** 3 + 1))
        some = draws[self.rng.integers(len(draws), size=count)]
        benefits = np.nan_to_num(sum(map(normals.pair_benefits, some), np.zeros(2 * normals.odds.shape))) / max(
            count, 1
        )
        self.pairs = np.argwhere(benefits > budgets.LEAST_PAIR_BENEFIT)
        self.pair_weights = np.sqrt(benefits[*self.pairs.T]).cumsum()

    def flip_chances(self, position: np.ndarray, log_factors: np.ndarray) -> np.ndarray:
        """For each gate, the approximate probability of its other state."""
        return 1 / (1 + np.exp(-self.normals.flip_gains(position, log_factors)))

    def informed_jump(self) -> float:
        """Propose to flip several gates at once, each by its chance. Returns the mean probability of acceptance."""

        def chances(position: np.ndarray, log_factors: np.ndarray) -> np.ndarray:
            least = budgets.UNLIKELY_FLIPS / len(self.gates.switches)
            return self.boldness * np.fmin(np.fmax(self.flip_chances(position, log_factors), least), 0.95)

        there = chances(self.position, self.states.log_factors)
        flips = self.rng.random(there.shape) < there

        def log_ratio(position: np.ndarray, log_factors: np.ndarray) -> np.ndarray:
            back = chances(position, log_factors)
            return np.log(np.where(flips, back / there, (1 - back) / (1 - there))).sum(axis=1)

        return self.jump(flips, log_ratio) if flips.any() else 1.0

    def single_jump(self) -> None:
        """Propose to flip one gate, chosen by its chance. That gets out of states in which gates interact."""

        def shares(position: np.ndarray, log_factors: np.ndarray) -> np.ndarray:
            chances = np.fmax(self.flip_chances(position, log_factors), 1e-6)
            return chances / chances.sum(axis=1, keepdims=True)

        there = shares(self.position, self.states.log_factors)
        race = self.rng.standard_exponential(there.shape) / there
        flips = race == race.min(axis=1, keepdims=True)
        self.jump(flips, lambda position, log_factors: np.log(shares(position, log_factors)[flips] / there[flips]))

    def paired_jump(self) -> None:
        """Propose to flip two gates, so that predictors can swap or enter together."""
        flips = np.zeros((len(self.position), len(self.gates.switches)), bool)
        chosen = self.pair_weights.searchsorted(self.rng.random(len(flips)) * self.pair_weights[-1])
        np.put_along_axis(flips, self.pairs[chosen], True, axis=1)
        self.jump(flips, lambda position, log_factors: 0.0)

    def jump(self, flips: np.ndarray, log_ratio: Callable[[np.ndarray, np.ndarray], np.ndarray | float]) -> float:
        """Propose these flips at the same standardised position. `log_ratio` is of the way back to the way there."""
        gates, old, own = self.gates, self.states, self.gates.coefficients
        are_open = gates.are_open(self.position) ^ flips
        new, before = self.normals.at(are_open), self.position[:, own]
        after = new.mean + np.vecmat(np.vecmat(before - old.mean, old.root), new.axes)
        position = self.position + (np.matvec(new.gains, after) - np.matvec(old.gains, before)) @ self.normals.followers
        position[:, own], position[:, gates.switches] = after, np.where(are_open, gates.opened, gates.closed)
        bonus = new.log_volume - old.log_volume + log_ratio(position, new.log_factors)
        accepted, chance = self._tested(position, *self._evaluated(position), bonus)
        for kept, proposed in zip(old, new, strict=True):
            kept[accepted] = proposed[accepted]
        return chance

    def plain_steps(self) -> None:
        """Propose a step of each discrete unknown that is not a gate, and then of two at once."""
        for places in [*self.plain[:, None], np.unique(self.rng.choice(self.plain, 2))]:
            position = self.position.copy()
            for row, uniforms in zip(position, self.rng.random((len(position), len(places))).tolist(), strict=True):
                for place, uniform in zip(places, uniforms, strict=True):
                    row[place] = stepped(row[place], self.low[place], self.high[place], uniform)
            self._tested(position, *self._evaluated(position), 0.0)

    def hmc_step(self) -> tuple[float, np.ndarray]:
        """Move within the states. Returns the mean probability of acceptance, and which paths diverged."""
        normals, own, count = self.normals, self.gates.coefficients, len(self.gates.coefficients)
        shared = np.concatenate([normals.followers, normals.common_axes])
        axes, effects = self.states.axes, self.states.axes @ self.states.gains.mT
        step = self.step_size * self.rng.uniform(0.7, 1.1)
        length = self.path_length * self.rng.uniform(0.7, 1.8)

        def forces(slope: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            dense = slope @ shared.T
            dense[:, :count] = np.matvec(effects, dense[:, :count]) + np.matvec(axes, slope[:, own])
            return step * dense, step * normals.effect_sds * slope

        position, height, slope = self.position.copy(), self.height, self.slope
        dense, diagonal = self.rng.standard_normal((len(position), len(shared))), self.rng.standard_normal(slope.shape)
        before, lowest = np.vecdot(dense, dense) + np.vecdot(diagonal, diagonal), height.copy()
        dense_force, diagonal_force = forces(slope)
        dense, diagonal = dense - dense_force / 2, diagonal - diagonal_force / 2
        for _ in range(min(budgets.HMC_LEAPFROG_STEPS, math.ceil(length / self.step_size))):
            dense += dense_force
            diagonal += diagonal_force
            move = np.concatenate([np.vecmat(dense[:, :count], effects), dense[:, count:]], axis=1) @ shared
            move[:, own] = np.vecmat(dense[:, :count], axes)
            position += step * (move + normals.effect_sds * diagonal)
            height, slope = self._evaluated(position)
            np.minimum(lowest, height, out=lowest, where=np.isfinite(height))
            dense_force, diagonal_force = forces(slope)
        dense, diagonal = dense + dense_force / 2, diagonal + diagonal_force / 2
        bonus = (before - np.vecdot(dense, dense) - np.vecdot(diagonal, diagonal)) / 2
        # A path that only ran into a wall is refused, but has not diverged.
        gain = np.fmin(lowest + before / 2, np.where(np.isfinite(height), height + bonus, np.nan)) - self.height
        diverged = gain < -budgets.HMC_DIVERGENT_ENERGY
        return self._tested(position, height, slope, bonus)[1], diverged

    def _evaluated(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.gradients += len(position)
        return self.gradient.at_rows(position)

    def _tested(
        self, position: np.ndarray, height: np.ndarray, slope: np.ndarray, bonus: np.ndarray | float
    ) -> tuple[np.ndarray, float]:
        """Metropolis's test of a proposal for each chain. Returns which were accepted, and the mean chance of that."""
        chances = np.fmax(np.exp(np.minimum(height - self.height + bonus, 0)), 0)
        accepted = np.flatnonzero(self.rng.random(len(chances)) < chances)
        for kept, proposed in ((self.position, position), (self.height, height), (self.slope, slope)):
            kept[accepted] = proposed[accepted]
        return accepted, float(chances.mean())

    def sweep(self) -> tuple[float, float, np.ndarray]:
        """Every kind of move in turn. Returns how often jumps and HMC are accepted, and which paths diverged."""
        jumped = [self.informed_jump() for _ in range(self.jumps)] if len(self.gates.switches) else [1.0]
        if len(self.gates.switches) > 1:
            self.single_jump()
        if len(self.pairs):
            self.paired_jump()
        if len(self.plain):
            self.plain_steps()
        return sum(jumped) / len(jumped), *(self.hmc_step() if self.has_continuous else (1.0, np.array(False)))


@np.errstate(all="ignore")
def gated_chains(
    target: Target, gradient: Gradient, starts: np.ndarray, settings: SamplerSettings, report: Callable[[int], None]
) -> Arrays:
    """The `position` and statistics of each draw, by chain, and the count of `gradients`.

    `starts` is as for `jump_chains`. Unless the target is the last resort, in which all that can be summed is summed,
    some discrete unknown must be a gate; and all of them if the model is small enough for `jump_chains`.
    """
    rng, smooth = np.random.default_rng([settings.seed, 2]), ~coordinate_ranges(target)[0]
    gates = find_gates(target, gradient, starts[0], rng)
    small = smooth.sum() <= budgets.JUMP_COORDINATES
    if target.plan.jumping and len(gates.switches) < (np.sum(~smooth) if small else 1):
        raise SamplerFailed("too few of the discrete unknowns are gates")
    pilots = [
        pilot_draws(gradient, start, smooth, replace(settings, seed=int(rng.integers(2**32))))
        for start in _opened_starts(target, gradient, gates, starts[: settings.chains], rng)
    ]
    if target.plan.jumping and small:
        refuse_several_modes(gradient, pilots[0][-1], starts, smooth)
    normals = fit_gated_normals(target, gradient, gates, np.concatenate(pilots))
    chains = _Chains(target, gradient, normals, np.array([draws[-1] for draws in pilots]), rng)
    _warm_up(target, chains, settings, report)
    shape, expected_flips = (settings.chains, settings.draws), np.zeros(len(gates.switches))
    run = {"position": np.empty((*shape, target.size)), "lp": np.empty(shape), "diverging": np.zeros(shape, bool)}
    for done in range(settings.draws):
        run["diverging"][:, done] = chains.sweep()[2]
        run["position"][:, done], run["lp"][:, done] = chains.position, chains.height
        expected_flips += chains.flip_chances(chains.position, chains.states.log_factors).sum(axis=0)
        report((settings.warmup + done) * settings.chains)
    # All chains share the approximation, so R-hat would not show a gate that a poor one had kept from moving.
    still = np.ptp(run["position"][..., gates.switches], axis=(0, 1)) == 0
    if (expected_flips[still] > max(20, budgets.NOTICEABLE_STATE_SHARE * math.prod(shape))).any():
        raise SamplerFailed("a likely state was never visited")
    return run | {"gradients": np.array(chains.gradients)}


def _opened_starts(
    target: Target, gradient: Gradient, gates: Gates, starts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The starts with every gate open, and other switches at each of their values in turn, where that is possible."""
    opened = gates.with_all_open(starts)
    # NUTS cannot start where a slope is exactly 0.
    opened[:, gates.coefficients] += rng.normal(0, 1e-3 * np.minimum(gates.prior_sd, 1))
    discrete, low, high = coordinate_ranges(target)
    # Such a switch may never move, and R-hat would not show that if all chains began alike.
    for place in np.setdiff1d(np.flatnonzero(discrete & (high - low < budgets.SWITCH_STATES)), gates.switches):
        spread = opened.copy()
        spread[:, place] = low[place] + rng.permutation(len(starts)) % (high[place] - low[place] + 1)
        opened = np.where(np.isfinite(gradient.at_rows(spread)[0])[:, None], spread, opened)
    return np.where(np.isfinite(gradient.at_rows(opened)[0])[:, None], opened, starts)


def _warm_up(target: Target, chains: _Chains, settings: SamplerSettings, report: Callable[[int], None]) -> None:
    """Run the chains while their steps, their jumps and the approximation are tuned."""
    if len(chains.gates.switches):
        # Every other chain opens its gates one by one from none, so that R-hat can show a valley between states.
        flips = chains.gates.are_open(chains.position) & (np.arange(settings.chains) % 2 == 1)[:, None]
        chains.jump(flips, lambda position, log_factors: math.inf)
        for _ in range(10):
            chains.informed_jump()
    refits = {round(share * settings.warmup) for share in budgets.GATE_REFITS}
    recent, accepted = [], 1.0
    for done in range(1, settings.warmup + 1):
        jumped, moved, _ = chains.sweep()
        recent.append(chains.position.copy())
        rate, accepted = 3 / math.sqrt(done + 10), 0.98 * accepted + 0.02 * jumped
        chains.step_size = min(1.0, chains.step_size * math.exp(rate * (moved - settings.target_accept)))
        chains.boldness = np.clip(chains.boldness * math.exp(rate * (jumped - budgets.JUMP_ACCEPTANCE)), 0.1, 1)
        if done in refits and len(recent) > budgets.PILOT_DRAWS:
            draws, recent = np.concatenate(recent[len(recent) // 3 :]), []
            chains.use(fit_gated_normals(target, chains.gradient, chains.gates, draws), draws)
        report(done * settings.chains)
    if len(recent) > budgets.PILOT_DRAWS:
        # A variance that the data say little of is much wider than its curvature suggests.
        spread = chains.normals.widest_spread(np.concatenate(recent))
        chains.path_length *= np.clip(spread, 1, budgets.LONGEST_PATH_FACTOR)
    chains.jumps = int(np.clip(round(0.8 / (accepted * chains.boldness + 1e-9)), 1, budgets.MOST_JUMPS_PER_DRAW))
