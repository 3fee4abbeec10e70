"""The one fold that evaluates the graph, over the arithmetic of any backend, such as NumPy or SymPy.

A value's last dimensions are its node's axes. Any before them (draws, quadrature nodes) broadcast through untouched.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from specrunner.frozen import frozen
from specrunner.graph.nodes import Node, walk
from specrunner.graph.operations import OPERATIONS
from specrunner.graph.operations.entry import Rule
from specrunner.graph.operations.indexing import aligner


@frozen
class Backend:
    """One library's arithmetic.

    `rule` gives the function that computes a node from its arguments, laid out as its entry says. `constant` gives
    the value of a node that `is_constant` accepts, without looking inside it.
    """

    rule: Callable[[Node], Rule]
    constant: Callable[[Node], Any]
    is_constant: Callable[[Node], bool] = lambda node: not node.unknowns


def work_of(node: Node) -> float:
    """The cost of computing a node from its arguments, roughly in additions."""
    return OPERATIONS[node.op].cost(node)


class Instruction(NamedTuple):
    """One node to compute, its arguments with what aligns each, and the values that are not needed afterwards."""

    node: Node
    arguments: list[tuple[Node, Callable[[Any], Any] | None]]
    released: list[Node]


def _aligned_arguments(node: Node) -> list[tuple[Node, Callable[[Any], Any] | None]]:
    # Constant positions have no layout, and so are left out: each library has its own form of them.
    layout = OPERATIONS[node.op].layout(node)
    return [(arg, aligner(arg.axes, axes)) for arg, axes in zip(node.args, layout, strict=False)]


class Program:
    """The steps that compute some nodes from the values of `inputs` and of their unknowns."""

    def __init__(self, roots: Sequence[Node], backend: Backend, inputs: frozenset[Node] = frozenset()) -> None:
        self.roots, self.backend = tuple(roots), backend

        def is_input(node: Node) -> bool:
            return node.op == "unknown" or node in inputs

        self.inputs: list[Node] = []
        self.constants: list[Node] = []
        steps: list[Node] = []
        for node in walk(roots, lambda node: not (is_input(node) or backend.is_constant(node))):
            (self.inputs if is_input(node) else self.constants if backend.is_constant(node) else steps).append(node)
        last_use = {arg: node for node in steps for arg in node.args if arg not in self.roots}
        self.steps = [
            Instruction(node, _aligned_arguments(node), [arg for arg in set(node.args) if last_use.get(arg) is node])
            for node in steps
        ]
        self._rules = [backend.rule(node) for node in steps]
        self.width = max((node.size for node in [*steps, *self.inputs]), default=1)
        self.work = sum(map(work_of, steps))

    def __call__(self, bindings: Mapping[Node, Any]) -> list[Any]:
        """The values of the roots."""
        values = {node: bindings[node] for node in self.inputs}
        values.update(zip(self.constants, map(self.backend.constant, self.constants), strict=True))
        for (node, arguments, released), rule in zip(self.steps, self._rules, strict=True):
            args = [change(values[arg]) if change else values[arg] for arg, change in arguments]
            values[node] = rule(*args)
            for arg in released:
                del values[arg]
        return [values[root] for root in self.roots]
