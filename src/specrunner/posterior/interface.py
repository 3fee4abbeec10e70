"""The one posterior: values of some unknowns, and for each the conditional laws of the rest.

The values are one point or an enumeration when the solution is exact, a grid for quadrature, and chains for MCMC.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from specrunner import budgets
from specrunner.elimination.reduction import Reduction
from specrunner.errors import NoAnswer
from specrunner.graph.nodes import ONE, Node
from specrunner.model.distributions import Standard
from specrunner.posterior.diagnostics import SamplerDiagnostics
from specrunner.posterior.measured import Marginal, Measured


def no_evidence_under(improper: str) -> NoAnswer:
    """The refusal of the evidence, where the unknown of this name has an improper prior."""
    fault = f"The prior of {improper} is improper or has no known normalising constant"
    return NoAnswer(f"{fault}, so the evidence is not defined.")


class Posterior(ABC):
    """What every method gives. Queries take graphs over the model's unknowns and the variables of `new` and `rep`.

    `given` is a scalar truth to condition on. Any query may raise `NoAnswer`.
    `method` is exact, quadrature or mcmc, and `why` says in sentences how it was reached.
    """

    method: str
    why: tuple[str, ...]
    seed: int
    chains: int | None = None  # draws come chain after chain; None if they are independent
    libraries: tuple[str, ...] = ()  # the packages that made the draws, beside NumPy and SciPy
    draw_count: int  # the length of `stream`, and for chains its greatest length
    trusted: bool = True  # if not, the answers are withheld
    advice: tuple[str, ...] = ()  # what the user can do about withheld answers
    unsolved: tuple[Node, ...] = ()  # the unknowns that elimination left, if that was tried before sampling

    @property
    def closed_form(self) -> bool:
        """Whether every unknown was integrated or summed out exactly."""
        return self.method == "exact"

    @property
    def affordable_refits(self) -> int:
        """How many times an output may solve the model again, as leave-one-out does for its worst rows."""
        if self.closed_form:
            return budgets.EXACT_REFITS
        cost = max(self.diagnostics.cost, 1) if self.diagnostics else 1
        return int(min(budgets.MOST_REFITS, max(budgets.FEWEST_REFITS, budgets.REFIT_WORK / cost)))

    @property
    def diagnostics(self) -> SamplerDiagnostics | None:
        """What the sampler says of its run; None if the posterior was integrated."""
        return None

    @property
    def reductions(self) -> tuple[Reduction, ...]:
        """The solver's own elimination, with its steps, for each branch that has mass; empty if it was sampled."""
        return ()

    @abstractmethod
    def stream(self, nodes: Sequence[Node], count: int | None = None) -> Iterator[list[np.ndarray]]:
        """Joint draws in chunks of bounded memory, the same on every call. Chains are thinned to `count`."""

    def draws(self, nodes: Sequence[Node], count: int | None = None) -> list[np.ndarray]:
        """For each node, an array of shape (draws, *node.shape)."""
        return [np.concatenate(parts) for parts in zip(*self.stream(nodes, count), strict=True)]

    @abstractmethod
    def mean(self, f: Node, given: Node = ONE) -> Measured:
        """The expectation of each element of f, which for an event is its probability."""

    def log_probability(self, event: Node, given: Node = ONE) -> Measured:
        """The logarithm of a scalar event's probability, however small. Draws cannot give it."""
        raise NoAnswer("The event is too rare for draws to measure.")

    @abstractmethod
    def covariance(self, f: Node, g: Node, given: Node = ONE) -> Measured:
        """The covariance of f and g, element by element, which is the variance if g is f."""

    @abstractmethod
    def marginal(self, f: Node, given: Node = ONE, *, rough: bool = False) -> Marginal:
        """The distribution of each element of f. If `rough`, to about six digits and with no error estimate."""

    @abstractmethod
    def table(self, f: Node, given: Node = ONE) -> tuple[np.ndarray, Measured]:
        """The values of a discrete expression, in an array of shape (values, *f.shape), and their probabilities."""

    def family(self, f: Node) -> Standard | None:
        """The named distribution of an expression, with constant parameters on its axes, if it has one."""
        return None

    @abstractmethod
    def log_evidence(self) -> Measured:
        """The log marginal likelihood of the data."""

    def log_normaliser(self) -> Measured:
        """The same with any improper prior as it is written. Only a difference under the same priors has a meaning."""
        return self.log_evidence()
