"""One run of a textbook sampler, measured against the posterior that the solver found."""

import math
from contextlib import suppress
from functools import cached_property

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer, listed
from specrunner.frozen import frozen
from specrunner.graph.evaluation import evaluate
from specrunner.graph.labels import codes_of, levels_of
from specrunner.graph.nodes import Node
from specrunner.numerics.psis import smoothed_weights
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.plots.selection import prior_or_posterior
from specrunner.outputs.samplers.chains import Chain, run_chain
from specrunner.outputs.samplers.independent import Proposals, run_proposals
from specrunner.outputs.samplers.plan import Plan, plan_of
from specrunner.outputs.subjects import scalar_elements
from specrunner.posterior.from_draws.convergence import effective_size
from specrunner.posterior.interface import Posterior
from specrunner.spec.outputs import SamplerOutput

_MOST_ELEMENTS = 30


@frozen
class Element:
    """One scalar: all its values, with a chain's start and warmup; those that count, with their weights; their ESS."""

    name: str
    node: Node
    levels: tuple[str, ...] | None
    values: np.ndarray
    kept: np.ndarray
    weights: np.ndarray
    ess: float

    @cached_property
    def mean(self) -> float:
        return float(self.weights @ self.kept)

    @cached_property
    def sd(self) -> float:
        return math.sqrt(self.weights @ (self.kept - self.mean) ** 2)

    @property
    def error(self) -> float:
        """The Monte Carlo standard error of the mean. Unequal weights add to it where they fall on extreme values."""
        independent = math.sqrt(self.weights**2 @ (self.kept - self.mean) ** 2)
        return independent / math.sqrt(self.ess * (self.weights @ self.weights))


@frozen
class Run:
    """What the sampler drew, and the first few elements of the unknowns. `target` is "posterior", or "prior"."""

    plan: Plan
    target: str
    posterior: Posterior
    drawn: Chain | Proposals
    elements: list[Element]

    @cached_property
    def acceptance(self) -> dict[str, float]:
        """The share of proposals accepted after any warmup, by the names of the unknowns that move together."""
        if isinstance(self.drawn, Chain):
            names = (", ".join(x.symbol.name for x in move.proposals) for move in self.drawn.moves)
            rates = (float(move.accepted[self.plan.output.warmup :].mean()) for move in self.drawn.moves)
            return dict(zip(names, rates, strict=True))
        return {} if self.drawn.u is None else {"": float((self.drawn.weights > 0).mean())}

    def truth(self, element: Element) -> tuple[float, float, float]:
        """The posterior's mean, its error, and the posterior's sd; NaN for what does not exist."""
        with suppress(NoAnswer):
            mean, variance = self.posterior.mean(element.node), self.posterior.covariance(element.node, element.node)
            return float(mean.value), float(mean.error), math.sqrt(max(float(variance.value), 0))
        return math.nan, math.nan, math.nan

    @cached_property
    def faults(self) -> list[str]:
        """A sentence for each sign that this is a poor sampler."""
        truths = {each.name: (each, *self.truth(each)) for each in self.elements}
        varying = [each for each, _, _, sd in truths.values() if sd != 0]
        faults = _faults_of_weights(self.drawn, self.target) if isinstance(self.drawn, Proposals) else []
        fewest = min(varying, key=lambda each: each.ess, default=None)
        if fewest and fewest.ess < budgets.POOR_EFFECTIVE_SIZE:
            draws = f"Its {self.plan.output.draws:,} draws"
            faults.append(f"{draws} have an effective size of only {fewest.ess:.0f} for {fewest.name}.")
        off = [
            name
            for name, (each, mean, error, sd) in truths.items()
            if sd > 0 and abs(each.mean - mean) > budgets.POOR_STANDARD_ERRORS * math.hypot(each.error, error)
        ]
        if off:
            faults.append(
                f"Its mean of {listed(off, most=5)} is further from the {self.target}'s than its error admits."
            )
        drawn = self.posterior.draws([each.node for each in self.elements], budgets.EXPORTED_INDEPENDENT_DRAWS)
        if off := [each.name for each, true in zip(self.elements, drawn, strict=True) if _misses_tails(each, true)]:
            faults.append(f"It gives the wrong weight to the tails of {listed(off, most=5)}.")
        return faults


def _misses_tails(element: Element, true: np.ndarray) -> bool:
    """Whether the sampler's weight outside the central 90% of the `true` draws is clearly unlike theirs."""
    low, high = np.quantile(true, [0.05, 0.95])
    own, share = element.weights @ ((element.kept < low) | (element.kept > high)), np.mean((true < low) | (true > high))
    error = math.sqrt(0.1 * 0.9 * (1 / element.ess + 1 / len(true)))
    return bool(abs(own - share) > max(budgets.POOR_TAIL_SHARE, budgets.POOR_STANDARD_ERRORS * error))


def run_of(analysis: Analysis, output: SamplerOutput) -> Run:
    """The run, which the report and results.json share. Raises `NoAnswer` if it gave no draw that counts."""

    def compute() -> Run:
        plan, posterior = plan_of(analysis, output), analysis.posterior
        analysis.progress("Running the textbook sampler", 0, 0)
        rng = np.random.default_rng([posterior.seed, 3])
        drawn = run_chain(plan, posterior, rng) if plan.is_chain else run_proposals(plan, posterior, rng)
        named = {name: plan.model.values[name] for name in plan.model.declared if plan.model.values[name].unknowns}
        # Scalars come first, so that a long vector does not crowd them out.
        named = dict(sorted(named.items(), key=lambda item: item[1].size > 1))
        elements = [_element(plan, drawn, *item) for item in scalar_elements(named, _MOST_ELEMENTS).items()]
        return Run(plan, prior_or_posterior([analysis]), posterior, drawn, elements)

    return analysis.once(("sampler", id(output)), compute)


@np.errstate(all="ignore")
def _element(plan: Plan, drawn: Chain | Proposals, name: str, value: Node) -> Element:
    node, levels = codes_of(value), levels_of(value)
    if isinstance(drawn, Chain):
        values = evaluate(node, drawn.path, plan.steps + 1)
        kept = values[1 + plan.output.warmup :]
        if not np.isfinite(kept).all():
            raise NoAnswer(f"This sampler has failed: {name} left the range of floating-point numbers.")
        ess = float(effective_size(kept[None, None])[0]) if np.ptp(kept) else 1.0
        return Element(name, node, levels, values, kept, np.full(len(kept), 1 / len(kept)), ess)
    values, weights = evaluate(node, drawn.values, plan.steps), drawn.weights
    if not weights.any():
        raise NoAnswer(f"This sampler has failed: it rejected all of its {plan.steps:,} proposals.")
    return Element(name, node, levels, values, values[weights > 0], weights[weights > 0], 1 / float(weights @ weights))


def _faults_of_weights(drawn: Proposals, target: str) -> list[str]:
    faults = []
    if drawn.unreached:
        faults.append(f"The proposal never reaches about {drawn.unreached:.1%} of the {target}.")
    if not drawn.bounded:
        faults.append(
            "No single greatest weight was found, so M is only the greatest among these proposals. "
            "If the weight has no bound, as when the proposal's tails are too light, the draws kept are not exact."
        )
    positive = drawn.log_weights[np.isfinite(drawn.log_weights)]
    if drawn.u is None and len(positive) >= budgets.LOO_USABLE_DRAWS:
        (k,) = smoothed_weights(positive[None])[1]
        if k > budgets.POOR_PARETO_K:
            faults.append(f"A few draws carry much of the weight: the Pareto k of its tail is {k:.2f}.")
    return faults
