"""The posterior that sampling gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.cache import Arrays
from specrunner.backends.mcmc.evidence import log_evidence
from specrunner.backends.mcmc.samplers.nuts import STATISTICS, SamplerSettings
from specrunner.backends.mcmc.target.density import Target
from specrunner.backends.mcmc.target.labels import confined_to_order, sorted_positions
from specrunner.backends.mcmc.target.rare_states import rare_state_part
from specrunner.errors import NoAnswer
from specrunner.geometry.tails.moments import MomentTest
from specrunner.graph.axes import element_names
from specrunner.graph.nodes import Node
from specrunner.language.families.family import MATRIX_REGIONS
from specrunner.model.distributions import Mixture, Point
from specrunner.model.distributions.chain import Chain
from specrunner.model.records import Model
from specrunner.model.symmetry import Symmetry
from specrunner.posterior.diagnostics import Mixing, SamplerDiagnostics
from specrunner.posterior.from_draws.moments import convergence
from specrunner.posterior.from_draws.posterior import DrawnPosterior
from specrunner.posterior.from_draws.unreached import carried_beyond_draws
from specrunner.posterior.interface import no_evidence_under
from specrunner.posterior.measured import Measured


@dataclass(eq=False)
class SampledPosterior(DrawnPosterior):
    """A posterior held as chains. `run` has the `position` of each at each draw, and the sampler's statistics.

    The components of the `symmetries` are put in order. If the positions do not allow that, those become empty.
    """

    model: Model
    target: Target
    settings: SamplerSettings
    run: Arrays
    symmetries: Sequence[Symmetry] = ()

    def __post_init__(self) -> None:
        self.method, self.why, self.seed = "mcmc", (), self.settings.seed
        self.chains, self.draw_count = self.settings.chains, self.settings.chains * self.settings.draws
        self.libraries: tuple[str, ...] = ("llvmlite", "nutpie") if self.target.free else ()
        if self.symmetries:
            positions = sorted_positions(self.target, self.symmetries, self.run["position"])
            if positions is None:
                self.symmetries = ()
            else:
                self.run = self.run | {"position": positions}

    def stream(self, nodes: Sequence[Node], count: int | None = None) -> Iterator[list[np.ndarray]]:
        flat, conditionals = self._positions(count), self.target.conditionals
        resolved, values = [conditionals.resolve(node) for node in nodes], self.target.bindings(flat)
        if not set(self._kept).isdisjoint(conditionals.ancestry(resolved)[0]):
            values |= {variable: self._thinned(x, count) for variable, x in self._kept_draws.items()}
            conditionals = replace(conditionals, laws={v: x for v, x in conditionals.laws.items() if v not in values})
        return conditionals.complete(resolved, values, len(flat), np.random.default_rng([self.seed, 1]))

    @cached_property
    def _kept(self) -> list[Node]:
        """The summed unknowns that are drawn only once, since their laws cost as much as the whole density."""
        conditionals = self.target.conditionals
        summed = [v for v in conditionals.laws if v.symbol.discrete and v.symbol.name in self.target.summed]
        kept = [variable for variable in summed if conditionals.ancestry([variable])[0].keys() <= set(summed)]
        return kept if sum(v.size for v in kept) * self.draw_count <= budgets.KEPT_SUMMED_VALUES else []

    @cached_property
    def _kept_draws(self) -> dict[Node, np.ndarray]:
        """Their values, by chain and draw."""
        values, rng = self.target.bindings(self._positions(None)), np.random.default_rng([self.seed, 3])
        chunks = self.target.conditionals.complete(self._kept, values, self.draw_count, rng)
        columns = zip(self._kept, zip(*chunks, strict=True), strict=True)
        return {v: np.concatenate(parts).reshape(self.settings.chains, -1, *v.shape) for v, parts in columns}

    def _positions(self, count: int | None) -> np.ndarray:
        """The sampler's coordinates by draw, thinned to `count`."""
        return self._thinned(self.run["position"], count)

    def _thinned(self, by_chain: np.ndarray, count: int | None) -> np.ndarray:
        chains, draws = by_chain.shape[:2]
        if count is not None and count < self.draw_count:
            each = max(1, count // chains)
            by_chain = by_chain[:, np.arange(each) * draws // each]
        return by_chain.reshape(chains * by_chain.shape[1], *by_chain.shape[2:])[: count or None]

    def missed_by_draws(self, factors: list[Node], given: Node) -> np.ndarray:
        conditionals, values = self.target.conditionals, self.target.bindings(self._positions(budgets.PROBE_DRAWS))
        missed = rare_state_part(conditionals, values, self.draw_count, factors, given)
        kinds = {v.symbol.discrete for v in conditionals.resolve(factors[0]).unknowns & values.keys()}
        if len(kinds) == 2:
            # Such as a coefficient whose slab the chains never visited, and of which they therefore know nothing.
            missed += np.where(np.ptp(self.draws(factors[:1])[0], axis=0) == 0, np.inf, 0)
        return missed + carried_beyond_draws(self, self._moment_test, factors, given)

    def log_evidence(self) -> Measured:
        if improper := self.model.improper_priors:
            raise no_evidence_under(improper[0].unknown.symbol.name)
        laws = [p.distribution for p in self.model.priors if p.unknown in self.target.free]
        if any(isinstance(law, Point) or (isinstance(law, Mixture) and law.has_atoms) for law in laws):
            raise NoAnswer("These draws cannot give the evidence of a prior with a point mass. The method auto can.")
        return self._bridged

    @cached_property
    def _bridged(self) -> Measured:
        return log_evidence(confined_to_order(self.target, self.symmetries), self.run["position"], self.seed)

    @cached_property
    def diagnostics(self) -> SamplerDiagnostics:
        diverged = self.run.get("diverging", np.zeros(0, bool))
        if self.target.joint.constraints and "at_wall" in self.run:
            # A path that stops at a constraint of the model is only turned back.
            diverged = diverged & ~self.run["at_wall"]
        return SamplerDiagnostics(
            self.target.sampler,
            self._mixing(),
            {name: self.run[name] for name in STATISTICS if name in self.run},
            int(diverged.sum()),
            modes_found=int(self.run.get("modes", 0)),
            modes_missed=int(self.run.get("missed", 0)),
            cost=float(self.run.get("cost", 0)),
        )

    def _mixing(self) -> dict[str, Mixing]:
        """R-hat and ESS by name, without constants and what is drawn with no regard to the chains."""
        mixing: dict[str, Mixing] = {}
        for variable, law in ((prior.unknown, prior.distribution) for prior in self.model.priors):
            # A chain that the filter took out is drawn afresh at each draw, so it mixes as well as the rest.
            filtered = isinstance(law, Chain) and variable in self.target.collapsed
            if filtered or self.target.conditionals.resolve(variable).unknowns.isdisjoint(self.target.free):
                continue
            measures = convergence(self, variable)
            rows = np.reshape([measures.r_hat, measures.ess_bulk, measures.ess_tail], (3, -1)).T
            shown = ~np.isnan(rows[:, 0])
            if variable.symbol.region in MATRIX_REGIONS:
                # The matrix has each of its values twice.
                shown &= np.triu(np.ones(variable.shape, bool), variable.symbol.region == "correlation").ravel()
            names = element_names(variable.symbol.name, variable.axes)
            mixing |= {names[i]: Mixing(*rows[i].tolist()) for i in np.flatnonzero(shown)}
        return mixing

    @cached_property
    def _moment_test(self) -> MomentTest:
        return MomentTest.of_model(self.model, self.draws)

    def lacks_moment(self, f: Node, given: Node, order: float) -> np.ndarray:
        return self._moment_test.lacks(f, given, order)
