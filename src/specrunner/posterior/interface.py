"""The one posterior: values of some unknowns, and for each the conditional laws of the rest.

The values are one point or an enumeration when the solution is exact, a grid for quadrature, and chains for MCMC.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from specrunner.elimination.reduction import Reduction
from specrunner.graph.arrays import MATRIX_FUNCTIONS, rewriter
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import ONE, Node, Symbol, in_order, unknown, unknowns_of, walk
from specrunner.model.distributions import Distribution, Standard
from specrunner.model.distributions.drawing import draw
from specrunner.posterior.diagnostics import SamplerDiagnostics
from specrunner.posterior.measured import Marginal, Measured

_CHUNK_ELEMENTS = 2_000_000


@dataclass(frozen=True)
class Conditionals:
    """How the model's unknowns follow from those that have values: by a definition, or by a law given others."""

    definitions: Mapping[Node, Node]
    laws: Mapping[Node, Distribution]

    def resolve(self, node: Node) -> Node:
        return rewriter(self.definitions)(node) if not node.unknowns.isdisjoint(self.definitions) else node

    def law_of(self, variable: Node) -> Distribution | None:
        own = variable.symbol.law
        return own.map(self.resolve) if own else self.laws.get(variable)

    def ancestry(self, nodes: Sequence[Node]) -> tuple[dict[Node, Distribution], list[Node]]:
        """All that resolved nodes rest on: the variables with laws, parents first, and those with values."""
        laws: dict[Node, Distribution] = {}
        valued: dict[Node, None] = {}

        def visit(variable: Node) -> None:
            if variable in laws or variable in valued:
                return
            if (law := self.law_of(variable)) is None:
                valued[variable] = None
                return
            for parent in in_order(law.parents()):
                visit(parent)
            laws[variable] = law

        for variable in in_order(unknowns_of(nodes)):
            visit(variable)
        return laws, list(valued)

    def complete(
        self, nodes: Sequence[Node], values: Mapping[Node, np.ndarray], count: int, rng: np.random.Generator
    ) -> Iterator[list[np.ndarray]]:
        """Resolved nodes at each of `count` values, in chunks, with one joint draw of everything that has a law."""
        laws, valued = self.ancestry(nodes)
        # Matrix work that several laws share is done once.
        shared = [
            node
            for node in walk([*nodes, *(node for law in laws.values() for node in law.nodes())], lambda n: n.unknowns)
            if node.op in MATRIX_FUNCTIONS and node.unknowns and node.unknowns.isdisjoint(laws)
        ]
        stand_ins = {node: unknown(Symbol(node.op), node.axes) for node in shared} if laws else {}
        with_stand_ins = rewriter(stand_ins)
        laws = {variable: law.map(with_stand_ins) for variable, law in laws.items()} if stand_ins else laws
        first, evaluator = Evaluator(list(stand_ins)), Evaluator([*map(with_stand_ins, nodes)])
        widths = [node.size for variable, law in laws.items() for node in (variable, *law.nodes(), *stand_ins)]
        step = max(1, _CHUNK_ELEMENTS // max([*widths, *(node.size for node in nodes), 1]))
        for start in range(0, count, step):
            size = min(step, count - start)
            bindings = {variable: values[variable][start : start + size] for variable in valued}
            bindings.update(zip(stand_ins.values(), first.over(bindings, size), strict=True))
            for variable, law in laws.items():
                bindings[variable] = draw(law, variable.axes, bindings, size, rng)
            yield evaluator.over(bindings, size)


class Posterior(ABC):
    """Expressions are graphs over the model's unknowns and the variables of `new` and `rep`.

    `given` is a scalar truth to condition on. Any query may raise `NoAnswer`.
    `method` is exact, quadrature or mcmc, and `why` says in sentences how it was reached.
    """

    method: str
    why: tuple[str, ...]
    seed: int
    chains: int | None = None  # draws come chain after chain; None if they are independent
    draw_count: int  # the length of `stream`, and for chains its greatest length
    trusted: bool = True  # if not, the answers are withheld
    advice: tuple[str, ...] = ()  # what the user can do about withheld answers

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

    def mean(self, f: Node, given: Node = ONE) -> Measured:
        """Also the probability of an event."""
        from specrunner.posterior import from_draws as drawn

        return drawn.mean(self, f, given)

    def covariance(self, f: Node, g: Node, given: Node = ONE) -> Measured:
        """Element by element; the variance if g is f."""
        from specrunner.posterior import from_draws as drawn

        return drawn.covariance(self, f, g, given)

    def marginal(self, f: Node, given: Node = ONE, *, rough: bool = False) -> Marginal:
        """`rough` settles for about six digits and no error estimate, or on a very large grid for draws."""
        from specrunner.posterior import from_draws as drawn

        return drawn.marginal(self, f, given)

    def table(self, f: Node, given: Node = ONE) -> tuple[np.ndarray, Measured]:
        """The values of a discrete expression, in an array of shape (values, *f.shape), and their probabilities."""
        from specrunner.posterior import from_draws as drawn

        return drawn.table(self, f, given)

    def family(self, f: Node) -> Standard | None:
        """The named distribution of an expression, with constant parameters on its axes, if it has one."""
        return None

    @abstractmethod
    def log_evidence(self) -> Measured: ...
