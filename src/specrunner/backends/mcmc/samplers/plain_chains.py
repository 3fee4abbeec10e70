"""Chains from `pm.sample` on the plain PyMC model, started at every mode. None of our compiled code is needed."""

import warnings
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import pymc as pm
import pytensor

from specrunner import budgets
from specrunner.backends.mcmc.cache import Arrays, without_numba_cache
from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.samplers.nuts import STATISTICS, SamplerFailed, SamplerSettings
from specrunner.backends.mcmc.samplers.starts import discrete_starts, starts_and_modes
from specrunner.backends.mcmc.target.density import Target
from specrunner.backends.programs.program import program_of
from specrunner.backends.programs.pymc_script import PyMCScript
from specrunner.backends.progress import Progress
from specrunner.backends.pymc.model import built
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.gradient import gradient
from specrunner.graph.nodes import Node
from specrunner.model.records import Model
from specrunner.numerics.peaks import Peak


class _NumPyGradient(Gradient):
    """A target's log density and gradient from the graph itself; by differences where it has no derivative."""

    def __init__(self, target: Target) -> None:
        self.size, self._target = target.size, target
        slopes = gradient(target.density, target.free)
        self._slopes = Evaluator([slopes[node] for node in target.free]) if len(slopes) == len(target.free) else None

    def height(self, position: np.ndarray) -> float:
        height = self._target.log_density_at(position)
        return height if np.isfinite(height) else -np.inf

    @np.errstate(all="ignore")
    def at_rows(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        target, rows = self._target, len(positions)
        if self._slopes:
            slopes = np.hstack([x.reshape(rows, -1) for x in self._slopes.over(target.bindings(positions), rows)])
        else:
            steps = budgets.CENTRAL_DIFFERENCE_STEP * (np.abs(positions) + 1e-4)
            moves = steps[:, None] * np.eye(self.size)
            up, down = (target.log_density((positions[:, None] + m).reshape(-1, self.size)) for m in (moves, -moves))
            slopes = (up - down).reshape(positions.shape) / (2 * steps)
        heights = target.log_density(positions)
        finite = np.isfinite(heights) & np.isfinite(slopes).all(axis=1)
        return np.where(finite, heights, -np.inf), np.where(finite[:, None], slopes, 0)


@frozen
class PlainSampler:
    """Modes are searched for in `posed`, our own form of the model. Draws are positions of the `plain` one."""

    model: Model
    posed: Target
    plain: Target
    numba: bool
    progress: Progress

    @cached_property
    def script(self) -> PyMCScript:
        return PyMCScript(program_of(self.model))

    def chains(self, settings: SamplerSettings) -> Arrays:
        """The `position` and statistics of each draw, the `modes` found and `missed`, and each switch if `stuck`."""
        self.progress("Looking for modes", 0, 0)
        rng, script = np.random.default_rng(settings.seed), self.script
        starts, modes = self._starts(settings.chains, rng)
        self.progress("Compiling", 0, 0)
        drawn, stuck = self._sample(settings, self._values(starts, rng))
        shape = (settings.chains, settings.draws)
        values = {
            variable: drawn.posterior[name].values.reshape(-1, *variable.shape).astype(float)
            for variable, name in script.variables.items()
        }
        originals = Evaluator([script.program.originals[variable] for variable in self.plain.free])
        flat = np.hstack([x.reshape(len(x), -1) for x in originals.over(values, shape[0] * shape[1])])
        run = {name: x.values for name, x in drawn.sample_stats.items() if name in STATISTICS and x.shape == shape}
        return run | {
            "position": flat.reshape(*shape, -1),
            "lp": self.plain.log_density(flat).reshape(shape),
            "stuck": np.array(stuck, bool),
            "modes": np.array(len(modes)),
            "missed": np.array(sum(not self._was_visited(mode, values, rng) for mode in modes) if modes[1:] else 0),
        }

    def _starts(self, chains: int, rng: np.random.Generator) -> tuple[np.ndarray, list[Peak]]:
        target = self.posed
        if not target.free:
            return np.zeros((chains, 0)), []
        if not target.discrete:
            return starts_and_modes(self.model, target, _NumPyGradient(target), chains, rng)
        return discrete_starts(self.model, target, _NumPyGradient(target), chains, rng)[:chains], []

    def _values(self, positions: np.ndarray, rng: np.random.Generator) -> dict[Node, np.ndarray]:
        """The script's unknowns at positions of the posed model. Those that it has summed out are drawn."""
        variables, own = list(self.script.variables), self.script.program.originals
        nodes = [x if x in own else op.arranged(self.model.values[x.symbol.name], x.axes) for x in variables]
        conditionals, given = self.posed.conditionals, self.posed.bindings(positions)
        chunks = conditionals.complete([*map(conditionals.resolve, nodes)], given, len(positions), rng)
        return dict(zip(variables, map(np.concatenate, zip(*chunks, strict=True)), strict=True))

    def _was_visited(self, mode: Peak, draws: dict[Node, np.ndarray], rng: np.random.Generator) -> bool:
        """Whether some draw lies within the range of the mode's normal approximation, in every continuous unknown."""
        offsets = rng.standard_normal((budgets.POINTS_AROUND_MODE, len(mode.point))) @ mode.root.T
        inside = [
            ((near.min(axis=0) <= draws[x]) & (draws[x] <= near.max(axis=0))).reshape(len(draws[x]), -1).all(axis=1)
            for x, near in self._values(mode.point + offsets, rng).items()
            if not x.symbol.discrete
            and not self.posed.conditionals.resolve(x).unknowns & self.posed.conditionals.laws.keys()
        ]
        return bool(np.all(inside, axis=0).any())

    def _sample(self, settings: SamplerSettings, starts: dict[Node, np.ndarray]) -> tuple[Any, list[bool]]:
        """The draws; and for each switch, whether an element never left the value at which all chains started."""
        linker = pytensor.config.linker if self.numba else "cvm" if pytensor.config.cxx else "vm"
        flags, done = pytensor.config.change_flags(linker=linker), count(1)
        with flags, without_numba_cache(), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            model = built(self.script)
            free = {rv.name: rv.dtype for rv in model.free_RVs}
            own = {name: starts[variable] for variable, name in self.script.variables.items() if name in free}
            first = model.initial_point(0) if self.script.switches else {}
            smooth = bool(model.continuous_value_vars)
            try:
                drawn = pm.sample(
                    settings.draws,
                    tune=settings.warmup,
                    chains=settings.chains,
                    cores=1,
                    model=model,
                    nuts_sampler="pymc",
                    init="adapt_diag",
                    initvals=[
                        {n: x[chain].astype(free[n]) for n, x in own.items()} for chain in range(settings.chains)
                    ],
                    var_names=list({*free, *self.script.variables.values()}),
                    random_seed=settings.seed,
                    quiet=True,
                    compute_convergence_checks=False,
                    callback=lambda trace, draw: self.progress("Sampling", next(done), settings.iterations),
                    **({"target_accept": settings.target_accept} if smooth else {}),
                )
            except pm.exceptions.SamplingError as error:
                raise SamplerFailed(str(error).partition("\n")[0]) from error
            except ValueError as error:
                if "Not enough samples" not in str(error):
                    raise
                raise KeyboardInterrupt from None
        # PyMC swallows Ctrl-C, and returns the draws that it has.
        if (drawn.posterior.sizes["chain"], drawn.posterior.sizes["draw"]) != (settings.chains, settings.draws):
            raise KeyboardInterrupt
        return drawn, [(drawn.posterior[n].values == first[n]).all(axis=(0, 1)).any() for n in self.script.switches]
