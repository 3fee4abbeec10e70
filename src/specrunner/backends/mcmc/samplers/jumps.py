"""Chains for a model with switches, such as the indicators of variable selection.

A switch that flips while the coefficients stand still is nearly always refused. Here they move with it, as in Green's
automatic reversible jump: each state has a normal approximation, and a jump keeps the standardised position z. HMC
moves within a state. Every move has a Metropolis test, so poor approximations cost only speed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.cache import Arrays
from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.samplers.nuts import SamplerFailed, SamplerSettings
from specrunner.backends.mcmc.samplers.state_approximations import StateNormal, fit_state_normal
from specrunner.backends.mcmc.samplers.within_state import coordinate_ranges, refuse_several_modes
from specrunner.backends.mcmc.target.density import Target

type State = tuple[int, ...]


def stepped(value: int, low: int, high: int, uniform: float) -> int:
    """A proposal from a uniform draw: steps of every size, as likely down as up, with the values in a ring."""
    # Without a chance of staying, a switch that the data ignore would flip like a clock.
    if uniform < 0.1:
        return value
    reach = (uniform - 0.55) / 0.45
    step = int(math.copysign(((high - low + 1) / 2 + 1) ** abs(reach), reach))
    return low + (value - low + step) % (high - low + 1)


@dataclass
class _Chain:
    state: State
    normal: StateNormal
    z: np.ndarray
    log_density: float
    rng: np.random.Generator
    step_size: float = 0.5

    @property
    def position(self) -> np.ndarray:
        return self.normal.centre + self.z @ self.normal.axes


class _StateSpace:
    """The discrete states, with a normal approximation for each that has been proposed. Once made, none changes."""

    def __init__(self, target: Target, gradient: Gradient, starts: np.ndarray) -> None:
        self.gradient, self.starts, self.normals = gradient, starts, dict[State, StateNormal]()
        self.discrete, *bounds = coordinate_ranges(target)
        self.ranges = np.transpose(bounds)[self.discrete].astype(int).tolist()
        self.unit_axes = np.eye(target.size)[~self.discrete]
        cost = 20 * target.size * target.structure.work
        by_memory, by_work = budgets.JUMP_APPROXIMATION_VALUES / target.size**2, budgets.JUMP_APPROXIMATION_WORK / cost
        self.capacity = min(budgets.JUMP_APPROXIMATIONS, by_memory, max(by_work, 16))
        self.borrowed: StateNormal | None = None

    def approximation(self, state: State, near: StateNormal) -> StateNormal:
        """The state's approximation, fitted from the `near` one if it is new. At capacity, the best state's."""
        if state in self.normals:
            return self.normals[state]
        if len(self.normals) >= self.capacity:
            near = self.borrowed = self.borrowed or self.normals[self.best()]
        guesses = np.vstack([near.centre, self.starts])
        guesses[:, self.discrete] = state
        if self.borrowed:
            return StateNormal(guesses[0], near.axes, near.log_volume, -math.inf)
        # An unknown that only a vague prior held in the last state may be at an impossible value for this one.
        best = int(self.gradient.at_rows(guesses)[0].argmax())
        self.normals[state] = fit_state_normal(
            self.gradient, guesses[best].copy(), self.unit_axes if best else near.axes
        )
        return self.normals[state]

    def best(self) -> State:
        return max(self.normals, key=lambda state: self.normals[state].log_mass)

    def start_chain(self, start: np.ndarray, rng: np.random.Generator) -> _Chain:
        state = tuple(start[self.discrete].astype(int).tolist())
        normal = self.approximation(state, StateNormal(start, self.unit_axes, 0, 0))
        z = rng.standard_normal(len(normal.axes))
        for shrunk in (z, z / 10, 0 * z):
            log_density = self.gradient(normal.centre + shrunk @ normal.axes)[0]
            if math.isfinite(log_density):
                return _Chain(state, normal, shrunk, log_density, rng)
        raise SamplerFailed("no possible point was found to start from")

    def jump(self, chain: _Chain, state: State, threshold: float) -> None:
        """Go to the state if the log of Metropolis's ratio is above the threshold."""
        normal = self.approximation(state, chain.normal)
        log_density = self.gradient.height(normal.centre + chain.z @ normal.axes)
        if log_density + normal.log_volume - chain.log_density - chain.normal.log_volume > threshold:
            chain.state, chain.normal, chain.log_density = state, normal, log_density

    def sweep(self, chain: _Chain) -> None:
        """Propose a change to each element in turn, and then to two at once, so that predictors can swap."""
        count = len(self.ranges)
        pair = set(chain.rng.integers(count, size=2).tolist())
        uniforms = chain.rng.random(count + 1).tolist()
        thresholds = (-chain.rng.standard_exponential(count + 1)).tolist()
        for places, uniform, threshold in zip([*({i} for i in range(count)), pair], uniforms, thresholds, strict=True):
            state = list(chain.state)
            for place in places:
                low, high = self.ranges[place]
                state[place] = stepped(state[place], low, high, uniform)
            if tuple(state) != chain.state:
                self.jump(chain, tuple(state), threshold)

    def hmc_step(self, chain: _Chain) -> tuple[float, bool]:
        """Move the chain within its state. Returns the probability of acceptance, and whether the path diverged."""
        centre, axes, z, rng = chain.normal.centre, chain.normal.axes, chain.z, chain.rng
        step, momentum = chain.step_size * (0.6 + 0.6 * rng.random()), rng.standard_normal(len(z))
        log_density, slope = self.gradient(chain.position)
        before, force = log_density - momentum @ momentum / 2, axes @ slope * (step / 2)
        for _ in range(min(budgets.HMC_LEAPFROG_STEPS, math.ceil(budgets.HMC_PATH_LENGTH / chain.step_size))):
            momentum = momentum + force
            z = z + step * momentum
            log_density, slope = self.gradient(centre + z @ axes)
            if log_density == -math.inf:
                return 0.0, False
            force = axes @ slope * (step / 2)
            momentum += force
        gain = float(log_density - momentum @ momentum / 2 - before)
        if gain > -rng.standard_exponential():
            chain.z, chain.log_density = z, log_density
        return math.exp(min(gain, 0)), gain < -budgets.HMC_DIVERGENT_ENERGY


class _IndependenceProposal:
    """Proposes any state that was known after warmup, by its approximate mass, and so crosses valleys between them."""

    def __init__(self, normals: dict[State, StateNormal]) -> None:
        masses = np.array([normal.log_mass for normal in normals.values()])
        self.states, self.log_total = list(normals), float(np.logaddexp.reduce(masses))
        self.log_weights = dict(zip(normals, (budgets.INDEPENDENCE_TEMPERING * masses).tolist(), strict=True))
        self.cumulative = np.cumsum(np.exp(budgets.INDEPENDENCE_TEMPERING * (masses - self.log_total)))

    def jump(self, space: _StateSpace, chain: _Chain) -> None:
        state = self.states[int(self.cumulative.searchsorted(chain.rng.random() * self.cumulative[-1]))]
        bias = self.log_weights[state] - self.log_weights.get(chain.state, -math.inf)
        space.jump(chain, state, bias - chain.rng.standard_exponential())


@np.errstate(all="ignore")
def jump_chains(
    target: Target, gradient: Gradient, starts: np.ndarray, settings: SamplerSettings, report: Callable[[int], None]
) -> Arrays:
    """The `position` and statistics of each draw, by chain, and about how many `gradients` they took.

    `starts` has possible points, the best first: one for each chain, and more from which to look for modes.
    """
    space = _StateSpace(target, gradient, starts)
    rngs = np.random.default_rng([settings.seed, 2]).spawn(settings.chains)
    chains = [space.start_chain(start, rng) for start, rng in zip(starts, rngs, strict=False)]
    for done in range(settings.warmup):
        for chain in chains:
            space.sweep(chain)
            surplus = space.hmc_step(chain)[0] - settings.target_accept
            chain.step_size = min(1.0, chain.step_size * math.exp(surplus * 3 / math.sqrt(done + 10)))
        report(done * len(chains))
    refuse_several_modes(gradient, space.normals[space.best()].centre, starts, ~space.discrete)
    proposal, visited, shape = _IndependenceProposal(space.normals), set(), (settings.chains, settings.draws)
    run = {"position": np.empty((*shape, target.size)), "lp": np.empty(shape), "diverging": np.zeros(shape, bool)}
    for done in range(settings.draws):
        for number, chain in enumerate(chains):
            space.sweep(chain)
            for _ in range(budgets.INDEPENDENCE_JUMPS):
                proposal.jump(space, chain)
            run["diverging"][number, done] = space.hmc_step(chain)[1]
            run["position"][number, done], run["lp"][number, done] = chain.position, chain.log_density
            visited.add(chain.state)
        report((settings.warmup + done) * len(chains))
    # All chains share the approximations, so R-hat would not show a state that a poor one had shut out.
    least = proposal.log_total + math.log(budgets.NOTICEABLE_STATE_SHARE)
    likely = {state for state, normal in space.normals.items() if normal.log_mass + normal.headroom > least}
    if likely - visited and math.prod(shape) * budgets.NOTICEABLE_STATE_SHARE > 20:
        raise SamplerFailed("a likely state was never visited")
    return run | {"gradients": np.array(settings.iterations * (8 + len(space.ranges)))}
