"""The posterior that sampling gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from specrunner.backends.mcmc import datatree as export
from specrunner.backends.mcmc.cache import Arrays
from specrunner.backends.mcmc.checks.power_tails import power_tails
from specrunner.backends.mcmc.samplers.nuts import Settings
from specrunner.backends.mcmc.target.density import Target
from specrunner.errors import NoAnswer
from specrunner.graph.nodes import Node
from specrunner.model.records import Model
from specrunner.posterior import from_draws as drawn
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Measured


@dataclass(eq=False)
class Sampled(Posterior):
    """`run` has the `position` of each chain at each draw, and the sampler's statistics."""

    model: Model
    target: Target
    settings: Settings
    run: Arrays
    advice: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.method, self.why, self.seed = "mcmc", (), self.settings.seed
        self.chains, self.draw_count = self.settings.chains, self.settings.chains * self.settings.draws

    def stream(self, nodes: Sequence[Node], count: int | None = None) -> Iterator[list[np.ndarray]]:
        positions, settings = self.run["position"], self.settings
        if count is not None and count < self.draw_count:
            each = max(1, count // settings.chains)
            positions = positions[:, np.arange(each) * settings.draws // each]
        flat = positions.reshape(positions.shape[0] * positions.shape[1], -1)[: count or None]
        conditionals, rng = self.target.conditionals, np.random.default_rng([self.seed, 1])
        resolved = [conditionals.resolve(node) for node in nodes]
        return conditionals.complete(resolved, self.target.bindings(flat), len(flat), rng)

    def log_evidence(self) -> Measured:
        raise NoAnswer("MCMC gives draws from the posterior, but not the evidence. Compare models by LOO instead.")

    def convergence(self, f: Node) -> drawn.Convergence:
        return drawn.convergence(self, f)

    @property
    def divergences(self) -> int:
        """A path that stops at the edge of what the model allows is turned back, and has not diverged."""
        if "diverging" not in self.run:
            return 0
        return int((self.run["diverging"] & ~(self.run["at_wall"] & bool(self.target.joint.constraints))).sum())

    @cached_property
    def power_tails(self) -> dict[Node, tuple[float, float, float]]:
        return power_tails(self.model, self)

    def to_datatree(self) -> Any:
        """The draws as ArviZ takes them."""
        return export.datatree(export.groups_of(self.model, self, self.run))

    def write_draws(self, path: Path) -> None:
        export.write_netcdf(export.groups_of(self.model, self, self.run), path)
