"""Chains for a model with switches, such as the indicators of variable selection.

A switch that flips while the coefficients stand still is nearly always refused. Here they move with it: each state has
a frame, and a jump keeps the place within the frame. HMC moves within a state. Every move has Metropolis's test, so the
draws do not depend on how good the frames are.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from specrunner.backends.mcmc.cache import Arrays
from specrunner.backends.mcmc.compiler.gradient import Gradient
from specrunner.backends.mcmc.samplers.modes import modes_from
from specrunner.backends.mcmc.samplers.nuts import SamplerFailed, Settings
from specrunner.backends.mcmc.samplers.state_approximations import Frame, frame_from
from specrunner.backends.mcmc.target.density import Target

type State = tuple[int, ...]

# Frames are made until they hold this many numbers or have cost this much work; later states borrow the best one.
_FRAME_VALUES, _FRAME_WORK, _MOST_FRAMES = 20_000_000, 5e10, 20_000
_PATH_LENGTH, _MOST_LEAPS, _DIVERGENCE = 1.5, 40, 1000
_TABLE_JUMPS, _TABLE_POWER = 2, 0.8
_NOTICEABLE_SHARE = 0.02


@dataclass
class _Chain:
    state: State
    frame: Frame
    z: np.ndarray
    height: float
    rng: np.random.Generator
    step_size: float = 0.5

    @property
    def position(self) -> np.ndarray:
        return self.frame.centre + self.z @ self.frame.axes


class _Space:
    """The states, with the frames of those that have been proposed. Once made, a frame never changes."""

    def __init__(self, target: Target, gradient: Gradient, starts: np.ndarray) -> None:
        self.gradient, self.starts, self.frames = gradient, starts, dict[State, Frame]()
        symbols = [node.symbol for node in target.free for _ in range(node.size)]
        self.discrete = np.array([symbol.discrete for symbol in symbols])
        self.ranges = [(int(symbol.low), int(symbol.high)) for symbol in symbols if symbol.discrete]
        self.unit_axes = np.eye(target.size)[~self.discrete]
        cost = 20 * target.size * target.structure.work
        self.room = min(_MOST_FRAMES, _FRAME_VALUES / target.size**2, max(_FRAME_WORK / cost, 16))
        self.borrowed: Frame | None = None

    def frame(self, state: State, near: Frame) -> Frame:
        if found := self.frames.get(state):
            return found
        if len(self.frames) >= self.room:
            near = self.borrowed = self.borrowed or self.frames[self.best()]
        guesses = np.vstack([near.centre, self.starts])
        guesses[:, self.discrete] = state
        if self.borrowed:
            return Frame(guesses[0], near.axes, near.log_volume, -math.inf)
        # An unknown that only a vague prior held in the last state may be at an impossible value for this one.
        best = int(self.gradient.at_rows(guesses)[0].argmax())
        found = frame_from(self.gradient, guesses[best].copy(), self.unit_axes if best else near.axes)
        return self.frames.setdefault(state, found)

    def best(self) -> State:
        return max(self.frames, key=lambda state: self.frames[state].log_mass)

    def begin(self, start: np.ndarray, rng: np.random.Generator) -> _Chain:
        state = tuple(start[self.discrete].astype(int).tolist())
        frame = self.frame(state, Frame(start, self.unit_axes, 0, 0))
        z = rng.standard_normal(len(frame.axes))
        for shrunk in (z, z / 10, 0 * z):
            if math.isfinite(height := self.gradient(frame.centre + shrunk @ frame.axes)[0]):
                return _Chain(state, frame, shrunk, height, rng)
        raise SamplerFailed("no possible point was found to start from")

    def jump(self, chain: _Chain, state: State, threshold: float) -> None:
        """Go to the state if the log of Metropolis's ratio is above the threshold."""
        frame = self.frame(state, chain.frame)
        height = self.gradient.height(frame.centre + chain.z @ frame.axes)
        if height + frame.log_volume - chain.height - chain.frame.log_volume > threshold:
            chain.state, chain.frame, chain.height = state, frame, height

    def sweep(self, chain: _Chain) -> None:
        """Change each element in turn, and then two at once, so that one predictor can stand in for another."""
        count = len(self.ranges)
        pair = set(chain.rng.integers(count, size=2).tolist())
        shares, thresholds = chain.rng.random(count + 1).tolist(), (-chain.rng.standard_exponential(count + 1)).tolist()
        for places, share, threshold in zip([*zip(range(count)), pair], shares, thresholds, strict=True):
            # Without a chance of staying, a switch that the data ignore would flip like a clock.
            if share < 0.1:
                continue
            state = list(chain.state)
            for place in places:
                # Steps of every size, as likely down as up, with the values in a ring.
                low, high = self.ranges[place]
                reach = (share - 0.55) / 0.45
                step = int(math.copysign(((high - low + 1) / 2 + 1) ** abs(reach), reach))
                state[place] = low + (state[place] - low + step) % (high - low + 1)
            self.jump(chain, tuple(state), threshold)

    def glide(self, chain: _Chain) -> tuple[float, bool]:
        """One path of HMC within the state: the chance of accepting it, and whether it diverged."""
        centre, axes, z, rng = chain.frame.centre, chain.frame.axes, chain.z, chain.rng
        step, momentum = chain.step_size * (0.6 + 0.6 * rng.random()), rng.standard_normal(len(z))
        height, slope = self.gradient(chain.position)
        before, force = height - momentum @ momentum / 2, axes @ slope * (step / 2)
        for _ in range(min(_MOST_LEAPS, math.ceil(_PATH_LENGTH / chain.step_size))):
            momentum = momentum + force
            z = z + step * momentum
            height, slope = self.gradient(centre + z @ axes)
            if height == -math.inf:
                return 0.0, False
            momentum += (force := axes @ slope * (step / 2))
        gain = float(height - momentum @ momentum / 2 - before)
        if gain > -rng.standard_exponential():
            chain.z, chain.height = z, height
        return math.exp(min(gain, 0)), gain < -_DIVERGENCE


class _Table:
    """The states known after warmup, from which to propose any at all: that crosses valleys between them."""

    def __init__(self, frames: dict[State, Frame]) -> None:
        masses = np.array([frame.log_mass for frame in frames.values()])
        self.states, self.log_total = list(frames), float(np.logaddexp.reduce(masses))
        self.log_weights = dict(zip(frames, (_TABLE_POWER * masses).tolist(), strict=True))
        self.cumulative = np.cumsum(np.exp(_TABLE_POWER * (masses - self.log_total)))

    def jump(self, space: _Space, chain: _Chain) -> None:
        state = self.states[int(self.cumulative.searchsorted(chain.rng.random() * self.cumulative[-1]))]
        bias = self.log_weights[state] - self.log_weights.get(chain.state, -math.inf)
        space.jump(chain, state, bias - chain.rng.standard_exponential())


@np.errstate(all="ignore")
def jump_chains(
    target: Target, gradient: Gradient, starts: np.ndarray, settings: Settings, report: Callable[[int], None]
) -> Arrays:
    """`starts` has possible points, the best first: one for each chain, and more from which to look for modes."""
    space, rngs = _Space(target, gradient, starts), np.random.default_rng([settings.seed, 2]).spawn(settings.chains)
    chains = [space.begin(start, rng) for start, rng in zip(starts, rngs, strict=False)]
    for done in range(settings.warmup):
        for chain in chains:
            space.sweep(chain)
            surplus = space.glide(chain)[0] - settings.target_accept
            chain.step_size = min(1.0, chain.step_size * math.exp(surplus * 3 / math.sqrt(done + 10)))
        report(done * len(chains))
    _refuse_several_modes(space)
    table, visited, shape = _Table(space.frames), set(), (settings.chains, settings.draws)
    run = {"position": np.empty((*shape, target.size)), "lp": np.empty(shape), "diverging": np.zeros(shape, bool)}
    for done in range(settings.draws):
        for number, chain in enumerate(chains):
            space.sweep(chain)
            for _ in range(_TABLE_JUMPS):
                table.jump(space, chain)
            run["diverging"][number, done] = space.glide(chain)[1]
            run["position"][number, done], run["lp"][number, done] = chain.position, chain.height
            visited.add(chain.state)
        report((settings.warmup + done) * len(chains))
    # All chains share the frames, so R-hat would not show a state that a poor frame had shut out.
    least = table.log_total + math.log(_NOTICEABLE_SHARE)
    likely = {state for state, frame in space.frames.items() if frame.log_mass + frame.headroom > least}
    if likely - visited and math.prod(shape) * _NOTICEABLE_SHARE > 20:
        raise SamplerFailed("a likely state was never visited")
    return run | {"at_wall": np.zeros(shape, bool)}


def _refuse_several_modes(space: _Space) -> None:
    """A frame has one centre, and all chains share it: they would agree, and all miss another peak."""
    position, smooth = space.frames[space.best()].centre.copy(), ~space.discrete

    def density(values: np.ndarray) -> tuple[float, np.ndarray]:
        position[smooth] = values
        height, slope = space.gradient(position)
        return height, slope[smooth]

    points = [point for point in (position[smooth], *space.starts[:, smooth]) if math.isfinite(density(point)[0])]
    if smooth.any() and len(modes_from(density, points)) > 1:
        raise SamplerFailed("the posterior has several modes within one state")
