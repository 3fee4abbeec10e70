"""Recovering the variables that were eliminated, given values of those that were not."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import field, replace

import numpy as np

from specrunner.elimination.orthogonal import OrthogonalBasis
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import MATRIX_FUNCTIONS, rewriter, substitute
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.log_scale import without_rounding
from specrunner.graph.nodes import Node, Symbol, in_order, unknown, unknowns_of, walk
from specrunner.graph.sliced import in_few_values, shared_in_slice, slicing_unknown
from specrunner.model.distributions import Distribution
from specrunner.model.distributions.drawing import draw, draw_on_free_scale
from specrunner.model.distributions.free_scale import FreeScale, draws_may_round

_CHUNK_ELEMENTS = 2_000_000


@frozen
class Conditionals:
    """How the model's unknowns follow from those that have values: by a definition, or by a law given others."""

    definitions: Mapping[Node, Node]
    laws: Mapping[Node, Distribution]
    bases: Sequence[OrthogonalBasis] = ()
    _nearby: dict[Node, Node] = field(default_factory=dict, kw_only=True)

    def rebased(self, node: Node) -> Node:
        """The node in well-conditioned coefficients. Their definitions alone would cancel in a prediction."""
        for basis in self.bases:
            node = basis.rewrite(node)
        return node

    def resolve(self, node: Node) -> Node:
        """The node with each defined unknown replaced by its definition."""
        node = self.rebased(node)
        return rewriter(self.definitions)(node) if not node.unknowns.isdisjoint(self.definitions) else node

    def law_of(self, variable: Node) -> Distribution | None:
        """The variable's law given its parents; None if it is one of those that have values."""
        own = variable.symbol.law
        return own.map(self.resolve) if own else self.laws.get(variable)

    def ancestry(self, nodes: Sequence[Node]) -> tuple[dict[Node, Distribution], list[Node]]:
        """The laws of all variables on which resolved nodes depend, parents first; and the ancestors that have none."""
        laws: dict[Node, Distribution] = {}
        valued: dict[Node, None] = {}

        def visit(variable: Node) -> None:
            if variable in laws or variable in valued:
                return
            law = self.law_of(variable)
            if law is None:
                valued[variable] = None
                return
            for parent in in_order(law.parents()):
                visit(parent)
            laws[variable] = law

        for variable in in_order(unknowns_of(nodes)):
            visit(variable)
        return laws, list(valued)

    def _at_nearby_value(self, nodes: Sequence[Node], variable: Node) -> tuple[Callable[[Node], Node], Node]:
        """A rewriting in which matrix work depends on a stand-in for the variable, and that stand-in."""
        near = self._nearby.setdefault(variable, unknown(replace(variable.symbol)))
        for node in shared_in_slice(nodes, variable):
            if node not in self._nearby and any(inner.op in MATRIX_FUNCTIONS for inner in walk([node])):
                self._nearby[node] = substitute(node, {variable: near})
        return rewriter({old: new for old, new in self._nearby.items() if old.axes}), near

    def complete(
        self, nodes: Sequence[Node], values: Mapping[Node, np.ndarray], count: int, rng: np.random.Generator
    ) -> Iterator[list[np.ndarray]]:
        """Chunks of the values of resolved nodes, with one draw from every law for each of the `count` given values."""
        laws, valued = self.ancestry(nodes)
        # A variable whose draws would round to 0 or 1 is drawn, and used, on the log or logit scale.
        scales = {v: s for v, law in laws.items() if draws_may_round(law) and (s := FreeScale.of_law(law, v))}
        freed = rewriter({variable: scale.value for variable, scale in scales.items()})
        nodes = [without_rounding(op.arranged(freed(node), node.axes)) for node in nodes]
        laws = {variable: law.map(freed) for variable, law in laws.items()} if scales else laws
        everything = [*nodes, *(node for law in laws.values() for node in law.nodes())]
        if (sliced := slicing_unknown(everything)) and sliced in valued:
            to_near, near = self._at_nearby_value(everything, sliced)
            nodes, laws = [*map(to_near, nodes)], {variable: law.map(to_near) for variable, law in laws.items()}
            values, valued, sliced = {**values, near: in_few_values(values[sliced])}, [*valued, near], near
        # Matrix work that several laws share is done once.
        shared = [
            node
            for node in walk([*nodes, *(node for law in laws.values() for node in law.nodes())], lambda n: n.unknowns)
            if node.op in MATRIX_FUNCTIONS and node.unknowns - {sliced} and node.unknowns.isdisjoint(laws)
        ]
        shared = [node for node in shared if node.unknowns.isdisjoint(scale.free for scale in scales.values())]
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
                if scale := scales.get(variable):
                    bindings[scale.free] = draw_on_free_scale(law, scale.link, variable.axes, bindings, size, rng)
                else:
                    bindings[variable] = draw(law, variable.axes, bindings, size, rng)
            yield evaluator.over(bindings, size)
